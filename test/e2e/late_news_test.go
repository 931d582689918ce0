package e2e

import (
	"context"
	"maps"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
)

// Not parallel: it restarts the hub.
func TestADeletionDoesNotTrustAWatchThatLags(t *testing.T) {
	for resource, move := range map[string]func(w *world, giver, taker profile){
		"configmaps": func(w *world, giver, _ profile) {
			w.source("taken", "", "a", cm("taken", "1")+cm("moving", "2"))
			giver.set(refs("kept"))
		},
		"clusterprofiles": func(w *world, _, taker profile) {
			w.source("new", "", "a", cm("moving", "2"))
			taker.set(refs("taken", "new"))
			w.source("given", "", "a", "")
		},
	} {
		t.Run(resource, func(t *testing.T) {
			w := newWorld(t)
			proxy, kubeconfig := w.hubProxy()
			var deaf atomic.Bool
			proxy.Intercept(func(reply http.ResponseWriter, r *http.Request) bool {
				isWatch := strings.HasSuffix(r.URL.Path, "/"+resource) && r.URL.Query().Has("watch")
				if isWatch {
					proxy.Forward(deafWatch{reply, &deaf}, r)
				}
				return isWatch
			})
			killHub(t)
			startHub(t, "--kubeconfig", kubeconfig)
			c := w.register("c", 0)
			for name, object := range map[string]string{"kept": "kept", "given": "moving", "taken": "taken"} {
				w.source(name, "", "a", cm(object, "1"))
			}
			giver, taker := w.profile("giver", refs("kept", "given")), w.profile("taker", refs("taken"))
			giver.ready()
			taker.ready()
			uid := c.uid(configMap("moving"))

			deaf.Store(true)
			move(w, giver, taker)
			w.eventually(func() error { return w.contains(w.hub.get(giver.summary(c), "/status"), taker.name+" to take it over") })
			killHub(t)
			startHub(t)
			c.await(configMap("moving"), "/data/v", "2")
			c.expect(configMap("moving"), "/metadata/uid", uid)
		})
	}
}

func TestAChartWaitsForAnOverrideToBeGivenUp(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c, repository := w.register("c", 0), w.charts()
	w.must(repository.PublishFiles("app", "1.0.0", w.templates(cm("own", "chart"), cm("shared", "chart"))))
	w.profile("chart", withDrift+"helmCharts:\n"+chart(repository.URL, "app", "1.0.0", "")).ready()
	w.source("s", "", "a", cm("shared", "source"))
	override := w.profile("override", refs("s"))
	override.ready()

	// The API server refuses the new object, so the old one cannot leave yet.
	w.source("s", "", "a", cm("Not_A_Name", "1"))
	override.await(edictv1.ReasonFailed)
	// This repair shows that the chart's profile has had a pass since.
	c.delete(configMap("own"))
	c.await(configMap("own"), "/data/v", "chart")
	w.awaitDrift(1)
	c.expect(configMap("shared"), "/data/v", "source")

	w.source("s", "", "a", cm("other", "1"))
	c.await(configMap("shared"), "/data/v", "chart")
}

// The upgrade leaves the override's fields alone, so the object's generation does not show that the release has moved on.
func TestAnOverrideThatEndsBesideAnUpgradeLeavesTheNewContent(t *testing.T) {
	t.Parallel()
	const image = "/spec/template/spec/containers/0/image"
	running := func(tag string) string {
		return "{apiVersion: apps/v1, kind: Deployment, metadata: {name: app, namespace: $NS}, spec: {selector: {matchLabels: {app: app}}, " +
			"template: {metadata: {labels: {app: app}}, spec: {containers: [{name: main, image: 'app:" + tag + "'}]}}}}\n"
	}
	w := newWorld(t)
	c, repository := w.register("c", 0), w.charts()
	for _, version := range []string{"1.0.0", "2.0.0"} {
		w.must(repository.PublishFiles("app", version, w.templates(running(version))))
	}
	owner := w.profile("chart", "helmCharts:\n"+chart(repository.URL, "app", "1.0.0", ""))
	owner.ready()
	w.source("s", "", "a", running("source"), "b", cm("b", "1"))
	override := w.profile("override", refs("s"))
	override.ready()

	// The first hand-over fails. The next pass then reads the release's state, and hears the answer only after the upgrade.
	var refused, read atomic.Bool
	held, resume := context.WithCancel(w.Context())
	refuse := failWhere(http.StatusInternalServerError, func(r *http.Request) bool { return r.Method == http.MethodPatch && !refused.Swap(true) })
	c.proxy.Intercept(func(out http.ResponseWriter, r *http.Request) bool {
		if r.Method != http.MethodGet || !strings.HasSuffix(r.URL.Path, "/secrets") || r.URL.Query().Has("watch") || !refused.Load() || read.Load() {
			return strings.HasSuffix(r.URL.Path, "/deployments/app") && refuse(out, r)
		}
		reply := httptest.NewRecorder()
		c.proxy.Forward(reply, r)
		read.Store(true)
		<-held.Done()
		maps.Copy(out.Header(), reply.Header())
		_, _ = out.Write(reply.Body.Bytes())
		return true
	})
	w.source("s", "", "b", cm("b", "1"))
	w.eventually(func() error { return w.contains(strconv.FormatBool(read.Load()), "true") })
	owner.set("helmCharts:\n" + chart(repository.URL, "app", "2.0.0", ""))
	c.await(releaseRecord("app", 2), "/metadata/labels/status", "deployed")
	resume()

	c.await(deploymentRef("app"), ownerName, "")
	c.expect(deploymentRef("app"), image, "app:2.0.0")
	override.readyOn(c)
}

