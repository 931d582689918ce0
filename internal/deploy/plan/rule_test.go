package plan

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/deploy/claims"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/revision"
)

// scene is one profile with objects that have left it. As it is made, all of them may be deleted.
type scene struct {
	wanted    revision.Revision
	inventory configv1.Inventory
	options   Options
	live      Live
	rest      Rest
}

func newScene(leaving ...object.ID) *scene {
	s := &scene{
		wanted:  revision.Revision{References: []string{"ref"}},
		options: Options{Owner: claims.Owner{Summary: types.NamespacedName{Namespace: "n", Name: "me"}, Profile: "me"}, GraceOver: true},
		live:    Live{Objects: map[object.ID]Seen{}, Verdict: Verdict{Healthy: true, Enforced: true}},
		rest:    Rest{Wishes: NewWishes(), Holder: func(object.ID) (Holder, bool) { return Holder{}, false }},
	}
	for _, id := range leaving {
		entry := NewEntry(id, "v1")
		entry.Digest, entry.Reference, entry.Leaving, entry.Pending = "d", "ref", true, true
		s.inventory.Objects = append(s.inventory.Objects, *entry)
		s.live.Objects[id] = Seen{Presence: Present, Meta: object.Meta{Owner: "n/me", UID: "uid"}, Contents: &Contents{}}
	}
	return s
}

// keep adds objects that are wanted and in place.
func (s *scene) keep(n int) {
	for i := range n {
		id := configMap(fmt.Sprint("kept-", i))
		entry := NewEntry(id, "v1")
		entry.Digest = "d"
		s.inventory.Objects, s.wanted.Objects = append(s.inventory.Objects, *entry), append(s.wanted.Objects, &revision.Object{Key: id.Key, Digest: "d"})
	}
}

func (s *scene) see(change func(*Seen)) {
	id := IDOf(&s.inventory.Objects[0])
	seen := s.live.Objects[id]
	change(&seen)
	s.live.Objects[id] = seen
}

func (s *scene) make() *Plan {
	return Make(Join(&s.wanted, s.inventory, nil, func(*revision.Object) (bool, bool) { return true, true }, s.options), s.live, s.rest)
}

func (s *scene) first() *Step {
	p := s.make()
	return p.Objects[slices.IndexFunc(p.Objects, (*Step).Leaving)]
}

