// Package clusterprofile reconciles ClusterProfiles and Profiles: it keeps one ClusterSummary for
// each cluster that a profile targets, and sums their state up in the profile's
// conditions. It never talks to a managed cluster.
package clusterprofile

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/controllers/internal/reconciling"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/intervention"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/revision/store"
)

// staleRetry is the wait for the cache to catch up with a write.
const staleRetry = 20 * time.Millisecond

// setRetry backs the watch on sets.
const setRetry = time.Second

type reconciler struct {
	client client.Client
	live   client.Reader
	// saved has the ClusterSummaries that are being replaced.
	saved *store.Store
	// budget is the withdrawal budget of a profile that gives none.
	budget int
	load   *reconciling.Load

	mu       sync.Mutex
	accounts map[string]*account
}

// member is a cluster that the profile targets, or still has a ClusterSummary for.
// Its objects belong to the cache and must not be changed.
type member struct {
	name     types.NamespacedName
	cluster  *libv1.SveltosCluster
	summary  *configv1.ClusterSummary
	targeted bool
	// named is the type that clusterRefs gives it, if it is there.
	named libv1.ClusterType
	// displaced is set if it is named as a Cluster, and a SveltosCluster made by hand has that name.
	displaced bool
	// retention keeps the withdrawal from beginning.
	retention *configv1.Retention
	// approvals are those of its Interventions.
	approvals []string
	// err is the failure to write its ClusterSummary.
	err error
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	id := object.ProfileID(request.Namespace, request.Name)
	profile, err := selection.GetProfile(ctx, r.client, id)
	if profile == nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.accounts, id)
		return reconcile.Result{}, err
	}
	delay, err := r.reconcile(ctx, profile.DeepCopy())
	switch {
	case apierrors.IsConflict(err):
		return reconcile.Result{RequeueAfter: staleRetry}, nil
	case err != nil:
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: delay}, nil
}

func (r *reconciler) reconcile(ctx context.Context, profile *configv1.ClusterProfile) (delay time.Duration, err error) {
	if selection.Paused(profile) {
		members, err := r.members(ctx, profile, selection.Targets{}, false)
		if err != nil {
			return 0, err
		}
		return 0, r.writeStatus(ctx, profile, pausedStatus(profile, members))
	}
	deleting := profile.DeletionTimestamp != nil
	if !deleting {
		if err := r.setFinalizer(ctx, profile, true); err != nil {
			return 0, err
		}
	}
	targets, unusable := selection.Resolve(ctx, r.client, profile)
	members, err := r.members(ctx, profile, targets, unusable == nil)
	if err != nil {
		return 0, err
	}
	if deleting && len(members) == 0 {
		return 0, r.release(ctx, profile)
	}
	if unusable == nil {
		leaving := leavers(profile, members)
		if slices.ContainsFunc(leaving, func(m *member) bool { return m.summary.DeletionTimestamp == nil }) && !targets.PicksAreCurrent(ctx, r.live, profile) {
			return setRetry, nil
		}
		if delay, err = r.retain(ctx, profile, members, leaving); err != nil {
			return 0, err
		}
	}

	var group errgroup.Group
	group.SetLimit(16)
	for _, m := range members {
		// Without a usable spec, only a summary with nothing left to withdraw may go.
		if unusable == nil || m.gone() || deleting && selection.Abandoned(profile) {
			if write := r.change(profile, m); write != nil {
				r.load.Go(&group, func() error { m.err = write(ctx); return nil })
			}
		}
	}
	_ = group.Wait()

	errs := []error{r.writeStatus(ctx, profile, summarise(profile, members, unusable, selection.Cycle(ctx, r.client, profile)))}
	for _, m := range members {
		errs = append(errs, m.err)
	}
	return delay, errors.Join(errs...)
}

// retain decides which withdrawals must wait. It gives the time until that may change by itself, or zero.
func (r *reconciler) retain(ctx context.Context, profile *configv1.ClusterProfile, members, leaving []*member) (time.Duration, error) {
	// A budget that cannot be read has already stopped the profile.
	budget, _ := selection.Budget(profile, r.budget)
	orders, err := intervention.Cached(ctx, r.client, selection.ID(profile))
	if err != nil {
		return 0, err
	}
	for _, m := range leaving {
		m.approvals = intervention.For(orders, selection.ID(profile), m.name, time.Now()).Approvals
	}
	account := r.accountOf(profile)
	delay := account.spend(profile, members, leaving, budget, time.Now())
	// Stored first, so that a hub that dies does not spend the budget twice.
	status := *profile.Status.DeepCopy()
	status.Withdrawals, status.ClustersBefore = account.passed, account.before
	if err := r.writeStatus(ctx, profile, status); err != nil {
		return 0, err
	}
	profile.Status = status
	return delay, r.retainForDependents(ctx, profile, leaving)
}

