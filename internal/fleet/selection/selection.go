// Package selection says which clusters a profile targets, and how its
// per-cluster objects are named. The profile and summary reconcilers both ask
// it, so that they cannot disagree on whether something is still wanted.
package selection

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/render"
	"github.com/edict/edict/internal/tenant"
)

// Names of the cache's indexes of ClusterSummaries.
const (
	ByProfile = "profile"
	ByCluster = "cluster"
)

// ByPrerequisite is the name of the cache's index of profiles by their dependsOn.
const ByPrerequisite = "prerequisite"

// Targets is a profile's choice of clusters.
type Targets struct {
	selector labels.Selector
	refs     []corev1.ObjectReference
	// picks are those of its sets.
	picks []corev1.ObjectReference
	// namespace confines a Profile.
	namespace string
	// inherited are the choices of the profiles that depend on this one.
	inherited []Targets
}

// Of reads a profile's own choice, apart from its sets. With a problem the choice is unknown, not empty,
// and nothing may be deployed or withdrawn for the profile.
func Of(profile *configv1.ClusterProfile) (Targets, *problem.Problem) {
	if fields := render.Unsupported(&profile.Spec); len(fields) > 0 {
		return Targets{}, problem.NotSupported(fields...)
	} else if invalid := tenant.Check(profile.Labels); invalid != nil {
		return Targets{}, invalid
	}
	selector, err := metav1.LabelSelectorAsSelector(&profile.Spec.ClusterSelector)
	if err != nil {
		return Targets{}, problem.New(problem.Invalid, "spec.clusterSelector: %v; correct it", err).At(problem.Place{Field: "spec.clusterSelector"})
	}
	if _, invalid := Waves(profile); invalid != nil {
		return Targets{}, invalid
	}
	if _, invalid := Budget(profile, NoBudget); invalid != nil {
		return Targets{}, invalid
	}
	if _, invalid := PruneBudget(profile); invalid != nil {
		return Targets{}, invalid
	}
	if _, invalid := Unmanaged(profile); invalid != nil {
		return Targets{}, invalid
	}
	if _, invalid := RollsBack(profile); invalid != nil {
		return Targets{}, invalid
	}
	if _, invalid := EnforceWhenClean(profile); invalid != nil {
		return Targets{}, invalid
	}
	if selector.Empty() || profile.DeletionTimestamp != nil {
		selector = labels.Nothing()
	}
	if profile.DeletionTimestamp != nil {
		return Targets{selector: selector}, nil
	}
	refs := slices.Clone(profile.Spec.ClusterRefs)
	for i := range refs {
		refs[i].Namespace = cmp.Or(profile.Namespace, refs[i].Namespace)
	}
	return Targets{selector: selector, refs: refs, namespace: profile.Namespace}, nil
}

// Include ignores readiness: a cluster that has lost its status has not stopped matching.
func (t Targets) Include(cluster *libv1.SveltosCluster) bool {
	if cluster.DeletionTimestamp != nil || t.namespace != "" && t.namespace != cluster.Namespace {
		return false
	}
	return t.selector.Matches(labels.Set(cluster.Labels)) || slices.ContainsFunc(t.refs, cluster.Is) || slices.ContainsFunc(t.picks, cluster.Is) ||
		slices.ContainsFunc(t.inherited, func(dependent Targets) bool { return dependent.Include(cluster) })
}

// Suggests tells whether what can be read of a profile's choice, when Of cannot read all of it, points at a cluster.
func Suggests(profile *configv1.ClusterProfile, cluster *libv1.SveltosCluster) bool {
	written := profile.Spec.ClusterSelector
	selector, err := metav1.LabelSelectorAsSelector(&written)
	if err != nil {
		selector = labels.SelectorFromValidatedSet(written.MatchLabels)
	}
	if selector.Empty() {
		selector = labels.Nothing()
	}
	return Targets{selector: selector, refs: profile.Spec.ClusterRefs, namespace: profile.Namespace}.Include(cluster)
}

