package clustersummary

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edict/edict/controllers/internal/reconciling"
)

func TestPassesStartAtTheManagementClustersPace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		served, urgent := make(chan struct{}), make(chan struct{}, 1)
		a := newAdmission(func(context.Context) { <-served }, &reconciling.Load{})
		expect := func(when string, want int64) {
			t.Helper()
			// The clock is the test's own, so this takes no time.
			<-time.After(time.Second)
			if got := a.running.Load(); got != want {
				t.Errorf("%s: %d passes run, want %d", when, got, want)
			}
		}
		for range freePasses {
			a.enter(t.Context(), nil)
		}
		if a.load.Busy() {
			t.Error("the hub is busy, though no pass waits")
		}
		for range 10 {
			go a.enter(t.Context(), nil)
		}
		expect("while requests are queued", freePasses)
		if !a.load.Busy() {
			t.Error("the hub is not busy, though passes wait")
		}
		served <- struct{}{}
		expect("once those have had their turn", freePasses+1)
		go a.enter(t.Context(), urgent)
		expect("before an edit by hand", freePasses+1)
		urgent <- struct{}{}
		expect("after it", freePasses+2)
		close(served)
		expect("while the others only wait for their clusters", freePasses+11)
	})
}
