package denials

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/policyengine"
)

var noon = time.Date(2030, 1, 31, 12, 0, 0, 0, time.UTC)

func deploy(change string, after time.Duration) Deploy {
	return Deploy{edictv1.Version{Change: change}, noon.Add(after)}
}

func sighting(by Deploy, after time.Duration, policy, pod, message string) Sighting {
	at := noon.Add(after)
	return Sighting{Profile: "p", Deploy: by, Denial: policyengine.Denial{
		Policy: edictv1.ObjectName{Kind: "ClusterPolicy", Name: policy}, Workload: edictv1.ObjectName{Kind: "Pod", Namespace: "shop", Name: pod},
		Message: message, Count: 1, First: at, Last: at,
	}}
}

func TestGeneratedNamesShareAStem(t *testing.T) {
	long := strings.Repeat("a", 58)
	for name, want := range map[string]string{
		"Pod web-5f6d8b7c9-x2x9z": "web-", "Pod my-web-7c9d4f5b66-q7k2m": "my-web-", "Pod agent-x2x9z": "agent-", "Pod db-12": "db-",
		"Pod backup-29012345-x2x9z": "backup-", "Pod batch-3-x2x9z": "batch-", "Pod " + long + "x2x9z": long,
		"ReplicaSet web-5f6d8b7c9": "web-", "Job backup-29012345": "backup-", "PipelineRun build-x2x9z": "build-",
		"Pod web-proxy": "web-proxy", "Deployment web-2": "web-2", "Pod x2x9z": "x2x9z",
	} {
		kind, name, _ := strings.Cut(name, " ")
		if got := stemOf(edictv1.ObjectName{Kind: kind, Name: name}); got != want {
			t.Errorf("%s %s: %q, want %q", kind, name, got, want)
		}
	}
}

func TestARequestCountsOnceForEachPolicy(t *testing.T) {
	var l Log
	first := deploy("a", 0)
	for _, s := range []Sighting{
		sighting(first, time.Second, "one", "web", "x"), sighting(first, time.Second, "one", "web", "y"), sighting(first, time.Second, "two", "web", "x"),
		sighting(first, time.Second, "one", "web", "x"), sighting(first, time.Second+time.Millisecond, "one", "web", "y"),
		sighting(deploy("b", time.Minute), 2*time.Minute, "one", "web", "z"),
	} {
		l.Add(s)
	}
	l.Tidy(noon, nil, true)
	var got []string
	for _, row := range l.Status.Denials {
		got = append(got, fmt.Sprint(row.Change, " ", row.Policy.Name, " ", row.Count, " ", row.Message))
	}
	if want := []string{"b one 1 z", "a one 2 x; y", "a two 1 x"}; !slices.Equal(got, want) || l.Status.Tallies[0].Count != 2 {
		t.Errorf("got %q and %+v, want %q from two requests", got, l.Status.Tallies[0], want)
	}
}

func TestAFloodStaysBounded(t *testing.T) {
	var l Log
	const flood = 2000
	long := strings.Repeat("e", 1000)
	for i := range flood {
		l.Add(sighting(Deploy{}, time.Duration(i)*time.Second, long, fmt.Sprint(i, long), long))
	}
	l.Tidy(noon.Add(time.Hour), nil, true)
	if size := len(object.JSON(l.Status)); len(l.Status.Denials) != maxRows || l.Status.Omitted != flood-maxRows || size > 300<<10 || !strings.HasPrefix(l.Status.Denials[0].Workload.Name, "1999") {
		t.Errorf("%d rows and %d omitted, in %d bytes", len(l.Status.Denials), l.Status.Omitted, size)
	}
	if len(gaps(l.Status, noon.Add(time.Hour), time.Hour)) != 1 || len(gaps(l.Status, noon.Add(time.Hour), time.Minute)) != 0 {
		t.Error("the omission must show in exactly the spans that it falls in")
	}
	if l.Tidy(noon.Add(Retention+time.Hour), nil, true); len(l.Status.Denials) != 0 || len(l.Status.Hours) != 1 || l.Status.Hours[0].Count != flood {
		t.Errorf("a day later it holds %s", object.JSON(l.Status))
	}
	if l.Tidy(noon.Add(CountedSpan+time.Hour), nil, true); object.JSON(l.Status) != "{}" {
		t.Errorf("two days later it holds %s", object.JSON(l.Status))
	}
}

