package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	libv1 "github.com/edict/edict/api/lib/v1beta1"
)

// SyncMode decides what starts a deploy.
// +kubebuilder:validation:Enum=OneTime;Continuous;ContinuousWithDriftDetection;DryRun
type SyncMode string

// The sync modes.
const (
	SyncModeOneTime                      SyncMode = "OneTime"
	SyncModeContinuous                   SyncMode = "Continuous"
	SyncModeContinuousWithDriftDetection SyncMode = "ContinuousWithDriftDetection"
	SyncModeDryRun                       SyncMode = "DryRun"
)

// StopMatchingBehavior decides what happens when a cluster stops matching, or the profile is deleted.
// +kubebuilder:validation:Enum=WithdrawPolicies;LeavePolicies
type StopMatchingBehavior string

// The behaviours.
const (
	WithdrawPolicies StopMatchingBehavior = "WithdrawPolicies"
	LeavePolicies    StopMatchingBehavior = "LeavePolicies"
)

// DeploymentType tells whether objects go to the managed cluster or to the management cluster.
// +kubebuilder:validation:Enum=Local;Remote
type DeploymentType string

// The deployment types.
const (
	DeploymentTypeLocal  DeploymentType = "Local"
	DeploymentTypeRemote DeploymentType = "Remote"
)

// FeatureID names one of a profile's content lists.
// +kubebuilder:validation:Enum=Resources;Helm;Kustomize
type FeatureID string

// The features.
const (
	FeatureResources FeatureID = "Resources"
	FeatureHelm      FeatureID = "Helm"
	FeatureKustomize FeatureID = "Kustomize"
)

// Features lists them all, by name.
func Features() []FeatureID { return []FeatureID{FeatureHelm, FeatureKustomize, FeatureResources} }

// ObjectFeature is the feature of an object that is not a chart's.
func ObjectFeature(kustomized bool) FeatureID {
	if kustomized {
		return FeatureKustomize
	}
	return FeatureResources
}

// DefaultTier is the tier of a profile or reference that gives none.
const DefaultTier = 100

