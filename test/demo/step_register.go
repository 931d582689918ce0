package main

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/test/sandbox"
)

const (
	clusterNamespace = "fleet"
	// unlabelled is the management cluster's own registration, which no profile should select.
	unlabelled = "management"
)

// registerClusters makes a third of the clusters dev and the rest prod.
func (d *demo) registerClusters(ctx context.Context) error {
	if err := d.fleet.Register(ctx, clusterNamespace, unlabelled, d.fleet.Hub.Kubeconfig(), nil); err != nil {
		return err
	}
	devs := (d.clusters + 2) / 3
	for i, cluster := range d.fleet.Clusters {
		proxy, err := cluster.NewProxy()
		if err != nil {
			return err
		}
		m := member{Cluster: cluster, proxy: proxy, env: "dev", name: fmt.Sprintf("dev-%d", i+1)}
		if i >= devs {
			m.env, m.name = "prod", fmt.Sprintf("prod-%d", i+1-devs)
		}
		labels := map[string]string{"env": m.env}
		if err := d.fleet.Register(ctx, clusterNamespace, m.name, proxy.Kubeconfig(), labels); err != nil {
			return err
		}
		d.members = append(d.members, m)
	}
	for _, m := range d.members {
		if err := d.waitForCluster(ctx, m.name, m.Name+", env="+m.env); err != nil {
			return err
		}
	}
	return d.waitForCluster(ctx, unlabelled, d.fleet.Hub.Name+", no env label")
}

func (d *demo) waitForCluster(ctx context.Context, name, about string) error {
	return sandbox.Eventually(ctx, func() error {
		var cluster libv1.SveltosCluster
		if err := d.fleet.Hub.Client.Get(ctx, client.ObjectKey{Namespace: clusterNamespace, Name: name}, &cluster); err != nil {
			return err
		}
		if !cluster.Status.Ready {
			return fmt.Errorf("SveltosCluster %s is not ready: %+v", name, cluster.Status.Conditions)
		}
		d.out.ok("%-10s is connected: Kubernetes %s (%s)", name, cluster.Status.Version, about)
		return nil
	})
}
