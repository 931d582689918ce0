package preview

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/deploy/helm"
	"github.com/edict/edict/internal/deploy/plan"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/preview/output"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/redact"
	"github.com/edict/edict/internal/revision"
)

// clusterRender is the offline render of one cluster.
type clusterRender struct {
	*offline
	cluster *libv1.SveltosCluster
	// platform and definitions grow with each profile's CRDs.
	platform    helm.Platform
	definitions definitions
	owners      map[object.ID]*configv1.ClusterProfile
}

// profileRender is what one profile gives that cluster.
type profileRender struct {
	profile *configv1.ClusterProfile
	desired *revision.Revision
	// charts holds the objects and hooks of each release that was rendered.
	charts   map[*revision.Release][]map[string]any
	matches  map[object.Key]revision.Matches
	problems problem.List
	out      output.Profile
}

func (r *offline) renderCluster(ctx context.Context, c *libv1.SveltosCluster, targets map[string]selection.Targets) output.Cluster {
	share := output.Cluster{Name: selection.ID(c), Profiles: []output.Profile{}}
	one := &clusterRender{
		offline: r, cluster: c, definitions: newDefinitions(), owners: map[object.ID]*configv1.ClusterProfile{},
		platform: helm.Platform{KubeVersion: c.Status.Version, APIVersions: slices.Clone(r.options.APIVersions)},
	}
	var parts []*profileRender
	for _, profile := range r.byDependency(ctx) {
		if choice, usable := targets[selection.ID(profile)]; usable && choice.Include(c) {
			parts = append(parts, one.renderProfile(ctx, profile))
		}
	}
	// An object waits for its CRD, whichever profile brings that, so all are rendered before any is checked.
	for _, p := range parts {
		problems, warnings := slices.Concat(p.problems, r.refusals(p.desired, one.definitions)), slices.Concat(driftPolicy(p.profile).Warnings, p.desired.Warnings, p.desired.Unmatched(p.matches))
		for want, bodies := range p.charts {
			refused, dropped := chartRefusals(p.desired, want, bodies, one.definitions[false])
			problems, warnings = append(problems, refused...), append(warnings, dropped...)
		}
		for _, cause := range problems {
			r.fail(r.locate(p.profile, share.Name, cause))
		}
		for _, warning := range warnings {
			r.warn(r.locate(p.profile, share.Name, warning))
		}
		share.Profiles = append(share.Profiles, p.out)
	}
	return share
}

func (r *clusterRender) renderProfile(ctx context.Context, profile *configv1.ClusterProfile) *profileRender {
	desired := r.renderer.Render(ctx, r.input(profile, selection.SpecOf(profile), r.cluster, r.read))
	items, duplicates := plan.Pair(desired.Objects, nil, func(*revision.Object) (bool, bool) { return false, false })
	p := &profileRender{
		profile: profile, desired: desired, charts: map[*revision.Release][]map[string]any{}, matches: map[object.Key]revision.Matches{},
		problems: slices.Concat(desired.ObjectProblems, desired.KustomizeProblems, desired.Problems(configv1.FeatureHelm), duplicates),
		out:      output.Profile{Name: object.ProfileTitle(selection.ID(profile))},
	}
	r.definitions.addSources(desired)
	for _, want := range desired.Releases {
		if want.Problem != nil {
			continue
		}
		place := problem.Place{Field: want.Field}
		r.claim(p, object.ID{Key: want.Key()}, want.Field, place)
		if err := r.renderRelease(ctx, p, want); err != nil {
			p.problems.Add(problem.New(problem.Failed, "%s: %s: %s", want.Field, want.Key(), desired.Redactor.Text(err.Error())).At(place))
		}
	}
	for _, item := range items {
		r.claim(p, item.ID, item.Want.Origin.String(), item.Want.Origin.Place())
		p.out.Objects = append(p.out.Objects, manifestOf(item.Want, desired.Redactor))
	}
	for _, probe := range desired.Probes {
		p.out.Probes = append(p.out.Probes, manifestOf(probe, desired.Redactor))
	}
	return p
}

