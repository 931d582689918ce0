package lua

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	glua "github.com/yuin/gopher-lua"
)

func compile(t testing.TB, source string) *Script {
	t.Helper()
	script, err := Compile("test", source)
	if err != nil {
		t.Fatal(err)
	}
	return script
}

func wantError(t *testing.T, err error, line int, part string) {
	t.Helper()
	var own *Error
	if !errors.As(err, &own) {
		t.Fatalf("got %v, want an *Error with %q", err, part)
	}
	if own.Line != line || !strings.Contains(own.Message, part) {
		t.Errorf("got line %d, %q; want line %d with %q", own.Line, own.Message, line, part)
	}
}

func service() map[string]any {
	return map[string]any{
		"apiVersion": "v1", "kind": "Service",
		"metadata": map[string]any{"name": "web", "labels": map[string]any{"c": "3", "a": "1", "b": "2"}, "annotations": map[string]any{}},
		"spec": map[string]any{
			"ports":  []any{map[string]any{"port": int64(443), "weight": 0.5}},
			"nested": []any{int64(1), nil, []any{int64(2), []any{}}, false},
			"empty":  []any{},
		},
	}
}

// shown wraps a function body so that it returns its values as one line of text.
func shown(body string) string {
	return "local function body() " + body + ` end
		local function show(...)
			local parts = {}
			for i = 1, select("#", ...) do parts[i] = tostring((select(i, ...))) end
			return {table.concat(parts, " ")}
		end
		function evaluate() return show(body()) end`
}

func checkBodies(t *testing.T, cases map[string]string) {
	t.Helper()
	for body, want := range cases {
		got, err := compile(t, shown(body)).Evaluate(t.Context(), Input{Global: "obj", Value: service()})
		if err != nil || !cmp.Equal(got, []any{want}) {
			t.Errorf("%s\ngot %q, %v; want %q", body, got, err, want)
		}
	}
}

func TestValuesSurviveTheRoundTrip(t *testing.T) {
	input := service()
	got, err := compile(t, `
		assert(obj == nil)
		function evaluate(first)
			assert(first == obj)
			obj.kind = "Changed"
			return {obj = obj, sum = metrics.errors + #list[1].names, none = {}, mixed = {"x", k = true}}
		end`).Evaluate(t.Context(), Input{Global: "obj", Value: input, Extra: map[string]any{
		"metrics": map[string]float64{"errors": 2},
		"list": []struct {
			Names []string `json:"names"`
		}{{Names: []string{"a"}}},
	}})
	changed := service()
	changed["kind"] = "Changed"
	want := map[string]any{"obj": changed, "sum": int64(3), "none": map[string]any{}, "mixed": map[string]any{"1": "x", "k": true}}
	if diff := cmp.Diff(want, got) + cmp.Diff(service(), input); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestEvaluateInto(t *testing.T) {
	type status string
	type entry struct {
		Resource   map[string]any `json:"resource"`
		Status     status         `json:"status"`
		ReEvaluate *bool          `json:"reEvaluate,omitempty"`
	}
	type result struct {
		Matching  bool    `json:"matching"`
		Resources []entry `json:"resources"`
	}
	evaluate := func(table string) (got result, err error) {
		err = compile(t, "function evaluate(list) return "+table+" end").EvaluateInto(t.Context(), Input{Value: []any{}}, &got)
		return got, err
	}
	for table, want := range map[string]result{
		`{}`:                          {},
		`{Matching = true, more = 1}`: {Matching: true},
		`{resources = {}}`:            {Resources: []entry{}},
		`{resources = {{resource = list}, {resource = {n = 1}, status = "Healthy", reEvaluate = true}}}`: {Resources: []entry{
			{Resource: map[string]any{}}, {Resource: map[string]any{"n": int64(1)}, Status: "Healthy", ReEvaluate: new(true)},
		}},
	} {
		got, err := evaluate(table)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", table, err, diff)
		}
	}
	for table, want := range map[string]string{
		`{matching = "true"}`:              "result.matching must be a boolean, not a string",
		`{resources = {a = 1}}`:            "result.resources must be a list",
		`{resources = {{}, {status = 1}}}`: "result.resources[2].status must be a string",
		`{1}`:                              "result must be a table with named fields, not a list",
	} {
		_, err := evaluate(table)
		wantError(t, err, 0, want)
	}
}

