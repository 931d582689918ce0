// Package plan decides what to do with each object and release, from what is wanted, what the inventory
// says, what was observed and what other profiles want. It does no I/O, and changes none of its inputs.
package plan

import (
	"encoding/json"
	"maps"
	"slices"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/kube/object"
)

// facts are the inputs of a plan.
type facts struct {
	*Content
	live Live
	rest Rest
	// approval identifies this change, and approved says that the profile names it.
	approval string
	approved bool
}

// Make decides.
func Make(content *Content, live Live, rest Rest) *Plan {
	p := decide(content, live, rest)
	if excess := tooLarge(&content.Inventory, p); excess != nil {
		return decide(content.barring(excess), live, rest)
	}
	return p
}

func decide(content *Content, live Live, rest Rest) *Plan {
	f := facts{Content: content, live: live, rest: rest, approval: content.approval()}
	f.approved = slices.Contains(content.Approvals, f.approval)

	p := &Plan{Options: content.Options, Problems: maps.Clone(content.Problems), Faults: Problems{}, Header: content.Inventory, Approval: f.approval}
	p.Header.Objects, p.Header.Releases = nil, nil
	f.planObjects(p)
	f.planReleases(p)
	f.planDeletions(p)
	f.planRepairs(p)
	p.markPending()
	return p
}

// planObjects gives each item a step, and decides on those that are wanted.
func (f facts) planObjects(p *Plan) {
	halted := len(f.Problems) > 0 && !f.ContinueOnError
	for _, item := range f.Items {
		s := &Step{ID: item.ID, Feature: item.Feature(), Want: item.Want, Applied: item.Applied, Seen: f.live.Objects[item.ID]}
		if p.Objects = append(p.Objects, s); item.Entry != nil {
			s.Entry = new(*item.Entry)
			if item.Want != nil && (mayBeWithdrawn(s) || s.Seen.Taken) {
				// What the entry says was applied is no longer there, so it is deployed as a new object, and that is no drift.
				s.Entry.Digest, s.Entry.Fingerprint, s.Entry.Stamp, s.Seen.Drift = "", "", "", nil
			}
			p.markLeaving(s.Entry, item.Leaves)
		}
		if s.Seen.Landed {
			// It is guarded as that from the next pass on.
			s.Entry.Fingerprint, s.Entry.Stamp = "", ""
			noteWritten(s.Entry, item.Attempted)
		}
		if item.Want == nil {
			if item.Barred != nil {
				s.hold(Blocked, item.Barred)
			}
			continue
		}
		if f.deploy(s, item); halted && s.Due() {
			s.hold(Earlier, nil)
		}
		gated := s.Cause != nil && s.Cause == f.Gates[s.Feature]
		halted = halted || s.Cause != nil && !gated && f.Halts(s.Cause)
	}
}

// mayBeWithdrawn tells an object that the hub itself may have deleted, without living or hearing enough to note it.
func mayBeWithdrawn(s *Step) bool {
	seen := s.Seen
	return s.Entry.Leaving && !s.Entry.Held && (seen.Presence == Absent || seen.Meta.Terminating || seen.Problem != nil)
}

// markLeaving also makes the entry pending, so that it is not trusted if it is wanted again after a deletion began.
func (p *Plan) markLeaving(entry *configv1.ObjectEntry, leaves bool) {
	if leaves && !entry.Leaving {
		entry.Pending, p.Left = true, true
	}
	if entry.Leaving = leaves; !leaves {
		entry.Held, entry.Trial, entry.Kept, entry.Needed = false, false, "", ""
	}
}

