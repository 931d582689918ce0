package hubagent

import (
	"cmp"
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/edict/edict/agent"
	"github.com/edict/edict/controllers/internal/compliancereport"
	"github.com/edict/edict/controllers/internal/report"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/pull"
)

// specsTopic is that of the classifiers, health checks and event sources of a cluster in pull mode.
const specsTopic = "specs"

type specsOrder struct {
	Specs []agent.Spec
	// Compliance has the agent say which kinds of report its cluster serves.
	Compliance bool
}

type specsReport struct {
	Verdicts []byte
	Findings compliancereport.Findings
}

// pulled is what the hub remembers of a cluster in pull mode.
type pulled struct {
	subscription *kube.Subscription
	inbox        pull.Inbox[specsReport]
}

// exchange sends a cluster in pull mode its specs, to which it adds that for compliance, and takes its verdicts.
func (r *reconciler) exchange(ctx context.Context, state *report.State, health kube.Health) error {
	known, _ := r.pulled.LoadOrStore(state.Name, &pulled{subscription: kube.NewSubscription(func() { r.waker.Wake(state.Name) })})
	p, box, order := known.(*pulled), r.mailboxes.Of(state.Cluster), specsOrder{Compliance: r.auditor.Wants(state.Cluster)}
	defer p.subscription.Sweep()
	if p.inbox.Report = nil; health.Usable() && (len(state.Specs) > 0 || order.Compliance) {
		if err := p.inbox.Receive(ctx, box, p.subscription, specsTopic); err != nil {
			return err
		}
	}
	last := cmp.Or(p.inbox.Report, &specsReport{})
	state.Specs = append(state.Specs, r.auditor.Reported(state.Cluster, last.Findings)...)
	switch order.Specs = agent.WithoutSecrets(state.Specs); {
	case health.Down:
		state.Verdicts = unknownHealth(state.Specs)
		return nil
	case !health.Usable():
		return nil
	case len(state.Specs) == 0 && !order.Compliance:
		return box.Drop(ctx, specsTopic)
	}
	// A spec without a verdict keeps its report.
	state.Verdicts, _ = agent.UnpackVerdicts(last.Verdicts, state.Specs)
	return box.Send(ctx, specsTopic, order, nil)
}

func (r *reconciler) forgetPulled(name types.NamespacedName) {
	if p, found := r.pulled.LoadAndDelete(name); found {
		p.(*pulled).subscription.Clear()
	}
}

// ServeInCluster evaluates the specs of a cluster in pull mode, inside it, until ctx ends.
func ServeInCluster(ctx context.Context, link *pull.Link) {
	var (
		running *hosted
		finder  *compliancereport.Finder
	)
	pull.Serve(ctx, link, specsTopic, func(order *specsOrder, wake func()) (again time.Duration) {
		if finder == nil {
			finder = compliancereport.NewFinder(wake)
		}
		health, conn := link.Own.Health(), link.Own
		if order == nil || !health.Usable() {
			// Verdicts from before an outage must not count as a recovery after it.
			order, conn = &specsOrder{}, nil
		}
		var said specsReport
		if running = running.on(ctx, conn, wake); running != nil {
			running.source.Set(agent.Input{Specs: order.Specs, Version: health.Version})
			// Without verdicts, each spec keeps its report.
			said.Verdicts, _ = agent.PackVerdicts(*cmp.Or(running.verdicts.Load(), &[]agent.Verdict{}))
		}
		if !order.Compliance {
			conn = nil
		}
		said.Findings, again = finder.Find(ctx, conn)
		// The verdicts have been cut to fit.
		_ = link.Report(specsTopic, said)
		return again
	})
}
