package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/edict/edict/api"
	configv1 "github.com/edict/edict/api/config/v1beta1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/onboard"
	"github.com/edict/edict/internal/pull"
	"github.com/edict/edict/test/sandbox"
)

const (
	namespace        = "fleet"
	objectsPerSource = 100
	shardKey         = "second"
)

// hub drives Edict or a peer, through Sveltos's API alone.
type hub struct {
	*trial
	// processes has the main hub first.
	processes []*sandbox.Hub
	summaries *summaries
	mode      string
	// spent is the CPU time of its earlier processes.
	spent time.Duration
}

func startHub(ctx context.Context, t *trial) (h *hub, err error) {
	h = &hub{trial: t, mode: "Continuous"}
	management := t.fleet.Hub
	err = errors.Join(api.AddToScheme(management.Client.Scheme()), management.Apply(ctx,
		"{apiVersion: v1, kind: Namespace, metadata: {name: projectsveltos}}\n---\n{apiVersion: v1, kind: Namespace, metadata: {name: "+namespace+"}}"))
	if err = errors.Join(err, h.installManifests(ctx)); err != nil {
		return h, err
	}
	if err := atOnce(ctx, t.targets, func(ctx context.Context, target target) error {
		if t.pull {
			return h.registerPull(ctx, target)
		}
		kubeconfig, err := os.ReadFile(target.kubeconfig)
		return errors.Join(err, h.register(ctx, target.name, kubeconfig))
	}); err != nil {
		return h, err
	}
	// Registrations that share an API server belong in one shard.
	for i := 0; t.sharded && i < len(t.targets); i += t.servers {
		if err := management.Client.Patch(ctx, &libv1.SveltosCluster{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: t.targets[i].name}},
			client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"annotations":{"sharding.projectsveltos.io/key":"`+shardKey+`"}}}`))); err != nil {
			return h, err
		}
	}
	if h.summaries, err = watchSummaries(ctx, management.Config); err != nil {
		return h, err
	}
	return h, h.restart()
}

func (h *hub) installManifests(ctx context.Context) error {
	if h.who == edictName {
		return h.fleet.InstallCRDs(ctx, h.edict)
	}
	files, _ := filepath.Glob(filepath.Join(h.peerCRDs, "*.yaml"))
	if len(files) == 0 {
		return fmt.Errorf("--peer-manifests: %s holds no *.yaml", h.peerCRDs)
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err = errors.Join(err, h.fleet.Hub.Apply(ctx, string(text))); err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
	}
	return nil
}

func (h *hub) restart() error {
	h.spent = h.usage().cpu
	for _, process := range h.processes {
		process.Kill()
	}
	args := append([]string{"hub", "--metrics-bind-address=0", "--health-probe-bind-address=0"}, strings.Fields(h.edictArgs)...)
	if h.sharded {
		args = append(args, "--leader-elect")
	}
	commands := []*exec.Cmd{exec.Command(h.edict, args...)}
	if h.who == peerName {
		commands[0] = exec.Command(h.peer, strings.Fields(h.peerArgs)...)
	} else if h.sharded {
		commands = append(commands, exec.Command(h.edict, append(args, "--shard-key="+shardKey)...))
	}
	h.processes = nil
	for _, cmd := range commands {
		cmd.Env = append(os.Environ(), "KUBECONFIG="+h.kubeconfigOf(h.fleet.Hub))
		process, err := h.fleet.StartCommand(cmd)
		if err != nil {
			return err
		}
		h.processes = append(h.processes, process)
		go func() {
			if <-process.Done(); !process.Killed() {
				h.abort(errors.New("the hub has exited"))
			}
		}()
	}
	return nil
}

// registerPull starts the cluster's agent, as the contender, so that its requests count.
func (h *hub) registerPull(ctx context.Context, t target) error {
	name, management := types.NamespacedName{Namespace: namespace, Name: t.name}, h.fleet.Hub
	objects, err := onboard.RegisterPull(ctx, management.Client, onboard.PullRequest{
		Name: name, Image: "example.com/edict", Labels: map[string]string{"bench": "yes"}, HubURL: management.Config.Host, HubCA: string(management.Config.CAData),
	})
	for _, o := range objects {
		err = errors.Join(err, t.server.Client.Create(ctx, o))
	}
	if err == nil {
		_, err = h.fleet.StartCommand(exec.Command(h.edict, "agent", "--pull", "--namespace="+pull.HomeOf(name), "--kubeconfig="+t.kubeconfig))
	}
	return err
}

func (h *hub) register(ctx context.Context, name string, kubeconfig []byte) error {
	if err := h.fleet.Register(ctx, namespace, name, kubeconfig, map[string]string{"bench": "yes"}); err != nil || h.who == edictName {
		return err
	}
	// In Sveltos, another program does this.
	return h.fleet.Hub.Client.Status().Patch(ctx, &libv1.SveltosCluster{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}},
		client.RawPatch(types.MergePatchType, []byte(`{"status":{"ready":true,"connectionStatus":"Healthy","version":"v1.34.0"}}`)))
}

func source(w workload, first int) *corev1.ConfigMap {
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: w.objectName(first), Annotations: map[string]string{"projectsveltos.io/template": "true"}},
		Data:       map[string]string{"objects.yaml": w.manifests(first, first+objectsPerSource, "{{ .Cluster.metadata.name }}")},
	}
}

func (h *hub) deploy(ctx context.Context, w workload) error {
	for first := 0; first < w.objects; first += objectsPerSource {
		if err := h.fleet.Hub.Client.Create(ctx, source(w, first)); err != nil {
			return err
		}
	}
	if err := h.applyProfile(ctx, w); err != nil {
		return err
	}
	return h.summaries.await(ctx, w, len(h.targets), nil)
}

func (h *hub) edit(ctx context.Context, w workload) error {
	before := h.summaries.hashes(w)
	if err := h.fleet.Hub.Client.Update(ctx, source(w, 0)); err != nil {
		return err
	}
	return h.summaries.await(ctx, w, len(h.targets), before)
}

func (h *hub) applyProfile(ctx context.Context, w workload) error {
	profile := fmt.Sprintf(`apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata: {name: %s}
spec:
  clusterSelector: {matchLabels: {bench: "yes"}}
  syncMode: %s
  policyRefs:
`, w.name, h.mode)
	for first := 0; first < w.objects; first += objectsPerSource {
		profile += fmt.Sprintf("  - {kind: ConfigMap, namespace: %s, name: %s}\n", namespace, w.objectName(first))
	}
	if w.chart {
		profile += fmt.Sprintf("  helmCharts:\n  - {repositoryURL: %q, repositoryName: kyverno, chartName: kyverno/kyverno, chartVersion: %q, releaseName: kyverno, releaseNamespace: kyverno}\n",
			h.charts.URL, h.charts.Version)
	}
	return h.fleet.Hub.Apply(ctx, profile)
}

// awaitProfile waits until the present generation is in place. No engine runs here to confirm its policies.
func (h *hub) awaitProfile(ctx context.Context, w workload) error {
	return sandbox.Eventually(ctx, func() error {
		var profile configv1.ClusterProfile
		if err := h.fleet.Hub.Client.Get(ctx, client.ObjectKey{Name: w.name}, &profile); err != nil {
			return err
		}
		for _, c := range profile.Status.Conditions {
			if c.Type == "Ready" && (c.Status == metav1.ConditionTrue || c.Reason == "Unconfirmed") && c.ObservedGeneration == profile.Generation {
				return nil
			}
		}
		return fmt.Errorf("the profile is not ready: %v", profile.Status.Conditions)
	})
}
