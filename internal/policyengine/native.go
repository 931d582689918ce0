package policyengine

import (
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const nativeGroup = "admissionregistration.k8s.io"

// native is the API server, which enforces an admission policy once it has stored it and a binding.
type native struct{}

func (native) String() string { return "the API server" }

func (native) Role(kind schema.GroupKind) Role {
	if kind.Group == nativeGroup && strings.Contains(kind.Kind, "AdmissionPolicy") {
		return Policy
	}
	return None
}

func (native) Webhook() *Webhook { return nil }

func (native) Tests(schema.GroupKind) []Test { return nil }

func (native) read(policy *unstructured.Unstructured) Readiness {
	name, _, _ := unstructured.NestedString(policy.Object, "spec", "policyName")
	return Readiness{State: Ready, Binds: name}
}

// BoundKind is the kind of policy that a kind of binding names.
func BoundKind(binding schema.GroupKind) schema.GroupKind {
	return schema.GroupKind{Group: binding.Group, Kind: strings.TrimSuffix(binding.Kind, "Binding")}
}

// BindingKind is the kind without which a kind of policy does nothing, if it has one.
func BindingKind(policy schema.GroupKind) (_ schema.GroupKind, needed bool) {
	return schema.GroupKind{Group: policy.Group, Kind: policy.Kind + "Binding"}, native{}.Role(policy) == Policy && !IsBinding(policy)
}

// IsBinding tells whether a kind puts a native policy in force.
func IsBinding(kind schema.GroupKind) bool {
	return native{}.Role(kind) == Policy && BoundKind(kind) != kind
}

var nativeDenial = regexp.MustCompile(`(?s)^ValidatingAdmissionPolicy '([^']*)'(?: with binding '([^']*)')? denied request: ?(.*)`)

func (native) refusal(text string) (r Refusal) {
	found := nativeDenial.FindStringSubmatch(text)
	for i := 1; i < len(found)-1; i++ {
		if found[i] != "" {
			r.add(found[i], celError.MatchString(found[3]))
		}
	}
	return r
}