func TestTheDeletionRule(t *testing.T) {
	var (
		plain     = configMap("a")
		namespace = object.ID{Key: object.Key{GroupKind: object.NamespaceKind, Name: "n"}}
		policy    = object.ID{Key: object.Key{GroupKind: schema.GroupKind{Group: "kyverno.io", Kind: "ClusterPolicy"}, Name: "p"}}
		exception = object.ID{Key: object.Key{GroupKind: schema.GroupKind{Group: "kyverno.io", Kind: "PolicyException"}, Name: "e"}}
		broken    = problem.New(problem.Invalid, "broken")
	)
	seen := func(change func(*Seen)) func(*scene) { return func(s *scene) { s.see(change) } }
	holding := func(meta object.Meta) func(*scene) {
		return seen(func(s *Seen) { s.Contents.Objects = map[object.ID]object.Meta{plain: meta} })
	}
	inRelease := seen(func(s *Seen) { s.Meta.Release, s.InRelease = releaseAt(0).NamespacedName(), &revision.Object{} })
	// leftChart gives an object that still bears the marks of the release that it has left, and that a source may hold.
	leftChart := func(s *scene, holder string) {
		release := releaseAt(0).NamespacedName()
		s.inventory.Objects[0].Release, s.inventory.Objects[0].Digest = release.String(), ""
		s.see(func(s *Seen) { s.Meta.Owner, s.Meta.Release = holder, release })
		s.rest.Holder = func(object.ID) (Holder, bool) { return Holder{Profile: holder}, holder != "" }
	}
	lostRecords := func(s *scene) {
		leftChart(s, "")
		s.see(func(s *Seen) { s.NoRecord = true })
		s.rest.Wishes.Wants[object.ID{Key: releaseAt(0)}] = []Wish{{Profile: "other"}}
	}
	deleted := func(verdict Verdict) func(*scene) {
		return func(s *scene) {
			s.inventory.Objects[0].Trial, s.live.Verdict, s.live.Objects[policy] = true, verdict, Seen{Presence: Absent}
		}
	}
	for name, tc := range map[string]struct {
		id     object.ID
		change func(*scene)
		action Action
		reason Reason
		hold   Hold
	}{
		"nothing in the way":    {plain, func(*scene) {}, Delete, 0, 0},
		"not readable":          {plain, seen(func(s *Seen) { *s = Seen{Problem: broken} }), Delete, 0, Blocked},
		"gone":                  {plain, seen(func(s *Seen) { s.Presence = Absent }), Forget, Gone, 0},
		"another's mark":        {plain, seen(func(s *Seen) { s.Meta.Owner = "n/other" }), Forget, NotOurs, 0},
		"no mark":               {plain, seen(func(s *Seen) { s.Meta.Owner = "" }), Forget, NotOurs, 0},
		"Sveltos's, a namesake": {plain, seen(func(s *Seen) { s.Meta.Owner, s.Meta.FromSveltos = "", true }), Forget, NotOurs, 0},
		"Sveltos's very object": {plain, func(s *scene) {
			s.inventory.Objects[0].SveltosUID = "uid"
			s.see(func(s *Seen) { s.Meta.Owner, s.Meta.FromSveltos = "", true })
		}, Delete, 0, 0},
		"finalizers":              {plain, seen(func(s *Seen) { s.Meta.Terminating = true }), Delete, 0, Terminating},
		"a keep mark":             {plain, seen(func(s *Seen) { s.Meta.Keep = true }), Keep, KeepMark, 0},
		"LeavePolicies":           {plain, func(s *scene) { s.options.Leave = true }, Keep, LeavePolicies, 0},
		"only just left":          {plain, func(s *scene) { s.inventory.Objects[0].Leaving = false }, Delete, 0, Grace},
		"a broken source":         {plain, func(s *scene) { s.wanted.ObjectProblems.Add(broken) }, Delete, 0, NotInPlace},
		"a broken chart":          {plain, func(s *scene) { s.wanted.Releases = []*revision.Release{{Problem: broken}} }, Delete, 0, NotInPlace},
		"a chart that is to come": {plain, func(s *scene) { s.wanted.Releases = []*revision.Release{{Name: "r", Digest: "d"}} }, Delete, 0, NotInPlace},
		"a doubt":                 {plain, func(s *scene) { s.wanted.Doubts.Add(broken) }, Delete, 0, Doubt},
		"a broken neighbour":      {plain, func(s *scene) { s.rest.Wishes.Unknown["other"] = broken }, Delete, 0, MayBeWanted},
		"approved all the same": {plain, func(s *scene) {
			s.rest.Wishes.Unknown["other"], s.options.Approvals = broken, []string{s.make().Approval}
		}, Delete, 0, 0},
		"an outage":            {plain, func(s *scene) { s.rest.Wishes.Problem = broken }, Delete, 0, Blocked},
		"wanted by another":    {plain, func(s *scene) { s.rest.Wishes.Wants[plain] = []Wish{{Profile: "other"}} }, HandOver, Wanted, Successor},
		"in someone's release": {plain, inRelease, Keep, InRelease, 0},
		"in a wanted release": {plain, func(s *scene) {
			inRelease(s)
			s.rest.Wishes.Wants[object.ID{Key: releaseAt(0)}] = []Wish{{Profile: "other"}}
		}, HandOver, InRelease, 0},
		"in another's release that has lost its records": {plain, lostRecords, Keep, InRelease, 0},
		"whose chart is known to lack it": {plain, func(s *scene) {
			lostRecords(s)
			s.rest.Wishes.AddChart("other", releaseAt(0), nil)
		}, Delete, 0, 0},
		"a chart's, which a broken source has too": {plain, func(s *scene) {
			leftChart(s, "other")
			s.rest.Wishes.Unknown["other"] = broken
		}, HandOver, Wanted, Successor},
		"a chart's, whose source makes no more passes": {plain, func(s *scene) { leftChart(s, "other") }, Forget, NotOurs, 0},
		"failing checks": {plain, func(s *scene) { s.live.Verdict = Verdict{} }, Delete, 0, Unverified},
		"which it never passed": {plain, func(s *scene) {
			s.live.Verdict, s.inventory.Objects[0].Unproven = Verdict{}, true
		}, Delete, 0, 0},
		"a dropped reference's delete check": {plain, func(s *scene) {
			s.wanted.References, s.live.DeleteChecks = nil, map[configv1.FeatureID]*problem.Problem{configv1.FeatureResources: broken}
		}, Delete, 0, Blocked},
		"a policy before the probes":     {policy, func(s *scene) { s.live.Verdict.Enforced = false }, Delete, 0, Unverified},
		"an exception before the probes": {exception, func(s *scene) { s.live.Verdict.Enforced = false }, Delete, 0, 0},
		"a policy on trial":              {policy, deleted(Verdict{Healthy: true}), Forget, 0, OnTrial},
		"which a probe needs":            {policy, deleted(Verdict{Allowed: "Pod p"}), Restore, 0, 0},
		"which no probe needs":           {policy, deleted(Verdict{Healthy: true, Enforced: true}), Forget, Gone, 0},
		"an empty namespace":             {namespace, func(*scene) {}, Delete, 0, 0},
		"one that was adopted":           {namespace, seen(func(s *Seen) { s.Meta.Adoption = "[]" }), Keep, WasThere, 0},
		"one with a user's object":       {namespace, holding(object.Meta{}), Keep, HoldsOthers, 0},
		"one with a derived object":      {namespace, holding(object.Meta{Derived: true}), Delete, 0, 0},
		"one for a wanted object":        {namespace, func(s *scene) { s.rest.Wishes.Wants[plain] = []Wish{{Profile: "other"}} }, Keep, Needed, 0},
		"one that cannot be listed":      {namespace, seen(func(s *Seen) { s.Contents.Problem = broken }), Delete, 0, Blocked},
		"one that was not listed":        {namespace, seen(func(s *Seen) { s.Contents = nil }), Delete, 0, Order},
		"one that another is leaving": {namespace, func(s *scene) {
			holding(object.Meta{})(s)
			s.rest.Holder = func(object.ID) (Holder, bool) { return Holder{Profile: "other", Leaving: true}, true }
		}, Delete, 0, Predecessor},
	} {
		s := newScene(tc.id)
		tc.change(s)
		if step := s.first(); step.Action != tc.action || step.Reason != tc.reason || step.Hold != tc.hold {
			t.Errorf("%s: action %d, reason %d, hold %d; want %d, %d, %d", name, step.Action, step.Reason, step.Hold, tc.action, tc.reason, tc.hold)
		}
	}
}

