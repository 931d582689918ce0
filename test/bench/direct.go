package main

import (
	"context"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"github.com/edict/edict/test/sandbox"
)

// atOnce works on up to 64 items at a time.
func atOnce[T any](ctx context.Context, items []T, work func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(64)
	for _, item := range items {
		group.Go(func() error { return work(ctx, item) })
	}
	return group.Wait()
}

// baseline is what a script would do with no hub: helm and kubectl, on all clusters at once.
type baseline struct{ *trial }

func (b baseline) deploy(ctx context.Context, w workload) error {
	return atOnce(ctx, b.targets, func(ctx context.Context, t target) error {
		if w.chart {
			if _, err := runTool(ctx, "", "helm", b.charts.helmArgs("install", "--create-namespace", "--kubeconfig", t.kubeconfig)...); err != nil {
				return err
			}
		}
		manifests := w.manifests(0, w.objects, t.name)
		if !w.policies {
			manifests = "apiVersion: v1\nkind: Namespace\nmetadata: {name: " + t.name + "}\n---\n" + manifests
		}
		// A CRD takes a moment to be served.
		return sandbox.Eventually(ctx, func() error {
			_, err := runTool(ctx, manifests, "kubectl", "apply", "--server-side", "--filename=-", "--kubeconfig", t.kubeconfig,
				"--cache-dir", filepath.Join(b.fleet.Dir, "kubectl-"+t.name))
			return err
		})
	})
}

// edit applies everything, as a script does not know what changed.
func (b baseline) edit(ctx context.Context, w workload) error { return b.deploy(ctx, w) }

// floor sends just the writes: it reads nothing, and keeps no record.
type floor struct {
	*trial
	clients map[*sandbox.Cluster]*kubernetes.Clientset
	// chart is decoded beforehand, so that its time is the API servers' alone.
	chart []write
}

type write struct {
	collection string
	body       []byte
}

func newFloor(t *trial) (*floor, error) {
	f := &floor{trial: t, clients: map[*sandbox.Cluster]*kubernetes.Clientset{}}
	for _, server := range t.fleet.Clusters {
		config, err := clientcmd.BuildConfigFromFlags("", t.kubeconfigOf(server))
		if err != nil {
			return nil, err
		}
		config.QPS, config.WarningHandler = -1, server.Config.WarningHandler
		if f.clients[server], err = kubernetes.NewForConfig(config); err != nil {
			return nil, err
		}
	}
	if !t.work.chart {
		return f, nil
	}
	for _, document := range t.charts.documents {
		body, err := yaml.YAMLToJSON([]byte(document))
		if err != nil {
			return nil, err
		} else if string(body) == "null" {
			continue
		}
		var object unstructured.Unstructured
		if err := object.UnmarshalJSON(body); err != nil {
			return nil, err
		}
		mapping, err := t.fleet.Hub.Client.RESTMapper().RESTMapping(object.GroupVersionKind().GroupKind(), object.GroupVersionKind().Version)
		if err != nil {
			return nil, err
		}
		namespace := ""
		if mapping.Scope.Name() == meta.RESTScopeNameNamespace {
			namespace = "kyverno"
		}
		f.chart = append(f.chart, write{collectionPath(object.GetAPIVersion(), namespace, mapping.Resource.Resource), body})
	}
	return f, nil
}

func collectionPath(apiVersion, namespace, resource string) string {
	root := "/api"
	if strings.Contains(apiVersion, "/") {
		root = "/apis"
	}
	if namespace != "" {
		resource = path.Join("namespaces", namespace, resource)
	}
	return path.Join(root, apiVersion, resource)
}

func (f *floor) deploy(ctx context.Context, w workload) error {
	return atOnce(ctx, f.targets, func(ctx context.Context, t target) error {
		if w.chart {
			if err := f.createChart(ctx, t); err != nil {
				return err
			}
		} else if w.name == "warm-up" && !w.policies {
			// As for a hub, the namespace comes with the warm-up.
			if err := f.createNamespace(ctx, t, t.name); err != nil {
				return err
			}
		}
		if w.policies && (w.chart || w.name == "warm-up") {
			// A CRD takes a while to be served.
			served := f.clients[t.server].RESTClient().Get().AbsPath(collectionPath(w.resource().GroupVersion().String(), "", w.resource().Resource))
			if err := sandbox.Eventually(ctx, func() error { return served.Do(ctx).Error() }); err != nil {
				return err
			}
		}
		var group errgroup.Group
		group.SetLimit(16)
		for i := range w.objects {
			group.Go(func() error { return f.apply(ctx, t, w, i) })
		}
		return group.Wait()
	})
}

func (f *floor) edit(ctx context.Context, w workload) error {
	return atOnce(ctx, f.targets, func(ctx context.Context, t target) error {
		for i := range w.objects {
			if err := f.apply(ctx, t, w, i); err != nil || !w.revisesAll {
				return err
			}
		}
		return nil
	})
}

func (f *floor) apply(ctx context.Context, t target, w workload, i int) error {
	namespace := t.name
	if w.policies {
		namespace = ""
	}
	return f.clients[t.server].RESTClient().Patch(types.ApplyPatchType).
		AbsPath(collectionPath(w.resource().GroupVersion().String(), namespace, w.resource().Resource), w.objectName(i)).
		Param("fieldManager", floorName).Body([]byte(w.manifest(i, t.name))).Do(ctx).Error()
}

func (f *floor) createNamespace(ctx context.Context, t target, name string) error {
	_, err := f.clients[t.server].CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

func (f *floor) createChart(ctx context.Context, t target) error {
	if err := f.createNamespace(ctx, t, "kyverno"); err != nil {
		return err
	}
	return atOnce(ctx, f.chart, func(ctx context.Context, w write) error {
		return f.clients[t.server].RESTClient().Post().AbsPath(w.collection).SetHeader("Content-Type", "application/json").Body(w.body).Do(ctx).Error()
	})
}
