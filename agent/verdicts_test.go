package agent

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	libv1 "github.com/edict/edict/api/lib/v1beta1"
)

func roundTrip(t *testing.T, verdicts []Verdict) []Verdict {
	t.Helper()
	var specs []Spec
	for _, verdict := range verdicts {
		specs = append(specs, Spec{Ref: verdict.Ref})
	}
	packed, err := PackVerdicts(verdicts)
	if err != nil || len(packed) > maxPackedBytes {
		t.Fatalf("packed %d bytes, error %v", len(packed), err)
	}
	got, err := UnpackVerdicts(packed, specs)
	if err != nil {
		t.Fatal(err)
	}
	return got
}

func eventOf(name, text string) Verdict {
	body, _ := json.Marshal(map[string]string{"data": text})
	return Verdict{Ref: Ref{Kind: EventSource, Name: name}, Matching: []corev1.ObjectReference{{Kind: "ConfigMap", Name: name}}, Resources: []json.RawMessage{body}}
}

func TestVerdictsSurviveTheTrip(t *testing.T) {
	t.Parallel()
	all := []Verdict{
		{Ref: Ref{Kind: Classifier, Name: "c", UID: "u", Generation: 3}, Match: true},
		{Ref: Ref{Kind: Classifier, Name: "d"}, Error: "line 2: no"},
		{Ref: Ref{Kind: HealthCheck, Name: "h"}, Health: []libv1.ResourceStatus{{HealthStatus: libv1.HealthDegraded, Message: "a\nb"}}, Omitted: 2},
		eventOf("e", "<two>\nlines---"),
	}
	for _, verdicts := range [][]Verdict{nil, all} {
		if diff := cmp.Diff(verdicts, roundTrip(t, verdicts)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestLargestVerdictGivesWay(t *testing.T) {
	t.Parallel()
	random := rand.NewChaCha8([32]byte{1})
	noise := func(size int) string {
		data := make([]byte, size)
		_, _ = random.Read(data)
		return base64.StdEncoding.EncodeToString(data)
	}
	sent := []Verdict{eventOf("large", noise(480<<10)), eventOf("largest", noise(500<<10)), {Ref: Ref{Kind: Classifier}, Match: true}}
	got := roundTrip(t, sent)
	if !cmp.Equal(got[0], sent[0]) || !got[2].Match || !strings.Contains(got[1].Error, "900 KiB compressed") || got[1].Matching != nil {
		t.Errorf("errors %q, %q and %q; want one for the second alone", got[0].Error, got[1].Error, got[2].Error)
	}
}

func TestReportsAreNotTrusted(t *testing.T) {
	t.Parallel()
	const ours, malformed = `{"kind":"EventSource","name":"e","generation":2`, "[false the agent sent a malformed result]"
	for name, c := range map[string]struct{ text, want string }{
		"another spec":     {`{"kind":"Classifier","name":"e","generation":2,"match":true}`, "[]"},
		"an old one":       {`{"kind":"EventSource","name":"e","generation":1}`, "[]"},
		"twice":            {ours + `,"match":true}` + "\n" + ours + "}", "[true ]"},
		"error and result": {ours + `,"match":true,"error":"a\nb\u001b"}`, "[false a b]"},
		"no grade":         {ours + `,"health":[{}]}`, malformed},
		"no name":          {ours + `,"matching":[{}]}`, malformed},
		"no object":        {ours + `,"matching":[{"kind":"K","name":"n"}],"resources":[1]}`, malformed},
		"another type":     {ours + `,"match":"yes"}`, malformed},
		"not JSON":         {"hello", "not a verdict"},
		"a long line":      {ours + `,"error":"` + strings.Repeat("x", MaxVerdictBytes) + `"}`, "at most 750 KiB"},
	} {
		packed, _ := pack([]byte(c.text))
		verdicts, err := UnpackVerdicts(packed, []Spec{{Ref: Ref{Kind: EventSource, Name: "e", Generation: 2}}})
		var briefs []string
		for _, verdict := range verdicts {
			briefs = append(briefs, fmt.Sprint(verdict.Match, " ", verdict.Error))
		}
		if got := fmt.Sprint(briefs, err); !strings.Contains(got, c.want) || strings.HasPrefix(c.want, "[") && err != nil {
			t.Errorf("%s: got %.200s, want %s", name, got, c.want)
		}
	}
	full, _ := pack(make([]byte, maxUnpackedBytes))
	if _, err := UnpackVerdicts(append(full, full...), nil); err == nil || !strings.Contains(err.Error(), "more than 16 MiB") {
		t.Errorf("a report past the limit gave %v", err)
	}
}

func TestOrdersOfANewerHubAreRefused(t *testing.T) {
	t.Parallel()
	packed, _ := pack([]byte(`{"heartbeat":"1s","specs":[{"kind":"Classifier","classifier":{"unless":true}}]}`))
	if _, err := UnpackOrders(packed); err == nil || !strings.Contains(err.Error(), `"unless"`) {
		t.Errorf("got %v, want an error that names the field", err)
	}
	packed, _ = pack([]byte(`{"heartbeat":"1s","specs":[{"kind":"Classifier","classifier":{}}]}`))
	if orders, err := UnpackOrders(packed); err != nil || orders.Heartbeat.Duration != time.Second {
		t.Errorf("got %+v and %v", orders, err)
	}
}
