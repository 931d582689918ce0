package clustersummary

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/controllers/internal/reconciling"
	"github.com/edict/edict/internal/deploy"
	"github.com/edict/edict/internal/deploy/claims"
	"github.com/edict/edict/internal/deploy/execute"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/kube/source"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/revision"
)

// maxNews bounds the drifts and Events of one summary that wait for the hub.
const maxNews = 1000

// record is what an agent keeps of one ClusterSummary, in its own namespace.
type record struct {
	Owner     claims.Owner
	Retrigger string
	Report    agentReport
}

// essence leaves out what is worth no write of its own.
func (r record) essence() string {
	return object.Digest(essence(r.Report.Status), r.Retrigger, r.Report.Deployed, object.JSON(r.Report.News))
}

// duty is an agent's work on one ClusterSummary, and the host of its passes. Those never overlap.
type duty struct {
	*agent
	memory *memory
	// task is that of the present pass, and content the last that was read, from the file of that name.
	task        *task
	content     *revision.Revision
	contentName string
	// kept is the essence of the stored record.
	kept string
	// preview and standing are of the present pass, and asked is set if that has had a question.
	preview  *configv1.ClusterReportStatus
	standing []object.Key
	asked    bool

	// mu guards the record. Its parts are replaced, and never changed.
	mu sync.Mutex
	record
	// question is the record's, and overdue is set while a pass has given up on it.
	question atomic.Pointer[question]
	overdue  atomic.Bool
}

func (d *duty) file() string { return recordPrefix + object.Digest(d.Owner.Summary.Name)[:16] }

// pass gives the time until the next, or zero.
func (d *duty) pass(ctx context.Context, o *order) (time.Duration, error) {
	s, m, options := o.Task.situation(), d.memory, d.options()
	if d.forget(o.Heard); o.Resting {
		if m.clearWatches(); !m.engine.Busy() {
			d.engine.Hold(s.owner, m.status.Inventory)
		}
		return 0, d.finish(ctx, "", outcome{})
	}
	defer m.engine.Subscription.Sweep()
	d.task, d.preview, d.standing, d.asked = &o.Task, nil, nil, false
	if err := d.takeOver(ctx, s); err != nil {
		m.edit(s).showHold(edictv1.ReasonFailed, err.Error())
		return surveyRetry, d.finish(ctx, o.Task.Goal, outcome{Problems: problem.List{problem.From(err)}})
	}
	var (
		passes  = runner{d, d.engine, options.ResyncPeriod, options.EnforcementInterval}
		a, goal = o.Task.Assignment, o.Task.Goal
		out     outcome
		err     error
	)
	if o.Withheld {
		a.Permit.All, goal = problem.New(problem.Queued, "waiting for word from the hub"), ""
	}
	switch resting := passes.resting(s, m); {
	case resting && !s.dryRun():
		out = passes.restAfterOneTime(ctx, s, m, d.link.Own)
	case o.Task.Content == "":
		// The hub sends the content once it has heard that the profile is no longer done.
		goal = ""
	default:
		pass := passes.run
		if s.dryRun() {
			pass = passes.preview
		}
		if a.wanted, err = d.wanted(ctx); err == nil {
			a.renderedAt = time.Now()
			out, err = pass(ctx, s, m, a, d.link.Own)
		}
	}
	if err != nil {
		return 0, err
	}
	// A break-glass ends by the agent's own clock too.
	return reconciling.Sooner(out.again, until(s.driftPolicy(time.Now()).Until)), d.finish(ctx, goal, out)
}

// takeOver surveys what Sveltos has left, if the seed says so.
func (d *duty) takeOver(ctx context.Context, s *situation) error {
	if !leftBySveltos(&d.memory.status) {
		return nil
	}
	summary := *s.summary
	summary.Status = d.memory.status
	inventory, err := d.engine.Survey(ctx, d.link.Own, s.owner, &summary)
	if err != nil {
		return fmt.Errorf("taking %s over from Sveltos: %w", object.ProfileTitle(s.owner.Profile), err)
	}
	d.memory.status.Inventory = &inventory
	return nil
}

func (d *duty) wanted(ctx context.Context) (*revision.Revision, error) {
	if d.contentName != d.task.Content {
		content, err := d.engine.Import(ctx, d.task.Content, d.link.File)
		if err != nil {
			return nil, fmt.Errorf("reading its content: %w", err)
		}
		d.mu.Lock()
		d.content, d.contentName = content, d.task.Content
		d.mu.Unlock()
	}
	wanted := *d.content
	wanted.Inputs, wanted.Sources = d.task.Inputs, d.task.Sources
	return &wanted, nil
}

// roots are what the agent's store has to keep for this summary.
func (d *duty) roots() (names []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if inventory := d.Report.Status.Inventory; inventory != nil {
		names = slices.Clone(inventory.Revisions)
	}
	for _, release := range cmp.Or(d.content, &revision.Revision{}).Releases {
		names = append(names, release.Archive)
	}
	return names
}

