package v1beta1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Inventory lists what a ClusterSummary may have put in place. An entry is
// stored before the write that it describes, and holds digests, never content.
type Inventory struct {
	// ClusterUID is the UID of the cluster's kube-system namespace. Entries hold for that cluster alone.
	ClusterUID string `json:"clusterUID,omitempty"`
	// RegistrationUID is the UID of the SveltosCluster, so that a namesake starts afresh.
	RegistrationUID string `json:"registrationUID,omitempty"`
	// Objects come from policyRefs and kustomizationRefs, in the order of their deployment, or have left a chart. Each line has the group, version,
	// kind, namespace, name and three digests of one, with "-" for none, and then any further state as JSON.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=string
	Objects  ObjectEntries  `json:"objects,omitempty"`
	Releases []ReleaseEntry `json:"releases,omitempty"`
	// Revisions name the stored Revisions that the entries came from, newest first.
	Revisions []string `json:"revisions,omitempty"`
	// Inputs is a digest of the profile's generation and its sources' versions when all was last in place.
	Inputs string `json:"inputs,omitempty"`
	// SizeBefore is the number of objects from sources before the deletions that are under way, for the prune budget.
	SizeBefore int `json:"sizeBefore,omitempty"`
	// Opened is set while a break-glass may have opened webhooks that are still to be closed.
	Opened bool `json:"opened,omitempty"`
	// Unmanaged has a digest of each exception that no profile owns and that has been recorded.
	Unmanaged []string `json:"unmanaged,omitempty"`
}

