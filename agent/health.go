package agent

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/edict/edict/agent/internal/match"
	"github.com/edict/edict/agent/internal/watch"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/problem"
)

// batchSize is the most objects that are sure to reach a health script together.
const batchSize = 100

// batch is one call of a health script. It is made again only if one of its objects changes.
type batch struct {
	objects    []*watch.Object
	statuses   []libv1.ResourceStatus
	graded     bool
	reEvaluate bool
}

func (j *job) grade() (Verdict, error) {
	independent := j.spec.HealthCheck.EvaluateIndependently
	parts := split(j.objects(), independent == nil || *independent)
	if len(parts) != len(j.batches) {
		j.batches = make([]batch, len(parts))
	}
	var statuses []libv1.ResourceStatus
	for i, objects := range parts {
		b := &j.batches[i]
		if !b.graded || b.reEvaluate && j.afresh || !slices.Equal(b.objects, objects) {
			*b = batch{objects: objects}
			if err := j.gradeBatch(b); err != nil {
				return Verdict{}, err
			}
		}
		if statuses = append(statuses, b.statuses...); b.reEvaluate {
			j.again = reEvaluateAfter
		}
	}
	return fit(statuses), nil
}

// split deals objects out by name, so that one that comes or goes moves no other.
func split(objects []*watch.Object, independent bool) [][]*watch.Object {
	count := uint32(1)
	for independent && int(count)*batchSize < len(objects) {
		count *= 2
	}
	parts := make([][]*watch.Object, count)
	for _, object := range objects {
		i := crc32.ChecksumIEEE([]byte(object.String())) % count
		parts[i] = append(parts[i], object)
	}
	return parts
}

// grade is one entry of a health script's result.
type grade struct {
	Resource map[string]any     `json:"resource"`
	Status   libv1.HealthStatus `json:"status"`
	// HealthStatus is what Sveltos's API description calls Status.
	HealthStatus libv1.HealthStatus `json:"healthStatus"`
	Message      string             `json:"message"`
	Ignore       bool               `json:"ignore"`
	ReEvaluate   bool               `json:"reEvaluate"`
}

func (j *job) gradeBatch(b *batch) error {
	var result struct {
		Resources  []grade            `json:"resources"`
		Status     libv1.HealthStatus `json:"status"`
		Message    string             `json:"message"`
		Ignore     bool               `json:"ignore"`
		ReEvaluate bool               `json:"reEvaluate"`
	}
	public, err := j.runScript(b.objects, &result)
	if err != nil {
		return err
	}
	// Entries decide. Without any, the result's own status does.
	if len(result.Resources) == 0 && result.Status != "" && result.Status != libv1.HealthHealthy {
		result.Resources = []grade{{Status: result.Status, Message: result.Message, Ignore: result.Ignore}}
	}
	b.reEvaluate = result.ReEvaluate
	for i, entry := range result.Resources {
		if b.reEvaluate = b.reEvaluate || entry.ReEvaluate; entry.Ignore {
			continue
		}
		resource, _ := public.Object(withoutValues(entry.Resource))
		status := libv1.ResourceStatus{
			ObjectRef: refTo(resource), HealthStatus: cmp.Or(entry.Status, entry.HealthStatus),
			Message: problem.Cut(public.Text(entry.Message), maxMessage),
		}
		if severity(status.HealthStatus) < 0 {
			return fmt.Errorf("spec.evaluateHealth: result.resources[%d].status must be Healthy, Progressing, Degraded or Suspended", i+1)
		}
		if j.spec.HealthCheck.CollectResources && entry.Resource != nil {
			if status.Resource, err = json.Marshal(resource); err != nil {
				return err
			}
		}
		b.statuses = append(b.statuses, status)
	}
	b.graded = true
	return nil
}

func withoutValues(content map[string]any) map[string]any {
	if match.IsSecret(content) {
		delete(content, "data")
		// kubectl keeps a copy of the data here.
		unstructured.RemoveNestedField(content, "metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration")
	}
	return content
}

// severity is negative for a word that is not a grade.
func severity(status libv1.HealthStatus) int {
	return slices.Index([]libv1.HealthStatus{libv1.HealthHealthy, libv1.HealthSuspended, libv1.HealthProgressing, libv1.HealthDegraded}, status)
}

// fit puts the worst first, so that a verdict that is cut short still tells whether all is healthy.
func fit(statuses []libv1.ResourceStatus) Verdict {
	slices.SortStableFunc(statuses, func(a, b libv1.ResourceStatus) int {
		return cmp.Or(severity(b.HealthStatus)-severity(a.HealthStatus), compareRefs(a.ObjectRef, b.ObjectRef))
	})
	room := resultBytes
	for i := range statuses {
		status := &statuses[i]
		size := sizeOf(status)
		if size >= room {
			status.Resource = nil
			size = sizeOf(status)
		}
		if size >= room && i == 0 {
			status.ObjectRef = corev1.ObjectReference{}
			size = sizeOf(status)
		}
		if room -= size + 1; room < 0 {
			return Verdict{Health: slices.Clone(statuses[:i]), Omitted: int32(len(statuses) - i)}
		}
	}
	return Verdict{Health: statuses}
}
