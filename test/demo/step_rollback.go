package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/test/sandbox"
)

func (d *demo) checkDenials(ctx context.Context) error {
	d.out.note("a commit makes %s demand the label cost-centre, and no probe guards against that", editedPolicy)
	if err := d.editPolicy(ctx, editedPolicy, labelBefore, labelAfter); err != nil {
		return err
	}
	if err := d.waitForLabelRule(ctx, "cost-centre"); err != nil {
		return err
	}
	if err := d.waitForCondition(ctx, kyvernoProfile, edictv1.ConditionReady); err != nil {
		return err
	}
	if err := d.refuseDeployment(ctx); err != nil {
		return err
	}
	return d.show(ctx, []string{"denials"}, editedPolicy, "default/cart", d.prod().name)
}

func (d *demo) refuseDeployment(ctx context.Context) error {
	if !d.realEngine {
		d.out.note("The simulator refuses nothing, so the demo writes the Event that Kyverno would.")
		return d.prod().WriteKyvernoDenial(ctx, sandbox.KyvernoDenial{
			Policy: editedPolicy, Rule: "autogen-name-and-team", Kind: "Deployment", Namespace: "default", Name: "cart", Message: "Give the Pods in default all required labels.",
		})
	}
	return sandbox.Eventually(ctx, func() error {
		if _, err := d.prod().deploy(ctx, "cart", goodImage, client.DryRunAll); err == nil || !strings.Contains(err.Error(), editedPolicy) {
			return errors.Join(fmt.Errorf("%s does not refuse the Deployment", editedPolicy), err)
		}
		return nil
	})
}

func (d *demo) checkRollback(ctx context.Context) error {
	const reason = "blocks-deployments"
	if err := d.show(ctx, []string{"rollback", kyvernoProfile, "--reason", reason, "--yes"}, editedPolicy); err != nil {
		return err
	}
	if err := d.waitForLabelRule(ctx, "team:"); err != nil {
		return err
	}
	if err := d.waitForAdmission(ctx); err != nil {
		return err
	}
	message, err := d.waitForReason(ctx, kyvernoProfile, edictv1.ReasonRolledBack)
	if err != nil {
		return err
	}
	d.out.ok("the profile is not Ready while the fleet differs from Git")
	d.out.quote(message)

	d.out.note("the commit is reverted, which ends the rollback")
	if err := d.editPolicy(ctx, editedPolicy, labelAfter, labelBefore); err != nil {
		return err
	}
	if err := d.waitForCondition(ctx, kyvernoProfile, edictv1.ConditionReady); err != nil {
		return err
	}
	if err := d.show(ctx, []string{"history", kyvernoProfile}, reason, editedPolicy); err != nil {
		return err
	}
	return d.show(ctx, []string{"history", "--cluster", d.prod().name, "--at", "now"}, "Enforce", editedPolicy)
}

func (d *demo) waitForLabelRule(ctx context.Context, label string) error {
	return sandbox.Eventually(ctx, func() error {
		for _, m := range d.members {
			if rules, err := m.readSpec(ctx, clusterPolicy(editedPolicy), "rules"); err != nil || !strings.Contains(rules, label) {
				return errors.Join(fmt.Errorf("%s: %s does not demand %s", m.name, editedPolicy, label), err)
			}
		}
		return nil
	})
}

// show runs a command of edict until it prints all of want, and quotes that. A command that fails is not run again.
func (d *demo) show(ctx context.Context, args []string, want ...string) error {
	const foundSomething = 3
	var (
		output  []byte
		failure error
	)
	err := sandbox.Eventually(ctx, func() (err error) {
		command := exec.CommandContext(ctx, d.edict, append(args, "--kubeconfig", d.fleet.Hub.KubeconfigPath)...)
		if output, err = command.CombinedOutput(); err != nil && command.ProcessState.ExitCode() != foundSomething {
			failure = err
			return nil
		}
		for _, text := range want {
			if !strings.Contains(string(output), text) {
				return fmt.Errorf("it does not print %q", text)
			}
		}
		return nil
	})
	if err = errors.Join(err, failure); err != nil {
		return fmt.Errorf("edict %s: %w\n%s", strings.Join(args, " "), err, output)
	}
	d.out.ok("edict %s", strings.Join(args, " "))
	d.out.quote(string(output))
	return nil
}
