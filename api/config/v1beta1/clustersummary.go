package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
)

// FeatureStatus is how far one feature has come.
// +kubebuilder:validation:Enum=Provisioning;Provisioned;Failed;FailedNonRetriable;Removing;AgentRemoving;Removed
type FeatureStatus string

// The feature statuses. FailedNonRetriable waits for a change of input, not for a timer.
const (
	FeatureProvisioning       FeatureStatus = "Provisioning"
	FeatureProvisioned        FeatureStatus = "Provisioned"
	FeatureFailed             FeatureStatus = "Failed"
	FeatureFailedNonRetriable FeatureStatus = "FailedNonRetriable"
	FeatureRemoving           FeatureStatus = "Removing"
	FeatureAgentRemoving      FeatureStatus = "AgentRemoving"
	FeatureRemoved            FeatureStatus = "Removed"
)

// ReleaseStatus tells whether a profile manages a release that it names.
// +kubebuilder:validation:Enum=Managing;Conflict
type ReleaseStatus string

// The release statuses.
const (
	ReleaseManaging ReleaseStatus = "Managing"
	ReleaseConflict ReleaseStatus = "Conflict"
)

// ClusterSummary is one profile on one cluster. The hub writes it.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=".status.conditions[?(@.type=='Ready')].status"
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=".status.conditions[?(@.type=='Ready')].reason"
// +kubebuilder:printcolumn:name="Engine",type=string,JSONPath=".status.conditions[?(@.type=='Confirmed')].reason"
// +kubebuilder:printcolumn:name="HelmCharts",type=string,JSONPath=".status.featureSummaries[?(@.featureID=='Helm')].status"
// +kubebuilder:printcolumn:name="KustomizeRefs",type=string,priority=1,JSONPath=".status.featureSummaries[?(@.featureID=='Kustomize')].status"
// +kubebuilder:printcolumn:name="PolicyRefs",type=string,JSONPath=".status.featureSummaries[?(@.featureID=='Resources')].status"
// +kubebuilder:printcolumn:name="Revision",type=string,priority=1,JSONPath=".status.revisions[0].revision"
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=".status.conditions[?(@.type=='Ready')].message"
type ClusterSummary struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   ClusterSummarySpec   `json:"spec,omitempty"`
	Status ClusterSummaryStatus `json:"status,omitempty"`
}

// ClusterSummarySpec is a cluster and a copy of the profile's spec.
type ClusterSummarySpec struct {
	ClusterNamespace   string            `json:"clusterNamespace"`
	ClusterName        string            `json:"clusterName"`
	ClusterType        libv1.ClusterType `json:"clusterType"`
	ClusterProfileSpec Spec              `json:"clusterProfileSpec,omitempty"`
	// ProfileGeneration is the profile's generation when it last reached this ClusterSummary.
	ProfileGeneration int64 `json:"profileGeneration,omitempty"`
	// Retention is set while the profile no longer targets the cluster, and may not withdraw from it yet.
	Retention *Retention `json:"retention,omitempty"`
}

// Retention is why a withdrawal has not begun. Meanwhile drift is repaired, and nothing new is deployed.
type Retention struct {
	// Reason is that of the Ready condition.
	Reason  string `json:"reason"`
	Message string `json:"message"`
	// Approval is the identifier that lets a held withdrawal go ahead.
	Approval string `json:"approval,omitempty"`
}

// Is tells whether there is a retention, with that reason.
func (r *Retention) Is(reason string) bool { return r != nil && r.Reason == reason }

