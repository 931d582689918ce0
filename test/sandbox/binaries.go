package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const (
	kubernetesVersion = "1.34"
	helmVersion       = "3.19.0"
	kyvernoVersion    = "1.17.1"
	setupEnvtest      = "sigs.k8s.io/controller-runtime/tools/setup-envtest@v0.25.3"
)

// ErrNoBinary means that a program is neither on this machine nor part of the
// installed assets. setup-envtest, for one, has no kube-controller-manager.
var ErrNoBinary = errors.New("program not found")

// Binary returns the path of a Kubernetes program such as kube-apiserver, etcd
// or kube-controller-manager. It looks in KUBEBUILDER_ASSETS, then in PATH, and
// then installs the assets once into the user's cache.
func Binary(ctx context.Context, name string) (string, error) {
	return findBinary(ctx, name, func(string) {})
}

func findBinary(ctx context.Context, name string, progress func(string)) (string, error) {
	candidates := []string{name}
	if assets := os.Getenv("KUBEBUILDER_ASSETS"); assets != "" {
		inAssets, err := filepath.Abs(filepath.Join(assets, name))
		if err != nil {
			return "", err
		}
		candidates = []string{inAssets, name}
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	dir, err := cached(ctx, "kubernetes-"+kubernetesVersion, installKubernetes, progress)
	if err != nil {
		return "", fmt.Errorf("%s is in neither KUBEBUILDER_ASSETS nor PATH, and installing it failed: %w", name, err)
	}
	path, err := exec.LookPath(filepath.Join(dir, name))
	if err != nil {
		return "", fmt.Errorf("%w: put %s in KUBEBUILDER_ASSETS or PATH; %s does not hold it", ErrNoBinary, name, dir)
	}
	return path, nil
}

// Helm returns the path of the helm 3 command, which it installs once. One in PATH may be of another major version.
func Helm(ctx context.Context) (string, error) {
	dir, err := cached(ctx, "helm-"+helmVersion, installHelm, func(string) {})
	return filepath.Join(dir, "helm"), err
}

// Kubectl returns the path of the kubectl command: one that Binary finds, or else one that it installs once.
func Kubectl(ctx context.Context) (string, error) {
	if path, err := Binary(ctx, "kubectl"); !errors.Is(err, ErrNoBinary) {
		return path, err
	}
	dir, err := cached(ctx, "kubectl-"+kubernetesVersion, func(ctx context.Context, prefix string) (string, error) {
		return fromCondaForge(ctx, prefix, "kubernetes-client="+kubernetesVersion)
	}, func(string) {})
	return filepath.Join(dir, "kubectl"), err
}

// KyvernoCommand returns the path of Kyverno's command: that in KYVERNO_CLI, or else one that it installs once. The error is ErrNoBinary on a machine without micromamba.
func KyvernoCommand(ctx context.Context) (string, error) {
	if given := os.Getenv("KYVERNO_CLI"); given != "" {
		return given, nil
	}
	dir, err := cached(ctx, "kyverno-"+kyvernoVersion, func(ctx context.Context, prefix string) (string, error) {
		if _, err := exec.LookPath("micromamba"); err != nil {
			return "", fmt.Errorf("%w: name Kyverno's command in KYVERNO_CLI", ErrNoBinary)
		}
		return fromCondaForge(ctx, prefix, "kyverno-cli="+kyvernoVersion)
	}, func(string) {})
	return filepath.Join(dir, "kyverno"), err
}

// cached returns the cache directory that holds some programs, installing
// them first if no earlier run has.
func cached(ctx context.Context, name string, install func(ctx context.Context, prefix string) (string, error), progress func(string)) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	root := filepath.Join(cache, "edict", name)
	if err := os.MkdirAll(root, 0o755); err != nil {
		return "", err
	}
	lock, err := waitForLock(ctx, filepath.Join(root, "lock"))
	if err != nil {
		return "", err
	}
	defer lock.Close()

	// The link is made last, so an interrupted install is never taken for a whole one.
	link := filepath.Join(root, "bin")
	if _, err := os.Stat(link); err == nil {
		return link, nil
	}
	prefix := filepath.Join(root, "install")
	if err := errors.Join(os.RemoveAll(link), os.RemoveAll(prefix)); err != nil {
		return "", err
	}
	progress("installing " + name + " into " + root + " (once)")
	dir, err := install(ctx, prefix)
	if err != nil {
		return "", err
	}
	return link, os.Symlink(dir, link)
}

func fromCondaForge(ctx context.Context, prefix string, packages ...string) (binDir string, err error) {
	_, err = output(ctx, "micromamba", append([]string{"create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "-c", "conda-forge"}, packages...)...)
	return filepath.Join(prefix, "bin"), err
}

func installHelm(ctx context.Context, prefix string) (binDir string, err error) {
	if _, err := exec.LookPath("micromamba"); err == nil {
		return fromCondaForge(ctx, prefix, "kubernetes-helm="+helmVersion)
	}
	_, err = output(ctx, "env", "GOBIN="+prefix, "go", "install", "helm.sh/helm/v3/cmd/helm@v"+helmVersion)
	return prefix, err
}

func installKubernetes(ctx context.Context, prefix string) (binDir string, err error) {
	if _, err := exec.LookPath("micromamba"); err == nil {
		return fromCondaForge(ctx, prefix, "kubernetes-server="+kubernetesVersion, "etcd")
	}
	dir, err := output(ctx, "go", "run", setupEnvtest, "use", kubernetesVersion+".x", "--bin-dir", prefix, "-p", "path")
	return strings.TrimSpace(dir), err
}

// output runs a short-lived command and puts what it complained of in the error.
func output(ctx context.Context, name string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, name, args...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	cmd.WaitDelay = time.Second
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, lastLines(stderr.String()))
	}
	return string(stdout), nil
}

// tryLock takes an exclusive lock that lasts until the file is closed or this process ends.
func tryLock(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func waitForLock(ctx context.Context, path string) (*os.File, error) {
	for {
		file, err := tryLock(path)
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return file, err
		}
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("waiting for another process to release %s: %w", path, ctx.Err())
		case <-time.After(100 * time.Millisecond):
		}
	}
}
