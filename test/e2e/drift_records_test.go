package e2e

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/test/receiver"
)

const fence = "---\n{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: fence, namespace: $NS}, spec: {podSelector: {matchLabels: {app: a}}}}\n"

func fenceRef() ref { return ref{"networking.k8s.io/v1", "NetworkPolicy", "$NS", "fence"} }

// awaitOutcomes waits until the records, oldest first, have these outcomes, with "-" for none.
func (w *world) awaitOutcomes(want string) {
	w.Helper()
	w.eventually(func() error {
		var got []string
		for _, record := range w.records() {
			got = append(got, cmp.Or(string(record.Status.Outcome), "-"))
		}
		if strings.Join(got, " ") != want {
			return fmt.Errorf("the outcomes are %v, want %s", got, want)
		}
		return nil
	})
}

// told counts the drifts that a receiver has been sent, and those that it has only been given the number of.
func (in *inbox) told() (sent, counted int) {
	for _, message := range in.messages() {
		sent, counted = sent+len(message.Drifts), counted+message.Omitted
	}
	return sent, counted
}

func TestReportedDriftIsCreditedAndClosed(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.register("c", 0)
	long := strings.Repeat("the same words ", 100)
	w.source("s", "", "a", cm("a", long+"wanted")+"  x: '1'\n  z: '1'\n"+fence)
	p := w.profile("p", withDrift+refs("s"))
	p.patch("metadata: {annotations: {edict.dev/drift: report}}")
	p.ready()
	w.hub.await(p.summary(c), "/metadata/annotations/edict.dev~1drift", "report")
	hook := w.inbox("hook")
	w.hub.awaitCondition(w.alertRoute("Drift", "hook:Webhook"), edictv1.ConditionReady, edictv1.ReasonDelivering)

	// Against the order of their names, which is all that managedFields have within one second.
	for i, edit := range [][2]string{{"tool-c", "v: " + long + "edited"}, {"tool-b", "x: '2'"}, {"tool-a", "z: '2'"}} {
		c.patchAs(edit[0], configMap("a"), "data: {"+edit[1]+"}")
		if d := w.awaitDrift(i + 1); d.Manager != edit[0] {
			t.Errorf("credited to %s, want %s", d.Manager, edit[0])
		}
	}
	w.must(w.contains(object.JSON(w.awaitDrift(3).Changes), `words wanted\"","new"`, `words edited\"","manager":"tool-c"`, `"manager":"tool-b"`, `"manager":"tool-a"`))
	w.awaitOutcomes("Superseded Superseded -")
	c.patch(configMap("a"), "data: {v: "+long+"wanted, x: '1', z: '1'}")
	w.awaitOutcomes("Superseded Superseded Ended")

	// Undoing this one gives the object the very metadata that it had.
	for i, outcomes := range []string{"Ended", "Ended Ended"} {
		c.patch(fenceRef(), "metadata: {labels: {added: x}}")
		w.awaitDrift(4 + i)
		c.patch(fenceRef(), "metadata: {labels: {added: null}}")
		w.awaitOutcomes("Superseded Superseded Ended " + outcomes)
	}
	c.delete(configMap("a"))
	w.awaitDrift(6)
	p.patch("metadata: {annotations: null}")
	w.awaitOutcomes("Superseded Superseded Ended Ended Ended Repaired -")

	// Closing a record sends nothing again.
	var text string
	w.eventually(func() error {
		text = ""
		for _, message := range hook.messages() {
			text += message.Text
		}
		return w.contains(text, "was deleted (profile $NS-p): repaired")
	})
	if sent, counted := hook.told(); sent != 7 || counted != 0 {
		t.Errorf("%d drifts were sent and %d counted, want 7 sent", sent, counted)
	}
	w.must(w.contains(text, `words wanted" → …`, `words edited"`, "/data/x (by tool-b)"))
	w.edict(3, "drift -n $NS", "Reported, then ended", "Reported, then repaired", "/data/z by tool-a")
}

