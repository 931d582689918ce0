package deploy

import (
	"context"
	"encoding/json"
	"slices"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/deploy/cluster"
	"github.com/edict/edict/internal/deploy/helm"
	"github.com/edict/edict/internal/deploy/observe"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/pull"
	"github.com/edict/edict/internal/revision"
	"github.com/edict/edict/internal/revision/store"
)

// Keep stores a Revision that a cluster's agent is to deploy, for the history, and has the state name it.
// It gives it the generated values of the newest of the earlier ones, so that a hub that has restarted sends the same.
func (e *Engine) Keep(ctx context.Context, state *State, wanted *revision.Revision, earlier []string) (*revision.Revision, error) {
	inventory := &configv1.Inventory{Revisions: earlier}
	applied, _, err := e.applied(ctx, wanted, inventory, false)
	if state.named = ""; err != nil || len(earlier)+len(wanted.Objects)+len(wanted.Releases) == 0 {
		return wanted, err
	}
	wanted = keepGenerated(ctx, nil, wanted, applied, inventory)
	stored, err := e.prepare(ctx, state, wanted)
	if err == nil {
		err = e.revisions.Put(ctx, stored, append(earlier, "")[0])
	}
	if err == nil {
		state.named = stored.Name
	}
	return wanted, err
}

// Named puts a Revision first among those that an inventory names.
func Named(name string, earlier []string) []string {
	rest := slices.DeleteFunc(slices.Clone(earlier), func(other string) bool { return other == name })
	return append([]string{name}, rest[:min(len(rest), history-1)]...)
}

// Export adds a Revision and its charts to the files for a cluster's agent, and gives its name. sent names the files that the agent has.
// A chart that cannot be had is a problem of its release. It also gives those problems.
func (e *Engine) Export(ctx context.Context, r *revision.Revision, sent []string, files pull.Files) (_ string, unsent problem.List, _ error) {
	exported := r.WithHashes(r.Hashes())
	exported.Releases = slices.Clone(r.Releases)
	for i, written := range r.Releases {
		if written.Problem != nil || written.Absent {
			continue
		}
		release, err := *written, error(nil)
		if release.Archive, err = e.revisions.ArchiveOf(ctx, written); err != nil {
			return "", nil, err
		}
		chart := func(ctx context.Context) ([]byte, error) {
			content, err := e.chartOf(ctx, written)
			if err != nil {
				return nil, err
			}
			return json.Marshal(content)
		}
		if !slices.Contains(sent, release.Archive) {
			if _, err = e.chartOf(ctx, written); err != nil {
				release.Problem = releaseProblem(written, r, err)
				unsent.Add(release.Problem)
			}
		}
		if exported.Releases[i] = &release; err == nil {
			files[release.Archive] = chart
		}
	}
	name, data, err := e.revisions.Export(ctx, exported)
	files[name] = func(context.Context) ([]byte, error) { return data, nil }
	return name, unsent, err
}

// chartOf gives a chart's files, and stores them for a rollback.
func (e *Engine) chartOf(ctx context.Context, r *revision.Release) (map[string][]byte, error) {
	request := observe.Request(&cluster.Client{}, r)
	if r.Archive != "" {
		// One that is lost is downloaded again.
		request.Source.Local, _ = e.revisions.Chart(ctx, r.Archive)
	}
	files, err := e.charts.Files(ctx, request)
	if err == nil && e.revisions.PutChart(ctx, r, func(context.Context) (map[string][]byte, error) { return files, nil }) != nil {
		go e.storeChart(r, request)
	}
	return files, err
}

func releaseProblem(release *revision.Release, of *revision.Revision, err error) *problem.Problem {
	kind := problem.Failed
	if helm.IsPermanent(err) {
		kind = problem.Invalid
	}
	return problem.New(kind, "%s: %s", release.Key(), of.Redactor.Text(err.Error())).At(problem.Place{Field: release.Field})
}

// Import reads a Revision that the hub has exported, and puts its charts into the agent's own store.
func (e *Engine) Import(ctx context.Context, name string, file func(context.Context, string) ([]byte, error)) (*revision.Revision, error) {
	data, err := file(ctx, name)
	if err != nil {
		return nil, err
	}
	r, err := store.Import(data)
	for i := 0; err == nil && i < len(r.Releases); i++ {
		if release := r.Releases[i]; release.Archive != "" {
			err = e.revisions.PutChart(ctx, release, func(ctx context.Context) (files map[string][]byte, _ error) {
				data, err := file(ctx, release.Archive)
				if err == nil {
					err = json.Unmarshal(data, &files)
				}
				return files, err
			})
		}
	}
	return r, err
}
