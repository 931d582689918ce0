package e2e

import (
	"net/http"
	"strings"
	"testing"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
)

const ownerName = "/metadata/annotations/projectsveltos.io~1owner-name"

func TestBrokenInputDeletesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.register("c", 0)
	w.source("s", templated, "a.yaml", cm("a", "1"), "b.yaml", cm("b", "1"))
	p := w.profile("p", withDrift+refs("s"))
	p.ready()
	c.idle(1)
	c.proxy.Reset()

	for _, broken := range []struct{ text, where string }{
		{"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: [\n", "ConfigMap $NS/s, key b.yaml, line"},
		{"# one\n# two\n{{ .Cluster.metadata.labels.absent }}", "ConfigMap $NS/s, key b.yaml, line 3"},
		{"a: 1\nb: '{{ request.object.metadata.name }}'", "edict.dev/delimiters"},
		{`{{ env "HOME" }}`, "env"},
		{"{{ range until 100000 }}{{ range until 100000 }}{{ end }}{{ end }}", "key b.yaml"},
		{cm("a", "other"), "defined twice"},
	} {
		w.source("s", templated, "a.yaml", cm("a", "2"), "b.yaml", broken.text)
		p.await(edictv1.ReasonInvalidInput, broken.where)
	}
	w.hub.delete(configMap("s"))
	p.await(edictv1.ReasonInvalidInput, "spec.policyRefs[0]: ConfigMap $NS/s does not exist")
	w.hub.expect(p.summary(c), "/status/featureSummaries/0/status", "FailedNonRetriable")
	c.expectWrites(0)

	// The last good state is still defended.
	c.delete(configMap("b"))
	c.await(configMap("b"), "/data/v", "1")

	w.source("s", templated, "a.yaml", cm("a", "2"))
	p.ready()
	c.expectAbsent(configMap("b"))
}

const refusedService = "apiVersion: v1\nkind: Service\nmetadata: {name: bad, namespace: $NS}\nspec: {ports: [{port: 99999}]}\n"

func TestRefusedObjectStopsLaterOnesAndPruning(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.register("c", 0)
	w.source("s", "", "0", cm("old", "1"))
	p := w.profile("p", refs("s"))
	p.ready()

	last := ref{"v1", "Secret", "$NS", "last"}
	w.source("s", "", "1", cm("first", "1"), "2", refusedService, "3", "{apiVersion: v1, kind: Secret, metadata: {name: last, namespace: $NS}}")
	p.await(edictv1.ReasonFailed, "Service $NS/bad (ConfigMap $NS/s, key 2, line 1)", "99999")
	c.expect(configMap("first"), "/data/v", "1")
	c.expectAbsent(last)

	p.set("continueOnError: true\n" + refs("s"))
	p.await(edictv1.ReasonFailed)
	c.expect(last, "/type", "Opaque")
	c.expect(configMap("old"), "/data/v", "1")

	// Retries go on, and say nothing new.
	version, logged := w.hub.get(p.summary(c), "/metadata/resourceVersion"), strings.Count(hubLog(), p.name)
	c.proxy.Reset()
	w.eventually(func() error { return atLeast(len(c.proxy.Writes()), 2) })
	w.hub.expect(p.summary(c), "/metadata/resourceVersion", version)
	if now := strings.Count(hubLog(), p.name); now != logged {
		t.Errorf("retries were logged")
	}

	// What the failed passes applied is pruned once it leaves the source.
	w.source("s", "", "0", cm("new", "1"))
	p.ready()
	for _, gone := range []ref{configMap("old"), configMap("first"), last} {
		c.expectAbsent(gone)
	}
}

