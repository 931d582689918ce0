package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/test/chartrepo"
)

// upstreamPolicies stores the shared kyverno.io policies in one source for each folder, and counts them.
func (w *world) upstreamPolicies(folders ...string) (n int) {
	w.Helper()
	shared(w.T, "kyverno/LICENSE")
	for _, folder := range folders {
		files, err := filepath.Glob(filepath.Join(sharedDir, "kyverno", "policies", folder, "*.yaml"))
		w.must(err)
		var pairs []string
		for _, file := range files {
			pairs = append(pairs, filepath.Base(file), shared(w.T, filepath.Join("kyverno", "policies", folder, filepath.Base(file))))
		}
		w.source(folder, "", pairs...)
		n += len(files)
	}
	return n
}

// TestKyvernoLifecycle runs on every managed cluster of the fleet, and so is not
// parallel. CLUSTERS, KYVERNO_CHART and KYVERNO_OLD_CHART make it the real thing.
func TestKyvernoLifecycle(t *testing.T) {
	w := newWorld(t)
	policies := w.upstreamPolicies("best-practices", "pod-security")
	repository := w.charts()
	kyverno, err := repository.PublishKyverno(t.Context())
	w.must(err)
	versions := []string{chartrepo.OldKyvernoVersion, kyverno.Version}
	if location := os.Getenv("KYVERNO_OLD_CHART"); location != "" {
		old, err := repository.PublishFrom(t.Context(), location, "")
		w.must(err)
		versions[0] = old.Version
	} else if kyverno.Real {
		versions = versions[1:]
	}
	var clusters []*managed
	for i := range suite.fleet.Clusters {
		clusters = append(clusters, w.register(fmt.Sprint("c", i), i))
	}
	first := clusters[0]
	w.must(first.StartControllerManager(t.Context(), "clusterrole-aggregation"))

	policy, engine := ref{"kyverno.io/v1", "ClusterPolicy", "", "disallow-latest-tag"}, deploymentRef("kyverno-admission-controller")
	var (
		p   profile
		uid string
	)
	for i, version := range versions {
		started := time.Now()
		p = w.profile("p", withDrift+refs("best-practices", "pod-security")+"helmCharts:\n"+chart(repository.URL, "kyverno", version, "options: {wait: true}"))
		// No engine runs here.
		p.await(edictv1.ReasonUnconfirmed)
		for _, c := range clusters {
			w.hub.awaitCondition(p.summary(c), edictv1.ConditionReady, edictv1.ReasonUnconfirmed, fmt.Sprint(policies, " unconfirmed"))
		}
		t.Logf("%s and %d policies on %d clusters: %s", version, policies, len(clusters), time.Since(started).Round(time.Millisecond))
		for _, c := range clusters {
			c.expect(releaseRecord("kyverno", i+1), "/metadata/labels/status", "deployed")
			c.expect(engine, "/metadata/labels/app.kubernetes.io~1version", version)
		}
		if i == 0 {
			uid = first.uid(policy)
		}
		first.expect(policy, "/metadata/uid", uid)
		if n := repository.Downloads("kyverno", version); n != 1 {
			t.Errorf("%d downloads of %s, want 1", n, version)
		}
	}

	role := ref{"rbac.authorization.k8s.io/v1", "ClusterRole", "", "kyverno:admission-controller"}
	w.eventually(func() error { return first.checkChanged(role, "/rules/0", "") })
	for _, c := range clusters {
		c.proxy.Reset()
	}
	first.idle(4)
	for _, c := range clusters {
		c.expectWrites(0)
	}
	if drifts := w.drifts(); len(drifts) > 0 {
		t.Errorf("false drift: %+v", drifts)
	}
	if status := w.hub.get(p.summary(first), "/status"); len(status) > 64<<10 || strings.Contains(status, "openAPIV3Schema") {
		t.Errorf("the status holds %d bytes", len(status))
	}

	first.patch(policy, "spec: {validationFailureActionOverrides: [{action: Audit, namespaces: [prod]}]}")
	w.awaitDrift(1)
	first.patch(engine, "[{op: add, path: "+container+"/command, value: ['true']}]")
	w.awaitDrift(2)
	first.expect(policy, "/spec/validationFailureActionOverrides", "")
	first.expect(engine, container+"/command", "")

	started := time.Now()
	p.remove()
	t.Logf("withdrawal: %s", time.Since(started).Round(time.Millisecond))
	for _, c := range clusters {
		c.expectAbsent(engine)
		c.awaitAbsent(ref{"apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "clusterpolicies.kyverno.io"})
	}
	// The real chart marks its ConfigMap to be kept, and the hub says that it obeyed.
	w.expectNoFailureShown(p, `msg="left behind" .*ConfigMap \S+/kyverno was left in place, as it has helm.sh/resource-policy: keep`)
}
