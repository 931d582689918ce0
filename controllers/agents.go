package controllers

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/edict/edict/controllers/internal/agentspec"
	"github.com/edict/edict/controllers/internal/agentstatus"
	"github.com/edict/edict/controllers/internal/classifier"
	"github.com/edict/edict/controllers/internal/clusteragent"
	"github.com/edict/edict/controllers/internal/compliancereport"
	"github.com/edict/edict/controllers/internal/evaluation"
	"github.com/edict/edict/controllers/internal/eventtrigger"
	"github.com/edict/edict/controllers/internal/hubagent"
	"github.com/edict/edict/controllers/internal/report"
	"github.com/edict/edict/controllers/internal/shard"
	"github.com/edict/edict/controllers/internal/sveltoscluster"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/source"
	"github.com/edict/edict/internal/revision/store"
)

// AgentOptions are the flags for the agents that the hub installs.
type AgentOptions = clusteragent.Options

// setupAgents adds the hosts of the agents, and the reconcilers that act on their reports.
func setupAgents(ctx context.Context, mgr manager.Manager, own *shard.Shard, hub *kube.Connection, pool *kube.Pool, sources *source.Store, revisions *store.Store, options Options, board *agentstatus.Board, pulling sveltoscluster.PullOptions) error {
	installer, err := clusteragent.New(options.Agents, hub, board, pulling.Patches)
	if err != nil {
		return err
	}
	auditor, err := compliancereport.New(mgr.GetClient(), options.Compliance, own.Serves)
	if err != nil {
		return err
	}
	// A cluster gets a HealthCheck or an EventSource only if one of these demands it.
	catalog := agentspec.NewCatalog(mgr.GetClient(),
		agentspec.HealthChecks(),
		agentspec.EventSources(),
	)
	catalog.NATS = options.NATS
	if err := errors.Join(
		report.Index(ctx, mgr.GetFieldIndexer()),
		hubagent.Setup(ctx, mgr, own, pool, pulling.Mailboxes, revisions, catalog, installer, auditor),
	); err != nil || !own.Main() {
		return err
	}
	return errors.Join(
		evaluation.Setup(mgr, catalog),
		classifier.Setup(mgr, hub, catalog),
		eventtrigger.Setup(ctx, mgr, eventtrigger.Options{Namespace: options.Namespace, Sources: sources, Catalog: catalog, Keys: revisions}),
	)
}
