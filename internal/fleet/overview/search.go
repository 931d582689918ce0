package overview

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/kube/object"
)

// IsSelector tells a label selector from words.
func IsSelector(text string) bool { return strings.ContainsAny(text, "=!(") }

func wordsOf(text string) []string {
	return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

// Filter reads what a person has typed to pick clusters: a label selector, or words with commas or spaces between.
// A word is a cluster's name if one has it, else a label's key if one has it, and else a part of names.
func Filter(snapshot Snapshot, text string) (scope Scope, _ error) {
	if IsSelector(text) {
		selector, err := labels.Parse(text)
		if err == nil {
			scope.Clusters = func(_ string, set labels.Set) bool { return selector.Matches(set) }
		}
		return scope, err
	}
	var tests []func(string, labels.Set) bool
	for _, word := range wordsOf(text) {
		readings := []func(string, labels.Set) bool{
			func(id string, _ labels.Set) bool { return id == word || strings.HasSuffix(id, "/"+word) },
			func(_ string, set labels.Set) bool { return set.Has(word) },
			func(id string, _ labels.Set) bool {
				return strings.HasPrefix(id, strings.TrimSuffix(word, "/")+"/") || strings.Contains(object.ProfileName(id).Name, word)
			},
		}
		i := slices.IndexFunc(readings, func(test func(string, labels.Set) bool) bool {
			return slices.ContainsFunc(snapshot.Objects, func(o client.Object) bool {
				_, isCluster := o.(*libv1.SveltosCluster)
				return isCluster && test(client.ObjectKeyFromObject(o).String(), o.GetLabels())
			})
		})
		tests = append(tests, readings[max(i, 0)])
	}
	if len(tests) > 0 {
		scope.Clusters = func(id string, set labels.Set) bool {
			return slices.ContainsFunc(tests, func(test func(string, labels.Set) bool) bool { return test(id, set) })
		}
	}
	return scope, nil
}

// Matches is what a search has found, beside clusters.
type Matches struct {
	Profiles []*Profile
	Policies []*Policy
	Objects  []*FoundObject
}

// FoundObject is an object of a profile.
type FoundObject struct {
	// Name has the kind too.
	Name, Profile string
	// Clusters are the IDs of those that have it.
	Clusters []string
	// Drifts counts its records, and Drifted those that stand.
	Drifts, Drifted int
}

// Search finds what has all the words of any of the parts between commas in its name.
func (f *Fleet) Search(text string) (found Matches) {
	var parts [][]string
	for part := range strings.SplitSeq(text, ",") {
		if words := wordsOf(part); len(words) > 0 {
			parts = append(parts, words)
		}
	}
	matches := func(name string) bool {
		name = strings.ToLower(name)
		return slices.ContainsFunc(parts, func(words []string) bool {
			return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(name, word) })
		})
	}
	found.Profiles = slices.DeleteFunc(slices.Clone(f.Profiles), func(p *Profile) bool { return !matches(p.ID) })
	found.Policies = slices.DeleteFunc(f.AllPolicies(), func(p *Policy) bool { return !matches(p.Name) })
	objects := map[[2]string]*FoundObject{}
	note := func(name, profile, cluster string) *FoundObject {
		o := cmp.Or(objects[[2]string{name, profile}], &FoundObject{Name: name, Profile: profile})
		if objects[[2]string{name, profile}] = o; !slices.Contains(o.Clusters, cluster) {
			o.Clusters = append(o.Clusters, cluster)
		}
		return o
	}
	for _, p := range f.Placements() {
		for _, key := range p.Objects() {
			if name := (edictv1.ObjectName{Kind: key.Kind, Namespace: key.Namespace, Name: key.Name}).String(); matches(name) {
				note(name, p.ID, p.Cluster.ID)
			}
		}
		for _, r := range p.Status.HelmReleaseSummaries {
			if name := "Helm release " + r.ReleaseNamespace + "/" + r.ReleaseName; matches(name) {
				note(name, p.ID, p.Cluster.ID)
			}
		}
	}
	for _, d := range f.Drifts() {
		if matches(d.Object()) {
			o := note(d.Object(), d.Spec.Profile, d.ClusterID)
			o.Drifts, o.Drifted = o.Drifts+1, o.Drifted+one(d.Open())
		}
	}
	found.Objects = slices.SortedFunc(maps.Values(objects), func(a, b *FoundObject) int {
		return cmp.Or(b.Drifted-a.Drifted, Natural(a.Name, b.Name), Natural(a.Profile, b.Profile))
	})
	return found
}
