// Package problem is the typed account of why something is not in place. A
// problem's kind decides the status that shows and how soon the hub tries again.
package problem

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
)

// Kind classifies a problem. A later kind outranks an earlier one in status.
type Kind int

// The kinds.
const (
	// None is the kind of an empty list.
	None Kind = iota
	// Held is a deletion that waits for a person. All else is in place.
	Held
	// Unconfirmed is a policy that is in place, with no evidence yet that it is in force.
	Unconfirmed
	// Queued is a change that waits for its turn in a rollout.
	Queued
	// InProgress ends with an event, such as a Helm action's end.
	InProgress
	// AwaitingKind is a kind that the cluster does not serve yet.
	AwaitingKind
	// Unhealthy is a check that has not passed yet.
	Unhealthy
	// Awaiting is something that usually passes soon, such as a webhook that is starting.
	Awaiting
	// Drifted is drift that is not being undone.
	Drifted
	Unreachable
	Failed
	// NotEnforced is a policy that is deployed, and shown not to be in force.
	NotEnforced
	// BlocksTooMuch is a policy that refuses what a probe says must be allowed.
	BlocksTooMuch
	// GaveUp is a failure that is no longer retried.
	GaveUp
	Conflict
	// Invalid and Unsupported last until the input changes.
	Invalid
	Unsupported
)

// Waits tells whether the kind is a wait and not a failure.
func (k Kind) Waits() bool { return k >= Unconfirmed && k <= Awaiting }

// Problem is one thing in the way. Its message is safe to show.
type Problem struct {
	Kind    Kind
	Message string
	// Place is where the input that it is about was written, if that is known.
	Place Place
	// Approval is the identifier by which a person can end it, if there is one.
	Approval string
}

// Place is a field of a profile, or a key or file of one of its sources.
type Place struct {
	// Field is a path such as spec.helmCharts[0].values or metadata.annotations[edict.dev/x].
	Field string
	// Kind, Namespace and Name are those of a source, and Key is its key or file.
	Kind, Namespace, Name, Key string
	// Line is zero if it is unknown, or counts lines of a template's output.
	Line int
	// Rendered is set for a place in a template's output.
	Rendered bool
}

// Path gives the steps of Field.
func (p Place) Path() (steps []string) {
	for part := range strings.SplitSeq(p.Field, "]") {
		names, key, bracketed := strings.Cut(part, "[")
		if steps = append(steps, strings.FieldsFunc(names, func(r rune) bool { return r == '.' })...); bracketed {
			steps = append(steps, key)
		}
	}
	return steps
}

// At gives the problem with a place.
func (p *Problem) At(place Place) *Problem {
	placed := *p
	placed.Place = place
	return &placed
}

// OrAt is At for a problem that has no place yet, and leaves any other as it is.
func (p *Problem) OrAt(place Place) *Problem {
	if p.Place != (Place{}) {
		return p
	}
	return p.At(place)
}

// New makes a problem.
func New(kind Kind, format string, args ...any) *Problem {
	return &Problem{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

func (p *Problem) Error() string { return p.Message }

// From keeps the kind of an error that wraps a Problem; any other error is Failed.
func From(err error) *Problem {
	var inner *Problem
	if errors.As(err, &inner) {
		return &Problem{Kind: inner.Kind, Message: err.Error(), Place: inner.Place}
	}
	return &Problem{Kind: Failed, Message: err.Error()}
}

// List holds problems in the order in which they were met.
type List []*Problem

// Add appends those that are not nil.
func (l *List) Add(problems ...*Problem) {
	for _, p := range problems {
		if p != nil {
			*l = append(*l, p)
		}
	}
}

// Worst is the highest kind in the list.
func (l List) Worst() Kind {
	worst := None
	for _, p := range l {
		worst = max(worst, p.Kind)
	}
	return worst
}

// Message words the worst few problems.
func (l List) Message() string {
	sorted := slices.Clone(l)
	slices.SortStableFunc(sorted, func(a, b *Problem) int { return int(b.Kind - a.Kind) })
	var messages []string
	seen := map[string]bool{}
	for _, p := range sorted {
		if !seen[p.Message] {
			seen[p.Message] = true
			messages = append(messages, Line(p.Message, 1500))
		}
	}
	return Join(messages, 5)
}

// Messages gives the message of each.
func (l List) Messages() (messages []string) {
	for _, p := range l {
		messages = append(messages, p.Message)
	}
	return messages
}

// Join lists the first few items and counts the rest.
func Join(items []string, most int) string {
	if len(items) > most {
		return fmt.Sprintf("%s; and %d more", strings.Join(items[:most], "; "), len(items)-most)
	}
	return strings.Join(items, "; ")
}

// Count words a number of things.
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// localEnd is the side of a connection that differs on each try, and would make a repeated failure look new.
var localEnd = regexp.MustCompile(`\b(tcp|udp) \S+:\d+->`)

// Line makes one line of plain text, cut to about limit bytes.
func Line(text string, limit int) string {
	text = localEnd.ReplaceAllString(text, "$1 ")
	text = strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
	return Cut(text, limit)
}

// Cut shortens text to about limit bytes.
func Cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

// Contrast shortens two texts to about limit bytes each, around the first place where they differ.
func Contrast(a, b string, limit int) (string, string) {
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	if skipped := same - limit/4; skipped > 0 && max(len(a), len(b)) > limit {
		a, b = "…"+strings.ToValidUTF8(a[skipped:], ""), "…"+strings.ToValidUTF8(b[skipped:], "")
	}
	return Cut(a, limit), Cut(b, limit)
}

// RetryDelay is the back-off of a problem that has lasted for age. Watches end
// most waits sooner. Zero means that only an event can help.
func RetryDelay(kind Kind, age time.Duration) time.Duration {
	between := func(shortest, delay, longest time.Duration) time.Duration { return min(max(shortest, delay), longest) }
	switch kind {
	case Held, Queued:
		return time.Minute
	case AwaitingKind, Unhealthy:
		// An aggregated API has no CRD to watch, and a metric has no watch at all.
		return between(time.Second, age/2, time.Minute)
	case Awaiting:
		return between(200*time.Millisecond, age/30, time.Minute)
	case Unreachable:
		return between(250*time.Millisecond, age/2, 10*time.Second)
	case Failed, Conflict:
		return between(time.Second, age, 5*time.Minute)
	case Invalid:
		return 5 * time.Minute
	}
	return 0
}

// Earlier takes the zero time for never.
func Earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
