package reconciling

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/client-go/tools/events"
)

// slowSink counts the Events that have reached it, and answers one for each value on answer.
type slowSink struct {
	events.EventSink
	reached atomic.Int64
	answer  chan struct{}
}

func (s *slowSink) Create(_ context.Context, event *eventsv1.Event) (*eventsv1.Event, error) {
	s.reached.Add(1)
	<-s.answer
	return event, nil
}

func TestEventsWaitForALull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		load, next := &Load{}, &slowSink{answer: make(chan struct{})}
		sink := load.sink(next)
		raise := func(ctx context.Context, count int) {
			for range count {
				go func() { _, _ = sink.Create(ctx, &eventsv1.Event{}) }()
			}
		}
		expect := func(when string, want int64) {
			t.Helper()
			if synctest.Wait(); next.reached.Load() != want {
				t.Errorf("%s: %d Events were sent, want %d", when, next.reached.Load(), want)
			}
		}
		raise(t.Context(), 1)
		expect("in a quiet hub", 1)
		next.answer <- struct{}{}

		load.NoteWait()
		raise(t.Context(), 10)
		for range 10 {
			// The clock is the test's own, so this takes no time.
			<-time.After(lull / 2)
			load.NoteWait()
		}
		expect("while passes wait", 1)
		<-time.After(3 * lull)
		expect("after a lull", 1+eventsInFlight)
		close(next.answer)
		expect("once those are answered", 11)

		load.NoteWait()
		stopping, stop := context.WithCancel(t.Context())
		raise(stopping, 10)
		stop()
		<-time.After(3 * lull)
		expect("in a hub that stops", 11)
	})
}
