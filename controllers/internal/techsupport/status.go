package techsupport

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/fleet/window"
	"github.com/edict/edict/internal/readiness"
)

// reschedule keeps a time that has passed unless the spec has changed, so that a run which the hub has missed is still due.
func reschedule(support *libv1.Techsupport, now time.Time) {
	if status := &support.Status; status.NextScheduleTime == nil || support.Spec.SchedulingConfig == nil || status.ObservedGeneration != support.Generation {
		status.NextScheduleTime = nextRun(support, now)
	}
}

func nextRun(support *libv1.Techsupport, now time.Time) *metav1.Time {
	if support.Spec.SchedulingConfig == nil {
		return nil
	}
	// The schedule has been validated.
	next, _ := window.Next("", support.Spec.SchedulingConfig.Schedule, now)
	return &metav1.Time{Time: next}
}

// begin tells whether a run is due or was cut short, and enters a new one in the status.
func begin(support *libv1.Techsupport, now time.Time) bool {
	status := &support.Status
	if status.LastRunTime != nil && status.LastRunGeneration == 0 {
		// That run was Sveltos's, which does not record whom it has sent to.
		if status.LastRunGeneration = support.Generation; status.LastRunStatus == libv1.RunInProgress {
			status.LastRunStatus, status.FailureMessage = libv1.RunFailed, "Sveltos did not finish this run"
		}
	}
	demanded := support.Spec.OnDemand && (status.LastRunTime == nil || status.LastRunGeneration != support.Generation)
	if !demanded && status.LastRunStatus == libv1.RunInProgress && status.LastRunTime != nil {
		return true
	}
	due := status.NextScheduleTime
	if !demanded && (due == nil || due.After(now)) {
		return false
	}
	*status = libv1.TechsupportStatus{
		Conditions: status.Conditions, NextScheduleTime: nextRun(support, now),
		LastRunTime: &metav1.Time{Time: now}, LastRunStatus: libv1.RunInProgress, LastRunGeneration: support.Generation,
	}
	if !demanded && isMissed(support, due.Time, now) {
		status.LastRunStatus = libv1.RunFailed
		status.FailureMessage = fmt.Sprintf("the run of %s could not start within spec.schedulingConfig.startingDeadlineSeconds", stamp(due.Time))
		return false
	}
	return true
}

// isMissed tells whether the run that was due, and each since, is past its deadline.
func isMissed(support *libv1.Techsupport, due, now time.Time) bool {
	deadline := support.Spec.SchedulingConfig.StartingDeadlineSeconds
	if deadline == nil || now.Unix()-due.Unix() <= *deadline {
		return false
	}
	return nextRun(support, time.Unix(now.Unix()-*deadline-1, 0)).After(now)
}

// describe sets Ready from the last run.
func describe(support *libv1.Techsupport) {
	switch status := &support.Status; {
	case status.LastRunTime == nil:
		setReady(support, true, edictv1.ReasonScheduled, "the first run is at "+stamp(status.NextScheduleTime.Time))
	case status.LastRunStatus == libv1.RunInProgress:
		setReady(support, false, edictv1.ReasonCollecting, "the run began at "+stamp(status.LastRunTime.Time))
	case status.LastRunStatus == libv1.RunFailed:
		setReady(support, false, edictv1.ReasonGaveUp, status.FailureMessage)
	case status.FailureMessage != "":
		setReady(support, false, edictv1.ReasonIncomplete, status.FailureMessage)
	default:
		setReady(support, true, edictv1.ReasonCollected, "the archive of "+stamp(status.LastRunTime.Time)+" is delivered")
	}
}

func setReady(support *libv1.Techsupport, ready bool, reason, message string) {
	support.Status.ObservedGeneration = support.Generation
	readiness.Conditions{List: &support.Status.Conditions, Generation: support.Generation}.SetReady(ready, reason, message)
}

func stamp(at time.Time) string { return at.UTC().Format(time.RFC3339) }
