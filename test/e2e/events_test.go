package e2e

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	triggerv1 "github.com/edict/edict/api/trigger/v1beta1"
)

const (
	instantiated = "projectsveltos.io/instantiate: ok"
	namedByEvent = "oneForEvent: true\nprofileNameFormat: '$NS-{{ .MatchingResource.Name }}'\n"
	// selectRequests is an EventSource over what request makes.
	selectRequests = `collectResources: true
resourceSelectors: [{group: "", version: v1, kind: ConfigMap, namespace: $NS, labelFilters: [{key: request, operation: Has}]}]`
)

// trigger is an EventTrigger, with its EventSource.
type trigger struct {
	w           *world
	ref, source ref
}

// trigger watches the requests in the test's cluster that has the label source=$NS.
func (w *world) trigger(spec string) trigger {
	w.Helper()
	return trigger{w: w, source: w.libObject("EventSource", "requests", selectRequests),
		ref: w.libObject("EventTrigger", "t", "sourceClusterSelector: {matchLabels: {source: $NS}}\neventSourceName: $NS-requests\n"+spec)}
}

func (t trigger) await(reason string, parts ...string) {
	t.w.Helper()
	t.w.hub.awaitCondition(t.ref, "Ready", reason, parts...)
}

// ready waits until that many profiles are in place, and there is no other.
func (t trigger) ready(profiles int) {
	t.w.Helper()
	t.await("Provisioned", fmt.Sprintf("%[1]d/%[1]d profiles", profiles))
}

func (t trigger) patch(patch string) {
	t.w.Helper()
	t.w.hub.patch(t.ref, patch)
}

// generated gives the names and resourceVersions of what the trigger has made.
func (t trigger) generated() (versions []string) {
	t.w.Helper()
	for _, kind := range []ref{{configAPI, "ClusterProfileList", "", ""}, {"v1", "ConfigMapList", "", ""}, {"v1", "SecretList", "", ""}} {
		list := &unstructured.UnstructuredList{Object: t.w.hub.stub(kind).Object}
		t.w.must(t.w.hub.Client.List(t.w.Context(), list, client.MatchingLabels{triggerv1.TriggerLabel: t.w.expand(t.ref.name)}))
		for _, item := range list.Items {
			version := item.GetResourceVersion()
			if item.GetKind() == configv1.ClusterProfileKind {
				version = fmt.Sprint(item.GetUID(), item.GetGeneration())
			}
			versions = append(versions, item.GetKind()+" "+item.GetName()+" "+version)
		}
	}
	return versions
}

func (t trigger) expectUntouched(before []string) {
	t.w.Helper()
	if now := t.generated(); !slices.Equal(now, before) {
		t.w.Fatalf("the generated objects were %q, and are %q", before, now)
	}
}

// remove deletes the trigger, which must leave nothing behind.
func (t trigger) remove() {
	t.w.Helper()
	t.w.hub.delete(t.ref)
	t.w.hub.awaitAbsent(t.ref)
	t.expectUntouched(nil)
}

func (m *managed) request(name, value string) {
	m.w.Helper()
	m.apply(fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}\n---\n"+
		"{apiVersion: v1, kind: ConfigMap, metadata: {namespace: $NS, name: %s, labels: {request: x}}, data: %s}", name, data([]string{"v", value})))
}

// answer is the source of a ConfigMap named after the request, whose key v is a template.
func answer(value string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: 'for-{{ .MatchingResource.Name }}', namespace: $NS}\ndata:\n  v: " + value + "\n"
}

func (w *world) generatedProfile(request string) profile { return profile{w, w.ns + "-" + request} }