// ClusterSummaryStatus is what has been deployed, and what stands in the way.
type ClusterSummaryStatus struct {
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// +listType=map
	// +listMapKey=type
	Conditions           []metav1.Condition   `json:"conditions,omitempty"`
	FeatureSummaries     []FeatureSummary     `json:"featureSummaries,omitempty"`
	HelmReleaseSummaries []HelmReleaseSummary `json:"helmReleaseSummaries,omitempty"`
	DeployedGVKs         []DeployedGVKs       `json:"deployedGVKs,omitempty"`
	FailureMessage       string               `json:"failureMessage,omitempty"`
	// Revisions are those of the Flux sources and downloads that the cluster runs.
	Revisions []SourceRevision `json:"revisions,omitempty"`
	// PendingRevisions are those that were read last, while they are not in place: they failed, or they wait.
	PendingRevisions []SourceRevision `json:"pendingRevisions,omitempty"`
	// Warnings holds what the API server warned of, and what the hub passed over or left behind.
	Warnings                []string `json:"warnings,omitempty"`
	ReconciliationSuspended bool     `json:"reconciliationSuspended,omitempty"`
	SuspensionReason        string   `json:"suspensionReason,omitempty"`
	// Probes are the results of the last round, on the content that is in place.
	Probes []ProbeResult `json:"probes,omitempty"`
	// Unconfirmed names the first 20 policies for which there is no evidence that they are in force.
	Unconfirmed []string `json:"unconfirmed,omitempty"`
	// Awaited has the policies that edict.dev/enforce-when-clean keeps in Audit.
	Awaited []AwaitedPolicy `json:"awaited,omitempty"`
	// PolicyLinks ties the first 200 exceptions and bindings to their policies. A binding with its policy's name needs none.
	PolicyLinks []PolicyLink `json:"policyLinks,omitempty"`
	// Approval is the identifier that lets what is held go ahead.
	Approval string `json:"approval,omitempty"`
	// Dependencies says which of dependsOn is not in place yet.
	Dependencies string `json:"dependencies,omitempty"`
	// WasReady has digests of the last few contents that were Ready here, newest first. No prerequisite holds a return to one.
	WasReady []string `json:"wasReady,omitempty"`
	// Rollout is present while the profile's changes are paced.
	Rollout *RolloutStatus `json:"rollout,omitempty"`
	// OneTimeDone is set once a OneTime profile has been deployed.
	OneTimeDone bool `json:"oneTimeDone,omitempty"`
	// HandsOver is set while a withdrawal that has not begun would delete nothing, as other profiles want all of it.
	HandsOver bool `json:"handsOver,omitempty"`
	// Serial counts the writes of this status, so that the hub notices when a backup replaces it.
	Serial int64 `json:"serial,omitempty"`
	// Restored holds the features' hashes from such a backup, while they are older than what the cluster runs.
	Restored []string `json:"restored,omitempty"`
	// Journal has the versions that matter now, and the latest of the history.
	Journal edictv1.Journal `json:"journal,omitzero,omitempty"`
	// Inventory is absent until the first pass.
	Inventory *Inventory `json:"inventory,omitempty"`
}

// PolicyLink is an exception or a binding, with the policies that it is about.
type PolicyLink struct {
	// Object is <kind>.<group> [<namespace>/]<name>.
	Object   string             `json:"object"`
	Policies []edictv1.PolicyID `json:"policies,omitempty"`
	// Scope words what an exception is for. It is withheld if a Secret may have shaped it.
	Scope string `json:"scope,omitempty"`
	// Ends is when an exception expires.
	Ends *metav1.Time `json:"ends,omitempty"`
}

// ProbeResult is what admission said of a probe.
type ProbeResult struct {
	// Object is the probe's kind, namespace and name.
	Object string `json:"object"`
	// Expect is deny or allow.
	Expect string `json:"expect"`
	Passed bool   `json:"passed"`
	// Profile is set for another profile's probe, which one of this profile's policies refuses.
	Profile string `json:"profile,omitempty"`
	// Message says why it did not pass.
	Message string `json:"message,omitempty"`
}

// RolloutStatus is a cluster's place in a rollout. Its digests are of all rendered content.
type RolloutStatus struct {
	// Admitted is the content that the cluster was last given its turn for.
	Admitted string `json:"admitted,omitempty"`
	// Verified is the content that was last in place with every check passed.
	Verified string `json:"verified,omitempty"`
	// Updating is set from the cluster's turn until its checks have passed.
	Updating bool `json:"updating,omitempty"`
	// Failed is the content that has failed here and has not passed since, or "unknown" for one that could not be rendered.
	Failed string `json:"failed,omitempty"`
}

