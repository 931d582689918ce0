package execute

import (
	"context"
	"errors"
	"slices"
	"time"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/deploy/cluster"
	"github.com/edict/edict/internal/deploy/plan"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/revision"
)

const (
	// Requests count as stalled after stallAfter without an answer, and as hanging after hangAfter, or then already if they had to wait before.
	stallAfter, hangAfter = 200 * time.Millisecond, 2 * time.Second
	// giveWayFor bounds how long writes give way to repairs, so that one which is only slow still lands while someone keeps editing.
	giveWayFor = time.Minute
)

var errGaveWay = errors.New("the API server has not answered, perhaps because an admission webhook hangs; it is sent again after a repair")

// Stalls is what the passes of one ClusterSummary remember of writes that got no answer in time.
// Such a write is cancelled when another object is edited. To the next pass it is one whose reply was lost.
type Stalls struct {
	// objects are those of the last pass, and since is when the passes began to be cut short.
	objects map[object.ID]bool
	since   time.Time
}

// remember ends a pass.
func (s *Stalls) remember(objects map[object.ID]bool, gaveWay bool) {
	if s.objects = objects; !gaveWay {
		s.since = time.Time{}
	} else if s.since.IsZero() {
		s.since = time.Now()
	}
}

// together works on steps at once. If it cancels them, the pass takes no further step.
func (x *execution) together(ctx context.Context, steps []*plan.Step, work func(context.Context, *plan.Step)) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	// A replacement must not be cut between its deletion and its creation.
	patient := slices.ContainsFunc(steps, mayReplace) || x.plan.Drift != plan.DriftRepaired || !x.Stalls.since.IsZero() && time.Since(x.Stalls.since) > giveWayFor
	if patient {
		cluster.InParallel(steps, func(s *plan.Step) { work(ctx, s) })
		return
	}
	busy, repairs, untold := map[object.ID]bool{}, steps[0].Action == plan.Repair, len(x.result.Drifts) > 0
	for _, s := range steps {
		busy[s.ID] = true
	}
	answered := make(chan object.ID, len(steps))
	go cluster.InParallel(steps, func(s *plan.Step) {
		unsent := ctx.Err() != nil
		if work(ctx, s); unsent {
			x.note(func(*Result) { x.unanswered[s.ID] = x.Stalls.objects[s.ID] })
		}
		answered <- s.ID
	})
	timer, lastAnswer := time.NewTimer(stallAfter), time.Now()
	defer timer.Stop()
	var edited <-chan struct{}
	for left := len(steps); left > 0; {
		select {
		case id := <-answered:
			delete(busy, id)
			left, edited, lastAnswer = left-1, nil, time.Now()
			timer.Reset(stallAfter)
			continue
		case <-timer.C:
			edited = x.Client.Subscription.Edited()
			timer.Reset(hangAfter - stallAfter)
		case <-edited:
		}
		hanging := time.Since(lastAnswer) >= hangAfter || x.Stalls.allWaited(busy)
		// A repair that is cancelled and lands all the same cannot say what had changed, so one that is merely slow is left alone.
		// Drift is recorded only when the pass ends, so that is a reason too.
		if !x.gaveWay && (hanging && untold || (hanging || !repairs) && x.editedBeside(ctx, busy)) {
			x.gaveWay = true
			x.note(func(r *Result) { r.RetryBy(time.Now()) })
			cancel(errGaveWay)
		}
	}
	if x.gaveWay {
		// The next pass is as urgent as the signal that this one has taken.
		x.Client.Subscription.NoteEdit()
	}
}

func mayReplace(s *plan.Step) bool {
	if s.Action == plan.Repair {
		return s.Seen.Drift.Applied.Force
	}
	return s.Want.Force
}

func (s *Stalls) allWaited(objects map[object.ID]bool) bool {
	for id := range objects {
		if !s.objects[id] {
			return false
		}
	}
	return true
}

// editedBeside tells whether a watch shows a guarded object, other than those, as this pass has neither seen nor left it.
func (x *execution) editedBeside(ctx context.Context, busy map[object.ID]bool) bool {
	edited := func(id object.ID, entry *configv1.ObjectEntry, seen plan.Seen) bool {
		if busy[id] || seen.Presence == plan.Unknown || entry == nil || entry.Stamp == "" || entry.Unwatched || entry.Leaving {
			return false
		}
		at, err := x.Client.Locate(ctx, id, entry.Version, false)
		if err != nil {
			return false
		}
		watch := x.Client.Follow(id, at)
		now, shown := watch.Get(at.NamespacedName)
		// No watch shows an object that has lost its label.
		return watch.Err() == nil && (shown || seen.Meta.Registration == x.Client.Registration()) && now.Stamp != entry.Stamp && now.Stamp != seen.Meta.Stamp
	}
	for _, s := range x.plan.Objects {
		if !busy[s.ID] && edited(s.ID, s.Entry, s.Seen) {
			return true
		}
	}
	for _, s := range x.plan.Releases {
		for i := 0; s.Release.Entry != nil && i < len(s.Release.Entry.Objects); i++ {
			entry := &s.Release.Entry.Objects[i]
			id := plan.IDOf(entry)
			if seen, guarded := s.Release.Guarded[id]; guarded && edited(id, entry, seen) {
				return true
			}
		}
	}
	return false
}

// explain words the failure of a request that together has made.
func (x *execution) explain(ctx context.Context, id object.ID, want *revision.Object, err error) *problem.Problem {
	cause := x.Client.Explain(id, want, err)
	if errors.Is(context.Cause(ctx), errGaveWay) && (cause.Kind == problem.Unreachable || errors.Is(err, context.Canceled) || errors.Is(err, errGaveWay)) {
		cause = problem.New(problem.InProgress, "%s: %v", id, errGaveWay)
	}
	if cause.Kind.Waits() {
		x.note(func(*Result) { x.unanswered[id] = true })
	}
	return cause
}
