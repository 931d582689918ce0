package overview

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/fleet/selection"
)

// Snapshot is what is known of the management cluster. Its objects are shared, and must not be changed.
type Snapshot struct {
	Objects []client.Object
	Gaps    []Gap
	Outage  *Outage
	// Namespace is set if only that one was read.
	Namespace string
	// Partial says what a viewer's rights leave out, if they may leave out anything.
	Partial string
	// Version grows with every change.
	Version uint64
}

// Scope narrows a view. Its zero value is everything.
type Scope struct {
	// Clusters may be nil.
	Clusters func(id string, labels labels.Set) bool
	// Profiles are IDs. With any, a cluster that has none of them is left out.
	Profiles []string
}

func (s Scope) hasProfile(id string) bool {
	return len(s.Profiles) == 0 || slices.Contains(s.Profiles, id)
}

func (s Scope) hasCluster(id string, set labels.Set) bool {
	return s.Clusters == nil || s.Clusters(id, set)
}

type pair struct{ profile, cluster string }

// builder holds a snapshot's objects by their names.
type builder struct {
	scope Scope
	// partial is set when some clusters may be out of sight.
	partial   bool
	clusters  map[string]*Cluster
	profiles  map[string]*Profile
	summaries map[pair]*configv1.ClusterSummary
	reports   map[types.NamespacedName]*configv1.ClusterReport
	audits    map[string]*edictv1.ComplianceReport
}

// Build makes the view of a snapshot.
func Build(snapshot Snapshot, scope Scope) *Fleet {
	fleet := &Fleet{Clusters: []*Cluster{}, Profiles: []*Profile{}, Gaps: snapshot.Gaps, Outage: snapshot.Outage, Partial: snapshot.Partial, scope: scope}
	b := builder{
		scope: scope, partial: snapshot.Namespace != "" || snapshot.Partial != "" || scope.Clusters != nil,
		clusters: map[string]*Cluster{}, profiles: map[string]*Profile{},
		summaries: map[pair]*configv1.ClusterSummary{}, reports: map[types.NamespacedName]*configv1.ClusterReport{},
		audits: map[string]*edictv1.ComplianceReport{},
	}
	for _, o := range snapshot.Objects {
		b.add(fleet, o)
	}
	b.addOrphans()
	fleet.Narrowed, fleet.registered, fleet.timelines = b.partial, b.clusters, sync.OnceValue(fleet.joinHistories)
	for _, id := range slices.SortedFunc(maps.Keys(b.clusters), Natural) {
		if cluster := b.clusters[id]; scope.hasCluster(id, cluster.Labels) {
			cluster.Compliance, cluster.trend = complianceOf(cluster, b.audits[id], snapshot.Outage)
			fleet.Clusters = append(fleet.Clusters, cluster)
		}
	}
	for _, id := range slices.SortedFunc(maps.Keys(b.profiles), Natural) {
		if !scope.hasProfile(id) {
			continue
		}
		// A profile of other clusters is no concern of those in sight, unless it was asked for.
		profile := b.profiles[id]
		b.place(profile, fleet.Clusters)
		asked := len(scope.Profiles) > 0 || scope.Clusters == nil && strings.Contains(id, "/")
		if !b.partial || profile.Clusters > 0 || asked || profile.mayConcern(fleet.Clusters) {
			fleet.Profiles = append(fleet.Profiles, profile)
		}
	}
	if len(scope.Profiles) > 0 {
		fleet.Clusters = slices.DeleteFunc(fleet.Clusters, func(c *Cluster) bool { return len(c.Placements) == 0 })
	}
	shortenNames(fleet.Clusters, b.clusters)
	fleet.Drift = slices.DeleteFunc(fleet.Drift, func(record *edictv1.DriftRecord) bool {
		id := record.Namespace + "/" + record.Spec.Cluster
		return !scope.hasProfile(record.Spec.Profile) || !scope.hasCluster(id, cmp.Or(b.clusters[id], &Cluster{}).Labels)
	})
	slices.SortFunc(fleet.Drift, func(a, b *edictv1.DriftRecord) int {
		return cmp.Or(b.Spec.DetectedAt.Compare(a.Spec.DetectedAt.Time), cmp.Compare(a.Name, b.Name))
	})
	fleet.Findings = findings(fleet)
	fleet.Green = len(fleet.Findings) == 0 && fleet.Outage == nil && len(fleet.Placements()) > 0
	return fleet
}