func TestTriggerFollowsObjectsAndWithdrawsNothingUnknown(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.register("c", 0, "source=$NS")
	w.source("answer", instantiated, "k", answer("{{ .Resource.data.v }}"))
	c.request("a", "one")
	c.request("b", "two")
	tr := w.trigger(namedByEvent + refs("answer"))
	tr.ready(2)
	c.expect(configMap("for-b"), "/data/v", "two")
	w.hub.expect(tr.ref, "/status/matchingClusters/0/name", "c")
	w.hub.expect(tr.ref, "/status/destinationMatchingClusterRefs/0/name", "c")
	w.hub.expect(tr.ref, "/status/clusterInfo/0/status", "Provisioned")
	a := w.generatedProfile("a")
	w.hub.expect(a.ref(), "/metadata/labels/eventtrigger.lib.projectsveltos.io~1resourcename", "a")

	c.proxy.Reset()
	c.request("a", "three")
	c.await(configMap("for-a"), "/data/v", "three")
	c.expectWrites(1)
	tr.ready(2)

	c.proxy.Reset()
	before := tr.generated()
	w.hub.patch(tr.source, `spec: {aggregatedSelection: "function evaluate()\n  return missing.field\nend"}`)
	tr.await("Failed", "cluster $NS/c: EventSource $NS-requests: spec.aggregatedSelection: line 2")
	w.hub.patch(tr.source, "spec: {aggregatedSelection: null, messagingMatchCriteria: [{subject: orders}]}")
	tr.await("InvalidInput", "spec.messagingMatchCriteria")
	w.hub.delete(tr.source)
	tr.await("InvalidInput", `EventSource "$NS-requests" does not exist`)
	w.libObject("EventSource", "requests", selectRequests)
	tr.ready(2)
	w.source("answer", instantiated, "k", answer("{{ .Resource.data.misspelt }}"))
	tr.await("InvalidInput", "cluster $NS/c, ConfigMap $NS/a and 1 more: ConfigMap $NS/answer, key k, line 5")
	w.hub.delete(configMap("answer"))
	tr.await("InvalidInput", "ConfigMap $NS/answer does not exist")
	w.source("answer", instantiated, "k", answer("{{ .Resource.data.v }}"))
	tr.patch("{metadata: {labels: {projectsveltos.io/serviceaccount-name: half}}, spec: {sourceClusterSelector: {matchLabels: {source: none}}}}")
	tr.await("InvalidInput", "give both its namespace and its name")
	tr.patch("{metadata: {labels: null}, spec: {sourceClusterSelector: {matchLabels: {source: $NS}}}}")
	tr.ready(2)
	c.proxy.Refuse()
	tr.await("Unreachable", "its profiles stay as they are")
	c.proxy.Heal()
	tr.ready(2)
	tr.expectUntouched(before)
	c.expectWrites(0)

	// A new name is a handover, and a lost copy comes back.
	uid := c.uid(configMap("for-a"))
	tr.patch("spec: {profileNameFormat: '$NS-new-{{ .MatchingResource.Name }}'}")
	w.hub.awaitAbsent(a.ref())
	tr.ready(2)
	c.expect(configMap("for-a"), "/metadata/uid", uid)
	copied := ref{"v1", "ConfigMap", "projectsveltos", w.hub.get(w.generatedProfile("new-a").ref(), "/spec/policyRefs/0/name")}
	text := w.hub.get(copied, "/data/k")
	w.hub.delete(copied)
	w.hub.await(copied, "/data/k", text)

	c.delete(configMap("a"))
	c.awaitAbsent(configMap("for-a"))
	w.hub.awaitAbsent(copied)
	tr.ready(1)
	c.label("source", "")
	tr.await("NoClusters")
	c.expectAbsent(configMap("for-b"))
	tr.remove()
}

