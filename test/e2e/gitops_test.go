package e2e

import (
	"fmt"
	"os"
	"testing"

	kstatus "github.com/fluxcd/cli-utils/pkg/kstatus/status"
	lua "github.com/yuin/gopher-lua"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/kube/object"
)

// argoHealth runs the example's check as Argo CD does: with the object in the global obj, and without the string library.
func (w *world) argoHealth(kind string, profile *unstructured.Unstructured) (health, message string) {
	w.Helper()
	text, err := os.ReadFile("../../examples/argocd/argocd-cm.yaml")
	w.must(err)
	var settings struct{ Data map[string]string }
	w.must(yaml.Unmarshal(text, &settings))
	state := lua.NewState(lua.Options{SkipOpenLibs: true})
	defer state.Close()
	lua.OpenBase(state)
	state.SetGlobal("obj", luaValue(state, profile.Object))
	w.must(state.DoString(settings.Data["resource.customizations.health.config.projectsveltos.io_"+kind]))
	result := state.Get(-1)
	return state.GetField(result, "status").String(), lua.LVAsString(state.GetField(result, "message"))
}

func luaValue(state *lua.LState, value any) lua.LValue {
	table := state.NewTable()
	switch value := value.(type) {
	case map[string]any:
		for key, item := range value {
			table.RawSetString(key, luaValue(state, item))
		}
	case []any:
		for _, item := range value {
			table.Append(luaValue(state, item))
		}
	case int64:
		return lua.LNumber(value)
	case nil:
		return lua.LNil
	default:
		return lua.LString(fmt.Sprint(value))
	}
	return table
}

func (w *world) expectHealth(profile *unstructured.Unstructured, flux kstatus.Status, argo string) {
	w.Helper()
	result, err := kstatus.Compute(profile)
	w.must(err)
	for _, kind := range []string{"ClusterProfile", "Profile"} {
		if health, message := w.argoHealth(kind, profile); result.Status != flux || health != argo || message == "" {
			w.Fatalf("Flux sees %s and Argo CD %s (%q), want %s and %s, in %s", result.Status, health, message, flux, argo, object.JSON(profile.Object["status"]))
		}
	}
}

func TestFluxAndArgoReadEveryState(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	p := profile{w, w.ns + "-p"}
	reaches := func(p profile, reason string, flux kstatus.Status, argo string) *unstructured.Unstructured {
		t.Helper()
		var seen *unstructured.Unstructured
		w.eventually(func() (err error) {
			if seen, err = w.hub.read(p.ref()); err != nil {
				return err
			}
			conditions, _, _ := unstructured.NestedSlice(seen.Object, "status", "conditions")
			for _, item := range conditions {
				if c, _ := item.(map[string]any); c["type"] == edictv1.ConditionReady && c["reason"] == reason && c["observedGeneration"] == seen.GetGeneration() {
					return nil
				}
			}
			return fmt.Errorf("the reason is not %s: %s", reason, object.JSON(conditions))
		})
		w.expectHealth(seen, flux, argo)
		return seen
	}

	// A dry run shows a write as it is before the hub has seen it.
	created := w.hub.stub(p.ref())
	w.must(w.hub.Client.Create(t.Context(), created, client.DryRunAll))
	w.expectHealth(created, kstatus.InProgressStatus, "Progressing")
	p.set(withDrift + refs("s"))
	reaches(p, edictv1.ReasonNoClusters, kstatus.InProgressStatus, "Suspended")
	a, b := w.register("a", 0), w.register("b", 1)
	reaches(p, edictv1.ReasonInvalidInput, kstatus.FailedStatus, "Degraded")
	w.source("s", "", "k", cm("Not_A_Name", "1"))
	reaches(p, edictv1.ReasonFailed, kstatus.InProgressStatus, "Degraded")

	// One cluster of two is not the fleet.
	a.apply(crd(policyGroup, "Rule"))
	w.source("s", "", "k", rule("r", "Enforce"))
	w.hub.awaitCondition(p.summary(a), edictv1.ConditionReady, edictv1.ReasonProvisioned)
	reaches(p, edictv1.ReasonProvisioning, kstatus.InProgressStatus, "Progressing")
	b.apply(crd(policyGroup, "Rule"))
	edited := reaches(p, edictv1.ReasonProvisioned, kstatus.CurrentStatus, "Healthy")
	w.must(w.hub.Client.Patch(t.Context(), edited, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"continueOnError":true}}`)), client.DryRunAll))
	w.expectHealth(edited, kstatus.InProgressStatus, "Progressing")

	rival := w.profile("rival", refs("s"))
	reaches(rival, edictv1.ReasonConflict, kstatus.FailedStatus, "Degraded")
	rival.set("syncMode: DryRun")
	reaches(rival, edictv1.ReasonDryRun, kstatus.InProgressStatus, "Suspended")
	rival.set("clusterRefs: [{kind: Node}]")
	reaches(rival, edictv1.ReasonUnsupported, kstatus.FailedStatus, "Degraded")

	p.patch("metadata: {annotations: {" + edictv1.DriftAnnotation + ": " + edictv1.DriftReport + "}}")
	w.hub.await(p.summary(a), "/metadata/annotations/edict.dev~1drift", edictv1.DriftReport)
	// An agent that has this later content has heard of the annotation.
	w.source("s", "", "k", rule("r", "Enforce")+rule("later", "Audit"))
	a.await(ruleRef("later"), "/spec/action", "Audit")
	a.patch(ruleRef("r"), "spec: {action: Audit}")
	reaches(p, edictv1.ReasonDrifted, kstatus.InProgressStatus, "Degraded")
	a.patch(ruleRef("r"), "spec: {action: Enforce}")
	p.ready()
	w.hub.patch(a.ref(), "spec: {paused: true}")
	reaches(p, edictv1.ReasonPaused, kstatus.InProgressStatus, "Suspended")
	b.proxy.Close()
	reaches(p, edictv1.ReasonUnreachable, kstatus.InProgressStatus, "Degraded")
	w.hub.delete(p.ref())
	reaches(p, edictv1.ReasonUnreachable, kstatus.TerminatingStatus, "Degraded")
}
