package render

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/revision"
)

const (
	oneSource = "policyRefs: [{kind: ConfigMap, name: s}]\n"
	oneChart  = "helmCharts: [{repositoryURL: 'http://127.0.0.1:1', chartName: c, chartVersion: 1.0.0, releaseName: r, releaseNamespace: ns, %s}]\n"
)

func chart(extra string) string { return strings.Replace(oneChart, "%s", extra, 1) }

func manifest(kind, name, rest string) string {
	version := map[string]string{"Deployment": "apps/v1", "Policy": "kyverno.io/v1", "CustomResourceDefinition": "apiextensions.k8s.io/v1"}[kind]
	if version == "" {
		version = "v1"
	}
	return "---\napiVersion: " + version + "\nkind: " + kind + "\nmetadata: {name: " + name + "}\n" + rest + "\n"
}

func parseSpec(t *testing.T, text string) *configv1.Spec {
	t.Helper()
	spec := &configv1.Spec{}
	if err := yaml.UnmarshalStrict([]byte(text), spec); err != nil {
		t.Fatal(err)
	}
	return spec
}

// renderWith renders a spec against one template source, s, with one key, k.
func renderWith(t *testing.T, spec, source string, labels map[string]string, memo *Memo) *revision.Revision {
	t.Helper()
	cluster := &libv1.SveltosCluster{ObjectMeta: metav1.ObjectMeta{Namespace: "fleet", Name: "c", Labels: labels}}
	read := func(_ context.Context, kind schema.GroupVersionKind, name types.NamespacedName) (map[string]any, error) {
		switch name.String() {
		case "fleet/s":
			metadata := map[string]any{"name": "s", "annotations": map[string]any{configv1.TemplateAnnotation: ""}}
			return map[string]any{"kind": kind.Kind, "metadata": metadata, "data": map[string]any{"k": source}}, nil
		case "fleet/unreadable":
			return nil, errors.New("timeout")
		}
		return nil, nil
	}
	return NewRenderer().Render(t.Context(), Input{Spec: parseSpec(t, spec), Cluster: cluster, Read: read, Memo: memo})
}

