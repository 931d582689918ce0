package e2e

import (
	"errors"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
)

// failWhere answers the matching requests with a status, and passes the others on.
func failWhere(code int, matches func(*http.Request) bool) func(http.ResponseWriter, *http.Request) bool {
	return func(reply http.ResponseWriter, request *http.Request) bool {
		if !matches(request) {
			return false
		}
		http.Error(reply, "injected fault", code)
		return true
	}
}

// refuseOnHub has the management cluster's admission refuse the writes of one rule that do not pass the expression, until the binding that it gives is deleted.
func (w *world) refuseOnHub(rule, expression, message string) ref {
	w.Helper()
	const admissionAPI = "admissionregistration.k8s.io/v1"
	binding := ref{admissionAPI, "ValidatingAdmissionPolicyBinding", "", "$NS"}
	w.hub.apply(`{apiVersion: ` + admissionAPI + `, kind: ValidatingAdmissionPolicy, metadata: {name: $NS}, spec: {
  validations: [{expression: "` + expression + `", message: ` + message + `}], matchConstraints: {resourceRules: [{apiVersions: ["*"], ` + rule + `}]}}}
---
{apiVersion: ` + admissionAPI + `, kind: ValidatingAdmissionPolicyBinding, metadata: {name: $NS}, spec: {policyName: $NS, validationActions: [Deny]}}`)
	w.deleteAfterwards(binding)
	return binding
}

func TestForbiddenIdentityIsNotAnotherCluster(t *testing.T) {
	pushOnly(t, "it is about a kubeconfig")
	t.Parallel()
	w := newWorld(t)
	c := w.register("c", 0)
	w.source("s", "", "a", cm("a", "1"), "b", cm("b", "1"))
	p := w.profile("p", refs("s"))
	p.ready()

	c.proxy.Refuse()
	p.await(edictv1.ReasonUnreachable)
	w.source("s", "", "a", cm("a", "2"))
	c.proxy.Intercept(failWhere(http.StatusForbidden, func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/kube-system") }))
	c.proxy.Heal()
	p.await(edictv1.ReasonUnreachable, "may no longer get the namespace kube-system")
	// This one knows the cluster by its address at first.
	w.source("later", "", "a", cm("later", "1"))
	later := w.profile("later", refs("later"))
	later.ready()

	c.proxy.Intercept(nil)
	p.ready()
	c.expectAbsent(configMap("b"))
	later.remove()
	c.expectAbsent(configMap("later"))
}

func TestObjectThatReturnsDuringASlowPassStays(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.register("c", 0)
	w.source("s", "", "a", cm("a", "1"), "b", cm("b", "1"))
	p := w.profile("p", refs("s"))
	p.ready()
	uid := c.uid(configMap("b"))

	// The read before the deletion is held until the hub has shown that it knows of the return.
	reached, returned := make(chan struct{}), make(chan struct{})
	reach := sync.OnceFunc(func() { close(reached) })
	c.proxy.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "/configmaps/b") {
			reach()
			select {
			case <-returned:
			case <-r.Context().Done():
			}
		}
		return false
	})
	w.source("s", "", "a", cm("a", "1"))
	<-reached
	w.source("s", "", "a", cm("a", "1"), "b", cm("b", "2"))
	w.register("witness", 1).await(configMap("b"), "/data/v", "2")
	close(returned)
	c.await(configMap("b"), "/data/v", "2")
	c.expect(configMap("b"), "/metadata/uid", uid)
}

func TestObjectTakenFromABrokenSourceIsNotFoughtOver(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.register("c", 0)
	w.source("s", "", "a", cm("shared", "old")+cm("own", "1"))
	p := w.profile("p", withDrift+refs("s"))
	p.ready()
	w.source("s", "", "a", "[")
	p.await(edictv1.ReasonInvalidInput)

	w.source("heir", "", "a", cm("shared", "new"))
	w.profile("heir", "tier: 1\n"+refs("heir")).ready()
	// This repair shows that the first profile has had a pass since.
	c.delete(configMap("own"))
	c.await(configMap("own"), "/data/v", "1")
	c.expect(configMap("shared"), "/data/v", "new")
	w.awaitDrift(1)
}

