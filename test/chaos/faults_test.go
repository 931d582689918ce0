package chaos

import (
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	configv1 "github.com/edict/edict/api/config/v1beta1"
)

// fault is one kind of trouble. inject makes changes while it lasts, and returns only
// once it has struck and has ended. It does not wait for the hub to recover.
type fault struct {
	name   string
	inject func(*run)
	// slow faults are left out of the short run.
	slow bool
	// atRest faults begin only when every check has passed, and nothing has changed since.
	atRest bool
}

func allFaults() []fault {
	onCluster := func(inject func(*run, *link)) func(*run) {
		return func(r *run) { c := pick(r, r.clusters); r.note("on %s", c.Name); inject(r, c.link) }
	}
	onHub := func(inject func(*run, *link)) func(*run) { return func(r *run) { inject(r, r.hubLink) } }
	throttle := refusing(http.StatusTooManyRequests, metav1.StatusReasonTooManyRequests)
	fail := refusing(http.StatusInternalServerError, metav1.StatusReasonInternalError)
	return append([]fault{
		{name: "SIGKILL", inject: (*run).killLeader},
		{name: "SIGKILL in a Helm action", inject: onCluster((*run).killInHelmAction)},
		{name: "leader steps down", inject: (*run).stopLeader},
		{name: "leader dies and its Lease expires", inject: (*run).loseLeader, slow: true},
		{name: "cluster restarts", inject: (*run).restartCluster},
		{name: "management cluster restarts", inject: (*run).restartManagement, slow: true},
		{name: "cluster hangs", inject: onCluster((*run).hang)},
		{name: "cluster hangs until it counts as down", inject: (*run).hangUntilDown, slow: true},
		{name: "429 from a cluster", inject: onCluster(throttle)},
		{name: "429 from the management cluster", inject: onHub(throttle), slow: true},
		{name: "500 from a cluster", inject: onCluster(fail)},
		{name: "500 from the management cluster", inject: onHub(fail)},
		{name: "lost replies from a cluster", inject: onCluster((*run).loseReplies)},
		{name: "lost replies from the management cluster", inject: onHub((*run).loseReplies)},
		{name: "watches on a cluster expire", inject: onCluster((*run).expireWatches)},
		{name: "watches on the management cluster expire", inject: onHub((*run).expireWatches), slow: true},
		{name: "one watch on the management cluster lags", inject: (*run).moveBehindLaggingWatch, atRest: true, slow: true},
		{name: "credentials rotate", inject: (*run).rotateCredentials},
		{name: "a source breaks, and drift is repaired from the store", inject: (*run).repairFromStore, atRest: true},
		{name: "a source breaks, and the store is damaged", inject: (*run).repairFromDamagedStore, atRest: true, slow: true},
		{name: "an object moves into a broken source", inject: (*run).moveIntoBrokenSource, atRest: true, slow: true},
		{name: "a change is rolled back, and the leader dies", inject: (*run).rollBack, atRest: true, slow: true},
	}, storeFaults()...)
}

// linger lets the hub get some way into its work, so that faults land at varying points.
func (r *run) linger(longest time.Duration) {
	time.Sleep(time.Duration(r.random.Int64N(int64(longest))))
}

// provoke makes changes, and then more work for the hub until struck holds.
func (r *run) provoke(struck func() bool) {
	r.change()
	r.pulse()
	next := time.Now().Add(2 * time.Second)
	r.await("the fault to strike", func() bool {
		if time.Now().After(next) {
			r.pulse()
			next = time.Now().Add(2 * time.Second)
		}
		return struck()
	})
}

func (r *run) killLeader() {
	leader := r.leader()
	r.change()
	r.linger(500 * time.Millisecond)
	r.crash(leader)
}

func (r *run) crash(leader *replica) {
	leader.Kill()
	r.change()
	r.freeLease()
	r.revive()
}

func (r *run) killInHelmAction(l *link) {
	leader, reached := r.leader(), make(chan struct{})
	// An upgrade writes its record, a hook twice, two objects, and then two records.
	var remaining atomic.Int32
	remaining.Store(1 + r.random.Int32N(5))
	defer l.disturb(func(_ http.ResponseWriter, request *http.Request) bool {
		byHelm := strings.Contains(request.URL.Path, "/secrets") || strings.Contains(request.URL.Path, "/jobs") || strings.HasSuffix(request.URL.Path, "-values")
		if byHelm && describe(request).IsWrite() && remaining.Add(-1) == 0 {
			l.loseReply(request, func() { leader.Kill(); close(reached) })
		}
		return false
	})()
	r.upgrade("team")
	r.provoke(func() bool {
		select {
		case <-reached:
			return true
		default:
			return false
		}
	})
	r.crash(leader)
}

func (r *run) stopLeader() {
	leader := r.leader()
	r.change()
	r.linger(500 * time.Millisecond)
	r.must(leader.Stop())
	r.change()
	r.leader()
}

