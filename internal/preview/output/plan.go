package output

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/policyengine/compliance"
)

// Actions beside those of a ClusterReport.
const (
	// Leave is for what leaves a profile and stays in the cluster.
	Leave configv1.ReportAction = "Leave"
	// Adopt is for an object that exists already, as it is wanted.
	Adopt configv1.ReportAction = "Adopt"
)

// Plan is what a checkout would change in the fleet.
type Plan struct {
	Shifts []Shift `json:"shifts,omitempty"`
	// Impact is nil unless it was asked for.
	Impact   *Impact    `json:"impact,omitempty"`
	Retiring []Retiring `json:"retiring,omitempty"`
	// Changes start with the deletions.
	Changes   []Change      `json:"changes"`
	Matches   []Match       `json:"matches,omitempty"`
	Enforcing []Enforcement `json:"enforcing,omitempty"`
	Probes    []Probe       `json:"probes,omitempty"`
	// Unchanged are the clusters in which nothing would change.
	Unchanged []string `json:"unchanged,omitempty"`
	Findings
	// Full has the text and markdown forms show the diffs of CRDs too.
	Full bool `json:"-"`
}

// Change is one action on one object or release, the same in all its clusters.
type Change struct {
	Action  configv1.ReportAction `json:"action"`
	Profile string                `json:"profile"`
	Name
	// Release is <namespace>/<name> for a release, and for each object of its chart.
	Release  string   `json:"release,omitempty"`
	Clusters []string `json:"clusters"`
	Note     string   `json:"note,omitempty"`
	Diff     string   `json:"diff,omitempty"`
	// Definition is the short form of the Diff of a CRD.
	Definition *Definition `json:"definition,omitempty"`
	// NamesGroup is set if another change has the same name in another API group.
	NamesGroup bool `json:"-"`
	// Held is set if it would wait for an approval.
	Held bool `json:"held,omitempty"`
	// TakesAlong is set for the deletion of a CRD or Namespace, and of a generate policy or one of its rules.
	TakesAlong []Contents `json:"takesAlong,omitempty"`
}

// Contents are the other objects that a deletion removes from one cluster.
type Contents struct {
	Cluster string `json:"cluster"`
	Objects []Name `json:"objects"`
	// Note says who deletes them, unless that is Kubernetes.
	Note string `json:"note,omitempty"`
	// Unknown says why there may be more.
	Unknown string `json:"unknown,omitempty"`
}

// Match is how a profile's clusters change.
type Match struct {
	Profile string   `json:"profile"`
	Gains   []string `json:"gains,omitempty"`
	Loses   []string `json:"loses,omitempty"`
}

// Enforcement is a policy that goes from Audit to Enforce in one cluster.
type Enforcement struct {
	Policy  Name   `json:"policy"`
	Cluster string `json:"cluster"`
	compliance.Forecast
}

// Probe is a manifest that the hub would submit as a dry run.
type Probe struct {
	Profile string `json:"profile"`
	Name
	Expect string `json:"expect"`
	// Change is "new", "changed", "removed", "to be run again" or "to be run with its chart".
	Change   string   `json:"change"`
	Clusters []string `json:"clusters"`
}

// Empty tells whether the checkout would change nothing.
func (p *Plan) Empty() bool { return len(p.Changes)+len(p.Matches)+len(p.Probes) == 0 }

// IsRelease tells a release from an object.
func (c *Change) IsRelease() bool {
	return c.Group == object.ReleaseKind.Group && c.Kind == object.ReleaseKind.Kind
}

// The ranges of a hunk differ with what else an object holds.
var hunkHeader = regexp.MustCompile(`(?m)^@@ .* @@$`)

// Group joins what is the same in several clusters, and puts everything in order.
func (p *Plan) Group() {
	p.Tidy()
	if p.Shifts = joinShifts(p.Shifts); p.Impact != nil {
		p.Impact.sort()
	}
	changes, known := []Change{}, map[string]int{}
	for _, c := range p.Changes {
		c.Diff = strings.TrimPrefix(hunkHeader.ReplaceAllString(strings.TrimPrefix(c.Diff, "--- live\n+++ desired\n"), "@@"), "@@\n")
		key := object.Digest(string(c.Action), c.Profile, c.Group, c.String(), c.Release, strconv.FormatBool(c.Held), c.Note, c.Diff)
		if i, found := known[key]; found {
			changes[i].Clusters, changes[i].TakesAlong = union(changes[i].Clusters, c.Clusters), append(changes[i].TakesAlong, c.TakesAlong...)
		} else {
			known[key], changes = len(changes), append(changes, c)
		}
	}
	for _, c := range changes {
		slices.SortStableFunc(c.TakesAlong, func(a, b Contents) int { return cmp.Compare(a.Cluster, b.Cluster) })
	}
	slices.SortStableFunc(changes, func(a, b Change) int {
		return cmp.Or(first(a.Action == configv1.ActionDelete, b.Action == configv1.ActionDelete),
			cmp.Compare(len(b.Clusters), len(a.Clusters)), slices.Compare(a.Clusters, b.Clusters), cmp.Compare(a.Profile, b.Profile),
			cmp.Compare(a.Release, b.Release), first(a.IsRelease(), b.IsRelease()), cmp.Compare(a.String(), b.String()))
	})
	groups := map[string]string{}
	for _, c := range changes {
		if group, seen := groups[c.String()]; seen && group != c.Group {
			c.Group = "several"
		}
		groups[c.String()] = c.Group
	}
	for i := range changes {
		changes[i].NamesGroup = changes[i].Group != "" && groups[changes[i].String()] != changes[i].Group
	}
	p.Changes = changes

	order := func(a, b Probe) int {
		return cmp.Or(cmp.Compare(a.Profile, b.Profile), cmp.Compare(a.String(), b.String()), cmp.Compare(a.Expect, b.Expect), cmp.Compare(a.Change, b.Change))
	}
	var probes []Probe
	for _, probe := range slices.SortedFunc(slices.Values(p.Probes), order) {
		if last := len(probes) - 1; last >= 0 && order(probes[last], probe) == 0 {
			probes[last].Clusters = union(probes[last].Clusters, probe.Clusters)
		} else {
			probes = append(probes, probe)
		}
	}
	p.Probes = probes
	slices.SortFunc(p.Enforcing, func(a, b Enforcement) int {
		return cmp.Or(cmp.Compare(a.Policy.String(), b.Policy.String()), cmp.Compare(a.Cluster, b.Cluster))
	})
}

// first orders what is true before what is not.
func first(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// runs splits a list where same stops holding for neighbours.
func runs[T any](items []T, same func(a, b T) bool) (parts [][]T) {
	for i, item := range items {
		if i == 0 || !same(items[i-1], item) {
			parts = append(parts, nil)
		}
		parts[len(parts)-1] = append(parts[len(parts)-1], item)
	}
	return parts
}
