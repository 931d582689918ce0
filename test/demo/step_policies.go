package main

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
)

func (d *demo) checkPolicies(ctx context.Context) error {
	for _, name := range d.profiles() {
		if err := d.waitForCondition(ctx, name, edictv1.ConditionReady); err != nil {
			return err
		}
	}
	return d.checkRendering(ctx)
}

func (d *demo) checkRendering(ctx context.Context) error {
	type difference struct {
		policy           *unstructured.Unstructured
		field, dev, prod string
	}
	differences := []difference{
		{validatingPolicy("no-latest-tag"), "validationActions", "[Audit]", "[Deny]"},
		{clusterPolicy(editedPolicy), "validationFailureAction", "Audit", "Enforce"},
		{nativeBinding(), "validationActions", "[Warn Audit]", "[Deny]"},
	}
	for _, want := range differences {
		for _, m := range d.members {
			if err := m.expectSpec(ctx, want.policy, want.field, byEnv(m, want.dev, want.prod)); err != nil {
				return err
			}
		}
		d.out.ok("%s %s: %s in dev, %s in prod", want.policy.GetKind(), want.policy.GetName(), want.dev, want.prod)
	}

	const variable = "{{ request.namespace }}"
	rules, err := d.prod().readSpec(ctx, clusterPolicy(editedPolicy), "rules")
	if err != nil {
		return err
	}
	if !strings.Contains(rules, variable) {
		return fmt.Errorf("the variable %s did not reach %s: %s", variable, d.prod().name, rules)
	}
	d.out.ok("Kyverno's own %s arrived untouched", variable)
	return nil
}

// readSpec fetches the object and prints one field of its spec.
func (m member) readSpec(ctx context.Context, object *unstructured.Unstructured, field string) (string, error) {
	if err := m.Client.Get(ctx, client.ObjectKeyFromObject(object), object); err != nil {
		return "", fmt.Errorf("%s: %w", m.name, err)
	}
	value, _, err := unstructured.NestedFieldNoCopy(object.Object, "spec", field)
	return fmt.Sprint(value), err
}

func (m member) expectSpec(ctx context.Context, object *unstructured.Unstructured, field, want string) error {
	got, err := m.readSpec(ctx, object, field)
	if err == nil && got != want {
		return fmt.Errorf("%s: %s %s has %s %s, want %s", m.name, object.GetKind(), object.GetName(), field, got, want)
	}
	return err
}
