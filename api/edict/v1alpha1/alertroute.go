package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	libv1 "github.com/edict/edict/api/lib/v1beta1"
)

// AlertRouteKind is the kind of an AlertRoute.
const AlertRouteKind = "AlertRoute"

// ReasonDelivering is the Ready reason of an AlertRoute none of whose notifications fails.
const ReasonDelivering = "Delivering"

// AlertEvent is a class of alerts.
// +kubebuilder:validation:Enum=Drift;DeployFailed;ClusterUnreachable;WithdrawalHeld;Intervention;Denials;Expiry
type AlertEvent string

// The alert events.
const (
	// EventDrift covers drift, break-glass, and kinds that cannot be watched.
	EventDrift              AlertEvent = "Drift"
	EventDeployFailed       AlertEvent = "DeployFailed"
	EventClusterUnreachable AlertEvent = "ClusterUnreachable"
	EventWithdrawalHeld     AlertEvent = "WithdrawalHeld"
	// EventIntervention covers rollbacks, resumes, break-glass and approvals.
	EventIntervention AlertEvent = "Intervention"
	// EventDenials covers a rise in what admission refuses after a change.
	EventDenials AlertEvent = "Denials"
	// EventExpiry covers the objects that expire within a week.
	EventExpiry AlertEvent = "Expiry"
)

// AlertRoute sends alerts about some clusters to some receivers.
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=".status.conditions[?(@.type=='Ready')].status"
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=".status.conditions[?(@.type=='Ready')].reason"
// +kubebuilder:printcolumn:name="Firing",type=integer,JSONPath=".status.firing"
// +kubebuilder:printcolumn:name="Delivered",type=integer,JSONPath=".status.delivered"
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=".status.conditions[?(@.type=='Ready')].message"
type AlertRoute struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec AlertRouteSpec `json:"spec"`
	// +optional
	// +kubebuilder:default={observedGeneration:-1}
	Status AlertRouteStatus `json:"status,omitzero"`
}

// AlertRouteSpec says which alerts go where.
type AlertRouteSpec struct {
	// ClusterSelector picks SveltosClusters by label. Absent or empty, it picks every cluster.
	ClusterSelector *metav1.LabelSelector `json:"clusterSelector,omitempty"`
	// Events is absent for all of them.
	Events []AlertEvent `json:"events,omitempty"`
	// Notifications each get every alert.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=20
	Notifications []libv1.Notification `json:"notifications"`
}

// AlertRouteStatus shows how delivery goes. It is also what the hub remembers across a restart.
type AlertRouteStatus struct {
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Firing counts the alerts that have not ended.
	// +optional
	Firing int `json:"firing"`
	// Delivered counts the messages of all notifications.
	// +optional
	Delivered int64 `json:"delivered"`
	// +listType=map
	// +listMapKey=name
	Notifications []NotificationStatus `json:"notifications,omitempty"`
}

// DeliveryStatus is the state of one notification.
// +kubebuilder:validation:Enum=Idle;Delivered;FailedToDeliver
type DeliveryStatus string

// The delivery statuses.
const (
	// DeliveryIdle means that the Secret is in order, and nothing has been sent yet.
	DeliveryIdle      DeliveryStatus = "Idle"
	DeliveryDelivered DeliveryStatus = "Delivered"
	DeliveryFailed    DeliveryStatus = "FailedToDeliver"
)

// NotificationStatus is what one receiver has been told.
type NotificationStatus struct {
	Name           string                 `json:"name"`
	Type           libv1.NotificationType `json:"type"`
	Status         DeliveryStatus         `json:"status"`
	FailureMessage string                 `json:"failureMessage,omitempty"`
	// Delivered counts messages.
	Delivered        int64        `json:"delivered,omitempty"`
	LastDeliveryTime *metav1.Time `json:"lastDeliveryTime,omitempty"`
	// Alerts are those that the receiver has not yet been told the end of.
	Alerts []OpenAlert `json:"alerts,omitempty"`
	// OmittedAlerts counts those past the size limit of status, which a restart of the hub forgets.
	OmittedAlerts int           `json:"omittedAlerts,omitempty"`
	Drift         DriftPosition `json:"drift"`
	// DroppedDrifts counts, by <namespace>/<name> of the cluster, the DriftRecords that went before they could be sent. The next message tells the number.
	DroppedDrifts map[string]int `json:"droppedDrifts,omitempty"`
}

// OpenAlert is one lasting condition of a cluster, or of a profile on a cluster.
type OpenAlert struct {
	Alert string `json:"alert"`
	// Cluster is <namespace>/<name>. It is absent for a profile that reaches no cluster.
	Cluster string           `json:"cluster,omitempty"`
	Profile string           `json:"profile,omitempty"`
	Since   metav1.MicroTime `json:"since"`
	// Pending is set until the receiver has been told.
	Pending bool `json:"pending,omitempty"`
	// Message is kept only while it is needed.
	Message string `json:"message,omitempty"`
}

// DriftPosition marks the DriftRecords that need no more delivery, by their resourceVersion.
type DriftPosition struct {
	// Through holds for every cluster.
	Through string `json:"through"`
	// Clusters holds those that are further on, by <namespace>/<name>.
	Clusters map[string]string `json:"clusters,omitempty"`
}

// AlertRouteList is a list of AlertRoutes.
// +kubebuilder:object:root=true
type AlertRouteList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []AlertRoute `json:"items"`
}
