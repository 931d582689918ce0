package e2e

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/edict/edict/test/chartrepo"
)

// TestImpactOfFiveChangedPolicies is a measurement. CLUSTERS and WORKLOADS give its size.
func TestImpactOfFiveChangedPolicies(t *testing.T) {
	workloads, _ := strconv.Atoi(os.Getenv("WORKLOADS"))
	if workloads == 0 {
		t.Skip("it measures, and runs only with WORKLOADS set")
	}
	w := newWorld(t)
	command, repository := w.kyvernoCommand(), w.charts()
	w.must(repository.PublishStandIn("kyverno", chartrepo.KyvernoVersion))
	var made errgroup.Group
	for i := range suite.fleet.Clusters {
		c := w.register(fmt.Sprint("c", i), i)
		c.apply(namespace("shop") + namespace("tools"))
		// No workload has a twin in any cluster, by name or by image.
		manifests := variedWorkloads(uint64(i), workloads)
		made.Go(func() error { return c.Apply(t.Context(), strings.ReplaceAll(manifests, "kube-system", "shop")) })
	}
	w.must(made.Wait())
	w.source("s", "", "a", cm("anchor", "1"))
	p := w.profile("p", refs("s")+"helmCharts:\n"+chart(repository.URL, "kyverno", chartrepo.KyvernoVersion, ""))
	p.ready()
	for _, c := range []struct{ folder, policies string }{
		{"best-practices", "disallow-latest-tag require-labels require-probes require-ro-rootfs require-drop-all"},
		{"best-practices-vpol", "disallow-cri-sock-mount require-pod-requests-limits require-probes require-ro-rootfs require-drop-all"},
		{"best-practices-vpol", "disallow-latest-tag require-labels require-probes require-ro-rootfs require-drop-all"},
	} {
		t.Run(c.folder+" "+c.policies[:12], func(t *testing.T) {
			var audited string
			for name := range strings.FieldsSeq(c.policies) {
				audited += "---\n" + shared(t, filepath.Join("kyverno", "policies", c.folder, name+".yaml")) + "\n"
			}
			w.source("s", "", "a", cm("anchor", "1"))
			p.ready()
			plan := exec.CommandContext(t.Context(), suite.binary, "plan", "--impact", "--kyverno-command", command, "--kubeconfig", suite.fleet.Hub.KubeconfigPath, "-n", w.ns, "-f", "-")
			var printed bytes.Buffer
			plan.Stdin, plan.Stdout = strings.NewReader(w.expand(sourceFile("s", "", cm("anchor", "1"), enforced(audited)))), &printed
			started := time.Now()
			w.must(plan.Start())
			peak := peakOfProcess(t.Context(), plan.Process.Pid, 200*time.Millisecond, func() { _ = plan.Wait() })
			_, summary, found := strings.Cut(printed.String(), "\nImpact: ")
			if !found || plan.ProcessState.ExitCode() != 3 {
				t.Fatalf("%s: %.3000s", plan.ProcessState, &printed)
			}
			t.Logf("%s, %.0f MiB with its commands: %s", time.Since(started).Round(time.Second), peak, summary)
		})
	}
}
