package helm

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"helm.sh/helm/v3/pkg/release"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	edictobject "github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/test/sandbox"
)

// Each action is killed after its first write, then after its second, and so on until it gets through.
func TestKilledAtEveryWrite(t *testing.T) {
	t.Parallel()
	files := templates(settings,
		configMap("hook", `helm.sh/hook: "pre-install,post-upgrade,pre-delete", helm.sh/hook-delete-policy: hook-succeeded`),
		configMap("upgrading", `helm.sh/hook: pre-upgrade, helm.sh/hook-delete-policy: hook-succeeded`),
		configMap("deleting", `helm.sh/hook: pre-delete, helm.sh/hook-delete-policy: hook-succeeded`))
	syncing := func(f *fixture) error { _, err := f.trySync(f.ctx); return err }
	uninstalling := func(f *fixture) error { _, err := f.tryUninstall(); return err }
	nothing := func(*fixture) {}
	installed := func(f *fixture) { f.sync(); f.set("color", "blue", "extra", true) }
	upgraded := func(f *fixture) { installed(f); f.sync() }
	for name, test := range map[string]struct {
		prepare func(*fixture)
		action  func(*fixture) error
	}{"install": {nothing, syncing}, "upgrade": {installed, syncing}, "uninstall": {upgraded, uninstalling}} {
		for _, next := range []string{"sync", "uninstall"} {
			t.Run(name+" then "+next, func(t *testing.T) {
				f := newFixture(t, files)
				f.apply("")
				for n := int32(1); ; n++ {
					f.release.Values = table{}
					test.prepare(f)
					died := f.dieAfter(n, func() error { return test.action(f) })
					if next == "sync" {
						f.proxy.Reset()
						f.sync()
						f.wantSettled()
						f.wantExists(false, "ConfigMap", "hook", "upgrading", "deleting")
						equal(t, 0, f.count(http.MethodDelete, "/settings"))
					}
					f.uninstall()
					f.wantHistory("")
					f.wantExists(false, "ConfigMap", "settings", "extra", "hook", "upgrading", "deleting")
					if !died {
						equal(t, true, n > 3)
						return
					}
				}
			})
		}
	}
}

func (f *fixture) wantSettled() {
	f.Helper()
	equal(f, f.release.Mark.Digest, f.state().Digest)
	records := f.session().history
	for _, r := range records {
		equal(f, r == records.newest(), r.status() == release.StatusDeployed)
		equal(f, false, r.status().IsPending())
	}
	f.wantExists(true, "ConfigMap", "settings")
	if f.release.Values["extra"] == true {
		f.wantExists(true, "ConfigMap", "extra")
	}
}

func (f *fixture) forceStatus(status release.Status) {
	s := f.session()
	must(f, s.setStatus(f.ctx, s.history.newest(), status, ""))
}

func TestRecoveryFromEveryStatus(t *testing.T) {
	for _, status := range []release.Status{
		release.StatusUnknown, release.StatusFailed, release.StatusSuperseded,
		release.StatusPendingInstall, release.StatusPendingUpgrade, release.StatusPendingRollback,
	} {
		t.Run(string(status), func(t *testing.T) {
			f := newFixture(t, templates(settings))
			f.sync()
			uid := f.get("ConfigMap", "settings").GetUID()
			f.forceStatus(status)
			equal(t, 2, f.sync().Revision)
			f.wantSettled()
			equal(t, uid, f.get("ConfigMap", "settings").GetUID())
		})
	}
}

func TestSomeoneElsesOperationIsAwaited(t *testing.T) {
	f := newFixture(t, templates(settings))
	f.sync()
	f.forceStatus(release.StatusPendingUpgrade)
	// What `helm upgrade` leaves: labels from an earlier revision, its time among them.
	f.edit("Secret", firstRecord, `{"metadata": {"labels": {"edict.dev/revision": "0", "modifiedAt": "1"}}}`)
	f.proxy.Reset()
	var busy *BusyError
	equal(t, true, errors.As(f.syncError("pending-upgrade"), &busy))
	equal(t, f.state().Modified.Add(5*time.Minute), busy.Until)
	_, err := f.tryUninstall()
	equal(t, true, errors.As(err, &BusyError{}))
	f.wantNoWrites()

	f.release.Options.Timeout = &metav1.Duration{Duration: time.Nanosecond}
	f.sync()
	f.wantHistory("1 failed, 2 deployed")
}

func TestInterruptedOperationIsHandedOver(t *testing.T) {
	f := newFixture(t, templates(settings))
	f.release.Mark.Registration = "here"
	f.sync()
	f.forceStatus(release.StatusPendingUpgrade)
	f.release.Mark.Owner, f.release.Mark.Registration = "heir", "elsewhere"
	equal(t, true, errors.As(f.syncError("pending-upgrade"), &BusyError{}))

	f.release.Mark.Registration = "here"
	f.sync()
	f.wantHistory("1 failed, 2 deployed")
}

func TestCorruptRecord(t *testing.T) {
	f := newFixture(t, templates(settings))
	f.sync()
	f.edit("Secret", firstRecord, `{"stringData": {"release": "?"}}`)
	f.set("color", "blue")
	wantText(t, fmt.Sprint(f.sync().Warnings), "cannot be decoded")
	f.wantSettled()

	f.edit("Secret", "sh.helm.release.v1.app.v2", `{"stringData": {"release": "?"}}`)
	wantText(t, fmt.Sprint(f.uninstall().Warnings), "stay in the cluster")
	f.wantHistory("")
}

