package history

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
)

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// timeline makes one from words, a minute apart: a change's name, with * before it for a rollback to it, or a state.
func timeline(cluster, words string) *Timeline {
	summary := &configv1.ClusterSummary{}
	j := Journal{&summary.Status.Journal}
	for i, word := range strings.Fields(words) {
		at, name := start.Add(time.Duration(i)*time.Minute), strings.TrimLeft(word, "*?")
		switch version := (edictv1.Version{Change: name, Revision: cluster + name}); {
		case word == "-":
		case word[0] == '?':
			j.Wanted = version
		case word[0] == '*':
			j.Deploy(at, version, nil, "rolled back")
		case word == "ok":
			j.Reach(at, edictv1.ReasonProvisioned, "", true)
		case unicode.IsUpper(rune(word[0])):
			j.Reach(at, word, "why", true)
		default:
			j.Deploy(at, version, nil, "")
		}
	}
	return &Timeline{Subject: Subject{"p", types.NamespacedName{Namespace: "n", Name: cluster}}, Entries: j.Entries, Begins: start, Summary: summary}
}

func TestRollbackChooses(t *testing.T) {
	for name, test := range map[string]struct {
		clusters []string
		to, want string
	}{
		"the previous":                 {[]string{"a ok b ok", "a ok b ok"}, "", "a a"},
		"past one that failed":         {[]string{"a ok b Failed c ok"}, "", "a"},
		"past one that blocks":         {[]string{"a ok b ok BlocksTooMuch c ok"}, "", "a"},
		"one that the engine outlived": {[]string{"a ok b ok NotEnforced c Failed"}, "", "b"},
		"with no engine":               {[]string{"a Unconfirmed b Unconfirmed"}, "", "a"},
		"further back the second time": {[]string{"a ok b ok c ok *b ok"}, "", "a"},
		"never to what was undone":     {[]string{"a ok b ok *a ok c ok"}, "", "a"},
		"unless it was resumed":        {[]string{"a ok b ok *a ok b ok c ok"}, "", "b"},
		"a queued cluster stays":       {[]string{"a ok b ok c Failed", "a ok b ok ?c"}, "", "b b"},
		"an untouched one is left":     {[]string{"a ok b ok c ok", "a ok b ok"}, "", "b -"},
		"a new cluster is no change":   {[]string{"a ok b ok", "- - - - z ok"}, "", "a -"},
		"nothing earlier":              {[]string{"a ok"}, "", "-"},
		"by name":                      {[]string{"a ok b ok c ok", "a ok b ok c ok"}, "a", "a a"},
		"by the time of a name":        {[]string{"a ok b ok c ok", "a ok - - c ok", "- - - - c ok"}, "b", "b a -"},
	} {
		var (
			timelines []*Timeline
			to        *Change
			got       []string
		)
		for i, words := range test.clusters {
			timelines = append(timelines, timeline(strconv.Itoa(i), words))
		}
		if test.to != "" {
			to, _ = Find(Changes(timelines), test.to)
		}
		for _, move := range Rollback(timelines, to) {
			got = append(got, cmp.Or(move.To, &Stay{Version: edictv1.Version{Change: "-"}}).Change)
		}
		if strings.Join(got, " ") != test.want {
			t.Errorf("%s: %v, want %s", name, got, test.want)
		}
	}
}

func TestDoubts(t *testing.T) {
	line := timeline("c", "a ok - - - - - Unreachable ok b ok - - - - Withdrawn")
	j := Journal{&edictv1.Journal{}}
	j.Drift(start.Add(11*time.Minute+time.Second), edictv1.Drift{DetectedAt: metav1.NewMicroTime(start.Add(11 * time.Minute)), Object: edictv1.DriftObject{Kind: "Rule", Name: "r"}})
	line.Entries = merge(line.Entries, j.Entries)
	stops := []edictv1.HistoryEntry{{Event: edictv1.HistoryHubStopped, Time: metav1.NewMicroTime(start.Add(13 * time.Minute)), Until: new(metav1.NewMicroTime(start.Add(14 * time.Minute)))}}
	for minute, want := range map[time.Duration]string{
		0: "a: the Revision was still being deployed", 1: "a: ", 5: "a: it was found Unreachable", 7: "a: Unreachable: why",
		10: "b: ", 11: "b: drift: Rule r", 12: "b: ", 13: "b: the hub did not run", 15: "",
	} {
		var got string
		if m := line.At(start.Add(minute*time.Minute), stops); m != nil {
			got = m.Revision + ": " + strings.Join(m.Doubts, "; ")
		}
		if !strings.HasPrefix(got, want) || len(want) <= len("a: ") && got != want {
			t.Errorf("minute %d: %q, want %q", minute, got, want)
		}
	}
}

// Whatever is deleted of a history's start, the rest gives the policies that were noted, also across restarts.
func TestPoliciesSurviveTrimming(t *testing.T) {
	for seed := range uint64(200) {
		random, j := rand.New(rand.NewPCG(seed, 0)), Journal{&edictv1.Journal{}}
		var (
			before map[string]string
			noted  []map[string]string
		)
		j.Deploy(start, edictv1.Version{Change: "a", Revision: "a"}, nil, "")
		for i := range 20 {
			now := map[string]string{}
			for _, name := range random.Perm(4)[:random.IntN(5)] {
				now["ClusterPolicy.kyverno.io p"+strconv.Itoa(name)] = []string{"Audit", "Enforce"}[random.IntN(2)]
			}
			if random.IntN(5) == 0 {
				before = nil
			}
			j.Hold(start.Add(time.Duration(i+1)*time.Minute), before, now)
			before, noted = now, append(noted, now)
		}
		cut := 1 + random.IntN(len(j.Entries)-1)
		line := Join([]edictv1.History{{Profile: "p", Continues: true, Carried: carried(j.Entries[:cut]), Entries: j.Entries[cut:]}}, nil)[0]
		for i, want := range noted {
			at, got := start.Add(time.Duration(i+1)*time.Minute), map[string]string{}
			if at.Before(line.Begins) {
				continue
			}
			for _, p := range line.At(at, nil).Policies {
				got[p.Kind+"."+p.Group+" "+p.Name] = p.Action
			}
			if !maps.Equal(got, want) {
				t.Fatalf("seed %d, minute %d: %v, want %v", seed, i+1, got, want)
			}
		}
	}
}

// A time that is cut to the second would have the History trimmed before its last entry is past the limit.
func TestAHistoryIsDatedByItsLastEntryExactly(t *testing.T) {
	at := time.Date(2026, 3, 4, 5, 6, 7, 999_999_000, time.UTC)
	j := Journal{Journal: &edictv1.Journal{}}
	j.Reach(at, edictv1.ReasonProvisioned, "", true)
	part := &edictv1.History{Entries: j.Entries}
	annotate(part, &edictv1.History{})
	if got, err := time.Parse(time.RFC3339, part.Annotations[lastAnnotation]); err != nil || !got.Equal(at) {
		t.Errorf("it is dated %v (%v), want %v", got, err, at)
	}
}
