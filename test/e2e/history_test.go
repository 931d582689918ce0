package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	histories "github.com/edict/edict/internal/history"
)

func TestTheHistoryKeeps400Days(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var (
		archive = histories.Archive{Client: w.hub.Client, Live: client.NewNamespacedClient(w.hub.Client, w.ns)}
		subject = histories.Subject{Profile: w.ns + "-p", Cluster: types.NamespacedName{Namespace: w.ns, Name: "gone"}}
		j       = histories.Journal{Journal: &edictv1.Journal{}}
		before  map[string]string
	)
	// A change every 20 days, of which the first switches one policy and the others a second.
	for day := 500; day > 0; day -= 20 {
		at, name := time.Now().Add(-time.Duration(day)*24*time.Hour), fmt.Sprint("day", day)
		now := map[string]string{"ClusterPolicy.kyverno.io old": "Enforce", "ClusterPolicy.kyverno.io " + name: "Audit"}
		j.Deploy(at, edictv1.Version{Change: name, Revision: name}, nil, "")
		j.Hold(at, before, now)
		// However fast the test runs, the deploy of 400 days ago has then ended before the limit.
		j.Reach(at.Add(time.Microsecond), edictv1.ReasonProvisioned, "", true)
		for range 2 {
			w.must(archive.Append(t.Context(), subject, j.Entries))
		}
		before, j.Entries = now, nil
	}
	kept, err := archive.Trim(t.Context(), []histories.Subject{subject}, time.Now())
	if w.must(err); len(kept) != histories.KeptBodies || kept[len(kept)-1] != "day20" {
		t.Errorf("the bodies of %v are kept", kept)
	}
	w.edict(0, "history --cluster $NS/gone --at 400d", "Revision day400", "(content collected)", "Enforce   ClusterPolicy   old", "Audit     ClusterPolicy   day400")
	w.edict(0, "history --cluster $NS/gone --at 399d -o json", `"name": "old"`, `"certain": true`)
	w.edict(1, "history --cluster $NS/gone --at 450d", "begins at")
	if rows := strings.Count(w.edict(0, "history $NS-p --limit 0 -o csv"), "\nday"); rows != 20 {
		t.Errorf("%d Revisions are listed, want 20", rows)
	}
}
