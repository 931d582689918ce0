package dashboard

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/denials"
	"github.com/edict/edict/internal/fleet/overview"
	"github.com/edict/edict/internal/history"
)

// clusterPage shows its cluster whether or not the filter has it.
type clusterPage struct {
	*overview.Cluster
	// Own has that cluster alone.
	Own     *overview.Fleet
	Drift   driftPage
	Outside bool
}

func (p *page) findCluster(r *http.Request) {
	id := r.PathValue("namespace") + "/" + r.PathValue("name")
	own := overview.Build(p.view.Snapshot, overview.Scope{Clusters: func(other string, _ labels.Set) bool { return other == id }})
	if cluster := own.Cluster(id); cluster != nil {
		p.Title, p.OfCluster = cluster.Name, &clusterPage{cluster, own, p.driftOf(own), p.Cluster(id) == nil}
	} else if p.Missing = fmt.Sprintf("No cluster is registered as %s.", id); p.Partial != "" {
		p.Missing = fmt.Sprintf("No cluster that is visible to you is registered as %s.", id)
	}
}

type profilePage struct {
	ID string
	// Own has that profile alone. Profile is nil for one of which only the history is left.
	Own       *overview.Fleet
	Profile   *overview.Profile
	Revisions sheet[revisionRow]
	// Chosen is the Revision whose stays are listed, and From the one that it is compared with.
	Chosen, From *history.Change
	Back         *overview.Step
	Diffs        []diffGroup
	// NoDiff says why there are no Diffs.
	NoDiff string
}

type revisionRow struct {
	*history.Change
	// Previous is empty for the first.
	Previous string
}

// diffGroup is a diff, with the clusters that share it.
type diffGroup struct {
	Clusters []string
	Changes  []history.Edit
}

func (p *page) findProfile(r *http.Request) {
	id := r.PathValue("id")
	own := overview.Build(p.view.Snapshot, overview.Scope{Clusters: p.scope.Clusters, Profiles: []string{id}})
	timelines := own.Timelines(id)
	if own.Profile(id) == nil && len(timelines) == 0 {
		p.Missing = fmt.Sprintf("No profile %s is in view.", id)
		return
	}
	p.Title, p.OfProfile = id, &profilePage{ID: id, Own: own, Profile: own.Profile(id)}
	changes := history.Changes(timelines)
	rows := make([]revisionRow, len(changes))
	for i, change := range changes {
		if rows[i].Change = change; i > 0 {
			rows[i].Previous = changes[i-1].Name
		}
	}
	slices.Reverse(rows)
	p.OfProfile.Revisions = paginate(p, rows, 20)
	if to := p.Param("to"); to != "" {
		if err := p.OfProfile.compare(r.Context(), p.view.Bodies, timelines, changes, p.Param("from"), to); err != nil {
			p.OfProfile.NoDiff = err.Error()
		}
	}
}

func (p *profilePage) compare(ctx context.Context, bodies history.Bodies, timelines []*history.Timeline, changes []*history.Change, from, to string) (err error) {
	if p.Chosen, err = history.Find(changes, to); err != nil {
		return err
	}
	if p.Profile != nil && !p.Chosen.Collected() && !slices.ContainsFunc(p.Chosen.Stays, func(s *history.Stay) bool { return s.Ended.IsZero() || s.Undone }) {
		p.Back = overview.RollbackTo(p.ID, p.Chosen.Name)
	}
	if from == "" {
		return nil
	} else if p.From, err = history.Find(changes, from); err != nil {
		return err
	}
	diffs, err := bodies.Between(ctx, timelines, p.From, p.Chosen)
	for _, d := range diffs {
		i := slices.IndexFunc(p.Diffs, func(g diffGroup) bool { return slices.Equal(g.Changes, d.Changes) })
		if i < 0 {
			i, p.Diffs = len(p.Diffs), append(p.Diffs, diffGroup{Changes: d.Changes})
		}
		p.Diffs[i].Clusters = append(p.Diffs[i].Clusters, d.Cluster)
	}
	return err
}

type policyPage struct {
	*overview.Policy
	Standings []overview.Standing
	Actions   []overview.ActionCount
	// Label is that of namespaces by which Groups are made.
	Label      string
	Groups     []*overview.Group
	Listed     sheet[overview.Violation]
	Exceptions []overview.Exception
	Denials    *denials.View
	Refused    excerpt[denials.ClusterDenial]
}

func (p *page) findPolicy(*http.Request) {
	id := edictv1.PolicyID{Source: p.Param("source"), Name: p.Param("name")}
	all := p.AllPolicies()
	i := slices.IndexFunc(all, func(policy *overview.Policy) bool { return policy.PolicyID == id })
	if i < 0 {
		p.Missing = fmt.Sprintf("No cluster in view has the policy %s.", id.Name)
		return
	}
	policy, clusters := all[i], p.Clusters
	o := &policyPage{
		Policy: policy, Standings: policy.Standings(clusters), Actions: policy.Actions(clusters), Label: cmp.Or(p.Param("by"), "team"),
		Exceptions: p.Exceptions(policy), Denials: p.Denials(policy),
	}
	if only := p.Param("cluster"); only != "" {
		clusters = slices.DeleteFunc(slices.Clone(clusters), func(c *overview.Cluster) bool { return c.ID != only })
	}
	listed, groups := policy.Listed(clusters, o.Label)
	listed = slices.DeleteFunc(listed, func(v overview.Violation) bool { return p.Param("group") != "" && v.Group != p.Param("group") })
	o.Groups, o.Listed, o.Refused = groups, paginate(p, listed, rowsPerPage), first(o.Denials.Denials, 20)
	p.Title, p.OfPolicy = id.Name, o
}

type pastPage struct {
	At       time.Time
	Clusters sheet[overview.Past]
	// Mistake says why the time cannot be read.
	Mistake string
}

func (p *page) findTime(*http.Request) {
	at, err := history.ParseTime(cmp.Or(strings.TrimSpace(p.Param("time")), "now"), time.Now())
	if p.OfTime = (&pastPage{At: at}); err != nil {
		p.OfTime.Mistake = err.Error()
	} else {
		p.OfTime.Clusters = paginate(p, p.At(at), 25)
	}
}

type searchPage struct {
	Text     string
	Clusters excerpt[*overview.Cluster]
	Profiles excerpt[*overview.Profile]
	Policies excerpt[*overview.Policy]
	Objects  excerpt[*overview.FoundObject]
}

// search looks through all that the viewer may see, whatever the filter. A label selector can only be meant as a new filter.
func (p *page) search(*http.Request) {
	text, snapshot := strings.TrimSpace(p.Param("find")), p.view.Snapshot
	if text == "" || overview.IsSelector(text) {
		path := "/"
		for _, tab := range p.Tabs() {
			if tab.Name == p.Param("tab") {
				path = tab.Path
			}
		}
		p.redirect = p.link(path, "q", text)
		return
	}
	// Words cannot fail to parse.
	scope, _ := overview.Filter(snapshot, text)
	found := overview.Build(snapshot, overview.Scope{}).Search(text)
	p.Title, p.OfSearch = "Search", &searchPage{
		text, first(overview.Build(snapshot, scope).Clusters, rowsPerPage), first(found.Profiles, rowsPerPage), first(found.Policies, rowsPerPage), first(found.Objects, rowsPerPage),
	}
}
