// Package compliancereport keeps each cluster's ComplianceReport. It tells the cluster's
// agent which kinds to sum up, and stores the sum, or why there is none.
package compliancereport

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/edict/edict/agent"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/controllers/internal/reconciling"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/policyengine/compliance"
	"github.com/edict/edict/internal/problem"
)

// patience is how long stored results stand while nothing vouches for them, as after a restart or a move of the agent.
const patience = 2 * time.Minute

// Auditor serves the fleet. Calls for one cluster must not overlap.
type Auditor struct {
	// Changed is a source for the controller that calls Specs and Store.
	Changed reconciling.Waker

	client    client.Client
	byDefault bool

	mu    sync.Mutex
	sites map[types.NamespacedName]*site
}

// site is what the hub remembers of one registration.
type site struct {
	registration types.UID
	finder       finder
	off          bool
	// known is set once the cluster's kinds have been found. specs is then empty if there are none.
	known bool
	specs []agent.Spec
	// unread are the kinds of policy that the cluster serves, and its agent does not read.
	unread []string
	// failure is why the kinds are unknown now.
	failure                   error
	failingSince, awaitedFrom time.Time
	// newUntil is set while only the reports of a newly installed engine are read.
	newUntil time.Time
}

// engineStart is how long a new engine may stay silent before its policies and the workloads are read too. Its kinds
// arrive one by one, and each would start those lists anew, while the API server is busiest with the install.
const engineStart = time.Minute

// New makes an Auditor that reads from the manager's cache, and registers its metrics.
// byDefault is for clusters without the annotation, and measured picks those that this process has series for.
func New(c client.Client, byDefault bool, measured func(context.Context, types.NamespacedName) bool) (*Auditor, error) {
	a := &Auditor{client: c, byDefault: byDefault, sites: map[types.NamespacedName]*site{}}
	return a, metrics.Registry.Register(newCollector(c, measured))
}

func (a *Auditor) site(registration *libv1.SveltosCluster) *site {
	name := client.ObjectKeyFromObject(registration)
	a.mu.Lock()
	defer a.mu.Unlock()
	s := a.sites[name]
	if s != nil && s.registration == registration.UID {
		return s
	} else if s != nil {
		s.finder.subscription.Clear()
	}
	s = &site{registration: registration.UID}
	s.finder = newFinder(func() { a.Changed.Wake(name) })
	a.sites[name] = s
	return s
}

// Wants tells whether a cluster's reports are to be summed up.
func (a *Auditor) Wants(registration *libv1.SveltosCluster) bool {
	s := a.site(registration)
	choice, chosen := registration.Annotations[edictv1.ComplianceAnnotation]
	if s.off, s.failure = choice == "false" || !chosen && !a.byDefault, nil; s.off {
		s.known, s.specs = false, nil
	} else if chosen && choice != "true" {
		s.failure = fmt.Errorf(`the annotation %s is %q; use "true" or "false"`, edictv1.ComplianceAnnotation, problem.Cut(choice, 50))
	}
	return !s.off && s.failure == nil
}

// Specs gives what the cluster's agent must sum up, if anything. conn is nil while the cluster cannot be used.
func (a *Auditor) Specs(ctx context.Context, registration *libv1.SveltosCluster, conn *kube.Connection) []agent.Spec {
	s := a.site(registration)
	defer s.finder.subscription.Sweep()
	if a.Wants(registration) && conn != nil {
		// Waiting spares an installed agent new orders and rights each time that the hub starts.
		kinds, err := s.finder.find(ctx, conn, !s.known && registration.Status.Agent != nil)
		var (
			more   []metav1.GroupVersionKind
			unread []string
		)
		if err == nil && s.known && len(s.specs) == 0 && len(kinds) > 0 {
			s.newUntil = time.Now().Add(engineStart)
		}
		if err == nil && len(kinds) > 0 && !time.Now().Before(s.newUntil) {
			more, unread, err = s.finder.additions(ctx, conn, a.takesAdditions(ctx, registration))
		}
		if err == nil {
			if s.known, s.specs, s.unread = true, nil, unread; len(kinds) > 0 {
				s.specs = []agent.Spec{agent.ComplianceOf(append(kinds, more...))}
			}
		} else if !errors.Is(err, errPending) {
			s.failure = err
		}
	}
	return s.specs
}

// takesAdditions is false for an installed agent that has not shown a use for them. One of format 1
// has none, and keeps its orders and rights, so that an upgrade of the hub writes nothing to its cluster.
func (a *Auditor) takesAdditions(ctx context.Context, registration *libv1.SveltosCluster) bool {
	var stored edictv1.ComplianceReport
	return registration.Status.Agent == nil ||
		a.client.Get(ctx, client.ObjectKeyFromObject(registration), &stored, client.UnsafeDisableDeepCopy) != nil || stored.Status.WithEvidence
}

