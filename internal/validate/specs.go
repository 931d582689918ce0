package validate

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/edict/edict/agent"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	triggerv1 "github.com/edict/edict/api/trigger/v1beta1"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/tenant"
)

// Trigger says what keeps an EventTrigger from being served, apart from its choice of source clusters.
func Trigger(trigger *triggerv1.EventTrigger) *problem.Problem {
	destinations, invalid := Selector("spec.destinationClusterSelector", &trigger.Spec.DestinationClusterSelector)
	if cause := cmp.Or(tenant.Check(trigger.Labels), invalid); cause != nil {
		return cause
	}
	switch trust, set := trigger.Annotations[triggerv1.TrustAnnotation]; {
	case !destinations.Empty() && NamesDestination(&trigger.Spec):
		return invalidAt("spec.destinationCluster", "spec.destinationCluster and spec.destinationClusterSelector are both set; remove one")
	case !trigger.Spec.OneForEvent && cmp.Or(trigger.Spec.CloudEventAction, "Create") != "Create":
		return invalidAt("spec.cloudEventAction", "spec.cloudEventAction is for the profile of one event; set spec.oneForEvent, or remove it")
	case set && trust != "true" && trust != "false":
		annotation := problem.Annotation(triggerv1.TrustAnnotation)
		return invalidAt(annotation.Place.Field, `%s is %q; write "true" or "false"`, annotation.Words, trust)
	}
	return nil
}

// NamesDestination tells whether a trigger has a destinationCluster that is not empty.
func NamesDestination(spec *triggerv1.EventTriggerSpec) bool {
	return spec.DestinationCluster != nil && *spec.DestinationCluster != corev1.ObjectReference{}
}

// LivenessChecks gives a problem for each check that LivenessFault finds fault with.
func LivenessChecks(check *libv1.ClusterHealthCheck) (invalid problem.List) {
	for i, liveness := range check.Spec.LivenessChecks {
		if fault := LivenessFault(liveness); fault != "" {
			field := fmt.Sprintf("spec.livenessChecks[%d]", i)
			invalid.Add(invalidAt(field, "%s: %s", field, fault))
		}
	}
	return invalid
}

// LivenessFault says why a check of a ClusterHealthCheck cannot be run, or nothing if it can.
func LivenessFault(liveness libv1.LivenessCheck) string {
	ref := liveness.LivenessSourceRef
	if liveness.Type == libv1.LivenessHealthCheck && (ref == nil || ref.Name == "" || ref.Kind != "" && ref.Kind != string(agent.HealthCheck)) {
		return "type HealthCheck needs a livenessSourceRef with the name of a HealthCheck"
	}
	return ""
}

// Renewal says why a cluster's token cannot be renewed as it asks.
func Renewal(option *libv1.TokenRequestRenewalOption) *problem.Problem {
	const field = "spec.tokenRequestRenewalOption"
	// shortestLifetime is the API server's own limit. A lifetime that is left out is always longer.
	const shortestLifetime, shortestInterval = 10 * time.Minute, time.Second
	switch lifetime := option.TokenDuration; {
	case option.RenewTokenRequestInterval.Duration < shortestInterval:
		return invalidAt(field, "%s.renewTokenRequestInterval is under a second; write a duration such as 1h", field)
	case lifetime != nil && lifetime.Duration != 0 && lifetime.Duration < shortestLifetime:
		return invalidAt(field, "%s.tokenDuration is under 10m, which Kubernetes refuses; raise it, or leave it out", field)
	}
	if faults := validation.IsConfigMapKey(option.KubeconfigKeyName); option.KubeconfigKeyName != "" && faults != nil {
		return invalidAt(field, "%s.kubeconfigKeyName: %s", field, strings.Join(faults, "; "))
	}
	return nil
}

// RoleRequest says what keeps one from being served. What it has granted then stays.
func RoleRequest(request *libv1.RoleRequest) *problem.Problem {
	if err := tenant.Named(request).Validate(); err != nil {
		return invalidAt("spec.serviceAccountName", "spec.serviceAccountNamespace and spec.serviceAccountName: %v", err)
	}
	_, invalid := Selector("spec.clusterSelector", &request.Spec.ClusterSelector)
	return invalid
}
