package deploy

import (
	"context"
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/deploy/claims"
	"github.com/edict/edict/internal/deploy/plan"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/revision"
	"github.com/edict/edict/internal/revision/store"
	"github.com/edict/edict/test/sandbox"
)

var server *sandbox.Cluster

func TestMain(m *testing.M) { sandbox.RunTests(m, &server) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// endless is a line that a pass leaves only by its own choice. It hands over the context of each wait.
type endless chan context.Context

func (endless) Waiting() bool { return true }

func (l endless) Rejoin(ctx context.Context) {
	l <- ctx
	<-ctx.Done()
}

// alone are the neighbours of a cluster's only profile.
type alone struct{}

func (alone) Departing(context.Context, types.NamespacedName) bool          { return false }
func (alone) Undecided(context.Context, string) (string, bool)              { return "", false }
func (alone) Wanted(context.Context) (map[string]*revision.Revision, error) { return nil, nil }

func TestAPassThatOnlyWroteLetsOthersGoFirst(t *testing.T) {
	ctx, line := t.Context(), make(endless)
	conn, err := kube.ConnectHub(ctx, server.Config)
	must(t, err)
	engine := New(ctx, conn, store.New(conn, "revisions"), func(types.NamespacedName) {})
	owner := claims.Owner{Summary: types.NamespacedName{Namespace: "fleet", Name: "summary"}, Profile: "profile", Cluster: "cluster"}
	request := Request{
		Options: plan.Options{Owner: owner, Drift: plan.DriftRepaired}, Remote: conn, State: engine.NewState(owner.Summary), Neighbours: alone{}, Line: line,
		Store: func(context.Context, configv1.Inventory, []configv1.FeatureID) error { return nil },
	}
	// start gives the pass's result, or else the context of its wait.
	done := make(chan Result, 1)
	start := func(key, value string) (*Result, context.Context) {
		o, err := revision.Edits{}.NewObject(map[string]any{
			"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"namespace": "default", "name": "banner"}, "data": map[string]any{key: value},
		}, false)
		must(t, err)
		request.Wanted = &revision.Revision{Objects: []*revision.Object{o}}
		go func() {
			result, err := engine.Run(ctx, request)
			if err != nil {
				t.Error(err)
			}
			done <- result
		}()
		select {
		case result := <-done:
			request.Inventory = result.Inventory
			return &result, nil
		case waiting := <-line:
			return nil, waiting
		}
	}
	banner := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "banner"}}
	readBack := func() error {
		_, err := store.NewReader(conn, "revisions").Get(ctx, request.State.StoredAs())
		return err
	}
	_, waiting := start("text", "one")
	if waiting == nil {
		t.Fatal("the pass has ended ahead of the line")
	}
	if must(t, server.Client.Get(ctx, client.ObjectKeyFromObject(banner), banner)); banner.Data["text"] != "one" {
		t.Errorf("the cluster has %v while the pass waits", banner.Data)
	}
	if err := readBack(); !errors.Is(err, store.ErrLost) {
		t.Errorf("the Revision was stored ahead of the line: %v", err)
	}

	c := engine.Client(owner, conn, request.State, nil)
	at, err := c.Locate(ctx, object.ID{Key: request.Wanted.Objects[0].Key}, "v1", false)
	must(t, err)
	must(t, sandbox.Eventually(ctx, func() error {
		if _, shown := c.Follow(object.ID{}, at).Get(at.NamespacedName); !shown {
			return errors.New("the watch does not show the object")
		}
		return nil
	}))
	// The pass takes a second signal only once it has judged the first.
	signals := request.State.Subscription
	for range 2 {
		signals.NoteEdit()
		must(t, sandbox.Eventually(ctx, func() error {
			if len(signals.Edited()) > 0 && waiting.Err() == nil {
				return errors.New("the pass has not taken the signal")
			}
			return nil
		}))
	}
	if waiting.Err() != nil {
		t.Fatal("the pass took its own write for an edit by hand")
	}

	banner.Data["text"] = "by hand"
	must(t, server.Client.Update(ctx, banner))
	request.Inventory = (<-done).Inventory
	must(t, readBack())
	if len(signals.Edited()) == 0 {
		t.Error("the repair would have to wait in line")
	}

	if result, _ := start("text", "one"); result == nil || len(result.Drifts) != 1 {
		t.Fatalf("a repair is not reported at once: %+v", result)
	}
	if result, _ := start("no key", "two"); result == nil || len(result.Problems) == 0 {
		t.Fatalf("a refusal is not reported at once: %+v", result)
	}
	must(t, readBack())
}