// Named gives the clusters of clusterRefs, whether or not they exist.
func (t Targets) Named() []corev1.ObjectReference { return t.refs }

// SummaryName is the name of a profile's ClusterSummary for a cluster.
func SummaryName(profile string, cluster *libv1.SveltosCluster) types.NamespacedName {
	return types.NamespacedName{Namespace: cluster.Namespace, Name: Shorten(prefix(profile)+"-"+cluster.Type().Lower()+"-"+cluster.Name, validation.DNS1123SubdomainMaxLength)}
}

// ReportName is the name of a ClusterSummary's ClusterReport.
func ReportName(summary *configv1.ClusterSummary) types.NamespacedName {
	name := prefix(ProfileOf(summary)) + "--" + summary.Spec.ClusterType.Lower() + "--" + summary.Spec.ClusterName
	return types.NamespacedName{Namespace: summary.Spec.ClusterNamespace, Name: Shorten(name, validation.DNS1123SubdomainMaxLength)}
}

func prefix(profile string) string {
	if name := object.ProfileName(profile); name.Namespace != "" {
		return "p--" + name.Name
	}
	return profile
}

// Labels are those of a ClusterSummary or ClusterReport.
func Labels(profile, cluster string, kind libv1.ClusterType) map[string]string {
	set := ProfileLabel(profile)
	set[configv1.ClusterNameLabel] = Shorten(cluster, validation.LabelValueMaxLength)
	set[configv1.ClusterTypeLabel] = string(kind)
	return set
}

// ProfileLabel is the one of Labels that names the profile.
func ProfileLabel(profile string) map[string]string {
	name, key := object.ProfileName(profile), configv1.ClusterProfileLabel
	if name.Namespace != "" {
		key = configv1.ProfileLabel
	}
	return map[string]string{key: Shorten(name.Name, validation.LabelValueMaxLength)}
}

// Shorten changes only a name that the API server would refuse.
func Shorten(name string, limit int) string {
	if len(name) <= limit {
		return name
	}
	return fmt.Sprintf("%s-%s", strings.TrimRight(name[:limit-11], ".-"), object.Digest(name)[:10])
}

// ProfileOf gives the ID of a ClusterSummary's profile. A restore may have dropped the owner reference.
func ProfileOf(summary *configv1.ClusterSummary) string {
	for _, owner := range summary.OwnerReferences {
		switch owner.Kind {
		case configv1.ClusterProfileKind:
			return owner.Name
		case configv1.ProfileKind:
			return object.ProfileID(summary.Namespace, owner.Name)
		}
	}
	if name := summary.Labels[configv1.ProfileLabel]; name != "" {
		return object.ProfileID(summary.Namespace, name)
	}
	return summary.Labels[configv1.ClusterProfileLabel]
}

// ClusterOf names a ClusterSummary's cluster.
func ClusterOf(summary *configv1.ClusterSummary) types.NamespacedName {
	return types.NamespacedName{Namespace: summary.Spec.ClusterNamespace, Name: summary.Spec.ClusterName}
}

// Gone tells whether the cluster that an inventory describes has been deregistered. cluster may be nil.
func Gone(cluster *libv1.SveltosCluster, inventory *configv1.Inventory) bool {
	return cluster == nil || cluster.DeletionTimestamp != nil ||
		inventory != nil && inventory.RegistrationUID != "" && inventory.RegistrationUID != string(cluster.UID)
}

// Empty tells whether an inventory lists nothing.
func Empty(inventory *configv1.Inventory) bool {
	return inventory == nil || len(inventory.Objects)+len(inventory.Releases) == 0
}

// Abandoned tells whether the object asks to give up its withdrawal.
func Abandoned(o metav1.Object) bool { return o.GetAnnotations()[edictv1.AbandonAnnotation] == "true" }
