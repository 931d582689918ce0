package drift

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/kube/object"
)

const (
	admissionGroup = "admissionregistration.k8s.io"
	rbacGroup      = "rbac.authorization.k8s.io"
)

// Subject is an object as Edict wants it.
type Subject struct {
	// Manifest carries Edict's marks. It is never changed.
	Manifest map[string]any
	// Excluded fields are the profile's driftExclusions.
	Excluded []object.Pointer
	// Inherited fields were there when the object was adopted.
	Inherited []object.Pointer
	// InRelease makes what the Helm CLI wrote count as Edict's own.
	InRelease bool
	// Overwrite makes the fields that controllers added count as extras too.
	Overwrite bool
	// SwitchedOff is set for a workload that is ScaledToZero and has no autoscaler.
	SwitchedOff bool
}

func (s Subject) kind() schema.GroupKind { return object.KeyOf(s.Manifest).GroupKind }

// IsPolicy tells whether a kind belongs to an admission policy engine.
func IsPolicy(kind schema.GroupKind) bool {
	for _, engine := range []string{"kyverno.io", "gatekeeper.sh", "kubewarden.io"} {
		if kind.Group == engine || strings.HasSuffix(kind.Group, "."+engine) {
			return true
		}
	}
	return kind.Group == admissionGroup && strings.Contains(kind.Kind, "AdmissionPolicy")
}

// strict gives the parts of the object to which nobody may add. Elsewhere controllers may.
func (s Subject) strict() []object.Pointer {
	kind := s.kind()
	switch {
	case IsPolicy(kind), kind.Group == admissionGroup, kind.Group == rbacGroup, strings.HasSuffix(kind.Kind, "NetworkPolicy"),
		kind.Group == "" && (kind.Kind == "ResourceQuota" || kind.Kind == "LimitRange"):
		return []object.Pointer{{}}
	case kind == object.SecretKind && (s.Manifest["data"] == nil || s.Manifest["type"] == string(corev1.SecretTypeServiceAccountToken)):
		// A Secret without data is there for a controller to fill, as Gatekeeper's certificate is.
		return nil
	case kind == object.SecretKind, kind == object.ConfigMapKind:
		return []object.Pointer{{"data"}, {"binaryData"}, {"immutable"}}
	}
	return nil
}

// ignored gives the fields that are never drift.
func (s Subject) ignored() []object.Pointer {
	pointers := slices.Concat(s.Excluded, bookkeeping())
	for _, p := range s.Inherited {
		if _, declared := p.Get(s.Manifest); !declared {
			pointers = append(pointers, p)
		}
	}
	if s.aggregated() {
		pointers = append(pointers, object.Pointer{"rules"})
	}
	return pointers
}

func bookkeeping() []object.Pointer {
	return []object.Pointer{
		{"status"}, {"metadata", "finalizers"}, {"metadata", "ownerReferences"},
		object.Annotation(corev1.LastAppliedConfigAnnotation),
		object.Annotation("deployment.kubernetes.io/revision"), object.Annotation(edictv1.ReloadedAnnotation),
		// Removing this one would restart the Pods a second time.
		{"spec", "template", "metadata", "annotations", "kubectl.kubernetes.io/restartedAt"},
	}
}

func (s Subject) aggregated() bool {
	return s.kind() == schema.GroupKind{Group: rbacGroup, Kind: "ClusterRole"} && s.Manifest["aggregationRule"] != nil
}

// delegable gives the fields of body that a controller may take over even
// where the manifest sets them: replicas, and CA bundles.
func delegable(body map[string]any) []object.Pointer {
	switch kind := object.KeyOf(body).GroupKind; {
	case kind == object.CRDKind:
		return []object.Pointer{{"spec", "conversion", "webhook", "clientConfig", "caBundle"}}
	case kind.Group == "apiregistration.k8s.io":
		return []object.Pointer{{"spec", "caBundle"}}
	case kind.Group == admissionGroup:
		webhooks, _ := body["webhooks"].([]any)
		pointers := make([]object.Pointer, len(webhooks))
		for i := range webhooks {
			pointers[i] = object.Pointer{"webhooks", strconv.Itoa(i), "clientConfig", "caBundle"}
		}
		return pointers
	}
	return []object.Pointer{Replicas()}
}

// IsPerson tells whether a field manager is a tool that people use by hand or in scripts.
func IsPerson(manager string) bool {
	manager = strings.ToLower(manager)
	return manager == "oc" || manager == "helm" || slices.ContainsFunc([]string{
		"kubectl", "k9s", "kubecolor", "lens", "openlens", "freelens", "node-fetch", "headlamp", "dashboard", "rancher", "mozilla",
		"curl", "wget", "httpie", "postman", "python", "openapi-generator", "go-http-client", "terraform", "hashicorp", "pulumi", "ansible", "unknown",
	}, func(tool string) bool { return strings.HasPrefix(manager, tool) })
}

func within(roots []object.Pointer, p object.Pointer) bool {
	return slices.ContainsFunc(roots, func(root object.Pointer) bool { return root.Contains(p) })
}

// Expires tells a Job that Kubernetes deletes once it has run. To put it back would run it again and again.
func (s Subject) Expires() bool {
	ttl, _ := object.Pointer{"spec", "ttlSecondsAfterFinished"}.Get(s.Manifest)
	return s.kind() == schema.GroupKind{Group: "batch", Kind: "Job"} && ttl != nil
}
