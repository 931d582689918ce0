package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/test/chartrepo"
	"github.com/edict/edict/test/sandbox"
)

// sharedDir holds other people's manifests, which are not part of the repository.
const sharedDir = "../../../shared"

// patience bounds every wait. It is reached only by a test that fails.
func patience() time.Duration { return time.Duration(len(suite.fleet.Clusters)) * perCluster }

var perCluster = 40 * time.Second

var worlds atomic.Int32

// world is one test's share of the fleet. In every text that it is given, $NS
// stands for its namespace, which also serves as a unique name.
type world struct {
	*testing.T
	ns  string
	hub server
}

// server is an API server, reached directly as a user would.
type server struct {
	w *world
	*sandbox.Cluster
}

// managed is a registered cluster, which the hub reaches through proxy. In pull mode its agent does.
type managed struct {
	server
	name  string
	proxy *sandbox.Proxy
	agent pullAgent
}

// newWorld makes the test's namespace on the hub.
func newWorld(t *testing.T) *world {
	t.Helper()
	w := &world{T: t, ns: fmt.Sprintf("t%02dx", worlds.Add(1))}
	w.hub = server{w, suite.fleet.Hub}
	w.hub.apply("{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}")
	t.Cleanup(func() {
		if t.Failed() {
			w.logHub()
		}
		// Deregistering withdraws nothing, and takes the test's load off the hub.
		if err := w.hub.Client.DeleteAllOf(context.Background(), &libv1.SveltosCluster{}, client.InNamespace(w.ns)); err != nil {
			t.Error(err)
		}
	})
	return w
}

// ownHub gives a world whose management cluster no other test shares, and which has nothing of Edict's yet.
func ownHub(t *testing.T) (*world, *sandbox.Fleet) {
	fleet, err := sandbox.Start(t.Context(), sandbox.Options{})
	w := &world{T: t, ns: "fleet"}
	w.must(err)
	t.Cleanup(fleet.Stop)
	w.hub = server{w, fleet.Hub}
	w.hub.apply(namespace("$NS"))
	return w, fleet
}

func (w *world) logHub() {
	var lines []string
	for line := range strings.Lines(hubLog()) {
		if strings.Contains(line, w.ns) {
			lines = append(lines, line)
		}
	}
	w.Logf("the hub's log:\n%s", strings.Join(lines[max(0, len(lines)-40):], ""))
}

func (w *world) expand(text string) string { return strings.ReplaceAll(text, "$NS", w.ns) }

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// eventually waits until check passes.
func (w *world) eventually(check func() error) {
	w.Helper()
	ctx, cancel := context.WithTimeout(w.Context(), patience())
	defer cancel()
	w.must(sandbox.Eventually(ctx, check))
}

// hubProxy gives a proxy to the management cluster, and the path of its kubeconfig.
func (w *world) hubProxy() (*sandbox.Proxy, string) {
	w.Helper()
	proxy, err := w.hub.NewProxy()
	w.must(err)
	w.Cleanup(proxy.Close)
	kubeconfig := filepath.Join(w.TempDir(), "kubeconfig")
	w.must(os.WriteFile(kubeconfig, proxy.Kubeconfig(), 0o600))
	return proxy, kubeconfig
}

// register adds a cluster on the fleet's API server of that index, with the label
// test=$NS and the given key=value labels, and waits until it is ready.
func (w *world) register(name string, index int, labels ...string) *managed {
	w.Helper()
	return w.registerOn(suite.fleet.Clusters[index], name, labels...)
}

func (w *world) registerOn(cluster *sandbox.Cluster, name string, labels ...string) *managed {
	w.Helper()
	m := &managed{server: server{w, cluster}, name: name}
	var err error
	m.proxy, err = m.NewProxy()
	w.must(err)
	w.Cleanup(m.proxy.Close)
	set := map[string]string{"test": w.ns}
	for _, label := range labels {
		key, value, _ := strings.Cut(w.expand(label), "=")
		set[key] = value
	}
	if pulls(w.T) {
		m.registerPull(set)
	} else {
		w.must(suite.fleet.Register(w.Context(), w.ns, name, m.proxy.Kubeconfig(), set))
	}
	w.hub.await(m.ref(), "/status/connectionStatus", "Healthy")
	return m
}

func (m *managed) ref() ref {
	return ref{"lib.projectsveltos.io/v1beta1", "SveltosCluster", m.w.ns, m.name}
}

// label sets a label on the registration; an empty value removes it.
func (m *managed) label(key, value string) {
	m.w.Helper()
	if value == "" {
		value = "null"
	}
	m.w.hub.patch(m.ref(), fmt.Sprintf("metadata: {labels: {%s: %s}}", key, value))
}

// charts starts a chart repository for this test.
func (w *world) charts() *chartrepo.Server {
	repository := chartrepo.Start(chartrepo.Options{})
	w.Cleanup(repository.Close)
	return repository
}

// shared reads a file of the shared material, or skips the test.
func shared(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(sharedDir, name))
	if os.IsNotExist(err) {
		t.Skipf("needs shared/%s beside the repository", name)
	} else if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// ref names an object.
type ref struct{ apiVersion, kind, namespace, name string }

func configMap(name string) ref { return ref{"v1", "ConfigMap", "$NS", name} }

