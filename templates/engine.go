package templates

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"
)

// Delimiters enclose a template's actions. The zero value means {{ and }}.
type Delimiters struct{ Left, Right string }

// ParseDelimiters reads the value of the edict.dev/delimiters annotation, such
// as "<< >>". An empty value gives the default.
func ParseDelimiters(annotation string) (Delimiters, error) {
	switch fields := strings.Fields(annotation); len(fields) {
	case 0:
		return Delimiters{}, nil
	case 2:
		return Delimiters{Left: fields[0], Right: fields[1]}, nil
	}
	return Delimiters{}, errorAt(0, `edict.dev/delimiters is %q; give a left and a right delimiter with a space between, such as "<< >>"`, shorten(annotation, 40))
}

func (d Delimiters) orDefault() Delimiters {
	if d.Left == "" {
		d.Left = "{{"
	}
	if d.Right == "" {
		d.Right = "}}"
	}
	return d
}

// Context is what a template can read.
type Context struct {
	Cluster map[string]any
	// InfrastructureProvider and KubeadmControlPlane may be nil.
	InfrastructureProvider, KubeadmControlPlane map[string]any
	// Resources is .MgmtResources. Each identifier is also a top-level name,
	// unless it clashes with a built-in one.
	Resources map[string]map[string]any
}

// Request is one text to render.
type Request struct {
	Text       string
	Delimiters Delimiters
	Context    Context
	// Pinned replaces the functions whose result varies by fixed stand-ins, so
	// that the output is a fingerprint of the inputs. Never deploy such output.
	Pinned bool
	// Untrusted are the identifiers whose objects hold event data.
	Untrusted []string
}

// Result is a rendered text.
type Result struct {
	Text string
	// Volatile says that a function whose result varies was called.
	Volatile bool
	// Read lists, in order, the identifiers that the template may have read. It
	// errs towards too many, and is filled on error too.
	Read []string
	// Absent lists the identifiers that the template looked up in vain, which gave it empty values.
	Absent []Lookup
	// AddedStructure is set only if an Untrusted object was read. It is the line of the first printed value that does not stay one YAML value.
	AddedStructure int
}

// cacheGeneration bounds the template text in each of the cache's two halves.
const cacheGeneration = 16 << 20

// Engine renders templates, and keeps the recent ones parsed. It is safe for
// concurrent use.
type Engine struct {
	*programs
	// ctx may carry a budget. Without one, nothing waits.
	ctx context.Context
}

// programs is the cache.
type programs struct {
	library library

	mu          sync.Mutex
	recent, old map[source]*program
	recentBytes int
}

// NewEngine returns an Engine with an empty cache.
func NewEngine() *Engine {
	return &Engine{programs: &programs{library: newLibrary(), recent: map[source]*program{}}, ctx: context.Background()}
}

// Within gives an Engine with the same cache, whose large renders wait for the context's budget.
func (e *Engine) Within(ctx context.Context) *Engine { return &Engine{programs: e.programs, ctx: ctx} }

// Render renders a text in the Full context.
func (e *Engine) Render(request Request) (Result, error) {
	text, delimiters := fromUTF16(request.Text), request.Delimiters.orDefault()
	if !strings.Contains(text, delimiters.Left) {
		return Result{Text: text}, nil
	}
	p, err := e.program(source{text: text, delimiters: delimiters, marked: len(request.Untrusted) > 0})
	if err != nil {
		return Result{}, err
	}
	var computed []printed
	read := p.reads.among(request.Context.Resources)
	result, err := p.execute(e.ctx, fullContext(request.Context, read, p.mutates), request, read, &computed)
	if err == nil && slices.ContainsFunc(result.Read, func(id string) bool { return slices.Contains(request.Untrusted, id) }) {
		result.AddedStructure = EventResult{Text: result.Text, computed: computed}.AddedStructure(false)
	}
	return result, err
}

// RenderName renders the name or namespace of a reference in the Name context.
func (e *Engine) RenderName(text string, cluster map[string]any) (string, error) {
	if !strings.Contains(text, "{{") {
		return text, nil
	}
	p, err := e.program(source{text: text, delimiters: Delimiters{}.orDefault(), isName: true})
	if err != nil {
		return "", err
	}
	if p.mutates {
		cluster = copyMap(cluster)
	}
	result, err := p.execute(e.ctx, nameContext(cluster), Request{}, nil, nil)
	return result.Text, err
}

func nameContext(cluster map[string]any) map[string]any {
	metadata, _ := cluster["metadata"].(map[string]any)
	namespace, _ := metadata["namespace"].(string)
	name, _ := metadata["name"].(string)
	return map[string]any{"Cluster": cluster, "ClusterNamespace": namespace, "ClusterName": name}
}

// Function returns one of the functions that every context has, or nil, for use
// outside a template. It has the limits of one render, and panics past them.
func (e *Engine) Function(name string) any {
	function, ok := e.library.functions[name]
	if !ok {
		return nil
	}
	r := &run{}
	r.deadline = time.Now().Add(maxDuration)
	return r.guard(name, function)
}

// fullContext holds only the resources that the template can reach, and copies
// them only for a template that can change a map.
func fullContext(given Context, reachable []string, private bool) map[string]any {
	own := func(object map[string]any) map[string]any {
		if private {
			return copyMap(object)
		}
		return object
	}
	ownOrEmpty := func(object map[string]any) map[string]any {
		if object == nil {
			return map[string]any{}
		}
		return own(object)
	}
	resources := make(map[string]any, len(reachable))
	root := map[string]any{
		"Cluster":                own(given.Cluster),
		"InfrastructureProvider": ownOrEmpty(given.InfrastructureProvider),
		"KubeadmControlPlane":    ownOrEmpty(given.KubeadmControlPlane),
		resourcesName:            resources,
	}
	for _, id := range reachable {
		resources[id] = own(given.Resources[id])
		if !isBuiltinName(id) {
			root[id] = resources[id]
		}
	}
	return root
}

const resourcesName = "MgmtResources"

func isBuiltinName(name string) bool {
	return name == "Cluster" || name == resourcesName || name == "InfrastructureProvider" || name == "KubeadmControlPlane"
}

func (e *programs) program(s source) (*program, error) {
	e.mu.Lock()
	p, ok := e.recent[s]
	if !ok {
		if p, ok = e.old[s]; ok {
			e.remember(s, p)
		}
	}
	e.mu.Unlock()
	if ok {
		return p, nil
	}

	p, err := compile(s, e.library)
	if err != nil {
		if own := (*Error)(nil); errors.As(err, &own) {
			return nil, own
		}
		return nil, parseError(err, s.delimiters)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.remember(s, p)
	return p, nil
}

// remember drops, once a generation is full, whatever went unused during it.
func (e *programs) remember(s source, p *program) {
	const entryOverhead, nodeOverhead = 1024, 256
	size := len(s.text) + entryOverhead + p.commands*nodeOverhead
	if e.recentBytes+size > cacheGeneration {
		e.old, e.recent, e.recentBytes = e.recent, map[source]*program{}, 0
	}
	e.recent[s] = p
	e.recentBytes += size
}