// Spec says which clusters get which content.
type Spec struct {
	// ClusterSelector picks clusters by label. An empty selector picks none.
	ClusterSelector metav1.LabelSelector `json:"clusterSelector,omitempty"`
	// ClusterRefs names clusters outright.
	ClusterRefs []corev1.ObjectReference `json:"clusterRefs,omitempty"`
	// +kubebuilder:default=Continuous
	SyncMode SyncMode `json:"syncMode,omitempty"`
	// +kubebuilder:default=WithdrawPolicies
	StopMatchingBehavior StopMatchingBehavior `json:"stopMatchingBehavior,omitempty"`
	// ContinueOnError goes on to later items after one has failed.
	ContinueOnError bool `json:"continueOnError,omitempty"`
	// ContinueOnConflict goes on to later items after one turns out to belong to another profile.
	ContinueOnConflict bool `json:"continueOnConflict,omitempty"`
	// TemplateResourceRefs makes objects of the management cluster visible to templates.
	// +listType=map
	// +listMapKey=identifier
	TemplateResourceRefs []TemplateResourceRef `json:"templateResourceRefs,omitempty"`
	// PolicyRefs lists sources of plain manifests.
	PolicyRefs []PolicyRef `json:"policyRefs,omitempty"`
	// HelmCharts lists releases, which are installed in this order.
	HelmCharts []HelmChart `json:"helmCharts,omitempty"`
	// Patches change the objects of charts and policyRefs alike.
	Patches []libv1.Patch `json:"patches,omitempty"`
	// PatchesFrom names sources whose values each hold a patch and a target. They follow patches.
	PatchesFrom []ValueFrom `json:"patchesFrom,omitempty"`
	// DriftExclusions names fields that are set on creation and left alone afterwards.
	DriftExclusions []libv1.DriftExclusion `json:"driftExclusions,omitempty"`

	// Tier decides between profiles that want the same object or release. The lower number wins.
	// +kubebuilder:default=100
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=2147483647
	Tier int32 `json:"tier,omitempty"`
	// SetRefs names ClusterSets, or Sets in a Profile, whose picks are added to the profile's clusters.
	SetRefs []string `json:"setRefs,omitempty"`
	// MaxUpdate is how many clusters, or what share of them, may take a change at a time.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern="^((100|[0-9]{1,2})%|[0-9]+)$"
	// +kubebuilder:validation:XValidation:rule="type(self) == string || (self >= 0 && self <= 2147483647)",message="maxUpdate must be a count or a percentage"
	MaxUpdate *intstr.IntOrString `json:"maxUpdate,omitempty"`
	// MaxConsecutiveFailures gives a feature up after that many failed tries in a row, until it changes.
	// +kubebuilder:validation:Minimum=0
	MaxConsecutiveFailures *int64 `json:"maxConsecutiveFailures,omitempty"`
	// Reloader restarts a deployed workload when a ConfigMap or Secret that it uses changes in the cluster.
	Reloader bool `json:"reloader,omitempty"`
	// DependsOn names profiles of the same kind that must be in place first. They are deployed to this profile's clusters too.
	DependsOn []string `json:"dependsOn,omitempty"`
	// KustomizationRefs lists kustomize builds.
	KustomizationRefs []KustomizationRef `json:"kustomizationRefs,omitempty"`
	// PreDeployChecks must pass before a change to their feature is deployed.
	PreDeployChecks []Check `json:"preDeployChecks,omitempty"`
	// ValidateHealths must pass before their feature counts as Provisioned.
	ValidateHealths []Check `json:"validateHealths,omitempty"`
	// PreDeleteChecks must pass before a withdrawal begins.
	PreDeleteChecks []Check `json:"preDeleteChecks,omitempty"`
	// PostDeleteChecks must pass before a withdrawal counts as finished.
	PostDeleteChecks []Check `json:"postDeleteChecks,omitempty"`
	// ExtraLabels are set on every deployed object, after the patches.
	ExtraLabels map[string]string `json:"extraLabels,omitempty"`
	// ExtraAnnotations are set on every deployed object, after the patches.
	ExtraAnnotations map[string]string `json:"extraAnnotations,omitempty"`
}

// Check is a gate on a feature.
type Check struct {
	Name         string              `json:"name"`
	FeatureID    FeatureID           `json:"featureID"`
	Group        string              `json:"group,omitempty"`
	Version      string              `json:"version,omitempty"`
	Kind         string              `json:"kind,omitempty"`
	Namespace    string              `json:"namespace,omitempty"`
	LabelFilters []libv1.LabelFilter `json:"labelFilters,omitempty"`
	Script       string              `json:"script,omitempty"`
	EvaluateCEL  []libv1.CELRule     `json:"evaluateCEL,omitempty"`

	MetricSource  *MetricSource `json:"metricSource,omitempty"`
	MetricQueries []MetricQuery `json:"metricQueries,omitempty"`
	JobCheck      *JobCheck     `json:"jobCheck,omitempty"`
}

// MetricSource is a Prometheus query endpoint.
type MetricSource struct {
	URL       string                  `json:"url"`
	Path      string                  `json:"path,omitempty"`
	SecretRef *corev1.SecretReference `json:"secretRef,omitempty"`
}

// MetricQuery is an instant PromQL query that gives one number.
type MetricQuery struct {
	Name  string `json:"name"`
	Query string `json:"query"`
}

// JobCheck runs a Job as a check.
type JobCheck struct {
	JobRef JobRef `json:"jobRef"`
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern="^(0|([0-9]{1,5}([.][0-9]+)?h|[0-9]{1,7}([.][0-9]+)?(ns|us|µs|ms|s|m)){1,6})$"
	Timeout *metav1.Duration `json:"timeout,omitempty"`
}

// JobRef names a ConfigMap or Secret that holds a Job.
type JobRef struct {
	Kind      string `json:"kind,omitempty"`
	Name      string `json:"name,omitempty"`
	Namespace string `json:"namespace,omitempty"`
}
