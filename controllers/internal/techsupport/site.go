package techsupport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/edict/edict/agent"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/validate"
)

const (
	// mostGaps bounds what errorsFile says of one cluster.
	mostGaps = 50
	// batchSize is how many objects are judged by one reading of the marks.
	batchSize = 500
)

// site is the reading of one cluster.
type site struct {
	// cluster is nil for the management cluster.
	cluster   *libv1.SveltosCluster
	wanted    libv1.Collection
	selectors validate.Selectors

	conn   *kube.Connection
	folder *folder
	marks  func(context.Context) (marks, error)
	gaps   []string
}

// read takes logs last, as they are what fills an archive.
func (s *site) read(ctx context.Context) {
	for i, selector := range s.selectors.Resources {
		s.note(fmt.Sprintf("resources[%d] (%s)", i, selector.Filter.Kind.Kind), s.resources(ctx, selector))
	}
	for i, selector := range s.selectors.Events {
		s.note(fmt.Sprintf("events[%d]", i), s.each(ctx, selector, func(event map[string]any) error {
			if kind := s.wanted.Events[i].Type; kind != "" && event["type"] != kind {
				return nil
			}
			return s.store(tidy(event), "events")
		}))
	}
	for i, selector := range s.selectors.Pods {
		s.note(fmt.Sprintf("logs[%d]", i), s.each(ctx, selector, func(pod map[string]any) error {
			return s.logs(ctx, pod, s.wanted.Logs[i].SinceSeconds)
		}))
	}
}

// resources reads the marks after the objects. An inventory is stored before the write that it describes, so it then covers them.
func (s *site) resources(ctx context.Context, selector *agent.Selector) error {
	var batch []map[string]any
	flush := func() error {
		bodies := batch
		if batch = nil; bodies == nil {
			return nil
		}
		known, err := s.marks(ctx)
		if err != nil {
			return err
		}
		kind := selector.Filter.Kind
		for _, body := range bodies {
			// A script sees no more than the archive does, or what it selects would tell the rest.
			if body = known.withhold(body); body == nil {
				continue
			}
			accepted, err := selector.Accepts(ctx, body)
			if accepted {
				err = s.store(body, "resources", kind.GroupKind().String())
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	err := s.each(ctx, selector, func(body map[string]any) error {
		if batch = append(batch, body); len(batch) < batchSize {
			return nil
		}
		return flush()
	})
	return cmp.Or(err, flush())
}

// each visits the objects that pass a selector's filter, until visit fails.
func (s *site) each(ctx context.Context, selector *agent.Selector, visit func(map[string]any) error) error {
	filter := selector.Filter
	resource, err := s.conn.Resolve(ctx, filter.Kind)
	if err != nil {
		return err
	}
	if filter.Name != "" && (filter.Namespace != "" || !resource.Namespaced) {
		body, err := s.conn.Get(ctx, resource.At(filter.Namespace, filter.Name))
		if body == nil || !filter.Labels.Matches(labels.Set(object.Wrap(body).GetLabels())) {
			return err
		}
		return visit(body)
	}
	var failure error
	err = s.conn.Each(ctx, resource, filter.Namespace, filter.Labels.String(), func(body map[string]any) bool {
		if filter.Name == "" || filter.Name == object.Wrap(body).GetName() {
			failure = visit(body)
		}
		return failure == nil
	})
	return cmp.Or(err, failure)
}

func (s *site) store(body map[string]any, directories ...string) error {
	text, err := yaml.Marshal(body)
	if err != nil {
		return err
	}
	key := object.KeyOf(body)
	return s.folder.add(text, append(directories, key.Namespace, key.Name+".yaml")...)
}

// note records a gap, if there is an error.
func (s *site) note(what string, err error) {
	if err == nil || len(s.gaps) > mostGaps {
		return
	}
	gap := problem.Line(what+": "+kube.Cause(err), 500) + s.advice(err)
	if len(s.gaps) == mostGaps {
		gap = "more is missing than is listed here"
	}
	s.gaps = append(s.gaps, gap)
}

// advice says what to grant after a refusal.
func (s *site) advice(err error) string {
	refusal, _ := errors.AsType[*apierrors.StatusError](err)
	if refusal == nil || !apierrors.IsForbidden(err) {
		return ""
	}
	details := refusal.Status().Details
	switch {
	case s.cluster == nil && strings.Contains(err.Error(), " cannot impersonate "):
		return kube.GrantHint(err)
	case s.conn.User() != "":
		return "; grant the tenant that right"
	case s.cluster != nil:
		return "; grant that right to the account in the cluster's kubeconfig"
	case details != nil && details.Group == "" && slices.Contains([]string{"pods", "events"}, details.Kind):
		return "; set the chart's rbac.techsupport"
	}
	return kube.GrantHint(err)
}
