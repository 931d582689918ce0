package messaging

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	libv1 "github.com/edict/edict/api/lib/v1beta1"
)

func TestWhichMessagesAreSelected(t *testing.T) {
	criteria, err := Compile([]libv1.MessagingMatchCriteria{{Subject: "^users$", CloudEventType: "login"}, {CloudEventSource: "^billing$"}})
	if err != nil {
		t.Fatal(err)
	}
	message := func(source, kind, rest string) string {
		return fmt.Sprintf(`{"specversion": "1.0", "id": "1", "source": %q, "type": %q%s}`, source, kind, rest)
	}
	for name, c := range map[string]struct {
		subject, message string
		want             bool
	}{
		"all of the first":   {"users", message("auth", "login", ""), true},
		"half of the first":  {"users", message("auth", "logout", ""), false},
		"the second":         {"other", message("billing", "paid", ""), true},
		"no type":            {"other", message("billing", "", ""), false},
		"no JSON":            {"users", "login", false},
		"more than its size": {"users", message("auth", "login", `, "data": "`+strings.Repeat("x", maxEventBytes)+`"`), false},
	} {
		if _, got := criteria.read(c.subject, []byte(c.message)); got != c.want {
			t.Errorf("%s: selected is %t", name, got)
		}
	}
	if _, err := Compile([]libv1.MessagingMatchCriteria{{CloudEventType: "*"}}); !strings.Contains(fmt.Sprint(err), "messagingMatchCriteria[0].cloudEventType") {
		t.Errorf("a bad pattern gives %v", err)
	}
}

func TestTheOldestEventsGo(t *testing.T) {
	for _, c := range []struct{ subjects, size, want int }{{3, 1, 3}, {2 * maxEvents, 1, maxEvents}, {100, maxEventBytes, maxBytes / maxEventBytes}} {
		var events []event
		for i := range 2 * c.subjects {
			events = with(events, event{subject: fmt.Sprint(i % c.subjects), body: make([]byte, c.size)})
		}
		if len(events) != c.want || events[0].subject != fmt.Sprint(c.subjects-c.want) {
			t.Errorf("%+v: %d events, from %s", c, len(events), events[0].subject)
		}
	}
}

func TestBadSettingsAreNotQuoted(t *testing.T) {
	for text, want := range map[string]string{
		`{"nats": s3cret`: "not JSON",
		`{"s3cret": {}}`:  "neither nats nor jetstream",
		`{"nats": {"configuration": {"url": "nats://s3cret@127.0.0.1:1"}}}`:                                                       "needs a url, and subjects",
		`{"nats": {"configuration": {"url": "nats://s3cret@127.0.0.1:x", "subjects": ["a"]}}}`:                                    "url cannot be read",
		`{"nats": {"configuration": {"url": "nats://127.0.0.1:1", "subjects": ["a"], "authorization": {"rootCA": "no s3cret"}}}}`: "rootCA holds no certificate",
	} {
		listener := NewListener(t.Context(), nil, func() {})
		listener.Use(text)
		if _, err := listener.Events(); !strings.Contains(fmt.Sprint(err), want) || strings.Contains(fmt.Sprint(err), "s3cret") {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestAReplayedEventReplacesNoNewerOne(t *testing.T) {
	login, logout := event{body: []byte("login"), stored: time.Unix(2, 0)}, event{body: []byte("logout"), stored: time.Unix(1, 0)}
	for _, order := range [][2]event{{login, logout}, {logout, login}} {
		if got := with(with(nil, order[0]), order[1]); len(got) != 1 || string(got[0].body) != "login" {
			t.Errorf("%s first gives %s", order[0].body, got[0].body)
		}
	}
}

func TestResume(t *testing.T) {
	body := func(subject, id string) []byte { return fmt.Appendf(nil, `{"subject":%q,"id":%q}`, subject, id) }
	a, b, c, newB := body("a", "1"), body("b", "1"), body("c", "1"), body("b", "2")
	for room, want := range map[int][]json.RawMessage{maxBytes: {a, c, newB}, 2 * len(a): {c, newB}, 0: {newB}} {
		if got := Resume([][]byte{a, b, c}, []json.RawMessage{newB}, room); fmt.Sprintf("%s", got) != fmt.Sprintf("%s", want) {
			t.Errorf("with room for %d bytes: %s, want %s", room, got, want)
		}
	}
	var full [][]byte
	for i := range maxEvents {
		full = append(full, body(fmt.Sprint(i), "1"))
	}
	if got := Resume(full, []json.RawMessage{a}, maxBytes); len(got) != maxEvents || string(got[0]) != string(full[1]) {
		t.Errorf("%d events, from %s", len(got), got[0])
	}
}