// deploy decides on a wanted object.
func (f facts) deploy(s *Step, item *Item) {
	seen := s.Seen
	if conflict, lost := f.rest.Lost[item.ID]; lost {
		// The holder may never write it, and then no inventory would list it. Nor need the holder know that it has left a chart.
		if s.Entry != nil && (f.rest.Untaken[item.ID] || s.Entry.Release != "" && conflict != nil) {
			s.Entry.Pending = true
		} else {
			s.Entry = nil
		}
		if conflict != nil {
			s.hold(Blocked, conflict)
		}
		return
	}
	// A source may have had it together with another profile's chart. It is that chart's successor all the same.
	holder, _ := f.rest.Holder(item.ID)
	succeeds := outlastsChart(seen, holder.Release)
	if succeeds && item.Settled() {
		s.Entry.Release = holder.Release
		s.decide(Update, FromChart, "")
		return
	}
	// Without drift detection, what a verification finds changed is simply deployed again.
	if item.Settled() && !seen.Taken && (f.Drift != DriftIgnored || seen.Drift == nil) {
		s.Entry.Reference = item.Want.Reference
		return
	}
	unowned := seen.Meta.Owner == "" && (s.Entry == nil || s.Entry.Digest == "")
	switch {
	case seen.Presence != Present:
		s.Action = Create
	case succeeds, unowned && (f.leftChart(seen) || f.leavesChart(item.ID, seen)), s.Entry != nil && s.Entry.Release != "":
		s.decide(Update, FromChart, "")
	case unowned:
		s.Action = Adopt
	default:
		s.Action = Update
	}
	switch {
	case item.Barred != nil:
		s.hold(Blocked, item.Barred)
	case f.rest.Marked[item.ID] != nil:
		s.hold(Blocked, f.rest.Marked[item.ID])
	case seen.Presence == Unknown && seen.Problem == nil:
		s.hold(Earlier, nil)
	case seen.Presence == Unknown, seen.Presence == KindMissing:
		s.hold(Blocked, seen.Problem)
	case seen.Meta.Terminating:
		s.hold(Terminating, nil)
	}
}

// outlastsChart tells an object that leaves the named release, and still bears the marks of that one or of another that no longer has it.
func outlastsChart(seen Seen, leaves string) bool {
	return leaves != "" && (seen.Meta.Release.String() == leaves || seen.Dropped)
}

// leftChart tells an object that a hub deployed with a chart which no longer has it.
func (f facts) leftChart(seen Seen) bool {
	return seen.Meta.Release.Name != "" && seen.InRelease == nil && seen.Meta.Registration == f.Owner.Registration()
}

// leavesChart foresees, for a preview, that another profile is about to drop the object from its chart, or the whole chart.
func (f facts) leavesChart(id object.ID, seen Seen) bool {
	release, wishes := releaseKey(seen.Meta), f.rest.Wishes
	if !f.Preview || seen.InRelease == nil || wishes == nil || f.liveReleaseWants(seen) {
		return false
	}
	_, held := f.rest.Holder(object.ID{Key: release})
	return held && !slices.ContainsFunc(wishes.Wants[id], func(w Wish) bool { return w.Release == release })
}

// markPending lists what is about to be written, so that whatever happens next, nothing in the cluster is unaccounted for.
func (p *Plan) markPending() {
	for _, s := range p.Objects {
		if !s.Due() || !s.Action.Writes() {
			continue
		}
		if s.Entry == nil {
			s.Entry = NewEntry(s.ID, s.Want.Version)
			s.Entry.Unproven = true
		}
		p.begin(s.Feature, &s.Entry.Pending)
		s.Entry.Kustomized, s.Entry.Reference, s.Entry.Sensitive = s.Want.Kustomized, s.Want.Reference, s.Entry.Sensitive || s.Want.Sensitive
		noteAdoption(s)
	}
}

func (p *Plan) begin(feature configv1.FeatureID, pending *bool) {
	if !*pending && !slices.Contains(p.Changing, feature) {
		p.Changing = append(p.Changing, feature)
	}
	*pending, p.WriteAhead = true, true
}

// noteAdoption carries an adoption over from the object's mark, or starts one.
func noteAdoption(s *Step) {
	switch entry := s.Entry; {
	case s.Action == Create, s.Reason == FromChart:
		entry.Adopted, entry.Inherited = false, nil
	case entry.Digest == "" && s.Seen.Meta.Adoption != "":
		entry.Adopted, entry.Inherited = true, nil
		// A mark that someone garbled only means that nothing is inherited.
		_ = json.Unmarshal([]byte(s.Seen.Meta.Adoption), &entry.Inherited)
	case s.Action == Adopt:
		entry.Adopted = true
	}
}

// InPlace tells whether all that is wanted is known and deployed, with nothing left to write.
func (p *Plan) InPlace() bool {
	unsettled := func(s *Step) bool { return !s.Leaving() && (s.Action != None || s.Hold != 0) }
	return len(p.Problems) == 0 && !slices.ContainsFunc(p.Objects, unsettled) && !slices.ContainsFunc(p.Releases, unsettled)
}
