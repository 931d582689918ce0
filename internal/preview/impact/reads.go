package impact

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/ext"

	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/policyengine"
)

// keys gives two questions the same key only if their outcomes must be the same. That matters for
// the CEL kinds, since Kyverno's command compiles such a policy anew for each object.
type keys struct {
	reads  map[*unit]*reads
	bodies map[*request]string
}

func newKeys() keys { return keys{map[*unit]*reads{}, map[*request]string{}} }

func (k keys) of(q *question) string {
	if q.name.Group != policyengine.CELGroup {
		if k.bodies[q.request] == "" {
			k.bodies[q.request] = object.Digest(q.body, object.JSON(q.namespace))
		}
		return object.Digest(q.digest, k.bodies[q.request])
	}
	if k.reads[q.unit] == nil {
		k.reads[q.unit] = readsOf(append([]map[string]any{q.Body}, q.with...))
	}
	body, root := decode(q.body), k.reads[q.unit]
	seen := []any{q.resource.String(), root.field("object").keep(body), root.field("namespaceObject").keep(decode(object.JSON(q.namespace)))}
	// For a controller, Kyverno reads the same fields of its template.
	for _, path := range []object.Pointer{{"spec", "template"}, {"spec", "jobTemplate", "spec", "template"}} {
		template, _ := path.Get(body)
		seen = append(seen, root.field("object").keep(template))
	}
	return object.Digest(q.digest, object.JSON(seen))
}

// reads is the part of a value that some expressions can read. A list is passed through, so it stands for the elements too.
type reads struct {
	fields map[string]*reads
	// whole is for all that is below, and names for the keys of a map.
	whole, names bool
}

func (r *reads) field(path ...string) *reads {
	for _, name := range path {
		if r.fields == nil {
			r.fields = map[string]*reads{}
		}
		r.fields[name] = cmp.Or(r.fields[name], &reads{})
		r = r.fields[name]
	}
	return r
}

// keep gives a value without what is not read.
func (r *reads) keep(value any) any {
	if r.whole {
		return value
	}
	switch value := value.(type) {
	case []any:
		kept := make([]any, len(value))
		for i, item := range value {
			kept[i] = r.keep(item)
		}
		return kept
	case map[string]any:
		kept := map[string]any{}
		for name, item := range value {
			if below := r.fields[name]; below != nil {
				kept[name] = below.keep(item)
			} else if r.names {
				kept[name] = nil
			}
		}
		return kept
	}
	return value
}

// origins are the places from which an expression's value may come.
type origins []*reads

func (o origins) field(name string) (below origins) {
	for _, r := range o {
		below = append(below, r.field(name))
	}
	return below
}

func (o origins) readWhole() {
	for _, r := range o {
		r.whole = true
	}
}

func (o origins) readNames() {
	for _, r := range o {
		r.names = true
	}
}

// scope has the origins of each name.
type scope map[string]origins

// readsOf takes a policy and its exceptions. Whatever it does not understand counts as read whole.
func readsOf(bodies []map[string]any) *reads {
	root := &reads{}
	subject, namespace, request := root.field("object"), root.field("namespaceObject"), root.field("request")
	names := scope{"object": {subject}, "oldObject": {subject}, "namespaceObject": {namespace}, "request": {request}}
	parser, err := cel.NewEnv(cel.OptionalTypes(), ext.Bindings(), ext.TwoVarComprehensions())
	trace := func(text any) origins {
		if err == nil {
			parsed, issues := parser.Parse(fmt.Sprint(text))
			if err = issues.Err(); err == nil {
				return names.trace(parsed.NativeRep().Expr())
			}
		}
		return nil
	}
	var walk func(key string, value any)
	walk = func(key string, value any) {
		items, _ := value.([]any)
		table, _ := value.(map[string]any)
		switch {
		case key == "variables":
			for _, item := range items {
				variable, _ := item.(map[string]any)
				from := trace(variable["expression"])
				names[fmt.Sprint("variables.", variable["name"])], names[key] = from, slices.Concat(names[key], from)
			}
		case strings.HasSuffix(strings.ToLower(key), "expression") && value != "":
			trace(value).readWhole()
		case key == "resourceNames":
			subject.field("metadata", "name")
		case key == "objectSelector":
			readLabels(subject, table)
		case key == "namespaceSelector":
			readLabels(subject, table)
			readLabels(namespace, table)
		default:
			for _, item := range items {
				walk("", item)
			}
			// The variables come first, as all else may use them.
			if table != nil {
				walk("variables", table["variables"])
			}
			for name, item := range table {
				if name != "variables" {
					walk(name, item)
				}
			}
		}
	}
	for _, body := range bodies {
		walk("", body["spec"])
	}
	for name := range request.fields {
		if name == "name" || name == "namespace" {
			subject.field("metadata", name)
		} else if !slices.Contains([]string{"operation", "kind", "resource", "subResource", "dryRun"}, name) {
			request.whole = true
		}
	}
	subject.whole, namespace.whole = subject.whole || request.whole || err != nil, namespace.whole || err != nil
	return root
}