func (r *clusterRender) claim(p *profileRender, id object.ID, origin string, place problem.Place) {
	spec := &p.profile.Spec
	if other := r.owners[id]; other == nil || spec.Tier < other.Spec.Tier {
		r.owners[id] = p.profile
	} else if other.Spec.Tier == spec.Tier && other.Spec.SyncMode != configv1.SyncModeDryRun && spec.SyncMode != configv1.SyncModeDryRun {
		p.problems.Add(conflict(id, origin, selection.ID(other)).At(place))
	}
}

func (r *clusterRender) renderRelease(ctx context.Context, p *profileRender, want *revision.Release) error {
	desired, into, platform, known := p.desired, &p.out, &r.platform, r.definitions[false]
	into.Releases = append(into.Releases, output.Release{Namespace: want.Namespace, Name: want.Name, Chart: want.Chart.ChartName, Version: want.Chart.Version, Uninstall: want.Absent})
	out := &into.Releases[len(into.Releases)-1]
	if out.Values = conceal(want.Values, want.Sensitive, desired.Redactor); want.Absent || r.options.SkipCharts {
		return nil
	}
	version, _, err := r.charts.Resolve(ctx, want.Chart)
	if err != nil {
		return err
	}
	// Clusters with the same inputs share one render.
	key := object.Digest(want.Key().String(), want.Inputs, desired.Edits.ExclusionsDigest, version, object.JSON(want.Options), object.JSON(platform), object.JSON(known.ClusterScoped()))
	install, err := r.installs.Get(ctx, key, time.Time{}, func() (firstInstall, int, error) {
		var matched revision.Matches
		edits := desired.Edits.In(want.Namespace, func(kind schema.GroupVersionKind) bool { return known.Namespaced(kind.GroupKind()) })
		install, err := r.charts.RenderOffline(ctx, helm.Release{
			Namespace: want.Namespace, Name: want.Name, Source: want.Chart, Version: version, Values: want.Values, Options: want.Options,
			Sensitive: want.Sensitive, Patched: desired.Edits.HasPatches(),
			PostRender: func(body map[string]any, _ bool) (map[string]any, error) {
				patched, err := edits.Patch(body)
				matched = matched.With(patched.Matches)
				if err == nil && patched.Body != nil {
					_, err = revision.ProbeOf(patched.Body)
				}
				return patched.Body, err
			},
		}, *platform)
		return firstInstall{install, matched}, len(object.JSON(install)), err
	})
	if err == nil {
		p.matches[want.Key()], p.charts[want] = install.matches, slices.Concat(install.Objects, install.Hooks)
	}
	for _, body := range install.Objects {
		known.Add(body)
	}
	manifests := func(bodies []map[string]any) (all []output.Manifest) {
		for _, body := range bodies {
			sensitive := want.Sensitive || object.KeyOf(body).GroupKind == object.SecretKind
			m := output.Manifest{Redacted: sensitive, Object: concealObject(body, sensitive, desired.Redactor)}
			if m.Expect, _ = revision.ProbeOf(body); m.Expect == "" {
				all = append(all, m)
			} else {
				m.Source = want.Key().String()
				into.Probes = append(into.Probes, m)
			}
		}
		return all
	}
	out.Version, out.Objects, out.Hooks = version, manifests(install.Objects), manifests(install.Hooks)
	platform.APIVersions = slices.Sorted(slices.Values(slices.Concat(platform.APIVersions, install.APIVersions)))
	return err
}

func manifestOf(o *revision.Object, redactor *redact.Redactor) output.Manifest {
	return output.Manifest{Source: o.Origin.String(), Local: o.Local, Redacted: o.Sensitive, Expect: o.Probe, Object: concealObject(o.Body(), o.Sensitive, redactor)}
}
