package clustersummary

import (
	"context"
	"slices"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/deploy/verify"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/revision"
)

// checks runs a profile's lists of checks on its cluster.
type checks struct {
	spec   *configv1.Spec
	status editor
	// base is a gate but for its list. occasion tells a retrigger and another summary from this one.
	base           verify.Gate
	uid, retrigger string
}

func (r runner) checks(s *situation, m *memory, conn *kube.Connection) checks {
	return checks{spec: s.spec(), status: m.edit(s), uid: string(s.summary.UID), retrigger: m.retrigger, base: verify.Gate{
		Deleting: s.withdrawing(), Cluster: conn.As(s.owner.Tenant.InCluster()), Subscription: m.engine.Subscription, Namespace: s.cluster.Namespace, Read: r.jobs(s, m),
	}}
}

func (c checks) gate(field string, list []configv1.Check, content string) verify.Gate {
	gate := c.base
	gate.Lacking = slices.DeleteFunc(configv1.Features(), c.status.uses)
	gate.Field, gate.Checks, gate.Occasion = field, list, object.Digest(c.uid, content, c.retrigger)
	return gate
}

// passAll runs the delete checks of every feature that the profile has.
func (c checks) passAll(ctx context.Context, gate verify.Gate) (configv1.FeatureID, *problem.Problem) {
	for _, feature := range configv1.Features() {
		if !c.status.uses(feature) || c.status.leave() {
			continue
		}
		if failing := gate.Pass(ctx, feature); failing != nil {
			return feature, failing
		}
	}
	return "", nil
}

// beforeWithdrawal holds all features or none, as they are withdrawn in order. Once that has begun, it goes on.
func (c checks) beforeWithdrawal(ctx context.Context, inventory *configv1.Inventory) *problem.Problem {
	if !slices.ContainsFunc(inventory.Objects, func(e configv1.ObjectEntry) bool { return !e.Leaving }) &&
		!slices.ContainsFunc(inventory.Releases, func(e configv1.ReleaseEntry) bool { return !e.Leaving }) {
		return nil
	}
	_, failing := c.passAll(ctx, c.gate("preDeleteChecks", c.spec.PreDeleteChecks, ""))
	return failing
}

// beforeDrop gives the same checks for a chart or reference that the profile drops.
func (c checks) beforeDrop(wanted *revision.Revision) func(context.Context, configv1.FeatureID) *problem.Problem {
	return func(ctx context.Context, feature configv1.FeatureID) *problem.Problem {
		gate := c.gate("preDeleteChecks", c.spec.PreDeleteChecks, wanted.Hash(feature))
		gate.Deleting = true
		return gate.Pass(ctx, feature)
	}
}
