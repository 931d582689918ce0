package clustersummary

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/controllers/internal/reconciling"
	"github.com/edict/edict/internal/deploy"
	"github.com/edict/edict/internal/deploy/drift"
	"github.com/edict/edict/internal/deploy/plan"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/readiness"
	"github.com/edict/edict/internal/redact"
)

const (
	// A preview is renewed on a timer too, as it depends on objects and admission rules that nothing watches.
	previewInterval, chartPreviewInterval = time.Minute, 5 * time.Minute
	// These keep a ClusterReport within what etcd stores.
	maxMessageBytes, maxDiffBytes, maxReportBytes = 64 << 10, 700 << 10, 1200 << 10
	// rowOverhead is the JSON of a row beyond its names and its message, and shortMessage what each row may keep of that.
	rowOverhead, shortMessage = 110, 100
)

// preview is the hub's part in the pass of DryRun.
func (r *reconciler) preview(ctx context.Context, s *situation, m *memory, conn *kube.Connection) (time.Duration, error) {
	a, err := r.assign(ctx, s, m)
	if err != nil {
		return 0, err
	}
	out, err := r.passes().preview(ctx, s, m, a, conn)
	if err != nil {
		return 0, err
	}
	return out.again, r.store(ctx, s, m)
}

func (r runner) preview(ctx context.Context, s *situation, m *memory, a assignment, conn *kube.Connection) (outcome, error) {
	if m.engine.Busy() {
		m.edit(s).showHold(edictv1.ReasonProvisioning, "waiting for a Helm action that began before DryRun")
		return outcome{}, nil
	}
	r.engine.Hold(s.owner, m.status.Inventory)
	request := r.request(s, m, a, conn)
	// The mode that follows is unknown, so the report shows all that any would change.
	request.Drift, request.VerifyObjects, request.VerifyReleases = plan.DriftRepaired, true, true
	preview := r.engine.Preview(ctx, request)
	report := reportOf(preview, request.Wanted.Redactor)
	if err := r.storeReport(ctx, s, m, report); err != nil {
		return outcome{}, err
	}
	status := m.edit(s)
	status.begin()
	status.conditions().Remove(edictv1.ConditionRolledBack)
	status.Awaited = nil
	status.showDrift(nil, selection.DriftPolicy{})
	status.showWarnings(preview.Held.Messages(), request.Wanted.Warnings.Messages(), preview.Warnings.Messages())
	status.conditions().Remove(edictv1.ConditionWithdrawalHeld)
	status.showPreview(preview.Problems, report.Summary)
	interval := previewInterval
	if status.uses(configv1.FeatureHelm) {
		interval = chartPreviewInterval
	}
	return outcome{Problems: preview.Problems, again: reconciling.Sooner(interval, m.retryDelay(configv1.FeatureResources, preview.Problems, request.Wanted.Digest()))}, nil
}

func (e editor) showPreview(problems problem.List, summary string) {
	switch {
	case len(problems) > 0:
		e.setReady(readiness.Reason(problems.Worst()), problems.Message())
	case !e.wanted:
		e.setReady(edictv1.ReasonDryRun, summary+"; the withdrawal starts when syncMode leaves DryRun")
	default:
		e.setReady(edictv1.ReasonDryRun, summary+"; see its ClusterReport")
	}
}

// reportOf words a preview.
func reportOf(preview deploy.Preview, redactor *redact.Redactor) (report configv1.ClusterReportStatus) {
	for _, c := range preview.Changes {
		action, parts := c.Outcome(), []string{c.Note(), c.Diff}
		if c.Cleans && c.Diff != "" {
			parts = []string{c.Note(), "the fields that others have added are removed only with drift detection", c.Diff}
		}
		// A chart's CRDs would fill the report.
		if action == configv1.ActionCreate && (c.In.Name == "" || c.ID.GroupKind != object.CRDKind) {
			parts[1] = drift.DiffValues(nil, c.Want.Body(), c.Want.Sensitive, redactor)
		}
		message := strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n")
		if action == configv1.ActionCreate && c.Unvalidated {
			message = "create, " + message
		}
		if c.Release != nil {
			report.ReleaseReports = append(report.ReleaseReports, configv1.ReleaseReport{
				ReleaseName: c.ID.Name, ReleaseNamespace: c.ID.Namespace, ChartVersion: c.Version, Action: action, Message: message,
			})
			continue
		}
		row := configv1.ResourceReport{Action: action, Message: message, Resource: configv1.Resource{
			Group: c.ID.Group, Version: c.Version, Kind: c.ID.Kind, Namespace: c.ID.Namespace, Name: c.ID.Name, IgnoreForConfigurationDrift: c.Want != nil && c.Want.IgnoreDrift,
		}}
		if c.ID.Local {
			row.Resource.DeploymentType = configv1.DeploymentTypeLocal
		}
		rows := map[configv1.FeatureID]*[]configv1.ResourceReport{
			configv1.FeatureResources: &report.ResourceReports, configv1.FeatureKustomize: &report.KustomizeResourceReports, configv1.FeatureHelm: &report.HelmResourceReports,
		}[c.Feature]
		*rows = append(*rows, row)
	}
	trimReport(&report)
	return report
}

