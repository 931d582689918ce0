package overview

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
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
			all = append(all, driftOf(record))
		}
	}
	return all
}

// DriftFilter narrows the records. Its zero value admits all.
type DriftFilter struct {
	// Profile may leave out a Profile's namespace.
	Profile string
	Since   time.Duration
	// Objects are each NAME, NAMESPACE/NAME or KIND/NAME.
	Objects []string
}

func (f DriftFilter) admits(d edictv1.Drift) bool {
	return (f.Profile == "" || d.Profile == f.Profile || strings.HasSuffix(d.Profile, "/"+f.Profile)) &&
		(f.Since == 0 || time.Since(d.DetectedAt.Time) <= f.Since) &&
		(len(f.Objects) == 0 || slices.ContainsFunc(f.Objects, func(wanted string) bool {
			return wanted == d.Object.Name || wanted == d.Object.Namespace+"/"+d.Object.Name || strings.EqualFold(wanted, d.Object.Kind+"/"+d.Object.Name)
		}))
}

// Recorded gives every record of some clusters that a filter admits, with the oldest first.
func Recorded(clusters []libv1.SveltosCluster, records []edictv1.DriftRecord, filter DriftFilter) (all []Drift) {
	picked := map[string]bool{}
	for i := range clusters {
		picked[client.ObjectKeyFromObject(&clusters[i]).String()] = true
	}
	for i := range records {
		if d := driftOf(&records[i]); picked[d.ClusterID] && filter.admits(d.Spec) {
			all = append(all, d)
		}
	}
	slices.SortStableFunc(all, func(a, b Drift) int { return a.Spec.DetectedAt.Compare(b.Spec.DetectedAt.Time) })
	return all
}

func driftOf(record *edictv1.DriftRecord) Drift {
	return Drift{record, record.Namespace + "/" + record.Spec.Cluster}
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
