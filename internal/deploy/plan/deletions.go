package plan

import (
	"cmp"
	"slices"
	"strings"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/deploy/drift"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/revision"
)

// planDeletions applies the rule to all that leaves, and decides when: policies go
// while their engine still runs, then releases, and last the Namespaces and CRDs that held either.
func (f facts) planDeletions(p *Plan) {
	r, inPlace := f.rule(), p.InPlace() && f.Complete()
	releases := slices.DeleteFunc(slices.Clone(p.Releases), func(s *Step) bool { return !s.Leaving() })
	slices.Reverse(releases)
	for _, s := range releases {
		r.retireRelease(s)
	}
	r.retireAll(p.Objects)
	f.holdOverBudget(p)
	f.noteSuccessors(p, slices.Concat(p.Objects, releases))

	wait, judged := f.waitOfAll(inPlace, p.Left), len(p.Objects)
	earlier := f.schedule(p, wait, false, func(s *Step) bool { return f.GoesFirst(s.Entry) })
	for _, s := range releases {
		f.scheduleRelease(p, s, wait, earlier)
		earlier = earlier || !f.Leave
	}
	r.retireAll(p.Objects[judged:])
	earlier = f.schedule(p, wait, earlier, func(s *Step) bool { return !s.ID.HoldsOthers() && !f.GoesFirst(s.Entry) })
	f.schedule(p, wait, earlier, func(s *Step) bool { return s.ID.HoldsOthers() })
	f.noteSizes(p, inPlace)
}

// noteSuccessors starts the grace anew for what has lost its successor. It may be moving on once more,
// and profiles and sources are not read in one instant, so one reading can miss it in both places.
func (f facts) noteSuccessors(p *Plan, steps []*Step) {
	judged := f.rest.Wishes != nil && f.rest.Wishes.Problem == nil
	p.Promised = nil
	for _, s := range steps {
		switch promised := slices.Contains(f.Promised, s.ID); {
		case !s.Leaving():
		case s.Action == HandOver && s.Hold == Successor, promised && (!judged || s.Hold != 0):
			p.Promised = append(p.Promised, s.ID)
		case promised && s.Action == Delete:
			p.Left = true
		}
	}
}

// retireAll judges Namespaces and CRDs last, when it is known what they will still hold.
func (r rule) retireAll(steps []*Step) {
	for _, holders := range []bool{false, true} {
		for _, s := range steps {
			if s.Leaving() && s.ID.HoldsOthers() == holders {
				r.retire(s)
			}
		}
	}
}

func (f facts) rule() rule {
	return rule{facts: f, wishes: cmp.Or(f.rest.Wishes, NewWishes()), decided: map[object.ID]*Step{}}
}

// retire judges an object of the inventory.
func (r rule) retire(s *Step) {
	entry := s.Entry
	switch gone := s.Seen.Presence == Absent; {
	case entry.Kept != "" && s.Seen.Presence == Unknown && s.Seen.Problem == nil:
		return
	case entry.Trial && gone && r.live.Verdict.Allowed != "" && !r.approved:
		s.decide(Restore, 0, r.live.Verdict.Allowed)
		entry.Needed = r.Digest
		return
	case entry.Trial && gone && !r.live.Verdict.Enforced:
		s.Action = Forget
		s.hold(OnTrial, nil)
		return
	case entry.Held && gone && s.Seen.Drift != nil && !r.approved:
		// Someone has deleted what was held. It is judged as if it were there, and repaired if it still is held.
		seen := s.Seen
		defer func() { s.Seen = seen }()
		s.Seen = Seen{Presence: Present, Meta: object.Meta{Owner: r.Owner.Mark()}}
	}
	if r.judge(s, r.ours(s)); s.Action == Delete && entry.Needed == r.Digest && !r.approved {
		s.hold(Enforces, nil)
	}
}

