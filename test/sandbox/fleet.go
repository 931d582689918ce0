package sandbox

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
)

// etcdSocket is a Unix socket, so etcd needs no port. etcd insists on the
// host:port form and takes it as a file name in its working directory.
const etcdSocket = "etcd.sock:0"

// Options says what fleet to start.
type Options struct {
	// Clusters is the number of managed clusters; 0 gives just the management cluster.
	Clusters int
	// Progress, if set, gets a line for each thing that has started. Calls never overlap.
	Progress func(string)
	// AuditedUser, if set, has that user's requests logged, for NewAuditEvents.
	AuditedUser string
	// Profiling has the API servers serve /debug/pprof.
	Profiling bool
}

// Fleet is a management cluster and its managed clusters.
type Fleet struct {
	// Hub is the management cluster, named "hub".
	Hub *Cluster
	// Clusters are the managed clusters, named "cluster-1", "cluster-2" and so on.
	Clusters []*Cluster
	// Dir holds kubeconfigs and logs. Stop removes it.
	Dir string

	auditedUser string
	cleanups    cleanups
	profiling   bool
}

// Start returns once every API server is ready and simulated. ctx bounds only
// the start: the fleet runs until Stop.
func Start(ctx context.Context, opts Options) (*Fleet, error) {
	if opts.Clusters < 0 {
		return nil, fmt.Errorf("sandbox: cannot start %d clusters; ask for 0 or more", opts.Clusters)
	}
	var reporting sync.Mutex
	progress := func(line string) {
		reporting.Lock()
		defer reporting.Unlock()
		if opts.Progress != nil {
			opts.Progress(line)
		}
	}
	f := &Fleet{auditedUser: opts.AuditedUser, profiling: opts.Profiling}
	if err := f.start(ctx, opts.Clusters, progress); err != nil {
		f.Stop()
		return nil, fmt.Errorf("sandbox: %w", err)
	}
	return f, nil
}

// Stop ends every process and proxy of the fleet and removes its files.
func (f *Fleet) Stop() { f.cleanups.run() }

func (f *Fleet) start(ctx context.Context, managed int, progress func(string)) error {
	apiserver, err := findBinary(ctx, "kube-apiserver", progress)
	if err != nil {
		return err
	}
	etcd, err := findBinary(ctx, "etcd", progress)
	if err != nil {
		return err
	}
	dir, err := newScratch(os.TempDir())
	if err != nil {
		return err
	}
	f.cleanups.add(dir.remove)
	f.Dir = dir.path
	if err := f.startEtcd(ctx, etcd); err != nil {
		return err
	}

	if f.Hub, err = newCluster(f, "hub", apiserver); err != nil {
		return err
	}
	for i := range managed {
		cluster, err := newCluster(f, fmt.Sprintf("cluster-%d", i+1), apiserver)
		if err != nil {
			return err
		}
		f.Clusters = append(f.Clusters, cluster)
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, cluster := range append([]*Cluster{f.Hub}, f.Clusters...) {
		group.Go(func() error {
			if err := cluster.Restart(ctx); err != nil {
				return err
			}
			progress(cluster.Name + " is ready at " + cluster.Config.Host)
			return nil
		})
	}
	return group.Wait()
}

func (f *Fleet) startEtcd(ctx context.Context, binary string) error {
	data, err := newScratch(fastStorage())
	if err != nil {
		return err
	}
	f.cleanups.add(data.remove)
	const clientURL, peerURL = "unix://" + etcdSocket, "unix://etcd-peer.sock:0"
	cmd := exec.Command(binary,
		"--data-dir="+filepath.Join(data.path, "etcd"),
		"--listen-client-urls="+clientURL, "--advertise-client-urls="+clientURL,
		"--listen-peer-urls="+peerURL, "--initial-advertise-peer-urls="+peerURL,
		"--initial-cluster=default="+peerURL,
		"--enable-grpc-gateway=false", "--unsafe-no-fsync",
		// A lone member still waits out an election before it serves.
		"--heartbeat-interval=20", "--election-timeout=200",
	)
	cmd.Dir = f.Dir
	etcd, err := startProcess(cmd, filepath.Join(f.Dir, "etcd.log"))
	if err != nil {
		return err
	}
	f.cleanups.add(etcd.kill)
	return etcd.waitUntil(ctx, func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "unix", filepath.Join(f.Dir, etcdSocket))
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

// cleanups runs each function once, the last one added first.
type cleanups struct {
	mu    sync.Mutex
	funcs []func()
}

func (c *cleanups) add(cleanup func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.funcs = append(c.funcs, cleanup)
}

func (c *cleanups) run() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, cleanup := range slices.Backward(c.funcs) {
		cleanup()
	}
	c.funcs = nil
}

// RunTests is the TestMain of a package whose tests share one API server, which it stores in server.
func RunTests(m interface{ Run() int }, server **Cluster) {
	fleet, err := Start(context.Background(), Options{})
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer fleet.Stop()
	*server = fleet.Hub
	m.Run()
}
