package drift

import (
	"bytes"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/kube/object"
)

// sveltosManager is the field manager of Sveltos's applies.
const sveltosManager = "application/apply-patch"

// WrittenBySveltos tells Sveltos's own object from a copy of it, which may bear the same marks.
// Without managedFields the marks have to do.
func WrittenBySveltos(body map[string]any) bool {
	entries := object.Wrap(body).GetManagedFields()
	return len(entries) == 0 || slices.ContainsFunc(entries, func(entry metav1.ManagedFieldsEntry) bool { return Sveltos(body, entry) })
}

// Sveltos is the Predecessor of what Sveltos deployed. It also knows the updates by which Sveltos writes CRDs. Their manager is whatever its program is called.
func Sveltos(body map[string]any, entry metav1.ManagedFieldsEntry) bool {
	if entry.Manager == sveltosManager {
		return true
	}
	return object.KeyOf(body).GroupKind == object.CRDKind && entry.Manager != edictv1.FieldManager && !IsPerson(entry.Manager) &&
		fieldsOf(entry).Has(fieldpath.MakePathOrDie("metadata", "annotations", configv1.HashAnnotation))
}

func fieldsOf(entry metav1.ManagedFieldsEntry) *fieldpath.Set {
	set := &fieldpath.Set{}
	if entry.FieldsV1 == nil || set.FromJSON(bytes.NewReader(entry.FieldsV1.GetRawBytes())) != nil {
		return &fieldpath.Set{}
	}
	return set
}

// Predecessor tells the entries of managedFields that an earlier deployer of the object wrote.
type Predecessor func(body map[string]any, entry metav1.ManagedFieldsEntry) bool

// Chart is the Predecessor of an object that a release wrote: through the helm command, or through
// Helm's SDK in any program, which is known by the annotation that it puts on a release's objects.
func Chart(_ map[string]any, entry metav1.ManagedFieldsEntry) bool {
	return entry.Subresource == "" && (entry.Manager == "helm" || !IsPerson(entry.Manager) && entry.Manager != untracked &&
		fieldsOf(entry).Has(fieldpath.MakePathOrDie("metadata", "annotations", "meta.helm.sh/release-name")))
}

// OwnChart is the Predecessor of an object that has left a release which may be someone else's. Only what the hub wrote for a chart passes.
func OwnChart(_ map[string]any, entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == ChartManager
}

// IsCharts tells an object that the hub last applied as a chart's alone. No edit by hand can make it look so.
func IsCharts(body map[string]any) bool {
	live := object.Wrap(body)
	meta := object.MetaOf(live)
	return meta.Owner == "" && meta.Release.Name != "" && slices.ContainsFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return isOwnApply(entry) && Chart(body, entry)
	})
}

// Nobody is the Predecessor of any other object.
func Nobody(map[string]any, metav1.ManagedFieldsEntry) bool { return false }

// isHelm knows the Helm SDK, whatever program it ran in, by the annotation that it puts on a release's objects.
func (m manager) isHelm() bool {
	return m.role == roleController && m.owns(object.Annotation("meta.helm.sh/release-name"))
}
