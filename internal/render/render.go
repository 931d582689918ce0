package render

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	triggerv1 "github.com/edict/edict/api/trigger/v1beta1"
	"github.com/edict/edict/internal/cache"
	"github.com/edict/edict/internal/deploy/helm"
	"github.com/edict/edict/internal/download/artifact"
	"github.com/edict/edict/internal/fleet/heartbeat"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/kube/source"
	"github.com/edict/edict/internal/lua"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/redact"
	"github.com/edict/edict/internal/render/kustomize"
	"github.com/edict/edict/internal/revision"
	"github.com/edict/edict/internal/tenant"
	"github.com/edict/edict/templates"
)

const cacheBytes, cacheLifetime = 64 << 20, time.Hour

const unknownIdentifier = "spec.templateResourceRefs has no identifier %q, so the template gets an empty value; nothing is deleted until you correct it, or add it there"

// Renderer holds what renders share: parsed templates and scripts, and what came of them.
type Renderer struct {
	// LuaMethods names a ConfigMap whose values precede every Lua source. Set it, if at all, before the first render.
	LuaMethods types.NamespacedName

	scripts  *cache.Cache[string, *lua.Script]
	outcomes *cache.Cache[string, outcome]
	// scriptRuns holds a *scriptRun for each digest of inputs that is being run.
	scriptRuns sync.Map
	engine     *templates.Engine
	documents  *cache.Cache[string, decoded]
	builder    *kustomize.Builder
	tarballs   *cache.Loader[string, *artifact.Tree]
	charts     *cache.Loader[string, *helm.LocalChart]
}

// NewRenderer makes a renderer that is safe for concurrent use.
func NewRenderer() *Renderer {
	return &Renderer{
		engine: templates.NewEngine(), documents: cache.New[string, decoded](cacheBytes),
		scripts: cache.New[string, *lua.Script](cacheBytes), outcomes: cache.New[string, outcome](cacheBytes),
		tarballs: cache.NewLoader[string, *artifact.Tree](cacheBytes, cacheLifetime), charts: cache.NewLoader[string, *helm.LocalChart](cacheBytes, cacheLifetime),
		builder: kustomize.NewBuilder(),
	}
}

// Memo keeps the output of templates that call now, randAlphaNum and the like,
// from one render to the next for the same profile and cluster.
type Memo struct{ outputs map[string]string }

// Input is what a render depends on.
type Input struct {
	Spec    *configv1.Spec
	Cluster *libv1.SveltosCluster
	Read    source.Reader
	// Download is needed for Flux sources and remote URLs.
	Download Downloader
	// Annotations are the profile's.
	Annotations map[string]string
	Tenant      tenant.Tenant
	// Memo is optional.
	Memo *Memo
}

// job is one render.
type job struct {
	*Renderer
	Input
	ctx       context.Context
	context   templates.Context
	templates *templates.Engine
	// waited is how long the render has waited for the hub's budget.
	waited func() time.Duration
	// secrets holds the identifiers of template resources that are Secrets.
	secrets map[string]bool
	// untrusted has the identifiers of those that an EventTrigger has generated, and eventData their values.
	untrusted, eventData []string
	// secretValues knows the values of the Secrets among them, where the Revision's redactor also knows all that stood beside those.
	secretValues *redact.Redactor
	specText     string
	outputs      map[string]string
	desired      *revision.Revision
	// fluxSources and downloads hold what this render has seen of each source.
	fluxSources map[revision.Origin]map[string]any
	downloads   map[artifact.Request]*artifact.Artifact
	// managedFields are those of the template resources, by identifier.
	managedFields map[string]any
	// scripting is loaded by the first Lua source.
	scripting *scriptInput
	used      budget
}

