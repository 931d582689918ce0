package revision

import (
	"fmt"
	"strings"
	"testing"
	"time"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/kube/object"
)

func TestExpiryOf(t *testing.T) {
	for given, want := range map[[2]string]string{
		{"2030-01-31"}:                         "2030-01-31T00:00:00Z",
		{" 2030-01-31T18:00:00.5+01:00\n"}:     "2030-01-31T17:00:00Z",
		{"2030-01-31", "2030-01-31T00:00:00Z"}: "2030-01-31T00:00:00Z",
		{"2030-01-31", "2030-02-01T00:00:00Z"}: "give both the same time",
		{"2030-01-31T18:00:00"}:                "write a date",
		{"31.01.2030"}:                         "write a date",
		{""}:                                   "write a date",
	} {
		body := map[string]any{"apiVersion": "policies.kyverno.io/v1", "kind": "PolicyException"}
		if object.Annotation(edictv1.ExpiresAnnotation).Set(body, given[0]); given[1] != "" {
			body["spec"] = map[string]any{"expiresAt": given[1]}
		}
		at, err := ExpiryOf(body)
		if got := fmt.Sprint(at.Format(time.RFC3339), err); !strings.Contains(got, want) {
			t.Errorf("%q: %s", given, got)
		}
	}
}
