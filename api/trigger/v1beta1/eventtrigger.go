package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
)

// AddToScheme registers this package's kinds.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(libv1.GroupVersion, &EventTrigger{}, &EventTriggerList{})
	metav1.AddToGroupVersion(s, libv1.GroupVersion)
	return nil
}

// EventTrigger turns the objects that an EventSource selects into ClusterProfiles.
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="EventSource",type=string,JSONPath=".spec.eventSourceName"
// +kubebuilder:printcolumn:name="Profiles",type=string,JSONPath=".status.readyProfiles"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=".status.conditions[?(@.type=='Ready')].status"
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=".status.conditions[?(@.type=='Ready')].reason"
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=".status.conditions[?(@.type=='Ready')].message"
type EventTrigger struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec EventTriggerSpec `json:"spec"`
	// +kubebuilder:default={observedGeneration:-1}
	Status EventTriggerStatus `json:"status,omitempty"`
}

// EventTriggerList is a list of EventTriggers.
// +kubebuilder:object:root=true
type EventTriggerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []EventTrigger `json:"items"`
}

// EventTriggerSpec says where to look, and what to deploy for what is found.
// +kubebuilder:validation:XValidation:rule="(has(self.oneForEvent) && self.oneForEvent) == (has(oldSelf.oneForEvent) && oldSelf.oneForEvent)",message="oneForEvent cannot be changed; create another EventTrigger"
type EventTriggerSpec struct {
	// SourceClusterSelector picks the clusters to watch. An empty selector picks none.
	SourceClusterSelector metav1.LabelSelector `json:"sourceClusterSelector"`
	// ClusterSetRefs names ClusterSets whose picks are watched as well.
	ClusterSetRefs []string `json:"clusterSetRefs,omitempty"`
	// EventSourceName is a template over the source cluster.
	EventSourceName string `json:"eventSourceName"`
	// OneForEvent makes a profile for each object, and not one for each source cluster.
	OneForEvent bool `json:"oneForEvent,omitempty"`
	// DestinationClusterSelector picks the clusters to deploy to. The default is the source cluster.
	DestinationClusterSelector metav1.LabelSelector `json:"destinationClusterSelector,omitzero,omitempty"`
	// DestinationCluster names one cluster to deploy to. Its fields take event data.
	DestinationCluster *corev1.ObjectReference `json:"destinationCluster,omitempty"`
	// ProfileNameFormat names the generated profile from event data.
	ProfileNameFormat string `json:"profileNameFormat,omitempty"`
	// ConfigMapGenerator renders ConfigMaps into the hub's namespace.
	ConfigMapGenerator []Generator `json:"configMapGenerator,omitempty"`
	// SecretGenerator renders Secrets into the hub's namespace.
	SecretGenerator []Generator `json:"secretGenerator,omitempty"`
	// CloudEventAction is a template that gives Create or Delete for each CloudEvent, with oneForEvent.
	// +kubebuilder:default=Create
	CloudEventAction string `json:"cloudEventAction,omitempty"`

	// PolicyRefs take event data in their names, and in the content of instantiated sources.
	PolicyRefs []configv1.PolicyRef `json:"policyRefs,omitempty"`
	// HelmCharts take event data in the repository, chart, release, values and valuesFrom.
	HelmCharts []configv1.HelmChart `json:"helmCharts,omitempty"`
	// TemplateResourceRefs take event data in their names.
	// +listType=map
	// +listMapKey=identifier
	TemplateResourceRefs []configv1.TemplateResourceRef `json:"templateResourceRefs,omitempty"`
	// PatchesFrom take event data as policyRefs do.
	PatchesFrom []configv1.ValueFrom `json:"patchesFrom,omitempty"`
	// KustomizationRefs take event data in their names, paths, values and valuesFrom.
	KustomizationRefs []configv1.KustomizationRef `json:"kustomizationRefs,omitempty"`

	// SyncMode and the fields that follow are those of a ClusterProfile, and are copied as they are.
	// +kubebuilder:default=Continuous
	SyncMode configv1.SyncMode `json:"syncMode,omitempty"`
	// +kubebuilder:default=WithdrawPolicies
	StopMatchingBehavior configv1.StopMatchingBehavior `json:"stopMatchingBehavior,omitempty"`
	// +kubebuilder:default=100
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=2147483647
	Tier int32 `json:"tier,omitempty"`
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern="^((100|[0-9]{1,2})%|[0-9]+)$"
	MaxUpdate          *intstr.IntOrString    `json:"maxUpdate,omitempty"`
	ContinueOnConflict bool                   `json:"continueOnConflict,omitempty"`
	Reloader           bool                   `json:"reloader,omitempty"`
	DependsOn          []string               `json:"dependsOn,omitempty"`
	Patches            []libv1.Patch          `json:"patches,omitempty"`
	DriftExclusions    []libv1.DriftExclusion `json:"driftExclusions,omitempty"`
	PreDeployChecks    []configv1.Check       `json:"preDeployChecks,omitempty"`
	ValidateHealths    []configv1.Check       `json:"validateHealths,omitempty"`
	PreDeleteChecks    []configv1.Check       `json:"preDeleteChecks,omitempty"`
	PostDeleteChecks   []configv1.Check       `json:"postDeleteChecks,omitempty"`
	ExtraLabels        map[string]string      `json:"extraLabels,omitempty"`
	ExtraAnnotations   map[string]string      `json:"extraAnnotations,omitempty"`
}

// Generator names an object of the hub whose values are rendered with event data.
type Generator struct {
	// Name takes event data.
	Name string `json:"name"`
	// Namespace takes event data. The default is the source cluster's.
	Namespace string `json:"namespace,omitempty"`
	// NameFormat names the result from event data.
	NameFormat string `json:"nameFormat"`
	// Optional skips an absent object.
	Optional bool `json:"optional,omitempty"`
}

// EventTriggerStatus sums up the source clusters and the generated profiles.
type EventTriggerStatus struct {
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// MatchingClusters are the source clusters.
	MatchingClusters []corev1.ObjectReference `json:"matchingClusters,omitempty"`
	// DestinationMatchingClusterRefs are the clusters that the generated profiles target.
	DestinationMatchingClusterRefs []corev1.ObjectReference `json:"destinationMatchingClusterRefs,omitempty"`
	// ClusterInfo says for each source cluster whether its objects have become profiles.
	ClusterInfo []libv1.ClusterInfo `json:"clusterInfo,omitempty"`
	// ReadyProfiles is "<ready>/<generated>".
	ReadyProfiles string `json:"readyProfiles,omitempty"`
}
