package lua

import (
	"encoding/json"
	"strings"

	glua "github.com/yuin/gopher-lua"

	"github.com/edict/edict/templates"
)

// maxParsedBytes is the most that a ConfigMap or Secret holds. Parsing takes
// many times as much memory.
const maxParsedBytes = 1 << 20

func newModules() map[string]library {
	engine := templates.NewEngine()
	return map[string]library{
		"json":    newLibrary(jsonFunctions(engine)),
		"strings": adaptAll(goStringFunctions()),
		"runes":   adaptAll(runeFunctions()),
		"sprig": newLibrary(functions{"__index": func(L *glua.LState) int {
			if function := sprigFunction(engine, strings.Clone(L.CheckString(2))); function != nil {
				return returns(L, goFunction(function))
			}
			return 0
		}}),
	}
}

func jsonFunctions(engine *templates.Engine) functions {
	encoder := func(function, suffix string) glua.LGFunction {
		return func(L *glua.LState) int {
			value, err := argumentToEncode(L, L.CheckAny(1))
			if err != nil {
				return failure(L, "the value "+err.Error())
			}
			text := engine.Function(function).(func(any) string)(value)
			sandboxOf(L).spend(L, 4*len(text))
			push(L, text+suffix)
			return 1
		}
	}
	decoder := func(parse func(string) (any, error)) glua.LGFunction {
		return func(L *glua.LState) int {
			text := L.CheckString(1)
			if len(text) > maxParsedBytes {
				return failure(L, "the text is larger than 1 MiB")
			}
			sandboxOf(L).spend(L, len(text))
			value, err := parse(text)
			if err != nil {
				return failure(L, err.Error())
			}
			push(L, value)
			return 1
		}
	}
	return functions{
		"encode": encoder("toJson", ""),
		"toYAML": encoder("toYaml", "\n"),
		"decode": decoder(func(text string) (value any, err error) {
			err = json.Unmarshal([]byte(text), &value)
			return value, err
		}),
		"fromYAML": decoder(func(text string) (any, error) {
			documents, err := templates.DecodeData(text)
			if len(documents) == 0 {
				return nil, err
			}
			return documents[0].Data, nil
		}),
	}
}

// goFunc is a Go function and, if it can far exceed its arguments, a prediction
// of the bytes that it will build or scan.
type goFunc struct {
	function any
	size     func(arguments []any) int
}

func goStringFunctions() map[string]goFunc {
	text := func(arguments []any, i int) string { return arguments[i].(string) }
	replaced := func(a []any) int { return strings.Count(text(a, 0), text(a, 1)) * len(text(a, 2)) }
	pieces := func(a []any) int { return strings.Count(text(a, 0), text(a, 1)) * 2 * slotBytes }
	crossed := func(a []any) int { return len(text(a, 0)) * len(text(a, 1)) / 64 }
	all := map[string]goFunc{
		"Repeat":      {strings.Repeat, func(a []any) int { return len(text(a, 0)) * min(a[1].(int), maxStringBytes+1) }},
		"Join":        {joinStrings, func(a []any) int { return len(a[0].([]any)) * len(text(a, 1)) }},
		"ToValidUTF8": {strings.ToValidUTF8, func(a []any) int { return len(text(a, 0)) / 2 * len(text(a, 1)) }},
		"Fields":      {strings.Fields, func(a []any) int { return len(text(a, 0)) * 4 }},
		"FieldsFunc":  {strings.FieldsFunc, func(a []any) int { return len(text(a, 0)) * 8 }},

		"Replace": {strings.Replace, replaced}, "ReplaceAll": {strings.ReplaceAll, replaced},
		"Split": {strings.Split, pieces}, "SplitN": {nilForNone(strings.SplitN), pieces},
		"SplitAfter": {strings.SplitAfter, pieces}, "SplitAfterN": {nilForNone(strings.SplitAfterN), pieces},
		"Trim": {strings.Trim, crossed}, "TrimLeft": {strings.TrimLeft, crossed}, "TrimRight": {strings.TrimRight, crossed},
		"ContainsAny": {strings.ContainsAny, crossed}, "IndexAny": {strings.IndexAny, crossed}, "LastIndexAny": {strings.LastIndexAny, crossed},
	}
	for name, function := range map[string]any{
		"Clone": strings.Clone, "Compare": strings.Compare, "Count": strings.Count, "EqualFold": strings.EqualFold,
		"Contains": strings.Contains, "ContainsFunc": strings.ContainsFunc, "ContainsRune": strings.ContainsRune,
		"Cut": func(s, separator string) map[string]any {
			before, after, found := strings.Cut(s, separator)
			return map[string]any{"before": before, "after": after, "found": found}
		},
		"CutPrefix": func(s, prefix string) map[string]any {
			after, found := strings.CutPrefix(s, prefix)
			return map[string]any{"after": after, "found": found}
		},
		"CutSuffix": func(s, suffix string) map[string]any {
			before, found := strings.CutSuffix(s, suffix)
			return map[string]any{"before": before, "found": found}
		},
		"HasPrefix": strings.HasPrefix, "HasSuffix": strings.HasSuffix,
		"Index": strings.Index, "IndexByte": strings.IndexByte, "IndexFunc": strings.IndexFunc, "IndexRune": strings.IndexRune,
		"LastIndex": strings.LastIndex, "LastIndexByte": strings.LastIndexByte, "LastIndexFunc": strings.LastIndexFunc,
		"Map": strings.Map, "ToLower": strings.ToLower, "ToTitle": strings.ToTitle, "ToUpper": strings.ToUpper,
		"Title":    strings.Title, //nolint:staticcheck // scripts ask for this very function
		"TrimFunc": strings.TrimFunc, "TrimLeftFunc": strings.TrimLeftFunc, "TrimRightFunc": strings.TrimRightFunc,
		"TrimPrefix": strings.TrimPrefix, "TrimSuffix": strings.TrimSuffix, "TrimSpace": strings.TrimSpace,
	} {
		all[name] = goFunc{function: function}
	}
	return all
}

// joinStrings passes over the items that are no strings.
func joinStrings(items []any, separator string) string {
	var texts []string
	for _, item := range items {
		if text, isText := item.(string); isText {
			texts = append(texts, text)
		}
	}
	return strings.Join(texts, separator)
}

func nilForNone(split func(string, string, int) []string) func(string, string, int) any {
	return func(s, separator string, n int) any { return orNil(split(s, separator, n), n != 0) }
}
