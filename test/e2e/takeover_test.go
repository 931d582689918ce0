package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
)

const detectDrift = "syncMode: ContinuousWithDriftDetection\n"

// A takeover is what Sveltos left in one world. It gives the checks for when the hub has started.
type takeover func(*world, *managed) func()

// Not parallel: the hub must be away while Sveltos's state is written.
func TestTakeoverFromSveltos(t *testing.T) {
	pushOnly(t, "a takeover keeps the kubeconfigs that Sveltos had")
	cases := []struct {
		name   string
		leave  takeover
		w      *world
		c      *managed
		checks func()
	}{
		{name: "objects", leave: objectsCarryOn}, {name: "releases", leave: releasesCarryOn}, {name: "edits meanwhile", leave: editsMeanwhile},
		{name: "OneTime", leave: oneTimeStaysDone}, {name: "conflict", leave: pausedWinnerKeepsItsOwn}, {name: "DryRun", leave: dryRunSeesWhatWasLeft},
		{name: "labels and finalizers", leave: labelsAndFinalizers}, {name: "trigger", leave: generatedProfilesKeepTheirNames}, {name: "Cluster API", leave: capiSummaryStays},
	}
	for i := range cases {
		cases[i].w = newWorld(t)
		cases[i].c = cases[i].w.register("c", i%2, "source=$NS")
		cases[i].c.apply(namespace("$NS"))
	}
	killHub(t)
	for i := range cases {
		cases[i].checks = cases[i].leave(cases[i].w, cases[i].c)
		cases[i].c.proxy.Reset()
	}
	startHub(t)
	for _, test := range cases {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			// The world's clean-ups belong to the parent.
			defer func(parent *testing.T) { test.w.T = parent }(test.w.T)
			test.w.T = t
			test.checks()
		})
	}
}

// sameUIDs gives a check that the objects are still the very same.
func (s server) sameUIDs(objects ...ref) func() {
	uids := map[ref]string{}
	for _, r := range objects {
		uids[r] = s.uid(r)
	}
	return func() {
		s.w.Helper()
		for r, uid := range uids {
			s.expect(r, "/metadata/uid", uid)
		}
	}
}

func (m *managed) expectNoDeletion() {
	m.w.Helper()
	for _, request := range m.proxy.Writes() {
		if request.Method == http.MethodDelete {
			m.w.Fatalf("something was deleted: %v", request)
		}
	}
}

// expectOnlyDrift makes one hand edit, which must be the first in the history.
func (m *managed) expectOnlyDrift(r ref, patch, pointer, want string) {
	m.w.Helper()
	m.patch(r, patch)
	m.await(r, pointer, want)
	if first := m.w.awaitDrift(1); first.Object.Name != r.name {
		m.w.Fatalf("false drift: %+v", first)
	}
}

func objectsCarryOn(w *world, c *managed) func() {
	content := func(fields bool) string {
		kind, text := crd(policyGroup, "Rule"), namespace("$NS-own")+rule("r", "Audit")+deployment("web")+cm("shared", "1")
		if !fields {
			return kind + strings.NewReplacer("  action: Audit\n", "", "        readinessProbe: {httpGet: {port: 80}}\n", "").Replace(text)
		}
		return strings.Replace(kind, "names: {", "names: {shortNames: [$NS], ", 1) + text
	}
	w.source("s", "", "k", content(true)+cm("later", "1"))
	p := w.legacy(c, "p", detectDrift+refs("s")).deployed(content(true) + cm("later", "1")).summarised("Provisioned")
	c.patch(configMap("shared"), "data: {theirs: kept}")
	own, kind := ref{"v1", "Namespace", "", "$NS-own"}, crdRef(policyGroup, "Rule")
	same := c.sameUIDs(own, kind, ruleRef("r"), deploymentRef("web"), configMap("shared"), configMap("later"))
	return func() {
		p.ready()
		same()
		c.expectNoDeletion()
		c.expect(configMap("shared"), "/data/theirs", "kept")
		c.expectOnlyDrift(configMap("later"), "data: {v: edited}", "/data/v", "1")

		w.source("s", "", "k", content(false))
		c.awaitAbsent(configMap("later"))
		c.expect(ruleRef("r"), "/spec/action", "")
		c.expect(deploymentRef("web"), "/spec/template/spec/containers/0/readinessProbe", "")
		c.expect(kind, "/spec/names/shortNames", "")

		p.remove()
		c.expectAbsent(deploymentRef("web"))
		c.expectAbsent(ruleRef("r"))
		// Sveltos may have found these two in place.
		c.expect(own, "/metadata/deletionTimestamp", "")
		c.expect(kind, "/metadata/deletionTimestamp", "")
	}
}

