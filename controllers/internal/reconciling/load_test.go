package reconciling

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/errgroup"
)

func TestWorkIsPutOffOnlyForABoundedTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var load Load
		// The clock is the test's own, so this takes no time.
		waitFor := func(span time.Duration) {
			for end := time.Now().Add(span); time.Now().Before(end); <-time.After(lull / 2) {
				load.NoteWait()
			}
		}
		for _, step := range []struct {
			when string
			do   func()
			busy bool
		}{
			{"at the start", func() {}, false},
			{"while passes wait", func() { waitFor(longestBusy / 2) }, true},
			{"after a lull", func() { <-time.After(lull) }, false},
			{"in the next rush", func() { waitFor(longestBusy - 2*lull) }, true},
			{"when that does not end", func() { waitFor(2 * lull) }, false},
		} {
			if step.do(); load.Busy() != step.busy {
				t.Errorf("%s: busy is %t", step.when, !step.busy)
			}
		}
	})
}

func TestWorkThatWaitsForRoomMakesTheHubBusy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			load  Load
			group errgroup.Group
		)
		group.SetLimit(1)
		done := make(chan error)
		work := func() error { return <-done }
		if load.Go(&group, work); load.Busy() {
			t.Error("the hub is busy, though nothing has waited")
		}
		go load.Go(&group, work)
		if synctest.Wait(); !load.Busy() {
			t.Error("the hub is not busy, though work waits")
		}
		// Both have to run for these to be taken.
		done <- nil
		done <- nil
	})
}

func TestLaterWaitsForALull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var load Load
		start, calls := time.Now(), make(chan time.Duration, 3)
		note := func() { calls <- time.Since(start) }
		load.Later(lull/2, note)
		load.Later(4*lull, note)
		load.Later(2*lull, note)()
		// The clock is the test's own, so this takes no time.
		<-time.After(4*lull - lull/2)
		load.NoteWait()
		<-time.After(20 * lull)
		close(calls)
		var got []time.Duration
		for at := range calls {
			got = append(got, at)
		}
		if want := []time.Duration{lull / 2, 8 * lull}; !slices.Equal(got, want) {
			t.Errorf("called after %v, want %v", got, want)
		}
	})
}
