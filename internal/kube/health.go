package kube

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/version"

	"github.com/edict/edict/internal/kube/object"
)

const (
	probeTimeout = 10 * time.Second
	// retryInterval is how often a failing cluster is tried, so that its return is seen soon.
	retryInterval = 2 * time.Second
)

// Health is what the probes have found.
type Health struct {
	// Version is the API server's, and UID is that of its kube-system namespace.
	// Both are empty until the cluster has answered.
	Version, UID string
	// Failures counts failed probe intervals in a row, up to the threshold.
	Failures int
	Down     bool
	Problem  string
	// LastSeen is the last good probe of a cluster that is failing.
	LastSeen time.Time
	// Returns counts how often it has answered again after a failure, or over a new connection.
	Returns int
}

// Usable tells whether requests may be sent.
func (h Health) Usable() bool { return h.UID != "" && !h.Down }

type monitor struct {
	mu       sync.Mutex
	parent   context.Context
	state    Health
	lastGood time.Time
	// up ends when the cluster goes down, and back is closed when it answers again.
	up      context.Context
	setDown context.CancelFunc
	back    chan struct{}
	doubted atomic.Bool
	// sockets have carried probes over HTTP/2, which keeps them open.
	sockets []*tls.Conn
}

func (m *monitor) init(ctx context.Context) {
	m.parent, m.back = ctx, make(chan struct{})
	m.up, m.setDown = context.WithCancel(ctx)
}

func (m *monitor) whileUp() context.Context {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.up
}

func (m *monitor) recovered() <-chan struct{} {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.back
}

func (m *monitor) succeed(version, uid string, reconnected bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.state.Down {
		m.up, m.setDown = context.WithCancel(m.parent)
	}
	returns := m.state.Returns
	if reconnected || m.state.Failures > 0 {
		returns++
	}
	if m.state.Failures > 0 {
		close(m.back)
		m.back = make(chan struct{})
	}
	m.state, m.lastGood = Health{Version: version, UID: uid, Returns: returns}, time.Now()
}

func (m *monitor) fail(err error, failures, threshold int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.state.Failures, m.state.Problem, m.state.LastSeen = min(failures, threshold), Cause(err), m.lastGood
	if failures >= threshold {
		m.state.Down = true
		m.setDown()
	}
}

// Cause words a transport error without what differs between tries, such as the local port.
func Cause(err error) string {
	var (
		network *net.OpError
		request *url.Error
	)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return "the cluster did not answer"
	case errors.As(err, &network) && network.Addr != nil:
		return fmt.Sprintf("%s: %v", network.Addr, network.Err)
	case errors.As(err, &request):
		return request.Err.Error()
	case apierrors.IsUnauthorized(err):
		return "the cluster refuses the kubeconfig's credentials; renew them"
	}
	return err.Error()
}

// GrantHint gives the end of a message about a request that the management cluster's RBAC has refused, or nothing.
func GrantHint(err error) string {
	if apierrors.IsForbidden(err) && strings.Contains(err.Error(), " cannot impersonate ") {
		return "; set the chart's tenants.enabled"
	}
	// Admission and quotas answer Forbidden too.
	if apierrors.IsForbidden(err) && (strings.Contains(err.Error(), " cannot ") && strings.Contains(err.Error(), " in API group ") ||
		strings.Contains(err.Error(), "is attempting to grant RBAC permissions")) {
		return "; grant the hub that right, as with the chart's rbac.extraRules"
	}
	return ""
}

// Health is the connection's present state.
func (c *Connection) Health() Health {
	c.health.mu.Lock()
	defer c.health.mu.Unlock()
	return c.health.state
}

// addressPrefix starts a UID that stands for an address.
const addressPrefix = "address-"

// AddressUID is the cluster's UID for as long as the credentials may not read kube-system.
func (c *Connection) AddressUID() string { return addressPrefix + object.Digest(c.Config.Host) }

// IsAddressUID tells whether a UID says nothing of which cluster answers.
func IsAddressUID(uid string) bool { return strings.HasPrefix(uid, addressPrefix) }

// Reidentify has the next probe read the cluster's UID again.
func (c *Connection) Reidentify() { c.health.doubted.Store(true) }

// monitorHealth starts the probes, which go on until the connection closes, and calls changed after each change.
// They run from a timer, since a goroutine that waited would keep a stack for each cluster.
func (c *Connection) monitorHealth(interval time.Duration, threshold int, changed func()) {
	var (
		failingSince time.Time
		next         func()
	)
	next = func() {
		before, started := c.Health(), time.Now()
		// After an outage another cluster may answer at the same address.
		found, err := c.probe(c.ctx, c.health.doubted.Swap(false) || before.UID == "" || before.Failures > 0)
		pause := interval
		switch {
		case c.ctx.Err() != nil:
			return
		case err != nil:
			if before.Failures == 0 {
				failingSince = started
			}
			c.health.fail(err, 1+int(started.Sub(failingSince)/interval), threshold)
			pause = min(interval, retryInterval)
		default:
			c.health.succeed(found.version, cmp.Or(found.uid, before.UID), found.reconnected)
		}
		if c.Health() != before {
			changed()
		}
		time.AfterFunc(pause, next)
	}
	go next()
}

// probed is the answer to a probe. uid is empty unless it was read.
type probed struct {
	version, uid string
	reconnected  bool
}

// probe also identifies the cluster if its connection is new, since a restart can fall between two probes. Calls must not overlap.
func (c *Connection) probe(ctx context.Context, identify bool) (found probed, err error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var (
		info   version.Info
		socket atomic.Pointer[tls.Conn]
	)
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) {
		if conn, ok := got.Conn.(*tls.Conn); ok && conn.ConnectionState().NegotiatedProtocol == "h2" {
			socket.Store(conn)
		}
	}})
	if err := c.getDirect(traced, "/version", &info); err != nil {
		return found, err
	}
	found = probed{version: info.GitVersion}
	// A new socket may lead to another cluster. But a busy client opens several, so it is a reconnection only if an earlier one has closed.
	if h, used := &c.health, socket.Load(); used != nil && !slices.Contains(h.sockets, used) {
		// A closed socket takes no deadline.
		open := slices.DeleteFunc(slices.Clone(h.sockets), func(s *tls.Conn) bool { return s.SetReadDeadline(time.Time{}) != nil })
		identify, found.reconnected = identify || len(h.sockets) > 0, len(open) < len(h.sockets)
		h.sockets = append(open, used)
	}
	if !identify {
		return found, nil
	}
	var system metav1.PartialObjectMetadata
	err = c.getDirect(ctx, "/api/v1/namespaces/kube-system", &system)
	if found.uid = string(system.UID); apierrors.IsForbidden(err) {
		// Credentials confined to some namespaces still work; the address then stands for the cluster.
		found.uid, err = c.AddressUID(), nil
	}
	return found, err
}

func (c *Connection) getDirect(ctx context.Context, path string, into any) error {
	result := c.direct.Get().AbsPath(path).MaxRetries(0).Do(ctx)
	if err := result.Error(); err != nil {
		return err
	}
	body, _ := result.Raw()
	if json.Unmarshal(body, into) != nil {
		return errors.New("the server's answer is not that of a Kubernetes API server")
	}
	return nil
}
