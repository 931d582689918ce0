package eventtrigger

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	libv1 "github.com/edict/edict/api/lib/v1beta1"
	triggerv1 "github.com/edict/edict/api/trigger/v1beta1"
	"github.com/edict/edict/controllers/internal/report"
	"github.com/edict/edict/internal/fleet/capi"
	"github.com/edict/edict/internal/kube/source"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/templates"
)

// sveltosMark reads the labels on what Sveltos generated as a mark.
func sveltosMark(o client.Object) (mark, bool) {
	labels := o.GetLabels()
	p := pair{labels[triggerv1.TriggerLabel], labels[triggerv1.ClusterNamespaceLabel], labels[triggerv1.ClusterNameLabel]}
	if p.Trigger == "" || p.ClusterNamespace == "" || p.ClusterName == "" {
		return mark{}, false
	}
	return mark{identity: sveltosIdentity(p, labels), Name: o.GetName(), KeepsName: true}, true
}

// sveltosIdentity lacks the object's kind, which Sveltos does not record.
func sveltosIdentity(p pair, labels map[string]string) identity {
	if source, isCloudEvent := labels[triggerv1.CloudEventSourceLabel]; isCloudEvent {
		return identity{p, cloudPrefix + source + "/" + labels[triggerv1.CloudEventSubjectLabel]}
	} else if labels[triggerv1.ResourceNameLabel] == "" {
		return identity{pair: p}
	}
	return identity{pair: p, Object: "object " + labels[triggerv1.ResourceNamespaceLabel] + "/" + labels[triggerv1.ResourceNameLabel]}
}

// alias is the identity that the product has if Sveltos made it.
func (p *product) alias() identity { return sveltosIdentity(p.pair, p.marks) }

// alias is the same for a single event.
func (e event) alias() identity {
	if e.isCloudEvent() {
		return sveltosIdentity(e.pair, cloudLabels(e.data.CloudEvents[0]))
	}
	matching := e.data.Matching[0]
	return sveltosIdentity(e.pair, map[string]string{triggerv1.ResourceNamespaceLabel: matching.Namespace, triggerv1.ResourceNameLabel: matching.Name})
}

// inherit files what Sveltos made under the event that it was made for, and tells each event which names to keep.
func (p *pass) inherit(events []event) {
	for i := range events {
		e := &events[i]
		if e.data.Single {
			alias := e.alias()
			if left, found := p.held[alias]; found {
				own := p.held[e.identity]
				p.held[e.identity] = holdings{slices.Concat(own.profiles, left.profiles), slices.Concat(own.copies, left.copies)}
				delete(p.held, alias)
			}
		}
		for _, profile := range p.held[e.identity].profiles {
			e.keepName(profile)
		}
		for _, copied := range p.held[e.identity].copies {
			if labels := copied.GetLabels(); labels[triggerv1.FromGeneratorLabel] == "" {
				e.keepName(copied, kindOf(copied), labels[triggerv1.RefNamespaceLabel], labels[triggerv1.RefNameLabel])
			}
		}
	}
}

func (e *event) keepName(o client.Object, parts ...string) {
	if m, _ := markOf(o); !m.KeepsName || o.GetDeletionTimestamp() != nil {
		return
	}
	if e.keptNames == nil {
		e.keptNames = map[string]string{}
	}
	// If Sveltos made two, every pass must keep the same one.
	name := e.name(parts...)
	e.keptNames[name] = min(cmp.Or(e.keptNames[name], o.GetName()), o.GetName())
}

// defaultName is identity.name, unless Sveltos has named the object already.
func (e event) defaultName(parts ...string) string {
	name := e.name(parts...)
	return cmp.Or(e.keptNames[name], name)
}

// Rehearse makes in memory what a trigger would make of a report that Sveltos's agent wrote, and gives the first failure.
func Rehearse(ctx context.Context, read source.Reader, namespace string, trigger *triggerv1.EventTrigger, cluster *libv1.SveltosCluster, stored *libv1.EventReport) (err error) {
	if report.Sealed(stored) {
		return nil
	}
	all := event{identity: identity{pair: pair{trigger.Name, cluster.Namespace, cluster.Name}}, source: stored.Spec.EventSourceName, clusterType: cluster.Type()}
	if all.data, err = eventData(stored, cluster, len(stored.Spec.Resources) > 0); err != nil || len(all.data.Matching) == 0 {
		return err
	}
	if cluster.Type() == libv1.ClusterTypeCapi {
		body, err := read(ctx, capi.RecordOf(cluster).Served(capi.ClusterKind), all.cluster())
		if body == nil {
			return err
		}
		all.data.Cluster = capi.ForTemplates(body, cluster)
	}
	events := []event{all}
	if trigger.Spec.OneForEvent {
		events = all.split()
	}
	if len(events) > MaxProfiles {
		return problem.New(problem.Invalid, "more than %d objects match, so no profile would be added; narrow the EventSource", MaxProfiles)
	}
	w := workshop{trigger: trigger, namespace: namespace, templates: templates.NewEngine(), read: func(ctx context.Context, kind string, name types.NamespacedName) (map[string]any, error) {
		return read(ctx, schema.GroupVersionKind{Version: "v1", Kind: kind}, name)
	}}
	for _, e := range events {
		if _, err := w.build(ctx, e); err != nil {
			return err
		}
	}
	return nil
}