func TestErrors(t *testing.T) {
	inside := func(body string) string { return "-- first\r\nfunction evaluate()\n" + body + "\nend" }
	for _, c := range []struct {
		source string
		line   int
		want   string
	}{
		{inside("x = = 1"), 3, `syntax error near "="`},
		{inside("if x then"), 4, "missing end"},
		{inside("break"), 3, "no loop to break"},
		{inside("x = " + strings.Repeat("not ", 2000) + "1"), 3, "nested more than"},
		{strings.Repeat(" ", 2<<20), 0, "larger than 1 MiB"},
		{"\ufeffx = 1", 0, "must define a global function named evaluate"},
		{"\nerror('at the top')", 2, "at the top"},
		{inside("return true"), 0, "must return a table, not boolean"},
		{inside("return {f = print}"), 0, "the result holds a function"},
		{inside("return {0/0}"), 0, "NaN"},
		{inside("return {[true] = 1}"), 0, "a boolean as a key"},
		{inside("return obj.status.phase"), 3, "with key 'phase'"},
		{inside("return 'a' .. obj.absent"), 3, "cannot concatenate string and nil"},
		{inside("table.insert(absent, 1)"), 3, "table expected"},
		{inside("error('100%', 0)"), 3, "100%"},
		{inside("error({message = 'custom'})"), 3, "custom"},
		{inside("coroutine.wrap(function()\nerror('inner') end)()"), 4, "inner"},
		{inside("coroutine.wrap(print)"), 3, "Lua function expected"},
		{inside("require('socket')"), 3, `no module "socket"`},
		{inside("string.find('a', '[a')"), 3, "malformed pattern"},
		{inside("require('strings').Split({}, ',')"), 3, "must be a string"},
		{inside("require('sprig').div(1, 0)"), 3, "divide by zero"},
	} {
		t.Run(c.want, func(t *testing.T) {
			script, err := Compile("test", c.source)
			if err == nil {
				_, err = script.Evaluate(t.Context(), Input{Global: "obj", Value: service()})
			}
			wantError(t, err, c.line, c.want)
		})
	}
}

