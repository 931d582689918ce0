package render

import (
	"errors"
	"regexp"
	"strings"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/lua"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/templates"
)

// mayVary finds the ways to the clock and to small random numbers, which two runs in a row would not show.
var mayVary = regexp.MustCompile(`(?s)(^|[^\w/.-])os\b|\bsprig\b.*\b(now|ago|date\w*|htmlDate\w*|durationRound|rand\w*|shuffle)\b`)

// errNoResources keeps a misspelt field from withdrawing everything.
var errNoResources = &lua.Error{Message: "the result has no field resources; return the manifests there as one string, which may be empty"}

// outcome is what a script gave for one set of template resources.
type outcome struct {
	manifests string
	err       error
	varies    bool
}

// scriptInput is what all scripts of one render get.
type scriptInput struct {
	resources map[string]any
	digest    string
	methods   *content
}

func (c *content) scripted() bool {
	_, annotated := c.annotations[configv1.LuaAnnotation]
	return annotated && !c.templated
}

// manifests gives one value of a policyRefs source, after its template or script has run.
func (j *job) manifests(c *content, key string) (text, error) {
	if !c.scripted() {
		return j.value(c, key)
	}
	input, err := j.scriptInput()
	if err != nil {
		return text{}, err
	}
	var script strings.Builder
	for _, name := range input.methods.keys() {
		script.WriteString(templates.PlainText(input.methods.values[name]) + "\n")
	}
	script.WriteString(templates.PlainText(c.values[key]))
	inputs, resources := object.Digest(script.String(), input.digest), input.resources
	if strings.Contains(script.String(), object.ManagedFields) {
		inputs, resources = object.Digest(inputs, object.JSON(j.managedFields)), map[string]any{}
		for identifier, body := range input.resources {
			resources[identifier] = object.WithMetadata(body.(map[string]any), object.ManagedFields, j.managedFields[identifier])
		}
	}

	// Output that varies is kept for one profile and cluster, and any other for all.
	memoKey := object.Digest(c.at(key).String(), inputs)
	result := outcome{}
	if result.manifests, result.varies = j.Memo.outputs[memoKey]; !result.varies {
		result = j.runScript(script.String(), inputs, resources)
	}
	out := text{value: result.manifests, stable: result.manifests, rendered: true, sensitive: c.sensitive() || len(j.secrets) > 0}
	if len(j.eventData) > 0 {
		out.addedStructure = templates.AddedByValues(out.value, j.eventData)
	}
	if result.varies {
		j.outputs[memoKey], out.stable = out.value, inputs
	}
	var failure *lua.Error
	if errors.As(result.err, &failure) {
		// A script that does not compile has seen no resource.
		_, unparsed := lua.Compile("script", script.String())
		return out, input.locate(c.where(key), failure, !errors.Is(failure, errNoResources) && (c.sensitive() || out.sensitive && unparsed == nil))
	}
	return out, result.err
}

// locate finds the failing line among the methods that precede the script.
func (in *scriptInput) locate(where location, failure *lua.Error, sensitive bool) *problem.Problem {
	line := failure.Line
	for _, name := range in.methods.keys() {
		lines := strings.Count(templates.PlainText(in.methods.values[name]), "\n") + 1
		if line > 0 && line <= lines {
			method := where.in(in.methods.at(name))
			where = location{where.words + ": " + method.words, method.place}
			break
		}
		line = max(0, line-lines)
	}
	return where.invalid(&templates.Error{Line: line, Message: failure.Message}, text{sensitive: sensitive})
}

func (j *job) scriptInput() (*scriptInput, error) {
	if j.scripting != nil {
		return j.scripting, nil
	}
	input := &scriptInput{resources: map[string]any{}, methods: &content{}}
	if ref := j.LuaMethods; ref.Name != "" {
		methods, err := j.load(location{words: "--lua-methods"}, configv1.ValueFrom{Kind: object.ConfigMapKind.Kind, Namespace: ref.Namespace, Name: ref.Name})
		if err != nil {
			return nil, err
		}
		input.methods = methods
	}
	for identifier, body := range j.context.Resources {
		// The version changes with fields that the script is not shown.
		input.resources[identifier] = object.WithMetadata(body, "resourceVersion", nil)
	}
	input.digest, j.scripting = object.Digest(object.JSON(input.resources)), input
	return input, nil
}

// scriptRun is a script that is running for some cluster.
type scriptRun struct {
	done   chan struct{}
	result outcome
	// shared is set if the result holds for every cluster with the same inputs.
	shared bool
}

// runScript lets the clusters that ask at the same moment share one run, and so one refusal.
func (j *job) runScript(text, inputs string, resources map[string]any) outcome {
	run := &scriptRun{done: make(chan struct{})}
	if other, running := j.scriptRuns.LoadOrStore(inputs, run); running {
		select {
		case <-j.ctx.Done():
			return outcome{err: j.ctx.Err()}
		case <-other.(*scriptRun).done:
		}
		if run = other.(*scriptRun); run.shared {
			return run.result
		}
		return j.outcomeOf(text, inputs, resources)
	}
	defer close(run.done)
	defer j.scriptRuns.Delete(inputs)
	run.result = j.outcomeOf(text, inputs, resources)
	run.shared = !run.result.varies && j.ctx.Err() == nil
	return run.result
}

func (j *job) outcomeOf(text, inputs string, resources map[string]any) outcome {
	if known, cached := j.outcomes.Get(inputs); cached {
		return known
	}
	var result outcome
	if result.manifests, result.err = j.evaluate(text, resources); result.err == nil {
		if result.varies = mayVary.MatchString(text); !result.varies {
			var again string
			again, result.err = j.evaluate(text, resources)
			result.varies = result.err == nil && again != result.manifests
		}
	}
	if err := j.ctx.Err(); err != nil {
		return outcome{err: err}
	}
	if !result.varies && !errors.Is(result.err, lua.ErrTime) {
		j.outcomes.Put(inputs, result, len(result.manifests)+2048)
	}
	return result
}

func (j *job) evaluate(text string, resources map[string]any) (string, error) {
	script, compiled := j.scripts.Get(text)
	if !compiled {
		var err error
		if script, err = lua.Compile("script", text); err != nil {
			return "", err
		}
		j.scripts.Put(text, script, 10*len(text)+2048)
	}
	var result struct {
		Resources *string `json:"resources"`
	}
	if err := script.EvaluateInto(j.ctx, lua.Input{Global: "resources", Value: resources}, &result); err != nil {
		return "", err
	}
	if result.Resources == nil {
		return "", errNoResources
	}
	return *result.Resources, nil
}
