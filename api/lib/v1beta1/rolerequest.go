package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Names that belong to RoleRequests.
const (
	RoleRequestKind      = "RoleRequest"
	RoleRequestFinalizer = "rolerequestfinalizer.projectsveltos.io"
	// RoleRequestLabel is "ok" on each role and binding that is granted.
	RoleRequestLabel = "projectsveltos.io/role-request"
	// RoleRequestsAnnotation names the RoleRequests that grant it, with commas between.
	RoleRequestsAnnotation = "edict.dev/role-requests"
)

// RoleRequest gives a tenant, which is a ServiceAccount of the management cluster, roles in the clusters that it selects.
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Namespace",type=string,JSONPath=".spec.serviceAccountNamespace"
// +kubebuilder:printcolumn:name="Account",type=string,JSONPath=".spec.serviceAccountName"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=".status.conditions[?(@.type=='Ready')].status"
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=".status.conditions[?(@.type=='Ready')].reason"
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=".status.conditions[?(@.type=='Ready')].message"
type RoleRequest struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec RoleRequestSpec `json:"spec,omitempty"`
	// +kubebuilder:default={observedGeneration:-1}
	Status RoleRequestStatus `json:"status,omitempty"`
}

// RoleRequestList is a list of RoleRequests.
// +kubebuilder:object:root=true
type RoleRequestList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []RoleRequest `json:"items"`
}

// RoleRequestSpec says who gets which roles, and where.
type RoleRequestSpec struct {
	// ClusterSelector matches no cluster if it is empty.
	ClusterSelector metav1.LabelSelector `json:"clusterSelector,omitempty"`
	// RoleRefs hold Roles and ClusterRoles. Their content is no template.
	RoleRefs []RoleRef `json:"roleRefs,omitempty"`
	// ExpirationSeconds bounds the life of a tenant's token. The hub impersonates the tenant, and issues none.
	ExpirationSeconds       *int64 `json:"expirationSeconds,omitempty"`
	ServiceAccountName      string `json:"serviceAccountName"`
	ServiceAccountNamespace string `json:"serviceAccountNamespace"`
}

// RoleRef is a source on the management cluster. Its names are templates, and an empty namespace is the cluster's.
type RoleRef struct {
	// +kubebuilder:validation:Enum=ConfigMap;Secret
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
}

// RoleRequestStatus is where the grant stands.
type RoleRequestStatus struct {
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// +listType=map
	// +listMapKey=type
	Conditions       []metav1.Condition       `json:"conditions,omitempty"`
	MatchingClusters []corev1.ObjectReference `json:"matchingClusters,omitempty"`
	// ClusterInfo has each cluster that matches, or that has yet to lose the grant.
	ClusterInfo []ClusterInfo `json:"clusterInfo,omitempty"`
}
