package clustersummary

import (
	"bytes"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/readiness"
	"github.com/edict/edict/internal/revision"
)

// editor words a summary's status.
type editor struct {
	*situation
	*configv1.ClusterSummaryStatus
}

func (m *memory) edit(s *situation) editor { return editor{s, &m.status} }

func (e editor) conditions() readiness.Conditions {
	return readiness.Conditions{List: &e.Conditions, Generation: e.summary.Generation}
}

func (e editor) begin() {
	e.ObservedGeneration = e.summary.Generation
	e.ReconciliationSuspended, e.SuspensionReason = false, ""
}

func (e editor) setReady(reason, message string) {
	e.conditions().SetReady(reason == edictv1.ReasonProvisioned, reason, message)
	e.FailureMessage = ""
	if readiness.IsFailure(reason) || reason == edictv1.ReasonUnreachable {
		e.FailureMessage = message
	}
	if e.dryRun() {
		e.conditions().Set(edictv1.ConditionPreviewed, reason == edictv1.ReasonDryRun, reason, message)
	}
}

// showHold says why no pass is made.
func (e editor) showHold(reason, message string) {
	if e.begin(); reason == edictv1.ReasonPaused {
		e.ReconciliationSuspended, e.SuspensionReason = true, message
		reason, message = e.whilePaused(message)
	}
	if e.deleting() || e.summary.Spec.Retention != nil {
		message += "; the withdrawal waits, and the annotation " + edictv1.AbandonAnnotation + `: "true" gives it up`
	}
	e.setReady(reason, message)
	if e.showPin(); e.ReconciliationSuspended {
		e.conditions().Remove(edictv1.ConditionReconciling)
	}
	e.conditions().Remove(edictv1.ConditionDriftWatched)
	e.showBreakGlass(e.driftPolicy(time.Now()).Until)
}

// whilePaused gives the reason and message of a pause, which hides nothing that the features' last pass left wrong or unfinished.
func (e editor) whilePaused(why string) (reason, message string) {
	var left problem.List
	for _, f := range e.FeatureSummaries {
		if kind := readiness.Kind(f.FailureReason); f.FailureMessage != "" && kind != problem.Queued && kind != problem.Unreachable {
			left.Add(problem.New(kind, "%s", f.FailureMessage))
		}
	}
	// Content that the cluster has lost concerns no feature, so only Ready holds it, perhaps as an earlier pause has worded it.
	if ready := meta.FindStatusCondition(e.Conditions, edictv1.ConditionReady); ready != nil && ready.Reason == edictv1.ReasonDrifted && left.Worst() < problem.Drifted {
		lost, _, _ := strings.Cut(ready.Message, "; the withdrawal waits")
		if _, earlier, paused := strings.Cut(lost, "; before that: "); paused {
			lost = earlier
		}
		left = problem.List{problem.New(problem.Drifted, "%s", lost)}
	}
	switch worst := left.Worst(); {
	case len(left) == 0:
		return edictv1.ReasonPaused, why
	case worst >= problem.Drifted:
		return readiness.Reason(worst), "paused, as " + why + "; before that: " + left.Message()
	}
	return edictv1.ReasonPaused, why + "; before that: " + left.Message()
}

// uses tells whether a feature has a state of its own. A profile with no content has one for its validateHealths, which would otherwise never run.
func (e editor) uses(feature configv1.FeatureID) bool {
	return e.has(feature) || e.empty() && slices.ContainsFunc(e.spec().ValidateHealths, func(c configv1.Check) bool { return c.FeatureID == feature })
}

func (e editor) empty() bool { return !slices.ContainsFunc(configv1.Features(), e.has) }

// has tells whether the spec or the inventory has anything of a feature.
func (e editor) has(feature configv1.FeatureID) bool {
	inventory := e.Inventory
	if feature == configv1.FeatureHelm {
		return len(e.spec().HelmCharts) > 0 || inventory != nil && (len(inventory.Releases) > 0 ||
			slices.ContainsFunc(inventory.Objects, func(entry configv1.ObjectEntry) bool { return entry.Feature() == feature }))
	}
	kustomize := feature == configv1.FeatureKustomize
	return kustomize && len(e.spec().KustomizationRefs) > 0 || !kustomize && len(e.spec().PolicyRefs) > 0 ||
		inventory != nil && slices.ContainsFunc(inventory.Objects, func(entry configv1.ObjectEntry) bool { return entry.Feature() == feature })
}

