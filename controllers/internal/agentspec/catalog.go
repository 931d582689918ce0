// Package agentspec says which specs each cluster's agent gets, wherever that
// agent runs: every Classifier, and the HealthChecks and EventSources that some
// Demand asks for.
package agentspec

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/edict/edict/agent"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/fleet/selection"
)

// Demand is one reason for clusters to get specs of a kind.
type Demand struct {
	Kind agent.Kind
	// By is an empty object of the kind that asks. Names is called again when the
	// generation, labels or annotations of such an object change, and when the cluster does.
	By client.Object
	// BySets has Names called again when the picks of a ClusterSet change.
	BySets bool
	// Names gives the specs that a cluster should get. They need not exist. The report
	// of a spec that is left out is deleted; after an error nothing changes.
	Names func(ctx context.Context, reader client.Reader, cluster *libv1.SveltosCluster) ([]string, error)
}

// Catalog knows the specs, and compiles each generation once for the whole fleet.
type Catalog struct {
	reader  client.Reader
	demands []Demand
	// NATS allows messagingMatchCriteria. Set it before the first use.
	NATS bool

	mu       sync.Mutex
	compiled map[specName]agent.Spec
}

type specName struct {
	kind agent.Kind
	name string
}

// NewCatalog reads from the manager's cache.
func NewCatalog(reader client.Reader, demands ...Demand) *Catalog {
	return &Catalog{reader: reader, demands: demands, compiled: map[specName]agent.Spec{}}
}

// For gives a cluster's specs, in order of kind and name. Those that cannot be
// evaluated are among them, so that their reports say so and keep their results.
func (c *Catalog) For(ctx context.Context, cluster *libv1.SveltosCluster) ([]agent.Spec, error) {
	var classifiers libv1.ClassifierList
	if err := c.reader.List(ctx, &classifiers, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	var objects []client.Object
	for i := range classifiers.Items {
		objects = append(objects, &classifiers.Items[i])
	}
	for _, kind := range []agent.Kind{agent.EventSource, agent.HealthCheck} {
		names, err := c.demanded(ctx, cluster, kind)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			o := Empty(kind)
			if err := c.reader.Get(ctx, client.ObjectKey{Name: name}, o); err == nil {
				objects = append(objects, o)
			} else if client.IgnoreNotFound(err) != nil {
				return nil, err
			}
		}
	}
	var specs []agent.Spec
	for _, o := range objects {
		if o.GetDeletionTimestamp() == nil {
			spec, _ := c.Spec(o)
			specs = append(specs, spec)
		}
	}
	slices.SortFunc(specs, func(a, b agent.Spec) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name)) })
	return specs, nil
}

// Gets tells whether a cluster gets a spec, if that exists.
func (c *Catalog) Gets(ctx context.Context, cluster *libv1.SveltosCluster, kind agent.Kind, name string) (bool, error) {
	if kind == agent.Classifier {
		return true, nil
	}
	names, err := c.demanded(ctx, cluster, kind)
	return slices.Contains(names, name), err
}

func (c *Catalog) demanded(ctx context.Context, cluster *libv1.SveltosCluster, kind agent.Kind) (names []string, err error) {
	for _, demand := range c.demands {
		if demand.Kind == kind {
			more, failure := demand.Names(ctx, c.reader, cluster)
			names, err = append(names, more...), errors.Join(err, failure)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// WatchSpecs has a controller handle every change that may alter the answer of For, apart from those to the cluster.
func (c *Catalog) WatchSpecs(b *builder.Builder, handle handler.EventHandler) {
	for _, kind := range []agent.Kind{agent.Classifier, agent.EventSource, agent.HealthCheck} {
		b.Watches(Empty(kind), handle, edited())
		c.WatchDemands(b, kind, handle)
	}
}

// WatchDemands does the same for the answer of Gets.
func (c *Catalog) WatchDemands(b *builder.Builder, kind agent.Kind, handle handler.EventHandler) {
	for _, demand := range c.demands {
		if demand.Kind == kind {
			b.Watches(demand.By, handle, edited())
		}
		if demand.Kind == kind && demand.BySets {
			b.Watches(&libv1.ClusterSet{}, handle, selection.PicksChanged())
		}
	}
}

// edited passes over writes to status.
func edited() builder.Predicates {
	replaced := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool { return e.ObjectOld.GetUID() != e.ObjectNew.GetUID() }}
	return builder.WithPredicates(predicate.Or[client.Object](
		predicate.GenerationChangedPredicate{}, predicate.LabelChangedPredicate{}, predicate.AnnotationChangedPredicate{}, replaced))
}
