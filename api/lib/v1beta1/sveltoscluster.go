package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// SveltosClusterKind is the kind's name.
	SveltosClusterKind = "SveltosCluster"
	// KubernetesVersionLabel is set by the hub to the cluster's v<major>.<minor>.<patch>.
	KubernetesVersionLabel = "projectsveltos.io/k8s-version"
	// ShardAnnotation names the hub shard that serves a cluster.
	ShardAnnotation = "sharding.projectsveltos.io/key"
)

// Conditions of a SveltosCluster, and their reasons.
const (
	// ConditionTokenRenewed is present with tokenRequestRenewalOption, and false while renewals fail.
	ConditionTokenRenewed = "TokenRenewed"
	ReasonRenewed         = "Renewed"
	// ConditionCredentialsUsed is present, and false, on a cluster in pull mode whose spec still names credentials.
	ConditionCredentialsUsed = "CredentialsUsed"
	ReasonPullMode           = "PullMode"
	// ReasonCheckFailed is that of Ready while a readiness or liveness check fails.
	ReasonCheckFailed = "CheckFailed"
)

// ConnectionStatus is the outcome of the hub's recent probes.
// +kubebuilder:validation:Enum=Healthy;Down
type ConnectionStatus string

// The connection statuses.
const (
	ConnectionHealthy ConnectionStatus = "Healthy"
	ConnectionDown    ConnectionStatus = "Down"
)

// SveltosCluster registers a managed cluster.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=boolean,JSONPath=".status.ready"
// +kubebuilder:printcolumn:name="ConnectionStatus",type=string,JSONPath=".status.connectionStatus"
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=".status.version"
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
// +kubebuilder:printcolumn:name="Shard",type=string,JSONPath=".metadata.annotations.sharding\\.projectsveltos\\.io/key"
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=".status.failureMessage"
type SveltosCluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +kubebuilder:default={}
	Spec SveltosClusterSpec `json:"spec,omitempty"`
	// +kubebuilder:default={observedGeneration:-1}
	Status SveltosClusterStatus `json:"status,omitempty"`
}

// SveltosClusterSpec says how to reach a cluster.
// +kubebuilder:validation:XValidation:rule="!(has(self.workloadIdentity) && has(self.kubeconfigName) && size(self.kubeconfigName) > 0)",message="set either workloadIdentity or kubeconfigName"
type SveltosClusterSpec struct {
	// KubeconfigName is a Secret in this namespace. The default is <name>-sveltos-kubeconfig.
	KubeconfigName string `json:"kubeconfigName,omitempty"`
	// KubeconfigKeyName is the Secret's key. The default is "kubeconfig", else "value", else the first in order.
	KubeconfigKeyName string `json:"kubeconfigKeyName,omitempty"`
	// Paused stops all deploys, repairs and withdrawals.
	Paused bool `json:"paused,omitempty"`
	// ConsecutiveFailureThreshold is the number of failed probes after which the cluster is Down.
	// +kubebuilder:default=3
	ConsecutiveFailureThreshold int `json:"consecutiveFailureThreshold,omitempty"`
	// Data holds free-form values, which templates read as .Cluster.spec.data.
	Data map[string]string `json:"data,omitempty"`
	// ActiveWindow has the hub clear paused when the window opens, and set it when it closes.
	ActiveWindow *ActiveWindow `json:"activeWindow,omitempty"`
	// ReadinessChecks must pass once before the cluster is ready.
	ReadinessChecks []ClusterCheck `json:"readinessChecks,omitempty"`
	// LivenessChecks run after that. A failure counts as a failed probe, but stops no deploy.
	LivenessChecks []ClusterCheck `json:"livenessChecks,omitempty"`
	// TokenRequestRenewalOption has the hub renew the kubeconfig's ServiceAccount token.
	TokenRequestRenewalOption *TokenRequestRenewalOption `json:"tokenRequestRenewalOption,omitempty"`
	// PullMode is for a cluster that the hub cannot reach. An agent in it fetches what it is to have.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="pullMode cannot be changed"
	PullMode bool `json:"pullMode,omitempty"`
	// WorkloadIdentity has the hub log in with its own cloud identity, in place of a kubeconfig.
	WorkloadIdentity *WorkloadIdentity `json:"workloadIdentity,omitempty"`
}

// ActiveWindow is a span between two five-field cron expressions, in UTC.
type ActiveWindow struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// ClusterCheck is a Lua condition over objects in the cluster.
type ClusterCheck struct {
	Name              string             `json:"name"`
	ResourceSelectors []ResourceSelector `json:"resourceSelectors"`
	// Condition is a Lua script whose evaluate function reads resources and returns {pass = bool, message = string}.
	Condition string `json:"condition"`
}

