package render

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/download"
	"github.com/edict/edict/internal/download/artifact"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/revision"
)

const (
	defaultInterval, shortestInterval = 5 * time.Minute, time.Second
)

// Downloader gives what is at a URL. While that is not known yet, it may give an InProgress problem.
type Downloader func(ctx context.Context, request artifact.Request) (*artifact.Artifact, error)

// fluxKind recognises the kind of a Flux source, in any case.
func fluxKind(name string) (string, bool) {
	for _, kind := range []string{"GitRepository", "OCIRepository", "Bucket"} {
		if strings.EqualFold(kind, name) {
			return kind, true
		}
	}
	return "", false
}

// loadRef reads the source of a policyRef or kustomizationRef. It gives nil for an optional one that is absent.
func (j *job) loadRef(where location, ref configv1.SourceRef, remote *configv1.RemoteURL) (*content, error) {
	if remote != nil {
		return j.loadRemote(where.below("remoteURL"), remote.DeepCopy())
	}
	if _, isFlux := fluxKind(ref.Kind); !isFlux {
		return j.loadValues(where, configv1.ValueFrom{Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name, Optional: ref.Optional})
	}
	name, err := j.reference(where, ref.Namespace, ref.Name)
	if err != nil {
		return nil, err
	}
	return j.loadFlux(where, ref.Kind, name, ref.Optional)
}

func (j *job) loadFlux(where location, kind string, name types.NamespacedName, optional bool) (*content, error) {
	origin := revision.Origin{Kind: kind, Namespace: name.Namespace, Name: name.Name}
	// All references see one revision, or a file that a commit moves could be in neither.
	body := j.fluxSources[origin]
	if body == nil {
		var err error
		if body, err = j.read(where, schema.GroupVersionKind{Group: "source.toolkit.fluxcd.io", Version: "v1", Kind: kind}, name, optional); body == nil {
			return nil, err
		}
		j.fluxSources[origin] = body
	}
	published := func(field string) string {
		value, _, _ := unstructured.NestedString(body, "status", "artifact", field)
		return value
	}
	request := artifact.Request{URL: published("url"), Digest: published("digest"), Series: kind + "/" + name.String()}
	switch complaint, failing := fluxFailure(body); {
	case request.URL == "" && failing:
		return nil, where.problem(problem.Failed, "%s has no artifact: %s", origin, complaint)
	case request.URL == "":
		return nil, where.problem(problem.InProgress, "waiting for Flux's source-controller to give %s an artifact", origin)
	case request.Digest == "":
		return nil, where.problem(problem.Invalid, "the artifact of %s has no digest to check it by; upgrade Flux", origin)
	case failing:
		j.warn(where, "%s is not ready, so its last artifact is used: %s", origin, complaint)
	}
	// It is noted first, so that status can name a commit whose download fails.
	j.noteRevision(request.Series, cmp.Or(published("revision"), request.Digest))
	got, err := j.download(request)
	if err != nil {
		return nil, where.wrap(where.in(origin).wrap(err))
	}
	c := &content{field: where, origin: origin, tree: got.Tree}
	return c, c.annotate(object.Wrap(body).GetAnnotations())
}

// fluxFailure gives the message of a Ready condition that is false.
func fluxFailure(source map[string]any) (message string, failing bool) {
	conditions, _, _ := unstructured.NestedSlice(source, "status", "conditions")
	for _, item := range conditions {
		if c, _ := item.(map[string]any); c["type"] == "Ready" && c["status"] == "False" {
			message, _ = c["message"].(string)
			return problem.Line(message, 500), true
		}
	}
	return "", false
}

func (j *job) loadRemote(where location, remote *configv1.RemoteURL) (*content, error) {
	// As a name, since the URL is shown, and so must not hold a template resource's secrets.
	url, err := j.name(where.below("url"), remote.URL)
	if err != nil {
		return nil, err
	}
	request := artifact.Request{URL: strings.TrimSpace(url), Interval: defaultInterval, InsecureSkipTLSVerify: remote.InsecureSkipTLSVerify, PlainHTTP: remote.PlainHTTP}
	address, err := request.Address()
	if err != nil {
		return nil, where.below("url").wrap(err)
	}
	if remote.Interval != nil && remote.Interval.Duration != 0 {
		if request.Interval = remote.Interval.Duration; request.Interval < shortestInterval {
			return nil, problem.New(problem.Invalid, "%s.interval is %s; give at least %s", where, request.Interval, shortestInterval).At(where.below("interval").place)
		}
	}
	if remote.SecretRef != nil {
		values, name, err := j.credentials(where.below("secretRef"), remote.SecretRef)
		if err != nil {
			return nil, err
		}
		request.Token, request.Username, request.Password = oneLine(values["token"]), oneLine(values["username"]), oneLine(values["password"])
		if request.CA = values["caFile"]; request.Token+request.Password+request.CA == "" {
			return nil, where.below("secretRef").problem(problem.Invalid, "Secret %s has none of the keys token, password and caFile; add one", name)
		}
	}
	got, err := j.download(request)
	if err != nil {
		return nil, where.wrap(err)
	}
	origin := revision.Origin{Kind: revision.RemoteKind, Name: download.Display(address)}
	j.noteRevision(origin.Name, got.Revision)
	return &content{field: where, origin: origin, tree: got.Tree, bare: got.Bare}, nil
}

// oneLine drops the line break with which a Secret made with --from-file usually ends.
func oneLine(value string) string { return strings.TrimRight(value, "\r\n") }

// download gives the same answer throughout one render.
func (j *job) download(request artifact.Request) (got *artifact.Artifact, err error) {
	if got = j.downloads[request]; got != nil {
		return got, nil
	}
	if j.Download == nil {
		return nil, problem.New(problem.Failed, "nothing can be downloaded here")
	}
	if got, err = j.Download(j.ctx, request); err == nil {
		j.downloads[request] = got
	}
	return got, err
}

func (j *job) noteRevision(source, version string) {
	if noted := (configv1.SourceRevision{Source: source, Revision: version}); !slices.Contains(j.desired.Sources, noted) {
		j.desired.Sources = append(j.desired.Sources, noted)
		j.noteVersion("", version)
	}
}

// cleanPath renders the path of a reference.
func (j *job) cleanPath(where location, template string) (string, error) {
	rendered := template
	if err := j.expandFields(where, field{"path", &rendered}); err != nil {
		return "", err
	}
	if rendered == "" && strings.TrimSpace(template) != "" {
		// The root would be every cluster's files at once.
		return "", where.below("path").problem(problem.Invalid, "the template gives nothing for this cluster; have it give . for the root")
	}
	clean, err := artifact.Clean(rendered)
	if err != nil {
		return "", where.below("path").wrap(err)
	}
	return clean, nil
}
