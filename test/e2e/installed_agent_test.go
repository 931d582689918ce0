package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/edict/edict/agent"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
)

const rbacAPI = "rbac.authorization.k8s.io/v1"

func (w *world) inboxes() []edictv1.AgentReport {
	w.Helper()
	var list edictv1.AgentReportList
	w.must(w.hub.Client.List(w.Context(), &list, client.InNamespace(w.ns)))
	return list.Items
}

func (m *managed) orders() agent.Orders {
	m.w.Helper()
	var secret corev1.Secret
	m.w.must(m.Client.Get(m.w.Context(), client.ObjectKey{Namespace: m.agentNamespace(), Name: agent.OrdersSecret}, &secret))
	orders, err := agent.UnpackOrders(secret.Data[agent.OrdersKey])
	m.w.must(err)
	return orders
}

// countObjects is a HealthCheck whose message is the number of objects that its selectors find.
func countObjects(selectors string) string {
	return "resourceSelectors: [" + selectors + `]
evaluateHealth: "function evaluate() return {resources = {{status = 'Healthy', message = 'found ' .. #resources}}} end"`
}

func TestAgentHasOnlyTheRightsThatItsSelectorsNeed(t *testing.T) {
	pushOnly(t, "its agent has no other place")
	t.Parallel()
	w := newWorld(t)
	m := w.register("one", 0)
	m.grade("a", "x")
	m.grade("b", "x")
	m.moveAgent(collecting)
	m.startAgent()
	name := m.agentNamespace()
	role, clusterRole := ref{rbacAPI, "Role", "$NS", name}, ref{rbacAPI, "ClusterRole", "", name}
	m.expect(ref{rbacAPI, "Role", name, name}, "/rules", `[`+
		`{"apiGroups":[""],"resourceNames":["orders"],"resources":["secrets"],"verbs":["list","watch"]},`+
		`{"apiGroups":[""],"resourceNames":["report"],"resources":["secrets"],"verbs":["patch"]}]`)
	m.expectAbsent(clusterRole)

	const maps = `{group: "", version: v1, kind: ConfigMap, namespace: $NS, name: `
	check := w.checkHealth("count", countObjects(maps+"a}"))
	w.hub.await(m.reportOf(check), "/spec/resourceStatuses/0/message", "found 1")
	m.expect(role, "/rules", `[{"apiGroups":[""],"resourceNames":["a"],"resources":["configmaps"],"verbs":["list","watch"]}]`)

	// Two names share one watch, which needs both.
	w.libObject("HealthCheck", "count", countObjects(maps+"a}, "+maps+"b}"))
	w.hub.await(m.reportOf(check), "/spec/resourceStatuses/0/message", "found 2")
	m.expect(role, "/rules", `[{"apiGroups":[""],"resources":["configmaps"],"verbs":["list","watch"]}]`)
	m.expectAbsent(clusterRole)

	w.libObject("HealthCheck", "count", countObjects(`{group: "", version: v1, kind: Namespace, name: $NS}`))
	w.hub.await(m.reportOf(check), "/spec/resourceStatuses/0/message", "found 1")
	m.expect(clusterRole, "/rules", `[{"apiGroups":[""],"resourceNames":["$NS"],"resources":["namespaces"],"verbs":["list","watch"]}]`)
	m.awaitAbsent(role)
	w.hub.delete(check)
	m.awaitAbsent(clusterRole)
	m.awaitAbsent(ref{rbacAPI, "ClusterRoleBinding", "", name})
}

