package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/test/sandbox"
)

// kyverno is a cluster with Kyverno's chart, and its engine: the real one if KYVERNO_BIN is set.
type kyverno struct {
	*managed
	chart  profile
	engine *sandbox.Engine
	cel    bool
}

// newKyverno takes a cluster of its own, as an engine judges all that is in one.
func newKyverno(w *world, exceptionNamespace string) *kyverno {
	w.Helper()
	return newKyvernoWith(w, exceptionNamespace, "values: ''")
}

// registerOwn adds a cluster that no other test shares.
func (w *world) registerOwn(name string) *managed {
	w.Helper()
	fleet, err := sandbox.Start(w.Context(), sandbox.Options{})
	w.must(err)
	w.Cleanup(fleet.Stop)
	return w.registerOn(fleet.Hub, name)
}

func newKyvernoWith(w *world, exceptionNamespace, values string) *kyverno {
	w.Helper()
	repository := w.charts()
	published, err := repository.PublishKyverno(w.Context())
	w.must(err)
	k := &kyverno{managed: w.registerOwn("c"), cel: published.ServesCELPolicies}
	k.chart = w.profile("chart", "helmCharts:\n"+chart(repository.URL, "kyverno", published.Version, "options: {disableHooks: true}, "+values))
	k.chart.ready()
	k.start(exceptionNamespace)
	return k
}

func (k *kyverno) start(exceptionNamespace string) {
	k.w.Helper()
	if k.engine != nil {
		k.engine.Kill()
	}
	var err error
	k.engine, err = k.StartKyverno(k.w.Context(), k.w.ns, exceptionNamespace)
	k.w.must(err)
}

// clusterPolicy refuses the probes for which its condition holds.
func clusterPolicy(name, key, value string) string {
	return fmt.Sprintf(`---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: %s}
spec:
  validationFailureAction: Enforce
  background: false
  rules:
  - name: names
    match: {any: [{resources: {kinds: [Secret], selector: {matchLabels: {probed: "yes"}}}}]}
    validate: {message: not this one, deny: {conditions: {all: [{key: %q, operator: Equals, value: %q}]}}}
`, name, key, value)
}

const requestedName = "{{ request.object.metadata.name }}"

func validatingPolicy(name, expression string) string {
	return fmt.Sprintf(`---
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata: {name: %s}
spec:
  validationActions: [Deny]
  matchConstraints:
    objectSelector: {matchLabels: {probed: "yes"}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [secrets]}]
  validations: [{expression: %q, message: not this one}]
`, name, expression)
}

func exception(name, namespace string) string {
	return fmt.Sprintf(`---
{apiVersion: kyverno.io/v2, kind: PolicyException, metadata: {name: %s, namespace: %s},
  spec: {exceptions: [{policyName: names, ruleNames: [names]}], match: {any: [{resources: {kinds: [Secret], names: [spared]}}]}}}
`, name, namespace)
}

func celException(name, namespace string) string {
	return fmt.Sprintf(`---
{apiVersion: policies.kyverno.io/v1, kind: PolicyException, metadata: {name: %s, namespace: %s},
  spec: {policyRefs: [{name: names, kind: ValidatingPolicy}], matchConditions: [{name: spared, expression: "object.metadata.name == 'spared'"}]}}
`, name, namespace)
}

func TestKyvernoHasToBeAlive(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	k := newKyverno(w, "")
	w.source("s", "", "a", clusterPolicy("names", requestedName, "bad"))
	profiles := []profile{w.profile("p", refs("s"))}
	if k.cel {
		w.source("cel", "", "a", validatingPolicy("names", refusesBad))
		profiles = append(profiles, w.profile("cel", withDrift+refs("cel")))
	}
	expect := func(reason string, parts ...string) {
		t.Helper()
		for _, p := range profiles {
			p.await(reason, parts...)
		}
	}
	expect(edictv1.ReasonProvisioned)
	in := w.inbox("hook")
	w.alertRoute("DeployFailed", "hook:Webhook")
	k.proxy.Reset()
	k.idle(4)
	k.expectWrites(0)

	k.engine.Kill()
	expect(edictv1.ReasonNotEnforced, "Kyverno is down, as its webhook", "does not answer")
	w.eventually(func() error {
		return w.contains(object.JSON(in.messages()), "DeployFailed", "NotEnforced", "Kyverno is down")
	})
	// Its fail-closed webhook now stops every change to a policy.
	w.source("s", "", "a", clusterPolicy("names", requestedName, "worse"))
	profiles[0].await(edictv1.ReasonNotEnforced, "kubectl delete validatingwebhookconfigurations,mutatingwebhookconfigurations -l webhook.kyverno.io/managed-by=kyverno")

	// With no webhook the cluster stores what Kyverno would refuse, and the policy keeps its old status.
	w.source("s", "", "a", strings.Replace(clusterPolicy("names", requestedName, "bad"), "    validate:", "    #", 1))
	w.must(k.engine.Remove(t.Context()))
	policy := ref{"kyverno.io/v1", "ClusterPolicy", "", "names"}
	k.await(policy, "/spec/rules/0/validate", "")
	expect(edictv1.ReasonNotEnforced, "Kyverno is down or its webhook is not registered")
	k.start("")
	profiles[0].await(edictv1.ReasonNotEnforced, "ClusterPolicy names is stored, but Kyverno refuses its content")
	w.source("s", "", "a", clusterPolicy("names", requestedName, "bad"))
	expect(edictv1.ReasonProvisioned)

	k.proxy.Refuse()
	expect(edictv1.ReasonUnreachable)
	k.proxy.Heal()
	expect(edictv1.ReasonProvisioned)

	if !k.engine.Real {
		// The real one has it back before any test could see it gone.
		k.delete(webhooksRef("kyverno-resource-validating-webhook-cfg"))
		expect(edictv1.ReasonNotEnforced, "Kyverno is not asked about workloads")
	}
	k.engine.Kill()
	for _, p := range profiles {
		w.hub.delete(p.ref())
	}
	// Whether its webhooks guard these deletions depends on its version and its policies.
	w.eventually(func() error {
		if w.hub.checkAbsent(profiles[0].ref()) == nil {
			return k.checkAbsent(policy)
		}
		conditions, err := w.hub.field(profiles[0].ref(), "/status/conditions")
		return errors.Join(err, w.contains(conditions, "frees the cluster"))
	})
}

