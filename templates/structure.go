package templates

import (
	"encoding/json"
	"regexp"
	"slices"
	"sort"
	"strings"

	"go.yaml.in/yaml/v3"
)

// AddedStructure gives the line of the first computed value that does not stay one YAML value, or 0.
// It compares the text with its outline. With again set, the text has a second pass to come.
func (r EventResult) AddedStructure(again bool) int {
	if !slices.ContainsFunc(r.computed, r.holdsData) {
		return 0
	}
	parts, enclosed := r.parts(again)
	withFirst := func(count int) ([]*yaml.Node, error) {
		var text strings.Builder
		for _, p := range parts {
			if text.WriteString(p.authored); p.value >= count {
				text.WriteString(r.computed[p.value].outline)
			} else if p.value >= 0 {
				text.WriteString(r.textOf(r.computed[p.value]))
			}
		}
		return parseAll(text.String())
	}
	outline, err := withFirst(0)
	if err != nil {
		enclosed = r.computed
	}
	// Where the place of a value is unknown, it must be harmless in any place.
	for _, value := range enclosed {
		if text := r.textOf(value); r.holdsData(value) && punctuation.MatchString(text) && (err == nil || !isQuoted(text)) {
			return lineOf(r.Text, value.start)
		}
	}
	differs := func(last int) bool {
		nodes, err := withFirst(last + 1)
		return err != nil || !slices.EqualFunc(outline, nodes, func(outline, node *yaml.Node) bool {
			// The author who prints a value as a whole document asks for its structure.
			return outline.Value == hole || fits(outline, node)
		})
	}
	if err != nil || !differs(len(r.computed)-1) {
		return 0
	}
	return lineOf(r.Text, r.computed[sort.Search(len(r.computed)-1, differs)].start)
}

// AddedByAuthoredYAML is AddedStructure for a text that need not be YAML. It counts as that where the author has written a map or a list.
func (r EventResult) AddedByAuthoredYAML() int {
	var outline strings.Builder
	parts, _ := r.parts(false)
	for _, p := range parts {
		if outline.WriteString(p.authored); p.value >= 0 {
			outline.WriteString(r.computed[p.value].outline)
		}
	}
	nodes, err := parseAll(outline.String())
	if err != nil || !slices.ContainsFunc(nodes, func(node *yaml.Node) bool { return node.Kind != yaml.ScalarNode }) {
		return 0
	}
	return r.AddedStructure(false)
}

// AddedByValues is AddedStructure for the output of a script, which does not tell where its data went. Each value counts wherever the text has it.
func AddedByValues(text string, values []string) int {
	result, taken := EventResult{Text: text}, make([]bool, len(text))
	// The longer of two that overlap is the one that was printed.
	for _, value := range slices.SortedFunc(slices.Values(values), func(a, b string) int { return len(b) - len(a) }) {
		for at := 0; punctuation.MatchString(value) && strings.TrimSpace(value) != ""; {
			i := strings.Index(text[at:], value)
			if i < 0 {
				break
			}
			found := span{at + i, at + i + len(value)}
			if at = found.end; !slices.Contains(taken[found.start:found.end], true) {
				copy(taken[found.start:], slices.Repeat([]bool{true}, len(value)))
				result.computed = append(result.computed, printed{found, hole})
			}
		}
	}
	slices.SortFunc(result.computed, func(a, b printed) int { return a.start - b.start })
	return result.AddedStructure(false)
}

var (
	punctuation = regexp.MustCompile(`[\n\r\x{85}\x{2028}\x{2029}"'{}\[\],]|:(\s|$)|(^|\s)#|^\s*([&*!|>]|[-?](\s|$))`)
	// silentAction matches the actions that print no part of a scalar.
	silentAction = regexp.MustCompile(`^[-\s]*((if|else|end|range|with|define|block|break|continue)\b|/\*|\$\w*\s*:?=)|indent\b`)
)

func isQuoted(text string) bool { return strings.HasPrefix(text, `"`) && json.Valid([]byte(text)) }

func (r EventResult) textOf(value printed) string { return r.Text[value.start:value.end] }

func (r EventResult) holdsData(value printed) bool { return value.outline != r.textOf(value) }

// part is the author's text, and then the computed value of that index, unless it is negative.
type part struct {
	authored string
	value    int
}

// parts cuts the text at its values. The actions of a second pass give way to a word or to
// nothing, so that the rest can be parsed; enclosed lists the values inside them.
func (r EventResult) parts(again bool) (parts []part, enclosed []printed) {
	skeleton, holes := r.skeleton()
	literals := []literal{{span: span{0, len(skeleton)}}}
	if again {
		// Escape reports a text that cannot be parsed.
		literals, _ = literalsOf(source{text: skeleton, delimiters: r.delimiters})
	}
	at, next := 0, 0
	for _, l := range append(literals, literal{span: span{len(skeleton), len(skeleton)}}) {
		if l.quote != 0 {
			continue
		}
		actions := strings.Split(skeleton[at:l.start], r.delimiters.orDefault().Left)[1:]
		alone := (at == 0 || strings.HasSuffix(strings.TrimRight(skeleton[:at], " "), "\n")) && (l.start == l.end || skeleton[l.start] == '\n')
		if !alone && slices.ContainsFunc(actions, func(action string) bool { return !silentAction.MatchString(action) }) {
			parts = append(parts, part{"x", -1})
		}
		for at = l.start; next < len(holes) && holes[next] < l.end; next++ {
			if holes[next] < l.start {
				enclosed = append(enclosed, r.computed[next])
				continue
			}
			parts = append(parts, part{skeleton[at:holes[next]], next})
			at = holes[next] + len(hole)
		}
		parts, at = append(parts, part{skeleton[at:l.end], -1}), l.end
	}
	return parts, enclosed
}

func parseAll(text string) (all []*yaml.Node, err error) {
	documents, err := Split(text)
	for _, document := range documents {
		nodes, err := parseDocument(document)
		if err != nil {
			return nil, err
		}
		all = append(all, nodes...)
	}
	return all, err
}

// fits tells whether a node is its outline with nothing but text in the holes.
func fits(outline, node *yaml.Node) bool {
	vanished := outline.Value != "" && node.Value == "" && node.Style == 0
	return !vanished && outline.Kind == node.Kind && outline.Anchor == node.Anchor && (outline.Style^node.Style)&yaml.TaggedStyle == 0 &&
		(outline.Tag == "!!merge") == (node.Tag == "!!merge") && fills(outline.Value, node.Value) && fills(outline.LineComment, node.LineComment) &&
		slices.EqualFunc(outline.Content, node.Content, fits)
}

// fills ignores white space, which YAML folds and trims.
func fills(outline, text string) bool {
	if outline == text {
		return true
	}
	squeeze := func(s string) string { return strings.Join(strings.Fields(s), "") }
	pieces := strings.Split(squeeze(outline), hole)
	text, found := strings.CutPrefix(squeeze(text), pieces[0])
	if len(pieces) == 1 {
		return found && text == ""
	}
	for _, piece := range pieces[1 : len(pieces)-1] {
		if found {
			_, text, found = strings.Cut(text, piece)
		}
	}
	return found && strings.HasSuffix(text, pieces[len(pieces)-1])
}
