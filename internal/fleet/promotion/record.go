// Package promotion decides how far the content of a ClusterPromotion has come, and what its profiles are to be. It does no I/O.
//
// All clusters of all stages are rendered from one reading of the sources, and their digests together are a run.
// A stage is entered by writing the run on its profile, and a cluster deploys only the digest that is written there.
// So nothing depends on who sees an edit first, and nothing depends on a status.
package promotion

import (
	"encoding/json"
	"maps"
	"time"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
)

const idLength, digestLength = 10, 16

// Contents has the rollout digest of each cluster, by <namespace>/<name>. It is empty for one that cannot be rendered.
type Contents map[string]string

func short(digest string) string { return digest[:min(len(digest), digestLength)] }

// run is one content on its way through the stages.
type run struct {
	// ID stays the same while clusters come and go.
	ID string `json:"id,omitempty"`
	// Spec is a digest of profileSpec.
	Spec     string   `json:"spec,omitempty"`
	Contents Contents `json:"contents,omitempty"`
}

// newRun takes the earlier ID in, so that an old approval does not count when its content comes back.
func newRun(earlier, spec string, present Contents) run {
	r := run{Spec: spec, Contents: Contents{}}
	for cluster, digest := range present {
		r.Contents[cluster] = short(digest)
	}
	r.ID = object.Digest(earlier, spec, object.JSON(r.Contents))[:idLength]
	return r
}

// follow tells whether the present content is still that of the run, and adds the clusters that have joined.
// A new cluster has nothing to be compared with, so the others have to show that the sources are the same.
func (r run) follow(spec string, present Contents) (run, bool) {
	var shared, confirmed, joined bool
	next := Contents{}
	for cluster, digest := range present {
		switch was, known := r.Contents[cluster]; {
		case known && digest != "" && short(digest) != was:
			return r, false
		case known:
			next[cluster], shared, confirmed = was, true, confirmed || digest != ""
		case digest != "":
			next[cluster], joined = short(digest), true
		}
	}
	if r.ID == "" || r.Spec != spec || joined && !shared {
		return r, false
	}
	if joined && confirmed {
		r.Contents = next
	}
	return r, true
}

// whole tells whether there is content, and all of it is known.
func (r run) whole() bool {
	for digest := range maps.Values(r.Contents) {
		if digest == "" {
			return false
		}
	}
	return len(r.Contents) > 0
}

// record is the value of PromotedAnnotation: the run that a stage last entered, and how far it came there.
type record struct {
	run
	Entered time.Time `json:"entered,omitzero"`
	Ready   time.Time `json:"ready,omitzero"`
	// Checks counts the postDelayHealthChecks at the end of the profile's validateHealths.
	Checks int `json:"checks,omitempty"`
	// Passed says how the stage was left, once it has been.
	Passed string `json:"passed,omitempty"`
	// Flag outlasts the run.
	Flag flag `json:"approved,omitzero"`
	// Options are the annotations that came from the promotion.
	Options []string `json:"options,omitempty"`
	// Orphaned is set once the promotion has been deleted.
	Orphaned bool `json:"orphaned,omitempty"`
}

// recordOf takes a record that cannot be read for one that lets nothing through.
func recordOf(profile *configv1.ClusterProfile) (r record, found bool) {
	text, found := profile.Annotations[configv1.PromotedAnnotation]
	if found && json.Unmarshal([]byte(text), &r) != nil {
		r = record{}
	}
	return r, found
}

// Gate gives what keeps a cluster of a profile from deploying some content, if anything does.
func Gate(profile *configv1.ClusterProfile, cluster, content string) *problem.Problem {
	switch r, staged := recordOf(profile); {
	case !staged, content != "" && r.Contents[cluster] == short(content):
		return nil
	case content == "":
		return problem.New(problem.Queued, "no change is promoted until all content can be read")
	case r.Orphaned:
		return problem.New(problem.Queued, "the change was never promoted, and its ClusterPromotion has been deleted; to deploy it, run: kubectl annotate clusterprofile %s %s-",
			profile.Name, configv1.PromotedAnnotation)
	}
	// The digest makes each change a change of status, which wakes the promotion.
	return problem.New(problem.Queued, "waiting for ClusterPromotion %s to bring the change (%.8s) to stage %s",
		profile.Labels[configv1.PromotionLabel], content, profile.Annotations[configv1.StageAnnotation])
}
