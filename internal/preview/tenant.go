package preview

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/source"
	"github.com/edict/edict/internal/tenant"
)

// asTenant refuses the reads that the hub would refuse a profile's tenant, also of what only the files have yet.
func (r *previewer) asTenant(profile *configv1.ClusterProfile, target *libv1.SveltosCluster, read source.Reader) source.Reader {
	owner := tenant.Of(profile.Labels)
	if r.hub == nil || !owner.IsSet() {
		return read
	}
	return func(ctx context.Context, kind schema.GroupVersionKind, name types.NamespacedName) (map[string]any, error) {
		if r.renderer.ReadsForAll(target, kind.GroupKind(), name) {
			return read(ctx, kind, name)
		}
		body, err := r.hub.tenants.As(owner, read)(ctx, kind, name)
		if _, unchecked := errors.AsType[source.ImpersonationError](err); unchecked {
			r.warn(r.locate(profile, "", remark("", "the plan has not checked what the tenant %s may read on the management cluster; that takes the right to impersonate its ServiceAccount", owner)))
		} else if !kube.IsKindMissing(err) {
			return body, err
		}
		// The files may bring a kind that the management cluster lacks.
		return read(ctx, kind, name)
	}
}
