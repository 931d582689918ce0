package policyengine

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
)

// The groups whose policies have results.
const LegacyGroup, CELGroup, ConstraintGroup = legacyGroup, celGroup, constraintGroup

const (
	// GatekeeperSource is the source of constraints' results.
	GatekeeperSource = "gatekeeper"
	// NativeSource is Kyverno's for the results of a ValidatingAdmissionPolicy.
	NativeSource = "ValidatingAdmissionPolicy"
)

// SourceOf gives the source under which the results of a kind of policy are reported. Names are unique only within one.
func SourceOf(kind schema.GroupKind) string {
	switch kind.Group {
	case constraintGroup:
		return GatekeeperSource
	case legacyGroup:
		return "kyverno"
	case celGroup:
		return "Kyverno" + strings.TrimPrefix(kind.Kind, "Namespaced")
	}
	return NativeSource
}

// ReportedAs gives the source and the name of a policy's results. Those of a binding are its policy's.
func ReportedAs(policy *unstructured.Unstructured) (source, name string) {
	id := IDOf(policy.GroupVersionKind().GroupKind(), policy.GetNamespace(), policy.GetName())
	return id.Source, cmp.Or(Read(policy.Object).Binds, id.Name)
}

// IDOf names a policy as its results do.
func IDOf(kind schema.GroupKind, namespace, name string) edictv1.PolicyID {
	if kind.Group == constraintGroup {
		namespace = kind.Kind
	}
	return edictv1.PolicyID{Source: SourceOf(kind), Name: strings.TrimPrefix(namespace+"/"+name, "/")}
}

// IDOfDenier is IDOf for a policy as an Event names it, without its group. A constraint may be of any kind.
func IDOfDenier(policy edictv1.ObjectName) edictv1.PolicyID {
	kind := schema.GroupKind{Group: constraintGroup, Kind: policy.Kind}
	switch {
	case policy.Kind == "ClusterPolicy", policy.Kind == "Policy":
		kind.Group = legacyGroup
	case strings.HasSuffix(policy.Kind, "atingPolicy"):
		kind.Group = celGroup
	}
	return IDOf(kind, policy.Namespace, policy.Name)
}

// ID names the policy, for an exception in that namespace.
func (e Exempted) ID(namespace string) edictv1.PolicyID {
	if e.Kind == "" {
		return IDOf(schema.GroupKind{Group: legacyGroup}, "", e.Name)
	} else if !strings.HasPrefix(e.Kind, "Namespaced") {
		namespace = ""
	}
	return IDOf(schema.GroupKind{Group: celGroup, Kind: e.Kind}, namespace, e.Name)
}

// HasResults is false for a ConstraintTemplate, whose constraints have them.
func HasResults(kind schema.GroupKind) bool {
	_, role := Of(kind)
	return role == Policy && kind.Group != templateGroup
}

// BaseRule is the rule on Pods from which Kyverno has derived one for their controllers.
func BaseRule(rule string) string {
	if base, derived := strings.CutPrefix(rule, "autogen-cronjob-"); derived {
		return base
	}
	return strings.TrimPrefix(rule, "autogen-")
}

// ScansExisting tells whether Kyverno's reports on a policy cover the objects that were there before it.
func ScansExisting(body map[string]any) bool {
	path := []string{"spec", "background"}
	if kindOf(body).Group == celGroup {
		path = []string{"spec", "evaluation", "background", "enabled"}
	}
	scans, given, _ := unstructured.NestedBool(body, path...)
	return scans || !given
}
