package verify

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/kube/source"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/redact"
	"github.com/edict/edict/templates"
)

const (
	jobTimeout = 5 * time.Minute
	// jobLifetime is how long a finished Job can be looked at. Kubernetes then deletes it, and one that failed runs again.
	jobLifetime = 10 * time.Minute
)

// runJob needs no memory: the Job's name follows from the occasion, and its verdict is in its status.
func (g Gate) runJob(ctx context.Context, name string, spec *configv1.JobCheck) error {
	manifest, secrets, err := g.readJob(ctx, spec.JobRef)
	if err != nil {
		return err
	}
	timeout := jobTimeout
	if spec.Timeout != nil && spec.Timeout.Duration > 0 {
		timeout = spec.Timeout.Duration
	}
	job := object.Wrap(manifest)
	base := strings.TrimRight(fmt.Sprintf("%.50s", cmp.Or(job.GetName(), job.GetGenerateName(), "check")), "-.")
	job.SetName(base + "-" + object.Digest(g.Field, name, g.Occasion, object.JSON(manifest), timeout.String())[:10])
	job.SetNamespace(cmp.Or(job.GetNamespace(), metav1.NamespaceDefault))
	object.Label(edictv1.CheckLabel).Set(manifest, g.Field)
	object.Pointer{"spec", "activeDeadlineSeconds"}.Set(manifest, int64(max(1, timeout.Seconds())))
	object.Pointer{"spec", "ttlSecondsAfterFinished"}.Set(manifest, int64(jobLifetime.Seconds()))

	jobs := kube.Resource{GroupVersionResource: batchv1.SchemeGroupVersion.WithResource("jobs"), Namespaced: true}
	address := jobs.At(job.GetNamespace(), job.GetName())
	// Without the watch, the back-off looks again.
	_ = g.Subscription.Follow(g.Cluster, kube.Scope{Resource: jobs, Selector: edictv1.CheckLabel, Statuses: true}, address.NamespacedName).Wait(ctx)
	live, err := g.Cluster.Get(ctx, address)
	if live == nil && err == nil {
		var reply kube.Reply
		reply, err = g.Cluster.Create(ctx, address, manifest, false)
		live = reply.Body
	}
	switch {
	case kube.IsUnreachable(err):
		return err
	case apierrors.IsNotFound(err), apierrors.IsAlreadyExists(err):
		return unhealthy("Job %s: %v", address.NamespacedName, err)
	case err != nil:
		return fmt.Errorf("running Job %s: %s", address.NamespacedName, secrets.Text(err.Error()))
	}
	return judgeJob(live, timeout)
}

func judgeJob(live map[string]any, timeout time.Duration) error {
	var job batchv1.Job
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(live, &job); err != nil {
		return err
	}
	key := object.KeyOf(live)
	for _, c := range job.Status.Conditions {
		switch {
		case c.Status != corev1.ConditionTrue:
		case c.Type == batchv1.JobComplete:
			return nil
		case c.Type == batchv1.JobFailed:
			return problem.New(problem.Failed, "%s failed: %s; delete it to run it again", key, cmp.Or(c.Message, c.Reason))
		}
	}
	if time.Since(job.CreationTimestamp.Time) > timeout {
		return problem.New(problem.Failed, "%s has not ended within %s", key, timeout)
	}
	return unhealthy("%s is running", key)
}

// JobSource gives where a Job's manifest is on the management cluster, for a cluster of that namespace.
func JobSource(ref configv1.JobRef, namespace string) (kind string, name types.NamespacedName, _ error) {
	kind, name = cmp.Or(ref.Kind, object.ConfigMapKind.Kind), types.NamespacedName{Namespace: cmp.Or(ref.Namespace, namespace), Name: ref.Name}
	if kind != object.ConfigMapKind.Kind && kind != object.SecretKind.Kind || name.Name == "" {
		return kind, name, invalid("jobCheck.jobRef must name a ConfigMap or a Secret")
	}
	return kind, name, nil
}

func (g Gate) readJob(ctx context.Context, ref configv1.JobRef) (map[string]any, *redact.Redactor, error) {
	kind, name, err := JobSource(ref, g.Namespace)
	if err != nil {
		return nil, nil, err
	}
	body, err := g.Read(ctx, corev1.SchemeGroupVersion.WithKind(kind), name)
	if err != nil {
		return nil, nil, err
	} else if body == nil || kind == object.SecretKind.Kind && body["type"] != configv1.SourceSecretType {
		return nil, nil, invalid("%s %s does not exist, or is a Secret whose type is not %s", kind, name, configv1.SourceSecretType)
	}
	var manifests []map[string]any
	for key, text := range source.Values(body) {
		decoded, err := decode(text)
		if err != nil && kind == object.SecretKind.Kind {
			return nil, nil, invalid("%s %s, key %s: %s", kind, name, key, redact.Quoted(err.Error()))
		} else if err != nil {
			return nil, nil, invalid("%s %s, key %s: %v", kind, name, key, err)
		}
		manifests = append(manifests, decoded...)
	}
	if len(manifests) != 1 || object.Wrap(manifests[0]).GroupVersionKind() != batchv1.SchemeGroupVersion.WithKind("Job") {
		return nil, nil, invalid("%s %s must hold one batch/v1 Job, and nothing else", kind, name)
	}
	secrets := secretsOf(body)
	if secrets != nil {
		secrets = secrets.WithLeaves(manifests[0])
	}
	return manifests[0], secrets, nil
}

func decode(text string) (manifests []map[string]any, err error) {
	documents, err := templates.Split(text)
	if err != nil {
		return nil, err
	}
	for _, document := range documents {
		decoded, err := templates.Decode(document)
		if err != nil {
			return nil, err
		}
		for _, m := range decoded {
			manifests = append(manifests, m.Object)
		}
	}
	return manifests, nil
}
