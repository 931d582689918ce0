package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ArchiveLimitAnnotation on a Techsupport is the size of its archive at most, such as 50Mi.
const ArchiveLimitAnnotation = "edict.dev/archive-limit"

// Techsupport collects objects, events and logs into one archive, and sends it. What comes from Secrets is withheld.
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=".status.conditions[?(@.type=='Ready')].status"
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=".status.conditions[?(@.type=='Ready')].reason"
// +kubebuilder:printcolumn:name="Last run",type=date,JSONPath=".status.lastRunTime"
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=".status.conditions[?(@.type=='Ready')].message"
type Techsupport struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec TechsupportSpec `json:"spec,omitempty"`
	// +kubebuilder:default={observedGeneration:-1}
	Status TechsupportStatus `json:"status,omitempty"`
}

// TechsupportList is a list of Techsupports.
// +kubebuilder:object:root=true
type TechsupportList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Techsupport `json:"items"`
}

// TechsupportSpec says what to collect, when, and for whom.
type TechsupportSpec struct {
	// FromManagement is read on the management cluster.
	FromManagement Collection `json:"fromManagement,omitempty"`
	// FromManaged is read on each cluster that it selects.
	FromManaged ManagedCollection `json:"fromManaged,omitempty"`
	// OnDemand collects at once, and again after each edit of the spec.
	OnDemand         bool              `json:"onDemand,omitempty"`
	SchedulingConfig *SchedulingConfig `json:"schedulingConfig,omitempty"`
	// DeliveryMethods each get the archive.
	DeliveryMethods []DeliveryMethod `json:"deliveryMethods"`
}

// Collection is what to read in one cluster.
type Collection struct {
	Resources []ResourceSelector `json:"resources,omitempty"`
	Logs      []LogSelector      `json:"logs,omitempty"`
	Events    []EventSelector    `json:"events,omitempty"`
}

// IsEmpty tells whether it asks for nothing.
func (c Collection) IsEmpty() bool { return len(c.Resources)+len(c.Logs)+len(c.Events) == 0 }

// ManagedCollection is a Collection, and the clusters to read it in.
type ManagedCollection struct {
	// ClusterSelector matches no cluster if it is empty.
	ClusterSelector metav1.LabelSelector `json:"clusterSelector,omitempty"`
	// ClusterRefs add clusters by kind, namespace and name.
	ClusterRefs []corev1.ObjectReference `json:"clusterRefs,omitempty"`
	Collection  `json:",inline"`
}

// LogSelector picks Pods, for the logs of all their containers.
type LogSelector struct {
	// Namespace is empty for all namespaces.
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
	// LabelFilters must all match.
	LabelFilters []LabelFilter `json:"labelFilters,omitempty"`
	// SinceSeconds leaves out older lines.
	SinceSeconds *int64 `json:"sinceSeconds,omitempty"`
}

// EventSelector picks Kubernetes Events.
type EventSelector struct {
	// Namespace is empty for all namespaces.
	Namespace string `json:"namespace,omitempty"`
	// Type is Normal or Warning, or empty for both.
	Type string `json:"type,omitempty"`
}

// SchedulingConfig repeats a collection.
type SchedulingConfig struct {
	// Schedule is in cron format, in UTC unless it starts with CRON_TZ=.
	Schedule string `json:"schedule"`
	// StartingDeadlineSeconds is how late a run may start. Without it, the hub makes up for missed runs with one.
	StartingDeadlineSeconds *int64 `json:"startingDeadlineSeconds,omitempty"`
}

// DeliveryType is the service that an archive goes to.
// +kubebuilder:validation:Enum=Slack;Webex;Discord;Telegram;SMTP;SFTP
type DeliveryType string

// DeliverySFTP is the one type that is no NotificationType too.
const DeliverySFTP DeliveryType = "SFTP"

// DeliveryMethod is one receiver of archives.
type DeliveryMethod struct {
	// Name tells this method from the others in its list.
	Name string       `json:"name"`
	Type DeliveryType `json:"type"`
	// SecretRef names the Secret with the receiver's address and credentials.
	SecretRef *corev1.ObjectReference `json:"secretRef,omitempty"`
}

// RunStatus is how a collection stands.
// +kubebuilder:validation:Enum=Collected;InProgress;Failed
type RunStatus string

// The states of a run.
const (
	RunCollected  RunStatus = "Collected"
	RunInProgress RunStatus = "InProgress"
	RunFailed     RunStatus = "Failed"
)

// TechsupportStatus describes the last run.
type TechsupportStatus struct {
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// +listType=map
	// +listMapKey=type
	Conditions       []metav1.Condition `json:"conditions,omitempty"`
	NextScheduleTime *metav1.Time       `json:"nextScheduleTime,omitempty"`
	LastRunTime      *metav1.Time       `json:"lastRunTime,omitempty"`
	// LastRunStatus is Collected once every method has the archive, even one that lacks something.
	LastRunStatus RunStatus `json:"lastRunStatus,omitempty"`
	// LastRunGeneration is the generation of the spec that the run was for.
	LastRunGeneration int64 `json:"lastRunGeneration,omitempty"`
	// FailureMessage says what was not delivered, and what the archive lacks.
	FailureMessage string `json:"failureMessage,omitempty"`
	// IncompleteClusters has <namespace>/<name> for each selected cluster that was not read, or only in part.
	IncompleteClusters []string `json:"incompleteClusters,omitempty"`
	// Deliveries has an entry for each method that the run has come to.
	Deliveries []Delivery `json:"deliveries,omitempty"`
}

// Delivery is stored before the archive is sent, so that no restart sends it again.
type Delivery struct {
	Name string `json:"name"`
	// Delivered is set once the receiver has accepted the archive.
	Delivered bool `json:"delivered,omitempty"`
	// FailureMessage is set if it has not.
	FailureMessage string `json:"failureMessage,omitempty"`
}
