package revision

import (
	"slices"

	configv1 "github.com/edict/edict/api/config/v1beta1"
)

// Hashes gives the Hash of each feature.
func (r *Revision) Hashes() map[configv1.FeatureID]string {
	hashes := map[configv1.FeatureID]string{}
	for _, feature := range configv1.Features() {
		hashes[feature] = r.Hash(feature)
	}
	return hashes
}

// WithHashes gives a copy that stands for other content, which has those Hashes.
func (r *Revision) WithHashes(hashes map[configv1.FeatureID]string) *Revision {
	next := *r
	next.hashes = hashes
	return &next
}

// Part gives what goes to the management cluster, or else all the rest. Each part is unknown where the whole is.
func (r *Revision) Part(local bool) *Revision {
	part := r.WithHashes(r.Hashes())
	elsewhere := func(o *Object) bool { return o.Local != local }
	part.Objects, part.Probes = slices.DeleteFunc(slices.Clone(r.Objects), elsewhere), slices.DeleteFunc(slices.Clone(r.Probes), elsewhere)
	if local {
		part.Releases = nil
	}
	return part
}
