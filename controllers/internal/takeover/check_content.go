package takeover

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	triggerv1 "github.com/edict/edict/api/trigger/v1beta1"
	"github.com/edict/edict/controllers/internal/agentspec"
	"github.com/edict/edict/controllers/internal/eventtrigger"
	"github.com/edict/edict/internal/download/artifact"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/render"
	"github.com/edict/edict/internal/tenant"
	"github.com/edict/edict/internal/validate"
	"github.com/edict/edict/templates"
)

// fields asks the reconcilers' own tests, so that the two cannot disagree.
func (c *check) fields(context.Context) error {
	for _, o := range all[client.Object](c) {
		if fields := validate.Unsupported(o); len(fields) > 0 {
			c.add(Blocker, titleOf(o), problem.NotSupported(fields...).Message)
		} else if invalid := tenant.Check(o.GetLabels()); invalid != nil {
			c.add(Blocker, titleOf(o), invalid.Message)
		} else if _, isPromotion := o.(*configv1.ClusterPromotion); isPromotion {
			for _, invalid := range validate.Object(o) {
				c.add(Blocker, titleOf(o), invalid.Message)
			}
			c.add(Note, titleOf(o), "an edit of its sources will go stage by stage too, an approval is for one content, and a promotionWindow is in UTC")
		} else if _, isTechsupport := o.(*libv1.Techsupport); isTechsupport {
			for _, invalid := range validate.Object(o) {
				c.add(Blocker, titleOf(o), invalid.Message)
			}
			c.add(Note, titleOf(o), "its archive will withhold Secrets, SFTP needs SFTP_HOST_KEY, and fromManagement needs the chart's rbac.techsupport or rbac.extraRules")
		}
	}
	return nil
}

func titleOf(o client.Object) string {
	return title(o.GetObjectKind().GroupVersionKind().Kind, o.GetNamespace(), o.GetName())
}

// read fetches each source once.
func (c *check) read(ctx context.Context, kind schema.GroupVersionKind, name types.NamespacedName) (map[string]any, error) {
	stored, _ := c.sources.LoadOrStore(fmt.Sprint(kind, name), sync.OnceValues(func() (map[string]any, error) {
		resource, err := c.hub.Resolve(ctx, kind)
		if err != nil {
			return nil, err
		}
		return c.hub.Get(ctx, resource.At(name.Namespace, name.Name))
	}))
	fetch, _ := stored.(func() (map[string]any, error))
	return fetch()
}

func (c *check) namespaced(ctx context.Context, kind schema.GroupVersionKind) (bool, error) {
	resource, err := c.hub.Resolve(ctx, kind)
	return resource.Namespaced, err
}

// renders does for each ClusterSummary what the hub would do first.
func (c *check) renders(ctx context.Context) error {
	renderer := render.NewRenderer()
	renderer.LuaMethods = types.NamespacedName{Namespace: c.namespace, Name: c.luaMethods}
	for _, summary := range all[*configv1.ClusterSummary](c) {
		id, name, spec := selection.ProfileOf(summary), selection.ClusterOf(summary), &summary.Spec.ClusterProfileSpec
		provisioned := len(summary.Status.FeatureSummaries) > 0 && !slices.ContainsFunc(summary.Status.FeatureSummaries, func(f configv1.FeatureSummary) bool {
			return f.Status != configv1.FeatureProvisioned && f.Status != configv1.FeatureRemoved
		})
		if c.clusters[name] == nil || summary.DeletionTimestamp != nil || provisioned && spec.SyncMode == configv1.SyncModeOneTime {
			continue
		}
		profile, subject := &configv1.ClusterProfile{}, object.ProfileTitle(id)
		profile.Namespace = object.ProfileName(id).Namespace
		desired := renderer.Render(ctx, render.Input{
			Spec: spec, Cluster: c.clusters[name], Read: selection.Confine(profile, c.read, c.namespaced),
			Download: func(context.Context, artifact.Request) (*artifact.Artifact, error) {
				return nil, problem.New(problem.InProgress, "not checked, as only the hub downloads it")
			},
		})
		for _, feature := range configv1.Features() {
			for _, failure := range desired.Problems(feature) {
				c.addProblem(subject, failure, name)
			}
		}
		for _, release := range desired.Releases {
			if release.Problem != nil || release.Absent || summary.Status.Inventory != nil {
				continue
			}
			if desired.Edits.HasPatches() {
				c.add(Note, subject, fmt.Sprintf("%s will be upgraded once, in place and with its hooks, as the profile has patches", release.Key()), name.String())
			}
			if strings.Contains(object.JSON(release.Values), "{{") && slices.ContainsFunc(spec.HelmCharts, func(chart configv1.HelmChart) bool { return strings.Contains(chart.Values, "{{") }) {
				c.add(Note, subject, fmt.Sprintf("the values of %s hold {{ once rendered, and Sveltos renders them twice; remove one level of escaping while no hub runs", release.Key()), name.String())
			}
		}
	}
	return nil
}

// addProblem takes for a blocker what only an edit would mend.
func (c *check) addProblem(subject string, failure *problem.Problem, cluster types.NamespacedName) {
	level := Note
	if failure.Kind >= problem.Invalid {
		level = Blocker
	}
	c.add(level, subject, problem.Line(failure.Message, 1500), cluster.String())
}

// triggers rehearses each EventTrigger on the reports that there are.
func (c *check) triggers(ctx context.Context) error {
	engine, reports := templates.NewEngine(), all[*libv1.EventReport](c)
	for _, t := range all[*triggerv1.EventTrigger](c) {
		for _, ref := range t.Status.MatchingClusters {
			name := types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name}
			if c.clusters[name] == nil {
				continue
			}
			source, err := agentspec.EventSourceName(engine, t, c.clusters[name])
			if i := slices.IndexFunc(reports, func(r *libv1.EventReport) bool {
				return r.Namespace == name.Namespace && r.Spec.ClusterName == name.Name && r.Spec.EventSourceName == source
			}); i >= 0 && err == nil {
				err = eventtrigger.Rehearse(ctx, c.read, c.namespace, t, c.clusters[name], reports[i])
			}
			if err != nil {
				c.addProblem(titleOf(t), problem.From(err), name)
			}
		}
	}
	return nil
}
