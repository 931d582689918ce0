package helm

import (
	"strings"
	"testing"
)

func TestALargeCRDIsMarkedAsAnyOtherObject(t *testing.T) {
	text := `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: rules.example.com, annotations: {note: '"spec":"-"'}}
spec: {group: example.com, scope: Cluster, names: {kind: Rule, plural: rules}, versions: [{name: v1, served: true, schema: {openAPIV3Schema: {
  maximum: 1.5, description: "<é> ` + strings.Repeat("x", largeDocument) + `"}}}]}
status: {storedVersions: []}`
	parsed, err := NewCharts().parseDocument(t.Context(), text)
	must(t, err)
	equal(t, "rules", parsed.large.served.Spec.Names.Plural)
	var bodies []string
	for _, onlyMetadata := range []bool{false, true} {
		r := &Release{OnlyMetadata: onlyMetadata, PostRender: func(content map[string]any, _ bool) (map[string]any, error) {
			_, whole := content["spec"].(map[string]any)
			equal(t, !onlyMetadata, whole)
			stamp(content, "namespace", "name")
			return content, nil
		}}
		patched, err := r.patch(parsed, false)
		must(t, err)
		equal(t, "Helm", patched.Metadata.Labels[managedByLabel])
		bodies = append(bodies, string(patched.body))
	}
	equal(t, bodies[0], bodies[1])
	equal(t, 0, len(parsed.Metadata.Labels))
}
