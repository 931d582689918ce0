package denialreport

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/denials"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/policyengine"
	"github.com/edict/edict/internal/pull"
)

// site is what the hub remembers of one cluster. All but deploys and wake belongs to that cluster's reconcile.
type site struct {
	deploys deploys
	wake    func()

	registration types.UID
	log          denials.Log
	stored       *edictv1.DenialReport
	paidUntil    time.Time

	conn     *kube.Connection
	engines  map[string]*engineWatch
	bindings *bindingWatch
	// positions outlasts an engine's watch.
	positions map[string]position
	// owners also has the policies that have lately gone, whose last Events may still come.
	owners map[edictv1.ObjectName]owner
	probes map[string]bool

	// subscription and inbox are for a cluster in pull mode.
	subscription *kube.Subscription
	inbox        pull.Inbox[denialsReport]
}

func newSite(wake func()) *site {
	var due atomic.Bool
	return &site{
		subscription: kube.NewSubscription(wake), stored: &edictv1.DenialReport{}, engines: map[string]*engineWatch{}, positions: map[string]position{}, owners: map[edictv1.ObjectName]owner{},
		wake: func() {
			if !due.Swap(true) {
				time.AfterFunc(gather, func() { due.Store(false); wake() })
			}
		},
	}
}

// position tells the Events that have been judged from those that have not.
type position struct {
	version uint64
	// latest serves where versions have gone back, as after a restore of the cluster.
	latest time.Time
}

func (p position) covers(e event) bool { return e.version <= p.version && !e.Last.After(p.latest) }

// record gives an engine's entry in the status, and adds it if need be.
func (s *site) record(name string) *edictv1.WatchedEngine {
	engines := &s.log.Status.Engines
	i := slices.IndexFunc(*engines, func(e edictv1.WatchedEngine) bool { return e.Name == name })
	if i < 0 {
		i, *engines = len(*engines), append(*engines, edictv1.WatchedEngine{Name: name})
	}
	return &(*engines)[i]
}

// watch starts and stops watches, so that there is one for each engine while there is a connection.
func (s *site) watch(lifetime context.Context, conn *kube.Connection, engines map[string]policyengine.EventSource) {
	for name, w := range s.engines {
		if conn != s.conn || engines[name] == nil {
			w.stop()
			s.positions[name] = w.position
			delete(s.engines, name)
		}
	}
	if len(s.engines) == 0 && s.bindings != nil {
		s.bindings.stop()
		s.bindings = nil
	}
	if s.conn = conn; conn == nil {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(engines)) {
		if s.engines[name] != nil {
			continue
		}
		from, remembered := s.positions[name]
		if stored := s.record(name); !remembered && stored.ThroughTime != nil {
			// Without a version the time decides.
			from.version, _ = strconv.ParseUint(stored.Through, 10, 64)
			from.latest = stored.ThroughTime.Time
		}
		s.engines[name] = watchEngine(lifetime, conn, engines[name], from, s.wake)
	}
	if len(s.engines) > 0 && s.bindings == nil {
		s.bindings = watchBindings(lifetime, conn, s.wake)
	}
}

// update brings the status up to date. That is not known while the connection or a watch is starting. again is zero for never.
func (s *site) update(ctx context.Context, deployed denials.Deployed, health kube.Health) (known bool, again time.Duration) {
	now, status := time.Now(), &s.log.Status
	s.remember(deployed, now)
	// Probes alone cause no write, since a later hub knows them by name. That ends when one leaves its profile.
	probeLeft := false
	for name := range s.probes {
		_, stays := deployed.Probes[name]
		probeLeft = probeLeft || !stays
	}
	s.probes = deployed.Probes

	blind, reading := deployed.Blind(), len(s.engines) > 0
	if known = len(deployed.Engines) == 0 || s.conn != nil || health.Down; health.Down && len(deployed.Engines) > 0 {
		blind = append(blind, edictv1.BlindSpot{Reason: denials.ClusterDown, Message: "the cluster is down; edict cluster list says why"})
	}
	for _, name := range slices.Sorted(maps.Keys(s.engines)) {
		w, record := s.engines[name], s.record(name)
		moved, more := s.fold(ctx, w, deployed)
		if (moved || probeLeft) && !w.position.latest.IsZero() {
			record.Through, record.ThroughTime = strconv.FormatUint(w.position.version, 10), new(metav1.NewMicroTime(w.position.latest))
		}
		if more {
			again = gather
		}
		listedAt, _ := w.events.state(w.began)
		if reading = reading && !listedAt.IsZero(); !listedAt.IsZero() {
			record.ListedAt = new(metav1.NewTime(listedAt.Truncate(time.Second)))
		}
		spots, decided := w.blind()
		blind, known = append(blind, spots...), known && decided
	}
	if s.bindings != nil {
		spots, decided := s.bindings.blind()
		blind, known = append(blind, spots...), known && decided
	}
	status.Engines = slices.DeleteFunc(status.Engines, func(e edictv1.WatchedEngine) bool { return deployed.Engines[e.Name] == nil })
	status.Blind = blind
	s.log.Tidy(now, deployed.Deploys, reading || len(deployed.Engines) == 0)
	switch {
	case again > 0:
	case !known:
		again = patience / 4
	case len(status.Denials) > 0:
		again = tidyInterval
	}
	return known, again
}
