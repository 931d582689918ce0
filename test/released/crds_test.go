package released

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// schemas is what a build's CRDs accept, and what they demand.
type schemas struct {
	offers facts
	// demands has an entry for every field, by its path.
	demands map[string]facts
}

func decodeAll[T any](t *testing.T, stream []byte) (all []T) {
	t.Helper()
	for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(stream)); ; {
		var document T
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return all
		}
		must(t, err)
		all = append(all, document)
	}
}

func readSchemas(t *testing.T, b build) schemas {
	s := schemas{facts{}, map[string]facts{}}
	stream, _ := b.run(t, "crds")
	for _, crd := range decodeAll[apiextensionsv1.CustomResourceDefinition](t, stream) {
		if crd.Kind != "CustomResourceDefinition" {
			continue
		}
		s.offers.addValues(crd.Name+" names", toJSON(t, crd.Spec.Names))
		for _, version := range crd.Spec.Versions {
			kind := crd.Spec.Names.Kind + "." + version.Name
			s.offers.add("%s is %s, served: %t, with %s", kind, crd.Spec.Scope, version.Served, toJSON(t, version.Subresources))
			s.offers.addValues(kind+" selects by", toJSON(t, version.SelectableFields))
			for _, column := range version.AdditionalPrinterColumns {
				s.offers.add("%s has the column %s", kind, column.Name)
			}
			s.addField(t, kind, *version.Schema.OpenAPIV3Schema)
		}
	}
	return s
}

func (s schemas) addField(t *testing.T, path string, field apiextensionsv1.JSONSchemaProps) {
	s.offers.add("%s has the type %q", path, field.Type)
	s.offers.add("%s defaults to %s", path, toJSON(t, field.Default))
	s.offers.add("%s merges as %s by %q", path, toJSON(t, field.XListType), field.XListMapKeys)
	if field.XPreserveUnknownFields != nil {
		s.offers.add("%s keeps unknown fields", path)
	}
	for _, value := range field.Enum {
		s.offers.add("%s may be %s", path, value.Raw)
	}

	demands := facts{}
	if s.demands[path] = demands; len(field.Enum) > 0 {
		demands.add("one of a list")
	}
	rules := field.XValidations
	for i := range rules {
		rules[i].Message = ""
	}
	eachLeaf("", toJSON(t, apiextensionsv1.JSONSchemaProps{
		Required: field.Required, Format: field.Format, Pattern: field.Pattern, XValidations: rules,
		Minimum: field.Minimum, Maximum: field.Maximum, MinLength: field.MinLength, MaxLength: field.MaxLength,
		MinItems: field.MinItems, MaxItems: field.MaxItems, MinProperties: field.MinProperties, MaxProperties: field.MaxProperties,
	}), func(rule string, value json.RawMessage) { demands.add("%s = %s", rule, value) })

	for name, child := range field.Properties {
		s.addField(t, path+"."+name, child)
	}
	if field.Items != nil {
		s.addField(t, path+"[]", *field.Items.Schema)
	}
	if field.AdditionalProperties != nil && field.AdditionalProperties.Schema != nil {
		s.addField(t, path+".*", *field.AdditionalProperties.Schema)
	}
}

func TestCRDsAcceptWhatTheyAccepted(t *testing.T) {
	t.Parallel()
	old, now := readSchemas(t, released(t)), readSchemas(t, present(t))
	expectKept(t, old.offers, now.offers,
		`ClusterProfile.v1beta1.spec.syncMode may be "DryRun"`, `ClusterSummary.v1beta1.status.inventory.objects has the type "string"`)
	if !old.demands["ClusterProfile.v1beta1.spec.helmCharts[]"][`.required[] = "releaseName"`] {
		t.Error("the required fields were not read")
	}
	// A new field may demand what it likes, as no released manifest has it.
	for path, demands := range old.demands {
		for _, demand := range now.demands[path].without(demands) {
			t.Errorf("%s has a new demand: %s", path, demand)
		}
	}
}
