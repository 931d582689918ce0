package policyengine

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Offline is the part of a policy that can be evaluated on stored objects, with no cluster and no network.
type Offline struct {
	// Body is nil if no such part is left. It has neither actions nor marks, so it changes only if its verdicts may.
	Body    map[string]any
	Targets []Target
	// Gaps say what is left out. An engine's command would pass over each of these in silence, or guess.
	Gaps []string
}

const (
	gapUpdates  = "acts only on updates, deletions or subresources, which no stored object shows"
	gapRegistry = "needs a registry"
	gapData     = "reads data from the cluster or the network"
	gapUser     = "depends on who sends the request, and was judged for a user whom it does not name"
	gapWhoAsks  = "depends on who sends the request"
)

var (
	celReadsData  = regexp.MustCompile(`\b(resource|http|globalContext)\s*\.\s*(?i:get|list|post|client)\b|\bGetMetadata\(`)
	regoReadsData = regexp.MustCompile(`\bdata\.inventory\b|\bhttp\.send\b|\bexternal_data\b|\bnet\.lookup_ip_addr\b`)
	asksWho       = regexp.MustCompile(`\buserInfo\b|\bauthorizer\.|\{\{\s*(serviceAccountName|request\.(roles|clusterRoles))`)
)

// Bare gives a copy of an object with only what its engine reads.
func Bare(body map[string]any) map[string]any {
	from, bare := &unstructured.Unstructured{Object: body}, &unstructured.Unstructured{Object: map[string]any{"spec": runtime.DeepCopyJSONValue(body["spec"])}}
	bare.SetGroupVersionKind(from.GroupVersionKind())
	bare.SetNamespace(from.GetNamespace())
	bare.SetName(from.GetName())
	const controllers = "pod-policies.kyverno.io/autogen-controllers"
	if value, found := from.GetAnnotations()[controllers]; found {
		bare.SetAnnotations(map[string]string{controllers: value})
	}
	return bare.Object
}

// Validation gives the part of a policy that judges. definition is a binding's policy, a constraint's template, or nil.
func Validation(body, definition map[string]any, read Reader) Offline {
	o, kind := Offline{Body: Bare(body)}, kindOf(body)
	o.Body["spec"] = WithoutActions(o.Body)
	spec, _ := o.Body["spec"].(map[string]any)
	switch defined, _ := definition["spec"].(map[string]any); {
	case kind.Group == legacyGroup:
		o.takeRules(spec, "validate", read)
	case kind.Group == constraintGroup:
		o.takeConstraint(spec, defined)
	case RefusesSilently(kind):
		o.takeResourceRules(defined)
	case kind.Group == celGroup && strings.HasSuffix(kind.Kind, "ImageValidatingPolicy"):
		o.leaveOut(gapRegistry)
	case kind.Group == celGroup && strings.HasSuffix(kind.Kind, "ValidatingPolicy"):
		o.takeResourceRules(spec)
	}
	return o.finish()
}

// Mutation gives the part of a policy that changes a request's own object.
func Mutation(body map[string]any, read Reader) Offline {
	o, kind := Offline{Body: Bare(body)}, kindOf(body)
	o.Body["spec"] = WithoutActions(o.Body)
	switch spec, _ := o.Body["spec"].(map[string]any); {
	case kind.Group == legacyGroup:
		o.takeRules(spec, "mutate", read)
	case !strings.Contains(kind.Kind, "Mutating"):
	case kind.Group == nativeGroup:
		o.leaveOut("is a native mutation, which is not evaluated")
	case spec["targetMatchConstraints"] == nil:
		o.takeResourceRules(spec)
	}
	return o.finish()
}

func (o *Offline) finish() Offline {
	if len(o.Targets) == 0 {
		o.Body = nil
	}
	return *o
}

func (o *Offline) leaveOut(why string) { o.Targets, o.Gaps = nil, []string{"it " + why} }

func text(value any) string {
	encoded, _ := json.Marshal(value)
	return strings.NewReplacer(`\n`, " ", `\t`, " ").Replace(string(encoded))
}

func (o *Offline) takeResourceRules(spec map[string]any) {
	if mode, _, _ := unstructured.NestedString(spec, "evaluation", "mode"); mode != "" && mode != "Kubernetes" {
		return
	}
	for _, rule := range decode[admissionv1.MatchResources](spec["matchConstraints"]).ResourceRules {
		before := len(o.Targets)
		for _, group := range rule.APIGroups {
			for _, resource := range rule.Resources {
				if resource = strings.TrimSuffix(resource, "/*"); creates(rule.Operations) && !strings.Contains(resource, "/") {
					o.Targets = append(o.Targets, Target{Group: group, Resource: resource})
				}
			}
		}
		if len(o.Targets) == before {
			o.Gaps = []string{"one of its resourceRules " + gapUpdates}
		}
	}
	switch all := text(spec); {
	case celReadsData.MatchString(all):
		o.leaveOut(gapData)
	case asksWho.MatchString(all):
		o.leaveOut(gapWhoAsks)
	case strings.Contains(all, "oldObject"):
		o.Gaps = append(o.Gaps, "it compares an update with the old object, and was judged for a creation alone")
	}
}

