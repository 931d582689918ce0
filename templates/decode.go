package templates

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	helmyaml "sigs.k8s.io/yaml"
)

// Manifest is one Kubernetes object, in JSON types with integers as int64.
type Manifest struct {
	Object map[string]any
	Line   int
	// Repeats are those of its document, with the first object of that.
	Repeats []Repeat
}

// Repeat is a key that a mapping has had before. Its last value counts, whole.
type Repeat struct {
	Line int
	Key  string
	// AtTop is what a forgotten --- leads to.
	AtTop bool
}

// maxRepeats bounds those of one document.
const maxRepeats = 10

// Err words it.
func (r Repeat) Err() error {
	if r.AtTop {
		return errorAt(r.Line, "duplicate key %q; remove one, or put --- between two documents", r.Key)
	}
	return errorAt(r.Line, "duplicate key %q; remove one", r.Key)
}

// DecodeAll returns every object in a text.
func DecodeAll(text string) ([]Manifest, error) {
	documents, err := Split(text)
	if err != nil {
		return nil, err
	}
	var all []Manifest
	for _, document := range documents {
		manifests, err := Decode(document)
		if err != nil {
			return nil, err
		}
		all = append(all, manifests...)
	}
	return all, nil
}

// Decode returns the objects in a document, with lists flattened. Each has an
// apiVersion, a kind and a name. Lines count from the start of the whole text.
func Decode(document Document) ([]Manifest, error) {
	var manifests []Manifest
	err := eachValue(document, func(value any, node *yaml.Node, repeats []Repeat) (err error) {
		first := len(manifests)
		if texts, isList := value.([]any); isList && len(texts) > 0 && !slices.ContainsFunc(texts, isNoManifestText) {
			manifests, err = appendTexts(manifests, texts, node)
		} else if manifests, err = appendManifests(manifests, value, node); len(manifests) > first {
			manifests[first].Repeats = repeats
		}
		return err
	})
	return manifests, err
}

func isNoManifestText(item any) bool {
	text, _ := item.(string)
	return !strings.Contains(text, "apiVersion")
}

// appendTexts takes a list of strings, each of which holds manifests. What they hold has the line of its string.
func appendTexts(manifests []Manifest, texts []any, list *yaml.Node) ([]Manifest, error) {
	for i, text := range texts {
		line := list.Content[i].Line
		values, err := DecodeData(text.(string))
		for _, value := range values {
			first := len(manifests)
			if manifests, err = appendManifests(manifests, value.Data, list.Content[i]); err != nil {
				return nil, err
			}
			for n := 0; n < len(value.Repeats) && len(manifests) > first; n++ {
				value.Repeats[n].Line, manifests[first].Repeats = line, value.Repeats
			}
		}
		if err != nil {
			return nil, errorAt(line, "in this string, %v", err)
		}
	}
	return manifests, nil
}

// DecodeValues reads a values file with Helm's own parser, which lets a later merge
// key win. Ours goes first, for its limits and its line numbers. An empty text gives an empty map.
func DecodeValues(text string) (map[string]any, error) {
	values, err := DecodeMapping(text)
	if len(values) == 0 {
		return values, err
	}
	documents, err := Split(text)
	for _, document := range documents {
		var data []byte
		if data, err = helmyaml.YAMLToJSON([]byte(document.Text)); err != nil {
			return nil, errorAt(document.Line, "%v", err)
		} else if string(data) != "null" {
			values = nil
			err = utiljson.Unmarshal(data, &values)
			break
		}
	}
	return values, err
}

// DecodeMapping reads one YAML mapping. An empty text gives an empty map.
func DecodeMapping(text string) (map[string]any, error) {
	values, err := DecodeData(text)
	if err != nil {
		return nil, err
	}
	if len(values) == 0 {
		return map[string]any{}, nil
	}
	mapping, ok := values[0].Data.(map[string]any)
	if !ok {
		return nil, errorAt(values[0].Line, "expected a mapping of keys to values, found %s", describe(values[0].Data))
	}
	if len(values) > 1 {
		return nil, errorAt(values[1].Line, "expected one document, found a second; merge them")
	}
	return mapping, nil
}

// Value is the content of one document, of any shape.
type Value struct {
	Data    any
	Line    int
	Repeats []Repeat
}

