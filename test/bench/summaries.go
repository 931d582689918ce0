package main

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	configv1 "github.com/edict/edict/api/config/v1beta1"
)

// summaries follows what a hub reports.
type summaries struct {
	mu sync.Mutex
	// changed is closed at the next change of a profile's summaries.
	changed map[string]chan struct{}
	// provisioned holds, by profile and ClusterSummary, the hashes of the features that are Provisioned.
	provisioned map[string]map[string]features
}

type features struct{ resources, helm string }

func watchSummaries(ctx context.Context, config *rest.Config) (*summaries, error) {
	s := &summaries{changed: map[string]chan struct{}{}, provisioned: map[string]map[string]features{}}
	informer := dynamicinformer.NewFilteredDynamicInformer(dynamic.NewForConfigOrDie(config),
		configv1.GroupVersion.WithResource("clustersummaries"), namespace, 0, nil, nil).Informer()
	// It outlives the fleet by a moment.
	if err := informer.SetWatchErrorHandler(func(*cache.Reflector, error) {}); err != nil {
		return nil, err
	}
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: s.note, UpdateFunc: func(_, object any) { s.note(object) }})
	go informer.RunWithContext(ctx)
	return s, err
}

func (s *summaries) note(object any) {
	summary := object.(*unstructured.Unstructured)
	list, _, _ := unstructured.NestedFieldNoCopy(summary.Object, "status", "featureSummaries")
	items, _ := list.([]any)
	var found features
	for _, item := range items {
		switch f, _ := item.(map[string]any); {
		case f["status"] != "Provisioned":
		case f["featureID"] == "Resources":
			found.resources = fmt.Sprint(f["hash"])
		case f["featureID"] == "Helm":
			found.helm = fmt.Sprint(f["hash"])
		}
	}
	profile, _, _ := strings.Cut(summary.GetName(), "-sveltos-")
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.provisioned[profile] == nil {
		s.provisioned[profile] = map[string]features{}
	}
	s.provisioned[profile][summary.GetName()] = found
	if changed := s.changed[profile]; changed != nil {
		close(changed)
		delete(s.changed, profile)
	}
}

func (s *summaries) hashes(w workload) map[string]features {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.provisioned[w.name])
}

// await waits until so many summaries report the workload Provisioned, with other content than before.
func (s *summaries) await(ctx context.Context, w workload, want int, before map[string]features) error {
	for {
		done := 0
		s.mu.Lock()
		for name, f := range s.provisioned[w.name] {
			if f.resources != "" && f.resources != before[name].resources && (f.helm != "" || !w.chart) {
				done++
			}
		}
		changed := make(chan struct{})
		s.changed[w.name] = changed
		s.mu.Unlock()
		if done >= want {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return fmt.Errorf("%d of %d ClusterSummaries of %s are Provisioned: %w", done, want, w.name, context.Cause(ctx))
		}
	}
}
