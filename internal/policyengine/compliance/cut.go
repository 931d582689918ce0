package compliance

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"time"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
)

// Limits bound a summary. A zero field means no limit.
type Limits struct {
	Policies int
	// Violations is for each policy.
	Violations int
	// Bytes is of the summary as JSON.
	Bytes int
	// TimeStep is what times are rounded down to. Gatekeeper dates its results anew each minute, which would cost a write each.
	TimeStep time.Duration
}

// ReportLimits are those of a ComplianceReport.
func ReportLimits() Limits {
	return Limits{Policies: 500, Violations: 500, Bytes: 256 << 10, TimeStep: 10 * time.Minute}
}

// cut shortens the longest lists of violations first, and drops policies only when those are gone.
func cut(summary *edictv1.ComplianceSummary, namespaces map[string]edictv1.NamespaceLabels, limits Limits) {
	keep := func(policies, violations int) {
		summary.OmittedPolicies += int64(len(summary.Policies) - policies)
		summary.Policies = summary.Policies[:policies]
		for i := range summary.Policies {
			keepViolations(&summary.Policies[i], violations)
		}
		summary.Namespaces = namespacesIn(summary.Policies, namespaces)
	}
	keep(min(len(summary.Policies), cmp.Or(limits.Policies, math.MaxInt)), cmp.Or(limits.Violations, math.MaxInt))
	for limits.Bytes > 0 && len(summary.Policies) > 0 && sizeOf(summary) > limits.Bytes {
		longest := 0
		for _, p := range summary.Policies {
			longest = max(longest, len(p.Violations))
		}
		if longest == 0 {
			keep(len(summary.Policies)*3/4, 0)
		} else {
			keep(len(summary.Policies), longest*2/3)
		}
	}
}

// keepViolations has the namespaces take turns within each result, so that one with many hides no other.
func keepViolations(p *edictv1.PolicyCompliance, most int) {
	all := p.Violations
	if len(all) <= most {
		return
	}
	type place struct{ result, turn, index int }
	places := make([]place, len(all))
	for i := 1; i < len(all); i++ {
		switch before := places[i-1]; {
		case all[i].Result != all[i-1].Result:
			places[i] = place{before.result + 1, 0, i}
		case all[i].Namespace != all[i-1].Namespace:
			places[i] = place{before.result, 0, i}
		default:
			places[i] = place{before.result, before.turn + 1, i}
		}
	}
	slices.SortFunc(places, func(a, b place) int { return cmp.Or(a.result-b.result, a.turn-b.turn, a.index-b.index) })
	for _, dropped := range places[most:] {
		p.OmittedViolations += all[dropped.index].Results()
	}
	slices.SortFunc(places[:most], func(a, b place) int { return a.index - b.index })
	p.Violations = nil
	for _, kept := range places[:most] {
		p.Violations = append(p.Violations, all[kept.index])
	}
}

// NamespaceOf gives the namespace that answers for a violation, which for a Namespace is itself. It may be empty.
func NamespaceOf(v edictv1.Violation) string {
	if v.Kind == NamespaceKind().Kind {
		return v.Name
	}
	return v.Namespace
}

// The groups that have no value. No label's value has brackets.
const NoLabel, UnknownLabels = "(none)", "(unknown)"

// LabelOf gives a label of a violation's namespace. It does not take one whose labels could not be read for one without the label.
func LabelOf(namespaces []edictv1.NamespaceLabels, v edictv1.Violation, key string) string {
	name := NamespaceOf(v)
	i, known := slices.BinarySearchFunc(namespaces, name, func(n edictv1.NamespaceLabels, name string) int { return cmp.Compare(n.Name, name) })
	switch {
	case known:
		return cmp.Or(namespaces[i].Labels[key], NoLabel)
	case name == "":
		return NoLabel
	}
	return UnknownLabels
}

func namespacesIn(policies []edictv1.PolicyCompliance, all map[string]edictv1.NamespaceLabels) []edictv1.NamespaceLabels {
	named := map[string]edictv1.NamespaceLabels{}
	for _, p := range policies {
		for _, v := range p.Violations {
			if namespace, known := all[NamespaceOf(v)]; known {
				named[namespace.Name] = namespace
			}
		}
	}
	return slices.SortedFunc(maps.Values(named), func(a, b edictv1.NamespaceLabels) int { return cmp.Compare(a.Name, b.Name) })
}

func sizeOf(summary *edictv1.ComplianceSummary) int {
	text, _ := json.Marshal(summary) // it holds only strings and numbers
	return len(text)
}
