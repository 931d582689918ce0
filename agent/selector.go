package agent

import (
	"github.com/edict/edict/agent/internal/match"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
)

// Selector is a compiled ResourceSelector, for a caller that reads the objects itself.
type Selector = match.Selector

// CompileSelector gives errors that start with field, the selector's place in the spec.
func CompileSelector(field string, spec libv1.ResourceSelector) (*Selector, error) {
	return match.Compile(field, spec, match.Use{})
}
