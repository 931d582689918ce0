package policyengine

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const anything = "*"

// Target is a kind that a policy matches, by its name or else by its resource's. Each field may have wildcards.
type Target struct{ Group, Kind, Resource, Subresource string }

// Matches leaves the subresource aside.
func (t Target) Matches(kind schema.GroupKind, resource string) bool {
	return matches(t.Group, kind.Group) && (t.Kind != "" && matches(t.Kind, kind.Kind) || t.Resource != "" && matches(t.Resource, resource))
}

// Everything tells whether it names neither a group nor a kind.
func (t Target) Everything() bool { return t.Group == anything && t.Kind+t.Resource == anything }

var apiVersion = regexp.MustCompile(`^(v\d((alpha|beta)\d)?|\*)$`)

// parseKindSelector reads [[group/]version/]kind[/subresource], as the legacy kinds write it.
func parseKindSelector(selector string) Target {
	parts := strings.Split(selector, "/")
	parts = append(parts[:len(parts)-1], strings.Split(parts[len(parts)-1], ".")...)
	t := Target{Group: anything}
	switch versioned := apiVersion.MatchString(parts[0]); {
	case len(parts) > 3, len(parts) == 3 && !versioned:
		t.Group, parts = parts[0], parts[2:]
	case len(parts) == 3, len(parts) == 2 && versioned && (parts[0] != anything || parts[1] != strings.ToLower(parts[1])):
		parts = parts[1:]
	}
	t.Kind, t.Subresource = parts[0], strings.Join(parts[1:], "/")
	return t
}

type legacyMatch struct {
	legacyFilter
	Any []legacyFilter `json:"any"`
	All []legacyFilter `json:"all"`
}

func (m legacyMatch) filters() []legacyFilter {
	return slices.Concat(m.Any, m.All, []legacyFilter{m.legacyFilter})
}

type legacyFilter struct {
	Resources struct {
		Kinds             []string              `json:"kinds"`
		Names             []string              `json:"names"`
		Namespaces        []string              `json:"namespaces"`
		Operations        []string              `json:"operations"`
		Selector          *metav1.LabelSelector `json:"selector"`
		NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector"`
	} `json:"resources"`
	Subjects     []rbacv1.Subject `json:"subjects"`
	Roles        []string         `json:"roles"`
	ClusterRoles []string         `json:"clusterRoles"`
}

func (f legacyFilter) asksWho() bool { return len(f.Subjects)+len(f.Roles)+len(f.ClusterRoles) > 0 }

func (f legacyFilter) String() string {
	r := f.Resources
	text := cmp.Or(strings.Join(r.Kinds, "|"), "any kind")
	if len(r.Names) > 0 {
		text += " " + strings.Join(r.Names, "|")
	}
	if r.Selector != nil {
		text += " with " + metav1.FormatLabelSelector(r.Selector)
	}
	if len(r.Namespaces) > 0 {
		text += " in " + strings.Join(r.Namespaces, "|")
	}
	if r.NamespaceSelector != nil {
		text += " in namespaces with " + metav1.FormatLabelSelector(r.NamespaceSelector)
	}
	if f.asksWho() {
		text += " from certain users"
	}
	return text
}

// creates tells whether a list of operations has that by which a workload is deployed afresh. An empty one means all.
func creates[T ~string](operations []T) bool {
	return len(operations) == 0 || slices.Contains(operations, "CREATE") || slices.Contains(operations, anything)
}
