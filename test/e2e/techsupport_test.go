package e2e

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/mail"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/test/receiver"
)

const ownConfigMaps = "fromManagement: {resources: [{group: '', version: v1, kind: ConfigMap, namespace: $NS}]}\n"

func TestTechsupportCollectsAndWithholds(t *testing.T) {
	pushOnly(t, "a Techsupport does not read such a cluster")
	t.Parallel()
	w := newWorld(t)
	c, down, repository := w.register("c", 0, "deploy=$NS"), w.register("down", 1), w.charts()
	down.proxy.Refuse()
	w.hub.apply("{apiVersion: " + libAPI + ", kind: SveltosCluster, metadata: {namespace: $NS, name: pull}, spec: {pullMode: true}}\n---\n" +
		"{apiVersion: " + libAPI + ", kind: SveltosCluster, metadata: {namespace: $NS, name: far, annotations: {sharding.projectsveltos.io/key: green}}}")
	const password = "hunter2hunter2"
	w.secretSource("hidden", "", "k", cm("from-secret", password))
	w.secretSource("values", "", "k", "v: "+password)
	w.source("plain", "", "k", cm("plain", "visible"))
	w.must(repository.PublishFiles("app", "1.0.0", w.templates(cm("from-values", "{{ .Values.v }}"))))
	w.hub.apply(profileFile("p", "deploy: $NS", "policyRefs: [{kind: ConfigMap, name: plain}, {kind: Secret, name: hidden}]\nhelmCharts:\n"+
		chart(repository.URL, "app", "1.0.0", "valuesFrom: [{kind: Secret, name: values}]")))
	profile{w, w.ns + "-p"}.ready()
	c.apply(cm("skipped", "1") + "---\n{apiVersion: v1, kind: ConfigMap, metadata: {namespace: $NS, name: by-hand, annotations: {kubectl.kubernetes.io/last-applied-configuration: " + password + "}}}")
	for _, kind := range []string{"Normal", "Warning"} {
		c.apply(fmt.Sprintf("{apiVersion: v1, kind: Event, metadata: {namespace: $NS, name: %s}, involvedObject: {namespace: $NS}, type: %s}", strings.ToLower(kind), kind))
	}
	w.hub.runPod("web")
	w.hub.await(down.ref(), "/status/connectionStatus", "Down")

	room, method := w.webexRoom("room")
	support := w.libObject("Techsupport", "s", `onDemand: true
fromManagement:
  logs: [{namespace: $NS, sinceSeconds: 600}]
  events: [{namespace: $NS}]
  resources:
  - {group: "", version: v1, kind: Secret, namespace: $NS}
  - {group: "", version: v1, kind: Secret, namespace: edict-revisions}
  - {group: "", version: v1, kind: Service, namespace: `+ungranted+`}
fromManaged:
  clusterSelector: {matchLabels: {test: $NS}}
  clusterRefs: [{kind: SveltosCluster, namespace: $NS, name: pull}, {kind: SveltosCluster, namespace: $NS, name: far}, {kind: Cluster, namespace: $NS, name: typo}]
  events: [{namespace: $NS, type: Warning}]
  resources:
  - {group: "", version: v1, kind: Secret, namespace: $NS}
  - {group: "", version: v1, kind: ConfigMap, namespace: $NS, evaluateCEL: [{name: r, rule: 'resource.metadata.name != "skipped"'}]}
deliveryMethods:
`+method)
	gaps := []string{"rbac.extraRules", "$NS/down: it was not read: it cannot be reached", `$NS/far: it was not read: it is in the shard "green"`, "$NS/pull: it was not read: it has spec.pullMode", "$NS/typo"}
	w.hub.awaitCondition(support, "Ready", edictv1.ReasonIncomplete, gaps...)
	w.hub.expect(support, "/status/lastRunStatus", "Collected")
	w.hub.expect(support, "/status/incompleteClusters", `["$NS/down","$NS/far","$NS/pull","$NS/typo"]`)

	const there = "managed-clusters/SveltosCluster/$NS/c/"
	files := w.lastArchive(room, 1)
	w.expectFile(files, "errors.txt", gaps...)
	w.expectFile(files, "management-cluster/logs/$NS/web/app.log", "/containerLogs/$NS/web/app", "sinceSeconds=600")
	w.expectFile(files, "management-cluster/logs/$NS/web/app.previous.log", "previous=true")
	w.expectFile(files, "management-cluster/resources/Secret/$NS/values.yaml", "k: (redacted)")
	w.expectFile(files, there+"events/$NS/warning.yaml", "type: Warning")
	w.expectFile(files, there+"resources/ConfigMap/$NS/plain.yaml", "v: visible")
	w.expectFile(files, there+"resources/ConfigMap/$NS/by-hand.yaml")
	w.expectFile(files, there+"resources/ConfigMap/$NS/from-secret.yaml", "v: (redacted)")
	w.expectFile(files, there+"resources/ConfigMap/$NS/from-values.yaml", "v: (redacted)")
	w.expectFile(files, there+"resources/Secret/$NS/sh.helm.release.v1.app.v1.yaml", "release: (redacted)")
	for name, content := range files {
		if strings.Contains(content, password) || strings.HasSuffix(name, "/skipped.yaml") || strings.HasSuffix(name, "/normal.yaml") || strings.Contains(name, "/edict-revisions/") {
			t.Errorf("the archive has %s:\n%s", name, content)
		}
	}
}

