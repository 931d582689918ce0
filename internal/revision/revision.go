// Package revision is the value that joins rendering to deploying: all that one profile wants on one cluster.
package revision

import (
	"slices"
	"strconv"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/deploy/helm"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/redact"
	"github.com/edict/edict/internal/tenant"
)

// Revision is what one cluster should hold for one profile. It never changes once it is rendered. It is
// complete, or it names the parts that are unknown. The zero value wants nothing.
type Revision struct {
	// Objects come from policyRefs and kustomizationRefs, in the order of their deployment.
	Objects []*Object
	// ObjectProblems and KustomizeProblems, if any, mean that Objects is incomplete.
	ObjectProblems, KustomizeProblems problem.List
	// Probes are submitted as dry runs, and never stored.
	Probes []*Object
	// Sources are the versioned sources that were read.
	Sources []configv1.SourceRevision
	// References holds what Object.Reference may be, also for an entry that gave nothing.
	References []string
	// Inputs is a digest of the versions of all sources that were read.
	Inputs string
	// SharedInputs is the same for the sources that the profile names outright, and so all its clusters read.
	SharedInputs string
	// Releases has an entry for each of helmCharts, in order.
	Releases []*Release
	Warnings problem.List
	// Doubts say why the content may lack something that was meant; nothing is deleted meanwhile. Each is among the Warnings too.
	Doubts problem.List
	// Redactor knows every value that was read from a Secret.
	Redactor *redact.Redactor
	// Edits are the patches and drift exclusions, for the objects of charts.
	Edits Edits
	// Matches are those of Objects and Probes, and of the manifests that a patch deleted.
	Matches Matches

	// Tenant is that of its profile. It is not stored.
	Tenant tenant.Tenant

	// hashes are set if it stands for other content: some policies are held back from it, or it is a Part.
	hashes map[configv1.FeatureID]string
}

// Unreadable is a Revision of which nothing is known.
func Unreadable(why *problem.Problem) *Revision { return &Revision{ObjectProblems: problem.List{why}} }

// Hash is a digest of a feature's content, as it was rendered.
func (r *Revision) Hash(feature configv1.FeatureID) string {
	if r.hashes != nil {
		return r.hashes[feature]
	}
	var digests []string
	if feature == configv1.FeatureHelm {
		for _, release := range r.Releases {
			digests = append(digests, release.Key().String(), release.Chart.Version, release.Inputs)
		}
	} else {
		for _, o := range r.Objects {
			if o.Feature() == feature {
				digests = append(digests, o.Digest)
			}
		}
	}
	return object.Digest(digests...)
}

// Digest is of all content, with its probes.
func (r *Revision) Digest() string {
	digests := []string{r.Edits.ExclusionsDigest}
	for _, o := range slices.Concat(r.Objects, r.Probes) {
		digests = append(digests, o.Digest, strconv.FormatBool(o.Local))
	}
	for _, release := range r.Releases {
		digests = append(digests, release.Key().String(), release.Digest)
	}
	return object.Digest(digests...)
}

// RolloutDigest changes exactly when a deploy would change something. It is stored, and empty while some content is unknown.
func (r *Revision) RolloutDigest() string {
	if len(r.Unknown()) > 0 {
		return ""
	}
	var digests []string
	for _, feature := range configv1.Features() {
		digests = append(digests, r.Hash(feature))
	}
	for _, release := range r.Releases {
		if !release.Absent {
			digests = append(digests, release.Version)
		}
	}
	return object.Digest(digests...)
}

// Unknown joins the problems of all features.
func (r *Revision) Unknown() problem.List {
	return slices.Concat(r.ObjectProblems, r.KustomizeProblems, r.Problems(configv1.FeatureHelm))
}

// Release finds the release with that digest, or gives nil.
func (r *Revision) Release(key object.Key, digest string) *Release {
	for _, release := range r.Releases {
		if release.Key() == key && release.Digest == digest && digest != "" {
			return release
		}
	}
	return nil
}

// Problems are what keeps a feature's content from being wholly known.
func (r *Revision) Problems(feature configv1.FeatureID) (problems problem.List) {
	switch feature {
	case configv1.FeatureResources:
		return r.ObjectProblems
	case configv1.FeatureKustomize:
		return r.KustomizeProblems
	}
	for _, release := range r.Releases {
		problems.Add(release.Problem)
	}
	return problems
}

// Release is one entry of helmCharts.
type Release struct {
	Namespace, Name string
	// Field is its entry in the spec, such as spec.helmCharts[0].
	Field string
	// Problem, if set, means that the other fields are incomplete.
	Problem *problem.Problem
	// Absent asks for the release to be uninstalled.
	Absent         bool
	RepositoryName string
	Chart          helm.Source
	Values         map[string]any
	Options        configv1.HelmOptions
	// Inputs is a digest of all that shapes the release, but for the chart's version.
	Inputs string
	// Version is the chart's, once a range has been resolved. Digest is of Inputs with that version.
	Version, Digest string
	// Generated is as for an Object, of Values.
	Generated bool
	// IsRange says that Version may change by itself.
	IsRange bool
	// Archive names the stored chart of a release that was read from the store.
	Archive   string
	Sensitive bool
	// Secret is as for an Object, of Values.
	Secret []object.Pointer
}

// Key is the release's identity.
func (r *Release) Key() object.Key { return object.ReleaseKey(r.Namespace, r.Name) }

// MaxProbes bounds the requests of one round, and a ClusterSummary's status.
const MaxProbes = 100
