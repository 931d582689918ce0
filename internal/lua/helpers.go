package lua

import (
	"encoding/base64"

	glua "github.com/yuin/gopher-lua"
)

// These are Sveltos's global helpers.

func field(L *glua.LState, value glua.LValue, path ...string) glua.LValue {
	for _, name := range path {
		table, ok := value.(*glua.LTable)
		if !ok {
			return glua.LNil
		}
		sandboxOf(L).fill(table)
		value = table.RawGetString(name)
	}
	return value
}

func getResource(L *glua.LState) int { return returns(L, field(L, L.Get(1), L.CheckString(2))) }

func metadataEntry(kind string) glua.LGFunction {
	return func(L *glua.LState) int { return returns(L, field(L, L.Get(1), "metadata", kind, L.CheckString(2))) }
}

// failure is Lua's convention for an error that the caller is expected to handle.
func failure(L *glua.LState, message string) int {
	return returns(L, glua.LNil, substring(L, message))
}

func base64Encode(L *glua.LState) int {
	text := L.OptString(1, "")
	if text == "" {
		return failure(L, "there is nothing to encode")
	}
	reserve(L, base64.StdEncoding.EncodedLen(len(text)))
	return returns(L, glua.LString(base64.StdEncoding.EncodeToString([]byte(text))))
}

func base64Decode(L *glua.LState) int {
	text := L.OptString(1, "")
	if text == "" {
		return failure(L, "there is nothing to decode")
	}
	reserve(L, len(text))
	decoded, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return failure(L, err.Error())
	}
	return returns(L, glua.LString(decoded))
}
