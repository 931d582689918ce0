// Package sveltoscluster reconciles SveltosClusters: it keeps each one's connection
// in the pool, follows its window, runs its checks, renews its token, and writes its status.
package sveltoscluster

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/controllers/internal/agentstatus"
	"github.com/edict/edict/controllers/internal/reconciling"
	"github.com/edict/edict/controllers/internal/shard"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/access"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/kube/source"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/readiness"
)

// staleRetry is the wait for the cache to catch up with a write.
const staleRetry = 20 * time.Millisecond

type reconciler struct {
	// lifetime outlasts a reconcile.
	lifetime context.Context
	client   client.Client
	pool     *kube.Pool
	sources  *source.Store
	finder   access.Finder
	agents   *agentstatus.Board
	pull     PullOptions
	shard    *shard.Shard
	waker    reconciling.Waker

	mu      sync.Mutex
	members map[types.NamespacedName]*member
}

// member is what is kept of one registration between its reconciles. None of them waits for the cluster.
type member struct {
	uid          types.UID
	wake         func()
	subscription *kube.Subscription
	checks       checking
	listener     listener
	renewal      renewal
}

// Setup adds the reconciler to the manager. Its checks and renewals run until ctx ends.
func Setup(ctx context.Context, mgr manager.Manager, pool *kube.Pool, sources *source.Store, finder access.Finder, agents *agentstatus.Board, own *shard.Shard, pulling PullOptions) error {
	r := &reconciler{lifetime: ctx, client: mgr.GetClient(), pool: pool, sources: sources, finder: finder, agents: agents, shard: own, pull: pulling, members: map[types.NamespacedName]*member{}}
	pool.OnChange(r.waker.Wake)
	return builder.ControllerManagedBy(mgr).For(&libv1.SveltosCluster{}).WatchesRawSource(&r.waker).WatchesRawSource(&agents.Changed).
		WithOptions(controller.Options{MaxConcurrentReconciles: 16}).Complete(r)
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	name, registration := request.NamespacedName, &libv1.SveltosCluster{}
	standing, leave := r.shard.Enter(ctx, name)
	defer leave()
	if standing == shard.Leaving {
		return reconcile.Result{}, nil
	}
	err := r.client.Get(ctx, name, registration)
	if standing == shard.Foreign || apierrors.IsNotFound(err) || err == nil && registration.DeletionTimestamp != nil {
		r.forget(name)
		return reconcile.Result{}, nil
	} else if err != nil {
		return reconcile.Result{}, err
	}
	again, err := r.reconcile(ctx, registration)
	if apierrors.IsConflict(err) {
		return reconcile.Result{RequeueAfter: staleRetry}, nil
	} else if err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	return reconcile.Result{RequeueAfter: again}, nil
}

// reconcile gives the time until the window or the token needs it again, or zero.
func (r *reconciler) reconcile(ctx context.Context, registration *libv1.SveltosCluster) (time.Duration, error) {
	window := scheduleOf(registration, time.Now())
	if window.paused != registration.Spec.Paused {
		// A first connection waits until the cache shows the pause, so nothing is deployed outside the window.
		return 0, r.setPaused(ctx, registration, window.paused)
	}
	m := r.member(registration)
	defer m.subscription.Sweep()
	var (
		with   access.Found
		reason = edictv1.ReasonInvalidInput
		again  time.Duration
		err    error
	)
	switch {
	case !r.shard.Wants(registration):
		// Its shard has no hub, and the pool says so.
	case registration.Spec.PullMode:
		reason, again, err = r.listen(ctx, m, registration)
	default:
		with, reason, err = r.connect(ctx, m, registration)
	}
	if err != nil {
		return 0, err
	}
	conn, health := r.pool.Get(client.ObjectKeyFromObject(registration), registration.UID)
	checked := m.checks.check(r.lifetime, checksOf(registration), conn, r.pool.ProbeInterval(), m.wake)
	if again = reconciling.Sooner(again, window.next()); registration.Spec.PullMode {
		checked = m.listener.checked(registration, health)
	}
	if health == (kube.Health{}) {
		// The first probe will wake us; until then the stored status is the best there is.
		return again, nil
	}
	if changed, err := r.labelVersion(ctx, registration, health.Version); changed {
		return 0, err
	}
	status := describe(registration, health, reason, checked)
	if window.show(registration, &status); registration.Spec.PullMode {
		m.listener.status(registration, health).Show(registration, &status)
		showUnusedCredentials(registration, &status)
	} else {
		r.agents.Show(registration, &status)
		again = reconciling.Sooner(again, r.renew(ctx, m, registration, conn, with, &status))
	}
	if equality.Semantic.DeepEqual(status, registration.Status) {
		return again, nil
	}
	if status.ConnectionStatus != registration.Status.ConnectionStatus {
		log.FromContext(ctx).Info("connection changed", "status", status.ConnectionStatus, "problem", status.FailureMessage)
	}
	// The status builds on the stored one, so a stale cache must not undo what was written since.
	registration = registration.DeepCopy()
	registration.Status = status
	return again, r.client.Status().Update(ctx, registration)
}

