package techsupport

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/kube/object"
)

func TestWithhold(t *testing.T) {
	summaries := []configv1.ClusterSummary{{Status: configv1.ClusterSummaryStatus{Inventory: &configv1.Inventory{
		ClusterUID: "here",
		Objects: configv1.ObjectEntries{
			{Group: "apps", Kind: "Deployment", Name: "db", Sensitive: true}, {Group: "apps", Kind: "Deployment", Name: "web"},
			{Kind: "ConfigMap", Name: "local", Local: true, Sensitive: true},
		},
		Releases: []configv1.ReleaseEntry{{Namespace: "n", Name: "untraced", Revision: 1}},
	}}}}
	const (
		deployment = "apiVersion: apps/v1, kind: Deployment, spec: VALUE, "
		pod        = "apiVersion: v1, kind: Pod, spec: VALUE, "
		configMap  = "apiVersion: v1, kind: ConfigMap, data: {k: VALUE}, "
	)
	for _, c := range []struct {
		name, fields string
		onHub, shown bool
	}{
		{name: "an annotation of a Secret", fields: "apiVersion: v1, kind: Secret, metadata: {annotations: {a: VALUE}}"},
		{name: "a sensitive entry", fields: deployment + "metadata: {name: db, labels: {a: VALUE}}"},
		{name: "a plain entry", fields: deployment + "metadata: {name: web, annotations: {edict.dev/owner: s}}", shown: true},
		{name: "a lost entry", fields: deployment + "metadata: {name: lost, annotations: {edict.dev/owner: s}}"},
		{name: "a namesake elsewhere", fields: deployment + "metadata: {name: db}", onHub: true, shown: true},
		{name: "a sensitive Pod", fields: pod + "metadata: {ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: db-5f7}]}"},
		{name: "a plain Pod", fields: pod + "metadata: {ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-5f7}]}", shown: true},
		{name: "a Local object", fields: configMap + "metadata: {name: local}", onHub: true},
		{name: "a generated copy", fields: configMap + "metadata: {annotations: {edict.dev/sensitive: 'true'}}"},
		{name: "a Helm record", fields: configMap + "metadata: {name: sh.helm.release.v1.a.v1, labels: {owner: helm}}"},
		{name: "a release's object", fields: configMap + "metadata: {annotations: {meta.helm.sh/release-namespace: 'n', meta.helm.sh/release-name: untraced}}"},
		{name: "a hook", fields: pod + "metadata: {annotations: {helm.sh/hook: pre-install}}"},
		{name: "a report", fields: "apiVersion: lib.projectsveltos.io/v1beta1, kind: EventReport, spec: {resources: VALUE}"},
	} {
		var body map[string]any
		if err := yaml.Unmarshal([]byte("{"+c.fields+"}"), &body); err != nil {
			t.Fatal(err)
		}
		known := marksOf(summaries, "here", false)
		if c.onHub {
			known = marksOf(summaries, "hub", true)
		}
		if got := object.JSON(known.withhold(body)); strings.Contains(got, "VALUE") != c.shown {
			t.Errorf("%s gives %s", c.name, got)
		}
	}
}
