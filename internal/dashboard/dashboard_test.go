package dashboard

import (
	"context"
	"errors"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/fleet/overview"
	"github.com/edict/edict/internal/history"
	"github.com/edict/edict/internal/kube/object"
)

const markup = "\"><blink>\u202e"

type fixed overview.Snapshot

func (f *fixed) handler() http.Handler {
	return New(Options{Context: "hub", View: func(context.Context, overview.Viewer) (View, error) {
		return View{Snapshot: overview.Snapshot(*f), Bodies: history.Bodies{Unusable: errors.New(markup)}}, nil
	}})
}

// fleetOf has markup in every text, even where an API server would refuse it.
func fleetOf(t *testing.T, clusters int) *fixed {
	source := &fixed{}
	add := func(o client.Object, name, text string) {
		entries := object.JSON(edictv1.JournalEntries{
			{Time: metav1.NowMicro(), Event: edictv1.HistoryDeploy, Version: edictv1.Version{Change: "r1", Commit: markup}, Objects: []string{markup}},
			{Time: metav1.NowMicro(), Event: edictv1.HistoryDeploy, Version: edictv1.Version{Change: "r2", Revision: "r2"}, Message: markup},
		})
		text = strings.NewReplacer("$ENTRIES", entries, "$X", "'"+markup+"'", "$NAME", name, "$NOW", metav1.NowMicro().Format(metav1.RFC3339Micro)).Replace(text)
		if err := yaml.UnmarshalStrict([]byte(text), o); err != nil {
			t.Fatal(err)
		}
		source.Objects = append(source.Objects, o)
	}
	add(&configv1.ClusterProfile{}, "", `{metadata: {name: dry}, spec: {syncMode: DryRun}}`)
	add(&configv1.ClusterProfile{}, "", `{metadata: {name: $X, annotations: {edict.dev/rollout-order: half=0}}, spec: {maxUpdate: 2}}`)
	for i := range clusters {
		name := fmt.Sprint("c", i)
		const where = "clusterNamespace: fleet, clusterName: $NAME, clusterType: Sveltos"
		add(&libv1.SveltosCluster{}, name, fmt.Sprintf(`{metadata: {namespace: fleet, name: $NAME, labels: {half: "%d", $X: $X}},
  status: {version: $X, conditions: [{type: Ready, status: "True", reason: Connected, message: $X}]}}`, i%2))
		add(&configv1.ClusterSummary{}, name, `{metadata: {labels: {projectsveltos.io/cluster-profile-name: $X}}, spec: {`+where+`}, status: {
  conditions: [{type: Ready, status: "False", reason: $X, message: $X}], warnings: [$X], unconfirmed: [$X], revisions: [{source: $X, revision: $X}],
  approval: $X, inventory: {objects: "- v1 ConfigMap a blink - - -"}, journal: {entries: $ENTRIES},
  probes: [{object: $X, expect: $X, message: $X}], helmReleaseSummaries: [{releaseName: $X, chartName: $X, failureMessage: $X}]}}`)
		add(&configv1.ClusterSummary{}, name, `{metadata: {labels: {projectsveltos.io/cluster-profile-name: dry}}, spec: {`+where+`}}`)
		add(&configv1.ClusterReport{}, name, `{metadata: {namespace: fleet, name: dry--sveltos--$NAME},
  status: {resourceReports: [{resource: {kind: $X, name: $X}, action: Update, message: $X}]}}`)
		add(&edictv1.DriftRecord{}, name, `{metadata: {namespace: fleet, name: $NAME},
  spec: {cluster: $NAME, profile: $X, object: {kind: $X, name: $X}, manager: $X, message: $X, detectedAt: "$NOW", changes: [{path: $X, old: $X, new: $X}]}}`)
		add(&edictv1.ComplianceReport{}, name, `{metadata: {namespace: fleet, name: $NAME}, status: {state: Violating, totals: {fail: 7},
  policies: [{name: $X, severity: $X, state: Violating, fail: 7, kinds: [$X], scanned: false, scanMessage: $X, oldestResultAt: "$NOW",
    violations: [{via: $X, kind: $X, name: $X, rule: $X, message: $X}]}]}}`)
	}
	return source
}

