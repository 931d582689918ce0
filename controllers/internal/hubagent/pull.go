package hubagent

import (
	"cmp"
	"context"
	"sync/atomic"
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
		state.Verdicts = agent.Silent(state.Specs)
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
func ServeInCluster(ctx context.Context, link *pull.Link) error {
	var (
		source   agent.Source
		verdicts atomic.Pointer[[]byte]
		woken    atomic.Pointer[func()]
		finder   *compliancereport.Finder
	)
	verdicts.Store(new([]byte))
	go pull.Serve(ctx, link, specsTopic, func(order *specsOrder, wake func()) (again time.Duration) {
		if woken.Store(&wake); finder == nil {
			finder = compliancereport.NewFinder(wake)
		}
		health, conn := link.Own.Health(), link.Own
		if order == nil || !order.Compliance || !health.Usable() {
			conn = nil
		}
		said := specsReport{Verdicts: *verdicts.Load()}
		said.Findings, again = finder.Find(ctx, conn)
		source.Set(agent.Input{Specs: cmp.Or(order, &specsOrder{}).Specs, Version: health.Version})
		if order != nil {
			// The verdicts have been cut to fit.
			_ = link.Report(specsTopic, said)
		}
		return again
	})
	return agent.Run(ctx, agent.Cluster{Config: link.Own.Config, HTTP: link.Own.HTTP}, &source, func(_ context.Context, all []agent.Verdict) error {
		packed, err := agent.PackVerdicts(all)
		verdicts.Store(&packed)
		if wake := woken.Load(); wake != nil {
			(*wake)()
		}
		return err
	})
}