// Not parallel: it kills the hub.
func TestHubKilledHalfWayStillPrunes(t *testing.T) {
	w := newWorld(t)
	c := w.register("c", 0)
	reached := make(chan struct{}, 1)
	c.proxy.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method != http.MethodPatch || !strings.HasSuffix(r.URL.Path, "/second") {
			return false
		}
		reached <- struct{}{}
		holdUntilGone(r)
		return true
	})
	w.source("s", "", "1", cm("first", "1"), "2", cm("second", "1"))
	p := w.profile("p", refs("s"))
	<-reached
	c.await(configMap("first"), "/data/v", "1")
	killHub(t)
	c.proxy.Intercept(nil)

	w.source("s", "", "3", cm("third", "1"))
	startHub(t)
	p.ready()
	c.expectAbsent(configMap("first"))
}

// Not parallel: it kills the hub.
func TestLostStatusDeletesNothing(t *testing.T) {
	w := newWorld(t)
	c := w.register("c", 0)
	repository := w.charts()
	w.must(repository.PublishFiles("app", "1.0.0", w.templates(cm("charted", "1"))))
	w.source("s", "", "a", cm("a", "1"))
	spec := refs("s") + "helmCharts:\n" + chart(repository.URL, "app", "1.0.0", "")
	owner := w.profile("z-owner", spec)
	owner.ready()
	rival := w.profile("a-rival", spec)
	rival.await(edictv1.ReasonConflict)
	uid := c.uid(configMap("a"))

	killHub(t)
	for _, r := range []ref{c.ref(), owner.ref(), rival.ref(), owner.summary(c), rival.summary(c)} {
		w.hub.patchStatus(r, `{"status": null}`)
	}
	startHub(t)
	owner.ready()
	rival.await(edictv1.ReasonConflict, owner.name)
	c.expect(configMap("a"), "/metadata/uid", uid)
	c.expectAbsent(releaseRecord("app", 2))

	// Nor does the loss of the summary itself, and what was found again can be withdrawn.
	rival.remove()
	summary := w.hub.uid(owner.summary(c))
	w.hub.delete(owner.summary(c))
	w.eventually(func() error { return w.hub.checkChanged(owner.summary(c), "/metadata/uid", summary) })
	owner.ready()
	c.expect(configMap("a"), "/metadata/uid", uid)
	owner.remove()
	c.expectAbsent(configMap("a"))
	c.expectAbsent(configMap("charted"))
}

func TestLabelEditHandsOverInPlace(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.register("c", 0, "side=blue")
	repository := w.charts()
	w.must(repository.PublishFiles("app", "1.0.0", w.templates(cm("charted", "{{ .Values.v }}"))))
	sides := map[string]profile{}
	for _, side := range []string{"blue", "green"} {
		w.source(side, "", "a", cm("shared", side)+cm(side, "1"))
		sides[side] = w.profile(side, withDrift+"clusterSelector: {matchLabels: {test: $NS, side: "+side+"}}\n"+refs(side)+
			"helmCharts:\n"+chart(repository.URL, "app", "1.0.0", "values: 'v: "+side+"'"))
	}
	sides["blue"].ready()
	sides["green"].await(edictv1.ReasonNoClusters)
	object, charted := c.uid(configMap("shared")), c.uid(configMap("charted"))

	for _, move := range [][2]string{{"blue", "green"}, {"green", "blue"}, {"blue", "green"}} {
		c.label("side", move[1])
		sides[move[1]].ready()
		sides[move[0]].await(edictv1.ReasonNoClusters)
		c.expect(configMap("shared"), "/metadata/uid", object)
		c.expect(configMap("shared"), "/data/v", move[1])
		c.expect(configMap("charted"), "/metadata/uid", charted)
		c.expect(configMap("charted"), "/data/v", move[1])
		c.expectAbsent(configMap(move[0]))
	}
	if records := w.drifts(); len(records) > 0 {
		t.Errorf("a hand-over was taken for drift: %v", records)
	}
}

