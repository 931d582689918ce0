package pull

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/kube"
)

const background = metav1.DeletePropagationBackground

var noPrecondition metav1.Preconditions

// NewReport gives a topic's empty AgentReport. That of ClusterTopic says whose its mailbox is.
func NewReport(cluster types.NamespacedName, registration types.UID, topic string) *edictv1.AgentReport {
	r := &edictv1.AgentReport{
		TypeMeta:   metav1.TypeMeta{APIVersion: edictv1.GroupVersion.String(), Kind: agentReports.Kind},
		ObjectMeta: metav1.ObjectMeta{Namespace: MailboxOf(registration), Name: reportName(topic), Annotations: map[string]string{edictv1.MadeForAnnotation: cluster.String()}},
	}
	if topic == ClusterTopic {
		r.Labels = map[string]string{edictv1.MailboxLabel: string(registration)}
	}
	return r
}

// EachMailbox visits every mailbox that exists, with the name and UID of the registration that it was made for.
func EachMailbox(ctx context.Context, hub *kube.Connection, visit func(cluster types.NamespacedName, registration types.UID)) error {
	return hub.EachMeta(ctx, agentReports, "", edictv1.MailboxLabel, func(o *metav1.PartialObjectMetadata) {
		name, err := cache.ParseObjectName(o.Annotations[edictv1.MadeForAnnotation])
		if uid := types.UID(o.Labels[edictv1.MailboxLabel]); err == nil && o.Namespace == MailboxOf(uid) {
			visit(name.AsNamespacedName(), uid)
		}
	})
}

// Empty takes every order back, and tells whether there was one.
func (m *Mailbox) Empty(ctx context.Context) (bool, error) {
	contents, err := m.Contents(ctx)
	if err != nil || len(contents.Topics) == 0 {
		return false, err
	}
	return true, m.Drop(ctx, contents.Topics...)
}

// Revoke ends the agent's tokens, and deletes the mailbox.
func (m *Mailbox) Revoke(ctx context.Context) error {
	for _, at := range []kube.Address{kube.ServiceAccounts.At(m.namespace, Account), kube.Namespaces.At("", m.namespace), m.reportAt(ClusterTopic)} {
		if _, err := m.conn.DeleteIf(ctx, at, noPrecondition, background); err != nil {
			return err
		}
	}
	return nil
}
