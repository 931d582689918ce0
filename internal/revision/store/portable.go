package store

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/redact"
	"github.com/edict/edict/internal/revision"
	"github.com/edict/edict/internal/tenant"
)

// portable is what a pass needs of a Revision beyond its stored text. It is the first line of an exported one.
type portable struct {
	Hashes                                              map[configv1.FeatureID]string
	ObjectProblems, KustomizeProblems, Warnings, Doubts problem.List
	References                                          []string
	Matches                                             revision.Matches
	StableEdits                                         string
	Tenant                                              tenant.Tenant
	// Secrets are those values to redact that the content holds anyway. The others stay in the hub.
	Secrets []string
	// Lines has the line of each object and probe, below zero if it is in a template's output.
	Lines    []int
	Releases []portableRelease
}

// portableRelease has an entry also for a release that could not be rendered.
type portableRelease struct {
	Namespace, Name, Field            string
	RepositoryName, Chart, Constraint string
	Problem                           *problem.Problem
}

// Export gives a Revision as a file for a cluster's agent, and a name that follows from that. Its releases must name their archives.
func (s *Store) Export(ctx context.Context, r *revision.Revision) (name string, data []byte, _ error) {
	key, err := s.signingKey(ctx)
	if err != nil {
		return "", nil, err
	}
	lines, _ := encode(r, func(release *revision.Release) string { return release.Archive })
	text := string(format(lines, nil))
	p := portable{
		Hashes: r.Hashes(), ObjectProblems: r.ObjectProblems, KustomizeProblems: r.KustomizeProblems, Warnings: r.Warnings, Doubts: r.Doubts,
		References: r.References, Matches: r.Matches, StableEdits: r.Edits.Stable, Tenant: r.Tenant, Secrets: r.Redactor.FoundIn(text),
	}
	for _, o := range slices.Concat(r.Objects, r.Probes) {
		if p.Lines = append(p.Lines, o.Origin.Line); o.Origin.Rendered {
			p.Lines[len(p.Lines)-1] *= -1
		}
	}
	for _, release := range r.Releases {
		p.Releases = append(p.Releases, portableRelease{
			release.Namespace, release.Name, release.Field, release.RepositoryName, release.Chart.ChartName, release.Chart.Version, release.Problem,
		})
	}
	text = object.JSON(p) + "\n" + text
	return "content-" + sign(key, text), []byte(text), nil
}

// Import reads what Export has made.
func Import(data []byte) (*revision.Revision, error) {
	var p portable
	first, text, _ := strings.Cut(string(data), "\n")
	lines, err := parse(text, func(string) ([]line, error) { return nil, ErrLost })
	if err = errors.Join(err, json.Unmarshal([]byte(first), &p)); err != nil {
		return nil, err
	}
	r, _, err := decode(lines)
	if err != nil {
		return nil, err
	}
	objects := slices.Concat(r.Objects, r.Probes)
	rendered := slices.DeleteFunc(r.Releases, func(release *revision.Release) bool { return release.Problem != nil })
	if len(objects) != len(p.Lines) {
		return nil, ErrLost
	}
	for i, o := range objects {
		o.Origin.Line, o.Origin.Rendered = max(p.Lines[i], -p.Lines[i]), p.Lines[i] < 0
	}
	r.Releases = nil
	for _, more := range p.Releases {
		release := &revision.Release{Namespace: more.Namespace, Name: more.Name, Problem: more.Problem}
		if more.Problem == nil && len(rendered) == 0 {
			return nil, ErrLost
		} else if more.Problem == nil {
			release, rendered = rendered[0], rendered[1:]
		}
		release.Field, release.RepositoryName, release.Chart.ChartName, release.Chart.Version = more.Field, more.RepositoryName, more.Chart, more.Constraint
		r.Releases = append(r.Releases, release)
	}
	r.ObjectProblems, r.KustomizeProblems, r.Warnings, r.Doubts = p.ObjectProblems, p.KustomizeProblems, p.Warnings, p.Doubts
	r.References, r.Matches, r.Edits.Stable, r.Tenant = p.References, p.Matches, p.StableEdits, p.Tenant
	r.Redactor = r.Concealing((*redact.Redactor)(nil).With(p.Secrets...))
	return r.WithHashes(p.Hashes), nil
}
