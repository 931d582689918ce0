package claims

import (
	"cmp"

	"k8s.io/apimachinery/pkg/types"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/tenant"
)

// Owner is the ClusterSummary on whose behalf a pass runs.
type Owner struct {
	Summary types.NamespacedName
	// Profile is as object.ProfileID gives it.
	Profile string
	// Cluster is the SveltosCluster's name, in the summary's namespace.
	Cluster     string
	ClusterType libv1.ClusterType
	Tier        int32
	Tenant      tenant.Tenant
}

// Mark is the owner's mark on an object.
func (o Owner) Mark() string { return o.Summary.String() }

// ReleaseMark is its mark on a Helm release, where only a label value fits.
func (o Owner) ReleaseMark() string { return object.Digest(o.Mark()) }

// Marks tells whether a mark of either form is the owner's.
func (o Owner) Marks(mark string) bool { return mark == o.Mark() || mark == o.ReleaseMark() }

// Registration is the value of the label by which drift watches filter.
func (o Owner) Registration() string { return object.Digest(o.Summary.Namespace, o.Cluster) }

// Party is the owner in a role.
func (o Owner) Party(role Role) Party {
	return Party{Summary: o.Summary, Profile: o.Profile, Role: role, Tier: cmp.Or(o.Tier, configv1.DefaultTier), Tenant: o.Tenant}
}
