package clustersummary

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"slices"
	"strings"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/deploy"
	"github.com/edict/edict/internal/deploy/plan"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/revision"
)

// showReleases follows the features.
func (e editor) showReleases(wanted *revision.Revision, result deploy.Result, problems problem.List) {
	var (
		earlier = e.HelmReleaseSummaries
		lines   []string
	)
	e.HelmReleaseSummaries, problems = nil, slices.Clone(problems)
	for _, release := range wanted.Releases {
		if release.Name == "" {
			continue
		}
		s := configv1.HelmReleaseSummary{
			ReleaseName: release.Name, ReleaseNamespace: release.Namespace, Status: configv1.ReleaseManaging,
			ChartName: release.Chart.ChartName, ChartVersion: release.Chart.Version, RepositoryName: release.RepositoryName,
		}
		if address, err := url.Parse(release.Chart.RepositoryURL); err == nil {
			address.User, address.RawQuery = nil, ""
			s.RepoURL = wanted.Redactor.Text(address.String())
		}
		if p := result.ReleaseProblems[release.Key()]; p != nil && p.Kind == problem.Conflict {
			s.Status, s.ConflictMessage = configv1.ReleaseConflict, p.Message
		} else if p != nil && !p.Kind.Waits() && p.Kind != problem.Held {
			s.FailureMessage = problem.Line(p.Message, 1500)
			// Other programs search these lines for the release.
			lines = append(lines, fmt.Sprintf("chart=%s, releaseNamespace=%s, releaseName=%s: %s", s.ChartName, s.ReleaseNamespace, s.ReleaseName, s.FailureMessage))
			problems = slices.DeleteFunc(problems, func(other *problem.Problem) bool { return other.Message == p.Message })
		}
		e.noteDeployed(&s, summaryOf(earlier, release.Key()), release, wanted.Edits)
		e.HelmReleaseSummaries = append(e.HelmReleaseSummaries, s)
	}
	if lines != nil {
		e.feature(configv1.FeatureHelm).FailureMessage = strings.TrimSpace(strings.Join(append(lines, problems.Message()), "\n"))
	}
}

// summaryOf gives an empty one for a release that the list lacks.
func summaryOf(list []configv1.HelmReleaseSummary, release object.Key) *configv1.HelmReleaseSummary {
	for i := range list {
		if object.ReleaseKey(list[i].ReleaseNamespace, list[i].ReleaseName) == release {
			return &list[i]
		}
	}
	return &configv1.HelmReleaseSummary{}
}

// keepNewer keeps the newer versions for as long as the chart stays.
func keepNewer(s, earlier *configv1.HelmReleaseSummary) {
	if s.ChartName == earlier.ChartName && s.ChartVersion == earlier.ChartVersion && s.RepoURL == earlier.RepoURL {
		s.LatestVersion, s.LatestPatchVersion, s.LastCheckedTime = earlier.LatestVersion, earlier.LatestPatchVersion, earlier.LastCheckedTime
	}
}

// noteDeployed keeps the hashes through a later failure.
func (e editor) noteDeployed(s, earlier *configv1.HelmReleaseSummary, release *revision.Release, edits revision.Edits) {
	keepNewer(s, earlier)
	for i := range e.Inventory.Releases {
		entry := &e.Inventory.Releases[i]
		if plan.KeyOf(entry) != release.Key() || entry.Digest == "" || release.Absent {
			continue
		}
		// A plain digest of the values would let a short password be guessed. This one is in the inventory already.
		sum := sha256.Sum256([]byte(entry.Digest))
		if s.ValuesHash = sum[:]; entry.Digest != release.Digest {
			s.PatchesHash = earlier.PatchesHash
		} else if len(edits.Patches) > 0 {
			s.PatchesHash = []byte(object.Digest(entry.Digest, edits.Stable))
		}
	}
}
