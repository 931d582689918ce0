package clustersummary

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/deploy/verify"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/intervention"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/kube/source"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/pull"
	"github.com/edict/edict/internal/tenant"
)

// topicPrefix, with a ClusterSummary's name, is its topic in the bundle of a cluster in pull mode.
const topicPrefix = "summary/"

// order is what the hub tells an agent of one ClusterSummary. Only a change of Task, Resting or Withheld starts a pass.
type order struct {
	Task task
	// Resting stops all passes, as for a pause. Withheld stops all but repairs: the hub has lost touch, and the task may be out of date.
	Resting, Withheld bool `json:",omitempty"`
	// Seed is the status to start from, for an agent that has none of its own.
	Seed *configv1.ClusterSummaryStatus `json:",omitempty"`
	// Undecided has the other profiles of the cluster that have no inventory yet, by the names of their summaries.
	Undecided map[string]string `json:",omitempty"`
	Answer    *answer           `json:",omitempty"`
	// Heard is the serial of the last news that the hub has stored.
	Heard int64 `json:",omitempty"`
}

// task is a situation and its assignment, without what a cluster has no need to know.
type task struct {
	// Goal is a digest of all that decides the outcome. A report counts only for the goal that it names.
	Goal             string
	Summary          *configv1.ClusterSummary
	Profile          *configv1.ClusterProfile
	Registration     types.UID
	Tenant           tenant.Tenant
	Targeted, Wanted bool
	Orders           intervention.Orders
	Assignment       assignment
	// Content is the file with the Revision, and Stored its name in the hub's store. Content is empty for a OneTime profile that is done.
	Content, Stored string
	// Inputs and Sources are the Revision's. They change more often than its content.
	Inputs     string
	Sources    []configv1.SourceRevision
	Jobs       map[string]job            `json:",omitempty"`
	Compliance *edictv1.ComplianceStatus `json:",omitempty"`
	// Wishes changes with what the other profiles want, while passes ask for that.
	Wishes string `json:",omitempty"`
}

// job is the ConfigMap or Secret of a jobCheck. Both fields are empty if there is none.
type job struct {
	Body    map[string]any
	Problem *problem.Problem
}

// question asks what the cluster's profiles want at this moment. Nothing is deleted without the answer.
type question struct {
	ID, Goal string
	WithOwn  bool
	askedAt  time.Time
}

type answer struct {
	To      string
	Problem *problem.Problem
	// Contents names the file of each profile.
	Contents map[string]string
}

// agentReport is what an agent says of one ClusterSummary. It also keeps it, as its own inventory.
type agentReport struct {
	UID types.UID
	// Status is nil while the agent waits for a seed.
	Status *configv1.ClusterSummaryStatus
	// Goal is that of the last pass that has ended, and the next three are of that pass.
	Goal     string
	Outcome  outcome
	Standing []object.Key
	Preview  *configv1.ClusterReportStatus
	// Deployed is the Stored of the last task that has reached the cluster.
	Deployed string
	Question *question
	// Asks is set if the last pass has had a question.
	Asks bool
	// News stay until the hub has heard them. Lost counts those that had to go before.
	News   []news
	Lost   int
	Passes tally
}

// news is a drift, or else an Event.
type news struct {
	Serial          int64
	Drift           *edictv1.Drift `json:",omitempty"`
	Reason, Message string         `json:",omitempty"`
}

// passAnnotations are all that a pass reads of a profile or a summary. Others may hold whole manifests, or name other clusters.
var passAnnotations = []string{
	edictv1.ApproveWithdrawalAnnotation, edictv1.BreakGlassAnnotation, edictv1.DriftAnnotation, edictv1.EnforceWhenCleanAnnotation,
	edictv1.PruneBudgetAnnotation, edictv1.UnmanagedAnnotation, configv1.RetriggerAnnotation,
}

func briefMeta(o metav1.ObjectMeta) metav1.ObjectMeta {
	annotations := maps.Clone(o.Annotations)
	maps.DeleteFunc(annotations, func(key, _ string) bool { return !slices.Contains(passAnnotations, key) })
	return metav1.ObjectMeta{Namespace: o.Namespace, Name: o.Name, UID: o.UID, Generation: o.Generation, DeletionTimestamp: o.DeletionTimestamp, Annotations: annotations}
}

// briefSpec leaves out the templates, which may hold the values of every cluster. It still tells which features the profile has.
func briefSpec(spec *configv1.Spec) configv1.Spec {
	brief := configv1.Spec{
		SyncMode: spec.SyncMode, Tier: spec.Tier, StopMatchingBehavior: spec.StopMatchingBehavior, Reloader: spec.Reloader,
		ContinueOnError: spec.ContinueOnError, ContinueOnConflict: spec.ContinueOnConflict, MaxConsecutiveFailures: spec.MaxConsecutiveFailures,
		PreDeployChecks: spec.PreDeployChecks, ValidateHealths: spec.ValidateHealths, PreDeleteChecks: spec.PreDeleteChecks, PostDeleteChecks: spec.PostDeleteChecks,
		PolicyRefs: make([]configv1.PolicyRef, min(len(spec.PolicyRefs), 1)), KustomizationRefs: make([]configv1.KustomizationRef, min(len(spec.KustomizationRefs), 1)),
	}
	for _, chart := range spec.HelmCharts {
		brief.HelmCharts = append(brief.HelmCharts, configv1.HelmChart{ReleaseNamespace: chart.ReleaseNamespace, ReleaseName: chart.ReleaseName, Options: chart.Options})
	}
	return brief
}