func releasesCarryOn(w *world, c *managed) func() {
	repository, first := w.charts(), cm("app", "default")+"  old: x\n"+deployment("app")
	w.must(repository.PublishFiles("app", "1.0.0", w.templates(first)))
	w.must(repository.PublishFiles("app", "2.0.0", w.templates(cm("app", "2"))))
	p := w.legacy(c, "p", detectDrift+"helmCharts:\n"+chart(repository.URL, "app", "1.0.0", "")).installed("app", first).summarised("Provisioned")
	same := c.sameUIDs(configMap("app"), deploymentRef("app"), releaseRecord("app", 1))
	return func() {
		p.ready()
		same()
		c.expectAbsent(releaseRecord("app", 2))
		// Only Helm's own field manager has ever owned the field.
		probe := "/spec/template/spec/containers/0/readinessProbe"
		c.expectOnlyDrift(deploymentRef("app"), "[{op: remove, path: "+probe+"}]", probe+"/httpGet/port", "80")

		p.set(detectDrift + "helmCharts:\n" + chart(repository.URL, "app", "2.0.0", ""))
		c.await(configMap("app"), "/data", `{"v":"2"}`)
		c.awaitAbsent(deploymentRef("app"))
		p.remove()
		c.expectAbsent(configMap("app"))
	}
}

func editsMeanwhile(w *world, c *managed) func() {
	w.source("s", "", "k", cm("stays", "1"))
	w.source("next", "", "k", cm("moved", "1"))
	p := w.legacy(c, "p", refs("s")).deployed(cm("stays", "1") + "  old: x\n" + cm("moved", "1") + "  old: x\n" + deployment("left"))
	p.installed("dropped", cm("dropped", "1")).summarised("Provisioned")
	heir := w.profile("heir", refs("next"))
	// A copy has the marks too, and is not Sveltos's.
	c.apply(fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: copy, namespace: $NS, labels: %s, annotations: %s}}",
		c.get(configMap("stays"), "/metadata/labels"), c.get(configMap("stays"), "/metadata/annotations")))
	deleted := w.legacy(c, "deleted", refs("missing")).deployed(cm("withdrawn", "1")).installed("gone", cm("gone", "1")).summarised("Provisioned")
	w.hub.delete(deleted.ref())
	w.hub.delete(deleted.summaryRef())
	same := c.sameUIDs(configMap("stays"), configMap("moved"), configMap("copy"))
	return func() {
		p.ready()
		heir.ready()
		w.hub.awaitAbsent(deleted.ref())
		for _, r := range []ref{deploymentRef("left"), configMap("dropped"), releaseRecord("dropped", 1), configMap("withdrawn"), configMap("gone")} {
			c.expectAbsent(r)
		}
		same()
		c.expect(configMap("stays"), "/data", `{"v":"1"}`)
		c.expect(configMap("moved"), "/data", `{"v":"1"}`)
	}
}

