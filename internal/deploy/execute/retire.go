package execute

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/edict/edict/internal/deploy/apply"
	"github.com/edict/edict/internal/deploy/cluster"
	"github.com/edict/edict/internal/deploy/helm"
	"github.com/edict/edict/internal/deploy/plan"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
)

// retireAll goes through the stages backwards, and stops at one that leaves something behind.
func (x *execution) retireAll(ctx context.Context) {
	for _, stage := range stages(due(x.plan.Objects, plan.Restore)) {
		cluster.InParallel(stage, func(s *plan.Step) { x.retire(ctx, s) })
	}
	halted := false
	for _, stage := range slices.Backward(stages(due(x.plan.Objects, plan.Delete, plan.HandOver, plan.Keep, plan.Forget))) {
		if halted {
			for _, s := range stage {
				s.Hold = plan.Order
			}
			continue
		}
		unlock := x.holdReleases(ctx, stage)
		cluster.InParallel(due(stage, plan.Delete, plan.HandOver, plan.Keep, plan.Forget), func(s *plan.Step) { x.retire(ctx, s) })
		unlock()
		halted = slices.ContainsFunc(stage, func(s *plan.Step) bool { return s.Hold != 0 && s.Hold != plan.OnTrial })
	}
}

// holdReleases keeps Helm off the releases to which objects go back, and holds the steps of one that is changing.
// An upgrade leaves a source's fields alone, so a hand-over beside it would leave the object as the revision before had it.
func (x *execution) holdReleases(ctx context.Context, steps []*plan.Step) (unlock func()) {
	var held []func()
	failures := map[types.NamespacedName]error{}
	for _, s := range steps {
		if !goesBackToRelease(s) {
			continue
		}
		release := s.Seen.Meta.Release
		if _, tried := failures[release]; !tried {
			var one func()
			if one, failures[release] = x.Client.Helm.Hold(ctx, release.Namespace, release.Name, *s.Seen.Record); one != nil {
				held = append(held, one)
			}
		}
		if err := failures[release]; errors.Is(err, helm.ErrInUse) {
			fail(s, problem.New(problem.Awaiting, "%s: waiting for Helm to finish with %s, to which it goes back", s.ID, s.Other))
		} else if err != nil {
			fail(s, x.Client.Explain(s.ID, nil, err))
		}
	}
	return func() {
		for _, one := range held {
			one()
		}
	}
}

func goesBackToRelease(s *plan.Step) bool {
	return s.Action == plan.HandOver && s.Seen.Meta.Owner != ""
}

func (x *execution) retire(ctx context.Context, s *plan.Step) {
	var err error
	news, stays := x.plan.LeavesBehind(s), x.plan.Stays(s)
	if news && s.Reason == plan.HoldsOthers && !x.stillHolds(ctx, s) {
		return
	}
	switch {
	case s.Action == plan.Restore:
		err = x.restore(ctx, s)
	case s.Action == plan.Delete:
		err = x.delete(ctx, s)
	case goesBackToRelease(s):
		err = x.handToRelease(ctx, s)
	case s.Action == plan.Keep && !stays && (s.Seen.Meta.Owner != "" || s.Entry.Release == ""):
		err = x.unmark(ctx, s)
	}
	if err != nil {
		fail(s, x.Client.Explain(s.ID, nil, err))
	}
	if s.Hold != 0 {
		return
	}
	x.plan.Retired(s)
	x.note(func(r *Result) {
		if news {
			r.Notices = append(r.Notices, fmt.Sprintf("%s was left in place, as %s", s.ID, s.Why()))
		}
		if !stays {
			// What had to wait for this can go next.
			r.RetryBy(time.Now())
			r.Applied[s.Feature] = r.Applied[s.Feature] || s.Action != plan.Forget
		}
		r.TouchedOthers = r.TouchedOthers || s.Action == plan.Delete && s.ID.HoldsOthers()
	})
}

