package techsupport

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/client"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/tenant"
	"github.com/edict/edict/internal/validate"
)

const (
	clustersAtOnce = 8
	// clusterTimeout and collectTimeout bound the reading of one cluster, and of all.
	clusterTimeout, collectTimeout = 3 * time.Minute, 20 * time.Minute
)

// findings are what one collection gives.
type findings struct {
	archive []byte
	// gaps say what the archive lacks, and incomplete names the managed clusters that they concern.
	gaps, incomplete []string
}

// collect fails only if there can be no archive. All else is a gap in it.
func (r *reconciler) collect(ctx context.Context, support *libv1.Techsupport) (*findings, error) {
	spec, owner, found := &support.Spec, tenant.Of(support.Labels), &findings{}
	// These have been validated.
	limit, _ := validate.ArchiveLimit(support)
	onHub, _ := validate.Collection("spec.fromManagement", spec.FromManagement)
	inClusters, _ := validate.Collection("spec.fromManaged", spec.FromManaged.Collection)
	var sites []*site
	if !spec.FromManaged.IsEmpty() {
		var fleet libv1.SveltosClusterList
		if err := r.client.List(ctx, &fleet, client.UnsafeDisableDeepCopy); err != nil {
			return nil, err
		}
		for _, cluster := range selected(&spec.FromManaged, fleet.Items) {
			sites = append(sites, &site{cluster: cluster, wanted: spec.FromManaged.Collection, selectors: inClusters})
		}
		if sites == nil {
			found.gaps = []string{"no cluster matches spec.fromManaged.clusterSelector"}
		}
	}
	if !spec.FromManagement.IsEmpty() {
		sites = append([]*site{{wanted: spec.FromManagement, selectors: onHub}}, sites...)
	}

	reading, cancel := context.WithTimeout(ctx, collectTimeout)
	defer cancel()
	out := &archive{time: support.Status.LastRunTime.Time, room: limit, waiting: len(sites)}
	var readers errgroup.Group
	readers.SetLimit(clustersAtOnce)
	for _, s := range sites {
		readers.Go(func() error {
			r.visit(reading, s, owner, out)
			return nil
		})
	}
	_ = readers.Wait()
	for _, s := range sites {
		name := "the management cluster"
		if s.cluster != nil && s.gaps != nil {
			name = selection.ID(s.cluster)
			found.incomplete = append(found.incomplete, name)
		}
		for _, gap := range s.gaps {
			found.gaps = append(found.gaps, name+": "+gap)
		}
	}
	var err error
	found.archive, err = out.finish(strings.Join(slices.Concat(found.gaps, []string{""}), "\n"))
	return found, cmp.Or(ctx.Err(), err)
}

// visit connects to one site with the owner's rights, and reads it.
func (r *reconciler) visit(ctx context.Context, s *site, owner tenant.Tenant, out *archive) {
	ctx, cancel := context.WithTimeout(ctx, clusterTimeout)
	defer cancel()
	var err error
	conn, directory, user := r.hub, "management-cluster", owner.OnHub()
	if s.cluster != nil {
		directory, user = path.Join("managed-clusters", s.cluster.Reference().Kind, s.cluster.Namespace, s.cluster.Name), owner.InCluster()
		conn, err = r.fleet.get(ctx, s.cluster)
	}
	s.folder = out.open(directory)
	defer func() {
		s.folder.close()
		// A site is kept for its gaps, and a compressor is large.
		s.folder = nil
	}()
	if err != nil {
		s.note("it was not read", err)
		return
	}
	s.conn = conn.As(user).ReadOnly()
	s.marks = func(ctx context.Context) (marks, error) {
		var summaries configv1.ClusterSummaryList
		err := r.client.List(ctx, &summaries, client.UnsafeDisableDeepCopy)
		uid := conn.Health().UID
		return marksOf(summaries.Items, uid, s.cluster == nil || uid == r.hub.Health().UID), err
	}
	s.read(ctx)
}
