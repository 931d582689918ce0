package kube

import (
	"context"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/edict/edict/internal/kube/object"
)

// Pool holds the connection of each registered cluster. It does no I/O under its lock.
type Pool struct {
	ctx           context.Context
	permit        *WritePermit
	probeInterval time.Duration
	allowUnsafe   bool

	mu        sync.Mutex
	members   map[types.NamespacedName]member
	slots     map[string]chan struct{}
	listeners []func(types.NamespacedName)
}

type member struct {
	registration types.UID
	// settings and lasting are digests, with and without the token.
	settings, lasting string
	renewed           *atomic.Pointer[string]
	conn              *Connection
	// health is that of a cluster without a connection.
	health Health
}

// NewPool makes a pool whose connections live until ctx ends, and write while permit lasts.
func NewPool(ctx context.Context, permit *WritePermit, probeInterval time.Duration, allowUnsafeKubeconfigs bool) *Pool {
	return &Pool{
		ctx: ctx, permit: permit, probeInterval: probeInterval, allowUnsafe: allowUnsafeKubeconfigs,
		members: map[types.NamespacedName]member{}, slots: map[string]chan struct{}{},
	}
}

// ProbeInterval is the time between probes.
func (p *Pool) ProbeInterval() time.Duration { return p.probeInterval }

// OnChange has listener called whenever a cluster's connection or health changes. It must not block.
func (p *Pool) OnChange(listener func(types.NamespacedName)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.listeners = append(p.listeners, listener)
}

// Get gives a cluster's health, and its connection if that is usable. A
// namesake's registration never gets its predecessor's connection.
func (p *Pool) Get(name types.NamespacedName, registration types.UID) (*Connection, Health) {
	m := p.member(name)
	switch {
	case m.registration != registration:
		return nil, Health{}
	case m.conn == nil:
		return nil, m.health
	}
	health := m.conn.Health()
	if !health.Usable() {
		return nil, health
	}
	return m.conn, health
}

// Connect keeps the cluster's connection, or replaces it if more than its token changed.
// Calls for one cluster must not overlap.
func (p *Pool) Connect(name types.NamespacedName, registration types.UID, with Credentials, failureThreshold int) error {
	settings := object.Digest(string(registration), string(with.Kubeconfig), with.Identity, strconv.Itoa(failureThreshold))
	old := p.member(name)
	if old.settings == settings {
		return nil
	}
	config, err := with.Config(p.allowUnsafe)
	if err != nil {
		return err
	}
	lasting := object.Digest(string(registration), apartFromToken(with.Kubeconfig), with.Identity, strconv.Itoa(failureThreshold))
	if old.lasting == lasting {
		old.settings = settings
		old.renewed.Store(&config.BearerToken)
		p.replace(name, old)
		return nil
	}
	renewed := &atomic.Pointer[string]{}
	config.Wrap(p.permit.Wrap)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return bearer{next, renewed} })
	conn, err := connect(p.ctx, config, p.slotsOf(config.Host))
	if err != nil {
		return err
	}
	p.replace(name, member{registration: registration, settings: settings, lasting: lasting, renewed: renewed, conn: conn})
	conn.monitorHealth(p.probeInterval, max(failureThreshold, 1), func() { p.notify(name) })
	return nil
}

// Refuse closes the cluster's connection and records why it has none.
func (p *Pool) Refuse(name types.NamespacedName, registration types.UID, problem string) {
	p.Report(name, registration, Health{Down: true, Problem: problem})
}

// Report records the health of a cluster to which the hub has no connection.
func (p *Pool) Report(name types.NamespacedName, registration types.UID, health Health) {
	p.replace(name, member{registration: registration, health: health})
}

// Remove closes and forgets the cluster's connection.
func (p *Pool) Remove(name types.NamespacedName) { p.replace(name, member{}) }

func (p *Pool) member(name types.NamespacedName) member {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.members[name]
}

func (p *Pool) replace(name types.NamespacedName, next member) {
	p.mu.Lock()
	old := p.members[name]
	p.members[name] = next
	if next == (member{}) {
		delete(p.members, name)
	}
	p.mu.Unlock()
	if old == next || next.conn != nil && old.conn == next.conn {
		return
	}
	if old.conn != nil {
		old.conn.close()
	}
	p.notify(name)
}

// slotsOf is by address, since many registrations may share one API server.
func (p *Pool) slotsOf(host string) chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.slots[host] == nil {
		p.slots[host] = make(chan struct{}, requestsInFlight)
	}
	return p.slots[host]
}

func (p *Pool) notify(name types.NamespacedName) {
	p.mu.Lock()
	listeners := p.listeners
	p.mu.Unlock()
	for _, listener := range listeners {
		listener(name)
	}
}
