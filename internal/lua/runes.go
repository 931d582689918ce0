package lua

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// goRuneFunctions have the names of Go's unicode and utf8 packages.
func goRuneFunctions() map[string]goFunc {
	expanded := func(arguments []any) int { return len(arguments[0].(string)) * 8 }
	all := map[string]goFunc{
		"StringToRunes": {func(s string) []rune { return []rune(s) }, expanded},
		"StringToBytes": {func(s string) []byte { return []byte(s) }, expanded},
		"RuneSlice":     {runeSlice, expanded},
		"ReverseRunes": {func(s string) string {
			runes := []rune(s)
			slices.Reverse(runes)
			return string(runes)
		}, expanded},
	}
	for name, function := range map[string]any{
		"RuneCount": utf8.RuneCountInString, "RuneCountInString": utf8.RuneCountInString, "RuneLen": utf8.RuneLen,
		"ValidString": utf8.ValidString, "ValidRune": utf8.ValidRune, "ContainsRune": strings.ContainsRune,
		"DecodeRuneInString": utf8.DecodeRuneInString, "DecodeLastRuneInString": utf8.DecodeLastRuneInString,
		"RuneToString":  func(r rune) string { return string(r) },
		"RunesToString": func(runes []rune) string { return string(runes) },
		"BytesToString": func(bytes []byte) string { return string(bytes) },

		"IsControl": unicode.IsControl, "IsDigit": unicode.IsDigit, "IsGraphic": unicode.IsGraphic, "IsLetter": unicode.IsLetter,
		"IsLower": unicode.IsLower, "IsMark": unicode.IsMark, "IsNumber": unicode.IsNumber, "IsPrint": unicode.IsPrint,
		"IsPunct": unicode.IsPunct, "IsSpace": unicode.IsSpace, "IsSymbol": unicode.IsSymbol, "IsTitle": unicode.IsTitle,
		"IsUpper": unicode.IsUpper, "ToLower": unicode.ToLower, "ToTitle": unicode.ToTitle, "ToUpper": unicode.ToUpper,
		"SimpleFold": unicode.SimpleFold,
	} {
		all[name] = goFunc{function: function}
	}
	return all
}

// runeSlice is string.sub over characters: from 1, with both ends included.
func runeSlice(s string, first, last int) string {
	runes := []rune(s)
	if first < 0 {
		first += len(runes) + 1
	}
	if last < 0 {
		last += len(runes) + 1
	}
	if first, last = max(first, 1), min(last, len(runes)); first > last {
		return ""
	}
	return string(runes[first-1 : last])
}

// runeFunctions adds Sveltos's, whose names are in lower case.
func runeFunctions() map[string]goFunc {
	all := goRuneFunctions()
	for name := range strings.FieldsSeq("IsControl IsDigit IsGraphic IsLetter IsLower IsMark IsNumber IsPrint IsPunct IsSpace IsSymbol IsTitle IsUpper " +
		"ValidRune ContainsRune ToLower ToUpper ToTitle RuneCount ReverseRunes StringToBytes") {
		all[strings.ToLower(name)] = all[name]
	}
	all["isvalidutf8"], all["bytetostring"], all["runeslice"] = all["ValidString"], all["BytesToString"], all["StringToRunes"]
	decoded := func(r rune, size int) any { return orNil(r, r != utf8.RuneError || size > 1) }
	all["runesplit"] = goFunc{
		func(s string, r rune) []string { return strings.Split(s, string(r)) },
		func(a []any) int { return strings.Count(a[0].(string), string(a[1].(rune))) * 2 * slotBytes },
	}
	all["runerange"], all["runeindex"] = goFunc{runeRange, all["RuneSlice"].size}, goFunc{runeIndex, all["RuneSlice"].size}
	for name, function := range map[string]any{
		"isinrange":   func(r, low, high rune) bool { return low <= r && r <= high },
		"runewidth":   func(r rune) any { return orNil(utf8.RuneLen(r), utf8.ValidRune(r)) },
		"bytestorune": func(bytes []byte) any { return decoded(utf8.DecodeRune(bytes)) },
		"runestring":  func(runes ...rune) string { return string(runes) },
		"runetobytes": func(runes []rune) []byte { return []byte(string(runes)) },
		"runeat": func(s string, at int) any {
			if at < 1 || at > len(s) {
				return nil
			}
			return decoded(utf8.DecodeRuneInString(s[at-1:]))
		},
	} {
		all[name] = goFunc{function: function}
	}
	return all
}

func orNil(value any, valid bool) any {
	if !valid {
		return nil
	}
	return value
}

// runeRange counts from 1, and leaves its end out. Both bounds are optional.
func runeRange(s string, bounds ...int) string {
	runes := []rune(s)
	first, end := 0, len(runes)
	if len(bounds) > 0 {
		first = min(max(bounds[0], 1)-1, end)
	}
	if len(bounds) > 1 && bounds[1] >= 0 {
		end = min(max(bounds[1]-1, first), end)
	}
	return string(runes[first:end])
}

func runeIndex(s string, wanted rune, from ...int) any {
	runes := []rune(s)
	skipped := min(max(append(from, 1)[0], 1)-1, len(runes))
	at := slices.Index(runes[skipped:], wanted)
	return orNil(skipped+at+1, at >= 0)
}
