package render

import (
	"errors"
	"fmt"
	"slices"

	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/redact"
	"github.com/edict/edict/internal/revision"
	"github.com/edict/edict/templates"
)

// location is a field of the profile, or a part of a source, both in words and as a problem's place.
type location struct {
	// words start each message. Those of a chart's values are part of a stored digest.
	words string
	place problem.Place
}

func (l location) String() string { return l.words }

// inField is the location of a field of the profile.
func inField(format string, args ...any) location {
	path := fmt.Sprintf(format, args...)
	return location{path, problem.Place{Field: path}}
}

// below is the location of a field inside this one.
func (l location) below(name string) location {
	return location{l.words + "." + name, problem.Place{Field: l.place.Field + "." + name}}
}

// in is the location of a part of the source that this field names. It keeps the field, for a reader who lacks the source.
func (l location) in(origin revision.Origin) location {
	place := origin.Place()
	place.Field = l.place.Field
	return location{origin.String(), place}
}

// line is the location of a line of the text here, or of its template's output.
func (l location) line(line int, rendered bool) location {
	l.words += revision.LineOf(line, rendered)
	if l.place.Rendered = rendered; !rendered {
		l.place.Line = line
	}
	return l
}

func (l location) problem(kind problem.Kind, format string, args ...any) *problem.Problem {
	return problem.New(kind, "%s: %s", l, fmt.Sprintf(format, args...)).At(l.place)
}

// wrap keeps the kind of err, and its place if it has one.
func (l location) wrap(err error) *problem.Problem {
	return problem.From(fmt.Errorf("%s: %w", l, err)).OrAt(l.place)
}

// invalid words an error of a template, script or parser. Of a sensitive text it gives only the line.
func (l location) invalid(err error, in text) *problem.Problem {
	message, line := err.Error(), 0
	var located *templates.Error
	if errors.As(err, &located) {
		message, line = located.Message, located.Line
	}
	if in.sensitive {
		message = redact.Withheld
	}
	return l.line(line, in.rendered).problem(problem.Invalid, "%s", message)
}

// warn takes a whole sentence, which names the location itself.
func (j *job) warn(where location, format string, args ...any) {
	addOnce(&j.desired.Warnings, problem.New(problem.None, format, args...).At(where.place))
}

// doubt notes why the content may lack something that was meant.
func (j *job) doubt(cause *problem.Problem) {
	addOnce(&j.desired.Doubts, cause)
	j.warn(location{place: cause.Place}, "%s", cause)
}

func addOnce(list *problem.List, p *problem.Problem) {
	if !slices.ContainsFunc(*list, func(other *problem.Problem) bool { return other.Message == p.Message }) {
		list.Add(p)
	}
}

// noteRepeats warns of keys that a text has twice. A forgotten --- loses an object, which must not be pruned for that.
func (j *job) noteRepeats(where location, repeats []templates.Repeat, firstLine int, in text) {
	for _, repeat := range repeats {
		if repeat.Line += firstLine; in.sensitive {
			repeat.Key = redact.Mask
		}
		note := j.problem(where.invalid(repeat.Err(), text{rendered: in.rendered}))
		if note.Message += "; the last counts"; repeat.AtTop {
			note.Message += ", and nothing is deleted meanwhile"
			j.doubt(note)
		} else {
			j.warn(location{place: note.Place}, "%s", note)
		}
	}
}

// noteRepeatsOfData is for a text that holds no manifests, and has been read without an error.
func (j *job) noteRepeatsOfData(where location, data string, in text) {
	values, _ := templates.DecodeData(data)
	for _, value := range values {
		for i := range value.Repeats {
			value.Repeats[i].AtTop = false
		}
		j.noteRepeats(where, value.Repeats, 0, in)
	}
}
