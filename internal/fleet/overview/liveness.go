package overview

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/fleet/heartbeat"
)

// HeartbeatKind is the Gap of a view in which some hub shows neither that it runs nor that it has stopped.
const HeartbeatKind = "Heartbeat"

// Liveness is what is known of the hubs that some clusters depend on. Its zero value is hubs that run.
type Liveness struct {
	// Silence is set if one has stopped. Its last words would otherwise stay green.
	Silence Outage
	// Unknown is set for one of format 1, which sends no heartbeat, if it has no Lease that the user may see.
	Unknown bool
}

// Stopped tells whether the view is out of date.
func (l Liveness) Stopped() bool { return l.Silence.Message != "" }

// Outage is nil while the hubs run.
func (l Liveness) Outage() *Outage {
	if !l.Stopped() {
		return nil
	}
	return &l.Silence
}

// HubLiveness takes all the clusters of a namespace, or of the fleet if that is empty.
func HubLiveness(ctx context.Context, reader client.Reader, namespace string, clusters []*libv1.SveltosCluster) Liveness {
	return judgeHubs(clusters, namespace == "", time.Now(), func(hub string) (renewed time.Time) {
		var leases coordinationv1.LeaseList
		// A user need not have this right.
		_ = reader.List(ctx, &leases, client.MatchingFields{"metadata.name": hub})
		for _, lease := range leases.Items {
			if at := lease.Spec.RenewTime; at != nil && at.After(renewed) {
				renewed = at.Time
			}
		}
		return renewed
	})
}

// judgeHubs asks for a hub's Lease only if its heartbeats do not vouch for it.
func judgeHubs(clusters []*libv1.SveltosCluster, wholeFleet bool, now time.Time, leaseRenewed func(hub string) time.Time) (l Liveness) {
	shards := map[string]bool{}
	for _, cluster := range clusters {
		shards[""], shards[cluster.Annotations[edictv1.ShardHolderAnnotation]] = true, true
	}
	for _, key := range slices.Sorted(maps.Keys(shards)) {
		beat := heartbeat.Newest(clusters, heartbeat.HubName(key))
		last, patience := beat.Time.Time, heartbeat.Patience
		if now.Sub(last).Abs() < patience {
			continue
		}
		if renewed := leaseRenewed(heartbeat.HubName(key)); renewed.After(last.Add(-heartbeat.Interval)) && !renewed.IsZero() {
			last = slices.MaxFunc([]time.Time{last, renewed}, time.Time.Compare)
		} else if !wholeFleet {
			// A hub with very many namespaces comes to each less often.
			patience = max(patience, time.Duration(beat.ValidSeconds)*time.Second)
		}
		who, otherwise := "the hub", ""
		if key != "" {
			who, otherwise = fmt.Sprintf("the hub of the shard %q", key), ", or move its clusters to another shard"
		}
		switch age := now.Sub(last); {
		case last.IsZero():
			// Before any hub has reported, the clusters say so themselves.
			l.Unknown = slices.ContainsFunc(clusters, func(c *libv1.SveltosCluster) bool { return len(c.Status.Conditions) > 0 })
		case age >= patience:
			return silent(last, who+" has stopped, or cannot reach the management cluster; start it"+otherwise)
		case age <= -patience:
			return silent(last, "the last sign of "+who+" is dated in the future, so it may have stopped; correct its clock, or this machine's")
		}
	}
	return l
}

func silent(since time.Time, message string) Liveness {
	return Liveness{Silence: Outage{Since: since.UTC().Truncate(time.Second), Message: message}}
}

func (c *Cache) checkHub(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, min(c.timeout, probeTimeout))
	defer cancel()
	var clusters []*libv1.SveltosCluster
	c.mu.Lock()
	for _, cluster := range c.feeds[0].objects {
		clusters = append(clusters, cluster.(*libv1.SveltosCluster))
	}
	c.mu.Unlock()
	// Only this goroutine writes it.
	if hubs := HubLiveness(ctx, c.client, c.namespace, clusters); hubs != c.hubs {
		c.update(func() { c.hubs = hubs })
	}
}
