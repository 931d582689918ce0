package lua

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"sort"
	"time"

	glua "github.com/yuin/gopher-lua"
)

// originals finds gopher-lua's own version of a function in the same library.
type originals = func(name string) glua.LGFunction

func returns(L *glua.LState, values ...glua.LValue) int {
	for _, value := range values {
		L.Push(value)
	}
	return len(values)
}

func baseFunctions(original originals) functions {
	rawset, setmetatable := original("rawset"), original("setmetatable")
	return functions{
		"print":          func(*glua.LState) int { return 0 },
		"collectgarbage": func(L *glua.LState) int { return returns(L, glua.LNumber(0)) },
		"pcall":          pcall,
		"xpcall":         xpcall,
		"require":        require,
		"rawset": func(L *glua.LState) int {
			checkKey(L, L.CheckAny(2), 1)
			rawset(L)
			return returns(L, L.Get(1))
		},
		"setmetatable": func(L *glua.LState) int {
			L.CheckTable(1)
			return setmetatable(L)
		},

		"getResource":   getResource,
		"getLabel":      metadataEntry("labels"),
		"getAnnotation": metadataEntry("annotations"),
		"base64Encode":  base64Encode,
		"base64Decode":  base64Decode,
	}
}

func pcall(L *glua.LState) int {
	function, top := L.CheckAny(1), L.GetTop()
	arguments := make([]glua.LValue, top-1)
	for i := range arguments {
		arguments[i] = L.Get(i + 2)
	}
	L.Push(glua.LTrue)
	if fault := protect(L, function, arguments...); fault != nil {
		chargeError(L, fault.value)
		return returns(L, glua.LFalse, fault.value)
	}
	return L.GetTop() - top
}

// chargeError pays for a caught error, which is slow and may copy a long message.
func chargeError(L *glua.LState, value glua.LValue) {
	const stepsPerError = 200
	message, _ := value.(glua.LString)
	reserve(L, len(message))
	sandboxOf(L).spend(L, stepsPerError)
}

// xpcall runs the handler after unwinding; without debug, no script can tell.
func xpcall(L *glua.LState) int {
	handler := L.CheckFunction(2)
	L.SetTop(1)
	L.Push(handler) // stays in sight of the census
	L.Push(glua.LTrue)
	fault := protect(L, L.Get(1))
	if fault == nil {
		return L.GetTop() - 2
	}
	chargeError(L, fault.value)
	L.Replace(3, glua.LFalse)
	if again := protect(L, handler, fault.value); again != nil {
		chargeError(L, again.value)
		L.Push(again.value)
	}
	L.SetTop(4)
	return 2
}

func require(L *glua.LState) int {
	name := L.CheckString(1)
	module := sandboxOf(L).module(name)
	if module == glua.LNil {
		raise(L, fmt.Errorf("there is no module %.100q; the modules are json, strings, runes and sprig", name))
	} else if name == "sprig" {
		L.G.Global.RawSetString(name, module)
	}
	return returns(L, module)
}

func tableFunctions(original originals) functions {
	insert := original("insert")
	return functions{
		"insert": func(L *glua.LState) int {
			if L.GetTop() > 2 {
				checkKey(L, glua.LNumber(L.CheckInt(2)), 1)
			}
			return insert(L)
		},
		"concat": tableConcat,
		"sort": func(L *glua.LState) int {
			sort.Sort(sorter{L: L, table: L.CheckTable(1), less: L.OptFunction(2, nil)})
			return 0
		},
	}
}

func tableConcat(L *glua.LState) int {
	table, separator := L.CheckTable(1), L.OptString(2, "")
	var parts []string
	for i, last := L.OptInt(3, 1), min(L.OptInt(4, math.MaxInt), table.Len()); i <= last; i++ {
		item := table.RawGetInt(i)
		if !glua.LVCanConvToString(item) {
			raise(L, fmt.Errorf("invalid value (%s) at index %d in table for concat", item.Type(), i))
		}
		parts = append(parts, glua.LVAsString(item))
	}
	sandboxOf(L).spend(L, len(parts))
	return returns(L, join(L, parts, separator))
}

// sorter spends a step on each comparison, even one that runs no Lua code.
type sorter struct {
	L     *glua.LState
	table *glua.LTable
	less  *glua.LFunction
}

func (s sorter) Len() int { return s.table.Len() }

func (s sorter) Swap(i, j int) {
	a, b := s.table.RawGetInt(i+1), s.table.RawGetInt(j+1)
	s.table.RawSetInt(i+1, b)
	s.table.RawSetInt(j+1, a)
}

func (s sorter) Less(i, j int) bool {
	a, b := s.table.RawGetInt(i+1), s.table.RawGetInt(j+1)
	text, _ := a.(glua.LString)
	sandboxOf(s.L).spend(s.L, 1+len(text)/8)
	if s.less == nil {
		return s.L.LessThan(a, b)
	}
	returns(s.L, s.less, a, b)
	s.L.Call(2, 1)
	defer s.L.Pop(1)
	return s.L.ToBool(-1)
}

func osFunctions(original originals) functions {
	date := original("date")
	return functions{
		"clock": func(L *glua.LState) int {
			return returns(L, glua.LNumber(time.Since(sandboxOf(L).started).Seconds()))
		},
		"date": func(L *glua.LState) int {
			if len(L.OptString(1, "")) > 1000 {
				L.ArgError(1, "the format is longer than 1000 bytes")
			}
			return date(L)
		},
	}
}

// mathFunctions give each evaluation a generator of its own, with a fixed seed.
func mathFunctions(originals) functions {
	seed := func(L *glua.LState, value uint64) { sandboxOf(L).random = rand.New(rand.NewPCG(value, 0)) }
	return functions{
		"randomseed": func(L *glua.LState) int {
			seed(L, uint64(L.CheckInt64(1)))
			return 0
		},
		"random": func(L *glua.LState) int {
			if sandboxOf(L).random == nil {
				seed(L, 0)
			}
			random := sandboxOf(L).random
			if L.GetTop() == 0 {
				return returns(L, glua.LNumber(random.Float64()))
			}
			low, high := 1, L.CheckInt(1)
			if L.GetTop() > 1 {
				low, high = high, L.CheckInt(2)
			}
			if high-low+1 <= 0 {
				raise(L, errors.New("bad argument to random: the interval is empty"))
			}
			return returns(L, glua.LNumber(low+random.IntN(high-low+1)))
		},
	}
}
