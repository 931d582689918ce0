package clustersummary

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/deploy"
	"github.com/edict/edict/internal/deploy/plan"
	"github.com/edict/edict/internal/deploy/verify"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/readiness"
)

const (
	maxWarnings = 20
	// maxUnconfirmed bounds the names in status.
	maxUnconfirmed = 20
)

// showResult shows all of a pass but the Ready condition.
func (e editor) showResult(request deploy.Request, result deploy.Result, proof verify.Proof, problems plan.Problems, warnings []string) {
	wanted := request.Wanted
	e.begin()
	e.conditions().Remove(edictv1.ConditionPreviewed)
	for _, id := range configv1.Features() {
		if !e.uses(id) && len(problems[id]) == 0 {
			e.FeatureSummaries = slices.DeleteFunc(e.FeatureSummaries, func(f configv1.FeatureSummary) bool { return f.FeatureID == id })
			continue
		}
		e.setFeature(id, problems[id], result.Applied[id])
		f := e.feature(id)
		if f.Validated = proof.Validated[id]; result.Refused[id] {
			f.ConsecutiveFailures++
		}
		if hash := hashOf(id, wanted); hash != nil && request.Gates[id] == nil {
			e.noteHash(f, hash)
		}
	}
	if e.PendingRevisions = nil; len(result.Problems)+len(result.Deletions) == 0 {
		e.Revisions = wanted.Sources
	} else if !slices.Equal(e.Revisions, wanted.Sources) {
		e.PendingRevisions = wanted.Sources
	}
	e.DeployedGVKs, e.Probes = deployedKinds(e.Inventory), proof.Probes
	e.showReleases(wanted, result, problems[configv1.FeatureHelm])
	e.showWarnings(warnings, result.Warnings, proof.Warnings, wanted.Warnings.Messages(), deploy.Unmatched(wanted, e.Inventory, nil).Messages(), inventoryWarnings(e.Inventory))
	e.showUnconfirmed(proof)
}

func (e editor) showWarnings(lists ...[]string) {
	if e.Warnings = slices.Concat(lists...); len(e.Warnings) > maxWarnings {
		e.Warnings = append(e.Warnings[:maxWarnings], fmt.Sprintf("and %d more", len(e.Warnings)-maxWarnings))
	}
}

// inventoryWarnings says each thing once, however many objects it is true of.
func inventoryWarnings(inventory *configv1.Inventory) (notes []string) {
	var texts []string
	objects := map[string][]*configv1.ObjectEntry{}
	for _, entry := range plan.Entries(inventory) {
		if entry.Kept != "" {
			notes = append(notes, fmt.Sprintf("%s is no longer wanted, and stays, as %s", plan.IDOf(entry), entry.Kept))
			continue
		}
		for line := range strings.Lines(entry.Warning) {
			text := strings.TrimSuffix(line, "\n")
			if objects[text] = append(objects[text], entry); len(objects[text]) == 1 {
				texts = append(texts, text)
			}
		}
	}
	for i := range inventory.Releases {
		if entry := &inventory.Releases[i]; entry.Warning != "" {
			notes = append(notes, fmt.Sprintf("%s: %s", plan.KeyOf(entry), entry.Warning))
		}
	}
	for _, text := range texts {
		subject := plan.IDOf(objects[text][0]).String()
		if n := len(objects[text]); n > 1 {
			subject = fmt.Sprintf("%d objects, such as %s", n, subject)
		}
		notes = append(notes, subject+": "+text)
	}
	return notes
}

