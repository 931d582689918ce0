package denialreport

import (
	"cmp"
	"context"
	"time"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/denials"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/pull"
)

// denialsTopic is that of the refusals in a cluster in pull mode.
const denialsTopic = "denials"

type denialsOrder struct {
	// Summaries have only what tells whose each policy is.
	Summaries []configv1.ClusterSummary
	// Seed is the stored status, for an agent that has just started.
	Seed *edictv1.DenialStatus
}

type denialsReport struct {
	// Status is nil while the agent waits for a seed.
	Status *edictv1.DenialStatus
	Known  bool
}

// exchange stands in for watch and update. The agent of a cluster in pull mode runs those.
func (s *site) exchange(ctx context.Context, box *pull.Mailbox, summaries []configv1.ClusterSummary, health kube.Health) (known bool, again time.Duration, err error) {
	deployed := denials.Survey(summaries)
	defer s.subscription.Sweep()
	if !health.Usable() || len(deployed.Engines) == 0 {
		if known, again = s.update(ctx, deployed, health); health.Usable() {
			err = box.Drop(ctx, denialsTopic)
		}
		return known, again, err
	}
	if err := s.inbox.Receive(ctx, box, s.subscription, denialsTopic); err != nil {
		return false, 0, err
	}
	report, order := cmp.Or(s.inbox.Report, &denialsReport{}), denialsOrder{Summaries: denials.Brief(summaries)}
	if report.Status == nil {
		order.Seed = &s.log.Status
	} else if report.Known {
		s.log.Status = *report.Status.DeepCopy()
	}
	return report.Known, 0, box.Send(ctx, denialsTopic, order, nil)
}

// ServeInCluster reads the refusals of a cluster in pull mode, inside it, until ctx ends.
func ServeInCluster(ctx context.Context, link *pull.Link) {
	var s *site
	pull.Serve(ctx, link, denialsTopic, func(order *denialsOrder, wake func()) time.Duration {
		switch {
		case order == nil && s != nil:
			s.watch(ctx, nil, nil)
			s = nil
			fallthrough
		case order == nil:
			return 0
		case s == nil && order.Seed == nil:
			_ = link.Report(denialsTopic, denialsReport{}) // it is small
			return 0
		case s == nil:
			s = newSite(wake)
			s.log.Status = *order.Seed.DeepCopy()
		}
		health, conn, deployed := link.Own.Health(), link.Own, denials.Survey(order.Summaries)
		if !health.Usable() {
			conn = nil
		}
		s.watch(ctx, conn, deployed.Engines)
		known, again := s.update(ctx, deployed, health)
		// The log keeps itself within what a DenialReport holds.
		_ = link.Report(denialsTopic, denialsReport{&s.log.Status, known})
		return again
	})
}
