// Package tenant names the ServiceAccount of the management cluster with whose rights an object is served.
package tenant

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/problem"
)

// systemNamespace holds a tenant's account in a cluster. The account is only impersonated, so it need not exist.
const systemNamespace = "projectsveltos"

// separator parts the namespace from the name there.
const separator = "--"

// Tenant is zero for an administrator.
type Tenant struct{ Namespace, Name string }

// Of reads an object's labels.
func Of(labels map[string]string) Tenant {
	return Tenant{labels[configv1.TenantNamespaceLabel], labels[configv1.TenantNameLabel]}
}

// Named gives the tenant to whom a RoleRequest grants.
func Named(request *libv1.RoleRequest) Tenant {
	return Tenant{request.Spec.ServiceAccountNamespace, request.Spec.ServiceAccountName}
}

// IsSet is false for an administrator.
func (t Tenant) IsSet() bool { return t != Tenant{} }

func (t Tenant) String() string { return t.Namespace + "/" + t.Name }

// Validate also keeps two tenants from having one name in a cluster.
func (t Tenant) Validate() error {
	if len(validation.IsDNS1123Label(t.Namespace))+len(validation.IsDNS1123Subdomain(t.Name)) > 0 {
		return fmt.Errorf("%.300q is no ServiceAccount; give both its namespace and its name", t)
	} else if strings.Contains(t.Namespace, separator) {
		return fmt.Errorf("the namespace %s has %q, which parts it from the name in a cluster; use another", t.Namespace, separator)
	}
	return nil
}

// Check says what is wrong with an object's tenant labels, if it has any.
func Check(labels map[string]string) *problem.Problem {
	if t := Of(labels); t.IsSet() && t.Validate() != nil {
		return problem.New(problem.Invalid, "the labels %s and %s: %v", configv1.TenantNamespaceLabel, configv1.TenantNameLabel, t.Validate()).At(problem.Label(configv1.TenantNameLabel).Place)
	}
	return nil
}

// Covers tells whether t has at least the other's rights.
func (t Tenant) Covers(other Tenant) bool { return !t.IsSet() || t == other }

// Label makes labels name the tenant, or none. It changes them in place.
func (t Tenant) Label(labels map[string]string) map[string]string {
	delete(labels, configv1.TenantNamespaceLabel)
	if delete(labels, configv1.TenantNameLabel); t.IsSet() {
		labels[configv1.TenantNamespaceLabel], labels[configv1.TenantNameLabel] = t.Namespace, t.Name
	}
	return labels
}

// Prefix starts no name of a tenant in another namespace.
func (t Tenant) Prefix() string { return t.Namespace + separator }

// Account is its ServiceAccount in a cluster.
func (t Tenant) Account() types.NamespacedName {
	return types.NamespacedName{Namespace: systemNamespace, Name: t.Prefix() + t.Name}
}

// OnHub is its user on the management cluster, and empty for an administrator.
func (t Tenant) OnHub() string { return t.user(types.NamespacedName(t)) }

// InCluster is the same for a managed cluster.
func (t Tenant) InCluster() string { return t.user(t.Account()) }

func (t Tenant) user(account types.NamespacedName) string {
	if !t.IsSet() {
		return ""
	}
	return "system:serviceaccount:" + account.Namespace + ":" + account.Name
}
