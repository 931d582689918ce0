package api

import (
	"embed"
	"io"
	"io/fs"

	"k8s.io/apimachinery/pkg/runtime"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	triggerv1 "github.com/edict/edict/api/trigger/v1beta1"
)

//go:embed crds/*.yaml
var crds embed.FS

// WriteCRDs writes every CustomResourceDefinition as one YAML stream.
func WriteCRDs(w io.Writer) error {
	files, err := fs.Glob(crds, "crds/*.yaml")
	if err != nil {
		return err
	}
	for _, file := range files {
		text, err := crds.ReadFile(file)
		if err != nil {
			return err
		}
		if _, err := w.Write(text); err != nil {
			return err
		}
	}
	return nil
}

// AddToScheme registers all of Edict's kinds.
func AddToScheme(s *runtime.Scheme) error {
	builder := runtime.NewSchemeBuilder(configv1.AddToScheme, libv1.AddToScheme, triggerv1.AddToScheme, edictv1.AddToScheme)
	return builder.AddToScheme(s)
}

// AdmissionPolicies is a YAML stream of the policies that guard Edict's own kinds.
//
//go:embed admission/interventions.yaml
var AdmissionPolicies string
