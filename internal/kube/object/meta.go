package object

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/policyengine"
)

const (
	resourcePolicyAnnotation   = "helm.sh/resource-policy"
	releaseNameAnnotation      = "meta.helm.sh/release-name"
	releaseNamespaceAnnotation = "meta.helm.sh/release-namespace"
)

// Meta is the little that the engine keeps of a live object's metadata. Its
// size does not follow the object's, as annotations can hold whole manifests.
type Meta struct {
	UID             types.UID
	ResourceVersion string
	// Stamp changes with every write that can matter, and not with a write to status
	// where the kind has a generation.
	Stamp string
	// Owner is the ClusterSummary named on the object.
	Owner string
	// Adoption is the value of the adopted annotation.
	Adoption string
	// Hash is the annotation that stands for the manifest which a profile last applied.
	Hash string
	// Registration is the label that all has which a hub deployed.
	Registration string
	// Record is set for a Secret that holds a revision of Release.
	Record bool
	// Derived is set for what a controller or a chart's hook made, and so is nobody's own work.
	Derived     bool
	Terminating bool
	// FromSveltos is set for an object with Sveltos's marks and no Owner.
	FromSveltos bool
	// Keep is set when the object asks never to be deleted.
	Keep bool
	// Release is the Helm release that the object's annotations name, if any.
	Release types.NamespacedName
	// Readiness is known only from the watch of a policy kind.
	Readiness policyengine.Readiness
	// Action is that of a policy that was read whole.
	Action string
}

// MetaOf reduces an object's metadata.
func MetaOf(o metav1.Object) Meta {
	annotations, labels := o.GetAnnotations(), o.GetLabels()
	meta := Meta{
		UID:             o.GetUID(),
		ResourceVersion: o.GetResourceVersion(),
		Owner:           annotations[edictv1.OwnerAnnotation],
		Adoption:        annotations[edictv1.AdoptedAnnotation],
		Terminating:     o.GetDeletionTimestamp() != nil,
		Keep:            strings.EqualFold(strings.TrimSpace(annotations[resourcePolicyAnnotation]), "keep"),
		Release:         types.NamespacedName{Namespace: annotations[releaseNamespaceAnnotation], Name: annotations[releaseNameAnnotation]},
	}
	meta.Hash, meta.Registration = annotations[configv1.HashAnnotation], labels[edictv1.RegistrationLabel]
	meta.Derived = len(o.GetOwnerReferences()) > 0 || annotations["helm.sh/hook"] != "" || labels["app.kubernetes.io/managed-by"] == "kyverno"
	if meta.Record = labels["owner"] == "helm" && strings.HasPrefix(o.GetName(), "sh.helm.release.v1."); meta.Record {
		meta.Release = types.NamespacedName{Namespace: o.GetNamespace(), Name: labels["name"]}
	}
	if whole, ok := o.(*unstructured.Unstructured); ok {
		meta.Readiness, meta.Action = policyengine.Read(whole.Object), policyengine.Action(whole.Object)
	}
	meta.FromSveltos = meta.Owner == "" && annotations[configv1.HashAnnotation] != ""
	content := meta.ResourceVersion
	if generation := o.GetGeneration(); generation > 0 {
		content = strconv.FormatInt(generation, 10) + digestOf(labels) + digestOf(annotations)
	}
	meta.Stamp = Digest(string(meta.UID), content, strconv.FormatBool(meta.Terminating))[:16]
	return meta
}

func digestOf(m map[string]string) string {
	parts := make([]string, 0, 2*len(m))
	for _, key := range slices.Sorted(maps.Keys(m)) {
		parts = append(parts, key, m[key])
	}
	return Digest(parts...)
}

// Wrap gives access to the metadata of unstructured data, without copying it.
func Wrap(body map[string]any) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: body}
}

// KeyOf is the key that body is written with.
func KeyOf(body map[string]any) Key {
	u := Wrap(body)
	return Key{GroupKind: u.GroupVersionKind().GroupKind(), Namespace: u.GetNamespace(), Name: u.GetName()}
}

// Label points at a label.
func Label(key string) Pointer { return Pointer{"metadata", "labels", key} }

// Annotation points at an annotation.
func Annotation(key string) Pointer { return Pointer{"metadata", "annotations", key} }
