package helm

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/edict/edict/internal/kube"
	edictobject "github.com/edict/edict/internal/kube/object"
)

// Client works on the releases of one cluster. It is safe for concurrent use.
type Client struct {
	charts *Charts
	// conn is nil for an offline render.
	conn *kube.Connection
}

// NewClient does no I/O. The clients of one cluster share the locks on releases.
func (c *Charts) NewClient(conn *kube.Connection) *Client { return &Client{charts: c, conn: conn} }

// State reads the labels of a release's records in one request.
func (c *Client) State(ctx context.Context, namespace, name string) (State, error) {
	s, err := c.open(ctx, namespace, name)
	if err != nil {
		return State{}, err
	}
	return s.history.newest().state(), nil
}

// session is one action on one release.
type session struct {
	*Client
	namespace, name string
	history         history
	kinds           *kinds // nil until discover
	timeout         time.Duration
	changed         bool
	// resumed is set for an install that repeats one whose workloads may be running.
	resumed bool
	secrecy

	mu             sync.Mutex
	warnings       []string
	objectWarnings map[edictobject.Key][]string
}

func (c *Client) open(ctx context.Context, namespace, name string) (*session, error) {
	if err := validateName(namespace, name); err != nil {
		return nil, err
	}
	s := &session{Client: c, namespace: namespace, name: name, timeout: defaultTimeout, objectWarnings: map[edictobject.Key][]string{}}
	return s, s.readHistory(ctx)
}

type releaseID struct{ cluster, namespace, name string }

// ErrInUse says that an action is at work on a release, or has been since its state was read.
var ErrInUse = errors.New("the release is changing")

// Hold keeps all actions off a release that is still in that state, until unlock is called. It does not wait for one that runs.
func (c *Client) Hold(ctx context.Context, namespace, name string, seen State) (unlock func(), err error) {
	unlock, free := c.charts.locks.TryLock(releaseID{c.conn.Health().UID, namespace, name})
	if !free {
		return nil, ErrInUse
	}
	now, err := c.State(ctx, namespace, name)
	if err == nil && (now.Revision != seen.Revision || now.Status != seen.Status) {
		err = ErrInUse
	}
	if err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

// exclusively runs an action that writes, while no other of this process works on the release.
func (c *Client) exclusively(ctx context.Context, namespace, name string, action func(*session) error) (Outcome, error) {
	unlock, err := c.charts.locks.Lock(ctx, releaseID{c.conn.Health().UID, namespace, name})
	if err != nil {
		return Outcome{}, err
	}
	defer unlock()
	s, err := c.open(ctx, namespace, name)
	if err != nil {
		return Outcome{}, err
	}
	err = action(s)
	slices.Sort(s.warnings)
	return Outcome{Revision: s.history.newest().revision, Changed: s.changed, Warnings: slices.Compact(s.warnings), ObjectWarnings: s.objectWarnings}, err
}

func (s *session) warnf(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.warnings = append(s.warnings, fmt.Sprintf(format, args...))
}

// boundTo gives a client for code that takes no context.
func (c *Client) boundTo(ctx context.Context) *http.Client {
	bound := *c.conn.HTTP
	bound.Transport = contextTransport{ctx, bound.Transport}
	return &bound
}

type contextTransport struct {
	ctx  context.Context
	next http.RoundTripper
}

func (t contextTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	return t.next.RoundTrip(request.WithContext(t.ctx))
}
