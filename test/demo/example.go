package main

import (
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/edict/edict/test/chartrepo"
)

// Names in examples/fleet that the steps rely on.
const (
	exampleDir      = "examples/fleet"
	sourceNamespace = "fleet-policies"
	kyvernoProfile  = "kyverno"
	nativeProfile   = "native-admission"
	policySource    = "policies"
	nativePolicy    = "no-latest-tag-native"
)

// buildExample returns what `kubectl kustomize dir` prints.
func buildExample(dir string) (string, error) {
	objects, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), dir)
	if err != nil {
		return "", fmt.Errorf("building %s (run the demo from the root of the repository): %w", dir, err)
	}
	manifest, err := objects.AsYaml()
	return string(manifest), err
}

// localize points every chart at the local repository, and Kyverno's at the version served there.
func localize(manifest, repositoryURL, kyvernoVersion string) string {
	manifest = regexp.MustCompile(`repositoryURL: \S+`).ReplaceAllLiteralString(manifest, "repositoryURL: "+repositoryURL)
	const kyverno = "chartName: kyverno/kyverno\n    chartVersion: "
	return strings.Replace(manifest, kyverno+chartrepo.KyvernoVersion+"\n", kyverno+kyvernoVersion+"\n", 1)
}

func named(apiVersion, kind, name string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{"apiVersion": apiVersion, "kind": kind, "metadata": map[string]any{"name": name}}}
}

func clusterPolicy(name string) *unstructured.Unstructured {
	return named("kyverno.io/v1", "ClusterPolicy", name)
}

func validatingPolicy(name string) *unstructured.Unstructured {
	return named("policies.kyverno.io/v1", "ValidatingPolicy", name)
}

// sourceOf gives the ConfigMap and the key that hold a policy.
func sourceOf(policy string) (client.ObjectKey, string) {
	source := client.ObjectKey{Namespace: sourceNamespace, Name: policySource}
	if policy == nativePolicy {
		source.Name = nativeProfile
	}
	return source, policy + ".yaml"
}

func nativeBinding() *unstructured.Unstructured {
	return named("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicyBinding", nativePolicy)
}