// TokenRequestRenewalOption describes the renewal of a kubeconfig's token.
type TokenRequestRenewalOption struct {
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern="^(0|([0-9]{1,5}([.][0-9]+)?h|[0-9]{1,7}([.][0-9]+)?(ns|us|µs|ms|s|m)){1,6})$"
	RenewTokenRequestInterval metav1.Duration `json:"renewTokenRequestInterval"`
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern="^(0|([0-9]{1,5}([.][0-9]+)?h|[0-9]{1,7}([.][0-9]+)?(ns|us|µs|ms|s|m)){1,6})$"
	TokenDuration     *metav1.Duration `json:"tokenDuration,omitempty"`
	SAName            string           `json:"saName,omitempty"`
	SANamespace       string           `json:"saNamespace,omitempty"`
	KubeconfigKeyName string           `json:"kubeconfigKeyName,omitempty"`
}

// WorkloadIdentity describes a login through a cloud provider.
type WorkloadIdentity struct {
	// +kubebuilder:validation:Enum=AWS;GCP;Azure
	Provider    string                       `json:"provider"`
	Endpoint    string                       `json:"endpoint"`
	CASecretRef *corev1.LocalObjectReference `json:"caSecretRef,omitempty"`
	AWS         *AWSIdentity                 `json:"aws,omitempty"`
	GCP         *GCPIdentity                 `json:"gcp,omitempty"`
	Azure       *AzureIdentity               `json:"azure,omitempty"`
}

// AWSIdentity names an EKS cluster.
type AWSIdentity struct {
	ClusterName string `json:"clusterName"`
	Region      string `json:"region,omitempty"`
	RoleARN     string `json:"roleARN,omitempty"`
}

// GCPIdentity names a GKE cluster.
type GCPIdentity struct {
	ClusterName string `json:"clusterName"`
	Location    string `json:"location"`
	ProjectID   string `json:"projectID"`
}

// AzureIdentity names an AKS cluster.
type AzureIdentity struct {
	ClientID       string `json:"clientID"`
	TenantID       string `json:"tenantID"`
	ClusterName    string `json:"clusterName,omitempty"`
	ResourceGroup  string `json:"resourceGroup,omitempty"`
	SubscriptionID string `json:"subscriptionID,omitempty"`
}

// SveltosClusterStatus is what the hub knows of a cluster.
type SveltosClusterStatus struct {
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Ready is set once the cluster has answered and passed its readiness checks, and is never cleared. The Ready
	// condition and connectionStatus tell whether it answers now.
	Ready            bool             `json:"ready,omitempty"`
	Version          string           `json:"version,omitempty"`
	ConnectionStatus ConnectionStatus `json:"connectionStatus,omitempty"`
	// ConnectionFailures counts failed probes in a row, up to the threshold.
	ConnectionFailures int    `json:"connectionFailures,omitempty"`
	FailureMessage     string `json:"failureMessage,omitempty"`
	// LastSeenTime is the last good probe of a cluster that is Down.
	LastSeenTime *metav1.Time `json:"lastSeenTime,omitempty"`
	// NextPause and NextUnpause are the next times of the activeWindow, and ActiveWindowHash is a digest of it.
	NextPause        *metav1.Time `json:"nextPause,omitempty"`
	NextUnpause      *metav1.Time `json:"nextUnpause,omitempty"`
	ActiveWindowHash []byte       `json:"activeWindowHash,omitempty"`
	// LastReconciledTokenRequestAt is the RFC 3339 time of the token's last renewal.
	LastReconciledTokenRequestAt string `json:"lastReconciledTokenRequestAt,omitempty"`
	// Agent is present while an agent is installed in the cluster.
	Agent *InstalledAgent `json:"agent,omitempty"`
	// AgentLastReportTime is when the hub heard from that agent. It is exact once the agent
	// is silent. Until then it is brought up to date every ten minutes.
	AgentLastReportTime *metav1.Time `json:"agentLastReportTime,omitempty"`
	// Heartbeats show that the hubs run, under the names of their Leases. A hub renews its own
	// on one SveltosCluster of each namespace, so the newest one in the namespace counts.
	Heartbeats map[string]Heartbeat `json:"heartbeats,omitempty"`
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Heartbeat is a moment at which a hub was at work.
type Heartbeat struct {
	Time metav1.Time `json:"time"`
	// ValidSeconds is how long this namespace may go without another while that hub runs.
	ValidSeconds int32 `json:"validSeconds"`
}

// SveltosClusterList is a list of SveltosClusters.
// +kubebuilder:object:root=true
type SveltosClusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []SveltosCluster `json:"items"`
}