func TestRises(t *testing.T) {
	type burst struct {
		by    Deploy
		after time.Duration
		count int
	}
	old, bad, next := deploy("old", -48*time.Hour), deploy("bad", 0), deploy("next", 10*time.Minute)
	for _, c := range []struct {
		name     string
		bursts   []burst
		deployed Deploy
		quiet    time.Duration
		blind    bool
		want     string
	}{
		{name: "three", bursts: []burst{{bad, time.Minute, 3}}, deployed: bad, want: "bad 3/0"},
		{name: "two", bursts: []burst{{bad, time.Minute, 2}}, deployed: bad},
		{name: "twice as many", bursts: []burst{{old, -30 * time.Minute, 4}, {bad, time.Minute, 8}}, deployed: bad},
		{name: "over twice as many", bursts: []burst{{old, -30 * time.Minute, 4}, {bad, time.Minute, 9}}, deployed: bad, want: "bad 9/4"},
		{name: "many long before", bursts: []burst{{old, -90 * time.Minute, 40}, {bad, time.Minute, 3}}, deployed: bad, want: "bad 3/0"},
		{name: "long after the change", bursts: []burst{{bad, 61 * time.Minute, 30}}, deployed: bad},
		{name: "an unknown Revision", bursts: []burst{{Deploy{}, time.Minute, 30}}},
		{name: "rolled back, with stragglers", bursts: []burst{{bad, 9 * time.Minute, 30}, {next, 10 * time.Minute, 5}}, deployed: next},
		{name: "a fix that does not work", bursts: []burst{{bad, 9 * time.Minute, 30}, {next, 11 * time.Minute, 3}}, deployed: next, want: "next 3/0"},
		{name: "going on", bursts: []burst{{bad, time.Minute, 3}, {bad, 3 * time.Hour, 1}}, deployed: bad, want: "bad 4/0"},
		{name: "silence", bursts: []burst{{bad, time.Minute, 3}}, deployed: bad, quiet: 31 * time.Minute},
		{name: "silence while blind", bursts: []burst{{bad, time.Minute, 3}}, deployed: bad, quiet: 31 * time.Minute, blind: true, want: "bad 3/0"},
	} {
		var (
			l    Log
			last time.Duration
			got  string
		)
		for _, b := range c.bursts {
			for i := range b.count {
				last = b.after + time.Duration(i)*time.Second
				l.Add(sighting(b.by, last, "one", "web", "no"))
			}
		}
		l.Tidy(noon.Add(last+c.quiet), map[string]Deploy{"p": c.deployed}, !c.blind)
		for _, rise := range l.Status.Rises {
			got += fmt.Sprintf("%s %d/%d", rise.Change, rise.Count, rise.Before)
		}
		if got != c.want {
			t.Errorf("%s: %q, want %q", c.name, got, c.want)
		}
	}
}

func TestSurveyFindsOwnersAndSecrets(t *testing.T) {
	summaries := make([]configv1.ClusterSummary, 1)
	summaries[0].Labels = map[string]string{configv1.ClusterProfileLabel: "p"}
	summaries[0].Status.Inventory = &configv1.Inventory{
		Objects: configv1.ObjectEntries{
			{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "web", Sensitive: true},
			{Group: "kyverno.io", Kind: "ClusterPolicy", Name: "on-the-hub", Digest: "d", Local: true},
			{Group: "kyverno.io", Kind: "ClusterPolicy", Name: "unwritten", Pending: true},
		},
		Releases: []configv1.ReleaseEntry{{Sensitive: true, Policies: configv1.ObjectEntries{{Group: "constraints.gatekeeper.sh", Kind: "Names", Name: "names"}}}},
	}
	d := Survey(summaries)
	if owner := d.Owners[edictv1.ObjectName{Kind: policyengine.AnyConstraint, Name: "names"}]; owner != (Owner{Profile: "p", Sensitive: true}) || len(d.Engines) != 1 || d.Engines["Gatekeeper"] == nil {
		t.Errorf("the owner is %+v, and the engines are %v", owner, d.Engines)
	}
	for name, want := range map[string]bool{"web": true, "web-5f6d8b7c9-x2x9z": true, "api-5f6d8b7c9-x2x9z": false} {
		if d.IsSensitive(edictv1.ObjectName{Kind: "Pod", Namespace: "shop", Name: name}) != want {
			t.Errorf("Pod %s: want sensitive to be %v", name, want)
		}
	}
}