func request(handler http.Handler, method, target string, headers ...string) *httptest.ResponseRecorder {
	r, w := httptest.NewRequest(method, target, nil), httptest.NewRecorder()
	if r.URL.Host == "" {
		r.Host = "127.0.0.1:8484"
	}
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	handler.ServeHTTP(w, r)
	return w
}

func TestEveryPageKeepsMarkupAsText(t *testing.T) {
	escaped := url.QueryEscape(markup)
	for _, clusters := range []int{9, 200} {
		handler := fleetOf(t, clusters).handler()
		for _, path := range []string{
			"/", "/?q=" + escaped, "/?q=a%3D" + escaped, "/rollouts", "/dryrun", "/drift", "/drift?page=99", "/compliance", "/compliance/policy?name=" + escaped,
			"/policies", "/timeline", "/timeline/at?time=" + escaped, "/timeline/at", "/profiles/" + url.PathEscape(markup) + "?from=r1&to=r2", "/search?find=blink",
			"/clusters/fleet/c3", "/clusters/fleet/" + escaped,
		} {
			page := request(handler, http.MethodGet, path).Body.String()
			if !strings.Contains(page, "&lt;blink&gt;") || strings.Contains(page, "<blink") || strings.Contains(page, "\u202e") || !strings.HasSuffix(page, "</html>\n") {
				t.Errorf("%s with %d clusters: %.2000s", path, clusters, page)
			}
		}
	}
}

func TestLayoutFollowsTheFleetsSize(t *testing.T) {
	handler := fleetOf(t, 200).handler()
	for _, test := range []struct {
		path, part string
		want       int
	}{
		{"/", `<a class="square `, 600}, {"/?view=table", `<tr id="cluster-`, 200}, {"/?q=c19", `<tr id="cluster-`, 1},
		{"/compliance?q=half%3D1", `class="square heat h2"`, 100}, {"/compliance", "1400 violations across 1 policy", 1},
		{"/compliance", "Partial: some policies have not scanned", 1}, {"/compliance/policy?name=" + url.QueryEscape(markup), "Existing objects: not scanned", 1},
		{"/rollouts", "<h3>Wave ", 2}, {"/dryrun", `<pre class="diff"`, 1},
		{"/drift?page=4", "151 to 200 of 200", 1}, {"/drift?page=-1", `<li id="drift-`, rowsPerPage}, {"/clusters/fleet/c3", `<li id="drift-`, 1},
	} {
		if got := strings.Count(request(handler, http.MethodGet, test.path).Body.String(), test.part); got != test.want {
			t.Errorf("%s has %q %d times, want %d", test.path, test.part, got, test.want)
		}
	}
}

func TestPagesTellOfPausesOneTimeAndClosedDrift(t *testing.T) {
	source := fleetOf(t, 2)
	for _, o := range source.Objects {
		switch o := o.(type) {
		case *configv1.ClusterProfile:
			o.Spec.SyncMode = configv1.SyncModeOneTime
		case *configv1.ClusterSummary:
			if len(o.Status.Conditions) > 0 {
				o.Status.Conditions[0].Reason, o.Status.ReconciliationSuspended = edictv1.ReasonFailed, true
			}
		case *edictv1.DriftRecord:
			if o.Spec.Action = edictv1.ActionReported; o.Name == "c0" {
				o.Status.Outcome = edictv1.OutcomeEnded
			}
		}
	}
	for _, test := range [][2]string{
		{"/clusters/fleet/c0", "Failed (paused)"}, {"/rollouts", "OneTime takes no edits"}, {"/drift", "Reported, then ended"}, {"/drift", `<span class="faint">1 object</span>`},
	} {
		if page := request(source.handler(), http.MethodGet, test[0]).Body.String(); !strings.Contains(page, test[1]) {
			t.Errorf("%s lacks %q", test[0], test[1])
		}
	}
}

func TestRequests(t *testing.T) {
	source := &fixed{}
	handler := source.handler()
	for line, want := range map[string]int{
		"GET http://localhost:9000/": 200, "GET http://[::1]:8484/drift": 200, "HEAD /rollouts": 200, "GET /dryrun": 200, "GET /compliance": 200, "GET /assets/live.js": 200,
		"GET http://example.com/": 403, "GET http://localhost.example.com:8484/": 403, "GET http://example.com/assets/live.js": 403,
		"POST /": 405, "DELETE /clusters/fleet/c": 405, "GET /pages/layout.html": 404, "GET /clusters/fleet/c": 404, "GET /compliance/policy": 404,
	} {
		if method, target, _ := strings.Cut(line, " "); request(handler, method, target).Code != want {
			t.Errorf("%s: want %d, got %d", line, want, request(handler, method, target).Code)
		}
	}
	seen := request(handler, http.MethodGet, "/").Header().Get("ETag")
	if source.Version++; request(handler, http.MethodGet, "/", "If-None-Match", seen).Code != http.StatusOK {
		t.Error("a changed fleet is not drawn again")
	}
}

