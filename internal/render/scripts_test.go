package render

import (
	"context"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/revision"
)

// scripted is a hub with the Lua source s, the template resource Input, and perhaps shared methods.
type scripted struct {
	script, methods, input string
	// annotation is one more on every object.
	annotation string
	memo       *Memo
}

func (s scripted) render(t *testing.T) *revision.Revision {
	t.Helper()
	renderer := NewRenderer()
	if s.methods != "" {
		renderer.LuaMethods = types.NamespacedName{Namespace: "hub", Name: "methods"}
	}
	read := func(_ context.Context, kind schema.GroupVersionKind, name types.NamespacedName) (map[string]any, error) {
		value := map[string]string{"s": s.script, "methods": s.methods, "input": s.input}[name.Name]
		metadata := map[string]any{"name": name.Name, "annotations": map[string]any{configv1.LuaAnnotation: "", s.annotation: ""}, "managedFields": []any{map[string]any{"manager": "hello"}}}
		return map[string]any{"kind": kind.Kind, "metadata": metadata, "data": map[string]any{"k": value}}, nil
	}
	spec := parseSpec(t, oneSource+"templateResourceRefs: [{identifier: Input, resource: {apiVersion: v1, kind: ConfigMap, name: input}}]")
	cluster := &libv1.SveltosCluster{ObjectMeta: metav1.ObjectMeta{Namespace: "fleet", Name: "c"}}
	return renderer.Render(t.Context(), Input{Spec: spec, Cluster: cluster, Read: read, Memo: s.memo})
}

// scriptGiving makes a ConfigMap with the value of an expression on line 3.
func scriptGiving(expression string) string {
	return "function evaluate()\n  local input = getResource(resources, 'Input').data.k\n  local v = " + expression +
		"\n  return {resources = require('json').encode({apiVersion = 'v1', kind = 'ConfigMap', metadata = {name = 'a'}, data = {v = v}})}\nend\n"
}

func TestLuaSources(t *testing.T) {
	plain := scriptGiving("input .. '!'")
	for name, hub := range map[string]scripted{
		"plain":               {script: plain},
		"BOM and CRLF":        {script: "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n")},
		"UTF-16":              {script: "\xff\xfe" + strings.Join(strings.Split(plain, ""), "\x00") + "\x00"},
		"shared methods":      {script: scriptGiving("shout(input)"), methods: "\ufefffunction shout(s) return s .. '!' end -- no line end"},
		"managedFields":       {script: scriptGiving("resources.Input.metadata.managedFields[1].manager .. '!'")},
		"none for a template": {script: manifest("ConfigMap", "a", `data: {v: 'hello!{{ get .Input.metadata "managedFields" }}'}`), annotation: configv1.TemplateAnnotation},
		"a template":          {script: manifest("ConfigMap", "a", "data: {v: '{{ .Input.data.k }}!'}"), annotation: configv1.TemplateAnnotation},
	} {
		hub.input = "hello"
		if d := hub.render(t); len(d.Objects) != 1 || !strings.Contains(d.Objects[0].JSON, `"v":"hello!"`) || d.Objects[0].Sensitive {
			t.Errorf("%s: %d objects; %s", name, len(d.Objects), d.ObjectProblems.Message())
		}
	}
	if d := (scripted{script: "function evaluate() return {resources = ''} end"}).render(t); len(d.Objects)+len(d.ObjectProblems) > 0 {
		t.Errorf("an empty string must mean no objects: %s", d.ObjectProblems.Message())
	}
}

func TestLuaSourceProblems(t *testing.T) {
	const methods = "function broken()\n  return missing.field\nend"
	for _, tc := range []struct {
		hub  scripted
		want string
	}{
		{scripted{script: scriptGiving("missing.field")}, "ConfigMap fleet/s, key k, line 3:"},
		{scripted{script: scriptGiving("missing.field"), methods: methods}, "ConfigMap fleet/s, key k, line 3:"},
		{scripted{script: scriptGiving("broken()"), methods: methods}, "ConfigMap hub/methods, key k, line 2:"},
		{scripted{script: "function evaluate() return {resource = ''} end"}, "no field resources"},
		{scripted{script: "function evaluate() return {resources = {{kind = 'ConfigMap'}}} end"}, "result.resources"},
		{scripted{script: "function evaluate() return {resources = 'kind: ['} end"}, "line 1 of the rendered text"},
		{scripted{script: scriptGiving("error(input)"), input: "hunter2-hunter2", annotation: edictv1.SensitiveAnnotation}, "line 3: the message is withheld"},
	} {
		if problems := tc.hub.render(t).ObjectProblems; problems.Worst() != problem.Invalid || !strings.Contains(problems.Message(), tc.want) {
			t.Errorf("%s: got %q, want %q", tc.hub.script, problems.Message(), tc.want)
		}
	}
}

func TestVaryingLuaOutputFollowsOnlyItsInputs(t *testing.T) {
	hub := scripted{script: scriptGiving("require('sprig').uuidv4()"), memo: &Memo{}}
	first, again := hub.render(t).Objects[0], hub.render(t).Objects[0]
	hub.memo = nil
	restarted := hub.render(t).Objects[0]
	hub.input = "changed"
	if first.JSON != again.JSON || first.Digest != again.Digest || first.Digest != restarted.Digest {
		t.Error("the same inputs would redeploy")
	}
	if first.Digest == hub.render(t).Objects[0].Digest {
		t.Error("another input would not redeploy")
	}
}