// The object has left this profile's source for another profile's release, which is about to be upgraded.
func TestAChartTakesNothingThatAnotherReleaseHasYetToGiveUp(t *testing.T) {
	id, theirs, ours := configMap("a"), releaseAt(0), releaseAt(1)
	for _, givenUp := range []bool{false, true} {
		s := newScene(id)
		s.wanted.Releases = []*revision.Release{{Namespace: ours.Namespace, Name: ours.Name, Digest: "d"}}
		s.live.Releases = map[object.Key]ReleaseSeen{ours: {Progress: Progress{Chart: &Chart{Objects: entriesOf([]object.ID{id}), Foreign: entriesOf([]object.ID{id})}}}}
		s.see(func(s *Seen) {
			s.Meta.Owner, s.Meta.Release, s.InRelease = "", theirs.NamespacedName(), &revision.Object{}
		})
		s.rest.Wishes.AddChart("other", theirs, nil)
		s.rest.Holder = func(of object.ID) (Holder, bool) {
			if of == id {
				return Holder{Profile: "other", Leaving: true, Release: theirs.NamespacedName().String()}, givenUp
			}
			return Holder{Profile: "other"}, of.Key == theirs
		}
		if step := s.make().Releases[0]; givenUp != (len(step.Release.Take) == 1) || givenUp == (step.Hold == Predecessor) {
			t.Errorf("given up: %t; it takes %v, with hold %d", givenUp, step.Release.Take, step.Hold)
		}
	}
}

