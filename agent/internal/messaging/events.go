// Package messaging hears CloudEvents on NATS, and keeps the last of each source and subject.
package messaging

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"time"

	libv1 "github.com/edict/edict/api/lib/v1beta1"
)

// These bound what is kept. The oldest go first.
const maxEvents, maxEventBytes, maxBytes = 500, 64 << 10, 512 << 10

// Criteria match an event if any one does. Each has patterns for the subject on NATS, and for the event's source, type and subject.
type Criteria [][4]*regexp.Regexp

// Compile gives nil for none.
func Compile(specs []libv1.MessagingMatchCriteria) (criteria Criteria, _ error) {
	for i, spec := range specs {
		var patterns [4]*regexp.Regexp
		for n, field := range [][2]string{{"subject", spec.Subject}, {"cloudEventSource", spec.CloudEventSource}, {"cloudEventType", spec.CloudEventType}, {"cloudEventSubject", spec.CloudEventSubject}} {
			var err error
			if patterns[n], err = regexp.Compile(field[1]); err != nil {
				return nil, fmt.Errorf("spec.messagingMatchCriteria[%d].%s: %w; write a regular expression, such as .* for any", i, field[0], err)
			}
		}
		criteria = append(criteria, patterns)
	}
	return criteria, nil
}

type event struct {
	source, subject string
	body            json.RawMessage
	// stored is when a stream took it, and zero for plain NATS.
	stored time.Time
}

// read is false for a message that is no CloudEvent in structured JSON, is too large, or does not match.
func (c Criteria) read(subject string, message []byte) (event, bool) {
	var (
		header  struct{ SpecVersion, ID, Source, Type, Subject string }
		compact bytes.Buffer
	)
	if len(message) > maxEventBytes || json.Unmarshal(message, &header) != nil || slices.Contains([]string{header.SpecVersion, header.ID, header.Source, header.Type}, "") {
		return event{}, false
	}
	// It has been decoded once.
	_ = json.Compact(&compact, message)
	return event{source: header.Source, subject: header.Subject, body: compact.Bytes()}, slices.ContainsFunc(c, func(p [4]*regexp.Regexp) bool {
		return p[0].MatchString(subject) && p[1].MatchString(header.Source) && p[2].MatchString(header.Type) && p[3].MatchString(header.Subject)
	})
}

// Resume puts the earlier events that nothing has replaced before those that were heard, within the bounds and within room bytes.
func Resume(earlier [][]byte, heard []json.RawMessage, room int) []json.RawMessage {
	type identity struct{ Source, Subject string }
	identify := func(body []byte) (id identity, ok bool) {
		err := json.Unmarshal(body, &id)
		return id, err == nil
	}
	seen, size := map[identity]bool{}, 0
	for _, body := range heard {
		id, _ := identify(body)
		seen[id], size = true, size+len(body)
	}
	var kept []json.RawMessage
	for _, body := range slices.Backward(earlier) {
		id, ok := identify(body)
		if !ok || seen[id] {
			continue
		}
		if size += len(body); size > min(maxBytes, room) || len(kept)+len(heard) >= maxEvents {
			break
		}
		seen[id], kept = true, append(kept, body)
	}
	slices.Reverse(kept)
	return append(kept, heard...)
}

// with puts an event last, in place of an earlier one of its source and subject.
func with(events []event, next event) []event {
	same := func(e event) bool { return e.source == next.source && e.subject == next.subject }
	// Streams are read one after another, so an old event can come after a new one.
	if at := slices.IndexFunc(events, same); at >= 0 && !next.stored.IsZero() && next.stored.Before(events[at].stored) {
		return events
	}
	events = append(slices.DeleteFunc(events, same), next)
	size := 0
	for i, e := range slices.Backward(events) {
		if size += len(e.body); size > maxBytes || len(events)-i > maxEvents {
			return events[i+1:]
		}
	}
	return events
}
