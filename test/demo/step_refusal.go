package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/edict/edict/test/sandbox"
)

const badImage, goodImage = "registry.example.com/shop:latest", "registry.example.com/shop:1.4.2"

func (d *demo) checkRefusal(ctx context.Context) error {
	d.out.note("The answers come from a ValidatingAdmissionPolicy, which the API server asks before Kyverno's validation.")
	// An API server takes a moment to load a new policy; dry runs show when it has.
	for _, m := range []member{d.dev(), d.prod()} {
		err := sandbox.Eventually(ctx, func() error {
			warning, err := m.deploy(ctx, "shop", badImage, client.DryRunAll)
			if !strings.Contains(fmt.Sprint(warning, err), nativePolicy) {
				return errors.Join(fmt.Errorf("%s does not object to %s", m.name, badImage), err)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}

	_, refusal := d.prod().deploy(ctx, "shop", badImage)
	if refusal == nil || !strings.Contains(refusal.Error(), nativePolicy) {
		return errors.Join(fmt.Errorf("%s did not refuse %s by policy", d.prod().name, badImage), refusal)
	}
	d.out.ok("%s refuses %s", d.prod().name, badImage)
	d.out.quote(refusal.Error())

	if _, err := d.prod().deploy(ctx, "shop", goodImage); err != nil {
		return fmt.Errorf("%s refused %s: %w", d.prod().name, goodImage, err)
	}
	d.out.ok("%s accepts %s", d.prod().name, goodImage)

	warning, err := d.dev().deploy(ctx, "shop", badImage)
	if err != nil || !strings.Contains(warning, nativePolicy) {
		return errors.Join(fmt.Errorf("%s did not accept %s with a warning", d.dev().name, badImage), err)
	}
	d.out.ok("%s accepts %s, with a warning", d.dev().name, badImage)
	d.out.quote(warning)
	return nil
}

// deploy creates a Deployment as an application team would, and returns the server's warnings.
func (m member) deploy(ctx context.Context, name, image string, opts ...client.CreateOption) (string, error) {
	var warnings strings.Builder
	config := rest.CopyConfig(m.Config)
	config.WarningHandler, config.WarningHandlerWithContext = rest.NewWarningWriter(&warnings, rest.WarningWriterOptions{}), nil
	team, err := client.New(config, client.Options{Mapper: m.Client.RESTMapper()})
	if err != nil {
		return "", err
	}
	labels := map[string]string{"app.kubernetes.io/name": "shop", "team": "storefront"}
	err = team.Create(ctx, &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name},
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "shop", Image: image, SecurityContext: &corev1.SecurityContext{RunAsNonRoot: new(true)}}}},
			},
		},
	}, opts...)
	return warnings.String(), err
}
