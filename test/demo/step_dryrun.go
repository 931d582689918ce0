package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/test/sandbox"
)

// The two edits that the step previews, as the text before and after.
const (
	replicasBefore, replicasAfter = "ternary 3 1", "ternary 5 1"
	labelBefore, labelAfter       = `team: "?*"`, `cost-centre: "?*"`
	editedPolicy                  = "required-labels"
)

func (d *demo) checkDryRun(ctx context.Context) error {
	for _, m := range d.members {
		m.proxy.Reset()
	}
	d.out.note("syncMode: DryRun, five Kyverno replicas in prod, and the label cost-centre in place of team")
	// The source may change only once every cluster has left the mode that would deploy it.
	if err := d.editProfile(ctx, "DryRun", replicasBefore, replicasAfter); err != nil {
		return err
	}
	if err := d.waitForCondition(ctx, kyvernoProfile, edictv1.ConditionPreviewed); err != nil {
		return err
	}
	if err := d.editPolicy(ctx, editedPolicy, labelBefore, labelAfter); err != nil {
		return err
	}
	for _, want := range []struct{ object, text string }{{admissionController().Name, "replicas: 5"}, {editedPolicy, "cost-centre"}} {
		report, err := d.waitForReport(ctx, d.prod(), want.object, func(r configv1.ResourceReport) bool {
			return r.Action == configv1.ActionUpdate && strings.Contains(r.Message, want.text)
		})
		if err != nil {
			return err
		}
		d.out.ok("the ClusterReport of %s would update %s %s", d.prod().name, report.Resource.Kind, want.object)
		d.out.quote(report.Message)
	}

	if err := d.editPolicy(ctx, editedPolicy, labelAfter, labelBefore); err != nil {
		return err
	}
	if _, err := d.waitForReport(ctx, d.prod(), editedPolicy, func(r configv1.ResourceReport) bool { return r.Action == configv1.ActionNone }); err != nil {
		return err
	}
	for _, m := range d.members {
		if writes := m.proxy.Writes(); len(writes) > 0 {
			return fmt.Errorf("DryRun wrote to %s: %v", m.name, writes)
		}
	}
	d.out.ok("not one write reached any of the %d clusters", len(d.members))

	d.out.note("both edits are taken back, and drift detection is on again")
	if err := d.editProfile(ctx, "ContinuousWithDriftDetection", replicasAfter, replicasBefore); err != nil {
		return err
	}
	return d.waitForCondition(ctx, kyvernoProfile, edictv1.ConditionReady)
}

func (d *demo) editProfile(ctx context.Context, mode configv1.SyncMode, from, to string) error {
	var profile configv1.ClusterProfile
	return d.edit(ctx, client.ObjectKey{Name: kyvernoProfile}, &profile, func() {
		profile.Spec.SyncMode = mode
		profile.Spec.HelmCharts[0].Values = strings.Replace(profile.Spec.HelmCharts[0].Values, from, to, 1)
	})
}

func (d *demo) editPolicy(ctx context.Context, name, from, to string) error {
	var source corev1.ConfigMap
	at, key := sourceOf(name)
	return d.edit(ctx, at, &source, func() { source.Data[key] = strings.Replace(source.Data[key], from, to, 1) })
}

// edit changes an object on the management cluster, under the manager that applied it.
func (d *demo) edit(ctx context.Context, key client.ObjectKey, object client.Object, change func()) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		if err := d.fleet.Hub.Client.Get(ctx, key, object); err != nil {
			return err
		}
		change()
		return d.fleet.Hub.Client.Update(ctx, object, client.FieldOwner("kubectl"))
	})
}

// waitForReport waits until m's ClusterReport has an entry for the named object that accept takes.
func (d *demo) waitForReport(ctx context.Context, m member, name string, accept func(configv1.ResourceReport) bool) (found configv1.ResourceReport, err error) {
	key := client.ObjectKey{Namespace: clusterNamespace, Name: kyvernoProfile + "--sveltos--" + m.name}
	err = sandbox.Eventually(ctx, func() error {
		var report configv1.ClusterReport
		if err := d.fleet.Hub.Client.Get(ctx, key, &report); err != nil {
			return err
		}
		entries := slices.DeleteFunc(slices.Concat(report.Status.ResourceReports, report.Status.HelmResourceReports),
			func(r configv1.ResourceReport) bool { return r.Resource.Name != name })
		i := slices.IndexFunc(entries, accept)
		if i < 0 {
			return fmt.Errorf("ClusterReport %s does not say what was expected of %s: %+v", key, name, entries)
		}
		found = entries[i]
		return nil
	})
	return found, err
}
