package controllers

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/edict/edict/agent"
	"github.com/edict/edict/controllers/internal/clustersummary"
	"github.com/edict/edict/controllers/internal/denialreport"
	"github.com/edict/edict/controllers/internal/hubagent"
	"github.com/edict/edict/controllers/internal/rolerequest"
	"github.com/edict/edict/controllers/internal/sveltoscluster"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/pull"
	"github.com/edict/edict/templates"
)

// The Lease keeps two agents apart while one replaces the other. Its terms are long, as an agent that stops gives it up.
const agentLease, agentRenewDeadline, agentRetry = time.Minute, 40 * time.Second, 5 * time.Second

// RunPullAgent does, inside a cluster in pull mode, what the hub does to the clusters that it reaches. It runs until ctx ends.
func RunPullAgent(ctx context.Context, config *rest.Config, namespace string, probeInterval time.Duration) error {
	leases, err := coordinationclient.NewForConfig(config)
	if err != nil {
		return err
	}
	// A Pod's name outlasts its container, so an agent that has crashed need not wait for its own Lease.
	pod, err := os.Hostname()
	if err != nil {
		return err
	}
	for ctx = templates.WithBudget(ctx); ctx.Err() == nil; {
		// The Lease is given up only once the work has ended.
		electing, resign := context.WithCancel(context.WithoutCancel(ctx))
		leading := make(chan context.Context, 1)
		elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
			Lock: &resourcelock.LeaseLock{
				LeaseMeta: metav1.ObjectMeta{Namespace: namespace, Name: agent.Name}, Client: leases, LockConfig: resourcelock.ResourceLockConfig{Identity: pod},
			},
			LeaseDuration: agentLease, RenewDeadline: agentRenewDeadline, RetryPeriod: agentRetry, ReleaseOnCancel: true,
			Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(term context.Context) { leading <- term }, OnStoppedLeading: func() {}},
		})
		if err != nil {
			resign()
			return err
		}
		var election sync.WaitGroup
		election.Go(func() { elector.Run(electing) })
		select {
		case <-ctx.Done():
		case term := <-leading:
			lead(ctx, term, config, namespace, probeInterval)
		}
		resign()
		election.Wait()
	}
	return nil
}

// lead starts afresh after each failure, and when the agent is given new access to the hub.
func lead(ctx, term context.Context, config *rest.Config, namespace string, probeInterval time.Duration) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(term, stop)()
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := servePull(ctx, config, namespace, probeInterval); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "cannot start")
		}
	}, time.Second)
}

func servePull(ctx context.Context, config *rest.Config, namespace string, probeInterval time.Duration) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	own, err := kube.ConnectHub(ctx, config)
	if err != nil {
		return errors.New(kube.Cause(err))
	}
	access, err := pull.ReadAccess(ctx, own, namespace)
	if err != nil {
		return err
	}
	link, err := pull.Open(ctx, own, namespace, access)
	if err != nil {
		return err
	}
	log.FromContext(ctx).Info("starting the agent", "cluster", access.Registration.String(), "hub", access.Server)
	own.Monitor(probeInterval, link.Wake)
	work, ctx := errgroup.WithContext(ctx)
	for _, serve := range []func(){
		func() { link.Run(ctx) },
		func() { sveltoscluster.ServeInCluster(ctx, link) },
		func() { hubagent.ServeInCluster(ctx, link) },
		func() { rolerequest.ServeInCluster(ctx, link) },
		func() { denialreport.ServeInCluster(ctx, link) },
		func() {
			own.WatchOne(ctx, kube.Secrets.At(namespace, pull.AccessSecret), func(error) {
				if now, err := pull.ReadAccess(ctx, own, namespace); err == nil && now.Token != access.Token {
					stop()
				}
			})
		},
	} {
		work.Go(func() error { serve(); return nil })
	}
	context.AfterFunc(ctx, stop)
	work.Go(func() error {
		return clustersummary.ServeInCluster(ctx, link, func() clustersummary.AgentOptions {
			settings := sveltoscluster.SettingsOf(link)
			return clustersummary.AgentOptions{ResyncPeriod: settings.ResyncPeriod, EnforcementInterval: settings.EnforcementInterval}
		})
	})
	return work.Wait()
}
