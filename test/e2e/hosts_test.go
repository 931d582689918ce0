package e2e

import (
	"encoding/base64"
	"errors"
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"

	"github.com/edict/edict/test/sandbox"
)

const agentImage = "registry.example.com/edict:1"

// host is where an agent runs: in the hub, or in its cluster with that report mode.
type host string

const (
	inHub      host = "in-hub"
	collecting host = "CollectFromManagementCluster"
	sending    host = "AgentSendReportsNoGateway"
)

// moveAgent chooses a host, and waits until the hub has installed or removed the agent. It starts none.
func (m *managed) moveAgent(to host) {
	m.w.Helper()
	if to == inHub {
		m.w.hub.patch(m.ref(), "metadata: {annotations: {edict.dev/agent: in-hub}}")
		m.w.hub.await(m.ref(), "/status/agent", "")
		return
	}
	m.w.hub.patch(m.ref(), fmt.Sprintf("metadata: {annotations: {edict.dev/agent: in-cluster, edict.dev/report-mode: %s}}", to))
	m.w.hub.await(m.ref(), "/status/agent/reportMode", string(to))
	m.w.hub.awaitCondition(m.ref(), "AgentInstalled", "Provisioned")
}

func (m *managed) agentNamespace() string {
	m.w.Helper()
	return m.w.hub.get(m.ref(), "/status/agent/namespace")
}

func (m *managed) agentDeployment() ref {
	return ref{"apps/v1", "Deployment", m.agentNamespace(), "edict-agent"}
}

// startAgent runs the installed Deployment, and waits until the hub has heard from it.
func (m *managed) startAgent() *sandbox.Agent {
	m.w.Helper()
	agent, err := m.StartAgent(m.w.Context(), suite.binary, m.agentNamespace())
	m.w.must(err)
	m.w.Cleanup(func() {
		if err := agent.Stop(); err != nil {
			m.w.Error(err)
		} else if m.w.Failed() {
			m.w.Logf("the agent's log:\n%s", agent.Log())
		}
	})
	m.w.hub.awaitCondition(m.ref(), "AgentReporting", "Reporting")
	return agent
}

// checkHealth has a HealthCheck evaluated on the test's clusters.
func (w *world) checkHealth(name, spec string) ref {
	w.Helper()
	w.libObject("ClusterHealthCheck", name, `
clusterSelector: {matchLabels: {test: $NS}}
livenessChecks: [{name: check, type: HealthCheck, livenessSourceRef: {name: $NS-`+name+`}}]
notifications: []`)
	return w.libObject("HealthCheck", name, spec)
}

// classify labels clusters with $NS-<name>=yes while a selector finds something.
func (w *world) classify(name, selector string) ref {
	w.Helper()
	return w.libObject("Classifier", name, fmt.Sprintf(`
classifierLabels: [{key: $NS-%s, value: "yes"}]
deployedResourceConstraint: {resourceSelectors: [{%s}]}`, name, selector))
}

func (m *managed) awaitLabel(name, want string) {
	m.w.Helper()
	m.w.hub.await(m.ref(), m.w.expand("/metadata/labels/$NS-"+name), want)
}

// awaitNoMatch tells a verdict of "no" from none at all.
func (m *managed) awaitNoMatch(classifier ref) {
	m.w.Helper()
	m.w.hub.await(m.reportOf(classifier), "/spec/evaluation/resultGeneration", "1")
	m.w.hub.await(m.reportOf(classifier), "/spec/match", "false")
}

const gradedGold = `group: "", version: v1, kind: ConfigMap, namespace: $NS, name: tier,
  evaluate: "function evaluate()\n return {matching = obj.data.grade:lower() == 'gold'} end"`

// TestEveryHost is not parallel, since a Classifier reaches every cluster.
func TestEveryHost(t *testing.T) {
	pushOnly(t, "its agent has no other place")
	for _, at := range []host{inHub, collecting, sending} {
		t.Run(string(at), func(t *testing.T) {
			t.Parallel()
			m := newWorld(t).register("one", 0)
			if m.moveAgent(at); at != inHub {
				m.startAgent()
			}
			classifiesByScript(m)
			classifiesByVersion(m)
			findsLaterKinds(m)
			gradesHealth(m)
			reportsEvents(m)
			seesNoAgent(m)
			for _, request := range m.proxy.Requests() {
				if at == inHub && request.IsWrite() || at != inHub && request.Path == m.w.expand("/api/v1/namespaces/$NS/configmaps") {
					t.Errorf("the hub did the other host's work: %s", request)
				}
			}
		})
	}
}

func classifiesByScript(m *managed) {
	// The namespace comes after the selector that names it.
	gold := m.w.classify("gold", gradedGold)
	m.awaitNoMatch(gold)
	m.grade("tier", "Gold")
	m.awaitLabel("gold", "yes")

	m.patch(configMap("tier"), "data: {grade: null}")
	m.w.hub.awaitCondition(gold, "Ready", "Failed", "evaluate: line 2")
	m.w.eventually(func() error {
		return m.w.contains(m.w.hub.get(m.reportOf(gold), "/spec/evaluation/failure"), "line 2", "ConfigMap $NS/tier")
	})
	m.w.hub.expect(m.ref(), m.w.expand("/metadata/labels/$NS-gold"), "yes")

	m.delete(configMap("tier"))
	m.awaitLabel("gold", "")
	m.w.hub.delete(gold)
	m.w.hub.awaitAbsent(m.reportOf(gold))
}

