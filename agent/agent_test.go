package agent

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/edict/edict/internal/redact"
	"github.com/edict/edict/test/sandbox"
)

const (
	configMaps = `group: "", version: v1, kind: ConfigMap, namespace: $NS`
	isOn       = `evaluate: "function evaluate() return {matching = obj.data.v == 'on'} end"`
)

func classifierOf(key, selector string) string {
	return fmt.Sprintf("{classifierLabels: [{key: %s, value: v}], deployedResourceConstraint: {resourceSelectors: [{%s}]}}", key, selector)
}

func TestSelectors(t *testing.T) {
	r := newTrial(t).start()
	r.configMap("a", "tier: gold", "on")
	r.configMap("b", "tier: tin", "off")
	r.configMap("c", "", "on")
	r.apply("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: $NS, name: leaving, finalizers: [test.edict.dev/hold]}}")
	r.delete("v1", "ConfigMap", "$NS", "leaving")
	cases := map[string]string{
		"": "a,b,c", "name: b": "b",
		"labelFilters: [{key: tier, operation: Equal, value: gold}]":                                                                "a",
		"labelFilters: [{key: tier, operation: Different, value: gold}]":                                                            "b,c",
		"labelFilters: [{key: tier, operation: DoesNotHave}]":                                                                       "c",
		"labelFilters: [{key: tier, operation: Has}], selector: {matchExpressions: [{key: tier, operator: NotIn, values: [gold]}]}": "b",
		isOn: "a,c",
		`evaluateCEL: [{name: a, rule: "resource.metadata.name == 'a'"}, {name: b, rule: "resource.data.v == 'off'"}]`: "a,b",
		`evaluateCEL: [{name: a, rule: "resource.metadata.name != 'a'"}], ` + isOn:                                     "c",
		`evaluateCEL: [{name: typo, rule: "resource.dta.v == 'on'"}]`:                                                  "error: evaluateCEL[0] (typo): no such key: dta",
		`evaluateCEL: [{name: text, rule: "resource.data.v"}]`:                                                         "error: must give a bool",
		`evaluateCEL: [{name: dear, rule: "` + strings.Repeat("[0,1,2,3,4,5,6,7,8,9].all(x, ", 7) + `true)))))))"}]`:   "error: cost limit",
		`evaluate: "function evaluate()\n return {matching = obj.spec.x} end"`:                                         "error: evaluate: line 2: ",
	}
	var specs []Spec
	for selector := range cases {
		specs = append(specs, r.spec(EventSource, selector, "resourceSelectors: [{"+configMaps+", "+selector+"}]"))
	}
	r.set(specs...)
	for selector, want := range cases {
		r.await(selector, want)
	}
	var got []string
	for _, request := range r.proxy.Requests() {
		got = append(got, fmt.Sprint(request.Path, " ", request.IsWatch()))
	}
	collection := "/api/v1/namespaces/" + r.ns + "/configmaps"
	if diff := cmp.Diff([]string{"/api/v1 false", collection + " false", collection + " true"}, got); diff != "" {
		t.Errorf("selectors of one kind must share one list and one watch:\n%s", diff)
	}
}

func TestOneChangeCostsOneEvaluation(t *testing.T) {
	r := newTrial(t).start()
	for i := range 20 {
		r.configMap(fmt.Sprint("c", i), "", "off")
	}
	spec := r.spec(Classifier, "on", classifierOf("k", configMaps+", "+isOn))
	expect := func(want int64) {
		t.Helper()
		if got := spec.compiled.selectors[0].Evaluations(); got != want {
			t.Fatalf("%d evaluations, want %d", got, want)
		}
	}
	r.set(spec)
	r.await("on", "false")
	expect(20)
	r.configMap("c7", "", "on")
	r.await("on", "true")
	expect(21)

	// A selector that joins causes a new list, in which nothing has changed.
	r.set(spec, r.spec(Classifier, "any", classifierOf("other", configMaps)))
	r.await("any", "true")
	r.delete("v1", "ConfigMap", "$NS", "c7")
	r.await("on", "false")
	expect(21)
}

func TestAsksForNoMoreThanItNeeds(t *testing.T) {
	r := newTrial(t).start()
	var accepts sync.Map
	r.proxy.Intercept(func(_ http.ResponseWriter, request *http.Request) bool {
		if strings.HasSuffix(request.URL.Path, "/configmaps") {
			accepts.Store(request.URL.Query().Get("labelSelector")+" "+request.Header.Get("Accept"), true)
		}
		return false
	})
	r.set()
	r.set(r.spec(Classifier, "all", "classifierLabels: []"))
	r.await("all", "true")
	if requests := r.proxy.Requests(); len(requests) > 0 {
		t.Fatalf("requests without a selector: %v", requests)
	}
	r.set(r.spec(Classifier, "gold", classifierOf("k", configMaps+", selector: {matchLabels: {tier: gold}}")))
	r.await("gold", "false")
	accepts.Range(func(asked, _ any) bool {
		if !strings.HasPrefix(asked.(string), "tier=gold application/json;as=PartialObjectMetadata") {
			t.Errorf("asked for %q, want the metadata of labelled objects", asked)
		}
		return true
	})
	r.configMap("a", "tier: gold", "")
	r.await("gold", "true")
	r.configMap("a", "tier: tin", "")
	r.await("gold", "false")
}

