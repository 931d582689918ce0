package execute

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/deploy/apply"
	"github.com/edict/edict/internal/deploy/cluster"
	"github.com/edict/edict/internal/deploy/drift"
	"github.com/edict/edict/internal/deploy/plan"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
)

const (
	// noteTimeout keeps a slow management cluster from holding up a repair.
	noteTimeout = time.Second

	detailsLost        = "the hub stopped before it had recorded what changed"
	maxChangesRecorded = 25
)

// repairAll undoes or reports drift.
func (x *execution) repairAll(ctx context.Context) {
	cluster.InParallel(due(x.plan.Repairs, plan.Label, plan.Recall, plan.Report), func(s *plan.Step) {
		switch {
		case s.Action == plan.Label:
			x.label(ctx, s)
		case s.Action == plan.Recall:
			x.record(s, nil, edictv1.ActionRepaired, detailsLost)
		case s.Entry == nil:
			action, why := x.plan.Drift.Response()
			x.note(func(r *Result) { r.Drifts = append(r.Drifts, releaseDrift(x.Client, s.Release.Entry, action, why)) })
		default:
			x.reportDrift(ctx, s)
		}
	})
	repairs := due(x.plan.Repairs, plan.Repair)
	untold, fresh := map[*plan.Step]bool{}, map[*plan.Step]bool{}
	for _, s := range repairs {
		untold[s] = s.Entry.Repairing
		if (s.Entry.Reported == "" || s.Entry.Repairing) && s.Seen.Problem == nil && !s.Seen.Meta.Terminating && !x.Fights.Fighting(s.ID, s.Seen.Drift.Type()) {
			s.Entry.Repairing, fresh[s] = true, true
		}
	}
	var unnoted bool
	if len(fresh) > 0 {
		// The note lets a hub that dies after the repair still tell of it. The repair matters more.
		noteCtx, cancel := context.WithTimeout(ctx, noteTimeout)
		unnoted = x.store(noteCtx, nil) != nil
		cancel()
	}
	// Those that had to wait in the last pass go last, so that they hold up no other.
	waited := func(s *plan.Step) bool { return x.Stalls.objects[s.ID] }
	first, last := slices.DeleteFunc(slices.Clone(repairs), waited), slices.DeleteFunc(repairs, func(s *plan.Step) bool { return !waited(s) })
	for _, stage := range slices.Concat(stages(first), stages(last)) {
		if !x.gaveWay {
			x.together(ctx, stage, func(ctx context.Context, s *plan.Step) { x.repair(ctx, s, unnoted && fresh[s], untold[s]) })
			continue
		}
		for _, s := range stage {
			x.unanswered[s.ID] = waited(s)
			x.fault(s, problem.New(problem.InProgress, "%s: waiting to repair its drift", s.ID))
		}
	}
}

func (x *execution) fault(s *plan.Step, cause *problem.Problem) {
	x.note(func(r *Result) { r.Faults.Add(s.Feature, cause) })
}

func (x *execution) label(ctx context.Context, s *plan.Step) {
	patch := map[string]any{}
	object.Label(edictv1.RegistrationLabel).Set(patch, x.Client.Registration())
	at, err := x.Client.Locate(ctx, s.ID, s.Entry.Version, false)
	if err == nil {
		_, err = x.Client.Conn(s.ID).Patch(ctx, at, types.MergePatchType, patch, false)
	}
	if err != nil {
		x.fault(s, x.Client.Explain(s.ID, nil, err))
		return
	}
	x.fault(s, problem.New(problem.InProgress, "%s: waiting to compare it with its chart", s.ID))
	x.note(func(r *Result) { r.RetryBy(time.Now()) })
}

// Undoing is the write that puts back what was applied.
func Undoing(ctx context.Context, c *cluster.Client, s *plan.Step) (apply.Write, error) {
	found := s.Seen.Drift
	w, err := c.Write(ctx, s.ID, found.Applied, found.Subject)
	if w.Absent, w.Clean = found.Live == nil, true; found.Live != nil {
		w.Live = found.Live.Body
	}
	return w, err
}

