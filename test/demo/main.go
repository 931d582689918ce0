package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// step is one thing that the demo does and then checks.
type step struct {
	title   string
	run     func(*demo, context.Context) error
	timeout time.Duration
}

func steps() []step {
	const check, download = 3 * time.Minute, 20 * time.Minute
	return []step{
		{"Start the sandbox", (*demo).startSandbox, download},
		{"Start the hub", (*demo).startHub, download},
		{"Register the clusters", (*demo).registerClusters, check},
		{"Apply examples/fleet, which selects clusters by label", (*demo).applyExample, check},
		{"Install the charts", (*demo).checkCharts, 3 * check},
		{"Render the policies for dev and for prod", (*demo).checkPolicies, check},
		{"Refuse a bad Deployment in prod", (*demo).checkRefusal, check},
		{"See which workloads a change would break", (*demo).checkImpact, download},
		{"Preview a change with DryRun", (*demo).checkDryRun, 3 * check},
		{"Route alerts to a webhook", (*demo).routeAlerts, check},
		{"Put back a hand edit", (*demo).checkDrift, check},
		{"Receive the alert", (*demo).checkAlert, check},
		{"Stop a bad policy at the first cluster", (*demo).checkStop, check},
		{"See what a bad policy refuses", (*demo).checkDenials, check},
		{"Roll it back, and read the history", (*demo).checkRollback, check},
		{"Label a cluster by what it runs, and let a policy follow", (*demo).checkClassifier, check},
	}
}

type options struct {
	clusters int
	keep     bool
	edict    string
	// kubeconfig is where to write one for all clusters, while the sandbox is kept.
	kubeconfig string
}

func main() {
	var opts options
	flag.IntVar(&opts.clusters, "clusters", 3, "number of managed clusters, at least 2")
	flag.BoolVar(&opts.keep, "keep", false, "keep the sandbox up afterwards, until Ctrl-C")
	flag.StringVar(&opts.edict, "edict", "", "path of the edict binary (default: build it)")
	flag.StringVar(&opts.kubeconfig, "kubeconfig-out", "bin/sandbox.kubeconfig", "with --keep, where to write a kubeconfig that has a context for each cluster")
	flag.Parse()

	// Caught, so that `make demo | head` still cleans up. It ends nothing, as a broken socket raises it too.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, opts, flag.Args())
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, opts options, args []string) (err error) {
	if len(args) > 0 {
		return fmt.Errorf("unexpected argument %q; see --help", args[0])
	}
	if opts.clusters < 2 {
		return fmt.Errorf("--clusters is %d; the demo needs at least 2, one for dev and one for prod", opts.clusters)
	}
	d := &demo{options: opts, out: newPrinter(os.Stdout)}
	if d.example, err = buildExample(exampleDir); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.stop()) }()

	all, started := steps(), time.Now()
	for i, s := range all {
		d.out.heading("[%d/%d] %s", i+1, len(all), s.title)
		if err = d.runStep(ctx, s); err != nil {
			break
		}
	}
	switch {
	case ctx.Err() != nil:
		return errors.New("interrupted")
	case err != nil:
		d.showFailure(err)
		err = errors.New("a step failed")
	default:
		d.out.heading("All %d steps passed in %s", len(all), time.Since(started).Round(time.Second))
	}
	if opts.keep && d.hub != nil {
		err = errors.Join(err, d.hold(ctx))
	}
	return err
}
