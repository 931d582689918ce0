package policyengine

import (
	"reflect"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Direction is the way in which a change moves what admission refuses.
type Direction string

// The directions.
const (
	Stricter Direction = "Stricter"
	Looser   Direction = "Looser"
	// Either is for an edit of which only the workloads can tell.
	Either Direction = "Either"
)

// Shift is one way in which a change to a policy or an exception matters at admission.
type Shift struct {
	Direction Direction
	What      string
}

// Shifts compares an object before and after a change. It is nil where it does not exist.
func Shifts(before, after map[string]any) (shifts []Shift) {
	if Action(before) == Exempts || Action(after) == Exempts {
		switch {
		case before == nil:
			return []Shift{{Looser, "new exception"}}
		case after == nil:
			return []Shift{{Stricter, "exception removed"}}
		case !reflect.DeepEqual(before["spec"], after["spec"]):
			return []Shift{{Either, "exception edited"}}
		}
		return nil
	}
	switch was, is := Refuses(before), Refuses(after); {
	case before == nil && is:
		return []Shift{{Stricter, "new, and enforced"}}
	case after == nil && was:
		return []Shift{{Looser, "enforced, and removed"}}
	case after == nil && Action(before) == Defines:
		return []Shift{{Looser, "removed, with all that it enforces"}}
	case before == nil, after == nil:
		return nil
	case (was && is || Action(after) == Defines || Action(after) == Modifies) && !reflect.DeepEqual(WithoutActions(before), WithoutActions(after)):
		shifts = append(shifts, Shift{Either, "rules edited"})
	case !was && is && Tightens(before, after) == nil:
		shifts = append(shifts, Shift{Stricter, "new rule, and enforced"})
	case was && !is && Tightens(after, before) == nil:
		shifts = append(shifts, Shift{Looser, "enforced rule removed"})
	}
	if Tightens(before, after) != nil {
		shifts = append(shifts, Shift{Stricter, "Audit to Enforce"})
	}
	if Tightens(after, before) != nil {
		shifts = append(shifts, Shift{Looser, "Enforce to Audit"})
	}
	return shifts
}

// WithoutActions gives the spec by which a policy tells a violation, whatever it then does.
func WithoutActions(body map[string]any) any {
	body = runtime.DeepCopyJSON(body)
	eachActionField(body, func(_ string, table map[string]any, field string) { delete(table, field) })
	return body["spec"]
}

// MayReplace tells whether a policy of one kind that is removed may have one of the other for its successor.
func MayReplace(successor, removed schema.GroupKind) bool {
	_, role := Of(removed)
	return role == Policy && successor.Group != removed.Group
}
