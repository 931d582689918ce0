package onboard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/edict/edict/agent"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/pull"
)

const (
	// The chart's ClusterRole with pullRoleLabel has the hub's rights in a mailbox. Its annotations name the hub's account, and its defaults for agents.
	pullRoleLabel                                        = "edict.dev/pull-role"
	hubAccountAnnotation, imageAnnotation, urlAnnotation = "edict.dev/hub-account", "edict.dev/agent-image", "edict.dev/hub-url"

	// pullLifetime is how long a link may be cut before its agent has to be registered again.
	pullLifetime = 72 * time.Hour
)

// PullRequest asks for a cluster that the hub cannot reach to be registered. Zero fields take the hub's defaults.
type PullRequest struct {
	Name   types.NamespacedName
	Labels map[string]string
	Shard  string
	// HubURL and HubCA are those of the management cluster, as the agent reaches it. OwnURL serves if neither the request nor the hub names one.
	HubURL, OwnURL, HubCA string
	Image, ClusterRole    string
	TokenLifetime         time.Duration
}

// RegisterPull makes the registration and its mailbox, and gives the objects to apply in the cluster. It may be repeated, which gives a new token.
func RegisterPull(ctx context.Context, hub client.Client, request PullRequest) ([]client.Object, error) {
	role, err := findPullRole(ctx, hub)
	if err != nil {
		return nil, err
	}
	if request.Image = cmp.Or(request.Image, role.Annotations[imageAnnotation]); request.Image == "" {
		return nil, errors.New("the hub was not installed by its chart, which would name the agent's image; pass --agent-image")
	}
	registration, err := storePullRegistration(ctx, hub, request)
	if err != nil {
		return nil, err
	}
	mailbox := pull.MailboxOf(registration.UID)
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: mailbox, Name: pull.Account}}
	for _, o := range mailboxOf(registration, account, role) {
		if err := client.IgnoreAlreadyExists(hub.Create(ctx, o)); err != nil {
			return nil, fmt.Errorf("cannot make %s on the management cluster: %w", describe(hub, o), err)
		}
	}
	access := pull.Access{
		Registration: request.Name, Mailbox: mailbox, Server: cmp.Or(request.HubURL, role.Annotations[urlAnnotation], request.OwnURL), CA: request.HubCA,
		Registered: time.Now().UTC(), Lifetime: cmp.Or(request.TokenLifetime, pullLifetime),
	}
	token := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(access.Lifetime / time.Second))}}
	if err := hub.SubResource("token").Create(ctx, account, token); err != nil {
		return nil, fmt.Errorf("cannot get a token for %s: %w", describe(hub, account), err)
	}
	access.Token = token.Status.Token
	return agentOf(access, request), nil
}

// findPullRole gives an empty one for a hub that runs without its chart, and so with rights of its own.
func findPullRole(ctx context.Context, hub client.Reader) (*rbacv1.ClusterRole, error) {
	var roles rbacv1.ClusterRoleList
	switch err := hub.List(ctx, &roles, client.HasLabels{pullRoleLabel}); {
	case err != nil:
		return nil, fmt.Errorf("cannot find the hub's role for pull mode: %w", err)
	case len(roles.Items) > 1:
		return nil, fmt.Errorf("the ClusterRoles %s and %s are both a hub's; uninstall one of the two releases", roles.Items[0].Name, roles.Items[1].Name)
	case len(roles.Items) == 0:
		return &rbacv1.ClusterRole{}, nil
	}
	return &roles.Items[0], nil
}

func storePullRegistration(ctx context.Context, hub client.Client, request PullRequest) (*libv1.SveltosCluster, error) {
	e := &enrolment{Request: Request{Name: request.Name, Labels: request.Labels}, hub: hub}
	if err := e.readRegistration(ctx); err != nil {
		return nil, err
	} else if e.registration.ResourceVersion != "" && !e.registration.Spec.PullMode {
		return nil, errors.New("it is registered already, and not in pull mode; to change that, set spec.pullMode on its SveltosCluster, and run this again")
	}
	next := e.registration.DeepCopy()
	next.Spec.PullMode, next.Labels = true, labels.Merge(next.Labels, request.Labels)
	if request.Shard != "" {
		metav1.SetMetaDataAnnotation(&next.ObjectMeta, libv1.ShardAnnotation, request.Shard)
	}
	return next, cmp.Or(e.ensureNamespace(ctx), e.write(ctx, e.registration, next))
}

