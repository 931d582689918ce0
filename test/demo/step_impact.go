package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/edict/edict/test/sandbox"
)

func (d *demo) checkImpact(ctx context.Context) error {
	policy, from, to, args := editedPolicy, labelBefore, labelAfter, []string{"plan", "--impact"}
	switch command, err := sandbox.KyvernoCommand(ctx); {
	case errors.Is(err, sandbox.ErrNoBinary):
		d.out.note("Kyverno's command is missing, so the change is to the native policy. KYVERNO_CLI=<path> names one.")
		policy, from, to = nativePolicy, anyTag, tagWithV
	case err != nil:
		return err
	default:
		args = append(args, "--kyverno-command", command)
	}
	d.out.note("a pull request would change %s to %s in %s", from, to, policy)
	var source corev1.ConfigMap
	at, key := sourceOf(policy)
	if err := d.fleet.Hub.Client.Get(ctx, at, &source); err != nil {
		return err
	}
	source.TypeMeta, source.ObjectMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}, metav1.ObjectMeta{Namespace: at.Namespace, Name: at.Name}
	source.Data[key] = strings.Replace(source.Data[key], from, to, 1)
	text, err := yaml.Marshal(source)
	file := filepath.Join(d.fleet.Dir, "change.yaml")
	if err := errors.Join(err, os.WriteFile(file, text, 0o600)); err != nil {
		return err
	}
	return d.show(ctx, append(args, "-f", file), "1 workload would be refused", d.prod().name, "Deployment default/shop")
}
