package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/edict/edict/internal/notify"
	"github.com/edict/edict/test/receiver"
)

const healthWebhook = "{name: hook, type: Webhook, notificationRef: {apiVersion: v1, kind: Secret, namespace: $NS, name: health-hook}}"

// healthInbox is the receiver behind healthWebhook.
type healthInbox struct {
	*receiver.HTTP
	w *world
}

func (w *world) healthInbox() healthInbox {
	inbox := healthInbox{receiver.NewHTTP(), w}
	w.Cleanup(inbox.Close)
	w.hub.apply(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {namespace: $NS, name: health-hook}, stringData: {WEBHOOK_URL: %q}}", inbox.URL))
	return inbox
}

// await waits until exactly that many messages have arrived, and checks the last.
func (i healthInbox) await(count int, state notify.State, parts ...string) (last notify.Payload) {
	i.w.Helper()
	i.w.eventually(func() error {
		accepted := i.Accepted()
		if len(accepted) > 0 {
			i.w.must(json.Unmarshal(accepted[len(accepted)-1].Body, &last))
		}
		if len(accepted) != count || last.State != state {
			return fmt.Errorf("%d messages, the last %+v; want %d, the last %s", len(accepted), last, count, state)
		}
		return nil
	})
	i.w.must(i.w.contains(last.Text, parts...))
	return last
}

func (w *world) clusterHealthCheck(notifications string, checks ...string) ref {
	w.Helper()
	spec := "clusterSelector: {matchLabels: {test: $NS}}\nnotifications: [" + notifications + "]\nlivenessChecks:"
	for _, name := range checks {
		if name == "addons" {
			spec += "\n- {name: addons, type: Addons}"
		} else {
			spec += fmt.Sprintf("\n- {name: %s, type: HealthCheck, livenessSourceRef: {kind: HealthCheck, name: $NS-%[1]s}}", name)
		}
	}
	return w.libObject("ClusterHealthCheck", "fleet", spec)
}

func TestHealthChangesAreToldOnce(t *testing.T) {
	w := newWorld(t)
	one, inbox := w.register("one", 0), w.healthInbox()
	one.grade("app", "Healthy")
	fleet := w.clusterHealthCheck(healthWebhook+", {name: event, type: KubernetesEvent}", "maps")
	check := w.libObject("HealthCheck", "maps", gradeConfigMaps)
	inbox.await(1, notify.Resolved, "Cluster $NS/one is healthy")
	w.hub.awaitCondition(fleet, "Ready", "Healthy")
	w.hub.expect(fleet, "/status/clusterCondition/0/conditions/0/type", "HealthCheck:maps")

	inbox.Answer(receiver.Reply{Status: http.StatusBadGateway})
	one.grade("app", "Degraded")
	w.hub.await(fleet, "/status/clusterCondition/0/notificationSummaries/0/status", "FailedToDeliver")
	w.hub.awaitCondition(fleet, "Ready", "Unhealthy", "notification hook", "502", "ConfigMap $NS/app is Degraded")
	inbox.Accept()
	firing := inbox.await(2, notify.Firing, "ConfigMap $NS/app is Degraded: it says Degraded")
	if refused := inbox.Requests()[1]; refused.Header.Get("X-Edict-Delivery") != firing.ID {
		t.Error("the retry has another ID")
	}
	w.hub.await(fleet, "/status/clusterCondition/0/notificationSummaries/0/status", "Delivered")
	w.eventually(func() error {
		var events corev1.EventList
		w.must(w.hub.Client.List(t.Context(), &events, client.MatchingFields{"involvedObject.name": w.ns + "-fleet", "reason": "ClusterHealthCheck"}))
		if len(events.Items) != 2 || !slices.ContainsFunc(events.Items, func(e corev1.Event) bool { return e.Type == corev1.EventTypeWarning }) {
			return fmt.Errorf("Events: %v, want a Normal one and a Warning", events.Items)
		}
		return nil
	})

	// Neither new wording, an edit of the script nor a restart is a change of health.
	one.grade("app", "Progressing")
	w.hub.patch(check, "spec: {collectResources: true}")
	w.hub.await(one.reportOf(check), "/spec/evaluation/generation", "2")
	w.hub.awaitCondition(fleet, "Ready", "Unhealthy", "is Progressing")
	w.hub.awaitCondition(check, "Ready", "Evaluated")
	expectUnwritten := w.hub.remember(fleet, check, one.reportOf(check))
	killHub(t)
	one.proxy.Reset()
	startHub(t)
	one.awaitWatch("/configmaps")
	one.idle(1)
	expectUnwritten()
	one.grade("app", "Healthy")
	inbox.await(3, notify.Resolved)
}

func TestClusterThatIsDownIsNotHealthy(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	one, inbox := w.register("one", 0), w.healthInbox()
	one.grade("app", "Healthy")
	w.libObject("HealthCheck", "maps", gradeConfigMaps)
	fleet := w.clusterHealthCheck(healthWebhook, "maps")
	inbox.await(1, notify.Resolved)

	one.proxy.Refuse()
	w.hub.awaitCondition(fleet, "Ready", "Unhealthy", "maps: the cluster is down")
	inbox.await(2, notify.Firing)
	one.grade("app", "Degraded")
	one.proxy.Heal()
	w.hub.awaitCondition(fleet, "Ready", "Unhealthy", "is Degraded")
	one.grade("app", "Healthy")
	inbox.await(3, notify.Resolved)
}

