package lua

import (
	"encoding/base32"
	"encoding/base64"
	"fmt"

	glua "github.com/yuin/gopher-lua"

	"github.com/edict/edict/templates"
)

// sprigFunction gives a template function as Sveltos's module has it, or nil.
func sprigFunction(engine *templates.Engine, name string) glua.LGFunction {
	var function any
	adjust := func(*glua.LState) {}
	switch name {
	case "b64dec":
		function = decodedText(base64.StdEncoding.DecodeString)
	case "b32dec":
		function = decodedText(base32.StdEncoding.DecodeString)
	case "regexFind", "regexFindAll", "regexMatch", "regexReplaceAll", "regexReplaceAllLiteral", "regexSplit":
		name = "mustR" + name[1:]
	case "all", "any", "quote", "squote", "seq":
		adjust = spreadList
	case "wrapWith":
		adjust = func(L *glua.LState) {
			text := L.CheckAny(2)
			L.Replace(2, L.CheckAny(3))
			L.Replace(3, text)
		}
	case "duration", "durationRound":
		adjust = func(L *glua.LState) {
			if seconds, isNumber := L.Get(1).(glua.LNumber); isNumber {
				L.Replace(1, glua.LString(fmt.Sprint(int64(seconds))+map[string]string{"durationRound": "s"}[name]))
			}
		}
	case "randInt":
		adjust = func(L *glua.LState) { L.Replace(2, max(L.CheckNumber(2), L.CheckNumber(1)+1)) }
	}
	if function == nil {
		if function = engine.Function(name); function == nil {
			return nil
		}
	}
	return func(L *glua.LState) int {
		adjust(L)
		return callGo(L, function, nil)
	}
}

func decodedText(decode func(string) ([]byte, error)) func(string) (string, error) {
	return func(text string) (string, error) {
		decoded, err := decode(text)
		return string(decoded), err
	}
}

// spreadList makes the items of a sole list the arguments.
func spreadList(L *glua.LState) {
	if list, isTable := L.Get(1).(*glua.LTable); isTable && L.GetTop() == 1 {
		L.Pop(1)
		for i := range list.Len() {
			L.Push(list.RawGetInt(i + 1))
		}
	}
}