func classifiesByVersion(m *managed) {
	setVersion := m.fakeVersion("v1.30.4-eks-a1")
	recent := m.w.libObject("Classifier", "recent", `
classifierLabels: [{key: $NS-recent, value: "yes"}]
kubernetesVersionConstraints: [{comparison: GreaterThanOrEqualTo, version: 1.31.0}]`)
	m.awaitNoMatch(recent)
	setVersion("v1.31.0-eks-b2")
	m.awaitLabel("recent", "yes")
	m.w.hub.delete(recent)
}

func findsLaterKinds(m *managed) {
	widgets := m.w.classify("widgets", "group: $NS.example.com, version: v1, kind: Widget")
	m.awaitNoMatch(widgets)
	// The second CRD has another plural, and so needs another right.
	for _, plural := range []string{"widgets", "gadgets"} {
		crd := ref{"apiextensions.k8s.io/v1", "CustomResourceDefinition", "", plural + ".$NS.example.com"}
		m.apply(fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %s}
spec:
  group: $NS.example.com
  scope: Cluster
  names: {kind: Widget, plural: %s}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]`, crd.name, plural))
		m.w.eventually(func() error { return m.createWidget(plural) })
		m.awaitLabel("widgets", "yes")
		m.delete(crd)
		m.awaitAbsent(crd)
		m.awaitLabel("widgets", "")
	}
	m.w.hub.delete(widgets)
}

// createWidget names the resource itself, as the test's client remembers the kind's first plural.
func (m *managed) createWidget(plural string) error {
	widget := m.stub(ref{"$NS.example.com/v1", "Widget", "", "w"})
	_, err := dynamic.NewForConfigOrDie(m.Config).Resource(widget.GroupVersionKind().GroupVersion().WithResource(plural)).
		Create(m.w.Context(), widget, metav1.CreateOptions{})
	return err
}

func gradesHealth(m *managed) {
	m.grade("app", "Degraded")
	report := m.reportOf(m.w.checkHealth("maps", gradeConfigMaps))
	m.w.hub.await(report, "/spec/resourceStatuses/0/message", "it says Degraded")
	m.grade("app", "Healthy")
	m.w.hub.await(report, "/spec/resourceStatuses/0/healthStatus", "Healthy")
	m.w.hub.delete(report)
	m.w.hub.await(report, "/spec/resourceStatuses/0/objectRef/name", "app")
}

func reportsEvents(m *managed) {
	source := m.w.libObject("EventSource", "gold", "collectResources: true\nresourceSelectors: [{"+gradedGold+"}]")
	trigger := m.w.libObject("EventTrigger", "gold", "sourceClusterSelector: {matchLabels: {test: $NS}}\neventSourceName: $NS-gold")
	report := m.reportOf(ref{kind: "Event", name: source.name})
	m.w.hub.await(report, "/spec/evaluation/resultGeneration", "1")
	m.w.hub.expect(report, "/spec/matchingResources", "")
	// The second grade changes the collected object alone.
	for _, grade := range []string{"Gold", "GOLD"} {
		m.grade("tier", grade)
		m.w.eventually(func() error {
			collected, err := base64.StdEncoding.DecodeString(m.w.hub.get(report, "/spec/resources"))
			return errors.Join(err, m.w.contains(string(collected), `"data":{"grade":"`+grade+`"}`))
		})
		m.w.hub.expect(report, "/spec/matchingResources", `[{"apiVersion":"v1","kind":"ConfigMap","name":"tier","namespace":"$NS"}]`)
	}
	m.delete(configMap("tier"))
	m.w.hub.await(report, "/spec/matchingResources", "")
	m.w.hub.delete(trigger)
	m.w.hub.awaitAbsent(report)
}

func seesNoAgent(m *managed) {
	m.awaitNoMatch(m.w.classify("agent", "group: apps, version: v1, kind: Deployment, name: edict-agent"))
}

// TestAgentMovesAndFallsSilentWithoutChangingALabel is not parallel either.
func TestAgentMovesAndFallsSilentWithoutChangingALabel(t *testing.T) {
	pushOnly(t, "its agent has no other place")
	w := newWorld(t)
	m := w.register("one", 1)
	m.grade("tier", "Gold")
	trail := m.labelTrail(w.expand("$NS-gold"))
	gold := w.classify("gold", gradedGold)
	trail.next(w.expand("$NS-gold=yes"))

	m.moveAgent(collecting)
	deployment, agent := m.agentDeployment(), m.startAgent()
	m.moveAgent(sending)
	m.awaitAbsent(ref{"v1", "Secret", deployment.namespace, "report"})
	m.grade("tier", "Tin")
	trail.next("")
	m.grade("tier", "Gold")
	trail.next(w.expand("$NS-gold=yes"))

	agent.Kill()
	m.grade("tier", "Tin")
	w.hub.awaitCondition(m.ref(), "AgentReporting", "Silent", "has not reported since", deployment.namespace)
	w.hub.awaitCondition(gold, "Ready", "Failed", "cluster $NS/one: the agent is silent")
	if w.hub.get(m.ref(), "/status/agentLastReportTime") == "" {
		t.Error("status does not say when the agent was last heard")
	}
	m.grade("tier", "Gold")
	m.startAgent()
	w.hub.awaitCondition(gold, "Ready", "Evaluated")

	m.moveAgent(inHub)
	m.awaitAbsent(ref{"v1", "Namespace", "", deployment.namespace})
	m.expectAbsent(ref{rbacAPI, "RoleBinding", "$NS", deployment.namespace})
	if left := w.inboxes(); len(left) > 0 {
		t.Errorf("left on the hub: %v", left)
	}
	w.hub.expect(m.ref(), "/status/conditions/1", "")
	// The trail is in order, so a flap during any move would come before these two.
	w.hub.patch(gold, "spec: {classifierLabels: [{key: $NS-gold, value: still}]}")
	trail.next(w.expand("$NS-gold=still"))
	m.grade("tier", "Tin")
	trail.next("")
}
