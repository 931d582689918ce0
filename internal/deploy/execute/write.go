package execute

import (
	"context"
	"slices"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/edict/edict/internal/deploy/apply"
	"github.com/edict/edict/internal/deploy/cluster"
	"github.com/edict/edict/internal/deploy/drift"
	"github.com/edict/edict/internal/deploy/plan"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/problem"
)

// writeAll creates, updates and adopts, in order. An object takes along all of its kind in its stage, and a refusal holds what has not gone yet.
func (x *execution) writeAll(ctx context.Context) {
	halted := false
	for _, stage := range stages(due(x.plan.Objects, plan.Create, plan.Update, plan.Adopt)) {
		// Kubernetes accepts a token Secret without its ServiceAccount, and then deletes it.
		slices.SortStableFunc(stage, func(a, b *plan.Step) int { return afterAccounts(a) - afterAccounts(b) })
		written, sent := false, map[schema.GroupKind]bool{}
		for i, s := range stage {
			switch {
			case halted || x.gaveWay:
				if !sent[s.ID.GroupKind] {
					s.Hold = plan.Earlier
				}
			case !sent[s.ID.GroupKind]:
				sent[s.ID.GroupKind] = true
				x.writeGroup(ctx, slices.DeleteFunc(slices.Clone(stage[i:]), func(other *plan.Step) bool { return other.ID.GroupKind != s.ID.GroupKind }))
			case written && s.Cause != nil && s.Cause.Kind == problem.Failed:
				// It went before its turn, and may have needed one of the objects that have been written since.
				s.Hold, s.Cause = 0, nil
				x.writeGroup(ctx, stage[i:i+1])
			}
			if written = written || s.Hold == 0; s.Cause != nil {
				halted = halted || x.plan.Halts(s.Cause)
				x.result.Refused[s.Feature] = x.result.Refused[s.Feature] || s.Cause.Kind == problem.Failed
			}
		}
	}
}

func afterAccounts(s *plan.Step) int {
	if s.ID.Group == "" && s.ID.Kind == "ServiceAccount" {
		return 0
	}
	return 1
}

func (x *execution) writeGroup(ctx context.Context, group []*plan.Step) {
	var unreachable atomic.Bool
	x.together(ctx, group, func(ctx context.Context, s *plan.Step) {
		if unreachable.Load() {
			s.Hold = plan.Earlier
		} else if x.write(ctx, s); s.Cause != nil && s.Cause.Kind == problem.Unreachable {
			unreachable.Store(true)
		}
	})
}

func (x *execution) write(ctx context.Context, s *plan.Step) {
	sent, reply, err := Send(ctx, x.Client, s, x.plan.Drift == plan.DriftRepaired, false)
	if err != nil {
		fail(s, x.explain(ctx, s.ID, s.Want, err))
		return
	}
	s.Done()
	s.Entry.Warning = Warning(x.Client.RedactorOf(s.Want), reply.Warnings)
	plan.Settle(s.Entry, sent.Subject.Inspect(reply.Body))
	x.note(func(r *Result) {
		if r.Applied[s.Feature] = true; s.Reason == plan.FromChart {
			r.Taken = append(r.Taken, s.ID.Key)
		}
	})
}

// Send applies a step's object. A preview sends the very same requests as dry runs, so the two cannot disagree.
func Send(ctx context.Context, c *cluster.Client, s *plan.Step, clean, dryRun bool) (w apply.Write, reply kube.Reply, err error) {
	if w, err = c.Write(ctx, s.ID, s.Want, c.Subject(s.ID, s.Want, s.Entry)); err != nil {
		return w, reply, err
	}
	w.Absent, w.From, w.Clean, w.DryRun = s.Seen.Presence != plan.Present && s.Action == plan.Create, predecessor(s), clean, dryRun
	w.Beside = s.BesideChart()
	if !w.Absent && (dryRun || w.From != nil || w.Subject.NeedsLive()) {
		w.Live, err = w.Conn.Get(ctx, w.Address)
	}
	if err == nil && s.Action == plan.Adopt {
		err = findInherited(ctx, s, w)
		w.Subject = c.Subject(s.ID, s.Want, s.Entry)
	}
	if err == nil {
		reply, err = w.Send(ctx)
	}
	return w, reply, err
}

// predecessor is nil unless some of the object's fields may have yet to pass to Edict.
func predecessor(s *plan.Step) drift.Predecessor {
	switch {
	case s.Reason == plan.FromChart:
		return drift.Chart
	case s.BesideChart():
		return drift.Nobody
	case s.Seen.Meta.Release.Name != "" && !s.Seen.Meta.FromSveltos:
		return drift.OwnChart
	case s.Seen.Meta.FromSveltos, s.Entry != nil && s.Entry.SveltosUID != "":
		return drift.Sveltos
	case s.Entry != nil && s.Entry.Adopted:
		return drift.Nobody
	}
	return nil
}

// findInherited finds what an object that is being adopted has beyond its manifest. A manifest may
// well name one key of a shared ConfigMap, and the other keys are not drift. A policy is always meant whole.
func findInherited(ctx context.Context, s *plan.Step, trial apply.Write) error {
	if s.Seen.Meta.Adoption != "" || drift.IsPolicy(s.ID.GroupKind) {
		return nil
	}
	s.Entry.Inherited, trial.Subject.Inherited = nil, nil
	trial.DryRun, trial.Clean, trial.Recreate, trial.Subresources = true, false, false, nil
	reply, err := trial.Send(ctx)
	if apply.IsImmutable(err) {
		// The real apply reports it, or recreates the object.
		return nil
	} else if err != nil {
		return err
	}
	for _, extra := range trial.Subject.Inspect(reply.Body).Extras() {
		s.Entry.Inherited = append(s.Entry.Inherited, extra.String())
	}
	return nil
}
