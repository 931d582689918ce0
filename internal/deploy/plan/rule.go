package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/kube/object"
)

// rule is the one deletion rule, for the objects of sources, the objects of charts and whole releases.
type rule struct {
	facts
	// wishes are empty until a deletion is due, and every step is then held anyway.
	wishes *Wishes
	// decided has the steps on what leaves, for the Namespaces and CRDs that hold it.
	decided map[object.ID]*Step
}

// judge decides what becomes of something that the profile no longer wants. It is deleted only if it still is
// ours, nothing wants it or may, no mark keeps it, and nothing else would go with it. The time is decided apart.
func (r rule) judge(s *Step, ours bool) {
	r.decided[s.ID] = s
	seen, adopted := s.Seen, s.Seen.Meta.Adoption != "" || s.Entry != nil && s.Entry.Adopted
	// This profile holds a release that it wants absent, so another's wish for that is a conflict, and no hand-over.
	wishes := slices.DeleteFunc(slices.Clone(r.wishes.Wants[s.ID]), func(w Wish) bool {
		own := r.Release(cmp.Or(w.Release, s.ID.Key))
		return own != nil && own.Want != nil && own.Want.Absent
	})
	release := releaseKey(seen.Meta)
	inRelease, releaseWanted := seen.InRelease != nil && !r.givesUp(release), len(r.wishes.Wants[object.ID{Key: release}]) > 0
	if r.expired(s.Entry) {
		// Its release's record still lists it, and a later time in this profile has yet to be deployed.
		inRelease, wishes = false, slices.DeleteFunc(wishes, func(w Wish) bool { return w.Profile == r.Owner.Profile })
	}
	successor := r.sourceAfterChart(s, wishes)
	switch {
	case seen.Presence == Unknown:
		if s.Action = Delete; seen.Problem != nil {
			s.hold(Blocked, seen.Problem)
		}
		// It is not looked at before its time.
		s.hold(Order, nil)
	case seen.Presence != Present, seen.Meta.Terminating && (r.Leave || s.ID.GroupKind == object.NamespaceKind):
		s.decide(Forget, Gone, "")
	case !ours && successor != "":
		s.decide(HandOver, Wanted, successor)
		s.hold(Successor, nil)
	case !ours:
		s.decide(Forget, NotOurs, "")
	case seen.Meta.Terminating:
		s.Action = Delete
		s.hold(Terminating, nil)
	case r.Leave:
		s.decide(Keep, LeavePolicies, "")
	case inRelease && releaseWanted:
		s.decide(HandOver, InRelease, release.String())
		s.Want = seen.InRelease
	case len(wishes) > 0:
		s.decide(HandOver, Wanted, wishes[0].title())
		s.hold(Successor, nil)
	// Without its records nothing says whether that release has it.
	case inRelease, seen.NoRecord && (adopted || releaseWanted && !r.knowsLeft(s.Entry, release) && !r.givesUp(release)):
		s.decide(Keep, InRelease, release.String())
	case seen.Meta.Keep:
		s.decide(Keep, KeepMark, "")
	case s.ID.HoldsOthers() && adopted:
		s.decide(Keep, WasThere, "")
	default:
		if s.Action = Delete; s.ID.HoldsOthers() {
			r.judgeContents(s)
		}
		if s.Action == Delete {
			r.awaitCertainty(s)
		}
	}
}

// sourceAfterChart names who has yet to take the fields of a chart from an object that a source has had together with it.
func (r rule) sourceAfterChart(s *Step, wishes []Wish) string {
	if r.Leave || s.Seen.Meta.Owner == "" || s.Entry == nil || !outlastsChart(s.Seen, s.Entry.Release) {
		return ""
	} else if len(wishes) > 0 {
		return wishes[0].title()
	} else if holder, _ := r.rest.Holder(s.ID); r.wishes.Unknown[holder.Profile] != nil {
		return object.ProfileTitle(holder.Profile)
	}
	return ""
}

// ours goes by the live marks. One that has left a chart bears no owner, only its release and the registration.
func (r rule) ours(s *Step) bool {
	meta, entry := s.Seen.Meta, s.Entry
	switch {
	case meta.Owner != "":
		return meta.Owner == r.Owner.Mark()
	case entry.Release != "":
		return releaseKey(meta) == ReleaseOf(entry) || meta.Registration == r.Owner.Registration()
	}
	return meta.FromSveltos && entry.SveltosUID == string(meta.UID)
}

