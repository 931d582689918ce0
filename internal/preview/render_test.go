package preview

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/preview/checkout"
	"github.com/edict/edict/internal/preview/output"
	"github.com/edict/edict/internal/terminal"
	"github.com/edict/edict/test/chartrepo"
)

type silent struct{}

func (silent) Set(string, int) {}
func (silent) Step()           {}

const clusters = `
{apiVersion: lib.projectsveltos.io/v1beta1, kind: SveltosCluster, metadata: {name: dev, labels: {all: "yes", env: dev}}}
---
{apiVersion: lib.projectsveltos.io/v1beta1, kind: SveltosCluster, metadata: {name: prod, labels: {all: "yes", env: prod}}}`

// profile has its spec from line 6 on.
func profile(name, spec string) string {
	return "apiVersion: config.projectsveltos.io/v1beta1\nkind: ClusterProfile\nmetadata: {name: " + name + "}\nspec:\n  clusterSelector: {matchLabels: {all: 'yes'}}\n  " +
		strings.ReplaceAll(spec, "\n", "\n  ") + "\n"
}

// policies is the ConfigMap s, whose text starts on line 6.
func policies(text string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: s, annotations: {projectsveltos.io/template: x}}\ndata:\n  a: |\n    " + strings.ReplaceAll(text, "\n", "\n    ") + "\n"
}

const fromS, manifest = "policyRefs: [{kind: ConfigMap, name: s}]", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"

// rendered renders the folder hub, with repo as the Flux source default/repo. It gives the manifests and the findings as text.
func rendered(t *testing.T, files map[string]string, only ...string) (*output.Rendering, string) {
	t.Helper()
	t.Chdir(t.TempDir())
	options := RenderOptions{Options: Options{Clusters: only, Progress: silent{}, Folders: map[string]string{}}}
	for name, text := range files {
		if strings.HasPrefix(name, "repo/") {
			options.Folders["default/repo"] = "repo"
		} else {
			name = "hub/" + name
		}
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			t.Fatal(err)
		} else if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	options.Files = checkout.Load(t.Context(), checkout.Options{Paths: []string{"hub", "-"}, Stdin: strings.NewReader(clusters)})
	rendering, err := Render(t.Context(), options)
	var text strings.Builder
	if err == nil {
		err = rendering.WriteManifests(&text)
	}
	if err != nil {
		t.Fatal(err)
	}
	rendering.PrintFindings(terminal.New(&text))
	return rendering, text.String()
}

