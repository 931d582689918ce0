package deploy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/deploy/cluster"
	"github.com/edict/edict/internal/deploy/execute"
	"github.com/edict/edict/internal/deploy/helm"
	"github.com/edict/edict/internal/deploy/observe"
	"github.com/edict/edict/internal/deploy/plan"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/revision"
	"github.com/edict/edict/internal/revision/store"
)

const (
	// history is how many Revisions an inventory names, apart from older ones that it still needs.
	history = 5
	// storeTimeout keeps a slow management cluster from holding up a repair.
	storeTimeout = 3 * time.Second
	storeRetry   = 30 * time.Second
)

// join lines the wanted Revision up with the inventory and with what was applied. It also gives the stored Revisions that are in use.
func (e *Engine) join(ctx context.Context, c *cluster.Client, request Request, result *execute.Result) (*plan.Content, []string) {
	applied, used, err := e.applied(ctx, request.Wanted, &request.Inventory, request.Drift != plan.DriftIgnored)
	if err != nil {
		warnOfStore(result, "read", err)
	}
	request.Now = time.Now()
	wanted := keepGenerated(ctx, c, request.Wanted, applied, &request.Inventory)
	return plan.Join(wanted, request.Inventory, applied, c.Scope(ctx), request.Options), used
}

func warnOfStore(result *execute.Result, what string, err error) {
	result.Warnings = append(result.Warnings, fmt.Sprintf("its Revision cannot be %s, so after a restart drift is repaired only while the sources are as deployed: %s%s",
		what, problem.Line(kube.Cause(err), 300), kube.GrantHint(err)))
	result.RetryBy(time.Now().Add(storeRetry))
}

