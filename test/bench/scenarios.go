package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/edict/edict/test/sandbox"
)

const (
	edictName    = "edict"
	baselineName = "baseline"
	floorName    = "floor"
	peerName     = "peer"
)

type scenario struct {
	name string
	// title names the deploy in the results.
	title                  string
	servers, registrations int
	// roundTrip is that of the link to the clusters, if it is slow.
	roundTrip time.Duration
	// pull has an agent in each cluster, and sharded gives half of them to a second hub.
	pull, sharded bool
	work          workload
	contenders    []string
	run           func(*trial, context.Context) error
}

func scenarios() []scenario {
	all := []string{edictName, baselineName, floorName, peerName}
	policies := func(n int) workload { return workload{name: "rule", objects: n, policies: true} }
	settings := workload{name: "setting", objects: 10}
	hubs, ours := []string{edictName, floorName, peerName}, []string{edictName, floorName}
	return []scenario{
		{name: "policies", title: "100 policies to 9 clusters", servers: 9, registrations: 9, work: policies(100), contenders: all, run: (*trial).policyLifecycle},
		{name: "chart", title: "Kyverno's chart and 10 policies to 9 clusters", servers: 9, registrations: 9, work: workload{name: "rule", objects: 10, policies: true, chart: true}, contenders: all, run: (*trial).deploy},
		{name: "link", title: "100 policies over a link of 100 ms", servers: 1, registrations: 1, roundTrip: 100 * time.Millisecond, work: policies(100), contenders: all, run: (*trial).deployAndEdit},
		{name: "webhook", title: "10 policies to a cluster with a webhook", servers: 1, registrations: 1, work: policies(10), contenders: all[:1], run: (*trial).repairWhileAWebhookHangs},
		{name: "pull", title: "100 policies to 9 clusters in pull mode", servers: 9, registrations: 9, pull: true, work: policies(100), contenders: all[:1], run: (*trial).deployAndEdit},
		{name: "profiles", title: "300 profiles of 3 ConfigMaps to 3 clusters", servers: 3, registrations: 3, work: workload{name: "setting", objects: 3}, contenders: ours, run: (*trial).editManyProfiles},
		{name: "registrations", title: "10 ConfigMaps to 200 registrations", servers: 2, registrations: 200, work: settings, contenders: hubs, run: (*trial).deployAndEdit},
		{name: "shards", title: "10 ConfigMaps to 200 registrations in two shards", servers: 2, registrations: 200, sharded: true, work: settings, contenders: all[:1], run: (*trial).deployAndEdit},
		{name: "hanging", title: "10 ConfigMaps to 9 registrations", servers: 2, registrations: 9, work: settings, contenders: all[:1], run: (*trial).editWhileOthersHang},
		{name: "clutter", title: "10 ConfigMaps to 9 registrations, beside 10,000 unrelated objects", servers: 2, registrations: 9, work: settings, contenders: []string{edictName, peerName}, run: (*trial).deployInClutter},
		{name: "10x-policies", title: "1,000 policies to 9 clusters", servers: 9, registrations: 9, work: policies(1000), contenders: ours, run: (*trial).deployAndEdit},
		{name: "10x-registrations", title: "10 ConfigMaps to 2,000 registrations", servers: 2, registrations: 2000, work: settings, contenders: ours, run: (*trial).deployAndEdit},
	}
}

func (t *trial) deploy(ctx context.Context) error {
	if err := t.measure(t.title, t.isWorkload, func() error { return t.contender.deploy(ctx, t.work) }); err != nil {
		return err
	}
	return t.verify(ctx, t.work)
}

func (t *trial) edit(ctx context.Context, title string) error {
	defer func() { t.settled = false }()
	for range t.edits {
		t.work.revision++
		if err := t.measure(title, t.isFirstObject, func() error { return t.contender.edit(ctx, t.work) }); err != nil {
			return err
		}
		t.settled = true
	}
	return t.verify(ctx, t.work)
}

func (t *trial) deployAndEdit(ctx context.Context) error {
	if err := t.deploy(ctx); err != nil {
		return err
	}
	return t.edit(ctx, "└ one of them edited")
}

