package deploy

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/cache"
	"github.com/edict/edict/internal/deploy/claims"
	"github.com/edict/edict/internal/deploy/cluster"
	"github.com/edict/edict/internal/deploy/execute"
	"github.com/edict/edict/internal/deploy/helm"
	"github.com/edict/edict/internal/deploy/observe"
	"github.com/edict/edict/internal/deploy/plan"
	"github.com/edict/edict/internal/deploy/verify"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/redact"
	"github.com/edict/edict/internal/revision"
	"github.com/edict/edict/internal/revision/store"
)

// RangeRefresh is how often a version range is resolved again.
const RangeRefresh = 5 * time.Minute

// Engine holds what all passes share.
type Engine struct {
	Peers *verify.Peers

	// ctx outlives any pass, for Helm actions.
	ctx    context.Context
	hub    *kube.Connection
	wake   func(types.NamespacedName)
	ledger *claims.Ledger
	charts *helm.Charts
	// revisions is nil where nothing is deployed, as in `edict plan`.
	revisions *store.Store
	// expansions list the objects of other profiles' charts.
	expansions *cache.Loader[string, []configv1.ObjectEntry]

	mu          sync.Mutex
	helmClients map[*kube.Connection]*helm.Client
}

// New makes an engine. It calls wake, which must not block, when a ClusterSummary needs another pass.
func New(ctx context.Context, hub *kube.Connection, revisions *store.Store, wake func(types.NamespacedName)) *Engine {
	return &Engine{
		Peers: verify.NewPeers(wake), ctx: ctx, hub: hub, wake: wake, ledger: claims.NewLedger(wake), charts: helm.NewCharts(), revisions: revisions,
		expansions: cache.NewLoader[string, []configv1.ObjectEntry](8<<20, time.Minute), helmClients: map[*kube.Connection]*helm.Client{},
	}
}

// Client is a profile's way to a cluster, with the rights of its tenant.
func (e *Engine) Client(owner claims.Owner, remote *kube.Connection, state *State, redactor *redact.Redactor) *cluster.Client {
	remote = remote.As(owner.Tenant.InCluster())
	return &cluster.Client{Owner: owner, Remote: remote, Hub: e.hub.As(owner.Tenant.OnHub()), Helm: e.helmClient(remote), Subscription: state.Subscription, Redactor: redactor}
}

// Resolve gives a rendered Revision the version of each chart, which makes it whole.
func (e *Engine) Resolve(ctx context.Context, rendered *revision.Revision) *revision.Revision {
	resolved := *rendered
	resolved.Releases = nil
	for _, written := range rendered.Releases {
		r, err := *written, error(nil)
		if r.Absent && r.Problem == nil {
			r.Digest = plan.AbsentDigest
		} else if r.Problem == nil && r.Archive == "" {
			r.Version, r.IsRange, err = e.charts.Resolve(ctx, r.Chart)
			r.Digest = object.Digest(r.Inputs, r.Version)
		}
		if err != nil {
			r.Digest, r.Problem = "", releaseProblem(written, rendered, err)
		}
		resolved.Releases = append(resolved.Releases, &r)
	}
	return &resolved
}

// State is what the passes of one ClusterSummary remember. Losing it costs reads and retries, never a deletion.
type State struct {
	Subscription *kube.Subscription

	seen     observe.Memory
	warnings warningWatch
	actions  *execute.Actions
	stalls   execute.Stalls
	// graceEnds is for whatever last left the profile.
	graceEnds, reconsidered time.Time
	promised                []object.ID
	// stored is the digest of the content that was last stored, and storedAs its name.
	stored, storedAs string
	named            string
	// unstored is why the last Revision could not be stored, if so.
	unstored error
	// traces are by the digest of their release.
	traces map[string]*trace
	// enforcing has the policies that refuse of each chart that is not in place, by the digest of its release.
	enforcing map[string][]map[string]any
	// marked has since when each exception that bears the hub's marks has been in no inventory.
	marked map[object.ID]time.Time
}

// NewState makes the state of a ClusterSummary that has had no pass yet.
func (e *Engine) NewState(summary types.NamespacedName) *State {
	wake := func() { e.wake(summary) }
	return &State{Subscription: kube.NewSubscription(wake), actions: execute.NewActions(e.ctx, wake, e.expandAndStore)}
}

// Forget drops what was learnt of the cluster, back-offs included.
func (s *State) Forget() {
	s.seen = observe.Memory{}
	s.actions.Forget()
}

// StoredAs names the wanted Revision of the last pass, whether that was deployed or has to wait. It is empty if that was not stored.
func (s *State) StoredAs() string { return s.named }

// Busy tells whether a Helm action is running.
func (s *State) Busy() bool { return s.actions.Busy() }

// schedule sets the timers that follow a pass.
func (s *State) schedule(p *plan.Plan, live plan.Live, result *execute.Result) {
	if s.promised = p.Promised; p.Left {
		s.graceEnds = time.Now().Add(pruneGrace)
	}
	if p.Reconsider {
		s.reconsidered = time.Now()
	}
	if slices.ContainsFunc(slices.Concat(p.Objects, p.Releases), func(step *plan.Step) bool { return step.Hold == plan.Grace }) {
		result.RetryBy(s.graceEnds)
		if p.Reconsider {
			// What was kept could not be judged yet.
			s.reconsidered = time.Time{}
		}
	}
	if p.NewlyHeld {
		result.RetryBy(time.Now())
	}
	if slices.ContainsFunc(p.Releases, func(step *plan.Step) bool { return step.Release.Want != nil && step.Release.Want.IsRange }) {
		result.RetryBy(time.Now().Add(RangeRefresh))
	}
	if slices.ContainsFunc(p.Objects, func(step *plan.Step) bool { return step.Seen.Landed }) {
		result.RetryBy(time.Now())
	}
	for _, entry := range plan.Entries(&result.Inventory) {
		if at := plan.Expiry(entry); at.After(p.Now) {
			result.RetryBy(at)
		}
	}
	result.RetryBy(live.RetryAt)
}

func (e *Engine) helmClient(conn *kube.Connection) *helm.Client {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.helmClients[conn] == nil {
		e.helmClients[conn] = e.charts.NewClient(conn)
		conn.OnClose(func() {
			e.mu.Lock()
			defer e.mu.Unlock()
			delete(e.helmClients, conn)
		})
	}
	return e.helmClients[conn]
}

// NewerVersions gives those of a release's chart, from a list of at most that age.
func (e *Engine) NewerVersions(r *revision.Release, age time.Duration) (latest, patch string, _ error) {
	return e.charts.Newer(e.ctx, r.Chart, r.Version, age)
}
