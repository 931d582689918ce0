// Package denialreport keeps each cluster's DenialReport. It watches the Events of the
// engines that profiles have deployed policies for, and whatever would keep those from being written.
package denialreport

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/controllers/internal/reconciling"
	"github.com/edict/edict/controllers/internal/shard"
	"github.com/edict/edict/internal/denials"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/pull"
)

const (
	// afterDeploy keeps this work behind a deploy's own, and afterDeployPerCluster does so for a large fleet. No Event is lost by it.
	afterDeploy           = 2 * time.Second
	afterDeployPerCluster = 20 * time.Millisecond
	// gather lets a burst of Events cost one write.
	gather = 500 * time.Millisecond
	// A report is written at most once in writePace, after a burst of writeBurst.
	writePace  = 10 * time.Second
	writeBurst = 15
	// tidyInterval is how often a report with denials is looked at for what has expired.
	tidyInterval = time.Minute
)

type reconciler struct {
	// lifetime outlasts a reconcile.
	lifetime  context.Context
	client    client.Client
	live      client.Reader
	shard     *shard.Shard
	pool      *kube.Pool
	mailboxes *pull.Mailboxes
	waker     reconciling.Waker

	mu    sync.Mutex
	sites map[types.NamespacedName]*site
}

// Setup adds the reconciler to the manager. Its watches run until ctx ends.
func Setup(ctx context.Context, mgr manager.Manager, own *shard.Shard, pool *kube.Pool, mailboxes *pull.Mailboxes) error {
	r := &reconciler{lifetime: ctx, client: mgr.GetClient(), live: mgr.GetAPIReader(), shard: own, pool: pool, mailboxes: mailboxes, sites: map[types.NamespacedName]*site{}}
	pool.OnChange(r.waker.Wake)
	return builder.ControllerManagedBy(mgr).Named("denialreport").For(&libv1.SveltosCluster{}, builder.WithPredicates(reconciling.Edited())).
		Watches(&configv1.ClusterSummary{}, reconciling.OnChange(r.noteSummary)).Watches(&edictv1.DenialReport{}, &handler.EnqueueRequestForObject{}).
		WatchesRawSource(&r.waker).WithOptions(controller.Options{MaxConcurrentReconciles: 16}).Complete(r)
}

// noteSummary sees every Revision, even one that is replaced before the next reconcile.
func (r *reconciler) noteSummary(ctx context.Context, o client.Object, queue reconciling.Queue) {
	summary, _ := o.(*configv1.ClusterSummary)
	name, id, delay := selection.ClusterOf(summary), selection.ProfileOf(summary), afterDeploy
	r.site(name).deploys.note(id, denials.DeployOf(summary))
	if profile, _ := selection.GetProfile(ctx, r.client, id); profile != nil {
		delay = max(delay, time.Duration(len(profile.Status.MatchingClusters))*afterDeployPerCluster)
	}
	if inventory := summary.Status.Inventory; inventory != nil && strings.HasPrefix(inventory.ClusterUID, pull.UIDPrefix) {
		// Its agent reads the Events, and has to know which Revision they are of.
		delay = 0
	}
	queue.AddAfter(reconcile.Request{NamespacedName: name}, delay)
}

func (r *reconciler) site(name types.NamespacedName) *site {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.sites[name] == nil {
		r.sites[name] = newSite(func() { r.waker.Wake(name) })
	}
	return r.sites[name]
}

// release follows a reconcile of that cluster. What has not been stored is read again from the Events.
func (r *reconciler) release(name types.NamespacedName) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if s := r.sites[name]; s != nil {
		s.watch(r.lifetime, nil, nil)
		s.subscription.Clear()
		delete(r.sites, name)
	}
}

