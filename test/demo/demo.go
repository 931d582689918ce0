package main

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/test/chartrepo"
	"github.com/edict/edict/test/receiver"
	"github.com/edict/edict/test/sandbox"
)

// demo is what the steps have started so far.
type demo struct {
	realEngine bool
	options
	out     printer
	example string

	fleet   *sandbox.Fleet
	members []member // dev first, then prod
	charts  *chartrepo.Server
	kyverno chartrepo.Kyverno
	hub     *sandbox.Hub
	webhook *receiver.HTTP
}

// member is a managed cluster. The hub reaches it through proxy, which counts its writes.
type member struct {
	*sandbox.Cluster
	name, env string
	proxy     *sandbox.Proxy
}

func (d *demo) dev() member  { return d.members[0] }
func (d *demo) prod() member { return d.members[len(d.members)-1] }

// byEnv picks the value that m should have.
func byEnv[T any](m member, dev, prod T) T {
	if m.env == "prod" {
		return prod
	}
	return dev
}

// runStep ends the step early if the hub dies under it.
func (d *demo) runStep(ctx context.Context, s step) error {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	if hub := d.hub; hub != nil {
		go func() {
			select {
			case <-hub.Done():
				cancel()
			case <-ctx.Done():
			}
		}()
	}
	return s.run(d, ctx)
}

func (d *demo) showFailure(err error) {
	d.out.failed("%v", err)
	if d.hub != nil {
		lines := strings.Split(strings.TrimSpace(d.hub.Log()), "\n")
		d.out.note("The hub's log ends with:")
		d.out.quote(strings.Join(lines[max(0, len(lines)-20):], "\n"))
	}
}

func (d *demo) stop() (err error) {
	if d.hub != nil {
		err = d.hub.Stop()
	}
	if d.webhook != nil {
		d.webhook.Close()
	}
	if d.charts != nil {
		d.charts.Close()
	}
	if d.fleet != nil {
		d.fleet.Stop()
		d.out.note("The sandbox is stopped and its files are removed.")
	}
	return err
}

func expectReady(what string, conditions []metav1.Condition) error {
	if !meta.IsStatusConditionTrue(conditions, edictv1.ConditionReady) {
		return fmt.Errorf("%s is not ready: %v", what, conditions)
	}
	return nil
}

// waitForProfile polls the named ClusterProfile until check accepts it.
func (d *demo) waitForProfile(ctx context.Context, name string, check func(*configv1.ClusterProfile) error) error {
	return sandbox.Eventually(ctx, func() error {
		var profile configv1.ClusterProfile
		if err := d.fleet.Hub.Client.Get(ctx, client.ObjectKey{Name: name}, &profile); err != nil {
			return err
		}
		if profile.Status.ObservedGeneration != profile.Generation {
			return fmt.Errorf("the hub has not seen generation %d of ClusterProfile %s", profile.Generation, name)
		}
		return check(&profile)
	})
}

// waitForCondition waits until a condition of the named ClusterProfile is true.
func (d *demo) waitForCondition(ctx context.Context, name, condition string) error {
	return d.waitForProfile(ctx, name, func(profile *configv1.ClusterProfile) error {
		if meta.IsStatusConditionTrue(profile.Status.Conditions, condition) {
			return nil
		}
		why := "it has no Ready condition"
		if ready := meta.FindStatusCondition(profile.Status.Conditions, edictv1.ConditionReady); ready != nil {
			why = ready.Reason + ": " + ready.Message
		}
		return fmt.Errorf("ClusterProfile %s is not %s: %s", name, condition, why)
	})
}
