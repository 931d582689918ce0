package clustersummary

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/deploy/claims"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/history"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/revision"
)

// neighbours tells the engine about the other profiles on a summary's cluster, from the cache.
type neighbours struct {
	*reconciler
	of     *situation
	memory *memory
	// withOwn has the summary's own profile rendered too.
	withOwn bool
}

func (n neighbours) Departing(ctx context.Context, name types.NamespacedName) bool {
	other := &configv1.ClusterSummary{}
	if err := n.client.Get(ctx, name, other, client.UnsafeDisableDeepCopy); err != nil {
		return client.IgnoreNotFound(err) == nil
	}
	s, err := n.situationOf(ctx, n.client, other)
	return err == nil && (s.cluster == nil || !s.wanted && s.profile.Spec.SyncMode != configv1.SyncModeDryRun)
}

func (n neighbours) Undecided(ctx context.Context, mark string) (string, bool) {
	for name, profile := range n.undecided(ctx) {
		if (claims.Owner{Summary: types.NamespacedName{Namespace: n.of.summary.Namespace, Name: name}}).Marks(mark) {
			return profile, true
		}
	}
	return "", false
}

// undecided gives the other profiles that have no inventory on the cluster yet, by the names of their summaries.
func (n neighbours) undecided(ctx context.Context) map[string]string {
	found := map[string]string{}
	// From the profiles, since after a restore the owner's summary may not even exist yet. The cache fails only as the hub stops.
	profiles, _ := selection.ListProfiles(ctx, n.client)
	for _, profile := range n.others(ctx, profiles) {
		name, summary := selection.SummaryName(selection.ID(profile), n.of.cluster), &configv1.ClusterSummary{}
		if n.client.Get(ctx, name, summary, client.UnsafeDisableDeepCopy) != nil || summary.Status.Inventory == nil {
			found[name.Name] = selection.ID(profile)
		}
	}
	return found
}

// others are the other profiles that target the cluster, or may.
func (n neighbours) others(ctx context.Context, profiles []*configv1.ClusterProfile) []*configv1.ClusterProfile {
	return slices.DeleteFunc(profiles, func(profile *configv1.ClusterProfile) bool {
		targets, unusable := selection.Resolve(ctx, n.client, profile)
		if unusable != nil && profile.DeletionTimestamp == nil {
			// Its choice is unknown, not empty.
			summarised := n.client.Get(ctx, selection.SummaryName(selection.ID(profile), n.of.cluster), &configv1.ClusterSummary{}, client.UnsafeDisableDeepCopy) == nil
			return selection.ID(profile) == n.of.owner.Profile || !summarised && !selection.Suggests(profile, n.of.cluster)
		}
		return unusable != nil || selection.ID(profile) == n.of.owner.Profile || !targets.Include(n.of.cluster)
	})
}

func (n neighbours) Wanted(ctx context.Context) (map[string]*revision.Revision, error) {
	profiles, err := n.currentProfiles(ctx, n.of)
	if err != nil {
		return nil, err
	}
	if err := n.checkOrders(ctx); err != nil {
		return nil, err
	}
	wanted := map[string]*revision.Revision{}
	var unread atomic.Pointer[error]
	wantedBy := func(profile *configv1.ClusterProfile, spec *configv1.Spec) *revision.Revision {
		input := n.input(profile, spec, n.of.cluster, n.Sources.Current, n.memory.engine.Subscription, nil)
		read := input.Read
		input.Read = func(ctx context.Context, kind schema.GroupVersionKind, name types.NamespacedName) (map[string]any, error) {
			body, err := read(ctx, kind, name)
			if isOutage(err) {
				unread.Store(new(error(problem.New(problem.Awaiting, "waiting to learn whether %s wants it: cannot read %s %s: %s",
					object.ProfileTitle(selection.ID(profile)), kind.Kind, name, kube.Cause(err)))))
			}
			return body, err
		}
		return n.renderer.Render(ctx, input)
	}
	for _, profile := range n.others(ctx, profiles) {
		spec, summary := selection.SpecOf(profile), &configv1.ClusterSummary{}
		name := selection.SummaryName(selection.ID(profile), n.of.cluster)
		summarised := n.client.Get(ctx, name, summary, client.UnsafeDisableDeepCopy) == nil
		if spec.SyncMode == configv1.SyncModeOneTime && summarised {
			if summary.Status.OneTimeDone {
				continue
			}
			spec = &summary.Spec.ClusterProfileSpec
		}
		if profile.Spec.SyncMode != configv1.SyncModeDryRun {
			wanted[selection.ID(profile)] = n.withPinned(ctx, selection.ID(profile), wantedBy(profile, spec))
		}
	}
	// Last, since an object may have moved back while the pass waited for a slow cluster.
	if n.withOwn && n.of.pin() != nil {
		wanted[n.of.owner.Profile] = n.memory.pinned
	} else if n.withOwn {
		wanted[n.of.owner.Profile] = wantedBy(n.of.profile, n.of.spec())
	}
	if cause := unread.Load(); cause != nil {
		return nil, *cause
	}
	return wanted, nil
}

// checkOrders fails if a rollback has begun or ended since the pass did, as that may want back what the pass is about to delete.
func (n neighbours) checkOrders(ctx context.Context) error {
	now, then := n.ordersOf(ctx, history.SubjectOf(n.of.summary), n.memory.intervened...).Pin(), n.of.orders.Pin()
	if (now == nil) != (then == nil) || now != nil && now.Name != then.Name {
		return problem.New(problem.Awaiting, "a rollback has begun or ended since this pass began")
	}
	return nil
}

// withPinned adds what another profile is pinned to. What Git gives counts too, since an object that has moved there must wait for it.
func (n neighbours) withPinned(ctx context.Context, profile string, rendered *revision.Revision) *revision.Revision {
	pin := n.ordersOf(ctx, history.Subject{Profile: profile, Cluster: selection.ClusterOf(n.of.summary)}).Pin()
	if pin == nil {
		return rendered
	}
	pinned, err := n.stored(ctx, pin.Target.To.Revision)
	if err != nil {
		return revision.Unreadable(problem.New(problem.Failed, "its Revision %s cannot be read: %s", pin.Target.To.Change, kube.Cause(err)))
	}
	both := *rendered
	both.Objects, both.Releases = slices.Concat(pinned.Objects, rendered.Objects), slices.Concat(pinned.Releases, rendered.Releases)
	return &both
}

// isOutage tells a request that the management cluster failed to serve from one that it refused.
func isOutage(err error) bool {
	var status apierrors.APIStatus
	return kube.IsUnreachable(err) || apierrors.IsTooManyRequests(err) || errors.As(err, &status) && status.Status().Code >= http.StatusInternalServerError
}
