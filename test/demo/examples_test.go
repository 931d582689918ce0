package main

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	"helm.sh/helm/v3/pkg/kube"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/edict/edict/api"
	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/preview"
	"github.com/edict/edict/internal/preview/checkout"
	"github.com/edict/edict/internal/terminal"
	"github.com/edict/edict/templates"
	"github.com/edict/edict/test/sandbox"
)

const root = "../../"

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func TestKustomizationsListEveryManifest(t *testing.T) {
	for _, dir := range []string{exampleDir, "examples/gatekeeper"} {
		listing, err := os.ReadFile(filepath.Join(root, dir, "kustomization.yaml"))
		check(t, err, fs.WalkDir(os.DirFS(root+dir), ".", func(path string, _ fs.DirEntry, err error) error {
			if strings.HasSuffix(path, ".yaml") && path != "kustomization.yaml" && !strings.Contains(string(listing), "- "+path+"\n") {
				t.Errorf("%s does not list %s", dir, path)
			}
			return err
		}))
	}
}

func TestLocalizeLeavesNoPublicRepository(t *testing.T) {
	example, err := buildExample(root + exampleDir)
	check(t, err)
	local := localize(example, "http://127.0.0.1:1", "9.9.9")
	for text, want := range map[string]int{
		"repositoryURL:": chartsInExample, "repositoryURL: http://127.0.0.1:1\n": chartsInExample, "chartVersion: 9.9.9": 1,
		replicasBefore: 1, labelBefore: 1,
	} {
		if got := strings.Count(local, text); got != want {
			t.Errorf("%q appears %d times, want %d", text, got, want)
		}
	}
}

// TestExamplesAreValid renders and applies the examples without the hub, so a
// failure here is the example's and not the hub's.
func TestExamplesAreValid(t *testing.T) {
	ctx := t.Context()
	fleet, err := sandbox.Start(ctx, sandbox.Options{Clusters: 1})
	check(t, err)
	t.Cleanup(fleet.Stop)
	hub := fleet.Hub
	var crds strings.Builder
	check(t, api.WriteCRDs(&crds), hub.Apply(ctx, crds.String()), api.AddToScheme(hub.Client.Scheme()))
	for _, dir := range []string{exampleDir, "examples/gatekeeper"} {
		example, err := buildExample(root + dir)
		check(t, err, hub.Apply(ctx, example))
	}

	d := &demo{out: printer{w: io.Discard}, members: []member{
		{Cluster: hub, name: "dev-1", env: "dev"}, {Cluster: fleet.Clusters[0], name: "prod-1", env: "prod"},
	}}
	for _, m := range d.members {
		for _, name := range d.profiles() {
			profile := getProfile(t, hub, name)
			for _, chart := range profile.Spec.HelmCharts {
				check(t, m.Apply(ctx, renderStandIn(t, m, chart)))
			}
		}
		check(t, m.Apply(ctx, renderPolicies(t, exampleDir, m)))
		check(t, m.expectSpec(ctx, validatingPolicy("stand-in-no-host-pid"), "validationActions", byEnv(m, "[Audit]", "[Deny]")))

		constraints := renderPolicies(t, "examples/gatekeeper", m)
		objects, err := templates.DecodeAll(constraints)
		if want := byEnv(m, "enforcementAction: warn", "enforcementAction: deny"); err != nil || len(objects) != 2 || !strings.Contains(constraints, want) {
			t.Errorf("Gatekeeper for %s: %v; want two objects and %q in:\n%s", m.name, err, want, constraints)
		}
	}
	check(t, d.checkRendering(ctx), d.checkRefusal(ctx))

	t.Run("the simulator satisfies Helm's wait", func(t *testing.T) {
		clientset, err := kubernetes.NewForConfig(d.prod().Config)
		check(t, err)
		checker, deployment := kube.NewReadyChecker(clientset, t.Logf), admissionController()
		deployment.SetGroupVersionKind(appsv1.SchemeGroupVersion.WithKind("Deployment"))
		check(t, sandbox.Eventually(ctx, func() error {
			ready, err := checker.IsReady(ctx, &resource.Info{Namespace: deployment.Namespace, Name: deployment.Name, Object: deployment})
			if !ready {
				return errors.Join(errors.New("the Deployment is not ready for Helm"), err)
			}
			return nil
		}))
		check(t, d.prod().Client.Get(ctx, client.ObjectKeyFromObject(deployment), deployment))
		if ready := deployment.Status.ReadyReplicas; ready != 3 {
			t.Errorf("prod has %d ready replicas, want 3", ready)
		}
	})

	t.Run("against Kyverno's own CRDs", func(t *testing.T) {
		install, err := os.ReadFile(root + "../shared/kyverno/install-1.13.1.yaml")
		if err != nil {
			t.Skipf("Kyverno's manifest is not beside the repository: %v", err)
		}
		documents := slices.DeleteFunc(strings.Split(string(install), "\n---\n"), func(document string) bool {
			return !strings.Contains(document, "\n  name: clusterpolicies.kyverno.io\n") && !strings.Contains(document, "\n  name: policyexceptions.kyverno.io\n")
		})
		if len(documents) != 2 {
			t.Fatalf("found %d of the 2 CRDs", len(documents))
		}
		prod := d.prod()
		check(t, prod.Apply(ctx, strings.Join(documents, "\n---\n")))
		// The new schema is in force once it refuses a field that the stand-in's allowed.
		check(t, sandbox.Eventually(ctx, func() error {
			if prod.Apply(ctx, "{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: probe}, spec: {unknown: 1}}") == nil {
				return errors.New("the stand-in's schema is still in force")
			}
			return nil
		}))
		for _, m := range d.members {
			check(t, prod.Apply(ctx, renderPolicies(t, exampleDir, m)))
		}
	})
}

