package techsupport

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	libv1 "github.com/edict/edict/api/lib/v1beta1"
)

func TestBegin(t *testing.T) {
	now := time.Date(2026, 1, 1, 12, 10, 0, 0, time.UTC)
	ago := func(d time.Duration) *metav1.Time { return &metav1.Time{Time: now.Add(-d)} }
	hourly := func(deadline *int64) libv1.TechsupportSpec {
		return libv1.TechsupportSpec{SchedulingConfig: &libv1.SchedulingConfig{Schedule: "0 * * * *", StartingDeadlineSeconds: deadline}}
	}
	missed := libv1.TechsupportStatus{NextScheduleTime: ago(130 * time.Minute)}
	for name, c := range map[string]struct {
		spec   libv1.TechsupportSpec
		status libv1.TechsupportStatus
		want   libv1.RunStatus
	}{
		"not due":                     {hourly(nil), libv1.TechsupportStatus{NextScheduleTime: ago(-time.Minute)}, ""},
		"missed runs":                 {hourly(nil), missed, libv1.RunInProgress},
		"the last is in its deadline": {hourly(new(int64(600))), missed, libv1.RunInProgress},
		"all are past their deadline": {hourly(new(int64(599))), missed, libv1.RunFailed},
		"Sveltos has sent it":         {libv1.TechsupportSpec{OnDemand: true}, libv1.TechsupportStatus{LastRunTime: ago(time.Hour), LastRunStatus: libv1.RunCollected}, libv1.RunCollected},
	} {
		support := &libv1.Techsupport{ObjectMeta: metav1.ObjectMeta{Generation: 1}, Spec: c.spec, Status: c.status}
		if runs := begin(support, now); support.Status.LastRunStatus != c.want || runs != (c.want == libv1.RunInProgress) {
			t.Errorf("%s: it runs: %t, with the status %+v", name, runs, support.Status)
		}
	}
}