// showReady takes the problems of the features, and any of the whole that are not nil.
func (e editor) showReady(problems problem.List, more ...*problem.Problem) {
	problems.Add(more...)
	switch worst := problems.Worst(); {
	case worst == problem.None && !e.withdrawing():
		e.setReady(edictv1.ReasonProvisioned, e.provisionedMessage())
	case e.withdrawing() && (worst.Waits() || worst == problem.None):
		e.setReady(edictv1.ReasonRemoving, problems.Message())
	default:
		e.setReady(readiness.Reason(worst), problems.Message())
	}
	// It gives way to a failure only: a profile that is deleted may well have lost its sources too.
	if retention := e.summary.Spec.Retention; e.retained() && problems.Worst() != problem.Failed {
		e.setReady(retention.Reason, retention.Message)
	}
	e.Approval = ""
	for _, p := range problems {
		e.Approval = cmp.Or(e.Approval, p.Approval)
	}
	if held := slices.DeleteFunc(problems, func(p *problem.Problem) bool { return p.Kind != problem.Held }); len(held) > 0 {
		e.conditions().Set(edictv1.ConditionWithdrawalHeld, true, edictv1.ReasonWithdrawalHeld, held.Message())
	} else {
		e.conditions().Remove(edictv1.ConditionWithdrawalHeld)
	}
}

func (e editor) showDrift(blind []string, policy selection.DriftPolicy) {
	switch conditions := e.conditions(); {
	case policy.Mode == plan.DriftIgnored:
		conditions.Remove(edictv1.ConditionDriftWatched)
	case len(blind) > 0:
		conditions.Set(edictv1.ConditionDriftWatched, false, edictv1.ReasonBlind, problem.Join(blind, 5))
	default:
		conditions.Set(edictv1.ConditionDriftWatched, true, edictv1.ReasonWatching, "every deployed kind is watched")
	}
	e.showBreakGlass(policy.Until)
}

func (e editor) showBreakGlass(end time.Time) {
	if end.IsZero() {
		e.conditions().Remove(edictv1.ConditionBreakGlass)
	} else {
		e.conditions().Set(edictv1.ConditionBreakGlass, true, edictv1.ReasonSuspended, "drift is not repaired until "+end.UTC().Format(time.RFC3339))
	}
}

func (e editor) provisionedMessage() string {
	inventory, objects := e.Inventory, 0
	for i := range inventory.Objects {
		if !inventory.Objects[i].Leaving {
			objects++
		}
	}
	message := fmt.Sprintf("in place: %s, %s", problem.Count(len(inventory.Releases), "release"), problem.Count(objects, "object"))
	if passed := slices.DeleteFunc(slices.Clone(e.Probes), func(p configv1.ProbeResult) bool { return !p.Passed }); len(passed) > 0 {
		message += "; " + problem.Count(len(passed), "probe") + " passed"
	}
	return message
}

func (e editor) showUnconfirmed(proof verify.Proof) {
	if proof.Policies != nil {
		e.PolicyLinks = proof.Links
	}
	if e.Unconfirmed = proof.Unconfirmed[:min(len(proof.Unconfirmed), maxUnconfirmed)]; proof.Doubt == nil {
		e.conditions().Remove(edictv1.ConditionConfirmed)
	} else {
		e.conditions().Set(edictv1.ConditionConfirmed, false, edictv1.ReasonUnconfirmed, proof.Doubt.Message)
	}
}

// confirmed tells whether the status has every policy in force. Format 1 was Ready without that.
func (e editor) confirmed() bool {
	return meta.IsStatusConditionTrue(e.Conditions, edictv1.ConditionReady) && meta.FindStatusCondition(e.Conditions, edictv1.ConditionConfirmed) == nil
}

func deployedKinds(inventory *configv1.Inventory) (deployed []configv1.DeployedGVKs) {
	for _, kustomized := range []bool{false, true} {
		var kinds []string
		for _, entry := range inventory.Objects {
			if kind := entry.Kind + "." + entry.Version + "." + entry.Group; entry.Feature() == configv1.ObjectFeature(kustomized) && !slices.Contains(kinds, kind) {
				kinds = append(kinds, kind)
			}
		}
		if kinds != nil {
			deployed = append(deployed, configv1.DeployedGVKs{FeatureID: configv1.ObjectFeature(kustomized), DeployedGroupVersionKind: kinds})
		}
	}
	return deployed
}
