package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"
)

// ageHeartbeat spares a test the wait for the heartbeat of a hub that it has killed to grow old.
func (m *managed) ageHeartbeat(hub string) {
	m.w.Helper()
	then := time.Now().Add(-80 * time.Second).UTC().Format(time.RFC3339)
	m.w.hub.patchStatus(m.ref(), fmt.Sprintf(`{"status": {"heartbeats": {%q: {"time": %q, "validSeconds": 75}}}}`, hub, then))
}

// Not parallel: it replaces the hub with one that has no Lease, as the README starts it.
func TestEveryReaderKnowsThatTheHubHasStopped(t *testing.T) {
	const beat, tenant = "/status/heartbeats/edict-hub/validSeconds", "--as $NS"
	w := newWorld(t).viewer()
	w.grantViewing()
	killHub(t)
	startHub(t, "--leader-elect=false")
	first, second := w.register("a", 0), w.register("b", 1)
	w.source("s", "", "a", namespace("$NS"))
	w.profile("p", withDrift+refs("s")).ready()
	w.hub.await(first.ref(), beat, "75")
	w.hub.expect(second.ref(), beat, "")
	w.hub.delete(first.ref())
	w.hub.await(second.ref(), beat, "75")
	w.awaitStatus(tenant, 0, "All in force: 1 profile on 1 cluster")

	// A heartbeat wakes no reconciler.
	reconciles := func() int {
		found, err := w.series(suite.hub, `controller_runtime_reconcile_total{controller="labeller",result="success"}`)
		w.must(err)
		count, err := strconv.Atoi(strings.Fields(found[0])[1])
		w.must(err)
		return count
	}
	before := reconciles()
	for i := range 40 {
		second.ageHeartbeat(fmt.Sprint("edict-hub-", i))
	}
	if woken := reconciles() - before; woken > 10 {
		t.Errorf("40 heartbeats started %d reconciles", woken)
	}

	ui, address, err := suite.fleet.StartDashboard(t.Context(), suite.binary, append(w.flags, "--as", w.ns, "--port=0")...)
	w.must(err)
	shows := func(part string) {
		t.Helper()
		w.eventually(func() error {
			page, err := fetch(strings.TrimPrefix(address, "http://"), "/")
			if err != nil {
				return err
			}
			return w.contains(page, part)
		})
	}
	shows(`<main id="main">`)
	suite.hub.Kill()
	second.ageHeartbeat("edict-hub")
	w.awaitStatus(tenant, 3, "Out of date", "the hub has stopped", "As last seen: 1 ready")
	w.edict(0, "cluster list "+tenant+" "+strings.Join(w.flags, " "), "Stale", "the hub has stopped")
	w.edict(3, "drift "+strings.Join(w.flags, " "), "Out of date: drift since", "the hub has stopped")
	shows(`<main id="main" class="outdated">`)

	// This is all that a hub of format 1 leaves.
	w.hub.patchStatus(second.ref(), `{"status": {"heartbeats": null}}`)
	w.awaitStatus(tenant, 0, "this hub sends no heartbeat")
	second.ageHeartbeat("edict-hub")

	second.proxy.Reset()
	startHub(t, "--leader-elect=false")
	w.awaitStatus(tenant, 0, "All in force")
	shows(`<main id="main">`)
	second.expectWrites(0)
	w.must(ui.Interrupt())
}
