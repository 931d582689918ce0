package helm

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"net/url"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/edict/edict/internal/cache"
	"github.com/edict/edict/internal/download"
	"github.com/edict/edict/internal/download/signature"
	"github.com/edict/edict/internal/worker"
)

// Charts holds what every cluster shares: downloads, parsed documents and the locks on releases.
type Charts struct {
	listings  *cache.Loader[chartID, listing]
	archives  *cache.Loader[chartID, []*loader.BufferedFile]
	schemas   *cache.Loader[string, []byte]
	documents *cache.Loader[[sha256.Size]byte, *object]
	// throttled has the hosts that have asked for a pause.
	throttled *cache.Cache[string, download.Throttled]
	cosign    *signature.Cosign
	gate      gate
	locks     worker.Locks[releaseID]
	workers   *worker.Pool[renderOrder, renderResult]
	// answerTimeout bounds the wait for a repository's first byte.
	answerTimeout time.Duration
}

type chartID struct {
	repo          repository
	name, version string
	proof         Proof
}

// NewCharts makes the one Charts of a process.
func NewCharts() *Charts {
	silenceSDK()
	return &Charts{
		listings:      cache.NewLoader[chartID, listing](16<<20, 5*time.Minute),
		archives:      cache.NewLoader[chartID, []*loader.BufferedFile](48<<20, 24*time.Hour),
		schemas:       cache.NewLoader[string, []byte](8<<20, time.Hour),
		documents:     cache.NewLoader[[sha256.Size]byte, *object](16<<20, time.Hour),
		throttled:     cache.New[string, download.Throttled](64 << 10),
		cosign:        signature.NewCosign(),
		gate:          make(gate, min(max(runtime.GOMAXPROCS(0), 2), 4)),
		workers:       worker.NewPool(renderJob(), renderWorkers, worker.Limits{Time: renderTime, Memory: renderMemory}),
		answerTimeout: download.AnswerTimeout,
	}
}

// Resolve gives the version to use, without a leading "v". An exact version costs no request.
func (c *Charts) Resolve(ctx context.Context, source Source) (version string, isRange bool, err error) {
	if source.Local != nil {
		return source.Local.Version, false, nil
	}
	repo, err := source.repository()
	if err != nil {
		return "", false, err
	}
	return c.resolve(ctx, chartID{repo: repo, name: source.ChartName, version: strings.TrimSpace(source.Version)})
}

func (c *Charts) resolve(ctx context.Context, id chartID) (version string, isRange bool, err error) {
	if version, exact := exactVersion(id.version); exact {
		return version, false, nil
	}
	entry, err := c.find(ctx, id)
	version, _ = exactVersion(entry.Version)
	return version, true, err
}

// Newer gives the newest version, and the newest of the same minor one. Each is empty unless it is newer, and pre-releases do not count.
func (c *Charts) Newer(ctx context.Context, source Source, version string, age time.Duration) (latest, patch string, _ error) {
	repo, err := source.repository()
	if err != nil {
		return "", "", err
	}
	versions, err := c.versions(ctx, chartID{repo: repo, name: source.ChartName}, time.Now().Add(-age))
	newest := func(wanted string) string {
		if entry, found := pickVersion(versions, wanted); found && isOlder(version, entry.Version) {
			return entry.Version
		}
		return ""
	}
	release, _, _ := strings.Cut(version, "-")
	return newest("*"), newest("~" + release), err
}

// versions reads an index or a list of tags, unless one is cached that is new enough.
func (c *Charts) versions(ctx context.Context, id chartID, notBefore time.Time) ([]published, error) {
	key := chartID{repo: id.repo}
	if id.repo.isOCI() {
		key.name = id.name
	}
	load := func() (charts listing, size int, err error) {
		if id.repo.isOCI() {
			charts, err = c.readTags(id.repo, id.name)
		} else {
			charts, err = c.readIndex(id.repo)
		}
		return charts, charts.size(), err
	}
	charts, err := c.listings.Get(ctx, key, notBefore, load)
	return charts[id.name], err
}

// find looks in the cached index or tag list, and on a miss in a fresh one.
func (c *Charts) find(ctx context.Context, id chartID) (_ published, err error) {
	var versions []published
	for _, notBefore := range []time.Time{{}, time.Now()} {
		if versions, err = c.versions(ctx, id, notBefore); err != nil {
			return published{}, err
		}
		if entry, found := pickVersion(versions, id.version); found {
			return entry, nil
		}
	}
	if _, err := semver.NewConstraint(cmp.Or(id.version, "*")); err != nil {
		return published{}, permanentf("chartVersion %q is neither a version nor a range", id.version)
	}
	if len(versions) == 0 {
		return published{}, fmt.Errorf("%s has no chart %q: check chartName", download.Display(&id.repo.url), id.name)
	}
	return published{}, fmt.Errorf("%s has no version %q of chart %q: check chartVersion", download.Display(&id.repo.url), id.version, id.name)
}

