package deploy

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/deploy/claims"
	"github.com/edict/edict/internal/deploy/cluster"
	"github.com/edict/edict/internal/deploy/plan"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/revision"
)

// expandTimeout bounds the wait of a pass for another profile's chart. The expansion goes on, for the next.
const expandTimeout = 10 * time.Second

// Neighbours answers what the ledger cannot know: what other profiles are about to do.
type Neighbours interface {
	// Departing tells whether a ClusterSummary is about to give up all that it holds.
	Departing(ctx context.Context, summary types.NamespacedName) bool
	// Undecided names the profile behind an owner mark if its ClusterSummary has no inventory yet, as after a restore.
	Undecided(ctx context.Context, mark string) (profile string, undecided bool)
	// Wanted renders the profiles that match the cluster, the pass's own among them, as they are now. Another
	// may match by the very edit that unmatched this one, and not have had its pass yet.
	Wanted(ctx context.Context) (map[string]*revision.Revision, error)
}

// wishes finds all that any profile wants in the cluster.
func (s *standing) wishes(ctx context.Context, c *cluster.Client, live plan.Live) *plan.Wishes {
	wishes := plan.NewWishes()
	profiles, err := s.neighbours.Wanted(ctx)
	if err != nil {
		wishes.Problem = problem.From(err)
	}
	for _, profile := range slices.Sorted(maps.Keys(profiles)) {
		// A chart looks things up with the rights of its own profile, and a tenant holds up no deletion but its own.
		theirs := *c
		if profile != c.Profile {
			theirs.Remote = c.Remote.As(profiles[profile].Tenant.InCluster())
			if theirs.Helm = s.engine.helmClient(theirs.Remote); !profiles[profile].Tenant.Covers(c.Tenant) {
				continue
			}
		}
		wanted := s.engine.Resolve(ctx, profiles[profile])
		wishes.Add(profile, wanted, time.Now())
		unknown := wanted.Unknown()
		if profile != s.content.Owner.Profile {
			unknown.Add(wanted.Doubts...)
		}
		for _, r := range wanted.Releases {
			if r.Problem != nil || r.Absent || s.inPlace(profile, r) {
				continue
			}
			switch objects, err := s.objectsOf(ctx, &theirs, r, wanted.Edits, live); {
			case errors.Is(err, context.DeadlineExceeded), kube.IsUnreachable(err) && c.Remote.Health().Failures > 0:
				wishes.Problem = problem.New(problem.Awaiting, "waiting to learn what %s of %s holds", r.Key(), object.ProfileTitle(profile))
			case err != nil:
				unknown.Add(problem.New(problem.Failed, "%s: %s", r.Key(), wanted.Redactor.Text(err.Error())))
			default:
				wishes.AddChart(profile, r.Key(), objects)
			}
		}
		if len(unknown) > 0 {
			wishes.Unknown[profile] = unknown[0]
		}
	}
	return wishes
}

// inPlace tells whether a release's live manifest is the one that is wanted.
func (s *standing) inPlace(profile string, r *revision.Release) bool {
	if own := s.content.Release(r.Key()); profile == s.content.Owner.Profile {
		return own != nil && own.Settled() && own.Entry.Digest == r.Digest
	}
	holder, held := s.other(object.ID{Key: r.Key()}, claims.Holds)
	return held && holder.Digest == r.Digest && !holder.Pending
}

func (s *standing) objectsOf(ctx context.Context, c *cluster.Client, r *revision.Release, edits revision.Edits, live plan.Live) ([]configv1.ObjectEntry, error) {
	if own, chart := s.content.Release(r.Key()), live.Releases[r.Key()].Chart; chart != nil && own.Want != nil && own.Want.Digest == r.Digest {
		return chart.Objects, nil
	}
	ctx, cancel := context.WithTimeout(ctx, expandTimeout)
	defer cancel()
	return s.engine.expansions.Get(ctx, object.Digest(s.content.Inventory.ClusterUID, c.Remote.User(), r.Key().String(), r.Digest), time.Time{}, func() ([]configv1.ObjectEntry, int, error) {
		chart, err := s.engine.expand(s.engine.ctx, c, r, edits)
		if err != nil {
			return nil, 0, err
		}
		return chart.Objects, 512 * len(chart.Objects), nil
	})
}

// HandsOver tells whether other profiles want all that a withdrawal would take away, so that it would delete nothing.
func (e *Engine) HandsOver(ctx context.Context, c *cluster.Client, inventory configv1.Inventory, neighbours Neighbours) bool {
	content := plan.Join(&revision.Revision{}, inventory, nil, nil, plan.Options{Owner: c.Owner})
	wants := (&standing{engine: e, content: content, neighbours: neighbours}).wishes(ctx, c, plan.Live{}).Wants
	unwanted := func(entry configv1.ObjectEntry) bool { return entry.Kept == "" && len(wants[plan.IDOf(&entry)]) == 0 }
	return !slices.ContainsFunc(inventory.Objects, unwanted) && !slices.ContainsFunc(inventory.Releases, func(entry configv1.ReleaseEntry) bool {
		wanted := len(wants[object.ID{Key: plan.KeyOf(&entry)}]) > 0 || entry.Digest == plan.AbsentDigest
		return !wanted && (len(entry.Objects) == 0 || slices.ContainsFunc(entry.Objects, unwanted))
	})
}
