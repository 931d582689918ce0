package e2e

import (
	"strings"
	"testing"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
)

const dryRun = "syncMode: DryRun\n"

func TestOneTime(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	early := w.register("early", 0)
	p := w.profile("p", "syncMode: OneTime\n"+refs("s"))
	p.await(edictv1.ReasonInvalidInput)
	w.source("s", "", "a", cm("a", "1"))
	p.ready()

	early.proxy.Reset()
	w.source("s", "", "a", cm("a", "2"))
	w.source("more", "", "a", cm("b", "1"))
	p.set("syncMode: OneTime\n" + refs("s", "more"))
	late := w.register("late", 1)
	p.await(edictv1.ReasonProvisioned, "2 of 2")
	late.expect(configMap("a"), "/data/v", "2")
	late.expect(configMap("b"), "/data/v", "1")
	early.expectWrites(0)

	late.label("test", "")
	late.awaitAbsent(configMap("b"))
	p.set(refs("s", "more"))
	p.ready()
	early.expect(configMap("a"), "/data/v", "2")
}

func TestContinuousLeavesHandEditsUntilTheNextChange(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.register("c", 0)
	w.source("s", "", "a", cm("a", "1")+cm("b", "1")+cm("c", "1"))
	p := w.profile("p", refs("s"))
	p.ready()
	c.proxy.Reset()
	c.patch(configMap("a"), "data: {v: hand, added: x}")
	c.delete(configMap("b"))
	c.idle(2)
	c.expectWrites(0)

	w.source("s", "", "a", cm("a", "1")+cm("b", "1")+cm("c", "2"))
	c.await(configMap("c"), "/data/v", "2")
	c.await(configMap("a"), "/data", `{"added":"x","v":"1"}`)
	c.await(configMap("b"), "/data/v", "1")

	c.delete(configMap("b"))
	w.hub.patch(p.summary(c), "metadata: {annotations: {projectsveltos.io/retrigger: now}}")
	c.await(configMap("b"), "/data/v", "1")

	p.set(withDrift + refs("s"))
	c.await(configMap("a"), "/data", `{"v":"1"}`)
}

func TestDryRunOnAnEmptyCluster(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.register("c", 0)
	repository := w.charts()
	w.must(repository.PublishFiles("engine", "1.0.0", w.templates(crd(policyGroup, "Rule"), deployment("engine"))))
	w.source("s", "", "a", rule("r", "Audit")+cm("a", "1"))
	p := w.profile("p", dryRun+refs("s")+"helmCharts:\n"+chart(repository.URL, "engine", "1.0.0", ""))
	rows := p.report(c)
	w.hub.awaitCondition(p.ref(), edictv1.ConditionPreviewed, edictv1.ReasonDryRun)
	w.expectRow(rows, "Release/engine", configv1.ActionInstall)
	w.expectRow(rows, "CustomResourceDefinition/rules."+policyGroup, configv1.ActionCreate)
	w.expectRow(rows, "Rule/r", configv1.ActionCreate, "create, not validated")
	w.expectRow(rows, "ConfigMap/a", configv1.ActionCreate, "not validated")
	p.remove()
	w.hub.expectAbsent(ref{configAPI, "ClusterReport", "$NS", p.name + "--sveltos--c"})
	c.expectWrites(0)
}

