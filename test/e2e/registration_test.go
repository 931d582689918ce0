package e2e

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/test/sandbox"
)

// registerWith is register for a cluster that has a spec from the start. It does not wait.
func (w *world) registerWith(name, spec string) *managed {
	w.Helper()
	w.hub.apply(fmt.Sprintf("{apiVersion: %s, kind: SveltosCluster, metadata: {namespace: $NS, name: %s, labels: {test: $NS}}, spec: %s}", libAPI, name, spec))
	return w.withKubeconfig(name, name+"-sveltos-kubeconfig", "kubeconfig")
}

// withKubeconfig stores a kubeconfig for the fleet's first cluster.
func (w *world) withKubeconfig(name, secret, key string) *managed {
	w.Helper()
	m := &managed{server: server{w, suite.fleet.Clusters[0]}, name: name}
	var err error
	m.proxy, err = m.NewProxy()
	w.must(err)
	w.Cleanup(m.proxy.Close)
	w.hub.apply(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {namespace: $NS, name: %s}, data: {%s: %s}}", secret, key, base64.StdEncoding.EncodeToString(m.proxy.Kubeconfig())))
	return m
}

// awaitChange waits until a field is no longer what it is now.
func (s server) awaitChange(r ref, pointer string) {
	s.w.Helper()
	before := s.get(r, pointer)
	s.w.eventually(func() error {
		if now, err := s.field(r, pointer); err != nil || now != before {
			return err
		}
		return fmt.Errorf("%s %s: %s has not changed", r.kind, r.name, pointer)
	})
}

func TestActiveWindow(t *testing.T) {
	pushOnly(t, "it has a registration of its own")
	t.Parallel()
	w := newWorld(t)
	w.source("s", "", "a", cm("a", "1"))
	p := w.profile("p", refs("s"))
	past, future := time.Now().UTC().Add(-3*time.Hour), time.Now().UTC().Add(3*time.Hour).Truncate(time.Hour)
	window := func(from, to time.Time) string {
		return fmt.Sprintf("{activeWindow: {from: '0 %d * * *', to: '0 %d * * *'}}", from.Hour(), to.Hour())
	}
	c := w.registerWith("c", window(future, past))
	p.await(edictv1.ReasonPaused)
	w.hub.expect(c.ref(), "/status/nextUnpause", future.Format(time.RFC3339))
	c.expectWrites(0)

	w.hub.patch(c.ref(), "spec: "+window(past, future))
	p.ready()
	w.hub.await(c.ref(), "/status/nextPause", future.Format(time.RFC3339))

	// A pause by hand lasts until one of the window's times has passed.
	w.hub.patch(c.ref(), "spec: {paused: true}")
	w.hub.awaitCondition(c.ref(), edictv1.ConditionReady, edictv1.ReasonConnected)
	w.hub.expect(c.ref(), "/spec/paused", "true")
	w.eventually(func() error {
		stored := &libv1.SveltosCluster{}
		w.must(w.hub.Client.Get(t.Context(), client.ObjectKey{Namespace: w.ns, Name: "c"}, stored))
		stored.Status.NextUnpause.Time = past
		return w.hub.Client.Status().Update(t.Context(), stored)
	})
	w.hub.await(c.ref(), "/spec/paused", "")

	w.hub.patch(c.ref(), "spec: {activeWindow: {to: 'at dawn'}}")
	w.hub.awaitCondition(c.ref(), edictv1.ConditionReady, edictv1.ReasonInvalidInput, `spec.activeWindow.to is "at dawn"`)
	w.hub.expect(c.ref(), "/spec/paused", "true")
}

// gateCheck passes while the cluster's ConfigMap of that name has the value "open".
func gateCheck(name string) string {
	return fmt.Sprintf(`[{name: gate, resourceSelectors: [{group: '', version: v1, kind: ConfigMap, namespace: $NS, name: %s}], `+
		`condition: "function evaluate() local v = resources[1] and resources[1].data.v or 'absent'; return {pass = v == 'open', message = 'it is ' .. v} end"}]`, name)
}

