package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Annotations on a SveltosCluster that override the hub's flags.
const (
	// AgentAnnotation says where the cluster's agent runs: AgentInHub or AgentInCluster.
	AgentAnnotation = "edict.dev/agent"
	// ReportModeAnnotation says how the reports of an agent in the cluster travel.
	ReportModeAnnotation = "edict.dev/report-mode"
)

// Values of AgentAnnotation.
const (
	AgentInHub     = "in-hub"
	AgentInCluster = "in-cluster"
)

const (
	// AgentLabel marks what the hub installs in a cluster for its agent.
	AgentLabel = "edict.dev/agent-of"
	// AgentReportsLabel marks what the hub makes on the management cluster for an agent that sends its reports.
	AgentReportsLabel = "edict.dev/reports-of"
	// AgentPrefix, with 16 hexadecimal digits, names an agent's namespace and its objects elsewhere.
	AgentPrefix = "edict-agent-"
	// MailboxPrefix, likewise, names the namespace on the management cluster through which a cluster in pull mode is served.
	MailboxPrefix = "edict-pull-"
	// MailboxLabel holds the UID of the SveltosCluster that a mailbox is for.
	MailboxLabel = "edict.dev/mailbox-of"
	// MadeForAnnotation is on what `edict cluster register` makes, and holds a SveltosCluster's <namespace>/<name>.
	MadeForAnnotation = "edict.dev/made-for"
)

// AgentReport is where an agent that sends its reports leaves them on the hub. The
// hub creates it, and knows by its name alone whose it is. The agent may write only its status.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=".metadata.ownerReferences[0].name"
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
type AgentReport struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Status AgentReportStatus `json:"status,omitempty"`
}

// AgentReportStatus is what the agent sent. It is untrusted.
type AgentReportStatus struct {
	// Verdicts is read by the hub, which checks it and writes the reports of Sveltos's kinds.
	Verdicts []byte `json:"verdicts,omitempty"`
	// Report is what the agent of a cluster in pull mode has to say on one topic, compressed.
	Report []byte `json:"report,omitempty"`
	// RenewTime changes with each heartbeat. The hub notes the change, and never reads the time.
	RenewTime *metav1.MicroTime `json:"renewTime,omitempty"`
}

// AgentReportList is a list of AgentReports.
// +kubebuilder:object:root=true
type AgentReportList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []AgentReport `json:"items"`
}
