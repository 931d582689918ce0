package policyengine

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"
)

const (
	legacyGroup   = "kyverno.io"
	celGroup      = "policies.kyverno.io"
	exceptionKind = "PolicyException"
)

type kyverno struct{}

func (kyverno) String() string { return "Kyverno" }

func (kyverno) Role(kind schema.GroupKind) Role {
	switch {
	case kind.Group != legacyGroup && kind.Group != celGroup:
	case kind.Kind == exceptionKind:
		return Exception
	case kind.Group == legacyGroup && (kind.Kind == "ClusterPolicy" || kind.Kind == "Policy"),
		kind.Group == celGroup && strings.HasSuffix(kind.Kind, "Policy") && !strings.HasSuffix(kind.Kind, "DeletingPolicy"):
		return Policy
	}
	return None
}

// ExceptionsTo gives the kinds of exception that the engine of a policy kind has, each in its newest version.
func ExceptionsTo(kind schema.GroupKind) []schema.GroupVersionKind {
	if (kyverno{}).Role(kind) != Policy {
		return nil
	}
	return []schema.GroupVersionKind{{Group: legacyGroup, Version: "v2", Kind: exceptionKind}, {Group: celGroup, Version: "v1", Kind: exceptionKind}}
}

func (kyverno) Webhook() *Webhook {
	return &Webhook{Word: "kyverno", Configuration: "kyverno-resource-validating-webhook-cfg", Selector: "webhook.kyverno.io/managed-by=kyverno"}
}

// What Kyverno warns of an exception that it stores and never reads.
const (
	exceptionsOff  = "PolicyException resources would not be processed until it is enabled."
	otherNamespace = "PolicyException resource namespace must match the defined namespace."
	noNamespace    = "The exceptionNamespace flag is not set"
)

// The same, with the remedy.
const (
	whyOff         = "Kyverno has exceptions turned off; set features.policyExceptions.enabled in its chart"
	whyElsewhere   = "Kyverno reads exceptions from another namespace; move it there, or change features.policyExceptions.namespace in its chart"
	whyNoNamespace = "Kyverno has no namespace for exceptions; set features.policyExceptions.namespace in its chart"
)

func (kyverno) Tests(kind schema.GroupKind) []Test {
	const nameless = `"exceptions": [{"policyName": "", "ruleNames": []}]`
	switch {
	case kind.Kind == exceptionKind && kind.Group == legacyGroup:
		return []Test{{Body: `{"spec": {` + nameless + `}}`, Says: "An exception requires a policy name", Idle: map[string]string{
			exceptionsOff: whyOff, otherNamespace: whyElsewhere, noNamespace: whyNoNamespace,
		}}}
	case kind.Kind == exceptionKind:
		return []Test{
			{Body: `{"spec": {"policyRefs": [{"name": "", "kind": ""}]}}`, Says: "must specify policy name", Idle: map[string]string{exceptionsOff: whyOff}},
			// The namespace binds both kinds, but Kyverno tells only of the older.
			{
				Create: schema.GroupVersionKind{Group: legacyGroup, Version: "v2", Kind: exceptionKind},
				Body:   `{"metadata": {"generateName": "edict-test-"}, "spec": {"match": {}, ` + nameless + `}}`, Idle: map[string]string{otherNamespace: whyElsewhere},
			},
		}
	case kind.Group == legacyGroup:
		return []Test{{Body: `{"spec": {"rules": [{"name": "edict-test", "match": {"any": [{"resources": {"kinds": ["ConfigMap"]}}]}}]}}`}}
	}
	return []Test{{Body: `{"spec": {"matchConditions": [{"name": "edict-test", "expression": "("}]}}`}}
}

// kyvernoStatus is the status of a legacy kind, and status.conditionStatus of the others.
type kyvernoStatus struct {
	Ready      *bool              `json:"ready"`
	Message    string             `json:"message"`
	Conditions []metav1.Condition `json:"conditions"`
}

func (kyverno) read(policy *unstructured.Unstructured) Readiness {
	status, _ := policy.Object["status"].(map[string]any)
	if inner, nested := status["conditionStatus"].(map[string]any); nested {
		status = inner
	}
	var s kyvernoStatus
	if runtime.DefaultUnstructuredConverter.FromUnstructured(status, &s) != nil {
		return Readiness{}
	}
	// The legacy field is deprecated, and false whenever the status is written for another reason.
	if policy.GroupVersionKind().Group == legacyGroup && s.Ready != nil && !*s.Ready {
		s.Ready = nil
	}
	var (
		faults     []string
		note       string
		dated      = policy.GetGeneration() <= 1
		conditions = map[string]metav1.ConditionStatus{}
	)
	for _, c := range s.Conditions {
		if c.ObservedGeneration != 0 && c.ObservedGeneration < policy.GetGeneration() {
			return Readiness{}
		}
		dated, conditions[c.Type] = dated || c.ObservedGeneration != 0, c.Status
		if c.Status == metav1.ConditionFalse && c.Type == "RBACPermissionsGranted" {
			note = "Kyverno lacks the rights to report on the kinds that it matches"
		} else if c.Status == metav1.ConditionFalse {
			faults = append(faults, c.Type+": "+cmp.Or(c.Message, c.Reason))
		}
	}
	if ready := conditions["Ready"]; ready != "" && ready != metav1.ConditionUnknown {
		s.Ready = new(ready == metav1.ConditionTrue)
	} else if note != "" && conditions["WebhookConfigured"] == metav1.ConditionTrue {
		// Those rights are for background scans. Admission works without them.
		s.Ready = new(len(faults) == 0)
	}
	switch {
	case s.Ready == nil:
		return Readiness{}
	case !*s.Ready:
		return Readiness{State: NotReady, Reason: cmp.Or(strings.Join(faults, "; "), note, s.Message, "it gives no reason")}
	case dated:
		return Readiness{State: Ready, Reason: note}
	}
	return Readiness{State: Ready, Reason: note, Undated: policy.GetGeneration()}
}

var (
	celVerdict = regexp.MustCompile(`(?:^|; )Policy (\S+) (failed|error): `)
	// The legacy kinds list a rule that erred just like one that was violated.
	ruleError = regexp.MustCompile(`failed to (load context|evaluate |check deny conditions|substitute variables|process foreach|create foreach|instantiate handler|deserialize|get exceptions)|` +
		`variable substitution failed| execution error: |error in parameterized resource|^Error (while|getting) `)
)

func (kyverno) refusal(text string) (r Refusal) {
	_, listed, legacy := strings.Cut(text, "was blocked due to the following policies")
	if !legacy {
		for _, found := range celVerdict.FindAllStringSubmatch(text, -1) {
			r.add(found[1], found[2] == "error")
		}
		return r
	}
	var rules map[string]map[string]string
	// A list that cannot be read names no policy, which is no verdict.
	_ = yaml.Unmarshal([]byte(listed), &rules)
	for _, name := range slices.Sorted(maps.Keys(rules)) {
		for _, message := range rules[name] {
			r.add(name, ruleError.MatchString(message) || celError.MatchString(message))
		}
	}
	return r
}
