package login

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/oauth2-proxy/mockoidc"
	"sigs.k8s.io/yaml"
)

func TestClaimsNameAViewerAsTheAPIServerDoes(t *testing.T) {
	email := Claims{Username: "email", Groups: "groups"}
	for _, test := range []struct {
		rules        Claims
		claims, want string
	}{
		{email, `{email: a@x, groups: [g, "system:masters", 1]}`, "{a@x [g system:authenticated]}"},
		{email, `{email: a@x, email_verified: true, groups: g}`, "{a@x [g system:authenticated]}"},
		{email, `{email: a@x, email_verified: false}`, "not verified"},
		{email, `{email: a@x, email_verified: "false"}`, "not verified"},
		{email, `{sub: a}`, `no claim "email"`},
		{email, `{email: "system:admin"}`, "kept for Kubernetes"},
		{Claims{Username: "sub"}, `{sub: a, email_verified: false}`, "{https://id#a [system:authenticated]}"},
		{Claims{Username: "sub", UsernamePrefix: "-"}, `{sub: "system:serviceaccount:a:b"}`, "kept for Kubernetes"},
		{Claims{"sub", "roles", "u:", "g:"}, `{sub: a, roles: ["system:masters"]}`, "{u:a [g:system:masters system:authenticated]}"},
	} {
		var claims map[string]any
		if err := yaml.Unmarshal([]byte(test.claims), &claims); err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(test.rules.viewer("https://id", claims)); !strings.Contains(got, test.want) {
			t.Errorf("%+v, %s: got %s, want %s", test.rules, test.claims, got, test.want)
		}
	}
}

type fixture struct {
	*testing.T
	*Gate
	provider *mockoidc.MockOIDC
	mux      *http.ServeMux
}

func newFixture(t *testing.T) fixture {
	provider, err := mockoidc.Run()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = provider.Shutdown() })
	gate, err := New(t.Context(), Config{
		PublicURL: "https://edict.test/", Issuer: provider.Issuer(), ClientID: provider.ClientID, ClientSecret: provider.ClientSecret,
		Scopes: []string{"email"}, Claims: Claims{Username: "email"}, Lifetime: time.Hour,
	})
	if err != nil {
		t.Fatal(err)
	}
	f := fixture{t, gate, provider, http.NewServeMux()}
	gate.Serve(f.mux, func(w http.ResponseWriter, n Notice) { http.Error(w, n.Message, n.Status) })
	f.mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { gate.Admit(w, r) })
	return f
}

// send gives the answer, and the cookie that it set last.
func (f fixture) send(method, target, cookie string) (*httptest.ResponseRecorder, string) {
	r, w := httptest.NewRequest(method, target, nil), httptest.NewRecorder()
	r.Header.Set("Cookie", cookie)
	f.mux.ServeHTTP(w, r)
	for _, set := range w.Header().Values("Set-Cookie") {
		if cookie, _, _ = strings.Cut(set, ";"); !strings.HasPrefix(set, "__Host-") || !strings.HasSuffix(set, "HttpOnly; Secure; SameSite=Lax") {
			f.Errorf("the cookie is %s", set)
		}
	}
	return w, cookie
}

// begin gives where the provider sends the browser back to.
func (f fixture) begin(path string) (callback, cookie string) {
	w, cookie := f.send(http.MethodGet, path, "")
	response, err := http.DefaultTransport.RoundTrip(httptest.NewRequest(http.MethodGet, w.Header().Get("Location"), http.NoBody))
	if err != nil {
		f.Fatal(err)
	}
	defer response.Body.Close()
	return response.Header.Get("Location"), cookie
}

func (f fixture) signIn() (cookie string) {
	callback, cookie := f.begin("/drift?q=a")
	w, cookie := f.send(http.MethodGet, callback, cookie)
	if to := w.Header().Get("Location"); to != "https://edict.test/drift?q=a" {
		f.Fatalf("it leads to %q: %s", to, w.Body)
	}
	return cookie
}

func (f fixture) expect(cookie string, signedIn bool, when string) {
	f.Helper()
	if w, _ := f.send(http.MethodGet, "/", cookie); (w.Code == http.StatusOK) != signedIn {
		f.Errorf("%s: status %d", when, w.Code)
	}
}

func TestACodeCountsOnlyInTheBrowserThatAskedForIt(t *testing.T) {
	f := newFixture(t)
	callback, cookie := f.begin("/")
	other, otherCookie := f.begin("/")
	name, _, _ := strings.Cut(cookie, "=")
	_, otherValue, _ := strings.Cut(otherCookie, "=")
	for _, wrong := range [][2]string{{callback, ""}, {callback, otherCookie}, {callback, name + "=" + otherValue}, {other, strings.Replace(otherCookie, "nonce=", "nonce=x", 1)}} {
		if w, _ := f.send(http.MethodGet, wrong[0], wrong[1]); w.Code != http.StatusForbidden {
			t.Errorf("%v: status %d", wrong, w.Code)
		}
	}
}

func TestASessionEnds(t *testing.T) {
	f := newFixture(t)
	sessionOf := func(cookie string) *session { return f.sessions.find(cookie[strings.Index(cookie, "=")+1:]) }
	cookie := f.signIn()
	sessionOf(cookie).expires = time.Now()
	if f.expect(cookie, true, "with a token that can be renewed"); !sessionOf(cookie).expires.After(time.Now()) {
		t.Error("the token was not renewed")
	}
	f.send(http.MethodPost, "/logout", cookie)
	f.expect(cookie, false, "after signing out, with a copy of the cookie")

	cookie = f.signIn()
	sessionOf(cookie).expires, sessionOf(cookie).refreshToken = time.Now(), ""
	f.expect(cookie, false, "with a token that cannot be renewed")

	cookie = f.signIn()
	sessionOf(cookie).ends = time.Now()
	f.expect(cookie, false, "past its lifetime")

	cookie = f.signIn()
	for range sessionsPerViewer {
		f.expect(cookie, true, "within the limit")
		f.signIn()
	}
	f.expect(cookie, false, "as the oldest of too many")
}

func TestPlainHTTPIsForLoopbackAlone(t *testing.T) {
	for config, want := range map[[2]string]string{
		{"http://edict.test", "https://id.test"}: "public URL", {"edict.test", "https://id.test"}: "public URL",
		{"https://edict.test/ui", "https://id.test"}: "no path", {"http://localhost:1", "http://id.test"}: "issuer",
	} {
		if _, err := New(t.Context(), Config{PublicURL: config[0], Issuer: config[1]}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%v: %v", config, err)
		}
	}
}
