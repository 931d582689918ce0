package compliance

import (
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/kube/object"
)

const (
	day = 24 * time.Hour
	// A trend is cut at either of these. The first point then stands for all before it.
	trendSpan, trendBytes = 90 * day, 128 << 10
	// noResults is the count of a policy that has left the reports.
	noResults = -1
)

// TrendOf gives a stored trend. A report from before there were trends has one point, for its last change.
func TrendOf(stored []edictv1.TrendPoint, status edictv1.ComplianceStatus) []edictv1.TrendPoint {
	if len(stored) > 0 || status.ChangedAt.IsZero() {
		return stored
	}
	return Extend(nil, status, status.ChangedAt.Time)
}

// Extend notes a status, if its counts are news. It leaves its argument as it is.
func Extend(trend []edictv1.TrendPoint, status edictv1.ComplianceStatus, now time.Time) []edictv1.TrendPoint {
	point := edictv1.TrendPoint{Time: metav1.NewTime(now).Rfc3339Copy(), Unknown: status.Totals == nil || status.State == edictv1.ComplianceStale || status.State == edictv1.ComplianceNoData}
	before := Counts{Policies: map[string]int64{}}
	for _, earlier := range trend {
		before.apply(earlier)
	}
	if !point.Unknown {
		point.Violations, point.Changed = Distinct(status.ComplianceSummary), map[string]int64{}
		for name := range before.Policies {
			point.Changed[name] = noResults
		}
		for _, p := range status.Policies {
			if p.State == edictv1.Compliant || p.State == edictv1.Violating {
				point.Changed[p.ID().String()] = p.DistinctViolations()
			}
		}
		maps.DeleteFunc(point.Changed, func(name string, n int64) bool { was, known := before.Policies[name]; return known && was == n })
	}
	if before.Known != point.Unknown && before.Total == point.Violations && len(point.Changed) == 0 {
		return trend
	}
	trend = append(slices.Clone(trend), point)
	if n := len(trend); n > 1 && !trend[n-2].Time.Time.Before(now.Truncate(day)) {
		trend = append(trend[:n-2], joined(trend[n-2], point))
	}
	for len(trend) > 1 && (now.Sub(trend[1].Time.Time) > trendSpan || len(object.JSON(trend)) > trendBytes) {
		trend[1] = joined(trend[0], trend[1])
		trend = trend[1:]
		maps.DeleteFunc(trend[0].Changed, func(_ string, n int64) bool { return n == noResults })
	}
	return trend
}

func joined(earlier, later edictv1.TrendPoint) edictv1.TrendPoint {
	changed := map[string]int64{}
	maps.Copy(changed, earlier.Changed)
	maps.Copy(changed, later.Changed)
	later.Changed = changed
	return later
}

// Distinct counts a cluster's violations, with each workload once for each rule.
func Distinct(summary edictv1.ComplianceSummary) (n int64) {
	if summary.Totals == nil {
		return 0
	}
	for _, policy := range summary.Policies {
		n -= policy.Folded
	}
	return n + summary.Totals.Violations()
}

// Counts are a cluster's violations at one time.
type Counts struct {
	Known    bool
	Total    int64
	Policies map[string]int64
}

func (c *Counts) apply(point edictv1.TrendPoint) {
	c.Known, c.Total = !point.Unknown, point.Violations
	for name, n := range point.Changed {
		if c.Policies[name] = n; n == noResults {
			delete(c.Policies, name)
		}
	}
}

// Replay calls visit with the counts at each of some times, which are in order. The counts hold only during the call.
func Replay(trend []edictv1.TrendPoint, times []time.Time, visit func(i int, counts Counts)) {
	counts := Counts{Policies: map[string]int64{}}
	for i, at := range times {
		for ; len(trend) > 0 && trend[0].Time.Time.Before(at); trend = trend[1:] {
			counts.apply(trend[0])
		}
		visit(i, counts)
	}
}
