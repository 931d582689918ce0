package clustersummary

import (
	"bytes"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/deploy/plan"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/revision"
)

const (
	vanishedBytes = 32 << 20
	// vanishedLifetime is how long after a summary has gone a restore may bring it back.
	vanishedLifetime = time.Hour
	// restoreLasts is how long after that a change of content is taken for a part of the restore.
	restoreLasts = time.Minute
)

// vanished is what the hub knew of a summary that went with no withdrawal. A restore that makes every object anew brings
// it back with no status, and then only this tells that the cluster runs something newer than the backup has.
type vanished struct {
	at        time.Time
	inventory *configv1.Inventory
	features  []configv1.FeatureSummary
	journal   edictv1.Journal
	// profile is set if the hub let the summary go, as for a deregistration. It is no restore unless the profile is made anew too.
	profile types.UID
}

// doubt is a feature as the cluster runs it, while the backup may yet turn out to have other content.
type doubt struct {
	configv1.FeatureSummary
	// ends is zero until the feature has rendered.
	ends time.Time
}

func (r *reconciler) noteVanished(name types.NamespacedName, m *memory) {
	if m == nil || m.foreign || m.abandoned || selection.Empty(m.status.Inventory) {
		return
	}
	v := &vanished{at: time.Now(), inventory: m.status.Inventory, features: m.told.FeatureSummaries, journal: m.status.Journal}
	if m.released && len(m.status.Restored)+len(m.doubted) == 0 {
		v.profile = m.profile
	}
	size, _ := plan.Size(v.inventory)
	r.vanished.Put(name, v, size)
}

// resumeVanished gives a summary that has come back the status that its namesake had.
func (r *reconciler) resumeVanished(s *situation, m *memory) {
	if m.profile != "" {
		return
	}
	m.profile = s.profile.UID
	v, _ := r.vanished.Get(s.owner.Summary)
	if v == nil {
		return
	}
	r.vanished.Put(s.owner.Summary, nil, 0)
	if m.status.Inventory != nil || v.profile == s.profile.UID || time.Since(v.at) > vanishedLifetime {
		return
	}
	m.status.Inventory, m.status.FeatureSummaries, m.recall = v.inventory.DeepCopy(), slices.Clone(v.features), true
	m.status.Inventory.RegistrationUID = string(s.cluster.UID)
	m.told.FeatureSummaries, m.status.Journal = v.features, v.journal
	for _, f := range v.features {
		m.doubted = append(m.doubted, doubt{FeatureSummary: f})
	}
}

// settleDoubts takes the first other content that each feature of a resumed summary has for the backup's.
// A feature that renders as before stays in doubt for a while, since the backup's sources may come later than its summaries.
func (m *memory) settleDoubts(wanted *revision.Revision) {
	m.doubted = slices.DeleteFunc(m.doubted, func(d doubt) bool {
		switch hash := hashOf(d.FeatureID, wanted); {
		case !d.ends.IsZero() && time.Now().After(d.ends):
			return true
		case hash == nil, bytes.Equal(hash, d.Hash):
			return false
		}
		m.status.Restored = append(m.status.Restored, string(d.FeatureID)+"/"+wanted.Hash(d.FeatureID))
		return true
	})
	for i, d := range m.doubted {
		if d.ends.IsZero() && hashOf(d.FeatureID, wanted) != nil {
			m.doubted[i].ends = time.Now().Add(restoreLasts)
		}
	}
}
