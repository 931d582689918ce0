// Package validate says what is wrong with one of Edict's objects on its own, whatever the clusters hold.
// The reconcilers and the previews both ask it, so that they cannot disagree. It does no I/O.
package validate

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/edict/edict/agent"
	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	triggerv1 "github.com/edict/edict/api/trigger/v1beta1"
	"github.com/edict/edict/internal/fleet/promotion"
	"github.com/edict/edict/internal/fleet/window"
	"github.com/edict/edict/internal/kube/access"
	"github.com/edict/edict/internal/problem"
)

// Object gives what the hub would report of an object. Profiles and sets are left to package selection, as they depend on each other.
func Object(o client.Object) (problems problem.List) {
	switch o := o.(type) {
	case *libv1.Classifier, *libv1.ManagementClusterClassifier, *libv1.HealthCheck, *libv1.EventSource:
		_, invalid := Compile(AgentSpec(o))
		problems.Add(invalid)
	case *libv1.SveltosCluster:
		problems.Add(problem.NotSupported(Unsupported(o)...), access.Validate(o))
		problems.Add(cluster(&o.Spec)...)
	case *triggerv1.EventTrigger:
		_, invalid := Selector("spec.sourceClusterSelector", &o.Spec.SourceClusterSelector)
		problems.Add(Trigger(o), invalid)
	case *libv1.ClusterHealthCheck:
		_, invalid := Selector("spec.clusterSelector", &o.Spec.ClusterSelector)
		problems.Add(slices.Concat(problem.List{invalid}, LivenessChecks(o))...)
	case *configv1.ClusterPromotion:
		return promotion.Validate(o)
	case *libv1.RoleRequest:
		problems.Add(RoleRequest(o))
	case *libv1.Techsupport:
		return Techsupport(o)
	case *edictv1.AlertRoute:
		_, invalid := Selector("spec.clusterSelector", o.Spec.ClusterSelector)
		problems.Add(invalid)
	}
	return problems
}

func cluster(spec *libv1.SveltosClusterSpec) (problems problem.List) {
	if spec.ActiveWindow != nil {
		if _, err := window.At(*spec.ActiveWindow, time.Now()); err != nil {
			problems.Add(invalidAt("spec.activeWindow", "%v", err))
		}
	}
	if _, err := agent.CompileChecks("spec.readinessChecks", spec.ReadinessChecks); err != nil {
		problems.Add(compileProblem("spec.readinessChecks", err))
	}
	if _, err := agent.CompileChecks("spec.livenessChecks", spec.LivenessChecks); err != nil {
		problems.Add(compileProblem("spec.livenessChecks", err))
	}
	if spec.TokenRequestRenewalOption != nil {
		problems.Add(Renewal(spec.TokenRequestRenewalOption))
	}
	return problems
}

// Selector reads the label selector in a field.
func Selector(field string, written *metav1.LabelSelector) (labels.Selector, *problem.Problem) {
	selector, err := metav1.LabelSelectorAsSelector(written)
	if err != nil {
		return nil, invalidAt(field, "%s: %v; correct it", field, err)
	}
	return selector, nil
}

func invalidAt(field, format string, args ...any) *problem.Problem {
	return problem.New(problem.Invalid, format, args...).At(problem.Place{Field: field})
}