func TestCancellation(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	script := compile(t, "function evaluate() while true do end end")
	script.limits.steps = 1 << 60
	go cancel()
	if _, err := script.Evaluate(ctx, Input{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestNothingReachesTheHost(t *testing.T) {
	const names = `local function names(t) local all = {} for k in pairs(t) do all[#all+1] = k end return table.concat(all, ",") end `
	checkBodies(t, map[string]string{
		names + `return names(os)`: "clock,date,difftime,time",
		`return io, debug, package, channel, dofile, loadfile, load, loadstring, module, getfenv, _G.io`: strings.Repeat("nil ", 10) + "nil",
		`return (pcall(require, "io")), require("os").execute, _G["os"].getenv`:                          "false nil nil",
		`local s = require("sprig") return s.env, s.expandenv, s.getHostByName`:                          "nil nil nil",
	})
}

func TestNoStateLeaks(t *testing.T) {
	script := compile(t, `
		local calls = 0
		function evaluate(n)
			local fresh = seen == nil and string.mark == nil and require("json").mark == nil and getmetatable("").mark == nil
			seen, string.mark, require("json").mark, getmetatable("").mark, calls = n, n, n, n, calls + 1
			local first = math.random(1e9)
			math.randomseed(n)
			for _ in pairs({1}) do end
			return {fresh, calls, ("").mark, first}
		end`)
	first, err := script.Evaluate(t.Context(), Input{Value: 0})
	if err != nil {
		t.Fatal(err)
	}
	var group sync.WaitGroup
	for n := range int64(8) {
		group.Go(func() {
			for range 50 {
				got, err := script.Evaluate(t.Context(), Input{Value: n})
				if want := []any{true, int64(1), n, first.([]any)[3]}; err != nil || !cmp.Equal(got, want) {
					t.Errorf("got %v, %v; want %v", got, err, want)
				}
			}
		})
	}
	group.Wait()
}

func TestHelpersAndModules(t *testing.T) {
	const modules = `local json, strings, runes, sprig = require("json"), require("strings"), require("runes"), require("sprig") `
	cases := map[string]string{}
	for body, want := range map[string]string{
		`getLabel(obj, "a"), getLabel(obj, "z"), getAnnotation(obj, "a"), getLabel(nil, "a")`: "1 nil nil nil",
		`getResource({Web = obj}, "Web").kind, getResource({}, "Web")`:                        "Service nil",
		`base64Encode("hi"), base64Decode("aGk="), (base64Decode("!")), base64Encode("")`:     "aGk= hi nil nil there is nothing to encode",
		`json.encode(obj.spec)`: `{"empty":[],"nested":[1,null,[2,[]],false],"ports":[{"port":443,"weight":0.5}]}`,
		`json.decode('{"a": [1, {"b": 2}]}').a[2].b, (json.decode("{")), (json.encode(print))`:                                                                                      "2 nil nil",
		`json.toYAML({a = {1}}), json.fromYAML("a: [on]").a[1]`:                                                                                                                     "a:\n- 1\n true",
		`strings.Join(strings.Split("a,b", ","), "+"), strings.Index("abc", "c"), strings.Cut("k=v", "=").after`:                                                                    "a+b 2 v",
		`json.encode(strings.Cut("k", "=")), json.encode(strings.CutPrefix("ab", "a")), strings.CutSuffix("ab", "b").before`:                                                        `{"after":"","before":"k","found":false} {"after":"b","found":true} a`,
		`strings.Join({"a", 1, "b"}, "+"), strings.SplitN("a,b", ",", 0), #strings.SplitAfterN("a,b,c", ",", 2)`:                                                                    "a+b nil 2",
		`json.encode({}), json.encode({a = {}, b = json.decode("{}")}), next(json.decode("{}"))`:                                                                                    `[] {"a":[],"b":{}} nil`,
		`runes.isupper(201), runes.tolower(201), runes.isinrange(5, 5, 6), runes.isvalidutf8("\255"), runes.runecount("hé"), runes.containsrune("hé", 233)`:                         "true 233 true false 2 true",
		`runes.runewidth(233), runes.runewidth(55296), runes.bytestorune({195, 169}), runes.bytestorune({255}), runes.runeat("éa", 3), runes.runeat("éa", 2), runes.runeat("a", 2)`: "2 nil 233 nil 97 nil nil",
		`runes.runeindex("éaéa", 97), runes.runeindex("éaéa", 97, 3), runes.runeindex("a", 98), runes.runeindex("a", 97, 9)`:                                                        "2 4 nil nil",
		`runes.runerange("héllo", 2, 4), runes.runerange("héllo", 4), runes.runerange("hé", 0, -1), runes.runerange("hé", 2, 9), runes.runerange("hé", 9, 1) == ""`:                 "él lo hé é true",
		`runes.runestring(104, 233), runes.bytetostring(runes.runetobytes(runes.runeslice("hé"))), json.encode(runes.runesplit("a,,b", 44))`:                                        `hé hé ["a","","b"]`,
		`sprig.quote({"a", "b"}), sprig.quote("a"), sprig.all({1, 0}), sprig.any({0, 1}), sprig.seq({1, 3}), sprig.wrapWith(1, "a b", "|")`:                                         `"a" "b" "a" false true 1 2 3 a|b`,
		`sprig.duration(90), sprig.durationRound(7300), sprig.randInt(4, 2), _G.sprig == sprig`:                                                                                     "1m30s 2h 4 true",
		`(sprig.b64dec("!")), (sprig.b32dec("!")), (sprig.regexFind("(", "")), sprig.b64dec("aGk="), sprig.regexReplaceAll("a", "aba", "c")`:                                        "nil nil nil hi cbc",
		`strings.TrimFunc("1a2", runes.IsDigit), strings.Map(runes.ToUpper, "é"), strings.IndexByte("ab", "b")`:                                                                     "a É 1",
		`runes.RuneCount("héé"), runes.RuneSlice("héé!", 2, -2), runes.IsUpper("É"), runes.BytesToString({104})`:                                                                    "3 éé true h",
		`runes.ReverseRunes("hé"), runes.RunesToString(runes.StringToRunes("hé"))`:                                                                                                  "éh hé",
		`sprig.b64enc("hi"), sprig.semverCompare(">1.2", "1.10.0"), sprig.indent(1, "a"), sprig.add(1, 2, 3)`:                                                                       "aGk= true  a 6",
		`sprig.sortAlpha({"b", "a"})[1], sprig.dateInZone("2006", sprig.toDate("2006-01", "2020-06"), "UTC")`:                                                                       "a 2020",
		`sprig.mustRegexMatch("(", "")`: "nil error parsing regexp: missing closing ): `(`",
	} {
		cases[modules+"return "+body] = want
	}
	checkBodies(t, cases)
}

// Where gopher-lua departs from Lua 5.1, or has no order, the sandbox does not.
func TestLuaSemantics(t *testing.T) {
	checkBodies(t, map[string]string{
		`local s = "" for k, v in pairs(obj.metadata.labels) do s = s .. k .. v end return s`:                   "a1b2c3",
		`return ("THE (quick) fox"):gsub("%f[%a]%a+", "<%0>")`:                                                  "<THE> (<quick>) <fox> 3",
		`return ("a"):match("b"), ("a.b"):gsub("%.", "%-")`:                                                     "nil a-b 1",
		`return (function(s) local kept = 1 s = (string.upper(s)) s = s and s .. kept return s, kept end)("a")`: "A1 1",
		`local a, b, t = 1, 2, {} a, b = b, a a, t[a] = 3, 4 return a, b, t[2]`:                                 "3 1 4",
		`return coroutine.wrap(function() return pcall(function() coroutine.yield() end) end)()`:                "false script:1: cannot yield across pcall or another library function",
		`return ("k=v"):gmatch("(.)=(.)")()`:                                                                    "k v",
		`local t = {2, 1, 3} t[3] = nil table.sort(t) return unpack(t)`:                                         "1 2",
		`local a, b a = coroutine.create(function() return coroutine.resume(b) end)
		 b = coroutine.create(function() return coroutine.resume(a) end) return coroutine.resume(a)`: "true true false cannot resume non-suspended coroutine",
		`return os.date("!%Y", 0), os.difftime(3, 1), os.clock() < 60, os.time() > 0, print("x")`: "1970 2 true true",
	})
}

// The rewrite and the replaced library functions must not change what a script means.
func TestAgreesWithPlainGopherLua(t *testing.T) {
	bodies := []string{
		`local function two() return "a", "b" end return 1 .. two(), two() .. 1.5, ("x" .. "y") .. "z"`,
		`return (function(...) return "<" .. ... end)("a", "b")`,
		`return (function(a, b) b = b .. a a = a .. b return a, b end)("1", "2")`,
		`local o = setmetatable({}, {__concat = function(a, b) return type(a) .. type(b) end}) return "a" .. "b" .. o .. "c" .. 1, o .. o`,
		`local t, i = {}, 1 t[i], t[i + 1], t.k = "a", "b", "c" t[#t + 1] = t[1] .. t.k return unpack(t)`,
		`local function two() return 1, 2 end local t = {[two()] = "a", [1.5] = "b", [1e9] = "c"} t[-1] = "d" return t[1], t[1.5], t[1e9], t[-1]`,
		`local t = {} t[false or "k"] = "a" .. "b" or 1 t[nil == 1] = 2 return t.k, t[false], #("a" .. "b"), "a" .. "b" == "ab"`,
		`return pcall(function(...) return ... end, 1, nil, 3)`,
		`return pcall(error, "x", 0)`,
		`return xpcall(function() error({7}) end, function(e) return e[1] end)`,
		`return xpcall(function() return 1, 2 end, print)`,
		`local next = coroutine.wrap(function(a) local b = coroutine.yield(a + 1) return b, 2 end) return next(1), next("b")`,
		`local co = coroutine.create(function() error("x", 0) end) local ok, e = coroutine.resume(co) return ok, e, coroutine.status(co)`,
		`local t = {"b", "c", "a"} table.sort(t, function(a, b) return a > b end) table.insert(t, 1, 0) return table.concat(t, "-", 1, 3), table.concat({})`,
		`return ("%5.2f|%-4s|%03d|%x|%q|%s|%s|%%|%c|%v"):format(1.5, "a", 7, 255, 'a"', nil, 2, 65, true)`,
		`return ("ab"):rep(2), ("ab"):rep(-1), ("Hello"):sub(2, -2), ("Hello"):upper(), ("abc"):reverse(), ("abc").absent`,
		`return ("a b"):gsub("%a", {a = 1}), ("a b"):gsub("(%a)", function(c) return c == "b" and "B" end)`,
		`return ("a.b"):find(".", 1, true), ("abab"):find("a", -2), ("aaa"):gsub("a", "b", 2)`,
	}
	for _, pattern := range []string{
		"a", "^a", "b$", "a*", "%a+", "%d-%.", "(%w+)=(%w*)", "[^%s=]+", "[a-c1]+", "%b()", "()b()", "(a)%1", "a?b", ".-=", "%u%l", "%p", "((a)(b))", "%S+%s", "^(.-)%s*$",
	} {
		for _, text := range []string{"", "aab", "key=ab1 (x(y)) Zz 12.5 c= "} {
			bodies = append(bodies,
				fmt.Sprintf(`return string.find(%q, %q)`, text, pattern),
				fmt.Sprintf(`return string.gsub(%q, %q, "<%%1%%0>")`, text, pattern),
				fmt.Sprintf(`local s = "" for a, b in string.gmatch(%q, %q) do s = s .. a .. "," .. (b or "") .. ";" end return s`, text, pattern))
		}
	}
	cases := map[string]string{}
	for _, body := range bodies {
		L := glua.NewState()
		if err := L.DoString(shown(body) + " return evaluate()[1]"); err != nil {
			t.Fatalf("%s: %v", body, err)
		}
		cases[body] = L.ToString(-1)
		L.Close()
	}
	checkBodies(t, cases)
}

func BenchmarkEvaluate(b *testing.B) {
	script := compile(b, `
		function evaluate()
			local result = {matching = false}
			for key, value in pairs(obj.metadata.labels) do
				if key == "b" and value == "2" then
					result.matching, result.message = true, obj.metadata.name .. " has " .. key
				end
			end
			return result
		end`)
	input := Input{Global: "obj", Value: service()}
	b.ReportAllocs()
	for b.Loop() {
		var result struct{ Matching bool }
		if err := script.EvaluateInto(b.Context(), input, &result); err != nil || !result.Matching {
			b.Fatal(result, err)
		}
	}
}
