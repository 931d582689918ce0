package execute

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/deploy/cluster"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
)

// OpenWebhooks has the fail-closed webhooks of some configurations ignore a failure. It notes on each which those were.
func OpenWebhooks(ctx context.Context, c *cluster.Client, selector string) error {
	return editWebhooks(ctx, c, selector, func(opened []string, name string, webhook map[string]any) []string {
		if webhook["failurePolicy"] == string(admissionv1.Ignore) {
			return opened
		}
		webhook["failurePolicy"] = string(admissionv1.Ignore)
		return append(opened, name)
	})
}

// CloseWebhooks undoes OpenWebhooks.
func CloseWebhooks(ctx context.Context, c *cluster.Client, selector string) error {
	return editWebhooks(ctx, c, selector, func(opened []string, name string, webhook map[string]any) []string {
		if slices.Contains(opened, name) {
			webhook["failurePolicy"] = string(admissionv1.Fail)
		}
		return slices.DeleteFunc(opened, func(other string) bool { return other == name })
	})
}

func editWebhooks(ctx context.Context, c *cluster.Client, selector string, edit func(opened []string, name string, webhook map[string]any) []string) error {
	var failures []error
	for _, plural := range []string{"validatingwebhookconfigurations", "mutatingwebhookconfigurations"} {
		resource := kube.Resource{GroupVersionResource: admissionv1.SchemeGroupVersion.WithResource(plural)}
		err := c.Remote.Each(ctx, resource, "", selector, func(body map[string]any) bool {
			before, opened := object.JSON(body), strings.Fields(object.Wrap(body).GetAnnotations()[edictv1.OpenedAnnotation])
			webhooks, _ := body["webhooks"].([]any)
			for _, item := range webhooks {
				webhook, _ := item.(map[string]any)
				opened = edit(opened, fmt.Sprint(webhook["name"]), webhook)
			}
			if object.Annotation(edictv1.OpenedAnnotation).Remove(body); len(opened) > 0 {
				object.Annotation(edictv1.OpenedAnnotation).Set(body, strings.Join(opened, " "))
			}
			if object.JSON(body) != before {
				_, err := c.Remote.Replace(ctx, resource.At("", object.Wrap(body).GetName()), body, false)
				failures = append(failures, err)
			}
			return true
		})
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}
