package cli

import (
	"context"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/fleet/overview"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/policyengine/compliance"
	"github.com/edict/edict/internal/policyengine/compliance/live"
)

// auditLive sums up without limits. A cluster that cannot be read is Stale, and spoils no other.
func auditLive(ctx context.Context, hub *hubClient, picked []libv1.SveltosCluster, step func()) ([]overview.Audit, error) {
	var group errgroup.Group
	group.SetLimit(clustersAtOnce)
	clusters := make([]overview.Audit, len(picked))
	for i := range picked {
		group.Go(func() error {
			defer step()
			c := &clusters[i]
			if *c = overview.Unaudited(&picked[i], "compliance is turned off for this cluster"); c.Exempt {
				return nil
			}
			sum, err := sumLive(ctx, hub, &picked[i])
			if c.ChangedAt = metav1.Now(); err != nil {
				c.State, c.Message = edictv1.ComplianceStale, kube.Cause(err)
			} else {
				c.ComplianceSummary, c.Message = sum, compliance.Remark(&sum)
			}
			return ctx.Err()
		})
	}
	return clusters, group.Wait()
}

func sumLive(ctx context.Context, hub *hubClient, registration *libv1.SveltosCluster) (none edictv1.ComplianceSummary, _ error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	conn, err := connectTo(ctx, hub, registration)
	if err != nil {
		return none, err
	}
	constraints, err := live.ConstraintKinds(ctx, conn)
	if err != nil {
		return none, err
	}
	return live.Sum(ctx, conn, constraints)
}
