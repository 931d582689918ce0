package promotion

import (
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/fleet/window"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/tenant"
)

// Label is the value of PromotionLabel on a promotion's profiles.
func Label(promotion string) string {
	return selection.Shorten(promotion, validation.LabelValueMaxLength)
}

// Owns tells whether a profile is one of a promotion's. They have no owner reference, since a restore changes UIDs.
// A tenant's promotion owns none that has other rights than the tenant's.
func Owns(p *configv1.ClusterPromotion, profile *configv1.ClusterProfile) bool {
	return profile.Namespace == "" && profile.Labels[configv1.PromotionLabel] == Label(p.Name) && tenant.Of(p.Labels).Covers(tenant.Of(profile.Labels))
}

// options are the annotations that a promotion passes on to its stages' profiles.
func options() []string {
	return []string{
		edictv1.DriftAnnotation, edictv1.EnforceWhenCleanAnnotation, edictv1.OnFailureAnnotation, edictv1.PruneBudgetAnnotation,
		edictv1.RolloutOrderAnnotation, edictv1.UnmanagedAnnotation, edictv1.WithdrawalBudgetAnnotation,
	}
}

func generated(p *configv1.ClusterPromotion, stage *configv1.Stage, prefix string, spec configv1.Spec) *configv1.ClusterProfile {
	spec.ClusterSelector = stage.ClusterSelector
	return &configv1.ClusterProfile{Spec: *spec.DeepCopy(), ObjectMeta: metav1.ObjectMeta{
		Name:   selection.Shorten(prefix+p.Name+"-"+stage.Name, validation.DNS1123SubdomainMaxLength),
		Labels: tenant.Of(p.Labels).Label(map[string]string{configv1.PromotionLabel: Label(p.Name)}), Annotations: map[string]string{configv1.StageAnnotation: stage.Name},
	}}
}

// Profile is that of a stage which the present profileSpec has reached, without its record.
func Profile(p *configv1.ClusterPromotion, stage *configv1.Stage) *configv1.ClusterProfile {
	profile := generated(p, stage, "", p.Spec.ProfileSpec)
	for _, key := range options() {
		if value, set := p.Annotations[key]; set {
			profile.Annotations[key] = value
		}
	}
	return profile
}

// verificationProfile deploys a stage's preHealthCheckDeployment.
func verificationProfile(p *configv1.ClusterPromotion, stage *configv1.Stage) *configv1.ClusterProfile {
	from := &p.Spec.ProfileSpec
	profile := generated(p, stage, "preverification-", configv1.Spec{
		PolicyRefs: stepsOf(stage).PreHealthCheckDeployment, SyncMode: configv1.SyncModeContinuous, StopMatchingBehavior: configv1.WithdrawPolicies,
		Tier: from.Tier, ContinueOnConflict: from.ContinueOnConflict, ContinueOnError: from.ContinueOnError,
	})
	profile.Labels[configv1.VerificationLabel] = "true"
	// It leaves all its clusters after each use.
	profile.Annotations[edictv1.WithdrawalBudgetAnnotation] = "off"
	return profile
}

// IsVerification tells the profile of a preHealthCheckDeployment from that of a stage.
func IsVerification(profile *configv1.ClusterProfile) bool {
	return profile.Labels[configv1.VerificationLabel] != ""
}

func stepsOf(stage *configv1.Stage) configv1.TriggerSteps {
	switch t := stage.Trigger; {
	case t != nil && t.Auto != nil:
		return t.Auto.TriggerSteps
	case t != nil && t.Manual != nil:
		return t.Manual.TriggerSteps
	}
	return configv1.TriggerSteps{}
}

// windowAt gives an open window for a stage that has none.
func windowAt(stage *configv1.Stage, index int, now time.Time) (window.State, error) {
	if t := stage.Trigger; t != nil && t.Auto != nil && t.Auto.PromotionWindow != nil {
		return window.In(fmt.Sprintf("spec.stages[%d].trigger.auto.promotionWindow", index), *t.Auto.PromotionWindow, now)
	}
	return window.State{Open: true}, nil
}

// InProfileSpec turns the path of a profile's field into that of the promotion's.
func InProfileSpec(field string) string {
	if rest, inSpec := strings.CutPrefix(field, "spec."); inSpec {
		return "spec.profileSpec." + rest
	}
	return field
}

// Validate gives what keeps a promotion from being served. Its profiles then stay as they are.
func Validate(p *configv1.ClusterPromotion) (problems problem.List) {
	invalid := func(field, format string, args ...any) {
		problems.Add(problem.New(problem.Invalid, format, args...).At(problem.Place{Field: field}))
	}
	spec := &p.Spec.ProfileSpec
	if len(spec.ClusterSelector.MatchLabels)+len(spec.ClusterSelector.MatchExpressions)+len(spec.ClusterRefs)+len(spec.SetRefs) > 0 {
		invalid("spec.profileSpec", "spec.profileSpec takes no clusterSelector, clusterRefs or setRefs; choose the clusters in spec.stages")
	}
	for i := range p.Spec.Stages {
		stage, field := &p.Spec.Stages[i], fmt.Sprintf("spec.stages[%d]", i)
		if len(validation.IsDNS1123Subdomain(Profile(p, stage).Name)) > 0 {
			invalid(field+".name", "%s.name is %q, which cannot be part of a ClusterProfile's name; use lower-case letters, digits and hyphens", field, stage.Name)
		}
		if _, err := metav1.LabelSelectorAsSelector(&stage.ClusterSelector); err != nil {
			invalid(field+".clusterSelector", "%s.clusterSelector: %v; correct it", field, err)
		}
		if _, err := windowAt(stage, i, time.Now()); err != nil {
			invalid(field+".trigger.auto.promotionWindow", "%v", err)
		}
	}
	if len(problems) == 0 {
		// Only the labels and annotations are left to be wrong.
		_, unusable := selection.Of(Profile(p, &configv1.Stage{}))
		problems.Add(unusable)
	}
	return problems
}

// Names gives those of all the profiles that a promotion may make.
func Names(p *configv1.ClusterPromotion) (names []string) {
	for i := range p.Spec.Stages {
		stage := &p.Spec.Stages[i]
		if names = append(names, Profile(p, stage).Name); len(stepsOf(stage).PreHealthCheckDeployment) > 0 {
			names = append(names, verificationProfile(p, stage).Name)
		}
	}
	return names
}

// contentSpec is the profileSpec that a stage's profile was made from.
func contentSpec(profile *configv1.ClusterProfile, checks int) *configv1.Spec {
	spec := profile.Spec.DeepCopy()
	spec.ClusterSelector, spec.ClusterRefs, spec.SetRefs = metav1.LabelSelector{}, nil, nil
	spec.ValidateHealths = spec.ValidateHealths[:len(spec.ValidateHealths)-min(max(checks, 0), len(spec.ValidateHealths))]
	return spec
}

// leftChecks counts the postDelayHealthChecks that Sveltos has left at the end of a profile's validateHealths.
func leftChecks(p *configv1.ClusterPromotion, stage *configv1.Stage, profile *configv1.ClusterProfile) (n int) {
	for _, check := range slices.Backward(profile.Spec.ValidateHealths) {
		named := func(other configv1.Check) bool { return other.Name == check.Name }
		if !slices.ContainsFunc(stepsOf(stage).PostDelayHealthChecks, named) || slices.ContainsFunc(p.Spec.ProfileSpec.ValidateHealths, named) {
			break
		}
		n++
	}
	return n
}
