package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Labels on EventReports.
const (
	EventSourceNameLabel        = "projectsveltos.io/eventsource-name"
	EventReportClusterNameLabel = "eventreport.projectsveltos.io/cluster-name"
	EventReportClusterTypeLabel = "eventreport.projectsveltos.io/cluster-type"
)

// EventSource selects objects in the clusters of the EventTriggers that name it.
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Matching",type=string,JSONPath=".status.clusters"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=".status.conditions[?(@.type=='Ready')].status"
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=".status.conditions[?(@.type=='Ready')].reason"
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=".status.conditions[?(@.type=='Ready')].message"
type EventSource struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec EventSourceSpec `json:"spec,omitempty"`
	// +kubebuilder:default={observedGeneration:-1}
	Status EvaluationStatus `json:"status,omitempty"`
}

// EventSourceList is a list of EventSources.
// +kubebuilder:object:root=true
type EventSourceList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []EventSource `json:"items"`
}

// EventSourceSpec says which objects count.
type EventSourceSpec struct {
	// ResourceSelectors add up. Objects that are being deleted are left out.
	ResourceSelectors []ResourceSelector `json:"resourceSelectors,omitempty"`
	// AggregatedSelection is a Lua script that reads resources and returns {resources = list} in their place.
	AggregatedSelection string `json:"aggregatedSelection,omitempty"`
	// CollectResources puts whole objects in the report, encrypted if it selects Secrets.
	CollectResources bool `json:"collectResources,omitempty"`
	// MessagingMatchCriteria select CloudEvents, if any one of them matches. The hub needs --enable-nats-watcher.
	MessagingMatchCriteria []MessagingMatchCriteria `json:"messagingMatchCriteria,omitempty"`
}

// MessagingMatchCriteria selects CloudEvents on NATS. Each field is a regular expression, and all have to match.
type MessagingMatchCriteria struct {
	Subject           string `json:"subject,omitempty"`
	CloudEventSource  string `json:"cloudEventSource,omitempty"`
	CloudEventType    string `json:"cloudEventType,omitempty"`
	CloudEventSubject string `json:"cloudEventSubject,omitempty"`
}

// EventReport lists what one EventSource selects in one cluster. The hub writes it.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=".spec.clusterName"
// +kubebuilder:printcolumn:name="EventSource",type=string,JSONPath=".spec.eventSourceName"
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
// +kubebuilder:printcolumn:name="Failure",type=string,JSONPath=".spec.evaluation.failure"
type EventReport struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec EventReportSpec `json:"spec,omitempty"`
	// +kubebuilder:default={phase:Processed}
	Status EventReportStatus `json:"status,omitempty"`
}

// EventReportList is a list of EventReports.
// +kubebuilder:object:root=true
type EventReportList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []EventReport `json:"items"`
}

// EventReportSpec is the selection.
type EventReportSpec struct {
	ReportedCluster   `json:",inline"`
	EventSourceName   string                   `json:"eventSourceName"`
	MatchingResources []corev1.ObjectReference `json:"matchingResources,omitempty"`
	// Resources holds the objects in the order of MatchingResources, each as JSON followed by three dashes.
	Resources []byte `json:"resources,omitempty"`
	// CloudEvents has the last event of each source and subject, as JSON, oldest first.
	CloudEvents [][]byte   `json:"cloudEvents,omitempty"`
	Evaluation  Evaluation `json:"evaluation,omitempty"`
}

// EventReportStatus is what became of the report.
type EventReportStatus struct {
	Phase ReportPhase `json:"phase,omitempty"`
}
