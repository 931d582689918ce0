package policyengine

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"
)

func TestRead(t *testing.T) {
	const (
		legacy, cel          = "kyverno.io/v1, kind: ClusterPolicy", "policies.kyverno.io/v1, kind: ValidatingPolicy"
		template, constraint = "templates.gatekeeper.sh/v1, kind: ConstraintTemplate", "constraints.gatekeeper.sh/v1beta1, kind: Names"
		scoped               = constraint + ", spec: {enforcementAction: scoped, scopedEnforcementActions: [{action: deny, enforcementPoints: [{name: vap.k8s.io}%s]}]}"
		noRights             = "{type: RBACPermissionsGranted, status: 'False', reason: Failed}"
		noBinding            = "{byPod: [{id: a, observedGeneration: 2, enforced: true, errors: [{message: 'could not create ValidatingAdmissionPolicyBinding: x'}]}]}"
		nativeState          = "{byPod: [{id: a, observedGeneration: 2, enforced: true, enforcementPointsStatus: [{enforcementPoint: vap.k8s.io, state: %s, message: no CEL}]}]}"
	)
	var (
		ready, undated   = Readiness{State: Ready}, Readiness{State: Ready, Undated: 2}
		nativeOnly, both = fmt.Sprintf(scoped, ""), fmt.Sprintf(scoped, ", {name: validation.gatekeeper.sh}")
		notReady         = func(reason string) Readiness { return Readiness{State: NotReady, Reason: reason} }
	)
	for _, c := range []struct {
		head, status string
		want         Readiness
	}{
		{legacy, "null", Readiness{}},
		{legacy, "{conditions: 7}", Readiness{}},
		{legacy, "{ready: false, autogen: {}}", Readiness{}},
		{legacy, "{ready: true}", undated},
		{legacy, "{ready: false, conditions: [{type: Ready, status: 'True'}]}", undated},
		{legacy, "{conditions: [{type: Ready, status: 'True', observedGeneration: 2}]}", ready},
		{legacy, "{conditions: [{type: Ready, status: 'True', observedGeneration: 1}]}", Readiness{}},
		{legacy, "{conditions: [{type: Ready, status: 'False', message: Not ready yet}]}", notReady("Ready: Not ready yet")},
		{cel, "{conditionStatus: {ready: true, conditions: [{type: WebhookConfigured, status: 'True'}]}}", undated},
		{cel, "{conditionStatus: {ready: false, conditions: [{type: WebhookConfigured, status: 'True'}, " + noRights + "]}}",
			Readiness{State: Ready, Reason: "Kyverno lacks the rights to report on the kinds that it matches", Undated: 2}},
		{cel, "{conditionStatus: {ready: false, conditions: [{type: WebhookConfigured, status: 'False', reason: Failed}, " + noRights + "]}}", notReady("WebhookConfigured: Failed")},
		{cel, "{conditionStatus: {ready: false, conditions: [" + noRights + "]}}", notReady("Kyverno lacks the rights to report on the kinds that it matches")},
		{legacy, "{autogen: {}, conditions: [{type: Ready, status: 'True', reason: Succeeded, message: Ready}], validatingadmissionpolicy: {generated: false, message: ''}}", undated},
		{cel, "{generated: false, conditionStatus: {ready: true, message: '', conditions: [{type: WebhookConfigured, status: 'True'}, {type: RBACPermissionsGranted, status: 'True'}]}}", undated},
		{cel, "{ready: false}", notReady("it gives no reason")},
		{cel, "{conditionStatus: {message: ''}}", Readiness{}},
		{"kyverno.io/v2, kind: PolicyException", "{ready: true}", Readiness{}},
		{template, "{created: true, byPod: [{id: a, observedGeneration: 2}]}", ready},
		{template, "{created: true, byPod: [{id: a, observedGeneration: 2}, {id: b, observedGeneration: 1, errors: [{code: old}]}]}", Readiness{}},
		{template, "{created: false, byPod: [{id: a, observedGeneration: 2}]}", Readiness{}},
		{template, "{created: true, byPod: [{id: a, observedGeneration: 2, errors: [{code: ingest_error, message: bad Rego}]}]}", notReady("a: bad Rego")},
		{constraint, "{totalViolations: 3}", Readiness{}},
		{constraint, "{byPod: [{id: a, observedGeneration: 2, enforced: true}]}", ready},
		{constraint, "{byPod: [{id: a, observedGeneration: 2, enforced: true}, {id: b, observedGeneration: 2}]}", notReady("b does not enforce it")},
		{constraint, fmt.Sprintf(nativeState, "error"), ready},
		{both, noBinding, Readiness{State: Ready, Reason: "Gatekeeper cannot generate its native policy, and enforces it through its webhook"}},
		{nativeOnly, noBinding, notReady("a: could not create ValidatingAdmissionPolicyBinding: x")},
		{nativeOnly, fmt.Sprintf(nativeState, "error"), notReady("a: its native binding cannot be generated: no CEL")},
		{nativeOnly, fmt.Sprintf(nativeState, "waiting"), Readiness{}},
		{nativeOnly, fmt.Sprintf(nativeState, "generated"), ready},
		{"admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, spec: {policyName: p}", "null", Readiness{State: Ready, Binds: "p"}},
	} {
		var u unstructured.Unstructured
		if err := yaml.Unmarshal(fmt.Appendf(nil, "{apiVersion: %s, metadata: {generation: 2}, status: %s}", c.head, c.status), &u); err != nil {
			t.Fatal(err)
		}
		if got := Read(u.Object); got != c.want {
			t.Errorf("%s %s: got %v, want %v", c.head, c.status, got, c.want)
		}
	}
}