func TestDryRunShowsWhatTheRealRunDoes(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.register("c", 0)
	repository := w.charts()
	w.must(repository.PublishFiles("app", "1.0.0", w.templates(deployment("app"), cm("dropped", "1"), cm("same", "1"))))
	w.must(repository.PublishFiles("app", "2.0.0", w.templates(strings.Replace(deployment("app"), "app:1", "app:2", 1), cm("added", "1"), cm("same", "1"))))
	content := func(version string) string {
		return refs("s") + "helmCharts:\n" + chart(repository.URL, "app", version, "")
	}
	w.source("s", "", "a", cm("edited", "1")+cm("by-hand", "1")+cm("gone", "1")+cm("kept", "1"))
	p := w.profile("p", content("1.0.0"))
	p.ready()

	c.proxy.Reset()
	p.set(dryRun + content("2.0.0"))
	p.await(edictv1.ReasonDryRun)
	w.source("s", "", "a", cm("edited", "2")+cm("by-hand", "1")+cm("new", "1")+cm("kept", "1"))
	c.patch(configMap("by-hand"), "data: {v: hand}")
	p.await(edictv1.ReasonDryRun, "2 Create, 2 Delete, 3 Update, 1 Upgrade")
	rows := p.report(c)
	w.expectRow(rows, "ConfigMap/edited", configv1.ActionUpdate, "-  v: \"1\"\n+  v: \"2\"")
	w.expectRow(rows, "ConfigMap/by-hand", configv1.ActionUpdate, "-  v: hand")
	w.expectRow(rows, "Release/app", configv1.ActionUpgrade, "1.0.0 to 2.0.0")
	w.expectRow(rows, "Deployment/app", configv1.ActionUpdate, "-      - image: app:1\n+      - image: app:2")
	for name, action := range map[string]configv1.ReportAction{"new": "Create", "added": "Create", "gone": "Delete", "dropped": "Delete", "kept": "No Action", "same": "No Action"} {
		w.expectRow(rows, "ConfigMap/"+name, action)
	}
	c.expectWrites(0)

	versions := map[string]string{}
	for key := range rows {
		if name, isMap := strings.CutPrefix(key, "ConfigMap/"); isMap {
			versions[name], _ = c.field(configMap(name), "/metadata/resourceVersion")
		}
	}
	p.set(content("2.0.0"))
	p.ready()
	for name, before := range versions {
		after, _ := c.field(configMap(name), "/metadata/resourceVersion")
		did := configv1.ActionUpdate
		switch {
		case before == after:
			did = configv1.ActionNone
		case before == "":
			did = configv1.ActionCreate
		case after == "":
			did = configv1.ActionDelete
		}
		w.expectRow(rows, "ConfigMap/"+name, did)
	}
	w.hub.expectAbsent(ref{configAPI, "ClusterReport", "$NS", p.name + "--sveltos--c"})

	// The selector and the mode change in one edit.
	c.proxy.Reset()
	p.set(dryRun + "clusterSelector: {matchLabels: {test: nobody}}\n" + content("2.0.0"))
	rows = p.report(c)
	for _, key := range []string{"ConfigMap/kept", "Release/app", "Deployment/app"} {
		w.expectRow(rows, key, configv1.ActionDelete)
	}
	w.hub.delete(p.ref())
	p.await(edictv1.ReasonDryRun, "the withdrawal starts when syncMode leaves DryRun")
	c.expectWrites(0)
	p.patch("spec: {syncMode: Continuous}")
	w.hub.awaitAbsent(p.ref())
	c.expectAbsent(configMap("kept"))
	c.expectAbsent(deploymentRef("app"))
}

func TestEveryChangeOfModeWritesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.register("c", 0)
	repository := w.charts()
	w.must(repository.PublishFiles("app", "1.0.0", w.templates(deployment("charted"))))
	w.source("s", "", "a", deployment("plain")+cm("a", "1"))
	content := refs("s") + "helmCharts:\n" + chart(repository.URL, "app", "1.0.0", "")
	p := w.profile("p", content)
	p.ready()
	c.proxy.Reset()

	modes := []string{"Continuous", "OneTime", "ContinuousWithDriftDetection", "DryRun"}
	// One walk that takes each of the twelve steps.
	for _, i := range []int{1, 0, 2, 0, 3, 1, 2, 1, 3, 2, 3, 0} {
		p.set("syncMode: " + modes[i] + "\n" + content)
		if modes[i] == "DryRun" {
			p.await(edictv1.ReasonDryRun, "no change")
		} else {
			p.ready()
		}
		c.expectWrites(0)
	}
}
