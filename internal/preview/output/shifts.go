package output

import (
	"cmp"
	"slices"
	"strings"

	"github.com/edict/edict/internal/policyengine"
	"github.com/edict/edict/internal/terminal"
)

// Shift is a change of what admission refuses, as far as the policy or exception alone tells.
type Shift struct {
	Direction policyengine.Direction `json:"direction"`
	Name
	What     string   `json:"what"`
	Clusters []string `json:"clusters"`
}

// Retiring is what a cluster has that the release of Kyverno which it would get refuses.
type Retiring struct {
	Cluster string `json:"cluster"`
	Version string `json:"version"`
	Objects []Name `json:"objects"`
}

const stricterTitle, looserTitle, eitherTitle, retiringTitle = "Stricter", "Looser", "Stricter or looser", "In the way of this Kyverno"

func joinShifts(shifts []Shift) (joined []Shift) {
	order := func(a, b Shift) int {
		return cmp.Or(cmp.Compare(a.Direction, b.Direction), cmp.Compare(a.String(), b.String()), cmp.Compare(a.Group, b.Group), cmp.Compare(a.What, b.What))
	}
	for _, same := range runs(slices.SortedFunc(slices.Values(shifts), order), func(a, b Shift) bool { return order(a, b) == 0 }) {
		one := same[0]
		for _, other := range same {
			one.Clusters = union(one.Clusters, other.Clusters)
		}
		joined = append(joined, one)
	}
	return joined
}

func (p *Plan) outlineShifts(direction policyengine.Direction) (items []item) {
	for _, s := range p.Shifts {
		if s.Direction == direction {
			items = append(items, item{subject: s.String(), note: s.What + " in " + strings.Join(s.Clusters, ", ")})
		}
	}
	return cut(items, 5*listed)
}

func (p *Plan) outlineRetiring() (items []item) {
	for _, r := range p.Retiring {
		line := item{
			verb: terminal.Red.Of(terminal.Count(len(r.Objects), "object") + " of the kyverno.io kinds in"), subject: r.Cluster,
			note: "Kyverno " + r.Version + " refuses to create or change them, and its chart fails while any exists; move them to policies.kyverno.io first",
		}
		for _, name := range r.Objects {
			line.below = append(line.below, item{subject: name.String()})
		}
		line.below = cut(line.below, listed)
		items = append(items, line)
	}
	return items
}