func oneTimeStaysDone(w *world, c *managed) func() {
	w.source("s", "", "k", cm("done", "edited since"))
	w.source("other", "", "k", cm("failed", "2"))
	done := w.legacy(c, "done", "syncMode: OneTime\n"+refs("s")).deployed(cm("done", "1")).summarised("Provisioned")
	failed := w.legacy(c, "failed", "syncMode: OneTime\n"+refs("other")).deployed(cm("failed", "1")).summarised("Failed")
	// An outage rewrites the state of the features.
	c.proxy.Refuse()
	return func() {
		done.await(edictv1.ReasonUnreachable)
		c.proxy.Heal()
		done.ready()
		failed.ready()
		c.expect(configMap("done"), "/data/v", "1")
		c.expect(configMap("failed"), "/data/v", "2")
		done.remove()
		c.expectAbsent(configMap("done"))
	}
}

func pausedWinnerKeepsItsOwn(w *world, c *managed) func() {
	repository := w.charts()
	w.must(repository.PublishFiles("app", "1.0.0", w.templates(cm("app", "{{ .Values.v }}"))))
	w.source("s", "", "k", cm("a", "winner"))
	w.source("rival", "", "k", cm("a", "loser"))
	winner := w.legacy(c, "winner", refs("s")+"helmCharts:\n"+chart(repository.URL, "app", "1.0.0", ""))
	winner.patch("metadata: {annotations: {cluster.x-k8s.io/paused: 'true'}}")
	winner.deployed(cm("a", "winner")).installed("app", cm("app", "default")).summarised("Provisioned")
	loser := w.legacy(c, "loser", refs("rival")+"helmCharts:\n"+chart(repository.URL, "app", "1.0.0", "values: 'v: loser'")).summarised("Failed")
	return func() {
		loser.await(edictv1.ReasonConflict, "ConfigMap $NS/a is managed by ClusterProfile $NS-winner", "$NS/app is managed by")
		c.expectWrites(0)
		winner.patch("metadata: {annotations: null}")
		winner.ready()
		c.expect(configMap("a"), "/data/v", "winner")
	}
}

func dryRunSeesWhatWasLeft(w *world, c *managed) func() {
	w.source("s", "", "k", cm("same", "1")+cm("shrunk", "1"))
	p := w.legacy(c, "p", "syncMode: DryRun\n"+refs("s")).deployed(cm("same", "1") + cm("shrunk", "1") + "  old: x\n" + cm("left", "1"))
	p.installed("dropped", cm("dropped", "1")).summarised("Provisioned")
	return func() {
		rows := p.report(c)
		w.expectRow(rows, "ConfigMap/same", configv1.ActionNone)
		w.expectRow(rows, "ConfigMap/shrunk", configv1.ActionUpdate, "-  old: x")
		w.expectRow(rows, "ConfigMap/left", configv1.ActionDelete)
		w.expectRow(rows, "Release/dropped", configv1.ActionDelete)
		c.expectWrites(0)
	}
}

func labelsAndFinalizers(w *world, c *managed) func() {
	c.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: graded, namespace: $NS}, data: {grade: kept}}")
	classifiers := map[string]ref{}
	for _, key := range []string{"kept", "lapsed", "deleted"} {
		classifiers[key] = w.libObject("Classifier", key, byGrade(key, "{key: $NS-"+key+", value: x}"))
		c.label("$NS-"+key, "x")
		report := c.reportOf(classifiers[key])
		w.hub.apply(fmt.Sprintf("{apiVersion: %s, kind: ClassifierReport, metadata: {namespace: $NS, name: %s}, "+
			"spec: {clusterNamespace: $NS, clusterName: c, clusterType: Sveltos, classifierName: $NS-%s, match: true}}", libAPI, report.name, key))
		w.hub.patchStatus(report, w.expand(`{"status": {"managedLabels": ["$NS-`+key+`"]}}`))
	}
	w.hub.apply("{apiVersion: " + libAPI + ", kind: Set, metadata: {namespace: $NS, name: set}, spec: {}}")
	held := map[ref]string{
		classifiers["deleted"]: "classifier", w.libObject("ClusterSet", "set", "maxReplicas: 1"): "clusterset", {libAPI, "Set", "$NS", "set"}: "set",
		w.libObject("ClusterHealthCheck", "check", "livenessChecks: [{name: a, type: Addons}]\nnotifications: [{name: e, type: KubernetesEvent}]"): "clusterhc",
	}
	for r, prefix := range held {
		w.hub.patch(r, "metadata: {finalizers: ["+prefix+"finalizer.projectsveltos.io]}")
		w.hub.delete(r)
	}
	w.hub.patch(classifiers["kept"], "metadata: {finalizers: [classifierfinalizer.projectsveltos.io, example.com/theirs]}")
	return func() {
		for r := range held {
			w.hub.awaitAbsent(r)
		}
		w.hub.await(c.ref(), "/metadata/labels/"+w.ns+"-lapsed", "")
		w.hub.await(c.ref(), "/metadata/labels/"+w.ns+"-deleted", "")
		w.hub.expect(c.ref(), "/metadata/labels/"+w.ns+"-kept", "x")
		w.hub.delete(classifiers["kept"])
		w.hub.await(classifiers["kept"], "/metadata/finalizers", `["example.com/theirs"]`)
		w.hub.patch(classifiers["kept"], "metadata: {finalizers: null}")
	}
}

