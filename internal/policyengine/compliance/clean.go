package compliance

import (
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/problem"
)

const (
	// MaxResultAge allows for two missed scans of Kyverno's, which come each hour.
	MaxResultAge = 3 * time.Hour
	// maxGap bounds the time without evidence that still counts as clean.
	maxGap = 30 * time.Minute
	// namedWorkloads bounds a status.
	namedWorkloads = 10
)

// Wait is the rule of edict.dev/enforce-when-clean, for its duration.
type Wait time.Duration

// gap is the longest time without evidence that counts, as during a restart.
func (w Wait) gap() time.Duration { return min(time.Duration(w)/10, maxGap) }

// Observe moves a policy's clock on, by what the reports say now. version is the live policy's. It tells whether the policy may enforce,
// and when to look again if nothing changes.
func (w Wait) Observe(clock *configv1.AwaitedPolicy, version string, f Forecast, now time.Time) (clean bool, again time.Time) {
	stamp := &metav1.Time{Time: now.Truncate(time.Second)}
	if clock.Version != version && clock.Version != "" {
		// Results from before now may be those of other rules.
		clock.ChangedAt, clock.CleanSince = stamp, nil
	}
	clock.Version, clock.Workloads = version, nil
	switch oldest := f.OldestResultAt; {
	case f.State == edictv1.Violating:
		for _, v := range f.Violations {
			clock.Workloads = append(clock.Workloads, v.Kind+" "+strings.TrimPrefix(v.Namespace+"/"+v.Name, "/"))
		}
		slices.Sort(clock.Workloads)
		clock.Workloads = slices.Compact(clock.Workloads)
		clock.CleanSince, clock.Message = nil, problem.Count(len(clock.Workloads), "workload")+" in the way: "+problem.Join(clock.Workloads, 3)
		clock.Workloads = clock.Workloads[:min(len(clock.Workloads), namedWorkloads)]
	case f.State == edictv1.ComplianceIncomplete:
		clock.Message = "the data is partial: " + problem.Line(f.Note, 400)
	case f.State != edictv1.Compliant:
		clock.Message = "there is no data: " + problem.Line(f.Note, 400)
	case oldest == nil:
		clock.Message = "the engine gives its results no time"
	case now.Sub(oldest.Time) > MaxResultAge:
		clock.Message = "the data is stale: a result dates from " + oldest.UTC().Format(time.RFC3339)
	case clock.ChangedAt != nil && oldest.Before(clock.ChangedAt):
		clock.Message = "its rules have changed, and the engine has yet to scan all again"
	default:
		return w.count(clock, stamp, now)
	}
	return false, time.Time{}
}

func (w Wait) count(clock *configv1.AwaitedPolicy, stamp *metav1.Time, now time.Time) (clean bool, again time.Time) {
	// Times are stored in whole seconds.
	step := max(w.gap()/2, time.Second)
	switch {
	case clock.CleanSince == nil || clock.SeenAt == nil:
		clock.CleanSince, clock.SeenAt = stamp, stamp
	case now.Sub(clock.SeenAt.Time) > 2*step+time.Second:
		// The time in which nobody looked does not count, and does not undo what came before.
		clock.CleanSince, clock.SeenAt = &metav1.Time{Time: clock.CleanSince.Add(stamp.Sub(clock.SeenAt.Time))}, stamp
	case now.Sub(clock.SeenAt.Time) >= step:
		clock.SeenAt = stamp
	}
	due := clock.CleanSince.Add(time.Duration(w))
	clock.Message = "it is clean, and enforces at " + due.UTC().Format(time.RFC3339)
	return !now.Before(due), problem.Earlier(due, clock.SeenAt.Add(step))
}
