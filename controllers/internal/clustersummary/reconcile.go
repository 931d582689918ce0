package clustersummary

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/controllers/internal/reconciling"
	"github.com/edict/edict/controllers/internal/shard"
	"github.com/edict/edict/internal/deploy/verify"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/history"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/pull"
	"github.com/edict/edict/internal/readiness"
)

// staleRetry is the wait for the cache to catch up with a write.
const staleRetry = 20 * time.Millisecond

// identityRetry is the time between requests to have a cluster identified again.
const identityRetry = time.Second

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	if err := r.restoreLedger(ctx); err != nil {
		return reconcile.Result{}, err
	}
	var edited <-chan struct{}
	if m := r.recall(request.NamespacedName); m != nil {
		edited = m.engine.Subscription.Edited()
	}
	defer r.admission.enter(ctx, edited)()
	summary := &configv1.ClusterSummary{}
	if err := r.client.Get(ctx, request.NamespacedName, summary, client.UnsafeDisableDeepCopy); apierrors.IsNotFound(err) {
		r.forget(request.NamespacedName)
		return reconcile.Result{}, errors.Join(r.dropOrder(ctx, request.NamespacedName), r.finishReplacing(ctx, request.NamespacedName))
	} else if err != nil {
		return reconcile.Result{}, err
	}
	delay, err := r.serve(ctx, summary)
	log.FromContext(ctx).V(2).Info("reconciled", "next", delay)
	switch {
	case ctx.Err() != nil, apierrors.IsNotFound(err):
		return reconcile.Result{}, nil
	case apierrors.IsConflict(err):
		return reconcile.Result{RequeueAfter: staleRetry}, nil
	case err != nil:
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: delay}, nil
}

// serve does this shard's part.
func (r *reconciler) serve(ctx context.Context, summary *configv1.ClusterSummary) (time.Duration, error) {
	standing, leave := r.Shard.Enter(ctx, selection.ClusterOf(summary))
	defer leave()
	s, err := r.situationOf(ctx, r.client, summary)
	if err != nil || standing == shard.Leaving {
		return 0, err
	} else if standing == shard.Foreign {
		return r.follow(ctx, s)
	}
	if current, err := r.arrive(ctx, summary); !current {
		return staleRetry, err
	}
	m := r.remember(summary)
	s.orders, m.fromGit = r.ordersOf(ctx, history.SubjectOf(summary), m.intervened...), false
	// A break-glass also ends on a cluster where no pass runs.
	breakGlassEnds := problem.Earlier(s.driftPolicy(time.Now()).Until, s.orders.NextEnd())
	delay, err := r.step(ctx, s, m)
	if err != nil {
		return 0, err
	}
	r.archive(ctx, s, m)
	return reconciling.Sooner(delay, until(breakGlassEnds)), nil
}

// step does what the situation allows, and gives the time until the next try, or zero.
func (r *reconciler) step(ctx context.Context, s *situation, m *memory) (time.Duration, error) {
	gone := s.profile == nil || selection.Gone(s.cluster, m.status.Inventory)
	if !gone {
		r.resumeVanished(s, m)
	}
	switch {
	case s.deleting() && (gone || s.abandoned() || !s.wanted && m.edit(s).nothingToWithdraw()):
		return 0, r.release(ctx, s, m)
	case gone:
		if err := r.deleteIfUnused(ctx, s, m); err != nil {
			return 0, err
		}
		return 0, r.hold(ctx, s, m, edictv1.ReasonPaused, "its profile or SveltosCluster does not exist; nothing is deployed or withdrawn")
	case s.unusable != nil && s.pin() != nil:
		// The commit that is being undone may be just what has made the profile unusable.
	case s.unusable != nil:
		return 0, r.hold(ctx, s, m, readiness.Reason(s.unusable.Kind), s.unusable.Message)
	case s.behind():
		return 0, nil
	}
	turn, err := r.loadPace(ctx, s, m)
	if err != nil {
		return 0, err
	}
	if s.pause() != "" {
		defer r.standAbsent(ctx, s, m, turn, paused)
		return 0, r.hold(ctx, s, m, edictv1.ReasonPaused, s.pause())
	}

	conn, health := r.Pool.Get(selection.ClusterOf(s.summary), s.cluster.UID)
	switch {
	case health.Down:
		defer r.standAbsent(ctx, s, m, turn, offline)
		return 0, r.holdUnreachable(ctx, s, m, health)
	case !health.Usable():
		// The first probe will wake us.
		return 0, nil
	case conn == nil:
		r.bind(s, m, health.UID, strings.TrimPrefix(health.UID, pull.UIDPrefix))
		return r.delegate(ctx, s, m, turn)
	}
	if inventory := m.status.Inventory; !selection.Empty(inventory) && kube.IsAddressUID(health.UID) && !kube.IsAddressUID(inventory.ClusterUID) {
		// Credentials that were revoked, or RBAC that has not loaded yet, are no sign of another cluster.
		conn.Reidentify()
		health.Problem = "the credentials may no longer get the namespace kube-system, by which the hub tells that this is the same cluster; grant that, or renew them"
		defer r.standAbsent(ctx, s, m, turn, offline)
		return identityRetry, r.holdUnreachable(ctx, s, m, health)
	}
	if err := r.takeOver(ctx, s, m, conn); err != nil {
		return surveyRetry, r.hold(ctx, s, m, edictv1.ReasonFailed, err.Error())
	}
	r.bind(s, m, health.UID, conn.AddressUID(), pull.UIDPrefix+health.UID)
	m.takeBackLeaving()
	defer m.engine.Subscription.Sweep()
	switch resting := r.passes().resting(s, m); {
	case s.replaceable(m, resting):
		return 0, r.replace(ctx, s, m)
	case s.dryRun():
		return r.preview(ctx, s, m, conn)
	case resting:
		return r.concludeRest(ctx, s, m, turn, r.passes().restAfterOneTime(ctx, s, m, conn))
	}
	return r.deploy(ctx, s, m, turn, conn)
}

