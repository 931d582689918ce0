package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/test/chartrepo"
)

func (w *world) serve(handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	w.Cleanup(server.Close)
	// The hub remembers a repository by its URL, and a port may come again.
	return server.URL + "/" + w.ns
}

func TestChartsAndValuesAreReadAsHelmReadsThem(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c, repository := w.register("c", 0), w.charts()
	named := w.templates(cm("'{{ .Chart.Name }}'", "{{ .Chart.Version }}"))
	for _, version := range []string{"1.0.0", "2.0.0", "20260101"} {
		w.must(repository.PublishFiles("db", version, named))
	}
	parent := w.templates(cm("values", "{{ .Values.m.x }}"))
	parent["Chart.yaml"] = fmt.Sprintf("{apiVersion: v2, name: app, version: 1.0.0, dependencies: [{%s, version: 1.0.0, alias: old}, {%[1]s, version: 2.0.0, alias: new}]}",
		"name: db, repository: '"+repository.URL+"'")
	w.must(repository.PublishFiles("app", "1.0.0", parent))

	// Like GitHub's, this repository sends its assets on to a store that refuses a second login.
	store := w.serve(func(reply http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			http.Error(reply, "only one login", http.StatusBadRequest)
			return
		}
		_, _ = reply.Write(w.tarball("asset/Chart.yaml", "{apiVersion: v2, name: asset, version: 1.0.0}", "asset/templates/a.yaml", cm("asset", "1")))
	})
	assets := w.serve(func(reply http.ResponseWriter, r *http.Request) {
		switch _, password, _ := r.BasicAuth(); {
		case password != "sesame":
			reply.WriteHeader(http.StatusUnauthorized)
		case strings.HasSuffix(r.URL.Path, "/index.yaml"):
			fmt.Fprint(reply, "{apiVersion: v1, entries: {asset: [{version: 1.0.0, urls: [assets/1]}]}}")
		case strings.Contains(r.Header.Get("Accept"), "application/octet-stream"):
			http.Redirect(reply, r, store, http.StatusFound)
		default:
			fmt.Fprint(reply, `{"name": "asset-1.0.0.tgz"}`)
		}
	})
	w.secretSource("login", "", "username", "robot", "password", "sesame")
	const plainHTTP = "registryCredentialsConfig: {plainHTTP: true}"
	p := w.profile("p", "helmCharts:\n"+
		chart(repository.URL, "app", "1.0.0", `options: {dependencyUpdate: true}, values: "extraLabels: {}\nextraLabels: {}\nb: &b {x: 1}\nm: {x: 3, <<: *b}"`)+
		chart(assets, "asset", "1.0.0", "options: {passCredentialsAll: true}, registryCredentialsConfig: {credentials: {name: login}}")+
		chart(repository.OCIURL, "db", ">=1.0.0", plainHTTP))
	p.ready()
	for name, want := range map[string]string{"old": "1.0.0", "new": "2.0.0", "values": "1", "asset": "1", "db": "2.0.0"} {
		c.expect(configMap(name), "/data/v", want)
	}

	pin := func(digest string) {
		p.set("helmCharts:\n" + strings.Replace(chart(repository.OCIURL, "db", "1.0.0", plainHTTP), "r/db", "'db@"+digest+"'", 1))
	}
	pin("sha256:" + strings.Repeat("0", 64))
	message := p.await(edictv1.ReasonFailed, "chartName pins sha256:000")
	c.expect(configMap("db"), "/data/v", "2.0.0")
	pin(regexp.MustCompile(`sha256:\w+`).FindString(message))
	c.await(configMap("db"), "/data/v", "1.0.0")
}

func TestARegistryIsPolledSparingly(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	registry := w.charts()
	w.register("c", 1)
	tagged, _ := registry.PublishArtifact("tagged", "v1", chartrepo.Layer{Title: "a.yaml", Content: []byte(w.expand(cm("a", "1")))})
	pinned, digest := registry.PublishArtifact("pinned", "v1", chartrepo.Layer{Title: "b.yaml", Content: []byte(w.expand(cm("b", "1")))})
	var refused atomic.Int32
	busy := w.serve(func(reply http.ResponseWriter, _ *http.Request) {
		refused.Add(1)
		reply.Header().Set("Retry-After", "3600")
		reply.WriteHeader(http.StatusTooManyRequests)
	})
	polled := func(url string) string {
		return fmt.Sprintf("- {remoteURL: {url: %q, interval: 1s, plainHTTP: true}}\n", url)
	}
	w.profile("busy", "policyRefs:\n"+polled(strings.Replace(busy, "http", "oci", 1)+":v1")).await(edictv1.ReasonFailed, "limits its requests")
	w.profile("p", "policyRefs:\n"+polled(tagged+":v1")+polled(pinned+"@"+digest)).ready()

	before := len(registry.Requests())
	w.eventually(func() error {
		if polls := len(registry.Requests()) - before; polls < 3 {
			return fmt.Errorf("%d polls", polls)
		}
		return nil
	})
	for _, request := range registry.Requests()[before:] {
		w.must(w.contains(request, "HEAD ", "/tagged/manifests/v1"))
	}
	if n := refused.Load(); n != 1 {
		t.Errorf("%d requests to the registry that asked for an hour's pause", n)
	}
}

func TestANewOpaqueTokenCutsNothing(t *testing.T) {
	pushOnly(t, "the hub needs no credentials there")
	t.Parallel()
	w := newWorld(t)
	c, repository := w.register("c", 0), w.charts()
	w.must(repository.PublishFiles("app", "1.0.0", w.templates(cm("app", "1"), hookJob)))
	w.source("s", "", "a", cm("policy", "1"))
	p := w.profile("p", withDrift+refs("s")+"helmCharts:\n"+chart(repository.URL, "app", "1.0.0", "values: 'v: hang'"))
	job := ref{"batch/v1", "Job", "$NS", "migrate"}
	c.await(job, "/metadata/name", "migrate")
	c.await(configMap("policy"), "/data/v", "1")
	c.idle(2)

	var rotated atomic.Bool
	old := c.proxy.Config.BearerToken
	c.proxy.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Header.Get("Authorization") == "Bearer rotated" {
			rotated.Store(true)
			r.Header.Set("Authorization", "Bearer "+old)
		}
		return false
	})
	c.proxy.Reset()
	kubeconfig := strings.ReplaceAll(string(c.proxy.Kubeconfig()), old, "rotated")
	w.hub.patch(ref{"v1", "Secret", "$NS", "c-sveltos-kubeconfig"}, "stringData: "+data([]string{"kubeconfig", kubeconfig}))
	w.eventually(func() error {
		if !rotated.Load() {
			return errors.New("the new token is not in use")
		}
		return nil
	})
	c.delete(configMap("policy"))
	c.await(configMap("policy"), "/data/v", "1")
	for _, request := range c.work() {
		if request.Query.Has("watch") {
			t.Errorf("a watch was started again: %v", request)
		}
	}
	p.await(edictv1.ReasonProvisioning, "deploying app 1.0.0")
	c.expect(releaseRecord("app", 1), "/metadata/labels/status", "pending-install")
}
