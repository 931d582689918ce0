package impact

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/policyengine/installed"
	"github.com/edict/edict/internal/preview/output"
)

var podKind = schema.GroupKind{Kind: "Pod"}

// workloadKinds are Pods and what makes them.
func workloadKinds() []schema.GroupKind {
	return []schema.GroupKind{
		{Group: "apps", Kind: "Deployment"}, {Group: "apps", Kind: "StatefulSet"}, {Group: "apps", Kind: "DaemonSet"}, {Group: "batch", Kind: "CronJob"},
		{Kind: "ReplicationController"}, {Group: "apps", Kind: "ReplicaSet"}, {Group: "batch", Kind: "Job"}, podKind,
	}
}

func isWorkload(kind schema.GroupKind) bool { return slices.Contains(workloadKinds(), kind) }

// uidMark stands for a subject's UID, by which the engines' results are told apart.
const uidMark = "edict-subject"

// subject is an object as it would be sent if it had to be made again.
type subject struct {
	resource kube.Resource
	meta     metav1.ObjectMeta
	// json is far smaller than the decoded maps.
	json string
	// workload is its top owner, and via says which part of that it is.
	workload output.Name
	via      string
	// fresh is set for what was made from a template, and so has passed no admission.
	fresh bool
}

// request is a subject on one side.
type request struct {
	*subject
	body string
	// namespace is nil for an object that has none, and a Namespace is its own.
	namespace *corev1.Namespace
}

func requestsOf(subjects []*subject, namespaces map[string]*corev1.Namespace) (requests []request) {
	for _, s := range subjects {
		requests = append(requests, request{subject: s, body: s.json, namespace: namespaces[s.namespaceName()]})
	}
	return requests
}

func (s *subject) namespaceName() string {
	if installed.KindOf(s.resource) == object.NamespaceKind {
		return s.meta.Name
	}
	return s.meta.Namespace
}

// gathering reads owners before what they own, so that each object can be placed as it arrives.
type gathering struct {
	cluster  *installed.Cluster
	subjects []*subject
	// roots has, for each controller, the topmost that is a subject itself.
	roots map[types.UID]*controller
	// replicas has the Pods that stand for all others of their controller.
	replicas map[string]bool
	// templatesOnly passes over the Pods of controllers.
	templatesOnly bool
}

type controller struct {
	*subject
	hasPod bool
}

// readSubjects lists what the units concern. unread says why a kind could not be.
func readSubjects(ctx context.Context, cluster *installed.Cluster, units []*unit, templatesOnly bool) (_ []*subject, unread map[kube.Resource]string) {
	g := &gathering{cluster: cluster, roots: map[types.UID]*controller{}, replicas: map[string]bool{}, templatesOnly: templatesOnly}
	concerned := slices.DeleteFunc(slices.Clone(cluster.Kinds), func(r kube.Resource) bool {
		return !slices.ContainsFunc(units, func(u *unit) bool { return u.concerns(r) })
	})
	var kinds []schema.GroupKind
	if slices.ContainsFunc(concerned, func(r kube.Resource) bool { return isWorkload(installed.KindOf(r)) }) {
		kinds = workloadKinds()
	}
	for _, r := range concerned {
		if !isWorkload(installed.KindOf(r)) {
			kinds = append(kinds, installed.KindOf(r))
		}
	}
	unread = map[kube.Resource]string{}
	for _, kind := range kinds {
		resource, _ := cluster.Resource(kind)
		if kind == object.SecretKind {
			unread[resource] = "it matches Secrets, which are never given to a policy that is not merged yet"
		} else if err := cluster.Each(ctx, kind, "", func(body map[string]any) { g.take(resource, object.Wrap(body)) }); err != nil {
			unread[resource] = err.Error()
		}
	}
	for _, c := range slices.SortedFunc(maps.Values(g.roots), func(a, b *controller) int { return cmp.Compare(a.json, b.json) }) {
		if !c.hasPod {
			c.hasPod = true
			g.addTemplates(c.subject)
		}
	}
	return g.subjects, unread
}

func (g *gathering) take(resource kube.Resource, o *unstructured.Unstructured) {
	kind, uid, owner := installed.KindOf(resource), o.GetUID(), metav1.GetControllerOf(o)
	workload, via := nameOf(object.KeyOf(o.Object)), ""
	var root *controller
	if owner != nil {
		root, via = g.roots[owner.UID], "its "+resource.Kind+" "+o.GetName()
		workload = output.Name{Group: schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).Group, Kind: owner.Kind, Namespace: o.GetNamespace(), Name: owner.Name}
	}
	if root != nil {
		workload = root.workload
	}
	if o.GetDeletionTimestamp() != nil || isWorkload(kind) && isOver(o, owner) {
		return
	} else if kind == podKind && owner != nil {
		replica := string(owner.UID) + o.GetLabels()[appsv1.ControllerRevisionHashLabelKey]
		if root != nil && g.templatesOnly || isWorkload(schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind()) && g.replicas[replica] {
			return
		} else if g.replicas[replica] = true; root != nil {
			root.hasPod = true
		}
	}
	s := g.add(resource, o, workload, via)
	if isWorkload(kind) && kind != podKind {
		g.roots[uid] = cmp.Or(root, &controller{subject: s})
	}
}