// replaceable is true of a deleted summary that its profile wants, and that has no pass to end first.
func (s *situation) replaceable(m *memory, resting bool) bool {
	return s.deleting() && s.wanted && (resting || s.dryRun() && selection.Empty(m.status.Inventory))
}

// deleteIfUnused deletes a summary that lost its profile before it had deployed anything. An API server
// can delete a profile in the very moment in which it accepts the finalizer, and not every one collects garbage.
func (r *reconciler) deleteIfUnused(ctx context.Context, s *situation, m *memory) error {
	if s.profile != nil || !selection.Empty(m.status.Inventory) || leftBySveltos(&m.status) || len(s.summary.OwnerReferences) == 0 {
		return nil
	}
	if profile, err := selection.GetProfile(ctx, r.live, s.owner.Profile); profile != nil || err != nil {
		return err
	}
	return r.client.Delete(ctx, s.summary.DeepCopy(), client.Preconditions{UID: &s.summary.UID})
}

// nothingToWithdraw spares a summary the wait for its cluster.
func (e editor) nothingToWithdraw() bool {
	return selection.Empty(e.Inventory) && !leftBySveltos(e.ClusterSummaryStatus) && (len(e.spec().PostDeleteChecks) == 0 || e.dryRun() ||
		!slices.ContainsFunc(e.FeatureSummaries, func(f configv1.FeatureSummary) bool { return f.LastAppliedTime != nil }))
}

// bind ties the inventory to the cluster that answers, so that a kubeconfig
// that now points elsewhere prunes nothing there.
func (r *reconciler) bind(s *situation, m *memory, clusterUID string, aliases ...string) {
	inventory := m.status.Inventory
	if inventory == nil || inventory.ClusterUID == clusterUID {
		return
	}
	// It is the same cluster, of which only the address was known, or which has gone into or out of pull mode.
	if slices.Contains(aliases, inventory.ClusterUID) {
		inventory.ClusterUID = clusterUID
		return
	}
	r.event(s.cluster, corev1.EventTypeWarning, "ClusterReplaced", fmt.Sprintf(
		"the registration leads to another cluster now; what %s deployed to the earlier one stays there", object.ProfileTitle(s.owner.Profile)))
	fresh := &configv1.Inventory{ClusterUID: clusterUID, RegistrationUID: inventory.RegistrationUID, Revisions: inventory.Revisions}
	for _, entry := range inventory.Objects {
		if entry.Local {
			fresh.Objects = append(fresh.Objects, entry)
		}
	}
	m.status.Inventory, m.status.OneTimeDone = fresh, false
	// The new cluster has passed no gate.
	m.status.FeatureSummaries, m.status.Rollout, m.status.WasReady = nil, nil, nil
	m.probes = verify.Memory{}
	m.engine.Forget()
}

// hold makes no pass, and says why.
func (r *reconciler) hold(ctx context.Context, s *situation, m *memory, reason, message string) error {
	r.rest(s, m)
	m.edit(s).showHold(reason, message)
	return errors.Join(r.holdAgent(ctx, s, reason), r.store(ctx, s, m))
}

// rest stops all watches, and keeps only what the inventory holds.
func (r *reconciler) rest(s *situation, m *memory) {
	m.clearWatches()
	// A neighbour's pass may have entered what Sveltos left to this summary.
	if !m.engine.Busy() && !leftBySveltos(&m.status) {
		r.engine.Hold(s.owner, m.status.Inventory)
	}
}

func (r *reconciler) holdUnreachable(ctx context.Context, s *situation, m *memory, health kube.Health) error {
	message := "Unreachable"
	if seen := s.cluster.Status.LastSeenTime; !health.LastSeen.IsZero() {
		message += ", last verified at " + health.LastSeen.UTC().Format(time.RFC3339)
	} else if seen != nil {
		message += ", last verified at " + seen.UTC().Format(time.RFC3339)
	}
	message += ": " + health.Problem
	down := problem.List{{Kind: problem.Unreachable, Message: message}}
	for _, feature := range configv1.Features() {
		if m.edit(s).uses(feature) {
			m.edit(s).setFeature(feature, down, false)
		}
	}
	return r.hold(ctx, s, m, edictv1.ReasonUnreachable, message)
}

// release lets a deleted summary go.
func (r *reconciler) release(ctx context.Context, s *situation, m *memory) error {
	if err := cmp.Or(r.closeHistory(ctx, s, m), r.dropReplacement(ctx, s.owner.Summary)); err != nil {
		return err
	}
	return r.removeFinalizer(ctx, s, m)
}

func (r *reconciler) removeFinalizer(ctx context.Context, s *situation, m *memory) error {
	if err := r.deleteReport(ctx, s, m); err != nil {
		return err
	}
	// Its status has been written since the cache saw it, and this way the next try need not wait.
	fresh := &configv1.ClusterSummary{}
	if err := r.live.Get(ctx, s.owner.Summary, fresh); err != nil || fresh.UID != s.summary.UID {
		return err
	}
	m.released, m.abandoned = true, s.profile != nil && s.abandoned()
	return reconciling.SetFinalizer(ctx, r.client, fresh, configv1.ClusterSummaryFinalizer, false)
}
