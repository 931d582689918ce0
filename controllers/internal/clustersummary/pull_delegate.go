package clustersummary

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/controllers/internal/reconciling"
	"github.com/edict/edict/internal/deploy"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/pull"
	"github.com/edict/edict/internal/revision"
)

// agentRetry is the time until an order that the agent has yet to confirm is looked at again.
const agentRetry = 30 * time.Second

// delegated is what the hub remembers of a summary whose passes run in its cluster.
type delegated struct {
	inbox pull.Inbox[agentReport]
	// taken is the serial of the last news that has been taken, and heard that of the last that is stored.
	taken, heard int64
	passes       *tally
	answer       *answer
	answerFiles  pull.Files
	// local is for the passes that the hub makes itself, for Local objects.
	local *memory
}

// delegate stands in for a pass on a cluster in pull mode. It takes in the agent's last report, sends it the next order, and
// concludes from the report if that is for this very order.
func (r *reconciler) delegate(ctx context.Context, s *situation, m *memory, turn *pace) (time.Duration, error) {
	defer m.engine.Subscription.Sweep()
	box, topic, before := r.Mailboxes.Of(s.cluster), topicPrefix+s.summary.Name, slices.Clone(m.status.Conditions)
	if err := m.delegated.inbox.Receive(ctx, box, m.engine.Subscription, topic); err != nil {
		return 0, err
	}
	report, o := m.delegated.inbox.Report, order{Task: taskOf(s)}
	if report == nil || report.UID != s.summary.UID || report.Status == nil {
		report, o.Seed = &agentReport{}, seedOf(&m.status)
	}
	if !s.dryRun() {
		if err := r.deleteReport(ctx, s, m); err != nil {
			return 0, err
		}
	}
	r.takeReport(ctx, s, m, report)
	resting := m.status.OneTimeDone && s.wanted && s.spec().SyncMode == configv1.SyncModeOneTime && s.pin() == nil && m.localSettled()
	if s.replaceable(m, resting) {
		return 0, r.replace(ctx, s, m)
	}

	files, local := pull.Files{}, localPass{}
	a, retry, err := r.prepareTask(ctx, s, m, turn, &o.Task, files, resting)
	if err == nil && !resting {
		// Content with a part missing is not what Git gives, unless the agent has deployed the rest. A rollback would take its mending for a new commit.
		m.fromGit = m.fromGit && (len(a.wanted.Unknown()) == 0 || report.Deployed == o.Task.Stored)
		local, err = r.deployLocal(ctx, s, m, a, &o.Task, report)
	}
	if err != nil {
		return 0, err
	}
	o.Task.Goal = goalOf(o.Task, a.wanted)
	current, out := report.Goal == o.Task.Goal, report.Outcome
	if current {
		retry = reconciling.Sooner(retry, until(r.recordDrifts(ctx, s, m, slices.Concat(report.Standing, local.standing))))
	} else if len(m.unrecorded) > 0 {
		retry = reconciling.Sooner(retry, until(r.createRecords(ctx, s, m)))
	}
	if len(m.unrecorded) == 0 {
		m.delegated.heard = m.delegated.taken
	}
	if o.Heard = m.delegated.heard; len(report.News) == 0 {
		o.Heard = 0
	}
	if err := r.answer(ctx, s, m, &o, report, files); err != nil {
		return 0, err
	}
	if err := box.Send(ctx, topic, o, files); err != nil {
		m.edit(s).showHold(edictv1.ReasonFailed, "the agent cannot be given its order: "+a.wanted.Redactor.Text(kube.Cause(err)))
		return 0, errors.Join(err, r.store(ctx, s, m))
	}

	if held := o.Task.Assignment.Permit.All; held != nil && held.Kind == problem.Unreachable {
		retry = reconciling.Sooner(retry, time.Second)
	}
	status := m.edit(s)
	if r.noteDeployed(ctx, m, a.wanted, o.Task, report); current {
		out = local.addTo(status, out)
	} else {
		out, retry = status.showUnanswered(a.wanted), reconciling.Sooner(retry, agentRetry)
	}
	status.showWarnings(status.Warnings, m.warnings(), report.warnings())
	if s.dryRun() && current && report.Preview != nil {
		whole := local.addRows(*report.Preview.DeepCopy())
		status.showPreview(out.Problems, whole.Summary)
		keepTimes(status.Conditions, before)
		if err := r.storeReportFirst(ctx, s, m, whole); err != nil {
			return 0, err
		}
	}
	keepTimes(status.Conditions, before)
	switch out.again = reconciling.Sooner(reconciling.Sooner(retry, local.again), wait.Jitter(r.ResyncPeriod, 0.1)); {
	case s.dryRun():
		return out.again, r.store(ctx, s, m)
	case resting:
		return r.concludeRest(ctx, s, m, turn, out)
	}
	status.OneTimeDone = status.OneTimeDone && current && out.settled()
	return r.conclude(ctx, s, m, turn, a.wanted, out)
}

// storeReportFirst keeps the status from speaking of a ClusterReport before that is there.
func (r *reconciler) storeReportFirst(ctx context.Context, s *situation, m *memory, report configv1.ClusterReportStatus) error {
	conditions := slices.Clone(m.status.Conditions)
	m.edit(s).setReady(edictv1.ReasonProvisioning, "writing the ClusterReport")
	err := r.storeReport(ctx, s, m, report)
	m.status.Conditions = conditions
	return err
}

