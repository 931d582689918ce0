package compliance

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
)

// Whatever is merged or cut, the trend gives each recent day's last counts.
func TestATrendReplaysEachDaysLastCounts(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20 {
		var (
			trend []edictv1.TrendPoint
			ends  []time.Time
			want  []string
		)
		start, last := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), "unknown"
		for d := range 120 {
			for hour := range random.IntN(3) {
				status, counts := edictv1.ComplianceStatus{}, Counts{Known: true, Policies: map[string]int64{}}
				for _, name := range []string{"a", "b", "c"}[random.IntN(3):] {
					n := random.Int64N(3)
					status.Policies = append(status.Policies, edictv1.PolicyCompliance{Name: name, State: edictv1.Violating, ResultCounts: edictv1.ResultCounts{Fail: n + 1}, Folded: 1})
					counts.Total, counts.Policies[" "+name] = counts.Total+n, n
				}
				if status.Totals, last = (&edictv1.ResultCounts{Fail: counts.Total + int64(len(status.Policies))}), fmt.Sprint(counts); random.IntN(5) == 0 {
					status.State, last = edictv1.ComplianceStale, "unknown"
				}
				at := start.Add(time.Duration(24*d+hour) * time.Hour)
				if trend = Extend(trend, status, at); !reflect.DeepEqual(trend, Extend(trend, status, at.Add(day))) {
					t.Fatal("the same counts have changed the trend")
				}
			}
			ends, want = append(ends, start.Add(time.Duration(d+1)*day)), append(want, last)
		}
		Replay(trend, ends[31:], func(i int, counts Counts) {
			if got := fmt.Sprint(counts); counts.Known && got != want[31+i] || !counts.Known && want[31+i] != "unknown" {
				t.Fatalf("day %d: got %s, want %s", 31+i, got, want[31+i])
			}
		})
		if len(trend) > 92 {
			t.Fatalf("it has %d points", len(trend))
		}
	}
}
