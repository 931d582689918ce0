// Package login signs the dashboard's viewers in with OpenID Connect. Their tokens
// stay in the server's memory, and a browser holds only the name of its session.
package login

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
	"k8s.io/client-go/rest"

	"github.com/edict/edict/internal/fleet/overview"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/problem"
)

const (
	// attemptLifetime is how long a person may take at the provider.
	attemptLifetime = 10 * time.Minute
	providerTimeout = 15 * time.Second
	// CallbackPath is what the provider has to allow as a redirect, under the public URL.
	CallbackPath = "/login/callback"
)

// Config is a provider, and the dashboard as its client.
type Config struct {
	// PublicURL is where browsers reach the dashboard.
	PublicURL              string
	Issuer                 string
	ClientID, ClientSecret string
	// CAFile is empty for the system's roots.
	CAFile string
	Scopes []string
	Claims Claims
	// Lifetime ends a session even if the provider would go on renewing it.
	Lifetime time.Duration
}

// Notice is a page for someone who is not signed in.
type Notice struct {
	Status         int
	Title, Message string
}

// Gate is safe for concurrent use.
type Gate struct {
	config   Config
	public   *url.URL
	oauth    oauth2.Config
	verifier *oidc.IDTokenVerifier
	client   *http.Client
	sessions sessions
	tell     func(http.ResponseWriter, Notice)
}

// secureURL takes plain HTTP only on loopback, where nobody can listen in.
func secureURL(what, text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || u.Scheme != "https" && (u.Scheme != "http" || u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback()) {
		return nil, fmt.Errorf("the %s is %q; give one that begins with https://", what, text)
	}
	return u, nil
}

// New asks the provider for its settings.
func New(ctx context.Context, config Config) (*Gate, error) {
	public, err := secureURL("public URL", strings.TrimSuffix(config.PublicURL, "/"))
	if err != nil {
		return nil, err
	} else if public.Path != "" || public.RawQuery != "" || public.Fragment != "" {
		return nil, fmt.Errorf("the public URL is %q; give the dashboard a host of its own, with no path", config.PublicURL)
	} else if _, err := secureURL("issuer's URL", config.Issuer); err != nil {
		return nil, err
	}
	g := &Gate{config: config, public: public}
	authority, err := kube.Authority(&rest.Config{}, config.CAFile)
	if err == nil {
		g.client, err = rest.HTTPClientFor(&rest.Config{TLSClientConfig: rest.TLSClientConfig{CAData: []byte(authority)}, Timeout: providerTimeout})
	}
	if err != nil {
		return nil, fmt.Errorf("the provider's CA cannot be used: %w", err)
	}
	provider, err := oidc.NewProvider(oidc.ClientContext(ctx, g.client), config.Issuer)
	if err != nil {
		return nil, fmt.Errorf("cannot read the settings of the provider %s: %s; check the issuer's URL and its CA", config.Issuer, problem.Line(err.Error(), 300))
	}
	g.verifier = provider.Verifier(&oidc.Config{ClientID: config.ClientID})
	g.oauth = oauth2.Config{
		ClientID: config.ClientID, ClientSecret: config.ClientSecret, Endpoint: provider.Endpoint(), RedirectURL: public.String() + CallbackPath,
		Scopes: append([]string{oidc.ScopeOpenID}, config.Scopes...),
	}
	return g, nil
}

// Host is the only name by which the dashboard answers.
func (g *Gate) Host() string { return strings.ToLower(g.public.Hostname()) }

// Serve adds the paths of the login. tell draws its pages.
func (g *Gate) Serve(mux *http.ServeMux, tell func(http.ResponseWriter, Notice)) {
	g.tell = tell
	mux.HandleFunc("GET "+CallbackPath, g.finish)
	mux.HandleFunc("POST /logout", func(w http.ResponseWriter, r *http.Request) {
		g.sessions.end(g.cookie(r, "session"))
		g.setCookie(w, "session", "", -time.Second)
		http.Redirect(w, r, "/logout", http.StatusSeeOther)
	})
	// It leads to no provider, which would sign the person in again at once.
	mux.HandleFunc("GET /logout", func(w http.ResponseWriter, r *http.Request) {
		if g.sessions.find(g.cookie(r, "session")) != nil {
			http.Redirect(w, r, "/", http.StatusSeeOther)
			return
		}
		tell(w, Notice{http.StatusOK, "Signed out", "You are signed out of the dashboard. Your session with the identity provider goes on."})
	})
}