// Render never fails as a whole: what could not be rendered is among the result's problems.
func (r *Renderer) Render(ctx context.Context, in Input) *revision.Revision {
	if in.Memo == nil {
		in.Memo = &Memo{}
	}
	j := &job{Renderer: r, Input: in, ctx: ctx, secrets: map[string]bool{}, outputs: map[string]string{}, desired: &revision.Revision{Tenant: in.Tenant}}
	j.ctx, j.waited = templates.CountWaiting(ctx)
	j.templates = r.engine.Within(j.ctx)
	j.fluxSources, j.downloads = map[revision.Origin]map[string]any{}, map[artifact.Request]*artifact.Artifact{}
	if err := j.prepare(); err != nil {
		if len(in.Spec.PolicyRefs) > 0 || len(in.Spec.HelmCharts)+len(in.Spec.KustomizationRefs) == 0 {
			j.desired.ObjectProblems = problem.List{j.problem(err)}
		}
		if len(in.Spec.KustomizationRefs) > 0 {
			j.desired.KustomizeProblems = problem.List{j.problem(err)}
		}
		for range in.Spec.HelmCharts {
			j.desired.Releases = append(j.desired.Releases, &revision.Release{Problem: j.problem(err)})
		}
		return j.desired
	}
	j.renderObjects()
	j.markSecrets()
	j.renderReleases()
	in.Memo.outputs = j.outputs
	return j.desired
}

// prepare loads what all features need.
func (j *job) prepare() (err error) {
	if j.context.Cluster, err = runtime.DefaultUnstructuredConverter.ToUnstructured(heartbeat.Without(j.Cluster)); err != nil {
		return err
	}
	cluster := object.Wrap(j.context.Cluster)
	cluster.SetGroupVersionKind(libv1.GroupVersion.WithKind(libv1.SveltosClusterKind))
	cluster.SetManagedFields(nil)
	if err := j.loadCapiCluster(); err != nil {
		return err
	}
	if err := j.loadTemplateResources(); err != nil {
		return err
	}
	return j.loadEdits()
}

func (j *job) problem(err error) *problem.Problem {
	p := problem.From(err)
	p.Message = j.desired.Redactor.Text(p.Message)
	return p
}

// text is a value after templating.
type text struct {
	value string
	// stable is value with fixed stand-ins for what varies between renders.
	stable    string
	rendered  bool
	sensitive bool
	// addedStructure is the line at which event data would change the text, if that is read as YAML.
	addedStructure int
}

// wellFormed is for a text that is about to be read as YAML.
func (t text) wellFormed(where location) error {
	if t.addedStructure == 0 {
		return nil
	}
	return where.line(t.addedStructure, true).problem(problem.Invalid, "event data may not change the YAML around it, so pass the value through quote or toJson; "+
		`if everyone who can write the selected objects is trusted, annotate the EventTrigger, or a profile of your own, with %s: "true"`, triggerv1.TrustAnnotation)
}

func (t text) volatile() bool { return t.value != t.stable }

// expand renders a template; where names it in errors.
func (j *job) expand(where location, template string, delimiters templates.Delimiters, sensitive bool) (text, error) {
	if err := j.loadProviders(template); err != nil {
		return text{}, where.wrap(err)
	}
	return j.expandBy(j.templates.Render, where, template, delimiters, sensitive)
}

func (j *job) expandBy(render func(templates.Request) (templates.Result, error), where location, template string, delimiters templates.Delimiters, sensitive bool) (text, error) {
	request := templates.Request{Text: template, Delimiters: delimiters, Context: j.context, Pinned: true, Untrusted: j.untrusted}
	result, err := render(request)
	out := text{value: result.Text, stable: result.Text, rendered: result.Text != template, sensitive: sensitive, addedStructure: result.AddedStructure}
	for _, identifier := range result.Read {
		out.sensitive = out.sensitive || j.secrets[identifier]
	}
	for _, lookup := range result.Absent {
		if !slices.ContainsFunc(j.Spec.TemplateResourceRefs, func(ref configv1.TemplateResourceRef) bool { return ref.Identifier == lookup.Identifier }) {
			if out.sensitive {
				lookup.Identifier = redact.Mask
			}
			j.doubt(j.problem(where.line(lookup.Line, false).problem(problem.Invalid, unknownIdentifier, lookup.Identifier)))
		}
	}
	if err == nil && result.Volatile {
		key := object.Digest(where.String(), out.stable)
		var known bool
		if out.value, known = j.Memo.outputs[key]; !known {
			request.Pinned = false
			result, err = render(request)
			out.value = result.Text
		}
		if err == nil {
			j.outputs[key] = out.value
		}
	}
	if err != nil {
		return out, where.invalid(err, text{sensitive: out.sensitive})
	}
	return out, nil
}

// name renders a reference's name or namespace.
func (j *job) name(where location, template string) (string, error) {
	name, err := j.templates.RenderName(template, j.context.Cluster)
	if err != nil {
		return "", where.invalid(err, text{})
	}
	return name, nil
}
