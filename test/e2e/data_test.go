package e2e

import (
	"encoding/base64"
	"testing"
)

func TestKustomizeVariablesArriveWhole(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.register("c", 0)
	w.hub.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: files, namespace: $NS}, binaryData: {kustomize.tar.gz: " + base64.StdEncoding.EncodeToString(w.tarball(
		"kustomization.yaml", "resources: [a.yaml]",
		"a.yaml", `{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: $NS}, data: {a: "id-{{ .A }}", b: "{{ .B }}", c: "id-{{ .C }}", d: "id-{{ .D }}", e: "{{ .E }}"}}`,
	)) + "}}")
	p := w.profile("p", `kustomizationRefs: [{kind: ConfigMap, name: files, values: {A: "desk #4", B: "it's", C: "two\n  extra: added", D: "file\n", E: "it''s"}}]`)
	p.ready()
	c.expect(configMap("a"), "/data", `{"a":"id-desk #4","b":"it's","c":"id-two\n  extra: added","d":"id-file","e":"it's"}`)
	p.remove()
}

func TestEventDataAddsNoField(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.register("c", 0, "source=$NS")
	annotate := func(name, note string) { c.patch(configMap(name), `metadata: {annotations: {note: "`+note+`"}}`) }
	for _, name := range []string{"a", "b"} {
		c.request(name, "")
		annotate(name, "one")
	}
	w.source("answer", instantiated, "k", answer("{{ .Resource.metadata.annotations.note }}"))
	tr := w.trigger(namedByEvent + refs("answer"))
	tr.ready(2)

	annotate("a", `two\n  extra: added`)
	tr.await("InvalidInput", "ConfigMap $NS/a: ConfigMap $NS/answer, key k, line 5 of the rendered text: event data may not change the YAML around it")
	annotate("b", "it's two")
	c.await(configMap("for-b"), "/data", `{"v":"it's two"}`)
	c.expect(configMap("for-a"), "/data", `{"v":"one"}`)

	w.source("answer", instantiated, "k", answer("|-{{ .Resource.metadata.annotations.note | nindent 4 }}"))
	c.await(configMap("for-a"), "/data", `{"v":"two\n  extra: added"}`)
	tr.remove()
}

func TestGeneratedDataAddsNoField(t *testing.T) {
	t.Parallel()
	const manifest = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: made, namespace: $NS}\ndata:\n"
	for name, row := range map[string]struct {
		generated, annotations, source string
		// byProfile says that the profile refuses it, and not the trigger.
		byProfile bool
	}{
		"printed":  {"{{ .Resource.metadata.annotations.note }}", templated, manifest + "  v: {{ .MgmtResources.Note.data.k }}\n", true},
		"getField": {"{{ .Resource.metadata.annotations.note }}", templated, manifest + "  v: {{ getField \"Note\" \"data.k\" }}\n", true},
		"indented": {"  v: {{ .Resource.metadata.annotations.note }}", templated, manifest + "{{ .MgmtResources.Note.data.k | indent 2 }}\n", false},
		"scripted": {
			"{{ .Resource.metadata.annotations.note }}", "projectsveltos.io/lua: ok",
			"function evaluate() return {resources = [[" + manifest + "  v: ]] .. resources.Note.data.k} end", true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			c := w.register("c", 0, "source=$NS")
			c.request("a", "")
			c.patch(configMap("a"), `metadata: {annotations: {note: one}}`)
			w.source("note", "", "k", row.generated)
			w.source("answer", row.annotations, "k", row.source)
			tr := w.trigger(namedByEvent + refs("answer") + "configMapGenerator: [{namespace: $NS, name: note, nameFormat: $NS-note}]\n" +
				"templateResourceRefs: [{identifier: Note, resource: {apiVersion: v1, kind: ConfigMap, namespace: projectsveltos, name: $NS-note}}]\n")
			c.await(configMap("made"), "/data", `{"v":"one"}`)

			c.patch(configMap("a"), `metadata: {annotations: {note: "two\n  extra: added"}}`)
			if row.byProfile {
				profile{w, w.ns + "-a"}.await("InvalidInput", "key k, line 5 of the rendered text: event data may not change the YAML around it")
			} else {
				tr.await("InvalidInput", "ConfigMap $NS/note, key k, line 1 of the rendered text: event data may not change the YAML around it")
			}
			c.expect(configMap("made"), "/data", `{"v":"one"}`)
			c.patch(configMap("a"), `metadata: {annotations: {note: "it's three"}}`)
			c.await(configMap("made"), "/data", `{"v":"it's three"}`)
			tr.remove()
		})
	}
}