func (d *duty) finish(ctx context.Context, goal string, out outcome) error {
	return d.keep(ctx, func(r *agentReport) {
		r.Goal, r.Outcome, r.Standing, r.Preview, r.Asks = goal, out, d.standing, d.preview, d.asked
	})
}

// store is for the middle of a pass.
func (d *duty) store(ctx context.Context, _ *situation, _ *memory) error {
	return d.keep(ctx, func(*agentReport) {})
}

// keep stores the record if it has changed in a way that matters, and only then reports.
func (d *duty) keep(ctx context.Context, change func(*agentReport)) error {
	m, status := d.memory, d.memory.status.DeepCopy()
	status.Inventory = execute.NoteRepairs(status.Inventory, m.unrecorded)
	d.mu.Lock()
	defer d.mu.Unlock()
	before := d.Report
	if d.Report.Status, d.Retrigger = status, m.retrigger; d.task != nil {
		d.Owner = d.task.situation().owner
	}
	if inventory := status.Inventory; inventory != nil && len(inventory.Revisions) > 0 && inventory.Revisions[0] == m.engine.StoredAs() && d.task.Stored != "" {
		d.Report.Deployed = d.task.Stored
	}
	change(&d.Report)
	d.fit()
	if content := d.essence(); content != d.kept {
		kept := d.record
		kept.Report.Goal, kept.Report.Outcome, kept.Report.Preview, kept.Report.Question = "", outcome{}, nil, nil
		if _, err := d.files.Replace(ctx, d.file(), "", []byte(object.JSON(kept))); err != nil {
			d.kept, d.Report.Status, d.Report.Goal = "", before.Status, ""
			return fmt.Errorf("storing the inventory: %w", err)
		}
		d.kept = content
	} else {
		// What is worth no write is worth no report.
		d.Report.Status = before.Status
	}
	d.engine.Stored(d.Owner)
	return d.send()
}

// fit drops the oldest news while there are too many.
func (d *duty) fit() {
	for len(d.Report.News) > maxNews || len(d.Report.News) > 0 && len(object.JSON(d.Report.News)) > maxNewsBytes {
		cut := max(len(d.Report.News)/10, 1)
		d.Report.News, d.Report.Lost = d.Report.News[cut:], d.Report.Lost+cut
	}
}

// maxNewsBytes leaves room for the inventory, once both are compressed.
const maxNewsBytes = 2 << 20

// send needs the lock.
func (d *duty) send() error { return d.link.Report(topicPrefix+d.Owner.Summary.Name, d.Report) }

// forget drops the news that the hub has heard. The stored record keeps them until it is next written, since the hub takes none twice.
func (d *duty) forget(heard int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if rest := slices.DeleteFunc(slices.Clone(d.Report.News), func(one news) bool { return one.Serial <= heard }); len(rest) < len(d.Report.News) {
		// It has only become smaller.
		d.Report.News = rest
		_ = d.send()
	}
}

func (d *duty) tell(one news) {
	d.mu.Lock()
	defer d.mu.Unlock()
	// A serial has to go on rising after a restart, also when all before it have been heard.
	if one.Serial = time.Now().UnixMicro(); len(d.Report.News) > 0 {
		one.Serial = max(one.Serial, d.Report.News[len(d.Report.News)-1].Serial+1)
	}
	d.Report.News = append(slices.Clip(d.Report.News), one)
}

func (d *duty) storeReport(_ context.Context, _ *situation, _ *memory, report configv1.ClusterReportStatus) error {
	d.preview = &report
	return nil
}

func (d *duty) announce(_ context.Context, _ *situation, _ *memory, _ deploy.Request, result deploy.Result) {
	d.mu.Lock()
	passes := tallyOf(result)
	d.Report.Passes = tally{d.Report.Passes.Applied + passes.Applied, d.Report.Passes.Failed + passes.Failed}
	d.mu.Unlock()
	d.agent.mu.Lock()
	defer d.agent.mu.Unlock()
	for name, other := range d.duties {
		if result.TouchedOthers {
			other.memory.verify.Store(true)
			d.queue.Add(d.summary(name))
		}
	}
}

func (d *duty) warn(_ context.Context, _ *situation, _ *memory, reason, message string) {
	d.tell(news{Reason: reason, Message: message})
}

func (d *duty) recordDrifts(ctx context.Context, _ *situation, m *memory, standing []object.Key) time.Time {
	for _, drift := range m.unrecorded {
		log.FromContext(ctx).Info("Drift", "message", describeDrift(drift))
		d.tell(news{Drift: &drift})
	}
	m.unrecorded, d.standing = nil, standing
	return time.Time{}
}

func (d *duty) jobs(*situation, *memory) source.Reader { return d.task.readJob }

func (d *duty) compliance(context.Context, *situation, *memory) *edictv1.ComplianceStatus {
	return d.task.Compliance
}

func (d *duty) wake(summary types.NamespacedName) { d.queue.Add(summary) }
