package denials

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/problem"
)

// eventLife is how long an API server keeps Events by default, and so how far back a new watch sees.
const eventLife = time.Hour

// View is what some clusters have refused lately, and how far that is known. Clusters are <namespace>/<name>.
type View struct {
	// Denials has the latest last.
	Denials []ClusterDenial `json:"denials"`
	// Older counts the rows from before the span.
	Older int            `json:"older,omitempty"`
	Blind []ClusterBlind `json:"blind"`
	// Watched are the clusters that have no blind spot, and Unwatched those to which no profile has deployed a policy.
	Watched   []string `json:"watched"`
	Unwatched []string `json:"unwatched"`
	// ResourceVersion is that of the list of reports.
	ResourceVersion string `json:"-"`
}

// ClusterDenial is a row of a cluster's report.
type ClusterDenial struct {
	Cluster string `json:"cluster"`
	edictv1.Denial
}

// ClusterBlind is a blind spot, with the clusters that have it.
type ClusterBlind struct {
	edictv1.BlindSpot
	Clusters []string `json:"clusters"`
}

// Clear tells that nothing was refused, and that a refusal would have been seen.
func (v *View) Clear() bool { return len(v.Denials)+len(v.Blind) == 0 && len(v.Watched) > 0 }

// Unread gives the view that follows this one when the management cluster cannot be read.
func (v *View) Unread(cause string) *View {
	spot := ClusterBlind{BlindSpot: edictv1.BlindSpot{Reason: Unreadable, Message: "the management cluster cannot be read: " + cause}, Clusters: slices.Concat(v.Watched, v.Unwatched)}
	for _, earlier := range v.Blind {
		spot.Clusters = append(spot.Clusters, earlier.Clusters...)
	}
	spot.Clusters = slices.Compact(slices.Sorted(slices.Values(spot.Clusters)))
	return &View{Denials: v.Denials, Older: v.Older, Blind: []ClusterBlind{spot}, Watched: []string{}, Unwatched: []string{}}
}

// Stored is what the management cluster has on some clusters.
type Stored struct {
	Clusters []libv1.SveltosCluster
	Reports  []edictv1.DenialReport
	// Summaries tell a cluster that has no policies from one that the hub has yet to report on.
	Summaries []configv1.ClusterSummary
	// Silence says why no hub has run since SilentSince, if that is so.
	Silence     string
	SilentSince time.Time
}

func (s Stored) statuses() map[types.UID]edictv1.DenialStatus {
	statuses := map[types.UID]edictv1.DenialStatus{}
	for _, report := range s.Reports {
		for _, owner := range report.OwnerReferences {
			statuses[owner.UID] = report.Status
		}
	}
	return statuses
}

// Read gets the reports and summaries of the clusters, and builds the view. The clusters are all in namespace, unless that is empty.
func (s Stored) Read(ctx context.Context, hub client.Reader, namespace string, span time.Duration) (*View, error) {
	var (
		reports   edictv1.DenialReportList
		summaries configv1.ClusterSummaryList
	)
	if err := hub.List(ctx, &reports, client.InNamespace(namespace)); err != nil {
		return nil, err
	}
	s.Reports = reports.Items
	statuses := s.statuses()
	if slices.ContainsFunc(s.Clusters, func(c libv1.SveltosCluster) bool { return !isReported(statuses[c.UID]) }) {
		if err := hub.List(ctx, &summaries, client.InNamespace(namespace)); err != nil {
			return nil, err
		}
	}
	s.Summaries = summaries.Items
	v := s.View(span)
	v.ResourceVersion = reports.ResourceVersion
	return v, nil
}

// View is that of the last span.
func (s Stored) View(span time.Duration) *View {
	statuses, guarded := s.statuses(), map[types.NamespacedName]bool{}
	for i := range s.Summaries {
		name := selection.ClusterOf(&s.Summaries[i])
		guarded[name] = guarded[name] || Survey(s.Summaries[i:i+1]).Any()
	}
	v, now := &View{Denials: []ClusterDenial{}, Blind: []ClusterBlind{}, Watched: []string{}, Unwatched: []string{}}, time.Now()
	for i := range s.Clusters {
		name, status := client.ObjectKeyFromObject(&s.Clusters[i]), statuses[s.Clusters[i].UID]
		spots := append(slices.Clone(status.Blind), gaps(status, now, span)...)
		if !isReported(status) && guarded[name] {
			spots = append(spots, edictv1.BlindSpot{Reason: NotYetRead, Message: "the hub has not read the cluster's Events yet; if that lasts, see whether the hub is of this version"})
		}
		if s.Silence != "" {
			spots = append(spots, edictv1.BlindSpot{Reason: HubStopped, Message: fmt.Sprintf("nothing has been gathered since %s: %s", s.SilentSince.Format(time.RFC3339), s.Silence)})
		}
		v.add(name.String(), status, spots, now.Add(-span))
	}
	slices.SortStableFunc(v.Denials, func(a, b ClusterDenial) int { return a.Last.Compare(b.Last.Time) })
	return v
}

func isReported(status edictv1.DenialStatus) bool { return len(status.Engines)+len(status.Blind) > 0 }

// SeenSince is the time from which no refusal by an engine can have been missed. A hub cannot know for how long it was away before its watch.
func SeenSince(engine edictv1.WatchedEngine) time.Time {
	if engine.ListedAt == nil {
		return time.Now()
	}
	return engine.ListedAt.Add(-eventLife)
}

// gaps are the parts of the span that a report does not cover.
func gaps(status edictv1.DenialStatus, now time.Time, span time.Duration) (spots []edictv1.BlindSpot) {
	add := func(format string, args ...any) {
		spots = append(spots, edictv1.BlindSpot{Reason: Incomplete, Message: fmt.Sprintf(format, args...)})
	}
	if until := status.OmittedUntil; until != nil && now.Sub(until.Time) <= span {
		add("%s did not fit in the cluster's report, the last at %s", problem.Count(int(status.Omitted), "denial"), until.UTC().Format(time.RFC3339))
	}
	if span > Retention && len(status.Engines) > 0 {
		add("denials are kept for %.0f hours", Retention.Hours())
	}
	for _, engine := range status.Engines {
		if since := SeenSince(engine); engine.ListedAt != nil && now.Sub(since) < min(span, Retention) {
			// To the minute, so that the clusters of one hub share a line.
			from := since.Add(time.Minute).Truncate(time.Minute)
			add("%s's denials from before %s may be missing: the hub's watch began an hour later, and Events expire", engine.Name, from.UTC().Format(time.RFC3339))
		}
	}
	return spots
}

func (v *View) add(cluster string, status edictv1.DenialStatus, spots []edictv1.BlindSpot, from time.Time) {
	for _, row := range status.Denials {
		if row.Last.Time.Before(from) {
			v.Older++
		} else {
			v.Denials = append(v.Denials, ClusterDenial{cluster, row})
		}
	}
	for _, spot := range spots {
		i := slices.IndexFunc(v.Blind, func(b ClusterBlind) bool { return b.BlindSpot == spot })
		if i < 0 {
			i, v.Blind = len(v.Blind), append(v.Blind, ClusterBlind{BlindSpot: spot})
		}
		v.Blind[i].Clusters = append(v.Blind[i].Clusters, cluster)
	}
	if len(spots) == 0 && isReported(status) {
		v.Watched = append(v.Watched, cluster)
	} else if len(spots) == 0 {
		v.Unwatched = append(v.Unwatched, cluster)
	}
}
