package plan

import (
	"cmp"
	"fmt"
	"slices"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/revision"
)

// planReleases gives each release a step, and decides on those that are to be deployed. Each waits for those before it.
func (f facts) planReleases(p *Plan) {
	halted, busy := false, f.live.Busy
	for _, r := range f.Releases {
		seen := f.live.Releases[r.Key]
		s := &Step{ID: object.ID{Key: r.Key}, Feature: configv1.FeatureHelm, Release: &ReleaseStep{Key: r.Key, Entry: r.Entry.DeepCopy(), Chart: seen.Chart}}
		s.Release.Want, s.Release.Edits = f.Target(r)
		if p.Releases = append(p.Releases, s); r.Entry != nil {
			entry := s.Release.Entry
			if r.Leaves && !entry.Leaving {
				entry.Pending, p.Left = true, true
			}
			entry.Leaving = r.Leaves
		}
		if r.Leaves {
			continue
		}
		f.sync(p, s, r, seen)
		f.takeExpired(p, s.Release.Entry, seen)
		switch {
		case s.Action == None:
		case halted:
			s.hold(Earlier, seen.Failure)
		case busy:
			s.hold(Running, seen.Failure)
		}
		// One that waits for an object still says what it drops, or two that swap objects would wait for each other.
		if s.Action == Sync && (s.Due() || f.Preview || s.Hold == Predecessor && s.Release.Entry != nil) {
			f.beginSync(p, s)
		} else if s.Action == Delete || s.Action == Forget {
			f.beginUninstall(p, s)
		}
		busy = busy || s.Due()
		// With continueOnError, a later chart may be what this one waits for.
		cause := cmp.Or(s.Cause, seen.Failure)
		halted = halted || s.Hold != Predecessor && (cause == nil && s.Action != None ||
			cause != nil && (cause.Kind == problem.InProgress || cause.Kind.Waits() && !f.ContinueOnError || f.Halts(cause)))
	}
}

// sync decides on a release that is wanted, or may be.
func (f facts) sync(p *Plan, s *Step, r *Release, seen ReleaseSeen) {
	release := s.Release
	if conflict, lost := f.rest.Lost[s.ID]; lost {
		// It stays listed for as long as an object would.
		if release.Entry != nil && f.rest.Untaken[s.ID] {
			release.Entry.Pending = true
		} else {
			release.Entry = nil
		}
		if conflict != nil {
			s.hold(Blocked, conflict)
		}
		return
	}
	if r.Want != nil && r.Barred == nil && r.Entry != nil {
		KeepOptions(release.Entry, &r.Want.Options)
	}
	if f.newer(r, seen) {
		s.Action = Sync
		s.hold(Newer, nil)
		return
	}
	entry := release.Entry
	if entry != nil && !seen.Writing {
		f.verifyRelease(p, s, seen)
	}
	if r.Want == nil || r.Barred != nil {
		if release.Want == nil || !entry.Pending || !repairing(entry) {
			if r.Barred != nil {
				s.hold(Blocked, r.Barred)
			}
			return
		}
		p.Problems.Add(s.Feature, r.Barred)
	} else if entry != nil && !entry.Pending && entry.Digest == r.Want.Digest && !seen.Running {
		return
	}
	switch {
	case release.Want != nil && release.Want.Absent:
		s.Action = Delete
	case seen.Chart == nil:
		s.Action = Expand
	default:
		s.Action = Sync
	}
	switch {
	case seen.Running:
		s.hold(Running, seen.Failure)
	case seen.BackOff:
		s.hold(Blocked, seen.Failure)
	case f.rest.Marked[s.ID] != nil:
		s.hold(Blocked, f.rest.Marked[s.ID])
	case s.Action == Delete:
		f.removeAbsent(p, s)
	case s.Action == Sync:
		if f.take(s); s.Due() && seen.Stale {
			s.Action = Expand
		}
	}
	if s.Due() {
		// The failure stays on show during a retry, so that status does not flap.
		s.Cause = seen.Failure
	}
}

// newer tells a release that this very profile has taken further than the hub knows, as after a restore
// from an older backup. Going back would delete its newer objects. Other content is a new commit, which decides.
func (f facts) newer(r *Release, seen ReleaseSeen) bool {
	state := seen.Found()
	if f.approved || state == nil || r.Want == nil || state.Owner != f.Owner.ReleaseMark() || state.Digest == "" || state.Digest == r.Want.Digest {
		return false
	} else if r.Entry == nil {
		return seen.Chart != nil && (seen.Chart.Downgrade || len(Without(seen.Chart.Former, seen.Chart.Objects)) > 0)
	}
	return r.Settled() && !r.Want.Absent && state.Revision > r.Entry.Revision
}

// take finds the foreign objects that the hub deployed and that only this release wants now. Helm refuses the others.
func (f facts) take(s *Step) {
	wishes, release := f.rest.Wishes, s.Release
	for i := range release.Chart.Foreign {
		id := IDOf(&release.Chart.Foreign[i])
		seen := f.live.Objects[id]
		holder, deployed := f.holderOf(id, seen)
		switch {
		case seen.Presence == Unknown:
			s.hold(Blocked, seen.Problem)
		case seen.Presence != Present:
			release.Take = append(release.Take, id.Key)
		case !deployed:
		case wishes.Problem != nil:
			s.hold(Blocked, wishes.Problem)
		case wishes.Unknown[holder.Profile] != nil, f.liveReleaseWants(seen),
			slices.ContainsFunc(wishes.Wants[id], func(w Wish) bool { return w.Release != release.Key }):
		case !holder.Leaving && s.Hold == 0:
			s.Other = fmt.Sprintf("%s to give up %s", object.ProfileTitle(holder.Profile), id)
			s.hold(Predecessor, nil)
		default:
			release.Take = append(release.Take, id.Key)
		}
	}
}

