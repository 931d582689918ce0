package execute

import (
	"context"
	"errors"
	"time"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/deploy/cluster"
	"github.com/edict/edict/internal/deploy/plan"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/revision"
)

const (
	// stallAfter is how long no answer has to come before requests count as stalled.
	stallAfter = 200 * time.Millisecond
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

// together works on steps at once. If they stall while another object needs a repair, it cancels them, and the pass takes no further step.
func (x *execution) together(ctx context.Context, steps []*plan.Step, work func(context.Context, *plan.Step)) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	answered, done := make(chan struct{}, len(steps)), make(chan struct{})
	go func() {
		defer close(done)
		cluster.InParallel(steps, func(s *plan.Step) { work(ctx, s); answered <- struct{}{} })
	}()
	stalled := time.NewTimer(stallAfter)
	defer stalled.Stop()
	if x.plan.Drift == plan.DriftIgnored || !x.Stalls.since.IsZero() && time.Since(x.Stalls.since) > giveWayFor {
		<-done
		return
	}
	for changed := (<-chan struct{})(nil); ; {
		select {
		case <-done:
			return
		case <-answered:
			changed = nil
			stalled.Reset(stallAfter)
			continue
		case <-stalled.C:
			changed = x.Client.Subscription.Edited()
		case <-changed:
		}
		if x.editedBeside(ctx, steps) {
			cancel(errGaveWay)
			<-done
			x.gaveWay = true
			x.result.RetryBy(time.Now())
			return
		}
	}
}

// editedBeside tells whether a watch shows a guarded object, other than those, as this pass has neither seen nor left it.
func (x *execution) editedBeside(ctx context.Context, busy []*plan.Step) bool {
	skip := map[object.ID]bool{}
	for _, s := range busy {
		skip[s.ID] = true
	}
	edited := func(id object.ID, entry *configv1.ObjectEntry, seen plan.Seen) bool {
		if skip[id] || entry == nil || entry.Stamp == "" || entry.Unwatched || entry.Leaving {
			return false
		}
		at, err := x.Client.Locate(ctx, id, entry.Version, false)
		if err != nil {
			return false
		}
		now, _ := x.Client.Follow(id, at).Get(at.NamespacedName)
		return now.Stamp != entry.Stamp && now.Stamp != seen.Meta.Stamp
	}
	for _, s := range x.plan.Objects {
		if !skip[s.ID] && edited(s.ID, s.Entry, s.Seen) {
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
