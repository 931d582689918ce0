package templates

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/template"

	"github.com/BurntSushi/toml"
	"github.com/Masterminds/sprig/v3"
	"sigs.k8s.io/yaml"
)

// library holds the functions of every context.
type library struct {
	functions map[string]any
	builtins  map[string]any // text/template's own, named for the parser
}

func newLibrary() library {
	functions := sprig.GenericFuncMap()
	for _, name := range []string{"env", "expandenv", "getHostByName"} {
		delete(functions, name)
	}
	maps.Copy(functions, map[string]any{
		// These built-ins are replaced by themselves so that they are metered.
		"print": fmt.Sprint, "printf": fmt.Sprintf, "println": fmt.Sprintln,
		"html": template.HTMLEscaper, "js": template.JSEscaper, "urlquery": template.URLQueryEscaper,

		"keys": sortedKeys, "values": sortedValues,

		"toYaml": toYAML, "toJson": toJSON, "toToml": toTOML,
		"fromYaml": decodeMap(unmarshalYAML), "fromYamlArray": decodeList(unmarshalYAML),
		"fromJson": decodeMap(json.Unmarshal), "fromJsonArray": decodeList(json.Unmarshal),
		"fromToml": decodeMap(unmarshalTOML),
	})
	for _, name := range []string{"mustMerge", "mustMergeOverwrite"} {
		merge := functions[name].(func(map[string]any, ...map[string]any) (any, error))
		functions[name] = func(into map[string]any, from ...map[string]any) (any, error) { return merge(into, copyEach(from)...) }
	}
	// Sprig's own give empty text or false when they fail, and what a template leaves out is deleted from the cluster.
	for _, name := range []string{"mustMerge", "mustMergeOverwrite", "mustToPrettyJson", "mustRegexMatch"} {
		functions[baseName(name)] = functions[name]
	}
	sortAlpha := functions["sortAlpha"].(func(any) []string)
	functions["sortAlpha"] = func(list any) []string {
		if texts, ok := list.([]string); ok { // sprig sorts these in place
			list = slices.Clone(texts)
		}
		return sortAlpha(list)
	}

	builtins := map[string]any{}
	for name := range strings.FieldsSeq("and call index slice len not or eq ge gt le lt ne") {
		builtins[name] = true
	}
	return library{functions: functions, builtins: builtins}
}

func changesMaps(name string) bool {
	return slices.Contains([]string{"set", "unset", "merge", "mergeOverwrite", "chainSetField", "chainRemoveField"}, baseName(name))
}

// copyEach keeps a merge from looping through a source that holds its target.
func copyEach(sources []map[string]any) []map[string]any {
	out := make([]map[string]any, len(sources))
	for i, source := range sources {
		out[i] = copyMap(source)
	}
	return out
}

func sortedKeys(dicts ...map[string]any) []string {
	keys := []string{}
	for _, dict := range dicts {
		keys = slices.AppendSeq(keys, maps.Keys(dict))
	}
	slices.Sort(keys)
	return keys
}

func sortedValues(dict map[string]any) []any {
	values := make([]any, 0, len(dict))
	for _, key := range sortedKeys(dict) {
		values = append(values, dict[key])
	}
	return values
}

func toYAML(value any) string {
	text, err := yaml.Marshal(value)
	must(err)
	return strings.TrimSuffix(string(text), "\n")
}

func toJSON(value any) string {
	text, err := json.Marshal(value)
	must(err)
	return string(text)
}

// boundedText stops TOML output, which repeats the path of every table.
type boundedText struct{ text strings.Builder }

func (b *boundedText) Write(p []byte) (int, error) {
	if b.text.Len()+len(p) > maxValueBytes {
		return 0, errValueSize
	}
	return b.text.Write(p)
}

func toTOML(value any) string {
	var out boundedText
	if err := toml.NewEncoder(&out).Encode(value); err != nil {
		if err.Error() == errValueSize.Error() { // the encoder hides the cause
			panic(errValueSize)
		}
		panic(err)
	}
	return out.text.String()
}

// unmarshalYAML gives numbers as floats, as Helm's and Sveltos's fromYaml do.
func unmarshalYAML(text []byte, into any) error {
	nodes, err := parseYAML(Document{Text: normalize(string(text)), Line: 1})
	if err != nil || len(nodes) == 0 {
		return err
	}
	value, err := newConverter(len(text)).value(nodes[0], 0)
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return json.Unmarshal(encoded, into)
}

func unmarshalTOML(text []byte, into any) error {
	// The parser recurses without limit, and its work grows with the square of the depth.
	const maxPunctuation = 10_000
	if s := string(text); strings.Count(s, "[")+strings.Count(s, "{")+strings.Count(s, ".") > maxPunctuation {
		panic(errors.New("the TOML text has more than 10000 brackets, braces and dots"))
	}
	return toml.Unmarshal(text, into)
}

func decodeMap(unmarshal func([]byte, any) error) func(string) map[string]any {
	return func(text string) map[string]any {
		out := map[string]any{}
		if err := unmarshal([]byte(text), &out); err != nil {
			return map[string]any{"Error": err.Error()}
		}
		return out
	}
}

func decodeList(unmarshal func([]byte, any) error) func(string) []any {
	return func(text string) []any {
		out := []any{}
		if err := unmarshal([]byte(text), &out); err != nil {
			return []any{err.Error()}
		}
		return out
	}
}