func TestWhatEnginesAndPlatformsAddStays(t *testing.T) {
	const gatekeeper = "$NS.gatekeeper.sh"
	template := "---\n{apiVersion: " + gatekeeper + "/v1, kind: Template, metadata: {name: t}, spec: {a: b}}\n"
	hooks := webhookConfiguration + strings.Replace(webhookConfiguration[strings.Index(webhookConfiguration, "- name"):], "$NS.example.com",
		"second.example.com\n  namespaceSelector: {matchExpressions: [{key: team, operator: Exists}]}", 1)
	deployBothWays(t, hooks+fence, "", func(w *world, c *managed, _ profile) {
		c.apply(crd(gatekeeper, "Template"))
		w.source("template", "", "a", template)
		w.profile("template", withDrift+refs("template")).ready()
		hook, constraint := ref{"admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "", "$NS"}, ref{gatekeeper + "/v1", "Template", "", "t"}
		const aks = "{key: control-plane, operator: NotIn, values: ['true']}, {key: kubernetes.azure.com/managedby, operator: NotIn, values: [aks]}"
		enforce := func(more string) {
			c.patchAs("admissionsenforcer", hook, "[{op: add, path: /webhooks/0/namespaceSelector, value: {matchExpressions: ["+more+aks+"]}},"+
				" {op: add, path: /webhooks/1/namespaceSelector, value: {matchExpressions: [{key: team, operator: Exists}, "+aks+"]}}]")
		}
		c.proxy.Reset()
		enforce("")
		c.patchAs("gatekeeper", constraint, "metadata: {annotations: {gatekeeper.sh/vapb-generation-state: blocked, gatekeeper.sh/block-vapb-generation-until: soon}}")
		c.patchAs("background-controller", fenceRef(), "metadata: {labels: {generate.kyverno.io/clone-source: ''}}")
		c.idle(3)
		c.expectWrites(0)

		// None of them hides another change, or goes with its repair.
		expectChange := func(n int, manager, path string) {
			w.Helper()
			if d := w.awaitDrift(n); d.Manager != manager || len(d.Changes) != 1 || !strings.HasPrefix(d.Changes[0].Path, path) {
				w.Errorf("record: %s", object.JSON(d))
			}
		}
		c.patch(constraint, "metadata: {annotations: {gatekeeper.sh/by-hand: x}}")
		expectChange(1, "kubectl-patch", "/metadata/annotations/gatekeeper.sh~1by-hand")
		c.expect(constraint, "/metadata/annotations/gatekeeper.sh~1vapb-generation-state", "blocked")
		c.patch(hook, "[{op: replace, path: /webhooks/0/failurePolicy, value: Ignore}]")
		expectChange(2, "kubectl-patch", "/webhooks/0/failurePolicy")
		enforce("{key: smuggled, operator: Exists}, ")
		expectChange(3, "admissionsenforcer", "/webhooks/0/namespaceSelector")
		c.expect(hook, "/webhooks/0/namespaceSelector", "{}")

		// A selector has one owner as a whole, who is the author of whatever changes in it.
		c.patchAs("kubectl-edit", fenceRef(), "[{op: replace, path: /spec/podSelector, value: {}}]")
		expectChange(4, "kubectl-edit", "/spec/podSelector")
		for i := range 5 {
			c.patchAs("rival", fenceRef(), "spec: {podSelector: {matchLabels: {app: b}}}")
			expectChange(5+i, "rival", "/spec/podSelector/matchLabels/app")
		}
		if d := w.awaitDrift(9); d.Action != edictv1.ActionBackedOff {
			w.Errorf("record: %s", object.JSON(d))
		}
		w.must(w.contains(c.get(fenceRef(), "/metadata/labels"), "clone-source"))
	})
}

// Not parallel: it restarts the hub.
func TestAFloodOfDriftIsSentOrCounted(t *testing.T) {
	const history = 2
	killHub(t)
	startHub(t, fmt.Sprint("--drift-history=", history))
	w := newWorld(t)
	c, _ := w.driftable("a")
	w.source("standing", "", "a", cm("standing", "1"))
	reports := w.profile("reports", withDrift+refs("standing"))
	reports.patch("metadata: {annotations: {edict.dev/drift: report}}")
	reports.ready()
	w.hub.await(reports.summary(c), "/metadata/annotations/edict.dev~1drift", "report")
	hook, down := w.inbox("hook"), w.inbox("down")
	route := w.alertRoute("Drift", "down:Webhook", "hook:Webhook")
	w.hub.awaitCondition(route, edictv1.ConditionReady, edictv1.ReasonDelivering)
	down.Answer(receiver.Reply{Status: http.StatusServiceUnavailable})
	c.delete(configMap("standing"))
	w.hub.awaitCondition(route, edictv1.ConditionReady, edictv1.ReasonFailed)

	// One burst, which goes on past the age at which the history is first trimmed.
	total := 1
	for began := time.Now(); time.Since(began) < 12*time.Second || total < 10*history; total++ {
		c.editAndSeeRepair("a")
	}
	w.eventually(func() error {
		if sent, counted := hook.told(); sent+counted != total {
			return fmt.Errorf("of %d drifts, %d were sent and %d counted", total, sent, counted)
		}
		return w.hub.checkChanged(route, "/status/notifications/0/droppedDrifts", "")
	})
	if text := object.JSON(hook.messages()); strings.Contains(text, "left the history") {
		t.Errorf("records were dropped before a receiver that works had them: %.500s", text)
	}
	if oldest := w.records()[0]; oldest.Spec.Object.Name != "standing" || !oldest.Open() {
		t.Errorf("the drift that stands has gone from the history, which starts with %s", object.JSON(oldest.Spec))
	}
	down.Accept()
	w.hub.patch(ref{"v1", "Secret", "$NS", "down"}, "stringData: {WEBHOOK_TOKEN: ends-the-back-off}")
	w.eventually(func() error {
		if sent, counted := down.told(); sent+counted != total || counted == 0 {
			return fmt.Errorf("of %d drifts, %d were sent and %d counted", total, sent, counted)
		}
		return nil
	})
}

// TestThousandsOfHandEdits has the hub's default settings. EDITS gives their number.
func TestThousandsOfHandEdits(t *testing.T) {
	edits, _ := strconv.Atoi(os.Getenv("EDITS"))
	if edits == 0 {
		t.Skip("it takes a minute, and runs only with EDITS set")
	}
	w, names := newWorld(t), make([]string, 500)
	for i := range names {
		names[i] = fmt.Sprint("o", i)
	}
	c, _ := w.driftable(names...)
	hook := w.inbox("hook")
	w.hub.awaitCondition(w.alertRoute("Drift", "hook:Webhook"), edictv1.ConditionReady, edictv1.ReasonDelivering)
	began := time.Now()
	for i := range edits {
		edited := configMap(names[i%len(names)])
		c.await(edited, "/data/v", "wanted")
		c.patchAs("kubectl-edit", edited, "data: {v: edited}")
	}
	took := time.Since(began)
	w.eventually(func() error {
		if sent, counted := hook.told(); sent+counted != edits {
			return fmt.Errorf("of %d drifts, %d were sent and %d counted", edits, sent, counted)
		}
		return nil
	})
	sent, counted := hook.told()
	t.Logf("%d edits in %s: %d sent and %d counted in %d messages, the last after %s", edits, took, sent, counted, len(hook.messages()), time.Since(began))
}
