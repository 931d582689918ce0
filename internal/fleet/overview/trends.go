package overview

import (
	"slices"
	"time"

	"github.com/edict/edict/internal/denials"
	"github.com/edict/edict/internal/policyengine"
	"github.com/edict/edict/internal/policyengine/compliance"
)

const (
	day = 24 * time.Hour
	// trendDays is how far back the chart of violations goes.
	trendDays = 30
)

// Series is counts over equal spans of time, of which the last holds the present.
type Series struct {
	// Unit is what is counted, in the singular.
	Unit   string
	Step   time.Duration
	Points []Point
}

// Point is one span of a Series.
type Point struct {
	Start time.Time
	Count int64
	// Missing is how many of the clusters have no count for it. With Unknown, that is all of them.
	Missing int
	Unknown bool
}

func newSeries(unit string, step time.Duration, n int) Series {
	s, last := Series{Unit: unit, Step: step, Points: make([]Point, n)}, time.Now().UTC().Truncate(step)
	for i := range s.Points {
		s.Points[i].Start = last.Add(-time.Duration(n-1-i) * step)
	}
	return s
}

// add takes a time from a clock that is ahead for the present.
func (s Series) add(at time.Time, n int64) {
	if since := at.Sub(s.Points[0].Start); since >= 0 {
		s.Points[min(int(since/s.Step), len(s.Points)-1)].Count += n
	}
}

// DriftSeries counts the changes by hand of the last day.
func (f *Fleet) DriftSeries() Series {
	s := newSeries("change", time.Hour, 24)
	for _, drift := range f.Drifts() {
		s.add(drift.Spec.DetectedAt.Time, 1)
	}
	return s
}

// ViolationSeries has the violations at the end of each day. policy is nil for all.
func (f *Fleet) ViolationSeries(policy *Policy) Series {
	s, ends := newSeries("violation", day, trendDays), make([]time.Time, trendDays)
	for i := range ends {
		ends[i], s.Points[i].Unknown = s.Points[i].Start.Add(day), true
	}
	for _, cluster := range f.Clusters {
		// The present counts as the view has it, which may know of an outage before the report does.
		trend := compliance.Extend(compliance.TrendOf(cluster.trend, cluster.Compliance), cluster.Compliance, time.Now())
		compliance.Replay(trend, ends, func(i int, counts compliance.Counts) {
			n, has := counts.Total, true
			if policy != nil {
				n, has = counts.Policies[policy.String()]
			}
			if point := &s.Points[i]; counts.Known && has {
				point.Count, point.Unknown = point.Count+n, false
			} else if !counts.Known {
				point.Missing++
			}
		})
	}
	return s
}

// DenialSeries counts the refused requests by the hour. policy is nil for all, and view is what Denials gives for it.
func (f *Fleet) DenialSeries(policy *Policy, view *denials.View) Series {
	s := newSeries("denial", time.Hour, int(denials.CountedSpan/time.Hour))
	// seenSince has the time from which each cluster's counts are whole.
	seenSince := map[string]time.Time{}
	for _, report := range f.denials {
		id := report.Namespace + "/" + report.Name
		if !f.covers(id) {
			continue
		}
		for _, hour := range report.Status.Hours {
			if policy == nil || policyengine.IDOfDenier(hour.Policy) == policy.PolicyID {
				s.add(hour.Start.Time, hour.Count)
			}
		}
		for _, engine := range report.Status.Engines {
			if since := denials.SeenSince(engine); since.After(seenSince[id]) && !policy.isNative() {
				seenSince[id] = since
			}
		}
	}
	// A blind spot has no start on record, so it counts for all hours.
	blind := map[string]bool{}
	for _, spot := range view.Blind {
		for _, cluster := range spot.Clusters {
			if spot.Reason != denials.Incomplete {
				blind[cluster] = true
			}
		}
	}
	for i := range s.Points {
		point, seen := &s.Points[i], false
		point.Missing = len(blind) + len(view.Unwatched)
		for id, since := range seenSince {
			seen = seen || !point.Start.Before(since)
			point.Missing += one(point.Start.Before(since) && !blind[id])
		}
		point.Unknown = point.Count == 0 && !seen
	}
	return s
}

// Denials is the view of the last day. policy is nil for all.
func (f *Fleet) Denials(policy *Policy) *denials.View {
	stored := denials.Stored{Reports: f.denials}
	if f.Outage != nil {
		stored.Silence, stored.SilentSince = f.Outage.Message, f.Outage.Since
	}
	for _, cluster := range f.Clusters {
		if cluster.Registration != nil && (policy == nil || len(policy.Standings([]*Cluster{cluster})) > 0) {
			stored.Clusters = append(stored.Clusters, *cluster.Registration)
		}
	}
	for _, summary := range f.summaries {
		stored.Summaries = append(stored.Summaries, *summary)
	}
	v := stored.View(denials.Retention)
	v.Denials = slices.DeleteFunc(v.Denials, func(d denials.ClusterDenial) bool {
		return policy != nil && policyengine.IDOfDenier(d.Policy) != policy.PolicyID
	})
	slices.Reverse(v.Denials)
	return v
}

// isNative tells a policy of the API server, whose refusals leave no Event.
func (p *Policy) isNative() bool { return p != nil && p.Source == policyengine.NativeSource }
