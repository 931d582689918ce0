// Package preview runs the hub's pipeline on a checkout, and writes nothing: Render
// with no cluster at all, and Plan against the fleet, on connections that cannot persist.
package preview

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/download/artifact"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/preview/checkout"
	"github.com/edict/edict/internal/preview/output"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/render"
)

// parallelClusters is how many clusters are worked on at a time.
const parallelClusters = 16

// Progress hears of the work.
type Progress interface {
	Set(doing string, total int)
	Step()
}

// Options are those of both commands.
type Options struct {
	Files *checkout.Checkout
	// Folders stand in for the artifacts of Flux sources, by <namespace>/<name>.
	Folders map[string]string
	// Clusters, each <name> or <namespace>/<name>, limit the work to those.
	Clusters   []string
	LuaMethods types.NamespacedName
	Progress   Progress
}

// previewer is what both commands share.
type previewer struct {
	Options
	// world is the management cluster with the files applied.
	world *world
	// promotions has the ClusterPromotion of the files behind each stage's profile.
	promotions map[string]*checkout.Object
	renderer   *render.Renderer
	artifacts  *artifact.Store
	// hub is nil if there is no management cluster.
	hub *management

	mu       sync.Mutex
	findings output.Findings
	trees    map[string]func() (*artifact.Tree, error)
}

func begin(options Options) *previewer {
	r := &previewer{
		Options: options, world: newWorld(), renderer: render.NewRenderer(), artifacts: artifact.NewStore(),
		trees: map[string]func() (*artifact.Tree, error){}, promotions: map[string]*checkout.Object{},
	}
	r.renderer.LuaMethods = options.LuaMethods
	for _, fault := range options.Files.Faults {
		r.fail(at(fault.Place, fault.Message))
	}
	for _, warning := range options.Files.Warnings {
		r.warn(at(warning.Place, warning.Message))
	}
	if len(options.Files.Objects)+len(options.Files.Faults) == 0 {
		r.fail(output.Finding{Message: "the files hold no object; a folder is searched for .yaml, .yml and .json files, and for kustomizations"})
	}
	return r
}

func at(place checkout.Place, message string) output.Finding {
	return output.Finding{File: place.File, Line: place.Line, Message: message}
}

func (r *previewer) fail(f output.Finding) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.findings.Errors = append(r.findings.Errors, f)
}

func (r *previewer) warn(f output.Finding) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.findings.Warnings = append(r.findings.Warnings, f)
}

func (r *previewer) failed() bool { return len(r.findings.Errors) > 0 }

// finish gives all that was found.
func (r *previewer) finish() output.Findings {
	if !r.failed() {
		for name := range r.Folders {
			if r.trees[name] == nil {
				r.warn(output.Finding{Message: fmt.Sprintf("--source %s has no effect, as no profile read a Flux source of that name", name)})
			}
		}
	}
	r.findings.Tidy()
	return r.findings
}

// resolve gives the targets of every profile whose choice is known, and reports the others if they are in the files.
func (r *previewer) resolve(ctx context.Context) map[string]selection.Targets {
	r.world.pick(ctx)
	all := map[string]selection.Targets{}
	for id, profile := range r.world.profiles {
		targets, unusable := selection.Resolve(ctx, r.world, profile)
		if unusable == nil {
			all[id] = targets
		}
		// The check of references reports a missing set, with its line.
		dangling := slices.ContainsFunc(profile.Spec.SetRefs, func(set string) bool { return r.world.sets[object.ProfileID(profile.Namespace, set)] == nil })
		if cause := cmp.Or(unusable, selection.Cycle(ctx, r.world, profile)); cause != nil && !dangling && r.written(profile) != nil {
			r.fail(r.locate(profile, "", cause))
		}
	}
	return all
}

// written is the profile in the files, or the promotion that makes it, if it is there.
func (r *previewer) written(profile *configv1.ClusterProfile) *checkout.Object {
	kind := configv1.GroupVersion.WithKind(object.ProfileKind(selection.ID(profile))).GroupKind()
	return cmp.Or(r.promotions[selection.ID(profile)], r.Files.Find(object.Key{GroupKind: kind, Namespace: profile.Namespace, Name: profile.Name}))
}

// chosen gives the clusters that --cluster names, in order.
func (r *previewer) chosen(namespace string) ([]*libv1.SveltosCluster, error) {
	clusters := slices.DeleteFunc(sorted(r.world.clusters), func(c *libv1.SveltosCluster) bool { return namespace != "" && c.Namespace != namespace })
	if len(r.Clusters) == 0 {
		return clusters, nil
	}
	var known, picked []string
	for _, c := range clusters {
		known = append(known, selection.ID(c))
	}
	for _, name := range r.Clusters {
		found := slices.DeleteFunc(slices.Clone(known), func(id string) bool { return id != name && !strings.HasSuffix(id, "/"+name) })
		if len(found) > 1 {
			return nil, fmt.Errorf("--cluster %s fits %s; write <namespace>/<name>", name, strings.Join(found, " and "))
		} else if len(found) == 0 {
			return nil, fmt.Errorf("there is no cluster %s; the clusters are: %s", name, cmp.Or(problem.Join(known, 20), "none"))
		}
		picked = append(picked, found[0])
	}
	return slices.DeleteFunc(clusters, func(c *libv1.SveltosCluster) bool { return !slices.Contains(picked, selection.ID(c)) }), nil
}

// forEach works on the clusters in parallel, and gives the results in their order.
func forEach[T any](r *previewer, doing string, clusters []*libv1.SveltosCluster, work func(*libv1.SveltosCluster) T) []T {
	r.Progress.Set(doing, len(clusters))
	results := make([]T, len(clusters))
	var group errgroup.Group
	group.SetLimit(parallelClusters)
	for i, c := range clusters {
		group.Go(func() error {
			defer r.Progress.Step()
			results[i] = work(c)
			return nil
		})
	}
	_ = group.Wait()
	return results
}

// assumeHealthy is for a cluster that the hub has not met.
func assumeHealthy(c *libv1.SveltosCluster) {
	c.Status.Ready, c.Status.ConnectionStatus = true, libv1.ConnectionHealthy
}
