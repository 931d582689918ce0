package e2e

import (
	"strings"
	"testing"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
)

func TestReleaseStatusHasWhatOtherProgramsRead(t *testing.T) {
	w := newWorld(t)
	killHub(t)
	startHub(t, "--helm-chart-update-check-interval=1s")
	c, repository := w.register("c", 0), w.charts()
	files := w.templates(cm("a", "{{ .Values.v }}"))
	files["Chart.yaml"] = "{apiVersion: v2, name: app, version: 0.0.0, appVersion: v7}"
	w.must(repository.PublishFiles("app", "1.0.0", files))
	p := w.profile("p", "helmCharts:\n"+chart(repository.URL, "app", "1.0.0", ""))
	p.ready()
	const release = "/status/helmReleaseSummaries/0/"
	configuration := ref{configAPI, "ClusterConfiguration", "$NS", "sveltos--c"}
	w.hub.await(configuration, "/metadata/ownerReferences/1/uid", w.hub.uid(p.ref()))
	w.eventually(func() error { return w.contains(w.hub.get(configuration, "/status"), `"appVersion":"v7"`) })

	first := w.hub.get(p.summary(c), release+"valuesHash")
	p.set("helmCharts:\n" + chart(repository.URL, "app", "1.0.0", "values: 'v: other'"))
	p.ready()
	if second := w.hub.get(p.summary(c), release+"valuesHash"); first == "" || second == first {
		t.Errorf("valuesHash went from %q to %q", first, second)
	}

	c.proxy.Reset()
	for _, version := range []string{"1.0.1", "1.1.0", "2.0.0-rc.1"} {
		w.must(repository.PublishFiles("app", version, files))
	}
	w.hub.await(p.summary(c), release+"latestVersion", "1.1.0")
	w.hub.expect(p.summary(c), release+"latestPatchVersion", "1.0.1")
	w.awaitSeries(suite.hub, `projectsveltos_outdated_helm_chart{cluster_name="c",cluster_namespace="$NS",profile="$NS-p",release_name="app",release_namespace="$NS"} 1`)
	c.expectWrites(0)

	p.set("helmCharts:\n" + chart(repository.URL, "app", "9.0.0", ""))
	p.await(edictv1.ReasonFailed)
	w.must(w.contains(w.hub.get(p.summary(c), "/status/featureSummaries"), "chart=app, releaseNamespace=$NS, releaseName=app: "))
}

func TestDebuggingConfigurationSetsTheLogLevel(t *testing.T) {
	pushOnly(t, "it reads the passes in the hub's log")
	w := newWorld(t)
	w.register("c", 0)
	debugging := ref{libAPI, "DebuggingConfiguration", "", "default"}
	w.deleteAfterwards(debugging)
	logs := func(text string) { w.eventually(func() error { return w.contains(suite.hub.Log(), text) }) }
	if strings.Contains(suite.hub.Log(), "a pass has ended") {
		t.Error("the hub logs each pass unasked")
	}
	w.hub.apply("{apiVersion: " + libAPI + ", kind: DebuggingConfiguration, metadata: {name: default}, spec: {configuration: [{component: AddonManager, logLevel: LogLevelDebug}]}}")
	logs("verbosity=1")
	w.source("s", "", "k", cm("a", "1"))
	w.profile("p", refs("s")).ready()
	logs("a pass has ended")
	w.hub.delete(debugging)
	logs("verbosity=0")
}