func (r *reconciler) setFinalizer(ctx context.Context, profile *configv1.ClusterProfile, present bool) error {
	finalizer := configv1.ClusterProfileFinalizer
	if profile.Namespace != "" {
		finalizer = configv1.ProfileFinalizer
	}
	return reconciling.SetFinalizer(ctx, r.client, selection.Stored(profile), finalizer, present)
}

func (m *member) gone() bool {
	if m.summary == nil {
		return false
	}
	// Without an inventory, only its type tells a namesake.
	inventory := m.summary.Status.Inventory
	return selection.Gone(m.cluster, inventory) || inventory == nil && m.cluster.Type() != m.summary.Spec.ClusterType
}

// clusterType stays with a summary, since its name holds it.
func (m *member) clusterType() libv1.ClusterType {
	switch {
	case m.summary != nil:
		return m.summary.Spec.ClusterType
	case m.cluster != nil:
		return m.cluster.Type()
	}
	return m.named
}

// members joins the clusters with the profile's summaries, in order of name.
func (r *reconciler) members(ctx context.Context, profile *configv1.ClusterProfile, targets selection.Targets, usable bool) ([]*member, error) {
	var (
		clusters  libv1.SveltosClusterList
		summaries configv1.ClusterSummaryList
	)
	if err := errors.Join(
		r.client.List(ctx, &clusters, client.UnsafeDisableDeepCopy, client.InNamespace(profile.Namespace)),
		r.client.List(ctx, &summaries, client.UnsafeDisableDeepCopy, client.MatchingFields{selection.ByProfile: selection.ID(profile)}),
	); err != nil {
		return nil, err
	}
	members := map[types.NamespacedName]*member{}
	join := func(name types.NamespacedName) *member {
		if members[name] == nil {
			members[name] = &member{name: name}
		}
		return members[name]
	}
	for i := range summaries.Items {
		join(selection.ClusterOf(&summaries.Items[i])).summary = &summaries.Items[i]
	}
	for _, ref := range targets.Named() {
		m := join(types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name})
		m.targeted, m.named = true, libv1.TypeOf(ref)
	}
	for i := range clusters.Items {
		cluster := &clusters.Items[i]
		name, included := client.ObjectKeyFromObject(cluster), usable && targets.Include(cluster)
		if m := members[name]; !included && m != nil && m.summary == nil && cluster.DeletionTimestamp == nil {
			m.displaced = true
		} else if included || m != nil {
			join(name).cluster, join(name).targeted = cluster, included
		}
	}
	return slices.SortedFunc(maps.Values(members), func(a, b *member) int {
		return strings.Compare(a.name.String(), b.name.String())
	}), nil
}

// release lets a deleted profile go, once the API server itself lists no summary:
// the cache may not yet hold one that was created a moment ago.
func (r *reconciler) release(ctx context.Context, profile *configv1.ClusterProfile) error {
	// First, since one is saved from before it goes until after its replacement has come.
	saved, err := r.saved.Summaries(ctx)
	if err != nil {
		return err
	} else if slices.ContainsFunc(saved, func(s *configv1.ClusterSummary) bool { return selection.ProfileOf(s) == selection.ID(profile) }) {
		return apierrors.NewConflict(schema.GroupResource{}, profile.Name, errors.New("one of its ClusterSummaries is being replaced"))
	}
	var summaries configv1.ClusterSummaryList
	label := client.MatchingLabels(selection.ProfileLabel(selection.ID(profile)))
	if err := r.live.List(ctx, &summaries, label, client.InNamespace(profile.Namespace), client.Limit(1)); err != nil || len(summaries.Items) > 0 {
		return err
	}
	return r.setFinalizer(ctx, profile, false)
}

func (r *reconciler) writeStatus(ctx context.Context, profile *configv1.ClusterProfile, status configv1.ProfileStatus) error {
	if equality.Semantic.DeepEqual(status, profile.Status) {
		return nil
	}
	_, err := reconciling.WriteStatus(ctx, r.client, selection.Stored(profile), status)
	return client.IgnoreNotFound(err)
}
