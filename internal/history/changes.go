package history

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/problem"
)

// Change is one edit, on all the clusters that it reached.
type Change struct {
	Name   string `json:"revision"`
	Commit string `json:"commit,omitempty"`
	// Began is when it reached its first cluster.
	Began time.Time `json:"began"`
	// Stays has one for each time that a cluster got it, so a rollback adds to those of an earlier change.
	Stays []*Stay `json:"clusters"`
}

// Ends counts the clusters by how their last stay ended, or stands.
func (c *Change) Ends() string {
	last, counts := map[string]*Stay{}, map[string]int{}
	for _, stay := range c.Stays {
		last[stay.Cluster] = stay
	}
	for _, stay := range last {
		counts[stay.End()]++
	}
	var ends []string
	for _, end := range slices.Sorted(maps.Keys(counts)) {
		ends = append(ends, fmt.Sprintf("%d %s", counts[end], end))
	}
	return strings.Join(ends, "; ")
}

// Collected tells that no cluster's content of it is still stored.
func (c *Change) Collected() bool {
	return !slices.ContainsFunc(c.Stays, func(s *Stay) bool { return !s.Collected })
}

var longHash = regexp.MustCompile(`(?:sha\d+:)?([0-9a-f]{7})[0-9a-f]{33,}`)

// ShortCommit cuts the hashes as Git does.
func (c *Change) ShortCommit() string { return longHash.ReplaceAllString(c.Commit, "$1") }

// Decision is an Intervention as the history has it.
type Decision struct {
	Time          time.Time `json:"time"`
	Action        string    `json:"action"`
	User          string    `json:"user,omitempty"`
	Authenticated bool      `json:"authenticated"`
	Message       string    `json:"message"`
	Clusters      []string  `json:"clusters"`
}

// Changes folds one profile's timelines, with the oldest first.
func Changes(timelines []*Timeline) []*Change {
	byName := map[string]*Change{}
	for _, t := range timelines {
		for _, stay := range t.Stays() {
			change := cmp.Or(byName[stay.Change], &Change{Name: stay.Change, Commit: stay.Commit})
			byName[stay.Change], change.Began, change.Stays = change, problem.Earlier(change.Began, stay.Began), append(change.Stays, stay)
		}
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b *Change) int { return cmp.Or(a.Began.Compare(b.Began), cmp.Compare(a.Name, b.Name)) })
}

// Decisions has the oldest first.
func Decisions(timelines []*Timeline) (all []*Decision) {
	for _, t := range timelines {
		for _, entry := range t.Entries {
			if entry.Event != edictv1.HistoryIntervention {
				continue
			}
			i := slices.IndexFunc(all, func(d *Decision) bool { return d.Time.Equal(entry.Time.Time) && d.Message == entry.Message })
			if i < 0 {
				i, all = len(all), append(all, &Decision{Time: entry.Time.UTC(), Action: entry.State, User: entry.User, Authenticated: entry.Authenticated, Message: entry.Message})
			}
			all[i].Clusters = append(all[i].Clusters, t.Cluster.String())
		}
	}
	slices.SortStableFunc(all, func(a, b *Decision) int { return a.Time.Compare(b.Time) })
	return all
}

// shortestPrefix keeps a slip of the hand from naming a change.
const shortestPrefix = 4

// Find takes a change's name, or the start of that or of its commit's hash.
func Find(changes []*Change, text string) (*Change, error) {
	var found []*Change
	for _, change := range changes {
		if change.Name == text {
			return change, nil
		} else if len(text) >= shortestPrefix && (strings.HasPrefix(change.Name, text) || strings.Contains(change.Commit, ":"+text)) {
			found = append(found, change)
		}
	}
	switch len(found) {
	case 0:
		return nil, fmt.Errorf("the history has no Revision %q", text)
	case 1:
		return found[0], nil
	}
	return nil, fmt.Errorf("%q could be Revision %s or %s", text, found[0].Name, found[1].Name)
}

// On gives what a cluster had in the time of a change: its own Revision of it, or else what it had
// when the change was first replaced anywhere. It is nil if the cluster had nothing then.
func (c *Change) On(t *Timeline) (found *Stay) {
	var replaced time.Time
	for _, stay := range c.Stays {
		replaced = problem.Earlier(replaced, stay.Ended)
	}
	stays := t.Stays()
	for _, stay := range stays {
		if stay.Change == c.Name && (found == nil || stay.Pinned == "") {
			found = stay
		}
	}
	if found != nil {
		return found
	}
	for _, stay := range stays {
		if stay.Pinned == "" && (replaced.IsZero() || stay.Began.Before(replaced)) {
			found = stay
		}
	}
	return found
}