func TestEveryPartOfAnAgentIsRestored(t *testing.T) {
	pushOnly(t, "its agent has no other place")
	t.Parallel()
	w := newWorld(t)
	m := w.register("one", 1)
	m.grade("app", "Healthy")
	check := w.checkHealth("count", countObjects(`{group: "", version: v1, kind: Namespace, name: $NS}, {group: "", version: v1, kind: ConfigMap, namespace: $NS}`))
	w.hub.await(m.reportOf(check), "/spec/resourceStatuses/0/message", "found 2")
	m.moveAgent(collecting)
	name, deployment := m.agentNamespace(), m.agentDeployment()
	account := ref{"v1", "ServiceAccount", name, "edict-agent"}
	for _, part := range []ref{
		deployment, account, {"v1", "Secret", name, "orders"}, {"v1", "Secret", name, "report"},
		{rbacAPI, "Role", name, name}, {rbacAPI, "RoleBinding", "$NS", name}, {rbacAPI, "ClusterRole", "", name}, {rbacAPI, "ClusterRoleBinding", "", name},
		{"v1", "Namespace", "", name},
	} {
		old := m.uid(part)
		m.delete(part)
		w.eventually(func() error {
			uid, err := m.field(part, "/metadata/uid")
			if uid == old {
				return fmt.Errorf("%s %s is still the old one", part.kind, part.name)
			}
			return err
		})
	}
	m.await(deployment, "/spec/replicas", "1")
	m.await(deployment, "/spec/template/metadata/annotations/edict.dev~1service-account-uid", m.uid(account))

	m.patch(deployment, "[{op: add, path: /spec/template/spec/containers/0/command, value: [sleep]}, {op: replace, path: /spec/replicas, value: 0}]")
	m.await(deployment, "/spec/template/spec/containers/0/command", "")
	m.expect(deployment, "/spec/replicas", "1")
	m.patch(account, "imagePullSecrets: [{name: mine}]")
	m.patch(ref{rbacAPI, "ClusterRole", "", name}, "[{op: add, path: /rules/-, value: {apiGroups: [''], resources: [secrets], verbs: [get]}}]")
	m.await(ref{rbacAPI, "ClusterRole", "", name}, "/rules/1", "")

	m.startAgent()
	m.grade("more", "Healthy")
	w.hub.await(m.reportOf(check), "/spec/resourceStatuses/0/message", "found 3")
	m.expect(account, "/imagePullSecrets/0/name", "mine")

	// The Pod must be admitted where the strictest standard holds.
	m.patch(ref{"v1", "Namespace", "", name}, "metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}")
	m.apply(fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {namespace: %s, name: trial}, spec: %s}", name, m.get(deployment, "/spec/template/spec")))
}

