package denials

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
)

// Denials have risen if, within riseWindow of a deploy, the profile's policies refuse at least
// riseLeast requests, and more than twice as many as in the riseWindow before it.
const (
	riseWindow = time.Hour
	riseLeast  = 3
	// riseQuiet ends a rise. It outlasts the 1000 seconds for which a ReplicaSet may wait between tries.
	riseQuiet = 30 * time.Minute
	// uptake is how long an engine may go on refusing by a Revision that has been replaced.
	uptake     = 10 * time.Second
	tallySpan  = 5 * time.Minute
	maxTallies = 500
)

func deployedAt(t edictv1.DenialTally) time.Time {
	if t.DeployedAt == nil {
		return time.Time{}
	}
	return t.DeployedAt.Time
}

// tally counts a request, and notes a rise.
func (l *Log) tally(s Sighting) {
	at, start := s.Deploy.At, s.Last.Truncate(tallySpan)
	own := func(t edictv1.DenialTally) bool { return t.Profile == s.Profile && deployedAt(t).Equal(at) }
	// What a bad Revision still refuses is no fault of the rollback.
	if s.Last.Sub(at) < uptake && slices.ContainsFunc(l.Status.Tallies, func(t edictv1.DenialTally) bool {
		return t.Profile == s.Profile && t.Risen && !own(t) && at.Sub(t.Start.Time) < tallySpan+uptake
	}) {
		return
	}
	i := slices.IndexFunc(l.Status.Tallies, func(t edictv1.DenialTally) bool { return own(t) && t.Start.Time.Equal(start) })
	if i < 0 {
		i, l.Status.Tallies = len(l.Status.Tallies), append(l.Status.Tallies, edictv1.DenialTally{Profile: s.Profile, Start: metav1.NewTime(start)})
		if !at.IsZero() {
			l.Status.Tallies[i].DeployedAt = new(metav1.NewMicroTime(at))
		}
	}
	l.Status.Tallies[i].Count += s.Count

	r := slices.IndexFunc(l.Status.Rises, func(r edictv1.DenialRise) bool { return r.Profile == s.Profile && r.DeployedAt.Time.Equal(at) })
	if r >= 0 {
		l.Status.Rises[r].Count += s.Count
	} else {
		rise := edictv1.DenialRise{Profile: s.Profile, Version: s.Deploy.Version, DeployedAt: metav1.NewMicroTime(at)}
		for _, t := range l.Status.Tallies {
			if own(t) {
				rise.Count += t.Count
			} else if t.Profile == s.Profile && !t.Risen && t.Start.Time.Before(at) && at.Sub(t.Start.Time) < riseWindow+tallySpan {
				rise.Before += t.Count
			}
		}
		if at.IsZero() || s.Last.Sub(at) > riseWindow || rise.Count < riseLeast || rise.Count <= 2*rise.Before {
			return
		}
		r, l.Status.Rises = len(l.Status.Rises), append(l.Status.Rises, rise)
	}
	rise := &l.Status.Rises[r]
	rise.Policy, rise.Workload, rise.Last = s.Policy, s.Workload, metav1.NewMicroTime(s.Last)
	for i, t := range l.Status.Tallies {
		l.Status.Tallies[i].Risen = t.Risen || own(t)
	}
}

func (l *Log) endRises(now time.Time, deploys map[string]Deploy, reading bool) {
	l.Status.Rises = slices.DeleteFunc(l.Status.Rises, func(r edictv1.DenialRise) bool {
		return !deploys[r.Profile].At.Equal(r.DeployedAt.Time) || reading && now.Sub(r.Last.Time) > riseQuiet
	})
	l.Status.Tallies = slices.DeleteFunc(l.Status.Tallies, func(t edictv1.DenialTally) bool { return now.Sub(t.Start.Time) > 2*riseWindow+tallySpan })
	l.Status.Tallies = l.Status.Tallies[max(len(l.Status.Tallies)-maxTallies, 0):]
}
