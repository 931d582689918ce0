package clustersummary

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/download/artifact"
	"github.com/edict/edict/internal/fleet/promotion"
	"github.com/edict/edict/internal/fleet/rollout"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/revision"
)

// awaitPromotion holds content that has not been let into the profile's stage.
func awaitPromotion(status editor, turn *pace, a assignment) *problem.Problem {
	if _, staged := status.profile.Annotations[configv1.PromotedAnnotation]; !staged {
		return nil
	}
	content := a.wanted.RolloutDigest()
	held := promotion.Gate(status.profile, selection.ID(status.cluster), content)
	if held != nil && turn != nil {
		// The stage's clusters are let in one by one, and a later wave must not go before this one has been.
		turn.state.Content, turn.state.RenderedAt = content, a.renderedAt
		turn.stand(rollout.Unknown, status.Rollout)
	}
	return held
}

// Renderer renders for a promotion with the caches of the passes, so that both come to the same digests. Setup fills it in.
type Renderer struct{ r *reconciler }

// Contents renders a spec for each cluster, with the rights that the labels give, and reads each source once.
// polled says that the result may change with no event.
func (x *Renderer) Contents(ctx context.Context, labels map[string]string, spec *configv1.Spec, clusters []*libv1.SveltosCluster, subscription *kube.Subscription) (_ promotion.Contents, polled bool) {
	type key struct {
		kind schema.GroupVersionKind
		name types.NamespacedName
	}
	type answer struct {
		body map[string]any
		err  error
	}
	contents, answers := promotion.Contents{}, map[key]answer{}
	get := func(ctx context.Context, subscription *kube.Subscription, kind schema.GroupVersionKind, name types.NamespacedName) (map[string]any, error) {
		a, known := answers[key{kind, name}]
		if !known {
			a.body, a.err = x.r.Sources.Get(ctx, subscription, kind, name)
			answers[key{kind, name}] = a
		}
		return a.body, a.err
	}
	// The last stage comes first, so that a URL or a version range that moves meanwhile is never newer in a later stage.
	for _, c := range slices.Backward(clusters) {
		if contents[selection.ID(c)] = ""; !c.Status.Ready {
			continue
		}
		input := x.r.input(&configv1.ClusterProfile{ObjectMeta: metav1.ObjectMeta{Labels: labels}}, spec, c, get, subscription, nil)
		download := input.Download
		input.Download = func(ctx context.Context, request artifact.Request) (*artifact.Artifact, error) {
			polled = polled || request.Digest == ""
			return download(ctx, request)
		}
		wanted := x.r.engine.Resolve(ctx, x.r.renderer.Render(ctx, input))
		contents[selection.ID(c)] = wanted.RolloutDigest()
		polled = polled || len(wanted.Unknown()) > 0 || slices.ContainsFunc(wanted.Releases, func(r *revision.Release) bool { return r.IsRange })
	}
	return contents, polled
}
