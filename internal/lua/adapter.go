package lua

import (
	"errors"
	"fmt"
	"reflect"
	"time"
	"unicode/utf8"

	glua "github.com/yuin/gopher-lua"
)

func adaptAll(all map[string]goFunc) library {
	lib := library{}
	for name, f := range all {
		lib[name] = goFunction(func(L *glua.LState) int { return callGo(L, f.function, f.size) })
	}
	return lib
}

// callGo calls any Go function with the arguments on the stack. An error that
// it returns becomes nil and a message.
func callGo(L *glua.LState, function any, size func([]any) int) int {
	f, box := reflect.ValueOf(function), sandboxOf(L)
	signature := f.Type()
	count, fixed := signature.NumIn(), signature.NumIn()
	if signature.IsVariadic() {
		fixed--
		count = max(fixed, L.GetTop())
	}
	in, plain := make([]reflect.Value, count), make([]any, count)
	budget := extractor{box: sandboxOf(L), budget: maxStringBytes}
	for i := range in {
		want := signature.In(min(i, signature.NumIn()-1))
		if i >= fixed {
			want = want.Elem()
		}
		var err error
		if in[i], err = goArgument(L, L.Get(i+1), want, &budget); err != nil {
			L.ArgError(i+1, "the value"+err.Error())
		}
		plain[i] = in[i].Interface()
	}
	if size != nil {
		reserve(L, max(size(plain), 0))
	}
	const stepsPerCall = 20
	box.spend(L, stepsPerCall+(maxStringBytes-budget.budget)/16)

	out := f.Call(in)
	box.check() // the call may have been slow
	if last := len(out) - 1; signature.Out(last) == reflect.TypeFor[error]() {
		if !out[last].IsNil() {
			return failure(L, out[last].Interface().(error).Error())
		}
		out = out[:last]
	}
	for _, result := range out {
		if moment, ok := result.Interface().(time.Time); ok {
			result = reflect.ValueOf(moment.Unix())
		}
		push(L, result.Interface())
	}
	return len(out)
}

func argumentToEncode(L *glua.LState, value glua.LValue) (any, error) {
	e := extractor{box: sandboxOf(L), budget: maxStringBytes, emptyIsList: true}
	plain, err := e.value(value, 0)
	sandboxOf(L).spend(L, (maxStringBytes-e.budget)/16)
	return plain, err
}

// goArgument's errors start with a space or a path, as those of decode do.
func goArgument(L *glua.LState, value glua.LValue, want reflect.Type, budget *extractor) (reflect.Value, error) {
	out := reflect.New(want).Elem()
	number, isNumber := value.(glua.LNumber)
	text, isText := value.(glua.LString)
	switch kind := want.Kind(); {
	case kind == reflect.Func && value.Type() == glua.LTFunction:
		return callback(L, value, want), nil
	case want == reflect.TypeFor[time.Time]() && isNumber:
		return reflect.ValueOf(time.Unix(int64(number), 0)), nil
	case kind == reflect.String && isNumber:
		value = glua.LString(number.String())
	case kind == reflect.Int32 && isText && utf8.RuneCountInString(string(text)) == 1:
		character, _ := utf8.DecodeRuneInString(string(text))
		value = glua.LNumber(character)
	case kind == reflect.Uint8 && isText && len(text) == 1:
		value = glua.LNumber(text[0])
	case kind != reflect.Interface && value == glua.LNil:
		return out, errors.New(" is missing")
	}
	plain, err := budget.value(value, 0)
	if err != nil {
		return out, fmt.Errorf(" %w", err)
	}
	return out, decode(plain, out)
}

// callback makes a func(rune) bool or a func(rune) rune of a Lua function.
func callback(L *glua.LState, function glua.LValue, signature reflect.Type) reflect.Value {
	return reflect.MakeFunc(signature, func(in []reflect.Value) []reflect.Value {
		sandboxOf(L).spend(L, 10)
		returns(L, function, glua.LNumber(in[0].Int()))
		L.Call(1, 1)
		defer L.Pop(1)
		if signature.Out(0).Kind() == reflect.Bool {
			return []reflect.Value{reflect.ValueOf(L.ToBool(-1))}
		}
		return []reflect.Value{reflect.ValueOf(rune(L.ToInt(-1)))}
	})
}
