package sveltoscluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/edict/edict/agent"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/controllers/internal/agentpatch"
	"github.com/edict/edict/controllers/internal/agentstatus"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/pull"
	"github.com/edict/edict/internal/readiness"
)

// PullOptions are what the hub tells the agents of clusters in pull mode.
type PullOptions struct {
	Mailboxes *pull.Mailboxes
	Patches   agentpatch.Patches
	// Image is empty if agents are not to be upgraded.
	Image string
	Settings
}

// Settings are the hub's flags that hold in a cluster too.
type Settings struct{ Heartbeat, ProbeInterval, ResyncPeriod, EnforcementInterval time.Duration }

// clusterOrder and beat are those of pull.ClusterTopic. Agents of every version have to understand them, so fields are only ever added.
type clusterOrder struct {
	// Nonce is new with each hub. A beat that names it is no dead agent's, and is sent at once.
	Nonce string
	Settings
	Checks checkOrder
	// Deployment is the agent's own. Without it, that stays as it is.
	Deployment *appsv1.Deployment
}

type beat struct {
	Nonce   string
	Time    time.Time
	Cluster pull.Identity
	Version string
	// Down is why the cluster's API server does not answer the agent, and Trouble what else is in its way.
	Down, Trouble string
	LastSeen      time.Time
	// Checked is the digest of the checks that Outcome is of.
	Checked string
	Outcome *outcome
}

// listener is what the hub remembers of the heartbeats of a cluster in pull mode.
type listener struct {
	nonce string
	inbox pull.Inbox[beat]
	// last arrived at heardAt, by the hub's clock. since is that, or when the hub began to listen.
	last           *beat
	since, heardAt time.Time
	silent         bool
	// unpatched is why the agent's Deployment is left as it is.
	unpatched error
}

// listen stands in for a connection: it gives the pool the health that the agent reports. It gives the reason to show if the cluster is down, and when to look again.
func (r *reconciler) listen(ctx context.Context, m *member, registration *libv1.SveltosCluster) (reason string, again time.Duration, _ error) {
	name, l := client.ObjectKeyFromObject(registration), &m.listener
	if l.nonce == "" {
		l.nonce, l.since = rand.Text(), time.Now()
	}
	if err := r.exchange(ctx, m, registration); errors.Is(err, pull.ErrNoMailbox) {
		r.pool.Refuse(name, registration.UID, err.Error())
		// Nothing tells when a role has come into force.
		return edictv1.ReasonInvalidInput, problem.RetryDelay(problem.Awaiting, 10*time.Since(l.since)), nil
	} else if err != nil {
		return "", 0, err
	}
	left := time.Until(l.since.Add(agentstatus.MissedHeartbeats * r.pull.Heartbeat))
	l.silent = left <= 0
	switch logs := fmt.Sprintf("kubectl --namespace %s logs deployment/%s", pull.HomeOf(name), agent.Name); {
	case l.last == nil && registration.Status.Version == "":
		r.pool.Refuse(name, registration.UID, "its agent has never reported; apply what this prints: "+pull.RegisterCommand(name)+"; if you have, see in the cluster: "+logs)
	case l.silent:
		heard := cmp.Or(registration.Status.AgentLastReportTime, &metav1.Time{}).Time
		if l.last != nil {
			heard = l.heardAt
		}
		r.pool.Report(name, registration.UID, kube.Health{
			Down: true, Failures: threshold(registration), LastSeen: heard, Problem: "its agent has fallen silent, and goes on with its last orders if it runs; see in the cluster: " + logs,
		})
	case l.last != nil && l.last.Down != "":
		r.pool.Report(name, registration.UID, kube.Health{Down: true, Failures: threshold(registration), LastSeen: l.last.LastSeen, Problem: "its agent cannot reach its API server: " + problem.Line(l.last.Down, 500)})
	case l.last != nil:
		r.pool.Report(name, registration.UID, kube.Health{Version: problem.Line(l.last.Version, 100), UID: pull.UIDPrefix + problem.Line(l.last.Cluster.UID, 100)})
	}
	return edictv1.ReasonUnreachable, max(left, 0), nil
}

