package clustersummary

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/controllers/internal/reconciling"
	"github.com/edict/edict/internal/deploy"
	"github.com/edict/edict/internal/deploy/plan"
	"github.com/edict/edict/internal/fleet/rollout"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/kube/source"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/revision"
)

// deploy is the hub's part in a pass: it renders and lets through before it, and draws the conclusions for the fleet after it.
func (r *reconciler) deploy(ctx context.Context, s *situation, m *memory, turn *pace, conn *kube.Connection) (time.Duration, error) {
	if err := r.deleteReport(ctx, s, m); err != nil {
		return 0, err
	}
	a, err := r.assign(ctx, s, m)
	if err != nil {
		return 0, err
	}
	if a.Permit, err = r.permit(ctx, s, m, turn, a, conn); err != nil {
		return 0, err
	}
	a.Paced, a.line = turn != nil, r.admission
	out, err := r.passes().run(ctx, s, m, a, conn)
	if err != nil {
		return 0, err
	}
	return r.conclude(ctx, s, m, turn, a.wanted, out)
}

func (r *reconciler) passes() runner {
	return runner{r, r.engine, r.ResyncPeriod, r.EnforcementInterval}
}

// assign renders the profile for its cluster.
func (r *reconciler) assign(ctx context.Context, s *situation, m *memory) (a assignment, err error) {
	if a.wanted, a.renderedAt = (&revision.Revision{}), time.Now(); s.wanted {
		a.wanted, err = r.choose(ctx, s, m)
		m.fromGit = m.fromGit && !s.dryRun()
	}
	return a, err
}

// conclude stores the status of a pass, and acts on its outcome.
func (r *reconciler) conclude(ctx context.Context, s *situation, m *memory, turn *pace, wanted *revision.Revision, out outcome) (time.Duration, error) {
	if m.notePolicies(out.Policies); out.Withdrawn {
		return 0, r.release(ctx, s, m)
	}
	status, versionsAt := m.edit(s), r.checkVersions(m, s.owner.Summary, wanted)
	if s.pin() != nil {
		status.PendingRevisions = m.pendingSources
	} else if out.settled() && out.Doubt == nil && s.targeted {
		status.noteReady(wanted.RolloutDigest())
	}
	report := turn.finish(status, slices.Clone(out.Problems), cmp.Or(out.Unmet, out.Doubt))
	if err := r.store(ctx, s, m); err != nil {
		return 0, err
	}
	report()
	if err := r.rollBackOnFailure(ctx, s, m, wanted, out.Problems); err != nil {
		return 0, err
	}
	if s.deleting() && s.wanted && out.settled() {
		return 0, r.replace(ctx, s, m)
	} else if status.OneTimeDone {
		// The next pass drops the watches on its sources.
		r.wake(s.owner.Summary)
	}
	return reconciling.Sooner(out.again, until(problem.Earlier(m.lookAgain, versionsAt))), nil
}

// concludeRest is conclude for a OneTime profile that has been deployed.
func (r *reconciler) concludeRest(ctx context.Context, s *situation, m *memory, turn *pace, out outcome) (time.Duration, error) {
	m.notePolicies(out.Policies)
	turn.stand(rollout.Away, m.status.Rollout)
	return out.again, r.store(ctx, s, m)
}

func (r *reconciler) wake(summary types.NamespacedName) { r.waker.Wake(summary) }

func (r *reconciler) announce(ctx context.Context, s *situation, m *memory, request deploy.Request, result deploy.Result) {
	for _, drift := range result.Drifts {
		m.journal().Drift(time.Now(), drift)
	}
	r.counters.count(s.owner, tallyOf(result), request.Drift != plan.DriftIgnored)
	if result.TouchedOthers {
		for _, request := range r.summaries(ctx, selection.ByCluster, selection.ClusterOf(s.summary).String()) {
			if other := r.recall(request.NamespacedName); other != nil {
				other.verify.Store(true)
				r.wake(request.NamespacedName)
			}
		}
	}
}

func (r *reconciler) warn(ctx context.Context, s *situation, _ *memory, reason, message string) {
	if reason != leftBehind {
		r.event(s.summary, corev1.EventTypeWarning, clusterRestored, message)
		return
	}
	log.FromContext(ctx).Info("left behind", "notice", message)
	// On the cluster, which outlives the summary. The recorder would fold Events with one action into the first.
	r.events.Eventf(s.cluster, nil, corev1.EventTypeWarning, leftBehind, "Leave-"+object.Digest(message)[:8], "%s", problem.Line(message, maxEventBytes))
}

func (r *reconciler) neighbours(s *situation, m *memory, withOwn bool) deploy.Neighbours {
	return neighbours{reconciler: r, of: s, memory: m, withOwn: withOwn}
}

func (r *reconciler) jobs(s *situation, m *memory) source.Reader { return r.ownInput(s, m).Read }

func (r *reconciler) compliance(ctx context.Context, s *situation, _ *memory) *edictv1.ComplianceStatus {
	var report edictv1.ComplianceReport
	if r.client.Get(ctx, client.ObjectKeyFromObject(s.cluster), &report) != nil {
		return nil
	}
	return &report.Status
}