// retireRelease judges a release, and then each of its objects.
func (r rule) retireRelease(s *Step) {
	release, seen := s.Release, r.live.Releases[s.ID.Key]
	switch state, entry := seen.State, release.Entry; {
	case seen.Running:
		s.Action = Delete
		s.hold(Running, seen.Failure)
		return
	case r.Leave:
		s.decide(Keep, LeavePolicies, "")
		return
	case seen.BackOff:
		s.Action = Delete
		s.hold(Blocked, seen.Failure)
		return
	case entry != nil && entry.Digest == AbsentDigest && release.Want == nil && len(entry.Objects) == 0:
		s.decide(Forget, Gone, "")
		return
	case state == nil || seen.Problem != nil:
		s.Seen.Problem = seen.Problem
	case state.Revision == 0, state.Absent() && (entry == nil || entry.Uninstall.KeepHistory):
		s.Seen.Presence = Absent
	default:
		s.Seen.Presence = Present
	}
	// helmChartAction: Uninstall names the release itself, whoever installed it. Sveltos left no mark.
	ours := seen.State != nil && (release.Want != nil || seen.State.Owner == r.Owner.ReleaseMark() || seen.State.Owner == "" && release.Entry.FromSveltos)
	if r.judge(s, ours); s.Action != Delete {
		return
	}
	for _, entry := range seen.Objects {
		entry.Release = s.ID.NamespacedName().String()
		part := &Step{ID: IDOf(&entry), Feature: s.Feature, Entry: &entry, Seen: r.live.Objects[IDOf(&entry)]}
		if part.ID.HoldsOthers() || r.onTrial(part) {
			continue
		}
		if r.judge(part, part.Seen.Meta.Owner == "" && r.ours(part)); part.Action == Delete && part.Hold == 0 {
			release.Objects = append(release.Objects, part)
		} else if part.Hold == Blocked {
			s.hold(Blocked, part.Cause)
		}
	}
}

// removeAbsent decides on a release that is wanted uninstalled. That is a wish of its own, and keeps its place among the charts.
func (f facts) removeAbsent(p *Plan, s *Step) {
	r := f.rule()
	if r.retireRelease(s); s.Action == Delete {
		s.replaceHold(f.waitForWishes(f.Complete()))
		if check := f.live.DeleteChecks[s.Feature]; check != nil {
			s.hold(Blocked, check)
		}
	}
}

// wait is what keeps any deletion from being due.
type wait struct {
	hold  Hold
	cause *problem.Problem
}

func (s *Step) replaceHold(w wait) {
	if w.hold != 0 && s.Hold != Running {
		s.Hold, s.Cause = w.hold, w.cause
	}
}

func (f facts) waitOfAll(inPlace, justLeft bool) wait {
	switch {
	case f.Leave:
		return wait{}
	case inPlace && (justLeft || !f.GraceOver):
		return wait{hold: Grace}
	}
	return f.waitForWishes(inPlace)
}

// waitForWishes also heeds the profile's own later render, since the pass may have waited long for its cluster.
func (f facts) waitForWishes(ready bool) wait {
	switch wishes := f.rest.Wishes; {
	case !ready:
		return wait{hold: NotInPlace}
	case wishes == nil:
		return wait{hold: Grace}
	case wishes.Problem != nil:
		return wait{Blocked, wishes.Problem}
	case wishes.Unknown[f.Owner.Profile] != nil:
		return wait{Blocked, problem.New(problem.Awaiting, "the profile has changed since this pass began")}
	}
	return wait{}
}