// isOver tells what will never be sent again: work that is done, an earlier ReplicaSet, and the mirror of a static Pod.
func isOver(o *unstructured.Unstructured, owner *metav1.OwnerReference) bool {
	status, _ := o.Object["status"].(map[string]any)
	switch o.GetKind() {
	case podKind.Kind:
		return status["phase"] == string(corev1.PodSucceeded) || status["phase"] == string(corev1.PodFailed) || owner != nil && owner.Kind == "Node"
	case "ReplicaSet":
		replicas, _, _ := unstructured.NestedInt64(o.Object, "spec", "replicas")
		return owner != nil && replicas == 0
	case "Job":
		conditions, _ := status["conditions"].([]any)
		return slices.ContainsFunc(conditions, func(item any) bool {
			c, _ := item.(map[string]any)
			return c["status"] == "True" && (c["type"] == string(batchv1.JobComplete) || c["type"] == string(batchv1.JobFailed))
		})
	}
	return false
}

// add takes away what the cluster has added since the object was sent.
func (g *gathering) add(resource kube.Resource, o *unstructured.Unstructured, workload output.Name, via string) *subject {
	if o.GetKind() == podKind.Kind {
		unstructured.RemoveNestedField(o.Object, "spec", "ephemeralContainers")
		// The scheduler's choice is in no manager's fields.
		if fields := o.GetManagedFields(); len(fields) > 0 && !slices.ContainsFunc(fields, func(e metav1.ManagedFieldsEntry) bool {
			return e.FieldsV1 != nil && bytes.Contains(e.FieldsV1.GetRawBytes(), []byte(`"f:nodeName"`))
		}) {
			unstructured.RemoveNestedField(o.Object, "spec", "nodeName")
		}
	}
	delete(o.Object, "status")
	for _, field := range []string{"managedFields", "resourceVersion", "generation", "creationTimestamp"} {
		unstructured.RemoveNestedField(o.Object, "metadata", field)
	}
	o.SetUID(uidMark)
	s := &subject{resource: resource, meta: metav1.ObjectMeta{Namespace: o.GetNamespace(), Name: o.GetName(), Labels: o.GetLabels()}, json: object.JSON(o.Object), workload: workload, via: via}
	g.subjects = append(g.subjects, s)
	return s
}

// addTemplates adds what a controller would make: a CronJob its Job, and each its Pod.
func (g *gathering) addTemplates(owner *subject) {
	kind, field := podKind, "template"
	if owner.resource.Kind == "CronJob" {
		kind, field = schema.GroupKind{Group: "batch", Kind: "Job"}, "jobTemplate"
	}
	template, found, _ := unstructured.NestedMap(decode(owner.json), "spec", field)
	resource, _ := g.cluster.Resource(kind)
	if !found {
		return
	}
	o := object.Wrap(template)
	o.SetGroupVersionKind(resource.GroupVersion().WithKind(kind.Kind))
	o.SetNamespace(owner.meta.Namespace)
	o.SetGenerateName(owner.meta.Name + "-")
	o.SetName(owner.meta.Name + "-" + object.Digest(owner.resource.Kind)[:5])
	if kind == podKind {
		defaultPod(template)
	}
	s := g.add(resource, o, owner.workload, "its "+kind.Kind+" template")
	if s.fresh = true; kind != podKind {
		g.addTemplates(s)
	}
}

// defaultPod sets what the API server sets on a Pod and not on a template, as far as policies commonly ask for it.
func defaultPod(pod map[string]any) {
	spec, _ := pod["spec"].(map[string]any)
	if spec["serviceAccountName"] == nil {
		spec["serviceAccountName"] = "default"
	}
	for _, list := range []string{"initContainers", "containers"} {
		containers, _ := spec[list].([]any)
		for _, item := range containers {
			container, _ := item.(map[string]any)
			limits, _, _ := unstructured.NestedMap(container, "resources", "limits")
			for name, limit := range limits {
				request := object.Pointer{"resources", "requests", name}
				if _, set := request.Get(container); !set {
					request.Set(container, limit)
				}
			}
			ports, _ := container["ports"].([]any)
			for _, item := range ports {
				if port, _ := item.(map[string]any); spec["hostNetwork"] == true && port["hostPort"] == nil {
					port["hostPort"] = port["containerPort"]
				}
			}
		}
	}
}

func decode(text string) (body map[string]any) {
	// It came from the encoder.
	_ = utiljson.Unmarshal([]byte(text), &body)
	return body
}
