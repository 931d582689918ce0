package agent

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"
)

// The test takes the loop's steps itself, so that the first run lasts as long as the burst.
func TestChangesDuringARunCostOneMoreRun(t *testing.T) {
	r := newTrial(t)
	client, err := Cluster{Config: r.proxy.Config}.client()
	r.must(err)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	l := newLoop(client)
	defer l.watches.Wait()
	defer cancel()
	l.accept(ctx, []Spec{r.spec(EventSource, "all", `{resourceSelectors: [{`+configMaps+`}],
		aggregatedSelection: "function evaluate() return {resources = resources} end"}`)})
	j := l.jobs[0]
	awaitChange := func() {
		t.Helper()
		select {
		case <-l.changed.next():
		case <-ctx.Done():
			t.Fatal("the watch told of no change")
		}
	}
	begins := func() (begun bool) {
		l.watches.Freeze(func() { begun = j.ready(l.version, time.Now()) && j.begin(l.version, time.Now()) })
		return begun
	}

	if awaitChange(); !begins() {
		t.Fatal("no run began after the list")
	}
	var names []string
	for i := range 20 {
		names = append(names, fmt.Sprintf("c%02d", i))
		r.configMap(names[i], "", "on")
		if awaitChange(); begins() {
			t.Fatalf("a second run began for %s", names[i])
		}
	}
	j.run()
	j.end(time.Now())

	runs := 0
	for ; runs <= len(names) && begins(); runs++ {
		j.run()
		j.end(time.Now())
	}
	if got, want := brief(*j.verdict), strings.Join(names, ","); runs != 1 || got != want {
		t.Errorf("%d more runs gave %q, want one that gives %q", runs, got, want)
	}
}
