package clustersummary

import (
	"slices"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/revision"
)

// firstVersionCheck keeps a hub that starts from asking every repository at once.
const firstVersionCheck = 10 * time.Minute

// versionCheck asks, beside the passes, for newer versions of a summary's charts.
type versionCheck struct {
	due   time.Time
	found atomic.Pointer[[]newerVersions]
}

type newerVersions struct {
	release       object.Key
	of            string
	latest, patch string
}

// checkVersions shows what the last check found, and starts the next if it is due. It gives the time of the one after.
func (r *reconciler) checkVersions(m *memory, name types.NamespacedName, wanted *revision.Revision) time.Time {
	check := &m.versions
	if found := check.found.Swap(nil); found != nil {
		for _, newer := range *found {
			if s := summaryOf(m.status.HelmReleaseSummaries, newer.release); s.ChartVersion == newer.of {
				s.LatestVersion, s.LatestPatchVersion, s.LastCheckedTime = newer.latest, newer.patch, new(metav1.Now())
			}
		}
	}
	// A stored release has no credentials, and a Flux source has one version.
	releases := slices.DeleteFunc(slices.Clone(wanted.Releases), func(r *revision.Release) bool {
		return r.Problem != nil || r.Absent || r.Archive != "" || r.Chart.Local != nil
	})
	switch {
	case r.VersionCheckInterval <= 0 || len(releases) == 0:
		check.due = time.Time{}
	case check.due.IsZero():
		check.due = time.Now().Add(min(r.VersionCheckInterval, firstVersionCheck))
	case !time.Now().Before(check.due):
		check.due = time.Now().Add(r.VersionCheckInterval)
		go func() {
			var found []newerVersions
			for _, release := range releases {
				// One that does not answer keeps its last result, with that one's time.
				if latest, patch, err := r.engine.NewerVersions(release, r.VersionCheckInterval/2); err == nil {
					found = append(found, newerVersions{release.Key(), release.Chart.Version, latest, patch})
				}
			}
			check.found.Store(&found)
			r.waker.Wake(name)
		}()
	}
	return check.due
}
