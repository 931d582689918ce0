package policyengine

import (
	"testing"

	"sigs.k8s.io/yaml"
)

func TestActionAndAudit(t *testing.T) {
	const (
		legacy     = "{apiVersion: kyverno.io/v1, kind: ClusterPolicy, spec: "
		cel        = "{apiVersion: policies.kyverno.io/v1, kind: "
		constraint = "{apiVersion: constraints.gatekeeper.sh/v1beta1, kind: K8sLabels"
		native     = "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy"
	)
	for manifest, want := range map[string]string{
		"{apiVersion: v1, kind: ConfigMap}":                                                                    "",
		"{apiVersion: kyverno.io/v2, kind: PolicyException}":                                                   Exempts,
		legacy + "{rules: [{validate: {message: m}}]}}":                                                        Audits,
		legacy + "{validationFailureAction: Enforce, rules: [{mutate: {}}]}}":                                  Modifies,
		legacy + "{validationFailureAction: enforce, rules: [{validate: {message: m}}]}}":                      Enforces,
		legacy + "{validationFailureAction: Enforce, rules: [{validate: {failureAction: Audit}}]}}":            Audits,
		legacy + "{rules: [{validate: {message: m}}, {verifyImages: [{failureAction: Enforce}]}]}}":            EnforcesInPart,
		legacy + "{validationFailureActionOverrides: [{action: Enforce}], rules: [{validate: {message: m}}]}}": EnforcesInPart,
		legacy + "{rules: [{validate: {failureAction: Audit, failureActionOverrides: [{action: Enforce}]}}]}}": EnforcesInPart,
		cel + "ValidatingPolicy, spec: {}}":                                                                    Enforces,
		cel + "NamespacedImageValidatingPolicy, spec: {validationActions: [Warn]}}":                            Audits,
		cel + "MutatingPolicy, spec: {}}":                                                                      Modifies,
		constraint + "}":                                                                                       Enforces,
		constraint + ", spec: {enforcementAction: warn}}":                                                      Audits,
		constraint + ", spec: {enforcementAction: scoped, scopedEnforcementActions: [{action: deny}]}}":        Enforces,
		native + "}": Defines,
		native + "Binding, spec: {validationActions: [Audit, Deny]}}": Enforces,
	} {
		var body map[string]any
		if err := yaml.Unmarshal([]byte(manifest), &body); err != nil {
			t.Fatal(err)
		}
		if got := Action(body); got != want {
			t.Errorf("%s: the action is %q, want %q", manifest, got, want)
		}
		refuses := want == Enforces || want == EnforcesInPart
		if refuses {
			want = Audits
		}
		if changed := Audit(body); changed != refuses || Action(body) != want {
			t.Errorf("%s: Audit gives %t, and the action %q", manifest, changed, Action(body))
		}
	}
}
