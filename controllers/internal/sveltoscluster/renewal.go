package sveltoscluster

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/access"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/readiness"
	"github.com/edict/edict/internal/validate"
)

const (
	renewedKey = "re-kubeconfig"
	// renewEarly and spareLifetime leave time for more tries.
	renewEarly, spareLifetime = 10 * time.Minute, 30 * time.Minute
	renewalTimeout            = time.Minute
)

// renewal is how the renewal of one cluster's token stands.
type renewal struct {
	// running is not nil during a try, and gets its result.
	running chan error
	// tried is a digest of the inputs of the last try. Others need not wait for retryAt.
	tried                          string
	failure                        error
	renewed, failingSince, retryAt time.Time
}

// renew starts a try in a goroutine if one is due, and shows how the last went. It gives the time until the next, or zero.
func (r *reconciler) renew(ctx context.Context, m *member, registration *libv1.SveltosCluster, conn *kube.Connection, with access.Found, status *libv1.SveltosClusterStatus) time.Duration {
	option, state := registration.Spec.TokenRequestRenewalOption, &m.renewal
	conditions := readiness.Conditions{List: &status.Conditions, Generation: registration.Generation}
	state.collect(ctx)
	// The token of an account on the management cluster itself does not expire.
	if option == nil || with.Kubeconfig != nil && with.Key == "" {
		conditions.Remove(libv1.ConditionTokenRenewed)
		return 0
	} else if invalid := validate.Renewal(option); invalid != nil {
		conditions.Set(libv1.ConditionTokenRenewed, false, edictv1.ReasonInvalidInput, invalid.Message)
		return 0
	}
	if state.renewed.IsZero() {
		// A time that cannot be read makes a renewal due.
		state.renewed, _ = time.Parse(time.RFC3339, status.LastReconciledTokenRequestAt)
	}
	if !state.renewed.IsZero() {
		status.LastReconciledTokenRequestAt = state.renewed.UTC().Format(time.RFC3339)
	}
	login := kube.LoginOf(with.Kubeconfig)
	due, inputs := dueAt(option, login, state.renewed), object.Digest(object.JSON(option), string(with.Kubeconfig))
	switch {
	case state.failure != nil:
		conditions.Set(libv1.ConditionTokenRenewed, false, edictv1.ReasonFailed, problem.Line(state.failure.Error(), 1500)+"; the present credentials stay in use"+expiry(login))
		if due = state.retryAt; inputs != state.tried {
			due = time.Time{}
		}
	case inputs == state.tried:
		// This is still the kubeconfig from before our own writes, which will wake us.
		due = state.renewed.Add(min(option.RenewTokenRequestInterval.Duration, time.Minute))
	case time.Now().Before(due):
		conditions.Set(libv1.ConditionTokenRenewed, true, libv1.ReasonRenewed, "the next renewal is due at "+due.UTC().Format(time.RFC3339))
	}
	if conn == nil || state.running != nil {
		return 0
	} else if wait := time.Until(due); wait > 0 {
		return wait
	}
	result := make(chan error, 1)
	state.running, state.tried = result, inputs
	account := types.NamespacedName{Namespace: cmp.Or(option.SANamespace, login.Account.Namespace), Name: cmp.Or(option.SAName, login.Account.Name)}
	go func() {
		defer m.wake()
		ctx, cancel := context.WithTimeout(r.lifetime, renewalTimeout)
		defer cancel()
		result <- r.replaceToken(ctx, registration, conn, with, account)
	}()
	return 0
}

// collect takes the result of a try that has ended.
func (s *renewal) collect(ctx context.Context) {
	select {
	case err := <-s.running:
		now := time.Now()
		if err == nil {
			s.renewed, s.failingSince = now, time.Time{}
		} else if s.failure == nil {
			s.failingSince = now
			log.FromContext(ctx).Info("cannot renew the token", "problem", err.Error())
		}
		s.running, s.failure, s.retryAt = nil, err, now.Add(min(problem.RetryDelay(problem.Failed, now.Sub(s.failingSince)), time.Minute))
	default:
	}
}

func lifetime(option *libv1.TokenRequestRenewalOption) time.Duration {
	if option.TokenDuration != nil && option.TokenDuration.Duration != 0 {
		return option.TokenDuration.Duration
	}
	return option.RenewTokenRequestInterval.Duration + spareLifetime
}

// dueAt also heeds the token's own expiry, since an API server may grant less time than was asked for.
func dueAt(option *libv1.TokenRequestRenewalOption, login kube.Login, renewed time.Time) time.Time {
	interval := option.RenewTokenRequestInterval.Duration
	if interval > renewEarly {
		interval = max(interval-renewEarly, renewEarly)
	}
	due := renewed.Add(interval)
	// A cluster whose clock is far behind must not have its token renewed without pause.
	if late := login.Expires.Add(-login.Expires.Sub(login.Issued) / 5); !login.Expires.IsZero() && late.Before(due) {
		return renewed.Add(max(late.Sub(renewed), min(interval, time.Minute)))
	}
	return due
}

func expiry(login kube.Login) string {
	if login.Expires.IsZero() {
		return ""
	}
	return " until they expire at " + login.Expires.UTC().Format(time.RFC3339)
}

// replaceToken stores only a kubeconfig that has been seen to work, and points the spec at it only once it is stored.
func (r *reconciler) replaceToken(ctx context.Context, registration *libv1.SveltosCluster, conn *kube.Connection, with access.Found, account types.NamespacedName) error {
	option := registration.Spec.TokenRequestRenewalOption
	renewed, err := r.pool.RenewToken(ctx, conn, with.Kubeconfig, account, lifetime(option))
	if err != nil {
		return fmt.Errorf("ServiceAccount %s: %w; check saNamespace and saName, and that it may create its own serviceaccounts/token", account, err)
	}
	key := cmp.Or(option.KubeconfigKeyName, renewedKey)
	// The version spares a kubeconfig that someone has put there meanwhile.
	patch := object.JSON(map[string]any{"metadata": map[string]string{"resourceVersion": with.Version}, "data": map[string][]byte{key: renewed}})
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: with.Secret.Namespace, Name: with.Secret.Name}}
	if err := r.client.Patch(ctx, secret, client.RawPatch(types.MergePatchType, []byte(patch))); err != nil {
		return fmt.Errorf("storing the new token in Secret %s: %w", with.Secret, err)
	}
	if registration.Spec.KubeconfigKeyName == key {
		return nil
	}
	steps := []map[string]any{
		{"op": "test", "path": "/metadata/uid", "value": registration.UID},
		{"op": "test", "path": "/metadata/generation", "value": registration.Generation},
		{"op": "add", "path": "/spec/kubeconfigKeyName", "value": key},
	}
	if err := r.client.Patch(ctx, registration.DeepCopy(), client.RawPatch(types.JSONPatchType, []byte(object.JSON(steps)))); err != nil {
		return fmt.Errorf("setting spec.kubeconfigKeyName: %w", err)
	}
	return nil
}
