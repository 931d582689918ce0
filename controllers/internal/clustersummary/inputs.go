package clustersummary

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/download/artifact"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/render"
	"github.com/edict/edict/internal/revision"
	"github.com/edict/edict/internal/tenant"
)

// render gives what the summary's cluster is to have.
func (r *reconciler) render(ctx context.Context, s *situation, m *memory) *revision.Revision {
	return r.engine.Resolve(ctx, r.renderer.Render(ctx, r.ownInput(s, m)))
}

// ownInput is that of the summary's own render.
func (r *reconciler) ownInput(s *situation, m *memory) render.Input {
	name := s.owner.Summary
	input := r.input(s.profile, s.spec(), s.cluster, r.Sources.Get, m.engine.Subscription, &artifact.Follower{Name: name.String(), Wake: func() { r.waker.Wake(name) }})
	input.Memo = &m.memo
	return input
}

// input is that of a render. A change to anything that it reads wakes subscription. Without a follower it waits for its downloads.
func (r *reconciler) input(profile *configv1.ClusterProfile, spec *configv1.Spec, target *libv1.SveltosCluster,
	get func(context.Context, *kube.Subscription, schema.GroupVersionKind, types.NamespacedName) (map[string]any, error),
	subscription *kube.Subscription, follower *artifact.Follower,
) render.Input {
	asHub := func(ctx context.Context, kind schema.GroupVersionKind, name types.NamespacedName) (map[string]any, error) {
		return get(ctx, subscription, kind, name)
	}
	read := func(ctx context.Context, kind schema.GroupVersionKind, name types.NamespacedName) (map[string]any, error) {
		if r.renderer.ReadsForAll(target, kind.GroupKind(), name) {
			return asHub(ctx, kind, name)
		}
		return r.Sources.As(tenant.Of(profile.Labels), asHub)(ctx, kind, name)
	}
	return render.Input{
		Tenant: tenant.Of(profile.Labels),
		Spec:   spec, Cluster: target, Annotations: profile.Annotations, Read: selection.Confine(profile, read, func(ctx context.Context, kind schema.GroupVersionKind) (bool, error) {
			resource, err := r.Hub.Resolve(ctx, kind)
			return resource.Namespaced, err
		}),
		Download: func(ctx context.Context, request artifact.Request) (*artifact.Artifact, error) {
			return r.Artifacts.Get(ctx, request, follower)
		},
	}
}
