package e2e

import (
	"fmt"
	"strings"
	"testing"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

func TestCloudEventsMakeAndEndProfiles(t *testing.T) {
	w := newWorld(t)
	broker, err := natsserver.NewServer(&natsserver.Options{Host: "127.0.0.1", Port: natsserver.RANDOM_PORT, Authorization: "s3cret", JetStream: true, StoreDir: t.TempDir(), NoSigs: true})
	w.must(err)
	if broker.Start(); !broker.ReadyForConnections(patience()) {
		t.Fatal("nats-server has not started")
	}
	defer broker.Shutdown()
	conn, err := nats.Connect(broker.ClientURL(), nats.Token("s3cret"))
	w.must(err)
	defer conn.Close()
	streams, err := jetstream.New(conn)
	w.must(err)
	_, err = streams.CreateStream(t.Context(), jetstream.StreamConfig{Name: "users", Subjects: []string{"users.*"}})
	w.must(err)
	publish := func(subject, kind, user string) {
		t.Helper()
		_, err := streams.Publish(t.Context(), subject, fmt.Appendf(nil, `{"specversion": "1.0", "id": "1", "source": "auth", "type": %q, "subject": %q, "data": {"note": "{{ text }}"}}`, kind, user))
		w.must(err)
	}
	c := w.register("c", 0, "source=$NS")
	settings := func(token, rest string) {
		t.Helper()
		text := fmt.Sprintf(rest, fmt.Sprintf(`"url": %q, "authorization": {"token": %q}`, broker.ClientURL(), token))
		c.apply(namespace("projectsveltos") + "---\n{apiVersion: v1, kind: Secret, metadata: {namespace: projectsveltos, name: sveltos-nats}, stringData: " + data([]string{"sveltos-nats", text}) + "}")
	}
	const plain, stored = `{"nats": {"configuration": {%s, "subjects": ["users.*"]}}}`, `{"jetstream": {"configuration": {%s, "streams": [{"name": "users"}]}}}`

	w.source("answer", instantiated, "k", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: 'for-{{ .CloudEvent.subject }}', namespace: $NS}\ndata:\n  v: '{{ .CloudEvent.data.note }}'\n")
	tr := trigger{w: w, source: w.libObject("EventSource", "users", "messagingMatchCriteria: [{subject: 'users\\.session', cloudEventSource: auth}]"),
		ref: w.libObject("EventTrigger", "t", "sourceClusterSelector: {matchLabels: {source: $NS}}\neventSourceName: $NS-users\noneForEvent: true\n"+
			`cloudEventAction: '{{ if eq .CloudEvent.type "logout" }}Delete{{ else }}Create{{ end }}'`+"\n"+refs("answer"))}
	tr.await("InvalidInput", "--enable-nats-watcher")
	killHub(t)
	startHub(t, "--enable-nats-watcher")
	tr.await("Failed", "no Secret projectsveltos/sveltos-nats")
	settings("wr0ng", plain)
	if message := w.hub.awaitCondition(tr.ref, "Ready", "Failed", "Authorization Violation"); strings.Contains(message, "wr0ng") {
		t.Errorf("the token is in: %s", message)
	}
	settings("s3cret", plain)
	tr.ready(0)
	publish("users.other", "login", "other")
	publish("users.session", "login", "a")
	publish("users.session", "login", "b")
	tr.ready(2)
	c.expect(configMap("for-a"), "/data/v", "{{ text }}")

	w.source("list", instantiated, "k", "{{ range .CloudEvents }}\n---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: 'listed-{{ .subject }}', namespace: $NS}\n{{ end }}\n")
	all := trigger{w: w, ref: w.libObject("EventTrigger", "all", "sourceClusterSelector: {matchLabels: {source: $NS}}\neventSourceName: $NS-users\n"+refs("list"))}
	all.ready(1)
	listed := c.uid(configMap("listed-b"))

	// A hub that starts has heard nothing, and that ends no profile and shortens no list.
	before := tr.generated()
	killHub(t)
	publish("users.session", "logout", "a")
	startHub(t, "--enable-nats-watcher")
	w.eventually(func() error {
		publish("users.session", "login", "c")
		return c.check(configMap("for-c"), "/data/v", "{{ text }}")
	})
	tr.ready(3)
	c.await(configMap("listed-c"), "/metadata/name", "listed-c")
	all.ready(1)
	if w.hub.get(ref{libAPI, "EventReport", "$NS", "sveltos--$NS-users--c"}, "/spec/cloudEvents/2") == "" {
		t.Fatal("the report has lost the events from before the restart")
	}
	c.expect(configMap("listed-b"), "/metadata/uid", listed)
	w.hub.delete(all.ref)
	w.hub.awaitAbsent(all.ref)
	for _, version := range before {
		w.must(w.contains(strings.Join(tr.generated(), "\n"), version))
	}

	// A stream has kept what was missed.
	settings("s3cret", stored)
	c.awaitAbsent(configMap("for-a"))
	tr.ready(2)
	publish("users.session", "login", "d-e")
	publish("users.session", "logout", "d/e")
	publish("users.session", "logout", "b")
	c.awaitAbsent(configMap("for-b"))
	c.await(configMap("for-d-e"), "/data/v", "{{ text }}")
	c.expectAbsent(configMap("for-other"))
	broker.Shutdown()
	tr.await("Failed", "NATS")
	c.expect(configMap("for-c"), "/data/v", "{{ text }}")
	tr.remove()
}
