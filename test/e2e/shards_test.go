package e2e

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
)

const holderPointer = "/metadata/annotations/edict.dev~1shard-holder"

// assign takes "null" for the main hub.
func (m *managed) assign(shard string) {
	m.w.Helper()
	m.w.hub.patch(m.ref(), "metadata: {annotations: {sharding.projectsveltos.io/key: "+shard+"}}")
}

// Not parallel: a second hub would add to the downloads that other tests count.
func TestShards(t *testing.T) {
	pushOnly(t, "it is about the hubs' own connections")
	w := newWorld(t)
	fleet, repository := w.registerAll("env=prod", "env=dev"), w.charts()
	stays, moves := fleet[0], fleet[1]
	w.must(repository.PublishFiles("app", "1.0.0", w.templates(cm("app", "{{ .Values.v }}"))))
	release := func(value string) string {
		return "helmCharts:\n" + chart(repository.URL, "app", "1.0.0", "values: 'v: "+value+"'")
	}
	commit := func(value string) { w.source("policy", templated, "a", cm(ownName, value)) }
	commit("wanted")
	charted, paced := w.profile("chart", release("one")), w.profile("paced", withDrift+notBad+refs("policy"))
	paced.patch("metadata: {annotations: {edict.dev/rollout-order: 'env=dev; env=prod'}}")
	report := moves.reportOf(w.checkHealth("maps", gradeConfigMaps))
	settled := func(holder string) {
		t.Helper()
		w.hub.await(moves.ref(), holderPointer, holder)
		moves.idle(2)
		charted.ready()
		paced.ready()
	}
	settled("")
	w.hub.await(report, "/spec/clusterName", moves.name)
	reportUID := w.hub.uid(report)

	// A shard with no hub is not left green.
	moves.proxy.Reset()
	moves.assign("blue")
	paced.await(edictv1.ReasonUnreachable, `no hub serves the shard "blue"`)
	blue, err := runDeployment("blue")
	w.must(err)
	t.Cleanup(func() {
		blue.Kill()
		suite.earlierLogs += blue.Log()
	})
	settled("blue")
	moves.expectWrites(0)
	w.awaitSeries(blue, `edict_cluster_reachable{cluster_name="c1",cluster_namespace="$NS"} 1`)
	w.expectNoSeries(blue, `cluster_name="c0"`)
	w.expectNoSeries(suite.hub, `cluster_name="c1",cluster_namespace="$NS"`)
	controllers, err := w.series(blue, "controller_runtime_active_workers{")
	w.must(err)
	if others := slices.DeleteFunc(controllers, regexp.MustCompile(`"(clustersummary|debuggingconfiguration|denialreport|grants|heartbeat|hubagent|shard|sveltoscluster)"`).MatchString); len(others) > 0 {
		t.Errorf("a shard runs what is the main hub's: %s", others)
	}

	// Each cluster has one hub.
	stays.proxy.Reset()
	for n, m := range fleet {
		m.editAndSeeRepair(m.name)
		w.awaitRecordCount(n + 1)
		m.expectWrites(1)
	}

	// The main hub's cluster waits for the wave of the other shard.
	commit("bad")
	paced.await(edictv1.ReasonProvisioning, "$NS/c1: spec.validateHealths[0] (sane)", "$NS/c0: waiting for its turn")
	stays.idle(2)
	w.expectRunning(fleet, "bad", "c1")
	commit("fixed")
	stays.await(configMap("c0"), "/data/v", "fixed")

	// A move waits for a Helm action, which is then not repeated.
	reached, gate := make(chan struct{}), make(chan struct{})
	var once sync.Once
	moves.proxy.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method != http.MethodGet && strings.HasSuffix(r.URL.Path, "/configmaps/app") {
			once.Do(func() { close(reached) })
			<-gate
		}
		return false
	})
	charted.set(release("two"))
	<-reached
	moves.assign("null")
	stays.idle(2)
	holder := w.hub.get(moves.ref(), holderPointer)
	if close(gate); holder != "blue" {
		t.Errorf("the holder became %q in the middle of a Helm action", holder)
	}
	settled("")
	moves.expect(releaseRecord("app", 2), "/metadata/labels/status", "deployed")
	moves.expectAbsent(releaseRecord("app", 3))

	// A hub that has died is relieved once its Lease has gone, and not before.
	moves.proxy.Reset()
	moves.assign("blue")
	settled("blue")
	looker := w.viewer()
	w.hub.await(moves.ref(), "/status/heartbeats/edict-hub-blue/validSeconds", "75")
	looker.awaitStatus("$NS-chart", 0, "All in force")
	blue.Kill()
	moves.ageHeartbeat("edict-hub-blue")
	looker.awaitStatus("$NS-chart", 3, `the hub of the shard "blue" has stopped`)
	moves.assign("null")
	stays.idle(1)
	before := len(moves.proxy.Requests())
	if stays.idle(2); len(moves.proxy.Requests()) != before {
		t.Errorf("the main hub reached a cluster that it does not hold: %v", moves.proxy.Requests()[before:])
	}
	w.must(dropLease("blue"))
	settled("")
	looker.awaitStatus("$NS-chart", 0, "All in force")
	moves.expectWrites(0)
	w.hub.expect(report, "/metadata/uid", reportUID)
}
