package main

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/test/sandbox"
)

const (
	anyTag, tagWithV = `':[^:/]+$'`, `':v[^:/]+$'`
	allowProbe       = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: probe-pinned, namespace: default, annotations: {edict.dev/probe: allow}}
spec:
  selector: {matchLabels: {team: probe}}
  template:
    metadata: {labels: {team: probe, app.kubernetes.io/name: probe}}
    spec:
      containers: [{name: app, image: "` + goodImage + `", securityContext: {runAsNonRoot: true}}]
`
)

func (d *demo) checkStop(ctx context.Context) error {
	var (
		profile configv1.ClusterProfile
		source  corev1.ConfigMap
	)
	at, key := sourceOf(nativePolicy)
	editSource := func(change func()) error { return d.edit(ctx, at, &source, change) }
	d.out.note("%s gets maxUpdate: 1, and a probe: a good Deployment that admission must allow", nativeProfile)
	if err := editSource(func() { source.Data["probe.yaml"] = allowProbe }); err != nil {
		return err
	}
	if err := d.edit(ctx, client.ObjectKey{Name: nativeProfile}, &profile, func() { profile.Spec.MaxUpdate = new(intstr.FromInt32(1)) }); err != nil {
		return err
	}
	if err := d.waitForCondition(ctx, nativeProfile, edictv1.ConditionReady); err != nil {
		return err
	}

	d.out.note("a commit makes %s demand that every tag begins with v", nativePolicy)
	if err := d.editPolicy(ctx, nativePolicy, anyTag, tagWithV); err != nil {
		return err
	}
	message, err := d.waitForReason(ctx, nativeProfile, edictv1.ReasonBlocksTooMuch)
	if err != nil {
		return err
	}
	var refusing []string
	for _, m := range d.members {
		if _, err := m.deploy(ctx, "cart", goodImage, client.DryRunAll); err != nil && strings.Contains(err.Error(), nativePolicy) {
			refusing = append(refusing, m.name)
		}
	}
	if len(refusing) != 1 {
		return fmt.Errorf("the bad policy is enforced in %v, want one cluster", refusing)
	}
	d.out.ok("it stops at %s, the first cluster that enforces it", refusing[0])
	d.out.quote(message)

	d.out.note("the commit is reverted")
	if err := editSource(func() {
		delete(source.Data, "probe.yaml")
		source.Data[key] = strings.Replace(source.Data[key], tagWithV, anyTag, 1)
	}); err != nil {
		return err
	}
	if err := d.waitForCondition(ctx, nativeProfile, edictv1.ConditionReady); err != nil {
		return err
	}
	return d.waitForAdmission(ctx)
}

// waitForReason gives the message of the profile's Ready condition, once that has the reason.
func (d *demo) waitForReason(ctx context.Context, name, reason string) (message string, err error) {
	err = d.waitForProfile(ctx, name, func(profile *configv1.ClusterProfile) error {
		ready := meta.FindStatusCondition(profile.Status.Conditions, edictv1.ConditionReady)
		if ready == nil || ready.Reason != reason {
			return fmt.Errorf("ClusterProfile %s is not %s: %+v", name, reason, ready)
		}
		message = ready.Message
		return nil
	})
	return message, err
}

func (d *demo) waitForAdmission(ctx context.Context) error {
	for _, m := range d.members {
		if err := sandbox.Eventually(ctx, func() error {
			_, err := m.deploy(ctx, "cart", goodImage, client.DryRunAll)
			return err
		}); err != nil {
			return fmt.Errorf("%s: %w", m.name, err)
		}
	}
	d.out.ok("every cluster accepts a good Deployment again")
	return nil
}
