package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Cluster is one kube-apiserver with its own certificate authority and its own
// prefix in the fleet's etcd.
type Cluster struct {
	Name string
	// Config is an administrator's, with no rate limit and no warnings. Copy it before changing it.
	Config *rest.Config
	// Client knows the built-in kinds and CRDs. Its Scheme is its own, so more may be added.
	Client client.WithWatch
	// KubeconfigPath is a file that holds Kubeconfig().
	KubeconfigPath string

	fleet      *Fleet
	apiserver  string
	port       *port
	ca         *keyPair
	kubeconfig []byte
	running    cleanups
	restarting sync.Mutex
	// auditOffset is how much of the audit log has been read.
	auditOffset int64
	pid         int
}

// PID is that of the API server.
func (c *Cluster) PID() int { return c.pid }

func newCluster(fleet *Fleet, name, apiserver string) (*Cluster, error) {
	port, err := reservePort()
	if err != nil {
		return nil, err
	}
	c := &Cluster{Name: name, fleet: fleet, apiserver: apiserver, port: port}
	fleet.cleanups.add(port.release)
	fleet.cleanups.add(c.Stop)

	if c.ca, err = newAuthority(name); err != nil {
		return nil, err
	}
	server, err := c.ca.issueServer()
	if err != nil {
		return nil, err
	}
	admin, err := c.accessFor("admin", "system:masters")
	if err != nil {
		return nil, err
	}
	c.Config, c.kubeconfig, c.KubeconfigPath = admin.config, admin.kubeconfig, c.file("kubeconfig")

	scheme := runtime.NewScheme()
	if err := errors.Join(
		os.WriteFile(c.KubeconfigPath, c.kubeconfig, 0o600),
		os.WriteFile(c.file("ca.crt"), c.ca.certPEM, 0o600),
		os.WriteFile(c.file("crt"), server.certPEM, 0o600),
		os.WriteFile(c.file("key"), server.keyPEM, 0o600),
		clientgoscheme.AddToScheme(scheme),
		apiextensionsv1.AddToScheme(scheme),
	); err != nil {
		return nil, err
	}
	c.Client, err = client.NewWithWatch(c.Config, client.Options{Scheme: scheme})
	return c, err
}

func (c *Cluster) file(suffix string) string {
	return filepath.Join(c.fleet.Dir, c.Name+"."+suffix)
}

// Kubeconfig returns a self-contained kubeconfig for the administrator.
func (c *Cluster) Kubeconfig() []byte { return slices.Clone(c.kubeconfig) }

// KubeconfigFor returns a self-contained kubeconfig for a user who may do only
// what RBAC grants to that name and those groups.
func (c *Cluster) KubeconfigFor(user string, groups ...string) ([]byte, error) {
	access, err := c.accessFor(user, groups...)
	return access.kubeconfig, err
}

func (c *Cluster) accessFor(user string, groups ...string) (access, error) {
	pair, err := c.ca.issueUser(user, groups)
	if err != nil {
		return access{}, err
	}
	return newAccess(c.Name, "https://127.0.0.1:"+strconv.Itoa(c.port.number), c.ca,
		&clientcmdapi.AuthInfo{ClientCertificateData: pair.certPEM, ClientKeyData: pair.keyPEM})
}

// Stop kills the API server, as an outage would, along with its simulator and
// controller manager. The data and the port stay for Restart.
func (c *Cluster) Stop() { c.running.run() }

// Restart stops the API server if it runs, and starts it on the same port and
// data. extraArgs follow the usual flags and last until the next Restart.
func (c *Cluster) Restart(ctx context.Context, extraArgs ...string) error {
	c.restarting.Lock()
	defer c.restarting.Unlock()
	c.Stop()
	if err := c.start(ctx, extraArgs); err != nil {
		c.Stop()
		return fmt.Errorf("starting %s: %w", c.Name, err)
	}
	return nil
}