// load gives a chart of the caller's own, because rendering changes it.
func (c *Charts) load(ctx context.Context, r *Release) (*chart.Chart, error) {
	source := r.Source
	source.PassCredentialsAll = source.PassCredentialsAll || r.Options.PassCredentialsAll
	repo, err := source.repository()
	if err != nil {
		return nil, err
	}
	id := chartID{repo, source.ChartName, r.Version, source.Proof}
	if repo.isOCI() && sameVersion(source.Version, r.Version) {
		id.version = source.Version // v1.0.0 and 1.0.0 may be two tags
	}
	var loaded *chart.Chart
	if source.Local != nil {
		loaded, err = loadFiles(source.Local.files)
	} else {
		loaded, err = c.open(ctx, id)
	}
	if err != nil {
		return nil, err
	}
	if kind := loaded.Metadata.Type; kind != "" && kind != "application" {
		return nil, permanentf("chart %s is a %s chart, which cannot be installed", loaded.Name(), kind)
	}
	for _, dependency := range lacking(loaded) {
		if !source.DependencyUpdate && !r.Options.DependencyUpdate {
			return nil, permanentf("the archive of chart %s lacks its dependency %s: set options.dependencyUpdate", loaded.Name(), dependency.Name)
		}
		sub, err := c.openDependency(ctx, id, loaded.Lock, dependency)
		if err != nil {
			return nil, fmt.Errorf("dependency %s: %w", dependency.Name, err)
		}
		// One chart may be listed under several aliases, in one version or in several.
		if !slices.ContainsFunc(loaded.Dependencies(), func(other *chart.Chart) bool { return folderOf(other) == folderOf(sub) }) {
			loaded.AddDependency(sub)
		}
	}
	return loaded, nil
}

// lacking gives the dependencies of which a chart holds no version.
func lacking(c *chart.Chart) []*chart.Dependency {
	return slices.DeleteFunc(slices.Clone(c.Metadata.Dependencies), func(d *chart.Dependency) bool { return hasDependency(c, d.Name) })
}

func folderOf(sub *chart.Chart) string { return sub.Name() + "-" + sub.Metadata.Version }

// openDependency asks for the same proof as its parent has given, whose signature covers no more than the dependency's name.
func (c *Charts) openDependency(ctx context.Context, parent chartID, lock *chart.Lock, dependency *chart.Dependency) (*chart.Chart, error) {
	address, err := url.Parse(dependency.Repository)
	if err != nil || !isRemote(address) {
		return nil, permanentf("its repository is not an https, http or oci URL: package the chart with its dependencies")
	}
	id := chartID{parent.repo.refer(address), dependency.Name, dependency.Version, parent.proof}
	if id.proof.Signer != (signature.Signer{}) && !id.repo.isOCI() {
		return nil, permanentf("signatureVerification: only a chart in an oci:// repository has a cosign signature: package the chart with its dependencies")
	}
	if lock != nil {
		for _, locked := range lock.Dependencies {
			if locked != nil && locked.Name == dependency.Name && chartutil.IsCompatibleRange(cmp.Or(dependency.Version, "*"), locked.Version) {
				id.version = locked.Version
			}
		}
	}
	if id.version, _, err = c.resolve(ctx, id); err != nil {
		return nil, err
	}
	return c.open(ctx, id)
}

func (c *Charts) open(ctx context.Context, id chartID) (*chart.Chart, error) {
	shared, err := c.archives.Get(ctx, id, time.Time{}, func() ([]*loader.BufferedFile, int, error) { return c.unpack(id) })
	if err != nil {
		return nil, err
	}
	loaded, err := loadFiles(shared)
	if err != nil {
		return nil, permanentf("chart %s %s: %w", id.name, id.version, err)
	}
	return loaded, nil
}

func (c *Charts) unpack(id chartID) (files []*loader.BufferedFile, size int, err error) {
	archive, err := c.fetch(id)
	if err != nil {
		return nil, 0, err
	}
	// A proxy's error page also ends here, so this is worth another try.
	if files, err = loader.LoadArchiveFiles(bytes.NewReader(archive)); err != nil {
		return nil, 0, fmt.Errorf("unpack chart %s %s: %w", id.name, id.version, err)
	}
	if err := vet(files); err != nil {
		return nil, 0, fmt.Errorf("chart %s %s: %w", id.name, id.version, err)
	}
	for _, file := range files {
		size += len(file.Name) + len(file.Data)
	}
	return files, size, nil
}

func (c *Charts) fetch(id chartID) ([]byte, error) {
	if id.repo.isOCI() {
		other, hadPrefix := strings.CutPrefix(id.version, "v")
		if !hadPrefix {
			other = "v" + id.version
		}
		return c.pull(id, id.version, other)
	}
	entry, err := c.find(context.Background(), id)
	if err != nil {
		return nil, err
	}
	archive, err := c.getArchive(id, entry)
	if err != nil {
		return nil, fmt.Errorf("chart %s %s: %w", id.name, id.version, err)
	}
	return archive, nil
}
