package impact

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/ext"

	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/policyengine"
	"github.com/edict/edict/internal/preview/output"
)

func randomPod(random *rand.Rand) map[string]any {
	one := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	container := func() string {
		return fmt.Sprintf(`{"name": %q, "image": %q%s%s}`, one("a", "b"), one("x:1", "x:latest"), one("", `, "args": ["-v"]`, `, "args": []`),
			one("", `, "securityContext": {}`, `, "securityContext": {"privileged": true}`, `, "securityContext": {"privileged": false, "runAsUser": 0}`))
	}
	return decode(fmt.Sprintf(`{"metadata": {"name": "p%d"%s}, "spec": {"containers": [%s]%s%s}}`, random.IntN(1000),
		one("", `, "labels": {}`, `, "labels": {"team": "a"}`, `, "labels": {"team": "", "app": "x"}`, `, "labels": {"x": "team"}`), container()+one("", ","+container()),
		one("", `, "initContainers": [`+container()+`]`), one("", `, "volumes": [{"name": "v", "emptyDir": {}}]`, `, "volumes": [{"name": "v", "hostPath": {"path": "/"}}]`)))
}

func policyWith(expression string) *unit {
	return &unit{name: output.Name{Group: policyengine.CELGroup}, Offline: policyengine.Offline{Body: map[string]any{"spec": map[string]any{
		"variables":   []any{map[string]any{"name": "all", "expression": allContainers}},
		"validations": []any{map[string]any{"expression": expression}},
	}}}}
}

const allContainers = "object.spec.containers + object.spec.?initContainers.orValue([])"

func keyOf(k keys, u *unit, body map[string]any) string {
	return k.of(&question{unit: u, request: &request{subject: &subject{}, body: object.JSON(body)}})
}

func TestObjectsWithOneKeyHaveOneOutcome(t *testing.T) {
	env, err := cel.NewEnv(cel.OptionalTypes(), ext.Bindings(), ext.TwoVarComprehensions(), ext.Lists(), cel.Variable("object", cel.DynType), cel.Variable("variables", cel.DynType))
	if err != nil {
		t.Fatal(err)
	}
	evaluator := func(expression string) func(map[string]any) any {
		compiled, issues := env.Compile(expression)
		if issues.Err() != nil {
			t.Fatal(issues.Err())
		}
		program, _ := env.Program(compiled)
		return func(input map[string]any) any {
			if value, _, err := program.Eval(input); err == nil {
				return value
			}
			return "error"
		}
	}
	variable := evaluator(allContainers)
	for _, expression := range []string{
		"variables.all.all(c, !c.image.endsWith(':latest'))",
		"variables['all'].exists(c, c.name == 'a')",
		"variables.all.all(c, !c.?securityContext.?privileged.orValue(false))",
		"variables.all.filter(c, has(c.args)).map(c, c.securityContext).exists(s, s == {})",
		"variables.all.map(c, [c]).exists(l, l[0].name == 'a')",
		"variables.all.map(c, {'x': c}).exists(m, m.x.name == 'a')",
		"variables.all.exists_one(c, size(c) > 3)",
		"variables.all.sortBy(c, c.name)[0].image == 'x:1'",
		"object.spec.containers[size(object.spec.containers) - 1].name == 'a'",
		"object.spec.containers[0] in object.spec.initContainers",
		"'-v' in object.spec.containers[0].args",
		"'team' in object.metadata.labels",
		"object.metadata.labels.all(k, k != 'app')",
		"object.metadata.labels.exists(k, object.metadata.labels[k] == 'team')",
		"object.metadata.labels.exists(k, v, v == 'team')",
		"['team', 'app'].exists(k, object.metadata.?labels[k].orValue('') != '')",
		"object.spec.volumes.all(v, v.all(field, field in ['name', 'emptyDir']))",
		"(has(object.spec.initContainers) ? object.spec.initContainers : object.spec.containers)[0].image == 'x:1'",
		"cel.bind(s, object.spec, s.containers.all(object, object.name == 'a'))",
		"object.spec.?initContainers.optMap(l, l[0].name).orValue('') == 'a'",
		"object.spec.containers.transformList(i, c, c.name)[0] == 'a'",
	} {
		random, u, k, evaluate := rand.New(rand.NewPCG(1, 2)), policyWith(expression), newKeys(), evaluator(expression)
		outcomes, distinct := map[string]string{}, map[string]bool{}
		const pods = 600
		for range pods {
			pod := randomPod(random)
			got := fmt.Sprint(evaluate(map[string]any{"object": pod, "variables": map[string]any{"all": variable(map[string]any{"object": pod})}}))
			key := keyOf(k, u, pod)
			if earlier, seen := outcomes[key]; seen && earlier != got {
				t.Fatalf("%s is %s for %s, and %s for another object with its key", expression, got, object.JSON(pod), earlier)
			}
			outcomes[key], distinct[got] = got, true
		}
		if len(distinct) < 2 || len(outcomes) > pods*9/10 {
			t.Errorf("%s has %d outcomes and %d keys, which tests nothing", expression, len(distinct), len(outcomes))
		}
	}
}

func TestWhatElseAKeyTellsApart(t *testing.T) {
	const pod, controller = `{"metadata": {"name": "%s", "labels": {"team": "%[1]s"}}}`, `{"spec": {"template": {"metadata": {"name": "%s"}}}}`
	for spec, c := range map[string]struct {
		body  string
		apart bool
	}{
		`"validations": [{"expression": "has(object.spec)"}]`:                                 {pod, false},
		`"validations": [{"expression": "("}]`:                                                {pod, true},
		`"validations": [{"messageExpression": "object.metadata.name"}]`:                      {pod, true},
		`"validations": [{"expression": "object.metadata.name == ''"}]`:                       {controller, true},
		`"matchConditions": [{"expression": "request.name == ''"}]`:                           {pod, true},
		`"matchConditions": [{"expression": "request.object != null"}]`:                       {pod, true},
		`"matchConditions": [{"expression": "request.operation == ''"}]`:                      {pod, false},
		`"matchConstraints": {"resourceRules": [{"resourceNames": ["a"]}]}`:                   {pod, true},
		`"matchConstraints": {"objectSelector": {"matchLabels": {"team": "a"}}}`:              {pod, true},
		`"matchConstraints": {"namespaceSelector": {"matchExpressions": [{"key": "team"}]}}`:  {pod, true},
		`"matchConstraints": {"namespaceSelector": {"matchExpressions": [{"key": "other"}]}}`: {pod, false},
	} {
		// An exception counts as the policy does.
		u := policyWith("true")
		u.with = []map[string]any{decode(`{"spec": {` + spec + `}}`)}
		if apart := keyOf(newKeys(), u, decode(fmt.Sprintf(c.body, "a"))) != keyOf(newKeys(), u, decode(fmt.Sprintf(c.body, "b"))); apart != c.apart {
			t.Errorf("%s tells two objects apart: %t", spec, apart)
		}
	}
}
