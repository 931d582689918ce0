package rolerequest

import (
	"cmp"
	"context"
	"time"

	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/pull"
)

// grantsTopic is that of the tenants' roles in a cluster in pull mode.
const grantsTopic = "grants"

// grantRetry is the time until an agent tries a grant again that has failed.
const grantRetry = 10 * time.Second

type grantsOrder struct {
	Registration string
	Paused       bool
	Wishes       []wish
}

func (o grantsOrder) digest() string { return object.Digest(object.JSON(o)) }

type grantsReport struct {
	// Order is the digest of the one that it answers.
	Order string
	// Halt kept the agent from looking at any role. Problems are by the name of a request.
	Halt     *problem.Problem
	Problems map[string]problem.List
}

// delegate has the agent of a cluster in pull mode carry an order out. It gives nil until that has answered.
func (r *clusters) delegate(ctx context.Context, subscription *kube.Subscription, cluster *libv1.SveltosCluster, order grantsOrder) (*grantsReport, error) {
	var inbox pull.Inbox[grantsReport]
	box := r.mailboxes.Of(cluster)
	if err := cmp.Or(inbox.Receive(ctx, box, subscription, grantsTopic), box.Send(ctx, grantsTopic, order, nil)); err != nil {
		return nil, err
	} else if inbox.Report == nil || inbox.Report.Order != order.digest() {
		return nil, nil
	}
	return inbox.Report, nil
}

// ServeInCluster keeps the tenants' roles of a cluster in pull mode, inside it, until ctx ends.
func ServeInCluster(ctx context.Context, link *pull.Link) {
	var subscription *kube.Subscription
	pull.Serve(ctx, link, grantsTopic, func(order *grantsOrder, wake func()) time.Duration {
		if subscription == nil {
			subscription = kube.NewSubscription(wake)
		}
		defer subscription.Sweep()
		if order == nil || order.Paused || !link.Own.Health().Usable() {
			return 0
		}
		report := carryOut(ctx, link.Own, subscription, *order)
		// Its size follows that of the order.
		if _ = link.Report(grantsTopic, report); report.Halt != nil || len(report.Problems) > 0 {
			return grantRetry
		}
		return 0
	})
}
