// Package controllers runs the hub. Its reconcilers own every write to the management cluster.
package controllers

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/edict/edict/api"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/controllers/internal/agentpatch"
	"github.com/edict/edict/controllers/internal/agentstatus"
	"github.com/edict/edict/controllers/internal/alertroute"
	"github.com/edict/edict/controllers/internal/capicluster"
	"github.com/edict/edict/controllers/internal/clusterconfiguration"
	"github.com/edict/edict/controllers/internal/clusterhealthcheck"
	"github.com/edict/edict/controllers/internal/clusterprofile"
	"github.com/edict/edict/controllers/internal/clusterpromotion"
	"github.com/edict/edict/controllers/internal/clusterset"
	"github.com/edict/edict/controllers/internal/clustersummary"
	"github.com/edict/edict/controllers/internal/debugging"
	"github.com/edict/edict/controllers/internal/denialreport"
	"github.com/edict/edict/controllers/internal/driftrecord"
	"github.com/edict/edict/controllers/internal/gauges"
	"github.com/edict/edict/controllers/internal/intervention"
	"github.com/edict/edict/controllers/internal/reconciling"
	"github.com/edict/edict/controllers/internal/rolerequest"
	"github.com/edict/edict/controllers/internal/shard"
	"github.com/edict/edict/controllers/internal/sveltoscluster"
	"github.com/edict/edict/controllers/internal/takeover"
	"github.com/edict/edict/controllers/internal/techsupport"
	"github.com/edict/edict/internal/download/artifact"
	"github.com/edict/edict/internal/fleet/heartbeat"
	orders "github.com/edict/edict/internal/intervention"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/access"
	"github.com/edict/edict/internal/kube/source"
	"github.com/edict/edict/internal/notify"
	"github.com/edict/edict/internal/pull"
	"github.com/edict/edict/internal/revision/store"
	"github.com/edict/edict/templates"
)

// Options are the flags of `edict hub`.
type Options struct {
	// Namespace holds the hub's own objects.
	Namespace string
	// RevisionNamespace holds the stored Revisions, and nothing else.
	RevisionNamespace string
	// ShardKey is empty for the main hub.
	ShardKey string
	// ProfileAddress, MetricsAddress and HealthProbeAddress are "0" for none.
	ProfileAddress                     string
	MetricsAddress, HealthProbeAddress string
	LeaderElect                        bool
	AllowUnsafeKubeconfigs             bool
	ProbeInterval, ResyncPeriod        time.Duration
	// CapiOnboardAnnotation, if set, is the annotation that a Cluster of Cluster API needs to be served.
	CapiOnboardAnnotation string
	// EnforcementInterval is the time between rounds of probes.
	EnforcementInterval time.Duration
	// DriftHistory is the number of DriftRecords kept for each cluster.
	DriftHistory int
	// WithdrawalBudget is that of a profile that gives none; see selection.Budget.
	WithdrawalBudget int
	Agents           AgentOptions
	// Compliance has the policy reports of clusters summed up, unless their annotation says otherwise.
	Compliance bool
	// VersionCheckInterval is the time between looks for newer charts, or zero for none.
	VersionCheckInterval time.Duration
	// IdentityHosts are more hosts to which the hub's cloud identity may be sent.
	IdentityHosts []string
	// SelfSecret, if set, registers the management cluster with SelfLabels.
	SelfSecret string
	SelfLabels map[string]string
	// LogLevel follows the DebuggingConfiguration.
	LogLevel *slog.LevelVar
	// NATS lets EventSources select CloudEvents.
	NATS bool
	// LuaMethods names a ConfigMap in Namespace whose values precede every Lua source.
	LuaMethods string
}

