package lua

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
)

func TestADocumentReadsAsItsDecodedValue(t *testing.T) {
	const text = `{"metadata": {"name": "w\u00e9b\n", "labels": {"c": "3", "a": "1", "": "none"}, "annotations": {}, "gone": null},
"spec": {"ports": [{"port": 443, "weight": 0.1234567890123456789}, {}], "nested": [1, null, [2, []], false], "empty": [], "big": 9007199254740993, "small": -1e-7}}`
	var decoded map[string]any
	if err := json.Unmarshal([]byte(text), &decoded); err != nil {
		t.Fatal(err)
	}
	for _, body := range []string{
		`return obj`, `return {obj.spec.ports[1].port, obj.spec.ports[1].weight, obj.metadata.missing == nil, #obj.spec.ports, #obj.spec}`,
		`local keys = {} for k in pairs(obj.metadata.labels) do keys[#keys+1] = k end return keys`, `return {next(obj.metadata.annotations) == nil, next(obj.spec.ports[1])}`,
		`return {rawget(obj.metadata, "name"), getmetatable(obj.spec) == nil, obj.spec == obj.spec, type(obj.spec)}`,
		`obj.metadata.labels.b = "2" obj.metadata.labels.a = nil return obj.metadata`, `rawset(obj.spec, "empty", 1) table.insert(obj.metadata.labels, "x") return obj`,
		`setmetatable(obj.metadata, {__index = function() return "other" end}) return {obj.metadata.name, obj.metadata.x}`,
		`return {setmetatable({}, {__index = obj.metadata}).name}`, `setmetatable({}, {__newindex = obj.metadata}).name = "x" return obj`,
		`return {getLabel(obj, "a"), getResource(obj, "metadata"), (("a c"):gsub("%a", obj.metadata.labels))}`,
		`return {require("json").encode(obj), require("sprig").toJson({obj.spec}), require("sprig").hasKey(obj.metadata.labels, "a")}`,
		`return {pairs({})(obj.spec)}`, `return {coroutine.wrap(function() return obj.metadata.labels.c end)()}`, `return {(pcall(function() obj.spec[nil] = 1 end))}`, `error(obj.metadata)`, `return {obj.spec.x.y}`,
	} {
		script := compile(t, "function evaluate() "+body+" end")
		want, wantErr := script.Evaluate(t.Context(), Input{Global: "obj", Value: decoded})
		got, err := script.Evaluate(t.Context(), Input{Global: "obj", Value: Document(text)})
		if !reflect.DeepEqual(got, want) || fmt.Sprint(err) != fmt.Sprint(wantErr) {
			t.Errorf("%s:\n got %v, %v\nwant %v, %v", body, got, err, want, wantErr)
		} else if err != nil && !strings.Contains(body, "error(") && !strings.Contains(body, "x.y") {
			t.Errorf("%s: %v", body, err)
		}
	}
}

func TestADocumentRaisesTheLimitsBeforeItIsRead(t *testing.T) {
	script := compile(t, `function evaluate() for i = 1, 5000 do end return {} end`)
	script.limits.steps = 100
	if _, err := script.Evaluate(t.Context(), Input{Value: Document(`{"a": [` + strings.Repeat("0,", 200) + `0]}`)}); err != nil {
		t.Error(err)
	}
	if _, err := script.Evaluate(t.Context(), Input{Value: Document(`{"a": "\"` + strings.Repeat("{[,", 200) + `"}`)}); err == nil {
		t.Error("a text has raised the limit as well")
	}
	_, err := script.Evaluate(t.Context(), Input{Value: Document(strings.Repeat(`{"a":`, 300) + "1" + strings.Repeat("}", 300))})
	wantError(t, err, 0, "nested more than")
}