// exchange sends the cluster's order, and takes its last heartbeat.
func (r *reconciler) exchange(ctx context.Context, m *member, registration *libv1.SveltosCluster) error {
	box, l := r.pull.Mailboxes.Of(registration), &m.listener
	box.Guard(m.subscription)
	if err := l.inbox.Receive(ctx, box, m.subscription, pull.ClusterTopic); err != nil {
		return err
	}
	contents, err := box.Contents(ctx)
	if err != nil {
		return err
	}
	// A manifest that is applied to a second cluster by mistake must not take the registration there. A newer one may.
	b, served := l.inbox.Report, contents.Cluster
	if b != nil && b.Nonce == l.nonce && (l.last == nil || !b.Time.Equal(l.last.Time)) && (b.Cluster.UID == served.UID || b.Cluster.Registered > served.Registered) {
		if err := box.Serve(ctx, pull.Identity{UID: b.Cluster.UID, Registered: max(b.Cluster.Registered, served.Registered)}); err != nil {
			return err
		}
		if l.last, l.heardAt, l.since = b, time.Now(), time.Now(); b.Trouble != "" {
			box.Doubt()
		}
	}
	order := clusterOrder{Nonce: l.nonce, Settings: r.pull.Settings, Checks: checksOf(registration)}
	if l.unpatched = nil; r.pull.Image != "" && !registration.Spec.Paused {
		own := agent.PullDeployment(pull.HomeOf(client.ObjectKeyFromObject(registration)), r.pull.Image)
		order.Deployment, l.unpatched = r.pull.Patches.Apply(ctx, m.subscription, registration, agentpatch.ApplierAnnotation, own)
	}
	return box.Send(ctx, pull.ClusterTopic, order, nil)
}

// checked is as check gives it.
func (l *listener) checked(registration *libv1.SveltosCluster, health kube.Health) *outcome {
	switch checks := checksOf(registration); {
	case !health.Usable() || len(checks.Checks) == 0:
		return &outcome{}
	case l.last == nil || l.last.Checked != checks.digest() || l.last.Outcome == nil:
		return nil
	}
	found := *l.last.Outcome
	found.Message = problem.Line(found.Message, 1500)
	return &found
}

// status is the agent's part of the cluster's.
func (l *listener) status(registration *libv1.SveltosCluster, health kube.Health) agentstatus.Status {
	status := agentstatus.Stored(registration)
	switch {
	case l.last != nil && !l.silent:
		if !status.Reporting.True || l.heardAt.Sub(status.LastReport) > agentstatus.LastReportInterval {
			status.LastReport = l.heardAt
		}
		status.Reporting = agentstatus.Condition{True: true, Reason: libv1.ReasonAgentReporting, Message: "the agent's heartbeats arrive"}
		status.Installed = agentstatus.Condition{True: true, Reason: edictv1.ReasonProvisioned, Message: "the agent follows its orders"}
		if l.last.Trouble != "" {
			status.Installed = agentstatus.Condition{Reason: edictv1.ReasonFailed, Message: problem.Line(l.last.Trouble, 1500)}
		}
	case health.LastSeen.IsZero():
		status.Reporting = agentstatus.Condition{Reason: libv1.ReasonAgentStarting, Message: "waiting for the agent's first report"}
	default:
		status.LastReport, status.Reporting = health.LastSeen, agentstatus.Condition{Reason: libv1.ReasonAgentSilent, Message: health.Problem}
	}
	if l.unpatched != nil {
		status.Installed = agentstatus.Condition{Reason: readiness.Reason(problem.From(l.unpatched).Kind), Message: l.unpatched.Error() + "; meanwhile the agent is left as it is"}
	}
	return status
}

// showUnusedCredentials names the fields that pull mode has no use for. They do not stop the cluster, which may have been moved with them.
func showUnusedCredentials(registration *libv1.SveltosCluster, status *libv1.SveltosClusterStatus) {
	spec, conditions := registration.Spec, readiness.Conditions{List: &status.Conditions, Generation: registration.Generation}
	conditions.Remove(libv1.ConditionTokenRenewed)
	var unused []string
	for field, set := range map[string]bool{
		"spec.kubeconfigName": spec.KubeconfigName != "", "spec.kubeconfigKeyName": spec.KubeconfigKeyName != "",
		"spec.workloadIdentity": spec.WorkloadIdentity != nil, "spec.tokenRequestRenewalOption": spec.TokenRequestRenewalOption != nil,
	} {
		if set {
			unused = append(unused, field)
		}
	}
	if slices.Sort(unused); len(unused) == 0 {
		conditions.Remove(libv1.ConditionCredentialsUsed)
		return
	}
	conditions.Set(libv1.ConditionCredentialsUsed, false, libv1.ReasonPullMode, "the hub never connects to a cluster in pull mode; remove "+strings.Join(unused, ", ")+", and any kubeconfig Secret")
}