// schedule holds those of the chosen objects whose time has not come. It tells whether later ones must wait.
func (f facts) schedule(p *Plan, all wait, earlier bool, chosen func(*Step) bool) bool {
	remaining := earlier
	for _, s := range p.Objects {
		if !s.Leaving() || !chosen(s) || s.Action == None {
			continue
		}
		judged, entry := s.Hold, s.Entry
		if f.expired(entry) && s.Action != Restore {
			// The next pass looks at it.
			if s.Seen.Presence == Unknown && s.Seen.Problem == nil {
				s.Hold, p.Left = Grace, true
			}
			p.WriteAhead, entry.Held = p.WriteAhead || entry.Held, false
			continue
		} else if s.Action != Restore && !f.Preview {
			s.replaceHold(all)
			if earlier {
				s.hold(Order, nil)
			}
			f.awaitChecks(s, entry.Unproven, f.Dropped(entry), isEnforcing(s.ID))
		}
		if all.hold == 0 && s.Seen.Problem == nil {
			// A hold that only a person can end has the object guarded. That is stored before a deletion, which would else look like drift.
			p.WriteAhead = p.WriteAhead || entry.Held && s.Due() && s.Action == Delete
			p.NewlyHeld = p.NewlyHeld || judged == OverBudget && !entry.Held
			entry.Held = judged.Lasts() || s.Action == Restore
		}
		if s.Due() && s.Action == Delete && f.onTrial(s) {
			entry.Trial, p.WriteAhead = true, true
		}
		if s.Due() && s.Action != Keep {
			entry.Kept = ""
		}
		// The rest of a change does not wait for what a budget holds.
		remaining = remaining || !f.Leave && s.Hold != OverBudget
	}
	return remaining
}

func (f facts) scheduleRelease(p *Plan, s *Step, all wait, earlier bool) {
	if !f.Preview {
		if s.replaceHold(all); earlier {
			s.hold(Order, nil)
		}
		if s.Action == Delete && f.live.Busy {
			s.hold(Running, nil)
		}
		f.awaitChecks(s, s.Release.Entry.Unproven, true, false)
	}
	f.beginUninstall(p, s)
}

// beginUninstall moves into the inventory all that the release may have and that Helm is not to delete.
// So it does for one that has gone or changed hands, whose present records need not list all of that.
func (f facts) beginUninstall(p *Plan, s *Step) {
	release, seen := s.Release, f.live.Releases[s.ID.Key]
	if !s.Due() && !f.Preview || s.Action != Delete && s.Action != Forget {
		return
	}
	if release.Entry == nil {
		release.Entry = &configv1.ReleaseEntry{Namespace: s.ID.Namespace, Name: s.ID.Name}
		KeepOptions(release.Entry, &release.Want.Options)
	}
	var deleted []configv1.ObjectEntry
	for _, part := range release.Objects {
		deleted = append(deleted, *part.Entry)
	}
	// Should the hub die once the records have gone, the next one still knows what they listed.
	release.Entry.Objects = Union(release.Entry.Objects, seen.Objects)
	f.receive(p, release.Entry, Without(release.Entry.Objects, deleted))
	if s.Action == Delete {
		p.begin(configv1.FeatureHelm, &release.Entry.Pending)
		s.Cause = cmp.Or(s.Cause, seen.Failure)
	}
}

// awaitChecks holds a deletion until the content that replaces it has passed. What never passed itself is not held:
// it may be just what makes the checks fail, and its removal the cure.
func (f facts) awaitChecks(s *Step, unproven, dropped, enforcing bool) {
	switch verdict := f.live.Verdict; {
	case s.Action != Delete || f.Withdrawing:
	case dropped && f.live.DeleteChecks[s.Feature] != nil:
		s.hold(Blocked, f.live.DeleteChecks[s.Feature])
	case unproven:
	case !verdict.Healthy, enforcing && !verdict.Enforced:
		s.hold(Unverified, nil)
	}
}

// isEnforcing tells a policy from an exception, whose removal can only make a deny probe pass.
func isEnforcing(id object.ID) bool {
	return drift.IsPolicy(id.GroupKind) && !strings.HasSuffix(id.Kind, "Exception")
}

// onTrial tells whether a deletion is taken back if a deny probe then fails. While the old policy
// is there it refuses the probe itself, so nothing but its deletion can prove the new one.
func (f facts) onTrial(s *Step) bool {
	probed := slices.ContainsFunc(f.Wanted.Probes, func(o *revision.Object) bool { return o.Probe == edictv1.ProbeDeny }) ||
		slices.ContainsFunc(f.Releases, func(r *Release) bool { return r.Want != nil && r.Entry != nil && r.Entry.Probes > 0 })
	return probed && isEnforcing(s.ID) && !s.Entry.Unproven && s.Entry.Needed != f.Digest
}
