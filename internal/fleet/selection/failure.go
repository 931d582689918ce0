package selection

import (
	"strings"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/problem"
)

// RollsBack tells whether a profile asks to have a cluster rolled back on which a change fails.
func RollsBack(profile *configv1.ClusterProfile) (bool, *problem.Problem) {
	text, set := profile.Annotations[edictv1.OnFailureAnnotation]
	if value := strings.TrimSpace(text); !set || value == edictv1.OnFailureRollback || value == edictv1.OnFailureStay {
		return value == edictv1.OnFailureRollback, nil
	}
	return false, problem.New(problem.Invalid, `the annotation %s is %q; write "rollback" or "stay"`,
		edictv1.OnFailureAnnotation, problem.Cut(text, 100)).At(problem.Annotation(edictv1.OnFailureAnnotation).Place)
}
