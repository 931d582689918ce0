package overview

import (
	"cmp"
	"maps"
	"slices"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/policyengine/compliance"
)

// Policy is one policy across the fleet.
type Policy struct {
	edictv1.PolicyID
	Severity string
	// Violations counts those of all clusters, the last known of stale ones included. Errors counts the checks that ended in one.
	Violations, Errors int64
	Evidence           compliance.Evidence
	results            map[*Cluster]*edictv1.PolicyCompliance
	// deployed is filled by AllPolicies alone.
	deployed map[*Cluster]deployedPolicy
}

// Result is one policy's results in one cluster. Without any, its state is NoData.
type Result struct {
	edictv1.PolicyCompliance
	Cluster *Cluster
}

type policySet map[edictv1.PolicyID]*Policy

func (s policySet) of(id edictv1.PolicyID) *Policy {
	if s[id] == nil {
		s[id] = &Policy{PolicyID: id, results: map[*Cluster]*edictv1.PolicyCompliance{}, deployed: map[*Cluster]deployedPolicy{}}
	}
	return s[id]
}

func (s policySet) sorted() []*Policy {
	return slices.SortedFunc(maps.Values(s), func(a, b *Policy) int {
		return cmp.Or(cmp.Compare(b.Violations, a.Violations), cmp.Compare(b.Errors, a.Errors), Natural(a.Name, b.Name), cmp.Compare(a.Source, b.Source))
	})
}

func reported(clusters ...*Cluster) policySet {
	known := policySet{}
	for _, cluster := range clusters {
		for i := range cluster.Compliance.Policies {
			result := &cluster.Compliance.Policies[i]
			policy := known.of(result.ID())
			policy.results[cluster], policy.Severity = result, cmp.Or(policy.Severity, result.Severity)
			policy.Violations, policy.Errors = policy.Violations+result.DistinctViolations(), policy.Errors+result.Error
			policy.Evidence.Add(result)
		}
	}
	return known
}

// Policies are those that have results, with the most violations first.
func (f *Fleet) Policies() []*Policy { return reported(f.Clusters...).sorted() }

// Results has the worst first.
func (c *Cluster) Results() (results []Result) {
	for _, policy := range reported(c).sorted() {
		results = append(results, policy.In(c))
	}
	return results
}

// In gives the policy's results in a cluster.
func (p *Policy) In(cluster *Cluster) Result {
	result := Result{Cluster: cluster}
	if known := p.results[cluster]; known == nil {
		result.Source, result.Name, result.State = p.Source, p.Name, edictv1.ComplianceNoData
	} else if result.PolicyCompliance = *known; cluster.Compliance.State == edictv1.ComplianceStale {
		result.State = edictv1.ComplianceStale
	}
	return result
}

// Reported tells whether any cluster has judged anything by it. Without that, no violations means nothing.
func (p *Policy) Reported() bool {
	for _, result := range p.results {
		if result.State == edictv1.Compliant || result.Error+result.ResultCounts.Violations() > 0 {
			return true
		}
	}
	return false
}

// StaleIn counts the clusters whose results are the last known.
func (p *Policy) StaleIn() (n int) {
	for cluster := range p.results {
		n += one(cluster.Compliance.State == edictv1.ComplianceStale)
	}
	return n
}

// Count is the number of violations.
func (r Result) Count() int64 { return r.DistinctViolations() }

// Violation is one that a report lists, with the group of its namespace.
type Violation struct {
	edictv1.Violation
	Cluster *Cluster
	Group   string
}

// Group is the listed results of the namespaces that share a label's value.
type Group struct {
	Value              string
	Violations, Errors int
}

// Listed gives the policy's violations and errors in some clusters, and their counts by a label of their namespaces.
func (p *Policy) Listed(clusters []*Cluster, label string) (all []Violation, groups []*Group) {
	known := map[string]*Group{}
	for _, cluster := range clusters {
		for _, v := range p.In(cluster).Violations {
			value := compliance.LabelOf(cluster.Compliance.Namespaces, v, label)
			known[value] = cmp.Or(known[value], &Group{Value: value})
			known[value].Violations += one(v.Result != edictv1.ResultError)
			known[value].Errors += one(v.Result == edictv1.ResultError)
			all = append(all, Violation{v, cluster, value})
		}
	}
	slices.SortStableFunc(all, func(a, b Violation) int { return CompareGroups(a.Group, b.Group) })
	return all, slices.SortedFunc(maps.Values(known), func(a, b *Group) int { return CompareGroups(a.Value, b.Value) })
}

// CompareGroups puts the values of a label in order, with the groups that have none last.
func CompareGroups(a, b string) int {
	last := map[string]int{compliance.NoLabel: 1, compliance.UnknownLabels: 2}
	return cmp.Or(last[a]-last[b], Natural(a, b))
}

// Blind groups the clusters whose results are missing, stale, partial or cut.
func (f *Fleet) Blind() (causes []Cause) {
	for _, cluster := range f.Clusters {
		var message string
		switch report := cluster.Compliance; {
		case report.State == edictv1.ComplianceNoData:
			message = "No data: " + report.Message
		case report.State == edictv1.ComplianceStale:
			message = "Stale: " + report.Message
		case report.OmittedPolicies > 0:
			message = "The report is full, and leaves out the policies with the fewest violations"
		case report.Message != "":
			message = "Partial: " + report.Message
		case slices.ContainsFunc(report.Policies, func(p edictv1.PolicyCompliance) bool { return p.Scanned != nil && !*p.Scanned }):
			message = "Partial: some policies have not scanned the objects that already exist; each policy's page says why"
		default:
			continue
		}
		i := slices.IndexFunc(causes, func(c Cause) bool { return c.Message == message })
		if i < 0 {
			i, causes = len(causes), append(causes, Cause{Message: message})
		}
		causes[i].Clusters = append(causes[i].Clusters, cluster)
	}
	return causes
}

// Judged tells whether any engine has the policy in its reports, if only to say that it has not scanned.
func (p *Policy) Judged() bool { return len(p.results) > 0 }
