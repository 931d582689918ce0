package main

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/edict/edict/test/sandbox"
)

func (d *demo) checkDrift(ctx context.Context) error {
	prod := d.prod()
	deployment := named("apps/v1", "Deployment", admissionController().Name)
	deployment.SetNamespace(admissionController().Namespace)

	for _, edit := range []struct {
		object            *unstructured.Unstructured
		field, json, want string
	}{
		{clusterPolicy(editedPolicy), "validationFailureAction", `"Audit"`, "Enforce"},
		{deployment, "replicas", "0", "3"},
	} {
		patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec": {%q: %s}}`, edit.field, edit.json))
		if err := prod.Client.Patch(ctx, edit.object, patch, client.FieldOwner("kubectl-edit")); err != nil {
			return err
		}
		d.out.note("in %s, someone sets %s to %s on %s %s", prod.name, edit.field, edit.json, edit.object.GetKind(), edit.object.GetName())
		if err := d.waitForRepair(ctx, edit.object, edit.field, edit.want); err != nil {
			return err
		}
	}

	binding := nativeBinding()
	if err := prod.Client.Delete(ctx, binding); err != nil {
		return err
	}
	d.out.note("in %s, someone deletes %s %s", prod.name, binding.GetKind(), binding.GetName())
	return d.waitForRepair(ctx, binding, "validationActions", "[Deny]")
}

func (d *demo) waitForRepair(ctx context.Context, object *unstructured.Unstructured, field, want string) error {
	drifted := time.Now()
	if err := sandbox.Eventually(ctx, func() error { return d.prod().expectSpec(ctx, object, field, want) }); err != nil {
		return err
	}
	d.out.ok("back within %s, with %s %s", time.Since(drifted).Round(time.Millisecond), field, want)
	return nil
}