// Reconcile takes the name of a cluster.
func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	name, cluster, cached := request.NamespacedName, &libv1.SveltosCluster{}, &edictv1.DenialReport{}
	standing, leave := r.shard.Enter(ctx, name)
	defer leave()
	if standing != shard.Own {
		r.release(name)
		return reconcile.Result{}, nil
	}
	var summaries configv1.ClusterSummaryList
	if err := errors.Join(
		client.IgnoreNotFound(r.client.Get(ctx, name, cluster, client.UnsafeDisableDeepCopy)),
		client.IgnoreNotFound(r.client.Get(ctx, name, cached, client.UnsafeDisableDeepCopy)),
		r.client.List(ctx, &summaries, client.UnsafeDisableDeepCopy, client.MatchingFields{selection.ByCluster: name.String()}),
	); err != nil {
		return reconcile.Result{}, err
	}
	if cluster.UID == "" || cluster.DeletionTimestamp != nil {
		if r.release(name); cached.UID == "" {
			return reconcile.Result{}, nil
		}
		return reconcile.Result{}, client.IgnoreNotFound(r.client.Delete(ctx, cached.DeepCopy()))
	}
	s := r.site(name)
	if s.registration != "" && s.registration != cluster.UID {
		r.release(name)
		s = r.site(name)
	}
	// The cache may lack this hub's last write, or that of the hub before.
	if cached.ResourceVersion != s.stored.ResourceVersion {
		stored := &edictv1.DenialReport{}
		if err := r.live.Get(ctx, name, stored); client.IgnoreNotFound(err) != nil {
			return reconcile.Result{}, err
		}
		s.stored = stored
	}
	owner := []metav1.OwnerReference{{APIVersion: libv1.GroupVersion.String(), Kind: libv1.SveltosClusterKind, Name: cluster.Name, UID: cluster.UID}}
	if s.registration == "" && equality.Semantic.DeepEqual(s.stored.OwnerReferences, owner) {
		s.log.Status = *s.stored.Status.DeepCopy()
	}
	s.registration = cluster.UID

	known, again, err := r.read(ctx, s, cluster, summaries.Items)
	if !known || err != nil {
		return reconcile.Result{RequeueAfter: again}, err
	}
	wait, err := r.store(ctx, s, metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name, OwnerReferences: owner})
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) {
		wait, err = gather, nil
	}
	if wait > 0 && (again == 0 || wait < again) {
		again = wait
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: again}, nil
}

// read is as the site's update.
func (r *reconciler) read(ctx context.Context, s *site, cluster *libv1.SveltosCluster, summaries []configv1.ClusterSummary) (known bool, again time.Duration, _ error) {
	conn, health := r.pool.Get(client.ObjectKeyFromObject(cluster), cluster.UID)
	if cluster.Spec.PullMode {
		return s.exchange(ctx, r.mailboxes.Of(cluster), summaries, health)
	}
	deployed := denials.Survey(summaries)
	s.watch(r.lifetime, conn, deployed.Engines)
	known, again = s.update(ctx, deployed, health)
	return known, again, nil
}

// store writes the report if it has changed, or says how long that has to wait.
func (r *reconciler) store(ctx context.Context, s *site, identity metav1.ObjectMeta) (wait time.Duration, err error) {
	next, exists := &edictv1.DenialReport{ObjectMeta: *s.stored.ObjectMeta.DeepCopy(), Status: *s.log.Status.DeepCopy()}, s.stored.UID != ""
	next.Namespace, next.Name, next.OwnerReferences = identity.Namespace, identity.Name, identity.OwnerReferences
	empty := len(next.Status.Denials)+len(next.Status.Blind)+len(next.Status.Engines) == 0
	if empty && !exists || !empty && equality.Semantic.DeepEqual(next.Status, s.stored.Status) && equality.Semantic.DeepEqual(next.ObjectMeta, s.stored.ObjectMeta) {
		return 0, nil
	}
	// paidUntil is when the writes so far would have ended, had each waited its turn.
	now := time.Now()
	if s.paidUntil.Before(now) {
		s.paidUntil = now
	} else if wait = s.paidUntil.Sub(now) - writeBurst*writePace; wait > 0 {
		return wait, nil
	}
	s.paidUntil = s.paidUntil.Add(writePace)
	switch {
	case empty:
		err, next = r.client.Delete(ctx, next), &edictv1.DenialReport{}
	case exists:
		err = r.client.Update(ctx, next)
	default:
		err = r.client.Create(ctx, next)
	}
	if err == nil {
		s.stored = next
	}
	return 0, err
}
