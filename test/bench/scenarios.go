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
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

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
	work                   workload
	contenders             []string
	run                    func(*trial, context.Context) error
}

func scenarios() []scenario {
	all := []string{edictName, baselineName, floorName, peerName}
	policies := func(n int) workload { return workload{name: "rule", objects: n, policies: true} }
	settings := workload{name: "setting", objects: 10}
	return []scenario{
		{"policies", "100 policies to 9 clusters", 9, 9, policies(100), all, (*trial).policyLifecycle},
		{"chart", "Kyverno's chart and 10 policies to 9 clusters", 9, 9, workload{name: "rule", objects: 10, policies: true, chart: true}, all, (*trial).deploy},
		{"registrations", "10 ConfigMaps to 200 registrations", 2, 200, settings, []string{edictName, floorName, peerName}, (*trial).deployAndEdit},
		{"hanging", "10 ConfigMaps to 9 registrations", 2, 9, settings, []string{edictName}, (*trial).editWhileOthersHang},
		{"clutter", "10 ConfigMaps to 9 registrations, beside 10,000 unrelated objects", 2, 9, settings, []string{edictName, peerName}, (*trial).deployInClutter},
		{"10x-policies", "1,000 policies to 9 clusters", 9, 9, policies(1000), []string{edictName, floorName}, (*trial).deployAndEdit},
		{"10x-registrations", "10 ConfigMaps to 2,000 registrations", 2, 2000, settings, []string{edictName, floorName}, (*trial).deployAndEdit},
	}
}

func (t *trial) deploy(ctx context.Context) error {
	if err := t.measure(t.title, t.isWorkload, func() error { return t.contender.deploy(ctx, t.work) }); err != nil {
		return err
	}
	return t.verify(ctx)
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
	return t.verify(ctx)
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
	t.hub.mode = "ContinuousWithDriftDetection"
	if err := t.hub.applyProfile(ctx, t.work); err != nil {
		return err
	}
	if err := t.hub.awaitProfile(ctx, t.work); err != nil {
		return err
	}
	for i := range t.edits {
		if err := t.editByHand(ctx, t.targets[i%len(t.targets)]); err != nil {
			return err
		}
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
		if err = errors.Join(err, t.verify(ctx)); err != nil {
			return err
		}
		t.work.revision++
		if err := errors.Join(edict("resume"), t.verify(ctx)); err != nil {
			return err
		}
	}
	return nil
}

func (t *trial) editByHand(ctx context.Context, victim target) error {
	policies := dynamic.NewForConfigOrDie(victim.server.Config).Resource(t.work.resource())
	name := t.work.objectName(0)
	// A watch, as polling would take the cores from the repair.
	live, err := policies.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	changes, err := policies.Watch(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + name, ResourceVersion: live.GetResourceVersion()})
	if err != nil {
		return err
	}
	defer changes.Stop()
	return t.measure("└ one edited by hand in one cluster", t.isFirstObject, func() error {
		if _, err := policies.Patch(ctx, name, types.MergePatchType, []byte(`{"spec":{"validationFailureAction":"Audit"}}`), metav1.PatchOptions{}); err != nil {
			return err
		}
		for change := range changes.ResultChan() {
			if strings.Contains(fmt.Sprint(change.Object), "validationFailureAction:Enforce") {
				return nil
			}
		}
		return fmt.Errorf("%s was not put back", name)
	})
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
