package helm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"slices"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	edictobject "github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/worker"
)

const maxRenderedSize = 64 << 20

func renderJob() worker.Job[renderOrder, renderResult] {
	return worker.Job[renderOrder, renderResult]{Name: "chart", Work: renderInWorker, Repeatable: true, Shareable: func(r renderResult) bool { return r.Files != nil }}
}

func init() { renderJob().Serve() }

// renderOrder is all that a chart's templates can see. Values go as JSON, whose types are those that Helm gives them.
type renderOrder struct {
	Chart        packedChart
	Values       string
	Release      chartutil.ReleaseOptions
	Capabilities chartutil.Capabilities
	Lookups      []*lookup
	Sensitive    bool
}

// renderResult counts only if nothing is Unanswered. The hub then reads those objects and orders the render again, so no worker waits for a cluster.
type renderResult struct {
	Files      map[string]string
	Failure    string
	Unanswered []*lookup
}

// lookup is one call of the template function. With neither an Answer nor a Refusal, there is no such object.
type lookup struct {
	APIVersion, Kind, Namespace, Name string

	Answer  json.RawMessage
	Refusal string
}

type packedChart struct {
	Metadata, Values string
	Templates, Files []*chart.File
	Dependencies     []packedChart
}

func pack(c *chart.Chart) packedChart {
	p := packedChart{Metadata: edictobject.JSON(c.Metadata), Values: edictobject.JSON(c.Values), Templates: c.Templates, Files: c.Files}
	for _, sub := range c.Dependencies() {
		p.Dependencies = append(p.Dependencies, pack(sub))
	}
	return p
}

func (p packedChart) unpack() (*chart.Chart, error) {
	c := &chart.Chart{Templates: p.Templates, Files: p.Files}
	for _, packed := range p.Dependencies {
		sub, err := packed.unpack()
		if err != nil {
			return nil, err
		}
		c.AddDependency(sub)
	}
	return c, errors.Join(json.Unmarshal([]byte(p.Metadata), &c.Metadata), json.Unmarshal([]byte(p.Values), &c.Values))
}

func renderInWorker(o renderOrder) (result renderResult) {
	// Helm's warnings quote values.
	log.SetOutput(io.Discard)
	var values, top map[string]any
	loaded, err := o.Chart.unpack()
	if err = errors.Join(err, json.Unmarshal([]byte(o.Values), &values)); err == nil {
		top, err = chartutil.ToRenderValuesWithSchemaValidation(loaded, values, o.Release, &o.Capabilities, true)
	}
	if err == nil {
		result.Files, err = engine.RenderWithClientProvider(loaded, top, lookupClient{known: o.Lookups, unanswered: &result.Unanswered})
	}
	err = withhold(o.Sensitive, templatePlace, err)
	size := 0
	for _, text := range result.Files {
		size += len(text)
	}
	if size > maxRenderedSize {
		err = fmt.Errorf("chart %s renders %d MiB, over the limit of %d MiB", loaded.Name(), size>>20, maxRenderedSize>>20)
	}
	if err != nil {
		result.Failure = err.Error()
	}
	if err != nil || len(result.Unanswered) > 0 {
		result.Files = nil
	}
	return result
}

// lookupClient is as much of a client as the function lookup uses.
type lookupClient struct {
	dynamic.NamespaceableResourceInterface
	asked      lookup
	known      []*lookup
	unanswered *[]*lookup
}

func (c lookupClient) GetClientFor(apiVersion, kind string) (dynamic.NamespaceableResourceInterface, bool, error) {
	c.asked.APIVersion, c.asked.Kind = apiVersion, kind
	return c, true, nil
}

func (c lookupClient) Namespace(name string) dynamic.ResourceInterface {
	c.asked.Namespace = name
	return c
}

func (c lookupClient) Get(_ context.Context, name string, _ metav1.GetOptions, _ ...string) (*unstructured.Unstructured, error) {
	found := &unstructured.Unstructured{}
	return found, c.answer(name, found)
}

func (c lookupClient) List(context.Context, metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	found := &unstructured.UnstructuredList{}
	return found, c.answer("", found)
}

func (c lookupClient) answer(name string, into runtime.Object) error {
	c.asked.Name = name
	same := func(l *lookup) bool {
		return l.APIVersion == c.asked.APIVersion && l.Kind == c.asked.Kind && l.Namespace == c.asked.Namespace && l.Name == name
	}
	switch i := slices.IndexFunc(c.known, same); {
	case i < 0 && !slices.ContainsFunc(*c.unanswered, same):
		*c.unanswered = append(*c.unanswered, &c.asked)
	case i < 0:
	case c.known[i].Refusal != "":
		return errors.New(c.known[i].Refusal)
	case c.known[i].Answer != nil:
		return runtime.DecodeInto(unstructured.UnstructuredJSONScheme, c.known[i].Answer, into)
	}
	return apierrors.NewNotFound(schema.GroupResource{}, name)
}