func TestThePruneBudget(t *testing.T) {
	for name, tc := range map[string]struct {
		leaving, kept int
		change        func(*scene)
		held          bool
	}{
		"all of thirty":       {30, 0, nil, true},
		"all of four":         {4, 0, nil, false},
		"all of five":         {5, 0, nil, true},
		"just half":           {5, 5, nil, false},
		"more than half":      {6, 5, nil, true},
		"all are renamed":     {30, 30, func(s *scene) { s.inventory.SizeBefore = 30 }, false},
		"most are not back":   {30, 10, func(s *scene) { s.inventory.SizeBefore = 30 }, true},
		"a dropped reference": {30, 0, func(s *scene) { s.wanted.References = nil }, false},
		"a withdrawal":        {30, 0, func(s *scene) { s.options.Withdrawing = true }, false},
		"one is handed over": {5, 0, func(s *scene) {
			s.rest.Wishes.Wants[configMap("4")] = []Wish{{Profile: "other"}}
		}, false},
		"off":             {30, 0, func(s *scene) { s.options.PruneBudget.Off = true }, false},
		"within a number": {30, 0, func(s *scene) { s.options.PruneBudget.Most = new(30) }, false},
		"past a number":   {1, 30, func(s *scene) { s.options.PruneBudget.Most = new(0) }, true},
		"approved":        {30, 0, func(s *scene) { s.options.Approvals = []string{s.make().Approval} }, false},
		"approved for other sources": {30, 0, func(s *scene) {
			s.options.Approvals, s.wanted.Inputs = []string{s.make().Approval}, "later"
		}, true},
		"approved for another cause": {30, 0, func(s *scene) {
			s.options.Approvals = []string{s.make().Approval}
			s.inventory.Inputs = (&Content{Wanted: &s.wanted}).inputs()
		}, true},
	} {
		var leaving []object.ID
		for i := range tc.leaving {
			leaving = append(leaving, configMap(strconv.Itoa(i)))
		}
		s := newScene(leaving...)
		if s.keep(tc.kept); tc.change != nil {
			tc.change(s)
		}
		if step := s.first(); step.Action != Delete || step.Due() == tc.held || (step.Hold == OverBudget) != tc.held {
			t.Errorf("%s: action %d, hold %d", name, step.Action, step.Hold)
		}
	}
}

func TestAnInventoryThatCouldNotBeStoredIsRefusedBeforeAnyWrite(t *testing.T) {
	for length, fits := range map[int]bool{50: true, 253: false} {
		s := newScene()
		for i := range 2500 {
			id := configMap(fmt.Sprintf("%0*d", length, i))
			s.wanted.Objects, s.live.Objects[id] = append(s.wanted.Objects, &revision.Object{Key: id.Key, Digest: "d"}), Seen{Presence: Absent}
		}
		if p := s.make(); p.Deploys() != fits || !fits && (p.WriteAhead || p.Objects[0].Cause.Kind != problem.Invalid) {
			t.Errorf("names of %d characters: deploys %t, cause %v", length, p.Deploys(), p.Objects[0].Cause)
		}
	}
}

func TestWhatAChartDropsStartsTheGrace(t *testing.T) {
	s, key := newScene(), releaseAt(0)
	s.wanted.Releases = []*revision.Release{{Namespace: key.Namespace, Name: key.Name, Digest: "new"}}
	s.inventory.Releases = []configv1.ReleaseEntry{{Namespace: key.Namespace, Name: key.Name, Digest: "old"}}
	s.live.Releases = map[object.Key]ReleaseSeen{key: {Progress: Progress{Chart: &Chart{Former: []configv1.ObjectEntry{*NewEntry(configMap("a"), "v1")}}}}}
	if p := s.make(); !p.Left || len(p.Objects) != 1 {
		t.Errorf("the plan has %d objects, and Left is %t", len(p.Objects), p.Left)
	}
}

func TestWhatLosesItsSuccessorWaitsAgain(t *testing.T) {
	id := configMap("a")
	s := newScene(id)
	s.rest.Wishes.Wants[id] = []Wish{{Profile: "other"}}
	s.options.Promised = s.make().Promised

	s.rest.Wishes = NewWishes()
	p := s.make()
	if step := p.Objects[0]; step.Hold != Grace || !p.Left {
		t.Fatalf("one reading that misses the successor gives %+v", step)
	}
	if s.options.Promised = p.Promised; s.first().Action != Delete || !s.first().Due() {
		t.Errorf("a second gives %+v", s.first())
	}
}

func TestWhatIsLostStaysListedUntilItsHolderHasDeployedIt(t *testing.T) {
	for _, untaken := range []bool{true, false} {
		s, id := newScene(), configMap("kept-0")
		s.keep(1)
		s.rest.Lost, s.rest.Untaken = map[object.ID]*problem.Problem{id: problem.New(problem.Conflict, "conflict")}, map[object.ID]bool{id: untaken}
		p := s.make()
		if entries := p.Inventory().Objects; p.Deploys() || (len(entries) == 1) != untaken || untaken && !entries[0].Pending {
			t.Errorf("untaken is %t: the plan deploys: %t, and lists %+v", untaken, p.Deploys(), entries)
		}
	}
}
