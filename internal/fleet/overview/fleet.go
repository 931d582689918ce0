package overview

import (
	"slices"
	"time"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/history"
)

// Fleet is one moment's view, and is never changed. Its JSON is the output of `edict status`.
type Fleet struct {
	// Green is set when there is something to show, all of it is Ready, and the view is current.
	Green    bool       `json:"green"`
	Clusters []*Cluster `json:"clusters"`
	Profiles []*Profile `json:"profiles"`
	// Findings say why whatever is not green is not, the worst first.
	Findings []Finding `json:"findings"`
	// Gaps are the kinds that the user may not read, or that are not installed.
	Gaps []Gap `json:"gaps,omitempty"`
	// Outage is set while the management cluster does not answer, or the hub has stopped. The rest is then as last seen.
	Outage *Outage `json:"outage,omitempty"`

	// Drift has the latest record first.
	Drift []*edictv1.DriftRecord `json:"-"`
	// Narrowed is set if a filter, a namespace or the viewer's rights may leave clusters out. Partial is as in the Snapshot.
	Narrowed bool   `json:"-"`
	Partial  string `json:"-"`

	// The rest is of all clusters, whether they are in the scope or not.
	scope      Scope
	registered map[string]*Cluster
	summaries  []*configv1.ClusterSummary
	promotions []*configv1.ClusterPromotion
	denials    []edictv1.DenialReport
	histories  []edictv1.History
	timelines  func() []*history.Timeline
}

// Gap is a kind of which nothing is known.
type Gap struct {
	Kind    string `json:"kind"`
	Message string `json:"message"`
	// namespaces is empty for a gap in all of them.
	namespaces []string
}

// Outage is why the view is out of date.
type Outage struct {
	Since   time.Time `json:"since"`
	Message string    `json:"message"`
}

// Cluster is a registration, or what is left of one.
type Cluster struct {
	// ID is <namespace>/<name>.
	ID string `json:"id"`
	// Name has the namespace only if the fleet has several.
	Name string `json:"-"`
	// State is the worst of the connection and the placements.
	State      State             `json:"state"`
	Connection Verdict           `json:"connection"`
	Version    string            `json:"version,omitempty"`
	Labels     map[string]string `json:"labels,omitempty"`
	Placements []*Placement      `json:"profiles"`

	// Registration is nil for a cluster that is no longer registered.
	Registration *libv1.SveltosCluster `json:"-"`
	// Compliance is NoData for a cluster without a report.
	Compliance edictv1.ComplianceStatus `json:"-"`
	trend      []edictv1.TrendPoint
}

// Profile is a ClusterProfile or a Profile.
type Profile struct {
	// ID is a ClusterProfile's name, or a Profile's <namespace>/<name>.
	ID   string            `json:"id"`
	Mode configv1.SyncMode `json:"syncMode,omitempty"`
	// State is the worst of Problem and the placements.
	State State `json:"state"`
	// Ready counts the green ones among its Clusters.
	Ready    int `json:"ready"`
	Clusters int `json:"clusters"`
	// Problem is what is wrong with the profile itself, and not with one of its clusters.
	Problem *Verdict `json:"problem,omitempty"`

	Placements []*Placement `json:"-"`
	// Elsewhere is set if the profile needs attention on clusters that are out of view.
	Elsewhere *Verdict `json:"-"`
	// stored is nil for a profile that is gone or cannot be read.
	stored *configv1.ClusterProfile
}

// Placement is one profile on one cluster.
type Placement struct {
	ID string `json:"id"`
	Verdict
	// Unconfirmed lists the first policies on which their engine has not reported.
	Unconfirmed []string               `json:"unconfirmed,omitempty"`
	Probes      []configv1.ProbeResult `json:"probes,omitempty"`
	// Revisions are those of the sources that are in force. PendingRevisions have failed, or wait.
	Revisions        []configv1.SourceRevision `json:"revisions,omitempty"`
	PendingRevisions []configv1.SourceRevision `json:"pendingRevisions,omitempty"`
	// Notes do not change the state: commits that are not in place, break-glass, kinds that are not watched, and warnings.
	Notes []string `json:"notes,omitempty"`

	Cluster *Cluster `json:"-"`
	Profile *Profile `json:"-"`
	// Status is empty until there is a ClusterSummary.
	Status configv1.ClusterSummaryStatus `json:"-"`
	// Report is nil outside DryRun.
	Report *configv1.ClusterReportStatus `json:"-"`
	// followsCluster is set when the verdict only repeats the cluster's.
	followsCluster bool
	retention      *configv1.Retention
}

// On gives the profile's placement on a cluster, or nil.
func (p *Profile) On(cluster *Cluster) *Placement {
	for _, placement := range cluster.Placements {
		if placement.Profile == p {
			return placement
		}
	}
	return nil
}

// Placements gives those of all profiles.
func (f *Fleet) Placements() (all []*Placement) {
	for _, profile := range f.Profiles {
		all = append(all, profile.Placements...)
	}
	return all
}

// Gap tells why a kind cannot be read, if it cannot.
func (f *Fleet) Gap(kind string) string {
	for _, gap := range f.Gaps {
		if gap.Kind == kind {
			return gap.Message
		}
	}
	return ""
}

func (f *Fleet) gapIn(kind, namespace string) string {
	for _, gap := range f.Gaps {
		if gap.Kind == kind && (len(gap.namespaces) == 0 || slices.Contains(gap.namespaces, namespace)) {
			return gap.Message
		}
	}
	return ""
}

// Cluster finds a cluster by its ID, or gives nil.
func (f *Fleet) Cluster(id string) *Cluster {
	for _, cluster := range f.Clusters {
		if cluster.ID == id {
			return cluster
		}
	}
	return nil
}

// Profile finds a profile by its ID, or gives nil.
func (f *Fleet) Profile(id string) *Profile {
	for _, profile := range f.Profiles {
		if profile.ID == id {
			return profile
		}
	}
	return nil
}

// NameOf shortens a cluster's ID, if the cluster is in view.
func (f *Fleet) NameOf(id string) string {
	if cluster := f.registered[id]; cluster != nil && cluster.Name != "" {
		return cluster.Name
	}
	return id
}

// covers also takes a cluster that is no longer registered.
func (f *Fleet) covers(id string) bool {
	if cluster := f.registered[id]; cluster != nil {
		return f.scope.hasCluster(id, cluster.Labels)
	}
	return f.scope.hasCluster(id, nil)
}

func (c *Cluster) String() string { return c.ID }