func TestConflictIsReportedAndEndsInPlace(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.register("c", 0)
	w.source("one", "", "a", cm("shared", "one"))
	w.source("two", "", "a", cm("shared", "two"), "b", cm("later", "1"))
	one := w.profile("one", withDrift+refs("one"))
	one.ready()
	uid := c.uid(configMap("shared"))
	c.proxy.Reset()

	two := w.profile("two", withDrift+refs("two"))
	two.await(edictv1.ReasonConflict, "ConfigMap $NS/shared is managed by ClusterProfile "+one.name)
	c.idle(2)
	c.expectWrites(0)
	two.set(withDrift + "continueOnConflict: true\n" + refs("two"))
	two.await(edictv1.ReasonConflict)
	c.expect(configMap("later"), "/data/v", "1")
	one.ready()

	one.remove()
	two.ready()
	c.expect(configMap("shared"), "/metadata/uid", uid)
	c.expect(configMap("shared"), ownerName, two.name)
}

func TestMovedObjectIsUpdatedInPlace(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.register("c", 0)
	w.source("before", "", "a", crd(policyGroup, "Rule")+rule("r", "Audit"))
	p := w.profile("p", refs("before"))
	p.ready()
	uid := c.uid(ruleRef("r"))

	w.source("after", "", "z", crd(policyGroup, "Rule"), "b", strings.Replace(rule("r", "Enforce"), "/v1", "/v2", 1))
	p.set(refs("after"))
	p.ready()
	c.expect(ruleRef("r"), "/metadata/uid", uid)
	c.expect(ruleRef("r"), "/spec/action", "Enforce")

	// One commit moves it again, and the source that loses it is written first.
	w.source("next", "", "a", "")
	p.set(refs("after", "next"))
	p.ready()
	w.hub.apply(sourceManifest("after", "", "z", crd(policyGroup, "Rule")) + "\n---\n" + sourceManifest("next", "", "a", rule("r", "Moved")))
	c.await(ruleRef("r"), "/spec/action", "Moved")
	c.expect(ruleRef("r"), "/metadata/uid", uid)

	w.source("override", "", "a", rule("r", "Override"))
	p.set(refs("after", "next") + "- {kind: ConfigMap, name: override, tier: 1}\n- {kind: Secret, name: absent, optional: true}")
	p.ready()
	c.expect(ruleRef("r"), "/spec/action", "Override")

	p.remove()
	c.expectAbsent(crdRef(policyGroup, "Rule"))
}

func namespace(name string) string {
	return "---\n{apiVersion: v1, kind: Namespace, metadata: {name: " + name + "}}\n"
}

func TestWhatIsKeptStays(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.register("c", 0)
	in := func(ns, manifest string) string {
		return strings.Replace(manifest, "namespace: $NS", "namespace: "+ns, 1)
	}
	kept := in("$NS-kept, annotations: {helm.sh/resource-policy: keep}", cm("kept", "1"))
	c.apply(namespace("$NS-adopted"))
	w.source("s", "", "a", namespace("$NS-adopted")+namespace("$NS-kept")+namespace("$NS-used")+namespace("$NS-own")+kept+cm("plain", "1"))
	p := w.profile("p", refs("s"))
	p.ready()
	w.source("guest", "", "a", in("$NS-used", cm("guest", "1")))
	guest := w.profile("guest", "stopMatchingBehavior: LeavePolicies\n"+refs("guest"))
	guest.ready()

	p.remove()
	c.expectAbsent(configMap("plain"))
	c.awaitAbsent(ref{"v1", "Namespace", "", "$NS-own"})
	for _, name := range []string{"$NS-adopted", "$NS-kept", "$NS-used"} {
		c.expect(ref{"v1", "Namespace", "", name}, "/status/phase", "Active")
	}
	c.expect(ref{"v1", "ConfigMap", "$NS-kept", "kept"}, ownerName, "")
	w.awaitEvent("LeftBehind", "Namespace $NS-used was left in place", guest.name)

	guest.remove()
	left := ref{"v1", "ConfigMap", "$NS-used", "guest"}
	c.expect(left, "/data/v", "1")
	c.expect(left, "/metadata/annotations", "")
	c.expect(left, "/metadata/labels", "")
}

