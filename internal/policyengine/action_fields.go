package policyengine

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Actions are the fields by which a policy tells auditing from enforcing, by their place. One that is absent is nil.
type Actions map[string]any

// ActionsOf reads them from a policy.
func ActionsOf(body map[string]any) Actions {
	actions := Actions{}
	eachActionField(body, func(place string, table map[string]any, field string) { actions[place] = table[field] })
	return actions
}

// Set gives a policy these actions, in place. A rule that they do not know keeps its own.
func (a Actions) Set(body map[string]any) {
	eachActionField(body, func(place string, table map[string]any, field string) {
		if value, known := a[place]; value != nil {
			table[field] = runtime.DeepCopyJSONValue(value)
		} else if known {
			delete(table, field)
		}
	})
}

func eachActionField(body map[string]any, visit func(place string, table map[string]any, field string)) {
	each := func(prefix string, table map[string]any, fields ...string) {
		for _, field := range fields {
			if table != nil {
				visit(prefix+field, table, field)
			}
		}
	}
	spec, _ := body["spec"].(map[string]any)
	switch kindOf(body).Group {
	case legacyGroup:
		each("", spec, "validationFailureAction", "validationFailureActionOverrides")
		for _, rule := range tables(spec["rules"]) {
			validate, _ := rule["validate"].(map[string]any)
			each(fmt.Sprint(rule["name"], "/"), validate, "failureAction", "failureActionOverrides")
			for i, images := range tables(rule["verifyImages"]) {
				// Kyverno refuses an audit that would change the image.
				each(fmt.Sprint(rule["name"], "/", i, "/"), images, "failureAction", "mutateDigest")
			}
		}
	case constraintGroup:
		each("", spec, "enforcementAction", "scopedEnforcementActions")
	default:
		each("", spec, "validationActions")
	}
}

func kindOf(body map[string]any) schema.GroupKind {
	return (&unstructured.Unstructured{Object: body}).GroupVersionKind().GroupKind()
}

// Refuses tells whether some part of a policy refuses what violates it.
func Refuses(body map[string]any) bool {
	action := Action(body)
	return action == Enforces || action == EnforcesInPart
}

// Refuser tells whether a violation of one rule is refused in a namespace.
type Refuser func(rule string, namespace metav1.Object) bool

// RefuserOf reads a policy once, for all its violations.
func RefuserOf(body map[string]any) Refuser {
	var spec legacySpec
	admission, given, _ := unstructured.NestedBool(body, "spec", "admission")
	if kindOf(body).Group == celGroup {
		admission, given, _ = unstructured.NestedBool(body, "spec", "evaluation", "admission", "enabled")
	}
	refuses := Refuses(body) && (admission || !given)
	if !refuses || kindOf(body).Group != legacyGroup || !spec.read(body) {
		return func(string, metav1.Object) bool { return refuses }
	}
	return func(rule string, namespace metav1.Object) bool {
		enforces, known := spec.enforces(rule, namespace.GetName(), func(selector *metav1.LabelSelector) bool { return selects(selector, namespace) })
		return enforces || !known
	}
}

// selects takes a selector that is absent or cannot be read to pick all.
func selects(selector *metav1.LabelSelector, o metav1.Object) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return selector == nil || err != nil || parsed.Matches(labels.Set(o.GetLabels()))
}
