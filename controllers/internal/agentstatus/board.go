// Package agentstatus carries the state of each cluster's installed agent to the
// registration reconciler, which stays the only writer of a SveltosCluster's status.
package agentstatus

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/controllers/internal/reconciling"
	"github.com/edict/edict/internal/readiness"
)

const (
	// MissedHeartbeats make an agent silent.
	MissedHeartbeats = 4
	// LastReportInterval keeps heartbeats from being writes of status, which wake every profile of the cluster.
	LastReportInterval = 10 * time.Minute
)

// Status is the agent's part of a cluster's status. Whatever is zero is left out.
type Status struct {
	Agent                libv1.InstalledAgent
	LastReport           time.Time
	Installed, Reporting Condition
}

// Condition is a condition without its type and times.
type Condition struct {
	True            bool
	Reason, Message string
}

// Stored reads the status that a registration shows.
func Stored(registration *libv1.SveltosCluster) (status Status) {
	stored := registration.Status
	if stored.Agent != nil {
		status.Agent = *stored.Agent
	}
	if stored.AgentLastReportTime != nil {
		status.LastReport = stored.AgentLastReportTime.Time
	}
	read := func(kind string) Condition {
		if c := meta.FindStatusCondition(stored.Conditions, kind); c != nil {
			return Condition{True: c.Status == metav1.ConditionTrue, Reason: c.Reason, Message: c.Message}
		}
		return Condition{}
	}
	status.Installed, status.Reporting = read(libv1.ConditionAgentInstalled), read(libv1.ConditionAgentReporting)
	return status
}

// Board holds the latest Status of each cluster. The zero value is ready for use.
type Board struct {
	// Changed is a source for the controller that calls Show.
	Changed reconciling.Waker

	mu     sync.Mutex
	posted map[types.NamespacedName]posting
}

type posting struct {
	registration types.UID
	Status
}

// Post replaces a cluster's status.
func (b *Board) Post(registration *libv1.SveltosCluster, status Status) {
	name, next := client.ObjectKeyFromObject(registration), posting{registration.UID, status}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.posted == nil {
		b.posted = map[types.NamespacedName]posting{}
	}
	if b.posted[name] != next {
		b.posted[name] = next
		b.Changed.Wake(name)
	}
}

// Forget drops a cluster that is gone.
func (b *Board) Forget(name types.NamespacedName) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.posted, name)
}

// Show puts what was posted into status. Until something has been, the stored fields stay.
func (b *Board) Show(registration *libv1.SveltosCluster, status *libv1.SveltosClusterStatus) {
	b.mu.Lock()
	posted := b.posted[client.ObjectKeyFromObject(registration)]
	b.mu.Unlock()
	if posted.registration == registration.UID {
		posted.Show(registration, status)
	}
}

// Show puts it into status.
func (s Status) Show(registration *libv1.SveltosCluster, status *libv1.SveltosClusterStatus) {
	status.Agent, status.AgentLastReportTime = nil, nil
	if s.Agent != (libv1.InstalledAgent{}) {
		status.Agent = &s.Agent
	}
	if !s.LastReport.IsZero() {
		status.AgentLastReportTime = &metav1.Time{Time: s.LastReport.Truncate(time.Second)}
	}
	conditions := readiness.Conditions{List: &status.Conditions, Generation: registration.Generation}
	show := func(kind string, c Condition) {
		if c == (Condition{}) {
			conditions.Remove(kind)
		} else {
			conditions.Set(kind, c.True, c.Reason, c.Message)
		}
	}
	show(libv1.ConditionAgentInstalled, s.Installed)
	show(libv1.ConditionAgentReporting, s.Reporting)
}