func TestLeavePoliciesSetInTheUnmatchingEdit(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.register("c", 0)
	repository := w.charts()
	w.must(repository.PublishFiles("app", "1.0.0", w.templates(cm("charted", "1"))))
	w.source("s", "", "a", cm("a", "1"))
	content := refs("s") + "helmCharts:\n" + chart(repository.URL, "app", "1.0.0", "")
	p := w.profile("p", content)
	p.ready()
	p.set("stopMatchingBehavior: LeavePolicies\nclusterSelector: {matchLabels: {test: nobody}}\n" + content)
	p.await(edictv1.ReasonNoClusters)
	c.expect(configMap("a"), "/data/v", "1")
	c.expect(releaseRecord("app", 1), "/metadata/labels/status", "deployed")
}

func TestForceRecreatesOnlyForAnImmutableField(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.register("c", 0)
	w.source("s", "", "a", cm("a", "1")+"immutable: true\n")
	p := w.profile("p", refs("s"))
	p.ready()
	uid := c.uid(configMap("a"))

	w.source("s", "", "a", cm("a", "2")+"immutable: true\n")
	p.await(edictv1.ReasonFailed, "immutable", "force: true")
	p.set("syncMode: DryRun\n" + refs("s"))
	w.expectRow(p.report(c), "ConfigMap/a", "Error", "immutable")

	w.source("s", "", "a", cm("a", "2")+"  'not a key': x\nimmutable: true\n")
	p.set("policyRefs: [{kind: ConfigMap, name: s, force: true}]")
	p.await(edictv1.ReasonFailed, "not a key")
	c.expect(configMap("a"), "/metadata/uid", uid)

	w.source("s", "", "a", cm("a", "2")+"immutable: true\n")
	p.ready()
	c.expect(configMap("a"), "/data/v", "2")
}

func TestLocalObjects(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	one, two := w.register("one", 0), w.register("two", 1)
	w.source("s", templated, "own", cm("for-{{ .Cluster.metadata.name }}", "1"), "shared", cm("common", "1"))
	p := w.profile("p", withDrift+"policyRefs: [{kind: ConfigMap, name: s, deploymentType: Local}]")
	p.ready()
	one.expectAbsent(configMap("for-one"))
	uid := w.hub.uid(configMap("common"))
	w.hub.delete(configMap("for-two"))
	w.hub.await(configMap("for-two"), "/data/v", "1")

	holder, other := one, two
	if strings.HasSuffix(w.hub.get(configMap("common"), "/metadata/annotations/edict.dev~1owner"), "two") {
		holder, other = two, one
	}
	holder.label("test", "")
	w.hub.awaitAbsent(p.summary(holder))
	w.hub.expectAbsent(configMap("for-" + holder.name))
	w.hub.expect(configMap("common"), "/metadata/uid", uid)
	p.remove()
	w.hub.expectAbsent(configMap("for-" + other.name))
	w.hub.expectAbsent(configMap("common"))
}

// An API server can delete a profile in the moment in which it accepts the hub's finalizer.
func TestAProfileThatVanishesLeavesOnlyASummaryThatListsSomething(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.register("c", 0)
	w.source("s", "", "a", cm("a", "1"))
	holder := w.profile("holder", refs("s"))
	holder.ready()
	late := w.profile("late", refs("s"))
	late.await(edictv1.ReasonConflict)
	vanish := func(p profile) {
		// The hub gives a paused profile no finalizer.
		p.annotate(configv1.ProfilePausedAnnotation, "true")
		w.hub.await(p.ref(), "/status/reconciliationSuspended", "true")
		p.patch(`{"metadata": {"finalizers": null}}`)
		w.hub.delete(p.ref())
	}

	vanish(late)
	w.hub.awaitAbsent(late.summary(c))
	vanish(holder)
	w.hub.awaitCondition(holder.summary(c), edictv1.ConditionReady, edictv1.ReasonPaused, "does not exist")
	w.hub.expect(holder.summary(c), "/metadata/deletionTimestamp", "")
	c.expect(configMap("a"), "/data/v", "1")
	w.hub.delete(holder.summary(c))
	w.hub.awaitAbsent(holder.summary(c))
}