func (s server) stub(r ref) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	u.SetAPIVersion(s.w.expand(r.apiVersion))
	u.SetKind(r.kind)
	u.SetNamespace(s.w.expand(r.namespace))
	u.SetName(s.w.expand(r.name))
	return u
}

// apply is kubectl apply --server-side.
func (s server) apply(manifests string) {
	s.w.Helper()
	s.w.must(s.Apply(s.w.Context(), s.w.expand(manifests)))
}

// patch is kubectl patch: a JSON patch if the YAML is a list, else a merge patch.
func (s server) patch(r ref, patch string) {
	s.w.Helper()
	s.patchAs("kubectl-patch", r, patch)
}

func (s server) patchAs(manager string, r ref, patch string) {
	s.w.Helper()
	body, err := yaml.YAMLToJSON([]byte(s.w.expand(patch)))
	s.w.must(err)
	kind := types.MergePatchType
	if body[0] == '[' {
		kind = types.JSONPatchType
	}
	s.w.must(s.Client.Patch(s.w.Context(), s.stub(r), client.RawPatch(kind, body), client.FieldOwner(manager)))
}

func (s server) delete(r ref) {
	s.w.Helper()
	s.w.must(s.Client.Delete(s.w.Context(), s.stub(r)))
}

func (s server) read(r ref) (*unstructured.Unstructured, error) {
	u := s.stub(r)
	return u, s.Client.Get(s.w.Context(), client.ObjectKeyFromObject(u), u)
}

// field gives the value at a JSON pointer: text as it is, anything else as JSON, and "" if absent.
func (s server) field(r ref, pointer string) (string, error) {
	u, err := s.read(r)
	if err != nil {
		return "", err
	}
	p, err := object.ParsePointer(pointer)
	value, found := p.Get(u.Object)
	if text, isText := value.(string); isText || !found {
		return text, err
	}
	return object.JSON(value), err
}

func (s server) get(r ref, pointer string) string {
	s.w.Helper()
	value, err := s.field(r, pointer)
	s.w.must(err)
	return value
}

func (s server) uid(r ref) string {
	s.w.Helper()
	return s.get(r, "/metadata/uid")
}

func (s server) check(r ref, pointer, want string) error {
	got, err := s.field(r, pointer)
	if err == nil && got != s.w.expand(want) {
		err = fmt.Errorf("%s %s: %s is %q, want %q", r.kind, r.name, pointer, got, s.w.expand(want))
	}
	return err
}

// expect checks a field now, and await waits for it.
func (s server) expect(r ref, pointer, want string) {
	s.w.Helper()
	s.w.must(s.check(r, pointer, want))
}

func (s server) await(r ref, pointer, want string) {
	s.w.Helper()
	s.w.eventually(func() error { return s.check(r, pointer, want) })
}

func (s server) checkAbsent(r ref) error {
	_, err := s.read(r)
	if err == nil {
		return fmt.Errorf("%s %s exists", r.kind, r.name)
	} else if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func (s server) expectAbsent(r ref) {
	s.w.Helper()
	s.w.must(s.checkAbsent(r))
}

func (s server) awaitAbsent(r ref) {
	s.w.Helper()
	s.w.eventually(func() error { return s.checkAbsent(r) })
}

// awaitCondition waits for a current condition with that reason, whose message holds every part. It gives the message.
func (s server) awaitCondition(r ref, kind, reason string, parts ...string) (message string) {
	s.w.Helper()
	s.w.eventually(func() error {
		u, err := s.read(r)
		if err != nil {
			return err
		}
		conditions, _, _ := unstructured.NestedSlice(u.Object, "status", "conditions")
		for _, item := range conditions {
			if c, _ := item.(map[string]any); c["type"] == kind && c["reason"] == reason && c["observedGeneration"] == u.GetGeneration() {
				message, _ = c["message"].(string)
				return s.w.contains(message, parts...)
			}
		}
		return fmt.Errorf("%s %s has no current %s condition with reason %s: %s", r.kind, r.name, kind, reason, object.JSON(conditions))
	})
	return message
}

func (w *world) contains(text string, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(text, w.expand(part)) {
			return fmt.Errorf("%q is missing from: %s", w.expand(part), text)
		}
	}
	return nil
}

// idle waits for that many more health probes, which shows that the hub has been
// alive for a while without the test having to sleep.
func (m *managed) idle(probes int) {
	m.w.Helper()
	count := func() (n int) {
		for _, request := range m.proxy.Requests() {
			if request.IsProbe() {
				n++
			}
		}
		return n
	}
	want := count() + probes
	m.w.eventually(func() error {
		if n := count(); n < want {
			return fmt.Errorf("%d probes, want %d", n, want)
		}
		return nil
	})
}

// expectWrites checks the number of persisted writes since the proxy's last Reset.
func (m *managed) expectWrites(want int) {
	m.w.Helper()
	if writes := m.proxy.Writes(); len(writes) != want {
		m.w.Fatalf("%d writes to %s, want %d: %v", len(writes), m.name, want, writes)
	}
}

// work gives the requests since the proxy's last Reset, without health probes.
func (m *managed) work() (requests []sandbox.Request) {
	for _, request := range m.proxy.Requests() {
		if !request.IsProbe() {
			requests = append(requests, request)
		}
	}
	return requests
}
