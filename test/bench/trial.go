package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"

	"github.com/edict/edict/test/sandbox"
)

// user is who every contender is to the API servers, which log that user's requests alone.
const user = "contender"

// contender is one way of getting a workload to the targets. Each call returns when it says that the work is done.
type contender interface {
	deploy(context.Context, workload) error
	// edit delivers a new revision of the first object.
	edit(context.Context, workload) error
}

// target is one registration.
type target struct {
	name       string
	server     *sandbox.Cluster
	kubeconfig string
}

// trial is one contender's run of one scenario, on a fleet of its own.
type trial struct {
	options
	scenario
	who     string
	charts  *charts
	results *results

	fleet     *sandbox.Fleet
	targets   []target
	contender contender
	abort     context.CancelCauseFunc
	// hub is nil unless the contender is one.
	hub *hub
	// settled is set while nothing has been done since a measurement.
	settled   bool
	handEdits int
}

func runTrial(ctx context.Context, t *trial) (err error) {
	ctx, cancel := context.WithTimeout(ctx, t.timeout)
	defer cancel()
	ctx, t.abort = context.WithCancelCause(ctx)
	defer t.abort(nil)
	if t.fleet, err = sandbox.Start(ctx, sandbox.Options{Clusters: t.servers, AuditedUser: user, Profiling: t.profiling}); err != nil {
		return err
	}
	defer t.fleet.Stop()
	if t.profiling {
		fmt.Fprintf(os.Stderr, "  kubectl get --raw /debug/pprof/profile profiles an API server; their kubeconfigs are in %s\n", t.fleet.Dir)
	}
	// Or one contender would find the chart that another has downloaded.
	if err := os.Setenv("HELM_CACHE_HOME", filepath.Join(t.fleet.Dir, "helm")); err != nil {
		return err
	}
	if err := t.prepareTargets(ctx); err != nil {
		return err
	}
	switch t.who {
	case baselineName:
		t.contender = baseline{t}
	case floorName:
		t.contender, err = newFloor(t)
	default:
		t.hub, err = startHub(ctx, t)
		t.contender = t.hub
	}
	if err == nil {
		// The first object of a kind costs an API server, and any client, far more than the next.
		err = t.contender.deploy(ctx, workload{name: "warm-up", objects: 1, policies: t.work.policies && !t.work.chart})
	}
	if err == nil {
		err = t.run(t, ctx)
	}
	if err != nil && t.hub != nil && len(t.hub.processes) > 0 {
		log := t.hub.processes[0].Log()
		return fmt.Errorf("%w\nthe end of the hub's log:\n%s", err, log[max(0, len(log)-3000):])
	}
	return err
}

func (t *trial) kubeconfigOf(server *sandbox.Cluster) string {
	return filepath.Join(t.fleet.Dir, server.Name+".contender")
}

func (t *trial) prepareTargets(ctx context.Context) error {
	for _, server := range append(slices.Clone(t.fleet.Clusters), t.fleet.Hub) {
		kubeconfig, err := server.KubeconfigFor(user, "system:masters")
		if err == nil && t.roundTrip > 0 && server != t.fleet.Hub {
			kubeconfig, err = server.SlowLink(kubeconfig, t.roundTrip)
		}
		if err != nil {
			return err
		}
		if err := os.WriteFile(t.kubeconfigOf(server), kubeconfig, 0o600); err != nil {
			return err
		}
	}
	for i := range t.registrations {
		server := t.fleet.Clusters[i%t.servers]
		t.targets = append(t.targets, target{fmt.Sprintf("c%04d", i), server, t.kubeconfigOf(server)})
	}
	if !t.work.policies || t.work.chart {
		return nil
	}
	return atOnce(ctx, t.fleet.Clusters, func(ctx context.Context, server *sandbox.Cluster) error {
		return server.Apply(ctx, t.charts.policyCRD())
	})
}

func (t *trial) isWorkload(name string) bool    { return strings.HasPrefix(name, t.work.name+"-") }
func (t *trial) isFirstObject(name string) bool { return name == t.work.objectName(0) }

