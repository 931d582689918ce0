package helm

import (
	"cmp"
	"context"
	"path"
	"reflect"
	"slices"

	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/release"
	helmtime "helm.sh/helm/v3/pkg/time"
	corev1 "k8s.io/api/core/v1"

	edictobject "github.com/edict/edict/internal/kube/object"
)

// plan is a revision that is rendered and checked, with nothing written yet.
type plan struct {
	previous *previous
	// install says that the install hooks are still owed. As with the helm command, a first revision that failed is upgraded.
	install bool
	release *release.Release
	record  []byte
	objects []*object
	// crds are those of the crds directory that are to be written.
	crds    []*target
	targets []*target
	// obsolete objects were in earlier revisions and are not in this one.
	obsolete []*leftover
	// undone are those of them that a rollback deletes.
	undone []*leftover
	// unlocated objects are of kinds that the cluster lacks, and unserved is the error for the first.
	unlocated []*object
	unserved  error
	options   applyOptions
}

func (s *session) plan(ctx context.Context, r *Release, before *previous) (*plan, error) {
	if s.history.newest().status() == release.StatusUninstalled && !unsetOrTrue(r.Options.InstallOptions.Replace) {
		return nil, permanentf("release %s was uninstalled with its history kept: set options.installOptions.replace to reuse the name", r.Name)
	}
	p := &plan{previous: before, install: s.history.lastGood() == nil && (!before.failedFirst || s.startsOver(r))}
	p.options = applyOptions{force: r.Options.UpgradeOptions.Force, takeOwnership: r.Options.UpgradeOptions.TakeOwnership, settled: before.settled}
	if s.history.lastGood() == nil {
		p.options = applyOptions{takeOwnership: r.Options.InstallOptions.TakeOwnership || !p.install && p.options.takeOwnership}
	}
	if err := s.discover(ctx); err != nil {
		return nil, err
	} else if err := s.readVersion(ctx); err != nil {
		return nil, err
	}
	crds, err := s.renderRelease(ctx, r, p)
	if err != nil {
		return nil, err
	}
	if p.record, err = s.encode(ctx, p.release); err != nil {
		return nil, err
	}
	if !fits(p.record) {
		return nil, permanentf("the release record would take %d bytes, and a Secret holds 1 MiB (%d bytes, of which %d are kept free): turn parts of the chart off, or install its CRDs separately",
			len(p.record), corev1.MaxSecretSize, recordHeadroom)
	}
	if err := s.match(p, before.objects); err != nil {
		return nil, err
	}
	if err := s.planCRDs(ctx, p, crds, r.Options.UpgradeOptions.UpgradeCRDs); err != nil {
		return nil, err
	}
	return p, s.findForeign(ctx, p)
}

// startsOver is for a release that has never succeeded, so that each of its revisions is a failure.
func (s *session) startsOver(r *Release) bool {
	limit := r.Options.InstallOptions.RecoverAfterConsecutiveFailures
	return limit != nil && *limit > 0 && s.history.newest().revision%int(*limit) == 0
}

// renderRelease sets p.release and p.objects, and gives the contents of the crds directory if this action applies it.
func (s *session) renderRelease(ctx context.Context, r *Release, p *plan) (crds []*object, err error) {
	loaded, err := s.charts.load(ctx, r)
	if err != nil {
		return nil, err
	}
	values, err := valuesFor(r, loaded, p.previous.good)
	if err != nil {
		return nil, err
	}
	// Nothing tells where the values came from that are reused from someone else's revision.
	if p.previous.good != nil && !s.history.lastGood().madeByHub() && edictobject.JSON(values) != edictobject.JSON(MergeValues(nil, r.Values)) {
		s.sensitive = true
	}
	if err := chartutil.ProcessDependenciesWithMerge(loaded, values); err != nil {
		return nil, permanentf("the dependencies of chart %s: %w", loaded.Name(), err)
	}
	if !r.Options.SkipCRDs && (s.history.lastGood() == nil || r.Options.UpgradeOptions.UpgradeCRDs) {
		if err := s.charts.gate.run(ctx, func() error { crds, err = s.charts.crdsOf(ctx, r, loaded); return err }); err != nil {
			return nil, err
		}
		s.kinds.expect(crds) // templates see them in .Capabilities, as they would after Helm had installed them
	}
	revision := s.history.newest().revision + 1
	files, err := s.render(ctx, r, loaded, values, chartutil.ReleaseOptions{
		Name: r.Name, Namespace: r.Namespace, Revision: revision, IsInstall: p.install, IsUpgrade: !p.install,
	})
	if err != nil {
		return nil, err
	}
	var out *rendered
	if err := s.charts.gate.run(ctx, func() error {
		out, err = s.assemble(ctx, r, loaded.Name(), files, r.Options.UpgradeOptions.SubNotes && !p.install)
		return err
	}); err != nil {
		return nil, err
	}
	s.kinds.expect(slices.Concat(out.objects, out.hookObjects))

	now := helmtime.Now()
	info := &release.Info{FirstDeployed: now, LastDeployed: now, Notes: out.notes, Status: release.StatusPendingInstall, Description: "Initial install underway"}
	if !p.install {
		info.Status, info.Description = release.StatusPendingUpgrade, "Preparing upgrade"
	}
	if p.previous.good != nil {
		info.FirstDeployed = p.previous.good.Info.FirstDeployed
	}
	if r.Options.Description != "" {
		info.Description = r.Options.Description // from the start, so that it counts towards the size
	}
	p.objects = out.objects
	p.release = &release.Release{
		Name: r.Name, Namespace: r.Namespace, Version: revision, Info: info, Labels: r.labels(revision),
		Chart: loaded, Config: values, Manifest: out.manifest, Hooks: out.hooks,
	}
	if r.Options.RunTests && len(hooksFor(p.release, release.HookTest)) > 0 {
		p.release.Labels[untestedLabel] = "true"
	}
	return crds, nil
}