func TestErrorsGiveFileAndLine(t *testing.T) {
	unmatched := func(spec string) string { return strings.Replace(profile("p", spec), "all:", "none:", 1) }
	for name, c := range map[string]struct {
		files map[string]string
		want  string
	}{
		"broken YAML":       {map[string]string{"p.yaml": "a: 1\nb: 1\n c: 2\n"}, "hub/p.yaml:3: error"},
		"an unknown field":  {map[string]string{"p.yaml": profile("p", "tier: 5\npolicyRef: []")}, "hub/p.yaml:7: error: ClusterProfile p: unknown field spec.policyRef; did you mean policyRefs?"},
		"a misspelt kind":   {map[string]string{"s.yaml": strings.Replace(policies("a"), "ConfigMap", "Configmap", 1)}, "hub/s.yaml:2: error: Configmap s: Kubernetes has no kind"},
		"a wrong choice":    {map[string]string{"p.yaml": profile("p", "syncMode: Often")}, "hub/p.yaml:6: error: ClusterProfile p: spec.syncMode must be one of"},
		"unsupported":       {map[string]string{"p.yaml": profile("p", "clusterRefs: [{kind: Node}]")}, "hub/p.yaml:6: error: ClusterProfile p: Edict does not support spec.clusterRefs"},
		"defined twice":     {map[string]string{"a.yaml": profile("p", "tier: 1"), "b.yml": profile("p", "tier: 2")}, "hub/b.yml:1: error: ClusterProfile p is also defined at hub/a.yaml:1"},
		"a missing source":  {map[string]string{"p.yaml": profile("p", fromS)}, "hub/p.yaml:6: error: ClusterProfile p on default/dev, default/prod: spec.policyRefs[0]: ConfigMap default/s does not exist"},
		"and no cluster":    {map[string]string{"p.yaml": unmatched(fromS)}, "hub/p.yaml:6: error: ClusterProfile p: ConfigMap s is not in the files"},
		"a prerequisite":    {map[string]string{"p.yaml": profile("p", "dependsOn:\n- base")}, "hub/p.yaml:7: error: ClusterProfile p: ClusterProfile base is not in the files"},
		"a cycle":           {map[string]string{"p.yaml": profile("p", "dependsOn: [p]")}, "hub/p.yaml:6: error: ClusterProfile p: spec.dependsOn forms a cycle"},
		"a template":        {map[string]string{"p.yaml": profile("p", fromS), "s.yaml": policies("# one\n{{ nothing }}")}, "hub/s.yaml:7: error"},
		"for one cluster":   {map[string]string{"p.yaml": profile("p", fromS), "s.yaml": policies(`{{ if eq .Cluster.metadata.name "prod" }}{{ fail "no" }}{{ end }}`)}, "hub/s.yaml:6: error: ClusterProfile p on default/prod:"},
		"two owners":        {map[string]string{"p.yaml": profile("p", fromS), "q.yaml": profile("q", fromS), "s.yaml": policies(manifest)}, "hub/s.yaml:6: error: ClusterProfile q on default/dev, default/prod: conflict"},
		"in a Flux source":  {map[string]string{"p.yaml": profile("p", "policyRefs: [{kind: GitRepository, name: repo}]"), "repo/x/a.yaml": "a: 1\nb: 1\n c: 2\n"}, "repo/x/a.yaml:3: error"},
		"a missing file":    {map[string]string{"kustomization.yaml": "resources:\n- p.yaml\n"}, "hub/kustomization.yaml:2: error: resources: hub/p.yaml is neither"},
		"through kustomize": {map[string]string{"kustomization.yaml": "namePrefix: x-\nresources: [p.yaml]\n", "p.yaml": profile("p", "tear: 1")}, "hub/p.yaml:6: error: ClusterProfile x-p: unknown field spec.tear"},
		"a generated source": {map[string]string{
			"kustomization.yaml": "resources: [p.yaml]\nconfigMapGenerator: [{name: s, files: [a.yaml], options: {disableNameSuffixHash: true}}]", "p.yaml": profile("p", fromS), "a.yaml": "a: 1\nb: 1\n c: 2\n",
		}, "hub/a.yaml:3: error"},
	} {
		t.Run(name, func(t *testing.T) {
			if rendering, text := rendered(t, c.files); len(rendering.Errors) != 1 || !strings.Contains(text, c.want) {
				t.Errorf("want one error, %q, in:\n%s", c.want, text)
			}
		})
	}
}

