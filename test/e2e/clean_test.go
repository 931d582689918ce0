package e2e

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
)

// reportOn writes the report on one Deployment. results has the policy's name and the result, and may add properties.
func (m *managed) reportOn(workload string, age time.Duration, results ...string) {
	m.w.Helper()
	for i, result := range results {
		results[i] = fmt.Sprintf("{source: kyverno, rule: rule, timestamp: {seconds: %d, nanos: 0}, %s}", time.Now().Add(-age).Unix(), result)
	}
	m.apply(fmt.Sprintf("{apiVersion: wgpolicyk8s.io/v1alpha2, kind: PolicyReport, metadata: {name: %s, namespace: $NS}, scope: {kind: Deployment, namespace: $NS, name: %[1]s}, results: [%s]}", workload, strings.Join(results, ", ")))
}

func deploymentRule(name, action string) string {
	return strings.Replace(podRule(name, action, pinnedRule), "kinds: [Pod]", "kinds: [Deployment]", 1)
}

func policyRef(name string) ref { return ref{"kyverno.io/v1", "ClusterPolicy", "", name} }

// enforcesWhenClean is a case of TestAfterARestart.
func enforcesWhenClean(w *world, restart interruption) {
	if os.Getenv("KYVERNO_BIN") != "" {
		w.Skip("it writes the reports itself")
	}
	const action = "/spec/validationFailureAction"
	k, repository := newKyverno(w, "*"), w.charts()
	k.define("wgpolicyk8s.io/v1alpha2", "PolicyReport", "Namespaced")
	k.audit()
	w.must(repository.PublishFiles("rules", "1.0.0", w.templates(deploymentRule("chart-clean", "{{ .Values.action }}"), deploymentRule("chart-dirty", "{{ .Values.action }}"))))
	spec := func(action string) string {
		return withDrift + "maxUpdate: 1\n" + refs("s") + "helmCharts:\n" + chart(repository.URL, "rules", "1.0.0", "values: 'action: "+action+"'")
	}
	commit := func(action, more string) {
		w.source("s", "", "a", deploymentRule("clean", action)+deploymentRule("dirty", action)+deploymentRule("silent", action)+deploymentRule("stale", action)+more)
	}
	commit("Audit", podCheck("predecessor", "Deny", pinnedCheck)+cm("dropped", "1"))
	p := w.profile("p", spec("Audit"))
	p.annotate(edictv1.EnforceWhenCleanAnnotation, "1h")
	p.ready()
	k.reportOn("web", 0, "policy: clean, result: pass", "policy: chart-clean, result: pass", "policy: dirty, result: fail", "policy: chart-dirty, result: fail")
	k.reportOn("old", 4*time.Hour, "policy: stale, result: pass")

	// All else of the commit goes on, but for the removal of what the waiting policies may replace.
	commit("Enforce", cm("added", "1")+deploymentRule("new", "Enforce"))
	p.set(spec("Enforce"))
	message := w.hub.awaitCondition(p.summary(k.managed), edictv1.ConditionReady, edictv1.ReasonAwaitingClean,
		"1 workload in the way: Deployment $NS/web", "there is no data: no report", "the data is stale", "ClusterPolicy chart-clean [", "it is clean, and enforces at")
	k.await(configMap("added"), "/data/v", "1")
	k.awaitAbsent(configMap("dropped"))
	k.expect(policyRef("new"), action, "Enforce")
	predecessor := ref{"policies.kyverno.io/v1", "ValidatingPolicy", "", "predecessor"}
	var since string
	w.eventually(func() error {
		if since = w.hub.get(p.summary(k.managed), "/status/awaited/0/cleanSince"); since == "" {
			return errors.New("the clock has not started")
		}
		return nil
	})

	restart(nil, nil)
	k.patch(policyRef("dirty"), "spec: {background: false}")
	k.await(policyRef("dirty"), "/spec/background", "")
	w.hub.expect(p.summary(k.managed), "/status/awaited/0/cleanSince", since)
	for _, name := range []string{"clean", "chart-clean", "dirty"} {
		k.expect(policyRef(name), action, "Audit")
	}
	p.annotate(edictv1.EnforceWhenCleanAnnotation, "2s")
	k.await(policyRef("clean"), action, "Enforce")
	k.await(policyRef("chart-clean"), action, "Enforce")
	p.await(edictv1.ReasonAwaitingClean)
	for _, name := range []string{"dirty", "chart-dirty", "silent", "stale"} {
		k.expect(policyRef(name), action, "Audit")
	}
	k.expect(predecessor, "/spec/validationActions/0", "Deny")

	// What enforced before a break-glass does so again at once.
	w.edict(0, "break-glass "+p.name+" -n $NS --cluster c --for 1h --audit --reason test")
	k.expect(policyRef("new"), action, "Audit")
	w.edict(0, "resume "+p.name+" -n $NS --reason test")
	k.await(policyRef("new"), action, "Enforce")
	k.expect(policyRef("silent"), action, "Audit")

	w.edict(0, "approve "+p.name+" -n $NS --reason unused "+regexp.MustCompile(`silent \[(\w+)\]`).FindStringSubmatch(message)[1])
	k.await(policyRef("silent"), action, "Enforce")
	k.reportOn("old", -time.Hour, "policy: stale, result: pass")
	k.reportOn("web", -time.Hour, "policy: dirty, result: pass", "policy: chart-dirty, result: pass")
	p.ready()
	k.expect(policyRef("chart-dirty"), action, "Enforce")
	k.expectAbsent(predecessor)
	w.hub.expect(p.summary(k.managed), "/status/awaited", "")
}

