package alertroute

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/readiness"
	"github.com/edict/edict/internal/validate"
)

const (
	// flashGrace, with foldWindow, outlasts the conflict that a hand-over can show.
	flashGrace = 1500 * time.Millisecond
	stuckGrace = 15 * time.Minute
	// clockSlack allows for the hub's clock being behind the API server's.
	clockSlack = time.Minute
)

// scope is what a route asks for.
type scope struct {
	selector labels.Selector
	events   []edictv1.AlertEvent
	created  time.Time
}

func scopeOf(route *edictv1.AlertRoute) (scope, error) {
	s := scope{selector: labels.Everything(), events: route.Spec.Events, created: route.CreationTimestamp.Time}
	if route.Spec.ClusterSelector == nil {
		return s, nil
	}
	var invalid *problem.Problem
	if s.selector, invalid = validate.Selector("spec.clusterSelector", route.Spec.ClusterSelector); invalid != nil {
		return s, invalid
	}
	return s, nil
}

func (s scope) wants(a alert) bool { return len(s.events) == 0 || slices.Contains(s.events, a.event()) }

// wantsDrift passes over history that a restore has created anew.
func (s scope) wantsDrift(d *edictv1.Drift) bool {
	return s.wants(alertDrift) && d.DetectedAt.After(s.created.Add(-clockSlack))
}

// topic is what one message is about. The cluster is empty for a profile that reaches none.
type topic struct {
	alert   alert
	cluster types.NamespacedName
}

// subject is what one standing alert is about.
type subject struct {
	topic
	profile string
}

// finding is a condition that is not known to be well. Without a text it opens no alert, but keeps one open.
type finding struct {
	text  string
	grace time.Duration
	// from, if set, is the earliest time for its alert.
	from time.Time
}

// view is the state of the clusters that a route covers.
type view struct {
	scope
	clusters map[types.NamespacedName]*libv1.SveltosCluster
	findings map[subject]finding
}

func observe(s scope, clusters []libv1.SveltosCluster, summaries []configv1.ClusterSummary, profiles []*configv1.ClusterProfile) *view {
	v := &view{scope: s, clusters: map[types.NamespacedName]*libv1.SveltosCluster{}, findings: map[subject]finding{}}
	for i := range clusters {
		if c := &clusters[i]; c.DeletionTimestamp == nil && s.selector.Matches(labels.Set(c.Labels)) {
			v.observeCluster(c)
		}
	}
	summarised := map[string]bool{}
	for i := range summaries {
		if summary := &summaries[i]; v.clusters[selection.ClusterOf(summary)] != nil {
			summarised[selection.ProfileOf(summary)] = true
			v.observeSummary(summary)
		}
	}
	for _, profile := range profiles {
		id := selection.ID(profile)
		if !summarised[id] {
			v.observeProfile(profile)
		} else if held := meta.FindStatusCondition(profile.Status.Conditions, edictv1.ConditionWithdrawalHeld); held != nil {
			v.note(alertHeld, types.NamespacedName{}, id, finding{text: held.Message})
		}
	}
	return v
}

func (v *view) covers(cluster types.NamespacedName) bool {
	return v.selector.Empty() || v.clusters[cluster] != nil
}

func (v *view) note(a alert, cluster types.NamespacedName, profile string, f finding) {
	if v.wants(a) {
		v.findings[subject{topic{a, cluster}, profile}] = f
	}
}

func (v *view) observeCluster(c *libv1.SveltosCluster) {
	name := client.ObjectKeyFromObject(c)
	v.clusters[name] = c
	switch c.Status.ConnectionStatus {
	case libv1.ConnectionHealthy:
	case libv1.ConnectionDown:
		text := "Down: " + c.Status.FailureMessage
		if seen := c.Status.LastSeenTime; seen != nil {
			text += "; last seen at " + seen.UTC().Format(time.RFC3339)
		}
		// A new registration is Down for a moment if its Secret comes second.
		v.note(alertUnreachable, name, "", finding{text: text, grace: flashGrace})
	default:
		v.note(alertUnreachable, name, "", finding{})
	}
}

