package lua

import (
	"fmt"
	"slices"
	"strings"
	"time"

	jsoniter "github.com/json-iterator/go"
	glua "github.com/yuin/gopher-lua"
)

// Document is a JSON object as an input. Each of its tables is filled when the script first
// looks into it, so a script over thousands of objects pays only for the fields that it reads.
// No script can tell: the VM's reads and writes meet a metatable, and every Go function fills its arguments.
type Document []byte

// unfilled is what a sandbox has yet to read of its Documents.
type unfilled struct {
	texts     map[*glua.LTable][]byte
	metatable *glua.LTable
	// bytes is about what they would take as tables.
	bytes int
}

// document counts all of it at once, so that a script has the limits that the whole input would give it.
func (b *builder) document(text Document, depth int) (glua.LValue, error) {
	objects, values, inString := 0, 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			inString = !inString
		case c == '\\':
			i++
		case inString:
		case c == '{':
			objects++
			fallthrough
		case c == '[':
			if depth++; depth > maxNesting {
				return nil, errNesting
			}
			fallthrough
		case c == ',':
			values++
		case c == '}', c == ']':
			depth--
		}
	}
	size, box := len(text)+objects*(tableBytes+hashBytes)+values*(keyBytes+2*slotBytes), sandboxOf(b.L)
	b.values, b.bytes, box.unfilled.bytes = b.values+values, b.bytes+size, box.unfilled.bytes+size
	return box.postpone(text), nil
}

func (s *sandbox) postpone(text []byte) *glua.LTable {
	u := &s.unfilled
	if u.texts == nil {
		u.texts, u.metatable = map[*glua.LTable][]byte{}, s.main.CreateTable(0, 2)
		u.metatable.RawSetString("__index", filling(goFunction(func(L *glua.LState) int { return returns(L, L.CheckTable(1).RawGet(L.Get(2))) })))
		u.metatable.RawSetString("__newindex", filling(goFunction(func(L *glua.LState) int {
			L.RawSet(L.CheckTable(1), L.Get(2), L.Get(3))
			return 0
		})))
	}
	table := &glua.LTable{Metatable: u.metatable}
	u.texts[table] = text
	return table
}

// filling has a Go function fill the tables that it is given.
func filling(function *glua.LFunction) *glua.LFunction {
	wrapped := *function
	wrapped.GFunction = func(L *glua.LState) int {
		if box := sandboxOf(L); box.unfilled.texts != nil {
			for i := range L.GetTop() {
				if table, isTable := L.Get(i + 1).(*glua.LTable); isTable {
					box.fill(table)
				}
			}
		}
		return function.GFunction(L)
	}
	return &wrapped
}

// fill reads one level of a table's text, if that has not been done. The clock stops meanwhile.
func (s *sandbox) fill(table *glua.LTable) {
	u := &s.unfilled
	if u.texts == nil || table.Metatable != u.metatable {
		return
	}
	type entry struct {
		key   string
		value glua.LValue
	}
	began, reader, entries := time.Now(), jsoniter.ConfigDefault.BorrowIterator(u.texts[table]), make([]entry, 0, 16)
	defer jsoniter.ConfigDefault.ReturnIterator(reader)
	delete(u.texts, table)
	reader.ReadMapCB(func(reader *jsoniter.Iterator, key string) bool {
		entries = append(entries, entry{key, s.read(reader)})
		return true
	})
	if reader.Error != nil {
		s.stop(fmt.Errorf("the input is not a JSON object: %.100w", reader.Error))
	}
	// As build does it, so that pairs gives the same order and an empty one is still an object.
	slices.SortStableFunc(entries, func(a, b entry) int { return strings.Compare(a.key, b.key) })
	*table = *s.main.CreateTable(0, len(entries))
	for _, e := range entries {
		table.RawSetString(e.key, e.value)
	}
	if len(entries) == 0 {
		markAsObject(table)
	}
	u.bytes, s.started = max(0, u.bytes-tableSize(table)), s.started.Add(time.Since(began))
}

func (s *sandbox) read(reader *jsoniter.Iterator) glua.LValue {
	switch reader.WhatIsNext() {
	case jsoniter.ObjectValue:
		return s.postpone(reader.SkipAndReturnBytes())
	case jsoniter.ArrayValue:
		list, n := s.main.CreateTable(1, 0), 0
		reader.ReadArrayCB(func(reader *jsoniter.Iterator) bool {
			n++
			list.RawSetInt(n, s.read(reader))
			return true
		})
		return list
	case jsoniter.StringValue:
		return glua.LString(reader.ReadString())
	case jsoniter.NumberValue:
		// The reader's own conversion rounds twice.
		number, _ := reader.ReadNumber().Float64()
		return glua.LNumber(number)
	case jsoniter.BoolValue:
		return glua.LBool(reader.ReadBool())
	default:
		reader.Skip()
		return glua.LNil
	}
}
