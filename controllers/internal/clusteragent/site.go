package clusteragent

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/edict/edict/agent"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/controllers/internal/agentpatch"
	"github.com/edict/edict/controllers/internal/agentstatus"
	"github.com/edict/edict/controllers/internal/reconciling"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/pull"
	"github.com/edict/edict/internal/readiness"
)

// site is what the hub remembers of one registration's agent.
type site struct {
	fleet        *Installer
	name         types.NamespacedName
	registration types.UID
	subscription *kube.Subscription
	// namespace is the agent's. It follows from the registration's name, so a namesake takes the agent over.
	namespace        string
	inCluster, onHub *keeper

	status       agentstatus.Status
	failingSince time.Time
	listener     listener
	token        agent.Token
	crdsChanged  time.Time
	// served tells of each kind with an absent selector whether the cluster serves it.
	served map[schema.GroupVersionKind]bool
}

func newSite(fleet *Installer, registration *libv1.SveltosCluster) *site {
	name := client.ObjectKeyFromObject(registration)
	id := shortDigest(name.Namespace, name.Name)
	subscription := kube.NewSubscription(func() { fleet.Changed.Wake(name) })
	return &site{
		fleet: fleet, name: name, registration: registration.UID, subscription: subscription,
		namespace: pull.HomeOf(name), status: agentstatus.Stored(registration),
		inCluster: &keeper{
			subscription: subscription, label: edictv1.AgentLabel, id: id,
			kinds: []kube.Resource{deployments, clusterRoleBindings, clusterRoles, roleBindings, roles, kube.Secrets, serviceAccounts, kube.Namespaces},
		},
		onHub: &keeper{
			subscription: subscription, label: edictv1.AgentReportsLabel, id: id, namespace: name.Namespace,
			kinds: []kube.Resource{serviceAccounts, roleBindings, roles, agentReports},
		},
	}
}

func shortDigest(parts ...string) string { return object.Digest(parts...)[:16] }

func (s *site) installed() bool { return s.status.Agent != libv1.InstalledAgent{} }

func (s *site) sync(ctx context.Context, t Target) (outcome Outcome) {
	mode, refusal := s.fleet.options.choose(t.Registration.Annotations)
	writable := t.Conn != nil && !t.Registration.Spec.Paused
	if mode != "" && writable {
		s.status.Agent = libv1.InstalledAgent{Namespace: s.namespace, ReportMode: mode, ClusterUID: t.Health.UID}
	}
	// Listening comes first, so that the report which answers new orders is known to be new.
	if outcome.InCluster = mode != "" && s.installed(); outcome.InCluster {
		outcome.Verdicts, outcome.Again = s.listen(ctx, t)
		outcome.Verdicts = agent.WithServed(outcome.Verdicts, t.Specs, s.served)
	} else {
		s.listener, s.status.Reporting, s.status.LastReport = listener{}, agentstatus.Condition{}, time.Time{}
	}

	var problems problem.List
	switch {
	case refusal != nil:
		s.status.Installed = agentstatus.Condition{Reason: readiness.Reason(refusal.Kind), Message: refusal.Message + "; meanwhile the hub evaluates this cluster"}
	case mode == "" && !s.installed():
		s.status = agentstatus.Status{}
	case t.Registration.Spec.Paused:
		s.status.Installed = agentstatus.Condition{Reason: edictv1.ReasonPaused, Message: "the cluster is paused, so its agent is left as it is"}
	case t.Health.Down:
		s.status.Installed = agentstatus.Condition{Reason: edictv1.ReasonUnreachable, Message: "the cluster is down, so its agent is left as it is"}
	case !writable:
		// The first probe has yet to end.
	case mode == "":
		problems = s.remove(ctx, t.Conn)
	case agentstatus.Stored(t.Registration).Agent != s.status.Agent:
		// Nothing is made before status records it, or a restart could leave it behind.
		s.status.Installed = agentstatus.Condition{Reason: edictv1.ReasonProvisioning, Message: "installing the agent"}
	default:
		problems = s.install(ctx, t)
		s.status.Installed = agentstatus.Condition{True: true, Reason: edictv1.ReasonProvisioned, Message: "the agent is installed with the image " + s.fleet.options.Image}
		if len(problems) > 0 {
			s.status.Installed = agentstatus.Condition{Reason: readiness.Reason(problems.Worst()), Message: problems.Message()}
		} else if mode == libv1.SendReports {
			outcome.Again = reconciling.Sooner(outcome.Again, max(time.Until(renewalOf(s.token, s.fleet.options.TokenRenewal)), time.Millisecond))
		}
	}
	outcome.Again = reconciling.Sooner(outcome.Again, s.backOff(problems))
	return outcome
}

