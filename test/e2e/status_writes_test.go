package e2e

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	configv1 "github.com/edict/edict/api/config/v1beta1"
)

// Not parallel: it has the hub reach the management cluster through a proxy.
func TestAStatusIsPatchedOnlyIfItsUpdateIsRefused(t *testing.T) {
	pushOnly(t, "an agent keeps its inventory in its own cluster")
	w := newWorld(t)
	proxy, kubeconfig := w.hubProxy()
	killHub(t)
	startHub(t, "--kubeconfig", kubeconfig)
	c := w.register("c", 0)
	w.source("s", "", "a", cm("a", "1"))
	p := w.profile("p", refs("s"))
	p.ready()
	w.awaitEvent("Sveltos", "feature Resources is deployed")

	summary := p.summary(c)
	statusPath := "/clustersummaries/" + w.expand(summary.name) + "/status"
	isUpdate := func(r *http.Request) bool {
		return r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, statusPath)
	}
	deploy := func(value, want string) {
		t.Helper()
		before := p.deployed(c)
		proxy.Reset()
		w.source("s", "", "a", cm("a", value))
		w.eventually(func() error { return w.hub.checkChanged(summary, "/status/journal/good/change", before) })
		c.expect(configMap("a"), "/data/v", value)
		var methods []string
		for _, write := range proxy.Writes() {
			if strings.HasSuffix(write.Path, statusPath) {
				methods = append(methods, write.Method)
			}
		}
		if got := strings.Join(methods, " "); got != want {
			t.Errorf("the status of %q was written by %s, want %s", value, got, want)
		}
	}

	// An update has only the status, and must leave the rest alone.
	rest := func() (text string) {
		for _, field := range []string{"/spec", "/metadata/labels", "/metadata/finalizers", "/metadata/ownerReferences", "/metadata/generation"} {
			text += w.hub.get(summary, field) + "\n"
		}
		return text
	}
	before := rest()
	deploy("2", "PUT PUT")
	if after := rest(); after != before {
		t.Errorf("the summary had\n%sand now has\n%s", before, after)
	}

	var once sync.Once
	proxy.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if isUpdate(r) {
			once.Do(func() {
				_ = w.hub.Client.Patch(r.Context(), w.hub.stub(summary), client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"annotations":{"note":"kept"}}}`)))
			})
		}
		return false
	})
	deploy("3", "PUT PATCH PUT")
	w.hub.expect(summary, "/metadata/annotations/note", "kept")

	// RBAC that was written for format 1 allows only the patch.
	proxy.Intercept(failWhere(http.StatusForbidden, isUpdate))
	deploy("4", "PUT PATCH PUT PATCH")
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: hubUser, ResourceAttributes: &authorizationv1.ResourceAttributes{
		Verb: "update", Group: configv1.GroupVersion.Group, Resource: "clustersummaries", Subresource: "status",
	}}}
	if w.must(w.hub.Client.Create(w.Context(), review)); !review.Status.Allowed {
		t.Error("the chart does not allow the update")
	}
}
