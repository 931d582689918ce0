package denials

import (
	"maps"
	"regexp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/policyengine"
	"github.com/edict/edict/internal/problem"
)

const (
	// Retention is how long a row stays after its last denial.
	Retention = 24 * time.Hour
	maxRows   = 200
	// MessageBytes bounds a row's message, and nameBytes each name, which anyone who may write Events can choose.
	MessageBytes = 500
	nameBytes    = 253
	// requestSpan is the most by which the Events about one request lie apart.
	requestSpan = 250 * time.Millisecond
	// Withheld stands for a message that is not stored.
	Withheld = "(withheld, as it may quote a Secret)"
)

// Sighting is an engine's word of a refusal, with what had been deployed then. Count is of the requests that are news.
type Sighting struct {
	policyengine.Denial
	Profile string
	Deploy  Deploy
	// Sensitive keeps the message from being stored.
	Sensitive bool
}

// Log folds the sightings of one cluster into its status.
type Log struct {
	Status edictv1.DenialStatus
	// requests has the latest request of each workload. An engine writes an Event for each rule that it fails.
	requests map[edictv1.ObjectName]*request
}

type request struct {
	at     time.Time
	faults []fault
}

type fault struct {
	profile string
	policy  edictv1.ObjectName
	message string
}

// Generated names end in five characters of an alphabet without vowels. Before those, a Deployment puts
// the hash of its template, a CronJob the minute, and an indexed Job the index. A long name is cut to fit.
var (
	generated = regexp.MustCompile(`^(.+?-)(?:(?:[4-9bcdf]{6,10}|\d{8})-)?(?:\d+-)?[bcdfghjklmnpqrstvwxz24-9]{5}$`)
	cutToFit  = regexp.MustCompile(`^(.{58})[bcdfghjklmnpqrstvwxz24-9]{5}$`)
	numbered  = map[string]*regexp.Regexp{"ReplicaSet": regexp.MustCompile(`^(.+-)[4-9bcdf]{6,10}$`), "Job": regexp.MustCompile(`^(.+-)\d{8}$`), "Pod": regexp.MustCompile(`^(.+-)\d+$`)}
)

// stemOf gives the part of a name that its siblings share. An object that was refused has no owner to ask.
func stemOf(workload edictv1.ObjectName) string {
	for _, pattern := range []*regexp.Regexp{numbered[workload.Kind], generated, cutToFit} {
		if pattern == nil {
			continue
		} else if found := pattern.FindStringSubmatch(workload.Name); found != nil {
			return found[1]
		}
	}
	return workload.Name
}

func bounded(o edictv1.ObjectName) edictv1.ObjectName {
	return edictv1.ObjectName{Kind: problem.Line(o.Kind, 63), Namespace: problem.Line(o.Namespace, 63), Name: problem.Line(o.Name, nameBytes)}
}

// Add takes sightings in the order of their Events. Tidy must follow before the status is stored.
func (l *Log) Add(s Sighting) {
	s.Policy, s.Workload = bounded(s.Policy), bounded(s.Workload)
	newToPolicy, newToProfile := l.join(s)
	row := l.row(s)
	if newToPolicy {
		row.Count += s.Count
		l.countHour(s)
	}
	if s.First.Before(row.First.Time) {
		row.First = metav1.NewMicroTime(s.First)
	}
	if row.Workload.Name != s.Workload.Name {
		row.Stem = stemOf(s.Workload)
	}
	if !newToPolicy && row.Message != "" {
		s.Message = row.Message + "; " + s.Message
	}
	if s.Sensitive {
		s.Message = Withheld
	}
	if !s.Last.Before(row.Last.Time) || !newToPolicy {
		row.Workload, row.Message = s.Workload, problem.Line(s.Message, MessageBytes)
	}
	if s.Last.After(row.Last.Time) {
		row.Last = metav1.NewMicroTime(s.Last)
	}
	if newToProfile && s.Profile != "" {
		l.tally(s)
	}
	if len(l.Status.Denials) >= 2*maxRows {
		l.trim()
	}
}

// join finds the request that a sighting belongs to. The same fault twice means two requests.
func (l *Log) join(s Sighting) (newToPolicy, newToProfile bool) {
	if l.requests == nil {
		l.requests = map[edictv1.ObjectName]*request{}
	}
	r, found := l.requests[s.Workload], fault{s.Profile, s.Policy, s.Message}
	if r == nil || s.Last.Sub(r.at).Abs() > requestSpan || slices.Contains(r.faults, found) {
		r = &request{at: s.Last}
		l.requests[s.Workload] = r
	}
	newToPolicy = !slices.ContainsFunc(r.faults, func(f fault) bool { return f.policy == s.Policy })
	newToProfile = !slices.ContainsFunc(r.faults, func(f fault) bool { return f.profile == s.Profile })
	r.faults = append(r.faults, found)
	return newToPolicy, newToProfile
}

func (l *Log) row(s Sighting) *edictv1.Denial {
	stem := stemOf(s.Workload)
	for i := range l.Status.Denials {
		if row := &l.Status.Denials[i]; row.Policy == s.Policy && row.Profile == s.Profile && row.Version == s.Deploy.Version &&
			row.Workload.Kind == s.Workload.Kind && row.Workload.Namespace == s.Workload.Namespace &&
			(row.Workload.Name == s.Workload.Name || len(row.Workload.Name) > len(stem) && row.Workload.Name[:len(stem)] == stem && stemOf(row.Workload) == stem) {
			return row
		}
	}
	l.Status.Denials = append(l.Status.Denials, edictv1.Denial{Policy: s.Policy, Workload: s.Workload, Profile: s.Profile, Version: s.Deploy.Version, First: metav1.NewMicroTime(s.First)})
	return &l.Status.Denials[len(l.Status.Denials)-1]
}

// Omit counts denials that get no row.
func (l *Log) Omit(count int64, last time.Time) {
	if l.Status.Omitted += count; l.Status.OmittedUntil == nil || last.After(l.Status.OmittedUntil.Time) {
		l.Status.OmittedUntil = new(metav1.NewMicroTime(last))
	}
}

// trim puts the latest first, and drops the oldest.
func (l *Log) trim() {
	slices.SortStableFunc(l.Status.Denials, func(a, b edictv1.Denial) int { return b.Last.Compare(a.Last.Time) })
	if len(l.Status.Denials) > maxRows {
		for _, row := range l.Status.Denials[maxRows:] {
			l.Omit(row.Count, row.Last.Time)
		}
		l.Status.Denials = l.Status.Denials[:maxRows]
	}
}

// Tidy bounds the status, and ends the rises that are over. While the cluster's Events cannot be read, silence ends none.
func (l *Log) Tidy(now time.Time, deploys map[string]Deploy, reading bool) {
	l.trim()
	l.Status.Denials = slices.DeleteFunc(l.Status.Denials, func(row edictv1.Denial) bool { return now.Sub(row.Last.Time) > Retention })
	if until := l.Status.OmittedUntil; until != nil && now.Sub(until.Time) > Retention {
		l.Status.Omitted, l.Status.OmittedUntil = 0, nil
	}
	maps.DeleteFunc(l.requests, func(_ edictv1.ObjectName, r *request) bool { return now.Sub(r.at) > 10*time.Second })
	l.Status.Hours = slices.DeleteFunc(l.Status.Hours, func(h edictv1.DenialHour) bool { return now.Sub(h.Start.Time) > CountedSpan })
	l.endRises(now, deploys, reading)
}
