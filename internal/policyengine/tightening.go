package policyengine

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// Tightening is a policy of which some part goes from Audit to Enforce.
type Tightening struct {
	// Policy is its new content.
	Policy *unstructured.Unstructured
	// before and after have no rules unless it is of a legacy kind of Kyverno's. The others have one action for all.
	before, after legacySpec
}

// Tightens gives nil unless the change makes a policy refuse what it has only reported.
func Tightens(live, next map[string]any) *Tightening {
	t := &Tightening{Policy: &unstructured.Unstructured{Object: next}}
	if t.Policy.GroupVersionKind().Group != legacyGroup {
		if Action(live) == Audits && Refuses(next) {
			return t
		}
		return nil
	}
	if !t.before.read(live) || !t.after.read(next) {
		return nil
	}
	// A pattern matches itself, so it stands for its namespaces, and the empty name for all others.
	for _, namespace := range slices.Concat([]string{""}, t.before.namespaces(), t.after.namespaces()) {
		for _, rule := range t.after.Rules {
			if t.tightens(rule.Name, namespace) {
				return t
			}
		}
	}
	return nil
}

// Refuses tells whether a reported violation is refused from now on. It errs toward yes for a rule that cannot be told, as Kyverno cuts long derived names.
func (t *Tightening) Refuses(rule, namespace string) bool {
	_, known := t.before.enforces(rule, "", func(*metav1.LabelSelector) bool { return false })
	return !known || t.tightens(rule, namespace)
}

// tightens tries both answers of every namespaceSelector, so an override by selector that both have is no change.
func (t *Tightening) tightens(rule, namespace string) bool {
	return slices.ContainsFunc([]bool{false, true}, func(answer bool) bool {
		selected := func(*metav1.LabelSelector) bool { return answer }
		before, existed := t.before.enforces(rule, namespace, selected)
		after, _ := t.after.enforces(rule, namespace, selected)
		return existed && !before && after
	})
}

// legacySpec has the fields by which a ClusterPolicy or Policy tells auditing from enforcing.
type legacySpec struct {
	Action    string     `json:"validationFailureAction"`
	Overrides []override `json:"validationFailureActionOverrides"`
	Rules     []struct {
		Name         string  `json:"name"`
		Validate     *check  `json:"validate"`
		VerifyImages []check `json:"verifyImages"`
	} `json:"rules"`
}

type check struct {
	Action    string     `json:"failureAction"`
	Overrides []override `json:"failureActionOverrides"`
}

type override struct {
	Action     string                `json:"action"`
	Namespaces []string              `json:"namespaces"`
	Selector   *metav1.LabelSelector `json:"namespaceSelector"`
}

func (s *legacySpec) read(policy map[string]any) bool {
	spec, _ := policy["spec"].(map[string]any)
	return runtime.DefaultUnstructuredConverter.FromUnstructured(spec, s) == nil
}

// namespaces gives the patterns of all overrides.
func (s *legacySpec) namespaces() (patterns []string) {
	overrides := slices.Clone(s.Overrides)
	for _, rule := range s.Rules {
		if rule.Validate != nil {
			overrides = append(overrides, rule.Validate.Overrides...)
		}
	}
	for _, o := range overrides {
		patterns = append(patterns, o.Namespaces...)
	}
	return patterns
}

// enforces asks selected whether a namespaceSelector picks the namespace.
func (s *legacySpec) enforces(rule, namespace string, selected func(*metav1.LabelSelector) bool) (enforces, exists bool) {
	for _, r := range s.Rules {
		if r.Name != rule && r.Name != BaseRule(rule) {
			continue
		}
		checks := r.VerifyImages
		if r.Validate != nil {
			checks = []check{*r.Validate}
		}
		for _, c := range checks {
			action := c.action(namespace, selected)
			if action == "" {
				action = check{s.Action, s.Overrides}.action(namespace, selected)
			}
			enforces, exists = enforces || strings.EqualFold(action, "Enforce"), true
		}
	}
	return enforces, exists
}

func (c check) action(namespace string, selected func(*metav1.LabelSelector) bool) string {
	for _, o := range c.Overrides {
		named := slices.ContainsFunc(o.Namespaces, func(pattern string) bool { return matches(pattern, namespace) })
		if o.Selector == nil && named || o.Selector != nil && selected(o.Selector) && (named || o.Namespaces == nil) {
			return o.Action
		}
	}
	return c.Action
}