// repair is told whether the inventory lacks the note of this repair, and whether it has that of an earlier one.
func (x *execution) repair(ctx context.Context, s *plan.Step, unnoted, untold bool) {
	found := s.Seen.Drift
	if s.Entry.Repairing = false; s.Seen.Problem != nil {
		x.failRepair(s, s.Seen.Problem)
		return
	} else if s.Seen.Meta.Terminating {
		x.failRepair(s, (&plan.Step{ID: s.ID, Hold: plan.Terminating}).Problem())
		return
	}
	trace := object.Annotation(edictv1.RepairedAnnotation)
	if unnoted {
		// The object then bears the note: to a hub that has only the stored fingerprint, this is drift.
		trace.Set(found.Subject.Manifest, found.FoundAt.UTC().Format(time.RFC3339Nano))
	}
	var reply kube.Reply
	w, err := Undoing(ctx, x.Client, s)
	if err == nil {
		reply, err = w.Send(ctx)
	}
	if err != nil {
		// A body from a release's record does not know where its values came from.
		applied := *found.Applied
		applied.Sensitive = applied.Sensitive || s.Sensitive()
		x.failRepair(s, x.explain(ctx, s.ID, &applied, err))
		return
	}
	plan.Settle(s.Entry, found.Subject.Inspect(reply.Body))
	var changes []drift.Change
	if found.Live != nil {
		changes = slices.DeleteFunc(found.Live.Changes(reply.Body), func(c drift.Change) bool { return trace.Contains(c.Path) })
		if _, traced := trace.Get(w.Live); (traced || untold) && len(changes) == 0 {
			x.record(s, nil, edictv1.ActionRepaired, detailsLost)
		}
		if len(changes) == 0 {
			return
		}
	}
	manager, _ := author(found, changes)
	switch fight, began := x.Fights.Repaired(time.Now(), s.ID, found.Type(), manager, changes); {
	case fight.Advice == "":
		x.record(s, changes, edictv1.ActionRepaired, "")
	case began:
		// The later rounds of a fight are not recorded.
		x.record(s, changes, edictv1.ActionBackedOff, fight.Advice)
		fallthrough
	default:
		x.note(func(r *Result) { r.Faults.Add(s.Feature, fight.Problem(s.ID)); r.RetryBy(fight.Until) })
	}
}

// failRepair keeps the profile from being Ready, and records a refusal once.
func (x *execution) failRepair(s *plan.Step, cause *problem.Problem) {
	s.Cause = &problem.Problem{Kind: cause.Kind, Message: "drift is not repaired: " + cause.Message}
	// The note stays while a write may have landed, or is to come, with no record yet.
	if s.Entry.Repairing = cause.Kind == problem.Unreachable || cause.Kind.Waits(); cause.Kind == problem.Unreachable {
		return
	}
	found := s.Seen.Drift
	if state := stateOf(found, edictv1.ActionFailed); s.Entry.Reported != state {
		// A wait is no refusal yet; the repair is recorded when it lands.
		if s.Entry.Reported = state; cause.Kind.Waits() {
			return
		}
		var changes []drift.Change
		if found.Live != nil {
			changes = found.Live.ApparentChanges()
		}
		x.record(s, changes, edictv1.ActionFailed, cause.Message)
	}
}

// reportDrift records drift that is not to be repaired, once for each state of the object.
func (x *execution) reportDrift(ctx context.Context, s *plan.Step) {
	found := s.Seen.Drift
	action, why := x.plan.Drift.Response()
	s.Entry.Repairing = false
	if state := stateOf(found, action); s.Entry.Reported != state {
		var changes []drift.Change
		if w, err := Undoing(ctx, x.Client, s); found.Live != nil {
			if changes = found.Live.ApparentChanges(); err == nil {
				changes, err = w.Predict(ctx, found.Live)
			}
			if kube.IsUnreachable(err) {
				s.Cause = cluster.Unreachable(err)
				return
			} else if err == nil && len(changes) == 0 {
				plan.Settle(s.Entry, found.Live)
				return
			}
		}
		s.Entry.Reported = state
		x.record(s, changes, action, why)
	}
	s.Cause = problem.New(problem.Drifted, "%s has drifted, and %s", s.ID, why)
}

// stateOf is a digest of a drift and of what was done about it.
func stateOf(found *plan.Drift, action edictv1.DriftAction) string {
	if found.Live == nil {
		return object.Digest(string(action))
	}
	replicas, _ := drift.Replicas().Get(found.Live.Body)
	return object.Digest(string(action), found.Live.Fingerprint(), object.JSON(found.Live.Extras()), object.JSON(replicas))
}