// holderOf finds the profile, this one included, that has an object in its inventory or in one of its releases.
func (f facts) holderOf(id object.ID, seen Seen) (Holder, bool) {
	meta := seen.Meta
	// An entry that leaves outlasts the hand-over to a release, and cannot then give away what that release has.
	counts := func(h Holder) bool {
		return !h.Leaving || meta.Owner != "" || seen.InRelease == nil || h.Release == meta.Release.String()
	}
	if i := slices.IndexFunc(f.Items, func(item *Item) bool { return item.ID == id && item.Entry != nil }); i >= 0 {
		if own := (Holder{Profile: f.Owner.Profile, Leaving: f.Items[i].Leaves, Release: f.Items[i].Entry.Release}); counts(own) {
			return own, true
		}
	}
	if holder, found := f.rest.Holder(id); found && counts(holder) || meta.Owner != "" {
		return holder, found
	}
	holder, found := f.rest.Holder(object.ID{Key: releaseKey(meta)})
	if own := f.Release(releaseKey(meta)); !found && own != nil && own.Entry != nil {
		holder, found = Holder{Profile: f.Owner.Profile, Leaving: own.Leaves}, true
	}
	// The annotations outlast its place in that release.
	holder.Leaving = holder.Leaving || seen.InRelease == nil && !seen.NoRecord
	return holder, found
}

func releaseKey(meta object.Meta) object.Key {
	return object.ReleaseKey(meta.Release.Namespace, meta.Release.Name)
}

// beginSync lists all that the action may leave in the cluster, and moves what the chart drops into the inventory.
func (f facts) beginSync(p *Plan, s *Step) {
	release := s.Release
	if release.Entry == nil {
		release.Entry = &configv1.ReleaseEntry{Namespace: release.Key.Namespace, Name: release.Key.Name, Unproven: true}
		KeepOptions(release.Entry, &release.Want.Options)
	}
	entry, chart := release.Entry, release.Chart
	p.begin(configv1.FeatureHelm, &entry.Pending)
	entry.Sensitive = entry.Sensitive || release.Want.Sensitive || chart.Sensitive
	if s.Hold != Predecessor && len(release.Take) < len(chart.Foreign) {
		// Helm will refuse, before its first write.
		return
	}
	entry.Objects = Union(entry.Objects, chart.Former)
	dropped := Without(entry.Objects, chart.Objects)
	if len(dropped) > 0 {
		entry.SizeBefore, entry.SizeAfter = cmp.Or(entry.SizeBefore, len(entry.Objects)), len(chart.Objects)
	}
	for _, added := range Without(chart.Objects, entry.Objects) {
		if added.Unproven = true; s.Due() {
			entry.Objects = append(entry.Objects, added)
		}
	}
	known := len(p.Objects)
	f.receive(p, entry, dropped)
	p.Left = p.Left || len(p.Objects) > known
}

// takeExpired takes from a release what is to go at its time, which needs no upgrade.
func (f facts) takeExpired(p *Plan, entry *configv1.ReleaseEntry, seen ReleaseSeen) {
	if entry == nil || seen.Running {
		return
	}
	if expired := slices.DeleteFunc(slices.Clone(entry.Objects), func(e configv1.ObjectEntry) bool { return !revision.Passed(Expiry(&e), f.Now) }); len(expired) > 0 {
		entry.Objects, entry.Policies, p.Left = Without(entry.Objects, expired), Without(entry.Policies, expired), true
		f.receive(p, entry, expired)
	}
}

// receive moves objects from a release into the inventory, where the one deletion rule decides on them.
func (f facts) receive(p *Plan, from *configv1.ReleaseEntry, objects []configv1.ObjectEntry) {
	steps := make(map[object.ID]*Step, len(p.Objects))
	for _, s := range p.Objects {
		steps[s.ID] = s
	}
	for i := range objects {
		id := IDOf(&objects[i])
		entry := NewEntry(id, objects[i].Version)
		entry.Release, entry.Pending = KeyOf(from).NamespacedName().String(), true
		entry.Sensitive, entry.Unproven = from.MayBeSensitive(), from.Unproven || objects[i].Unproven
		entry.Expires = objects[i].Expires
		conflict, lost := f.rest.Lost[id]
		switch s := steps[id]; {
		case s == nil:
			entry.Leaving, p.WriteAhead = true, true
			p.Objects = append(p.Objects, &Step{ID: id, Feature: configv1.FeatureHelm, Entry: entry, Seen: f.live.Objects[id]})
		case lost && conflict == nil:
		case lost, s.Want == nil:
			// It may bear the release's marks alone by now, and the next write takes the chart's fields.
			s.Entry = cmp.Or(s.Entry, entry)
			s.Entry.Release, s.Entry.Pending, p.WriteAhead = entry.Release, true, true
		case s.Entry == nil, s.Entry.Digest == "", s.Seen.Presence == Unknown, s.Seen.Meta.Release.Name != "":
			// A source wants it too, and takes it as the chart's successor, not as a stranger.
			s.Entry = cmp.Or(s.Entry, entry)
			s.Entry.Release, s.Entry.Pending, p.WriteAhead = entry.Release, true, true
			if s.Action != Create {
				s.decide(Update, FromChart, "")
			}
		}
	}
}

// liveReleaseWants tells whether the object is in the manifest of a release that is wanted just as it is.
func (f facts) liveReleaseWants(seen Seen) bool {
	release, wishes := releaseKey(seen.Meta), f.rest.Wishes
	return seen.InRelease != nil && wishes != nil && len(wishes.Wants[object.ID{Key: release}]) > 0 && !wishes.Expanded[release]
}
