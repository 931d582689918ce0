package validate

import (
	"cmp"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/edict/edict/agent"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/fleet/window"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/tenant"
)

// Techsupport says what keeps one from running, apart from the content of its Secrets.
func Techsupport(support *libv1.Techsupport) (problems problem.List) {
	spec := &support.Spec
	_, badLimit := ArchiveLimit(support)
	_, badManagement := Collection("spec.fromManagement", spec.FromManagement)
	_, badManaged := Collection("spec.fromManaged", spec.FromManaged.Collection)
	problems.Add(tenant.Check(support.Labels), badLimit, badManagement, badManaged, collectedClusters(spec), schedule(spec), deliveryMethods(spec.DeliveryMethods))
	return problems
}

// ArchiveLimit is in bytes. Every type of receiver takes the default, and the hub holds an archive in memory.
func ArchiveLimit(support *libv1.Techsupport) (int, *problem.Problem) {
	const least, most = 64 << 10, 128 << 20
	written := cmp.Or(support.Annotations[libv1.ArchiveLimitAnnotation], "7Mi")
	limit, err := resource.ParseQuantity(written)
	if err != nil || limit.CmpInt64(least) < 0 || limit.CmpInt64(most) > 0 {
		annotation := problem.Annotation(libv1.ArchiveLimitAnnotation)
		return 0, invalidAt(annotation.Place.Field, "%s is %.50q; write a size from 64Ki to 128Mi", annotation.Words, written)
	}
	return int(limit.Value()), nil
}

// Selectors has one for each item of a Collection's lists.
type Selectors struct{ Resources, Pods, Events []*agent.Selector }

// Collection compiles the one in a field.
func Collection(field string, collection libv1.Collection) (selectors Selectors, invalid *problem.Problem) {
	compile := func(at string, spec libv1.ResourceSelector) *agent.Selector {
		selector, err := agent.CompileSelector(at, spec)
		if err != nil {
			invalid = cmp.Or(invalid, compileProblem(at, err))
		}
		return selector
	}
	for i, spec := range collection.Resources {
		selectors.Resources = append(selectors.Resources, compile(fmt.Sprintf("%s.resources[%d]", field, i), spec))
	}
	for i, logs := range collection.Logs {
		at := fmt.Sprintf("%s.logs[%d]", field, i)
		selectors.Pods = append(selectors.Pods, compile(at, libv1.ResourceSelector{Version: "v1", Kind: "Pod", Namespace: logs.Namespace, Name: logs.Name, LabelFilters: logs.LabelFilters}))
		if logs.SinceSeconds != nil && *logs.SinceSeconds < 1 {
			invalid = cmp.Or(invalid, invalidAt(at+".sinceSeconds", "%s.sinceSeconds is under 1; raise it, or leave it out", at))
		}
	}
	for i, events := range collection.Events {
		at := fmt.Sprintf("%s.events[%d]", field, i)
		selectors.Events = append(selectors.Events, compile(at, libv1.ResourceSelector{Version: "v1", Kind: "Event", Namespace: events.Namespace}))
		if events.Type != "" && events.Type != corev1.EventTypeNormal && events.Type != corev1.EventTypeWarning {
			invalid = cmp.Or(invalid, invalidAt(at+".type", "%s.type is %.50q; write Normal or Warning, or leave it out for both", at, events.Type))
		}
	}
	return selectors, invalid
}

func collectedClusters(spec *libv1.TechsupportSpec) *problem.Problem {
	managed := &spec.FromManaged
	selector, invalid := Selector("spec.fromManaged.clusterSelector", &managed.ClusterSelector)
	switch {
	case invalid != nil:
		return invalid
	case managed.IsEmpty() && spec.FromManagement.IsEmpty():
		return invalidAt("spec", "it collects nothing; add resources, logs or events to spec.fromManagement or spec.fromManaged")
	case !managed.IsEmpty() && selector.Empty() && len(managed.ClusterRefs) == 0:
		return invalidAt("spec.fromManaged", "spec.fromManaged selects no cluster; add clusterSelector or clusterRefs")
	}
	for i, ref := range managed.ClusterRefs {
		if at := fmt.Sprintf("spec.fromManaged.clusterRefs[%d]", i); libv1.TypeOf(ref) == "" || ref.Namespace == "" || ref.Name == "" {
			return invalidAt(at, "%s needs a namespace, a name, and the kind SveltosCluster or Cluster", at)
		}
	}
	return nil
}

func schedule(spec *libv1.TechsupportSpec) *problem.Problem {
	const field = "spec.schedulingConfig"
	config := spec.SchedulingConfig
	switch {
	case config == nil && spec.OnDemand:
		return nil
	case config == nil:
		return invalidAt("spec", "it would never run; set spec.onDemand or %s.schedule", field)
	case config.StartingDeadlineSeconds != nil && *config.StartingDeadlineSeconds < 1:
		return invalidAt(field+".startingDeadlineSeconds", "%s.startingDeadlineSeconds is under 1; raise it, or leave it out", field)
	}
	if _, err := window.Next(field+".schedule", config.Schedule, time.Now()); err != nil {
		return invalidAt(field+".schedule", "%v", err)
	}
	return nil
}

func deliveryMethods(methods []libv1.DeliveryMethod) *problem.Problem {
	if len(methods) == 0 {
		return invalidAt("spec.deliveryMethods", "spec.deliveryMethods is empty; add one, as the hub keeps no archive")
	}
	names := map[string]bool{"": true}
	for i, method := range methods {
		at := fmt.Sprintf("spec.deliveryMethods[%d]", i)
		if names[method.Name] {
			return invalidAt(at+".name", "%s needs a name that no other method has", at)
		} else if ref := method.SecretRef; ref == nil || ref.Namespace == "" || ref.Name == "" {
			return invalidAt(at, "%s needs a secretRef with the namespace and name of a Secret", at)
		}
		names[method.Name] = true
	}
	return nil
}