func TestRepeatedFailuresKeepTheLastGoodRevision(t *testing.T) {
	f := newFixture(t, templates(settings, widgetCRD, widget, job("after", "helm.sh/hook: post-upgrade")))
	f.sync()
	uid := f.get("Widget", "one").GetUID()
	f.set("color", "blue", "extra", true, "after", sandbox.OutcomeFail)
	for range 10 {
		f.syncFails("post-upgrade hook")
	}
	f.wantHistory("1 deployed, 11 failed")

	// Going back undoes all that the failed revisions did.
	f.release.Values = table{}
	f.set()
	equal(t, true, slices.ContainsFunc(f.preview().Former, func(o Object) bool { return o.Name == "extra" }))
	f.sync()
	f.wantSettled()
	equal[any](t, table{"color": "red"}, f.data("settings"))
	equal[any](t, table{"color": "red"}, f.get("Widget", "one").Object["spec"])
	equal(t, uid, f.get("Widget", "one").GetUID())
}

func TestAtomic(t *testing.T) {
	f := newFixture(t, templates(settings, job("after", `helm.sh/hook: "post-install,post-upgrade"`)))
	f.release.Options.Atomic, f.release.Options.UpgradeOptions.MaxHistory = true, new(int32(0))
	f.set("after", sandbox.OutcomeFail)
	f.syncFails("was uninstalled")
	f.wantHistory("")
	f.wantExists(false, "ConfigMap", "settings")

	f.set("after", "")
	f.sync()
	f.set("after", sandbox.OutcomeFail, "color", "blue", "extra", true)
	f.syncFails("was rolled back")
	f.wantHistory("1 superseded, 2 failed, 3 deployed")
	equal(t, "", f.state().Digest)
	equal[any](t, table{"color": "red"}, f.data("settings"))
	f.wantExists(false, "ConfigMap", "extra")
}

func TestCleanupOnFail(t *testing.T) {
	f := newFixture(t, templates(settings, job("after", "helm.sh/hook: post-upgrade, helm.sh/hook-delete-policy: hook-failed")))
	f.sync()
	f.release.Options.UpgradeOptions.CleanupOnFail = true
	f.set("after", sandbox.OutcomeFail, "extra", true)
	f.syncFails("was cleaned up")
	f.wantExists(true, "ConfigMap", "settings")
	f.wantExists(false, "ConfigMap", "extra")
	f.wantExists(false, "Job", "after")
}

func TestBusyAPIServerIsAskedAgain(t *testing.T) {
	f := newFixture(t, templates(settings))
	var refused atomic.Bool
	f.proxy.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method != http.MethodPatch || !strings.Contains(r.URL.Path, "/configmaps") || refused.Swap(true) {
			return false
		}
		w.WriteHeader(http.StatusGatewayTimeout)
		return true
	})
	f.sync()
	equal(t, 2, f.count(http.MethodPatch, "/configmaps"))
	f.wantHistory("1 deployed")
}

const credentialsHook = "---\n{apiVersion: v1, kind: Secret, metadata: {name: credentials, annotations: {helm.sh/hook: pre-install}}}\n"

func TestAFailedFirstRevisionIsUpgraded(t *testing.T) {
	f := newFixture(t, templates(settings, credentialsHook, configMap("upgraded", "helm.sh/hook: pre-upgrade"),
		job("before", "helm.sh/hook: pre-install"), job("after", "helm.sh/hook: post-install")))
	// No object has been written while a hook before them fails, so that install is still owed.
	f.set("before", sandbox.OutcomeFail)
	f.syncFails("pre-install hook")
	f.set("before", "", "after", sandbox.OutcomeFail)
	f.syncFails("post-install hook")
	f.wantExists(false, "ConfigMap", "upgraded")
	uid := f.get("Secret", "credentials").GetUID()

	f.sync()
	f.wantExists(true, "ConfigMap", "upgraded")
	equal(t, uid, f.get("Secret", "credentials").GetUID())
}

func TestAnInterruptedInstallKeepsTheDataOfItsHooks(t *testing.T) {
	f := newFixture(t, templates(settings, credentialsHook, configMap("installed", "helm.sh/hook: post-install")))
	f.sync()
	uid := f.get("Secret", "credentials").GetUID()
	must(t, fleet.Hub.Client.Delete(f.ctx, f.get("ConfigMap", "installed")))
	f.forceStatus(release.StatusPendingInstall)
	f.sync()
	f.wantExists(true, "ConfigMap", "installed")
	equal(t, uid, f.get("Secret", "credentials").GetUID())
}

func TestUndoingSparesWhatItDidNotMakeOrMayHoldOthers(t *testing.T) {
	f := newFixture(t, templates(settings, widgetCRD, configMap("own", ""), job("after", "helm.sh/hook: post-install")))
	f.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: $NS}}")
	f.take = []edictobject.Key{f.preview().Foreign[0].Key}
	f.release.Options.Atomic = true
	f.set("after", sandbox.OutcomeFail)
	f.syncFails("was uninstalled")
	f.wantExists(false, "ConfigMap", "own")
	f.wantExists(true, "ConfigMap", "settings")
	f.wantExists(true, "CustomResourceDefinition", "widgets.$NS.example.com")
}

func TestRepeatedFailuresInstallAnewIfAsked(t *testing.T) {
	f := newFixture(t, templates(settings, configMap("upgraded", "helm.sh/hook: post-upgrade"), configMap("installed", "helm.sh/hook: post-install"),
		job("before", "helm.sh/hook: 'post-install,pre-upgrade', helm.sh/hook-weight: '-1'")))
	f.release.Options.InstallOptions.RecoverAfterConsecutiveFailures = new(int32(2))
	f.set("before", sandbox.OutcomeFail)
	f.syncFails("post-install hook")
	f.syncFails("pre-upgrade hook")
	f.set("before", "")
	f.sync()
	f.wantExists(true, "ConfigMap", "installed")
	f.wantExists(false, "ConfigMap", "upgraded")
}