func TestTriggerGeneratesForAnotherCluster(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	source, destination := w.register("source", 0, "source=$NS"), w.register("destination", 1, "destination=$NS")
	w.source("list", "", "names", "{{ .ClusterName }}:{{ range .MatchingResources }} {{ .Name }}{{ end }}")
	w.secretSource("first", "", "v", "{{ (index .Resources 0).data.v }}")
	w.source("answer", templated, "k", cm("all", "{{ .List.data.names }} in {{ .Cluster.metadata.name }}: {{ b64dec .First.data.v }}"))
	source.request("a", "{{ .Cluster.metadata.name }}")
	tr := w.trigger(refs("answer") + `destinationClusterSelector: {matchLabels: {destination: $NS}}
configMapGenerator: [{name: list, nameFormat: '$NS-{{ .ClusterName }}'}, {name: absent, nameFormat: unused, optional: true}]
secretGenerator: [{name: first, nameFormat: '$NS-{{ .ClusterName }}'}]
templateResourceRefs:
- {identifier: List, resource: {apiVersion: v1, kind: ConfigMap, namespace: projectsveltos, name: '$NS-{{ .ClusterName }}'}}
- {identifier: First, resource: {apiVersion: v1, kind: Secret, namespace: projectsveltos, name: '$NS-{{ .ClusterName }}'}}`)
	tr.ready(1)
	source.request("b", "")
	destination.await(configMap("all"), "/data/v", "source: a b in destination: {{ .Cluster.metadata.name }}")
	source.expectAbsent(configMap("all"))

	tr.patch("spec: {destinationCluster: {name: '{{ (index .Resources 0).data.v }}'}}")
	tr.await("InvalidInput", "are both set")
	source.request("a", "source")
	tr.patch("spec: {destinationClusterSelector: null}")
	source.await(configMap("all"), "/data/v", "source: a b in source: source")
	destination.awaitAbsent(configMap("all"))

	source.delete(configMap("b"))
	source.delete(configMap("a"))
	tr.ready(0)
	source.expectAbsent(configMap("all"))
	tr.remove()
}

func TestEventDataIsNeverATemplateAndTakesNothingOver(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.register("c", 0, "source=$NS")
	repository := w.charts()
	w.must(repository.PublishFiles("app", "1.0.0", w.templates(cm("{{ .Release.Name }}", "{{ .Values.v }}"))))
	const text = "{{ .MgmtResources.Private.data.v }}"
	w.source("private", "", "v", "for the hub only")
	w.source("answer", instantiated+", "+templated, "k", answer("'{{ .Resource.data.v }} in {{`{{ .Cluster.metadata.name }}`}}'"))
	theirs := w.profile("taken", "clusterSelector: {}")
	w.hub.apply("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: projectsveltos, name: $NS-occupied}, data: {v: theirs}}")
	for _, name := range []string{"a", "taken", "occupied"} {
		c.request(name, text)
	}
	tr := w.trigger(namedByEvent + refs("answer") + fmt.Sprintf(`configMapGenerator: [{name: private, nameFormat: '$NS-{{ .MatchingResource.Name }}'}]
templateResourceRefs: [{identifier: Private, resource: {apiVersion: v1, kind: ConfigMap, name: private}}]
helmCharts:
- {repositoryURL: %q, chartName: app, chartVersion: 1.0.0, releaseName: 'app-{{ .MatchingResource.Name }}', releaseNamespace: $NS,
   values: 'v: {{ quote .Resource.data.v }}'}`, repository.URL))
	tr.await("Conflict", "ClusterProfile $NS-taken exists and was not made by", "ConfigMap projectsveltos/$NS-occupied exists and was not made by")
	w.generatedProfile("a").ready()
	c.expect(configMap("for-a"), "/data/v", text+" in c")
	c.expect(configMap("app-a"), "/data/v", text)
	tr.remove()
	w.hub.expect(theirs.ref(), "/metadata/generation", "1")
	w.hub.expect(ref{"v1", "ConfigMap", "projectsveltos", "$NS-occupied"}, "/data", `{"v":"theirs"}`)
	theirs.remove()
}

