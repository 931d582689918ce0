package v1alpha1

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func decodeJournal(t *testing.T, text string) (entries JournalEntries) {
	t.Helper()
	data, err := json.Marshal(text)
	if err == nil {
		err = json.Unmarshal(data, &entries)
	}
	if err != nil {
		t.Fatal(err)
	}
	return entries
}

// This text is what hubs have stored, so every later hub must read it.
func TestStoredJournalEntries(t *testing.T) {
	const stored = `{"time":"2026-03-04T05:06:07.000008Z","event":"Deploy","change":"d06830c","revision":"revision-1","objects":["+ConfigMap team/a"]}
{"time":"2026-03-04T05:06:07.000008Z","event":"State","state":"Failed","message":"one\n\"two\""}
`
	at := metav1.NewMicroTime(time.Date(2026, 3, 4, 5, 6, 7, 8000, time.UTC))
	want := JournalEntries{
		{Time: at, Event: HistoryDeploy, Version: Version{Change: "d06830c", Revision: "revision-1"}, Objects: []string{"+ConfigMap team/a"}},
		{Time: at, Event: HistoryState, State: "Failed", Message: "one\n\"two\""},
	}
	if diff := cmp.Diff(want, decodeJournal(t, stored)); diff != "" {
		t.Errorf("read: %s", diff)
	}
	var written string
	data, err := json.Marshal(want)
	if err != nil || json.Unmarshal(data, &written) != nil || written != stored {
		t.Errorf("wrote %s (%v), want\n%s", data, err, stored)
	}
}

func TestGarbledJournalEntriesAreLeftOut(t *testing.T) {
	const good = `{"time":"2026-03-04T05:06:07.000008Z","event":"State"}` + "\n"
	for _, line := range []string{"", "null", "{}", `{"event":"State"}`, `{"time":"2026-03-04T05:06:07.000008Z"}`, `{"time":"noon","event":"State"}`, good[:20]} {
		if got := decodeJournal(t, good+line+"\n"+good); len(got) != 2 {
			t.Errorf("with the line %q: read %+v, want the two good entries", line, got)
		}
	}
}
