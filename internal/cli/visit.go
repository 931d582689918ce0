package cli

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/deploy/plan"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/access"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/policyengine/installed"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/terminal"
)

// unreadCluster is one whose part of an answer is unknown.
type unreadCluster struct {
	Cluster string `json:"cluster"`
	Reason  string `json:"reason"`
}

// connectTo reaches a cluster with the hub's kubeconfig, for reading, until ctx ends.
func connectTo(ctx context.Context, hub *hubClient, registration *libv1.SveltosCluster) (*kube.Connection, error) {
	config, err := access.Finder{Hub: hub.Config, Hosts: access.Accepted(registration), Secret: func(ctx context.Context, name types.NamespacedName) (map[string]any, error) {
		var secret corev1.Secret
		if err := hub.Get(ctx, name, &secret); err != nil {
			return nil, client.IgnoreNotFound(err)
		}
		secret.Kind = object.SecretKind.Kind
		return runtime.DefaultUnstructuredConverter.ToUnstructured(&secret)
	}}.Config(ctx, registration, false)
	if err != nil {
		return nil, err
	}
	// Like the hub's own, this connection needs no probes.
	conn, err := kube.ConnectHub(ctx, config)
	if err != nil {
		return nil, err
	}
	return conn.ReadOnly(), nil
}

// survey is what was found in each cluster that could be read.
type survey[T any] struct {
	clusters []string
	found    map[string][]T
	unread   []unreadCluster
}

// surveyClusters reads the picked clusters themselves. One that cannot be read spoils no other.
func surveyClusters[T any](command *cobra.Command, flags *pickFlags, read func(context.Context, *installed.Cluster, installed.Owners) ([]T, error)) (*survey[T], error) {
	ctx := command.Context()
	hub, err := flags.connect(ctx, &configv1.ClusterSummary{})
	if err != nil {
		return nil, err
	}
	var summaries configv1.ClusterSummaryList
	picked, err := flags.pick(ctx, hub)
	if err = cmp.Or(err, hub.List(ctx, &summaries, client.InNamespace(flags.namespace()))); err != nil {
		return nil, err
	} else if len(picked) == 0 {
		return nil, errors.New(flags.nonePicked())
	}
	progress := terminal.StartProgress(command.ErrOrStderr(), "Reading the clusters", len(picked))
	defer progress.Stop()
	var group errgroup.Group
	group.SetLimit(clustersAtOnce)
	found, failures := make([][]T, len(picked)), make([]error, len(picked))
	for i := range picked {
		group.Go(func() error {
			defer progress.Step()
			ctx, disconnect := context.WithCancel(ctx)
			defer disconnect()
			var cluster *installed.Cluster
			conn, err := connectTo(ctx, hub, &picked[i])
			if err == nil {
				cluster, err = installed.Open(conn)
			}
			if err == nil {
				found[i], err = read(ctx, cluster, ownersIn(summaries.Items, conn.Health().UID))
			}
			failures[i] = err
			return ctx.Err()
		})
	}
	s, err := &survey[T]{found: map[string][]T{}, unread: []unreadCluster{}}, group.Wait()
	for i := range picked {
		if name := selection.ID(&picked[i]); failures[i] != nil {
			s.unread = append(s.unread, unreadCluster{name, kube.Cause(failures[i])})
		} else {
			s.clusters, s.found[name] = append(s.clusters, name), found[i]
		}
	}
	return s, err
}

// ownersIn goes by the inventories, which alone say what a profile has deployed.
func ownersIn(summaries []configv1.ClusterSummary, clusterUID string) installed.Owners {
	owners := installed.Owners{}
	for i := range summaries {
		if inventory := summaries[i].Status.Inventory; inventory != nil && inventory.ClusterUID == clusterUID {
			for _, entry := range plan.Entries(inventory) {
				if !entry.Local {
					owners[plan.IDOf(entry).Key] = selection.ProfileOf(&summaries[i])
				}
			}
		}
	}
	return owners
}

func printUnread(p *terminal.Printer, unread []unreadCluster) {
	for _, c := range unread {
		p.Printf("%s %s: %s\n", terminal.Yellow.Of("Unknown in"), c.Cluster, c.Reason)
	}
}

// byValue words which clusters have which value. One that all have needs no names.
func byValue(clusters []string, value func(cluster string) string) string {
	var order []string
	names := map[string][]string{}
	for _, c := range clusters {
		if names[value(c)] = append(names[value(c)], c); len(names[value(c)]) == 1 {
			order = append(order, value(c))
		}
	}
	if len(order) == 1 {
		return order[0]
	}
	for i, one := range order {
		order[i] = one + " in " + someOf(names[one])
	}
	return strings.Join(order, "; ")
}

func someOf(clusters []string) string {
	return strings.ReplaceAll(problem.Join(clusters, 3), "; ", ", ")
}
