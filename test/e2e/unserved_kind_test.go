package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// A Classifier reaches every registered cluster, so its tests are not parallel.

const (
	selectMaps    = `group: "", version: v1, kind: ConfigMap, namespace: $NS`
	selectWidgets = `group: $NS.example.com, version: v1, kind: Widget`
	oneWidget     = "---\n{apiVersion: $NS.example.com/v1, kind: Widget, metadata: {name: a}}"
)

func misspell(selector string) string { return strings.Replace(selector, "ConfigMap", "ConfigMapp", 1) }

// awaitHold waits until a spec is held for a kind, and gives the identifier that approves it.
func (w *world) awaitHold(spec ref, kind string) string {
	w.Helper()
	message := w.hub.awaitCondition(spec, "Ready", "InvalidInput", "no cluster serves the kind "+kind, "approve-withdrawal")
	_, rest, _ := strings.Cut(message, `approve-withdrawal: "`)
	id, _, _ := strings.Cut(rest, `"`)
	return id
}

func (w *world) approveKinds(spec ref, ids string) {
	w.Helper()
	w.hub.patch(spec, "metadata: {annotations: {edict.dev/approve-withdrawal: '"+ids+"'}}")
}

func TestMisspeltKindKeepsLabels(t *testing.T) {
	for _, where := range []host{inHub, collecting} {
		t.Run(string(where), func(t *testing.T) {
			if where != inHub {
				pushOnly(t, "its agent has no other place")
			}
			w := newWorld(t)
			one := w.register("one", 0)
			if one.moveAgent(where); where != inHub {
				one.startAgent()
			}
			one.grade("app", "gold")
			classifier := w.classify("maps", selectMaps)
			one.awaitLabel("maps", "yes")
			expectLabel := func() {
				t.Helper()
				one.idle(2)
				w.hub.expect(one.ref(), w.expand("/metadata/labels/$NS-maps"), "yes")
			}

			w.classify("maps", misspell(selectMaps))
			first := w.awaitHold(classifier, "v1/ConfigMapp")
			expectLabel()
			w.classify("maps", strings.Replace(selectMaps, "v1", "v11", 1))
			w.awaitHold(classifier, "v11/ConfigMap")
			w.classify("maps", strings.Replace(selectMaps, `""`, "core", 1))
			w.approveKinds(classifier, first)
			last := w.awaitHold(classifier, "core/v1/ConfigMap")
			expectLabel()

			w.approveKinds(classifier, first+", "+last)
			one.awaitLabel("maps", "")
			w.hub.awaitCondition(classifier, "Ready", "Evaluated", "no cluster serves the kind core/v1/ConfigMap")

			// A namespace that does not exist is no missing kind.
			w.classify("maps", selectMaps)
			one.awaitLabel("maps", "yes")
			w.classify("maps", `group: "", version: v1, kind: Service, namespace: $NS-absent`)
			one.awaitLabel("maps", "")
		})
	}
}

func TestKindThatSomeClustersServe(t *testing.T) {
	w := newWorld(t)
	one, two := w.register("one", 0), w.register("two", 1)
	early := w.classify("early", selectWidgets)
	w.hub.awaitCondition(early, "Ready", "Evaluated", "no cluster serves the kind $NS.example.com/v1/Widget")
	one.awaitNoMatch(early)

	one.grade("app", "gold")
	edited := w.classify("edited", selectMaps)
	one.awaitLabel("edited", "yes")
	w.classify("edited", selectWidgets)
	w.awaitHold(edited, "$NS.example.com/v1/Widget")
	killHub(t)
	startHub(t)
	one.idle(3)
	w.hub.expect(one.ref(), w.expand("/metadata/labels/$NS-edited"), "yes")

	// Once one cluster serves the kind, its absence elsewhere is no match.
	two.apply(crd("$NS.example.com", "Widget") + oneWidget)
	two.awaitLabel("edited", "yes")
	one.awaitLabel("edited", "")

	// The kind has been seen, so its removal from the last cluster is no typo.
	two.delete(crdRef("$NS.example.com", "Widget"))
	two.awaitLabel("edited", "")
	w.hub.awaitCondition(edited, "Ready", "Evaluated", "no cluster serves the kind")
}

func TestMisspeltKindKeepsAManagementClassifiersLabels(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	one := w.register("one", 0)
	w.hub.apply("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: $NS, name: one}}")
	const spec = `
classifierLabels: [{key: $NS-named, value: "yes"}]
matchResources: [{%s}]
classificationLua: "function evaluate() local all = {} for i, o in ipairs(resources) do all[i] = {namespace = '$NS', name = o.metadata.name} end return all end"`
	classifier := w.libObject("ManagementClusterClassifier", "named", fmt.Sprintf(spec, selectMaps))
	one.awaitLabel("named", "yes")

	w.libObject("ManagementClusterClassifier", "named", fmt.Sprintf(spec, misspell(selectMaps)))
	id := w.awaitHold(classifier, "v1/ConfigMapp")
	one.idle(2)
	w.hub.expect(one.ref(), w.expand("/metadata/labels/$NS-named"), "yes")
	w.approveKinds(classifier, id)
	one.awaitLabel("named", "")
}

func TestMisspeltKindKeepsATriggersProfiles(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	one := w.register("one", 0, "source=$NS")
	w.source("answer", instantiated, "k", answer("{{ .Resource.data.v }}"))
	one.request("r", "one")
	tr := w.trigger("oneForEvent: true\n" + refs("answer"))
	tr.ready(1)
	before := tr.generated()

	w.libObject("EventSource", "requests", misspell(selectRequests))
	id := w.awaitHold(tr.source, "v1/ConfigMapp")
	tr.await("InvalidInput", "EventSource $NS-requests: no cluster serves the kind v1/ConfigMapp")
	one.idle(2)
	tr.expectUntouched(before)
	w.approveKinds(tr.source, id)
	one.awaitAbsent(configMap("for-r"))
	tr.ready(0)

	// A kind that has yet to come holds up no event of another kind, not even after a later edit.
	both := strings.Replace(selectRequests, "[{group", "[{"+selectWidgets+"}, {group", 1)
	w.libObject("EventSource", "requests", both)
	one.await(configMap("for-r"), "/data/v", "one")
	w.libObject("EventSource", "requests", strings.Replace(both, "key: request", "key: other", 1))
	one.awaitAbsent(configMap("for-r"))
}

func TestMisspeltKindIsNotHealthy(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.register("one", 0).grade("app", "Degraded")
	fleet := w.clusterHealthCheck("", "maps")
	check := w.libObject("HealthCheck", "maps", strings.Replace(gradeConfigMaps, "kind: ConfigMap", "kind: ConfigMapp", 1))
	id := w.awaitHold(check, "v1/ConfigMapp")
	w.hub.expect(check, "/status/clusters", "0/1")
	w.hub.awaitCondition(fleet, "Ready", "Unhealthy", "no cluster serves the kind v1/ConfigMapp")
	w.approveKinds(check, id)
	w.hub.awaitCondition(fleet, "Ready", "Healthy")
}
