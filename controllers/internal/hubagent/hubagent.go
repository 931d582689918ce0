// Package hubagent keeps each cluster's reports. Unless an installed agent speaks
// for a cluster, it hosts one inside the hub while there are specs and a usable connection.
package hubagent

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/edict/edict/agent"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/controllers/internal/agentspec"
	"github.com/edict/edict/controllers/internal/clusteragent"
	"github.com/edict/edict/controllers/internal/compliancereport"
	"github.com/edict/edict/controllers/internal/reconciling"
	"github.com/edict/edict/controllers/internal/report"
	"github.com/edict/edict/controllers/internal/shard"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/pull"
	"github.com/edict/edict/internal/revision/store"
)

const (
	// staleRetry is the wait after another writer got in first.
	staleRetry = 20 * time.Millisecond
	// workers is high so that installing in clusters that hang holds up no other.
	workers = 128
)

type reconciler struct {
	// lifetime outlasts a reconcile.
	lifetime  context.Context
	client    client.Client
	shard     *shard.Shard
	pool      *kube.Pool
	mailboxes *pull.Mailboxes
	catalog   *agentspec.Catalog
	installer *clusteragent.Installer
	auditor   *compliancereport.Auditor
	reports   report.Writer
	waker     reconciling.Waker

	mu     sync.Mutex
	agents map[types.NamespacedName]*hosted
	// pulled has a *pulled for each cluster in pull mode.
	pulled sync.Map
}

// hosted is a running agent.
type hosted struct {
	conn     *kube.Connection
	stop     context.CancelFunc
	source   agent.Source
	verdicts atomic.Pointer[[]agent.Verdict]
}

// Setup adds the reconciler to the manager. Its agents run until ctx ends.
func Setup(ctx context.Context, mgr manager.Manager, own *shard.Shard, pool *kube.Pool, mailboxes *pull.Mailboxes, keys *store.Store, catalog *agentspec.Catalog, installer *clusteragent.Installer, auditor *compliancereport.Auditor) error {
	r := &reconciler{
		lifetime: ctx, client: mgr.GetClient(), shard: own, pool: pool, mailboxes: mailboxes, catalog: catalog, installer: installer, auditor: auditor,
		reports: report.Writer{Client: mgr.GetClient(), Live: mgr.GetAPIReader(), Store: keys}, agents: map[types.NamespacedName]*hosted{},
	}
	pool.OnChange(r.waker.Wake)
	b := builder.ControllerManagedBy(mgr).Named("hubagent").For(&libv1.SveltosCluster{}).WatchesRawSource(&r.waker).WatchesRawSource(&installer.Changed)
	b.WatchesRawSource(&auditor.Changed).Watches(&edictv1.ComplianceReport{}, &handler.EnqueueRequestForObject{})
	catalog.WatchSpecs(b, reconciling.EnqueueAll(r.client, &libv1.SveltosClusterList{}))
	for _, kind := range report.Kinds() {
		b.Watches(report.Empty(kind), handler.EnqueueRequestsFromMapFunc(report.ClusterOf))
	}
	return b.WithOptions(controller.Options{MaxConcurrentReconciles: workers}).Complete(r)
}

// Reconcile takes the name of a cluster.
func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	state, registration := report.State{Name: request.NamespacedName}, &libv1.SveltosCluster{}
	standing, leave := r.shard.Enter(ctx, state.Name)
	defer leave()
	err := r.client.Get(ctx, state.Name, registration)
	if client.IgnoreNotFound(err) != nil || standing == shard.Leaving {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	} else if standing == shard.Foreign {
		return reconcile.Result{}, r.release(ctx, state.Name, err == nil)
	}
	if err != nil || registration.DeletionTimestamp != nil {
		r.host(state.Name, nil)
		r.forgetPulled(state.Name)
		return reconcile.Result{}, errors.Join(r.installer.Forget(ctx, state.Name), r.auditor.Forget(ctx, state.Name), r.reports.Sync(ctx, state))
	}
	state.Cluster = registration
	if state.Specs, err = r.catalog.For(ctx, registration); err != nil {
		return reconcile.Result{}, err
	}
	conn, health := r.pool.Get(state.Name, registration.UID)
	var due time.Duration
	if !registration.Spec.PullMode {
		due = r.evaluate(ctx, &state, conn, health)
	} else if err := r.exchange(ctx, &state, health); err != nil {
		return reconcile.Result{}, err
	}
	err = r.reports.Sync(ctx, state)
	again, auditErr := r.auditor.Store(ctx, registration, health, state.Verdicts)
	again = reconciling.Sooner(again, due)
	if apierrors.IsConflict(err) || apierrors.IsConflict(auditErr) || apierrors.IsAlreadyExists(auditErr) {
		return reconcile.Result{RequeueAfter: staleRetry}, nil
	} else if err = errors.Join(err, auditErr); err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: again}, nil
}