func TestClusterChecks(t *testing.T) {
	pushOnly(t, "it has a registration of its own")
	t.Parallel()
	w := newWorld(t)
	w.source("s", "", "a", cm("a", "1"))
	p := w.profile("p", refs("s"))
	c := w.registerWith("c", "{readinessChecks: "+gateCheck("ready")+", livenessChecks: "+gateCheck("live")+"}")
	p.await(edictv1.ReasonUnreachable, "never been ready: spec.readinessChecks[0] (gate) fails: it is absent")
	w.hub.expect(c.ref(), "/status/ready", "")
	c.apply(namespace("$NS") + cm("live", "open") + cm("ready", "open"))
	p.ready()

	c.delete(configMap("ready"))
	c.apply(cm("live", "shut"))
	w.hub.await(c.ref(), "/status/connectionStatus", "Down")
	w.hub.awaitCondition(c.ref(), edictv1.ConditionReady, libv1.ReasonCheckFailed, "spec.livenessChecks[0] (gate) fails: it is shut")
	w.hub.expect(c.ref(), "/status/connectionFailures", "3")
	// The fix may be on its way from a profile.
	w.source("s", "", "a", cm("a", "1")+cm("live", "open"))
	w.hub.awaitCondition(c.ref(), edictv1.ConditionReady, edictv1.ReasonConnected)
	w.hub.expect(c.ref(), "/status/connectionStatus", "Healthy")
	p.ready()
	c.idle(1)
	c.proxy.Reset()
	c.idle(2)
	if work := c.work(); len(work) > 0 {
		t.Fatalf("checks at rest sent %v", work)
	}

	// A script's own fault says nothing of the cluster.
	for _, broken := range []struct{ script, reason string }{
		{"function evaluate(", edictv1.ReasonInvalidInput},
		{"function evaluate() return resources[9].data end", edictv1.ReasonFailed},
	} {
		w.hub.patch(c.ref(), "spec: {consecutiveFailureThreshold: 1, livenessChecks: [{name: bad, resourceSelectors: [], condition: '"+broken.script+"'}]}")
		w.hub.awaitCondition(c.ref(), edictv1.ConditionReady, broken.reason, "spec.livenessChecks[0] (bad).condition")
		w.hub.expect(c.ref(), "/status/connectionStatus", "Healthy")
	}
}

func TestSlowChecksAndRenewalsHoldUpNoOther(t *testing.T) {
	pushOnly(t, "it has a registration of its own")
	t.Parallel()
	w := newWorld(t)
	slow := w.withKubeconfig("slow", "slow", "kubeconfig")
	var lists, renewals atomic.Int32
	slow.proxy.Intercept(func(_ http.ResponseWriter, request *http.Request) bool {
		switch {
		case strings.HasSuffix(request.URL.Path, "/configmaps"):
			lists.Add(1)
		case strings.HasSuffix(request.URL.Path, "/token"):
			renewals.Add(1)
		default:
			return false
		}
		<-t.Context().Done()
		return true
	})
	// Together they outnumber the reconciler's workers.
	const each = 9
	for i := range each {
		for kind, spec := range map[string]string{"check": "readinessChecks: " + gateCheck("x"), "renew": "tokenRequestRenewalOption: {renewTokenRequestInterval: 1h}"} {
			w.hub.apply(fmt.Sprintf("{apiVersion: %s, kind: SveltosCluster, metadata: {namespace: $NS, name: %s-%d}, spec: {kubeconfigName: slow, %s}}", libAPI, kind, i, spec))
		}
	}
	w.eventually(func() error {
		if lists.Load() < each || renewals.Load() < each {
			return fmt.Errorf("%d lists and %d renewals hang, want %d of each", lists.Load(), renewals.Load(), each)
		}
		return nil
	})
	w.register("other", 0)
	w.hub.expect(ref{libAPI, "SveltosCluster", "$NS", "check-0"}, "/status/ready", "")
}