func TestTriggerFeedsASecretToAChartAndAKustomization(t *testing.T) {
	pushOnly(t, "an agent sends no Secret")
	t.Parallel()
	w := newWorld(t)
	c := w.register("c", 0, "source=$NS")
	repository := w.charts()
	w.must(repository.PublishFiles("app", "1.0.0", w.templates(cm("chart", "{{ .Values.v }}"))))
	w.hub.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: files, namespace: $NS}, binaryData: {kustomize.tar.gz: " +
		base64.StdEncoding.EncodeToString(w.tarball("login/kustomization.yaml", "resources: [a.yaml]", "login/a.yaml", cm("built", "{{ .Name }} {{ .Password }}"))) + "}}")
	w.source("variables", instantiated, "Password", "{{ b64dec .Resource.data.v }}")
	const password = "hunter2 {{ .Name }}"
	c.request("unrelated", "")
	c.apply("{apiVersion: v1, kind: Secret, metadata: {namespace: $NS, name: login}, stringData: {v: '" + password + "'}}")
	w.libObject("EventSource", "secrets", `collectResources: true
resourceSelectors: [{group: "", version: v1, kind: Secret, namespace: $NS, name: login}]`)
	tr := trigger{w: w, ref: w.libObject("EventTrigger", "t", namedByEvent+fmt.Sprintf(`sourceClusterSelector: {matchLabels: {source: $NS}}
eventSourceName: '{{ .ClusterNamespace }}-secrets'
kustomizationRefs:
- {kind: ConfigMap, name: files, path: '{{ .MatchingResource.Name }}', values: {Name: '{{ .MatchingResource.Name }}'}, valuesFrom: [{kind: ConfigMap, name: variables}]}
helmCharts:
- {repositoryURL: %q, chartName: app, chartVersion: 1.0.0, releaseName: app, releaseNamespace: $NS, values: 'v: {{ b64dec .Resource.data.v | quote }}'}`, repository.URL))}
	tr.ready(1)
	c.expect(configMap("built"), "/data/v", "login "+password)
	c.expect(configMap("chart"), "/data/v", password)
	shown := w.hub.get(w.generatedProfile("login").ref(), "/spec") + hubLog()
	if generated := strings.Join(tr.generated(), ","); strings.Contains(shown, "hunter2 ") || strings.Count(generated, "Secret ") != 2 || strings.Contains(generated, "ConfigMap ") {
		t.Errorf("the password is outside a Secret; generated: %s", generated)
	}
	tr.remove()
}

func TestTriggerInDryRunOrPausedWithdrawsNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.register("c", 0, "source=$NS")
	w.source("first", "", "k", answer("x"))
	w.source("second", "", "k", answer("edited"))
	c.request("a", "")
	generator := func(name string) string { return "configMapGenerator: [{name: " + name + ", nameFormat: $NS-answer}]" }
	tr := w.trigger(namedByEvent + "policyRefs: [{kind: ConfigMap, namespace: projectsveltos, name: $NS-answer}]\n" + generator("first"))
	p := w.generatedProfile("a")
	tr.ready(1)
	c.proxy.Reset()

	tr.patch("spec: {syncMode: DryRun, " + generator("second") + "}")
	tr.await("DryRun", "1 Update")
	tr.patch("spec: {" + generator("first") + "}")
	tr.await("DryRun", "no change")
	tr.patch("spec: {syncMode: Continuous}")
	tr.ready(1)
	tr.patch("spec: {syncMode: DryRun, sourceClusterSelector: {matchLabels: {source: none}}}")
	tr.await("DryRun")
	w.expectRow(p.report(c), "ConfigMap/for-a", "Delete")
	tr.patch("spec: {syncMode: Continuous, sourceClusterSelector: {matchLabels: {source: $NS}}}")
	tr.ready(1)

	tr.patch("metadata: {annotations: {cluster.x-k8s.io/paused: 'true'}}")
	p.await("Paused")
	c.delete(configMap("a"))
	w.hub.await(ref{libAPI, "EventReport", "$NS", "sveltos--$NS-requests--c"}, "/spec/matchingResources", "")
	tr.await("Paused")
	c.idle(1)
	c.expectWrites(0)

	tr.patch("{metadata: {annotations: null}, spec: {stopMatchingBehavior: LeavePolicies}}")
	tr.ready(0)
	c.expect(configMap("for-a"), "/data/v", "x")
	tr.remove()
}

func TestRestartedHubLeavesTriggersAlone(t *testing.T) {
	w := newWorld(t)
	c := w.register("c", 0, "source=$NS")
	w.source("answer", instantiated, "k", answer("'{{ .Resource.data.v }}-{{ randAlphaNum 20 }}'"))
	c.request("a", "one")
	tr := w.trigger("oneForEvent: true\n" + refs("answer"))
	tr.ready(1)
	before, version := tr.generated(), w.hub.get(tr.ref, "/metadata/resourceVersion")
	killHub(t)
	c.proxy.Reset()
	startHub(t)
	c.idle(3)
	tr.expectUntouched(before)
	w.hub.expect(tr.ref, "/metadata/resourceVersion", version)
	c.expectWrites(0)
	c.delete(configMap("a"))
	c.awaitAbsent(configMap("for-a"))
	tr.remove()
}