func generatedProfilesKeepTheirNames(w *world, c *managed) func() {
	w.source("answer", instantiated, "k", answer("{{ .Resource.data.v }}"))
	c.request("a", "one")
	tr := w.trigger("oneForEvent: true\n" + refs("answer"))
	generate := func(request string) (*legacy, ref) {
		labels := strings.ReplaceAll("@eventtriggername: $NS-t, @clusterNamespace: $NS, @clustername: c, @resourcenamespace: $NS, @resourcename: "+request+
			", @refnamespace: $NS, @refname: answer", "@", "eventtrigger.lib.projectsveltos.io/")
		copied := ref{"v1", "ConfigMap", "projectsveltos", "sveltos-$NS-random-" + request}
		w.hub.apply(fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: projectsveltos, name: %s, labels: {%s}}, data: %s}",
			copied.name, labels, data([]string{"k", cm("for-"+request, "one")})))
		p := w.legacy(c, "random-"+request, "clusterRefs: [{apiVersion: "+libAPI+", kind: SveltosCluster, namespace: $NS, name: c}]\n"+
			"policyRefs: [{kind: ConfigMap, namespace: projectsveltos, name: "+copied.name+"}]")
		p.patch("metadata: {labels: {" + labels + "}}")
		return p.deployed(cm("for-"+request, "one")).summarised("Provisioned"), copied
	}
	kept, keptCopy := generate("a")
	lapsed, lapsedCopy := generate("b")
	sameOnHub, same := w.hub.sameUIDs(kept.ref(), kept.summaryRef(), keptCopy), c.sameUIDs(configMap("for-a"))
	return func() {
		tr.ready(1)
		w.hub.awaitAbsent(lapsed.ref())
		w.hub.awaitAbsent(lapsedCopy)
		c.expectAbsent(configMap("for-b"))
		c.request("a", "two")
		c.await(configMap("for-a"), "/data/v", "two")
		sameOnHub()
		same()
		tr.remove()
		c.expectAbsent(configMap("for-a"))
	}
}

func capiSummaryStays(w *world, _ *managed) func() {
	w.installCapi("v1beta2")
	c := w.withKubeconfig("capi", "capi-kubeconfig", "value")
	c.apply(namespace("$NS"))
	w.hub.apply("{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {namespace: $NS, name: capi, labels: {capi: $NS}}, " +
		"status: {initialization: {controlPlaneInitialized: true}}}")
	w.source("s", "", "k", cm("stays", "1"))
	p := w.legacy(c, "p", "clusterSelector: {matchLabels: {capi: $NS}}\n"+refs("s"))
	p.clusterType = "capi"
	p.deployed(cm("stays", "1") + cm("left", "1")).summarised("Provisioned")
	same := w.hub.sameUIDs(p.summaryRef())
	return func() {
		defer w.removeCapi()
		p.ready()
		same()
		c.expectAbsent(configMap("left"))
	}
}