// givesUp tells whether a release's live manifest no longer counts, as this profile uninstalls or upgrades it before
// it deletes anything. Another profile's upgrade may never come, so that release decides on its objects itself.
func (r rule) givesUp(release object.Key) bool {
	own := r.Release(release)
	if own != nil && own.Want == nil {
		step := r.decided[object.ID{Key: release}]
		return step != nil && step.Action == Delete
	}
	return own != nil && (own.Goes() || r.wishes.Expanded[release])
}

// knowsLeft tells whether an entry has left a release for good. One that has passed to another profile may have the object still.
func (r rule) knowsLeft(entry *configv1.ObjectEntry, release object.Key) bool {
	own := r.Release(release)
	return release == ReleaseOf(entry) && (own != nil && own.Want != nil || r.wishes.Expanded[release])
}

// awaitCertainty holds a deletion while some content is unknown, since that may want anything.
func (r rule) awaitCertainty(s *Step) {
	switch unknown := slices.Sorted(maps.Keys(r.wishes.Unknown)); {
	case r.approved, r.expired(s.Entry):
	case len(r.Wanted.Doubts) > 0:
		s.hold(Doubt, r.Wanted.Doubts[0])
	case len(unknown) > 0 && s.Hold == 0:
		s.Other = object.ProfileTitle(unknown[0])
		s.hold(MayBeWanted, r.wishes.Unknown[unknown[0]])
	}
}

// judgeContents keeps a Namespace or CRD that holds anything which is wanted, or which someone else made.
func (r rule) judgeContents(s *Step) {
	contents := s.Seen.Contents
	if contents == nil {
		s.hold(Order, nil)
		return
	}
	var needs, leaving []string
	others, goesFirst := map[string]object.ID{}, false
	for id, wishes := range r.wishes.Wants {
		if id.Local == s.ID.Local && (s.ID.GroupKind == object.NamespaceKind && id.Namespace == s.ID.Name || id.GroupKind == contents.Kind) {
			// Each is there with and without a namespace, so only its name is sure.
			needs = append(needs, fmt.Sprintf("%s %s of %s", id.Kind, id.Name, wishes[0].title()))
		}
	}
	for id, meta := range contents.Objects {
		holder, held := r.rest.Holder(id)
		if !held && meta.Owner == "" {
			holder, held = r.rest.Holder(object.ID{Key: releaseKey(meta)})
		}
		step := cmp.Or(r.decided[id], r.decided[object.ID{Key: releaseKey(meta)}])
		switch own := r.Release(releaseKey(meta)); {
		case meta.Terminating:
		case step != nil && step.Action == Delete && (step.ID == id || meta.Record):
			// That deletion may yet be held, and must not happen this way.
			goesFirst = true
		case held && holder.Leaving:
			leaving = append(leaving, fmt.Sprintf("%s to withdraw %s", object.ProfileTitle(holder.Profile), id))
		case held:
			needs = append(needs, fmt.Sprintf("%s of %s", id, object.ProfileTitle(holder.Profile)))
		case own != nil && !own.Goes() && !meta.Keep:
			needs = append(needs, fmt.Sprintf("%s of %s", id, own.Key))
		case !meta.Derived || meta.Keep || meta.Owner != "":
			others[id.String()] = id
		}
	}
	switch {
	case len(needs) > 0:
		s.decide(Keep, Needed, slices.Min(needs))
	case len(others) > 0:
		s.decide(Keep, HoldsOthers, slices.Min(slices.Collect(maps.Keys(others))))
		s.Holds = others[s.Other]
	case contents.Forbidden:
		s.decide(Keep, Unlisted, contents.Problem.Message)
	case contents.Problem != nil:
		s.hold(Blocked, contents.Problem)
	case len(leaving) > 0:
		// Namespaces and CRDs never wait for each other, so two profiles cannot deadlock.
		s.Other = slices.Min(leaving)
		s.hold(Predecessor, nil)
	case goesFirst && !r.Preview:
		s.hold(Order, nil)
	}
}

func (w Wish) title() string {
	if w.Release.Name != "" {
		return fmt.Sprintf("%s of %s", w.Release, object.ProfileTitle(w.Profile))
	}
	return object.ProfileTitle(w.Profile)
}