// observe counts what happens during work that has no end to time.
func (t *trial) observe(title string, work func() error) error { return t.measure(title, nil, work) }

// measure times work. It counts as applied when the last object that matters has had its first write.
func (t *trial) measure(title string, matters func(name string) bool, work func() error) error {
	if !t.settled {
		// So that the preparations are not counted here.
		t.settle()
	}
	if err := t.tally(sample{}, time.Time{}, nil); err != nil {
		return err
	}
	managed, management := serversTime(t.fleet.Clusters...), serversTime(t.fleet.Hub)
	downloads, before, started := t.charts.Downloads("kyverno", t.charts.Version), t.hub.usage(), time.Now()
	if err := work(); err != nil {
		return err
	}
	s := sample{}
	if matters != nil {
		s[reported] = time.Since(started).Seconds()
		s[managedCPU], s[managementCPU] = (serversTime(t.fleet.Clusters...) - managed).Seconds(), (serversTime(t.fleet.Hub) - management).Seconds()
	}
	if t.roundTrip > 0 {
		s[roundTrips] = s[reported] / t.roundTrip.Seconds()
	}
	t.settle()
	if after := t.hub.usage(); after.peakMiB > 0 {
		s[cpu], s[memory], s[ownMemory] = (after.cpu - before.cpu).Seconds(), after.peakMiB, after.ownMiB
	}
	if t.work.chart && t.who != floorName {
		s[chartDownloads] = float64(t.charts.Downloads("kyverno", t.charts.Version) - downloads)
	}
	if err := t.tally(s, started, matters); err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "  %s: %s\n", title, s)
	t.results.add(row{t.name, title, t.who}, s)
	return nil
}

// settle waits for the requests that follow a hub's report, such as those for ClusterConfigurations, so that they count.
func (t *trial) settle() {
	pause := 200 * time.Millisecond
	if t.hub != nil {
		pause = 2500*time.Millisecond + time.Duration(t.registrations)*15*time.Millisecond
	}
	time.Sleep(pause)
}

// tally adds what the audit logs have gained.
func (t *trial) tally(s sample, started time.Time, matters func(string) bool) error {
	s[requests], s[writes] = 0, 0
	kinds := requestKinds{}
	if t.explain && !started.IsZero() {
		defer kinds.print(os.Stderr)
	}
	for _, server := range t.fleet.Clusters {
		events, err := server.NewAuditEvents()
		if err != nil {
			return err
		}
		written := map[types.NamespacedName]bool{}
		for _, e := range slices.DeleteFunc(events, sandbox.AuditEvent.IsProbe) {
			kinds.add("managed", e)
			if s[requests]++; !e.IsWrite() {
				continue
			}
			s[writes]++
			name := types.NamespacedName{Namespace: e.ObjectRef.Namespace, Name: e.ObjectRef.Name}
			if matters != nil && matters(name.Name) && e.ResponseStatus.Code < 300 && !written[name] {
				written[name], s[applied] = true, max(s[applied], e.StageTimestamp.Sub(started).Seconds())
			}
		}
	}
	events, err := t.fleet.Hub.NewAuditEvents()
	if events = slices.DeleteFunc(events, sandbox.AuditEvent.IsProbe); t.hub != nil {
		s[hubRequests] = float64(len(events))
	}
	for _, e := range events {
		kinds.add("management", e)
	}
	return err
}

// verify checks that every target has every object, as rendered for it.
func (t *trial) verify(ctx context.Context, all ...workload) error {
	for _, server := range t.fleet.Clusters {
		list, err := metadata.NewForConfigOrDie(server.Config).Resource(t.work.resource()).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		found := map[string]bool{}
		for _, item := range list.Items {
			found[item.Name+" "+item.Annotations[revisionAnnotation]] = true
		}
		for _, target := range t.targets {
			for _, w := range all {
				for i := range w.objects {
					if want := w.objectName(i) + " " + w.stamp(i, target.name); target.server == server && !found[want] {
						return fmt.Errorf("the work was reported done, but %s lacks %s", server.Name, want)
					}
				}
			}
		}
	}
	return nil
}
