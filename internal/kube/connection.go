package kube

import (
	"context"
	"net/http"
	"sync"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
)

// Connection is the way to one cluster. It is safe for concurrent use.
type Connection struct {
	// Config and HTTP let other clients share the connection.
	Config *rest.Config
	HTTP   *http.Client

	rest     rest.Interface
	metadata metadata.Interface
	identity identity
	*link
}

// identity tells the views of one link apart.
type identity struct {
	user     string
	readOnly bool
}

// link is what a Connection shares with its views.
type link struct {
	ctx    context.Context
	cancel context.CancelFunc
	// direct bypasses the gate, for probes.
	direct    rest.Interface
	mapper    mapper
	informers informers
	health    monitor
	refusals  refusals
	config    *rest.Config
	gated     *gate
	// views has a *Connection for each identity.
	views sync.Map
}

// connect makes a connection without any I/O. It lives until ctx ends or it is closed.
func connect(ctx context.Context, config *rest.Config, slots chan struct{}) (*Connection, error) {
	config = rest.CopyConfig(config)
	// The gate bounds the work instead; rest.Config's timeout would cut watches too.
	config.QPS, config.Timeout = -1, 0
	config.UserAgent = edictv1.FieldManager
	config.WarningHandler = rest.NoWarnings{}
	if config.Proxy == nil && len(config.CAData) == 0 && config.Transport == nil {
		// With no setting of its own it would get Go's default transport, which sends no HTTP/2 pings, so a dead link would hang its watches.
		config.Proxy = utilnet.NewProxierWithNoProxyCIDR(http.ProxyFromEnvironment)
	}
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, err
	}
	l := &link{config: config}
	direct, err := l.view(transport)
	if err != nil {
		return nil, err
	}
	l.direct, l.gated = direct.rest, &gate{next: transport, slots: slots, health: &l.health}
	l.ctx, l.cancel = context.WithCancel(ctx)
	l.health.init(l.ctx)
	return l.as(identity{}), nil
}

func (l *link) as(who identity) *Connection {
	known, found := l.views.Load(who)
	if !found {
		var next http.RoundTripper = l.gated
		if who.user != "" {
			next = transport.NewImpersonatingRoundTripper(transport.ImpersonationConfig{UserName: who.user}, next)
		}
		if who.readOnly {
			next = readOnlyTransport{next}
		}
		// The same settings have made a view before.
		made, _ := l.view(next)
		made.identity = who
		known, _ = l.views.LoadOrStore(who, made)
	}
	return known.(*Connection)
}

func (l *link) view(transport http.RoundTripper) (*Connection, error) {
	config := l.config
	// A redirect would carry the credentials to another host.
	client := &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error {
		return http.ErrUseLastResponse
	}}
	jsonConfig := dynamic.ConfigFor(config)
	jsonConfig.ContentType, jsonConfig.AcceptContentTypes = "application/json", "application/json"
	raw, err := rest.UnversionedRESTClientForConfigAndClient(jsonConfig, client)
	if err != nil {
		return nil, err
	}
	meta, err := metadata.NewForConfigAndClient(config, client)
	if err != nil {
		return nil, err
	}
	return &Connection{Config: config, HTTP: client, rest: raw, metadata: meta, link: l}, nil
}

// ConnectHub connects to the management cluster, which is not probed.
func ConnectHub(ctx context.Context, config *rest.Config) (*Connection, error) {
	c, err := connect(ctx, config, make(chan struct{}, requestsInFlight))
	if err != nil {
		return nil, err
	}
	found, err := c.probe(ctx, true)
	if err != nil {
		c.close()
		return nil, err
	}
	c.health.succeed(found.version, found.uid, false)
	return c, nil
}

// ReadOnly is the same connection, but it refuses every request that would persist.
func (c *Connection) ReadOnly() *Connection { return c.as(identity{c.identity.user, true}) }

// As is the same connection with another user's rights, or with its own if user is empty. Its watches, which hold only metadata, keep its own.
func (c *Connection) As(user string) *Connection { return c.as(identity{user, c.identity.readOnly}) }

// OnClose has a function called once the connection has been replaced or removed.
func (c *Connection) OnClose(closed func()) { context.AfterFunc(c.ctx, closed) }

// AwaitQueue returns when the requests that now wait for a turn have had one.
func (c *Connection) AwaitQueue(ctx context.Context) {
	select {
	case c.gated.slots <- struct{}{}:
		<-c.gated.slots
	case <-ctx.Done():
	}
}

// close leaves the idle sockets to time out. Other connections may share the transport, and would take a new socket for a restart of their cluster.
func (c *Connection) close() { c.cancel() }

// User is empty unless the connection has another's rights.
func (c *Connection) User() string { return c.identity.user }