func (v *view) observeSummary(summary *configv1.ClusterSummary) {
	if summary.Spec.ClusterProfileSpec.SyncMode == configv1.SyncModeDryRun {
		// A preview that fails has broken nothing.
		return
	}
	cluster, conditions := selection.ClusterOf(summary), summary.Status.Conditions
	note := func(a alert, f finding) { v.note(a, cluster, selection.ProfileOf(summary), f) }
	if c := meta.FindStatusCondition(conditions, edictv1.ConditionBreakGlass); c != nil {
		note(alertBreakGlass, finding{text: c.Message})
	}
	v.observeExpiries(summary)
	var ready metav1.Condition
	// A cluster that is down has one alert of its own, and what its summaries say is stale.
	if c := meta.FindStatusCondition(conditions, edictv1.ConditionReady); c != nil && v.clusters[cluster].Status.ConnectionStatus != libv1.ConnectionDown {
		ready = *c
	}
	var deploy, drift finding
	settled := true
	switch {
	case ready.Reason == edictv1.ReasonProvisioned, ready.Reason == edictv1.ReasonUnconfirmed, ready.Reason == edictv1.ReasonRolledBack, ready.Reason == edictv1.ReasonBreakGlass,
		ready.Reason == edictv1.ReasonAwaitingClean:
	case ready.Reason == edictv1.ReasonDrifted:
		drift.text = ready.Message
	case readiness.IsFailure(ready.Reason):
		deploy = finding{text: ready.Reason + ": " + ready.Message, grace: flashGrace}
	case ready.Reason == edictv1.ReasonProvisioning, ready.Reason == edictv1.ReasonRemoving:
		deploy, settled = finding{text: fmt.Sprintf("%s for over %.0f minutes: %s", ready.Reason, stuckGrace.Minutes(), ready.Message), grace: stuckGrace}, false
	default:
		settled = false
	}
	if ready.Reason != edictv1.ReasonProvisioned && ready.Reason != edictv1.ReasonAwaitingClean {
		note(alertDeployFailed, deploy)
		note(alertUnrepaired, drift)
	}
	switch watched := meta.FindStatusCondition(conditions, edictv1.ConditionDriftWatched); {
	case watched != nil && watched.Status == metav1.ConditionFalse && settled:
		note(alertBlind, finding{text: watched.Message, grace: flashGrace})
	case !settled, watched == nil && ready.Reason != edictv1.ReasonProvisioned && ready.Reason != edictv1.ReasonAwaitingClean:
		note(alertBlind, finding{})
	}
}

// observeProfile serves a profile that has no summary to speak for it.
func (v *view) observeProfile(profile *configv1.ClusterProfile) {
	_, unusable := selection.Of(profile)
	if unusable == nil || profile.Spec.SyncMode == configv1.SyncModeDryRun || !v.mayConcern(profile) {
		return
	}
	var f finding
	if ready := meta.FindStatusCondition(profile.Status.Conditions, edictv1.ConditionReady); ready != nil &&
		(ready.Reason == edictv1.ReasonUnsupported || ready.Reason == edictv1.ReasonInvalidInput) {
		f = finding{text: ready.Reason + ": " + ready.Message, grace: flashGrace}
	}
	v.note(alertDeployFailed, types.NamespacedName{}, selection.ID(profile), f)
}

// mayConcern is false only where the profile is plainly meant for other clusters than the route's.
func (v *view) mayConcern(profile *configv1.ClusterProfile) bool {
	choice := configv1.Spec{ClusterSelector: profile.Spec.ClusterSelector, ClusterRefs: profile.Spec.ClusterRefs}
	targets, unknown := selection.Of(&configv1.ClusterProfile{ObjectMeta: metav1.ObjectMeta{Namespace: profile.Namespace}, Spec: choice})
	if v.selector.Empty() || unknown != nil || len(profile.Spec.SetRefs) > 0 {
		return true
	}
	for _, c := range v.clusters {
		if targets.Include(c) {
			return true
		}
	}
	return false
}

// clocks holds when each finding was first seen. A condition's own time will
// not do: Ready keeps it through every change of reason.
type clocks map[clock]time.Time

type clock struct {
	subject
	grace time.Duration
}

// ripe gives the texts of the findings that have lasted their grace.
func (c clocks) ripe(findings map[subject]finding, now time.Time, alarm *alarm) map[subject]string {
	for key := range c {
		// A failure stays on the clock between its retries. Being stuck has to be unbroken.
		if f, found := findings[key.subject]; !found || key.grace == stuckGrace && f.grace != stuckGrace {
			delete(c, key)
		}
	}
	texts := map[subject]string{}
	for s, f := range findings {
		if f.text == "" {
			continue
		}
		key := clock{s, f.grace}
		if c[key].IsZero() {
			c[key] = now
		}
		if due := c[key].Add(f.grace); f.from.After(now) {
			alarm.set(f.from)
		} else if due.After(now) {
			alarm.set(due)
		} else {
			texts[s] = f.text
		}
	}
	return texts
}