// evaluate has a cluster's specs, to which it adds that for compliance, run in the hub or in an installed agent. It gives the time until that is due again, or zero.
func (r *reconciler) evaluate(ctx context.Context, state *report.State, conn *kube.Connection, health kube.Health) time.Duration {
	state.Specs = append(state.Specs, r.auditor.Specs(ctx, state.Cluster, conn)...)
	installed := r.installer.Sync(ctx, clusteragent.Target{Registration: state.Cluster, Specs: state.Specs, Conn: conn, Health: health})
	// A spec without a verdict keeps its report, so nothing changes while one host hands over to the other.
	if state.Verdicts = installed.Verdicts; installed.InCluster || len(state.Specs) == 0 {
		conn = nil
	}
	if running := r.host(state.Name, conn); running != nil {
		running.source.Set(agent.Input{Specs: state.Specs, Version: health.Version})
		if verdicts := running.verdicts.Load(); verdicts != nil {
			state.Verdicts = *verdicts
		}
	} else if health.Down && state.Verdicts == nil {
		state.Verdicts = unknownHealth(state.Specs)
	}
	return installed.Again
}

// release leaves a cluster's reports to the hub that has it now, which is the main hub once it is not registered.
func (r *reconciler) release(ctx context.Context, name types.NamespacedName, registered bool) error {
	r.host(name, nil)
	r.forgetPulled(name)
	r.auditor.Release(name)
	if !registered {
		return r.installer.Forget(ctx, name)
	}
	r.installer.Release(name)
	return nil
}

// host keeps the cluster's agent on that connection, or stops it if there is none.
func (r *reconciler) host(name types.NamespacedName, conn *kube.Connection) *hosted {
	r.mu.Lock()
	defer r.mu.Unlock()
	running := r.agents[name].on(log.IntoContext(r.lifetime, log.FromContext(r.lifetime).WithValues("cluster", name)), conn, func() { r.waker.Wake(name) })
	if r.agents[name] = running; running == nil {
		delete(r.agents, name)
	}
	return running
}

// on gives an agent that runs on that connection, or nil if there is none. It stops h, which may be nil, unless that is the one.
func (h *hosted) on(lifetime context.Context, conn *kube.Connection, changed func()) *hosted {
	if h != nil && h.conn == conn {
		return h
	} else if h != nil {
		h.stop()
	}
	if conn == nil {
		return nil
	}
	ctx, stop := context.WithCancel(lifetime)
	running := &hosted{conn: conn, stop: stop}
	// The caller does the writing, so a report that someone deletes comes back too.
	sink := func(_ context.Context, verdicts []agent.Verdict) error {
		running.verdicts.Store(&verdicts)
		changed()
		return nil
	}
	go func() {
		if err := agent.Run(ctx, agent.Cluster{Config: conn.Config, HTTP: conn.HTTP}, &running.source, sink); err != nil {
			log.FromContext(ctx).Error(err, "cannot start the agent")
		}
	}()
	return running
}

// unknownHealth keeps grades from before an outage from counting as a recovery when the cluster is back.
func unknownHealth(specs []agent.Spec) (verdicts []agent.Verdict) {
	for _, spec := range specs {
		if spec.Kind == agent.HealthCheck {
			verdicts = append(verdicts, agent.Verdict{Ref: spec.Ref, Error: "the cluster is down"})
		}
	}
	return verdicts
}
