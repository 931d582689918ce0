package clusteragent

import (
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/edict/edict/agent"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/controllers/internal/agentpatch"
	"github.com/edict/edict/controllers/internal/agentstatus"
	"github.com/edict/edict/controllers/internal/reconciling"
	"github.com/edict/edict/internal/kube"
)

// Installer looks after the installed agents of the fleet. Calls for one cluster must not overlap.
type Installer struct {
	// Changed is a source for the controller that calls Sync.
	Changed reconciling.Waker

	options   Options
	authority string
	hub       *kube.Connection
	tokens    client.SubResourceWriter
	board     *agentstatus.Board
	patches   agentpatch.Patches

	mu    sync.Mutex
	sites map[types.NamespacedName]*site
}

// Target is a registered cluster as it is now.
type Target struct {
	Registration *libv1.SveltosCluster
	Specs        []agent.Spec
	// Conn is nil while the cluster cannot be used.
	Conn   *kube.Connection
	Health kube.Health
}

// Outcome is what a Sync has found.
type Outcome struct {
	// InCluster is set if the installed agent speaks for the cluster, so that the hub must not.
	InCluster bool
	Verdicts  []agent.Verdict
	// Again is the time until Sync is due though nothing changes. Zero means never.
	Again time.Duration
}

// New makes an Installer from options that have passed Check.
func New(options Options, hub *kube.Connection, board *agentstatus.Board, patches agentpatch.Patches) (*Installer, error) {
	authority, err := kube.Authority(hub.Config, options.HubCAFile)
	if err != nil && options.HubURL+options.HubCAFile != "" {
		return nil, fmt.Errorf("--agent-hub-ca-file: %w", err)
	}
	// The manager's scheme lacks TokenRequest.
	builtIn, err := client.New(hub.Config, client.Options{HTTPClient: hub.HTTP})
	if err != nil {
		return nil, err
	}
	return &Installer{
		options: options, authority: authority, hub: hub, tokens: builtIn.SubResource("token"), board: board, patches: patches, sites: map[types.NamespacedName]*site{},
	}, nil
}

// Sync brings a cluster's agent in line with the choice for it. It makes no request for a cluster that has none and wants none.
func (i *Installer) Sync(ctx context.Context, target Target) Outcome {
	s := i.site(target.Registration)
	defer s.subscription.Sweep()
	before := s.status
	outcome := s.sync(ctx, target)
	if now := s.status; now.Installed != before.Installed || now.Reporting != before.Reporting {
		log.FromContext(ctx).Info("agent changed", "installed", now.Installed.Message, "reporting", now.Reporting.Message)
	}
	i.board.Post(target.Registration, s.status)
	return outcome
}

// Forget revokes the credentials of a cluster that is no longer registered. Like all else in that cluster, its agent stays.
func (i *Installer) Forget(ctx context.Context, name types.NamespacedName) error {
	i.mu.Lock()
	s := i.sites[name]
	i.mu.Unlock()
	if s == nil {
		return nil
	}
	s.subscription.Clear()
	if s.installed() {
		if err := s.onHub.prune(ctx, i.hub, nil); err != nil {
			return err
		}
	}
	i.Release(name)
	return nil
}

// Release leaves a cluster's agent, and its credentials, as they are.
func (i *Installer) Release(name types.NamespacedName) {
	i.board.Forget(name)
	i.mu.Lock()
	defer i.mu.Unlock()
	if s := i.sites[name]; s != nil {
		s.subscription.Clear()
		delete(i.sites, name)
	}
}

func (i *Installer) site(registration *libv1.SveltosCluster) *site {
	name := client.ObjectKeyFromObject(registration)
	i.mu.Lock()
	defer i.mu.Unlock()
	s := i.sites[name]
	if s != nil && s.registration == registration.UID {
		return s
	} else if s != nil {
		s.subscription.Clear()
	}
	i.sites[name] = newSite(i, registration)
	return i.sites[name]
}
