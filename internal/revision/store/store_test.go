package store

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime/schema"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/deploy/helm"
	"github.com/edict/edict/internal/download/signature"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/kube/source"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/revision"
	"github.com/edict/edict/test/sandbox"
)

var (
	server     *sandbox.Cluster
	namespaces atomic.Int32
)

func TestMain(m *testing.M) { sandbox.RunTests(m, &server) }

type fixture struct {
	*testing.T
	*Store
	proxy *sandbox.Proxy
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	proxy, err := server.NewProxy()
	must(t, err)
	t.Cleanup(proxy.Close)
	conn, err := kube.ConnectHub(t.Context(), proxy.Config)
	must(t, err)
	return &fixture{t, New(conn, fmt.Sprint("store-", namespaces.Add(1))), proxy}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// restart forgets all that is not in the cluster.
func (f *fixture) restart() { f.Store = New(f.conn, f.namespace) }

func (f *fixture) put(r *revision.Revision, previous string) string {
	f.Helper()
	stored, err := f.Prepare(f.Context(), r)
	must(f.T, err)
	must(f.T, f.Put(f.Context(), stored, previous))
	return stored.Name
}

func (f *fixture) expectContent(name string, want *revision.Revision) {
	f.Helper()
	f.restart()
	stored, err := f.Get(f.Context(), name)
	must(f.T, err)
	if diff := cmp.Diff(want.Objects, stored.Revision.Objects); diff != "" {
		f.Fatalf("(-want +got):\n%.2000s", diff)
	}
}

func (f *fixture) expectLost(name string) {
	f.Helper()
	f.restart()
	if _, err := f.Get(f.Context(), name); !errors.Is(err, ErrLost) {
		f.Fatalf("%s: got %v, want it lost", name, err)
	}
}

func (f *fixture) data(name string) string {
	f.Helper()
	secret, err := f.conn.Get(f.Context(), f.at(name))
	must(f.T, err)
	return source.Values(secret)[dataKey]
}

// policies has n objects of random text, of which the first depends on edit.
func policies(n, bytes int, edit string) *revision.Revision {
	r, random := &revision.Revision{}, rand.NewChaCha8([32]byte{})
	for i := range n {
		text := make([]byte, bytes)
		_, _ = random.Read(text)
		r.Objects = append(r.Objects, &revision.Object{
			Key: object.Key{GroupKind: object.ConfigMapKind, Name: strconv.Itoa(i)}, Version: "v1", JSON: object.JSON([]any{text, edit}), Digest: strconv.Itoa(i) + edit,
		})
		edit = ""
	}
	return r
}

func TestEveryPartComesBack(t *testing.T) {
	f := newFixture(t)
	spec := libv1.Patch{Patch: "[{op: add, path: /data/a, value: b}]", Target: &libv1.Target{Kind: "ConfigMap"}}
	want := &revision.Revision{
		Objects: []*revision.Object{{
			Key: object.Key{GroupKind: schema.GroupKind{Group: "g", Kind: "K"}, Namespace: "n", Name: "a b"}, Version: "v2", JSON: `{"a":"\t\n"}`, Digest: "d",
			Origin: revision.Origin{Kind: "Secret", Namespace: "n", Name: "s", Build: "b", Key: "k"}, Reference: "r", Tier: 3, Subresources: []string{"status"},
			Excluded: []object.Pointer{{"spec", "a/b"}}, Local: true, Force: true, SkipNamespace: true, IgnoreDrift: true, Kustomized: true, Sensitive: true, Generated: true,
		}},
		Probes: []*revision.Object{{Key: object.Key{GroupKind: object.ConfigMapKind, Name: "p"}, Version: "v1", JSON: "{}", Probe: "deny"}},
		Releases: []*revision.Release{{
			Namespace: "n", Name: "r", Digest: "d", Version: "1.0.0", Values: map[string]any{"big": int64(1 << 60)}, Sensitive: true,
			Chart: helm.Source{RepositoryURL: "https://robot:hunter2@charts.example", ChartName: "c", Password: "hunter2"}, Options: configv1.HelmOptions{Wait: true},
		}},
		KustomizeProblems: problem.List{problem.New(problem.Invalid, "broken")},
		Edits:             revision.Edits{Loaded: true, Patches: []revision.Patch{{Spec: spec}}, Exclusions: []revision.Exclusion{{Paths: []object.Pointer{{"data"}}}}},
	}
	proof := helm.Proof{Signer: signature.Signer{PublicKey: "key"}, Keyring: "\x99\xff"}
	want.Releases[0].Chart.Proof = proof
	name := f.put(want, "")
	f.expectContent(name, want)
	stored, err := f.Get(t.Context(), name)
	must(t, err)
	got, release := stored.Revision, stored.Revision.Releases[0]
	patched, err := got.Edits.Patch(map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"name": "x"}, "data": map[string]any{}})
	must(t, err)
	if diff := cmp.Diff(
		[]any{proof, want.Probes, want.Releases[0].Values, true, 1, map[string]any{"a": "b"}, []object.Pointer{{"data"}}},
		[]any{release.Chart.Proof, got.Probes, release.Values, release.Options.Wait, len(got.KustomizeProblems), patched.Body["data"], got.Edits.Excluded(patched.Body)},
	); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if text := string(format(stored.lines, nil)); strings.Contains(text, "hunter2") {
		t.Errorf("credentials are stored: %s", text)
	}

	files := map[string][]byte{"Chart.yaml": []byte("name: c")}
	must(t, f.PutChart(t.Context(), want.Releases[0], func(context.Context) (map[string][]byte, error) { return files, nil }))
	f.restart()
	must(t, f.PutChart(t.Context(), want.Releases[0], func(context.Context) (map[string][]byte, error) { return nil, errors.New("it is stored already") }))
	chart, err := f.Chart(t.Context(), release.Archive)
	if must(t, err); !reflect.DeepEqual(chart, helm.LocalChartOf(files)) {
		t.Errorf("the chart came back as %v", chart)
	}
}

