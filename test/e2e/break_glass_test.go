package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/kube/object"
)

func TestBreakGlassEndsByItself(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c, p := w.driftable("a")
	w.edict(2, "break-glass $NS-p --cluster c -n $NS --for soon --reason x", "write a span such as")
	w.edict(2, "break-glass $NS-p --cluster c -n $NS --reason x", "--for needs")
	w.edict(2, "break-glass $NS-p --for 1h --reason x", "choose the clusters")
	w.edict(0, "break-glass $NS-p --cluster c -n $NS --for 1h --reason INC-1", "It ends at")
	c.patch(configMap("a"), "data: {v: edited}")
	p.await(edictv1.ReasonDrifted)
	w.edict(3, "history --cluster $NS/c --at now", "break-glass: edits by hand were not undone", "Drifted: ")

	// A second takes the place of the first.
	w.edict(0, "break-glass $NS-p --cluster c -n $NS --for 1s --reason INC-1 --wait 0")
	c.await(configMap("a"), "/data/v", "wanted")
	p.ready()
	w.edict(0, "history --cluster $NS/c --at now", "nothing leaves this in doubt")
}

func TestBreakGlassAuditsAndOpensADeadEngine(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	k, repository := newKyverno(w, "$NS"), w.charts()
	w.must(repository.PublishFiles("rules", "1.0.0", w.templates(clusterPolicy("charted", "always", "never"))))
	w.source("s", "", "a", clusterPolicy("names", requestedName, "bad"))
	p := w.profile("p", withDrift+refs("s")+"helmCharts:\n"+chart(repository.URL, "rules", "1.0.0", ""))
	p.ready()
	expect := func(action string) {
		t.Helper()
		for _, name := range []string{"names", "charted"} {
			k.await(ref{"kyverno.io/v1", "ClusterPolicy", "", name}, "/spec/validationFailureAction", action)
		}
	}
	// at gives a command that asks about this moment.
	at := func() string {
		return "history $NS-p --cluster $NS/c --at " + time.Now().UTC().Format(time.RFC3339Nano)
	}
	before := at()

	w.edict(0, "break-glass $NS-p --cluster $NS/c --for 1h --audit --reason INC-1")
	expect("Audit")
	p.await(edictv1.ReasonBreakGlass, "policies switched to Audit until", "INC-1")
	if k.engine.Real {
		w.eventually(func() error { return k.Apply(t.Context(), w.expand(probe("bad", "deny", ""))) })
	}
	during := at()
	w.edict(0, "resume $NS-p")
	expect("Enforce")
	p.ready()
	w.edict(0, before+" -o csv", "kyverno.io,ClusterPolicy,,names,Enforce,", "ClusterPolicy,,charted,Enforce,")
	w.edict(3, during+" -o csv", "ClusterPolicy,,names,Audit,", "break-glass")
	w.edict(1, "history --cluster $NS/c --at 30d", "the history of $NS/c begins at")
	w.edict(1, "history --cluster $NS/c --at 2999-01-01T00:00:00Z", "in the future")
	w.edict(2, "history --cluster $NS/c --at tuesday", "is no time")

	closed := func() (n int) {
		var list admissionv1.ValidatingWebhookConfigurationList
		w.must(k.Client.List(t.Context(), &list))
		return strings.Count(object.JSON(list), `"failurePolicy":"Fail"`)
	}
	k.engine.Kill()
	p.await(edictv1.ReasonNotEnforced)
	were := closed()
	w.edict(3, "break-glass $NS-p --cluster $NS/c --for 1h --audit --reason INC-2", "NotEnforced", "requests pass unjudged")
	expect("Audit")
	if n := closed(); were == 0 || n > 0 {
		t.Fatalf("%d of %d webhooks still fail closed", n, were)
	}
	w.edict(0, "resume $NS-p --wait 0")
	expect("Enforce")
	w.eventually(func() error {
		if n := closed(); n != were {
			return fmt.Errorf("%d webhooks fail closed, want %d", n, were)
		}
		return nil
	})
}