// prepareTask renders, asks the fleet, and packs the content. It gives the time until a part that has failed is tried again, or zero.
func (r *reconciler) prepareTask(ctx context.Context, s *situation, m *memory, turn *pace, t *task, files pull.Files, resting bool) (a assignment, retry time.Duration, err error) {
	if resting {
		return assignment{wanted: &revision.Revision{}}, 0, nil
	} else if a, err = r.assign(ctx, s, m); err != nil {
		return a, 0, err
	}
	if !s.dryRun() {
		if a.Permit, err = r.permit(ctx, s, m, turn, a, nil); err != nil {
			return a, 0, err
		}
		if a.Paced, t.Jobs = turn != nil, jobsOf(ctx, s, r.jobs(s, m)); s.wanted {
			if a.wanted, err = r.engine.Keep(ctx, m.engine, a.wanted, m.earlierRevisions()); err != nil {
				return a, 0, fmt.Errorf("storing its Revision: %w%s", err, kube.GrantHint(err))
			}
			t.Stored = m.engine.StoredAs()
		}
	}
	if len(m.status.Awaited) > 0 {
		t.Compliance = r.compliance(ctx, s, m)
	}
	t.Assignment, t.Inputs, t.Sources = a, a.wanted.Inputs, a.wanted.Sources
	var unsent problem.List
	if t.Content, unsent, err = r.export(ctx, s, a.wanted, files); slices.ContainsFunc(a.wanted.Releases, func(r *revision.Release) bool { return r.IsRange }) {
		retry = deploy.RangeRefresh
	}
	if unknown := append(a.wanted.Unknown(), unsent...); len(unknown) > 0 {
		return a, reconciling.Sooner(retry, m.retryDelay(configv1.FeatureResources, unknown, a.wanted.Digest())), err
	}
	clear(m.trouble)
	return a, retry, err
}

func (r *reconciler) export(ctx context.Context, s *situation, wanted *revision.Revision, files pull.Files) (string, problem.List, error) {
	contents, err := r.Mailboxes.Of(s.cluster).Contents(ctx)
	if err != nil {
		return "", nil, err
	}
	return r.engine.Export(ctx, wanted.Part(false), contents.Files, files)
}

// earlierRevisions has the one that was last sent first.
func (m *memory) earlierRevisions() (names []string) {
	if m.status.Inventory != nil {
		names = m.status.Inventory.Revisions
	}
	if last := m.status.Journal.Wanted.Revision; last != "" {
		return deploy.Named(last, names)
	}
	return names
}

// goalOf leaves out what changes no outcome, so that an edit which renders the same keeps the profile Ready.
func goalOf(t task, wanted *revision.Revision) string {
	t.Inputs, t.Sources, t.Compliance, t.Wishes = "", nil, nil, ""
	// A OneTime profile has no content once it is done, and its outcome stands.
	if t.Summary.Spec.ClusterProfileSpec.SyncMode == configv1.SyncModeOneTime && t.Content == "" {
		return object.Digest("done", object.JSON(t))
	}
	return object.Digest(object.JSON(t), wanted.Digest())
}

// noteDeployed names the Revision that the agent has, for the history. Policies that it holds back make that another than was sent.
func (r *reconciler) noteDeployed(ctx context.Context, m *memory, wanted *revision.Revision, t task, report *agentReport) {
	name, held := report.Deployed, report.Outcome.Held
	if name == "" || m.status.Inventory == nil {
		return
	} else if name == t.Stored && len(held) > 0 {
		if _, err := r.engine.Keep(ctx, m.engine, wanted.Holding(held, nil), []string{name}); err == nil {
			name = m.engine.StoredAs()
		}
	} else if name != t.Stored && len(held) > 0 {
		return
	}
	m.status.Inventory.Revisions = deploy.Named(name, m.status.Inventory.Revisions)
}

// answer adds what the agent has to know of the other profiles.
func (r *reconciler) answer(ctx context.Context, s *situation, m *memory, o *order, report *agentReport, files pull.Files) error {
	others, d := neighbours{reconciler: r, of: s, memory: m, withOwn: s.wanted}, &m.delegated
	if report.Status == nil || len(report.Outcome.Problems) > 0 {
		o.Undecided = others.undecided(ctx)
	}
	if q := report.Question; q == nil {
		d.answer, d.answerFiles = nil, nil
	} else if d.answer == nil || d.answer.To != q.ID {
		others.withOwn = q.WithOwn
		wanted, err := others.Wanted(ctx)
		given, its := &answer{To: q.ID, Contents: map[string]string{}}, pull.Files{}
		if q.Goal != o.Task.Goal {
			given.Problem, wanted = problem.New(problem.Awaiting, "the profile has changed since this pass began"), nil
		} else if err != nil {
			given.Problem = problem.From(err)
		}
		for profile, rendered := range wanted {
			if given.Contents[profile], _, err = r.export(ctx, s, r.engine.Resolve(ctx, rendered), its); err != nil {
				return err
			}
		}
		d.answer, d.answerFiles = given, its
	}
	o.Answer = d.answer
	maps.Copy(files, d.answerFiles)
	if report.Asks {
		// This also follows their sources, so that a change of those starts a pass.
		others.withOwn = false
		wanted, _ := others.Wanted(ctx)
		digests := map[string]string{}
		for profile, rendered := range wanted {
			digests[profile] = object.JSON(rendered.Hashes()) + rendered.Unknown().Message() + rendered.Doubts.Message()
		}
		o.Task.Wishes = object.Digest(object.JSON(digests))
	}
	return nil
}
