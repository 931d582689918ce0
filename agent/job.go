package agent

import (
	"context"
	"slices"
	"time"

	"k8s.io/client-go/rest"

	"github.com/edict/edict/agent/internal/match"
	"github.com/edict/edict/agent/internal/watch"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/lua"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/redact"
)

const (
	reEvaluateAfter = 10 * time.Second
	// retryAfter gives another chance to a script that ran out of time on a busy machine.
	retryAfter = 5 * time.Minute
	// slowFailure tells a script that runs into its limits from one with a plain mistake.
	slowFailure = 100 * time.Millisecond
	// maxMessage bounds an error, and a script's message about one object.
	maxMessage = 1500
)

// job is one spec on this cluster. While it is running it belongs to its round, apart from the fields of the loop.
type job struct {
	spec       Spec
	ctx        context.Context
	cancel     context.CancelFunc
	feeds      []*watch.Feed
	selections []*match.Selection
	taken      []watch.Changes
	version    serverVersion
	// afresh is set for a run that time asked for.
	afresh  bool
	batches []batch
	inbox   inbox
	// client serves the ledger, for what it lists, and the check of a tenant.
	client rest.Interface
	ledger ledger
	// result, again and took are the outcome of the last run.
	result Verdict
	again  time.Duration
	took   time.Duration

	// The fields of the loop.
	running bool
	verdict *Verdict
	// dueAt asks for a run though nothing has changed.
	dueAt time.Time
	// restUntil is set while the script fails slowly, and after a sum of reports. The job then runs alone, and not before that time.
	restUntil time.Time
}

func newJob(ctx context.Context, spec Spec) *job {
	spec, _ = spec.Compile() // the error becomes the verdict
	j := &job{spec: spec}
	j.ctx, j.cancel = context.WithCancel(ctx)
	for i, selector := range spec.compiled.selectors {
		feed := watch.NewFeed(selector.Filter)
		if slices.Contains(spec.Absent, i) {
			feed = watch.EmptyFeed()
		}
		j.feeds = append(j.feeds, feed)
		j.selections = append(j.selections, match.NewSelection(selector))
	}
	return j
}

func (j *job) needsVersion() bool { return len(j.spec.compiled.bounds) > 0 }

// ready tells whether the job is idle and all of its inputs are known.
func (j *job) ready(version serverVersion, now time.Time) bool {
	return !j.running && !now.Before(j.restUntil) && (!j.needsVersion() || version != serverVersion{}) &&
		!slices.ContainsFunc(j.feeds, func(feed *watch.Feed) bool { return !feed.Synced() })
}

// begin takes the job's input, if there is a reason to run.
func (j *job) begin(version serverVersion, now time.Time) bool {
	j.afresh = !j.dueAt.IsZero() && !now.Before(j.dueAt)
	if j.verdict != nil && !j.afresh && (!j.needsVersion() || version == j.version) && !slices.ContainsFunc(j.feeds, (*watch.Feed).Dirty) && !j.inbox.dirty.Load() {
		return false
	}
	if j.afresh {
		j.dueAt = time.Time{}
	}
	j.running, j.version = true, version
	for _, feed := range j.feeds {
		j.taken = append(j.taken, feed.Take())
	}
	return true
}

func (j *job) run() {
	started := time.Now()
	taken := j.taken
	j.taken, j.again = nil, 0
	j.inbox.dirty.Store(false)
	verdict, err := j.evaluate(taken)
	if err != nil {
		verdict, j.again = Verdict{Error: problem.Line(err.Error(), maxMessage)}, retryAfter
	}
	if j.spec.User != "" {
		// Nothing announces a change of rights.
		j.again = reEvaluateAfter
	}
	for i, changes := range taken {
		if !changes.Served && err == nil && j.spec.Kind != Compliance {
			verdict.Unserved = append(verdict.Unserved, i)
		}
	}
	verdict.Ref = j.spec.Ref
	j.result, j.took = verdict, time.Since(started)
}

func (j *job) end(now time.Time) {
	before, verdict := j.verdict, j.result
	j.running, j.verdict, j.restUntil = false, &verdict, time.Time{}
	if j.spec.Kind == Compliance {
		j.restUntil = now.Add(j.ledger.restAfter(before, verdict, j.took, now))
	} else if verdict.Error != "" && j.took > slowFailure {
		j.restUntil = now.Add(2 * j.took)
	}
	if next := now.Add(j.again); j.again == 0 {
		j.dueAt = time.Time{}
	} else if j.dueAt.IsZero() || next.Before(j.dueAt) {
		j.dueAt = next
	}
}

func (j *job) evaluate(taken []watch.Changes) (Verdict, error) {
	if err := j.spec.compiled.err; err != nil {
		return Verdict{}, err
	} else if j.spec.Kind == Compliance {
		return j.sum(taken)
	}
	for i, selection := range j.selections {
		if selection.Note(taken[i]); j.afresh {
			selection.Retry()
		}
	}
	if err := j.checkRights(); err != nil {
		return Verdict{}, err
	}
	if within, err := j.version.within(j.spec.compiled.bounds); !within {
		return Verdict{}, err
	}
	for _, selection := range j.selections {
		if err := selection.Update(j.ctx); err != nil {
			return Verdict{}, err
		}
	}
	switch j.spec.Kind {
	case HealthCheck:
		return j.grade()
	case EventSource:
		return j.selectEvents()
	case ManagementClusterClassifier:
		return j.nameClusters()
	}
	return j.classify()
}

// objects joins the selections.
func (j *job) objects() []*watch.Object {
	var objects []*watch.Object
	for _, selection := range j.selected() {
		objects = append(objects, selection.Objects()...)
	}
	return objects
}

// runScript decodes the script's result into a pointer, and gives the words of it that may be shown.
func (j *job) runScript(objects []*watch.Object, into any) (redact.Vocabulary, error) {
	script := j.spec.compiled.script
	filter := watch.Filter{ManagedFields: slices.ContainsFunc(j.selections, func(s *match.Selection) bool { return s.Filter.ManagedFields })}
	// Only Secrets, whose values must be withheld, and managedFields, which are kept apart, need decoding beforehand.
	if !filter.ManagedFields && !slices.ContainsFunc(j.selections, func(s *match.Selection) bool { return s.Filter.Kind.GroupKind() == object.SecretKind }) {
		documents := make([]lua.Document, len(objects))
		for i, o := range objects {
			documents[i] = o.Body
		}
		return nil, script.EvaluateInto(j.ctx, lua.Input{Global: "resources", Value: documents}, into)
	}
	contents := make([]map[string]any, len(objects))
	for i, o := range objects {
		var err error
		if contents[i], err = o.Decode(filter); err != nil {
			return nil, err
		}
	}
	if err := script.EvaluateInto(j.ctx, lua.Input{Global: "resources", Value: contents}, into); err != nil {
		return nil, match.Conceal(err, match.Secrets(contents...))
	}
	public := script.Vocabulary(contents...)
	if public != nil {
		for i := range contents {
			contents[i] = redact.Blank(contents[i])
		}
		// What it says without the values, such as a count, does not derive from them.
		var result map[string]any
		if script.EvaluateInto(j.ctx, lua.Input{Global: "resources", Value: contents}, &result) == nil {
			public.Learn(result)
		}
	}
	return public, nil
}
