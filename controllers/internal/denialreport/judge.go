package denialreport

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/denials"
	"github.com/edict/edict/internal/policyengine"
)

const (
	// echo is how long after one of the hub's own writes an Event about that object is taken to be about the write.
	echo = 10 * time.Second
	// settle is the longest that an Event waits for its policy's deploy to be recorded.
	settle = 10 * time.Second
	// lookupTimeout bounds the reads of policies in one reconcile.
	lookupTimeout = 5 * time.Second
	// memory is how long a deploy or a policy is remembered after it has been replaced.
	memory   = 2 * time.Hour
	ownWrite = "(this was the hub's own write; edict status gives the message, without values from Secrets)"
)

// deploys has the recent deploys of each profile on a cluster, oldest first. It is safe for concurrent use.
type deploys struct {
	mu sync.Mutex
	of map[string][]denials.Deploy
}

func (d *deploys) note(profile string, deploy denials.Deploy) {
	d.mu.Lock()
	defer d.mu.Unlock()
	known := d.of[profile]
	if deploy.At.IsZero() || len(known) > 0 && !deploy.At.After(known[len(known)-1].At) {
		return
	} else if d.of == nil {
		d.of = map[string][]denials.Deploy{}
	}
	d.of[profile] = append(known[max(len(known)-20, 0):], deploy)
}

// at gives what was deployed at a time, or nothing if this hub has not seen that.
func (d *deploys) at(profile string, t time.Time) denials.Deploy {
	// Gatekeeper's times are cut to seconds.
	if t.Nanosecond() == 0 {
		t = t.Add(time.Second - 1)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, deploy := range slices.Backward(d.of[profile]) {
		if !deploy.At.After(t) {
			return deploy
		}
	}
	return denials.Deploy{}
}

// owner is the profile that last had a policy.
type owner struct {
	denials.Owner
	// last is its last deploy that had the policy, and leftAt is when it was found to have none.
	last   denials.Deploy
	leftAt time.Time
}

func (s *site) remember(deployed denials.Deployed, now time.Time) {
	for profile, deploy := range deployed.Deploys {
		s.deploys.note(profile, deploy)
	}
	for name, present := range deployed.Owners {
		s.owners[name] = owner{Owner: present, last: deployed.Deploys[present.Profile]}
	}
	had := map[string]bool{}
	for name, o := range s.owners {
		if _, present := deployed.Owners[name]; !present && o.leftAt.IsZero() {
			o.leftAt, o.Pending = now, false
			s.owners[name] = o
		} else if !present && now.Sub(o.leftAt) > memory {
			delete(s.owners, name)
		}
		had[o.Profile] = true
	}
	s.deploys.mu.Lock()
	defer s.deploys.mu.Unlock()
	maps.DeleteFunc(s.deploys.of, func(profile string, _ []denials.Deploy) bool {
		_, present := deployed.Deploys[profile]
		return !present && !had[profile]
	})
}

// fold judges the Events that have arrived. moved tells that a later hub must not judge them again, and more that some wait.
func (s *site) fold(ctx context.Context, w *engineWatch, deployed denials.Deployed) (moved, more bool) {
	events, lost, more := w.take(func(e event) bool { return s.owners[e.Policy].Pending && time.Since(e.arrived) < settle })
	if lost > 0 {
		s.log.Omit(lost, time.Now().Truncate(time.Microsecond))
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	before, policies := w.position, map[edictv1.ObjectName]map[string]any{}
	for _, e := range events {
		// A list repeats what the watch before it has given.
		if e.listed && w.position.covers(e) {
			continue
		}
		if w.position.version = e.version; e.Last.After(w.position.latest) {
			w.position.latest = e.Last
		}
		if deployed.Probes[e.Workload.String()] {
			continue
		}
		moved = true
		switch {
		case e.counted > 0:
			e.Count, e.First = e.Count-e.counted, e.Last
		case !e.First.After(before.latest) && e.Count > 1:
			// A hub before this one has counted an unknown part of it.
			e.Count, e.First = 1, e.Last
		}
		// Only a later hub has to take an allow probe for one by its name alone.
		if _, probe := deployed.Probes[e.Workload.String()]; e.Count <= 0 || probe && e.listed || s.isOwn(e, true) || s.isAudit(ctx, e, policies) {
			continue
		}
		s.log.Add(s.sighting(e, deployed))
	}
	return moved, more
}

// isOwn tells an Event about one of this hub's writes. One that arrived by watch needs no clock of the cluster's.
func (s *site) isOwn(e event, dryRun bool) bool {
	at := e.arrived
	if e.listed {
		at = e.Last
	}
	return s.conn.LastRefused(e.Workload, dryRun).After(at.Add(-echo))
}

// isAudit reads each policy once. An Event whose policy cannot be read is taken at its word.
func (s *site) isAudit(ctx context.Context, e event, policies map[edictv1.ObjectName]map[string]any) bool {
	if !policyengine.InGroup(e.PolicyVersion.Group) {
		return false
	}
	body, read := policies[e.Policy]
	if !read {
		if resource, err := s.conn.Resolve(ctx, e.PolicyVersion.WithKind(e.Policy.Kind)); err == nil {
			body, _ = s.conn.Get(ctx, resource.At(e.Policy.Namespace, e.Policy.Name))
		}
		policies[e.Policy] = body
	}
	return body != nil && policyengine.OnlyAudits(body, e.Last)
}

func (s *site) sighting(e event, deployed denials.Deployed) denials.Sighting {
	// A cluster whose clock is ahead must not keep a row or a rise for longer.
	if arrived := e.arrived.Truncate(time.Microsecond); e.Last.After(arrived) {
		e.First, e.Last = slices.MinFunc([]time.Time{e.First, arrived}, time.Time.Compare), arrived
	}
	o := s.owners[e.Policy]
	seen := denials.Sighting{Denial: e.Denial, Sensitive: o.Sensitive || deployed.IsSensitive(e.Workload)}
	if s.isOwn(e, false) {
		// A first write that is refused leaves no entry to tell whether it held a Secret's values.
		seen.Message = ownWrite
	}
	// A policy that goes on refusing long after it has left its profile is nobody's.
	if o.Profile != "" && (o.leftAt.IsZero() || e.Last.Sub(o.leftAt) < settle) {
		if seen.Profile, seen.Deploy = o.Profile, s.deploys.at(o.Profile, e.Last); !o.leftAt.IsZero() && seen.Deploy.At.After(o.last.At) {
			seen.Deploy = o.last
		}
	}
	return seen
}
