package helm

import (
	"maps"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/release"
	"k8s.io/apimachinery/pkg/util/validation"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictobject "github.com/edict/edict/internal/kube/object"
)

const (
	defaultTimeout    = 5 * time.Minute
	defaultMaxHistory = 2
)

// Release is a release as it should be.
type Release struct {
	Namespace, Name string
	Source          Source
	// Version comes from Charts.Resolve.
	Version string
	// Values is never changed.
	Values  map[string]any
	Options configv1.HelmOptions
	// Sensitive says that the values or the patches may hold a Secret's values.
	Sensitive bool
	// Patched says that PostRender applies patches, which rules out adoption without an upgrade.
	Patched bool
	// OnlyMetadata says that PostRender neither reads nor changes a spec.
	OnlyMetadata bool
	// PostRender gets each rendered object, hooks and the crds directory included.
	// It may change the object in place. A nil result drops it.
	PostRender func(object map[string]any, hook bool) (map[string]any, error)
	Mark       Mark
}

// Mark is stored as labels on the release record. Digest stands for every input of the release.
type Mark struct{ Owner, Digest, Registration string }

// State describes a release's newest revision.
type State struct {
	// Revision is 0 when there is no record.
	Revision int
	Status   string
	// Digest is empty for a revision that someone else or a rollback made, and until its tests have passed.
	Owner, Digest string
	Modified      time.Time
}

// Deployed reports whether the newest revision succeeded.
func (s State) Deployed() bool { return s.Status == string(release.StatusDeployed) }

// Absent reports whether the release has no record or was uninstalled.
func (s State) Absent() bool {
	return s.Revision == 0 || s.Status == string(release.StatusUninstalled)
}

// Outcome is what an action did. It is filled in on failure too.
type Outcome struct {
	Revision int
	// Changed says that a revision was made or the release removed. New labels on the record do not count.
	Changed bool
	// Warnings are sorted.
	Warnings []string
	// ObjectWarnings has what the API server said of each of the release's objects that was written, if only nothing.
	ObjectWarnings map[edictobject.Key][]string
}

func (r *Release) timeout() time.Duration {
	if t := r.Options.Timeout; t != nil && t.Duration > 0 {
		return t.Duration
	}
	return defaultTimeout
}

func (r *Release) maxHistory() int {
	if n := r.Options.UpgradeOptions.MaxHistory; n != nil {
		return int(*n)
	}
	return defaultMaxHistory
}

func unsetOrTrue(option *bool) bool { return option == nil || *option }

func (r *Release) validate() error {
	if err := validateName(r.Namespace, r.Name); err != nil {
		return err
	}
	if r.maxHistory() < 0 {
		return permanentf("options.upgradeOptions.maxHistory is %d: use 0 to keep every revision", r.maxHistory())
	}
	if !slices.Contains([]string{"", "combined", "separate", "nohooks"}, r.Options.PostRenderStrategy) {
		return permanentf("options.postRenderStrategy is %q: use combined, separate or nohooks", r.Options.PostRenderStrategy)
	}
	for _, key := range slices.Sorted(maps.Keys(r.Options.Labels)) {
		if isReservedLabel(key) {
			return permanentf("options.labels: %q is reserved on a release record: choose another key", key)
		}
		problems := append(validation.IsQualifiedName(key), validation.IsValidLabelValue(r.Options.Labels[key])...)
		if len(problems) > 0 {
			return permanentf("options.labels: %q: %s", key, strings.Join(problems, "; "))
		}
	}
	return nil
}

func validateName(namespace, name string) error {
	if err := chartutil.ValidateReleaseName(name); err != nil {
		return permanentf("releaseName %q: use at most 53 lower-case letters, digits, '-' and '.'", name)
	}
	if problems := validation.IsDNS1123Label(namespace); len(problems) > 0 {
		return permanentf("releaseNamespace %q: %s", namespace, strings.Join(problems, "; "))
	}
	return nil
}
