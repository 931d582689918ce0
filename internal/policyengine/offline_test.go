package policyengine

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"
)

func policyOf(t *testing.T, kind, spec string) (body map[string]any) {
	t.Helper()
	if spec == "-" {
		return nil
	} else if err := yaml.Unmarshal(fmt.Appendf(nil, "{apiVersion: %s, metadata: {name: p, namespace: ns}, spec: {%s}}", kind, spec), &body); err != nil {
		t.Fatal(err)
	}
	return body
}

const (
	legacyKind      = "kyverno.io/v1, kind: ClusterPolicy"
	celKind         = "policies.kyverno.io/v1, kind: ValidatingPolicy"
	legacyException = "kyverno.io/v2, kind: PolicyException"
	celException    = "policies.kyverno.io/v1, kind: PolicyException"
)

func TestShifts(t *testing.T) {
	const audit, enforce = "rules: [{name: a, validate: {pattern: 1}}]", "validationFailureAction: Enforce, rules: [{name: a, validate: {pattern: 1}}]"
	for _, c := range []struct{ kind, before, after, want string }{
		{legacyKind, "-", enforce, "[{Stricter new, and enforced}]"},
		{legacyKind, "-", audit, "[]"},
		{legacyKind, audit, "-", "[]"},
		{legacyKind, enforce, "-", "[{Looser enforced, and removed}]"},
		{legacyKind, audit, enforce, "[{Stricter Audit to Enforce}]"},
		{legacyKind, enforce, audit, "[{Looser Enforce to Audit}]"},
		{legacyKind, enforce, enforce, "[]"},
		{legacyKind, enforce, strings.Replace(enforce, "1", "2", 1), "[{Either rules edited}]"},
		{legacyKind, audit, strings.Replace(audit, "1", "2", 1), "[]"},
		{legacyKind, audit, "rules: [{name: b, validate: {failureAction: Enforce}}]", "[{Stricter new rule, and enforced}]"},
		{legacyKind, enforce, "validationFailureActionOverrides: [{action: Audit, namespaces: [a]}], " + enforce, "[{Looser Enforce to Audit}]"},
		{celKind, "validationActions: [Warn]", "validationActions: [Deny]", "[{Stricter Audit to Enforce}]"},
		{"constraints.gatekeeper.sh/v1beta1, kind: Names", "", "enforcementAction: warn", "[{Looser Enforce to Audit}]"},
		{"admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy", "validations: [1]", "validations: [2]", "[{Either rules edited}]"},
		{celException, "-", "", "[{Looser new exception}]"},
		{legacyException, "", "-", "[{Stricter exception removed}]"},
		{legacyException, "", "match: {}", "[{Either exception edited}]"},
	} {
		if got := fmt.Sprint(Shifts(policyOf(t, c.kind, c.before), policyOf(t, c.kind, c.after))); got != c.want {
			t.Errorf("from %q to %q: %s, want %s", c.before, c.after, got, c.want)
		}
	}
}

func TestActionsCarryOverToOtherRules(t *testing.T) {
	live := policyOf(t, legacyKind, "rules: [{name: a, validate: {failureAction: Enforce}}, {name: b, validate: {}}, {name: c, verifyImages: [{mutateDigest: false}]}]")
	next := policyOf(t, legacyKind, "validationFailureAction: Enforce, rules: [{name: b, validate: {pattern: 2, failureAction: Enforce}}, {name: a, validate: {}}, {name: c, verifyImages: [{}]}]")
	want := policyOf(t, legacyKind, "rules: [{name: b, validate: {pattern: 2}}, {name: a, validate: {failureAction: Enforce}}, {name: c, verifyImages: [{mutateDigest: false}]}]")
	if ActionsOf(live).Set(next); !reflect.DeepEqual(next, want) {
		t.Errorf("got %v", next)
	}
}

func TestWhereAViolationIsRefused(t *testing.T) {
	const rules = ", rules: [{name: a, validate: {pattern: 1}}, {name: b, validate: {failureAction: Audit}}]"
	for spec, want := range map[string][2]bool{
		"validationFailureAction: Enforce":                                                                        {true, false},
		"validationFailureAction: Enforce, admission: false":                                                      {false, false},
		"validationFailureActionOverrides: [{action: Enforce, namespaceSelector: {matchLabels: {tier: gold}}}]":   {true, false},
		"validationFailureActionOverrides: [{action: Enforce, namespaceSelector: {matchLabels: {tier: tin}}}]":    {false, false},
		"validationFailureAction: Enforce, validationFailureActionOverrides: [{action: Audit, namespaces: [s*]}]": {false, false},
	} {
		refuses, shop := RefuserOf(policyOf(t, legacyKind, spec+rules)), &metav1.ObjectMeta{Name: "shop", Labels: map[string]string{"tier": "gold"}}
		if got := [2]bool{refuses("autogen-a", shop), refuses("b", shop)}; got != want {
			t.Errorf("%s: %v", spec, got)
		}
	}
}