// The frames of these messages are those that Kyverno 1.13 and 1.19, Gatekeeper 3.23 and Kubernetes 1.34 give.
func TestReadRefusal(t *testing.T) {
	const (
		legacy     = "admission webhook \"validate.kyverno.svc-fail\" denied the request: \n\nresource Secret/default/bad was blocked due to the following policies \n\n"
		cel        = `admission webhook "vpol.validate.kyverno.svc-fail" denied the request: `
		gatekeeper = `admission webhook "validation.gatekeeper.sh" denied the request: `
		builtin    = `secrets "bad" is forbidden: `
	)
	for message, want := range map[string]string{
		legacy + "a:\n  names: not this one\nb:\n  names: 'validation error: rule names failed at path /x/'\n": "Kyverno: a b /",
		legacy + "a:\n  names: 'failed to check deny conditions: failed to substitute\n    variables'\n":       "Kyverno: / a",
		legacy + "a:\n  names: 'failed to load context: no such ConfigMap'\nb:\n  names: no\n":                 "Kyverno: b / a",
		legacy + "[": "Kyverno: /",
		cel + "Policy a failed: not this one; Policy b error: error: no such key: data":                         "Kyverno: a / b",
		gatekeeper + "[a] not this one\n[b] template:3: eval_conflict_error: several outputs\n[a] nor that":     "Gatekeeper: a / b",
		gatekeeper + "[a] unable to match constraints: no namespace":                                            "Gatekeeper: / a",
		gatekeeper + "context deadline exceeded":                                                                "Gatekeeper: /",
		builtin + "ValidatingAdmissionPolicy 'a' with binding 'b' denied request: not this one":                 "the API server: a b /",
		builtin + "ValidatingAdmissionPolicy 'a' denied request: expression 'x' resulted in error: no such key": "the API server: / a",
		builtin + `violates PodSecurity "restricted:latest": privileged`:                                        "<nil>: /",
		`admission webhook "kyverno-svc.policies.svc" denied the request: an exception names no policy`:         "Kyverno: /",
		`admission webhook "other.example.com" denied the request: [a] no`:                                      "<nil>: /",
		builtin + `User "a" cannot create resource "secrets"`:                                                   "no denial",
		`Internal error occurred: failed calling webhook "validate.kyverno.svc-fail": connection refused`:       "no denial",
	} {
		got := "no denial"
		if r, denied := ReadRefusal(message); denied {
			got = strings.Join(strings.Fields(fmt.Sprint(r.Engine, ": ", strings.Join(r.Violated, " "), " / ", strings.Join(r.Broken, " "))), " ")
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s:\n%s", message, diff)
		}
	}
}

func TestARefusalNamesAPolicyOfItsOwnEngine(t *testing.T) {
	var (
		legacy     = schema.GroupKind{Group: legacyGroup, Kind: "ClusterPolicy"}
		constraint = schema.GroupKind{Group: constraintGroup, Kind: "Names"}
		binding    = schema.GroupKind{Group: nativeGroup, Kind: "ValidatingAdmissionPolicyBinding"}
	)
	for _, c := range []struct {
		engine Engine
		named  string
		kind   schema.GroupKind
		want   bool
	}{
		{kyverno{}, "a", legacy, true},
		{kyverno{}, "b", legacy, false},
		{kyverno{}, "a", constraint, false},
		{kyverno{}, "a", schema.GroupKind{Group: legacyGroup, Kind: exceptionKind}, false},
		{gatekeeper{}, "a", schema.GroupKind{Group: templateGroup, Kind: "ConstraintTemplate"}, false},
		{native{}, "a", binding, true},
		{native{}, "cpol-a", legacy, true},
		{native{}, "cpol-a", binding, false},
		{native{}, "gatekeeper-names-a", constraint, true},
	} {
		if got := (Refusal{Engine: c.engine, Violated: []string{c.named}}).By(c.kind, "a"); got != c.want {
			t.Errorf("%s names %s: got %v for the %s a", c.engine, c.named, got, c.kind)
		}
	}
}
