package templates

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template/parse"
)

// MatchingResource names an object of a managed cluster.
type MatchingResource struct {
	APIVersion string `json:"apiVersion,omitempty"`
	Kind       string `json:"kind,omitempty"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name,omitempty"`
}

// Event is what a template can read in the Event context.
type Event struct {
	// Cluster is the source cluster.
	Cluster  map[string]any
	Matching []MatchingResource
	// Resources is nil unless whole objects are collected.
	Resources []map[string]any
	// CloudEvents is nil unless the EventSource selects any.
	CloudEvents []map[string]any
	// Single gives the one object or CloudEvent under the singular names, in place of the lists.
	Single bool
}

func (e Event) root() map[string]any {
	root := nameContext(e.Cluster)
	if e.Single && len(e.CloudEvents) > 0 {
		root["CloudEvent"], root["MatchingResource"], root["Resource"] = e.CloudEvents[0], MatchingResource{}, map[string]any{}
		return root
	} else if e.Single {
		if root["MatchingResource"] = e.Matching[0]; e.CloudEvents != nil {
			root["CloudEvent"] = map[string]any{}
		}
		if e.Resources != nil {
			root["Resource"] = e.Resources[0]
		}
		return root
	}
	root["MatchingResources"] = e.Matching
	for name, objects := range map[string][]map[string]any{"Resources": e.Resources, "CloudEvents": e.CloudEvents} {
		list := make([]any, len(objects))
		for i, one := range objects {
			list[i] = one
		}
		if objects != nil {
			root[name] = list
		}
	}
	return root
}

// EventRequest is one text to render with event data. Its other fields are those of Request.
type EventRequest struct {
	Text       string
	Delimiters Delimiters
	Event      Event
	Pinned     bool
}

// EventResult is a text that may hold untrusted data. Never render Text again: render what Escape gives.
type EventResult struct {
	Text     string
	Volatile bool
	// FromEvent says that Text may hold values of the managed cluster's objects.
	FromEvent bool

	delimiters Delimiters
	computed   []printed
}

// span is a range of bytes.
type span struct{ start, end int }

// RenderEvent renders a text in the Event context.
func (e *Engine) RenderEvent(request EventRequest) (EventResult, error) {
	text, delimiters := fromUTF16(request.Text), request.Delimiters.orDefault()
	if !strings.Contains(text, delimiters.Left) {
		return EventResult{Text: request.Text, delimiters: delimiters}, nil
	}
	p, err := e.program(source{text: text, delimiters: delimiters, isEvent: true, marked: true})
	if err != nil {
		return EventResult{}, err
	}
	root := request.Event.root()
	if p.mutates {
		root = copyMap(root)
	}
	var computed []printed
	result, err := p.execute(e.ctx, root, Request{Pinned: request.Pinned}, nil, &computed)
	if err != nil {
		return EventResult{}, withEventHint(err)
	}
	return EventResult{
		Text: result.Text, Volatile: result.Volatile, FromEvent: len(computed) > 0 && p.readsEvent(), delimiters: delimiters, computed: computed,
	}, nil
}

// ReadsEvent tells whether a text is a template that reaches for a managed cluster's objects.
func (e *Engine) ReadsEvent(text string) bool {
	p, err := e.program(source{text: text, delimiters: Delimiters{}.orDefault(), isEvent: true, marked: true})
	return err == nil && p.readsEvent()
}

func (p *program) readsEvent() bool {
	return p.reads.whole || slices.ContainsFunc(p.reads.ids, func(name string) bool {
		return slices.Contains([]string{"Resource", "MatchingResource", "CloudEvent"}, strings.TrimSuffix(name, "s"))
	})
}

// withEventHint explains a top-level name that belongs to another context.
func withEventHint(err error) error {
	var failure *Error
	if !errors.As(err, &failure) {
		return err
	}
	for name, hint := range map[string]string{
		"Resource":          "it needs oneForEvent, and collectResources on the EventSource",
		"Resources":         "it needs oneForEvent to be false, and collectResources on the EventSource",
		"CloudEvent":        "it needs oneForEvent, and messagingMatchCriteria on the EventSource",
		"CloudEvents":       "it needs oneForEvent to be false, and messagingMatchCriteria on the EventSource",
		"MatchingResource":  "it needs oneForEvent",
		"MatchingResources": "it needs oneForEvent to be false",
		resourcesName:       "it belongs to the profile's pass, so escape the action as {{`{{ ... }}`}}",
	} {
		missing := "no entry for key " + strconv.Quote(name)
		if before, _, found := strings.Cut(failure.Message, missing); found {
			return errorAt(failure.Line, "%s%s; %s", before, missing, hint)
		}
	}
	return err
}

// Prefix is what the author wrote before the first computed value.
func (r EventResult) Prefix() string {
	if len(r.computed) == 0 {
		return r.Text
	}
	return r.Text[:r.computed[0].start]
}

// ValuesContain tells whether a computed value holds one of the characters.
func (r EventResult) ValuesContain(characters string) bool {
	return slices.ContainsFunc(r.computed, func(value printed) bool { return strings.ContainsAny(r.Text[value.start:value.end], characters) })
}

var markerStart = regexp.MustCompile(`(?:^|[\r\n])\x{feff}*(---|\.\.\.)`)

// AddedDocument gives the line at which a computed value starts another YAML document, or 0.
func (r EventResult) AddedDocument() int {
	values := r.computed
	for _, at := range markerStart.FindAllStringSubmatchIndex(r.Text, -1) {
		if _, isMarker := afterMarker(strings.ReplaceAll(r.Text[at[2]:min(at[3]+1, len(r.Text))], "\r", "\n")); !isMarker {
			continue
		}
		for len(values) > 0 && (values[0].end <= at[2] || values[0].start == values[0].end) {
			values = values[1:]
		}
		if len(values) > 0 && values[0].start < at[3] {
			return lineOf(r.Text, at[2])
		}
	}
	return 0
}

// eventFunctions take an object where objectFunctions take an identifier.
func eventFunctions() map[string]any {
	type object = map[string]any
	holding := func(o object) *run {
		return &run{renderState: renderState{resources: map[string]object{"": o}, mutates: true}}
	}
	functions := objectFunctions(nil)
	maps.Copy(functions, object{
		"getResource": func(o object) object { return holding(o).getResource("") },
		"copy":        func(o object) string { return holding(o).copyResource("") },
		"getField":    func(o object, path string) any { return holding(o).getField("", path) },
		"setField":    func(o object, path string, value any) string { return holding(o).setField("", path, value) },
		"removeField": func(o object, path string) string { return holding(o).removeField("", path) },
	})
	return functions
}

// isAuthored tells whether a node is made of literals and functions alone, and so can hold no event data.
func isAuthored(node parse.Node) bool {
	switch node := node.(type) {
	case *parse.StringNode, *parse.NumberNode, *parse.BoolNode:
		return true
	case *parse.IdentifierNode:
		// These find an object by its identifier.
		return objectFunctions(nil)[node.Ident] == nil
	case *parse.PipeNode:
		return !slices.ContainsFunc(node.Cmds, func(command *parse.CommandNode) bool {
			return slices.ContainsFunc(command.Args, func(argument parse.Node) bool { return !isAuthored(argument) })
		})
	}
	return false
}
