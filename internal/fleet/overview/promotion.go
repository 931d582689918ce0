package overview

import (
	"cmp"
	"slices"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/fleet/promotion"
)

// Promotion is how far a ClusterPromotion's content has come.
type Promotion struct {
	Name, Content string
	Verdict
	Stages []Stage
}

// Stage is one of a Promotion's.
type Stage struct {
	Name string
	Verdict
	// Profile is nil until the stage has one, and while none of its clusters is in view.
	Profile *Profile
}

// stage is empty for a profile that is no stage's own.
func (p *Profile) stage() string {
	if p.stored == nil || p.stored.Labels[configv1.VerificationLabel] != "" {
		return ""
	}
	return p.stored.Annotations[configv1.StageAnnotation]
}

func (f *Fleet) promotionOf(profile *Profile) *configv1.ClusterPromotion {
	for _, p := range f.promotions {
		if profile.stage() != "" && promotion.Owns(p, profile.stored) {
			return p
		}
	}
	return nil
}

func verdictOf(p *configv1.ClusterPromotion) Verdict {
	return readinessOf("the ClusterPromotion", p.Generation, p.Status.Conditions)
}

// Promotions has the worst first. With a profile, it has only the one of which that is a stage.
func (f *Fleet) Promotions(profile string) (all []Promotion) {
	for _, stored := range f.promotions {
		p := Promotion{Name: stored.Name, Content: stored.Status.Content, Verdict: verdictOf(stored)}
		current := slices.IndexFunc(stored.Spec.Stages, func(s configv1.Stage) bool { return s.Name == stored.Status.CurrentStageName })
		for i, spec := range stored.Spec.Stages {
			stage := Stage{Name: spec.Name, Verdict: Verdict{State: Queued, Reason: "Not entered"}}
			if i < current {
				stage.Verdict = Verdict{State: Ready, Reason: "Passed"}
			} else if i == current {
				stage.Verdict = p.Verdict
			}
			for _, own := range f.Profiles {
				if own.stage() == spec.Name && f.promotionOf(own) == stored {
					stage.Profile = own
				}
			}
			// A stage that has passed can fail afterwards, in view or not.
			switch own := stage.Profile; {
			case i >= current:
			case p.State == Stale:
				stage.Verdict = p.Verdict
			case own == nil, own.Clusters == 0, own.Elsewhere != nil:
				stage.Verdict = Verdict{State: Idle, Reason: "Passed earlier"}
			default:
				stage.State = own.State
			}
			p.Stages = append(p.Stages, stage)
		}
		if profile == "" || slices.ContainsFunc(p.Stages, func(s Stage) bool { return s.Profile != nil && s.Profile.ID == profile }) {
			all = append(all, p)
		}
	}
	slices.SortFunc(all, func(a, b Promotion) int { return cmp.Or(b.State.urgency()-a.State.urgency(), Natural(a.Name, b.Name)) })
	return all
}