func TestTheSameContentIsStoredOnceUnderAKeyedName(t *testing.T) {
	f := newFixture(t)
	name := f.put(policies(3, 10, ""), "")
	f.proxy.Reset()
	again := policies(3, 10, "")
	again.Objects[0].Origin.Line, again.Inputs = 7, "another commit"
	if f.put(again, "") != name || len(f.proxy.Requests()) > 0 {
		t.Errorf("the same content got another name, or cost requests: %v", f.proxy.Requests())
	}
	f.restart()
	if f.put(again, name); len(f.proxy.Writes()) > 0 {
		t.Errorf("a restart wrote %v", f.proxy.Writes())
	}
	f.Store = New(f.conn, f.namespace+"-other")
	if f.put(again, "") == name {
		t.Error("a name can be worked out from the content alone")
	}
}

func TestAnEditIsStoredAsADelta(t *testing.T) {
	f := newFixture(t)
	base := f.put(policies(100, 500, "a"), "")
	second := f.put(policies(100, 500, "b"), base)
	third := f.put(policies(100, 500, "c"), second)
	if whole, delta := len(f.data(base)), len(f.data(third)); delta > whole/20 {
		t.Errorf("the delta takes %d bytes, and the whole %d", delta, whole)
	}
	// Each delta is of the base, so no chain grows.
	must(t, f.remove(t.Context(), second))
	f.expectContent(third, policies(100, 500, "c"))
	must(t, f.remove(t.Context(), base))
	f.expectLost(third)
	f.put(policies(100, 500, "c"), third)
	f.expectContent(third, policies(100, 500, "c"))
}

func TestARevisionLargerThanASecret(t *testing.T) {
	f := newFixture(t)
	name := f.put(policies(10, 300<<10, ""), "")
	f.expectContent(name, policies(10, 300<<10, ""))
	must(t, f.remove(t.Context(), partName(name, 2)))
	f.expectLost(name)
	f.put(policies(10, 300<<10, ""), name)
	f.expectContent(name, policies(10, 300<<10, ""))
}

func TestOtherContentUnderANameIsNeverGiven(t *testing.T) {
	f := newFixture(t)
	name, other := f.put(policies(2, 10, "a"), ""), f.put(policies(2, 10, "b"), "")
	for _, data := range []string{"garbage", f.data(other), string(encoder().EncodeAll([]byte("base "+name+"\n0\n"), nil))} {
		must(t, f.remove(t.Context(), name))
		must(t, f.create(t.Context(), name, "revision", nil, []byte(data)))
		f.expectLost(name)
		f.put(policies(2, 10, "a"), "")
		f.expectContent(name, policies(2, 10, "a"))
	}
}

func TestCollecting(t *testing.T) {
	f := newFixture(t)
	base := f.put(policies(100, 100, "a"), "")
	root, unused, wantedAgain := f.put(policies(100, 100, "b"), base), f.put(policies(5, 300<<10, "c"), ""), f.put(policies(1, 1, "d"), "")
	now := time.Now()
	collect := func(after time.Duration) { must(t, f.Collect(t.Context(), []string{root}, now.Add(after))) }
	collect(0)
	collect(Grace - time.Minute)
	if f.data(unused) == "" {
		t.Fatal("it was deleted within the grace")
	}
	f.restart()
	f.put(policies(1, 1, "d"), "")
	collect(Grace)
	f.expectLost(unused)
	if f.data(partName(unused, 1)) != "" {
		t.Error("a part was left")
	}
	f.expectContent(root, policies(100, 100, "b"))
	f.expectContent(wantedAgain, policies(1, 1, "d"))
}

// Later versions must read this text.
func TestTheStoredFormat(t *testing.T) {
	const whole = "whole\n" + `{"object":{"apiVersion":"v1","kind":"ConfigMap","name":"0","digest":"0","source":["","","","",""]}}` + "\t" + `["",""]` + "\n"
	lines, _ := encode(policies(1, 0, ""), nil)
	if got := string(format(lines, nil)); got != whole {
		t.Errorf("got %q", got)
	}
	if got := string(format(lines, &Stored{Name: "b", lines: lines})); got != "base b\n0\n" {
		t.Errorf("got %q", got)
	}
	if got := nameOf([]byte("key"), lines); got != "revision-96e8f41c249ca30da196b71f" {
		t.Errorf("got %q", got)
	}
}
