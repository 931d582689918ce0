// Package dashboard serves the pages of `edict ui`. They are drawn on the server by
// html/template, which keeps users' text from becoming markup. One script keeps a page current.
package dashboard

import (
	"bytes"
	"context"
	"crypto/rand"
	"embed"
	"fmt"
	"html/template"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/edict/edict/internal/dashboard/login"
	"github.com/edict/edict/internal/fleet/overview"
	"github.com/edict/edict/internal/history"
	"github.com/edict/edict/internal/terminal"
)

//go:embed pages assets
var files embed.FS

const (
	// contentPolicy allows no inline script or style, and nothing from another origin.
	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	// ageStep is how often a page is drawn again only because its ages have grown.
	ageStep = 30 * time.Second
)

// View is what one request may see.
type View struct {
	overview.Snapshot
	// Viewer is empty without a login. Rights changes whenever theirs do.
	Viewer, Rights string
	Bodies         history.Bodies
}

// Options say what the dashboard shows, and to whom.
type Options struct {
	// Context names the management cluster in the header.
	Context string
	// View takes the zero Viewer if there is no Gate.
	View func(context.Context, overview.Viewer) (View, error)
	// Gate is nil for a dashboard that answers on loopback alone.
	Gate *login.Gate
}

type server struct {
	Options
	// instance keeps a restarted server's versions apart from those that a page has seen.
	instance string
	mux      *http.ServeMux
}

// New makes the dashboard.
func New(options Options) http.Handler {
	s := &server{Options: options, instance: rand.Text(), mux: http.NewServeMux()}
	s.mux.Handle("GET /assets/{file}", http.FileServerFS(files))
	s.route("/{$}", "fleet", "Fleet", nil)
	s.route("/clusters/{namespace}/{name}", "cluster", "Fleet", (*page).findCluster)
	s.route("/rollouts", "rollouts", "Rollouts", nil)
	s.route("/profiles/{id...}", "profile", "Rollouts", (*page).findProfile)
	s.route("/policies", "policies", "Policies", nil)
	s.route("/compliance/policy", "policy", "Policies", (*page).findPolicy)
	s.route("/compliance", "compliance", "Compliance", nil)
	s.route("/drift", "drift", "Drift", nil)
	s.route("/timeline", "timeline", "Timeline", nil)
	s.route("/timeline/at", "past", "Timeline", (*page).findTime)
	s.route("/dryrun", "dryrun", "DryRun", nil)
	s.route("/search", "search", "", (*page).search)
	s.route("/", "missing", "", func(p *page, _ *http.Request) { p.Missing = "There is no such page." })
	if s.Gate != nil {
		s.Gate.Serve(s.mux, tell)
	}
	return http.NewCrossOriginProtection().Handler(s)
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	for name, value := range map[string]string{
		"Content-Security-Policy": contentPolicy, "X-Content-Type-Options": "nosniff", "Referrer-Policy": "no-referrer",
		"Cross-Origin-Resource-Policy": "same-origin", "Cache-Control": "no-store",
	} {
		w.Header().Set(name, value)
	}
	hosts := []string{"127.0.0.1", "localhost", "::1"}
	if s.Gate != nil {
		hosts = []string{s.Gate.Host()}
	}
	switch {
	case s.Gate != nil && r.URL.Path == "/healthz":
		// A kubelet asks by the Pod's address.
	case !slices.Contains(hosts, strings.ToLower((&url.URL{Host: r.Host}).Hostname())):
		// Another site can point its own name at this server. Any port will do, as a tunnel may change it.
		http.Error(w, "The dashboard answers only as "+strings.Join(hosts, " or ")+".", http.StatusForbidden)
	default:
		s.mux.ServeHTTP(w, r)
	}
}

// route serves a page. find, if any, looks up its subject.
func (s *server) route(pattern, file, tab string, find func(*page, *http.Request)) {
	drawing := template.Must(template.New("layout.html").Funcs(functions(nil)).ParseFS(files, "pages/layout.html", "pages/parts.html", "pages/"+file+".html"))
	s.mux.HandleFunc("GET "+pattern, func(w http.ResponseWriter, r *http.Request) {
		view, admitted := s.admit(w, r)
		if !admitted {
			return
		}
		version := fmt.Sprintf(`"%s-%d-%d%s"`, s.instance, view.Version, time.Now().Truncate(ageStep).Unix(), view.Rights)
		if w.Header().Set("ETag", version); r.Header.Get("If-None-Match") == version {
			w.WriteHeader(http.StatusNotModified)
			return
		}
		p := newPage(view, r.URL, tab)
		if p.Context, p.Version = s.Context, version; find != nil {
			find(p, r)
		}
		switch {
		case p.redirect != "":
			http.Redirect(w, r, p.redirect, http.StatusSeeOther)
		case p.Missing != "":
			draw(w, http.StatusNotFound, template.Must(drawing.Clone()).Funcs(functions(p)), p)
		default:
			draw(w, http.StatusOK, template.Must(drawing.Clone()).Funcs(functions(p)), p)
		}
	})
}

// admit has answered the request if it gives false.
func (s *server) admit(w http.ResponseWriter, r *http.Request) (view View, admitted bool) {
	var viewer overview.Viewer
	if s.Gate != nil {
		if viewer, admitted = s.Gate.Admit(w, r); !admitted {
			return view, false
		}
	}
	view, err := s.View(r.Context(), viewer)
	if err != nil {
		tell(w, login.Notice{Status: http.StatusServiceUnavailable, Title: "Your rights cannot be checked", Message: err.Error() + ". Nothing is shown until they can."})
	}
	return view, err == nil
}

var noticePage = template.Must(template.ParseFS(files, "pages/notice.html"))

// tell draws a page that has nothing of the fleet.
func tell(w http.ResponseWriter, notice login.Notice) { draw(w, notice.Status, noticePage, notice) }

func draw(w http.ResponseWriter, status int, drawing *template.Template, data any) {
	var html bytes.Buffer
	if err := drawing.Execute(&html, data); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	// Escaping leaves the characters that reorder text.
	_, _ = io.WriteString(w, terminal.Clean(html.String())) // fails only if the browser has left
}