// RunHub serves the management cluster at config until ctx ends.
func RunHub(ctx context.Context, config *rest.Config, options Options) error {
	ctx = templates.WithBudget(ctx)
	lease, permitted := &leaseLock{permit: kube.NewWritePermit(writeTerm)}, rest.CopyConfig(config)
	permitted.Wrap(lease.permit.Wrap)
	hub, err := kube.ConnectHub(ctx, permitted)
	if err != nil {
		return fmt.Errorf("cannot reach the management cluster at %s: %s", config.Host, kube.Cause(err))
	}
	scheme := runtime.NewScheme()
	if err := api.AddToScheme(scheme); err != nil {
		return err
	}
	if err := requireCRDs(ctx, hub, scheme); err != nil {
		return err
	}
	if err := errors.Join(corev1.AddToScheme(scheme), coordinationv1.AddToScheme(scheme)); err != nil {
		return err
	}
	objects := newLeaderCache()
	mgr, err := manager.New(hub.Config, manager.Options{
		Scheme: scheme, NewCache: objects.build,
		// The reconcilers share the budget for templates and scripts. The manager itself ends them, in order.
		BaseContext: func() context.Context { return context.WithoutCancel(ctx) },
		Cache:       cache.Options{DefaultTransform: cache.TransformStripManagedFields()},
		// The shared connection bounds the writes in flight, however many reconciles run.
		Client:  client.Options{HTTPClient: hub.HTTP, FieldOwner: edictv1.FieldManager},
		Metrics: metricsserver.Options{BindAddress: options.MetricsAddress}, HealthProbeBindAddress: options.HealthProbeAddress, PprofBindAddress: options.ProfileAddress,
		LeaderElection: options.LeaderElect, LeaderElectionID: heartbeat.HubName(options.ShardKey), LeaderElectionResourceLockInterface: lease,
		LeaseDuration: new(leaseDuration), RenewDeadline: new(renewDeadline), RetryPeriod: new(renewInterval), LeaderElectionReleaseOnCancel: true,
	})
	if err != nil {
		return err
	}
	objects.elected = mgr.Elected()
	pool, sources := kube.NewPool(ctx, lease.permit, options.ProbeInterval, options.AllowUnsafeKubeconfigs), source.NewStore(hub)
	revisions, renderer := store.New(hub, options.RevisionNamespace), &clustersummary.Renderer{}
	agents, load, own := &agentstatus.Board{}, &reconciling.Load{}, shard.New(options.ShardKey, mgr.GetCache(), mgr.Elected())
	pulling := sveltoscluster.PullOptions{
		Mailboxes: &pull.Mailboxes{Hub: hub}, Image: options.Agents.Image,
		Patches:  agentpatch.Patches{Sources: sources, Shared: types.NamespacedName{Namespace: options.Namespace, Name: options.Agents.Patches}},
		Settings: sveltoscluster.Settings{Heartbeat: options.Agents.Heartbeat, ProbeInterval: options.ProbeInterval, ResyncPeriod: options.ResyncPeriod, EnforcementInterval: options.EnforcementInterval},
	}
	if err := errors.Join(
		lease.setup(mgr, config, options),
		mgr.AddHealthzCheck("ping", healthz.Ping),
		mgr.AddReadyzCheck("ping", healthz.Ping),
		own.Setup(mgr, pool, options.Namespace),
		gauges.Setup(mgr, own),
		debugging.Setup(mgr, options.LogLevel),
		sveltoscluster.Setup(ctx, mgr, pool, sources, access.Finder{Hub: config, Hosts: options.IdentityHosts}, agents, own, pulling),
		sveltoscluster.SetupHeartbeats(mgr, own),
		clusterprofile.Index(ctx, mgr),
		driftrecord.Index(ctx, mgr),
		orders.Index(ctx, mgr.GetFieldIndexer()),
		clustersummary.Setup(ctx, mgr, clustersummary.Options{
			Hub: hub, Revisions: revisions, Pool: pool, Mailboxes: pulling.Mailboxes, Sources: sources, Shard: own, Load: load, Artifacts: artifact.NewStore(), ResyncPeriod: options.ResyncPeriod, EnforcementInterval: options.EnforcementInterval,
			LuaMethods: types.NamespacedName{Namespace: options.Namespace, Name: options.LuaMethods}, Renderer: renderer, VersionCheckInterval: options.VersionCheckInterval,
		}),
		rolerequest.Setup(mgr, own, pool, pulling.Mailboxes, sources),
		denialreport.Setup(ctx, mgr, own, pool, pulling.Mailboxes),
		setupAgents(ctx, mgr, own, hub, pool, sources, revisions, options, agents, pulling),
	); err != nil {
		return err
	}
	if own.Main() {
		if err := errors.Join(setupFleet(ctx, mgr, hub, sources, revisions, load, options), clusterpromotion.Setup(mgr, renderer), sveltoscluster.SetupSelf(mgr, options.SelfSecret, options.SelfLabels),
			techsupport.Setup(mgr, hub, pool, sources)); err != nil {
			return err
		}
	}
	if err := prepareTakeover(ctx, mgr, hub, options); err != nil {
		return err
	}
	log.FromContext(ctx).Info("starting the hub", "shard", options.ShardKey)
	return mgr.Start(ctx)
}

// setupFleet adds the reconcilers that connect to no managed cluster. They run in the main hub alone.
func setupFleet(ctx context.Context, mgr manager.Manager, hub *kube.Connection, sources *source.Store, revisions *store.Store, load *reconciling.Load, options Options) error {
	return errors.Join(
		capicluster.Setup(mgr, hub, sources, options.CapiOnboardAnnotation),
		clusterset.Setup(mgr),
		clusterconfiguration.Setup(mgr, load),
		clusterprofile.Setup(mgr, revisions, load, options.WithdrawalBudget),
		driftrecord.Setup(ctx, mgr, options.DriftHistory),
		clusterhealthcheck.Setup(ctx, mgr, notify.New(sources, mgr.GetClient())),
		alertroute.Setup(ctx, mgr, sources),
		intervention.Setup(mgr),
		takeover.Setup(mgr),
		sveltoscluster.SetupMailboxes(mgr, hub, options.Agents.Heartbeat),
	)
}
