package object

import (
	"maps"
)

// WithMetadata gives an object whose metadata has that value in a field, or lacks the field if it is nil. It shares all else with body.
func WithMetadata(body map[string]any, field string, value any) map[string]any {
	metadata, found := body["metadata"].(map[string]any)
	if !found {
		return body
	}
	body, metadata = maps.Clone(body), maps.Clone(metadata)
	if body["metadata"], metadata[field] = metadata, value; value == nil {
		delete(metadata, field)
	}
	return body
}

// ManagedFields changes with every write, and is large. So only a script that names it is shown it.
const ManagedFields = "managedFields"
