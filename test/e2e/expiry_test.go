package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
)

func expiring(name string, at time.Time) string {
	return strings.Replace(cm(name, "1"), "namespace: $NS", fmt.Sprintf("namespace: $NS, annotations: {edict.dev/expires: %q}", at.UTC().Format(time.RFC3339)), 1)
}

// expiryLead leaves a loaded machine the time to deploy what is to expire.
const expiryLead = 20 * time.Second

func TestWhatExpiresGoesWhateverElseWaits(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c, in, repository := w.register("c", 0), w.inbox("hook"), w.charts()
	w.alertRoute("Expiry, Drift", "hook:Webhook")
	soon, far := time.Now().Add(expiryLead), time.Now().Add(8*24*time.Hour)
	w.must(repository.PublishFiles("app", "1.0.0", w.templates(expiring("charted", soon), cm("app", "{{ .Values.v }}"))))
	spec := func(v string) string {
		return withDrift + refs("s") + "helmCharts:\n" + chart(repository.URL, "app", "1.0.0", "values: 'v: "+v+"'")
	}
	var many string
	for i := range 6 {
		many += expiring(fmt.Sprint("many-", i), soon)
	}
	others := expiring("far", far) + expiring("past", time.Now().Add(-time.Hour))
	w.source("s", "", "a", many+others+expiring("extended", soon))
	p := w.profile("p", spec("a"))
	p.ready()
	c.expect(configMap("charted"), "/data/v", "1")
	c.expectAbsent(configMap("past"))
	w.must(w.contains(in.await("Expiring/Firing")[0].Text, "ConfigMap $NS/many-0", "will be withdrawn at "+soon.UTC().Format(time.RFC3339)))
	good := many + others + expiring("extended", far)
	w.source("s", "", "a", good)
	c.await(configMap("extended"), "/metadata/annotations/edict.dev~1expires", far.UTC().Format(time.RFC3339))
	p.ready()

	// Neither a broken source nor the prune budget keeps them, and their absence is no drift.
	w.source("s", "", "a", "kind: [")
	p.await(edictv1.ReasonInvalidInput)
	for _, name := range []string{"many-0", "many-5", "charted"} {
		c.awaitAbsent(configMap(name))
	}
	in.await("Expiring/Firing", "Expiring/Resolved")
	w.source("s", "", "a", good)
	p.ready()
	c.expectAbsent(releaseRecord("app", 2))
	p.set(spec("b"))
	c.await(configMap("app"), "/data/v", "b")
	p.ready()
	p.rollBack("--yes")
	c.await(configMap("app"), "/data/v", "a")
	for name, want := range map[string]bool{"many-0": false, "charted": false, "past": false, "far": true, "extended": true} {
		if there := c.checkAbsent(configMap(name)) != nil; there != want {
			t.Errorf("%s is there: %t", name, there)
		}
	}
	w.expectNoDrift()
}

func TestAnExpiryThatCannotHoldIsRefused(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.register("c", 0)
	w.source("s", "", "a", strings.Replace(cm("a", "1"), "namespace: $NS", "namespace: $NS, annotations: {edict.dev/expires: next week}", 1))
	p := w.profile("p", refs("s"))
	p.await(edictv1.ReasonInvalidInput, `edict.dev/expires is "next week"; write a date`)
	w.source("once", "", "a", expiring("b", time.Now().Add(time.Hour)))
	w.profile("once", "syncMode: OneTime\n"+refs("once")).await(edictv1.ReasonUnsupported, "OneTime never looks again")
	p.annotate(edictv1.EnforceWhenCleanAnnotation, "soon")
	p.await(edictv1.ReasonInvalidInput, "write a span above zero")
}
