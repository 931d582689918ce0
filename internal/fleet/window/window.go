// Package window reads cron schedules, and tells whether a time lies between the two of an activeWindow.
package window

import (
	"errors"
	"fmt"
	"sort"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	libv1 "github.com/edict/edict/api/lib/v1beta1"
)

// lookBack, in minutes, covers a schedule that fires on 29 February.
const lookBack = 4 * 366 * 24 * 60

// State is how a window stands at one time.
type State struct {
	// Open is set if from has fired more recently than to.
	Open bool
	// Opens and Closes are when from and to fire next.
	Opens, Closes time.Time
}

// At reads a cluster's window.
func At(window libv1.ActiveWindow, now time.Time) (State, error) {
	return In("spec.activeWindow", window, now)
}

// In reads the window in a field. One that cannot be read is closed.
func In(field string, window libv1.ActiveWindow, now time.Time) (State, error) {
	opened, opens, err := around(window.From, now.UTC())
	if err != nil {
		return State{}, invalid(field+".from", window.From, err)
	}
	closed, closes, err := around(window.To, now.UTC())
	if err != nil {
		return State{}, invalid(field+".to", window.To, err)
	}
	return State{Open: opened.After(closed), Opens: opens, Closes: closes}, nil
}

func invalid(field, text string, err error) error {
	return fmt.Errorf(`%s is %q: %w; write minute, hour, day, month and weekday, as in "0 20 * * FRI"`, field, text, err)
}

// Next gives the first time after now at which the schedule in a field fires.
func Next(field, text string, now time.Time) (time.Time, error) {
	schedule, err := parse(text, now.UTC())
	if err != nil {
		return time.Time{}, invalid(field, text, err)
	}
	return schedule.Next(now.UTC()), nil
}

func parse(text string, now time.Time) (cron.Schedule, error) {
	fields := strings.Fields(text)
	// The parser panics on a time zone that nothing follows.
	if len(fields) == 1 && strings.Contains(text, "TZ=") {
		return nil, errors.New("it has only a time zone")
	}
	schedule, err := cron.ParseStandard(strings.Join(fields, " "))
	if err == nil && schedule.Next(now).IsZero() {
		return nil, errors.New("that day never comes")
	}
	return schedule, err
}

// around gives the last time that a schedule has fired, and the next.
func around(text string, now time.Time) (last, next time.Time, err error) {
	schedule, err := parse(text, now)
	if err != nil {
		return last, next, err
	}
	if _, fixed := schedule.(*cron.SpecSchedule); !fixed {
		return last, next, errors.New("it names no time of day")
	}
	// A schedule can only look ahead, so find the latest start from which it has already fired.
	from := func(minutes int) time.Time { return schedule.Next(now.Add(-time.Duration(minutes) * time.Minute)) }
	return from(sort.Search(lookBack, func(minutes int) bool { return !from(minutes).After(now) })), schedule.Next(now), nil
}
