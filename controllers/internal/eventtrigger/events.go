package eventtrigger

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	triggerv1 "github.com/edict/edict/api/trigger/v1beta1"
	"github.com/edict/edict/controllers/internal/agentspec"
	"github.com/edict/edict/controllers/internal/report"
	"github.com/edict/edict/controllers/internal/servedkinds"
	"github.com/edict/edict/internal/fleet/capi"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/tenant"
	"github.com/edict/edict/internal/validate"
	"github.com/edict/edict/templates"
)

// errUnread is a failure that no watch will end.
var errUnread = errors.New("cannot read")

// event is what one profile is made for.
type event struct {
	identity
	source      string
	clusterType libv1.ClusterType
	data        templates.Event
	// keptNames holds the names that Sveltos chose, by the default ones.
	keptNames map[string]string
}

// sourcesOf reads a trigger's choice of clusters. With a problem, nothing is generated or withdrawn.
func sourcesOf(ctx context.Context, reader client.Reader, trigger *triggerv1.EventTrigger) (none agentspec.Sources, _ *problem.Problem) {
	if trigger.DeletionTimestamp != nil {
		return none, nil
	}
	if invalid := validate.Trigger(trigger); invalid != nil {
		return none, invalid
	}
	return agentspec.SourceClusters(ctx, reader, trigger)
}

func selects(sources agentspec.Sources, cluster *libv1.SveltosCluster) bool {
	return cluster.DeletionTimestamp == nil && sources.Include(cluster)
}

// pause names the annotation that pauses a trigger, if one does.
func pause(trigger *triggerv1.EventTrigger) string {
	for _, key := range []string{configv1.ProfilePausedAnnotation, configv1.PausedAnnotation} {
		if _, set := trigger.Annotations[key]; set {
			return key
		}
	}
	return ""
}

// observe gives a selected cluster's events. With an error they are unknown.
func (p *pass) observe(ctx context.Context, subscription *kube.Subscription, cluster *libv1.SveltosCluster) ([]event, error) {
	trigger := p.trigger
	name, err := agentspec.EventSourceName(p.templates.Within(ctx), trigger, cluster)
	if err != nil {
		return nil, problem.New(problem.Invalid, "spec.eventSourceName: %v", err)
	}
	source := &libv1.EventSource{}
	err = p.client.Get(ctx, client.ObjectKey{Name: name}, source, client.UnsafeDisableDeepCopy)
	if apierrors.IsNotFound(err) || source.DeletionTimestamp != nil {
		return nil, problem.New(problem.Invalid, "EventSource %q does not exist; create it, or correct spec.eventSourceName", name)
	} else if err != nil {
		return nil, err
	}
	if own := tenant.Of(trigger.Labels); !own.Covers(tenant.Of(source.Labels)) {
		return nil, problem.New(problem.Invalid, "EventSource %s is not the tenant's, and may see more than that; give it the labels of %s", name, own)
	}
	if _, unusable := p.Catalog.Spec(source); unusable != nil {
		return nil, problem.New(unusable.Kind, "EventSource %s: %s", name, unusable.Message)
	}
	stored := &libv1.EventReport{}
	if err := p.client.Get(ctx, report.Name(name, cluster.Reference()), stored, client.UnsafeDisableDeepCopy); client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	switch evaluation := stored.Spec.Evaluation; {
	case cluster.Status.ConnectionStatus == libv1.ConnectionDown, !cluster.Status.Ready && cluster.Status.FailureMessage != "":
		return nil, problem.New(problem.Unreachable, "it cannot be reached, so its profiles stay as they are")
	case !evaluation.Current(source, cluster):
		return nil, problem.New(problem.InProgress, "waiting for its report on EventSource %s", name)
	case evaluation.Failure != "":
		return nil, problem.New(problem.Failed, "EventSource %s: %s", name, evaluation.Failure)
	}
	if doubt := servedkinds.Doubt(source, source.Status.Kinds, stored.Spec.Evaluation.UnservedKinds); doubt != nil {
		return nil, problem.New(doubt.Kind, "EventSource %s: %s", name, doubt.Message)
	}
	if stored, err = report.Unseal(ctx, p.Keys, stored); err != nil {
		return nil, fmt.Errorf("%w the Secrets in its report: %w", errUnread, err)
	}
	all := event{identity: identity{pair: p.pair}, source: name, clusterType: cluster.Type()}
	all.data, err = eventData(stored, cluster, source.Spec.CollectResources)
	if p.messaging = len(source.Spec.MessagingMatchCriteria) > 0; p.messaging {
		all.data.CloudEvents = cloudEventsOf(stored)
	}
	if err != nil || len(all.data.Matching)+len(all.data.CloudEvents) == 0 {
		return nil, err
	}
	if cluster.Type() == libv1.ClusterTypeCapi {
		body, err := p.Sources.Get(ctx, subscription, capi.RecordOf(cluster).Served(capi.ClusterKind), p.cluster())
		if err != nil {
			return nil, fmt.Errorf("%w its Cluster: %w", errUnread, err)
		} else if body == nil {
			return nil, problem.New(problem.InProgress, "its Cluster has gone")
		}
		all.data.Cluster = capi.ForTemplates(object.WithMetadata(body, object.ManagedFields, nil), cluster)
	}
	if trigger.Spec.OneForEvent {
		return append(all.split(), p.splitCloudEvents(ctx, all)...), nil
	}
	return []event{all}, nil
}

func eventData(stored *libv1.EventReport, cluster *libv1.SveltosCluster, collected bool) (data templates.Event, err error) {
	for _, ref := range stored.Spec.MatchingResources {
		data.Matching = append(data.Matching, templates.MatchingResource{APIVersion: ref.APIVersion, Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name})
	}
	if data.Cluster, err = agentspec.TemplateData(cluster); err != nil || !collected {
		return data, err
	}
	if data.Resources, err = report.Resources(stored); err == nil && len(data.Resources) != len(data.Matching) {
		err = problem.New(problem.Failed, "EventReport %s names %d objects and holds %d; delete it to have it written again", stored.Name, len(data.Matching), len(data.Resources))
	}
	return data, err
}

// split gives an event for each object, however many versions of it were selected.
func (e event) split() (events []event) {
	seen := map[string]bool{}
	for i, matching := range e.data.Matching {
		key := object.Key{Namespace: matching.Namespace, Name: matching.Name}
		if key.Kind = matching.Kind; strings.Contains(matching.APIVersion, "/") {
			group, _, _ := strings.Cut(matching.APIVersion, "/")
			key.Kind += "." + group
		}
		one := e
		one.Object, one.data.Single, one.data.Matching = key.String(), true, e.data.Matching[i:i+1]
		if one.data.CloudEvents = e.data.CloudEvents[:0]; e.data.Resources != nil {
			one.data.Resources = e.data.Resources[i : i+1]
		}
		if !seen[one.Object] {
			seen[one.Object], events = true, append(events, one)
		}
	}
	return events
}