func readLabels(of *reads, selector map[string]any) {
	labels, _ := selector["matchLabels"].(map[string]any)
	for key := range labels {
		of.field("metadata", "labels", key)
	}
	requirements, _ := selector["matchExpressions"].([]any)
	for _, item := range requirements {
		requirement, _ := item.(map[string]any)
		of.field("metadata", "labels", fmt.Sprint(requirement["key"]))
	}
}

// trace notes what an expression reads on its way, and gives the origins of its value. What is done with that is the caller's to note.
func (s scope) trace(e ast.Expr) (from origins) {
	switch e.Kind() {
	case ast.IdentKind:
		return s[strings.TrimPrefix(e.AsIdent(), ".")]
	case ast.SelectKind:
		return s.traceField(e.AsSelect().Operand(), e.AsSelect().FieldName())
	case ast.CallKind:
		return s.traceCall(e.AsCall())
	case ast.ListKind:
		for _, element := range e.AsList().Elements() {
			from = append(from, s.trace(element)...)
		}
	case ast.MapKind:
		for _, entry := range e.AsMap().Entries() {
			slices.Concat(s.trace(entry.AsMapEntry().Key()), s.trace(entry.AsMapEntry().Value())).readWhole()
		}
	case ast.StructKind:
		for _, field := range e.AsStruct().Fields() {
			s.trace(field.AsStructField().Value()).readWhole()
		}
	case ast.ComprehensionKind:
		loop, inner := e.AsComprehension(), maps.Clone(s)
		items := s.trace(loop.IterRange())
		if items.readNames(); loop.HasIterVar2() {
			items.readWhole()
			inner[loop.IterVar2()] = items
		}
		inner[loop.IterVar()], inner[loop.AccuVar()] = items, s.trace(loop.AccuInit())
		inner.trace(loop.LoopCondition())
		inner[loop.AccuVar()] = slices.Concat(inner[loop.AccuVar()], inner.trace(loop.LoopStep()))
		return inner.trace(loop.Result())
	}
	// Repeats would double with each variable that uses another twice.
	return unique(from)
}

func unique(all origins) origins {
	seen := map[*reads]bool{}
	return slices.DeleteFunc(all, func(r *reads) bool { repeated := seen[r]; seen[r] = true; return repeated })
}

func (s scope) traceField(operand ast.Expr, name string) origins {
	if from, declared := s["variables."+name]; declared && operand.AsIdent() == "variables" {
		return from
	}
	from := s.trace(operand)
	// The API server's CEL writes a name such as max-age or namespace with underscores.
	if operand.AsIdent() == "variables" || strings.Contains(name, "__") {
		from.readWhole()
	}
	return unique(from.field(name))
}

func (s scope) traceCall(call ast.CallExpr) (from origins) {
	args := call.Args()
	if call.IsMemberFunction() {
		args = append([]ast.Expr{call.Target()}, args...)
	}
	literal := func(i int) any {
		if args[i].Kind() != ast.LiteralKind {
			return nil
		}
		return args[i].AsLiteral().Value()
	}
	passes := false
	switch call.FunctionName() {
	case operators.OptSelect, operators.Index, operators.OptIndex:
		if name, isName := literal(1).(string); isName {
			return s.traceField(args[0], name)
		}
		_, passes = literal(1).(int64)
	case operators.In:
		if name, isName := literal(0).(string); isName {
			s.traceField(args[1], name)
			return nil
		}
	case "size", "hasValue":
		for _, arg := range args {
			s.trace(arg).readNames()
		}
		return nil
	case operators.Add, operators.Conditional, "orValue", "or", "value", "dyn":
		passes = true
	}
	for _, arg := range args {
		from = append(from, s.trace(arg)...)
	}
	if from = unique(from); !passes {
		from.readWhole()
		return nil
	}
	return from
}
