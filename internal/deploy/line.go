package deploy

import (
	"context"
	"slices"

	"github.com/edict/edict/internal/deploy/observe"
	"github.com/edict/edict/internal/deploy/plan"
)

// Line is where passes wait to start while a change reaches a large fleet. Their writes come before the records of those that are done.
type Line interface {
	// Waiting tells whether any pass is in it.
	Waiting() bool
	// Rejoin waits behind them all, or until ctx ends.
	Rejoin(ctx context.Context)
}

func (r Request) othersWait() bool { return r.Line != nil && r.Line.Waiting() }

// onlyWrote tells a pass that has nothing urgent to report, and no deletion for the probes to judge.
func onlyWrote(p *plan.Plan, result Result) bool {
	return len(result.Applied) > 0 && len(result.Problems)+len(result.Faults)+len(result.Deletions)+len(result.Drifts) == 0 &&
		!slices.ContainsFunc(slices.Concat(p.Objects, p.Releases), (*plan.Step).Leaving)
}

// rejoin waits at the end of the line. An edit by hand ends the wait, since only the next pass can repair it.
func rejoin(ctx context.Context, request Request, result Result) {
	waiting, stop := context.WithCancel(ctx)
	defer stop()
	turn := make(chan struct{})
	go func() {
		defer close(turn)
		request.Line.Rejoin(waiting)
	}()
	subscription := result.Client.Subscription
	for signalled := false; ; signalled = true {
		select {
		case <-turn:
			if signalled {
				// The next pass is as urgent as the signal that this one has taken.
				subscription.NoteEdit()
			}
			return
		case <-subscription.Edited():
			// The pass's own writes give that signal too.
			if request.Drift != plan.DriftIgnored && observe.Edited(ctx, result.Client, &result.Inventory) {
				stop()
			}
		}
	}
}
