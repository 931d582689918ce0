package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// InterventionKind is the kind of an Intervention.
const InterventionKind = "Intervention"

// InterventionAction is what an Intervention asks for.
// +kubebuilder:validation:Enum=Rollback;BreakGlass;Resume;Approve
type InterventionAction string

// The actions.
const (
	InterventionRollback   InterventionAction = "Rollback"
	InterventionBreakGlass InterventionAction = "BreakGlass"
	// InterventionResume only ends others.
	InterventionResume  InterventionAction = "Resume"
	InterventionApprove InterventionAction = "Approve"
)

// Intervention is a decision about one profile that does not come from Git. It lives in the namespace of the clusters
// that it concerns, apart from the profile and from any status, so that neither a GitOps tool nor a restore undoes it.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Action",type=string,JSONPath=".spec.action"
// +kubebuilder:printcolumn:name="Profile",type=string,JSONPath=".spec.profile"
// +kubebuilder:printcolumn:name="User",type=string,JSONPath=".spec.user"
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".spec.time"
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=".spec.reason"
type Intervention struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="an Intervention cannot be edited; end it with edict resume"
	Spec   InterventionSpec   `json:"spec"`
	Status InterventionStatus `json:"status,omitzero,omitempty"`
}

// InterventionSpec says what was decided, by whom and why.
// +kubebuilder:validation:XValidation:rule="(self.action == 'BreakGlass') == has(self.until)",message="until belongs to a BreakGlass, and each needs one"
// +kubebuilder:validation:XValidation:rule="(self.action == 'Approve') == has(self.approves)",message="approves belongs to an Approve, and each needs one"
type InterventionSpec struct {
	Action InterventionAction `json:"action"`
	// Profile is a ClusterProfile's name, or a Profile's <namespace>/<name>.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=317
	Profile string `json:"profile"`
	// Clusters are SveltosClusters of the Intervention's namespace.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=2000
	Clusters []InterventionTarget `json:"clusters"`
	// User is who asked. An admission policy holds it to the name that the API server has authenticated.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=1024
	User string `json:"user"`
	// +kubebuilder:validation:MaxLength=1024
	Reason string `json:"reason,omitempty"`
	// Time is when. It outlasts a restore, as the creation time does not.
	Time metav1.MicroTime `json:"time"`
	// Ends names the Interventions that this one ends on its clusters.
	// +kubebuilder:validation:MaxItems=2000
	// +kubebuilder:validation:items:MaxLength=253
	Ends []string `json:"ends,omitempty"`
	// Automatic is set on one that the hub has made.
	Automatic bool `json:"automatic,omitempty"`
	// RestoreSecrets has a Rollback put back the earlier values from Secrets too.
	RestoreSecrets bool `json:"restoreSecrets,omitempty"`
	// Until is the end of a BreakGlass.
	Until *metav1.Time `json:"until,omitempty"`
	// Audit has a BreakGlass switch the profile's policies to Audit, and open the webhooks of an engine that is dead.
	Audit bool `json:"audit,omitempty"`
	// Approves is the identifier of what is held.
	// +kubebuilder:validation:MaxLength=253
	Approves string `json:"approves,omitempty"`
}

// InterventionTarget is one cluster.
type InterventionTarget struct {
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
	// To is what a Rollback puts back, or what a BreakGlass switches to Audit.
	To Version `json:"to,omitzero,omitempty"`
	// From is what Git gave when the Rollback was made. A change to anything in which the two differ ends it.
	From Version `json:"from,omitzero,omitempty"`
	// Inputs stands for the profile and its sources at that time, so that nothing but an edit of those ends it.
	// +kubebuilder:validation:MaxLength=63
	Inputs string `json:"inputs,omitempty"`
}

// InterventionStatus is written once.
type InterventionStatus struct {
	// SeenAt is when the hub first saw it.
	SeenAt *metav1.Time `json:"seenAt,omitempty"`
	// Authenticated says that the API server then refused an Intervention in another user's name.
	Authenticated bool `json:"authenticated,omitempty"`
}

// InterventionList is a list of Interventions.
// +kubebuilder:object:root=true
type InterventionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Intervention `json:"items"`
}
