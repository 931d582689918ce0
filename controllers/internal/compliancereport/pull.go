package compliancereport

import (
	"context"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/edict/edict/agent"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/kube"
)

// Findings are the kinds that a cluster in pull mode serves, as its agent has found them. The zero value says that they are not known yet.
type Findings struct {
	Known  bool
	Kinds  []metav1.GroupVersionKind
	Unread []string
	// Failure is why they cannot be known.
	Failure string
}

// Finder does inside a cluster what the hub otherwise does from outside.
type Finder struct{ finder }

// NewFinder makes one that calls wake when the kinds may have changed.
func NewFinder(wake func()) *Finder { return &Finder{newFinder(wake)} }

// Find also gives the time until it is due again, or zero. Without a connection it ends its watches.
func (f *Finder) Find(ctx context.Context, conn *kube.Connection) (found Findings, again time.Duration) {
	defer f.subscription.Sweep()
	if conn == nil {
		return found, 0
	}
	kinds, err := f.find(ctx, conn, false)
	if err == nil && len(kinds) > 0 {
		var more []metav1.GroupVersionKind
		more, found.Unread, err = f.additions(ctx, conn, true)
		kinds = append(kinds, more...)
	}
	switch {
	case errors.Is(err, errPending):
		return Findings{}, 0
	case err != nil:
		return Findings{Failure: err.Error()}, time.Minute
	case len(found.Unread) > 0:
		again = refusalMemory
	}
	found.Known, found.Kinds = true, kinds
	return found, again
}

// Reported stands in for Specs, for a cluster in pull mode.
func (a *Auditor) Reported(registration *libv1.SveltosCluster, found Findings) []agent.Spec {
	s := a.site(registration)
	switch {
	case !a.Wants(registration):
	case found.Failure != "":
		s.failure = errors.New(found.Failure)
	case found.Known:
		if s.known, s.specs, s.unread = true, nil, found.Unread; len(found.Kinds) > 0 {
			s.specs = []agent.Spec{agent.ComplianceOf(found.Kinds)}
		}
	}
	return s.specs
}
