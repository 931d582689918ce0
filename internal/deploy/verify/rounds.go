package verify

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/deploy/cluster"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/redact"
	"github.com/edict/edict/internal/revision"
)

const (
	// uptake is how long admission is given to learn of a write. Nothing tells when it has,
	// and until then a policy that blocks everything would pass its allow probes.
	uptake = 3 * time.Second
	// trialPause is the time between rounds of deny probes just after a policy was deleted. It bounds how long violations get in.
	trialPause = 50 * time.Millisecond
)

// Memory is what a ClusterSummary remembers of its probes and engines. The zero value is ready.
type Memory struct {
	// changedAt is the end of the last pass that deployed something, and chartChangedAt of the last that deployed a chart.
	changedAt, chartChangedAt time.Time
	// own are the probes of the content that is in place, which may be older than what is rendered.
	own []*submitted
	// probes also has the allow probes of other profiles, which this one's policies must let through.
	probes []*submitted
	// chosen is set once it is known which its own are.
	chosen bool
	// began is the first pass. ranAt is zero while the probes have not run since they, or the content, changed.
	began, ranAt, due time.Time
	webhooks          webhooks
}

// submitted is a probe with its last outcome.
type submitted struct {
	*revision.Object
	secrets *redact.Redactor
	feature configv1.FeatureID
	// profile is set for the probe of another.
	profile string
	outcome Outcome
}

func sameProbes(a, b []*submitted) bool {
	return slices.EqualFunc(a, b, func(a, b *submitted) bool {
		return a.Digest == b.Digest && a.Local == b.Local && a.profile == b.profile
	})
}

// note takes in what a pass has written.
func (m *Memory) note(in Input) {
	now := time.Now()
	if m.began.IsZero() {
		m.began = now
	}
	if in.Result.Applied[configv1.FeatureHelm] {
		m.chartChangedAt = now
	}
	if slices.Contains(slices.Collect(maps.Values(in.Result.Applied)), true) || m.changedAt.IsZero() && in.Unfinished {
		m.changedAt, m.ranAt, m.due, m.webhooks.due = now, time.Time{}, now.Add(uptake), time.Time{}
	} else if len(in.Result.Drifts) > 0 && !m.ranAt.IsZero() {
		m.due = now.Add(uptake)
	}
}

// failureKind gives an engine that has only just been installed a while, in which it is no cause for an alert.
// One whose webhooks had to be opened is known to be dead.
func (m *Memory) failureKind(in Input) (_ problem.Kind, patienceEnds time.Time) {
	if patienceEnds = m.changedAt.Add(in.Patience); time.Now().Before(patienceEnds) && !in.Result.Inventory.Opened {
		return problem.InProgress, patienceEnds
	}
	return problem.NotEnforced, patienceEnds
}

func (m *Memory) choose(in Input) {
	m.own, m.chosen = nil, true
	for _, o := range revision.Unexpired(in.Wanted.Probes, time.Now()) {
		m.own = append(m.own, &submitted{Object: o, secrets: in.Client.Redactor, feature: o.Feature()})
	}
	for _, o := range revision.Unexpired(in.ChartProbes, time.Now()) {
		m.own = append(m.own, &submitted{Object: o, secrets: in.Client.Redactor, feature: configv1.FeatureHelm})
	}
}

// gather lines its own probes up with those of the other profiles.
func (m *Memory) gather(in Input) {
	allowed := slices.DeleteFunc(slices.Clone(m.own), func(one *submitted) bool { return one.Probe != edictv1.ProbeAllow || one.Local })
	if probes := slices.Concat(m.own, in.Peers.trade(in.Client.Owner, allowed)); !sameProbes(probes, m.probes) {
		m.probes, m.ranAt, m.due = probes, time.Time{}, m.changedAt.Add(uptake)
	}
}

// run submits the probes if a round is due. It tells whether every deny probe has been refused since the last write.
func (m *Memory) run(ctx context.Context, in Input, kind problem.Kind, inFlux bool, proof *Proof) (refused bool) {
	m.gather(in)
	if proof.Probes = in.Earlier; len(m.probes) == 0 && m.chosen {
		proof.Probes = nil
	}
	defer m.carryOver(in, proof)
	if len(m.probes) == 0 || inFlux || !m.chosen {
		return len(m.own) == 0
	}
	entries, feature := in.Result.Inventory.Objects, cmp.Or(m.probes[0].feature, in.feature())
	onTrial := slices.ContainsFunc(entries, func(e configv1.ObjectEntry) bool { return e.Trial })
	if due := !time.Now().Before(m.due); due || onTrial {
		if err := m.submit(ctx, in); err != nil {
			proof.Problems.Add(feature, cluster.Unreachable(err))
			return false
		} else if due {
			m.schedule(in.Patience)
		}
		// A refusal counts only after the uptake, but nothing except the deletion explains an admission.
		if i := slices.IndexFunc(m.probes, func(one *submitted) bool { return one.outcome.Admitted }); i >= 0 && onTrial {
			proof.Verdict.Allowed = m.probes[i].outcome.Object
		}
	}
	if proof.RetryAt = problem.Earlier(proof.RetryAt, m.due); onTrial && m.ranAt.IsZero() {
		proof.RetryAt = time.Now().Add(trialPause)
	}
	if proof.Probes = nil; m.ranAt.IsZero() {
		proof.Problems.Add(feature, problem.New(problem.InProgress, "waiting for admission to take up the change, before the probes run"))
		return !slices.ContainsFunc(m.probes, func(one *submitted) bool { return one.Probe == edictv1.ProbeDeny })
	}
	return m.report(in, kind, proof)
}

func (m *Memory) submit(ctx context.Context, in Input) error {
	c := in.Client
	var group errgroup.Group
	group.SetLimit(4)
	for _, one := range m.probes {
		group.Go(func() (err error) {
			if one.Local && object.ProfileName(c.Profile).Namespace != "" {
				one.outcome.ProbeResult = configv1.ProbeResult{
					Object: one.Key.String(), Expect: one.Probe, Message: "a " + object.ProfileKind(c.Profile) + " cannot probe the management cluster",
				}
				return nil
			}
			one.outcome, err = Probe(ctx, c.Conn(object.ID{Local: one.Local}), one.Object, one.secrets)
			return err
		})
	}
	return group.Wait()
}

func (m *Memory) schedule(pause time.Duration) {
	m.ranAt = time.Now()
	if slices.ContainsFunc(m.probes, func(one *submitted) bool { return !one.outcome.Passed }) {
		// Soon after a change, and ever less often.
		pause = min(pause, max(time.Second, m.ranAt.Sub(m.changedAt)/4))
	}
	m.due = m.ranAt.Add(pause)
}