// applied reads stored Revisions, newest first, until it has each body that the wanted one cannot give. It takes those that are lost off the inventory.
func (e *Engine) applied(ctx context.Context, wanted *revision.Revision, inventory *configv1.Inventory, guarded bool) (applied []*revision.Revision, used []string, failure error) {
	lacking, generated := lackOf(wanted, inventory, guarded)
	if e.revisions == nil || len(lacking) == 0 && !generated {
		return nil, nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	inventory.Revisions = slices.DeleteFunc(slices.Clone(inventory.Revisions), func(name string) bool {
		if len(applied) > 0 && len(lacking) == 0 {
			return false
		}
		stored, err := e.revisions.Get(ctx, name)
		if err != nil {
			if !errors.Is(err, store.ErrLost) {
				failure, used = err, append(used, name)
			}
			return errors.Is(err, store.ErrLost)
		}
		before := len(lacking)
		for _, o := range stored.Revision.Objects {
			delete(lacking, o.Digest)
		}
		for _, r := range stored.Revision.Releases {
			delete(lacking, r.Digest)
		}
		if applied = append(applied, stored.Revision); len(lacking) < before {
			used = append(used, name)
		}
		return false
	})
	return applied, used, failure
}

// lackOf gives the digests in an inventory whose content a new render does not give, and whether that has generated values.
func lackOf(wanted *revision.Revision, inventory *configv1.Inventory, guarded bool) (lacking map[string]bool, generated bool) {
	fixed, lacking := make(map[string]bool, len(wanted.Objects)), map[string]bool{}
	for _, o := range wanted.Objects {
		fixed[o.Digest], generated = !o.Generated, generated || o.Generated
	}
	for _, r := range wanted.Releases {
		fixed[r.Digest], generated = !r.Generated, generated || r.Generated
	}
	note := func(digest string, needed bool) {
		if given, wanted := fixed[digest]; digest != "" && !given && (wanted || needed) {
			lacking[digest] = true
		}
	}
	for i := range inventory.Objects {
		note(inventory.Objects[i].Digest, guarded || inventory.Objects[i].Trial)
	}
	for i := range inventory.Releases {
		note(inventory.Releases[i].Digest, guarded)
	}
	return lacking, generated
}

// keepGenerated gives the wanted Revision the generated values, such as passwords, that the same content
// was deployed with. Where no Revision has them, as after an upgrade from format 1, the cluster does, unless c is nil.
func keepGenerated(ctx context.Context, c *cluster.Client, rendered *revision.Revision, applied []*revision.Revision, inventory *configv1.Inventory) *revision.Revision {
	wanted := *rendered
	wanted.Objects, wanted.Releases = slices.Clone(wanted.Objects), slices.Clone(wanted.Releases)
	bodies := sync.OnceValue(func() revision.Bodies { return revision.Index(applied) })
	for i, o := range wanted.Objects {
		if !o.Generated {
			continue
		}
		earlier := bodies().Find(o.Key.Name, o.Digest)
		if earlier == nil && c != nil && (o.Key.GroupKind == object.SecretKind || slices.ContainsFunc(inventory.Objects, func(e configv1.ObjectEntry) bool { return e.Digest == o.Digest })) {
			var err error
			if earlier, err = observe.Generated(ctx, c, o); err != nil {
				// New values must not be taken for the deployed ones.
				wanted.Objects[i] = nil
				wanted.ObjectProblems = append(slices.Clip(wanted.ObjectProblems), c.Explain(object.ID{Key: o.Key, Local: o.Local}, nil, err))
			}
		}
		if earlier != nil {
			wanted.Objects[i] = new(*o)
			wanted.Objects[i].JSON = earlier.JSON
		}
	}
	wanted.Objects = slices.DeleteFunc(wanted.Objects, func(o *revision.Object) bool { return o == nil })
	for i, r := range wanted.Releases {
		for _, earlier := range slices.Backward(applied) {
			if found := earlier.Release(r.Key(), r.Digest); found != nil && r.Generated {
				wanted.Releases[i] = new(*r)
				wanted.Releases[i].Values = found.Values
			}
		}
	}
	return &wanted
}

// store begins to store the wanted Revision, and names it in the plan's inventory if the cluster is to have it now.
// That goes on beside the deploy. It comes first if a crash would lose generated values, and last if other passes wait.
// The function that it gives waits for the end.
func (e *Engine) store(ctx context.Context, request Request, wanted *revision.Revision, p *plan.Plan, used []string) func(*execute.Result) {
	state, names := request.State, p.Header.Revisions
	backfill := len(names) == 0 && slices.ContainsFunc(p.Objects, func(s *plan.Step) bool { return s.Applied != nil })
	warn := func(result *execute.Result) {
		if state.unstored != nil && len(p.Header.Revisions) > 0 && !p.Withdrawing {
			warnOfStore(result, "stored", state.unstored)
		}
	}
	// One that waits is stored too, as a rollback has to know what it keeps away.
	waits := !p.Deploys() && !p.InPlace() && !backfill
	if p.Withdrawing || len(names)+len(wanted.Objects)+len(wanted.Releases) == 0 || waits && len(wanted.Unknown()) > 0 {
		return warn
	}
	stored, err := e.prepare(ctx, state, wanted)
	if state.named = stored.Name; !waits {
		p.Header.Revisions = []string{stored.Name}
		for _, name := range names {
			if name != stored.Name && (len(p.Header.Revisions) < history || slices.Contains(used, name)) {
				p.Header.Revisions = append(p.Header.Revisions, name)
			}
		}
	}
	if state.unstored = err; err != nil {
		return warn
	}
	put := sync.OnceValue(func() error {
		ctx, cancel := context.WithTimeout(ctx, storeTimeout)
		defer cancel()
		return e.revisions.Put(ctx, stored, append(names, "")[0])
	})
	if p.Deploys() && (slices.ContainsFunc(wanted.Objects, func(o *revision.Object) bool { return o.Generated }) ||
		slices.ContainsFunc(wanted.Releases, func(r *revision.Release) bool { return r.Generated })) {
		_ = put() // its error is given again below
	} else if p.Deploys() && !request.othersWait() {
		go put() //nolint:errcheck // as above
	}
	return func(result *execute.Result) {
		state.unstored = put()
		warn(result)
	}
}

// prepare encodes a Revision only when its content has changed.
func (e *Engine) prepare(ctx context.Context, state *State, wanted *revision.Revision) (*store.Stored, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	digest := wanted.Digest() + strconv.Itoa(len(wanted.Unknown()))
	if digest == state.stored {
		if stored, err := e.revisions.Get(ctx, state.storedAs); err == nil {
			return stored, nil
		}
	}
	stored, err := e.revisions.Prepare(ctx, wanted)
	if err == nil {
		state.stored, state.storedAs = digest, stored.Name
	}
	return stored, err
}

// expand takes the chart of a stored release from the store, and else from where it came from.
func (e *Engine) expand(ctx context.Context, c *cluster.Client, want *revision.Release, edits revision.Edits) (*plan.Chart, error) {
	// An earlier revision's values reach this one through reuseValues and lookup.
	want = new(*want)
	want.Sensitive = want.Sensitive || e.ledger.Sensitive(e.claimOf(c.Remote.Health().UID, object.ID{Key: want.Key()}))
	if want.Archive != "" {
		want.Chart.Local, _ = e.revisions.Chart(ctx, want.Archive)
	}
	return observe.Expand(ctx, c, want, edits)
}

// expandAndStore is for a chart that is about to be deployed.
func (e *Engine) expandAndStore(ctx context.Context, c *cluster.Client, want *revision.Release, edits revision.Edits) (*plan.Chart, error) {
	chart, err := e.expand(ctx, c, want, edits)
	if err == nil && want.Archive == "" {
		go e.storeChart(want, observe.Request(c, want))
	}
	return chart, err
}

// storeChart tries for about 17 minutes, since nothing else does before the chart's next deploy.
// Without the chart, a repair or rollback needs its repository. The Revision's own write reports a store that fails.
func (e *Engine) storeChart(r *revision.Release, request helm.Release) {
	files := func(ctx context.Context) (map[string][]byte, error) { return e.charts.Files(ctx, request) }
	_ = wait.ExponentialBackoffWithContext(e.ctx, wait.Backoff{Duration: 2 * time.Second, Factor: 2, Steps: 10}, func(ctx context.Context) (bool, error) {
		return e.revisions.PutChart(ctx, r, files) == nil, nil
	})
}