func TestObjectsAreOrderedByNeed(t *testing.T) {
	var source string
	for _, kind := range []string{"Policy", "Deployment", "Service", "ConfigMap", "Namespace", "CustomResourceDefinition"} {
		source += manifest(kind, "x", "")
	}
	var got []string
	for _, o := range renderWith(t, oneSource, source, nil, nil).Objects {
		got = append(got, o.Key.Kind)
	}
	if want := []string{"CustomResourceDefinition", "Namespace", "Service", "ConfigMap", "Deployment", "Policy"}; !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestProblems(t *testing.T) {
	good := manifest("ConfigMap", "a", "")
	for _, tc := range []struct {
		spec, source string
		kind         problem.Kind
		message      string
	}{
		{oneSource, good + "---\nkind: [", problem.Invalid, "ConfigMap fleet/s, key k, line 7"},
		{oneSource, "{{ if true }}\n" + good + "x: [{{ end }}", problem.Invalid, "of the rendered text"},
		{oneSource, manifest("ConfigMap", "a/b", ""), problem.Invalid, "line 2: metadata.name"},
		{oneSource, strings.Repeat(good, MaxObjects+1), problem.Invalid, "the limit is 2500"},
		{"policyRefs: [{kind: ConfigMap, name: unreadable, optional: true}]", "", problem.Failed, "timeout"},
		{"policyRefs: [{kind: Secret, name: s}]", "", problem.Invalid, configv1.SourceSecretType},
		{"policyRefs: [{kind: ConfigMap, name: '{{ .Nothing }}'}]", "", problem.Invalid, "spec.policyRefs[0].name"},
		{oneSource + "driftExclusions: [{paths: [spec.replicas]}]", good, problem.Invalid, "spec.driftExclusions[0]"},
		{oneSource + "patches: [{target: {kind: ConfigMap}, patch: '[{op: replace, path: /x/y, value: 1}]'}]", good, problem.Invalid, "spec.patches[0], applied to ConfigMap a"},
		{chart("") + "patchesFrom: [{kind: ConfigMap, name: s}]", "{patch: x, targte: {}}", problem.Invalid, "expected the fields patch"},
		{chart("values: 'a: [1'"), "", problem.Invalid, "spec.helmCharts[0].values, line 1"},
		{strings.Replace(chart(""), "releaseName: r", "releaseName: R", 1), "", problem.Invalid, "not a valid name"},
	} {
		desired := renderWith(t, tc.spec, tc.source, nil, nil)
		problems := desired.ObjectProblems
		for _, r := range desired.Releases {
			problems.Add(r.Problem)
		}
		if problems.Worst() != tc.kind || !strings.Contains(problems.Message(), tc.message) {
			t.Errorf("%s: got kind %d, %q; want %q", tc.spec, problems.Worst(), problems.Message(), tc.message)
		}
	}
}

func TestVaryingOutputFollowsOnlyItsInputs(t *testing.T) {
	const value = `"{{ randAlphaNum 20 }} {{ .Cluster.metadata.labels.used }}"`
	spec, source, memo := oneSource+chart("values: 'v: "+value+"'"), manifest("ConfigMap", "a", "data: {v: "+value+"}"), &Memo{}
	digests := func(d *revision.Revision) string { return d.Objects[0].Digest + d.Releases[0].Inputs }
	first := renderWith(t, spec, source, map[string]string{"used": "1"}, memo)
	again := renderWith(t, spec, source, map[string]string{"used": "1", "unused": "x"}, memo)
	restarted := renderWith(t, spec, source, map[string]string{"used": "1"}, nil)
	changed := renderWith(t, spec, source, map[string]string{"used": "2"}, memo)
	if first.Objects[0].JSON != again.Objects[0].JSON || digests(first) != digests(again) {
		t.Error("an unused label changed the output")
	}
	if digests(first) != digests(restarted) || first.Objects[0].JSON == restarted.Objects[0].JSON {
		t.Error("a restart must keep the digests, and the values must be truly random")
	}
	if first.Objects[0].Digest == changed.Objects[0].Digest || first.Releases[0].Inputs == changed.Releases[0].Inputs {
		t.Error("a used label changed no digest")
	}
}

// Digests are stored. If these change, an upgrade of Edict redeploys.
func TestDigestsAreFixed(t *testing.T) {
	d := renderWith(t, oneSource+chart("values: 'a: 1', options: {wait: true}"), manifest("Secret", "a", "stringData: {k: v}\nstatus: {}"), nil, nil)
	content := object.Digest(`{"apiVersion":"v1","data":{"k":"dg=="},"kind":"Secret","metadata":{"name":"a"}}`, "[]")
	if want := object.Digest(content, "ConfigMap fleet/s", "100", ""); d.Objects[0].Digest != want {
		t.Errorf("the digest of %s changed", d.Objects[0].JSON)
	}
	if want := object.Digest("http://127.0.0.1:1", "c", `{"a":1}`, "", "null", "", "false"); d.Releases[0].Inputs != want {
		t.Error("the digest of a release changed")
	}
}

// A field that is added to the spec must be put to work here, or be reported.
func TestEverySpecFieldWorksOrIsReported(t *testing.T) {
	works := []string{"clusterSelector", "clusterRefs", "setRefs", "syncMode", "stopMatchingBehavior", "continueOnError", "continueOnConflict",
		"templateResourceRefs", "policyRefs", "helmCharts", "patches", "patchesFrom", "driftExclusions",
		"kustomizationRefs", "extraLabels", "extraAnnotations", "reloader",
		"tier", "maxUpdate", "maxConsecutiveFailures", "dependsOn", "preDeployChecks", "validateHealths", "preDeleteChecks", "postDeleteChecks"}
	for field := range reflect.TypeFor[configv1.Spec]().Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); !slices.Contains(works, name) {
			t.Errorf("%s has to work, or to be reported as unsupported", name)
		}
	}
	if got := Unsupported(parseSpec(t, "clusterRefs: [{kind: Cluster}, {kind: Node}]")); len(got) != 1 {
		t.Errorf("got %v", got)
	}
}

func TestRepeatedKeysAreWarnedOf(t *testing.T) {
	patch := "patches: [{target: {kind: ConfigMap}, patch: '{data: {p: first, p: last}}'}]"
	d := renderWith(t, oneSource+patch, manifest("ConfigMap", "a", "")+manifest("ConfigMap", "b", "data: {k: first, k: last}"), nil, nil)
	if want := []string{`spec.patches[0], line 1: duplicate key "p"; remove one; the last counts`, `ConfigMap fleet/s, key k, line 10: duplicate key "k"; remove one; the last counts`}; !slices.Equal(d.Warnings.Messages(), want) {
		t.Errorf("the warnings are %q", d.Warnings.Messages())
	} else if len(d.Doubts) > 0 || !strings.Contains(d.Objects[1].JSON, `{"k":"last","p":"last"}`) {
		t.Errorf("got %s, with the doubts %v", d.Objects[1].JSON, d.Doubts)
	}
	d = renderWith(t, oneSource, manifest("ConfigMap", "a", "")+strings.TrimPrefix(manifest("ConfigMap", "b", ""), "---\n"), nil, nil)
	if len(d.Objects) != 1 || !strings.Contains(d.Doubts.Message(), "put --- between two documents") {
		t.Errorf("a forgotten separator gives %d objects, and the doubts %q", len(d.Objects), d.Doubts.Message())
	}
}
