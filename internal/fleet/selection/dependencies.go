package selection

import (
	"context"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/tenant"
)

// Prerequisites gives the IDs in dependsOn, for the profile with the given ID.
func Prerequisites(id string, spec *configv1.Spec) []string {
	ids := make([]string, len(spec.DependsOn))
	for i, name := range spec.DependsOn {
		// A name with a slash must not reach into another namespace.
		ids[i] = object.ProfileID(object.ProfileName(id).Namespace, strings.ReplaceAll(name, "/", "%2F"))
	}
	return ids
}

// Resolve is Of, with the picks of its sets and the clusters of every profile that depends on this one. It needs the cache's indexes.
func Resolve(ctx context.Context, cache client.Reader, profile *configv1.ClusterProfile) (Targets, *problem.Problem) {
	targets, unusable := withPicks(ctx, cache, profile)
	if unusable != nil || profile.DeletionTimestamp != nil {
		return targets, unusable
	}
	for ids := []string{ID(profile)}; ; {
		found := len(ids)
		for _, id := range ids[:found] {
			dependents, err := ListProfiles(ctx, cache, client.MatchingFields{ByPrerequisite: id})
			if err != nil {
				return Targets{}, problem.From(err)
			}
			for _, dependent := range dependents {
				own, unknown := withPicks(ctx, cache, dependent)
				// One that deploys nothing brings nothing along. What it has deployed keeps its prerequisites in place.
				idle := unknown != nil || dependent.DeletionTimestamp != nil || dependent.Spec.SyncMode == configv1.SyncModeDryRun || Paused(dependent)
				// A tenant must not choose where other people's rights are used.
				if !idle && !slices.Contains(ids, ID(dependent)) && tenant.Of(dependent.Labels).Covers(tenant.Of(profile.Labels)) {
					ids, targets.inherited = append(ids, ID(dependent)), append(targets.inherited, own)
				}
			}
		}
		if len(ids) == found {
			return targets, nil
		}
	}
}

// Paused tells whether the profile's edits count for nothing yet.
func Paused(profile *configv1.ClusterProfile) bool {
	_, paused := profile.Annotations[configv1.ProfilePausedAnnotation]
	return paused
}

// Needs maps all that a profile depends on, directly or not, to the profile through which it was first reached.
func Needs(ctx context.Context, cache client.Reader, profile *configv1.ClusterProfile) (map[string]string, error) {
	through := map[string]string{}
	for queue := []*configv1.ClusterProfile{profile}; len(queue) > 0; queue = queue[1:] {
		for _, id := range Prerequisites(ID(queue[0]), &queue[0].Spec) {
			if _, seen := through[id]; seen {
				continue
			}
			through[id] = ID(queue[0])
			prerequisite, err := GetProfile(ctx, cache, id)
			if err != nil {
				return nil, err
			} else if prerequisite != nil {
				queue = append(queue, prerequisite)
			}
		}
	}
	return through, nil
}

// Related gives the IDs of the profiles that a change to this one may concern: itself, all that it needs, and its dependents.
func Related(ctx context.Context, cache client.Reader, profile *configv1.ClusterProfile) []string {
	// The cache fails only as the hub stops.
	needs, _ := Needs(ctx, cache, profile)
	dependents, _ := ListProfiles(ctx, cache, client.MatchingFields{ByPrerequisite: ID(profile)})
	ids := slices.AppendSeq([]string{ID(profile)}, maps.Keys(needs))
	for _, dependent := range dependents {
		ids = append(ids, ID(dependent))
	}
	return ids
}

// Cycle names the shortest way in which a profile depends on itself, if there is one.
func Cycle(ctx context.Context, cache client.Reader, profile *configv1.ClusterProfile) *problem.Problem {
	through, err := Needs(ctx, cache, profile)
	if err != nil {
		return problem.From(err)
	}
	self := ID(profile)
	if through[self] == "" {
		return nil
	}
	path := []string{self}
	for id := through[self]; id != self; id = through[id] {
		path = append(path, id)
	}
	path = append(path, self)
	slices.Reverse(path)
	return problem.New(problem.Invalid, "spec.dependsOn forms a cycle: %s; remove one of these dependencies", strings.Join(path, " -> ")).
		At(problem.Place{Field: "spec.dependsOn"})
}
