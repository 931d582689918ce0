package alertroute

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/edict/edict/internal/notify"
)

const (
	// foldWindow puts the profiles that fail together on a cluster into one message.
	foldWindow = 500 * time.Millisecond
	// recoveryGrace keeps a moment of health between two failures from being news.
	recoveryGrace = time.Second
	// staleAfter bounds what piles up for a receiver that is gone for good.
	staleAfter = 7 * 24 * time.Hour
)

// standing is one open alert in one lane. One that ends before the receiver is told is still sent, and then its recovery.
type standing struct {
	since time.Time
	text  string
	told  bool
	// sent is the last time at which this hub sent it.
	sent time.Time
	// ended is zero while the condition lasts.
	ended   time.Time
	covered bool
}

// track opens an alert for each ripe finding, and notes those that have ended.
func (l *lane) track(v *view, ripe map[subject]string, now time.Time) {
	for s, text := range ripe {
		if l.open[s.topic] == nil {
			l.open[s.topic] = map[string]*standing{}
		}
		// A new end time for break-glass is news, and so is a new identifier to approve. Another wording of a failure is not.
		if a := l.open[s.topic][s.profile]; a != nil && (s.alert != alertBreakGlass && s.alert != alertHeld || a.text == text) {
			a.text = text
			continue
		}
		// The drift's own message says that it was not repaired. Only a receiver that has missed that, or that keeps state, needs a second.
		implied := s.alert == alertUnrepaired && !l.fresh && l.receiver != nil && l.receiver.Refresh == 0
		l.open[s.topic][s.profile] = &standing{since: now.Truncate(time.Microsecond), text: text, told: implied}
	}
	l.fresh = false
	for t, alerts := range l.open {
		for profile, a := range alerts {
			a.covered = v.wants(t.alert) && (t.cluster.Name == "" || v.clusters[t.cluster] != nil)
			switch _, lasts := v.findings[subject{t, profile}]; {
			case lasts:
				a.ended = time.Time{}
			case t.alert == alertIntervention && a.told:
				delete(alerts, profile)
			case a.ended.IsZero():
				a.ended = now
			case now.Sub(a.ended) > staleAfter:
				delete(alerts, profile)
			}
		}
		if len(alerts) == 0 {
			delete(l.open, t)
		}
	}
}

// offerStanding offers each of the messages that a topic may need.
func (l *lane) offerStanding(t topic, offer func(time.Time, func() *parcel)) {
	untold := func(a *standing) bool { return !a.told }
	ended := func(a *standing) bool { return a.told && !a.ended.IsZero() }
	lasting := func(a *standing) bool { return a.told && a.ended.IsZero() }
	// A recovery must not overtake the drift that it ends.
	driftWaits := t.alert == alertUnrepaired && (l.bursts[t.cluster] != nil || l.failed[topic{alertDrift, t.cluster}] != nil)
	for _, a := range l.open[t] {
		switch {
		case untold(a):
			offer(a.since.Add(foldWindow), func() *parcel { return l.standingParcel(t, notify.Firing, untold) })
		case t.alert == alertIntervention:
		case ended(a) && !driftWaits:
			offer(a.ended.Add(recoveryGrace), func() *parcel { return l.standingParcel(t, notify.Resolved, ended) })
		case lasting(a) && l.receiver.Refresh > 0:
			offer(a.sent.Add(l.receiver.Refresh), func() *parcel {
				p := l.standingParcel(t, notify.Firing, lasting)
				p.repeat = true
				return p
			})
		}
	}
}

func (l *lane) standingParcel(t topic, state notify.State, pick func(*standing) bool) *parcel {
	picked := maps.Clone(l.open[t])
	maps.DeleteFunc(picked, func(_ string, a *standing) bool { return !pick(a) })
	words := t.words()
	message, identity := t.message(state, words.firing), []string{string(t.alert), t.cluster.String(), string(state)}
	for _, profile := range slices.Sorted(maps.Keys(picked)) {
		a := picked[profile]
		text, at := a.text, a.since
		if state == notify.Resolved {
			if !a.covered {
				words = t.words().uncovered()
			}
			message.Title, text, at = words.resolved, words.recovery, a.ended
		}
		if message.Time.IsZero() || at.Before(message.Time) {
			message.Time = at
		}
		name, _, _ := strings.Cut(profile, " ")
		message.Details = append(message.Details, notify.Detail{Profile: name, Text: text})
		identity = append(identity, profile, a.since.UTC().Format(time.RFC3339Nano))
	}
	message.ID = l.id(identity...)
	return &parcel{topic: t, message: message, commit: func(now time.Time) {
		for profile, a := range picked {
			a.told, a.sent = true, now
			if state == notify.Resolved && l.open[t][profile] == a {
				delete(l.open[t], profile)
			}
		}
	}}
}
