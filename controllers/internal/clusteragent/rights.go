package clusteragent

import (
	"context"
	"maps"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/edict/edict/agent"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/problem"
)

// rulesByNamespace holds those for the whole cluster under the empty name.
type rulesByNamespace map[string][]rbacv1.PolicyRule

func (r rulesByNamespace) allow(at kube.Address, verbs ...string) {
	rule := rbacv1.PolicyRule{APIGroups: []string{at.Resource.Group}, Resources: []string{at.Resource.Resource}, Verbs: verbs}
	if at.Subresource != "" {
		rule.Resources[0] += "/" + at.Subresource
	}
	if at.Name != "" {
		rule.ResourceNames = []string{at.Name}
	}
	r[at.Namespace] = append(r[at.Namespace], rule)
}

// rights gives the rules that the agent's watches need, and the needs whose kind or namespace does not exist.
func (s *site) rights(ctx context.Context, t Target) (rules rulesByNamespace, absent []agent.Need, problems problem.List) {
	rules = rulesByNamespace{}
	rules.allow(kube.Secrets.At(s.namespace, agent.OrdersSecret), "list", "watch")
	if s.status.Agent.ReportMode == libv1.CollectReports {
		rules.allow(kube.Secrets.At(s.namespace, agent.ReportSecret), "patch")
	}
	if slices.ContainsFunc(t.Specs, func(spec agent.Spec) bool { return spec.User != "" }) {
		rules.allow(resourceOf(authorizationv1.SchemeGroupVersion, "SubjectAccessReview", false).At("", ""), "create")
	}
	crdsChanged := s.crdsChanged
	s.served = map[schema.GroupVersionKind]bool{}
	for _, need := range agent.Needs(t.Specs) {
		resource, err := t.Conn.Resolve(ctx, need.Kind)
		// Only a group with a dot can come from a CRD.
		if strings.Contains(need.Kind.Group, ".") {
			crds := s.subscription.Follow(t.Conn, kube.Scope{Resource: kube.CRDs}, types.NamespacedName{})
			if _, defined := crds.Get(types.NamespacedName{Name: resource.GroupResource().String()}); err == nil && !defined {
				if s.crdsChanged = crds.ChangedAt(); !s.crdsChanged.Equal(crdsChanged) {
					err = stillServed(ctx, t.Conn, resource)
				}
			}
		}
		at, exists := resource.At(need.Namespace, need.Name), err == nil
		if exists && at.Namespace != "" {
			exists, err = s.namespaceExists(ctx, t.Conn, at.Namespace)
		}
		if exists {
			rules.allow(at, "list", "watch")
		} else if err == nil || kube.IsKindMissing(err) {
			absent, s.served[need.Kind] = append(absent, need), err == nil
		} else {
			problems.Add(problem.New(problem.Failed, "cannot tell which rights a selector of %s needs: %s", need.Kind.Kind, kube.Cause(err)))
		}
	}
	return rules, absent, problems
}

// stillServed finds out about a deleted CRD, which the connection remembers until a request fails.
func stillServed(ctx context.Context, conn *kube.Connection, resource kube.Resource) error {
	if _, _, err := conn.ListMeta(ctx, resource, "", metav1.ListOptions{Limit: 1}); kube.IsKindMissing(err) {
		return err
	}
	return nil
}

// namespaceExists is false for one that is being deleted, as that can hold no Role.
func (s *site) namespaceExists(ctx context.Context, conn *kube.Connection, namespace string) (bool, error) {
	address := kube.Namespaces.At("", namespace)
	if meta, found := s.subscription.Follow(conn, kube.Scope{Resource: kube.Namespaces}, address.NamespacedName).Get(address.NamespacedName); found {
		return !meta.Terminating, nil
	}
	meta, err := conn.GetMeta(ctx, address)
	return meta != nil && !meta.Terminating, err
}

func (s *site) grants(rules rulesByNamespace) (parts []part) {
	for _, namespace := range slices.Sorted(maps.Keys(rules)) {
		parts = append(parts, grantParts(namespace, s.namespace, serviceAccounts.At(s.namespace, agent.Name), rules[namespace])...)
	}
	return parts
}
