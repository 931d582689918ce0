package e2e

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/test/sandbox"
)

// webhook is an admission webhook for the test's own policy kind. While down it drops every connection.
type webhook struct {
	down, denies atomic.Bool
}

func (m *managed) startWebhook() *webhook {
	w, hook := m.w, &webhook{}
	w.Helper()
	server := httptest.NewTLSServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if hook.down.Load() || json.NewDecoder(r.Body).Decode(&review) != nil {
			panic(http.ErrAbortHandler)
		}
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true, Warnings: []string{"this kind is deprecated"}}
		if hook.denies.Load() && review.Request.Operation == admissionv1.Create {
			review.Response.Allowed, review.Response.Result = false, &metav1.Status{Message: "new legacy policies are refused"}
		}
		_ = json.NewEncoder(out).Encode(review)
	}))
	w.Cleanup(server.Close)
	m.apply(fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: $NS}
webhooks:
- name: $NS.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {url: %q, caBundle: %s}
  rules: [{apiGroups: [%s], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [rules]}]
`, server.URL, object.JSON(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})), policyGroup))
	hook.denies.Store(true)
	for i := 0; hook.denies.Load(); i++ {
		w.eventually(func() error {
			i++
			if err := m.Apply(w.Context(), w.expand(rule(fmt.Sprint("probe-", i), "x"))); err == nil || !strings.Contains(err.Error(), "refused") {
				return fmt.Errorf("the webhook is not in force: %w", err)
			}
			return nil
		})
		hook.denies.Store(false)
	}
	return hook
}

// The notices are patterns of further lines that the test expects.
func (w *world) expectNoFailureShown(p profile, notices ...string) {
	w.Helper()
	harmless := regexp.MustCompile(strings.Join(append(notices, `msg=(Provisioning|Provisioned|Unconfirmed|Removing|Drift) `), "|"))
	for line := range strings.Lines(hubLog()) {
		if strings.Contains(line, p.name) && !harmless.MatchString(line) {
			w.Errorf("a failure was shown: %s", line)
		}
	}
}

func TestChartAndItsPoliciesInOneProfile(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.register("c", 0)
	repository := w.charts()
	needsSecret := `{{ if not (lookup "v1" "Secret" "$NS" "licence") }}{{ fail "no licence" }}{{ end }}`
	w.must(repository.PublishFiles("engine", "1.0.0", w.templates(crd(policyGroup, "Rule"), deployment("engine"), needsSecret)))
	finalized := strings.Replace(rule("r", "Audit"), "{name: r}", "{name: r, finalizers: [example.com/engine]}", 1)
	w.source("s", "", "a", finalized, "b", "{apiVersion: v1, kind: Secret, metadata: {name: licence, namespace: $NS}, stringData: {k: v}}")
	p := w.profile("p", withDrift+refs("s")+"helmCharts:\n"+chart(repository.URL, "engine", "1.0.0", "options: {wait: true}"))
	p.ready()
	c.expect(ruleRef("r"), "/spec/action", "Audit")
	c.expectAbsent(releaseRecord("engine", 2))

	// The engine stays until its policies have gone.
	w.hub.delete(p.ref())
	p.await(edictv1.ReasonRemoving, "Rule r is being deleted")
	c.expect(releaseRecord("engine", 1), "/metadata/labels/status", "deployed")
	c.patch(ruleRef("r"), "metadata: {finalizers: null}")
	w.hub.awaitAbsent(p.ref())
	c.expectAbsent(deploymentRef("engine"))
	w.expectNoFailureShown(p)
}

func TestPolicyWaitsForItsCRDAndWebhook(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.register("c", 0)
	w.source("s", "", "a", rule("r", "Audit"), "b", cm("after", "1"))
	p := w.profile("p", withDrift+refs("s"))
	p.await(edictv1.ReasonProvisioning, "waiting for the CRD of Rule in "+policyGroup+"/v1")
	c.expect(configMap("after"), "/data/v", "1")
	c.apply(crd(policyGroup, "Rule"))
	p.ready()

	hook := c.startWebhook()
	hook.down.Store(true)
	w.source("s", "", "a", rule("r", "Enforce"))
	p.await(edictv1.ReasonProvisioning, "failed calling webhook")
	hook.down.Store(false)
	p.ready()
	c.expect(ruleRef("r"), "/spec/action", "Enforce")
	w.hub.expect(p.summary(c), "/status/warnings", `["Rule r: this kind is deprecated"]`)
	w.expectNoFailureShown(p)

	// A repair that admission refuses is recorded once, and retried.
	hook.denies.Store(true)
	c.delete(ruleRef("r"))
	p.await(edictv1.ReasonFailed, "drift is not repaired", "new legacy policies are refused")
	c.proxy.Reset()
	w.eventually(func() error { return atLeast(len(c.proxy.Writes()), 1) })
	if d := w.awaitDrift(1); d.Action != edictv1.ActionFailed {
		t.Errorf("action %s, want Failed", d.Action)
	}
	hook.denies.Store(false)
	p.ready()
	if d := w.awaitDrift(2); d.Action != edictv1.ActionRepaired {
		t.Errorf("action %s, want Repaired", d.Action)
	}
	w.awaitOutcomes("Repaired -")
}

func TestOneNoteForManyObjectsGoesWithItsCause(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.register("c", 0)
	c.apply(crd(policyGroup, "Rule"))
	var ofSource, ofChart string
	for i := range 15 {
		ofSource, ofChart = ofSource+rule(fmt.Sprint("s", i), "Audit"), ofChart+rule(fmt.Sprint("c", i), "Audit")
	}
	c.patch(crdRef(policyGroup, "Rule"), "[{op: add, path: /spec/versions/0/deprecated, value: true}, {op: add, path: /spec/versions/0/deprecationWarning, value: 'retired; move on'}]")
	repository := w.charts()
	for _, version := range []string{"1.0.0", "1.0.1"} {
		w.must(repository.PublishFiles("app", version, w.templates(ofChart)))
	}
	w.source("s", "", "a", ofSource)
	p := profile{w, w.ns + "-p"}
	// The upgrade writes none of the objects again.
	for _, version := range []string{"1.0.0", "1.0.1"} {
		p.set(refs("s") + "helmCharts:\n" + chart(repository.URL, "app", version, ""))
		p.ready()
		w.hub.expect(p.summary(c), "/status/warnings", `["30 objects, such as Rule s0: retired; move on"]`)
	}
	c.proxy.Reset()
	c.patch(crdRef(policyGroup, "Rule"), "[{op: remove, path: /spec/versions/0/deprecated}, {op: remove, path: /spec/versions/0/deprecationWarning}]")
	w.hub.await(p.summary(c), "/status/warnings", "")
	c.expectWrites(0)
}

func TestAChartIsWaitedForAsByKstatus(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.register("c", 0)
	const hang = "annotations: {sandbox.edict.dev/outcome: hang}"
	hanging := func(name string) string { return strings.Replace(deployment(name), "labels: {}", hang, 1) }
	job := func(name, more string) string {
		return "---\n{apiVersion: batch/v1, kind: Job, metadata: {name: " + name + ", namespace: $NS, " + hang + "}," +
			" spec: {" + more + "template: {spec: {restartPolicy: Never, containers: [{name: main, image: a}]}}}}\n"
	}
	repository := w.charts()
	w.must(repository.PublishFiles("app", "1.0.0", w.templates(deployment("a"), hanging("b"), hanging("paused")+"  paused: true\n", job("running", ""))))
	w.must(repository.PublishFiles("jobs", "1.0.0", w.templates(job("suspended", "suspend: true, "))))
	p := w.profile("p", "helmCharts:\n"+chart(repository.URL, "app", "1.0.0", "options: {wait: true}"))
	jobs := w.profile("jobs", "helmCharts:\n"+chart(repository.URL, "jobs", "1.0.0", "options: {wait: true, timeout: 3s}"))
	awaitWatchOf := func(name string) {
		t.Helper()
		w.eventually(func() error {
			return w.contains(fmt.Sprint(slices.DeleteFunc(c.work(), func(r sandbox.Request) bool { return !r.IsWatch() })), "metadata.name%3D"+name)
		})
	}
	awaitWatchOf("b")
	c.patch(deploymentRef("a"), "{metadata: {"+hang+"}, spec: {replicas: 2}}")
	c.proxy.Reset()
	c.patch(deploymentRef("b"), "metadata: {annotations: {sandbox.edict.dev/outcome: null}}")
	awaitWatchOf("a")
	c.expect(releaseRecord("app", 1), "/metadata/labels/status", "pending-install")
	c.patch(deploymentRef("a"), "metadata: {annotations: {sandbox.edict.dev/outcome: null}}")
	p.ready()
	jobs.await(edictv1.ReasonFailed, "Job $NS/suspended: it is not ready: Job not started")
}
