package sandbox

import (
	"context"
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const hubStopTimeout = 45 * time.Second

// BuildEdict compiles the edict binary into dir and returns its path. If
// EDICT_BINARY is set, it returns that instead.
func BuildEdict(ctx context.Context, dir string) (string, error) {
	if prebuilt := os.Getenv("EDICT_BINARY"); prebuilt != "" {
		path, err := exec.LookPath(prebuilt)
		if err != nil {
			return "", fmt.Errorf("EDICT_BINARY: %w", err)
		}
		return filepath.Abs(path)
	}
	path, err := filepath.Abs(filepath.Join(dir, "edict"))
	if err != nil {
		return "", err
	}
	_, err = output(ctx, "go", "build", "-o", path, "github.com/edict/edict/cmd/edict")
	return path, err
}

// InstallCRDs applies the output of `edict crds` to the management cluster.
func (f *Fleet) InstallCRDs(ctx context.Context, binary string) error {
	crds, err := output(ctx, binary, "crds")
	if err != nil {
		return err
	}
	return f.Hub.Apply(ctx, crds)
}

// Register creates or updates a SveltosCluster, its namespace, and the Secret
// "<name>-sveltos-kubeconfig" with the key "kubeconfig".
func (f *Fleet) Register(ctx context.Context, namespace, name string, kubeconfig []byte, labels map[string]string) error {
	secret := newObject("v1", "Secret", namespace, name+"-sveltos-kubeconfig")
	secret.Object["data"] = map[string]any{"kubeconfig": base64.StdEncoding.EncodeToString(kubeconfig)}
	cluster := newObject("lib.projectsveltos.io/v1beta1", "SveltosCluster", namespace, name)
	cluster.SetLabels(labels)
	cluster.Object["spec"] = map[string]any{}
	return f.Hub.applyObjects(ctx, newObject("v1", "Namespace", "", namespace), secret, cluster)
}

func newObject(apiVersion, kind, namespace, name string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetAPIVersion(apiVersion)
	object.SetKind(kind)
	object.SetNamespace(namespace)
	object.SetName(name)
	return object
}

// Hub is a running `edict hub`.
type Hub struct {
	process *process
	killed  atomic.Bool
}

// StartHub runs `edict hub` against the management cluster, with metrics and
// probes off unless args turn them on. It does not wait for the hub to be
// ready. The hub runs until it or the fleet is stopped.
func (f *Fleet) StartHub(ctx context.Context, binary string, args ...string) (*Hub, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	defaults := []string{"hub", "--kubeconfig", f.Hub.KubeconfigPath, "--metrics-bind-address=0", "--health-probe-bind-address=0"}
	return f.StartCommand(exec.Command(binary, append(defaults, args...)...))
}

// StartCommand runs any hub, with exactly the arguments and environment of cmd, until it or the fleet is stopped.
func (f *Fleet) StartCommand(cmd *exec.Cmd) (*Hub, error) {
	log, err := os.CreateTemp(f.Dir, "edict-*.log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	process, err := startProcess(cmd, log.Name())
	if err != nil {
		return nil, err
	}
	hub := &Hub{process: process}
	f.cleanups.add(hub.Kill)
	return hub, nil
}

// Stop sends SIGTERM and waits. It returns an error, with the end of the log,
// if the hub had crashed, exits with a failure or does not exit. After Kill it returns nil.
func (h *Hub) Stop() error {
	_ = h.process.cmd.Process.Signal(syscall.SIGTERM) // if it has ended, exitErr says how
	select {
	case <-h.process.exited:
	case <-time.After(hubStopTimeout):
		h.Kill()
		return h.process.failure(fmt.Errorf("still running %s after SIGTERM", hubStopTimeout))
	}
	// One that has logged nothing may not have had the time to catch the signal.
	if err := h.process.exitErr; err != nil && !h.killed.Load() && h.Log() != "" {
		return h.process.failure(err)
	}
	return nil
}

// Kill ends the hub with SIGKILL, as a crash would, and waits for it.
func (h *Hub) Kill() {
	h.killed.Store(true)
	h.process.kill()
}

// Killed tells whether Kill has been called.
func (h *Hub) Killed() bool { return h.killed.Load() }

// Done is closed when the hub has ended, for whatever reason.
func (h *Hub) Done() <-chan struct{} { return h.process.exited }

// Log returns all that this hub has written so far.
func (h *Hub) Log() string { return h.process.log() }

// LogPath is the file behind Log.
func (h *Hub) LogPath() string { return h.process.logPath }

// PID is the hub's process ID.
func (h *Hub) PID() int { return h.process.cmd.Process.Pid }
