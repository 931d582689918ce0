package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/test/sandbox"
)

// judge has a webhook decide on the test's own policies.
func (m *managed) judge(decide func(name, action string) (denial string)) {
	w := m.w
	w.Helper()
	m.apply(crd(policyGroup, "Rule"))
	_, err := m.StartWebhook(w.Context(), sandbox.Webhook{
		Configuration: w.ns, Name: w.ns + ".example.com", Groups: []string{w.expand(policyGroup)}, Resources: []string{"rules"},
		Judge: func(o *unstructured.Unstructured) (string, []string) {
			action, _, _ := unstructured.NestedString(o.Object, "spec", "action")
			if action == "refused" {
				return "it is refused", nil
			}
			return decide(o.GetName(), action), nil
		},
	})
	w.must(err)
	tries := 0
	w.eventually(func() error {
		tries++
		return w.contains(fmt.Sprint(m.Apply(w.Context(), w.expand(rule(fmt.Sprint("probe-", tries), "refused")))), "it is refused")
	})
}

// The proxy answers no write until sixteen wait, or the last has come. Each such wave is one round trip on any link.
func TestAHundredObjectsTakeAtMostTwentyRoundTrips(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.register("c", 0)
	c.apply(crd(policyGroup, "Rule"))
	c.audit()
	c.proxy.Reset()
	var (
		mu            sync.Mutex
		writes, waves int
		wave          = make(chan struct{})
	)
	c.proxy.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method != http.MethodPatch {
			return false
		}
		mu.Lock()
		mine := wave
		if writes++; writes%16 == 0 || writes >= 100 {
			close(wave)
			wave, waves = make(chan struct{}), waves+1
		}
		mu.Unlock()
		select {
		case <-mine:
		case <-r.Context().Done():
		}
		return false
	})
	w.source("s", templated, hundred("Audit")...)
	w.profile("p", refs("s")).ready()
	c.expectWrites(100)
	mu.Lock()
	defer mu.Unlock()
	requests := slices.DeleteFunc(c.work(), func(r sandbox.Request) bool { return !strings.Contains(r.Path, w.expand(policyGroup)) })
	if trips := waves + len(requests) - writes; trips > 20 {
		t.Errorf("%d round trips: %v", trips, requests)
	}
}

func TestARefusalHoldsWhatHasNotGoneYet(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.register("c", 0)
	otherRef := func(name string) ref { return ref{policyGroup + "/v1", "Other", "", name} }
	other := func(name string) string { return strings.Replace(rule(name, "Audit"), "kind: Rule", "kind: Other", 1) }
	c.apply(crd(policyGroup, "Other"))
	// The second policy goes with the first, and needs an object of another kind that stands between them.
	c.judge(func(name, _ string) string {
		if _, err := c.field(otherRef("needed"), "/spec/action"); err != nil && name == "second" {
			return err.Error()
		}
		return ""
	})
	w.source("s", "", "a", rule("first", "Audit")+other("needed")+rule("second", "Audit")+cm("old", "1"))
	p := w.profile("p", refs("s"))
	p.ready()
	w.expectNoFailureShown(p)

	w.source("s", "", "a", rule("first", "refused")+other("needed")+other("later")+rule("second", "Enforce"))
	p.await(edictv1.ReasonFailed, "Rule first", "it is refused")
	c.pastGrace()
	c.expect(ruleRef("second"), "/spec/action", "Enforce")
	c.expectAbsent(otherRef("later"))
	c.expect(configMap("old"), "/data/v", "1")
}

// The proxy stands for a webhook that never answers, since a real one ends by its timeout and would let any repair through in the end.
func TestARepairDoesNotWaitForAWriteThatHangs(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.register("c", 0)
	content := func(value string) string {
		return cm("stuck", value) + cm("beside", value) + cm("same", "1") + "\n---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: later, namespace: $NS}}\n"
	}
	w.source("s", "", "a", content("1")+cm("old", "1"))
	p := w.profile("p", withDrift+refs("s"))
	p.ready()
	var hanging, sent atomic.Int32
	hang := func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method != http.MethodPatch || !strings.HasSuffix(r.URL.Path, "/stuck") {
			return false
		}
		// A server notices that a client has gone only once it has read the body.
		_, _ = io.Copy(io.Discard, r.Body)
		sent.Add(1)
		hanging.Add(1)
		defer hanging.Add(-1)
		<-r.Context().Done()
		return true
	}
	// Each hanging request lasts until the hub gives it up, which takes longer than an edit is waited for here.
	repaired := func(r ref, patch, pointer, want string) {
		t.Helper()
		w.eventually(func() error { return atLeast(int(hanging.Load()), 1) })
		c.patch(r, patch)
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Second)
		defer cancel()
		w.must(sandbox.Eventually(ctx, func() error { return c.check(r, pointer, want) }))
	}
	release := func() {
		c.proxy.Intercept(nil)
		c.proxy.Refuse()
		c.proxy.Heal()
		p.ready()
	}
	c.proxy.Intercept(hang)
	w.source("s", "", "a", content("2"))
	c.await(configMap("beside"), "/data/v", "2")
	repaired(configMap("same"), "data: {v: mine}", "/data/v", "1")
	repaired(configMap("beside"), "data: {v: mine}", "/data/v", "2")
	w.awaitRepairs(2)
	p.await(edictv1.ReasonProvisioning)
	c.expect(configMap("old"), "/data/v", "1")
	if n := sent.Load(); n > 8 {
		t.Errorf("two repairs had the write sent %d times", n)
	}
	release()
	c.await(configMap("stuck"), "/data/v", "2")
	c.awaitAbsent(configMap("old"))
	p.ready()

	// Nor does a repair that hangs hold up another, whichever comes first in the order.
	c.proxy.Intercept(hang)
	c.patch(configMap("stuck"), "data: {v: mine}")
	repaired(ref{"v1", "ServiceAccount", "$NS", "later"}, "metadata: {labels: {projectsveltos.io/reason: mine}}", "/metadata/labels/projectsveltos.io~1reason", "Resources")
	release()
	c.await(configMap("stuck"), "/data/v", "2")
	w.awaitRepairs(4)
}