func TestTechsupportDeliversByEveryMethod(t *testing.T) {
	t.Parallel()
	w, web, directory := newWorld(t), receiver.NewHTTP(), t.TempDir()
	defer web.Close()
	web.Answer(receiver.Reply{Status: http.StatusOK, Body: `{"ok": true, "file_id": "F1", "upload_url": "` + web.URL + `/upload"}`})
	mails, err := receiver.NewSMTP(receiver.SMTPOptions{})
	w.must(err)
	defer mails.Close()
	server, err := receiver.NewSFTP(directory, "s3cret")
	w.must(err)
	defer server.Close()
	other, err := receiver.NewSFTP(directory, "")
	w.must(err)
	defer other.Close()
	sftp := func(name, password, hostKey string, more ...string) string {
		return w.delivery(name, "SFTP", append(more, "SFTP_HOST", server.Host, "SFTP_PORT", server.Port, "SFTP_USERNAME", "u", "SFTP_PASSWORD", password, "SFTP_HOST_KEY", hostKey)...)
	}
	w.source("a", "", "k", "v")
	support := w.libObject("Techsupport", "s", "onDemand: true\n"+ownConfigMaps+"deliveryMethods:\n"+
		sftp("impostor", "s3cret", other.HostKey)+sftp("login", "wr0ng", server.HostKey)+sftp("sftp", "s3cret", "")+
		sftp("nowhere", "", server.HostKey, "SFTP_CERT", server.LoginKey, "SFTP_PATH", "absent")+
		w.delivery("slack", "Slack", "SLACK_API_URL", web.URL, "SLACK_TOKEN", "t", "SLACK_CHANNEL_ID", "C1")+
		w.delivery("discord", "Discord", "DISCORD_API_URL", web.URL, "DISCORD_TOKEN", "t", "DISCORD_CHANNEL_ID", "2")+
		w.delivery("telegram", "Telegram", "TELEGRAM_API_URL", web.URL, "TELEGRAM_TOKEN", "t", "TELEGRAM_CHAT_ID", "3")+
		w.delivery("webex", "Webex", "WEBEX_API_URL", web.URL, "WEBEX_TOKEN", "t", "WEBEX_ROOM_ID", "4")+
		w.delivery("mail", "SMTP", "SMTP_HOST", mails.Host, "SMTP_PORT", mails.Port, "SMTP_SENDER", "hub@example.com", "SMTP_RECIPIENTS", "ops@example.com"))
	w.hub.awaitCondition(support, "Ready", edictv1.ReasonInvalidInput, "spec.deliveryMethods[2] (sftp)", "SFTP_HOST_KEY must hold")
	sftp("sftp", "s3cret", "[host]:22 "+server.HostKey)
	w.hub.awaitCondition(support, "Ready", edictv1.ReasonGaveUp, "delivery impostor: the server's host key", "delivery login: the server refused the login",
		"delivery nowhere: the server refused the file")
	w.hub.expect(support, "/status/lastRunStatus", "Failed")

	stored, _ := filepath.Glob(filepath.Join(directory, "*"))
	requests := web.Requests()
	if len(stored) != 1 || !strings.HasSuffix(stored[0], ".tar.gz") || len(requests) != 6 || len(mails.Mails()) != 1 {
		t.Fatalf("the files %q, %d requests and %d mails", stored, len(requests), len(mails.Mails()))
	}
	archive, err := os.ReadFile(stored[0])
	w.must(err)
	w.expectFile(w.unpack(string(archive)), "management-cluster/resources/ConfigMap/$NS/a.yaml", "k: v")
	for i, want := range [][]string{
		{"/files.getUploadURLExternal Bearer t", fmt.Sprint("length=", len(archive))}, {"/upload  "}, {"/files.completeUploadExternal Bearer t", "channel_id=C1", "F1"},
		{"/channels/2/messages Bot t", `name="payload_json"`}, {"/bott/sendDocument", "chat_id\"\r\n\r\n3"}, {"/messages Bearer t", "roomId\"\r\n\r\n4"},
	} {
		w.must(w.contains(fmt.Sprintf("%s %s %s", requests[i].Path, requests[i].Header.Get("Authorization"), requests[i].Body), want...))
	}
	letter, err := mail.ReadMessage(bytes.NewReader(mails.Mails()[0].Data))
	w.must(err)
	for method, got := range map[string]string{
		"Slack": string(requests[1].Body), "Discord": w.postedForm(requests[3])["files[0]"], "Telegram": w.postedForm(requests[4])["document"],
		"Webex": w.postedForm(requests[5])["files"], "SMTP": w.formOf(letter.Header.Get("Content-Type"), letter.Body)["application/octet-stream"],
	} {
		if got != string(archive) {
			t.Errorf("%s has got %d bytes that are not the archive", method, len(got))
		}
	}
}