func (b *builder) add(fleet *Fleet, o client.Object) {
	switch o := o.(type) {
	case *libv1.SveltosCluster:
		id, connection := client.ObjectKeyFromObject(o).String(), readinessOf("the SveltosCluster", o.Generation, o.Status.Conditions)
		b.clusters[id] = &Cluster{
			ID: id, State: connection.State, Connection: connection, Version: o.Status.Version, Labels: o.Labels, Placements: []*Placement{}, Registration: o,
		}
	case *configv1.ClusterProfile, *configv1.Profile:
		stored := selection.AsProfile(o)
		b.profiles[selection.ID(o)] = &Profile{ID: selection.ID(o), Mode: stored.Spec.SyncMode, stored: stored}
	case *configv1.ClusterSummary:
		fleet.summaries = append(fleet.summaries, o)
		b.summaries[pair{cmp.Or(selection.ProfileOf(o), o.Name), selection.ClusterOf(o).String()}] = o
	case *configv1.ClusterReport:
		b.reports[client.ObjectKeyFromObject(o)] = o
	case *edictv1.ComplianceReport:
		b.audits[client.ObjectKeyFromObject(o).String()] = o
	case *edictv1.DriftRecord:
		fleet.Drift = append(fleet.Drift, o)
	case *edictv1.DenialReport:
		fleet.denials = append(fleet.denials, *o)
	case *edictv1.History:
		fleet.histories = append(fleet.histories, *o)
	case *configv1.ClusterPromotion:
		fleet.promotions = append(fleet.promotions, o)
	}
}

// addOrphans keeps in sight a ClusterSummary whose profile or cluster is gone, or may not be read.
func (b *builder) addOrphans() {
	for key, summary := range b.summaries {
		if b.profiles[key.profile] == nil {
			b.profiles[key.profile] = &Profile{ID: key.profile, Mode: summary.Spec.ClusterProfileSpec.SyncMode}
		}
		if b.clusters[key.cluster] == nil {
			b.clusters[key.cluster] = &Cluster{ID: key.cluster, State: Warning, Placements: []*Placement{}, Connection: Verdict{
				State: Warning, Reason: "NotRegistered", Message: "it has ClusterSummaries and no SveltosCluster",
			}}
		}
	}
}

// place gives a profile its placements, and its own problem.
func (b *builder) place(profile *Profile, clusters []*Cluster) {
	own, targets := ownVerdict(profile.stored)
	profile.State = Ready
	for _, cluster := range clusters {
		summary := b.summaries[pair{profile.ID, cluster.ID}]
		if summary == nil && (cluster.Registration == nil || targets == nil || !targets.Include(cluster.Registration)) {
			continue
		}
		p := &Placement{ID: profile.ID, Cluster: cluster, Profile: profile}
		if summary != nil {
			p.retention = summary.Spec.Retention
			p.Status, p.Notes = summary.Status, notes(&summary.Status)
			p.Unconfirmed, p.Probes = summary.Status.Unconfirmed, summary.Status.Probes
			p.Revisions, p.PendingRevisions = summary.Status.Revisions, summary.Status.PendingRevisions
			if report := b.reports[selection.ReportName(summary)]; report != nil {
				p.Report = &report.Status
			}
		}
		p.judge(summary, own)
		b.checkPrerequisites(p)
		profile.Placements, cluster.Placements = append(profile.Placements, p), append(cluster.Placements, p)
		profile.State, cluster.State = worse(profile.State, p.State), worse(cluster.State, p.State)
		if profile.Clusters++; p.Green() {
			profile.Ready++
		}
	}
	if profile.Problem = own; own == nil {
		profile.Problem = b.unexplained(profile)
	}
	if profile.Problem != nil {
		profile.State = worse(profile.State, profile.Problem.State)
	}
	if stored := profile.stored; b.partial && stored != nil {
		if v := readinessOf("the profile", stored.Generation, stored.Status.Conditions); v.State.Compare(Warning) >= 0 && v.State.Compare(profile.State) > 0 {
			profile.Elsewhere = &v
		}
	}
}

func worse(a, b State) State {
	if b.Compare(a) > 0 {
		return b
	}
	return a
}

func shortenNames(shown []*Cluster, all map[string]*Cluster) {
	namespaces := map[string]bool{}
	for id := range all {
		namespace, _, _ := strings.Cut(id, "/")
		namespaces[namespace] = true
	}
	for _, cluster := range shown {
		if cluster.Name = cluster.ID; len(namespaces) == 1 {
			_, cluster.Name, _ = strings.Cut(cluster.ID, "/")
		}
	}
}
