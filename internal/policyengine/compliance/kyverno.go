package compliance

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/edict/edict/internal/policyengine"
)

// unreportedLabel takes a policy out of Kyverno's reports.
const unreportedLabel = "reports.kyverno.io/disabled"

// PolicyKinds gives the kinds by which Kyverno validates. Only they tell of a policy that reports nothing.
func PolicyKinds() []schema.GroupVersionKind {
	return []schema.GroupVersionKind{
		{Group: policyengine.LegacyGroup, Version: "v1", Kind: "ClusterPolicy"},
		{Group: policyengine.LegacyGroup, Version: "v1", Kind: "Policy"},
		{Group: policyengine.CELGroup, Version: "v1", Kind: "ImageValidatingPolicy"},
		{Group: policyengine.CELGroup, Version: "v1", Kind: "NamespacedImageValidatingPolicy"},
		{Group: policyengine.CELGroup, Version: "v1", Kind: "NamespacedValidatingPolicy"},
		{Group: policyengine.CELGroup, Version: "v1", Kind: "ValidatingPolicy"},
	}
}

// scanOf reads what Kyverno notes on a result from 1.14 on. A policy that generates or mutates has nothing to scan for.
func scanOf(source, process string) scan {
	switch {
	case process == "background scan":
		return scansAll
	case process == "admission review" && !strings.Contains(source, "Generating") && !strings.Contains(source, "Mutating"):
		return scansNothing
	}
	return scanUnknown
}

// kyvernoPolicy has the fields of both groups.
type kyvernoPolicy struct {
	Metadata struct {
		subject
		Labels map[string]string `json:"labels"`
	} `json:"metadata"`
	Spec struct {
		Background *bool        `json:"background"`
		Rules      []legacyRule `json:"rules"`
		Evaluation struct {
			Background struct {
				Enabled *bool `json:"enabled"`
			} `json:"background"`
		} `json:"evaluation"`
		Match struct {
			Rules []filter `json:"resourceRules"`
		} `json:"matchConstraints"`
	} `json:"spec"`
	Status struct {
		// Autogen is Kyverno's own word on the controllers that it judges, for which each release has other conditions.
		Autogen struct {
			Rules   []legacyRule `json:"rules"`
			Configs map[string]struct {
				Targets []subject `json:"targets"`
			} `json:"configs"`
		} `json:"autogen"`
		Generated bool `json:"generated"`
		Native    struct {
			Generated bool `json:"generated"`
		} `json:"validatingadmissionpolicy"`
	} `json:"status"`
}

type legacyRule struct {
	Match struct {
		legacyFilter
		Any []legacyFilter `json:"any"`
		All []legacyFilter `json:"all"`
	} `json:"match"`
	Validate     map[string]json.RawMessage `json:"validate"`
	VerifyImages []json.RawMessage          `json:"verifyImages"`
}

type legacyFilter struct {
	Resources filter `json:"resources"`
}

// filter has Kinds in the legacy group, and Resources in the other.
type filter struct {
	Kinds      []string `json:"kinds"`
	Resources  []string `json:"resources"`
	Operations []string `json:"operations"`
}

func (r *Report) readPolicy(kind schema.GroupKind, body []byte) error {
	var p kyvernoPolicy
	err := json.Unmarshal(body, &p)
	if r.identity = (identity{p.Metadata.Namespace, p.Metadata.Name}); err != nil {
		return err
	}
	d := &definition{policy: policyOf(policyengine.SourceOf(kind), strings.TrimPrefix(p.Metadata.Namespace+"/"+p.Metadata.Name, "/")), kinds: p.kinds()}
	background, field, nativePrefix := p.Spec.Background, "spec.background", "cpol-"
	if kind.Group == policyengine.CELGroup {
		background, field, nativePrefix = p.Spec.Evaluation.Background.Enabled, "spec.evaluation.background.enabled", "vpol-"
	}
	_, unreported := p.Metadata.Labels[unreportedLabel]
	switch r.definition = d; {
	case len(d.kinds) == 0:
		// It judges requests such as an exec or a deletion, so no object that exists can violate it.
	case unreported:
		d.unscanned, d.optedOut = "it has the label "+unreportedLabel, true
	case p.Status.Generated || p.Status.Native.Generated:
		d.standIn = policyOf(policyengine.NativeSource, nativePrefix+p.Metadata.Name)
		d.unscanned = "Kyverno leaves it to the ValidatingAdmissionPolicy " + d.standIn.Value().name + ", which has no results"
	case !*cmp.Or(background, new(true)):
		d.unscanned = field + " is false"
	}
	return nil
}

// kinds gives those whose stored objects the policy validates. Resources other than Pods and their controllers keep their plural.
func (p *kyvernoPolicy) kinds() (kinds []string) {
	filters := p.Spec.Match.Rules
	for _, rule := range slices.Concat(p.Spec.Rules, p.Status.Autogen.Rules) {
		if len(rule.Validate)+len(rule.VerifyImages) > 0 {
			for _, f := range slices.Concat(rule.Match.Any, rule.Match.All, []legacyFilter{rule.Match.legacyFilter}) {
				filters = append(filters, f.Resources)
			}
		}
	}
	for _, f := range filters {
		if len(f.Operations) > 0 && !slices.ContainsFunc(f.Operations, func(op string) bool { return op == "CREATE" || op == "UPDATE" || op == "*" }) {
			continue
		}
		for _, selector := range f.Kinds {
			// A selector may start with a group and a version, and end with a subresource.
			if last := selector[strings.LastIndexAny(selector, "/.")+1:]; last != "" && !unicode.IsLower(rune(last[0])) {
				kinds = append(kinds, last)
			}
		}
		for _, resource := range f.Resources {
			if resource = strings.TrimSuffix(resource, "/*"); !strings.Contains(resource, "/") {
				kinds = append(kinds, kindOf(resource))
			}
		}
	}
	for _, config := range p.Status.Autogen.Configs {
		for _, target := range config.Targets {
			if len(kinds) > 0 {
				kinds = append(kinds, target.Kind)
			}
		}
	}
	slices.Sort(kinds)
	return slices.Clone(slices.Compact(kinds))
}

func kindOf(resource string) string {
	for _, kind := range append(podControllers(), podKind) {
		if strings.EqualFold(resource, kind+"s") {
			return kind
		}
	}
	return resource
}