// Not parallel: it kills the hub, and has it reach the management cluster through a proxy.
func TestFailingManagementCluster(t *testing.T) {
	pushOnly(t, "an agent keeps its notes in its own cluster")
	w := newWorld(t)
	proxy, kubeconfig := w.hubProxy()
	restart := func() {
		killHub(t)
		proxy.Intercept(nil)
		startHub(t, "--kubeconfig", kubeconfig)
	}
	fail := func(part string) {
		proxy.Intercept(failWhere(http.StatusInternalServerError, func(r *http.Request) bool { return strings.Contains(r.URL.Path, w.expand(part)) }))
	}
	restart()
	c := w.register("c", 0)
	w.source("s", "", "a", cm("a", "1")+cm("last", "1"), "b", cm("b", "1"), "moving", cm("moving", "1"))
	w.source("heir", "", "a", cm("own", "1"))
	p, heir := w.profile("p", withDrift+refs("s")), w.profile("heir", refs("heir"))
	p.ready()
	heir.ready()

	// A source that cannot be read may be where an object went.
	uid := c.uid(configMap("moving"))
	fail("/$NS/configmaps/heir")
	w.source("heir", "", "a", cm("own", "1"), "moving", cm("moving", "2"))
	w.source("s", "", "a", cm("a", "1")+cm("last", "1"), "b", cm("b", "1"))
	p.await(edictv1.ReasonProvisioning, "waiting to learn whether ClusterProfile "+heir.name+" wants it")
	proxy.Intercept(nil)
	p.ready()
	c.expect(configMap("moving"), "/metadata/uid", uid)

	// A profile that goes before it has its finalizer gets no ClusterSummary.
	proxy.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPatch && strings.HasSuffix(r.URL.Path, "-brief") {
			_ = w.hub.Client.Delete(r.Context(), w.hub.stub(profile{w, "$NS-brief"}.ref()))
		}
		return false
	})
	brief := w.profile("brief", refs("heir"))
	w.hub.awaitAbsent(brief.ref())

	// A profile that stops matching just as its deleted ClusterSummary is being replaced still withdraws.
	w.source("u", "", "a", cm("orphan", "1"))
	replaced := w.profile("replaced", refs("u"))
	replaced.ready()
	proxy.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPatch && strings.HasSuffix(r.URL.Path, "-replaced-sveltos-c") {
			unmatch := client.RawPatch(types.MergePatchType, []byte(`{"spec":{"clusterSelector":null}}`))
			_ = w.hub.Client.Patch(r.Context(), w.hub.stub(replaced.ref()), unmatch)
		}
		return false
	})
	w.hub.delete(replaced.summary(c))
	c.awaitAbsent(configMap("orphan"))

	// A repair is told of after a crash, although its record was refused and a deploy has stored the inventory since.
	fail("/$NS/driftrecords")
	c.patch(configMap("a"), "data: {v: edited}")
	c.await(configMap("a"), "/data/v", "1")
	w.source("s", "", "a", cm("a", "1")+cm("last", "1"), "b", cm("b", "2"))
	c.await(configMap("b"), "/data/v", "2")
	// So is one of which nothing at all could be stored.
	w.source("t", "", "a", cm("unnoted", "1"))
	other := w.profile("other", withDrift+refs("t"))
	other.ready()
	proxy.Intercept(failWhere(http.StatusInternalServerError, func(r *http.Request) bool { return r.Method != http.MethodGet }))
	c.delete(configMap("unnoted"))
	c.await(configMap("unnoted"), "/data/v", "1")
	// Nor does the next hub lose either when it notes a repair of its own, and crashes too.
	killHub(t)
	fail("/$NS/driftrecords")
	c.delete(configMap("last"))
	startHub(t, "--kubeconfig", kubeconfig)
	c.await(configMap("last"), "/data/v", "1")
	restart()
	w.hub.expectAbsent(brief.summary(c))
	w.awaitDrift(3)
	for _, drift := range w.drifts() {
		if drift.Action != edictv1.ActionRepaired || len(drift.Changes) > 0 || !strings.Contains(drift.Message, "the hub stopped") {
			t.Errorf("got %+v", drift)
		}
	}
	c.expect(configMap("unnoted"), "/metadata/annotations/edict.dev~1repaired-at", "")
}

// A copy that it kept while it stood by could be out of date when it takes over. Not parallel: the leader must stay.
func TestAStandbyKeepsNoCopyOfTheInventories(t *testing.T) {
	w := newWorld(t)
	proxy, kubeconfig := w.hubProxy()
	w.awaitSeries(suite.hub, `edict_hub_leader{shard=""} 1`)
	standby, err := runReplica("", "--kubeconfig", kubeconfig)
	w.must(err)
	t.Cleanup(standby.Kill)
	w.eventually(func() error {
		if !strings.Contains(standby.Log(), "acquire leader lease") {
			return errors.New("the standby has not stood for election")
		}
		return nil
	})
	w.awaitSeries(standby, `edict_hub_leader{shard=""} 0`)
	for _, request := range proxy.Requests() {
		if strings.HasSuffix(request.Path, "/clustersummaries") && request.Query.Has("watch") {
			t.Errorf("the standby sent %v", request)
		}
	}
}

// deafWatch drops a watch's events once deaf is set.
type deafWatch struct {
	http.ResponseWriter
	deaf *atomic.Bool
}

func (w deafWatch) Write(data []byte) (int, error) {
	if w.deaf.Load() {
		return len(data), nil
	}
	return w.ResponseWriter.Write(data)
}

func (w deafWatch) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// Not parallel: it restarts the hub.
func TestAReplacedSummaryKeepsItsInventoryThroughACrash(t *testing.T) {
	w := newWorld(t)
	proxy, kubeconfig := w.hubProxy()
	var deleted, deaf atomic.Bool
	proxy.Intercept(func(reply http.ResponseWriter, r *http.Request) bool {
		if deleted.Load() && r.Method == http.MethodPatch && strings.HasSuffix(r.URL.Path, w.expand("$NS-p-sveltos-c")) {
			// The finalizer goes, and the hub sees no more of this summary or its successor.
			deaf.Store(true)
		}
		isWatch := strings.HasSuffix(r.URL.Path, "/clustersummaries") && r.URL.Query().Has("watch")
		if isWatch {
			proxy.Forward(deafWatch{reply, &deaf}, r)
		}
		return isWatch
	})
	killHub(t)
	startHub(t, "--kubeconfig", kubeconfig)
	c := w.register("c", 0)
	w.source("s", "", "a", cm("a", "1"))
	p := w.profile("p", refs("s"))
	p.ready()

	old := w.hub.uid(p.summary(c))
	deleted.Store(true)
	w.hub.delete(p.summary(c))
	w.eventually(func() error {
		summary, err := w.hub.read(p.summary(c))
		if err == nil && (string(summary.GetUID()) == old || summary.Object["status"] == nil) {
			return errors.New("there is no successor with a status")
		}
		return err
	})
	killHub(t)
	p.patch("spec: {clusterSelector: null}")
	startHub(t)
	c.awaitAbsent(configMap("a"))
}
