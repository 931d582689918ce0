package cache

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// failureLifetime lets a fleet share one failure without delaying the next try.
const failureLifetime = time.Second

// Loader keeps values up to a total size, and loads each key once however many ask.
type Loader[K comparable, V any] struct {
	limit    int
	lifetime time.Duration

	mu      sync.Mutex
	entries map[K]*loading[V]
	// unswept counts the loads of no size since the last eviction.
	unswept int
}

type loading[V any] struct {
	loaded        chan struct{}
	value         V
	err           error
	size          int
	started, used time.Time
	expires       time.Time // zero while loading
}

// NewLoader makes a loader of limit bytes, whose values last for lifetime.
func NewLoader[K comparable, V any](limit int, lifetime time.Duration) *Loader[K, V] {
	return &Loader[K, V]{limit: limit, lifetime: lifetime, entries: map[K]*loading[V]{}}
}

// Get returns key's value, loading it anew if the last load began before notBefore.
// The load outlives ctx, because others may be waiting for it.
func (c *Loader[K, V]) Get(ctx context.Context, key K, notBefore time.Time, load func() (V, int, error)) (V, error) {
	now := time.Now()
	c.mu.Lock()
	entry := c.entries[key]
	if entry == nil || entry.expired(now) || entry.started.Before(notBefore) {
		entry = &loading[V]{loaded: make(chan struct{}), started: now}
		c.entries[key] = entry
		go c.fill(entry, load)
	}
	entry.used = now
	c.mu.Unlock()

	select {
	case <-entry.loaded:
		return entry.value, entry.err
	case <-ctx.Done():
		var zero V
		return zero, ctx.Err()
	}
}

func (e *loading[V]) expired(now time.Time) bool {
	return !e.expires.IsZero() && now.After(e.expires)
}

func (c *Loader[K, V]) fill(entry *loading[V], load func() (V, int, error)) {
	var size int
	defer func() {
		if cause := recover(); cause != nil {
			entry.err = fmt.Errorf("panic while loading: %v", cause)
		}
		lifetime := c.lifetime
		if entry.err != nil {
			lifetime = failureLifetime
		}
		c.mu.Lock()
		entry.size, entry.expires = size, time.Now().Add(lifetime)
		// An eviction visits every entry, so loads that take no room share one.
		if c.unswept++; size > 0 || c.unswept > len(c.entries)/2 {
			c.unswept = 0
			c.evict()
		}
		c.mu.Unlock()
		close(entry.loaded)
	}()
	entry.value, size, entry.err = load()
}

// evict drops what has expired, and then the least recently used until the rest fits.
func (c *Loader[K, V]) evict() {
	for now := time.Now(); ; {
		var total int
		var oldest *loading[V]
		var oldestKey K
		for key, entry := range c.entries {
			if entry.expired(now) {
				delete(c.entries, key)
				continue
			}
			total += entry.size
			if entry.size > 0 && (oldest == nil || entry.used.Before(oldest.used)) {
				oldest, oldestKey = entry, key
			}
		}
		if total <= c.limit {
			return
		}
		delete(c.entries, oldestKey)
	}
}
