package reconciling

import (
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// lull is the time without a waiting pass after which the hub is no longer busy.
	lull = time.Second
	// longestBusy keeps a hub that never has a lull from putting work off for ever.
	longestBusy = 5 * time.Minute
)

// Load tells whether passes are waiting for their turn, so that writes which only keep records can come after them. The zero value is ready.
type Load struct {
	mu          sync.Mutex
	first, last time.Time
}

// NoteWait says that a pass has had to wait.
func (l *Load) NoteWait() {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	if now.Sub(l.last) > lull {
		l.first = now
	}
	l.last = now
}

// Go starts work that leads to a pass, and notes if it has to wait for room in its group.
// When a profile gains many clusters, this is where they wait, and their passes start as fast as they come.
func (l *Load) Go(group *errgroup.Group, work func() error) {
	if !group.TryGo(work) {
		l.NoteWait()
		group.Go(work)
	}
}

// Later calls do after the delay. If the hub is busy then, it waits that long again.
func (l *Load) Later(delay time.Duration, do func()) (cancel func()) {
	var (
		cancelled atomic.Bool
		try       func()
	)
	try = func() {
		switch {
		case cancelled.Load():
		case l.Busy():
			time.AfterFunc(delay, try)
		default:
			do()
		}
	}
	time.AfterFunc(delay, try)
	return func() { cancelled.Store(true) }
}

// Busy tells whether work that can wait should be put off.
func (l *Load) Busy() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Since(l.last) <= lull && time.Since(l.first) < longestBusy
}
