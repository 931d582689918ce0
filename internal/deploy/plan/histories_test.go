package plan

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/edict/edict/internal/deploy/claims"
	"github.com/edict/edict/internal/kube/object"
)

const histories = 10000

// universe is all that the profiles of a history may want.
func universe() []object.ID {
	return []object.ID{widgetCRD, configMap("a"), configMap("b"), configMap("c"), widget("one"), widget("two")}
}

func newModel(seed uint64) *model {
	m := &model{random: rand.New(rand.NewPCG(seed, 0)), objects: map[object.ID]*object.Meta{}, records: map[object.Key]*record{}, told: map[object.ID]bool{}}
	for _, name := range []string{"p", "q"} {
		p := &profile{matches: true, expanded: map[object.Key]*Chart{}, expandedFrom: map[object.Key]string{}}
		p.Owner = claims.Owner{Summary: types.NamespacedName{Name: name}, Profile: name, Cluster: "c"}
		m.profiles = append(m.profiles, p)
	}
	for _, id := range universe() {
		m.move(id)
	}
	return m
}

func (m *model) lists() (all []*list) {
	for _, p := range m.profiles {
		all = append(all, &p.sources[0], &p.sources[1], &p.charts[0], &p.charts[1])
	}
	return all
}

// list has a profile name a source or chart. A release passes from the other profile in the same commit.
func (m *model) list(at int) *list {
	lists := m.lists()
	if at%4 >= 2 {
		lists[(at+4)%8].listed = false
	}
	lists[at].listed = true
	return lists[at]
}

func (m *model) remove(id object.ID) {
	for _, l := range m.lists() {
		l.objects = slices.DeleteFunc(slices.Clone(l.objects), func(other object.ID) bool { return other == id })
	}
}

func (m *model) move(id object.ID) {
	m.remove(id)
	to := m.list(m.random.IntN(8))
	to.objects = append(to.objects, id)
}

// commit makes one random change to the profiles' files, or to the cluster.
func (m *model) commit() {
	id, at := universe()[m.random.IntN(len(universe()))], m.random.IntN(8)
	switch l := m.lists()[at]; m.random.IntN(12) {
	case 0, 1, 2, 3:
		m.move(id)
	case 4:
		m.remove(id)
	case 5:
		l.version++
	case 6:
		l.listed = false
	case 7:
		m.list(at)
	case 8:
		l.broken = !l.broken
	case 9:
		m.profiles[at/4].matches = !m.profiles[at/4].matches
	case 10:
		if m.objects[widgetCRD] != nil {
			m.objects[widget("the user's")] = &object.Meta{}
		}
	case 11:
		// As when a release's namespace is deleted.
		delete(m.records, releaseAt(at%2))
	}
	for _, p := range m.profiles {
		m.notef("%s matches %t: sources %v, charts %v", p.Profile, p.matches, p.sources, p.charts)
	}
}

// settle runs passes without faults, and checks that the cluster then holds just what is wanted, what a user made, and what holds that.
func (m *model) settle() {
	m.faulty = false
	for rounds, quiet := 0, 0; quiet < 2; rounds++ {
		first, second := m.pass(m.profiles[0]), m.pass(m.profiles[1])
		if quiet++; !first || !second {
			quiet = 0
		}
		if rounds == 30 {
			m.violations = append(m.violations, "the profiles never come to rest")
			return
		}
	}
	listed := func(id object.ID) bool {
		_, _, exists := m.holder(nil, id)
		return exists
	}
	for _, id := range universe() {
		if meant, exists := m.meant(id), m.objects[id] != nil; meant && !exists {
			m.violations = append(m.violations, fmt.Sprint(id, " is missing"))
		} else if !meant && exists && !m.told[id] && (id != widgetCRD || !listed(id)) {
			m.violations = append(m.violations, fmt.Sprint(id, " is an orphan"))
		} else if meant && m.objects[id].Owner != "" && m.objects[id].Release.Name != "" {
			m.violations = append(m.violations, fmt.Sprint(id, " keeps the fields of a chart that it has left"))
		}
	}
	for key := range m.records {
		if !m.meant(object.ID{Key: key}) {
			m.violations = append(m.violations, fmt.Sprint(key, " is an orphan"))
		}
	}
}

// play goes through one history: commits, with passes and faults between them; the mending of all inputs; the withdrawal of all.
func (m *model) play() {
	m.faulty = true
	for range 16 {
		if m.random.IntN(3) == 0 {
			m.commit()
		} else {
			m.pass(m.profiles[m.random.IntN(2)])
		}
	}
	for _, l := range m.lists() {
		l.broken = false
	}
	m.notef("mended")
	m.settle()
	m.profiles[0].matches, m.profiles[1].matches = false, false
	m.notef("withdrawn")
	m.settle()
}

func TestRandomHistoriesLoseNothingAndLeaveNoOrphan(t *testing.T) {
	t.Parallel()
	deletions := 0
	for seed := range uint64(histories) {
		m := newModel(seed)
		if m.play(); len(m.violations) > 0 {
			again := newModel(seed)
			again.log = []string{}
			again.play()
			t.Fatalf("seed %d: %s\n%s", seed, m.violations, strings.Join(again.log[:min(len(again.log), 150)], "\n"))
		}
		deletions += m.deletions
	}
	if deletions < histories {
		t.Errorf("only %d objects were deleted, so the histories prove little", deletions)
	}
}

func TestTheHistoriesCatchAPlanThatIgnoresOtherProfiles(t *testing.T) {
	t.Parallel()
	for seed := range uint64(200) {
		m := newModel(seed)
		m.blind = true
		if m.play(); slices.ContainsFunc(m.violations, func(text string) bool { return strings.Contains(text, "though it is wanted") }) {
			return
		}
	}
	t.Error("no history had a wanted object deleted")
}