func briefOrder(o *intervention.Order) *intervention.Order {
	if o == nil {
		return nil
	}
	one := &edictv1.Intervention{ObjectMeta: metav1.ObjectMeta{Namespace: o.Namespace, Name: o.Name}, Spec: o.Spec}
	one.Spec.Clusters = nil
	return &intervention.Order{Intervention: one, Target: o.Target}
}

func taskOf(s *situation) task {
	t := task{
		Summary: &configv1.ClusterSummary{ObjectMeta: briefMeta(s.summary.ObjectMeta), Spec: s.summary.Spec}, Profile: &configv1.ClusterProfile{ObjectMeta: briefMeta(s.profile.ObjectMeta)},
		Registration: s.cluster.UID, Tenant: s.owner.Tenant, Targeted: s.targeted, Wanted: s.wanted,
		Orders: intervention.Orders{Rollback: briefOrder(s.orders.Rollback), Audit: briefOrder(s.orders.Audit), Until: s.orders.Until, Approvals: s.orders.Approvals},
	}
	t.Summary.Spec.ClusterProfileSpec = briefSpec(s.spec())
	t.Profile.Spec.SyncMode, t.Profile.Spec.StopMatchingBehavior = s.profile.Spec.SyncMode, s.profile.Spec.StopMatchingBehavior
	return t
}

func (t *task) situation() *situation {
	s := &situation{
		owner: ownerOf(t.Summary), summary: t.Summary, profile: t.Profile, targeted: t.Targeted, wanted: t.Wanted, orders: t.Orders,
		cluster: &libv1.SveltosCluster{ObjectMeta: metav1.ObjectMeta{Namespace: t.Summary.Namespace, Name: t.Summary.Spec.ClusterName, UID: t.Registration}},
	}
	s.owner.Profile, s.owner.Tenant = selection.ID(t.Profile), t.Tenant
	return s
}

func jobKey(kind string, name types.NamespacedName) string { return kind + " " + name.String() }

// jobsOf reads the manifests of all jobChecks ahead. A Secret of another type than a source's stays in the hub.
func jobsOf(ctx context.Context, s *situation, read source.Reader) map[string]job {
	jobs, spec := map[string]job{}, s.spec()
	for _, check := range slices.Concat(spec.PreDeployChecks, spec.ValidateHealths, spec.PreDeleteChecks, spec.PostDeleteChecks) {
		if check.JobCheck == nil {
			continue
		}
		kind, name, invalid := verify.JobSource(check.JobCheck.JobRef, s.cluster.Namespace)
		if invalid != nil {
			continue
		}
		switch body, err := read(ctx, corev1.SchemeGroupVersion.WithKind(kind), name); {
		case err != nil:
			jobs[jobKey(kind, name)] = job{Problem: problem.From(err)}
		case kind == object.ConfigMapKind.Kind && body != nil, body["type"] == configv1.SourceSecretType:
			body = maps.Clone(body)
			delete(body, "metadata")
			jobs[jobKey(kind, name)] = job{Body: body}
		}
	}
	return jobs
}

func (t *task) readJob(_ context.Context, kind schema.GroupVersionKind, name types.NamespacedName) (map[string]any, error) {
	found := t.Jobs[jobKey(kind.Kind, name)]
	if found.Problem != nil {
		return nil, found.Problem
	}
	return found.Body, nil
}

// holdAgent passes a hold on to the agent of a cluster in pull mode.
func (r *reconciler) holdAgent(ctx context.Context, s *situation, reason string) error {
	if s.cluster == nil || !s.cluster.Spec.PullMode {
		return nil
	}
	err := pull.Amend(ctx, r.Mailboxes.Of(s.cluster), topicPrefix+s.summary.Name, func(o *order) {
		o.Withheld, o.Answer = true, nil
		o.Resting = reason != edictv1.ReasonUnreachable
	})
	if errors.Is(err, pull.ErrNoMailbox) {
		return nil
	}
	return err
}

// dropOrder is for a summary that is gone. What it has deployed stays, unguarded.
func (r *reconciler) dropOrder(ctx context.Context, summary types.NamespacedName) (failure error) {
	for _, box := range r.Mailboxes.In(summary.Namespace) {
		if err := box.Drop(ctx, topicPrefix+summary.Name); !errors.Is(err, pull.ErrNoMailbox) {
			failure = errors.Join(failure, err)
		}
	}
	return failure
}

// wakeOrdered finds the orders of summaries that have gone while no hub ran.
func (r *reconciler) wakeOrdered(ctx context.Context, name types.NamespacedName) {
	var cluster libv1.SveltosCluster
	if r.client.Get(ctx, name, &cluster, client.UnsafeDisableDeepCopy) != nil || !cluster.Spec.PullMode || !r.Shard.Holds(ctx, name) {
		return
	}
	// The cluster's status tells of a mailbox that cannot be read.
	contents, _ := r.Mailboxes.Of(&cluster).Contents(ctx)
	for _, topic := range contents.Topics {
		if summary, found := strings.CutPrefix(topic, topicPrefix); found {
			r.wake(types.NamespacedName{Namespace: name.Namespace, Name: summary})
		}
	}
}
