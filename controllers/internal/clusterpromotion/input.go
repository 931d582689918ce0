package clusterpromotion

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/fleet/promotion"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/tenant"
)

// renders keeps what a promotion has rendered, until a source, a cluster or the promotion changes.
type renders struct {
	subscription *kube.Subscription
	stale        atomic.Bool
	// inputs stands for the promotion and its clusters.
	inputs string
	// polled is set if the contents may change with no event.
	polled bool
	// contents is by the spec's JSON.
	contents map[string]promotion.Contents
}

func (r *reconciler) rendersOf(name string) *renders {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.renders[name] == nil {
		kept := &renders{}
		kept.subscription = kube.NewSubscription(func() {
			kept.stale.Store(true)
			r.waker.Wake(types.NamespacedName{Name: name})
		})
		r.renders[name] = kept
	}
	return r.renders[name]
}

func (r *reconciler) forget(name string) {
	r.rendersOf(name).subscription.Clear()
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.renders, name)
}

// ownProfiles gives a promotion's profiles by name. They may belong to the cache.
func ownProfiles(ctx context.Context, reader client.Reader, p *configv1.ClusterPromotion) (map[string]*configv1.ClusterProfile, error) {
	var list configv1.ClusterProfileList
	err := reader.List(ctx, &list, client.MatchingLabels{configv1.PromotionLabel: promotion.Label(p.Name)}, client.UnsafeDisableDeepCopy)
	profiles := map[string]*configv1.ClusterProfile{}
	for i := range list.Items {
		if profile := &list.Items[i]; promotion.Owns(p, profile) {
			profiles[profile.Name] = profile
		}
	}
	return profiles, err
}

// decide gathers an input, with the profiles as reader has them, and hands it to how.
func (r *reconciler) decide(ctx context.Context, reader client.Reader, p *configv1.ClusterPromotion, how func(promotion.Input) promotion.Outcome) (promotion.Outcome, error) {
	var (
		clusters      libv1.SveltosClusterList
		interventions edictv1.InterventionList
	)
	profiles, err := ownProfiles(ctx, reader, p)
	err = errors.Join(err, r.client.List(ctx, &clusters, client.UnsafeDisableDeepCopy), r.client.List(ctx, &interventions, client.UnsafeDisableDeepCopy))
	in := promotion.Input{Promotion: p, Profiles: profiles, Summaries: map[string]map[string]*configv1.ClusterSummary{}, Interventions: interventions.Items, Now: time.Now()}
	for name := range profiles {
		var list configv1.ClusterSummaryList
		err = errors.Join(err, r.client.List(ctx, &list, client.MatchingFields{selection.ByProfile: name}, client.UnsafeDisableDeepCopy))
		in.Summaries[name] = map[string]*configv1.ClusterSummary{}
		for i := range list.Items {
			in.Summaries[name][selection.ClusterOf(&list.Items[i]).String()] = &list.Items[i]
		}
	}
	if err != nil {
		return promotion.Outcome{}, err
	}

	versions := []string{object.JSON(p.Spec.ProfileSpec), tenant.Of(p.Labels).String()}
	for i := range p.Spec.Stages {
		var members []*libv1.SveltosCluster
		// Only a deleted promotion comes here with a stage that cannot be read.
		if targets, unusable := selection.Resolve(ctx, r.client, promotion.Profile(p, &p.Spec.Stages[i])); unusable == nil {
			for j := range clusters.Items {
				if targets.Include(&clusters.Items[j]) {
					members = append(members, &clusters.Items[j])
				}
			}
		}
		slices.SortFunc(members, func(a, b *libv1.SveltosCluster) int { return strings.Compare(selection.ID(a), selection.ID(b)) })
		for _, c := range members {
			versions = append(versions, string(c.UID), c.ResourceVersion)
		}
		in.Clusters = append(in.Clusters, members)
	}

	kept, inputs := r.rendersOf(p.Name), object.Digest(versions...)
	if kept.stale.Swap(false) || kept.polled || kept.inputs != inputs {
		kept.inputs, kept.polled, kept.contents = inputs, false, map[string]promotion.Contents{}
		defer kept.subscription.Sweep()
	}
	in.Render = func(spec *configv1.Spec) promotion.Contents {
		key := object.JSON(spec)
		if kept.contents[key] == nil {
			contents, polled := r.renderer.Contents(ctx, p.Labels, spec, slices.Concat(in.Clusters...), kept.subscription)
			kept.contents[key], kept.polled = contents, kept.polled || polled
		}
		return kept.contents[key]
	}
	return how(in), ctx.Err()
}
