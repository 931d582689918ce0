package kube

import (
	"maps"
	"sync"
	"time"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
)

// refusalMemory outlasts the hour for which an API server keeps Events by default.
const refusalMemory = 2 * time.Hour

// refusals remembers the connection's own writes that failed, since an engine's Event about one looks like any other.
type refusals struct {
	mu      sync.Mutex
	last    map[attempt]time.Time
	sweptAt time.Time
}

type attempt struct {
	object edictv1.ObjectName
	dryRun bool
}

// begin notes a write before it is sent, as the Event may come before the answer. accepted takes that back.
func (r *refusals) begin(a Address, dryRun bool) (accepted func()) {
	key, now := attempt{edictv1.ObjectName{Kind: a.Resource.Kind, Namespace: a.Namespace, Name: a.Name}, dryRun}, time.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.last == nil {
		r.last = map[attempt]time.Time{}
	} else if now.Sub(r.sweptAt) > time.Minute {
		r.sweptAt = now
		maps.DeleteFunc(r.last, func(_ attempt, at time.Time) bool { return now.Sub(at) > refusalMemory })
	}
	before := r.last[key]
	r.last[key] = now
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if before.IsZero() {
			delete(r.last, key)
		} else if r.last != nil {
			r.last[key] = before
		}
		if len(r.last) == 0 {
			// A map never shrinks, and there is one for each cluster.
			r.last = nil
		}
	}
}

// LastRefused gives the start of the last write of an object that has failed or is in flight. It is zero for none.
func (c *Connection) LastRefused(object edictv1.ObjectName, dryRun bool) time.Time {
	c.refusals.mu.Lock()
	defer c.refusals.mu.Unlock()
	return c.refusals.last[attempt{object, dryRun}]
}