func TestSendingAgentCanWriteOnlyItsOwnReport(t *testing.T) {
	pushOnly(t, "its agent has no other place")
	t.Parallel()
	w := newWorld(t)
	one, other := w.register("one", 0), w.register("other", 1)
	one.moveAgent(sending)
	other.moveAgent(sending)
	own, foreign := one.orders().Hub, other.orders().Hub
	if lifetime := own.Token.Expires.Sub(own.Token.Issued); lifetime < 9*time.Minute || lifetime > 15*time.Minute {
		t.Errorf("the token lasts %s, want the API server's least of 10m", lifetime)
	}
	config := &rest.Config{Host: own.Server, BearerToken: own.Token.Value, TLSClientConfig: rest.TLSClientConfig{CAData: []byte(own.CA)}}
	as, err := client.New(config, client.Options{Scheme: w.hub.Client.Scheme(), Mapper: w.hub.Client.RESTMapper()})
	w.must(err)
	inbox := func(name string) ref { return ref{"edict.dev/v1alpha1", "AgentReport", "$NS", name} }
	send := func(name string) error {
		patch := fmt.Sprintf(`{"status": {"verdicts": "bm90IGd6aXA=", "renewTime": %q}}`, time.Now().UTC().Format("2006-01-02T15:04:05.000000Z"))
		return as.Status().Patch(t.Context(), w.hub.stub(inbox(name)), client.RawPatch(types.MergePatchType, []byte(patch)))
	}
	w.eventually(func() error { return send(own.Name) })
	for what, err := range map[string]error{
		"write another's report":  send(foreign.Name),
		"edit its own metadata":   as.Patch(t.Context(), w.hub.stub(inbox(own.Name)), client.RawPatch(types.MergePatchType, []byte("{}"))),
		"list reports":            as.List(t.Context(), &edictv1.AgentReportList{}, client.InNamespace(w.ns)),
		"read a kubeconfig":       as.Get(t.Context(), client.ObjectKey{Namespace: w.ns, Name: "one-sveltos-kubeconfig"}, &corev1.Secret{}),
		"label its cluster":       as.Patch(t.Context(), w.hub.stub(one.ref()), client.RawPatch(types.MergePatchType, []byte("{}"))),
		"make a ClassifierReport": as.Create(t.Context(), w.hub.stub(ref{libAPI, "ClassifierReport", "$NS", "made-up"})),
	} {
		if !apierrors.IsForbidden(err) {
			t.Errorf("%s: %v, want a refusal", what, err)
		}
	}
	w.hub.awaitCondition(one.ref(), "AgentReporting", "Silent", "cannot use the report in AgentReport", "not gzip")

	one.startAgent()
	w.eventually(func() error {
		if one.orders().Hub.Token.Value == own.Token.Value {
			return fmt.Errorf("the token of %s has not been renewed", own.Token.Issued)
		}
		return nil
	})
	// Deleting the account ends every token so far, so the agent must take up a new one.
	one.grade("app", "Healthy")
	w.hub.delete(ref{"v1", "ServiceAccount", "$NS", own.Name})
	w.hub.delete(inbox(own.Name))
	w.hub.await(one.reportOf(w.checkHealth("maps", gradeConfigMaps)), "/spec/resourceStatuses/0/healthStatus", "Healthy")
	w.hub.await(ref{"v1", "ServiceAccount", "$NS", own.Name}, "/metadata/ownerReferences/0/name", "one")
	if strings.Contains(hubLog(), own.Token.Value) {
		t.Error("the hub logged the token")
	}

	w.hub.delete(one.ref())
	w.hub.awaitAbsent(ref{"v1", "ServiceAccount", "$NS", own.Name})
	w.hub.awaitAbsent(inbox(own.Name))
	w.hub.expect(inbox(foreign.Name), "/metadata/ownerReferences/0/name", "other")
}

func TestAgentInAFormerClusterLosesItsToken(t *testing.T) {
	pushOnly(t, "its agent has no other place")
	t.Parallel()
	w := newWorld(t)
	m := w.register("one", 0)
	m.moveAgent(sending)
	former, deployment := m.orders().Hub, m.agentDeployment()
	moved := w.register("one", 1)
	w.hub.awaitAbsent(ref{"v1", "ServiceAccount", "$NS", former.Name})
	moved.await(deployment, "/spec/replicas", "1")
	if now := moved.orders().Hub; now.Name == former.Name || now.Token.Account == former.Token.Account {
		t.Errorf("both clusters' agents report as %s", now.Name)
	}
}

func TestRightThatCannotBeGrantedHoldsUpNoOther(t *testing.T) {
	pushOnly(t, "its agent has no other place")
	t.Parallel()
	w := newWorld(t)
	m := w.register("one", 1)
	m.grade("app", "Healthy")
	m.moveAgent(collecting)
	m.startAgent()
	m.proxy.Intercept(func(reply http.ResponseWriter, request *http.Request) bool {
		refuse := request.Method == http.MethodPost && strings.HasSuffix(request.URL.Path, "/clusterroles")
		if refuse {
			http.Error(reply, "not held", http.StatusForbidden)
		}
		return refuse
	})
	nodes := w.checkHealth("nodes", countObjects(`{group: "", version: v1, kind: Node}`))
	w.hub.awaitCondition(m.ref(), "AgentInstalled", "Failed", "cannot keep ClusterRole edict-agent-", "not held")
	w.hub.awaitCondition(nodes, "Ready", "Failed", "cannot watch Node")
	w.hub.await(m.reportOf(w.checkHealth("maps", gradeConfigMaps)), "/spec/resourceStatuses/0/healthStatus", "Healthy")
	m.proxy.Intercept(nil)
	w.hub.await(m.reportOf(nodes), "/spec/resourceStatuses/0/message", "found 0")
}

