package alertroute

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/intervention"
	"github.com/edict/edict/internal/problem"
)

// alertIntervention is a notice: it is sent once for each Intervention, and has no recovery.
const alertIntervention alert = "Intervention"

const (
	// noticeLifetime is how long after the hub has seen an Intervention a route still takes it up.
	noticeLifetime = time.Hour
	// restoredAge tells one that a restore has created anew.
	restoredAge = 24 * time.Hour
)

// observeInterventions notes the recent ones. The subject's profile also has the Intervention's name, after a space.
func (v *view) observeInterventions(all []edictv1.Intervention) {
	for i := range all {
		one := &all[i]
		if seen := one.Status.SeenAt; seen == nil || time.Since(seen.Time) > noticeLifetime || seen.Sub(one.Spec.Time.Time) > restoredAge || seen.Time.Before(v.created) {
			continue
		}
		var (
			covered []string
			order   = intervention.Order{Intervention: one}
		)
		for _, target := range one.Spec.Clusters {
			if name := (types.NamespacedName{Namespace: one.Namespace, Name: target.Name}); v.clusters[name] != nil {
				covered, order.Target = append(covered, name.String()), target
			}
		}
		if len(covered) > 0 {
			v.note(alertIntervention, types.NamespacedName{}, one.Spec.Profile+" "+one.Namespace+"/"+one.Name, finding{
				text: fmt.Sprintf("%s (on %s)", order.String(), problem.Join(covered, 10)),
			})
		}
	}
}
