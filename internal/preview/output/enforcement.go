package output

import (
	"cmp"
	"strings"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/policyengine"
	"github.com/edict/edict/internal/policyengine/compliance"
	"github.com/edict/edict/internal/problem"
)

// Tightened names the object that changes.
func Tightened(t *policyengine.Tightening) Name {
	kind := t.Policy.GroupVersionKind()
	return Name{Group: kind.Group, Kind: kind.Kind, Namespace: t.Policy.GetNamespace(), Name: t.Policy.GetName()}
}

// Judge finds, in the sum of a cluster's reports, what the policy would now refuse.
func Judge(t *policyengine.Tightening, cluster string, sum edictv1.ComplianceSummary) Enforcement {
	e := Enforcement{Policy: Tightened(t), Cluster: cluster, State: edictv1.ComplianceNoData}
	source, name := policyengine.ReportedAs(t.Policy)
	var (
		unjudged int64
		gaps     []string
	)
	for _, reported := range sum.Policies {
		// An engine may name no source.
		if reported.Name != name || cmp.Or(reported.Source, source) != source {
			continue
		}
		if gaps = append(gaps, compliance.Caveats(reported)...); reported.State == edictv1.ComplianceNoData {
			continue
		}
		if reported.Scanned == nil && reported.State == edictv1.ComplianceIncomplete && len(sum.UnreadKinds) > 0 {
			gaps = append(gaps, compliance.Remark(&sum))
		}
		e.State, e.OldestResultAt, unjudged = edictv1.Compliant, reported.OldestResultAt, unjudged+reported.OmittedViolations
		for _, v := range reported.Violations {
			switch {
			case !t.Refuses(v.Rule, v.Namespace):
			case v.Result == edictv1.ResultError:
				unjudged += v.Results()
			default:
				e.Violations = append(e.Violations, v)
			}
		}
	}
	if unjudged > 0 {
		gaps = append(gaps, "the reports count "+problem.Count(int(unjudged), "more result")+" that the engine did not list, or could not judge")
	}
	switch e.Note = strings.Join(gaps, "; "); {
	case e.Violations != nil:
		e.State = edictv1.Violating
	case e.State == edictv1.ComplianceNoData:
		e.Note = cmp.Or(e.Note, "no report there mentions the policy")
	case gaps != nil:
		e.State = edictv1.ComplianceIncomplete
	}
	return e
}
