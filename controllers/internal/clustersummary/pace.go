package clustersummary

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/deploy/claims"
	"github.com/edict/edict/internal/fleet/rollout"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/problem"
)

// answerTimeout is how long a cluster that has its turn may take to show that it is there.
const answerTimeout = 10 * time.Second

// unknownContent stands in status for content that could not be rendered.
const unknownContent = "unknown"

// The ways in which a cluster can be absent from a rollout.
const (
	paused     = "is paused"
	offline    = "is offline"
	rolledBack = "is rolled back"
)

// pace is a summary's part in a rollout, for one reconcile. It is nil if its changes are not paced.
type pace struct {
	board  *rollout.Board
	owner  claims.Owner
	roster rollout.Roster
	state  rollout.State
	// absence is set while no pass can run.
	absence string
}

// loadPace finds who takes part in the profile's rollout.
func (r *reconciler) loadPace(ctx context.Context, s *situation, m *memory) (*pace, error) {
	maxUpdate := s.profile.Spec.MaxUpdate
	if s.profilePaused() {
		maxUpdate = s.spec().MaxUpdate
	}
	// An order that cannot be read has already stopped the profile.
	order, _ := selection.Waves(s.profile)
	if len(order) == 0 && selection.Width(maxUpdate, 1) == 0 || !s.targeted || s.dryRun() || s.unusable != nil {
		r.board.Drop(s.owner.Summary)
		m.status.Rollout = nil
		return nil, nil
	}
	var (
		clusters  libv1.SveltosClusterList
		summaries configv1.ClusterSummaryList
	)
	if err := errors.Join(
		r.client.List(ctx, &clusters, client.UnsafeDisableDeepCopy, client.InNamespace(s.profile.Namespace)),
		r.client.List(ctx, &summaries, client.UnsafeDisableDeepCopy, client.MatchingFields{selection.ByProfile: s.owner.Profile}),
	); err != nil {
		return nil, err
	}
	summarised := make(map[types.NamespacedName]bool, len(summaries.Items))
	for i := range summaries.Items {
		summarised[selection.ClusterOf(&summaries.Items[i])] = summaries.Items[i].Spec.Retention == nil && summaries.Items[i].DeletionTimestamp == nil
	}
	waves := map[types.NamespacedName]int{s.owner.Summary: order.Wave(s.cluster)}
	for i := range clusters.Items {
		c := &clusters.Items[i]
		name := client.ObjectKeyFromObject(c)
		// One whose summary is yet to be made counts, or a later wave could go before it.
		member := s.targets.Include(c) && (summarised[name] || c.Status.Ready)
		if s.profilePaused() {
			member = summarised[name]
		}
		if member {
			waves[selection.SummaryName(s.owner.Profile, c)] = order.Wave(c)
		}
	}
	return &pace{board: r.board, owner: s.owner, roster: rollout.Roster{Waves: waves, Width: selection.Width(maxUpdate, len(waves))}}, nil
}

// stand tells the board where the cluster stands, and whether it has its turn.
func (p *pace) stand(phase rollout.Phase, progress *configv1.RolloutStatus) bool {
	if p == nil {
		return false
	}
	p.state.Phase, p.state.Unfinished, p.state.Stop = phase, progress != nil && progress.Updating, ""
	if phase == rollout.Failing {
		p.state.Stop = p.owner.Summary.Namespace + "/" + p.owner.Cluster + ": " + whyStopped(progress, p.absence)
	}
	return p.board.Report(p.owner.Profile, p.roster, p.owner.Summary, p.state)
}

// whyStopped leaves the failure's own words out, as each change of them would be written to every cluster that waits.
func whyStopped(progress *configv1.RolloutStatus, absence string) string {
	switch {
	case absence == rolledBack:
		return "the change was rolled back there"
	case absence == "":
		return "the change fails there"
	case progress != nil && progress.Failed != "":
		return "the change failed there, and the cluster " + absence
	}
	return "the cluster " + absence + " in the middle of its turn"
}

// queued says what a cluster that waits for its turn is waiting for.
func (p *pace) queued() *problem.Problem {
	if stop := p.board.Stop(p.owner.Profile); stop != "" {
		return problem.New(problem.Queued, "waiting for its turn in the rollout, which has stopped at %s", stop)
	}
	return problem.New(problem.Queued, "waiting for its turn in the rollout")
}

