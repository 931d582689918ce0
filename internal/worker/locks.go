package worker

import (
	"context"
	"sync"
)

// Locks has a lock for each key. The zero value is ready for use.
type Locks[K comparable] struct {
	mu   sync.Mutex
	held map[K]chan struct{}
}

// Lock waits for the key, or until ctx ends.
func (l *Locks[K]) Lock(ctx context.Context, id K) (unlock func(), err error) {
	for {
		unlock, released := l.take(id)
		if unlock != nil {
			return unlock, nil
		}
		select {
		case <-released:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// TryLock takes the key only if it is free.
func (l *Locks[K]) TryLock(id K) (unlock func(), free bool) {
	unlock, _ = l.take(id)
	return unlock, unlock != nil
}

// take gives no function if the key is held.
func (l *Locks[K]) take(id K) (unlock func(), released chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if released = l.held[id]; released != nil {
		return nil, released
	} else if l.held == nil {
		l.held = map[K]chan struct{}{}
	}
	released = make(chan struct{})
	l.held[id] = released
	return func() {
		l.mu.Lock()
		delete(l.held, id)
		l.mu.Unlock()
		close(released)
	}, released
}