// Store follows Specs. It writes the report if that has changed, and gives the time until it is due again, or zero.
func (a *Auditor) Store(ctx context.Context, registration *libv1.SveltosCluster, health kube.Health, verdicts []agent.Verdict) (time.Duration, error) {
	s, stored := a.site(registration), &edictv1.ComplianceReport{}
	if err := a.client.Get(ctx, client.ObjectKeyFromObject(registration), stored); client.IgnoreNotFound(err) != nil {
		return 0, err
	}
	owner := []metav1.OwnerReference{{APIVersion: libv1.GroupVersion.String(), Kind: libv1.SveltosClusterKind, Name: registration.Name, UID: registration.UID}}
	var last edictv1.ComplianceStatus
	if equality.Semantic.DeepEqual(stored.OwnerReferences, owner) {
		last = stored.Status
	}
	next, again := s.judge(last, health, verdicts)
	if equality.Semantic.DeepEqual(next, last) {
		return again, nil
	}
	if (next.State != edictv1.ComplianceStale || last.State != edictv1.ComplianceStale) && !equality.Semantic.DeepEqual(undated(next), undated(last)) {
		next.ChangedAt = metav1.Now()
	}
	if !equality.Semantic.DeepEqual(stored.OwnerReferences, owner) {
		stored.Trend = nil
	}
	stored.Trend = compliance.Extend(compliance.TrendOf(stored.Trend, last), next, time.Now())
	// The client decodes its reply into the report, and the verdict is shared.
	stored.Namespace, stored.Name, stored.OwnerReferences, stored.Status = registration.Namespace, registration.Name, owner, *next.DeepCopy()
	if stored.ResourceVersion == "" {
		return again, a.client.Create(ctx, stored)
	}
	return again, a.client.Update(ctx, stored)
}

// judge gives last itself while there is no news, and leaves ChangedAt to its caller.
func (s *site) judge(last edictv1.ComplianceStatus, health kube.Health, verdicts []agent.Verdict) (_ edictv1.ComplianceStatus, again time.Duration) {
	fresh := func(summary edictv1.ComplianceSummary, message string) edictv1.ComplianceStatus {
		return edictv1.ComplianceStatus{ComplianceSummary: summary, Message: message, ChangedAt: last.ChangedAt}
	}
	stale := func(message string) edictv1.ComplianceStatus {
		last.State, last.Message = edictv1.ComplianceStale, problem.Line(message, 1500)
		return last
	}
	var verdict agent.Verdict
	for _, v := range verdicts {
		if len(s.specs) > 0 && v.Ref == s.specs[0].Ref {
			verdict = v
		}
	}
	failingSince, awaitedFrom, nothing := orNow(s.failingSince), orNow(s.awaitedFrom), edictv1.ComplianceSummary{State: edictv1.ComplianceNoData}
	s.failingSince, s.awaitedFrom = time.Time{}, time.Time{}
	switch {
	case s.off:
		return fresh(nothing, "compliance is turned off for this cluster"), 0
	case health.Down:
		return stale("the cluster is down; see the SveltosCluster's status"), 0
	case s.failure != nil:
		s.failingSince = failingSince
		return stale(s.failure.Error()), problem.RetryDelay(problem.Failed, time.Since(failingSince))
	case s.known && len(s.specs) == 0 && health.Usable():
		return fresh(nothing, "the cluster serves no policy reports and no Gatekeeper constraints"), 0
	case verdict.Error != "":
		return stale(verdict.Error), 0
	case verdict.Compliance != nil && !s.newUntil.IsZero():
		if left := time.Until(s.newUntil); left > 0 && verdict.Compliance.State == edictv1.ComplianceNoData {
			return fresh(nothing, "its engine has only just been installed, and has reported nothing yet"), left
		}
		// This sum lacks the evidence, and the next has it.
		s.newUntil = time.Time{}
		return last, time.Millisecond
	case verdict.Compliance != nil:
		summary := compliance.Lacking(*verdict.Compliance, s.unread)
		if len(summary.UnreadKinds) > 0 {
			again = refusalMemory
		}
		return fresh(summary, problem.Line(compliance.Remark(&summary), 1500)), again
	}
	s.awaitedFrom = awaitedFrom
	if left := patience - time.Since(awaitedFrom); left > 0 {
		return last, left
	}
	return stale("the cluster's reports have not been read yet; see the SveltosCluster's conditions"), 0
}

// undated leaves out the times of results. A scan that finds the same again is no change.
func undated(status edictv1.ComplianceStatus) edictv1.ComplianceStatus {
	status.Policies = slices.Clone(status.Policies)
	for i := range status.Policies {
		status.Policies[i].OldestResultAt = nil
	}
	return status
}

func orNow(t time.Time) time.Time {
	if t.IsZero() {
		return time.Now()
	}
	return t
}

// Release leaves a cluster's report as it is.
func (a *Auditor) Release(name types.NamespacedName) {
	a.mu.Lock()
	s := a.sites[name]
	delete(a.sites, name)
	a.mu.Unlock()
	if s != nil {
		s.finder.subscription.Clear()
	}
}

// Forget deletes the report of a cluster that is gone.
func (a *Auditor) Forget(ctx context.Context, name types.NamespacedName) error {
	a.Release(name)
	stored := &edictv1.ComplianceReport{}
	if err := a.client.Get(ctx, name, stored); err != nil || stored.DeletionTimestamp != nil {
		return client.IgnoreNotFound(err)
	}
	return client.IgnoreNotFound(a.client.Delete(ctx, stored))
}
