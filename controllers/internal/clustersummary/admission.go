package clustersummary

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/edict/edict/controllers/internal/reconciling"
)

const (
	// freePasses start at once. Each further one waits for the requests that are queued for the management cluster.
	freePasses = 64
	// admissionPause gives a pass the time to queue its requests before the next is let in.
	// A line of up to freePasses needs none, as it adds no more than that many passes.
	admissionPause = 2 * time.Millisecond
)

// admission keeps a change to a large fleet from starting more passes than the management cluster can serve.
// They would only hold memory, and wait until their requests timed out. Passes that wait for their own clusters queue
// nothing there, so however many clusters hang, others are let in at the full pace.
type admission struct {
	awaitQueue func(context.Context)
	load       *reconciling.Load
	// line is held by the pass that is next. behind lets the passes that rejoin into it one at a time, so that later ones need not wait for them all.
	line, behind     chan struct{}
	running, waiting atomic.Int64
}

func newAdmission(awaitQueue func(context.Context), load *reconciling.Load) *admission {
	return &admission{awaitQueue: awaitQueue, load: load, line: make(chan struct{}, 1), behind: make(chan struct{}, 1)}
}

// enter returns when a pass may start. A signal on urgent, which may be nil, ends the wait, so that no repair stands in line.
func (a *admission) enter(ctx context.Context, urgent <-chan struct{}) (leave func()) {
	select {
	case <-urgent:
	default:
		if a.running.Load() >= freePasses {
			a.waiting.Add(1)
			a.wait(ctx, urgent)
			a.waiting.Add(-1)
		}
	}
	a.running.Add(1)
	return func() { a.running.Add(-1) }
}

// Waiting implements deploy.Line.
func (a *admission) Waiting() bool { return len(a.line) > 0 }

// Rejoin implements deploy.Line, for a pass that has entered. Another runs in its place meanwhile.
func (a *admission) Rejoin(ctx context.Context) {
	a.running.Add(-1)
	defer a.running.Add(1)
	a.waiting.Add(1)
	defer a.waiting.Add(-1)
	select {
	case a.behind <- struct{}{}:
		a.wait(ctx, nil)
		<-a.behind
	case <-ctx.Done():
	}
}

func (a *admission) wait(ctx context.Context, urgent <-chan struct{}) {
	a.load.NoteWait()
	defer a.load.NoteWait()
	select {
	case a.line <- struct{}{}:
		if a.running.Load() >= freePasses {
			a.awaitQueue(ctx)
			if a.waiting.Load() > freePasses {
				time.Sleep(admissionPause)
			}
		}
		<-a.line
	case <-urgent:
	case <-ctx.Done():
	}
}
