package drift

import (
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	udiff "github.com/aymanbagabas/go-udiff"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/redact"
)

const maxValueBytes = 300

// Change is one field that differs. A nil value is an absent field.
type Change struct {
	Path     object.Pointer
	Old, New any
}

// Changes lists how the live object differs from the wanted one.
func (l *Live) Changes(wanted map[string]any) []Change {
	if l.kind().Group == admissionGroup {
		// The answer to an apply may still hold what a platform has added.
		wanted = l.Inspect(wanted).Body
	}
	return compare(nil, without(wanted, l.ignored), without(l.Body, l.ignored))
}

// ApparentChanges stands in for Changes when the server will not say what the
// wanted object is. Unlike the server, it cannot tell a default from an addition
// inside a list.
func (l *Live) ApparentChanges() []Change {
	extras := l.Extras()
	return slices.DeleteFunc(l.Changes(l.Manifest), func(c Change) bool {
		return covers(c.New, c.Old) && !within(extras, c.Path)
	})
}

func compare(at object.Pointer, old, next any) []Change {
	if reflect.DeepEqual(old, next) {
		return nil
	}
	var changes []Change
	oldFields, _ := old.(map[string]any)
	nextFields, _ := next.(map[string]any)
	// Labels and data read best one key at a time, even when the whole map came or went.
	if keyed := len(at) > 0 && slices.Contains([]string{"metadata", "labels", "annotations", "data"}, at[len(at)-1]); isMap(old) && isMap(next) || keyed && (old == nil || next == nil) && len(oldFields)+len(nextFields) > 0 {
		keys := slices.Concat(slices.Collect(maps.Keys(oldFields)), slices.Collect(maps.Keys(nextFields)))
		slices.Sort(keys)
		for _, key := range slices.Compact(keys) {
			changes = append(changes, compare(at.Child(key), oldFields[key], nextFields[key])...)
		}
		return changes
	}
	oldItems, _ := old.([]any)
	nextItems, _ := next.([]any)
	if len(oldItems) == 0 || len(nextItems) == 0 {
		return []Change{{at, old, next}}
	}
	// Equal tails are set aside, so that one inserted item is one change.
	for len(oldItems) > 0 && len(nextItems) > 0 && reflect.DeepEqual(oldItems[len(oldItems)-1], nextItems[len(nextItems)-1]) {
		oldItems, nextItems = oldItems[:len(oldItems)-1], nextItems[:len(nextItems)-1]
	}
	for i := range max(len(oldItems), len(nextItems)) {
		step := object.Pointer{strconv.Itoa(i)}
		oldItem, _ := step.Get(oldItems)
		nextItem, _ := step.Get(nextItems)
		changes = append(changes, compare(at.Child(step[0]), oldItem, nextItem)...)
	}
	return changes
}

// Author names the field manager that last wrote one of the changed fields.
// Nothing records who removed a field, unless that was from a part which is owned as a whole, such as a selector.
func (l *Live) Author(changes []Change) (string, *metav1.Time) {
	var author *manager
	holders := l.holders()
	for i, m := range l.managers {
		wrote := slices.ContainsFunc(m.fields, func(f field) bool {
			return slices.ContainsFunc(changes, func(c Change) bool {
				return c.New != nil && c.Path.Contains(f.pointer) || f.pointer.Contains(c.Path) && !holders.reaches(f.pointer)
			})
		})
		if wrote && m.role != roleSelf && m.role != roleUntracked && (author == nil || !m.Time.Before(author.Time)) {
			author = &l.managers[i]
		}
	}
	if author == nil {
		return edictv1.UnknownManager, nil
	}
	return author.Manager, author.Time
}

// EditedByPersonSince tells whether a person's tool has written since the given time, to the second.
func (l *Live) EditedByPersonSince(since time.Time) bool {
	return slices.ContainsFunc(l.managers, func(m manager) bool {
		return m.role == rolePerson && len(m.fields) > 0 && m.Time != nil && !m.Time.Time.Before(since.Truncate(time.Second))
	})
}

// plainMarks undoes the escapes that JSON makes for the sake of HTML. The first pair keeps a written backslash from starting one.
var plainMarks = strings.NewReplacer(`\\`, `\\`, `\u003c`, "<", `\u003e`, ">", `\u0026`, "&")

// Describe words a change. The values of a sensitive object are withheld whole,
// as nothing tells which of them came from a Secret, now or earlier.
func (c Change) Describe(sensitive bool, redactor *redact.Redactor) edictv1.FieldChange {
	show := func(value any) string {
		switch {
		case value == nil:
			return ""
		case sensitive:
			return redact.Mask
		}
		// The redactor knows a secret in the form that JSON gives it, so it comes first.
		return plainMarks.Replace(redactor.Text(object.JSON(value)))
	}
	old, next := problem.Contrast(show(c.Old), show(c.New), maxValueBytes)
	return edictv1.FieldChange{Path: problem.Cut(redactor.Text(c.Path.String()), maxValueBytes), Old: old, New: next}
}

// Diff is a unified diff of two states of an object without the skipped fields,
// or nothing if they are equal. For a sensitive object it lists the paths alone.
func Diff(live, wanted map[string]any, skipped []object.Pointer, sensitive bool, redactor *redact.Redactor) string {
	skipped = slices.Concat(skipped, bookkeeping())
	return DiffValues(without(live, skipped), without(wanted, skipped), sensitive, redactor)
}

// DiffValues is Diff for any two maps.
func DiffValues(live, wanted map[string]any, sensitive bool, redactor *redact.Redactor) string {
	changes := compare(nil, live, wanted)
	if len(changes) == 0 {
		return ""
	}
	if !sensitive {
		before, _ := yaml.Marshal(live)
		if len(live) == 0 {
			before = nil
		}
		after, _ := yaml.Marshal(wanted)
		return redactor.Text(udiff.Unified("live", "desired", string(before), string(after)))
	}
	var b strings.Builder
	b.WriteString("--- live\n+++ desired\n")
	for _, c := range changes {
		described := c.Describe(true, redactor)
		if described.Old != "" {
			b.WriteString("-" + described.Path + ": " + described.Old + "\n")
		}
		if described.New != "" {
			b.WriteString("+" + described.Path + ": " + described.New + "\n")
		}
	}
	return b.String()
}