func TestWhatCanBeJudgedOffline(t *testing.T) {
	read := func(_ schema.GroupKind, _, name string) (map[string]any, error) {
		return map[string]map[string]any{"list": {"data": map[string]any{"a": "b"}}}[name], nil
	}
	rule := func(resources, more string) string {
		return "rules: [{name: r, match: {any: [{resources: {" + resources + "}}]}, " + more + "}]"
	}
	const pod, check = "kinds: [Pod]", "validate: {pattern: 1}"
	cel := func(operation, expression string) string {
		return fmt.Sprintf("matchConstraints: {resourceRules: [{apiGroups: [apps], operations: [%s], resources: [deployments, deployments/scale]}]}, validations: [{expression: %q}]", operation, expression)
	}
	for _, c := range []struct{ kind, spec, targets, gap string }{
		{legacyKind, rule("kinds: [Pod, v1/Service, apps/v1/Deployment, '*/Job', batch/*/CronJob, Pod/exec, v1/Pod.status]", check), "[{* Pod  } {* Service  } {apps Deployment  } {* Job  } {batch CronJob  }]", ""},
		{legacyKind, rule(pod+", operations: [UPDATE]", check), "[]", "only on updates"},
		{legacyKind, rule(pod, "verifyImages: [{}]"), "[]", "registry"},
		{legacyKind, rule(pod, "generate: {kind: A}"), "[]", ""},
		{legacyKind, rule(pod, "context: [{name: c, configMap: {name: list}}], "+check), "[{* Pod  }]", ""},
		{legacyKind, rule(pod, "context: [{name: c, configMap: {name: absent}}], "+check), "[]", "reads data"},
		{legacyKind, rule(pod, "validate: {foreach: [{context: [{name: c, imageRegistry: {}}]}]}"), "[]", "reads data"},
		{legacyKind, rule(pod, "validate: {message: '{{request.userInfo.username}}'}"), "[]", "who sends"},
		{legacyKind, rule(pod, "exclude: {any: [{clusterRoles: [admin]}]}, "+check), "[{* Pod  }]", "who sends"},
		{celKind, cel("CREATE", "true"), "[{apps  deployments }]", ""},
		{celKind, cel("DELETE", "true"), "[]", "only on updates"},
		{celKind, cel("'*'", "resource\n.List('v1', 'pods', '')"), "[]", "reads data"},
		{celKind, cel("CREATE", "oldObject == null"), "[{apps  deployments }]", "old object"},
		{"policies.kyverno.io/v1, kind: ImageValidatingPolicy", cel("CREATE", "true"), "[]", "registry"},
		{"constraints.gatekeeper.sh/v1beta1, kind: Names", "", "[{* *  }]", ""},
	} {
		o := Validation(policyOf(t, c.kind, c.spec), nil, read)
		if gaps := strings.Join(o.Gaps, ""); fmt.Sprint(o.Targets) != c.targets || !strings.Contains(gaps, c.gap) || (gaps == "") != (c.gap == "") || (o.Body == nil) != (c.targets == "[]") {
			t.Errorf("%s: the targets are %v, and the gaps %q", c.spec, o.Targets, o.Gaps)
		}
	}
}

func TestKyvernosInstallation(t *testing.T) {
	deployment := policyOf(t, "apps/v1, kind: Deployment", `template: {spec: {containers: [{name: kyverno, image: "r:5000/kyverno:v1.19.2@sha256:00", args: [--enablePolicyException=true, --exceptionNamespace=ns]}]}}`)
	in, err := ReadInstallation(Kyverno(), deployment, func(schema.GroupKind, string, string) (map[string]any, error) {
		return map[string]any{"data": map[string]any{
			"resourceFilters": "[*/*,kube-*,*] [ReplicaSet,*,*]\n[Pod/binding,*,*] [Job,shop,backup-*]",
			"webhooks":        `{"namespaceSelector": {"matchExpressions": [{"key": "spared", "operator": "DoesNotExist"}]}}`,
		}}, nil
	})
	if err != nil || in.Version != "1.19.2" || RefusesRetired(in.Version) || !RefusesRetired("1.20.0") || !RefusesRetired("2.0.0") {
		t.Fatalf("got %+v, %v", in, err)
	}
	for object, want := range map[string]bool{"Pod shop a": false, "Pod kube-system a": true, "ReplicaSet shop a": true, "Job shop backup-1": true, "Job shop a": false, "Pod spared a": true} {
		f := strings.Fields(object)
		if got := in.Spares(schema.GroupKind{Kind: f[0]}, &metav1.ObjectMeta{Name: f[2]}, &metav1.ObjectMeta{Name: f[1], Labels: map[string]string{f[1]: ""}}); got != want {
			t.Errorf("%s is spared: %t", object, got)
		}
	}
	exception := &unstructured.Unstructured{Object: policyOf(t, celException, "expiresAt: '2030-01-01T00:00:00Z'")}
	at := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	got := []string{in.WhyIgnored(exception, at.Add(-time.Second)), in.WhyIgnored(exception, at), (&Installation{}).WhyIgnored(exception, at)}
	exception.SetNamespace("other")
	if got = append(got, in.WhyIgnored(exception, at)); !slices.Equal(got, []string{"", "it has expired", whyOff, whyElsewhere}) {
		t.Errorf("got %q", got)
	}
}
