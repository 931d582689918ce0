package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	libv1 "github.com/edict/edict/api/lib/v1beta1"
)

// Names that go with a ClusterPromotion.
const (
	ClusterPromotionKind      = "ClusterPromotion"
	ClusterPromotionFinalizer = "config.projectsveltos.io/clusterpromotion"
	// PromotionLabel and StageAnnotation say whose a generated ClusterProfile is.
	PromotionLabel  = "config.projectsveltos.io/promotionname"
	StageAnnotation = "config.projectsveltos.io/stagename"
	// VerificationLabel marks the ClusterProfile of a preHealthCheckDeployment.
	VerificationLabel = "config.projectsveltos.io/promotion-verification"
	// PromotedAnnotation on a stage's ClusterProfile holds the content that was let into the stage. No other is deployed.
	PromotedAnnotation = "edict.dev/promoted"
)

// Reasons of a ClusterPromotion's Ready condition, beside those of its profiles.
const (
	ReasonDelayed          = "Delayed"
	ReasonVerifying        = "Verifying"
	ReasonAwaitingApproval = "AwaitingApproval"
	ReasonWindowClosed     = "WindowClosed"
)

// ClusterPromotion takes each change of a profile's content through stages of clusters, one after another.
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Stage",type=string,JSONPath=".status.currentStageName"
// +kubebuilder:printcolumn:name="Passed",type=string,JSONPath=".status.passedStages"
// +kubebuilder:printcolumn:name="Content",type=string,JSONPath=".status.content"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=".status.conditions[?(@.type=='Ready')].status"
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=".status.conditions[?(@.type=='Ready')].reason"
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=".status.conditions[?(@.type=='Ready')].message"
type ClusterPromotion struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ClusterPromotionSpec `json:"spec"`
	// +kubebuilder:default={observedGeneration:-1}
	Status ClusterPromotionStatus `json:"status,omitempty"`
}

// ClusterPromotionSpec says what to deploy, and in which order.
type ClusterPromotionSpec struct {
	// ProfileSpec is that of a ClusterProfile. The stages choose the clusters, so it takes no clusterSelector, clusterRefs or setRefs.
	// +kubebuilder:default={}
	ProfileSpec Spec `json:"profileSpec,omitempty"`
	// Stages each get the ClusterProfile <promotion>-<stage>.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MinItems=1
	Stages []Stage `json:"stages"`
	// PreserveClusterProfilesOnDelete keeps the stages' profiles when the promotion is deleted.
	PreserveClusterProfilesOnDelete bool `json:"preserveClusterProfilesOnDelete,omitempty"`
}

// Stage is a group of clusters that take a change together.
type Stage struct {
	Name string `json:"name"`
	// ClusterSelector picks clusters by label. A stage with none does not pass.
	ClusterSelector metav1.LabelSelector `json:"clusterSelector,omitempty"`
	// Trigger guards leaving the stage. Without one it is left as soon as it is Ready.
	Trigger *Trigger `json:"trigger,omitempty"`
}

// Trigger is what a stage that is Ready still has to pass.
// +kubebuilder:validation:XValidation:rule="has(self.auto) != has(self.manual)",message="a trigger holds exactly one of auto and manual"
type Trigger struct {
	Auto   *AutoTrigger   `json:"auto,omitempty"`
	Manual *ManualTrigger `json:"manual,omitempty"`
}

// TriggerSteps are those of both kinds of trigger.
type TriggerSteps struct {
	// Delay counts from when the stage was first Ready with the content.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern="^(0|([0-9]{1,5}([.][0-9]+)?h|[0-9]{1,7}([.][0-9]+)?(ns|us|µs|ms|s|m)){1,6})$"
	Delay *metav1.Duration `json:"delay,omitempty"`
	// PreHealthCheckDeployment is deployed to the stage after the delay, and withdrawn when the stage is left.
	PreHealthCheckDeployment []PolicyRef `json:"preHealthCheckDeployment,omitempty"`
	// PostDelayHealthChecks must then pass on each of the stage's clusters.
	PostDelayHealthChecks []Check `json:"postDelayHealthChecks,omitempty"`
}

// AutoTrigger needs no person.
type AutoTrigger struct {
	TriggerSteps `json:",inline"`
	// PromotionWindow is when the next stage may be entered, as two cron schedules in UTC.
	PromotionWindow *libv1.ActiveWindow `json:"promotionWindow,omitempty"`
}

// ManualTrigger ends with an approval.
type ManualTrigger struct {
	TriggerSteps `json:",inline"`
	// Approved approves the content that is being promoted when it is set, and no later one.
	Approved *bool `json:"approved,omitempty"`
	// AutomaticReset has the hub remove approved once it has been used.
	// +kubebuilder:default=true
	AutomaticReset *bool `json:"automaticReset,omitempty"`
}

// ClusterPromotionStatus says how far the present content has come. The hub decides nothing by it.
type ClusterPromotionStatus struct {
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Content identifies what is being promoted. An approval names it.
	Content string `json:"content,omitempty"`
	// CurrentStageName stays on the last stage when all have passed.
	CurrentStageName string `json:"currentStageName,omitempty"`
	// PassedStages is "<passed>/<stages>".
	PassedStages string `json:"passedStages,omitempty"`
	// LastPromotionTime is when the current stage was entered.
	LastPromotionTime *metav1.Time `json:"lastPromotionTime,omitempty"`
	// ProfileSpecHash and StagesHash are digests of profileSpec, and of the stages' names and selectors.
	ProfileSpecHash []byte `json:"profileSpecHash,omitempty"`
	StagesHash      []byte `json:"stagesHash,omitempty"`
	// Stages are those that the content has entered, up to the current one.
	Stages []StageStatus `json:"stages,omitempty"`
}

// StageStatus is one stage with the present content.
type StageStatus struct {
	Name                     string `json:"name"`
	CurrentStatusDescription string `json:"currentStatusDescription,omitempty"`
	// FailureMessage is set for a failure, and not for a wait.
	FailureMessage string `json:"failureMessage,omitempty"`
	// LastUpdateReconciledTime is when the stage was entered.
	LastUpdateReconciledTime *metav1.Time `json:"lastUpdateReconciledTime,omitempty"`
	// LastSuccessfulAppliedTime is when it was first Ready.
	LastSuccessfulAppliedTime *metav1.Time `json:"lastSuccessfulAppliedTime,omitempty"`
	// LastStatusCheckTime is when the description last changed.
	LastStatusCheckTime *metav1.Time `json:"lastStatusCheckTime,omitempty"`
}

// ClusterPromotionList is a list of ClusterPromotions.
// +kubebuilder:object:root=true
type ClusterPromotionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ClusterPromotion `json:"items"`
}
