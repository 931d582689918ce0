package validate

import (
	"encoding/json"

	"sigs.k8s.io/controller-runtime/pkg/client"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	triggerv1 "github.com/edict/edict/api/trigger/v1beta1"
	"github.com/edict/edict/internal/fleet/promotion"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/render"
)

// Unsupported names the fields that Edict accepts but does not implement, which keep an object from being served.
func Unsupported(o client.Object) (fields []problem.Field) {
	note := func(used bool, path string) {
		if used {
			fields = append(fields, problem.FieldAt(path))
		}
	}
	switch o := o.(type) {
	case *configv1.ClusterProfile:
		return render.Unsupported(&o.Spec, o.Labels)
	case *configv1.Profile:
		return render.Unsupported(&o.Spec, o.Labels)
	case *configv1.ClusterPromotion:
		return promotion.Unsupported(o)
	case *libv1.SveltosCluster:
		note(o.Spec.PullMode, "spec.pullMode")
		note(o.Spec.WorkloadIdentity != nil, "spec.workloadIdentity")
	case *libv1.EventSource:
		note(len(o.Spec.MessagingMatchCriteria) > 0, "spec.messagingMatchCriteria")
		fields = append(fields, render.TenantLabels(o.Labels)...)
	case *triggerv1.EventTrigger:
		fields = render.TenantLabels(o.Labels)
		note(o.Spec.CloudEventAction != "" && o.Spec.CloudEventAction != "Create", "spec.cloudEventAction")
	}
	return fields
}

// UnsupportedInProfiles names the fields of a trigger that each of its profiles would report.
func UnsupportedInProfiles(trigger *triggerv1.EventTrigger) []problem.Field {
	var spec configv1.Spec
	// The fields that the two kinds share have the same types.
	_ = json.Unmarshal([]byte(object.JSON(trigger.Spec)), &spec)
	return render.Unsupported(&spec, nil)
}
