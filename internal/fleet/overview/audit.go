package overview

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/problem"
)

// Audit is a cluster with its results.
type Audit struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	edictv1.ComplianceStatus
	// Exempt is set if its annotation turns compliance off.
	Exempt bool `json:"-"`
}

// Unaudited is a cluster without results, for that reason.
func Unaudited(c *libv1.SveltosCluster, why string) Audit {
	a := Audit{Namespace: c.Namespace, Name: c.Name, Exempt: c.Annotations[edictv1.ComplianceAnnotation] == "false"}
	a.State, a.Message = edictv1.ComplianceNoData, why
	return a
}

// Audits gives the stored results of some clusters, in their order, as the fleet's view has them. outage may be nil.
func Audits(clusters []libv1.SveltosCluster, reports []edictv1.ComplianceReport, outage *Outage) []Audit {
	snapshot := Snapshot{Outage: outage}
	for i := range clusters {
		snapshot.Objects = append(snapshot.Objects, &clusters[i])
	}
	for i := range reports {
		snapshot.Objects = append(snapshot.Objects, &reports[i])
	}
	fleet, audits := Build(snapshot, Scope{}), make([]Audit, len(clusters))
	for i := range clusters {
		audits[i] = Unaudited(&clusters[i], "")
		audits[i].ComplianceStatus = fleet.registered[client.ObjectKeyFromObject(&clusters[i]).String()].Compliance
	}
	return audits
}

// complianceOf is what a report says of its cluster now. It does not wait for a hub to mark the report of a lost cluster.
func complianceOf(cluster *Cluster, report *edictv1.ComplianceReport, outage *Outage) (status edictv1.ComplianceStatus, trend []edictv1.TrendPoint) {
	if report == nil || !isAbout(report, cluster.Registration) {
		status.State, status.Message = edictv1.ComplianceNoData, "no ComplianceReport of it is in view; is edict hub running?"
		return status, nil
	}
	switch status = report.Status; {
	case outage != nil && status.State != edictv1.ComplianceNoData:
		status.State, status.Message, status.ChangedAt = edictv1.ComplianceStale, outage.Message, metav1.NewTime(outage.Since)
	case cluster.Connection.State == Unreachable && status.Totals != nil && status.State != edictv1.ComplianceStale:
		status.State, status.Message, status.ChangedAt = edictv1.ComplianceStale, cluster.Connection.Message, *cmp.Or(cluster.Registration.Status.LastSeenTime, &status.ChangedAt)
	}
	return status, report.Trend
}

// isAbout keeps the results of an earlier cluster of the same name from counting.
func isAbout(report *edictv1.ComplianceReport, registration *libv1.SveltosCluster) bool {
	var owner metav1.OwnerReference
	if len(report.OwnerReferences) > 0 {
		owner = report.OwnerReferences[0]
	}
	return registration != nil && owner.UID == registration.UID
}

// Fails tells whether the cluster needs attention. One without data does not pass.
func (c Audit) Fails() bool { return c.State != edictv1.Compliant && !c.Exempt }

// StateOf is a policy's state in the cluster, where it may have no result.
func (c Audit) StateOf(result *edictv1.PolicyCompliance) edictv1.ComplianceState {
	switch {
	case c.State == edictv1.ComplianceStale:
		return c.State
	case result == nil:
		return edictv1.ComplianceNoData
	}
	return result.State
}

// isPolicy also takes a name without its namespace, or without a constraint's kind.
func isPolicy(name, wanted string) bool { return name == wanted || strings.HasSuffix(name, "/"+wanted) }

// PolicyNames gives those that have results, in order.
func PolicyNames(clusters []Audit) []string {
	names := map[string]bool{}
	for _, c := range clusters {
		for _, policy := range c.Policies {
			names[policy.Name] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// Narrow makes each cluster's state and totals those of the wanted policies alone.
func Narrow(clusters []Audit, wanted []string) error {
	if len(wanted) == 0 {
		return nil
	}
	known := PolicyNames(clusters)
	for _, policy := range wanted {
		if len(known) > 0 && !slices.ContainsFunc(known, func(name string) bool { return isPolicy(name, policy) }) {
			return fmt.Errorf("these clusters report no policy %q; they report: %s", policy, problem.Join(known, 12))
		}
	}
	for i := range clusters {
		if c := &clusters[i]; len(c.Policies) > 0 {
			c.narrow(wanted)
		}
	}
	return nil
}

func (c *Audit) narrow(wanted []string) {
	c.Policies = slices.DeleteFunc(c.Policies, func(p edictv1.PolicyCompliance) bool {
		return !slices.ContainsFunc(wanted, func(policy string) bool { return isPolicy(p.Name, policy) })
	})
	missing := slices.DeleteFunc(slices.Clone(wanted), func(policy string) bool {
		return slices.ContainsFunc(c.Policies, func(p edictv1.PolicyCompliance) bool { return isPolicy(p.Name, policy) })
	})
	seen, sum := map[edictv1.ComplianceState]bool{edictv1.ComplianceNoData: len(missing) > 0}, edictv1.ResultCounts{}
	for _, p := range c.Policies {
		seen[p.State] = true
		sum = edictv1.ResultCounts{Pass: sum.Pass + p.Pass, Fail: sum.Fail + p.Fail, Warn: sum.Warn + p.Warn, Error: sum.Error + p.Error, Skip: sum.Skip + p.Skip}
	}
	if c.Totals = &sum; len(c.Policies) == 0 {
		c.Totals = nil
	}
	if len(missing) == 0 {
		c.OmittedPolicies = 0
	} else if c.Message == "" {
		c.Message = "no results for " + strings.Join(missing, ", ")
	}
	switch {
	case c.State == edictv1.ComplianceStale:
	case seen[edictv1.Violating]:
		c.State = edictv1.Violating
	case seen[edictv1.ComplianceIncomplete], seen[edictv1.Compliant] && seen[edictv1.ComplianceNoData]:
		c.State = edictv1.ComplianceIncomplete
	case seen[edictv1.Compliant]:
		c.State = edictv1.Compliant
	default:
		c.State = edictv1.ComplianceNoData
	}
}