func (o *Offline) takeConstraint(spec, template map[string]any) {
	match, _ := spec["match"].(map[string]any)
	entries := tables(match["kinds"])
	if len(entries) == 0 {
		entries = []map[string]any{nil}
	}
	orAll := func(list any) []string {
		if names := decode[[]string](list); len(names) > 0 {
			return names
		}
		return []string{anything}
	}
	for _, kinds := range entries {
		for _, group := range orAll(kinds["apiGroups"]) {
			for _, kind := range orAll(kinds["kinds"]) {
				o.Targets = append(o.Targets, Target{Group: group, Kind: kind})
			}
		}
	}
	if all := text(template); regoReadsData.MatchString(all) {
		o.leaveOut(gapData)
	} else if asksWho.MatchString(all) {
		o.leaveOut(gapWhoAsks)
	}
}

// takeRules keeps the rules of a legacy policy that have that part.
func (o *Offline) takeRules(spec map[string]any, part string, read Reader) {
	var kept []any
	for _, rule := range tables(spec["rules"]) {
		gap := func(why string) { o.Gaps = append(o.Gaps, fmt.Sprintf("its rule %v %s", rule["name"], why)) }
		work, _ := rule[part].(map[string]any)
		if part == "validate" && (len(tables(rule["verifyImages"])) > 0 || work["manifests"] != nil) {
			gap(gapRegistry)
			continue
		} else if len(work) == 0 || work["targets"] != nil {
			continue
		}
		var targets []Target
		match := decode[legacyMatch](rule["match"]).filters()
		for _, filter := range match {
			for _, selector := range filter.Resources.Kinds {
				if t := parseKindSelector(selector); creates(filter.Resources.Operations) && (t.Subresource == "" || t.Subresource == anything) {
					targets = append(targets, t)
				}
			}
		}
		switch cel, _ := work["cel"].(map[string]any); {
		case len(targets) == 0:
			gap(gapUpdates)
		case !inlineContext(rule, read), cel["paramKind"] != nil:
			gap(gapData)
		case asksWho.MatchString(text(rule)), slices.ContainsFunc(match, legacyFilter.asksWho):
			gap(gapWhoAsks)
		default:
			if slices.ContainsFunc(decode[legacyMatch](rule["exclude"]).filters(), legacyFilter.asksWho) {
				gap(gapUser)
			} else if strings.Contains(text(rule), "oldObject") {
				gap("compares an update with the old object, and was judged for a creation alone")
			}
			kept, o.Targets = append(kept, rule), append(o.Targets, targets...)
		}
	}
	if conditions, _, _ := unstructured.NestedSlice(spec, "webhookConfiguration", "matchConditions"); len(kept) > 0 && len(conditions) > 0 {
		o.Gaps = append(o.Gaps, "the matchConditions of its webhook were not applied, so it may spare more")
	}
	if spec != nil {
		spec["rules"] = kept
	}
}

// inlineContext puts each ConfigMap that a rule names outright in the place of its lookup. It is false if the rule reads anything else.
func inlineContext(part map[string]any, read Reader) bool {
	for _, entry := range tables(part["context"]) {
		if entry["variable"] != nil {
			continue
		}
		at := decode[metav1.ObjectMeta](entry["configMap"])
		if at.Name == "" || strings.Contains(at.Name+at.Namespace, "{{") {
			return false
		}
		found, err := read(schema.GroupKind{Kind: "ConfigMap"}, cmp.Or(at.Namespace, metav1.NamespaceDefault), at.Name)
		if found == nil || err != nil || strings.Contains(text(found["data"]), "{{") {
			return false
		}
		delete(entry, "configMap")
		entry["variable"] = map[string]any{"value": map[string]any{"data": found["data"], "metadata": map[string]any{"name": at.Name, "namespace": at.Namespace}}}
	}
	nested := tables(part["foreach"])
	for _, name := range []string{"validate", "mutate"} {
		if work, found := part[name].(map[string]any); found {
			nested = append(nested, work)
		}
	}
	return !slices.ContainsFunc(nested, func(inner map[string]any) bool { return !inlineContext(inner, read) })
}

// IsDefinition tells whether one object is the policy of a binding, or the template of a constraint.
func IsDefinition(definition, of *unstructured.Unstructured) bool {
	kind, other := kindOf(of.Object), kindOf(definition.Object)
	if kind.Group == constraintGroup {
		return other.Group == templateGroup && definition.GetName() == strings.ToLower(kind.Kind)
	}
	return IsBinding(kind) && other == BoundKind(kind) && definition.GetName() == Read(of.Object).Binds
}
