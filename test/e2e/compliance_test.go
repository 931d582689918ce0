package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

const turnedOff = "compliance is turned off for this cluster"

func (m *managed) complianceReport() ref {
	return ref{"edict.dev/v1alpha1", "ComplianceReport", m.w.ns, m.name}
}

// audit turns compliance on, and waits until the hub has looked for reports.
func (m *managed) audit() {
	m.w.Helper()
	m.awaitCompliance("/message", turnedOff)
	m.w.hub.patch(m.ref(), `metadata: {annotations: {edict.dev/compliance: "true"}}`)
	m.w.eventually(func() error {
		if m.w.hub.get(m.complianceReport(), "/status/message") == turnedOff {
			return errors.New(turnedOff)
		}
		return nil
	})
}

// awaitCompliance takes pairs of a pointer into the report's status, and its value.
func (m *managed) awaitCompliance(pairs ...string) {
	m.w.Helper()
	m.w.eventually(func() (err error) {
		for i := 0; i < len(pairs); i += 2 {
			err = errors.Join(err, m.w.hub.check(m.complianceReport(), "/status"+pairs[i], pairs[i+1]))
		}
		return err
	})
}

// define installs a kind that accepts anything.
func (s server) define(apiVersion, kind, scope string) ref {
	s.w.Helper()
	group, version, _ := strings.Cut(apiVersion, "/")
	plural := strings.Replace(strings.ToLower(kind)+"s", "policys", "policies", 1)
	definition := ref{"apiextensions.k8s.io/v1", "CustomResourceDefinition", "", plural + "." + group}
	s.apply(fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %s}
spec:
  group: %s
  scope: %s
  names: {kind: %s, plural: %s}
  versions: [{name: %s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]`,
		definition.name, group, scope, kind, plural, version))
	return definition
}

func policyReport(apiVersion, kind, workload, result string) string {
	return fmt.Sprintf(`---
apiVersion: %s
kind: %s
metadata: {name: %s, namespace: $NS}
scope: {kind: Deployment, namespace: $NS, name: %[3]s}
results: [{source: kyverno, policy: no-latest-tag, rule: tag, severity: high, result: %s, message: "=pin \e[2Jthe image"}]
`, apiVersion, kind, workload, result)
}

func showsCompliance(w *world) {
	w.edict(3, "compliance --cluster $NS/local", "NeedsOwner/all   -          30\n", "no-latest-tag    high       1\n")
	w.edict(1, "compliance -n $NS no-latest", `no policy "no-latest"`, "no-latest-tag")
	const rows = `cluster_namespace,cluster,cluster_state,source,policy,severity,result,count,kind,namespace,name,rule,message
$NS,local,Violating,gatekeeper,NeedsOwner/all,,fail,1,Namespace,,shop,,no owner
$NS,local,Violating,gatekeeper,NeedsOwner/all,,omitted,29,,,,,"counted, and not listed"
$NS,local,Violating,kyverno,no-latest-tag,high,fail,1,Deployment,$NS,api,tag,'=pin [2Jthe image
`
	w.edict(3, "compliance --cluster $NS/local --workloads -o csv", rows)
	w.edict(3, "compliance --cluster $NS/local --workloads -o csv --live", rows)
}

// TestComplianceOnEveryHost manages the hub's own API server, where no other test defines reports or constraints.
func TestComplianceOnEveryHost(t *testing.T) {
	pushOnly(t, "it installs agents")
	t.Parallel()
	const wg, open, gatekeeper = "wgpolicyk8s.io/v1alpha2", "openreports.io/v1alpha1", "constraints.gatekeeper.sh/v1beta1"
	w := newWorld(t)
	local, collected, sent := w.registerOn(suite.fleet.Hub, "local"), w.registerOn(suite.fleet.Hub, "collected"), w.registerOn(suite.fleet.Hub, "sent")
	local.audit()
	collected.audit()
	sent.audit()
	all := func(pairs ...string) {
		t.Helper()
		for _, m := range []*managed{local, collected, sent} {
			m.awaitCompliance(pairs...)
		}
	}
	collected.moveAgent(collecting)
	sent.moveAgent(sending)
	collected.startAgent()
	agent := sent.startAgent()
	const noKinds = "the cluster serves no policy reports and no Gatekeeper constraints"
	all("/state", "NoData", "/message", noKinds)
	w.edict(3, "compliance -n $NS -o csv", "$NS,local,NoData,,,,,,,,,,"+noKinds)

	kinds := []ref{local.define(wg, "PolicyReport", "Namespaced"), local.define(open, "Report", "Namespaced"), local.define(gatekeeper, "NeedsOwner", "Cluster")}
	all("/state", "NoData", "/message", "no policy engine has reported a result yet", "/totals", "")
	local.apply(policyReport(wg, "PolicyReport", "web", "pass"))
	all("/state", "Compliant", "/totals/pass", "1", "/message", "")
	w.edict(0, "compliance --cluster $NS/local -o json", `"state": "Compliant"`)

	local.apply(policyReport(open, "Report", "api", "fail") + `---
apiVersion: ` + gatekeeper + `
kind: NeedsOwner
metadata: {name: all}
status: {auditTimestamp: "2030-01-01T00:00:00Z", totalViolations: 30, violations: [{kind: Namespace, name: shop, message: no owner}]}`)
	all("/state", "Violating", "/totals/fail", "31",
		"/policies/0/name", "NeedsOwner/all", "/policies/0/omittedViolations", "29", "/policies/1/pass", "1", "/policies/1/violations/0/name", "api")

	showsCompliance(w)

	unwritten := w.hub.remember(local.complianceReport())
	local.proxy.Reset()
	if local.idle(2); len(local.work()) > 0 {
		t.Errorf("idle, yet %v", local.work())
	}
	local.restartThrottling("/customresourcedefinitions", "/policyreports")
	unwritten()

	kinds = append(kinds, showsEvidence(local, all))

	// What cannot be read is not green, and keeps its last results.
	agent.Kill()
	local.proxy.Refuse()
	local.awaitCompliance("/state", "Stale", "/totals/fail", "89")
	sent.awaitCompliance("/state", "Stale", "/totals/fail", "89")
	w.edict(3, "compliance -n $NS no-latest-tag --cluster sent", "Stale", "sent (stale)", "Deployment/api")
	local.proxy.Heal()
	local.awaitCompliance("/state", "Violating")

	w.hub.patch(local.ref(), `metadata: {annotations: {edict.dev/compliance: "false"}}`)
	local.awaitCompliance("/state", "NoData", "/message", turnedOff, "/policies", "")
	w.hub.delete(local.ref())
	w.hub.awaitAbsent(local.complianceReport())

	for _, kind := range kinds {
		local.delete(kind)
	}
	collected.awaitCompliance("/state", "NoData", "/message", noKinds)
	for _, kind := range kinds {
		local.awaitAbsent(kind)
	}
}
