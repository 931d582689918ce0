package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"strings"
	"sync/atomic"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/deploy/plan"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/revision/store"
)

func TestABadCommitIsShownBesideTheOneInForce(t *testing.T) {
	t.Parallel()
	w := newWorld(t).viewer()
	c, git := w.register("c", 0), w.fluxSource("GitRepository")
	git.commit("good", "a.yaml", cm("a", "1"))
	p := w.profile("p", "policyRefs: [{kind: GitRepository, name: src}]")
	p.ready()
	expectBoth := func(commit string) {
		t.Helper()
		w.hub.await(p.summary(c), "/status/pendingRevisions/0/revision", "main@sha1:"+commit)
		w.hub.expect(p.summary(c), "/status/revisions/0/revision", "main@sha1:good")
	}
	git.commit("unreadable", "a.yaml", "kind: [")
	expectBoth("unreadable")
	const note = "GitRepository/$NS/src is in force at main@sha1:good; main@sha1:unreadable is not in place"
	w.awaitStatus("$NS-p", 3, "InvalidInput", note)
	w.awaitStatus("$NS-p -o json", 3, `"revisions": [ { "source": "GitRepository/$NS/src", "revision": "main@sha1:good"`,
		`"pendingRevisions": [ { "source": "GitRepository/$NS/src", "revision": "main@sha1:unreadable"`)
	ui, address, err := suite.fleet.StartDashboard(t.Context(), suite.binary, append(w.flags, "--port=0")...)
	w.must(err)
	w.eventually(func() error {
		page, _ := fetch(strings.TrimPrefix(address, "http://"), "/clusters/"+w.ns+"/c")
		return w.contains(page, "In force:</b> GitRepository/$NS/src at <code>main@sha1:good", note)
	})
	w.must(ui.Interrupt())

	git.commit("refused", "a.yaml", cm("a", "1")+cm("Not_Valid", "1"))
	expectBoth("refused")
	url, _ := git.server.PublishFile("tampered", w.tarball("a.yaml", cm("a", "2")))
	git.announce("tampered", url, "sha256:"+strings.Repeat("0", 64))
	expectBoth("tampered")

	// A good commit leaves none pending.
	git.commit("many", "a.yaml", cm("a", "1")+cm("b", "1")+cm("c", "1"))
	p.awaitRevision(c, "main@sha1:many")
	w.hub.expect(p.summary(c), "/status/pendingRevisions", "")
}

func TestNoReferenceReadsTheStore(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c, p := w.driftable("a")
	repository := w.charts()
	w.must(repository.PublishFiles("app", "1.0.0", w.templates(cm("app", "1"))))
	stored := w.hub.get(p.summary(c), "/status/inventory/revisions/0")
	w.hub.expect(ref{"v1", "Secret", "edict-revisions", stored}, "/immutable", "true")
	const refusal = "no reference may read"
	at := "kind: Secret, namespace: edict-revisions, name: "
	w.source("copy", templated, "a", cm("copy", `{{ (getResource "S").data.data }}`))
	for name, spec := range map[string]string{
		"template":  refs("copy") + "templateResourceRefs: [{identifier: S, resource: {apiVersion: v1, " + at + stored + "}}]",
		"optional":  refs("copy") + "templateResourceRefs: [{identifier: S, optional: true, resource: {apiVersion: v1, " + at + "key}}]",
		"policy":    "policyRefs: [{" + at + stored + "}]",
		"kustomize": "kustomizationRefs: [{" + at + stored + "}]",
		"patches":   refs("copy") + "patchesFrom: [{" + at + stored + "}]",
		"values":    "helmCharts:\n" + chart(repository.URL, "app", "1.0.0", "valuesFrom: [{"+at+"key}]"),
	} {
		w.must(w.contains(w.planner().run(profileFile(name, "", spec), 1), refusal))
		w.profile(name, spec).await(edictv1.ReasonInvalidInput, refusal)
	}
	c.expectAbsent(configMap("copy"))

	route := ref{"edict.dev/v1alpha1", "AlertRoute", "", "$NS"}
	w.hub.apply("{apiVersion: edict.dev/v1alpha1, kind: AlertRoute, metadata: {name: $NS}, spec: {clusterSelector: {matchLabels: {test: $NS}}, events: [Drift]," +
		" notifications: [{name: hook, type: Webhook, notificationRef: {apiVersion: v1, " + at + "key}}]}}")
	w.deleteAfterwards(route)
	w.eventually(func() error { return w.contains(w.hub.get(route, "/status"), refusal) })

	// The script names the cluster only if it is given no Secret.
	classifier := w.libObject("ManagementClusterClassifier", "store", `
classifierLabels: [{key: saw, value: nothing}]
matchResources: [{group: "", version: v1, kind: Secret, namespace: edict-revisions}, {group: "", version: v1, kind: ConfigMap, namespace: $NS, name: copy}]
classificationLua: |
  function evaluate()
    for _, r in ipairs(resources) do
      if r.kind == "Secret" then error("it read " .. r.metadata.name) end
    end
    return {{kind = "SveltosCluster", namespace = "$NS", name = "c"}}
  end`)
	w.hub.awaitCondition(classifier, edictv1.ConditionReady, "Evaluated", "1 of the 1 clusters")
}

