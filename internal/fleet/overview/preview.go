package overview

import (
	"cmp"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
)

// Preview is what a profile in DryRun would do.
type Preview struct {
	*Profile
	// Changes have deletions first, then what would fail.
	Changes []*Change
	// Unchanged are the clusters whose current report has no change.
	Unchanged []*Cluster
	// Unknown are the placements whose report is missing, incomplete or out of date.
	Unknown []*Placement
}

// Change is one action, with every cluster in which it is the same.
type Change struct {
	Action configv1.ReportAction
	// Kind has its API group after a dot.
	Kind string
	// Name is [<namespace>/]<name>.
	Name string
	// Local is set for an object on the management cluster. Clusters are then those for which it is deployed.
	Local bool
	// Detail is a diff or a message.
	Detail   string
	Clusters []*Cluster
}

// Preview groups the profile's ClusterReports.
func (p *Profile) Preview() Preview {
	preview := Preview{Profile: p}
	type identity struct {
		action             configv1.ReportAction
		kind, name, detail string
		local              bool
	}
	known := map[identity]*Change{}
	for _, placement := range p.Placements {
		changed := false
		note := func(id identity) {
			if id.action == configv1.ActionNone {
				return
			}
			if changed = true; known[id] == nil {
				known[id] = &Change{Action: id.action, Kind: id.kind, Name: id.name, Detail: id.detail, Local: id.local}
				preview.Changes = append(preview.Changes, known[id])
			}
			if change := known[id]; !slices.Contains(change.Clusters, placement.Cluster) {
				change.Clusters = append(change.Clusters, placement.Cluster)
			}
		}
		report := cmp.Or(placement.Report, &configv1.ClusterReportStatus{})
		for _, r := range report.ReleaseReports {
			note(identity{r.Action, "Helm release", path.Join(r.ReleaseNamespace, r.ReleaseName) + " " + r.ChartVersion, r.Message, false})
		}
		for _, r := range slices.Concat(report.HelmResourceReports, report.ResourceReports, report.KustomizeResourceReports) {
			kind := schema.GroupKind{Group: r.Resource.Group, Kind: r.Resource.Kind}.String()
			note(identity{r.Action, kind, path.Join(r.Resource.Namespace, r.Resource.Name), r.Message, r.Resource.DeploymentType == configv1.DeploymentTypeLocal})
		}
		if report.Summary == "" || placement.Reason != edictv1.ReasonDryRun {
			preview.Unknown = append(preview.Unknown, placement)
		} else if !changed {
			preview.Unchanged = append(preview.Unchanged, placement.Cluster)
		}
	}
	urgency := func(c *Change) int {
		return slices.Index([]configv1.ReportAction{configv1.ActionConflict, configv1.ActionError, configv1.ActionDelete}, c.Action)
	}
	slices.SortStableFunc(preview.Changes, func(a, b *Change) int {
		return cmp.Or(cmp.Compare(urgency(b), urgency(a)), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	return preview
}

// DryRuns are the profiles that have a Preview.
func (f *Fleet) DryRuns() []*Profile {
	return slices.DeleteFunc(slices.Clone(f.Profiles), func(profile *Profile) bool { return profile.Mode != configv1.SyncModeDryRun })
}
