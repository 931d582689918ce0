package rolerequest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
)

const roleKind, clusterRoleKind = "Role", "ClusterRole"

func resourceOf(kind string) kube.Resource {
	return kube.Resource{GroupVersionResource: rbacv1.SchemeGroupVersion.WithResource(strings.ToLower(kind) + "s"), Kind: kind, Namespaced: strings.HasPrefix(kind, roleKind)}
}

// site is one pass over one cluster.
type site struct {
	conn *kube.Connection
	// registration keeps two registrations of one cluster from pruning each other's grants.
	registration string
	// live has the roles and bindings that were granted here, by this hub or by Sveltos.
	live   map[kube.Address]*metav1.PartialObjectMetadata
	grants map[kube.Address]*grant
	// problems is by the name of a request.
	problems map[string]problem.List
}

// carryOut grants and revokes, in the hub or in a cluster's agent.
func carryOut(ctx context.Context, conn *kube.Connection, subscription *kube.Subscription, order grantsOrder) *grantsReport {
	s := &site{
		conn: conn, registration: order.Registration,
		live: map[kube.Address]*metav1.PartialObjectMetadata{}, grants: map[kube.Address]*grant{}, problems: map[string]problem.List{},
	}
	if err := s.read(ctx, subscription); err != nil {
		return &grantsReport{Order: order.digest(), Halt: problem.From(err)}
	}
	for i := range order.Wishes {
		s.want(&order.Wishes[i])
	}
	s.converge(ctx)
	return &grantsReport{Order: order.digest(), Problems: s.problems}
}

func (s *site) fail(p *problem.Problem, requests ...string) {
	for _, name := range requests {
		s.problems[name] = append(s.problems[name], p)
	}
}

func (s *site) read(ctx context.Context, subscription *kube.Subscription) error {
	for _, kind := range []string{roleKind, clusterRoleKind, roleKind + "Binding", clusterRoleKind + "Binding"} {
		resource := resourceOf(kind)
		// A watch that fails costs only the repair of a hand edit.
		_ = subscription.Follow(s.conn, kube.Scope{Resource: resource, Selector: libv1.RoleRequestLabel}, types.NamespacedName{}).Wait(ctx)
		if err := s.conn.EachMeta(ctx, resource, "", libv1.RoleRequestLabel, func(o *metav1.PartialObjectMetadata) {
			if cmp.Or(o.Labels[edictv1.RegistrationLabel], s.registration) == s.registration {
				s.live[resource.At(o.Namespace, o.Name)] = o.DeepCopy()
			}
		}); err != nil {
			return fmt.Errorf("cannot list its %s: %s", resource.Resource, kube.Cause(err))
		}
	}
	return nil
}

// grantedBy also reads what Sveltos has left, which names them as owners.
func grantedBy(o *metav1.PartialObjectMetadata) []string {
	names := strings.FieldsFunc(o.Annotations[libv1.RoleRequestsAnnotation], func(r rune) bool { return r == ',' })
	for _, owner := range o.OwnerReferences {
		if owner.Kind == libv1.RoleRequestKind {
			names = append(names, owner.Name)
		}
	}
	return names
}

func (s *site) add(at kube.Address, request *wish, body map[string]any) {
	g := cmp.Or(s.grants[at], &grant{})
	switch s.grants[at] = g; {
	case body != nil && g.body != nil && rulesOf(body) != rulesOf(g.body):
		s.fail(problem.New(problem.Conflict, "%s is given other rules by RoleRequest %s; rename one of the two roles", titleOf(at), g.requests[0].Request), request.Request)
		return
	case g.body == nil:
		g.body = body
	}
	if !slices.Contains(g.requests, request) {
		g.requests = append(g.requests, request)
	}
}

func (s *site) want(request *wish) {
	for _, body := range request.Roles {
		key := object.KeyOf(body)
		s.add(resourceOf(key.Kind).At(cmp.Or(key.Namespace, metav1.NamespaceDefault), key.Name), request, body)
	}
	for at, o := range s.live {
		if request.Keep && !strings.HasSuffix(at.Resource.Kind, "Binding") && slices.Contains(grantedBy(o), request.Request) {
			s.add(at, request, nil)
		}
	}
}

func titleOf(at kube.Address) string {
	return at.Resource.Kind + " " + strings.TrimPrefix(at.String(), "/")
}

func bindingOf(role kube.Address) kube.Address {
	return resourceOf(role.Resource.Kind+"Binding").At(role.Namespace, role.Name)
}

