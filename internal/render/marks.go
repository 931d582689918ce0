package render

import (
	"slices"
	"strconv"
	"strings"

	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/revision"
)

// holdsSecret tells a text that has the value of a Secret which a template could read.
func (j *job) holdsSecret(text string) bool { return j.secretValues.Text(text) != text }

// markSecrets notes which values of each object come from a Secret, since a rollback keeps those.
func (j *job) markSecrets() {
	for _, o := range j.desired.Objects {
		if o.Key.GroupKind == object.SecretKind {
			o.Secret = revision.SecretLeaves(map[string]any{"data": o.Body()["data"]}, func(string) bool { return true })
		} else if o.Sensitive && j.secretValues != nil {
			o.Secret = slices.DeleteFunc(revision.SecretLeaves(o.Body(), j.holdsSecret), func(at object.Pointer) bool {
				return len(at) == 1 || at[0] == "metadata" && len(at) == 2
			})
		}
	}
}

// noteVersion enters the version of a source that was read. One whose name a template has made may differ between clusters.
func (j *job) noteVersion(name, version string) {
	if j.specText == "" {
		j.specText = object.JSON(j.Spec)
	}
	if j.desired.Inputs = object.Digest(j.desired.Inputs, version); name == "" || strings.Contains(j.specText, strconv.Quote(name)) {
		j.desired.SharedInputs = object.Digest(j.desired.SharedInputs, version)
	}
}
