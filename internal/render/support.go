package render

import (
	"fmt"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/problem"
)

// Unsupported names the fields of a profile that Edict accepts but does not implement. Such a profile deploys and withdraws nothing.
func Unsupported(spec *configv1.Spec) (fields []problem.Field) {
	for i, ref := range spec.ClusterRefs {
		if libv1.TypeOf(ref) == "" {
			field := problem.FieldAt(fmt.Sprintf("spec.clusterRefs[%d]", i))
			field.Words += " of a kind other than SveltosCluster and Cluster"
			fields = append(fields, field)
		}
	}
	return fields
}
