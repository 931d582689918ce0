package tenant

import (
	"testing"

	configv1 "github.com/edict/edict/api/config/v1beta1"
)

func TestLabelsNameOneUserOrAreRefused(t *testing.T) {
	const namespace, name = configv1.TenantNamespaceLabel, configv1.TenantNameLabel
	for _, c := range []struct {
		labels  map[string]string
		user    string
		refused bool
	}{
		{map[string]string{"other": "label"}, "", false},
		{map[string]string{namespace: "a", name: "b--c"}, "system:serviceaccount:projectsveltos:a--b--c", false},
		// It would be the same user as the one before.
		{map[string]string{namespace: "a--b", name: "c"}, "", true},
		{map[string]string{name: "c"}, "", true},
		{map[string]string{namespace: "a"}, "", true},
		{map[string]string{namespace: "a", name: "Upper"}, "", true},
	} {
		if refused := Check(c.labels) != nil; refused != c.refused || !refused && Of(c.labels).InCluster() != c.user {
			t.Errorf("%v: refused is %t, and the user %q", c.labels, refused, Of(c.labels).InCluster())
		}
	}
}
