package clustersummary

import (
	"errors"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/deploy"
	"github.com/edict/edict/internal/deploy/claims"
)

// counters have series for each summary, for as long as this hub remembers it.
type counters struct{ deploys, drifts *prometheus.CounterVec }

func newCounters() (counters, error) {
	counter := func(name, help, label string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{"cluster_namespace", "cluster_name", "profile", label})
	}
	c := counters{
		deploys: counter("edict_deploys_total", "Passes that deployed content, or of which a write or Helm action failed.", "result"),
		drifts:  counter("edict_drifts_total", "Drifts recorded, by what was done about them.", "action"),
	}
	return c, errors.Join(metrics.Registry.Register(c.deploys), metrics.Registry.Register(c.drifts))
}

// tally counts the passes that wrote, and those of which a write failed.
type tally struct{ Applied, Failed int }

func tallyOf(result deploy.Result) tally {
	switch features := configv1.Features(); {
	case slices.ContainsFunc(features, func(f configv1.FeatureID) bool { return result.Refused[f] }):
		return tally{Failed: 1}
	case slices.ContainsFunc(features, func(f configv1.FeatureID) bool { return result.Applied[f] }):
		return tally{Applied: 1}
	}
	return tally{}
}

// count starts each series at zero, as Prometheus would otherwise miss its first increase.
func (c counters) count(owner claims.Owner, passes tally, drifts bool) {
	c.deploys.WithLabelValues(owner.Summary.Namespace, owner.Cluster, owner.Profile, "applied").Add(float64(max(passes.Applied, 0)))
	c.deploys.WithLabelValues(owner.Summary.Namespace, owner.Cluster, owner.Profile, "failed").Add(float64(max(passes.Failed, 0)))
	if drifts {
		for _, action := range []edictv1.DriftAction{edictv1.ActionRepaired, edictv1.ActionReported, edictv1.ActionSuspended, edictv1.ActionBackedOff, edictv1.ActionFailed} {
			c.driftsOf(owner, action)
		}
	}
}

func (c counters) driftsOf(owner claims.Owner, action edictv1.DriftAction) prometheus.Counter {
	return c.drifts.WithLabelValues(owner.Summary.Namespace, owner.Cluster, owner.Profile, string(action))
}

func (c counters) dropSeries(owner claims.Owner) {
	labels := prometheus.Labels{"cluster_namespace": owner.Summary.Namespace, "cluster_name": owner.Cluster, "profile": owner.Profile}
	c.deploys.DeletePartialMatch(labels)
	c.drifts.DeletePartialMatch(labels)
}
