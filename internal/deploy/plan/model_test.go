package plan

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/deploy/claims"
	"github.com/edict/edict/internal/deploy/helm"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/revision"
)

// The model is a cluster and its profiles in memory. It observes and executes as the hub does, and leaves every decision to Make.

var (
	widgetKind = schema.GroupKind{Group: "example.com", Kind: "Widget"}
	widgetCRD  = object.ID{Key: object.Key{GroupKind: object.CRDKind, Name: "widgets.example.com"}}
)

func configMap(name string) object.ID {
	return object.ID{Key: object.Key{GroupKind: object.ConfigMapKind, Namespace: "n", Name: name}}
}

func widget(name string) object.ID {
	return object.ID{Key: object.Key{GroupKind: widgetKind, Namespace: "n", Name: name}}
}

// list is a source or a chart.
type list struct {
	objects []object.ID
	version int
	// listed says that the profile has it, and broken that it cannot be rendered.
	listed, broken bool
}

func (l list) String() string {
	return fmt.Sprintf("%v v%d listed=%t broken=%t", l.objects, l.version, l.listed, l.broken)
}

func (l list) digest() string { return fmt.Sprint(l.objects, l.version) }

type profile struct {
	claims.Owner
	matches bool
	sources [2]list
	// charts are by release, and two profiles may name the same one.
	charts [2]list
	// stored outlasts a crash, and the rest does not.
	stored, inventory configv1.Inventory
	expanded          map[object.Key]*Chart
	expandedFrom      map[object.Key]string
}

func releaseAt(i int) object.Key { return object.ReleaseKey("n", fmt.Sprint("r", i)) }

type record struct {
	helm.State
	// objects are those of the revisions in effect.
	objects []object.ID
}

type model struct {
	random   *rand.Rand
	profiles []*profile
	objects  map[object.ID]*object.Meta
	records  map[object.Key]*record
	// faulty has reads fail, Helm actions fail, and the hub crash.
	faulty bool
	// blind keeps the wishes of other profiles from the plan, to show that the checks can fail.
	blind bool
	// told has what was reported as left behind.
	told       map[object.ID]bool
	violations []string
	log        []string
	deletions  int
}

func (m *model) fails(oneIn int) bool { return m.faulty && m.random.IntN(oneIn) == 0 }

func (m *model) notef(format string, args ...any) {
	if m.log != nil {
		m.log = append(m.log, fmt.Sprintf(format, args...))
	}
}

// meant tells whether a profile's files ask for something, whether or not they can be read.
func (m *model) meant(id object.ID) bool {
	for _, p := range m.profiles {
		for i := range 2 {
			source, chart := &p.sources[i], &p.charts[i]
			if p.matches && (source.listed && slices.Contains(source.objects, id) || chart.listed && (id.Key == releaseAt(i) || slices.Contains(chart.objects, id))) {
				return true
			}
		}
	}
	return false
}

func (p *profile) render() *revision.Revision {
	r := &revision.Revision{}
	for i := 0; p.matches && i < 2; i++ {
		if source, reference := &p.sources[i], strconv.Itoa(i); source.listed && source.broken {
			r.ObjectProblems.Add(problem.New(problem.Invalid, "broken"))
		} else if source.listed {
			r.References = append(r.References, reference)
			for _, id := range source.objects {
				r.Objects = append(r.Objects, &revision.Object{Key: id.Key, Version: "v1", Digest: id.Name + reference + strconv.Itoa(source.version), Reference: reference, Tier: int32(i)})
			}
		}
		if chart := &p.charts[i]; chart.listed {
			release := &revision.Release{Namespace: "n", Name: releaseAt(i).Name, Digest: chart.digest()}
			if r.Releases = append(r.Releases, release); chart.broken {
				release.Digest, release.Problem = "", problem.New(problem.Invalid, "broken")
			}
		}
	}
	return r
}

func entriesOf(ids []object.ID) (entries []configv1.ObjectEntry) {
	for _, id := range ids {
		entries = append(entries, *NewEntry(id, "v1"))
	}
	return entries
}

func (m *model) recordOf(key object.Key) *record { return cmp.Or(m.records[key], &record{}) }

func (m *model) see(id object.ID) Seen {
	meta := m.objects[id]
	if m.fails(60) {
		return Seen{Problem: problem.New(problem.Unreachable, "no answer")}
	} else if meta == nil {
		return Seen{Presence: Absent}
	}
	seen := Seen{Presence: Present, Meta: *meta}
	if record := m.recordOf(releaseKey(*meta)); slices.Contains(record.objects, id) {
		seen.InRelease = &revision.Object{}
	} else if meta.Release.Name != "" {
		_, _, listed := m.holder(nil, object.ID{Key: releaseKey(*meta)})
		seen.NoRecord, seen.Dropped = record.Absent(), !record.Absent() || !listed
	}
	if id == widgetCRD {
		seen.Contents = &Contents{Kind: widgetKind, Objects: map[object.ID]object.Meta{}}
		for other, meta := range m.objects {
			if other.GroupKind == widgetKind {
				seen.Contents.Objects[other] = *meta
			}
		}
	}
	return seen
}

