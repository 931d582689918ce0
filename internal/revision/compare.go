package revision

import (
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/edict/edict/internal/kube/object"
)

// Difference is an object, probe or release that two Revisions do not have alike.
type Difference struct {
	ID object.ID
	// Old and New are what each has of it, or nil.
	Old, New *Part
}

// Part is an object, a probe or a release.
type Part struct {
	Object  *Object
	Release *Release
	// content is the same for two parts that are alike.
	content string
}

// String puts +, - or ~ before the name.
func (d Difference) String() string {
	switch {
	case d.Old == nil:
		return "+" + d.ID.String()
	case d.New == nil:
		return "-" + d.ID.String()
	}
	return "~" + d.ID.String()
}

// Compare lists the differences by name. Values from Secrets count only with secrets set.
func Compare(old, next *Revision, secrets bool) (differences []Difference) {
	before, after := old.parts(secrets), next.parts(secrets)
	for id, part := range after {
		if was := before[id]; was == nil || was.content != part.content {
			differences = append(differences, Difference{id, was, part})
		}
	}
	for id, part := range before {
		if after[id] == nil {
			differences = append(differences, Difference{ID: id, Old: part})
		}
	}
	slices.SortFunc(differences, func(a, b Difference) int { return strings.Compare(a.ID.String(), b.ID.String()) })
	return differences
}

// Revises tells whether rendered, a later content than undone, has changed anything that going back to restored has undone.
// If that was nothing, any change counts. A Secret's rotation is no change, unless secrets were restored and nothing else.
func Revises(rendered, undone, restored *Revision, secrets bool) bool {
	taken := Compare(undone, restored, false)
	if secrets = secrets && len(taken) == 0; secrets {
		taken = Compare(undone, restored, true)
	}
	return slices.ContainsFunc(Compare(undone, rendered, secrets), func(change Difference) bool {
		return len(taken) == 0 || slices.ContainsFunc(taken, func(d Difference) bool { return d.ID == change.ID })
	})
}

func (r *Revision) parts(secrets bool) map[object.ID]*Part {
	parts := make(map[object.ID]*Part, len(r.Objects))
	for _, o := range slices.Concat(r.Probes, r.Objects) {
		content := o.JSON
		if o.Generated {
			content = o.Digest
		} else if len(o.Secret) > 0 && !secrets {
			content = without(o.Body(), o.Secret)
		}
		parts[object.ID{Key: o.Key, Local: o.Local}] = &Part{Object: o, content: content}
	}
	for _, release := range r.Releases {
		content := release.Digest
		if release.Sensitive && !release.Generated {
			content = r.releaseContent(release, secrets)
		}
		if release.Problem == nil {
			parts[object.ID{Key: release.Key()}] = &Part{Release: release, content: content}
		}
	}
	return parts
}

// releaseContent stands for a release as its digest does, and can leave the values from Secrets out.
func (r *Revision) releaseContent(release *Release, secrets bool) string {
	values := object.JSON(release.Values)
	if !secrets && release.Values != nil {
		values = without(runtime.DeepCopyJSON(release.Values), release.Secret)
	}
	content := []string{release.Chart.ChartName, release.Version, values, object.JSON(r.Edits.Extras), strconv.FormatBool(r.Edits.Audit)}
	for _, p := range r.Edits.Patches {
		if secrets || !p.Sensitive {
			content = append(content, object.JSON(p.Spec))
		}
	}
	return object.Digest(content...)
}

func without(data map[string]any, values []object.Pointer) string {
	for _, at := range values {
		at.Set(data, nil)
	}
	return object.JSON(data)
}