func TestHubDoesNotFightOverAnAgent(t *testing.T) {
	pushOnly(t, "its agent has no other place")
	t.Parallel()
	w := newWorld(t)
	m := w.register("one", 0)
	m.moveAgent(collecting)
	deployment := m.agentDeployment()
	w.eventually(func() error {
		m.patch(deployment, "spec: {replicas: 0}")
		return w.contains(w.hub.get(m.ref(), "/status/conditions"), "cannot keep Deployment", "keeps changing it")
	})
}

func TestAgentIsLeftAloneWhileItsClusterIsPausedDownOrMistyped(t *testing.T) {
	pushOnly(t, "its agent has no other place")
	t.Parallel()
	w := newWorld(t)
	m := w.register("one", 0)
	m.grade("app", "Degraded")
	report := m.reportOf(w.checkHealth("maps", gradeConfigMaps))
	m.moveAgent(collecting)
	deployment := m.agentDeployment()

	w.hub.patch(m.ref(), "metadata: {annotations: {edict.dev/agent: incluster}}")
	w.hub.awaitCondition(m.ref(), "AgentInstalled", "InvalidInput", `edict.dev/agent is "incluster"; use in-hub or in-cluster`)
	m.grade("app", "Healthy")
	w.hub.await(report, "/spec/resourceStatuses/0/healthStatus", "Healthy")

	m.proxy.Reset()
	w.hub.patch(m.ref(), "{metadata: {annotations: {edict.dev/agent: in-hub}}, spec: {paused: true}}")
	w.hub.awaitCondition(m.ref(), "AgentInstalled", "Paused")
	m.expectWrites(0)

	m.proxy.Refuse()
	w.hub.await(m.ref(), "/status/connectionStatus", "Down")
	w.hub.patch(m.ref(), "spec: {paused: false}")
	w.hub.awaitCondition(m.ref(), "AgentInstalled", "Unreachable")
	m.expect(deployment, "/spec/replicas", "1")
	m.proxy.Heal()
	m.awaitAbsent(deployment)
	w.hub.await(m.ref(), "/status/agent", "")
}

func TestHubFlagsInstallUpgradeAndRemoveTheFleetsAgents(t *testing.T) {
	pushOnly(t, "its agent has no other place")
	w := newWorld(t)
	m, exempt := w.register("one", 0), w.register("exempt", 1)
	exempt.moveAgent(inHub)
	m.grade("app", "Degraded")
	report := m.reportOf(w.checkHealth("maps", gradeConfigMaps))
	restart := func(flags ...string) {
		killHub(t)
		m.proxy.Reset()
		startHub(t, flags...)
	}
	fleet := []string{"--agent=in-cluster", "--agent-report-mode=" + string(sending), "--agent-token-renewal=1h"}
	restart(fleet...)
	w.hub.awaitCondition(m.ref(), "AgentInstalled", "Provisioned", agentImage)
	deployment := m.agentDeployment()
	m.startAgent()
	exempt.expectWrites(0)

	// After a restart only what the flags changed is written.
	restart(append(fleet, "--agent-image=registry.example.com/edict:2")...)
	w.hub.awaitCondition(m.ref(), "AgentInstalled", "Provisioned", "edict:2")
	m.expect(deployment, "/spec/template/spec/containers/0/image", "registry.example.com/edict:2")
	m.grade("app", "Healthy")
	w.hub.await(report, "/spec/resourceStatuses/0/healthStatus", "Healthy")
	m.expectWrites(1)

	w.eventually(func() error {
		m.proxy.Reset()
		if m.idle(4); len(m.work()) > 0 {
			return fmt.Errorf("heartbeats cost the cluster requests: %v", m.work())
		}
		return nil
	})

	// With no heartbeat or timer to come, only a watch can bring the Deployment back.
	restart(append(fleet, "--agent-heartbeat=1h")...)
	w.hub.awaitCondition(m.ref(), "AgentInstalled", "Provisioned", agentImage)
	m.idle(1)
	m.delete(deployment)
	m.await(deployment, "/spec/replicas", "1")

	restart()
	m.awaitAbsent(deployment)
	w.hub.await(m.ref(), "/status/agent", "")
}