func TestTechsupportKeepsItsScheduleAndItsLimit(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	room, method := w.webexRoom("room")
	support := w.libObject("Techsupport", "s", "schedulingConfig: {schedule: often}\n"+ownConfigMaps+"deliveryMethods:\n"+method)
	w.hub.awaitCondition(support, "Ready", edictv1.ReasonInvalidInput, `spec.schedulingConfig.schedule is "often"`)
	w.hub.patch(support, "spec: {schedulingConfig: {schedule: '@every 24h'}}")
	w.hub.awaitCondition(support, "Ready", edictv1.ReasonScheduled)

	noise := make([]byte, 100<<10)
	_, _ = rand.Read(noise)
	w.source("a", "", "k", "small")
	w.source("b", "", "k", base64.StdEncoding.EncodeToString(noise))
	w.hub.patchStatus(support, `{"status": {"nextScheduleTime": "`+time.Now().Add(time.Second).UTC().Format(time.RFC3339)+`"}}`)
	w.hub.patch(support, "metadata: {annotations: {edict.dev/archive-limit: 64Ki}}")
	w.hub.awaitCondition(support, "Ready", edictv1.ReasonIncomplete, "share of the archive is full")
	w.expectFile(w.lastArchive(room, 1), "management-cluster/resources/ConfigMap/$NS/a.yaml", "small")
	next, err := time.Parse(time.RFC3339, w.hub.get(support, "/status/nextScheduleTime"))
	if size := len(room.Requests()[0].Body); err != nil || time.Until(next) < 23*time.Hour || size > 64<<10 {
		t.Errorf("%d bytes were sent, and the next run is at %s (%v)", size, next, err)
	}
}

