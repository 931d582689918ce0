package clustersummary

import (
	"context"
	"sync"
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

func TestOnlyALongLineIsPausedWhileClustersHang(t *testing.T) {
	for _, c := range []struct {
		passes int
		paused bool
	}{{9, false}, {freePasses, false}, {2 * freePasses, true}} {
		synctest.Test(t, func(t *testing.T) {
			served := make(chan struct{})
			a := newAdmission(func(context.Context) { <-served }, &reconciling.Load{})
			a.running.Add(2 * freePasses)
			var passes sync.WaitGroup
			for range c.passes {
				passes.Go(func() { a.enter(t.Context(), nil) })
			}
			synctest.Wait()
			// The clock is the test's own, and only a pause moves it.
			start := time.Now()
			close(served)
			passes.Wait()
			if paused := time.Since(start) > 0; paused != c.paused {
				t.Errorf("a line of %d: paused is %t, want %t", c.passes, paused, c.paused)
			}
			if left := a.waiting.Load(); left != 0 {
				t.Errorf("a line of %d: %d passes still count as waiting", c.passes, left)
			}
		})
	}
}

func TestAPassThatRejoinsComesAfterThoseThatWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		served, order := make(chan struct{}), make(chan string, 4)
		a := newAdmission(func(context.Context) { <-served }, &reconciling.Load{})
		a.running.Add(freePasses + 2)
		if a.Waiting() {
			t.Error("the line is said to have a pass")
		}
		enter, rejoin := func() { a.enter(t.Context(), nil) }, func() { a.Rejoin(t.Context()) }
		for _, pass := range []struct {
			name string
			wait func()
		}{{"earlier", enter}, {"first rejoined", rejoin}, {"second rejoined", rejoin}, {"later", enter}} {
			go func() {
				pass.wait()
				order <- pass.name
			}()
			synctest.Wait()
		}
		if !a.Waiting() || a.running.Load() != freePasses {
			t.Errorf("waiting is %t, and %d passes run; want %d", a.Waiting(), a.running.Load(), freePasses)
		}
		for _, want := range []string{"earlier", "first rejoined", "later", "second rejoined"} {
			served <- struct{}{}
			if got := <-order; got != want {
				t.Errorf("the %s pass went on, want the %s one", got, want)
			}
		}
		if got := a.running.Load(); got != freePasses+4 {
			t.Errorf("%d passes run, want %d", got, freePasses+4)
		}
	})
}
