package v1beta1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ClusterConfiguration lists what the profiles have deployed for one cluster. The hub writes it.
// It has no status subresource, so that a change costs one write.
// +kubebuilder:object:root=true
type ClusterConfiguration struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Status ClusterConfigurationStatus `json:"status,omitempty"`
}

// ClusterConfigurationStatus holds the profiles in order of name.
type ClusterConfigurationStatus struct {
	ClusterProfileResources []ClusterProfileResources `json:"clusterProfileResources,omitempty"`
	ProfileResources        []ProfileResources        `json:"profileResources,omitempty"`
	// OmittedResources counts the objects that did not fit. The ClusterSummaries list them all.
	OmittedResources int `json:"omittedResources,omitempty"`
}

// ClusterProfileResources is what one ClusterProfile has deployed.
type ClusterProfileResources struct {
	ClusterProfileName string            `json:"clusterProfileName"`
	Features           []DeployedFeature `json:"Features,omitempty"`
}

// ProfileResources is what one Profile has deployed.
type ProfileResources struct {
	ProfileName string            `json:"profileName"`
	Features    []DeployedFeature `json:"Features,omitempty"`
}

// DeployedFeature is what one of a profile's content lists has deployed.
type DeployedFeature struct {
	FeatureID FeatureID          `json:"featureID"`
	Resources []DeployedResource `json:"resources,omitempty"`
	Charts    []DeployedChart    `json:"charts,omitempty"`
}

// DeployedResource is one object.
type DeployedResource struct {
	Group          string         `json:"group"`
	Version        string         `json:"version"`
	Kind           string         `json:"kind"`
	Namespace      string         `json:"namespace,omitempty"`
	Name           string         `json:"name"`
	DeploymentType DeploymentType `json:"deploymentType,omitempty"`
	// LastAppliedTime is that of the feature.
	LastAppliedTime *metav1.Time `json:"lastAppliedTime,omitempty"`
}

// DeployedChart is one Helm release.
type DeployedChart struct {
	RepoURL     string `json:"repoURL"`
	ReleaseName string `json:"releaseName"`
	Namespace   string `json:"namespace,omitempty"`
	// ChartVersion and AppVersion are those of the installed chart.
	ChartVersion string `json:"chartVersion"`
	AppVersion   string `json:"appVersion,omitempty"`
	// LastAppliedTime is that of the feature.
	LastAppliedTime *metav1.Time `json:"lastAppliedTime,omitempty"`
}

// ClusterConfigurationList is a list of ClusterConfigurations.
// +kubebuilder:object:root=true
type ClusterConfigurationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ClusterConfiguration `json:"items"`
}
