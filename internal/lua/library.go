package lua

import (
	"maps"
	"slices"
	"strings"
	"sync"

	glua "github.com/yuin/gopher-lua"
)

// library is a set of functions and constants. No script can change a Go
// function, so all states share them; the tables that hold them are per state.
type library map[string]glua.LValue

type functions = map[string]glua.LGFunction

// catalogue is everything that a script can reach. What it does not list of
// gopher-lua's standard library does not exist in the sandbox.
type catalogue struct {
	globals  library
	standard map[string]library // global tables, which require also finds
	modules  map[string]library // only through require
}

// shared is filled once, on first use, and read-only afterwards.
var shared struct {
	once sync.Once
	catalogue
}

func libraries() *catalogue {
	shared.once.Do(func() { shared.catalogue = newCatalogue() })
	return &shared.catalogue
}

func newCatalogue() catalogue {
	stock := glua.NewState(glua.Options{SkipOpenLibs: true})
	defer stock.Close()
	for _, open := range []glua.LGFunction{glua.OpenBase, glua.OpenString, glua.OpenTable, glua.OpenMath, glua.OpenOs, glua.OpenCoroutine} {
		stock.Push(stock.NewFunction(open))
		stock.Call(0, 0)
	}
	// A script can call the iterator of pairs on any table.
	iterator := stock.GetGlobal("pairs").(*glua.LFunction).Upvalues[0]
	iterator.SetValue(filling(iterator.Value().(*glua.LFunction)))
	build := func(name, kept string, own func(original func(string) glua.LGFunction) functions) library {
		table := stock.GetGlobal(name).(*glua.LTable)
		lib := newLibrary(own(func(name string) glua.LGFunction { return table.RawGetString(name).(*glua.LFunction).GFunction }))
		for name := range strings.FieldsSeq(kept) {
			if lib[name] = table.RawGetString(name); lib[name].Type() == glua.LTFunction {
				lib[name] = filling(lib[name].(*glua.LFunction))
			}
		}
		return lib
	}
	return catalogue{
		globals: build("_G", "_VERSION assert error getmetatable ipairs next pairs rawequal rawget select tonumber tostring type unpack", baseFunctions),
		standard: map[string]library{
			"string":    build("string", "byte char len", stringFunctions),
			"table":     build("table", "getn maxn remove", tableFunctions),
			"os":        build("os", "difftime time", osFunctions),
			"coroutine": build("coroutine", "running status", coroutineFunctions),
			"math": build("math", "abs acos asin atan atan2 ceil cos cosh deg exp floor fmod frexp huge ldexp log log10 "+
				"max min mod modf pi pow rad sin sinh sqrt tan tanh", mathFunctions),
		},
		modules: newModules(),
	}
}

func newLibrary(own functions) library {
	lib := library{}
	for name, function := range own {
		lib[name] = filling(goFunction(function))
	}
	return lib
}

func goFunction(function glua.LGFunction) *glua.LFunction {
	return &glua.LFunction{IsG: true, GFunction: function}
}

func globalNames() []string {
	names := slices.AppendSeq([]string{"_G"}, maps.Keys(libraries().globals))
	names = slices.AppendSeq(names, maps.Keys(libraries().standard))
	slices.Sort(names)
	return names
}

// open sets only the globals that the script names, since building them all
// takes longer than most scripts do.
func (s *sandbox) open(names []string) {
	L := s.main
	for _, name := range names {
		value, ok := libraries().globals[name]
		if name == "_G" {
			value = L.G.Global
		} else if !ok {
			value = s.module(name)
		}
		L.G.Global.RawSetString(name, value)
	}
	s.stringMetatable = L.CreateTable(0, 1)
	s.stringMetatable.RawSetString("__index", goFunction(func(L *glua.LState) int {
		L.Push(L.GetTable(s.module("string"), L.Get(2)))
		return 1
	}))
	L.SetMetatable(glua.LString(""), s.stringMetatable)
}

// module returns this state's table for a library, or nil if there is none.
func (s *sandbox) module(name string) glua.LValue {
	if table, ok := s.modules[name]; ok {
		return table
	}
	lib, ok := libraries().standard[name]
	if !ok {
		if lib, ok = libraries().modules[name]; !ok {
			return glua.LNil
		}
	}
	table := s.main.CreateTable(0, len(lib))
	for _, key := range slices.Sorted(maps.Keys(lib)) {
		table.RawSetString(key, lib[key])
	}
	if _, lazy := lib["__index"]; lazy {
		table.Metatable = table
	}
	s.modules[name] = table
	return table
}
