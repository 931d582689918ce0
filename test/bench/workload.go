package main

import (
	"context"
	"fmt"
	"os/exec"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/edict/edict/test/chartrepo"
	"github.com/edict/edict/test/sandbox"
)

// workload is what each registration gets.
type workload struct {
	// name is that of the profile, and begins those of the objects.
	name    string
	objects int
	// policies are ClusterPolicies. Otherwise they are ConfigMaps, in a namespace named after the registration.
	policies bool
	chart    bool
	// revision is that of the first object, which edits raise.
	revision int
	// revisesAll gives that revision to every object.
	revisesAll bool
}

const revisionAnnotation = "bench.edict.dev/revision"

func (w workload) resource() schema.GroupVersionResource {
	if w.policies {
		return schema.GroupVersionResource{Group: "kyverno.io", Version: "v1", Resource: "clusterpolicies"}
	}
	return schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}
}

func (w workload) objectName(i int) string { return fmt.Sprintf("%s-%04d", w.name, i) }

// stamp differs for each registration and revision, so it shows that the right content arrived.
func (w workload) stamp(i int, registration string) string {
	if i > 0 && !w.revisesAll {
		return registration + "/0"
	}
	return fmt.Sprint(registration, "/", w.revision)
}

// manifest gives one object. For a hub, registration is a template action.
func (w workload) manifest(i int, registration string) string {
	if !w.policies {
		return fmt.Sprintf(`apiVersion: v1
kind: ConfigMap
metadata:
  name: %s
  namespace: %s
  annotations:
    %s: "%s"
data:
  setting: "%[4]s"
`, w.objectName(i), registration, revisionAnnotation, w.stamp(i, registration))
	}
	return fmt.Sprintf(`apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: %s
  annotations:
    %s: "%s"
spec:
  validationFailureAction: Enforce
  background: true
  rules:
  - name: require-label
    match:
      any:
      - resources:
          kinds: [Pod]
    exclude:
      any:
      - resources:
          namespaces: [kube-system, kyverno]
    validate:
      message: "Pods need the label %[1]s (%[3]s)."
      pattern:
        metadata:
          labels:
            %[1]s: "?*"
`, w.objectName(i), revisionAnnotation, w.stamp(i, registration))
}

func (w workload) manifests(from, to int, registration string) string {
	var all []string
	for i := from; i < min(to, w.objects); i++ {
		all = append(all, w.manifest(i, registration))
	}
	return strings.Join(all, "---\n")
}

// charts serves Kyverno's chart, or its stand-in.
type charts struct {
	*chartrepo.Server
	chartrepo.Kyverno
	// documents are the chart as helm renders it, without hooks.
	documents []string
}

func serveChart(ctx context.Context) (c *charts, err error) {
	c = &charts{Server: chartrepo.Start(chartrepo.Options{})}
	if c.Kyverno, err = c.PublishKyverno(ctx); err == nil {
		var rendered string
		rendered, err = runTool(ctx, "", "helm", c.helmArgs("template", "--no-hooks", "--kube-version=1.34.0")...)
		c.documents = strings.Split(rendered, "\n---\n")
	}
	if err != nil {
		c.Close()
	}
	return c, err
}

func (c *charts) helmArgs(verb string, more ...string) []string {
	return append([]string{verb, "kyverno", "kyverno", "--repo", c.URL, "--version", c.Version, "--namespace", "kyverno"}, more...)
}

func (c *charts) policyCRD() string {
	for _, document := range c.documents {
		if strings.Contains(document, "kind: CustomResourceDefinition") && strings.Contains(document, "name: clusterpolicies.kyverno.io") {
			return document
		}
	}
	return ""
}

func runTool(ctx context.Context, input, name string, args ...string) (string, error) {
	path, err := map[string]func(context.Context) (string, error){"helm": sandbox.Helm, "kubectl": sandbox.Kubectl}[name](ctx)
	if err != nil {
		return "", err
	}
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w: %s", name, args[0], err, stderr.String())
	}
	return string(out), nil
}
