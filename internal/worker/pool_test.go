package worker

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"
)

func testJob() Job[string, string] {
	return Job[string, string]{Name: "test", Work: work, Repeatable: true}
}

func init() { testJob().Serve() }

func work(what string) string {
	switch what {
	case "loop":
		for {
			_ = time.Now()
		}
	case "recurse":
		return work(what) + what
	case "grow":
		for all := []string{}; ; {
			all = append(all, strings.Repeat(strconv.Itoa(len(all)), 1<<20))
		}
	case "panic":
		panic("on purpose")
	case "random":
		return rand.Text()
	case "fetch":
		_, err := http.DefaultTransport.RoundTrip(nil) //nolint:bodyclose // there is none
		return err.Error()
	}
	return strconv.Itoa(os.Getpid())
}

func TestARunThatPassesALimitIsRefusedOnce(t *testing.T) {
	for what, test := range map[string]struct {
		limits Limits
		want   Refusal
	}{
		"loop":    {Limits{50 * time.Millisecond, 256 << 20}, "took more than the limit of 50ms"},
		"recurse": {Limits{time.Minute, 256 << 20}, "calls itself without end"},
		"grow":    {Limits{time.Minute, 64 << 20}, "needs more than the limit of 64 MiB of memory"},
		"panic":   {Limits{time.Minute, 256 << 20}, "crashed: panic: on purpose"},
	} {
		pool := NewPool(testJob(), 1, test.limits)
		if _, err := pool.Run(t.Context(), "", what); !errors.Is(err, test.want) {
			t.Errorf("%s: got %v, want %v", what, err, test.want)
		}
		if got, err := pool.Run(t.Context(), "", "fetch"); got != ErrOffline.Error() {
			t.Errorf("after %s: got %q, %v", what, got, err)
		}
		// With its one place taken, only the pool's memory can answer.
		pool.places <- struct{}{}
		if _, err := pool.Run(t.Context(), "", what); !errors.Is(err, test.want) {
			t.Errorf("%s again: got %v", what, err)
		}
	}
}

func TestAGroupThatLoopsHoldsUpNoOtherAndEndsWithItsContext(t *testing.T) {
	pool := NewPool(testJob(), 2, Limits{time.Hour, 256 << 20})
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	for range 5 {
		go func() {
			_, err := pool.Run(ctx, "bad", "loop")
			ended <- err
		}()
	}
	pids := map[string]bool{}
	for range 5 {
		pid, err := pool.Run(t.Context(), "good", "pid")
		if pids[pid] = true; err != nil {
			t.Fatal(err)
		}
	}
	// The loop may take over the first process.
	if len(pids) > 2 {
		t.Errorf("%d processes served five runs", len(pids))
	}
	cancel()
	for range 5 {
		if err := <-ended; !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	}
}

func TestOnlyAnOutputThatRepeatsIsShared(t *testing.T) {
	job := testJob()
	job.Shareable = func(string) bool { return true }
	pool, seen := NewPool(job, 1, Limits{time.Minute, 256 << 20}), map[string]bool{}
	for range 4 {
		got, err := pool.Run(t.Context(), "", "random")
		if err != nil || seen[got] {
			t.Fatalf("got %q again, or %v", got, err)
		}
		seen[got] = true
	}
	for range 2 {
		if _, err := pool.Run(t.Context(), "", "fetch"); err != nil {
			t.Fatal(err)
		}
	}
	// With its one place taken, only the pool's memory can answer.
	pool.places <- struct{}{}
	if got, err := pool.Run(t.Context(), "", "fetch"); got != ErrOffline.Error() {
		t.Errorf("got %q, %v", got, err)
	}
}
