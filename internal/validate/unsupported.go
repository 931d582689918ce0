package validate

import (
	"sigs.k8s.io/controller-runtime/pkg/client"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/render"
)

// Unsupported names the fields that Edict accepts but does not implement, which keep an object from being served.
func Unsupported(o client.Object) []problem.Field {
	switch o := o.(type) {
	case *configv1.ClusterProfile:
		return render.Unsupported(&o.Spec)
	case *configv1.Profile:
		return render.Unsupported(&o.Spec)
	}
	return nil
}
