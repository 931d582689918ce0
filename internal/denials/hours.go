package denials

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
)

const (
	// CountedSpan is how far back the counts by hour reach.
	CountedSpan = 48 * time.Hour
	// maxHours bounds the counts that name their policy. Those past it are added up under no name, so that the totals stay right.
	maxHours = 600
)

func (l *Log) countHour(s Sighting) {
	start, policy := metav1.NewTime(s.Last.Truncate(time.Hour)), s.Policy
	find := func() int {
		return slices.IndexFunc(l.Status.Hours, func(h edictv1.DenialHour) bool { return h.Policy == policy && h.Start.Equal(&start) })
	}
	if find() < 0 && len(l.Status.Hours) >= maxHours {
		policy = edictv1.ObjectName{}
	}
	if i := find(); i >= 0 {
		l.Status.Hours[i].Count += s.Count
	} else if len(l.Status.Hours) < 2*maxHours {
		l.Status.Hours = append(l.Status.Hours, edictv1.DenialHour{Start: start, Policy: policy, Count: s.Count})
	}
}
