package clusteragent

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/edict/edict/agent"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/kube"
)

var (
	deployments         = resourceOf(appsv1.SchemeGroupVersion, "Deployment", true)
	serviceAccounts     = resourceOf(corev1.SchemeGroupVersion, "ServiceAccount", true)
	roles               = resourceOf(rbacv1.SchemeGroupVersion, "Role", true)
	roleBindings        = resourceOf(rbacv1.SchemeGroupVersion, "RoleBinding", true)
	clusterRoles        = resourceOf(rbacv1.SchemeGroupVersion, "ClusterRole", false)
	clusterRoleBindings = resourceOf(rbacv1.SchemeGroupVersion, "ClusterRoleBinding", false)
	agentReports        = resourceOf(edictv1.GroupVersion, "AgentReport", true)
)

func resourceOf(version schema.GroupVersion, kind string, namespaced bool) kube.Resource {
	return kube.Resource{GroupVersionResource: version.WithResource(strings.ToLower(kind) + "s"), Kind: kind, Namespaced: namespaced}
}

// part is one object that an agent needs.
type part struct {
	address kube.Address
	labels  map[string]string
	owner   []metav1.OwnerReference
	// content holds the top-level fields that are the hub's. Without any, the object only has to exist.
	content map[string]any
}

// isPart tells whether the hub could have made an object at that address.
func isPart(address kube.Address) bool {
	switch address.Name {
	case agent.Name, agent.OrdersSecret, agent.ReportSecret:
		return isAgentsName(address.Namespace)
	}
	return isAgentsName(address.Name)
}

func isAgentsName(name string) bool {
	id, found := strings.CutPrefix(name, edictv1.AgentPrefix)
	return found && len(id) == len(shortDigest())
}

func ownedBy(apiVersion, kind, name string, uid types.UID) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: name, UID: uid}}
}

func namespacePart(name string) part { return part{address: kube.Namespaces.At("", name)} }

func ordersPart(namespace string, packed []byte) part {
	return part{address: kube.Secrets.At(namespace, agent.OrdersSecret), content: map[string]any{"data": map[string][]byte{agent.OrdersKey: packed}}}
}

// grantParts gives a role and its binding. An empty namespace means the whole cluster.
func grantParts(namespace, name string, account kube.Address, rules []rbacv1.PolicyRule) []part {
	role, binding := roles, roleBindings
	if namespace == "" {
		role, binding = clusterRoles, clusterRoleBindings
	}
	return []part{
		{address: role.At(namespace, name), content: map[string]any{"rules": rules}},
		{address: binding.At(namespace, name), content: map[string]any{
			"roleRef":  rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: role.Kind, Name: name},
			"subjects": []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: account.Namespace, Name: account.Name}},
		}},
	}
}

func deploymentOf(namespace, image string, account types.UID) *appsv1.Deployment {
	d := agent.Deployment(namespace, image)
	// Two agents would overwrite each other's report.
	d.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
	// A Pod's token dies with its ServiceAccount, so a new account needs a new Pod.
	d.Spec.Template.Annotations = map[string]string{"edict.dev/service-account-uid": string(account)}
	return d
}
