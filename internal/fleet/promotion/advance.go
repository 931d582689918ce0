package promotion

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/readiness"
)

// wait is why a stage has not passed, as a Ready condition says it.
type wait struct{ reason, message string }

func waitFor(reason, format string, args ...any) *wait {
	return &wait{reason, fmt.Sprintf(format, args...)}
}

// verifying words an ordinary wait as a step of the trigger. w may be nil.
func (w *wait) verifying(step string) *wait {
	if w == nil {
		return nil
	} else if w.reason == edictv1.ReasonProvisioning {
		return waitFor(configv1.ReasonVerifying, "%s: %s", step, w.message)
	}
	return waitFor(w.reason, "%s: %s", step, w.message)
}

func (d *decision) tell(format string, args ...any) {
	d.Events = append(d.Events, fmt.Sprintf(format, args...))
}

// advance takes a stage that has been reached through its steps. It gives nil once the stage has passed.
// checking says that its profile has the postDelayHealthChecks already.
func (d *decision) advance(s *stage, checking bool) *wait {
	if s.has(d.run) && s.record.Passed != "" {
		return nil
	}
	if s.record.Ready.IsZero() || s.leaving() {
		if w := d.lack(s); w != nil {
			return w
		}
		s.record.Ready = d.Now
		d.tell("stage %s is Ready with content %s", s.Name, d.run.ID)
	}
	var (
		how string
		w   *wait
	)
	// A trigger guards the next stage, which may have the content already, as when a change is taken back.
	if next := s.index + 1; s.Trigger == nil || next < len(d.stages) && d.stages[next].has(d.run) {
		w = d.lack(s)
	} else {
		how, w = d.trigger(s, checking)
	}
	if w = cmp.Or(w, d.rolledBackBefore(s)); w == nil {
		s.record.Passed, s.record.Checks, s.verifies = strings.TrimSuffix("passed, "+how, ", "), 0, false
		d.tell("content %s in stage %s has %s", d.run.ID, s.Name, s.record.Passed)
	}
	return w
}

// rolledBackBefore keeps content from going further once a stage that it has passed has taken it back.
func (d *decision) rolledBackBefore(s *stage) *wait {
	for _, earlier := range d.stages[:s.index] {
		for _, c := range earlier.clusters {
			if summary := d.Summaries[earlier.name][selection.ID(c)]; summary != nil && meta.IsStatusConditionTrue(summary.Status.Conditions, edictv1.ConditionRolledBack) {
				return waitFor(edictv1.ReasonRolledBack, "%s in stage %s is rolled back; commit a fix, or run: edict resume %s", selection.ID(c), earlier.Name, earlier.name)
			}
		}
	}
	return nil
}

// trigger runs the delay, the verification profile, the checks, and then the approval or the window.
func (d *decision) trigger(s *stage, checking bool) (how string, _ *wait) {
	steps := stepsOf(s.Stage)
	if ends := s.record.Ready.Add(cmp.Or(steps.Delay, &metav1.Duration{}).Duration); d.Now.Before(ends) {
		d.Wake = ends
		return "", cmp.Or(d.lack(s), waitFor(configv1.ReasonDelayed, "delayed until %s", ends.Format(time.RFC3339)))
	}
	var unverified *wait
	if s.verifies = len(steps.PreHealthCheckDeployment) > 0; s.verifies {
		unverified = d.lackOfVerification(s).verifying("preHealthCheckDeployment")
	}
	if checking || unverified == nil {
		s.record.Checks = len(steps.PostDelayHealthChecks)
	}
	lack := d.lack(s)
	if s.record.Checks > 0 {
		lack = lack.verifying("postDelayHealthChecks")
	}
	if w := cmp.Or(unverified, lack); w != nil {
		return "", w
	}
	if s.Trigger.Manual != nil {
		return d.approval(s)
	}
	// One that cannot be read has made the promotion invalid, and is closed.
	if state, _ := windowAt(s.Stage, s.index, d.Now); !state.Open {
		d.Wake = state.Opens
		return "", waitFor(configv1.ReasonWindowClosed, "the promotion window is closed until %s", state.Opens.Format(time.RFC3339))
	}
	return "", nil
}

// lack is nil if every cluster of the stage is Ready with the run's content, and with the spec that the stage is to have.
func (d *decision) lack(s *stage) *wait {
	switch {
	case s.leaving():
		return waitFor(edictv1.ReasonRemoving, "ClusterProfile %s is being deleted, and is made again once it has gone", s.name)
	case len(s.clusters) == 0:
		return waitFor(edictv1.ReasonNoClusters, "no cluster matches spec.stages[%d].clusterSelector, and an empty stage does not pass; label a cluster, or remove the stage", s.index)
	case s.stored == nil || !equality.Semantic.DeepEqual(s.stored.Spec, specOf(s)):
		return waitFor(edictv1.ReasonProvisioning, "deploying")
	}
	var (
		worst   *wait
		lacking int
	)
	for _, c := range s.clusters {
		if w := d.lackOn(s, c); w != nil {
			if lacking++; worst == nil || gravity(w.reason) > gravity(worst.reason) {
				worst = waitFor(w.reason, "%s: %s", selection.ID(c), problem.Cut(w.message, 2000))
			}
		}
	}
	if lacking > 1 {
		worst.message += fmt.Sprintf("; %d of %d clusters are not Ready", lacking, len(s.clusters))
	}
	return worst
}

