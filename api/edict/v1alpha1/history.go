package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Version is a Revision with the change that brought it.
type Version struct {
	// Change is the name that people use. It is the same on all clusters that one edit reaches.
	// +kubebuilder:validation:MaxLength=63
	Change string `json:"change,omitempty"`
	// Revision names the stored content, which differs between clusters if templates make it.
	// +kubebuilder:validation:MaxLength=63
	Revision string `json:"revision,omitempty"`
	// Commit has the revisions of its Flux sources and downloads, with commas between.
	// +kubebuilder:validation:MaxLength=512
	Commit string `json:"commit,omitempty"`
}

// HistoryEvent is what a HistoryEntry tells of.
type HistoryEvent string

// The events.
const (
	// HistoryDeploy is the start of a Revision's deploy.
	HistoryDeploy HistoryEvent = "Deploy"
	// HistoryState is a new reason of the Ready condition, or Withdrawn.
	HistoryState HistoryEvent = "State"
	// HistoryPolicies is a change to the policies and exceptions that the cluster has.
	HistoryPolicies HistoryEvent = "Policies"
	// HistoryDrift is a span in which objects were not as deployed.
	HistoryDrift HistoryEvent = "Drift"
	// HistoryBreakGlass gives a new end for the suspension of repairs, or none.
	HistoryBreakGlass HistoryEvent = "BreakGlass"
	// HistoryIntervention is a person's decision, or one of the hub's own.
	HistoryIntervention HistoryEvent = "Intervention"
	// HistoryHubStopped is a span in which no hub ran.
	HistoryHubStopped HistoryEvent = "HubStopped"
)

// The last states of a profile on a cluster.
const (
	StateWithdrawn = "Withdrawn"
	// StateLeft says that its content was left in the cluster.
	StateLeft = "Left"
)

// HistoryEntry is one thing that happened to a profile on a cluster.
type HistoryEntry struct {
	Time  metav1.MicroTime `json:"time"`
	Event HistoryEvent     `json:"event"`
	// Until is the end of a span.
	Until *metav1.MicroTime `json:"until,omitempty"`
	// Version is that of a Deploy, or what a Rollback has undone.
	Version `json:",inline"`
	// Pinned is set on a Deploy that an Intervention chose, and not Git.
	Pinned bool `json:"pinned,omitempty"`
	// State is a reason, or an Intervention's action.
	State string `json:"state,omitempty"`
	// Unwatched is set on a State that held without drift detection.
	Unwatched bool   `json:"unwatched,omitempty"`
	Message   string `json:"message,omitempty"`
	// User made an Intervention. Authenticated is as in its status.
	User          string `json:"user,omitempty"`
	Authenticated bool   `json:"authenticated,omitempty"`
	// Objects are those that a Deploy changed, each after +, ~ or -, or those that drifted. Omitted counts the rest.
	Objects []string `json:"objects,omitempty"`
	Omitted int      `json:"omitted,omitempty"`
	// Policies maps each policy or exception that has changed to its action, or to "" if it has gone. With Whole there are no others.
	Policies map[string]string `json:"policies,omitempty"`
	Whole    bool              `json:"whole,omitempty"`
}

// History is a stretch of what happened to one profile on one cluster. It has no owner and no status
// subresource, so that it outlasts the profile, the cluster's registration and a restore.
// +kubebuilder:object:root=true
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=".cluster"
// +kubebuilder:printcolumn:name="Profile",type=string,JSONPath=".profile"
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
type History struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Cluster and Profile are absent from the History of a hub, which has the times at which it did not run.
	Cluster string `json:"cluster,omitempty"`
	Profile string `json:"profile,omitempty"`
	// Continues is set if an earlier History comes before it. Carried then has the entries that still held at its start.
	Continues bool           `json:"continues,omitempty"`
	Carried   []HistoryEntry `json:"carried,omitempty"`
	// Entries has the oldest first.
	Entries []HistoryEntry `json:"entries,omitempty"`
}

// HistoryList is a list of Histories.
// +kubebuilder:object:root=true
type HistoryList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []History `json:"items"`
}

// Journal is the part of the history that a ClusterSummary's status holds. It is written along with
// the rest of that status, so a change costs no write of its own, and moved to a History later.
type Journal struct {
	// Wanted is the last content that Git gave whole. Deployed is the last that was written, and Good the last that was Ready.
	Wanted   Version `json:"wanted,omitzero,omitempty"`
	Deployed Version `json:"deployed,omitzero,omitempty"`
	Good     Version `json:"good,omitzero,omitempty"`
	// DeployedAt is when that began.
	DeployedAt *metav1.MicroTime `json:"deployedAt,omitempty"`
	// Pinned is set if an Intervention chose it, and not Git.
	Pinned bool `json:"pinned,omitempty"`
	// Inputs is a digest of the versions of the profile and its sources that gave Wanted.
	Inputs string `json:"inputs,omitempty"`
	// State, Policies and BreakGlass stand for the last entries of their kind.
	State      string `json:"state,omitempty"`
	Policies   string `json:"policies,omitempty"`
	BreakGlass string `json:"breakGlass,omitempty"`
	// Noted names the Interventions and approvals that have an entry.
	Noted []string `json:"noted,omitempty"`
	// Entries are in no History yet. Each is a line of JSON, with the fields of a History's entry.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=string
	Entries JournalEntries `json:"entries,omitempty"`
}