// DecodeData reads documents that need not be Kubernetes objects, such as
// patches. It skips empty and null ones.
func DecodeData(text string) ([]Value, error) {
	documents, err := Split(text)
	if err != nil {
		return nil, err
	}
	var values []Value
	for _, document := range documents {
		err := eachValue(document, func(value any, node *yaml.Node, repeats []Repeat) error {
			values = append(values, Value{Data: value, Line: node.Line, Repeats: repeats})
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return values, nil
}

func eachValue(document Document, visit func(any, *yaml.Node, []Repeat) error) error {
	nodes, err := parseDocument(document)
	if err != nil {
		return err
	}
	converter := newConverter(len(document.Text))
	for _, node := range nodes {
		converter.repeats = nil
		value, err := converter.value(node, 0)
		if err == nil && value != nil {
			err = visit(value, node, converter.repeats)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func appendManifests(manifests []Manifest, value any, node *yaml.Node) ([]Manifest, error) {
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			itemNode := node
			if node.Kind == yaml.SequenceNode && i < len(node.Content) {
				itemNode = node.Content[i]
			}
			var err error
			if manifests, err = appendManifests(manifests, item, itemNode); err != nil {
				return nil, err
			}
		}
		return manifests, nil
	case map[string]any:
		if !isList(value) {
			if err := checkObject(value, node); err != nil {
				return nil, err
			}
			return append(manifests, Manifest{Object: value, Line: node.Line}), nil
		}
		items, ok := value["items"].([]any)
		if !ok && value["items"] != nil {
			return nil, errorAt(find(node, "items").Line, "items must be a list, found %s", describe(value["items"]))
		}
		inheritType(items, value)
		return appendManifests(manifests, items, find(node, "items"))
	}
	return nil, errorAt(node.Line, "expected a Kubernetes object with apiVersion, kind and metadata.name, found %s", describe(value))
}

// isList tells a PodList from a custom resource whose kind ends in List.
func isList(object map[string]any) bool {
	kind, _ := object["kind"].(string)
	metadata, _ := object["metadata"].(map[string]any)
	_, hasItems := object["items"]
	return hasItems && (kind == "List" || strings.HasSuffix(kind, "List") && metadata["name"] == nil)
}

// inheritType fills in what the API server leaves out of a typed list's items.
func inheritType(items []any, list map[string]any) {
	kind := strings.TrimSuffix(list["kind"].(string), "List")
	for _, item := range items {
		if object, ok := item.(map[string]any); ok && kind != "" && object["kind"] == nil && object["apiVersion"] == nil {
			object["kind"], object["apiVersion"] = kind, list["apiVersion"]
		}
	}
}

func checkObject(object map[string]any, node *yaml.Node) error {
	metadata, _ := object["metadata"].(map[string]any)
	for _, field := range []struct {
		path     string
		value    any
		optional bool
	}{
		{path: "apiVersion", value: object["apiVersion"]},
		{path: "kind", value: object["kind"]},
		{path: "metadata.name", value: metadata["name"]},
		{path: "metadata.namespace", value: metadata["namespace"], optional: true},
	} {
		text, isText := field.value.(string)
		if !isText && field.value != nil {
			return notText(field.path, field.value, find(node, strings.Split(field.path, ".")...))
		}
		if text == "" && !field.optional {
			return errorAt(node.Line, "%s is missing; every object needs apiVersion, kind and metadata.name", field.path)
		}
	}
	// Kubernetes's accessors drop all labels when one is not a string.
	for _, field := range []string{"labels", "annotations"} {
		entries, ok := metadata[field].(map[string]any)
		if !ok && metadata[field] != nil {
			return errorAt(find(node, "metadata", field).Line, "metadata.%s must be a mapping, found %s", field, describe(metadata[field]))
		}
		for _, key := range sortedKeys(entries) {
			switch value := entries[key].(type) {
			case string:
			case nil:
				entries[key] = ""
			default:
				return notText("metadata."+field+"[\""+shorten(key, 100)+"\"]", value, find(node, "metadata", field, key))
			}
		}
	}
	return nil
}

func notText(path string, value any, node *yaml.Node) error {
	return errorAt(node.Line, "%s must be a string, found %s; quote it", path, describe(value))
}

// find returns the node at a path, or the nearest one above it.
func find(node *yaml.Node, path ...string) *yaml.Node {
	if len(path) > 0 && node.Kind == yaml.MappingNode {
		for i := 0; i+1 < len(node.Content); i += 2 {
			if node.Content[i].Value == path[0] {
				return find(node.Content[i+1], path[1:]...)
			}
		}
	}
	return node
}

func describe(value any) string {
	switch value.(type) {
	case nil:
		return "null"
	case string:
		return "text"
	case bool:
		return "a boolean"
	case []any:
		return "a list"
	case map[string]any:
		return "a mapping"
	}
	return "a number"
}