// match pairs p.objects with those of earlier revisions.
func (s *session) match(p *plan, former []*formerObject) error {
	leftovers, err := s.locateFormer(former)
	if err != nil {
		return err
	}
	old := map[identity]*leftover{}
	for _, o := range leftovers {
		old[o.at.identity] = o
	}
	wanted := map[identity]bool{}
	for _, o := range p.objects {
		at, err := s.locate(o)
		if err != nil {
			p.unlocated, p.unserved = append(p.unlocated, o), cmp.Or(p.unserved, err)
			continue
		}
		wanted[at.identity] = true
		p.targets = append(p.targets, &target{object: o, at: at, old: old[at.identity]})
	}
	p.obsolete = slices.DeleteFunc(leftovers, func(o *leftover) bool { return wanted[o.at.identity] })
	return nil
}

func (s *session) planCRDs(ctx context.Context, p *plan, crds []*object, upgrade bool) error {
	for _, o := range crds {
		at, err := s.locate(o)
		if err != nil {
			return err
		}
		p.crds = append(p.crds, &target{object: o, at: at})
	}
	err := each(p.crds, func(t *target) error { return s.probe(ctx, t) })
	p.crds = slices.DeleteFunc(p.crds, func(t *target) bool { return !t.absent && !upgrade })
	return err
}

// probe counts an object that is being deleted as absent: deploy waits until it is.
func (s *session) probe(ctx context.Context, t *target) (err error) {
	t.live, err = s.metadataOf(ctx, t.at)
	t.absent = t.live == nil || t.live.DeletionTimestamp != nil
	return err
}

// findForeign finds the objects that are new to the release and belong to someone else.
func (s *session) findForeign(ctx context.Context, p *plan) error {
	return each(p.targets, func(t *target) error {
		if t.old != nil && t.old.applied {
			return nil
		}
		err := s.probe(ctx, t)
		t.foreign = err == nil && !t.absent && !p.options.takeOwnership && !s.owns(t.live)
		return err
	})
}

// adoptable reports whether a release that someone else made is already what r asks for.
func (s *session) adoptable(r *Release, before *previous) (bool, error) {
	newest, stored := s.history.newest(), before.good
	if _, marked := newest.Labels[ownerLabel]; marked || newest.Labels[digestLabel] != "" || !before.settled || r.Patched || stored == nil {
		return false, nil
	}
	if !sameChart(r, stored) {
		return false, nil
	}
	// A copy, since reuseValues changes the chart's defaults.
	values, err := valuesFor(r, new(*stored.Chart), stored)
	if err != nil {
		return false, err
	}
	// Equal, not a subset: a value that the profile lacks would otherwise stay in effect, unseen, until the next upgrade.
	wanted, err := chartutil.CoalesceValues(stored.Chart, values)
	effective, other := chartutil.CoalesceValues(stored.Chart, stored.Config)
	return err == nil && other == nil && reflect.DeepEqual(wanted, effective), nil
}

func sameChart(r *Release, stored *release.Release) bool {
	// A record does not say whether its chart had the digest that is pinned.
	return stored.Chart.Name() == path.Base(r.Source.ChartName) && sameVersion(stored.Chart.Metadata.Version, r.Version)
}
