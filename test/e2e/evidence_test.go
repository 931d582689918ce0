package e2e

import (
	"strings"
	"testing"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
)

func TestANativePolicyNeedsABinding(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.register("c", 0)
	policy, binding, _ := strings.Cut(admissionPolicy(refusesBad), "\n---")
	w.source("library", "", "a", policy)
	library := w.profile("library", refs("library"))
	unbound := func() {
		t.Helper()
		library.await(edictv1.ReasonUnconfirmed, "no ValidatingAdmissionPolicyBinding names enforces nothing: ValidatingAdmissionPolicy $NS")
	}
	unbound()

	w.source("binding", "", "a", binding)
	user := w.profile("user", "dependsOn: ["+library.name+"]\n"+refs("binding"))
	user.ready()
	library.ready()
	user.remove()
	unbound()

	c.apply(binding)
	library.ready()
	c.patch(bindingRef("$NS"), "spec: {policyName: $NS-other}")
	unbound()
}

// No connection is closed here, and no request fails until it times out.
func TestASilentLinkIsNotGreen(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.register("c", 0)
	w.source("s", "", "a", namespace("$NS")+admissionPolicy(refusesBad)+bothProbes)
	w.source("plain", "", "a", cm("a", "1"))
	profiles := []profile{w.profile("probed", withDrift+refs("s")), w.profile("plain", refs("plain"))}
	for _, p := range profiles {
		p.ready()
	}
	in := w.inbox("hook")
	w.alertRoute("ClusterUnreachable", "hook:Webhook")

	c.proxy.Hang()
	for _, p := range profiles {
		p.await(edictv1.ReasonUnreachable, "last verified at")
	}
	in.await("ClusterUnreachable/Firing")
	c.delete(bindingRef("$NS"))
	c.proxy.Heal()
	c.await(bindingRef("$NS"), "/spec/policyName", "$NS")
	for _, p := range profiles {
		p.ready()
	}
	in.await("ClusterUnreachable/Firing", "ClusterUnreachable/Resolved")
}
