package clustersummary

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/deploy"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/policyengine"
	"github.com/edict/edict/internal/policyengine/compliance"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/revision"
)

// awaitClean keeps each policy that goes from Audit to Enforce in Audit, until the cluster's reports have been clean for long enough.
// It follows the gates, since a rollout and a promotion go by what Git gives.
func (r runner) awaitClean(ctx context.Context, s *situation, m *memory, request *deploy.Request) (waiting string, again time.Time) {
	// An annotation that cannot be read has already stopped the profile.
	span, _ := selection.EnforceWhenClean(s.profile)
	if s.pin() != nil {
		return "", again
	} else if span == 0 || !s.wanted {
		m.status.Awaited = nil
		return "", again
	}
	tightened, unknown := r.engine.Tightenings(ctx, *request)
	if unknown != nil {
		request.Gates = gateAll(unknown)
		return "", again
	}
	var (
		held   []revision.Held
		clocks []configv1.AwaitedPolicy
		lines  []string
	)
	report := sync.OnceValue(func() *edictv1.ComplianceStatus { return r.compliance(ctx, s, m) })
	for _, t := range tightened {
		clock := configv1.AwaitedPolicy{Group: t.Key.Group, Kind: t.Key.Kind, Namespace: t.Key.Namespace, Name: t.Key.Name}
		if i := slices.IndexFunc(m.status.Awaited, func(a configv1.AwaitedPolicy) bool { return keyOfAwaited(a) == t.Key }); i >= 0 {
			clock = m.status.Awaited[i]
		}
		// It is the same on all clusters, and for this content alone.
		id, found := object.Digest(t.Key.String(), object.JSON(t.Policy.Object["spec"]))[:10], forecast(t.Tightening, report())
		if clock.Content != id {
			clock.Content, clock.InPlace, clock.CleanSince = id, false, nil
		}
		if !clock.InPlace {
			found = compliance.Forecast{State: edictv1.ComplianceNoData, Note: "its rules have yet to be deployed in Audit"}
		}
		clean, next := compliance.Wait(span).Observe(&clock, t.Version, found, time.Now())
		if clocks = append(clocks, clock); slices.Contains(request.Approvals, id) || clean {
			continue
		}
		held, again = append(held, t.Held), problem.Earlier(again, next)
		lines = append(lines, fmt.Sprintf("%s [%s]: %s", t.Key, id, clock.Message))
	}
	// A part that cannot be rendered says nothing of its policies, whose clocks have to stay.
	for _, clock := range m.status.Awaited {
		if len(request.Wanted.Unknown()) > 0 && !slices.ContainsFunc(tightened, func(t deploy.Tightened) bool { return t.Key == keyOfAwaited(clock) }) {
			clocks = append(clocks, clock)
		}
	}
	if m.status.Awaited, request.Wanted = clocks, r.engine.Holding(ctx, *request, held); held == nil {
		return "", again
	}
	return fmt.Sprintf("in Audit until the reports have been clean for %s, or you run edict approve with the identifier: %s", span, problem.Join(lines, 10)), again
}

func keyOfAwaited(a configv1.AwaitedPolicy) object.Key {
	return object.Key{GroupKind: schema.GroupKind{Group: a.Group, Kind: a.Kind}, Namespace: a.Namespace, Name: a.Name}
}

func forecast(t *policyengine.Tightening, report *edictv1.ComplianceStatus) compliance.Forecast {
	switch {
	case report == nil:
		return compliance.Forecast{State: edictv1.ComplianceNoData, Note: "the cluster has no ComplianceReport; see that compliance is turned on for it"}
	case report.State == edictv1.ComplianceStale:
		return compliance.Forecast{State: edictv1.ComplianceStale, Note: "the reports are stale: " + report.Message}
	}
	return compliance.Foresee(t, report.ComplianceSummary)
}

// awaitingReport gives the summaries on a ComplianceReport's cluster that have a policy which waits.
func (r *reconciler) awaitingReport(ctx context.Context, report client.Object) []reconcile.Request {
	return slices.DeleteFunc(r.summaries(ctx, selection.ByCluster, client.ObjectKeyFromObject(report).String()), func(request reconcile.Request) bool {
		var summary configv1.ClusterSummary
		return r.client.Get(ctx, request.NamespacedName, &summary, client.UnsafeDisableDeepCopy) != nil || len(summary.Status.Awaited) == 0
	})
}

// noteInPlace follows a pass that has deployed all. It tells whether a clock can start.
func (e editor) noteInPlace() (starts bool) {
	for i := range e.Awaited {
		starts, e.Awaited[i].InPlace = starts || !e.Awaited[i].InPlace, true
	}
	return starts
}

// showWaiting follows showReady. A policy that Git has in Enforce is not in force yet, so the profile is not Ready.
func (e editor) showWaiting(message string) {
	if ready := meta.FindStatusCondition(e.Conditions, edictv1.ConditionReady); message != "" && ready.Reason == edictv1.ReasonProvisioned {
		e.setReady(edictv1.ReasonAwaitingClean, message)
	}
}