func (r *run) loseLeader() {
	leader := r.leader()
	r.change()
	r.linger(500 * time.Millisecond)
	leader.Kill()
	r.change()
	r.leader()
}

func (r *run) restartCluster() {
	c := pick(r, r.clusters)
	r.note("on %s", c.Name)
	r.change()
	r.linger(500 * time.Millisecond)
	c.Stop()
	c.down = true
	r.change()
	r.must(c.Restart(r.Context()))
	c.down = false
}

func (r *run) restartManagement() {
	r.change()
	r.linger(500 * time.Millisecond)
	r.fleet.Hub.Stop()
	r.editByHand()
	r.must(r.fleet.Hub.Restart(r.Context()))
}

func (r *run) hang(l *link) {
	r.change()
	r.linger(300 * time.Millisecond)
	l.Reset()
	l.Hang()
	defer l.Heal()
	r.provoke(func() bool { return len(l.Requests()) > 0 })
	r.linger(2 * time.Second)
	r.change()
}

func (r *run) hangUntilDown() {
	c := pick(r, r.clusters)
	r.note("on %s", c.Name)
	r.change()
	r.linger(300 * time.Millisecond)
	c.link.Hang()
	defer c.link.Heal()
	r.change()
	r.await(c.Name+" to count as down", func() bool { return r.field(key{"SveltosCluster", c.Name}, "status", "connectionStatus") == "Down" })
	r.change()
}

// disturbSome hands about half of the requests to strike, until a few other than probes and Leases have been struck.
func (r *run) disturbSome(l *link, watches bool, strike func(w http.ResponseWriter, request *http.Request, count func())) {
	var (
		mu     sync.Mutex
		coin   = rand.New(rand.NewPCG(r.random.Uint64(), 0))
		struck atomic.Int32
		enough = 3 + r.random.Int32N(8)
	)
	defer l.disturb(func(w http.ResponseWriter, request *http.Request) bool {
		mu.Lock()
		spared := coin.IntN(2) == 0
		mu.Unlock()
		if spared || !watches && describe(request).IsWatch() {
			return false
		}
		strike(w, request, func() {
			if !describe(request).IsProbe() && !strings.Contains(request.URL.Path, "/leases") {
				struck.Add(1)
			}
		})
		return true
	})()
	r.provoke(func() bool { return struck.Load() >= enough })
}

func refusing(code int32, reason metav1.StatusReason) func(*run, *link) {
	return func(r *run, l *link) {
		r.disturbSome(l, true, func(w http.ResponseWriter, _ *http.Request, count func()) { refuse(w, code, reason); count() })
	}
}

func (r *run) loseReplies(l *link) {
	r.disturbSome(l, false, func(_ http.ResponseWriter, request *http.Request, count func()) { l.loseReply(request, count) })
}

// expireWatches makes changes while nobody watches. Each watch that resumes is then sent on
// with a version from long ago, so that the API server itself answers 410 Gone.
func (r *run) expireWatches(l *link) {
	var struck atomic.Bool
	changed := make(chan struct{})
	defer l.disturb(func(_ http.ResponseWriter, request *http.Request) bool {
		if query := request.URL.Query(); describe(request).IsWatch() && query.Get("resourceVersion") != "" && !query.Has("sendInitialEvents") {
			<-changed
			query.Set("resourceVersion", "1")
			request.URL.RawQuery = query.Encode()
			struck.Store(true)
		}
		return false
	})()
	l.closeWatches()
	r.change()
	close(changed)
	r.await("a watch to expire", struck.Load)
}

// moveBehindLaggingWatch has the hub hear that an object has left one place, and not that it has come to the next.
func (r *run) moveBehindLaggingWatch() {
	m := pick(r, slices.DeleteFunc(r.model.possibleMoves(), func(m move) bool { return m.from.inChart == m.to.inChart }))
	resource := "configmaps"
	if m.to.inChart {
		resource = "clusterprofiles"
	}
	r.leader()
	defer r.hubLink.delayWatches(resource)()
	r.move(m)
	r.await("the hub to hear of the removal", func() bool {
		return slices.ContainsFunc(r.summary(summaryName(m.from.profile, r.clusters[0])).Status.Inventory.Objects, func(e configv1.ObjectEntry) bool {
			return e.Leaving && key{e.Kind, e.Name} == m.object
		})
	})
	// The lag outlasts the hub's grace before a deletion.
	time.Sleep(2 * time.Second)
	r.linger(time.Second)
}

// rotateCredentials revokes the old ones before or after the hub has the new.
func (r *run) rotateCredentials() {
	c := pick(r, r.clusters)
	old := c.account
	steps := []func(){
		func() { r.register(c) },
		func() {
			r.note("%s: revoke %s", c.Name, old)
			r.remove(c.Cluster, key{"ClusterRoleBinding", old})
			r.remove(c.Cluster, key{"ServiceAccount", old})
		},
	}
	for _, i := range r.random.Perm(len(steps)) {
		r.change()
		r.linger(500 * time.Millisecond)
		steps[i]()
	}
}
