package lua

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"

	glua "github.com/yuin/gopher-lua"
)

// These complete a sentence such as "the result ...".
var (
	errNesting = fmt.Errorf("contains itself or is nested more than %d deep", maxNesting)
	errTooBig  = errors.New("is too large")
)

// builder makes Lua values, and counts them as the census will.
type builder struct {
	L             *glua.LState
	bytes, values int
	limit         int
	clone         bool // the strings may be slices that keep a larger one alive
}

// input converts a value from the caller, and raises the limits by its size.
func (s *sandbox) input(value any) glua.LValue {
	b := builder{L: s.main, limit: math.MaxInt}
	converted, err := b.build(value, 0)
	if err != nil {
		raise(s.main, fmt.Errorf("the input %w", err))
	}
	s.limits.memory += 2 * b.bytes
	s.limits.steps += stepsPerInputValue * b.values
	s.live += b.bytes
	return converted
}

// push converts a value that a Go function made for the script.
func push(L *glua.LState, value any) {
	box := sandboxOf(L)
	b := builder{L: L, limit: box.limits.memory, clone: true}
	converted, err := b.build(value, 0)
	if errors.Is(err, errTooBig) {
		box.raiseIf(L, box.memoryError())
	} else if err != nil {
		raise(L, fmt.Errorf("the value %w", err))
	}
	L.Push(converted)
	box.spend(L, b.values+b.bytes/bytesPerStep)
}

func (b *builder) build(value any, depth int) (glua.LValue, error) {
	if b.values++; b.bytes > b.limit {
		return nil, errTooBig
	}
	if depth > maxNesting {
		return nil, errNesting
	}
	switch v := value.(type) {
	case nil:
		return glua.LNil, nil
	case bool:
		return glua.LBool(v), nil
	case string:
		if b.bytes += slotBytes + len(v); b.clone {
			reserve(b.L, len(v))
			v = strings.Clone(v)
		}
		return glua.LString(v), nil
	case Document:
		return b.document(v, depth)
	case map[string]any:
		// Sorted, so that pairs gives the same order, and the script the same result.
		table := b.L.CreateTable(0, len(v))
		for _, key := range slices.Sorted(maps.Keys(v)) {
			item, err := b.build(v[key], depth+1)
			if err != nil {
				return nil, err
			}
			b.bytes += slotBytes + len(key)
			table.RawSetString(key, item)
		}
		if len(v) == 0 {
			markAsObject(table)
		}
		b.bytes += tableSize(table)
		return table, nil
	case []any:
		table := b.L.CreateTable(max(len(v), 1), 0) // having an array marks it as a list
		b.bytes += tableSize(table)
		for i, item := range v {
			converted, err := b.build(item, depth+1)
			if err != nil {
				return nil, err
			}
			table.RawSetInt(i+1, converted)
		}
		return table, nil
	}
	return b.buildTyped(reflect.ValueOf(value), depth)
}

// markAsObject tells an empty table from a list, by its having had a key.
func markAsObject(table *glua.LTable) {
	table.RawSetString("", glua.LTrue)
	table.RawSetString("", glua.LNil)
}

func (b *builder) buildTyped(v reflect.Value, depth int) (glua.LValue, error) {
	switch {
	case v.CanInt(), v.CanUint(), v.CanFloat():
		b.bytes += numberBytes
		return glua.LNumber(v.Convert(reflect.TypeFor[float64]()).Float()), nil
	case v.Kind() == reflect.Slice:
		list := make([]any, v.Len())
		for i := range list {
			list[i] = v.Index(i).Interface()
		}
		return b.build(list, depth)
	case v.Kind() == reflect.Map && v.Type().Key().Kind() == reflect.String:
		entries := make(map[string]any, v.Len())
		for key, item := range v.Seq2() {
			entries[key.String()] = item.Interface()
		}
		return b.build(entries, depth)
	}
	var plain any
	encoded, err := json.Marshal(v.Interface())
	if err == nil {
		err = json.Unmarshal(encoded, &plain)
	}
	if err != nil {
		return nil, fmt.Errorf("holds a %s, which Lua cannot", v.Type())
	}
	return b.build(plain, depth)
}

// toGo converts to JSON types. A table that is held in several places counts
// against the budget each time.
func (s *sandbox) toGo(value glua.LValue) (any, error) {
	return (&extractor{box: s, budget: s.limits.memory}).value(value, 0)
}

type extractor struct {
	box    *sandbox
	budget int
	// emptyIsList is for a table that has never had a key.
	emptyIsList bool
}

func (e *extractor) value(value glua.LValue, depth int) (any, error) {
	text, _ := value.(glua.LString)
	if e.budget -= 4*slotBytes + len(text); e.budget < 0 {
		return nil, errTooBig
	}
	switch v := value.(type) {
	case *glua.LNilType:
		return nil, nil
	case glua.LBool:
		return bool(v), nil
	case glua.LString:
		return string(v), nil
	case glua.LNumber:
		number := float64(v)
		if math.IsNaN(number) || math.IsInf(number, 0) {
			return nil, errors.New("holds infinity or NaN")
		}
		if number == math.Trunc(number) && math.Abs(number) < 1<<63 {
			return int64(number), nil
		}
		return number, nil
	case *glua.LTable:
		if depth > maxNesting {
			return nil, errNesting
		}
		return e.table(v, depth)
	}
	return nil, fmt.Errorf("holds a %s", value.Type())
}

func (e *extractor) table(table *glua.LTable, depth int) (any, error) {
	e.box.fill(table)
	array, keys := arrayOf(table), keysOf(table)
	e.budget -= len(array) + len(keys) // even the empty ones take time
	hasKeys := slices.ContainsFunc(keys, func(key glua.LValue) bool { return table.RawGetH(key) != glua.LNil })
	if array != nil && !hasKeys || e.emptyIsList && len(keys) == 0 {
		list := make([]any, 0, min(table.MaxN(), 1024))
		for _, item := range array[:table.MaxN()] {
			converted, err := e.value(item, depth+1)
			if err != nil {
				return nil, err
			}
			list = append(list, converted)
		}
		return list, nil
	}

	e.budget -= 2 * keyBytes
	entries := map[string]any{}
	var err error
	table.ForEach(func(key, item glua.LValue) {
		switch {
		case err != nil:
		case glua.LVCanConvToString(key):
			name := key.String()
			e.budget -= len(name)
			entries[name], err = e.value(item, depth+1)
		default:
			err = fmt.Errorf("has a %s as a key", key.Type())
		}
	})
	return entries, err
}
