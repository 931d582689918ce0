package alertroute

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/problem"
)

const alertDenials alert = "DenialsRose"

func denialWords(cluster string) words {
	return words{
		"Denials have risen after a change on " + cluster, "The rise in denials has ended on " + cluster,
		"that Revision is no longer deployed, or it has refused nothing for 30 minutes",
	}
}

// risesChanged passes over the writes of a DenialReport that only count.
func risesChanged() builder.Predicates {
	return builder.WithPredicates(predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		old, _ := e.ObjectOld.(*edictv1.DenialReport)
		next, _ := e.ObjectNew.(*edictv1.DenialReport)
		return !slices.EqualFunc(old.Status.Rises, next.Status.Rises, func(a, b edictv1.DenialRise) bool {
			return a.Profile == b.Profile && a.DeployedAt.Equal(&b.DeployedAt)
		})
	}})
}

// observeDenials adds the rises that the clusters' own hubs have found.
func (v *view) observeDenials(ctx context.Context, cache client.Reader) error {
	var reports edictv1.DenialReportList
	if err := cache.List(ctx, &reports, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	for i := range reports.Items {
		cluster := client.ObjectKeyFromObject(&reports.Items[i])
		if v.clusters[cluster] == nil {
			continue
		}
		for _, rise := range reports.Items[i].Status.Rises {
			revision := "Revision " + cmp.Or(rise.Change, rise.Revision)
			if rise.Commit != "" {
				revision += " (commit " + rise.Commit + ")"
			}
			v.note(alertDenials, cluster, rise.Profile, finding{text: fmt.Sprintf(
				"%s has refused %s since %s, against %d in the hour before. The latest: %s refused %s. See edict denials --cluster %s",
				revision, problem.Count(int(rise.Count), "request"), rise.DeployedAt.UTC().Format(time.RFC3339), rise.Before, rise.Policy, rise.Workload, cluster)})
		}
	}
	return nil
}