var links = regexp.MustCompile(`<a [^>]*href="([^"#]+)[^>]*>([^<]*)`)

func TestEveryLinkKeepsTheFilterAndLeadsSomewhere(t *testing.T) {
	handler, queue, seen := fleetOf(t, 3).handler(), []string{"/?q=half%3D1", "/search?find=c&q=half%3D1", "/clusters/fleet/c0?q=half%3D1"}, map[string]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		response := request(handler, http.MethodGet, queue[0])
		if response.Code != http.StatusOK {
			t.Fatalf("%s: %d: %.300s", queue[0], response.Code, response.Body)
		}
		for _, link := range links.FindAllStringSubmatch(response.Body.String(), -1) {
			target, err := url.Parse(html.UnescapeString(link[1]))
			if strings.HasPrefix(link[2], "Show only these") || link[2] == "Show all" {
				continue
			} else if err != nil || target.Query().Get("q") != "half=1" {
				t.Fatalf("%s drops the filter in %s", queue[0], link[0])
			}
			if !seen[target.String()] {
				seen[target.String()], queue = true, append(queue, target.String())
			}
		}
	}
	if len(seen) < 25 {
		t.Errorf("only %d pages were reached", len(seen))
	}
}

func TestASelectorInTheSearchBoxFiltersThePageThatWasOpen(t *testing.T) {
	for target, want := range map[string]string{
		"/search?find=half%3D1&tab=Drift&q=c1": "/drift?q=half%3D1", "/search?find=&tab=Policies&q=c1": "/policies", "/search?find=a%3Db&tab=//example.com": "/?q=a%3Db",
	} {
		if got := request(fleetOf(t, 2).handler(), http.MethodGet, target).Header().Get("Location"); got != want {
			t.Errorf("%s leads to %q, want %q", target, got, want)
		}
	}
}

func TestAPolicysPageReachesAllItsResults(t *testing.T) {
	source := fleetOf(t, 2)
	for _, o := range source.Objects {
		if report, is := o.(*edictv1.ComplianceReport); is && o.GetName() == "c0" {
			policy := edictv1.PolicyCompliance{Source: "kyverno", Name: "p", State: edictv1.Violating, ResultCounts: edictv1.ResultCounts{Fail: 120, Error: 10}}
			for i := range 130 {
				policy.Violations = append(policy.Violations, edictv1.Violation{Result: []edictv1.CheckResult{"fail", "error"}[i/120], Namespace: fmt.Sprint("n", i%2), Name: fmt.Sprint("w", i, "x")})
			}
			report.Status.Policies = []edictv1.PolicyCompliance{policy, {Source: "KyvernoValidatingPolicy", Name: "p", State: edictv1.Compliant}}
			report.Status.Namespaces = []edictv1.NamespaceLabels{{Name: "n0", Labels: map[string]string{"team": "shop"}}}
		} else if is {
			report.Status.State, report.Status.Message = edictv1.ComplianceStale, "it is down"
			report.Status.Policies[0].Source, report.Status.Policies[0].Name = "kyverno", "p"
		}
	}
	const page = "/compliance/policy?source=kyverno&name=p"
	for target, parts := range map[string][]string{
		page: {"127 violations and 10 errors in the fleet", "stale on 1 cluster", "it is down", "shop <b>60</b> and 5 errors", "1 to 50 of 131"}, page + "&page=3": {"w129x"},
		page + "&group=shop&page=2": {"51 to 65 of 65"}, page + "&q=c0": {"in the clusters in view"},
		"/compliance": {"<small>Kyverno ValidatingPolicy</small>", "<small>Kyverno · "},
	} {
		for _, part := range parts {
			if !strings.Contains(request(source.handler(), http.MethodGet, target).Body.String(), part) {
				t.Errorf("%s lacks %q", target, part)
			}
		}
	}
}