// trimReport counts the actions, and cuts the rows and their diffs to size.
func trimReport(report *configv1.ClusterReportStatus) {
	counts, room, omitted := map[configv1.ReportAction]int{}, maxReportBytes, 0
	lists := []*[]configv1.ResourceReport{&report.ResourceReports, &report.KustomizeResourceReports, &report.HelmResourceReports}
	for _, rows := range lists {
		*rows = slices.DeleteFunc(*rows, func(row configv1.ResourceReport) bool {
			r := row.Resource
			counts[row.Action]++
			if room -= rowOverhead + min(shortMessage, len(row.Message)) + len(r.Group) + len(r.Version) + len(r.Kind) + len(r.Namespace) + len(r.Name); room < 0 {
				omitted++
			}
			return room < 0
		})
	}
	budget := min(maxDiffBytes, room)
	trim := func(message *string) {
		*message = problem.Cut(*message, max(shortMessage, min(maxMessageBytes, budget)))
		budget -= len(*message)
	}
	for i := range report.ReleaseReports {
		counts[report.ReleaseReports[i].Action]++
		trim(&report.ReleaseReports[i].Message)
	}
	for _, rows := range lists {
		for i := range *rows {
			trim(&(*rows)[i].Message)
		}
	}
	delete(counts, configv1.ActionNone)
	var parts []string
	for _, action := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d %s", counts[action], action))
	}
	if report.Summary = strings.Join(parts, ", "); len(parts) == 0 {
		report.Summary = "no change"
	}
	if omitted > 0 {
		report.Summary += fmt.Sprintf(" (%s did not fit in the report)", problem.Count(omitted, "row"))
	}
}

func (r *reconciler) storeReport(ctx context.Context, s *situation, m *memory, status configv1.ClusterReportStatus) error {
	name, report := selection.ReportName(s.summary), &configv1.ClusterReport{}
	// Reports are large and rare, so they are not cached.
	err := r.live.Get(ctx, name, report)
	if apierrors.IsNotFound(err) {
		report = &configv1.ClusterReport{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: name.Namespace, Name: name.Name, Labels: selection.Labels(s.owner.Profile, s.owner.Cluster, s.owner.ClusterType),
				OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(s.summary, configv1.GroupVersion.WithKind(configv1.ClusterSummaryKind))},
			},
			Spec: configv1.ClusterReportSpec{ClusterNamespace: name.Namespace, ClusterName: s.owner.Cluster},
		}
		// The condition is stored first, as it is what says that there is a report to delete.
		m.edit(s).conditions().Set(edictv1.ConditionPreviewed, false, edictv1.ReasonProvisioning, "writing the ClusterReport")
		if err = r.store(ctx, s, m); err == nil {
			err = r.client.Create(ctx, report)
		}
	}
	if err == nil && !equality.Semantic.DeepEqual(report.Status, status) {
		_, err = reconciling.WriteStatus(ctx, r.client, report, status)
	}
	if err != nil {
		return fmt.Errorf("writing ClusterReport %s: %w", name, err)
	}
	return nil
}

func (r *reconciler) deleteReport(ctx context.Context, s *situation, m *memory) error {
	if meta.FindStatusCondition(m.status.Conditions, edictv1.ConditionPreviewed) == nil {
		return nil
	}
	name := selection.ReportName(s.summary)
	return client.IgnoreNotFound(r.client.Delete(ctx, &configv1.ClusterReport{ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name}}))
}
