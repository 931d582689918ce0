package history

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/edict/edict/api"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/test/sandbox"
)

// laggingList answers every list as an API server's cache does that has seen only the first History.
type laggingList struct {
	client.Reader
	first string
}

func (l laggingList) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	list.(*metav1.PartialObjectMetadataList).Items = []metav1.PartialObjectMetadata{{ObjectMeta: metav1.ObjectMeta{Name: l.first}}}
	return nil
}

func TestAppendFindsTheLastHistoryPastALaggingList(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	fleet, err := sandbox.Start(t.Context(), sandbox.Options{})
	must(err)
	t.Cleanup(fleet.Stop)
	var crds strings.Builder
	c := fleet.Hub.Client
	must(errors.Join(api.WriteCRDs(&crds), api.AddToScheme(c.Scheme())))
	for document := range strings.SplitSeq(crds.String(), "\n---\n") {
		if strings.Contains(document, "name: histories.edict.dev") {
			must(fleet.Hub.Apply(t.Context(), document))
		}
	}
	s := Subject{Profile: "base", Cluster: types.NamespacedName{Namespace: metav1.NamespaceDefault, Name: "prod"}}
	archive := Archive{Client: c, Live: laggingList{c, s.part(1)}}
	add := func(age time.Duration) {
		t.Helper()
		must(archive.Append(t.Context(), s, []edictv1.HistoryEntry{{Time: metav1.NewMicroTime(time.Now().Add(-age)), Event: edictv1.HistoryDeploy}}))
	}
	part := func(number int) *edictv1.History {
		return &edictv1.History{ObjectMeta: metav1.ObjectMeta{Namespace: s.Cluster.Namespace, Name: s.part(number)}}
	}
	must(c.Create(t.Context(), part(1)))
	add(2 * time.Minute)
	add(time.Minute)
	must(c.Delete(t.Context(), part(1)))
	add(0)

	second := part(2)
	if must(c.Get(t.Context(), client.ObjectKeyFromObject(second), second)); len(second.Entries) != 3 {
		t.Errorf("the second History has %d entries, want all 3", len(second.Entries))
	}
}
