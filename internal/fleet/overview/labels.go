package overview

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
)

// Label is one of a cluster's, with who set it.
type Label struct {
	Key, Value string
	// SetBy is a classifier's <kind>/<name>, or else field managers: tools, not people.
	SetBy string
}

// LabelOrigins tells who set each label.
func (c *Cluster) LabelOrigins() (origins []Label) {
	if c.Registration == nil {
		return nil
	}
	var classifiers map[string]string
	// A spoilt annotation leaves the field managers, which are true as well.
	_ = json.Unmarshal([]byte(c.Registration.Annotations[libv1.LabelOwnersAnnotation]), &classifiers)
	managers := map[string][]string{}
	for _, entry := range c.Registration.ManagedFields {
		var fields struct {
			Metadata struct {
				Labels map[string]struct{} `json:"f:labels"`
			} `json:"f:metadata"`
		}
		if entry.FieldsV1 == nil || json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields) != nil {
			continue
		}
		for field := range fields.Metadata.Labels {
			if key, isLabel := strings.CutPrefix(field, "f:"); isLabel && !slices.Contains(managers[key], entry.Manager) {
				managers[key] = append(managers[key], entry.Manager)
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(c.Labels)) {
		label := Label{Key: key, Value: c.Labels[key], SetBy: edictv1.UnknownManager}
		// Whoever changes a label takes it from the hub, which may not have seen that yet.
		if classifiers[key] != "" && (len(managers[key]) == 0 || slices.Contains(managers[key], edictv1.FieldManager)) {
			label.SetBy = classifiers[key]
		} else if len(managers[key]) > 0 {
			label.SetBy = strings.Join(managers[key], ", ")
		}
		origins = append(origins, label)
	}
	return origins
}