// SourceRevision is the revision of one source.
type SourceRevision struct {
	// Source is <kind>/<namespace>/<name>, or a URL without credentials.
	Source string `json:"source"`
	// Revision is as Flux gives it, such as main@sha1:<commit>, or the digest of a download.
	Revision string `json:"revision"`
}

// FeatureSummary is the state of one of the profile's content lists.
type FeatureSummary struct {
	FeatureID FeatureID     `json:"featureID"`
	Status    FeatureStatus `json:"status,omitempty"`
	// Hash is a digest of the feature's rendered content.
	Hash []byte `json:"hash,omitempty"`
	// Validated is a digest of the content and the validateHealths that it has passed.
	Validated string `json:"validated,omitempty"`
	// FailureMessage says what failed, or what a Provisioning feature waits for.
	FailureMessage string `json:"failureMessage,omitempty"`
	FailureReason  string `json:"failureReason,omitempty"`
	// ConsecutiveFailures counts applies and Helm actions that failed in a row. It is brought up to date only along with other changes.
	ConsecutiveFailures int32        `json:"consecutiveFailures,omitempty"`
	LastAppliedTime     *metav1.Time `json:"lastAppliedTime,omitempty"`
}

// HelmReleaseSummary is the state of one release.
type HelmReleaseSummary struct {
	ReleaseName      string        `json:"releaseName"`
	ReleaseNamespace string        `json:"releaseNamespace"`
	Status           ReleaseStatus `json:"status"`
	ConflictMessage  string        `json:"conflictMessage,omitempty"`
	FailureMessage   string        `json:"failureMessage,omitempty"`
	ChartName        string        `json:"chartName,omitempty"`
	ChartVersion     string        `json:"chartVersion,omitempty"`
	RepoURL          string        `json:"repoURL,omitempty"`
	RepositoryName   string        `json:"repositoryName,omitempty"`
	// ValuesHash stands for what was last deployed without an error, and changes with the values, the chart and the patches.
	ValuesHash []byte `json:"valuesHash,omitempty"`
	// PatchesHash is set with it if the profile has patches.
	PatchesHash []byte `json:"patchesHash,omitempty"`
	// LatestVersion is the repository's newest, and LatestPatchVersion its newest of the same minor version. Each is set only if it is newer.
	LatestVersion      string `json:"latestVersion,omitempty"`
	LatestPatchVersion string `json:"latestPatchVersion,omitempty"`
	// LastCheckedTime is when the repository last answered that question.
	LastCheckedTime *metav1.Time `json:"lastCheckedTime,omitempty"`
}

// DeployedGVKs lists a feature's kinds, each as Kind.version.group.
type DeployedGVKs struct {
	FeatureID                FeatureID `json:"featureID"`
	DeployedGroupVersionKind []string  `json:"deployedGroupVersionKind,omitempty"`
}

// ClusterSummaryList is a list of ClusterSummaries.
// +kubebuilder:object:root=true
type ClusterSummaryList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ClusterSummary `json:"items"`
}

// AwaitedPolicy is a policy that is to enforce once the cluster's reports have been clean for long enough.
type AwaitedPolicy struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	// Message says what it waits for.
	Message string `json:"message,omitempty"`
	// Workloads are the first ten that violate it.
	Workloads []string `json:"workloads,omitempty"`
	// CleanSince is moved on by any time without evidence. SeenAt is when the reports were last noted to be clean.
	CleanSince *metav1.Time `json:"cleanSince,omitempty"`
	SeenAt     *metav1.Time `json:"seenAt,omitempty"`
	// Content is a digest of the wanted policy, and the identifier that approves it.
	Content string `json:"content,omitempty"`
	// InPlace is set once that content is deployed in Audit.
	InPlace bool `json:"inPlace,omitempty"`
	// Version is the live policy's UID and generation, and ChangedAt is when that last changed. Older results do not count.
	Version   string       `json:"version,omitempty"`
	ChangedAt *metav1.Time `json:"changedAt,omitempty"`
}
