package kube

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// informers are a connection's running informers. Each lives while it has a follower.
type informers struct {
	mu      sync.Mutex
	byScope map[Scope]*Informer
}

// Subscription is everything that one reconciled object waits on, in any number
// of clusters. Each pass follows what it reads, before reading it, and then sweeps.
type Subscription struct {
	wake   func()
	edited chan struct{}

	mu sync.Mutex
	// interests maps to whether it was renewed since the last sweep.
	interests map[interest]bool
}

type interest struct {
	informer *Informer
	name     types.NamespacedName
}

// NewSubscription makes a subscription that calls wake, which must not block, on each change.
func NewSubscription(wake func()) *Subscription {
	return &Subscription{wake: wake, edited: make(chan struct{}, 1), interests: map[interest]bool{}}
}

// Edited holds a signal if a drift watch has shown a change since it was last read.
func (s *Subscription) Edited() <-chan struct{} { return s.edited }

// NoteEdit sets that signal.
func (s *Subscription) NoteEdit() {
	select {
	case s.edited <- struct{}{}:
	default:
	}
}

// Follow watches one object, or the whole scope if name is empty.
func (s *Subscription) Follow(c *Connection, scope Scope, name types.NamespacedName) *Informer {
	c.informers.mu.Lock()
	informer := c.informers.byScope[scope]
	if informer == nil {
		informer = c.startInformer(scope)
	}
	informer.mu.Lock()
	if informer.followers[name] == nil {
		informer.followers[name] = map[*Subscription]struct{}{}
	}
	informer.followers[name][s] = struct{}{}
	informer.mu.Unlock()
	c.informers.mu.Unlock()

	s.mu.Lock()
	defer s.mu.Unlock()
	s.interests[interest{informer, name}] = true
	return informer
}

// Sweep drops whatever was not followed since the last sweep.
func (s *Subscription) Sweep() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, renewed := range s.interests {
		s.interests[i] = false
		if !renewed {
			delete(s.interests, i)
			i.informer.unfollow(s, i.name)
		}
	}
}

// Clear drops everything.
func (s *Subscription) Clear() {
	s.Sweep()
	s.Sweep()
}

func (c *Connection) startInformer(scope Scope) *Informer {
	ctx, stop := context.WithCancel(c.ctx)
	informer := &Informer{
		conn: c.As(""), scope: scope, stop: stop, tried: make(chan struct{}), err: errNotSynced,
		followers: map[types.NamespacedName]map[*Subscription]struct{}{},
	}
	if c.informers.byScope == nil {
		c.informers.byScope = map[Scope]*Informer{}
	}
	c.informers.byScope[scope] = informer
	go informer.run(ctx)
	return informer
}

func (i *Informer) unfollow(s *Subscription, name types.NamespacedName) {
	i.conn.informers.mu.Lock()
	defer i.conn.informers.mu.Unlock()
	i.mu.Lock()
	defer i.mu.Unlock()
	delete(i.followers[name], s)
	if len(i.followers[name]) == 0 {
		delete(i.followers, name)
	}
	if len(i.followers) == 0 {
		i.stop()
		delete(i.conn.informers.byScope, i.scope)
	}
}