// connect brings the pool in line with the registration. It gives the reason to show if the cluster is down.
func (r *reconciler) connect(ctx context.Context, m *member, registration *libv1.SveltosCluster) (with access.Found, reason string, err error) {
	name, spec := client.ObjectKeyFromObject(registration), registration.Spec
	finder := r.finder
	finder.Secret = func(ctx context.Context, secret types.NamespacedName) (map[string]any, error) {
		return r.sources.Get(ctx, m.subscription, object.SecretKind.WithVersion("v1"), secret)
	}
	found, err := finder.Find(ctx, registration)
	if err != nil && problem.From(err).Kind != problem.Invalid {
		return with, "", err
	} else if err == nil {
		if err = r.pool.Connect(name, registration.UID, found.Credentials, spec.ConsecutiveFailureThreshold); err == nil {
			return found, edictv1.ReasonUnreachable, nil
		}
	}
	r.pool.Refuse(name, registration.UID, found.Explain(err).Error())
	return with, edictv1.ReasonInvalidInput, nil
}

// describe takes nil for checks that have no outcome yet. The stored status then stands.
func describe(registration *libv1.SveltosCluster, health kube.Health, reason string, checked *outcome) libv1.SveltosClusterStatus {
	status := *registration.Status.DeepCopy()
	if health.Usable() && checked == nil {
		return status
	}
	status.ObservedGeneration, status.ConnectionFailures, status.FailureMessage = registration.Generation, health.Failures, health.Problem
	status.Version = cmp.Or(health.Version, status.Version)
	conditions := readiness.Conditions{List: &status.Conditions, Generation: registration.Generation}
	switch {
	case health.Usable() && *checked != outcome{}:
		checked.show(registration, &status, conditions)
	case health.Usable():
		status.Ready, status.ConnectionStatus, status.LastSeenTime = true, libv1.ConnectionHealthy, nil
		conditions.SetReady(true, edictv1.ReasonConnected, "the API server answers")
	case health.Down:
		status.ConnectionStatus = libv1.ConnectionDown
		if !health.LastSeen.IsZero() {
			status.LastSeenTime = &metav1.Time{Time: health.LastSeen.Truncate(time.Second)}
		}
		fallthrough
	default:
		conditions.SetReady(false, reason, health.Problem)
	}
	return status
}

// labelVersion runs before the cluster turns ready, so that its first render already sees the label.
func (r *reconciler) labelVersion(ctx context.Context, registration *libv1.SveltosCluster, reported string) (changed bool, _ error) {
	parsed, err := version.ParseGeneric(reported)
	if err != nil {
		return false, nil
	}
	label := fmt.Sprintf("v%d.%d.%d", parsed.Major(), parsed.Minor(), parsed.Patch())
	if registration.Labels[libv1.KubernetesVersionLabel] == label {
		return false, nil
	}
	labelled := registration.DeepCopy()
	metav1.SetMetaDataLabel(&labelled.ObjectMeta, libv1.KubernetesVersionLabel, label)
	err = r.client.Patch(ctx, labelled, client.MergeFrom(registration))
	return true, err
}

// member gives a namesake a fresh start.
func (r *reconciler) member(registration *libv1.SveltosCluster) *member {
	name := client.ObjectKeyFromObject(registration)
	r.mu.Lock()
	defer r.mu.Unlock()
	m := r.members[name]
	if m == nil {
		m = &member{wake: func() { r.waker.Wake(name) }}
		m.subscription, r.members[name] = kube.NewSubscription(m.wake), m
	}
	if m.uid != registration.UID {
		m.uid, m.renewal, m.listener = registration.UID, renewal{}, listener{}
	}
	return m
}

func (r *reconciler) forget(name types.NamespacedName) {
	r.pool.Remove(name)
	r.pull.Mailboxes.Release(name)
	r.mu.Lock()
	defer r.mu.Unlock()
	if m := r.members[name]; m != nil {
		m.subscription.Clear()
		m.checks.stop()
		delete(r.members, name)
	}
}