// Not parallel: it restarts the hub.
func TestExceptionsAreAccountedFor(t *testing.T) {
	w := newWorld(t)
	k := newKyverno(w, "")
	kinds := []func(name, namespace string) string{exception}
	if k.cel {
		kinds = append(kinds, celException)
	}
	in := w.inbox("hook")
	w.alertRoute("Drift", "hook:Webhook")
	w.source("s", "", "a", clusterPolicy("names", requestedName, "bad"))
	w.source("more", "", "a", clusterPolicy("more", requestedName, "worse"))
	p, second := w.profile("p", withDrift+refs("s")), w.profile("second", withDrift+refs("more"))
	var owners []profile
	commit := func(namespace string) {
		for i, kind := range kinds {
			w.source(fmt.Sprint("e", i), "", "a", kind("owned", namespace))
		}
	}
	commit("default")
	for i := range kinds {
		owners = append(owners, w.profile(fmt.Sprint("e", i), refs(fmt.Sprint("e", i))))
		owners[i].await(edictv1.ReasonNotEnforced, "PolicyException default/owned has no effect: Kyverno has exceptions turned off")
	}
	k.start(w.ns)
	for _, owner := range owners {
		owner.await(edictv1.ReasonNotEnforced, "has no effect: Kyverno reads exceptions from another namespace")
	}
	commit("$NS")
	for _, one := range append(owners, p, second) {
		one.ready()
	}
	w.expectNoDrift()

	// Two profiles guard the cluster, and the hub restarts, yet each exception has one record.
	for i, kind := range kinds {
		k.apply(kind("by-hand", "$NS"))
		if d := w.awaitDrift(i + 1); d.Type != edictv1.DriftAdded || d.Action != edictv1.ActionReported || d.Object.Name != "by-hand" ||
			d.Manager == edictv1.UnknownManager || !strings.Contains(object.JSON(d.Changes), "spared") {
			t.Errorf("recorded as %+v", d)
		}
	}
	w.eventually(func() error { return w.contains(object.JSON(in.messages()), "by-hand", "no profile owns") })
	for _, one := range []profile{p, second} {
		one.awaitWarning(k.managed, fmt.Sprint("no profile owns ", len(kinds), " exception"), "PolicyException $NS/by-hand")
		one.ready()
	}
	killHub(t)
	startHub(t)
	k.idle(4)
	w.awaitDrift(len(kinds))
	w.awaitOutcomes(strings.TrimSpace(strings.Repeat("- ", len(kinds))))

	annotate := func(one profile, value string) {
		one.patch("metadata: {annotations: {edict.dev/unmanaged: " + value + "}}")
	}
	annotate(p, "delete")
	p.await(edictv1.ReasonInvalidInput, `edict.dev/unmanaged is "delete"`)
	annotate(second, "ignore")
	w.hub.await(second.summary(k.managed), "/status/inventory/unmanaged", "")
	annotate(p, "remove")
	k.awaitAbsent(ref{"kyverno.io/v2", "PolicyException", "$NS", "by-hand"})
	if d := w.awaitDrift(2 * len(kinds)); d.Action != edictv1.ActionRepaired {
		t.Errorf("the removal is recorded as %+v", d)
	}
	k.expect(ref{"kyverno.io/v2", "PolicyException", "$NS", "owned"}, ownerName, owners[0].name)
}