func (c *Cluster) start(ctx context.Context, extraArgs []string) error {
	clientset, err := kubernetes.NewForConfig(c.Config)
	if err != nil {
		return err
	}
	auditArgs, err := c.auditArgs()
	if err != nil {
		return err
	}
	cmd := exec.Command(c.apiserver, slices.Concat(c.apiserverArgs(), auditArgs, extraArgs)...)
	cmd.Dir = c.fleet.Dir
	server, err := startProcess(cmd, c.file("log"))
	if err != nil {
		return err
	}
	c.running.add(server.kill)
	c.pid = server.cmd.Process.Pid
	err = server.waitUntil(ctx, func(ctx context.Context) error {
		return clientset.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error()
	})
	if err != nil {
		return err
	}

	simulating, stopSimulating := context.WithCancel(context.WithoutCancel(ctx))
	simulated := make(chan error, 1)
	go func() { simulated <- c.Simulate(simulating) }()
	c.running.add(func() { stopSimulating(); <-simulated })

	// The system namespaces may follow readiness, and their accounts show that the simulator is at work.
	return server.waitUntil(ctx, func(ctx context.Context) error {
		for _, namespace := range []string{metav1.NamespaceSystem, metav1.NamespaceDefault} {
			if _, err := clientset.CoreV1().ServiceAccounts(namespace).Get(ctx, "default", metav1.GetOptions{}); err != nil {
				return err
			}
		}
		return nil
	})
}

func (c *Cluster) apiserverArgs() []string {
	return []string{
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1",
		"--secure-port=" + strconv.Itoa(c.port.number), "--permit-port-sharing",
		"--etcd-servers=unix://" + filepath.Join(c.fleet.Dir, etcdSocket), "--etcd-prefix=/" + c.Name,
		"--tls-cert-file=" + c.file("crt"), "--tls-private-key-file=" + c.file("key"),
		"--client-ca-file=" + c.file("ca.crt"), "--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + c.file("key"), "--service-account-signing-key-file=" + c.file("key"),
		"--service-cluster-ip-range=10.96.0.0/16", "--allow-privileged",
		"--endpoint-reconciler-type=none", "--enable-priority-and-fairness=false", "--profiling=" + strconv.FormatBool(c.fleet.profiling),
		// A webhook's Service has no endpoints, so calls to it fail at once and never leave loopback.
		"--enable-aggregator-routing",
		// No controller would remove the finalizers that this plugin adds.
		"--disable-admission-plugins=StorageObjectInUseProtection",
	}
}

// StartControllerManager runs the named controllers of the real
// kube-controller-manager, such as "clusterrole-aggregation", until ctx ends or
// the cluster stops. It listens on no port, so wait for the effect you need.
// The error wraps ErrNoBinary where the program is not to be had.
func (c *Cluster) StartControllerManager(ctx context.Context, controllers ...string) error {
	if len(controllers) == 0 {
		return errors.New("name at least one controller: the workload controllers would fight the simulator")
	}
	binary, err := Binary(ctx, "kube-controller-manager")
	if err != nil {
		return err
	}
	log, err := os.CreateTemp(c.fleet.Dir, c.Name+".controller-manager-*.log")
	if err != nil {
		return err
	}
	defer log.Close()
	manager, err := startProcess(exec.Command(binary,
		"--kubeconfig="+c.KubeconfigPath, "--controllers="+strings.Join(controllers, ","),
		"--secure-port=0", "--leader-elect=false", "--kube-api-qps=500", "--kube-api-burst=500",
		"--root-ca-file="+c.file("ca.crt"), "--service-account-private-key-file="+c.file("key"),
	), log.Name())
	if err != nil {
		return err
	}
	c.running.add(manager.kill)
	context.AfterFunc(ctx, manager.kill)
	return manager.waitUntil(ctx, func(context.Context) error {
		// It logs its version once it has accepted its flags.
		if !strings.Contains(manager.log(), `"Starting" version=`) {
			return errors.New("it has not logged its start")
		}
		return nil
	})
}