// Admit gives who is asking. If nobody is signed in, it has answered the request.
func (g *Gate) Admit(w http.ResponseWriter, r *http.Request) (overview.Viewer, bool) {
	id := g.cookie(r, "session")
	if s := g.sessions.find(id); s != nil {
		// A page that is closed meanwhile must not lose the only copy of a new refresh token.
		if viewer, valid := s.current(context.WithoutCancel(r.Context()), g.renew); valid {
			return viewer, true
		}
		g.sessions.end(id)
	}
	// Only a person can go through the provider. A page that asks for changes, or a picture, cannot.
	if mode := r.Header.Get("Sec-Fetch-Mode"); mode != "" && mode != "navigate" || r.Header.Get("If-None-Match") != "" {
		g.tell(w, Notice{http.StatusUnauthorized, "Signed out", "Your session has ended."})
		return overview.Viewer{}, false
	}
	state, nonce, verifier := rand.Text(), rand.Text(), oauth2.GenerateVerifier()
	attempt := url.Values{"nonce": {nonce}, "verifier": {verifier}}
	// A browser drops a cookie past 4 KiB.
	if path := url.QueryEscape(r.URL.RequestURI()); len(path) < 2000 {
		attempt.Set("path", r.URL.RequestURI())
	}
	g.setCookie(w, "login-"+state, attempt.Encode(), attemptLifetime)
	http.Redirect(w, r, g.oauth.AuthCodeURL(state, oidc.Nonce(nonce), oauth2.S256ChallengeOption(verifier)), http.StatusFound)
	return overview.Viewer{}, false
}

// finish takes a code only from the browser that asked for it.
func (g *Gate) finish(w http.ResponseWriter, r *http.Request) {
	refuse := func(why string) {
		g.tell(w, Notice{http.StatusForbidden, "Not signed in", problem.Line(why, 400) + "."})
	}
	query, name := r.URL.Query(), "login-"+r.URL.Query().Get("state")
	attempt, _ := url.ParseQuery(g.cookie(r, name))
	if attempt.Get("nonce") == "" {
		refuse("This sign-in has taken too long, or began in another browser")
		return
	}
	if g.setCookie(w, name, "", -time.Second); query.Has("error") {
		refuse("The identity provider has refused: " + cmp.Or(query.Get("error_description"), query.Get("error")))
		return
	}
	token, err := g.oauth.Exchange(oidc.ClientContext(r.Context(), g.client), query.Get("code"), oauth2.VerifierOption(attempt.Get("verifier")))
	if err != nil {
		refuse("The identity provider has given no token: " + causeOf(err))
		return
	}
	granted, err := g.read(r.Context(), token)
	if err == nil && granted.nonce != attempt.Get("nonce") {
		err = errors.New("it is of another sign-in")
	}
	if err != nil {
		refuse("The ID token cannot be used: " + err.Error())
		return
	}
	g.sessions.end(g.cookie(r, "session"))
	g.setCookie(w, "session", g.sessions.begin(granted, time.Now().Add(g.config.Lifetime)), g.config.Lifetime)
	http.Redirect(w, r, g.public.String()+"/"+strings.TrimPrefix(attempt.Get("path"), "/"), http.StatusSeeOther)
}

// causeOf leaves out a provider's own words, which may repeat the client's secret.
func causeOf(err error) string {
	if refusal, refused := errors.AsType[*oauth2.RetrieveError](err); refused {
		return cmp.Or(refusal.ErrorCode, refusal.Response.Status) + "; the dashboard's client ID or secret may be wrong"
	}
	return err.Error()
}

func (g *Gate) read(ctx context.Context, token *oauth2.Token) (grant, error) {
	raw, _ := token.Extra("id_token").(string)
	id, err := g.verifier.Verify(ctx, raw)
	if err != nil {
		return grant{}, err
	}
	var claims map[string]any
	if err := id.Claims(&claims); err != nil {
		return grant{}, err
	}
	viewer, err := g.config.Claims.viewer(g.config.Issuer, claims)
	return grant{viewer: viewer, nonce: id.Nonce, expires: id.Expiry, refreshToken: token.RefreshToken}, err
}

// renew gets a new ID token, and with it the person's present groups.
func (g *Gate) renew(ctx context.Context, refreshToken string) (grant, error) {
	token, err := g.oauth.TokenSource(oidc.ClientContext(ctx, g.client), &oauth2.Token{RefreshToken: refreshToken}).Token()
	if err != nil {
		return grant{}, err
	}
	return g.read(ctx, token)
}

// cookieName has the prefix that keeps another host of the same domain from setting the cookie.
func (g *Gate) cookieName(name string) string {
	if g.public.Scheme == "https" {
		return "__Host-edict-" + name
	}
	return "edict-" + name
}

func (g *Gate) cookie(r *http.Request, name string) string {
	if cookie, err := r.Cookie(g.cookieName(name)); err == nil {
		return cookie.Value
	}
	return ""
}

func (g *Gate) setCookie(w http.ResponseWriter, name, value string, lifetime time.Duration) {
	http.SetCookie(w, &http.Cookie{
		Name: g.cookieName(name), Value: value, Path: "/", MaxAge: int(lifetime.Seconds()), Secure: g.public.Scheme == "https", HttpOnly: true, SameSite: http.SameSiteLaxMode,
	})
}
