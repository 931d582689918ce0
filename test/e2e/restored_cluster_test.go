package e2e

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
)

// backUp gives a function that puts objects back as they are now, as a restore of etcd does.
func (s server) backUp(objects ...ref) (restore func()) {
	s.w.Helper()
	var copies []*unstructured.Unstructured
	for _, r := range objects {
		live, err := s.read(r)
		s.w.must(err)
		live.SetResourceVersion("")
		copies = append(copies, live)
	}
	return func() {
		for _, saved := range copies {
			s.w.must(s.Client.Update(s.w.Context(), saved.DeepCopy()))
		}
	}
}

// away cuts the link for the time of a change.
func (m *managed) away(change func()) {
	m.w.Helper()
	m.proxy.Refuse()
	m.w.hub.await(m.ref(), "/status/connectionStatus", "Down")
	change()
	m.proxy.Heal()
	m.w.hub.await(m.ref(), "/status/connectionStatus", "Healthy")
}

func TestARestoredClusterIsNoticedWithoutDriftDetection(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.register("c", 0)
	repository := w.charts()
	for _, version := range []string{"1", "2"} {
		w.must(repository.PublishFiles("app", version+".0.0", w.templates(cm("charted", version))))
	}
	w.source("s", "", "a", cm("a", "1"), "b", cm("b", "1"))
	w.source("once", "", "a", cm("once", "1"))
	p, once := w.profile("p", refs("s")), w.profile("once", "syncMode: OneTime\n"+refs("once"))
	q := w.profile("q", "helmCharts:\n"+chart(repository.URL, "app", "1.0.0", ""))
	p.ready()
	q.ready()
	once.ready()
	restore := c.backUp(configMap("a"), configMap("charted"), releaseRecord("app", 1))
	w.source("s", "", "a", cm("a", "2"), "b", cm("b", "1"))
	q.set("helmCharts:\n" + chart(repository.URL, "app", "2.0.0", ""))
	c.await(configMap("a"), "/data/v", "2")
	q.ready()
	p.readyOn(c)

	// An edit by hand is no restore.
	c.away(func() { c.patch(configMap("b"), "data: {v: edited}") })
	p.ready()
	c.idle(2)
	c.expect(configMap("b"), "/data/v", "edited")

	c.away(func() {
		restore()
		c.delete(releaseRecord("app", 2))
	})
	c.await(configMap("a"), "/data/v", "2")
	c.await(configMap("charted"), "/data/v", "2")
	w.awaitEvent("ClusterRestored", "ConfigMap $NS/a")
	p.ready()
	q.ready()

	c.away(func() {
		c.delete(configMap("b"))
		c.delete(configMap("once"))
	})
	lost := w.hub.awaitCondition(p.summary(c), edictv1.ConditionReady, edictv1.ReasonDrifted, "the cluster lacks")
	w.hub.patch(c.ref(), "spec: {paused: true}")
	w.hub.awaitCondition(p.summary(c), edictv1.ConditionReady, edictv1.ReasonDrifted, "paused, as ", lost)
	// A later pass words it anew, from what the first has left.
	p.patch("spec: {tier: 99}")
	w.hub.await(p.summary(c), "/spec/clusterProfileSpec/tier", "99")
	if again := w.hub.awaitCondition(p.summary(c), edictv1.ConditionReady, edictv1.ReasonDrifted, lost); strings.Count(again, "paused, as ") != 1 {
		t.Errorf("after a second pass: %s", again)
	}
	w.hub.patch(c.ref(), "spec: {paused: false}")
	for name, one := range map[string]profile{"b": p, "once": once} {
		one.await(edictv1.ReasonDrifted, "the cluster lacks ConfigMap $NS/"+name)
		w.hub.expect(one.summary(c), "/status/featureSummaries/0/status", "Provisioned")
		c.expectAbsent(configMap(name))
		w.hub.patch(one.summary(c), "metadata: {annotations: {"+configv1.RetriggerAnnotation+": now}}")
		one.ready()
		c.expect(configMap(name), "/data/v", "1")
	}
}

// The proxy never fails a probe here, so only the new connection tells that something has happened.
func TestAnEmptyClusterTakesTheAddressBetweenTwoProbes(t *testing.T) {
	pushOnly(t, "it is about a kubeconfig")
	t.Parallel()
	w := newWorld(t)
	c := w.register("c", 0)
	w.source("s", "", "a", cm("a", "1"))
	p := w.profile("p", refs("s"))
	p.ready()
	other, err := suite.fleet.Clusters[1].NewProxy()
	w.must(err)
	t.Cleanup(other.Close)
	var closed atomic.Bool
	c.proxy.Intercept(func(out http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == "/version" && !closed.Swap(true) {
			// This ends the connection gracefully, as a load balancer does.
			out.Header().Set("Connection", "close")
		}
		r.Header.Set("Authorization", "Bearer "+other.Config.BearerToken)
		other.Forward(out, r)
		return true
	})
	w.awaitEvent("ClusterReplaced", p.name)
	server{w, suite.fleet.Clusters[1]}.await(configMap("a"), "/data/v", "1")
	p.ready()
}