// gravity puts any reason before that of an ordinary deploy.
func gravity(reason string) problem.Kind {
	if reason == edictv1.ReasonProvisioning || reason == edictv1.ReasonQueued {
		return problem.None
	}
	return readiness.Kind(reason)
}

func (d *decision) lackOn(s *stage, c *libv1.SveltosCluster) *wait {
	id, deploying := selection.ID(c), waitFor(edictv1.ReasonProvisioning, "deploying")
	summary := d.Summaries[s.name][id]
	switch {
	case summary == nil && !c.Status.Ready:
		return waitFor(edictv1.ReasonProvisioning, "the cluster has never been ready")
	case selection.Paused(s.stored) && (summary == nil || summary.Spec.ProfileGeneration != s.stored.Generation):
		return waitFor(edictv1.ReasonPaused, "ClusterProfile %s has the annotation %s", s.name, configv1.ProfilePausedAnnotation)
	case summary == nil || summary.Spec.ProfileGeneration != s.stored.Generation:
		return deploying
	}
	status := &summary.Status
	switch ready := meta.FindStatusCondition(status.Conditions, edictv1.ConditionReady); {
	case ready == nil || ready.ObservedGeneration != summary.Generation:
		return deploying
	case ready.Status != metav1.ConditionTrue:
		return &wait{ready.Reason, ready.Message}
	case d.present[id] == "":
		return waitFor(edictv1.ReasonProvisioning, "its content cannot be read")
	case !status.OneTimeDone && (len(status.WasReady) == 0 || short(status.WasReady[0]) != d.run.Contents[id]):
		// It is Ready with other content.
		return deploying
	}
	return nil
}

func (d *decision) lackOfVerification(s *stage) *wait {
	wanted := verificationProfile(d.Promotion, s.Stage)
	if stored := d.Profiles[wanted.Name]; stored != nil && stored.DeletionTimestamp == nil && equality.Semantic.DeepEqual(stored.Spec, wanted.Spec) {
		if ready := meta.FindStatusCondition(stored.Status.Conditions, edictv1.ConditionReady); ready != nil && ready.ObservedGeneration == stored.Generation {
			if ready.Status == metav1.ConditionTrue {
				return nil
			}
			return &wait{ready.Reason, ready.Message}
		}
	}
	return waitFor(edictv1.ReasonProvisioning, "waiting for ClusterProfile %s", wanted.Name)
}

// describe words the status. The promotion is Ready when all stages have passed, and are all Ready now.
func (d *decision) describe(current *stage, waiting *wait) {
	p, passed := d.Promotion, current.index
	if waiting == nil {
		passed++
	}
	var choices []string
	for _, s := range d.stages {
		choices = append(choices, s.Name, object.JSON(s.ClusterSelector))
	}
	spec, stages := sha256.Sum256([]byte(object.JSON(p.Spec.ProfileSpec))), sha256.Sum256([]byte(object.JSON(choices)))
	d.Status = configv1.ClusterPromotionStatus{
		ObservedGeneration: p.Generation, Conditions: slices.Clone(p.Status.Conditions), Content: d.run.ID, CurrentStageName: current.Name,
		PassedStages: fmt.Sprintf("%d/%d", passed, len(d.stages)), LastPromotionTime: stamp(current.record.Entered), ProfileSpecHash: spec[:], StagesHash: stages[:],
	}
	var first *wait
	for _, s := range d.stages[:current.index+1] {
		w, description := waiting, s.record.Passed
		if s.index < passed {
			w = d.lack(s)
		} else {
			description = w.message
		}
		d.Status.Stages = append(d.Status.Stages, d.stageStatus(s, description, w))
		if w != nil && (first == nil || s.index == passed) {
			first = waitFor(w.reason, "stage %s: %s", s.Name, w.message)
		}
	}
	ready := cmp.Or(first, waitFor(edictv1.ReasonProvisioned, "content %s has passed %s", d.run.ID, problem.Count(passed, "stage")))
	readiness.Conditions{List: &d.Status.Conditions, Generation: p.Generation}.SetReady(first == nil, ready.reason, ready.message)
}

func (d *decision) stageStatus(s *stage, description string, w *wait) configv1.StageStatus {
	status := configv1.StageStatus{
		Name: s.Name, LastUpdateReconciledTime: stamp(s.record.Entered), LastSuccessfulAppliedTime: stamp(s.record.Ready), LastStatusCheckTime: stamp(d.Now),
	}
	if w != nil && readiness.Kind(w.reason) >= problem.Drifted {
		status.FailureMessage = w.message
	}
	for _, earlier := range d.Promotion.Status.Stages {
		if d.Promotion.Status.Content == d.run.ID && earlier.Name == s.Name && earlier.LastStatusCheckTime != nil &&
			earlier.CurrentStatusDescription == dated(description, earlier.LastStatusCheckTime) {
			status.LastStatusCheckTime = earlier.LastStatusCheckTime
		}
	}
	status.CurrentStatusDescription = dated(description, status.LastStatusCheckTime)
	return status
}

func dated(text string, at *metav1.Time) string {
	return fmt.Sprintf("%s (%s)", text, at.UTC().Format(time.RFC3339))
}

// stamp is a time as status stores it.
func stamp(at time.Time) *metav1.Time {
	if at.IsZero() {
		return nil
	}
	return new(metav1.NewTime(at.Truncate(time.Second)))
}
