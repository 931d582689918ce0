package source

import (
	"context"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	triggerv1 "github.com/edict/edict/api/trigger/v1beta1"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/tenant"
)

// permitLifetime is how long a tenant's right to read an object counts without another look.
const permitLifetime = 5 * time.Second

type permit struct {
	tenant  tenant.Tenant
	address kube.Address
}

// As lets through only the reads that the tenant may make itself, and those of what an EventTrigger has generated for it.
func (s *Store) As(t tenant.Tenant, read Reader) Reader {
	if !t.IsSet() {
		return read
	}
	return func(ctx context.Context, kind schema.GroupVersionKind, name types.NamespacedName) (map[string]any, error) {
		body, failure := read(ctx, kind, name)
		if o := object.Wrap(body); o.GetAnnotations()[triggerv1.GeneratedAnnotation] != "" && tenant.Of(o.GetLabels()) == t {
			return body, failure
		}
		resource, err := s.hub.Resolve(ctx, kind)
		if err != nil {
			return nil, err
		}
		address := resource.At(name.Namespace, name.Name)
		if _, err := s.permits.Get(ctx, permit{t, address}, time.Time{}, func() (struct{}, int, error) {
			_, err := s.hub.As(t.OnHub()).GetMeta(context.WithoutCancel(ctx), address)
			return struct{}{}, 0, err
		}); apierrors.IsForbidden(err) {
			return nil, refusal(t, err)
		} else if err != nil {
			return nil, err
		}
		return body, failure
	}
}

// ImpersonationError says that the caller may not act as the tenant, so the tenant's own rights are unknown.
type ImpersonationError struct{ error }

func (e ImpersonationError) Unwrap() error { return e.error }

func refusal(t tenant.Tenant, err error) error {
	const format = "it is read with the rights of the tenant %s: %v%s"
	if strings.Contains(err.Error(), " cannot impersonate ") {
		return ImpersonationError{problem.New(problem.Failed, format, t, err, kube.GrantHint(err))}
	}
	return problem.New(problem.Failed, format, t, err, "; grant it that on the management cluster")
}