// awaitTurn gives what keeps the rendered content from being deployed, if anything does.
func (r *reconciler) awaitTurn(ctx context.Context, status editor, m *memory, turn *pace, a assignment, conn *kube.Connection) (*problem.Problem, error) {
	if turn == nil {
		return nil, nil
	}
	content := a.wanted.RolloutDigest()
	if turn.state.Content, turn.state.RenderedAt = content, a.renderedAt; content == "" {
		return problem.New(problem.Queued, "no change is rolled out until all content can be read"), nil
	}
	if status.Rollout == nil {
		status.Rollout = &configv1.RolloutStatus{}
		// Turning the pacing on is no change of content.
		if meta.IsStatusConditionTrue(status.Conditions, edictv1.ConditionReady) &&
			!slices.ContainsFunc(configv1.Features(), func(f configv1.FeatureID) bool { return status.changes(f, a.wanted) }) {
			status.Rollout = &configv1.RolloutStatus{Admitted: content, Verified: content}
		}
	}
	progress := status.Rollout
	switch {
	case content == progress.Admitted:
		return nil, nil
	case content == progress.Verified:
		// The way back from a change that never passed is open at once.
		turn.stand(rollout.Updating, progress)
	case !turn.stand(rollout.Waiting, progress):
		return turn.queued(), nil
	default:
		// It may have gone offline too lately to be known as down, and must not keep the slot.
		if err := r.reach(ctx, status.cluster, conn); err != nil {
			turn.stand(rollout.Away, progress)
			return problem.New(problem.Unreachable, "the cluster is unreachable, and the rollout passes it over: %s", kube.Cause(err)), nil
		}
	}
	// Stored first, so that a hub that dies does not give the slot out twice.
	progress.Admitted, progress.Updating, progress.Failed = content, true, ""
	status.begin()
	status.setReady(edictv1.ReasonProvisioning, "deploying")
	return nil, r.store(ctx, status.situation, m)
}

// reach fails if a cluster does not answer now. conn is nil for one in pull mode.
func (r *reconciler) reach(ctx context.Context, cluster *libv1.SveltosCluster, conn *kube.Connection) error {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	if conn == nil {
		return r.Mailboxes.Of(cluster).Ping(ctx)
	} else if _, err := conn.GetMeta(ctx, kube.Namespaces.At("", metav1.NamespaceSystem)); kube.IsUnreachable(err) {
		return err
	}
	return nil
}

// finish takes in a pass's problems. The board is told only once the status is stored.
func (p *pace) finish(status editor, problems problem.List, unmet *problem.Problem) (report func()) {
	if p == nil || status.pin() != nil {
		return func() {}
	}
	problems.Add(unmet)
	phase, worst, progress := rollout.Failing, problems.Worst(), cmp.Or(status.Rollout, &configv1.RolloutStatus{})
	waits := slices.ContainsFunc(problems, func(p *problem.Problem) bool { return p.Kind.Waits() })
	switch content := p.state.Content; {
	case content == "" && worst.Waits():
		phase = rollout.Unknown
	case content == "":
		progress.Failed, status.Rollout = cmp.Or(progress.Failed, unknownContent), progress
	case content != progress.Admitted:
		return func() {}
	case worst >= problem.Failed:
		progress.Failed = content
	case worst == problem.Unreachable && stops(progress, content):
		p.absence = offline
	case waits && progress.Failed == content:
		// The next try of a change that has failed opens nothing until it has passed.
	case waits && progress.Updating:
		phase = rollout.Updating
	default:
		phase, *progress = rollout.Current, configv1.RolloutStatus{Admitted: content, Verified: content}
	}
	return func() { p.stand(phase, status.Rollout) }
}

// standAbsent is for a cluster on which no pass can run. It is passed over only before its turn.
func (r *reconciler) standAbsent(ctx context.Context, s *situation, m *memory, turn *pace, absence string) {
	if turn == nil {
		return
	} else if s.pin() != nil {
		turn.standPinned(m.edit(s))
		return
	}
	if turn.absence = absence; stops(m.status.Rollout, "") {
		// The sources stay followed, as the next change ends this cluster's hold on the rollout.
		turn.state.RenderedAt = time.Now()
		turn.state.Content = r.render(ctx, s, m).RolloutDigest()
	}
	if stops(m.status.Rollout, turn.state.Content) {
		turn.stand(rollout.Failing, m.status.Rollout)
	} else {
		turn.stand(rollout.Away, m.status.Rollout)
	}
}

// stops tells whether an absent cluster has failed with that content, or has yet to pass with it. Empty content is unknown, and may be the same.
func stops(progress *configv1.RolloutStatus, content string) bool {
	return progress != nil && (progress.Updating && (content == "" || content == progress.Admitted) || progress.Failed != "" && (content == "" || content == progress.Failed))
}