func TestNamespacedRoleSuffices(t *testing.T) {
	r := newTrial(t)
	kubeconfig, err := server.KubeconfigFor(r.ns)
	r.must(err)
	config, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	r.must(err)
	r.configMap("a", "", "on")
	r.start(Cluster{Config: config}).set(r.spec(Classifier, "c", classifierOf("k", configMaps)))
	r.await("c", "error: cannot watch ConfigMap in namespace $NS")
	r.apply(`
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {namespace: $NS, name: r}, rules: [{apiGroups: [""], resources: [configmaps], verbs: [list, watch]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {namespace: $NS, name: r}, roleRef: {kind: Role, name: r}, subjects: [{kind: User, name: $NS}]}`)
	r.await("c", "true")
	for _, delivery := range r.history() {
		if brief(delivery[0]) == "false" {
			t.Error("a refused list was taken for an empty one")
		}
	}
}

func TestKindComesAndGoes(t *testing.T) {
	r := newTrial(t).start()
	r.set(r.spec(Classifier, "c", classifierOf("k", "group: $NS.example.com, version: v1, kind: Widget")))
	r.await("c", "false")
	for range 2 {
		r.apply(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.$NS.example.com}
spec:
  group: $NS.example.com
  scope: Cluster
  names: {kind: Widget, plural: widgets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]`)
		r.eventually(func() error {
			return server.Apply(t.Context(), r.expand("{apiVersion: $NS.example.com/v1, kind: Widget, metadata: {name: w}}"))
		})
		r.await("c", "true")
		r.proxy.Reset()
		r.delete("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "widgets.$NS.example.com")
		r.await("c", "false")
		r.eventually(func() error {
			if !slices.ContainsFunc(r.proxy.Requests(), func(q sandbox.Request) bool {
				return q.IsWatch() && strings.HasSuffix(q.Path, "/customresourcedefinitions")
			}) {
				return errors.New("the agent does not wait for the kind's return")
			}
			return nil
		})
	}
}

func TestOutageIsNotEmptiness(t *testing.T) {
	r := newTrial(t).start()
	r.configMap("a", "", "on")
	r.proxy.Hang()
	r.set(r.spec(EventSource, "e", "resourceSelectors: [{"+configMaps+"}]"), r.spec(Classifier, "all", "classifierLabels: []"))
	r.await("all", "true")
	r.await("e", "nothing")
	r.proxy.Heal()
	r.await("e", "a")

	r.proxy.Refuse()
	r.await("e", "error: cannot watch ConfigMap")
	r.configMap("b", "", "on")
	r.delete("v1", "ConfigMap", "$NS", "a")
	r.proxy.Heal()
	r.await("e", "b")
	for _, delivery := range r.history() {
		if brief(delivery[0]) == "" {
			t.Error("the agent reported that nothing matches")
		}
	}
}

func TestClassifiersOfOneInputSettleTogether(t *testing.T) {
	r := newTrial(t).start()
	r.configMap("a", "", "on")
	slowlyOff := `evaluate: "function evaluate() for i = 1, 300000 do end return {matching = obj.data.v == 'off'} end"`
	specs := []Spec{
		r.spec(Classifier, "on", classifierOf("a", configMaps+", "+isOn)),
		r.spec(Classifier, "off", classifierOf("b", configMaps+", "+slowlyOff)),
		r.spec(Classifier, "old", "kubernetesVersionConstraints: [{comparison: LessThan, version: '1.31'}]"),
		r.spec(Classifier, "new", "kubernetesVersionConstraints: [{comparison: GreaterThanOrEqualTo, version: '1.31'}]"),
	}
	for i := range 6 {
		r.source.Set(Input{Specs: specs, Version: fmt.Sprintf("v1.%d.0-eks-a1", 30+i%2)})
		r.configMap("a", "", []string{"on", "off"}[i%2])
		r.await("on", fmt.Sprint(i%2 == 0))
		r.await("new", fmt.Sprint(i%2 == 1))
	}
	for _, delivery := range r.history() {
		for pair := range slices.Chunk(delivery, 2) {
			if len(pair) != 2 || pair[0].Match == pair[1].Match {
				t.Fatalf("a delivery holds half of a change: %+v", delivery)
			}
		}
	}
}

func TestAsksForTheVersionIfNotTold(t *testing.T) {
	r := newTrial(t).start()
	r.proxy.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		fmt.Fprint(w, `{"gitVersion": "v1.2.3+k3s1"}`)
		return true
	})
	r.set(r.spec(Classifier, "c", "kubernetesVersionConstraints: [{comparison: Equal, version: 1.2.3}]"))
	r.await("c", "true")
}

func TestRunawayScriptFailsOnceAndAlone(t *testing.T) {
	r := newTrial(t).start()
	for _, name := range []string{"a", "b", "c"} {
		r.configMap(name, "", "off")
	}
	endless := r.spec(Classifier, "endless", classifierOf("k", configMaps+`, evaluate: "function evaluate() while true do end end"`))
	r.set(endless, r.spec(Classifier, "on", classifierOf("k", configMaps+", "+isOn)))
	r.await("endless", "error: (on ConfigMap $NS/a)")
	r.configMap("b", "", "on")
	r.await("on", "true")
	if got := endless.compiled.selectors[0].Evaluations(); got != 1 {
		t.Errorf("the endless script ran %d times, want once", got)
	}
}

func TestSecretValuesStayOutOfMessages(t *testing.T) {
	r := newTrial(t).start()
	r.apply("{apiVersion: v1, kind: Secret, metadata: {namespace: $NS, name: s}, stringData: {key: hunter2-hunter2}}")
	const secrets = `{group: "", version: v1, kind: Secret, namespace: $NS`
	const leak = "obj.data.key .. ' ' .. base64Decode(obj.data.key)"
	r.set(
		r.spec(EventSource, "lua", "resourceSelectors: ["+secrets+`, evaluate: "function evaluate() error(`+leak+`) end"}]`),
		r.spec(EventSource, "cel", "resourceSelectors: ["+secrets+`, evaluateCEL: [{name: r, rule: "resource[resource.data.key]"}]}]`),
		r.spec(EventSource, "all", "{resourceSelectors: ["+secrets+`}], aggregatedSelection: "function evaluate() obj = resources[1] error(`+leak+`) end"}`),
		r.spec(HealthCheck, "health", "{collectResources: true, resourceSelectors: ["+secrets+`}],
			evaluateHealth: "function evaluate() obj = resources[1] return {resources = {{resource = obj, status = 'Degraded', message = `+leak+`}}} end"}`),
	)
	r.await("lua", "error: line 1: "+redact.Withheld+" (on Secret $NS/s)")
	r.await("cel", "error: (r): "+redact.Withheld)
	r.await("all", "error: line 1: "+redact.Withheld)
	collected := string(r.await("health", "s=Degraded (redacted) (redacted)").Health[0].Resource)
	if !strings.Contains(collected, `"kind":"Secret"`) || strings.Contains(collected, `"data"`) || strings.Contains(collected, "managedFields") {
		t.Errorf("collected %s, want the Secret without data and managedFields", collected)
	}
}

func TestAggregatedSelection(t *testing.T) {
	r := newTrial(t).start()
	r.set(r.spec(EventSource, "last", `{collectResources: true, resourceSelectors: [{`+configMaps+`}],
		aggregatedSelection: "function evaluate() return {resources = {resources[#resources]}} end"}`))
	r.await("last", "")
	r.configMap("a", "", "1")
	r.configMap("b", "", "2")
	if got := r.await("last", "b").Resources; len(got) != 1 || !strings.Contains(string(got[0]), `"data":{"v":"2"}`) {
		t.Errorf("collected %s, want b", got)
	}
	r.configMap("c", "", strings.Repeat("x", MaxVerdictBytes))
	r.await("last", "error: larger than 750 KiB")
}

func TestFailedDeliveryIsRetried(t *testing.T) {
	t.Parallel()
	var (
		source Source
		tries  atomic.Int32
	)
	source.Set(Input{Specs: []Spec{parse(t, Classifier, "all", "classifierLabels: []")}})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	err := Run(ctx, Cluster{Config: server.Config}, &source, func(_ context.Context, verdicts []Verdict) error {
		if len(verdicts) != 1 || !verdicts[0].Match {
			t.Errorf("delivered %+v, want one match", verdicts)
		}
		if tries.Add(1) < 3 {
			return errors.New("not now")
		}
		cancel()
		return nil
	})
	if err != nil || tries.Load() != 3 {
		t.Errorf("%d tries and error %v, want 3 and none", tries.Load(), err)
	}
}

func TestHealthResultsAndManagedFields(t *testing.T) {
	r := newTrial(t).start()
	r.configMap("a", "", "1")
	check := func(name, result string) Spec {
		return r.spec(HealthCheck, name, `{resourceSelectors: [{`+configMaps+`}], evaluateHealth: "function evaluate() return `+result+` end"}`)
	}
	r.set(
		check("ignored", "{status = 'Degraded', resources = {{status = 'Degraded', ignore = true}, {status = 'Progressing', message = 'kept'}}}"),
		check("whole", "{status = 'Degraded', message = 'none'}"),
		check("dated", "{status = 'Degraded', message = resources[1].metadata.managedFields[1].operation}"),
		check("spared", "{status = 'Degraded', message = type(resources[1].metadata['managed' .. 'Fields'])}"),
	)
	r.eventually(func() error {
		var got []string
		for _, verdicts := range r.history() {
			got = nil
			for _, v := range verdicts {
				for _, status := range v.Health {
					got = append(got, fmt.Sprint(status.HealthStatus, " ", status.Message))
				}
			}
		}
		if want := "Progressing kept, Degraded none, Degraded Apply, Degraded nil"; strings.Join(got, ", ") != want {
			return fmt.Errorf("got %q, want %s", got, want)
		}
		return nil
	})
}
