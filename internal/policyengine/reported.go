package policyengine

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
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
	kind := policy.GroupVersionKind().GroupKind()
	if kind.Group == constraintGroup {
		return SourceOf(kind), kind.Kind + "/" + policy.GetName()
	}
	return SourceOf(kind), cmp.Or(Read(policy.Object).Binds, strings.TrimPrefix(policy.GetNamespace()+"/"+policy.GetName(), "/"))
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
