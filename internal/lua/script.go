package lua

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	glua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/parse"

	"github.com/edict/edict/internal/redact"
)

const (
	chunkName      = "script"
	maxSourceBytes = 1 << 20
	maxMessage     = 1000
)

// Error is a script's failure to compile, to run or to give a usable result.
type Error struct {
	Script  string
	Line    int // 1-based, or 0 if unknown
	Message string
	cause   error
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.Script + ": " + e.Message
	}
	return fmt.Sprintf("%s: line %d: %s", e.Script, e.Line, e.Message)
}

// Unwrap returns the context's error if that is what stopped the script.
func (e *Error) Unwrap() error { return e.cause }

// Script is a compiled script. It is safe for concurrent use.
type Script struct {
	name    string
	source  string
	proto   *glua.FunctionProto
	globals []string // the standard globals that it can reach
	limits  limits
}

// Vocabulary has the words that the script's result may show, if it is given these objects.
func (s *Script) Vocabulary(objects ...map[string]any) redact.Vocabulary {
	return redact.VocabularyOf(s.source, objects...)
}

// Input is what one evaluation is given. Values are JSON types, or other Go
// maps, slices, numbers and structs. They are copied, never changed.
type Input struct {
	Global string         // the global that holds Value, such as "obj"
	Value  any            // also the first argument of evaluate
	Extra  map[string]any // more globals, such as "metrics"
}

// Compile parses a script. The name starts its error messages.
func Compile(name, source string) (_ *Script, err error) {
	script := &Script{name: name, source: source, limits: defaultLimits()}
	if len(source) > maxSourceBytes {
		return nil, script.errorAt(0, "the script is larger than 1 MiB")
	}
	defer func() {
		if fault := recover(); fault != nil {
			err = script.compileError(fault, source)
		}
	}()
	chunk, err := parse.Parse(strings.NewReader(strings.TrimPrefix(source, "\ufeff")), chunkName)
	if err != nil {
		return nil, script.compileError(err, source)
	}
	chunk, names := rewrite(chunk)
	if script.proto, err = glua.Compile(chunk, chunkName); err != nil {
		return nil, script.compileError(err, source)
	}
	for _, global := range globalNames() {
		if names[global] || names["_G"] {
			script.globals = append(script.globals, global)
		}
	}
	return script, nil
}

func (s *Script) compileError(fault any, source string) error {
	switch fault := fault.(type) {
	case *parse.Error:
		if fault.Pos.Line == parse.EOF {
			lastLine := 1 + strings.Count(strings.TrimRight(source, "\r\n"), "\n")
			return s.errorAt(lastLine, fault.Message+" at the end of the script; look for a missing end, bracket or quote")
		}
		return s.errorAt(fault.Pos.Line, fmt.Sprintf("%s near %q", fault.Message, fault.Token))
	case *glua.CompileError:
		return s.errorAt(fault.Line, fault.Message)
	}
	return s.errorAt(0, fmt.Sprint(fault))
}

func (s *Script) errorAt(line int, message string) *Error {
	if len(message) > maxMessage {
		message = message[:maxMessage] + "..."
	}
	return &Error{Script: s.name, Line: line, Message: strings.Clone(strings.ToValidUTF8(message, "?"))}
}

// Evaluate runs the script's top level and then its function evaluate, in a
// fresh state. It returns the resulting table in JSON types, whole numbers as
// int64. An empty table is a map, unless it was a list before.
func (s *Script) Evaluate(ctx context.Context, input Input) (any, error) {
	box := newSandbox(ctx, s.limits)
	defer box.share.Release()
	defer box.main.Close()

	var result any
	fault := protect(box.main, box.main.NewFunction(func(L *glua.LState) int {
		box.raiseIf(L, ctx.Err())
		result = s.run(box, input)
		return 0
	}))
	if fault == nil && box.err == nil {
		return result, nil
	}
	return nil, s.runError(box, fault)
}

// EvaluateInto is Evaluate with the result decoded into a pointer, by json tags.
// Unknown fields are ignored, and an empty table suits a list as well as a map.
func (s *Script) EvaluateInto(ctx context.Context, input Input, into any) error {
	target := reflect.ValueOf(into)
	if target.Kind() != reflect.Pointer || target.IsNil() {
		return s.errorAt(0, fmt.Sprintf("cannot decode into %T, which is not a pointer to a value", into))
	}
	result, err := s.Evaluate(ctx, input)
	if err != nil {
		return err
	}
	if err := decode(result, target.Elem()); err != nil {
		return s.errorAt(0, "result"+err.Error())
	}
	return nil
}

func (s *Script) run(box *sandbox, input Input) any {
	L := box.main
	box.open(s.globals)
	L.Push(L.NewFunctionFromProto(s.proto))
	L.Push(L.NewFunction(concatHook))
	L.Push(L.NewFunction(keyHook))
	L.Call(2, 0)

	evaluate, ok := L.GetGlobal("evaluate").(*glua.LFunction)
	if !ok {
		raise(L, errors.New("the script must define a global function named evaluate"))
	}
	// As in Sveltos, these are set after the top level has run.
	value := box.input(input.Value)
	if input.Global != "" {
		L.G.Global.RawSetString(input.Global, value)
	}
	for _, name := range slices.Sorted(maps.Keys(input.Extra)) {
		L.G.Global.RawSetString(name, box.input(input.Extra[name]))
	}
	box.startClock()
	L.Push(evaluate)
	L.Push(value)
	L.Call(1, 1)

	table, ok := L.Get(-1).(*glua.LTable)
	if !ok {
		raise(L, fmt.Errorf("evaluate must return a table, not %s", L.Get(-1).Type()))
	}
	result, err := box.toGo(table)
	if err != nil {
		raise(L, fmt.Errorf("the result %w", err))
	}
	return result
}

var position = regexp.MustCompile(`^` + chunkName + `:(\d+): `)

func (s *Script) runError(box *sandbox, fault *fault) error {
	line, message := 0, ""
	if fault != nil {
		line, message = fault.line, fault.value.String()
		if table, ok := fault.value.(*glua.LTable); ok {
			message = "error was called with a table"
			if text, ok := table.RawGetString("message").(glua.LString); ok {
				message = string(text)
			}
		}
	}
	for at := position.FindStringSubmatch(message); at != nil; at = position.FindStringSubmatch(message) {
		line, _ = strconv.Atoi(at[1])
		message = message[len(at[0]):]
	}
	if box.err != nil {
		message = box.err.Error()
	}
	if strings.Contains(message, "stack overflow") && box.err == nil {
		message = fmt.Sprintf("stack overflow: calls are nested more than %d deep", maxCallDepth)
	}
	err := s.errorAt(line, strings.TrimSpace(message))
	err.cause = box.err
	return err
}
