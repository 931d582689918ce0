package preview

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edict/edict/test/chartrepo"
)

// wantError expects one error, or none if want is empty.
func wantError(t *testing.T, files map[string]string, want string) {
	t.Helper()
	rendering, text := rendered(t, files)
	if len(rendering.Errors) != min(len(want), 1) || !strings.Contains(text, want) {
		t.Errorf("want %q, got %+v", want, rendering.Findings)
	}
}

func TestTheHubsVerdictOnItsOwnKinds(t *testing.T) {
	const selector = "{matchExpressions: [{key: a, operator: In}]}"
	for _, c := range []struct{ kind, spec, want string }{
		{"EventSource", "resourceSelectors: [{group: '', version: v1, kind: Pod}]", ""},
		{"EventSource", "messagingMatchCriteria: [{subject: '*'}]", "error: EventSource x: spec.messagingMatchCriteria[0].subject"},
		{"EventTrigger", "eventSourceName: '{{ .a }}'\nsourceClusterSelector: {}\ncloudEventAction: Delete", "7: error: EventTrigger x: spec.cloudEventAction"},
		{"EventSource", "resourceSelectors: [{group: '', version: apps/v1, kind: Pod}]", "4: error: EventSource x: spec.resourceSelectors[0].version"},
		{"HealthCheck", "resourceSelectors: [{group: '', version: v1, kind: Pod}]\nevaluateHealth: |\n  -- one\n  a = = 1", "8: error: HealthCheck x: spec.evaluateHealth: line 2"},
		{"Classifier", "classifierLabels: [{key: 'a b', value: c}]", "4: error: Classifier x: spec.classifierLabels[0].key"},
		{"SveltosCluster", "activeWindow: {from: soon, to: '0 1 * * *'}", "5: error: SveltosCluster default/x: spec.activeWindow.from"},
		{"SveltosCluster", "tokenRequestRenewalOption: {renewTokenRequestInterval: 1h, tokenDuration: 1m}", "5: error: SveltosCluster default/x: spec.tokenRequestRenewalOption.tokenDuration"},
		{"SveltosCluster", "livenessChecks: [{name: a, resourceSelectors: [], condition: ' '}]", "5: error: SveltosCluster default/x: spec.livenessChecks[0] (a): condition is empty"},
		{"ClusterSet", "clusterSelector: " + selector, "4: error: ClusterSet x: spec.clusterSelector"},
		{"ClusterHealthCheck", "clusterSelector: {}\nnotifications: []\nlivenessChecks: [{name: a, type: HealthCheck}]", "7: error: ClusterHealthCheck x: spec.livenessChecks[0]"},
		{"EventTrigger", "eventSourceName: '{{ .a }}'\nsourceClusterSelector: " + selector, "6: error: EventTrigger x: spec.sourceClusterSelector"},
		{"Techsupport", "deliveryMethods: []\nonDemand: true\nfromManagement: {logs: [{}]}", "5: error: Techsupport x: spec.deliveryMethods is empty"},
		{"RoleRequest", "serviceAccountNamespace: a--b\nserviceAccountName: c", "6: error: RoleRequest x: spec.serviceAccountNamespace"},
	} {
		t.Run(c.kind, func(t *testing.T) {
			file := fmt.Sprintf("apiVersion: lib.projectsveltos.io/v1beta1\nkind: %s\nmetadata: {name: x}\nspec:\n  %s\n", c.kind, strings.ReplaceAll(c.spec, "\n", "\n  "))
			wantError(t, map[string]string{"x.yaml": file}, c.want)
		})
	}
}

func TestMetadataThatAnAPIServerRefuses(t *testing.T) {
	const configMap, role = "v1\nkind: ConfigMap", "rbac.authorization.k8s.io/v1\nkind: ClusterRole"
	for _, c := range []struct{ kind, metadata, want string }{
		{configMap, "name: a\n  namespace: Not_Valid", "hub/s.yaml:10: error: ClusterProfile p on default/dev, default/prod: ConfigMap default/s, key a, line 5: ConfigMap Not_Valid/a: metadata.namespace is not valid"},
		{configMap, "name: A", "metadata.name is not valid"},
		{configMap, "name: a\n  labels: {a: 'b c'}", `the label "a"`},
		{configMap, "name: a\n  annotations: {a/b/c: d}", `the annotation "a/b/c"`},
		{configMap, "name: a\n  annotations: {a: " + strings.Repeat("x", 256<<10) + "}", "larger than 256 KiB"},
		{configMap, "name: a\n  finalizers: ['a b']", "metadata.finalizers[0]"},
		{configMap, "name: a\n  ownerReferences: [{apiVersion: v1, kind: Pod, name: a}]", "metadata.ownerReferences[0].uid is missing"},
		{configMap, "name: a\n  lables: {a: b}", "did you mean labels?"},
		{"v1\nkind: Namespace", "name: a.b", "metadata.name is not valid"},
		{configMap, "name: a.b\n  annotations: {Example.com/A: 'b c'}", ""},
		{role, "name: 'system:A'\n  namespace: Not_Valid", ""},
		{"user.example.com/v1\nkind: Group", "name: Site Admins", ""},
	} {
		t.Run(c.want, func(t *testing.T) {
			wantError(t, map[string]string{"p.yaml": profile("p", fromS), "s.yaml": policies("apiVersion: " + c.kind + "\nmetadata:\n  " + c.metadata)}, c.want)
		})
	}
	t.Run("in the files themselves", func(t *testing.T) {
		wantError(t, map[string]string{"s.yaml": strings.Replace(policies("a"), "name: s", "name: s, namespace: Not_Valid", 1)}, "hub/s.yaml:3: error: ConfigMap Not_Valid/s: metadata.namespace")
	})
	t.Run("with no cluster", func(t *testing.T) {
		source := strings.Replace(policies(strings.Replace(manifest, "name: a", "name: A", 1)), "projectsveltos.io/template", "a", 1)
		wantError(t, map[string]string{"p.yaml": strings.Replace(profile("p", fromS), "all:", "none:", 1), "s.yaml": source}, "hub/s.yaml:6: error: ClusterProfile p: ConfigMap default/s")
	})
}

const ruleCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: rules.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {kind: Rule, plural: rules}
  versions:
  - {name: v0, served: false}
  - name: v1
    served: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            required: [action]
            x-kubernetes-validations: [{rule: "self.action != 'Enforce' || !has(self.port)"}]
            properties:
              action: {type: string, enum: [Audit, Enforce], default: Audit}
              background: {type: boolean}
              port: {x-kubernetes-int-or-string: true}
              list: {type: array, items: {type: string, nullable: true}}
              free: {type: object, x-kubernetes-preserve-unknown-fields: true, properties: {a: {type: string}}}
              inner: {type: object, x-kubernetes-embedded-resource: true, properties: {spec: {type: object}}}
`

func TestObjectsAreCheckedByTheCRDsOfTheRender(t *testing.T) {
	repository := chartrepo.Start(chartrepo.Options{})
	defer repository.Close()
	if err := repository.PublishFiles("engine", "1.0.0", map[string]string{
		"crds/a.yaml": ruleCRD, "templates/a.yaml": "apiVersion: example.com/v1\nkind: Rule\nmetadata: {name: own}\nspec: {{ toJson .Values }}",
	}); err != nil {
		t.Fatal(err)
	}
	engine := func(values string) string {
		return profile("z", fmt.Sprintf("helmCharts: [{repositoryURL: %q, repositoryName: r, chartName: r/engine, chartVersion: 1.0.0, releaseName: e, releaseNamespace: e, values: %q}]", repository.URL, values))
	}
	for _, c := range []struct{ version, spec, want string }{
		{"v1", "{port: http, list: [null], background: null, free: {b: 1}, inner: {kind: Pod}}", ""},
		{"v1", "action: Enforced", `hub/s.yaml:10: error: ClusterProfile p on default/dev, default/prod: ConfigMap default/s, key a, line 5: Rule a: spec.action must be one of "Audit", "Enforce"`},
		{"v1", "backgrond: true", "line 5: Rule a: unknown field spec.backgrond; did you mean background?"},
		{"v1", "background: 'true'", "spec.background must be true or false"},
		{"v1", "{action: Enforce, port: 1}", "must hold"},
		{"v0", "{}", "line 1: Rule a: the CRD rules.example.com does not serve the version v0; write one of [v1]"},
	} {
		rule := policies("apiVersion: example.com/" + c.version + "\nkind: Rule\nmetadata: {name: a}\nspec:\n  " + c.spec)
		t.Run("a chart's CRD, "+c.spec, func(t *testing.T) {
			wantError(t, map[string]string{"p.yaml": profile("p", fromS), "s.yaml": rule, "z.yaml": engine("")}, c.want)
		})
		t.Run("a source's CRD, "+c.spec, func(t *testing.T) {
			wantError(t, map[string]string{"p.yaml": profile("p", "policyRefs: [{kind: ConfigMap, name: s}, {kind: GitRepository, name: repo}]"), "s.yaml": rule, "repo/a.yaml": ruleCRD}, c.want)
		})
	}
	t.Run("a chart's own object", func(t *testing.T) {
		rendering, text := rendered(t, map[string]string{"z.yaml": engine("{action: Enforced, backgrond: true}")})
		if len(rendering.Errors) != 1 || len(rendering.Warnings) != 1 || !strings.Contains(rendering.Warnings[0].Message, "Rule own: unknown field") || rendering.Errors[0].Line != 6 {
			t.Errorf("got:\n%s", text)
		}
	})
}

func TestKyvernosOwnCRDsAndPolicies(t *testing.T) {
	const root = "../../../shared/kyverno/"
	names, _ := filepath.Glob(root + "policies/*/*.yaml")
	if len(names) == 0 {
		t.Skip("Kyverno's files are not beside the repository")
	}
	files := map[string]string{"p.yaml": profile("p", "policyRefs: [{kind: GitRepository, name: repo}]")}
	for _, name := range append(names, root+"install-1.13.1.yaml") {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		files["repo/"+strings.TrimPrefix(name, root)] = string(text)
	}
	const typos = "apiVersion: kyverno.io/v1\nkind: ClusterPolicy\nmetadata: {name: typos}\nspec:\n  validationFailureAction: Enforced\n  backgrond: true\n"
	files["repo/typos.yaml"] = typos
	rendering, _ := rendered(t, files, "dev")
	var places []string
	for _, f := range rendering.Errors {
		places = append(places, fmt.Sprint(f.File, ":", f.Line))
	}
	if strings.Join(places, " ") != "repo/typos.yaml:5 repo/typos.yaml:6" || len(rendering.Clusters[0].Profiles[0].Objects) < len(names) {
		t.Errorf("of %d policies, got %+v", len(names), rendering.Errors)
	}
}
