package rolerequest

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/controllers/internal/agentspec"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/kube/source"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/redact"
	"github.com/edict/edict/internal/tenant"
	"github.com/edict/edict/internal/validate"
	"github.com/edict/edict/templates"
)

// grant is one role in one cluster, and all who get it. Its binding has the same name.
type grant struct {
	// body is nil for a role that stays as it is.
	body     map[string]any
	requests []*wish
}

// wish is what one request wants in one cluster.
type wish struct {
	Request string
	Tenant  tenant.Tenant
	Roles   []map[string]any
	// Keep leaves a request whose roles are unknown what it has.
	Keep bool
}

func matches(request *libv1.RoleRequest, cluster *libv1.SveltosCluster) bool {
	selector, invalid := validate.Selector("", &request.Spec.ClusterSelector)
	return invalid == nil && !selector.Empty() && request.DeletionTimestamp == nil && cluster.DeletionTimestamp == nil && selector.Matches(labels.Set(cluster.Labels))
}

func isPaused(request *libv1.RoleRequest) bool {
	return metav1.HasAnnotation(request.ObjectMeta, configv1.PausedAnnotation)
}

// rolesOf reads a request's sources. One that is absent gives no role, since for a grant less is the safe side, and is a problem too.
// With an error the roles are unknown.
func (r *clusters) rolesOf(ctx context.Context, subscription *kube.Subscription, request *libv1.RoleRequest, cluster *libv1.SveltosCluster) (roles []map[string]any, absent problem.List, _ error) {
	data, err := agentspec.TemplateData(cluster)
	if err != nil {
		return nil, nil, err
	}
	for i, ref := range request.Spec.RoleRefs {
		where := fmt.Sprintf("spec.roleRefs[%d]", i)
		var name types.NamespacedName
		if name.Name, err = r.templates.RenderName(ref.Name, data); err == nil {
			name.Namespace, err = r.templates.RenderName(cmp.Or(ref.Namespace, cluster.Namespace), data)
		}
		if err != nil {
			return nil, nil, problem.New(problem.Invalid, "%s: %v", where, err)
		}
		where = fmt.Sprintf("%s: %s %s", where, ref.Kind, name)
		body, err := r.sources.Get(ctx, subscription, schema.GroupVersionKind{Version: "v1", Kind: ref.Kind}, name)
		if err != nil {
			return nil, nil, problem.New(problem.Failed, "%s: %s", where, kube.Cause(err))
		} else if body == nil {
			absent.Add(problem.New(problem.Invalid, "%s does not exist, so its roles are not granted; create it, or correct the reference", where))
			continue
		}
		found, err := rolesIn(body)
		if err != nil {
			return nil, nil, problem.New(problem.Invalid, "%s: %v", where, err)
		}
		roles = append(roles, found...)
	}
	return roles, absent, nil
}

// rolesIn passes over other kinds, such as bindings that were written for Sveltos to ignore.
func rolesIn(from map[string]any) (roles []map[string]any, _ error) {
	isSecret := from["kind"] == object.SecretKind.Kind
	if isSecret && from["type"] != configv1.SourceSecretType {
		return nil, fmt.Errorf("give it the type %s", configv1.SourceSecretType)
	}
	values := source.Values(from)
	for _, key := range slices.Sorted(maps.Keys(values)) {
		manifests, err := templates.DecodeAll(values[key])
		for _, m := range manifests {
			if len(m.Repeats) > 0 && m.Repeats[0].AtTop {
				err = m.Repeats[0].Err()
			} else if kind := object.KeyOf(m.Object); kind.Group == rbacv1.GroupName && (kind.Kind == roleKind || kind.Kind == clusterRoleKind) {
				roles = append(roles, m.Object)
			}
		}
		if err != nil && isSecret {
			return nil, fmt.Errorf("key %s: %s", key, redact.Quoted(err.Error()))
		} else if err != nil {
			return nil, fmt.Errorf("key %s, %w", key, err)
		}
	}
	return roles, nil
}

// rulesOf is what two definitions of one role must have in common.
func rulesOf(role map[string]any) string {
	return object.JSON([]any{role["rules"], role["aggregationRule"]})
}
