package compliance

import (
	"cmp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/policyengine"
	"github.com/edict/edict/internal/problem"
)

// Forecast is what a cluster's reports say of a policy that is to enforce.
type Forecast struct {
	// State is NoData if the cluster's reports say nothing of the policy.
	State      edictv1.ComplianceState `json:"state"`
	Note       string                  `json:"note,omitempty"`
	Violations []edictv1.Violation     `json:"violations,omitempty"`
	// OldestResultAt is absent if the engine dates no result.
	OldestResultAt *metav1.Time `json:"oldestResultAt,omitempty"`
}

// Foresee finds, in the sum of a cluster's reports, what the policy would now refuse.
func Foresee(t *policyengine.Tightening, sum edictv1.ComplianceSummary) Forecast {
	e := Forecast{State: edictv1.ComplianceNoData}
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
		if gaps = append(gaps, Caveats(reported)...); reported.State == edictv1.ComplianceNoData {
			continue
		}
		if reported.Scanned == nil && reported.State == edictv1.ComplianceIncomplete && len(sum.UnreadKinds) > 0 {
			gaps = append(gaps, Remark(&sum))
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
