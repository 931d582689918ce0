// Bench measures Edict on the sandbox's API servers, beside kubectl and helm, a
// bare client, and any hub that speaks Sveltos's API. See docs/performance.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
)

type options struct {
	edict, edictArgs         string
	peer, peerArgs, peerCRDs string
	only, contenders         string
	runs, peerRuns, edits    int
	explain, profiling       bool
	idle, timeout            time.Duration
}

func main() {
	var opts options
	flag.StringVar(&opts.edict, "edict", "bin/edict", "path of the edict binary")
	flag.StringVar(&opts.edictArgs, "edict-args", "", "more arguments for `edict hub`")
	flag.StringVar(&opts.peer, "peer", "", "path of another hub, which is run with KUBECONFIG set")
	flag.StringVar(&opts.peerArgs, "peer-args", "", "its arguments")
	flag.StringVar(&opts.peerCRDs, "peer-manifests", "", "a directory of YAML files that it needs on the management cluster, such as its CRDs")
	flag.StringVar(&opts.only, "only", "policies,chart,link,webhook,pull,profiles,registrations,shards,hanging,clutter", "scenarios to run; there are also 10x-policies and 10x-registrations")
	flag.StringVar(&opts.contenders, "contenders", "edict,baseline,floor,peer", "who takes part")
	flag.IntVar(&opts.runs, "runs", 3, "runs of each scenario, each on a new fleet")
	flag.IntVar(&opts.peerRuns, "peer-runs", 1, "the most runs that the peer takes part in, as each can take minutes")
	flag.IntVar(&opts.edits, "edits", 5, "edits in each run")
	flag.DurationVar(&opts.idle, "idle", time.Minute, "how long an idle hub is observed")
	flag.DurationVar(&opts.timeout, "timeout", 15*time.Minute, "limit for one run")
	flag.BoolVar(&opts.explain, "explain", false, "count the requests of each measurement by verb, resource and answer")
	flag.BoolVar(&opts.profiling, "profiling", false, "have the API servers serve their profiles")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, opts)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, opts options) error {
	if opts.runs < 1 || opts.edits < 1 || flag.NArg() > 0 {
		return errors.New("--runs and --edits must be at least 1, and there are no other arguments; see --help")
	}
	if opts.peer != "" && opts.peerCRDs == "" {
		return errors.New("--peer needs --peer-manifests, with its CRDs")
	}
	var chosen []scenario
	for name := range strings.SplitSeq(opts.only, ",") {
		i := slices.IndexFunc(scenarios(), func(s scenario) bool { return s.name == name })
		if i < 0 {
			return fmt.Errorf("--only: there is no scenario %q; see --help", name)
		}
		chosen = append(chosen, scenarios()[i])
	}
	charts, err := serveChart(ctx)
	if err != nil {
		return err
	}
	defer charts.Close()

	results := &results{}
	// What was measured is worth printing even if a later run fails.
	defer results.print(os.Stdout, charts)
	for _, s := range chosen {
		for round := range opts.runs {
			// In turns, so that a slow spell of the machine does not fall on one of them.
			for _, who := range s.contenders {
				if !slices.Contains(strings.Split(opts.contenders, ","), who) || who == peerName && (opts.peer == "" || round >= opts.peerRuns) {
					continue
				}
				fmt.Fprintf(os.Stderr, "%s, run %d of %d: %s\n", s.name, round+1, opts.runs, who)
				if err := runTrial(ctx, &trial{options: opts, scenario: s, who: who, charts: charts, results: results}); err != nil {
					return fmt.Errorf("%s, %s: %w", s.name, who, err)
				}
			}
		}
	}
	return nil
}
