package redact

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// Mask stands in for a secret value.
const Mask = "(redacted)"

// Withheld stands in for the message of a template, script or parser that had a Secret's values.
// No search would find what it has made of them.
const Withheld = "the message is withheld, as it may hold part of a Secret"

// shortValue is the length below which a value is masked only as a whole word.
const shortValue = 6

// Redactor is an immutable set of secret values. The nil Redactor is empty.
type Redactor struct {
	parent *Redactor
	forms  func() []string
}

// With returns a Redactor that also masks the values. The work is put off until
// Text needs it, so the caller must not change the slice afterwards.
func (r *Redactor) With(values ...string) *Redactor {
	if len(values) == 0 {
		return r
	}
	return r.extend(func() []string { return values })
}

// WithLeaves returns a Redactor that also masks every scalar in unstructured
// data, apart from a Kubernetes object's apiVersion, kind, name and namespace.
// The caller must not change the data afterwards.
func (r *Redactor) WithLeaves(v any) *Redactor {
	if v == nil {
		return r
	}
	return r.extend(func() []string { return appendObjectLeaves(nil, v) })
}

func (r *Redactor) extend(values func() []string) *Redactor {
	return &Redactor{parent: r, forms: sync.OnceValue(func() []string {
		var forms []string
		for _, value := range values() {
			forms = appendForms(forms, value)
		}
		slices.Sort(forms)
		return slices.Compact(forms)
	})}
}

// Text returns s with each secret value replaced by Mask.
func (r *Redactor) Text(s string) string {
	if r == nil || s == "" {
		return s
	}
	// Marking before replacing covers values that overlap or contain each other.
	hidden, found := make([]bool, len(s)), false
	for ; r != nil; r = r.parent {
		for _, form := range r.forms() {
			found = mark(hidden, s, form) || found
		}
	}
	if !found {
		return s
	}
	mark(hidden, s, Mask) // a mask already there stays whole
	var out strings.Builder
	for i := range len(s) {
		if !hidden[i] {
			out.WriteByte(s[i])
		} else if i == 0 || !hidden[i-1] {
			out.WriteString(Mask)
		}
	}
	return out.String()
}

// FoundIn gives the forms of its values that a JSON text holds, as they are or within a string.
func (r *Redactor) FoundIn(text string) (found []string) {
	for ; r != nil; r = r.parent {
		for _, form := range r.forms() {
			if strings.Contains(text, form) {
				found = append(found, form)
			}
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

func mark(hidden []bool, s, form string) (found bool) {
	wholeWord := len(form) < 4*shortValue && utf8.RuneCountInString(form) < shortValue
	for from, marked := 0, 0; ; {
		index := strings.Index(s[from:], form)
		if index < 0 {
			return found
		}
		start := from + index
		end := start + len(form)
		from = start + max(1, len(form)/8) // occurrences may overlap
		if wholeWord && (splitsWord(s, start) || splitsWord(s, end)) {
			continue
		}
		for marked = max(marked, start); marked < end; marked++ {
			hidden[marked] = true
		}
		found = true
	}
}

func splitsWord(s string, at int) bool {
	before, _ := utf8.DecodeLastRuneInString(s[:at])
	after, _ := utf8.DecodeRuneInString(s[at:])
	return isWordRune(before) && isWordRune(after)
}

func isWordRune(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

func appendForms(forms []string, value string) []string {
	forms = appendEncodings(forms, value)
	for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
		// Many a plain word is valid base64 too, and decodes to noise.
		if decoded, err := encoding.DecodeString(strings.TrimRight(value, "=\r\n")); err == nil && (len(decoded) >= shortValue || isText(string(decoded))) {
			return appendEncodings(forms, string(decoded))
		}
	}
	return forms
}

func isText(s string) bool {
	return utf8.ValidString(s) && !strings.ContainsFunc(s, func(r rune) bool { return !unicode.IsPrint(r) && !unicode.IsSpace(r) })
}

func appendEncodings(forms []string, value string) []string {
	trimmed := strings.TrimSpace(value)
	if trimmed == "" || isBoolean(trimmed) {
		return forms
	}
	forms = appendEscapes(forms, trimmed)
	for _, whole := range slices.Compact([]string{value, trimmed}) {
		for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding, base64.RawStdEncoding, base64.RawURLEncoding} {
			forms = append(forms, encoding.EncodeToString([]byte(whole)))
		}
	}
	if strings.Contains(trimmed, "\n") {
		for line := range strings.Lines(trimmed) {
			// A line of punctuation alone, such as a closing brace, tells nothing.
			if line = strings.TrimSpace(line); strings.ContainsFunc(line, isWordRune) && !isBoolean(line) {
				forms = appendEscapes(forms, line)
			}
		}
	}
	return forms
}

func isBoolean(s string) bool { return strings.EqualFold(s, "true") || strings.EqualFold(s, "false") }

func appendEscapes(forms []string, value string) []string {
	forms = append(forms, value)
	if !strings.ContainsFunc(value, func(r rune) bool { return r >= utf8.RuneSelf || !isWordRune(r) }) {
		return forms
	}
	inner := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	goQuoted := inner(strconv.Quote(value))
	jsonQuoted, _ := json.Marshal(value) // a string always encodes
	return append(forms,
		goQuoted, inner(strconv.Quote(goQuoted)), inner(strconv.QuoteToASCII(value)),
		inner(string(jsonQuoted)), inner(strconv.Quote(inner(string(jsonQuoted)))),
		strings.ReplaceAll(value, "'", "''"),
		url.QueryEscape(value), url.PathEscape(value), url.User(value).String(),
	)
}

// appendObjectLeaves spares identities only at the top, since deeper down a
// "name" may be anything.
func appendObjectLeaves(leaves []string, v any) []string {
	object, _ := v.(map[string]any)
	metadata, hasMetadata := object["metadata"].(map[string]any)
	if !hasMetadata || object["apiVersion"] == nil || object["kind"] == nil {
		return appendLeaves(leaves, v)
	}
	for key, value := range object {
		if key != "apiVersion" && key != "kind" && key != "metadata" {
			leaves = appendLeaves(leaves, value)
		}
	}
	for key, value := range metadata {
		if key != "name" && key != "namespace" {
			leaves = appendLeaves(leaves, value)
		}
	}
	return leaves
}

func appendLeaves(leaves []string, v any) []string {
	switch v := v.(type) {
	case nil, bool:
	case string:
		leaves = append(leaves, v)
	case []byte:
		leaves = append(leaves, string(v))
	case float64:
		leaves = append(leaves, strconv.FormatFloat(v, 'f', -1, 64), fmt.Sprint(v))
	case map[string]any:
		for _, item := range v {
			leaves = appendLeaves(leaves, item)
		}
	case []any:
		for _, item := range v {
			leaves = appendLeaves(leaves, item)
		}
	case []string:
		leaves = append(leaves, v...)
	case map[string]string:
		for _, item := range v {
			leaves = append(leaves, item)
		}
	case map[string][]byte:
		for _, item := range v {
			leaves = append(leaves, string(item))
		}
	default:
		leaves = append(leaves, fmt.Sprint(v))
	}
	return leaves
}