// ObjectEntry is one deployed object. Its version is not part of its identity.
type ObjectEntry struct {
	Group     string `json:"group,omitempty"`
	Version   string `json:"version,omitempty"`
	Kind      string `json:"kind,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
	// Local is set for an object on the management cluster.
	Local bool `json:"local,omitempty"`
	// Kustomized is set for an object of kustomizationRefs.
	Kustomized bool `json:"kustomized,omitempty"`
	// Reference is a digest of the entry of policyRefs or kustomizationRefs that it came from.
	Reference string `json:"ref,omitempty"`
	// Release is <namespace>/<name> for an object that has left that release.
	Release string `json:"release,omitempty"`
	// Digest is of the manifest last known to be applied.
	Digest string `json:"digest,omitempty"`
	// Pending is set while a later write may or may not have reached the cluster.
	Pending bool `json:"pending,omitempty"`
	// Fingerprint is of the API server's answer to that apply.
	Fingerprint string `json:"fingerprint,omitempty"`
	// Stamp is of the object's metadata when it last matched the fingerprint.
	Stamp string `json:"stamp,omitempty"`
	// Adopted is set for an object that existed before the profile took it.
	Adopted bool `json:"adopted,omitempty"`
	// Inherited holds JSON pointers to fields that an adopted object had beyond its manifest. They are left alone.
	Inherited []string `json:"inherited,omitempty"`
	// SveltosUID is the UID of an object that Sveltos deployed. It stands for the owner's mark until the first apply.
	SveltosUID string `json:"sveltosUID,omitempty"`
	// Sensitive is set for an object that may hold values from a Secret.
	Sensitive bool `json:"sensitive,omitempty"`
	// Leaving is set for an object that is no longer wanted. Another profile may take it.
	Leaving bool `json:"leaving,omitempty"`
	// Expires is the Unix time at which what was applied is to be withdrawn.
	Expires int64 `json:"expires,omitempty"`
	// Unproven is set until the profile has passed its checks with this object. They do not hold its deletion.
	Unproven bool `json:"unproven,omitempty"`
	// Held is set while its deletion waits for a person. Its drift is repaired meanwhile.
	Held bool `json:"held,omitempty"`
	// Kept says why a Namespace or CRD that is no longer wanted stays.
	Kept string `json:"kept,omitempty"`
	// Trial is set from a policy's deletion until the probes have passed without it.
	Trial bool `json:"trial,omitempty"`
	// Needed is a digest of the content whose probes failed without this policy, which was then put back.
	Needed string `json:"needed,omitempty"`
	// Unwatched is set for a chart's object that asks to have its drift ignored.
	Unwatched bool `json:"unwatched,omitempty"`
	// Repairing is set while drift is being undone and has no DriftRecord yet.
	Repairing bool `json:"repairing,omitempty"`
	// Reported is a digest of drift that has been recorded and not undone.
	Reported string `json:"reported,omitempty"`
	// Warning is what the API server said of the last apply, a line for each thing.
	Warning string `json:"warning,omitempty"`
}

// Feature is the list that the object came from.
func (e *ObjectEntry) Feature() FeatureID {
	if e.Release != "" && e.Digest == "" {
		return FeatureHelm
	}
	return ObjectFeature(e.Kustomized)
}

// MayBeSensitive also holds for a deployed release of which that is not known yet.
func (e *ReleaseEntry) MayBeSensitive() bool { return e.Sensitive || !e.Traced && e.Revision > 0 }

// ReleaseEntry is one Helm release.
type ReleaseEntry struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Digest is of the inputs last known to be deployed.
	Digest string `json:"digest,omitempty"`
	// Pending is set while a later action may or may not have reached the cluster.
	Pending bool `json:"pending,omitempty"`
	// Revision is the revision that those inputs made.
	Revision int `json:"revision,omitempty"`
	// ChartVersion and AppVersion are those of that revision. Format 1 has neither.
	ChartVersion string `json:"chartVersion,omitempty"`
	AppVersion   string `json:"appVersion,omitempty"`
	// FromSveltos is set for a release that Sveltos managed. It stands for the owner's mark until the first action.
	FromSveltos bool `json:"fromSveltos,omitempty"`
	// Sensitive is set for a release that may hold values from a Secret.
	Sensitive bool `json:"sensitive,omitempty"`
	// Traced is set once Sensitive covers the chart's lookups too. Format 1 did not follow them.
	Traced bool `json:"traced,omitempty"`
	// Leaving is set for a release that is no longer wanted. Another profile may take it.
	Leaving bool `json:"leaving,omitempty"`
	// Unproven is as for an object.
	Unproven bool `json:"unproven,omitempty"`
	// SizeBefore and SizeAfter count its objects around an upgrade whose deletions are under way, for the prune budget.
	SizeBefore int `json:"sizeBefore,omitempty"`
	SizeAfter  int `json:"sizeAfter,omitempty"`
	// Uninstall and Timeout are kept so that they still hold once the chart has left the profile.
	Uninstall HelmUninstallOptions `json:"uninstall,omitzero,omitempty"`
	Timeout   *metav1.Duration     `json:"timeout,omitempty"`
	// Warning is what the last install or upgrade had to say, other than of one of Objects.
	Warning string `json:"warning,omitempty"`
	// Reported is <action>/<revision found> while someone else's change to the release has not been undone.
	Reported string `json:"reported,omitempty"`
	// Policies are those of the release's objects whose readiness an engine reports.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=string
	Policies ObjectEntries `json:"policies,omitempty"`
	// Matches is set if the profile has patches or drift exclusions.
	Matches *TargetMatches `json:"matches,omitempty"`
	// Probes counts the chart's probes, which are not part of the release.
	Probes int `json:"probes,omitempty"`
	// ObjectsDigest is of the revision and drift exclusions for which the fingerprints in Objects hold.
	ObjectsDigest string `json:"objectsDigest,omitempty"`
	// Objects are all that the release may have in the cluster, so that they outlast the loss of its records.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=string
	Objects ObjectEntries `json:"objects,omitempty"`
}

// TargetMatches are the positions of the patch targets and drift exclusions that pick some object of a release.
type TargetMatches struct {
	Patches    []int `json:"patches,omitempty"`
	Exclusions []int `json:"exclusions,omitempty"`
	// ExclusionsDigest is of the drift exclusions that Exclusions holds for.
	ExclusionsDigest string `json:"exclusionsDigest,omitempty"`
}