// converge revokes first, so that no failure to grant keeps a right alive.
func (s *site) converge(ctx context.Context) {
	for at, o := range s.live {
		role := resourceOf(strings.TrimSuffix(at.Resource.Kind, "Binding")).At(at.Namespace, at.Name)
		if s.grants[role] != nil {
			continue
		}
		if _, err := s.conn.DeleteIf(ctx, at, metav1.Preconditions{UID: &o.UID}, metav1.DeletePropagationBackground); err != nil {
			s.fail(problem.New(problem.Failed, "cannot delete %s: %s", titleOf(at), kube.Cause(err)), grantedBy(o)...)
		}
	}
	for at, g := range s.grants {
		var (
			names    []string
			subjects []rbacv1.Subject
		)
		for _, request := range g.requests {
			account := request.Tenant.Account()
			names, subjects = append(names, request.Request), append(subjects, rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: account.Namespace, Name: account.Name})
		}
		if g.body == nil && slices.Equal(names, grantedBy(s.live[at])) {
			continue
		}
		failure := cmp.Or(s.claim(ctx, at), s.claim(ctx, bindingOf(at)))
		if failure == nil && g.body != nil {
			failure = s.write(ctx, at, names, runtime.DeepCopyJSON(g.body))
		}
		if failure == nil {
			failure = s.write(ctx, bindingOf(at), names, map[string]any{"roleRef": rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: at.Resource.Kind, Name: at.Name}, "subjects": subjects})
		}
		if failure != nil {
			s.fail(failure, names...)
		}
	}
}

// claim refuses what someone else has made, such as the ClusterRole "view", which a revocation would delete.
func (s *site) claim(ctx context.Context, at kube.Address) *problem.Problem {
	if s.live[at] != nil {
		return nil
	} else if other, err := s.conn.GetMeta(ctx, at); err != nil {
		return problem.New(problem.Failed, "cannot read %s: %s", titleOf(at), kube.Cause(err))
	} else if other != nil {
		return problem.New(problem.Conflict, "%s exists, and no RoleRequest has made it for this cluster; rename the role, or delete that", titleOf(at))
	}
	return nil
}

// write replaces the whole object, so that a rule or subject that was added by hand goes too.
func (s *site) write(ctx context.Context, at kube.Address, requests []string, body map[string]any) *problem.Problem {
	o := object.Wrap(body)
	o.SetGroupVersionKind(rbacv1.SchemeGroupVersion.WithKind(at.Resource.Kind))
	o.SetNamespace(at.Namespace)
	o.SetName(at.Name)
	o.SetUID("")
	o.SetResourceVersion("")
	o.SetLabels(labels.Merge(o.GetLabels(), labels.Set{libv1.RoleRequestLabel: "ok", edictv1.RegistrationLabel: s.registration}))
	o.SetAnnotations(labels.Merge(o.GetAnnotations(), labels.Set{libv1.RoleRequestsAnnotation: strings.Join(requests, ",")}))
	var err error
	if s.live[at] == nil {
		if _, err = s.conn.Create(ctx, at, body, false); apierrors.IsNotFound(err) && s.conn.CreateNamespace(ctx, at.Namespace) == nil {
			_, err = s.conn.Create(ctx, at, body, false)
		}
	} else if stored, unread := s.conn.Get(ctx, at); unread != nil || !holds(stored, body) {
		_, err = s.conn.Replace(ctx, at, body, false)
	}
	if err != nil {
		return problem.New(problem.Failed, "cannot write %s: %s", titleOf(at), kube.Cause(err))
	}
	return nil
}

// holds compares what grants rights, and the marks. The rules of an aggregated role are its controller's.
func holds(stored, wanted map[string]any) bool {
	type rights struct {
		Rules           []rbacv1.PolicyRule
		AggregationRule *rbacv1.AggregationRule
		Subjects        []rbacv1.Subject
		Metadata        struct{ Labels, Annotations map[string]string }
	}
	var is, should rights
	// What the API server would refuse differs, and is refused then.
	_, _ = json.Unmarshal([]byte(object.JSON(stored)), &is), json.Unmarshal([]byte(object.JSON(wanted)), &should)
	if should.AggregationRule != nil {
		should.Rules = is.Rules
	}
	should.Metadata.Labels, should.Metadata.Annotations = labels.Merge(is.Metadata.Labels, should.Metadata.Labels), labels.Merge(is.Metadata.Annotations, should.Metadata.Annotations)
	return equality.Semantic.DeepEqual(is, should)
}
