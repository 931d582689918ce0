package impact

import (
	"slices"
	"strings"

	"github.com/edict/edict/internal/policyengine"
	"github.com/edict/edict/internal/preview/output"
)

// family is one policy before and after, or policies of Kyverno's two groups that stand for each other.
type family struct {
	before, after []*unit
	// asked has the questions of both sides, by subject.
	asked map[int]*[2][]*question
}

func (f family) changed() bool { return !sameUnits(f.before, f.after) }

func inGroup(group string) func(*unit) bool {
	return func(u *unit) bool { return u.name.Group == group }
}

// familiesOf joins Kyverno's policies by their names. Legacy ones that go and CEL ones that come under other names are one family more.
func familiesOf(before, after []*unit) (families []family) {
	index := map[output.Name]int{}
	of := func(u *unit) *family {
		key := u.name
		if u.engine == policyengine.Kyverno() {
			key.Group, key.Kind = "", ""
		}
		if _, known := index[key]; !known {
			index[key], families = len(families), append(families, family{})
		}
		return &families[index[key]]
	}
	for _, u := range before {
		f := of(u)
		f.before = append(f.before, u)
	}
	for _, u := range after {
		f := of(u)
		f.after = append(f.after, u)
	}
	var renamed family
	others := slices.DeleteFunc(slices.Clone(families), func(f family) bool {
		goes := f.after == nil && slices.ContainsFunc(f.before, inGroup(policyengine.LegacyGroup))
		comes := f.before == nil && slices.ContainsFunc(f.after, inGroup(policyengine.CELGroup))
		if goes || comes {
			renamed.before, renamed.after = append(renamed.before, f.before...), append(renamed.after, f.after...)
		}
		return goes || comes
	})
	if renamed.before == nil || renamed.after == nil {
		return families
	}
	return append(others, renamed)
}

// ask adds the family's questions to those of each side.
func (f *family) ask(before, after *side, differs func(subject int) bool, all *[2][]*question) {
	f.asked = map[int]*[2][]*question{}
	changed := f.changed()
	for n, s := range []*side{before, after} {
		for _, u := range [][]*unit{f.before, f.after}[n] {
			for i, r := range s.requests {
				if (changed || differs(i)) && u.sees(r) {
					if f.asked[i] == nil {
						f.asked[i] = &[2][]*question{}
					}
					q := &question{unit: u, request: &s.requests[i]}
					f.asked[i][n], all[n] = append(f.asked[i][n], q), append(all[n], q)
				}
			}
		}
	}
}

// decisive gives the policies as they will be or, if they go, as they were.
func (f family) decisive() []*unit {
	if f.after == nil {
		return f.before
	}
	return f.after
}

func titleOf(units []*unit) string {
	var names []string
	for _, u := range units {
		names = append(names, u.name.String())
	}
	return strings.Join(names, ", ")
}
