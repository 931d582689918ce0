package e2e

import (
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
)

// rewind puts back the content and status that each object had, under its own UID, as an etcd snapshot does.
func (w *world) rewind(objects []unstructured.Unstructured) {
	w.Helper()
	for _, o := range objects {
		live, err := w.hub.read(ref{o.GetAPIVersion(), o.GetKind(), o.GetNamespace(), o.GetName()})
		w.must(err)
		status := o.Object["status"]
		o.SetResourceVersion(live.GetResourceVersion())
		w.must(w.hub.Client.Update(w.Context(), &o))
		if o.Object["status"] = status; slices.Contains([]string{"ClusterSummary", "ClusterProfile"}, o.GetKind()) {
			w.must(w.hub.Client.Status().Update(w.Context(), &o))
		}
	}
}

// Not parallel: it freezes the hub, which then sees each restore as a whole.
func TestRestoreWhileTheHubRuns(t *testing.T) {
	pushOnly(t, "a restore that gives a registration a new UID needs its agent registered again")
	cases := map[string]func(*world, interruption){}
	for form, restore := range map[string]func(*world, []unstructured.Unstructured){"with status": (*world).rewind, "with new UIDs": (*world).restore} {
		cases[form+", then an approval"] = func(w *world, freeze interruption) { holdsWhatIsNewer(w, freeze, restore, true) }
		cases[form+", then a commit"] = func(w *world, freeze interruption) { holdsWhatIsNewer(w, freeze, restore, false) }
	}
	send := func(signal syscall.Signal) func() {
		return func() {
			if err := syscall.Kill(suite.hub.PID(), signal); err != nil {
				t.Error(err)
			}
		}
	}
	shareInterruption(t, send(syscall.SIGSTOP), send(syscall.SIGCONT), cases)
}

func holdsWhatIsNewer(w *world, freeze interruption, restore func(*world, []unstructured.Unstructured), approve bool) {
	c, repository := w.register("c", 0), w.charts()
	commit := func(version string) (p profile) {
		manifests := func(name string) string {
			if version == "1" {
				return cm(name, version)
			}
			return cm(name, version) + cm(name+"-newer", "1")
		}
		w.must(repository.PublishFiles("app", version+".0.0", w.templates(manifests("charted"))))
		w.source("s", "", "a", manifests("policy"))
		p = w.profile("p", withDrift+refs("s")+"helmCharts:\n"+chart(repository.URL, "app", version+".0.0", ""))
		c.await(configMap("policy"), "/data/v", version)
		c.await(configMap("charted"), "/data/v", version)
		p.ready()
		return p
	}
	commit("1")
	backup := slices.DeleteFunc(w.backUp(), func(o unstructured.Unstructured) bool { return strings.HasSuffix(o.GetKind(), "Configuration") })
	p := commit("2")
	uid := c.uid(configMap("charted-newer")) + c.uid(configMap("policy-newer"))
	c.proxy.Reset()
	freeze(nil, func() { restore(w, backup) })
	w.hub.awaitCondition(p.summary(c), edictv1.ConditionReady, edictv1.ReasonWithdrawalHeld, "backup")
	c.idle(3)
	message := p.await(edictv1.ReasonWithdrawalHeld, "backup")
	c.expectWrites(0)

	if !approve {
		commit("3")
		if now := c.uid(configMap("charted-newer")) + c.uid(configMap("policy-newer")); now != uid {
			w.Fatal("a newer object was deleted on the way")
		}
		return
	}
	p.approve(regexp.MustCompile(`approve-withdrawal: "(\w+)"`).FindStringSubmatch(message)[1])
	p.ready()
	c.expect(configMap("policy"), "/data/v", "1")
	c.expect(configMap("charted"), "/data/v", "1")
	c.expectAbsent(configMap("charted-newer"))
}
