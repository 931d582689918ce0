package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/test/sandbox"
)

func needs(t *testing.T, variables ...string) {
	t.Helper()
	for _, name := range variables {
		if os.Getenv(name) == "" {
			t.Skipf("this test runs a real policy engine, and needs %s; see docs/sandbox.md", strings.Join(variables, " and "))
		}
	}
}

// inDefault moves probes out of the engine's own namespace, which it exempts.
func inDefault(probes string) string {
	return strings.ReplaceAll(probes, "namespace: $NS", "namespace: default")
}

// judgeProbes takes one kind of policy through each answer that admission can give.
func judgeProbes(w *world, working func(name, refused string) string, broken string) {
	w.Helper()
	probes := inDefault(bothProbes)
	w.source("s", "", "a", working("names", "bad")+probes)
	p := w.profile("p", withDrift+refs("s"))
	p.ready()
	w.source("s", "", "a", working("names", "good")+probes)
	p.await(edictv1.ReasonBlocksTooMuch, "default/good expects allow", "not this one")
	w.source("s", "", "a", broken+inDefault(probe("bad", "deny", "")))
	p.await(edictv1.ReasonNotEnforced, "default/bad expects deny, but there is no verdict", "denied the request")

	w.source("other", "", "a", working("other", "bad"))
	other := w.profile("other", refs("other"))
	w.source("s", "", "a", working("names", "worse")+probes)
	p.await(edictv1.ReasonNotEnforced, "the denial comes from other")
	w.source("s", "", "a", working("names", "bad")+probes)
	w.source("other", "", "a", working("other", "good"))
	other.await(edictv1.ReasonBlocksTooMuch, "default/good of ClusterProfile "+p.name)
	p.ready()
	w.expectNoDrift()
	other.remove()
	p.remove()
}

func TestRealKyverno(t *testing.T) {
	needs(t, "KYVERNO_BIN", "KYVERNO_CHART")
	w := newWorld(t)
	k := newKyverno(w, "*")
	judgeProbes(w, func(name, refused string) string { return clusterPolicy(name, requestedName, refused) }, clusterPolicy("names", "{{ request.object.absent.field }}", "x"))
	if k.cel {
		judgeProbes(w, func(name, refused string) string {
			return validatingPolicy(name, "object.metadata.name != '"+refused+"'")
		},
			validatingPolicy("names", "object.data.absent == ''"))
		// No controller aggregates the roles here, so the reports controller has no rights.
		w.source("s", "", "a", validatingPolicy("names", refusesBad)+inDefault(bothProbes))
		p := w.profile("p", refs("s"))
		p.ready()
		p.awaitWarning(k.managed, "ValidatingPolicy names: in force, but Kyverno lacks the rights to report")
		p.remove()
	}

	w.must(k.StartControllerManager(t.Context(), "clusterrole-aggregation"))
	// Some generate objects, which Kyverno refuses unless it has the rights.
	k.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: generator},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, namespace: $NS, name: kyverno-background-controller},
  {kind: ServiceAccount, namespace: $NS, name: kyverno-admission-controller}]}`)
	folders := []string{"best-practices", "pod-security"}
	t.Log(w.upstreamPolicies(folders...), "published policies")
	// Kyverno 1.13 refuses this one, as it names a kind that the cluster no longer has.
	w.hub.patch(configMap("best-practices"), "data: {check-deprecated-apis.yaml: null}")
	w.profile("published", withDrift+"continueOnError: true\n"+refs(folders...)).ready()
	k.idle(4)
	w.expectNoDrift()
}

const namesTemplate = `
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: names}
spec:
  crd: {spec: {names: {kind: Names}, validation: {openAPIV3Schema: {type: object, properties: {refused: {type: string}}}}}}
  targets:
  - target: admission.k8s.gatekeeper.sh
    rego: |
      package names
      clash := 1 { input.parameters.refused == "error" }
      clash := 2 { input.parameters.refused == "error" }
      violation[{"msg": "clash"}] { clash > 0 }
      violation[{"msg": "not this one"}] { input.review.object.metadata.name == input.parameters.refused }
`

func constraint(name, refused string) string {
	return fmt.Sprintf(`---
{apiVersion: constraints.gatekeeper.sh/v1beta1, kind: Names, metadata: {name: %s},
  spec: {match: {kinds: [{apiGroups: [""], kinds: [Secret]}], labelSelector: {matchLabels: {probed: "yes"}}}, parameters: {refused: %s}}}
`, name, refused)
}

// newGatekeeper takes a cluster of its own, as newKyverno does.
func newGatekeeper(t *testing.T, flags ...string) (*world, *managed, *sandbox.Engine) {
	t.Helper()
	needs(t, "GATEKEEPER_BIN", "GATEKEEPER_MANIFEST")
	w := newWorld(t)
	fleet, err := sandbox.Start(t.Context(), sandbox.Options{})
	w.must(err)
	t.Cleanup(fleet.Stop)
	manifest, err := os.ReadFile(os.Getenv("GATEKEEPER_MANIFEST"))
	w.must(err)
	c := w.registerOn(fleet.Hub, "c")
	w.must(c.Apply(t.Context(), string(manifest)))
	engine, err := c.StartGatekeeper(t.Context(), flags...)
	w.must(err)
	return w, c, engine
}

func TestRealGatekeeper(t *testing.T) {
	w, c, engine := newGatekeeper(t)
	w.source("library", "", "a", namesTemplate)
	library := w.profile("library", withDrift+refs("library"))
	library.ready()
	judgeProbes(w, constraint, constraint("names", "error"))

	// The template has no CEL, so no native binding can be generated for it.
	scoped := func(points string) string {
		return strings.Replace(constraint("names", "bad"), "spec: {", "spec: {enforcementAction: scoped, scopedEnforcementActions: [{action: deny, enforcementPoints: ["+points+"]}], ", 1)
	}
	w.source("s", "", "a", scoped("{name: vap.k8s.io}"))
	p := w.profile("p", withDrift+refs("s"))
	p.await(edictv1.ReasonNotEnforced, "Names names is not ready")
	w.source("s", "", "a", scoped("{name: vap.k8s.io}, {name: validation.gatekeeper.sh}")+inDefault(bothProbes))
	p.ready()
	w.source("s", "", "a", constraint("names", "bad"))
	p.ready()
	w.expectNoDrift()

	// Its webhook fails open, so nothing but a test shows that it has died.
	engine.Kill()
	for _, one := range []profile{library, p} {
		one.await(edictv1.ReasonNotEnforced, "Gatekeeper is down")
	}
	_, err := c.StartGatekeeper(t.Context())
	w.must(err)
	library.ready()
	p.ready()
}
