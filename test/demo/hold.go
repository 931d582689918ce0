package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// hold prints the ways in, and waits for Ctrl-C.
func (d *demo) hold(ctx context.Context) error {
	_, dashboard, err := d.fleet.StartDashboard(ctx, d.edict)
	if err != nil {
		return err
	}
	path, contexts, err := d.writeKubeconfig()
	if err != nil {
		return err
	}
	defer os.Remove(path)
	d.out.heading("The sandbox is up; Ctrl-C stops it")
	d.out.note("%-11s %s", "dashboard", dashboard)
	d.out.note("%-11s export KUBECONFIG=%s", "kubeconfig", path)
	d.out.note("%-11s %s", "contexts", strings.Join(contexts, ", "))
	d.out.note("%-11s %s", "charts", d.charts.URL)
	d.out.note("%-11s %s", "hub's log", d.hub.LogPath())
	select {
	case <-ctx.Done():
		return nil
	case <-d.hub.Done():
		return errors.New("the hub has exited")
	}
}

// writeKubeconfig names each context as the cluster is registered.
func (d *demo) writeKubeconfig() (path string, contexts []string, err error) {
	all := clientcmdapi.NewConfig()
	for _, m := range append([]member{{Cluster: d.fleet.Hub, name: "management"}}, d.members...) {
		own, err := clientcmd.LoadFromFile(m.KubeconfigPath)
		if err != nil {
			return "", nil, err
		}
		current := own.Contexts[own.CurrentContext]
		all.Clusters[m.name], all.AuthInfos[m.name] = own.Clusters[current.Cluster], own.AuthInfos[current.AuthInfo]
		all.Contexts[m.name], contexts = &clientcmdapi.Context{Cluster: m.name, AuthInfo: m.name}, append(contexts, m.name)
	}
	all.CurrentContext = contexts[0]
	path, err = filepath.Abs(d.kubeconfig)
	return path, contexts, errors.Join(err, clientcmd.WriteToFile(*all, path))
}
