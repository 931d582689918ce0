package onboard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// DefaultRole is what a policy engine's chart needs, since it creates CRDs, webhooks and roles of its own.
const DefaultRole = "cluster-admin"

// account is the hub's ServiceAccount in a managed cluster, with its rights. By default it lives in
// kube-system, which no profile withdraws.
type account struct {
	namespace, name string
	registration    types.NamespacedName
}

// accountOf reads the annotations of a Secret. Format 1 has no namespace there.
func accountOf(annotations map[string]string, registration types.NamespacedName) account {
	return account{cmp.Or(annotations[accountNamespaceAnnotation], metav1.NamespaceSystem), annotations[accountAnnotation], registration}
}

func accountKinds() meta.RESTMapper {
	kinds := meta.NewDefaultRESTMapper(nil)
	kinds.Add(corev1.SchemeGroupVersion.WithKind("Namespace"), meta.RESTScopeRoot)
	kinds.Add(corev1.SchemeGroupVersion.WithKind("ConfigMap"), meta.RESTScopeNamespace)
	kinds.Add(corev1.SchemeGroupVersion.WithKind("ServiceAccount"), meta.RESTScopeNamespace)
	for _, kind := range []string{"Role", "RoleBinding"} {
		kinds.Add(rbacv1.SchemeGroupVersion.WithKind(kind), meta.RESTScopeNamespace)
		kinds.Add(rbacv1.SchemeGroupVersion.WithKind("Cluster"+kind), meta.RESTScopeRoot)
	}
	return kinds
}

func (a account) meta(namespace string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: namespace, Name: a.name,
		Labels: map[string]string{accountLabel: a.name}, Annotations: map[string]string{madeForAnnotation: a.registration.String()},
	}
}

// parts are in the order of their making. The Role lets the hub renew its token and, from kube-system, identify the cluster, whatever clusterRole allows.
func (a account) parts(clusterRole string) []client.Object {
	home := a.namespace
	subjects := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: home, Name: a.name}}
	return []client.Object{
		&corev1.ServiceAccount{ObjectMeta: a.meta(home), AutomountServiceAccountToken: new(false)},
		&rbacv1.Role{ObjectMeta: a.meta(home), Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{""}, Resources: []string{"serviceaccounts/token"}, ResourceNames: []string{a.name}, Verbs: []string{"create"}},
			{APIGroups: []string{""}, Resources: []string{"namespaces"}, ResourceNames: []string{metav1.NamespaceSystem}, Verbs: []string{"get"}},
		}},
		&rbacv1.RoleBinding{ObjectMeta: a.meta(home), Subjects: subjects, RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: a.name}},
		&rbacv1.ClusterRoleBinding{ObjectMeta: a.meta(""), Subjects: subjects, RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: clusterRole}},
	}
}

// read gives nil for a part that does not exist.
func read(ctx context.Context, c client.Client, part client.Object) (client.Object, error) {
	kind, err := c.GroupVersionKindFor(part)
	if err != nil {
		return nil, err
	}
	empty, err := c.Scheme().New(kind)
	if err != nil {
		return nil, err
	}
	live, _ := empty.(client.Object)
	if err := c.Get(ctx, client.ObjectKeyFromObject(part), live); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return live, nil
}

func describe(c client.Client, o client.Object) string {
	kind, _ := c.GroupVersionKindFor(o) // every kind here is in the scheme
	if o.GetNamespace() == "" {
		return kind.Kind + " " + o.GetName()
	}
	return kind.Kind + " " + o.GetNamespace() + "/" + o.GetName()
}

// deleteExactly spares an object that has been replaced since it was read.
func deleteExactly(ctx context.Context, c client.Client, o client.Object) error {
	return client.IgnoreNotFound(c.Delete(ctx, o, client.Preconditions{UID: new(o.GetUID())}))
}

// grant is what an account still lacks.
type grant struct {
	role    string
	missing []client.Object
	// outdated is a binding to another role, which cannot be edited.
	outdated client.Object
}

