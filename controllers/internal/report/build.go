package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/edict/edict/agent"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/controllers/internal/servedkinds"
)

const separator = "---"

// build gives the report of a verdict. stored is nil if there is none yet.
func build(cluster *libv1.SveltosCluster, spec agent.Spec, verdict agent.Verdict, stored client.Object) client.Object {
	shape := shapeOf(verdict.Kind)
	next := shape.empty
	if stored != nil {
		next, _ = stored.DeepCopyObject().(client.Object)
	}
	name := Name(verdict.Name, cluster.Reference())
	next.SetNamespace(name.Namespace)
	next.SetName(name.Name)
	labels := map[string]string{}
	maps.Copy(labels, next.GetLabels())
	labels[shape.specLabel], labels[shape.clusterLabel], labels[shape.typeLabel] = labelValue(verdict.Name), labelValue(cluster.Name), cluster.Type().Lower()
	next.SetLabels(labels)
	next.SetOwnerReferences([]metav1.OwnerReference{
		{APIVersion: libv1.GroupVersion.String(), Kind: libv1.SveltosClusterKind, Name: cluster.Name, UID: cluster.UID},
	})

	evaluation := HeaderOf(next).Evaluation
	now := libv1.Evaluation{SpecUID: verdict.UID, ClusterUID: cluster.UID, Generation: verdict.Generation, Failure: verdict.Error}
	if verdict.Error == "" {
		now.ResultGeneration, now.UnservedKinds = verdict.Generation, servedkinds.Unserved(spec, verdict)
	} else if evaluation.SpecUID == now.SpecUID && evaluation.ClusterUID == now.ClusterUID {
		now.ResultGeneration, now.UnservedKinds = evaluation.ResultGeneration, evaluation.UnservedKinds
		*evaluation = now
		return next
	}
	about := libv1.ReportedCluster{ClusterNamespace: cluster.Namespace, ClusterName: cluster.Name, ClusterType: cluster.Type()}
	switch r := next.(type) {
	case *libv1.ClassifierReport:
		r.Spec = libv1.ClassifierReportSpec{ReportedCluster: about, ClassifierName: verdict.Name, Match: verdict.Match, Evaluation: now}
	case *libv1.HealthCheckReport:
		r.Spec = libv1.HealthCheckReportSpec{
			ReportedCluster: about, HealthCheckName: verdict.Name, ResourceStatuses: verdict.Health, Omitted: int(verdict.Omitted), Evaluation: now,
		}
	case *libv1.EventReport:
		var earlier [][]byte
		// After an edit of the EventSource they may no longer match, and the report lacks their subjects on NATS to tell.
		if evaluation.SpecUID == now.SpecUID && evaluation.ClusterUID == now.ClusterUID && evaluation.ResultGeneration == now.Generation {
			earlier = r.Spec.CloudEvents
		}
		r.Spec = libv1.EventReportSpec{ReportedCluster: about, EventSourceName: verdict.Name, MatchingResources: verdict.Matching, Evaluation: now}
		r.Spec.Resources = joined(verdict)
		for _, event := range verdict.CloudEventsAfter(earlier) {
			r.Spec.CloudEvents = append(r.Spec.CloudEvents, event)
		}
	}
	// The client decodes its reply into the report, and the verdict is shared.
	next, _ = next.DeepCopyObject().(client.Object)
	return next
}

func joined(verdict agent.Verdict) (text []byte) {
	for _, resource := range verdict.Resources {
		text = append(append(text, resource...), separator...)
	}
	return text
}

// Resources decodes the objects of an EventReport. Splitting at the dashes would cut an object that holds some.
func Resources(r *libv1.EventReport) (objects []map[string]any, err error) {
	for rest := r.Spec.Resources; len(rest) > 0; {
		var (
			raw     json.RawMessage
			content map[string]any
		)
		decoder := json.NewDecoder(bytes.NewReader(rest))
		if decoder.Decode(&raw) != nil || utiljson.Unmarshal(raw, &content) != nil {
			return nil, fmt.Errorf("EventReport %s/%s: object %d of spec.resources is not JSON", r.Namespace, r.Name, len(objects)+1)
		}
		objects, rest = append(objects, content), bytes.TrimPrefix(rest[decoder.InputOffset():], []byte(separator))
	}
	return objects, nil
}

// Healthy tells whether every object in a report is graded Healthy.
func Healthy(r *libv1.HealthCheckReport) bool {
	for _, status := range r.Spec.ResourceStatuses {
		if status.HealthStatus != libv1.HealthHealthy {
			return false
		}
	}
	return true
}