func (t *trial) policyLifecycle(ctx context.Context) error {
	if err := t.deployAndEdit(ctx); err != nil || t.who != edictName {
		// A peer's drift detection needs its agent in each cluster, where no Pod runs.
		return err
	}
	if err := t.rollBack(ctx); err != nil {
		return err
	}
	if err := t.detectDrift(ctx); err != nil {
		return err
	}
	if err := t.editsByHand(ctx, "└ one edited by hand in one cluster"); err != nil {
		return err
	}
	observe := func() error {
		select {
		case <-time.After(t.idle):
		case <-ctx.Done():
		}
		return ctx.Err()
	}
	if err := t.observe(fmt.Sprintf("└ idle for %s, with drift detection", t.idle), observe); err != nil {
		return err
	}
	return t.observe(fmt.Sprintf("└ a restart, and %s after it", t.idle), func() error {
		if err := t.hub.restart(); err != nil {
			return err
		}
		return observe()
	})
}

// rollBack times the whole command, from its start until every cluster has reported. A build without it is passed over.
func (t *trial) rollBack(ctx context.Context) error {
	edict := func(args ...string) error {
		output, err := exec.CommandContext(ctx, t.edict, append(args, t.work.name, "--kubeconfig", t.fleet.Hub.KubeconfigPath)...).CombinedOutput()
		if err != nil {
			return fmt.Errorf("edict %s: %w: %s", args[0], err, output)
		}
		return nil
	}
	if help, _ := exec.CommandContext(ctx, t.edict, "rollback", "--help").Output(); !strings.Contains(string(help), "edict rollback") {
		return nil
	}
	for range t.edits {
		t.work.revision--
		err := t.measure("└ that edit rolled back", t.isFirstObject, func() error { return edict("rollback", "--yes", "--reason", "bench") })
		if err = errors.Join(err, t.verify(ctx, t.work)); err != nil {
			return err
		}
		t.work.revision++
		if err := errors.Join(edict("resume"), t.verify(ctx, t.work)); err != nil {
			return err
		}
	}
	return nil
}

func (t *trial) editWhileOthersHang(ctx context.Context) error {
	if err := t.deployAndEdit(ctx); err != nil {
		return err
	}
	var proxies []*sandbox.Proxy
	for i := range 100 {
		proxy, err := t.fleet.Clusters[i%t.servers].NewProxy()
		if err != nil {
			return err
		}
		proxies = append(proxies, proxy)
		if err := t.hub.register(ctx, fmt.Sprintf("hanging-%d", i), proxy.Kubeconfig()); err != nil {
			return err
		}
	}
	if err := t.hub.summaries.await(ctx, t.work, len(t.targets)+len(proxies), nil); err != nil {
		return err
	}
	for _, proxy := range proxies {
		proxy.Hang()
	}
	return t.edit(ctx, "└ one edited while 100 more registrations hang")
}

func (t *trial) deployInClutter(ctx context.Context) error {
	group, creating := errgroup.WithContext(ctx)
	group.SetLimit(8)
	data := map[string]string{"payload": strings.Repeat("x", 4<<10)}
	for i := range 5000 {
		meta := metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint("unrelated-", i)}
		group.Go(func() error {
			return t.fleet.Hub.Client.Create(creating, &corev1.Secret{ObjectMeta: meta, StringData: data})
		})
		group.Go(func() error {
			return t.fleet.Hub.Client.Create(creating, &corev1.ConfigMap{ObjectMeta: meta, Data: data})
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	// A hub that starts among them has to list them.
	if err := t.hub.restart(); err != nil {
		return err
	}
	return t.deploy(ctx)
}

// editManyProfiles gives each profile a source of its own, and changes every object.
func (t *trial) editManyProfiles(ctx context.Context) error {
	all := make([]workload, 300)
	for i := range all {
		all[i] = t.work
		all[i].name, all[i].revisesAll = fmt.Sprintf("%s-%03d", t.work.name, i), true
	}
	everywhere := func(title string, work func(context.Context, workload) error) error {
		if err := t.measure(title, t.isWorkload, func() error {
			group, ctx := errgroup.WithContext(ctx)
			for _, w := range all {
				group.Go(func() error { return work(ctx, w) })
			}
			return group.Wait()
		}); err != nil {
			return err
		}
		return t.verify(ctx, all...)
	}
	if err := everywhere(t.title, t.contender.deploy); err != nil {
		return err
	}
	for range t.edits {
		for i := range all {
			all[i].revision++
		}
		if err := everywhere("└ all of them edited at once", t.contender.edit); err != nil {
			return err
		}
	}
	return nil
}
