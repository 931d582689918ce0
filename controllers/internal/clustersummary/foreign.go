package clustersummary

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/fleet/rollout"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/history"
	"github.com/edict/edict/internal/readiness"
)

// secondLook follows a foreign render that may differ from its own hub's, as by a download that failed here only.
const secondLook = time.Minute

// elsewhere passes the writes of other shards to status, which are all that this hub learns of their work.
func (r *reconciler) elsewhere(ctx context.Context) predicate.Predicate {
	return predicate.NewPredicateFuncs(func(o client.Object) bool {
		summary, _ := o.(*configv1.ClusterSummary)
		return !r.Shard.Holds(ctx, selection.ClusterOf(summary))
	})
}

// drain tells whether a cluster's Helm actions have ended. If so, the next hub's status will be the truth.
func (r *reconciler) drain(ctx context.Context, cluster types.NamespacedName) bool {
	var memories []*memory
	for _, request := range r.summaries(ctx, selection.ByCluster, cluster.String()) {
		if m := r.recall(request.NamespacedName); m != nil && m.engine.Busy() {
			return false
		} else if m != nil {
			memories = append(memories, m)
		}
	}
	for _, m := range memories {
		m.outdated.Store(true)
	}
	return true
}

// arrive starts afresh with a summary that another hub may have written. It tells whether the cache has its last write.
func (r *reconciler) arrive(ctx context.Context, summary *configv1.ClusterSummary) (bool, error) {
	name := client.ObjectKeyFromObject(summary)
	if m := r.recall(name); m == nil || !m.outdated.Load() {
		return true, nil
	}
	live := &configv1.ClusterSummary{}
	if err := r.live.Get(ctx, name, live); err != nil || live.ResourceVersion != summary.ResourceVersion {
		return false, client.IgnoreNotFound(err)
	}
	r.dropMemory(name)
	r.engine.Hold(ownerOf(summary), summary.Status.Inventory)
	return true, nil
}

// follow writes nothing. It keeps the claims and the place in a rollout of another shard's summary, so that this shard's respect them.
func (r *reconciler) follow(ctx context.Context, s *situation) (time.Duration, error) {
	owner := ownerOf(s.summary)
	if m := r.recall(owner.Summary); m != nil && !m.foreign {
		r.dropMemory(owner.Summary)
	}
	m := r.remember(s.summary)
	m.foreign, m.status = true, s.summary.Status
	m.outdated.Store(true)
	r.engine.Hold(owner, m.status.Inventory)
	if s.profile == nil || s.cluster == nil || s.unusable != nil || s.behind() {
		return 0, nil
	}
	return r.followRollout(ctx, s, m)
}

// followRollout renders the content as the cluster's own hub does, which needs no connection to it.
func (r *reconciler) followRollout(ctx context.Context, s *situation, m *memory) (time.Duration, error) {
	defer m.engine.Subscription.Sweep()
	turn, err := r.loadPace(ctx, s, m)
	if turn == nil {
		return 0, err
	}
	var reason string
	if ready := meta.FindStatusCondition(m.status.Conditions, edictv1.ConditionReady); ready != nil {
		reason = ready.Reason
	}
	state := &turn.state
	s.orders = r.ordersOf(ctx, history.SubjectOf(s.summary))
	switch state.Foreign, state.RenderedAt = true, time.Now(); {
	case s.pin() != nil:
		turn.standPinned(m.edit(s))
	case m.status.OneTimeDone:
		turn.stand(rollout.Away, m.status.Rollout)
	case s.pause() != "":
		r.standAbsent(ctx, s, m, turn, paused)
	case s.cluster.Status.ConnectionStatus == libv1.ConnectionDown, reason == edictv1.ReasonUnreachable:
		r.standAbsent(ctx, s, m, turn, offline)
	default:
		state.Content = r.render(ctx, s, m).RolloutDigest()
		phase := phaseOf(m.status.Rollout, reason, state.Content)
		if turn.stand(phase, m.status.Rollout); phase == rollout.Unknown || phase == rollout.Waiting || state.Content == "" {
			return secondLook, nil
		}
	}
	return 0, nil
}

// phaseOf reads from a status and its Ready reason what the cluster's own hub has told its board. content is empty if it is unknown.
func phaseOf(progress *configv1.RolloutStatus, reason, content string) rollout.Phase {
	switch {
	case progress != nil && content == "" && progress.Failed != "":
		return rollout.Failing
	case progress == nil, content == "":
		return rollout.Unknown
	case content != progress.Admitted && content != progress.Verified:
		return rollout.Waiting
	case content == progress.Admitted && (readiness.IsFailure(reason) || progress.Failed == content):
		return rollout.Failing
	case progress.Updating:
		return rollout.Updating
	}
	return rollout.Current
}