func TestListingPoliciesAndExceptions(t *testing.T) {
	pushOnly(t, "the commands connect to each cluster")
	t.Parallel()
	w := newWorld(t)
	k := withWorkloads(w)
	k.define("wgpolicyk8s.io/v1alpha2", "PolicyReport", "Namespaced")
	ending := strings.Replace(sparing("used", "pinned", "shop"), "namespace: $NS}", `namespace: $NS, annotations: {edict.dev/expires: "2099-01-31"}}`, 1)
	w.source("s", "", "a", podRule("pinned", "Enforce", pinnedRule)+podRule("unreported", "Audit", pinnedRule)+ending+sparing("idle", "pinned", "tools")+sparing("unknown", "unreported", "shop"))
	w.profile("p", refs("s")).ready()
	k.apply(sparing("stray", "mistyped", "shop") + celException("cel", "$NS") + podCheck("by-hand", "Audit", pinnedCheck))
	for _, pod := range []string{"db-0", "db-1"} {
		k.apply("{apiVersion: wgpolicyk8s.io/v1alpha2, kind: PolicyReport, metadata: {name: " + pod + ", namespace: shop}, scope: {kind: Pod, namespace: shop, name: " + pod +
			"}, results: [{source: kyverno, policy: pinned, rule: rule, result: skip, properties: {exceptions: used}}]}")
	}
	rows := func(text string) string { return regexp.MustCompile(` {2,}`).ReplaceAllString(text, " | ") }
	w.must(w.contains(rows(w.edict(3, "exceptions -n $NS -o wide")),
		"$NS/used | kyverno.io | $NS/c | $NS-p | pinned (rule) for Pod in shop | 1: StatefulSet shop/db | 2099-01-31T00:00:00Z | InUse\n",
		"for Pod in tools | 0 | never | Unused", "| ? | never | Unknown: no report covers the existing objects for unreported",
		"| none | mistyped (rule) for Pod in shop | 0 | never | NoEffect: the cluster has no such policy", "policies.kyverno.io | $NS/c | none | names for object.metadata.name == 'spared'"))

	// Another cluster lacks the policies, and a third does not answer.
	w.profile("p", refs("s")).patch("spec: {clusterSelector: {matchExpressions: [{key: other, operator: DoesNotExist}]}}")
	k.chart.patch("spec: {clusterSelector: {matchExpressions: [{key: other, operator: DoesNotExist}]}}")
	w.register("bare", 1, "other=yes")
	w.register("down", 1, "other=yes").proxy.Refuse()
	w.must(w.contains(rows(w.edict(3, "policies -n $NS")),
		"pinned | Kyverno | ClusterPolicy | $NS-p | absent in $NS/bare; Enforce in $NS/c | alike", "by-hand | Kyverno | ValidatingPolicy | none |", "Unknown in $NS/down"))
	w.edict(0, "policies --cluster $NS/c -o json", `"action": "Enforce"`, `"deprecated": true`)
}
