package verify

import (
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/edict/edict/internal/deploy/claims"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/tenant"
)

func TestATenantsProbesAreRunWithNoMoreRights(t *testing.T) {
	peers := NewPeers(func(types.NamespacedName) {})
	owners := map[string]claims.Owner{}
	for name, rights := range map[string]tenant.Tenant{"admin": {}, "shop": {Namespace: "shop", Name: "a"}, "lab": {Namespace: "lab", Name: "a"}} {
		owners[name] = claims.Owner{Summary: types.NamespacedName{Name: name}, Profile: name, Tenant: rights}
		peers.change(owners[name], func(me *peer) { me.objects, me.allowed = []object.ID{{}}, []*submitted{{}} })
	}
	for name, want := range map[string]string{"admin": "", "shop": "admin"} {
		got := ""
		for _, probe := range peers.trade(owners[name], []*submitted{{}}) {
			got += probe.profile
		}
		if got != want {
			t.Errorf("%s runs the probes of %q, want %q", name, got, want)
		}
	}
}