func TestRenderingChartsProbesAndSecrets(t *testing.T) {
	repository := chartrepo.Start(chartrepo.Options{})
	defer repository.Close()
	probe := "{apiVersion: v1, kind: Pod, metadata: {name: %s, annotations: {edict.dev/probe: deny}}}"
	if err := repository.PublishFiles("web", "1.0.0", map[string]string{
		"templates/a.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: web}\ndata:\n  v: {{ .Values.v }}-{{ .Capabilities.KubeVersion.Major }}",
		"templates/b.yaml": fmt.Sprintf(probe, "of-chart"),
	}); err != nil {
		t.Fatal(err)
	}
	rendering, text := rendered(t, map[string]string{
		"p.yaml": profile("p", fmt.Sprintf(`policyRefs: [{kind: ConfigMap, name: s}, {kind: GitRepository, name: repo}]
templateResourceRefs: [{identifier: L, resource: {apiVersion: v1, kind: Secret, name: login}}]
patches: [{target: {name: web}, patch: "[{op: add, path: /data/patched, value: x}]"}]
helmCharts: [{repositoryURL: %q, repositoryName: r, chartName: r/web, chartVersion: ^1, releaseName: web, releaseNamespace: web, values: "v: {{ .Cluster.metadata.name }}"}]`, repository.URL)),
		"s.yaml":             policies("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: derived}\ndata:\n  v: {{ (getResource \"L\").data.password | b64dec | upper }}"),
		"login.yaml":         "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: hunter2}}",
		"values.yaml":        "replicas: 3",
		"repo/a.yaml":        manifest + "\n---\n" + fmt.Sprintf(probe, "of-source"),
		"repo/skip/b.yaml":   "not: [a manifest",
		"repo/.sourceignore": "skip/",
	}, "prod")
	for _, part := range []string{
		"chart web 1.0.0", "  patched: x\n  v: prod-1\n", "  v: (redacted)\n", "GitRepository default/repo, file a.yaml",
		"probe, never stored: admission must deny Pod of-chart", "must deny Pod of-source", "hub/values.yaml: warning: passed over",
	} {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
	if all := object.JSON(rendering); len(rendering.Errors) > 0 || strings.Contains(text, "kind: Pod") || strings.Contains(all, "HUNTER2") || strings.Contains(all, "default/dev") {
		t.Errorf("got:\n%s", text)
	}
}

func TestSetsAndDependenciesChooseAsOnTheHub(t *testing.T) {
	rendering, text := rendered(t, map[string]string{
		"base.yaml": strings.Replace(profile("base", "tier: 1"), "all:", "none:", 1),
		"app.yaml":  strings.Replace(profile("app", "dependsOn: [base]\nsetRefs: [one]"), "all:", "none:", 1),
		"set.yaml":  "{apiVersion: lib.projectsveltos.io/v1beta1, kind: ClusterSet, metadata: {name: one}, spec: {maxReplicas: 1, clusterSelector: {matchLabels: {all: 'yes'}}}}",
	})
	const want = `[{"name":"default/dev","profiles":[{"name":"ClusterProfile base"},{"name":"ClusterProfile app"}]},{"name":"default/prod","profiles":[]}]`
	if got := object.JSON(rendering.Clusters); got != want {
		t.Errorf("got %s\n%s", got, text)
	}
}

func TestApplyingKeepsWhatOthersWrote(t *testing.T) {
	var live, written map[string]any
	if err := yaml.Unmarshal([]byte(`
metadata:
  labels: {by-hand: x, client-side: x, server-side: x, env: dev}
  annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"metadata": {"labels": {"client-side": "x"}}}'}
  managedFields:
  - {manager: kustomize-controller, operation: Apply, fieldsV1: {"f:metadata": {"f:labels": {"f:server-side": {}}}}}
  - {manager: kubectl-label, operation: Update, fieldsV1: {"f:metadata": {"f:labels": {"f:by-hand": {}}}}}`), &live); err != nil {
		t.Fatal(err)
	}
	written = map[string]any{"metadata": map[string]any{"labels": map[string]any{"env": "prod"}}}
	if got := object.JSON(object.Wrap(applied(live, written)).GetLabels()); got != `{"by-hand":"x","env":"prod"}` {
		t.Errorf("the labels are %s", got)
	}
}

func TestTheExampleFleetRenders(t *testing.T) {
	files := checkout.Load(t.Context(), checkout.Options{Paths: []string{"../../examples/fleet"}})
	for env, action := range map[string]string{"dev": "Audit", "prod": "Enforce"} {
		rendering, err := Render(t.Context(), RenderOptions{
			Options: Options{Files: files, Clusters: []string{"c"}, Progress: silent{}}, Labels: map[string]string{"env": env}, SkipCharts: true,
		})
		if got := object.JSON(rendering); err != nil || len(rendering.Errors) > 0 || !strings.Contains(got, `"validationFailureAction":"`+action) {
			t.Errorf("%s: %v %.2000s", env, err, got)
		}
	}
}

func TestWarningsGiveFileAndLine(t *testing.T) {
	repository := chartrepo.Start(chartrepo.Options{})
	defer repository.Close()
	if err := repository.PublishFiles("web", "1.0.0", map[string]string{"templates/a.yaml": manifest}); err != nil {
		t.Fatal(err)
	}
	rendering, text := rendered(t, map[string]string{
		"p.yaml": profile("p", fromS+fmt.Sprintf(`
patches:
- {target: {namespace: web}, patch: "data: {patched: x}"}
- {target: {name: b}, patch: "data: {other: x}"}
driftExclusions:
- {target: {namespace: web}, paths: [/data]}
- {target: {namespace: wbe}, paths: [/data]}
helmCharts: [{repositoryURL: %q, repositoryName: r, chartName: r/web, chartVersion: 1.0.0, releaseName: web, releaseNamespace: web}]`, repository.URL)),
		"s.yaml": policies("# one\n{{ copy `Sorce` }}"),
	})
	var places []string
	for _, w := range rendering.Warnings {
		places = append(places, fmt.Sprint(w.File, ":", w.Line, w.Clusters))
	}
	const want = "hub/p.yaml:9 [default/dev default/prod]; hub/p.yaml:12 [default/dev default/prod]; hub/s.yaml:7 [default/dev default/prod]"
	if strings.Join(places, "; ") != want || len(rendering.Errors) > 0 || !strings.Contains(text, "patched: x") || strings.Contains(text, "namespace: web") {
		t.Errorf("got warnings at %q:\n%s", places, text)
	}
}