// mailboxOf gives the AgentReport last, since that has the hub look at the mailbox.
func mailboxOf(registration *libv1.SveltosCluster, account *corev1.ServiceAccount, hubRole *rbacv1.ClusterRole) []client.Object {
	name := client.ObjectKeyFromObject(registration)
	named := func(n string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: account.Namespace, Name: n} }
	objects := []client.Object{
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: account.Namespace, Annotations: map[string]string{madeForAnnotation: name.String()}}},
		account.DeepCopy(),
		&rbacv1.Role{ObjectMeta: named(pull.Account), Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{""}, Resources: []string{"secrets"}, Verbs: []string{"get", "list", "watch"}},
			{APIGroups: []string{""}, Resources: []string{"serviceaccounts/token"}, ResourceNames: []string{pull.Account}, Verbs: []string{"create"}},
			{APIGroups: []string{edictv1.GroupVersion.Group}, Resources: []string{"agentreports/status"}, Verbs: []string{"patch"}},
		}},
		&rbacv1.RoleBinding{ObjectMeta: named(pull.Account), RoleRef: roleRef("Role", pull.Account), Subjects: subject(account.Namespace, account.Name)},
	}
	if namespace, hubAccount, found := strings.Cut(hubRole.Annotations[hubAccountAnnotation], "/"); found {
		objects = append(objects, &rbacv1.RoleBinding{ObjectMeta: named(hubRole.Name), RoleRef: roleRef("ClusterRole", hubRole.Name), Subjects: subject(namespace, hubAccount)})
	}
	return append(objects, pull.NewReport(name, registration.UID, pull.ClusterTopic))
}

func roleRef(kind, name string) rbacv1.RoleRef {
	return rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: kind, Name: name}
}

func subject(namespace, name string) []rbacv1.Subject {
	return []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: name}}
}

// agentOf gives the agent a Role too, for a ClusterRole that does not let it keep its own namespace.
func agentOf(access pull.Access, request PullRequest) []client.Object {
	home := pull.HomeOf(access.Registration)
	named := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: home, Name: name} }
	all := []string{"get", "list", "watch", "create", "update", "patch", "delete"}
	objects := []client.Object{
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: home, Annotations: map[string]string{madeForAnnotation: access.Registration.String()}}},
		&corev1.ServiceAccount{ObjectMeta: named(agent.Name)},
		&rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: home}, RoleRef: roleRef("ClusterRole", cmp.Or(request.ClusterRole, DefaultRole)), Subjects: subject(home, agent.Name)},
		&rbacv1.Role{ObjectMeta: named(agent.Name), Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{""}, Resources: []string{"secrets"}, Verbs: all},
			{APIGroups: []string{"coordination.k8s.io"}, Resources: []string{"leases"}, Verbs: all},
			{APIGroups: []string{"apps"}, Resources: []string{"deployments"}, ResourceNames: []string{agent.Name}, Verbs: all},
		}},
		&rbacv1.RoleBinding{ObjectMeta: named(agent.Name), RoleRef: roleRef("Role", agent.Name), Subjects: subject(home, agent.Name)},
		// No reference may read a Secret of this type.
		&corev1.Secret{ObjectMeta: named(pull.AccessSecret), Type: object.StoredSecretType, Data: map[string][]byte{pull.AccessKey: []byte(object.JSON(access))}},
		agent.PullDeployment(home, request.Image),
	}
	for _, o := range objects {
		o.SetLabels(labels.Merge(o.GetLabels(), labels.Set{edictv1.AgentLabel: strings.TrimPrefix(home, edictv1.AgentPrefix)}))
	}
	return objects
}
