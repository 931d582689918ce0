package chaos

import (
	"fmt"
	"os/exec"
	"strings"
	"time"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
)

// edict runs a command as a person would, past the faults of the hub's own link.
func (r *run) edict(args ...string) {
	r.Helper()
	r.changed("edict %s", strings.Join(args, " "))
	output, err := exec.CommandContext(r.Context(), r.binary, append(args, "--reason", "chaos", "--wait", "0", "--kubeconfig", r.fleet.Hub.KubeconfigPath)...).CombinedOutput()
	if err != nil {
		r.Fatalf("edict %v: %v: %s", args, err, output)
	}
}

// rollBack takes back a change to a source or a chart, kills the leader in the middle of that, and ends it by a commit or by resume.
func (r *run) rollBack() {
	const name = "team"
	var (
		objects, app = r.model.sources[name], pick(r, r.model.profiles[name].charts)
		edited       = key{configMap, "steady-3"}
		added        = key{rule, fmt.Sprint("bad-", r.edition())}
		good, bad    func()
		commit       = func() { r.writeProfile(name) }
	)
	edition, before, next := objects[edited], *app, r.edition()
	if r.random.IntN(2) == 0 {
		good, bad = func() { *app = before }, func() { app.version, app.edition = 3-before.version, next }
	} else {
		good = func() { objects[edited] = edition; delete(objects, added) }
		bad, commit = func() { objects[edited], objects[added] = next, next }, func() { r.writeSource(name, "edit "+edited.String()) }
	}
	bad()
	commit()
	r.settle()

	leader := r.leader()
	good()
	r.edict("rollback", name, "--yes")
	r.linger(500 * time.Millisecond)
	leader.Kill()
	r.editByHand()
	r.freeLease()
	rolledBack := finding{notReady, "ClusterProfile " + name}
	r.settle(rolledBack)

	// An unrelated commit changes nothing meanwhile. The other profile's shows that the hub has read it.
	unrelated, later := key{configMap, "steady-4"}, r.edition()
	earlier := r.model.sources["annex"][unrelated]
	r.model.sources["annex"][unrelated] = later
	r.writeSource("annex", "edit "+unrelated.String())
	r.model.sources["annex"][unrelated] = earlier
	r.pulse()
	r.settle(rolledBack)
	r.await("the rollback to be reported", func() bool { return r.condition(name, edictv1.ConditionReady).Reason == edictv1.ReasonRolledBack })

	r.model.sources["annex"][unrelated] = later
	if r.random.IntN(2) == 0 {
		commit()
		return
	}
	bad()
	r.edict("resume", name)
	r.settle()
	good()
	commit()
}
