package sandbox

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// KyvernoDenial is a request that Kyverno is said to have refused.
type KyvernoDenial struct {
	// Policy names a ClusterPolicy, or without a Rule a ValidatingPolicy.
	Policy, Rule string
	// Kind, Namespace and Name are the workload's.
	Kind, Namespace, Name string
	Message               string
}

// WriteKyvernoDenial writes the Event that Kyverno writes when it refuses a request. No request is
// made and nothing is judged, so it stands in for the real engine only. The policy has to exist.
func (c *Cluster) WriteKyvernoDenial(ctx context.Context, d KyvernoDenial) error {
	kind, rule := schema.GroupVersionKind{Group: "kyverno.io", Version: "v1", Kind: "ClusterPolicy"}, "["+d.Rule+"] "
	if d.Rule == "" {
		kind.Group, kind.Kind, rule = "policies.kyverno.io", "ValidatingPolicy", ""
	}
	policy := newObject(kind.GroupVersion().String(), kind.Kind, "", d.Policy)
	if err := c.Client.Get(ctx, client.ObjectKeyFromObject(policy), policy); err != nil {
		return err
	}
	now := time.Now()
	return c.Client.Create(ctx, &eventsv1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: fmt.Sprintf("%s.%x", d.Policy, now.UnixNano())},
		EventTime:  metav1.NewMicroTime(now), ReportingController: "kyverno-admission", ReportingInstance: "kyverno-admission-sandbox",
		Type: corev1.EventTypeWarning, Reason: "PolicyViolation", Action: "Resource Blocked",
		Regarding: corev1.ObjectReference{APIVersion: policy.GetAPIVersion(), Kind: kind.Kind, Name: d.Policy, UID: policy.GetUID()},
		Related:   &corev1.ObjectReference{Kind: d.Kind, Namespace: d.Namespace, Name: d.Name},
		Note:      fmt.Sprintf("%s %s: %sfail (blocked); %s", d.Kind, strings.TrimPrefix(d.Namespace+"/"+d.Name, "/"), rule, d.Message),
	})
}