func TestAddonsCheckFollowsProfiles(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.register("one", 0)
	w.profile("p", refs("later")).await("InvalidInput")
	fleet := w.clusterHealthCheck(healthWebhook, "addons")
	w.hub.awaitCondition(fleet, "Ready", "Unhealthy", "Secret $NS/health-hook does not exist", "profile $NS-p: Resources is Failed")
	inbox := w.healthInbox()
	inbox.await(1, notify.Firing, "addons: profile $NS-p")
	w.source("later", "", "a.yaml", cm("a", "1"))
	inbox.await(2, notify.Resolved)
	w.hub.await(fleet, "/status/healthyClusters", "1/1")
}

func TestRunawayHealthScriptsFailAlone(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	one := w.register("one", 1)
	one.grade("app", "Healthy")
	const script = "resourceSelectors: [{group: '', version: v1, kind: ConfigMap, namespace: $NS}]\nevaluateHealth: \"function evaluate()\\n %s end\""
	endless := w.libObject("HealthCheck", "endless", fmt.Sprintf(script, "while true do end"))
	doubling := w.libObject("HealthCheck", "doubling", fmt.Sprintf(script, "local s = 'x' while true do s = s .. s end"))
	w.libObject("HealthCheck", "maps", gradeConfigMaps)
	fleet := w.clusterHealthCheck("", "maps", "endless", "doubling")

	w.hub.awaitCondition(endless, "Ready", "Failed", "cluster $NS/one: spec.evaluateHealth: line 2: the script")
	w.hub.awaitCondition(doubling, "Ready", "Failed", "line 2: a string would be larger than 8 MiB")
	for i, want := range []string{"True", "False", "False"} {
		w.hub.await(fleet, fmt.Sprintf("/status/clusterCondition/0/conditions/%d/status", i), want)
	}
	one.grade("app", "Suspended")
	w.hub.awaitCondition(fleet, "Ready", "Unhealthy", "maps: ConfigMap $NS/app is Suspended")
}

func TestHealthExample(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	one := w.register("one", 0)
	example, err := os.ReadFile("../../examples/health/health.yaml")
	w.must(err)
	fleet := ref{libAPI, "ClusterHealthCheck", "", "prod"}
	w.applyText(strings.NewReplacer("env: prod", "test: $NS", "namespace: kyverno", "namespace: $NS").Replace(string(example)),
		fleet, ref{libAPI, "HealthCheck", "", "kyverno"})
	w.hub.awaitCondition(fleet, "Ready", "Unhealthy", "Kyverno has no Deployment")
	one.apply("{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}\n" + deployment("app"))
	w.hub.awaitCondition(fleet, "Ready", "Healthy")
	one.patch(deploymentRef("app"), "spec: {replicas: 0}")
	w.hub.awaitCondition(fleet, "Ready", "Unhealthy", "Deployment $NS/app is Degraded: 0 of 0")
}

func TestClusterThatNeverAnsweredIsNotHealthy(t *testing.T) {
	pushOnly(t, "it is about a kubeconfig")
	t.Parallel()
	w := newWorld(t)
	inbox := w.healthInbox()
	w.hub.apply("{apiVersion: " + libAPI + ", kind: SveltosCluster, metadata: {namespace: $NS, name: new, labels: {test: $NS}}, spec: {}}")
	w.register("one", 0)
	fleet := w.clusterHealthCheck(healthWebhook, "addons")
	w.hub.awaitCondition(fleet, "Ready", "Evaluating", "cluster $NS/new: addons: the cluster has never answered", "new-sveltos-kubeconfig does not exist")
	w.hub.await(fleet, "/status/healthyClusters", "1/2")
	inbox.await(1, notify.Resolved, "$NS/one")
	w.register("new", 1)
	inbox.await(2, notify.Resolved, "$NS/new")
	w.hub.awaitCondition(fleet, "Ready", "Healthy")
}

func TestHealthReachesOtherReceiversPastOneThatHangs(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.register("one", 0).grade("app", "Degraded")
	w.healthInbox().Answer(receiver.Reply{Hang: true})
	slack, alertmanager := receiver.NewHTTP(), receiver.NewHTTP()
	w.Cleanup(slack.Close)
	w.Cleanup(alertmanager.Close)
	// It refuses a client that calls itself localhost.
	mail, err := receiver.NewSMTP(receiver.SMTPOptions{})
	w.must(err)
	w.Cleanup(mail.Close)
	w.hub.apply(fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {namespace: $NS, name: others}, type: addons.projectsveltos.io/cluster-profile,
  stringData: {SLACK_TOKEN: xoxb-test, SLACK_CHANNEL_ID: C1, SLACK_API_URL: %q, ALERTMANAGER_URL: %q,
    SMTP_HOST: %q, SMTP_PORT: %q, SMTP_SENDER: hub@example.com, SMTP_RECIPIENTS: ops@example.com}}`, slack.URL, alertmanager.URL, mail.Host, mail.Port))
	const other = ", {name: %s, type: %[1]s, notificationRef: {apiVersion: v1, kind: Secret, namespace: $NS, name: others}}"
	w.libObject("HealthCheck", "maps", gradeConfigMaps)
	fleet := w.clusterHealthCheck(healthWebhook+fmt.Sprintf(other, "Slack")+fmt.Sprintf(other, "Alertmanager")+fmt.Sprintf(other, "SMTP"), "maps")
	w.eventually(func() error { return w.contains(fmt.Sprint(mail.Mails()), "ops@example.com") })
	for inbox, part := range map[*receiver.HTTP]string{slack: `"channel":"C1"`, alertmanager: `"alertname":"ClusterHealthCheck"`} {
		w.eventually(func() error {
			accepted := inbox.Accepted()
			if len(accepted) != 1 {
				return fmt.Errorf("%d messages with %s, want 1", len(accepted), part)
			}
			return w.contains(string(accepted[0].Body), part, "ConfigMap $NS/app is Degraded")
		})
	}
	w.hub.awaitCondition(fleet, "Ready", "Unhealthy")
}
