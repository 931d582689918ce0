// Package gauges turns stored status into metrics at each scrape, so that no series outlives its object.
package gauges

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/controllers/internal/shard"
	"github.com/edict/edict/internal/fleet/heartbeat"
	"github.com/edict/edict/internal/fleet/selection"
)

// cacheTimeout bounds a scrape's wait for a cache that has not synced.
const cacheTimeout = 2 * time.Second

type collector struct {
	cache client.Reader
	shard *shard.Shard

	leader, beatAge, reachable, ready, watched, probes, firing, failing, outdated *prometheus.Desc
}

// Setup registers the gauges. Only the leader of the shard that holds an object has its series, so sums count it once.
func Setup(mgr manager.Manager, own *shard.Shard) error {
	describe := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc("edict_"+name, help, labels, nil)
	}
	const namespace, name = "cluster_namespace", "cluster_name"
	return metrics.Registry.Register(&collector{
		cache: mgr.GetCache(), shard: own,
		leader:    describe("hub_leader", "1 while this hub is at work, and 0 while it stands by.", "shard"),
		beatAge:   describe("hub_heartbeat_age_seconds", "Time since this hub last wrote a heartbeat and saw it stored.", "shard"),
		reachable: describe("cluster_reachable", "1 while a cluster's connectionStatus is Healthy.", namespace, name),
		ready:     describe("deploy_ready", "1 while a profile is Ready on a cluster.", namespace, name, "profile", "reason"),
		watched:   describe("drift_watched", "1 while all that a profile deploys to a cluster is watched for drift.", namespace, name, "profile"),
		probes:    describe("probes", "A profile's probes on a cluster, by their last result.", namespace, name, "profile", "result"),
		firing:    describe("alerts_firing", "An AlertRoute's alerts that have not ended.", "route"),
		failing:   describe("alert_notification_failing", "1 while a notification cannot be delivered to.", "route", "notification"),
		outdated: prometheus.NewDesc("projectsveltos_outdated_helm_chart", "1 while a release's repository has a newer version of its chart.",
			[]string{namespace, name, "profile", "release_namespace", "release_name"}, nil),
	})
}

func (c *collector) Describe(into chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{c.leader, c.beatAge, c.reachable, c.ready, c.watched, c.probes, c.firing, c.failing, c.outdated} {
		into <- desc
	}
}

type sink chan<- prometheus.Metric

func (s sink) count(of *prometheus.Desc, n int, labels ...string) {
	s <- prometheus.MustNewConstMetric(of, prometheus.GaugeValue, float64(n), labels...)
}

func (s sink) flag(of *prometheus.Desc, set bool, labels ...string) {
	if set {
		s.count(of, 1, labels...)
	} else {
		s.count(of, 0, labels...)
	}
}

// Collect leaves out what cannot be listed yet, so that a hub that is starting still serves its other metrics.
func (c *collector) Collect(into chan<- prometheus.Metric) {
	leads := c.shard.Leads()
	if sink(into).flag(c.leader, leads, c.shard.Key()); !leads {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), cacheTimeout)
	defer cancel()
	c.clusters(ctx, into)
	c.summaries(ctx, into)
	if c.shard.Main() {
		c.routes(ctx, into)
	}
}

func (c *collector) clusters(ctx context.Context, into sink) {
	var list libv1.SveltosClusterList
	_ = c.cache.List(ctx, &list, client.UnsafeDisableDeepCopy)
	var served []*libv1.SveltosCluster
	for i := range list.Items {
		cluster := &list.Items[i]
		if c.shard.WorksFor(cluster) {
			served = append(served, cluster)
		}
		if c.shard.Holds(ctx, client.ObjectKeyFromObject(cluster)) {
			into.flag(c.reachable, cluster.Status.ConnectionStatus == libv1.ConnectionHealthy, cluster.Namespace, cluster.Name)
		}
	}
	// A hub that has lost the management cluster still serves what its cache held.
	if beat := heartbeat.Newest(served, heartbeat.HubName(c.shard.Key())); !beat.Time.IsZero() {
		into.count(c.beatAge, int(time.Since(beat.Time.Time).Seconds()), c.shard.Key())
	}
}

func (c *collector) summaries(ctx context.Context, into sink) {
	var list configv1.ClusterSummaryList
	_ = c.cache.List(ctx, &list, client.UnsafeDisableDeepCopy)
	// Two summaries of one profile and cluster, as a copy by hand is, would fail the whole scrape.
	seen := map[[3]string]bool{}
	for i := range list.Items {
		summary := &list.Items[i]
		cluster, profile := selection.ClusterOf(summary), selection.ProfileOf(summary)
		ready, id := meta.FindStatusCondition(summary.Status.Conditions, edictv1.ConditionReady), [3]string{cluster.Namespace, cluster.Name, profile}
		if ready == nil || seen[id] || !c.shard.Holds(ctx, cluster) {
			continue
		}
		seen[id] = true
		into.flag(c.ready, ready.Status == metav1.ConditionTrue, append(id[:], ready.Reason)...)
		if watched := meta.FindStatusCondition(summary.Status.Conditions, edictv1.ConditionDriftWatched); watched != nil {
			into.flag(c.watched, watched.Status == metav1.ConditionTrue, id[:]...)
		}
		for _, release := range summary.Status.HelmReleaseSummaries {
			if release.LastCheckedTime != nil {
				into.flag(c.outdated, release.LatestVersion != "", append(id[:], release.ReleaseNamespace, release.ReleaseName)...)
			}
		}
		passed := 0
		for _, probe := range summary.Status.Probes {
			if probe.Passed {
				passed++
			}
		}
		if all := len(summary.Status.Probes); all > 0 {
			into.count(c.probes, passed, append(id[:], "passed")...)
			into.count(c.probes, all-passed, append(id[:], "failed")...)
		}
	}
}

func (c *collector) routes(ctx context.Context, into sink) {
	var list edictv1.AlertRouteList
	_ = c.cache.List(ctx, &list, client.UnsafeDisableDeepCopy)
	for i := range list.Items {
		route := &list.Items[i]
		into.count(c.firing, route.Status.Firing, route.Name)
		for _, notification := range route.Status.Notifications {
			into.flag(c.failing, notification.Status == edictv1.DeliveryFailed, route.Name, notification.Name)
		}
	}
}
