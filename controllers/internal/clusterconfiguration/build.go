package clusterconfiguration

import (
	"cmp"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/kube/object"
)

const (
	// resourceBytes keeps the object well within the API server's limit.
	resourceBytes = 1 << 20
	// resourceOverhead is the JSON of a resource beyond its names.
	resourceOverhead = 135
)

// build shares memory with its arguments. Where a summary does not tell what is deployed, earlier stands.
func build(cluster *libv1.SveltosCluster, summaries []configv1.ClusterSummary, earlier configv1.ClusterConfigurationStatus) (status configv1.ClusterConfigurationStatus) {
	before, now := map[string][]configv1.DeployedFeature{}, map[string][]configv1.DeployedFeature{}
	for _, p := range earlier.ClusterProfileResources {
		before[p.ClusterProfileName] = p.Features
	}
	for _, p := range earlier.ProfileResources {
		before[object.ProfileID(cluster.Namespace, p.ProfileName)] = p.Features
	}
	for i := range summaries {
		summary := &summaries[i]
		if id := selection.ProfileOf(summary); !selection.Gone(cluster, summary.Status.Inventory) {
			now[id] = features(&summary.Status, before[id])
		}
	}
	room := resourceBytes
	for _, id := range slices.Sorted(maps.Keys(now)) {
		for i := range now[id] {
			feature := &now[id][i]
			if full := slices.IndexFunc(feature.Resources, func(r configv1.DeployedResource) bool {
				room -= resourceOverhead + len(r.Group) + len(r.Version) + len(r.Kind) + len(r.Namespace) + len(r.Name)
				return room < 0
			}); full >= 0 {
				status.OmittedResources += len(feature.Resources) - full
				feature.Resources = feature.Resources[:full]
			}
		}
		switch name := object.ProfileName(id); {
		case len(now[id]) == 0:
		case name.Namespace == "":
			status.ClusterProfileResources = append(status.ClusterProfileResources, configv1.ClusterProfileResources{ClusterProfileName: name.Name, Features: now[id]})
		default:
			status.ProfileResources = append(status.ProfileResources, configv1.ProfileResources{ProfileName: name.Name, Features: now[id]})
		}
	}
	return status
}

func features(status *configv1.ClusterSummaryStatus, earlier []configv1.DeployedFeature) (all []configv1.DeployedFeature) {
	if status.Inventory == nil {
		return slices.Clone(earlier)
	}
	for _, id := range configv1.Features() {
		var state configv1.FeatureSummary
		if at := slices.IndexFunc(status.FeatureSummaries, func(f configv1.FeatureSummary) bool { return f.FeatureID == id }); at >= 0 {
			state = status.FeatureSummaries[at]
		}
		feature := configv1.DeployedFeature{FeatureID: id, Resources: resources(status.Inventory, id, state.LastAppliedTime)}
		if id == configv1.FeatureHelm {
			feature.Charts = charts(status, state, earlier)
		}
		if len(feature.Resources)+len(feature.Charts) > 0 {
			all = append(all, feature)
		}
	}
	return all
}

func resources(inventory *configv1.Inventory, id configv1.FeatureID, applied *metav1.Time) (all []configv1.DeployedResource) {
	for _, entry := range inventory.Objects {
		if entry.Digest == "" || configv1.ObjectFeature(entry.Kustomized) != id {
			continue
		}
		resource := configv1.DeployedResource{
			Group: entry.Group, Version: entry.Version, Kind: entry.Kind, Namespace: entry.Namespace, Name: entry.Name,
			DeploymentType: configv1.DeploymentTypeRemote, LastAppliedTime: applied,
		}
		if entry.Local {
			resource.DeploymentType = configv1.DeploymentTypeLocal
		}
		all = append(all, resource)
	}
	return all
}

// charts takes a release's version from the summary only once it is deployed, since the summary names the one that is wanted.
func charts(status *configv1.ClusterSummaryStatus, state configv1.FeatureSummary, earlier []configv1.DeployedFeature) (all []configv1.DeployedChart) {
	for _, entry := range status.Inventory.Releases {
		if entry.Digest == "" {
			continue
		}
		chart := configv1.DeployedChart{ReleaseName: entry.Name, Namespace: entry.Namespace}
		for _, feature := range earlier {
			for _, known := range feature.Charts {
				if known.ReleaseName == entry.Name && known.Namespace == entry.Namespace {
					chart = known
				}
			}
		}
		for _, wanted := range status.HelmReleaseSummaries {
			settled := !entry.Pending && wanted.Status == configv1.ReleaseManaging && wanted.FailureMessage == "" && state.Status != configv1.FeatureProvisioning
			if settled && wanted.ReleaseName == entry.Name && wanted.ReleaseNamespace == entry.Namespace {
				chart.RepoURL, chart.ChartVersion, chart.LastAppliedTime = wanted.RepoURL, wanted.ChartVersion, state.LastAppliedTime
			}
		}
		chart.ChartVersion, chart.AppVersion = cmp.Or(entry.ChartVersion, chart.ChartVersion), entry.AppVersion
		all = append(all, chart)
	}
	return all
}
