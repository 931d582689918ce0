package preview

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/fleet/promotion"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/preview/checkout"
	"github.com/edict/edict/internal/problem"
)

func isPromotion(key object.Key) bool {
	return key.GroupKind == configv1.GroupVersion.WithKind(configv1.ClusterPromotionKind).GroupKind()
}

// applyPromotions gives each ClusterPromotion of the files the profiles that it has once all its stages have passed.
func (r *previewer) applyPromotions() {
	for _, o := range r.Files.Objects {
		p := &configv1.ClusterPromotion{}
		// checkSpecs reports one that is wrong.
		if !isPromotion(o.Key()) || o.Encrypted || runtime.DefaultUnstructuredConverter.FromUnstructured(o.Body, p) != nil || len(promotion.Validate(p)) > 0 {
			continue
		}
		var stages []string
		for i := range p.Spec.Stages {
			profile := promotion.Profile(p, &p.Spec.Stages[i])
			live := r.world.profiles[profile.Name]
			if live != nil && !promotion.Owns(p, live) {
				r.fail(at(o.At("spec", "stages", fmt.Sprint(i), "name"), fmt.Sprintf("%s: ClusterProfile %s exists, and is not this promotion's; rename the stage", o.Key(), profile.Name)))
				continue
			} else if live != nil {
				annotations := profile.Annotations
				profile.ObjectMeta = *live.ObjectMeta.DeepCopy()
				for key, value := range annotations {
					metav1.SetMetaDataAnnotation(&profile.ObjectMeta, key, value)
				}
			}
			r.world.profiles[profile.Name], r.promotions[profile.Name], stages = profile, o, append(stages, p.Spec.Stages[i].Name)
		}
		for _, profile := range sorted(r.world.profiles) {
			if promotion.Owns(p, profile) && !promotion.IsVerification(profile) && r.promotions[profile.Name] == nil && profile.DeletionTimestamp == nil {
				profile.DeletionTimestamp = new(metav1.Now())
			}
		}
		r.warn(at(o.At(), fmt.Sprintf("%s is shown as it is once every stage has passed, without any preHealthCheckDeployment; a change reaches its stages in turn: %s",
			o.Key(), strings.Join(stages, ", "))))
	}
}

// promotionPlace finds a field of a stage's profile in its promotion.
func promotionPlace(o *checkout.Object, profile *configv1.ClusterProfile, place problem.Place) problem.Place {
	if place.Field != "spec.clusterSelector" {
		place.Field = promotion.InProfileSpec(place.Field)
		return place
	}
	visit(o.Body, "spec/stages/*/name", nil, func(path object.Pointer, name any) {
		if name == profile.Annotations[configv1.StageAnnotation] {
			place.Field = "spec.stages[" + path[2] + "].clusterSelector"
		}
	})
	return place
}

// stageRendered tells whether a cluster has rendered a promotion's sources.
func (r *previewer) stageRendered(o *checkout.Object, rendered map[string]bool) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(r.promotions)), func(profile string) bool { return r.promotions[profile] == o && rendered[profile] })
}