func TestTokenRenewal(t *testing.T) {
	pushOnly(t, "it has a registration of its own")
	t.Parallel()
	w := newWorld(t)
	c := w.register("c", 0)
	w.source("s", "", "a", cm("a", "1"))
	p := w.profile("p", withDrift+refs("s"))
	p.ready()
	original := w.hub.get(c.secret(), "/data")
	renewal := func(reason string, parts ...string) {
		t.Helper()
		w.hub.awaitCondition(c.ref(), libv1.ConditionTokenRenewed, reason, parts...)
	}

	w.hub.patch(c.ref(), "spec: {tokenRequestRenewalOption: {renewTokenRequestInterval: 1s, tokenDuration: 5m, saNamespace: $NS, saName: hub}}")
	renewal(edictv1.ReasonInvalidInput, "tokenDuration is under 10m")
	w.hub.patch(c.ref(), "spec: {tokenRequestRenewalOption: {tokenDuration: null}}")
	renewal(edictv1.ReasonFailed, "ServiceAccount $NS/hub", "not found")
	// Its token would be of no use.
	c.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: $NS, name: hub}}")
	renewal(edictv1.ReasonFailed, "the new token")
	w.hub.expect(c.secret(), "/data", original)
	w.hub.awaitCondition(c.ref(), edictv1.ConditionReady, edictv1.ReasonConnected)

	c.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: $NS-hub},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, namespace: $NS, name: hub}]}`)
	renewal(libv1.ReasonRenewed)
	w.hub.expect(c.ref(), "/spec/kubeconfigKeyName", "re-kubeconfig")
	w.must(w.contains(w.hub.get(c.secret(), "/data"), strings.Trim(original, "{}")))
	renewed, err := base64.StdEncoding.DecodeString(w.hub.get(c.secret(), "/data/re-kubeconfig"))
	w.must(err)
	if login := kube.LoginOf(renewed); login.Account.String() != w.ns+"/hub" || login.Expires.Sub(login.Issued) != 30*time.Minute+time.Second {
		t.Fatalf("the renewed login is %+v", login)
	}

	// From here the token names its account, and each new one passes into the open connection.
	w.hub.patch(c.ref(), "spec: {tokenRequestRenewalOption: {saNamespace: null, saName: null}}")
	w.source("s", "", "a", cm("a", "2"))
	c.await(configMap("a"), "/data/v", "2")
	w.hub.awaitChange(c.secret(), "/data/re-kubeconfig")
	var sent atomic.Pointer[string]
	c.proxy.Intercept(func(_ http.ResponseWriter, request *http.Request) bool {
		if strings.HasSuffix(request.URL.Path, "/configmaps/a") {
			sent.Store(new(strings.TrimPrefix(request.Header.Get("Authorization"), "Bearer ")))
		}
		return false
	})
	repair := func() string {
		c.delete(configMap("a"))
		c.await(configMap("a"), "/data/v", "2")
		return *sent.Load()
	}
	earlier := repair()
	c.proxy.Reset()
	w.hub.awaitChange(c.ref(), "/status/lastReconciledTokenRequestAt")
	w.eventually(func() error {
		if w.hub.awaitChange(c.secret(), "/data/re-kubeconfig"); repair() == earlier {
			return errors.New("the hub still sends the earlier token")
		}
		return nil
	})
	if slices.ContainsFunc(c.proxy.Requests(), func(r sandbox.Request) bool { return r.IsWatch() && strings.HasSuffix(r.Path, "/configmaps") }) {
		t.Fatal("a renewal restarted the drift watch")
	}
	if strings.Contains(hubLog(), earlier) {
		t.Fatal("the log holds a token")
	}
}
