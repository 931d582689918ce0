package verify

import (
	"context"
	"slices"
	"time"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/deploy/cluster"
	"github.com/edict/edict/internal/deploy/execute"
	"github.com/edict/edict/internal/deploy/plan"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/revision"
)

// healthPatience is how long after a deploy a check may take to pass before it counts as a failure.
const healthPatience = 5 * time.Minute

// Input is a pass that has ended.
type Input struct {
	Client *cluster.Client
	Wanted *revision.Revision
	Result *execute.Result
	// ChartProbes are the probes of the releases that are in place.
	ChartProbes []*revision.Object
	// Earlier are the results of the last round of probes.
	Earlier []configv1.ProbeResult
	// Features are those that the profile has, as its status shows them. Gates keep some from changing.
	Features []configv1.FeatureSummary
	Gates    map[configv1.FeatureID]*problem.Problem
	// Health gives validateHealths for some content.
	Health   func(content string) Gate
	SyncMode configv1.SyncMode
	// Patience is the pace of the probes, and how long an engine may take to enforce a change.
	Patience time.Duration
	// Unfinished says that an earlier hub deployed a change, and did not live to verify it.
	Unfinished bool
	// Confirmed says that the status, before this pass, had every policy in force.
	Confirmed bool
	Peers     *Peers
}

// feature is the one that bears a problem of the whole profile.
func (in Input) feature() configv1.FeatureID {
	if policies := policiesOf(&in.Result.Inventory, true); len(policies) > 0 {
		return policies[0].feature
	}
	return configv1.FeatureResources
}

// Proof is what checks, engines and probes say of what is deployed.
type Proof struct {
	Problems plan.Problems
	// Verdict is what the next plan needs to know of that.
	Verdict plan.Verdict
	// Validated has a digest of the content and the validateHealths that each feature has passed.
	Validated map[configv1.FeatureID]string
	Probes    []configv1.ProbeResult
	// Unconfirmed names the policies for which there is no evidence, and Doubt says why. It concerns no feature, as those are in place.
	Unconfirmed []string
	Doubt       *problem.Problem
	Warnings    []string
	// Policies has the action of each policy and exception in the cluster.
	Policies map[object.Key]string
	Links    []configv1.PolicyLink
	// RetryAt is when it has to be found anew.
	RetryAt time.Time
}

// Run verifies that the content is healthy and in force.
func Run(ctx context.Context, in Input, memory *Memory) Proof {
	proof := Proof{Problems: plan.Problems{}, Validated: map[configv1.FeatureID]string{}}
	healthy := validate(ctx, in, &proof) && len(in.Result.Problems) == 0
	memory.note(in)

	kind, patienceEnds := memory.failureKind(in)
	inFlux := slices.ContainsFunc(slices.Concat(in.Result.Problems.All(), in.Result.Faults.All(), proof.Problems.All()),
		func(p *problem.Problem) bool { return p.Kind.Waits() && p.Kind != problem.Queued })
	if healthy {
		memory.choose(in)
	}
	before := len(proof.Problems.All())
	accepted := memory.judgePolicies(ctx, in, kind, &proof)
	refused := memory.run(ctx, in, kind, inFlux, &proof)
	if kind == problem.InProgress && (len(proof.Problems.All()) > before || !accepted) {
		proof.RetryAt = problem.Earlier(proof.RetryAt, patienceEnds)
	}
	proof.Verdict.Healthy, proof.Verdict.Enforced = healthy, healthy && accepted && refused
	return proof
}

// validate runs validateHealths, once for each content. It tells whether all have passed.
func validate(ctx context.Context, in Input, proof *Proof) bool {
	passed, leaving := true, leavingObjects(&in.Result.Inventory)
	for _, f := range in.Features {
		id, content := f.FeatureID, in.Wanted.Hash(f.FeatureID)
		if id == configv1.FeatureHelm {
			// A version range can move while the profile stays the same.
			for _, release := range in.Result.Inventory.Releases {
				if !release.Leaving {
					content += release.Digest
				}
			}
		}
		gate := in.Health(content)
		checks := slices.DeleteFunc(slices.Clone(gate.Checks), func(c configv1.Check) bool { return !gate.concerns(c, id) })
		if proof.Validated[id] = f.Validated; len(checks) == 0 {
			continue
		}
		digest := object.Digest(content, object.JSON(checks))
		if len(leaving) > 0 {
			// They run once more when the deletions have been made.
			digest = object.Digest(digest)
		}
		if f.Validated != digest && len(in.Result.Problems[id])+len(in.Result.Faults[id]) == 0 && in.Gates[id] == nil {
			gate.Skip = leaving
			failing := gate.Pass(ctx, id)
			if proof.Validated[id] = ""; failing == nil {
				proof.Validated[id] = digest
			} else if failing.Kind == problem.Unhealthy && !in.Result.Applied[id] && f.LastAppliedTime != nil && time.Since(f.LastAppliedTime.Time) > healthPatience {
				failing.Kind = problem.Failed
			}
			proof.Problems.Add(id, failing)
		}
		passed = passed && proof.Validated[id] == digest
	}
	return passed
}

// leavingObjects are not judged, or a broken one would hold up its own removal.
func leavingObjects(inventory *configv1.Inventory) map[object.Key]bool {
	leaving := map[object.Key]bool{}
	for i := range inventory.Objects {
		if entry := &inventory.Objects[i]; entry.Leaving && entry.Kept == "" {
			leaving[plan.IDOf(entry).Key] = true
		}
	}
	for _, release := range inventory.Releases {
		for i := 0; release.Leaving && i < len(release.Objects); i++ {
			leaving[plan.IDOf(&release.Objects[i]).Key] = true
		}
	}
	return leaving
}
