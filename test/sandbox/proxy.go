package sandbox

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Proxy stands between one client and a cluster, to count and disturb that
// client's requests and nobody else's. Its own token makes the client an
// administrator; any other credentials go to the cluster as they are.
type Proxy struct {
	// Config reaches the cluster through the proxy, with no rate limit.
	Config *rest.Config

	kubeconfig      []byte
	token           string
	server          *http.Server
	asAdmin, asSelf http.RoundTripper
	upstream        *url.URL

	mu         sync.Mutex
	requests   []Request
	conns      map[net.Conn]struct{}
	overlooked string
	refusing   bool
	hanging    chan struct{} // nil unless hanging; closed when the hang ends
	intercept  func(http.ResponseWriter, *http.Request) bool
}

// NewProxy starts a proxy to the cluster. It runs until Close or the fleet's Stop.
func (c *Cluster) NewProxy() (*Proxy, error) {
	p := &Proxy{token: rand.Text(), conns: map[net.Conn]struct{}{}}
	pair, err := c.ca.issueServer()
	if err != nil {
		return nil, err
	}
	if p.upstream, err = url.Parse(c.Config.Host); err != nil {
		return nil, err
	}
	if p.asAdmin, err = rest.TransportFor(c.Config); err != nil {
		return nil, err
	}
	if p.asSelf, err = rest.TransportFor(rest.AnonymousClientConfig(c.Config)); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	access, err := newAccess(c.Name, "https://"+listener.Addr().String(), c.ca, &clientcmdapi.AuthInfo{Token: p.token})
	if err != nil {
		listener.Close()
		return nil, err
	}
	p.Config, p.kubeconfig = access.config, access.kubeconfig
	p.server = &http.Server{
		Handler:   http.HandlerFunc(p.serve),
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{pair.cert.Raw}, PrivateKey: pair.key}}},
		ConnState: p.track,
		ErrorLog:  log.New(io.Discard, "", 0), // broken connections are the point
	}
	go func() { _ = p.server.ServeTLS(listener, "", "") }() // ends with Close
	c.fleet.cleanups.add(p.Close)
	return p, nil
}

// Kubeconfig returns a self-contained kubeconfig that goes through the proxy.
func (p *Proxy) Kubeconfig() []byte { return slices.Clone(p.kubeconfig) }

// Requests returns what has arrived since the last Reset, in order, whether or
// not it went on to the cluster.
func (p *Proxy) Requests() []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.requests)
}

// Writes returns the Requests for which IsWrite holds.
func (p *Proxy) Writes() []Request {
	return slices.DeleteFunc(p.Requests(), func(r Request) bool { return !r.IsWrite() })
}

// Reset forgets the requests so far.
func (p *Proxy) Reset() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requests = nil
}

// Overlook has requests whose path holds a text neither listed nor intercepted.
func (p *Proxy) Overlook(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.overlooked = text
}

// Hang accepts requests and answers none, and stalls open watches, until Heal.
func (p *Proxy) Hang() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refusing = false
	if p.hanging == nil {
		p.hanging = make(chan struct{})
	}
}

// Refuse drops every open connection, and each new one as it arrives, until Heal.
func (p *Proxy) Refuse() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refusing = true
	for conn := range p.conns {
		drop(conn)
	}
}

// Heal ends Hang and Refuse; held requests whose clients still wait go on to
// the cluster. It leaves an interceptor in place.
func (p *Proxy) Heal() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refusing = false
	if p.hanging != nil {
		close(p.hanging)
		p.hanging = nil
	}
}

// Intercept offers each request to handle, which returns true if it has
// answered and false to let the request through. It may block, and may be
// called concurrently. Intercept(nil) removes it.
func (p *Proxy) Intercept(handle func(http.ResponseWriter, *http.Request) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.intercept = handle
}

// Close stops the proxy and drops its connections.
func (p *Proxy) Close() { _ = p.server.Close() }

func (p *Proxy) track(conn net.Conn, state http.ConnState) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case state == http.StateClosed || state == http.StateHijacked:
		delete(p.conns, conn)
	case p.refusing:
		drop(conn)
	case state == http.StateNew:
		p.conns[conn] = struct{}{}
	}
}

// drop closes the TCP connection with no TLS farewell, which could block.
func drop(conn net.Conn) { _ = conn.(*tls.Conn).NetConn().Close() }

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	request := Request{Method: r.Method, Path: r.URL.Path, Query: r.URL.Query(), dryRunInBody: isDryRunDelete(r)}
	p.mu.Lock()
	intercept := p.intercept
	if p.overlooked == "" || !strings.Contains(request.Path, p.overlooked) {
		p.requests = append(p.requests, request)
	} else {
		intercept = nil
	}
	p.mu.Unlock()

	if p.waitOutHang(r) != nil || (intercept != nil && intercept(w, r)) {
		return
	}
	p.Forward(w, r)
}

// Forward passes a request on to the cluster, for an interceptor that changes it or its reply.
func (p *Proxy) Forward(w http.ResponseWriter, r *http.Request) {
	transport := p.asSelf
	if r.Header.Get("Authorization") == "Bearer "+p.token {
		r.Header.Del("Authorization")
		transport = p.asAdmin
	}
	(&httputil.ReverseProxy{
		Rewrite:       func(r *httputil.ProxyRequest) { r.SetURL(p.upstream) },
		Transport:     transport,
		FlushInterval: -1,
		ErrorLog:      p.server.ErrorLog,
	}).ServeHTTP(stallingWriter{w, p, r}, r)
}

func (p *Proxy) waitOutHang(r *http.Request) error {
	p.mu.Lock()
	hanging := p.hanging
	p.mu.Unlock()
	if hanging != nil {
		select {
		case <-hanging:
		case <-r.Context().Done():
		}
	}
	return r.Context().Err()
}

// stallingWriter holds back a response that is under way while the proxy hangs.
type stallingWriter struct {
	http.ResponseWriter
	proxy   *Proxy
	request *http.Request
}

func (w stallingWriter) Write(data []byte) (int, error) {
	if err := w.proxy.waitOutHang(w.request); err != nil {
		return 0, err
	}
	return w.ResponseWriter.Write(data)
}

// Unwrap lets http.ResponseController flush.
func (w stallingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// isDryRunDelete looks into a DELETE's options, JSON or protobuf, and puts the body back.
func isDryRunDelete(r *http.Request) bool {
	if r.Method != http.MethodDelete {
		return false
	}
	body, _ := io.ReadAll(r.Body) // the cluster rejects a body that was cut short
	r.Body = io.NopCloser(bytes.NewReader(body))
	var options metav1.DeleteOptions
	if json.Unmarshal(body, &options) != nil {
		_, _, _ = clientgoscheme.Codecs.UniversalDeserializer().Decode(body, nil, &options)
	}
	return len(options.DryRun) > 0
}
