package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/edict/edict/api"
)

// backUp reads all that the test has on the management cluster: every kind of Edict's, ConfigMaps and Secrets.
func (w *world) backUp() (objects []unstructured.Unstructured) {
	w.Helper()
	kinds := []ref{{apiVersion: "v1", kind: "ConfigMapList"}, {apiVersion: "v1", kind: "SecretList"}}
	scheme := runtime.NewScheme()
	w.must(api.AddToScheme(scheme))
	for kind := range scheme.AllKnownTypes() {
		if kind.Group != "" && strings.HasSuffix(kind.Kind, "List") {
			kinds = append(kinds, ref{apiVersion: kind.GroupVersion().String(), kind: kind.Kind})
		}
	}
	for _, kind := range kinds {
		list := &unstructured.UnstructuredList{Object: w.hub.stub(kind).Object}
		w.must(w.hub.Client.List(w.Context(), list))
		objects = append(objects, slices.DeleteFunc(list.Items, func(o unstructured.Unstructured) bool {
			return o.GetNamespace() != w.ns && !strings.Contains(o.GetName(), w.ns)
		})...)
	}
	return objects
}

// restore replaces each object with a copy that has a new UID and no status. The garbage
// collector then deletes those with an owner, since no owner has its old UID.
func (w *world) restore(objects []unstructured.Unstructured) {
	w.Helper()
	for _, o := range objects {
		at := ref{o.GetAPIVersion(), o.GetKind(), o.GetNamespace(), o.GetName()}
		w.hub.patch(at, "metadata: {finalizers: null}")
		w.hub.delete(at)
		delete(o.Object, "status")
		o.SetUID("")
		o.SetResourceVersion("")
		w.must(w.hub.Client.Create(w.Context(), &o))
		if len(o.GetOwnerReferences()) > 0 {
			w.hub.delete(at)
		}
	}
}

// Not parallel: it kills the hub.
func TestRestoreFromBackupDeletesNothing(t *testing.T) {
	pushOnly(t, "new UIDs need a new registration")
	w := newWorld(t)
	c := w.register("c", 0, "source=$NS")
	repository := w.charts()
	w.must(repository.PublishFiles("app", "1.0.0", w.templates(cm("charted", "1"))))
	c.apply(namespace("$NS-adopted"))
	c.request("a", "one")
	w.source("base", "", "a", namespace("$NS-adopted")+cm("base", "1")+cm("pruned-later", "1"))
	w.source("once", "", "a", cm("once", "1"))
	w.source("picked", "", "a", cm("picked", "1"))
	w.source("answer", instantiated, "k", answer("{{ .Resource.data.v }}"))
	w.clusterSet(1)
	base := w.profile("base", withDrift+"clusterSelector: {matchLabels: {source: $NS}}\n"+refs("base")+
		"helmCharts:\n"+chart(repository.URL, "app", "1.0.0", ""))
	once := w.profile("once", "syncMode: OneTime\nclusterSelector: {matchLabels: {source: $NS}}\ndependsOn: [$NS-base]\n"+refs("once"))
	picked := w.profile("picked", ofSet+refs("picked"))
	tr := w.trigger(namedByEvent + refs("answer"))
	allReady := func() {
		t.Helper()
		for _, p := range []profile{base, once, picked} {
			p.ready()
		}
		tr.ready(1)
	}
	allReady()
	// A set that chose afresh would take this one, which comes first by name.
	spare := w.register("a", 1)

	killHub(t)
	w.restore(w.backUp())
	// What is newer than the backup is not the restored hub's to delete.
	c.apply(cm("newer", "1"))
	c.patch(configMap("newer"), "metadata: {annotations: {edict.dev/owner: $NS/$NS-base-sveltos-c}}")
	c.proxy.Reset()
	startHub(t)
	for _, p := range []profile{base, once, picked, w.generatedProfile("a")} {
		w.hub.await(p.summary(c), "/metadata/deletionTimestamp", "")
		w.hub.awaitCondition(p.summary(c), "Ready", "Provisioned")
	}
	allReady()
	for _, request := range c.proxy.Writes() {
		if request.Method == http.MethodDelete {
			t.Errorf("the restored hub sent %s", request)
		}
	}
	c.expectAbsent(releaseRecord("app", 2))
	spare.expectWrites(0)

	// It repairs, prunes and withdraws what it found again, and still knows what it had only adopted.
	c.delete(configMap("charted"))
	c.await(configMap("charted"), "/data/v", "1")
	w.source("base", "", "a", cm("base", "1"))
	c.awaitAbsent(configMap("pruned-later"))
	tr.remove()
	c.expectAbsent(configMap("for-a"))
	base.ready()
	c.expect(ref{"v1", "Namespace", "", "$NS-adopted"}, "/status/phase", "Active")
	c.expect(configMap("newer"), "/data/v", "1")
}