// survey writes nothing. An empty role keeps the account's present one.
func (a account) survey(ctx context.Context, c client.Client, role string) (g grant, _ error) {
	g.role = cmp.Or(role, DefaultRole)
	if home := (&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: a.namespace}}); apierrors.IsNotFound(c.Get(ctx, client.ObjectKeyFromObject(home), home)) {
		g.missing = append(g.missing, home)
	}
	for _, part := range a.parts(g.role) {
		live, err := read(ctx, c, part)
		binding, bound := live.(*rbacv1.ClusterRoleBinding)
		switch {
		case err != nil:
			return g, err
		case live == nil:
			g.missing = append(g.missing, part)
		case !madeFor(live, a.registration):
			return g, fmt.Errorf("%s exists, and was not made for this registration; register under another name", describe(c, part))
		case bound && role == "":
			g.role = binding.RoleRef.Name
		case bound && role != binding.RoleRef.Name:
			g.missing, g.outdated = append(g.missing, part), live
		}
	}
	if err := c.Get(ctx, types.NamespacedName{Name: g.role}, &rbacv1.ClusterRole{}); apierrors.IsNotFound(err) {
		return g, fmt.Errorf("the cluster has no ClusterRole %q; create it first, or choose another with --cluster-role", g.role)
	}
	return g, nil
}

// carryOut gives the new objects, for a caller that must undo them. A binding that replaces another is not among them.
func (g grant) carryOut(ctx context.Context, c client.Client) (made []client.Object, err error) {
	for _, part := range g.missing {
		_, replaces := part.(*rbacv1.ClusterRoleBinding)
		if replaces = replaces && g.outdated != nil; replaces {
			// The old binding goes only if the new one would be allowed.
			trial, _ := part.DeepCopyObject().(client.Object)
			if err = client.IgnoreAlreadyExists(c.Create(ctx, trial, client.DryRunAll)); err == nil {
				err = deleteExactly(ctx, c, g.outdated)
			}
		}
		if err == nil {
			err = c.Create(ctx, part)
		}
		if err != nil {
			return made, fmt.Errorf("cannot create %s: %w", describe(c, part), err)
		} else if !replaces {
			made = append(made, part)
		}
	}
	return made, nil
}

func (a account) token(ctx context.Context, c client.Client, lifetime time.Duration) (authenticationv1.TokenRequestStatus, error) {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(lifetime.Seconds()))}}
	if err := c.SubResource("token").Create(ctx, &corev1.ServiceAccount{ObjectMeta: a.meta(a.namespace)}, request); err != nil {
		return request.Status, fmt.Errorf("cannot get a token: %w", err)
	}
	return request.Status, nil
}

// others names the registrations that have another account in the cluster.
func (a account) others(ctx context.Context, c client.Client) (names []string) {
	var accounts corev1.ServiceAccountList
	_ = c.List(ctx, &accounts, client.HasLabels{accountLabel}) // it serves only a hint
	for _, other := range accounts.Items {
		if other.Name != a.name {
			names = append(names, other.Annotations[madeForAnnotation])
		}
	}
	return names
}

// revoke takes the widest right first.
func (a account) revoke(ctx context.Context, c client.Client) (errs error) {
	for _, part := range slices.Backward(a.parts("")) {
		live, err := read(ctx, c, part)
		if live != nil && !madeFor(live, a.registration) {
			err = fmt.Errorf("%s was not made for this registration", describe(c, part))
		} else if live != nil {
			err = deleteExactly(ctx, c, live)
		}
		errs = errors.Join(errs, err)
	}
	return errs
}

// revokeByHand is the command that does what revoke does. The name may come from an edited Secret, and is bound for a shell.
func (a account) revokeByHand() string {
	return fmt.Sprintf("kubectl -n %s delete clusterrolebinding,rolebinding,role,serviceaccount -l %s=%s", notInNames.ReplaceAllString(a.namespace, "-"), accountLabel, notInNames.ReplaceAllString(a.name, "-"))
}
