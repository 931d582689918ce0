// Package execute takes the steps of a plan that are due. It is the only writer to managed clusters, and decides nothing.
// It never waits: a Helm action runs in the background, and what else is not ready is given back as a problem.
package execute

import (
	"context"
	"slices"
	"sync"
	"time"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/deploy/cluster"
	"github.com/edict/edict/internal/deploy/drift"
	"github.com/edict/edict/internal/deploy/plan"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/revision"
)

// Input is what a plan is executed with.
type Input struct {
	Client  *cluster.Client
	Actions *Actions
	Fights  *drift.Fights
	Stalls  *Stalls
	// Store stores the inventory, and says which features are about to change.
	Store func(ctx context.Context, inventory configv1.Inventory, changing []configv1.FeatureID) error
	// Claim holds something for the time of its deletion, or says who has just come to take it over.
	Claim func(object.ID) *problem.Problem
}

// Result is the outcome of a pass.
type Result struct {
	Inventory configv1.Inventory
	// Problems keep the wanted content from being in place, Faults from being as it was applied, and Deletions the rest from being gone.
	Problems, Faults, Deletions plan.Problems
	// ReleaseProblems has those that concern one release.
	ReleaseProblems map[object.Key]*problem.Problem
	// Applied holds the features that were written to, and Refused those of which a write was tried and failed.
	Applied, Refused map[configv1.FeatureID]bool
	Drifts           []edictv1.Drift
	// Standing has all whose drift has been told, in this pass or an earlier one, and still stands. The open DriftRecords of all else are closed.
	// A key with no name is a whole kind, of which that is unknown.
	Standing []object.Key
	// Notices tell once of something that was left behind. Warnings hold for as long as passes give them.
	Notices, Warnings []string
	// RetryAt is when the next pass is due, if no event will start it.
	RetryAt time.Time
	// Taken has the objects that a release has taken over, or a source from a release.
	Taken []object.Key
	// TouchedOthers says that objects of other profiles may have changed: a CRD or a release went, or a chart took one.
	TouchedOthers bool
}

// NewResult makes an empty one.
func NewResult() *Result {
	return &Result{
		Problems: plan.Problems{}, Faults: plan.Problems{}, Deletions: plan.Problems{}, ReleaseProblems: map[object.Key]*problem.Problem{},
		Applied: map[configv1.FeatureID]bool{}, Refused: map[configv1.FeatureID]bool{},
	}
}

// RetryBy has the next pass start at that time at the latest. The zero time is never.
func (r *Result) RetryBy(at time.Time) { r.RetryAt = problem.Earlier(r.RetryAt, at) }

// execution is one Run. A step's outcome is noted in the step itself: in its entry, and as a hold if it failed.
type execution struct {
	Input
	plan *plan.Plan

	// mu guards result while objects are worked on in parallel.
	mu     sync.Mutex
	result *Result
	// unanswered has the objects whose write has to wait, and gaveWay is set once writes were cancelled for a repair.
	unanswered map[object.ID]bool
	gaveWay    bool
}

// Run adds the outcome of a plan to result. It fails only if the inventory could not be stored.
func Run(ctx context.Context, in Input, p *plan.Plan, result *Result) (err error) {
	x := &execution{Input: in, plan: p, result: result, unanswered: map[object.ID]bool{}}
	x.repairAll(ctx)
	if p.WriteAhead {
		err = x.store(ctx, p.Changing)
	}
	if err == nil {
		x.writeAll(ctx)
	}
	if x.Stalls.remember(x.unanswered, x.gaveWay); x.gaveWay {
		for _, s := range slices.Concat(p.Objects, p.Releases) {
			if s.Due() && !s.Action.Writes() {
				s.Hold = plan.Earlier
			}
		}
	} else if err == nil {
		// After the objects, since a chart may need a Secret that they provide.
		x.actOnReleases()
		x.retireAll(ctx)
	}
	x.report()
	return err
}

// store keeps the notes of the repairs that this pass has made or found, which have no records yet.
func (x *execution) store(ctx context.Context, changing []configv1.FeatureID) error {
	return x.Store(ctx, *NoteRepairs(new(x.plan.Inventory()), x.result.Drifts), changing)
}

func (x *execution) note(change func(*Result)) {
	x.mu.Lock()
	defer x.mu.Unlock()
	change(x.result)
}

func fail(s *plan.Step, cause *problem.Problem) { s.Hold, s.Cause = plan.Blocked, cause }

// report words what is not done.
func (x *execution) report() {
	p, result := x.plan, x.result
	result.Inventory = p.Inventory()
	trimWarnings(&result.Inventory)
	if x.plan.Drift != plan.DriftIgnored {
		x.noteStanding(&result.Inventory)
	}
	result.Faults.Merge(p.Faults)
	for _, s := range p.Repairs {
		// A deploy that followed in the same pass has put the object right.
		if s.Cause != nil && (s.Entry.Reported != "" || s.Cause.Kind == problem.Unreachable) {
			result.Faults.Add(s.Feature, s.Cause)
		}
	}
	result.Problems.Merge(p.Problems)
	result.Problems.Merge(p.Held(false))
	held := p.Held(true)
	result.Deletions.Merge(held)
	steps := slices.Concat(p.Objects, p.Releases)
	// Of the steps that only wait their turn, one stands for all, and only if its feature has nothing else to say.
	for _, mereWait := range []bool{false, true} {
		for _, s := range steps {
			if s.Hold == 0 && s.Release == nil || mereWait != (s.Cause == nil && s.Hold.AwaitsTurn()) {
				continue
			}
			cause, into := s.Problem(), result.Problems
			if s.Leaving() {
				into = result.Deletions
			}
			switch {
			case cause == nil, mereWait && len(into[s.Feature])+len(result.Problems[s.Feature]) > 0:
			case mereWait && s.Hold == plan.Order && len(held) > 0:
				// It waits for the same person, and nothing is in progress.
			case s.Hold == plan.Successor && !p.Withdrawing:
				// The successor may be waiting for this profile to be Ready.
				result.Warnings = append(result.Warnings, cause.Message)
				result.RetryBy(time.Now().Add(problem.RetryDelay(problem.Held, 0)))
			default:
				if into.Add(s.Feature, cause); s.Release != nil {
					result.ReleaseProblems[s.Release.Key] = cause
				}
			}
		}
	}
	if x.Actions.firstTry() {
		// The chart that is going in may be just what the objects lack: a newer CRD, or their namespace.
		for feature, problems := range result.Problems {
			for i, failed := range problems {
				if failed.Kind == problem.Failed && feature != configv1.FeatureHelm {
					problems[i] = &problem.Problem{Kind: problem.InProgress, Message: failed.Message}
				}
			}
		}
	}
}

// due gives the steps that are to be taken now, with one of those actions.
func due(steps []*plan.Step, actions ...plan.Action) []*plan.Step {
	return slices.DeleteFunc(slices.Clone(steps), func(s *plan.Step) bool { return !s.Due() || !slices.Contains(actions, s.Action) })
}

// stages splits steps into groups, in the order of deployment, within which order does not matter.
func stages(steps []*plan.Step) (groups [][]*plan.Step) {
	sorted := slices.SortedStableFunc(slices.Values(steps), func(a, b *plan.Step) int { return revision.Order(a.ID, b.ID) })
	for i, s := range sorted {
		if i == 0 || revision.Order(sorted[i-1].ID, s.ID) != 0 {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], s)
	}
	return groups
}