// Not parallel: it restarts the hub.
func TestFailedDiscoveryIsNoDrift(t *testing.T) {
	w := newWorld(t)
	c := w.register("c", 0)
	w.source("s", "", "a", cm("edited", "1"))
	p := w.profile("p", withDrift+refs("s"))
	p.ready()

	killHub(t)
	w.source("s", "", "a", cm("edited", "2"))
	var failed atomic.Bool
	c.proxy.Intercept(failWhere(http.StatusInternalServerError, func(r *http.Request) bool {
		return r.URL.Path == "/api/v1" && !failed.Swap(true)
	}))
	startHub(t)
	c.await(configMap("edited"), "/data/v", "2")
	p.ready()
	// A false record would come before this one.
	c.delete(configMap("edited"))
	c.await(configMap("edited"), "/data/v", "2")
	if drift := w.awaitDrift(1); drift.Type != edictv1.DriftDeleted || drift.Message != "" || !failed.Load() {
		t.Errorf("got %+v; discovery failed: %t", drift, failed.Load())
	}
}

// Not parallel: it restarts the hub.
func TestAnUpgradeThatWasNeverRecordedIsNoDrift(t *testing.T) {
	w := newWorld(t)
	proxy, kubeconfig := w.hubProxy()
	c, repository := w.register("c", 0), w.charts()
	killHub(t)
	startHub(t, "--kubeconfig", kubeconfig)
	w.must(repository.PublishFiles("app", "1.0.0", w.templates(cm("own", "{{ .Values.v }}"))))
	spec := withDrift + "helmCharts:\n"
	p := w.profile("p", spec+chart(repository.URL, "app", "1.0.0", ""))
	p.ready()

	// From the upgrade's first write on, no status is stored.
	var refused atomic.Int32
	c.proxy.Reset()
	proxy.Intercept(failWhere(http.StatusInternalServerError, func(r *http.Request) bool {
		return strings.HasSuffix(r.URL.Path, p.summary(c).name+"/status") && len(c.proxy.Writes()) > 0 && refused.Add(1) > 0
	}))
	p.set(spec + chart(repository.URL, "app", "1.0.0", "values: 'v: next'"))
	c.await(releaseRecord("app", 2), "/metadata/labels/status", "deployed")
	killHub(t)
	refused.Store(0)
	startHub(t, "--kubeconfig", kubeconfig)
	w.eventually(func() error { return atLeast(int(refused.Load()), 3) })
	proxy.Intercept(nil)
	p.ready()

	c.expect(configMap("own"), "/metadata/annotations/edict.dev~1repaired-at", "")
	c.delete(configMap("own"))
	c.await(configMap("own"), "/data/v", "next")
	if drift := w.awaitDrift(1); drift.Type != edictv1.DriftDeleted {
		t.Errorf("got %+v", drift)
	}
}

// An API server that deletes a profile while it accepts its finalizer leaves just this.
func TestASummaryThatNeverHadAProfileGoes(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.register("c", 0)
	w.hub.apply(`{apiVersion: ` + configAPI + `, kind: ClusterSummary, metadata: {name: $NS-p-sveltos-c, namespace: $NS,
  labels: {projectsveltos.io/cluster-profile-name: $NS-p}, finalizers: [` + configv1.ClusterSummaryFinalizer + `],
  ownerReferences: [{apiVersion: ` + configAPI + `, kind: ClusterProfile, name: $NS-p, uid: gone, controller: true}]},
  spec: {clusterNamespace: $NS, clusterName: c, clusterType: Sveltos}}`)
	w.hub.awaitAbsent(profile{w, w.ns + "-p"}.summary(c))
}

func TestADeletionThatWasNeverRecordedIsNoDrift(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.register("c", 0)
	w.source("s", "", "a", cm("a", "1"), "b", cm("b", "1"))
	p := w.profile("p", withDrift+refs("s"))
	p.ready()
	held, resume := context.WithCancel(w.Context())
	c.proxy.Intercept(func(out http.ResponseWriter, r *http.Request) bool {
		if r.Method != http.MethodDelete {
			return false
		}
		c.proxy.Forward(httptest.NewRecorder(), r)
		<-held.Done()
		http.Error(out, "the reply is lost", http.StatusInternalServerError)
		return true
	})
	w.source("s", "", "b", cm("b", "1"))
	c.awaitAbsent(configMap("a"))
	w.source("s", "", "a", cm("a", "1"), "b", cm("b", "2"))
	c.idle(2)
	resume()
	c.await(configMap("a"), "/data/v", "1")
	c.await(configMap("b"), "/data/v", "2")
	p.readyOn(c)
	w.expectNoDrift()
}

func TestAChartDoesNotWaitForAnObjectThatWasDeleted(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.register("c", 0)
	repository := w.charts()
	w.must(repository.PublishFiles("app", "1.0.0", w.templates(deployment("app"))))
	var deleted atomic.Bool
	c.proxy.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if strings.HasSuffix(r.URL.Path, "/deployments") && r.URL.Query().Has("fieldSelector") && !deleted.Swap(true) {
			if err := c.Client.Delete(r.Context(), c.stub(deploymentRef("app"))); err != nil {
				t.Error(err)
			}
		}
		return false
	})
	w.profile("p", "helmCharts:\n"+chart(repository.URL, "app", "1.0.0", "options: {wait: true, timeout: 1h}")).ready()
	c.expect(releaseRecord("app", 1), "/metadata/labels/status", "failed")
	c.uid(deploymentRef("app"))
}