// Not parallel: it restarts the hub.
func TestAChartIsStoredAfterTheStoreHasFailed(t *testing.T) {
	w := newWorld(t)
	proxy, kubeconfig := w.hubProxy()
	killHub(t)
	startHub(t, "--kubeconfig", kubeconfig)
	w.register("c", 0)
	repository := w.charts()
	w.must(repository.PublishFiles("app", "1.0.0", w.templates(cm("app", "wanted"))))
	var refused atomic.Pointer[string]
	proxy.Intercept(failWhere(http.StatusInternalServerError, func(r *http.Request) bool {
		isChart := strings.Contains(r.URL.Path, "/"+store.DefaultNamespace+"/secrets/chart-")
		if isChart {
			refused.Store(new(path.Base(r.URL.Path)))
		}
		return isChart
	}))
	p := w.profile("p", "helmCharts:\n"+chart(repository.URL, "app", "1.0.0", ""))
	p.ready()
	w.eventually(func() error {
		if refused.Load() == nil {
			return errors.New("the hub has not tried to store the chart")
		}
		return nil
	})

	proxy.Intercept(nil)
	w.hub.await(ref{"v1", "Secret", store.DefaultNamespace, *refused.Load()}, "/metadata/labels/edict.dev~1stored", "chart")
	p.remove()
}

// Not parallel: it restarts the hub.
func TestAHubThatMayNotStoreStillDeploysAndRepairs(t *testing.T) {
	pushOnly(t, "the hub sends a pull cluster what it has stored")
	w := newWorld(t)
	w.hub.apply(namespace(ungranted))
	killHub(t)
	startHub(t, "--revision-namespace="+ungranted)
	c, repository := w.register("c", 0), w.charts()
	w.must(repository.PublishFiles("app", "1.0.0", w.templates(cm("app", "wanted"))))
	w.source("s", "", "a", cm("a", "wanted"))
	p := w.profile("p", withDrift+refs("s")+"helmCharts:\n"+chart(repository.URL, "app", "1.0.0", ""))
	p.ready()
	w.must(w.contains(w.hub.get(p.summary(c), "/status/warnings"), "its Revision cannot be stored", "forbidden"))
	c.editAndSeeRepair("a")
	c.editAndSeeRepair("app")

	// The hub that deployed it still knows what it applied.
	w.source("s", "", "a", "kind: [")
	p.await(edictv1.ReasonInvalidInput)
	c.delete(configMap("a"))
	c.await(configMap("a"), "/data/v", "wanted")
	w.awaitRepairs(3)
	w.must(w.contains(w.hub.get(p.summary(c), "/status/warnings"), "its Revision cannot be stored"))
	p.remove()
	c.expectAbsent(configMap("app"))
}

func TestRefusedDriftRecordsStopNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var names []string
	for i := range 30 {
		names = append(names, fmt.Sprint("o", i))
	}
	c, p := w.driftable(names...)
	binding := w.refuseOnHub("apiGroups: [edict.dev], operations: [CREATE], resources: [driftrecords]", "request.namespace != '$NS'", "no records here")
	// Admission takes a moment to heed a policy. Each try edits another object, as repeated edits of one would be a fight.
	edits := 0
	editUntil := func(lost bool) {
		t.Helper()
		w.eventually(func() error {
			c.editAndSeeRepair(names[edits%len(names)])
			edits++
			c.idle(1)
			if warnings := w.hub.get(p.summary(c), "/status/warnings"); lost != (w.contains(warnings, "DriftRecords are being lost", "no records here") == nil) {
				return fmt.Errorf("the warnings are %q", warnings)
			}
			return nil
		})
	}
	editUntil(true)
	w.source("more", "", "a", cm("a", "1"))
	p.set(withDrift + refs("policies", "more"))
	c.await(configMap("a"), "/data/v", "1")
	p.ready()
	w.hub.delete(binding)
	editUntil(false)
}

// roles is a source of that many Roles. Their names are long, so that few of them fill an inventory.
func roles(prefix string, count int) string {
	return fmt.Sprintf("{{ range until %d }}\n---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: '%s{{ . }}-{{ repeat 4000 \"x\" }}', namespace: $NS}}\n{{ end }}", count, prefix)
}

func TestAnInventoryFitsOrIsRefusedBeforeTheFirstWrite(t *testing.T) {
	pushOnly(t, "edict plan cannot read such a cluster")
	t.Parallel()
	w := newWorld(t)
	c := w.register("c", 1)
	w.Cleanup(func() { _ = c.Client.Delete(context.Background(), c.stub(ref{"v1", "Namespace", "", "$NS"})) })
	const fits = 249
	w.source("s", templated, "a", roles("a", fits+2))
	c.proxy.Reset()
	const spec = withDrift + "continueOnError: true\n"
	p := w.profile("p", spec+refs("s"))
	p.await(edictv1.ReasonInvalidInput, "251 objects", "split the profile")
	c.expectWrites(0)
	w.must(w.contains(w.planner().run(sourceFile("s", templated, roles("a", fits+3)), 1), "split the profile"))

	w.source("fits", templated, "a", roles("a", fits))
	p.set("syncMode: DryRun\n" + refs("fits"))
	if rows := p.report(c); len(rows) != fits {
		t.Fatalf("the report has %d rows", len(rows))
	}
	p.set(spec + refs("fits"))
	p.ready()
	// An estimate that is too low would show only with thousands of short names.
	var summary configv1.ClusterSummary
	w.must(w.hub.Client.Get(t.Context(), client.ObjectKeyFromObject(w.hub.stub(p.summary(c))), &summary))
	estimate, _ := plan.Size(summary.Status.Inventory)
	if stored := len(object.JSON(summary.Status.Inventory)); stored > estimate {
		t.Errorf("the inventory takes %d bytes, and was estimated at %d", stored, estimate)
	}
	last := ref{rbacAPI, "Role", "$NS", fmt.Sprintf("a%d-%s", fits-1, strings.Repeat("x", 4000))}
	c.delete(last)
	c.await(last, "/kind", "Role")

	// Two profiles that each fit do not fit in one ClusterConfiguration.
	w.source("more", templated, "a", roles("b", 20))
	w.profile("q", refs("more")).ready()
	configuration := ref{configAPI, "ClusterConfiguration", "$NS", "sveltos--c"}
	w.hub.await(configuration, "/status/omittedResources", "18")
}
