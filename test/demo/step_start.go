package main

import (
	"context"
	"fmt"
	"os/exec"

	"github.com/edict/edict/api"
	"github.com/edict/edict/test/chartrepo"
	"github.com/edict/edict/test/sandbox"
)

func (d *demo) startSandbox(ctx context.Context) (err error) {
	d.charts = chartrepo.Start(chartrepo.Options{})
	if d.kyverno, err = d.charts.PublishKyverno(ctx); err != nil {
		return err
	}
	if !d.kyverno.ServesCELPolicies {
		return fmt.Errorf("KYVERNO_CHART is %s, which lacks the policies.kyverno.io/v1 kinds of the example; use %s", d.kyverno.Version, chartrepo.KyvernoVersion)
	}
	d.fleet, err = sandbox.Start(ctx, sandbox.Options{Clusters: d.clusters, Progress: func(line string) { d.out.note("%s", line) }})
	if err != nil {
		return err
	}
	d.out.ok("%d real API servers on loopback", d.clusters+1)
	d.out.note("No Pod runs here: a simulator reports Deployments available and Jobs complete.")
	if d.kyverno.Real {
		d.out.note("The kyverno chart is the real %s; kyverno-policies and policy-reporter are stand-ins.", d.kyverno.Version)
	} else {
		d.out.note("The charts are small stand-ins. KYVERNO_CHART=<path or URL> installs the real Kyverno chart.")
	}
	return api.AddToScheme(d.fleet.Hub.Client.Scheme())
}

func (d *demo) startHub(ctx context.Context) (err error) {
	if d.edict == "" {
		d.out.note("building edict")
		if d.edict, err = sandbox.BuildEdict(ctx, d.fleet.Dir); err != nil {
			return err
		}
	} else if _, err := exec.LookPath(d.edict); err != nil {
		return fmt.Errorf("--edict: %w", err)
	}
	if err := d.fleet.InstallCRDs(ctx, d.edict); err != nil {
		return err
	}
	d.out.ok("the CRDs are installed on the management cluster")
	if d.hub, err = d.fleet.StartHub(ctx, d.edict); err != nil {
		return err
	}
	d.out.note("edict hub is process %d", d.hub.PID())
	return nil
}