func (m *model) observe(p *profile, content *Content) Live {
	live := Live{Objects: map[object.ID]Seen{}, Releases: map[object.Key]ReleaseSeen{}, Verdict: Verdict{Healthy: true, Enforced: true}}
	for _, id := range universe() {
		seen := m.see(id)
		// A verification finds what is missing.
		if i := slices.IndexFunc(content.Items, func(item *Item) bool { return item.ID == id && item.Settled() }); i >= 0 && seen.Presence == Absent {
			seen.Drift = &Drift{}
		}
		seen.Taken = slices.ContainsFunc(content.Items, func(item *Item) bool { return item.ID == id && content.ChangedHands(item.Entry, seen.Meta) })
		live.Objects[id] = seen
	}
	for _, r := range content.Releases {
		record := m.recordOf(r.Key)
		seen := ReleaseSeen{State: new(record.State)}
		if r.Want != nil && p.expandedFrom[r.Key] == r.Want.Digest {
			seen.Chart = p.expanded[r.Key]
		}
		if r.Goes() {
			seen.Objects = Union(r.Entry.Objects, entriesOf(record.objects))
		}
		live.Releases[r.Key] = seen
	}
	return live
}

func (m *model) holder(me *profile, id object.ID) (found Holder, holds bool, exists bool) {
	for _, p := range m.profiles {
		note := func(leaving bool, release string) {
			if p != me && !holds {
				found, holds, exists = Holder{Profile: p.Profile, Leaving: leaving || !p.matches}, !leaving, true
				if leaving {
					found.Release = release
				}
			}
		}
		for i := range p.inventory.Objects {
			if entry := &p.inventory.Objects[i]; IDOf(entry) == id {
				note(entry.Leaving, entry.Release)
			}
		}
		for i := range p.inventory.Releases {
			if entry := &p.inventory.Releases[i]; KeyOf(entry) == id.Key {
				note(entry.Leaving, "")
			}
		}
	}
	return found, holds, exists
}

func (m *model) deployedByOther(me *profile, id object.ID) bool {
	return slices.ContainsFunc(m.profiles, func(p *profile) bool {
		return p != me && (slices.ContainsFunc(p.inventory.Objects, func(e configv1.ObjectEntry) bool { return IDOf(&e) == id && e.Digest != "" }) ||
			slices.ContainsFunc(p.inventory.Releases, func(e configv1.ReleaseEntry) bool { return KeyOf(&e) == id.Key && e.Digest != "" }))
	})
}

func (m *model) rest(me *profile, content *Content, live Live) Rest {
	rest := Rest{Lost: map[object.ID]*problem.Problem{}, Untaken: map[object.ID]bool{}, Holder: func(id object.ID) (Holder, bool) {
		holder, _, exists := m.holder(me, id)
		return holder, exists
	}}
	claim := func(id object.ID) {
		if _, holds, _ := m.holder(me, id); holds {
			rest.Lost[id], rest.Untaken[id] = problem.New(problem.Conflict, "conflict"), !m.deployedByOther(me, id)
		}
	}
	for _, o := range content.Wanted.Objects {
		claim(object.ID{Key: o.Key})
	}
	for _, r := range content.Wanted.Releases {
		claim(object.ID{Key: r.Key()})
	}
	if !content.NeedsWishes(live) {
		return rest
	}
	rest.Wishes = NewWishes()
	for _, p := range m.profiles {
		if !p.matches || m.blind && p != me {
			continue
		}
		wanted := p.render()
		if rest.Wishes.Add(p.Profile, wanted, time.Time{}); len(wanted.Unknown()) > 0 {
			rest.Wishes.Unknown[p.Profile] = wanted.Unknown()[0]
		}
		for i := range p.charts {
			chart := &p.charts[i]
			inPlace := slices.ContainsFunc(p.inventory.Releases, func(e configv1.ReleaseEntry) bool {
				return KeyOf(&e) == releaseAt(i) && e.Digest == chart.digest() && !e.Pending
			})
			if chart.listed && !chart.broken && !inPlace {
				rest.Wishes.AddChart(p.Profile, releaseAt(i), entriesOf(chart.objects))
			}
		}
	}
	return rest
}

