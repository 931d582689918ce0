package policyengine

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Exemption is what a PolicyException of either group says.
type Exemption struct {
	Policies []Exempted `json:"policies"`
	// Scope words the objects that it is for.
	Scope string `json:"scope"`
	// ExpiresAt is when Kyverno itself stops reading it, which it does from 1.19 on.
	ExpiresAt time.Time `json:"-"`
}

// Exempted is a policy that an exception names.
type Exempted struct {
	// Kind is empty for ClusterPolicy and Policy, and Name of the latter begins with its namespace.
	Kind  string   `json:"kind,omitempty"`
	Name  string   `json:"name"`
	Rules []string `json:"rules,omitempty"`
}

type exceptionSpec struct {
	Exceptions []struct {
		Name  string   `json:"policyName"`
		Rules []string `json:"ruleNames"`
	} `json:"exceptions"`
	Match      legacyMatch `json:"match"`
	Conditions *struct{}   `json:"conditions"`

	Refs            []Exempted `json:"policyRefs"`
	MatchConditions []struct {
		Expression string `json:"expression"`
	} `json:"matchConditions"`
	Images    []string    `json:"images"`
	ExpiresAt metav1.Time `json:"expiresAt"`
}

// decode reads what fits. The API server has checked the rest against the kind's schema.
func decode[T any](from any) (into T) {
	text, _ := json.Marshal(from)
	_ = json.Unmarshal(text, &into)
	return into
}

// ReadException reads one of either group.
func ReadException(body map[string]any) Exemption {
	spec := decode[exceptionSpec](body["spec"])
	e := Exemption{Policies: spec.Refs, ExpiresAt: spec.ExpiresAt.Time}
	for _, one := range spec.Exceptions {
		e.Policies = append(e.Policies, Exempted{Name: one.Name, Rules: one.Rules})
	}
	var all []string
	add := func(part string) {
		if part != "" {
			all = append(all, part)
		}
	}
	var either []string
	for _, filter := range spec.Match.Any {
		either = append(either, filter.String())
	}
	add(strings.Join(either, ", or "))
	for _, filter := range spec.Match.All {
		add(filter.String())
	}
	for _, condition := range spec.MatchConditions {
		add(strings.Join(strings.Fields(condition.Expression), " "))
	}
	if spec.Conditions != nil {
		add("its conditions hold")
	}
	if len(spec.Images) > 0 {
		add("the image is " + strings.Join(spec.Images, " or "))
	}
	e.Scope = cmp.Or(strings.Join(all, ", and "), "everything")
	return e
}

// Is tells whether that is the policy which is meant.
func (e Exempted) Is(policy *unstructured.Unstructured) bool {
	kind := kindOf(policy.Object)
	if e.Kind != "" {
		return kind.Group == celGroup && kind.Kind == e.Kind && policy.GetName() == e.Name
	}
	return kind.Group == legacyGroup && kind.Kind != exceptionKind && e.Name == strings.TrimPrefix(policy.GetNamespace()+"/"+policy.GetName(), "/")
}

// Names tells whether the exception is to that policy.
func (e Exemption) Names(policy *unstructured.Unstructured) bool {
	return slices.ContainsFunc(e.Policies, func(one Exempted) bool { return one.Is(policy) })
}

// Covers tells whether it names a rule that the policy has.
func (e Exempted) Covers(policy *unstructured.Unstructured) bool {
	spec, _ := policy.Object["spec"].(map[string]any)
	return e.Is(policy) && (e.Kind != "" || slices.ContainsFunc(tables(spec["rules"]), func(rule map[string]any) bool {
		name := fmt.Sprint(rule["name"])
		return slices.ContainsFunc(e.Rules, func(pattern string) bool { return matches(BaseRule(pattern), name) })
	}))
}

// matches is Kyverno's wildcard, for texts without a slash.
func matches(pattern, text string) bool {
	found, _ := path.Match(pattern, text)
	return found
}
