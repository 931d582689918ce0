package agentpatch

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/yaml"

	"github.com/edict/edict/internal/kube/object"
)

func TestPatchesChangeTheAgentAndCannotBreakIt(t *testing.T) {
	const pod = "/spec/template/spec"
	merge := func(namespace, name, container string) string {
		return fmt.Sprintf("{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: %s, name: %s}, spec: {template: {spec: {containers: [%s]}}}}", namespace, name, container)
	}
	for text, want := range map[string]string{
		`[{op: add, path: ` + pod + `/priorityClassName, value: high}]`:                                            `"priorityClassName":"high"`,
		`{target: {kind: Deployment}, patch: '[{op: add, path: ` + pod + `/priorityClassName, value: high}]'}`:     `"priorityClassName":"high"`,
		merge("own", "agent", "{name: agent, workingDir: /w}"):                                                     `"name":"agent","image":"edict:1","args":["agent"],"workingDir":"/w"`,
		merge("projectsveltos", "sveltos-agent-manager", "{name: manager, workingDir: /w}"):                        `"name":"agent","image":"edict:1","args":["agent"],"workingDir":"/w"`,
		merge("projectsveltos", "sveltos-agent-manager", "{name: manager, image: projectsveltos/sveltos-agent:1}"): "an image of Sveltos's",
		merge("own", "agent", "{name: agnet, workingDir: /w}"):                                                     "without an image",
		merge("own", "other", "{name: agent}"):                                                                     "does not match",
		merge("own", "agent", "{name: agent, args: [hub]}"):                                                        "leave its name, command and args alone",
		`[{op: add, path: /spec/replicas, value: 0}]`:                                                              "leave both alone",
		`[{op: add, path: ` + pod + `/nodeSelecter, value: {a: b}}]`:                                               "nodeSelecter",
	} {
		var d appsv1.Deployment
		if err := yaml.Unmarshal([]byte(merge("own", "agent", "{name: agent, image: 'edict:1', args: [agent]}")), &d); err != nil {
			t.Fatal(err)
		}
		patched, err := apply(text, &d)
		got := object.JSON(patched)
		if err != nil {
			got = err.Error()
		} else if patched.Namespace != "own" || patched.Name != "agent" {
			t.Errorf("%s has renamed it: %s", text, got)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}