// stillHolds looks once more at the object that keeps a Namespace or CRD, and holds the step if that has gone.
// The claims were read after the list, so an object that another profile withdrew in between has passed for a user's.
func (x *execution) stillHolds(ctx context.Context, s *plan.Step) bool {
	var now *object.Meta
	at, err := x.Client.Locate(ctx, s.Holds, s.Seen.Contents.Versions[s.Holds.GroupKind], false)
	if err == nil {
		now, err = x.Client.Conn(s.Holds).GetMeta(ctx, at)
	}
	switch {
	case now != nil && !now.Terminating, apierrors.IsForbidden(err):
		return true
	case err != nil && !kube.IsKindMissing(err):
		fail(s, x.Client.Explain(s.Holds, nil, err))
	default:
		s.Hold = plan.Order
		x.note(func(r *Result) { r.RetryBy(time.Now()) })
	}
	return false
}

// onSeen makes a write that names the version of the object that the plan saw. A write to its
// status alone changes nothing that the plan went by. After any other, it has to be planned again.
func (x *execution) onSeen(ctx context.Context, s *plan.Step, write func(kube.Address, object.Meta) error) error {
	at, err := x.Client.Locate(ctx, s.ID, s.Entry.Version, false)
	for seen, try := s.Seen.Meta, 1; err == nil; try++ {
		if err = write(at, seen); !apierrors.IsConflict(err) || try == apply.ConflictTries {
			break
		}
		if now, _ := x.Client.Conn(s.ID).GetMeta(ctx, at); now != nil && now.Stamp == seen.Stamp {
			seen, err = *now, nil
		}
	}
	return client.IgnoreNotFound(err)
}

// delete is where Edict deletes an object that is no longer wanted, unless an uninstall does that for it.
func (x *execution) delete(ctx context.Context, s *plan.Step) error {
	if successor := x.Claim(s.ID); successor != nil {
		fail(s, successor)
		return nil
	}
	conn := x.Client.Conn(s.ID)
	return x.onSeen(ctx, s, func(at kube.Address, seen object.Meta) error {
		if s.Entry.Trial && s.Applied == nil {
			if err := x.Actions.keepCopy(ctx, conn, s.ID, at); err != nil {
				return err
			}
		}
		pending, err := conn.Delete(ctx, at, seen)
		if pending && s.ID.GroupKind != object.NamespaceKind {
			s.Hold = plan.Terminating
			x.Client.Follow(s.ID, at)
		}
		return err
	})
}

// unmark leaves an object in the cluster as anybody's.
func (x *execution) unmark(ctx context.Context, s *plan.Step) error {
	return x.onSeen(ctx, s, func(at kube.Address, seen object.Meta) error {
		patch := map[string]any{"metadata": map[string]any{"resourceVersion": seen.ResourceVersion}}
		for _, mark := range cluster.Marks() {
			mark.Set(patch, nil)
		}
		_, err := x.Client.Conn(s.ID).Patch(ctx, at, types.MergePatchType, patch, false)
		return err
	})
}

// handToRelease applies the chart's manifest, which takes away the source's marks and the fields that only the source had.
func (x *execution) handToRelease(ctx context.Context, s *plan.Step) error {
	if s.Want.JSON == "" {
		return x.unmark(ctx, s)
	}
	return x.onSeen(ctx, s, func(at kube.Address, seen object.Meta) error {
		at.Resource.Version = s.Want.Version
		subject := x.Client.ChartSubject(s.ID, s.Want)
		live, err := x.Client.Conn(s.ID).Get(ctx, at)
		if live == nil {
			return err
		}
		object.Wrap(subject.Manifest).SetResourceVersion(seen.ResourceVersion)
		_, err = apply.Write{Conn: x.Client.Conn(s.ID), Address: at, Subject: subject, Live: live}.Send(ctx)
		return err
	})
}

// restore takes a deletion back. With no body, as after a restart for a chart's policy, the probe's failure says what is missing.
func (x *execution) restore(ctx context.Context, s *plan.Step) error {
	want := cmp.Or(s.Applied, x.Actions.copyOf(s.ID))
	if want == nil {
		s.Action = plan.Forget
		return nil
	}
	subject := x.Client.ChartSubject(s.ID, want)
	if s.Applied != nil {
		subject = x.Client.Subject(s.ID, want, s.Entry)
	}
	w, err := x.Client.Write(ctx, s.ID, want, subject)
	if w.Absent = true; err != nil {
		return err
	}
	reply, err := w.Send(ctx)
	if err == nil {
		plan.Settle(s.Entry, subject.Inspect(reply.Body))
	}
	return err
}
