package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/notify"
	"github.com/edict/edict/test/receiver"
)

// inbox is a loopback receiver, with a Secret of its name that serves Webhook and Alertmanager.
type inbox struct {
	*receiver.HTTP
	w    *world
	name string
}

func (w *world) inbox(name string) *inbox {
	w.Helper()
	in := &inbox{receiver.NewHTTP(), w, name}
	w.Cleanup(in.Close)
	in.publish(name)
	return in
}

func (in *inbox) publish(secret string) {
	in.w.Helper()
	in.w.hub.apply(fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: $NS}, stringData: {WEBHOOK_URL: "%s/hidden-path\n", ALERTMANAGER_URL: %[2]q}}`, secret, in.URL))
}

// alertRoute applies a route for the test's clusters. Each notification is "name:Type", with the Secret of that name.
func (w *world) alertRoute(events string, notifications ...string) ref {
	w.Helper()
	text := "apiVersion: edict.dev/v1alpha1\nkind: AlertRoute\nmetadata: {name: $NS}\nspec:\n  clusterSelector: {matchLabels: {test: $NS}}\n  events: [" + events + "]\n  notifications:\n"
	for _, notification := range notifications {
		name, kind, _ := strings.Cut(notification, ":")
		text += fmt.Sprintf("  - {name: %s, type: %s, notificationRef: {apiVersion: v1, kind: Secret, namespace: $NS, name: %[1]s}}\n", name, kind)
	}
	w.hub.apply(text)
	route := ref{"edict.dev/v1alpha1", "AlertRoute", "", "$NS"}
	w.Cleanup(func() { _ = w.hub.Client.Delete(context.Background(), w.hub.stub(route)) })
	return route
}

// messages leaves out other tests' broken profiles, which may concern any route.
func (in *inbox) messages() (payloads []notify.Payload) {
	for _, request := range in.Accepted() {
		var payload notify.Payload
		in.w.must(json.Unmarshal(request.Body, &payload))
		if strings.Contains(payload.Text, in.w.ns) {
			payloads = append(payloads, payload)
		}
	}
	return payloads
}

// await waits until the messages are exactly these, each as "Alert/State", in any order. It gives them as they came.
func (in *inbox) await(want ...string) (payloads []notify.Payload) {
	in.w.Helper()
	in.w.eventually(func() error {
		var got []string
		payloads = in.messages()
		for _, payload := range payloads {
			got = append(got, payload.Alert+"/"+string(payload.State))
		}
		if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
			return fmt.Errorf("%s has %v, want %v", in.name, got, want)
		}
		return nil
	})
	return payloads
}

func (in *inbox) awaitAttempts(n int) {
	in.w.Helper()
	in.w.eventually(func() error {
		if got := len(in.Requests()); got < n {
			return fmt.Errorf("%s has had %d requests, want %d", in.name, got, n)
		}
		return nil
	})
}

// driftable deploys ConfigMaps of those names with drift detection.
func (w *world) driftable(names ...string) (*managed, profile) {
	w.Helper()
	c := w.register("c", 0)
	var manifests string
	for _, name := range names {
		manifests += cm(name, "wanted")
	}
	w.source("policies", "", "all.yaml", manifests)
	p := w.profile("p", withDrift+refs("policies"))
	p.ready()
	return c, p
}

func (m *managed) editAndSeeRepair(name string) {
	m.w.Helper()
	m.patchAs("kubectl-edit", configMap(name), "data: {v: edited}")
	m.await(configMap(name), "/data/v", "wanted")
}

func (w *world) awaitRecordCount(want int) {
	w.Helper()
	w.eventually(func() error {
		var records edictv1.DriftRecordList
		if err := w.hub.Client.List(w.Context(), &records, client.InNamespace(w.ns)); err != nil || len(records.Items) == want {
			return err
		}
		return fmt.Errorf("%d DriftRecords, want %d", len(records.Items), want)
	})
}

func TestAlertOnDrift(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var names []string
	for i := range 20 {
		names = append(names, fmt.Sprint("m", i))
	}
	c, _ := w.driftable(names...)
	c.editAndSeeRepair("m1")
	w.awaitRecordCount(1)

	hook, silent := w.inbox("hook"), w.inbox("silent")
	silent.Answer(receiver.Reply{Hang: true})
	route := w.alertRoute("Drift", "silent:Webhook", "hook:Webhook", "event:KubernetesEvent")
	w.hub.awaitCondition(route, edictv1.ConditionReady, edictv1.ReasonDelivering)
	c.editAndSeeRepair("m0")
	first := hook.await("Drift/Notice")[0]
	w.must(w.contains(first.Text, "Drift on $NS/c: 1 edit, repaired", "ConfigMap $NS/m0 was modified by kubectl-edit (profile $NS-p)", `/data/v: "wanted" → "edited"`))

	// A hub that is starved of processor time may see pauses in the burst, and each notification its own.
	w.must(c.Client.DeleteAllOf(t.Context(), &corev1.ConfigMap{}, client.InNamespace(w.ns), client.HasLabels{edictv1.RegistrationLabel}))
	w.eventually(func() error {
		if sent, _ := hook.told(); sent != 1+len(names) {
			return fmt.Errorf("%d drifts were sent, want %d", sent, 1+len(names))
		}
		return nil
	})
	if burst := hook.messages()[1:]; len(burst) > len(names)/2 || burst[0].ID == first.ID {
		t.Errorf("the burst arrived as %+v", burst)
	}
	w.eventually(func() error {
		var events corev1.EventList
		w.must(w.hub.Client.List(t.Context(), &events, client.MatchingFields{"involvedObject.kind": "AlertRoute", "involvedObject.name": w.ns, "reason": "Drift"}))
		if len(events.Items) < 2 {
			return fmt.Errorf("%d Events, want one for the edit and one for the burst", len(events.Items))
		}
		return w.hub.check(route, "/status/notifications/2/delivered", fmt.Sprint(len(events.Items)))
	})
}

func TestAlertOnBreakGlass(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c, p := w.driftable("a")
	hook := w.inbox("hook")
	w.hub.awaitCondition(w.alertRoute("Drift", "hook:Webhook"), edictv1.ConditionReady, edictv1.ReasonDelivering)
	p.patch("metadata: {annotations: {edict.dev/break-glass-until: '2999-01-01T00:00:00Z'}}")
	w.must(w.contains(hook.await("BreakGlass/Firing")[0].Text, "$NS-p", "until 2999-01-01T00:00:00Z"))
	c.patch(configMap("a"), "data: {v: edited}")
	w.must(w.contains(hook.await("BreakGlass/Firing", "Drift/Notice")[1].Text, "not repaired during break-glass"))
	p.patch("metadata: {annotations: {edict.dev/break-glass-until: null}}")
	hook.await("BreakGlass/Firing", "Drift/Notice", "BreakGlass/Resolved", "DriftUnrepaired/Resolved", "Drift/Notice")
}

func TestAlertOnFailedDeploy(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.register("c", 0)
	hook := w.inbox("hook")
	w.alertRoute("", "hook:Webhook")
	w.profile("p", refs("missing"))
	refused := w.profile("refused", "clusterSelector: {matchLabels: {test: $NS}}\nclusterRefs: [{kind: Node}]\n")
	firing := hook.await("DeployFailed/Firing", "DeployFailed/Firing")
	w.must(w.contains(firing[0].Text+firing[1].Text, "fails on $NS/c", "Profile $NS-p: ", "missing", "Profile $NS-refused: Unsupported"))
	w.source("missing", "", "a.yaml", cm("a", "1"))
	refused.remove()
	hook.await("DeployFailed/Firing", "DeployFailed/Firing", "DeployFailed/Resolved", "DeployFailed/Resolved")
}

func TestAlertOnUnreachableCluster(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c, _ := w.driftable("a")
	hook, alertmanager := w.inbox("hook"), w.inbox("am")
	replica, lost := w.inbox("replica"), w.inbox("lost")
	lost.Answer(receiver.Reply{Status: http.StatusBadGateway})
	w.hub.patch(ref{"v1", "Secret", "$NS", "am"}, fmt.Sprintf("stringData: {ALERTMANAGER_URL: '%s, %s,%s'}", lost.URL, alertmanager.URL, replica.URL))
	route := w.alertRoute("ClusterUnreachable, Drift", "hook:Webhook", "am:Alertmanager")
	c.proxy.Refuse()
	hook.await("ClusterUnreachable/Firing")
	w.hub.await(route, "/status/firing", "1")
	c.proxy.Heal()
	w.must(w.contains(hook.await("ClusterUnreachable/Firing", "ClusterUnreachable/Resolved")[1].Title, "Cluster $NS/c is reachable again"))
	w.hub.await(route, "/status/delivered", "4")
	w.hub.expect(route, "/status/notifications/0/alerts", "")
	if first, second := len(alertmanager.Requests()), len(replica.Requests()); first < 2 || second != first {
		t.Errorf("the replicas had %d and %d messages, want the alert and its recovery at each", first, second)
	}
	for _, request := range alertmanager.Requests() {
		w.must(w.contains(request.Path+string(request.Body), "/api/v2/alerts[", `"alertname":"ClusterUnreachable"`, `"cluster":"c"`))
	}
}

func TestAlertReceiverThatFails(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c, _ := w.driftable("a")
	route := w.alertRoute("Drift", "hook:Webhook")
	w.hub.awaitCondition(route, edictv1.ConditionStalled, edictv1.ReasonInvalidInput, "notification hook: Secret $NS/hook does not exist")
	c.editAndSeeRepair("a")

	broken := w.inbox("broken")
	broken.Answer(receiver.Reply{Status: http.StatusBadGateway})
	broken.publish("hook")
	w.hub.awaitCondition(route, edictv1.ConditionReady, edictv1.ReasonFailed, "502 Bad Gateway")
	w.hub.expect(route, "/status/notifications/0/status", "FailedToDeliver")
	version := w.hub.get(route, "/metadata/resourceVersion")
	broken.Answer(receiver.Reply{Status: http.StatusBadGateway, Header: http.Header{"Retry-After": {"3600"}}})
	broken.awaitAttempts(2)
	c.idle(1)
	w.hub.expect(route, "/metadata/resourceVersion", version)

	mended := w.inbox("hook")
	if id := mended.await("Drift/Notice")[0].ID; id != broken.Requests()[0].Header.Get("X-Edict-Delivery") {
		t.Errorf("the retry has another id, %s", id)
	}
	w.hub.awaitCondition(route, edictv1.ConditionReady, edictv1.ReasonDelivering)
	if strings.Contains(hubLog(), "hidden-path") {
		t.Error("the hub's log holds a webhook's URL")
	}
}

func TestAlertsSpareUndeliveredHistory(t *testing.T) {
	t.Parallel()
	const kept, old, undelivered = 200, 3, 205
	w := newWorld(t)
	c := w.register("c", 0)
	record := func(count int) {
		for range count {
			w.must(w.hub.Client.Create(t.Context(), &edictv1.DriftRecord{
				ObjectMeta: metav1.ObjectMeta{Namespace: w.ns, GenerateName: "r-"},
				Spec:       edictv1.Drift{Cluster: c.name, Type: edictv1.DriftDeleted, Action: edictv1.ActionRepaired, DetectedAt: metav1.NewMicroTime(time.Now().Add(-20 * time.Second))},
			}))
		}
	}
	record(old)
	w.hub.awaitCondition(w.alertRoute("Drift", "hook:Webhook"), edictv1.ConditionReady, edictv1.ReasonInvalidInput)
	record(undelivered)
	w.awaitRecordCount(undelivered)
	c.idle(1)
	if got := len(w.inbox("hook").await("Drift/Notice")[0].Drifts); got != undelivered {
		t.Errorf("%d drifts arrived, want %d, though the history keeps %d", got, undelivered, kept)
	}
}

// Not parallel: it restarts the hub.
func TestAlertsSurviveARestart(t *testing.T) {
	w := newWorld(t)
	c, _ := w.driftable("a")
	up, down := w.inbox("up"), w.inbox("down")
	down.Answer(receiver.Reply{Status: http.StatusServiceUnavailable})
	route := w.alertRoute("", "up:Webhook", "down:Webhook")
	w.profile("broken", refs("missing"))
	c.editAndSeeRepair("a")
	up.await("Drift/Notice", "DeployFailed/Firing")
	w.hub.await(route, "/status/notifications/0/delivered", "2")

	killHub(t)
	down.Accept()
	gate := make(chan struct{})
	up.Answer(receiver.Reply{Status: http.StatusOK, Gate: gate})
	w.source("missing", "", "b.yaml", cm("b", "1"))
	startHub(t)
	down.await("Drift/Notice", "DeployFailed/Firing", "DeployFailed/Resolved")
	up.await("Drift/Notice", "DeployFailed/Firing", "DeployFailed/Resolved")

	// An orderly stop sees the send in flight through, so that the next hub does not repeat it.
	stopped := make(chan error, 1)
	go func() { stopped <- suite.hub.Stop() }()
	w.eventually(func() error { return w.contains(suite.hub.Log(), "Shutdown signal received") })
	close(gate)
	w.must(<-stopped)
	w.hub.expect(route, "/status/notifications/0/delivered", "3")
	w.hub.expect(route, "/status/delivered", "6")
}
