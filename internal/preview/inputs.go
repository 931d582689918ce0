package preview

import (
	"context"
	"encoding/base64"
	"fmt"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/download/artifact"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/kube/source"
	"github.com/edict/edict/internal/preview/checkout"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/render"
)

// folderScheme starts the URL of an artifact for which a folder stands in. A remoteURL cannot have it.
const folderScheme = "folder:"

// input is that of a render, as the hub makes it.
func (r *previewer) input(profile *configv1.ClusterProfile, spec *configv1.Spec, target *libv1.SveltosCluster, read source.Reader) render.Input {
	return render.Input{Spec: spec, Cluster: target, Annotations: profile.Annotations, Read: selection.Confine(profile, r.asTenant(profile, target, read), r.namespaced), Download: r.download}
}

func (r *previewer) namespaced(ctx context.Context, kind schema.GroupVersionKind) (bool, error) {
	if r.hub == nil {
		return kind.GroupKind() != object.NamespaceKind, nil
	}
	resource, err := r.hub.Resolve(ctx, kind)
	return resource.Namespaced, err
}

func (r *previewer) download(ctx context.Context, request artifact.Request) (*artifact.Artifact, error) {
	if name, local := strings.CutPrefix(request.URL, folderScheme); local {
		r.mu.Lock()
		load := r.trees[name]
		r.mu.Unlock()
		if load == nil {
			return nil, fmt.Errorf("%s is not the URL of an artifact", request.URL)
		}
		tree, err := load()
		return &artifact.Artifact{Tree: tree}, err
	}
	got, err := r.artifacts.Get(ctx, request, nil)
	if _, name, isFlux := strings.Cut(request.Series, "/"); err != nil && isFlux {
		err = fmt.Errorf("%w; %s", err, sourceAdvice(name))
	}
	return got, err
}

func sourceAdvice(name string) string {
	return "give a checkout of it with --source " + name + "=FOLDER"
}

// fromCheckout tells whether the files or --source have a say in an object.
func (r *previewer) fromCheckout(kind schema.GroupVersionKind, name types.NamespacedName) bool {
	return r.Files.Find(keyOf(kind, name)) != nil || kind.Group == checkout.FluxGroup && r.Folders[name.String()] != ""
}

func keyOf(kind schema.GroupVersionKind, name types.NamespacedName) object.Key {
	return object.Key{GroupKind: kind.GroupKind(), Namespace: name.Namespace, Name: name.Name}
}

// read is a source.Reader of the management cluster as it would be with the files applied.
func (r *previewer) read(ctx context.Context, kind schema.GroupVersionKind, name types.NamespacedName) (body map[string]any, err error) {
	key := keyOf(kind, name)
	written := r.Files.Find(key)
	if r.hub != nil {
		if body, err = r.hub.read(ctx, kind, name); err != nil && (!r.fromCheckout(kind, name) || !kube.IsKindMissing(err)) {
			return nil, err
		}
	}
	switch {
	case written == nil:
	case written.Encrypted && body == nil:
		return nil, problem.New(problem.Invalid, "it is encrypted with SOPS; give a decrypted copy instead")
	case written.Encrypted:
		r.warn(at(written.At(), fmt.Sprintf("%s is encrypted with SOPS, so the one on the management cluster is used", key)))
	default:
		if kind.Group == checkout.FluxGroup && body != nil && r.Folders[name.String()] == "" && fetchesOther(body, written.Body) {
			r.warn(at(written.At("spec"), fmt.Sprintf("%s changes, and the plan knows only its present artifact; %s", key, sourceAdvice(name.String()))))
		}
		body = applied(body, written.Body)
	}
	if kind.Group != checkout.FluxGroup {
		return body, nil
	}
	return r.withArtifact(kind, name, body)
}

func fetchesOther(live, written map[string]any) bool {
	for _, field := range []string{"url", "ref", "ignore", "bucketName", "prefix"} {
		before, _ := object.Pointer{"spec", field}.Get(live)
		if after, _ := (object.Pointer{"spec", field}).Get(written); object.JSON(before) != object.JSON(after) {
			return true
		}
	}
	return false
}

// withArtifact has a Flux source publish its folder, if it has one.
func (r *previewer) withArtifact(kind schema.GroupVersionKind, name types.NamespacedName, body map[string]any) (map[string]any, error) {
	folder := r.Folders[name.String()]
	if folder == "" {
		if body != nil && body["status"] == nil {
			return nil, problem.New(problem.Invalid, "Flux has not fetched it; %s", sourceAdvice(name.String()))
		}
		return body, nil
	}
	ignore, _, _ := unstructured.NestedString(body, "spec", "ignore")
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.trees[name.String()] == nil {
		r.trees[name.String()] = sync.OnceValues(func() (*artifact.Tree, error) { return checkout.Artifact(folder, ignore) })
	}
	published := &unstructured.Unstructured{Object: runtime.DeepCopyJSON(body)}
	published.SetGroupVersionKind(kind)
	published.SetNamespace(name.Namespace)
	published.SetName(name.Name)
	published.Object["status"] = map[string]any{"artifact": map[string]any{"url": folderScheme + name.String(), "digest": "checkout"}}
	return published.Object, nil
}

// foldSecret stores a Secret as the API server does.
func foldSecret(secret map[string]any) {
	data := map[string]any{}
	for key, value := range source.Values(secret) {
		data[key] = base64.StdEncoding.EncodeToString([]byte(value))
	}
	secret["data"] = data
	if delete(secret, "stringData"); secret["type"] == nil {
		secret["type"] = "Opaque"
	}
}
