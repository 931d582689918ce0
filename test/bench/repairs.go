package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/edict/edict/test/sandbox"
)

func (t *trial) detectDrift(ctx context.Context) error {
	t.hub.mode = "ContinuousWithDriftDetection"
	if err := t.hub.applyProfile(ctx, t.work); err != nil {
		return err
	}
	return t.hub.awaitProfile(ctx, t.work)
}

// editsByHand takes another object each time, or the hub would take the edits for a fight.
func (t *trial) editsByHand(ctx context.Context, title string) error {
	for i := range t.edits {
		t.handEdits++
		if err := t.editByHand(ctx, title, t.targets[i%len(t.targets)], 1+t.handEdits%(t.work.objects-1)); err != nil {
			return err
		}
	}
	return nil
}

func (t *trial) editByHand(ctx context.Context, title string, victim target, index int) error {
	policies := dynamic.NewForConfigOrDie(victim.server.Config).Resource(t.work.resource())
	name := t.work.objectName(index)
	// A watch, as polling would take the cores from the repair.
	live, err := policies.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	changes, err := policies.Watch(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + name, ResourceVersion: live.GetResourceVersion()})
	if err != nil {
		return err
	}
	defer changes.Stop()
	return t.measure(title, func(written string) bool { return written == name }, func() error {
		if _, err := policies.Patch(ctx, name, types.MergePatchType, []byte(`{"spec":{"validationFailureAction":"Audit"}}`), metav1.PatchOptions{}); err != nil {
			return err
		}
		for change := range changes.ResultChan() {
			if strings.Contains(fmt.Sprint(change.Object), "validationFailureAction:Enforce") {
				return nil
			}
		}
		return fmt.Errorf("%s was not put back", name)
	})
}

// repairWhileAWebhookHangs has a webhook judge every policy, and never answer for an edit of the first.
func (t *trial) repairWhileAWebhookHangs(ctx context.Context) error {
	ctx, release := context.WithCancel(ctx)
	defer release()
	victim, hanging := t.targets[0], make(chan struct{})
	began, held := sync.OnceFunc(func() { close(hanging) }), victim.name+"/1"
	if _, err := victim.server.StartWebhook(ctx, sandbox.Webhook{
		Configuration: "bench", Name: "bench.edict.dev", Groups: []string{t.work.resource().Group}, Resources: []string{t.work.resource().Resource},
		Judge: func(o *unstructured.Unstructured) (string, []string) {
			if o.GetAnnotations()[revisionAnnotation] == held {
				began()
				<-ctx.Done()
			}
			return "", nil
		},
	}); err != nil {
		return err
	}
	if err := errors.Join(t.deploy(ctx), t.detectDrift(ctx), t.editsByHand(ctx, "└ one edited by hand")); err != nil {
		return err
	}
	t.work.revision++
	if err := t.fleet.Hub.Client.Update(ctx, source(t.work, 0)); err != nil {
		return err
	}
	select {
	case <-hanging:
	case <-ctx.Done():
		return ctx.Err()
	}
	return t.editsByHand(ctx, "└ the same while another waits on the webhook")
}
