package overview

import (
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
)

// Drift is one change by hand, with its outcome.
type Drift struct {
	*edictv1.DriftRecord
	// ClusterID is <namespace>/<name>.
	ClusterID string
}

// Drifts has the latest first. It leaves out a record whose drift a later one tells to its end.
func (f *Fleet) Drifts() (all []Drift) {
	for _, record := range f.Drift {
		if outcome := record.Status.Outcome; outcome != edictv1.OutcomeRepaired && outcome != edictv1.OutcomeSuperseded {
			all = append(all, Drift{record, record.Namespace + "/" + record.Spec.Cluster})
		}
	}
	return all
}

// Verdict is green for a drift that has been repaired.
func (d Drift) Verdict() Verdict {
	v := Verdict{State: Warning, Reason: string(d.Spec.Action)}
	switch {
	case d.Status.Outcome != "":
		v.State, v.Reason = Idle, v.Reason+", then "+strings.ToLower(string(d.Status.Outcome))
	case d.Spec.Action == edictv1.ActionRepaired:
		v.State = Ready
	case d.Spec.Action == edictv1.ActionFailed:
		v.State = Failed
	}
	return v
}

// Object is the kind and the name of what has drifted.
func (d Drift) Object() string {
	return edictv1.ObjectName{Kind: d.Spec.Object.Kind, Namespace: d.Spec.Object.Namespace, Name: d.Spec.Object.Name}.String()
}

// Unwatched counts the deployments on which a change by hand would not be seen now.
func (f *Fleet) Unwatched() (n int) {
	for _, p := range f.Placements() {
		watched := meta.IsStatusConditionTrue(p.Status.Conditions, edictv1.ConditionDriftWatched) && p.Cluster.Connection.Green() && !p.Status.ReconciliationSuspended
		n += one(!watched)
	}
	return n
}
