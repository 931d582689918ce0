package techsupport

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/redact"
)

// marks say of each object and release in one cluster's inventories whether it may hold a Secret's values.
type marks map[object.Key]bool

// marksOf goes by the cluster's UID, since several registrations may share it.
func marksOf(summaries []configv1.ClusterSummary, clusterUID string, isHub bool) marks {
	known := marks{}
	for i := range summaries {
		inventory := summaries[i].Status.Inventory
		if inventory == nil {
			continue
		}
		here := inventory.ClusterUID == clusterUID
		add := func(entries configv1.ObjectEntries, sensitive bool) {
			for _, e := range entries {
				if key := (object.Key{GroupKind: schema.GroupKind{Group: e.Group, Kind: e.Kind}, Namespace: e.Namespace, Name: e.Name}); e.Local && isHub || !e.Local && here {
					known[key] = known[key] || sensitive || e.Sensitive
				}
			}
		}
		if here || isHub {
			add(inventory.Objects, false)
		}
		for _, release := range inventory.Releases {
			if key := object.ReleaseKey(release.Namespace, release.Name); here {
				known[key] = known[key] || release.MayBeSensitive()
				add(release.Objects, release.MayBeSensitive())
			}
		}
	}
	return known
}

// withhold gives what the archive may have of an object, or nil for none of it. It changes body.
func (m marks) withhold(body map[string]any) map[string]any {
	o, key := object.Wrap(tidy(body)), object.KeyOf(body)
	switch {
	case key.GroupKind == object.SecretKind && body["type"] == object.StoredSecretType:
		return nil
	case key.GroupKind == object.SecretKind:
		return outline(body, "type", "immutable")
	case object.MetaOf(o).Record, holdsCopies(key):
		return outline(body)
	case m.derives(o):
		// A template may have put a value anywhere.
		mask(body, "metadata", "labels")
		return outline(body)
	}
	return body
}

// holdsCopies tells the reports in which an agent passes on whole objects, whose marks are not known here.
func holdsCopies(key object.Key) bool {
	return key.Group == libv1.GroupVersion.Group && (key.Kind == "EventReport" || key.Kind == "HealthCheckReport") ||
		key.Group == edictv1.GroupVersion.Group && key.Kind == "AgentReport"
}

// derives tells whether an object may have been made from a Secret.
func (m marks) derives(o *unstructured.Unstructured) bool {
	key, meta, annotations := object.KeyOf(o.Object), object.MetaOf(o), o.GetAnnotations()
	sensitive, listed := m[key]
	_, marked := annotations[edictv1.SensitiveAnnotation]
	switch {
	case sensitive, marked, annotations[configv1.ReferenceKindAnnotation] == object.SecretKind.Kind, m[object.ReleaseKey(meta.Release.Namespace, meta.Release.Name)]:
		return true
	case !listed && (meta.Owner != "" || meta.Registration != "") && len(o.GetOwnerReferences()) == 0:
		// A hub has deployed it, and no inventory says from what. Controllers copy these marks to what they own.
		return true
	case annotations["helm.sh/hook"] != "" && m.anyRelease():
		// A hook does not name its release.
		return true
	}
	for _, ref := range o.GetOwnerReferences() {
		owner := object.Key{GroupKind: schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind(), Namespace: key.Namespace, Name: ref.Name}
		// A Pod repeats the template of its owner's owner, whose name starts that of its own.
		above := owner
		above.Kind, above.Name = map[string]string{"ReplicaSet": "Deployment", "Job": "CronJob"}[ref.Kind], ref.Name[:max(0, strings.LastIndex(ref.Name, "-"))]
		if m[owner] || m[owner.Scoped(false)] || m[above] {
			return true
		}
	}
	return false
}

func (m marks) anyRelease() bool {
	for key, sensitive := range m {
		if sensitive && key.GroupKind == object.ReleaseKind {
			return true
		}
	}
	return false
}

// tidy drops the record of managers, and the annotations in which tools keep a copy of the manifest.
func tidy(body map[string]any) map[string]any {
	unstructured.RemoveNestedField(body, "metadata", object.ManagedFields)
	maps.DeleteFunc(fields(body, "metadata", "annotations"), func(key string, _ any) bool {
		return strings.Contains(key, "last-applied") || key == "kapp.k14s.io/original" || key == "objectset.rio.cattle.io/applied"
	})
	return body
}

// outline leaves an object's identity, the keys of its data and annotations, and the fields that are named.
func outline(body map[string]any, kept ...string) map[string]any {
	for field := range body {
		if (field == "data" || field == "binaryData") && fields(body, field) != nil {
			mask(body, field)
		} else if !slices.Contains(kept, field) && !slices.Contains([]string{"apiVersion", "kind", "metadata"}, field) {
			body[field] = redact.Mask
		}
	}
	mask(body, "metadata", "annotations")
	return body
}

func mask(body map[string]any, path ...string) {
	values := fields(body, path...)
	for key := range values {
		values[key] = redact.Mask
	}
}

// fields gives the map at a path itself, not a copy, and nil if there is none.
func fields(body map[string]any, path ...string) map[string]any {
	value, _ := object.Pointer(path).Get(body)
	found, _ := value.(map[string]any)
	return found
}
