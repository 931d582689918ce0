package e2e

import (
	"fmt"
	"strings"
	"testing"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
)

func TestProfileFollowsLabelsAndSources(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	dev, prod := w.register("dev", 0, "env=dev"), w.register("prod", 1, "env=prod")
	w.source("policies", templated, "a.yaml", cm("a", "{{ .Cluster.metadata.labels.env }}"), "b.yaml", cm("b", "1"))
	p := w.profile("p", refs("policies"))
	p.ready()
	dev.expect(configMap("a"), "/data/v", "dev")
	prod.expect(configMap("a"), "/data/v", "prod")
	prod.expect(configMap("a"), "/metadata/annotations/projectsveltos.io~1owner-name", p.name)
	prod.expect(configMap("a"), "/metadata/managedFields/0/manager", "edict")
	w.hub.expect(p.ref(), "/status/readyClusters", "2/2")
	w.hub.expect(p.ref(), "/status/matchingClusters/1/name", "prod")
	w.hub.expect(p.summary(dev), "/metadata/labels/projectsveltos.io~1cluster-type", "Sveltos")
	w.hub.expect(p.summary(dev), "/status/featureSummaries/0/status", "Provisioned")
	w.hub.expect(p.summary(dev), "/status/deployedGVKs/0/deployedGroupVersionKind/0", "ConfigMap.v1.")

	dev.label("env", "staging")
	dev.await(configMap("a"), "/data/v", "staging")

	w.source("policies", templated, "a.yaml", cm("a", "same"))
	prod.awaitAbsent(configMap("b"))

	dev.label("test", "")
	w.hub.awaitAbsent(p.summary(dev))
	dev.expectAbsent(configMap("a"))
	dev.expect(ref{"v1", "Namespace", "", "$NS"}, "/status/phase", "Active")

	p.remove()
	prod.expectAbsent(configMap("a"))
}

func hundred(changed string) []string {
	var pairs []string
	for i := range 100 {
		action := "'{{ .Cluster.metadata.name }}'"
		if i == 42 {
			action = changed
		}
		pairs = append(pairs, fmt.Sprintf("p%02d.yaml", i), rule(fmt.Sprintf("p%02d", i), action))
	}
	return pairs
}

// Otherwise an edit would cost more with every object in the cluster.
func TestAnEditListsOnlyTheNamespaceOfItsObjects(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.register("c", 0)
	settings := func(first string) {
		w.source("s", "", "a", cm("a", first), "b", cm("b", "1"), "c", cm("c", "1"), "d", cm("d", "1"))
	}
	settings("1")
	w.profile("p", refs("s")).ready()
	c.idle(2)
	c.proxy.Reset()
	settings("2")
	c.await(configMap("a"), "/data/v", "2")
	c.idle(2)
	c.expectWrites(1)
	for _, request := range c.work() {
		if !strings.HasPrefix(request.Path, "/api/v1/namespaces/") {
			t.Errorf("one edit took %v", request)
		}
	}
}

// Not parallel: it restarts the hub.
func TestRequestCounts(t *testing.T) {
	w := newWorld(t)
	plain, watched := w.register("plain", 0, "mode=plain"), w.register("watched", 1, "mode=watched")
	both := []*managed{plain, watched}
	repository := w.charts()
	w.must(repository.PublishFiles("app", "1.0.0", w.templates(deployment("app"))))
	w.source("policies", templated, hundred("Audit")...)
	w.source("varying", templated, "a", cm("a", "{{ randAlphaNum 20 }} {{ now }}"))
	var profiles []profile
	for _, m := range both {
		m.apply(crd(policyGroup, "Rule"))
		m.audit()
		m.proxy.Reset()
		selector := "clusterSelector: {matchLabels: {test: $NS, mode: " + m.name + "}}\n"
		if m == watched {
			selector += withDrift
		}
		p := w.profile(m.name, selector+refs("policies"))
		p.ready()
		m.expectWrites(100)
		if n := len(m.work()); n > 110 {
			t.Errorf("%s: %d requests for 100 new policies", m.name, n)
		}
		other := w.profile(m.name+"-chart", selector+refs("varying")+"helmCharts:\n"+
			strings.Replace(chart(repository.URL, "app", "1.0.0", ""), "releaseName: app", `releaseName: "app-{{ .Cluster.metadata.name }}"`, 1))
		other.ready()
		profiles = append(profiles, p, other)
	}

	settle := func() {
		for _, m := range both {
			m.idle(2)
			m.proxy.Reset()
		}
	}
	settle()
	w.source("policies", templated, hundred("Enforce")...)
	for _, m := range both {
		m.await(ruleRef("p42"), "/spec/action", "Enforce")
		m.idle(2)
		m.expectWrites(1)
		if requests := m.work(); len(requests) > 2 {
			t.Errorf("%s: one edit took %v", m.name, requests)
		}
	}

	settle()
	versions := func() (all string) {
		for i, p := range profiles {
			all += w.hub.get(p.ref(), "/metadata/resourceVersion") + " " + w.hub.get(p.summary(both[i/2]), "/metadata/resourceVersion") + " "
		}
		return all
	}
	before := versions()
	for _, m := range both {
		if m.idle(3); len(m.work()) > 0 {
			t.Errorf("%s: idle, yet %v", m.name, m.work())
		}
	}

	killHub(t)
	startHub(t)
	// A deploy after the restart shows that the new hub is at work.
	w.source("marker", "", "a", cm("marker", "1"))
	w.profile("marker", refs("marker")).ready()
	for _, m := range both {
		m.idle(3)
		m.expectWrites(1)
	}
	if after := versions(); after != before {
		t.Errorf("the restart wrote status: versions %s became %s", before, after)
	}
	if n := repository.Downloads("app", "1.0.0"); n != 1 {
		t.Errorf("%d downloads, want 1", n)
	}
}

func TestUnsupportedFieldStopsEverything(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.register("c", 0)
	w.source("s", "", "a", cm("a", "1"))
	p := w.profile("p", refs("s"))
	p.ready()

	c.proxy.Reset()
	p.set("clusterRefs: [{kind: Node}]\nclusterSelector: {matchLabels: {test: nobody}}\n" + refs("s"))
	p.await(edictv1.ReasonUnsupported, "spec.clusterRefs")
	w.hub.awaitCondition(p.ref(), edictv1.ConditionStalled, edictv1.ReasonUnsupported)
	w.source("s", "", "a", cm("a", "2"))
	w.hub.awaitCondition(p.summary(c), edictv1.ConditionReady, edictv1.ReasonUnsupported)

	p.set("clusterSelector: {matchExpressions: [{key: test, operator: Near}]}\n" + refs("s"))
	p.await(edictv1.ReasonInvalidInput, "spec.clusterSelector", "Near")
	c.idle(2)
	c.expectWrites(0)

	p.set(refs("s"))
	p.ready()
	c.expect(configMap("a"), "/data/v", "2")
}
