package templates

import (
	"math"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxAliasBytes is how much aliases may add to a document.
const maxAliasBytes = 4 << 20

// converter turns nodes into JSON types, reading scalars as kubectl does.
type converter struct {
	aliasBudget int
	aliasLine   int // of the outermost alias being expanded, or 0
	repeats     []Repeat
}

// newConverter scales the budget to the text, so that many small documents
// cannot add up to a bomb.
func newConverter(textBytes int) *converter {
	return &converter{aliasBudget: min(maxAliasBytes, 200*textBytes)}
}

func nestingError(line int) error {
	return errorAt(line, "values are nested more than %d deep, or an alias refers to its own anchor", maxNesting)
}

// charge counts a node that the alias on a line adds.
func (c *converter) charge(node *yaml.Node, aliasLine int) error {
	if c.aliasBudget -= itemBytes + len(node.Value); c.aliasBudget < 0 {
		return errorAt(aliasLine, "aliases expand to far more than the document holds; write the values out")
	}
	return nil
}

func (c *converter) value(node *yaml.Node, depth int) (any, error) {
	if depth > maxNesting {
		return nil, nestingError(node.Line)
	}
	if c.aliasLine > 0 {
		if err := c.charge(node, c.aliasLine); err != nil {
			return nil, err
		}
	}
	switch node.Kind {
	case yaml.AliasNode:
		if c.aliasLine == 0 {
			c.aliasLine = node.Line
			defer func() { c.aliasLine = 0 }()
		}
		return c.value(node.Alias, depth+1)
	case yaml.MappingNode:
		return c.mapping(node, depth)
	case yaml.SequenceNode:
		list := make([]any, len(node.Content))
		for i, item := range node.Content {
			var err error
			if list[i], err = c.value(item, depth+1); err != nil {
				return nil, err
			}
		}
		return list, nil
	}
	return scalar(node)
}

func (c *converter) mapping(node *yaml.Node, depth int) (map[string]any, error) {
	out := make(map[string]any, len(node.Content)/2)
	var inherited []map[string]any
	for i := 0; i+1 < len(node.Content); i += 2 {
		keyNode := node.Content[i]
		value, err := c.value(node.Content[i+1], depth+1)
		if err != nil {
			return nil, err
		}
		if keyNode.Tag == "!!merge" {
			if inherited, err = appendMerged(inherited, value, keyNode.Line); err != nil {
				return nil, err
			}
			continue
		}
		key, err := c.key(keyNode, depth)
		if err != nil {
			return nil, err
		}
		if _, repeated := out[key]; repeated && len(c.repeats) < maxRepeats {
			c.repeats = append(c.repeats, Repeat{Line: keyNode.Line, Key: shorten(key, 100), AtTop: depth == 0})
		}
		out[key] = value
	}
	for _, defaults := range inherited {
		for key, value := range defaults {
			if _, overridden := out[key]; !overridden {
				out[key] = value
			}
		}
	}
	return out, nil
}

func appendMerged(inherited []map[string]any, value any, line int) ([]map[string]any, error) {
	list, ok := value.([]any)
	if !ok {
		list = []any{value}
	}
	for _, item := range list {
		mapping, ok := item.(map[string]any)
		if !ok {
			return nil, errorAt(line, "a merge key (<<) needs a mapping or a list of mappings")
		}
		inherited = append(inherited, mapping)
	}
	return inherited, nil
}

func (c *converter) key(node *yaml.Node, depth int) (string, error) {
	key, err := c.value(node, depth+1)
	if err != nil {
		return "", err
	}
	switch key := key.(type) {
	case string:
		return key, nil
	case bool:
		return strconv.FormatBool(key), nil
	case int64:
		return strconv.FormatInt(key, 10), nil
	case float64:
		return strconv.FormatFloat(key, 'g', -1, 32), nil
	case map[string]any:
		return "", errorAt(node.Line, "a mapping cannot be a key%s", templateHint)
	}
	return "", errorAt(node.Line, "a key cannot be null or a list; quote it")
}

// scalar follows YAML 1.1 and then JSON, the two steps that kubectl takes.
func scalar(node *yaml.Node) (any, error) {
	tag := node.ShortTag()
	if tag == "!!bool" || tag == "!!str" && node.Style == 0 {
		switch node.Value {
		case "y", "Y", "yes", "Yes", "YES", "on", "On", "ON", "true", "True", "TRUE":
			return true, nil
		case "n", "N", "no", "No", "NO", "off", "Off", "OFF", "false", "False", "FALSE":
			return false, nil
		}
	}
	switch tag {
	case "!!null":
		return nil, nil
	case "!!int", "!!float", "!!bool", "!!binary":
	default:
		return node.Value, nil
	}
	var value any
	if err := node.Decode(&value); err != nil {
		return nil, errorAt(node.Line, "the value does not fit its tag %s", tag)
	}
	switch value := value.(type) {
	case int:
		return int64(value), nil
	case uint64:
		return float64(value), nil
	case float64:
		if math.IsInf(value, 0) || math.IsNaN(value) {
			return nil, errorAt(node.Line, "JSON has no infinity or NaN; quote the value")
		}
		if whole, err := strconv.ParseInt(strconv.FormatFloat(value, 'f', -1, 64), 10, 64); err == nil {
			return whole, nil
		}
	case string:
		return strings.ToValidUTF8(value, "\ufffd"), nil
	}
	return value, nil
}