func (s *site) backOff(problems problem.List) time.Duration {
	if len(problems) == 0 {
		s.failingSince = time.Time{}
	} else if s.failingSince.IsZero() {
		s.failingSince = time.Now()
	}
	return problem.RetryDelay(problems.Worst(), time.Since(s.failingSince))
}

func (s *site) remove(ctx context.Context, conn *kube.Connection) problem.List {
	s.token = agent.Token{}
	if err := errors.Join(s.onHub.prune(ctx, s.fleet.hub, nil), s.inCluster.prune(ctx, conn, nil)); err != nil {
		problems := problem.List{problem.From(err)}
		s.status.Installed = agentstatus.Condition{Reason: edictv1.ReasonRemoving, Message: problems.Message()}
		return problems
	}
	s.status = agentstatus.Status{}
	return nil
}

// install goes on past a part that fails, so that one right which cannot be granted holds up no other spec.
func (s *site) install(ctx context.Context, t Target) (problems problem.List) {
	succeeded := func(err error) bool {
		if err != nil {
			problems.Add(problem.From(err))
		}
		return err == nil
	}
	home := namespacePart(s.namespace)
	homeUID, err := s.inCluster.keep(ctx, t.Conn, home)
	if !succeeded(err) {
		return problems
	}
	// The last orders stay while new ones cannot be made.
	kept := []kube.Address{home.address, kube.Secrets.At(s.namespace, agent.OrdersSecret), deployments.At(s.namespace, agent.Name)}
	keep := func(p part) (types.UID, bool) {
		// With this owner, deleting the namespace removes all of an agent whose registration is gone.
		p.owner = ownedBy("v1", "Namespace", s.namespace, homeUID)
		kept = append(kept, p.address)
		uid, err := s.inCluster.keep(ctx, t.Conn, p)
		return uid, succeeded(err)
	}
	account, hasAccount := keep(part{address: serviceAccounts.At(s.namespace, agent.Name)})
	rules, absent, unresolved := s.rights(ctx, t)
	problems.Add(unresolved...)
	for _, p := range s.grants(rules) {
		keep(p)
	}

	orders := agent.Orders{Input: agent.Input{Specs: agent.Without(t.Specs, absent), Version: t.Health.Version}}
	orders.Heartbeat.Duration = s.fleet.options.Heartbeat
	var onHub []kube.Address
	if s.status.Agent.ReportMode == libv1.SendReports {
		orders.Specs = agent.WithoutSecrets(orders.Specs)
		orders.Hub, onHub, err = s.admit(ctx, t.Conn)
	} else {
		keep(part{address: kube.Secrets.At(s.namespace, agent.ReportSecret)})
	}
	if succeeded(err) {
		succeeded(s.onHub.prune(ctx, s.fleet.hub, onHub))
		if packed, err := orders.Pack(); succeeded(err) {
			keep(ordersPart(s.namespace, packed))
		}
	}
	if d, err := s.fleet.patches.Apply(ctx, s.subscription, t.Registration, agentpatch.AgentAnnotation, deploymentOf(s.namespace, s.fleet.options.Image, account)); succeeded(err) && hasAccount {
		keep(part{address: deployments.At(s.namespace, agent.Name), labels: d.Labels, content: map[string]any{"spec": d.Spec}})
	}
	succeeded(s.inCluster.prune(ctx, t.Conn, kept))
	return problems
}