func TestATenantsTechsupportHasOnlyItsRights(t *testing.T) {
	pushOnly(t, "a Techsupport does not read such a cluster")
	t.Parallel()
	w := newWorld(t)
	w.register("c", 0)
	room, method := w.webexRoom(ungranted)
	support := ref{libAPI, "Techsupport", "", "$NS"}
	w.deleteAfterwards(support)
	const wanted = "resources: [{group: '', version: v1, kind: ConfigMap, namespace: $NS, name: " + ungranted + "}]"
	w.hub.apply("apiVersion: " + libAPI + "\nkind: Techsupport\nmetadata: {name: $NS, labels: " + ownLabels + "}\nspec:\n" +
		indent("onDemand: true\nfromManagement: {"+wanted+"}\nfromManaged: {clusterSelector: {matchLabels: {test: $NS}}, "+wanted+"}\ndeliveryMethods:\n"+method))
	w.hub.awaitCondition(support, "Ready", edictv1.ReasonInvalidInput, "with the rights of the tenant")
	w.letTenantRead("none")
	w.hub.patch(ref{rbacAPI, "Role", "$NS", "read"}, "rules: [{apiGroups: [''], resources: [secrets], verbs: [get]}]")
	w.eventually(func() error {
		w.hub.patch(support, fmt.Sprintf("metadata: {annotations: {tried: '%d'}}", time.Now().UnixNano()))
		return w.hub.check(support, "/status/lastRunStatus", "Collected")
	})
	w.expectFile(w.lastArchive(room, 1), "errors.txt", "serviceaccount:$NS:"+ungranted, "serviceaccount:projectsveltos:$NS--"+ungranted, "grant the tenant")
}

// Not parallel: it restarts the hub.
func TestARestartSendsNoArchiveTwice(t *testing.T) {
	pushOnly(t, "a Techsupport does not read such a cluster")
	w := newWorld(t)
	c := w.register("c", 0)
	c.apply(namespace("$NS") + cm("a", "1"))
	done, first := w.webexRoom("done")
	cut, second := w.webexRoom("cut")
	rest, third := w.webexRoom("rest")
	cut.Answer(receiver.Reply{Status: http.StatusOK, Gate: make(chan struct{})})
	const spec = "onDemand: true\nfromManaged: {clusterSelector: {matchLabels: {test: $NS}}, resources: [{group: '', version: v1, kind: ConfigMap, namespace: $NS}]}\ndeliveryMethods:\n"
	c.proxy.Reset()
	finished := w.libObject("Techsupport", "finished", spec+first)
	w.hub.awaitCondition(finished, "Ready", edictv1.ReasonCollected)
	w.must(w.contains(fmt.Sprint(c.work()), "configmaps"))
	for _, request := range c.work() {
		if request.IsWatch() && strings.HasSuffix(request.Path, "/configmaps") {
			t.Errorf("a Techsupport has started a watch: %v", request)
		}
	}
	interrupted := w.libObject("Techsupport", "interrupted", spec+second+third)
	w.eventually(func() error { return w.contains(fmt.Sprint(len(cut.Requests())), "1") })

	killHub(t)
	startHub(t)
	w.hub.awaitCondition(interrupted, "Ready", edictv1.ReasonGaveUp, "delivery cut: the hub was interrupted")
	for _, room := range []*receiver.HTTP{done, cut, rest} {
		w.expectFile(w.lastArchive(room, 1), "managed-clusters/SveltosCluster/$NS/c/resources/ConfigMap/$NS/a.yaml")
	}
	w.hub.patch(finished, "spec: {fromManaged: {events: [{namespace: $NS}]}}")
	w.hub.awaitCondition(finished, "Ready", edictv1.ReasonCollected)
	w.lastArchive(done, 2)
}