func getProfile(t *testing.T, hub *sandbox.Cluster, name string) (profile configv1.ClusterProfile) {
	check(t, hub.Client.Get(t.Context(), client.ObjectKey{Name: name}, &profile))
	return profile
}

func render(t *testing.T, m member, text string) string {
	cluster := map[string]any{"metadata": map[string]any{"name": m.name, "labels": map[string]any{"env": m.env}}}
	result, err := templates.NewEngine().Render(templates.Request{Text: text, Context: templates.Context{Cluster: cluster}})
	check(t, err)
	return result.Text
}

// renderPolicies gives what `edict render` prints, and fails on any warning of it.
func renderPolicies(t *testing.T, dir string, m member) string {
	options := preview.Options{Files: checkout.Load(t.Context(), checkout.Options{Paths: []string{root + dir}}), Clusters: []string{m.name}, Progress: terminal.StartProgress(io.Discard, "", 0)}
	rendering, err := preview.Render(t.Context(), preview.RenderOptions{Options: options, Labels: map[string]string{"env": m.env, "gatekeeper": "true"}, SkipCharts: true})
	var manifests strings.Builder
	if check(t, err); len(rendering.Errors)+len(rendering.Warnings) > 0 {
		t.Fatalf("%s: %+v", dir, rendering.Findings)
	}
	check(t, rendering.WriteManifests(&manifests))
	return manifests.String()
}

func renderStandIn(t *testing.T, m member, entry configv1.HelmChart) string {
	chart, err := loader.Load("../chartrepo/standins/" + filepath.Base(entry.ChartName))
	check(t, err)
	if chart.Metadata.Version != entry.ChartVersion {
		t.Errorf("the example asks for %s %s, and the stand-in is %s", entry.ChartName, entry.ChartVersion, chart.Metadata.Version)
	}
	values, err := chartutil.ReadValues([]byte(render(t, m, entry.Values)))
	check(t, err)
	values, err = chartutil.ToRenderValues(chart, values, chartutil.ReleaseOptions{Name: entry.ReleaseName, Namespace: entry.ReleaseNamespace}, nil)
	check(t, err)
	files, err := engine.Render(chart, values)
	check(t, err)
	manifest := "apiVersion: v1\nkind: Namespace\nmetadata: {name: " + entry.ReleaseNamespace + "}"
	for _, text := range files {
		manifest += "\n---\n" + text
	}
	return manifest
}