// pass tells whether the profile is at rest.
func (m *model) pass(p *profile) bool {
	options := Options{Owner: p.Owner, Withdrawing: !p.matches, GraceOver: true, Reconsider: true, VerifyObjects: true, PruneBudget: Budget{Off: true}}
	scope := func(o *revision.Object) (bool, bool) { return o.Key.GroupKind != object.CRDKind, true }
	content := Join(p.render(), p.inventory, nil, scope, options)
	live := m.observe(p, content)
	made := Make(content, live, m.rest(p, content, live))
	if made.WriteAhead {
		p.stored = made.Inventory()
	}
	steps := slices.Concat(made.Objects, made.Releases)
	atRest := made.InPlace() && !slices.ContainsFunc(steps, func(s *Step) bool { return s.Leaving() && !made.Stays(s) })
	for _, s := range steps {
		if m.log != nil && s.Action != None {
			m.notef("  %s: %s action %d reason %d hold %d %s", p.Profile, s.ID, s.Action, s.Reason, s.Hold, s.Other)
		}
		if s.Due() && (!m.take(p, made, s) || m.fails(25)) {
			m.crash()
			return false
		}
	}
	p.inventory = made.Inventory()
	p.stored = made.Inventory()
	return atRest
}

func (m *model) crash() {
	m.notef("crash")
	for _, p := range m.profiles {
		p.inventory = p.stored
		clear(p.expandedFrom)
	}
}

// take executes a step. It gives false if the hub dies in the middle.
func (m *model) take(p *profile, made *Plan, s *Step) bool {
	meta := m.objects[s.ID]
	switch {
	case s.Release != nil:
		return m.act(p, s)
	case s.Action.Writes():
		meta = cmp.Or(meta, &object.Meta{})
		meta.Owner, meta.Registration, meta.Adoption, m.objects[s.ID] = p.Mark(), p.Registration(), "", meta
		if !s.BesideChart() {
			meta.Release = types.NamespacedName{}
		}
		if s.Entry.Adopted {
			meta.Adoption = "[]"
		}
		delete(m.told, s.ID)
		s.Done()
		return true
	case s.Action == Delete:
		m.delete(s.ID)
	case s.Action == HandOver:
		meta.Owner, meta.Adoption = "", ""
	case s.Action == Keep && !made.Stays(s):
		if m.told[s.ID] = made.LeavesBehind(s); meta.Owner != "" {
			meta.Owner, meta.Registration, meta.Adoption = "", "", ""
		}
	}
	made.Retired(s)
	return true
}

func (m *model) delete(id object.ID) {
	if m.objects[id] == nil {
		return
	}
	if m.deletions++; m.meant(id) {
		m.violations = append(m.violations, fmt.Sprint(id, " was deleted, though it is wanted"))
	}
	for other := range m.objects {
		if id == widgetCRD && other.GroupKind == widgetKind {
			m.violations = append(m.violations, fmt.Sprint(other, " went with its CRD"))
		}
	}
	delete(m.objects, id)
}

// act is Helm.
func (m *model) act(p *profile, s *Step) bool {
	release, record := s.Release, m.recordOf(s.ID.Key)
	switch s.Action {
	case Expand:
		objects := p.charts[release.Key.Name[1]-'0'].objects
		chart := &Chart{Found: record.State, Objects: entriesOf(objects), Former: entriesOf(record.objects)}
		chart.Foreign = entriesOf(slices.DeleteFunc(slices.Clone(objects), func(id object.ID) bool {
			// What was left behind is nobody's, and the user allows takeOwnership for it.
			return m.objects[id] == nil || m.told[id] || releaseKey(*m.objects[id]) == release.Key || slices.Contains(record.objects, id) && record.Deployed()
		}))
		p.expanded[release.Key], p.expandedFrom[release.Key] = chart, release.Want.Digest
	case Sync:
		if delete(p.expandedFrom, release.Key); len(release.Take) < len(release.Chart.Foreign) || record.State != release.Chart.Found {
			return true
		}
		return m.sync(p, release, record)
	case Delete:
		if m.meant(s.ID) {
			m.violations = append(m.violations, fmt.Sprint(s.ID, " was uninstalled, though it is wanted"))
		}
		for _, part := range release.Objects {
			if m.delete(part.ID); m.fails(15) {
				return false
			}
		}
		delete(m.records, release.Key)
		fallthrough
	default:
		release.Entry = Uninstalled(release.Entry)
	}
	return true
}

func (m *model) sync(p *profile, release *ReleaseStep, current *record) bool {
	current.State, m.records[release.Key] = helm.State{Revision: current.Revision + 1, Status: "failed", Owner: p.ReleaseMark(), Digest: release.Want.Digest}, current
	var objects []object.ID
	for i := range release.Chart.Objects {
		if id := IDOf(&release.Chart.Objects[i]); !slices.Contains(current.objects, id) {
			current.objects = append(current.objects, id)
		}
	}
	for i := range release.Chart.Objects {
		id := IDOf(&release.Chart.Objects[i])
		if m.fails(10) {
			return m.fails(2)
		}
		meta := cmp.Or(m.objects[id], &object.Meta{})
		meta.Release, meta.Registration, m.objects[id], objects = release.Key.NamespacedName(), p.Registration(), meta, append(objects, id)
		if delete(m.told, id); slices.Contains(release.Take, id.Key) {
			meta.Owner, meta.Adoption = "", ""
		}
	}
	current.Status, current.objects = "deployed", objects
	Synced(release.Entry, release.Want, release.Edits, release.Chart, current.Revision)
	return true
}