func (e editor) feature(id configv1.FeatureID) *configv1.FeatureSummary {
	list := &e.FeatureSummaries
	i, found := slices.BinarySearchFunc(*list, id, func(f configv1.FeatureSummary, id configv1.FeatureID) int {
		return strings.Compare(string(f.FeatureID), string(id))
	})
	if !found {
		*list = slices.Insert(*list, i, configv1.FeatureSummary{FeatureID: id})
	}
	return &(*list)[i]
}

// hashOf is nil while the feature's content is not wholly known.
func hashOf(feature configv1.FeatureID, wanted *revision.Revision) []byte {
	if len(wanted.Problems(feature)) > 0 {
		return nil
	}
	hash, _ := hex.DecodeString(wanted.Hash(feature))
	return hash
}

func (e editor) contentChanged(feature configv1.FeatureID, wanted *revision.Revision) bool {
	hash := hashOf(feature, wanted)
	return hash != nil && slices.ContainsFunc(e.FeatureSummaries, func(f configv1.FeatureSummary) bool {
		return f.FeatureID == feature && !bytes.Equal(f.Hash, hash)
	})
}

func (e editor) setFeature(id configv1.FeatureID, problems problem.List, applied bool) {
	f, worst := e.feature(id), problems.Worst()
	f.FailureReason, f.FailureMessage = readiness.Reason(worst), problems.Message()
	if applied {
		f.LastAppliedTime = new(metav1.Now())
	}
	switch {
	case worst == problem.None:
		f.Status, f.FailureReason, f.ConsecutiveFailures = configv1.FeatureProvisioned, "", 0
		if e.withdrawing() {
			f.Status = configv1.FeatureRemoved
		}
	case worst.Waits() && e.withdrawing():
		f.Status, f.FailureReason = configv1.FeatureRemoving, edictv1.ReasonRemoving
	case worst.Waits(), worst == problem.Held:
		f.Status = configv1.FeatureProvisioning
	case worst >= problem.Invalid, worst == problem.GaveUp, worst == problem.Conflict && id == configv1.FeatureHelm:
		f.Status = configv1.FeatureFailedNonRetriable
	default:
		f.Status = configv1.FeatureFailed
	}
}

// showProgress goes with the write-ahead inventory, so that nothing is green while it changes.
func (e editor) showProgress(changing []configv1.FeatureID) {
	if len(changing) == 0 {
		return
	}
	e.begin()
	for _, id := range configv1.Features() {
		// A feature that has not started must not be missing from a list that is otherwise all Provisioned.
		if slices.Contains(changing, id) || e.uses(id) && e.feature(id).Status == "" {
			f := e.feature(id)
			f.Status, f.FailureReason, f.FailureMessage = configv1.FeatureProvisioning, "", ""
		}
	}
	e.setReady(edictv1.ReasonProvisioning, "deploying")
}

// usedFeatures gives the state of each feature that the profile has.
func (e editor) usedFeatures() (used []configv1.FeatureSummary) {
	for _, id := range configv1.Features() {
		if e.uses(id) {
			state := configv1.FeatureSummary{FeatureID: id}
			if i := slices.IndexFunc(e.FeatureSummaries, func(f configv1.FeatureSummary) bool { return f.FeatureID == id }); i >= 0 {
				state = e.FeatureSummaries[i]
			}
			used = append(used, state)
		}
	}
	return used
}

func (e editor) resetFailures(features ...configv1.FeatureID) {
	for i := range e.FeatureSummaries {
		if f := &e.FeatureSummaries[i]; slices.Contains(features, f.FeatureID) {
			f.ConsecutiveFailures = 0
		}
	}
}

// changes tells whether a feature's content differs from what was last let through.
func (e editor) changes(feature configv1.FeatureID, wanted *revision.Revision) bool {
	hash := hashOf(feature, wanted)
	return e.uses(feature) && (hash == nil || !slices.ContainsFunc(e.FeatureSummaries, func(f configv1.FeatureSummary) bool {
		return f.FeatureID == feature && bytes.Equal(f.Hash, hash)
	}))
}
