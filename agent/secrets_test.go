package agent

import (
	"testing"

	libv1 "github.com/edict/edict/api/lib/v1beta1"
)

func TestSendingAgentCollectsNoSecrets(t *testing.T) {
	for _, c := range []struct {
		kind             string
		collect, refused bool
	}{{"Secret", true, true}, {"Secret", false, false}, {"ConfigMap", true, false}} {
		source := &libv1.EventSourceSpec{CollectResources: c.collect, ResourceSelectors: make([]libv1.ResourceSelector, 1)}
		source.ResourceSelectors[0].Kind = c.kind
		specs := []Spec{{EventSource: source}}
		if got := WithoutSecrets(specs)[0].Refusal; (got != "") != c.refused || specs[0].Refusal != "" {
			t.Errorf("%+v: the refusal is %q, and that of the shared spec %q", c, got, specs[0].Refusal)
		}
	}
}
