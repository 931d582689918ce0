package kube

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/kube/object"
)

// Address names one object, or one of its subresources.
type Address struct {
	Resource Resource
	types.NamespacedName
	Subresource string
	// MetadataOnly asks for no more than that in a write's reply.
	MetadataOnly bool
}

// At is the address of an object of this resource.
func (r Resource) At(namespace, name string) Address {
	if !r.Namespaced {
		namespace = ""
	}
	return Address{Resource: r, NamespacedName: types.NamespacedName{Namespace: namespace, Name: name}}
}

// Reply is the API server's answer to a write. A refusal may have warnings too.
type Reply struct {
	Body     map[string]any
	Warnings []string
}

// Get reads an object. It gives nil for one that is absent.
func (c *Connection) Get(ctx context.Context, a Address) (map[string]any, error) {
	reply, err := c.send(ctx, a, c.named(http.MethodGet, a))
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return reply.Body, err
}

// GetMeta reads an object's metadata. It gives nil for one that is absent.
func (c *Connection) GetMeta(ctx context.Context, a Address) (*object.Meta, error) {
	partial, err := c.GetPartial(ctx, a)
	if partial == nil {
		return nil, err
	}
	return new(object.MetaOf(partial)), nil
}

// GetPartial is GetMeta with all of the metadata.
func (c *Connection) GetPartial(ctx context.Context, a Address) (*metav1.PartialObjectMetadata, error) {
	partial, err := c.metadata.Resource(a.Resource.GroupVersionResource).Namespace(a.Namespace).Get(ctx, a.Name, metav1.GetOptions{})
	if err = c.explain(a.Resource, err); apierrors.IsNotFound(err) {
		return nil, nil
	}
	return partial, err
}

// ListMeta reads one page of metadata. An empty namespace means all.
func (c *Connection) ListMeta(ctx context.Context, r Resource, namespace string, options metav1.ListOptions) (map[types.NamespacedName]object.Meta, metav1.ListMeta, error) {
	list, err := c.metadata.Resource(r.GroupVersionResource).Namespace(namespace).List(ctx, options)
	if err != nil {
		return nil, metav1.ListMeta{}, c.explain(r, err)
	}
	items := make(map[types.NamespacedName]object.Meta, len(list.Items))
	for i := range list.Items {
		item := &list.Items[i]
		items[types.NamespacedName{Namespace: item.Namespace, Name: item.Name}] = object.MetaOf(item)
	}
	return items, list.ListMeta, nil
}

// Each reads whole objects a page at a time, until visit gives false. An empty namespace means all.
func (c *Connection) Each(ctx context.Context, r Resource, namespace, selector string, visit func(map[string]any) bool) error {
	for next := ""; ; {
		address := Address{Resource: r}
		request := c.rest.Get().AbsPath(APIRoot(r.GroupVersion())...).NamespaceIfScoped(namespace, r.Namespaced && namespace != "").Resource(r.Resource).
			Param("labelSelector", selector).Param("limit", "500").Param("continue", next)
		reply, err := c.send(ctx, address, request)
		if err != nil {
			return err
		}
		page := object.Wrap(reply.Body)
		items, _ := reply.Body["items"].([]any)
		for _, item := range items {
			body, _ := item.(map[string]any)
			// The items of a built-in kind's list do not name their kind.
			body["apiVersion"], body["kind"] = page.GetAPIVersion(), strings.TrimSuffix(page.GetKind(), "List")
			if !visit(body) {
				return nil
			}
		}
		if next = page.GetContinue(); next == "" {
			return nil
		}
	}
}

// Apply is a forced server-side apply.
func (c *Connection) Apply(ctx context.Context, a Address, manifest map[string]any, dryRun bool) (Reply, error) {
	return c.ApplyAs(ctx, edictv1.FieldManager, a, manifest, dryRun)
}

// ApplyAs is Apply under another field manager.
func (c *Connection) ApplyAs(ctx context.Context, manager string, a Address, manifest map[string]any, dryRun bool) (Reply, error) {
	// An apply refuses unknown fields anyway. Validation would only parse it again for repeated keys, which a map cannot have.
	request := c.named(http.MethodPatch, a).Param("force", "true").Param("fieldManager", manager).Param("fieldValidation", metav1.FieldValidationIgnore)
	return c.write(ctx, a, request, string(types.ApplyPatchType), manifest, dryRun)
}

// Patch sends any other kind of patch.
func (c *Connection) Patch(ctx context.Context, a Address, kind types.PatchType, patch any, dryRun bool) (Reply, error) {
	return c.write(ctx, a, c.named(http.MethodPatch, a), string(kind), patch, dryRun)
}

// Replace puts a whole object.
func (c *Connection) Replace(ctx context.Context, a Address, body map[string]any, dryRun bool) (Reply, error) {
	return c.write(ctx, a, c.named(http.MethodPut, a), "application/json", body, dryRun)
}

// Create posts a new object.
func (c *Connection) Create(ctx context.Context, a Address, body map[string]any, dryRun bool) (Reply, error) {
	return c.write(ctx, a, c.collection(http.MethodPost, a), "application/json", body, dryRun)
}

// Delete deletes exactly the object that was seen, and tells whether finalizers still hold it.
func (c *Connection) Delete(ctx context.Context, a Address, seen object.Meta) (pending bool, err error) {
	return c.DeleteIf(ctx, a, metav1.Preconditions{UID: &seen.UID, ResourceVersion: &seen.ResourceVersion}, metav1.DeletePropagationBackground)
}

// DeleteIf is Delete with other options.
func (c *Connection) DeleteIf(ctx context.Context, a Address, preconditions metav1.Preconditions, propagation metav1.DeletionPropagation) (pending bool, err error) {
	options, err := json.Marshal(metav1.DeleteOptions{PropagationPolicy: &propagation, Preconditions: &preconditions})
	if err != nil {
		return false, err
	}
	reply, err := c.send(ctx, a, c.named(http.MethodDelete, a).SetHeader("Content-Type", "application/json").Body(options))
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return len(object.Wrap(reply.Body).GetFinalizers()) > 0, err
}

func (c *Connection) collection(method string, a Address) *rest.Request {
	return c.rest.Verb(method).AbsPath(APIRoot(a.Resource.GroupVersion())...).
		NamespaceIfScoped(a.Namespace, a.Resource.Namespaced).Resource(a.Resource.Resource)
}

func (c *Connection) named(method string, a Address) *rest.Request {
	request := c.collection(method, a).Name(a.Name)
	if a.Subresource != "" {
		request.SubResource(a.Subresource)
	}
	return request
}

func (c *Connection) write(ctx context.Context, a Address, request *rest.Request, contentType string, content any, dryRun bool) (Reply, error) {
	body, err := json.Marshal(content)
	if err != nil {
		return Reply{}, err
	}
	if request.SetHeader("Content-Type", contentType).Body(body); contentType != string(types.ApplyPatchType) {
		request.Param("fieldManager", edictv1.FieldManager)
	}
	if dryRun {
		request.Param("dryRun", metav1.DryRunAll)
	}
	if a.MetadataOnly {
		request.SetHeader("Accept", "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json")
	}
	accepted := c.refusals.begin(a, dryRun)
	reply, err := c.send(ctx, a, request)
	if err == nil {
		accepted()
	}
	return reply, err
}

func (c *Connection) send(ctx context.Context, a Address, request *rest.Request) (Reply, error) {
	result := request.Do(ctx)
	var reply Reply
	for _, warning := range result.Warnings() {
		reply.Warnings = append(reply.Warnings, warning.Text)
	}
	if err := result.Error(); err != nil {
		return reply, c.explain(a.Resource, err)
	}
	body, _ := result.Raw()
	err := utiljson.Unmarshal(body, &reply.Body)
	return reply, err
}

// CreateNamespace makes a bare namespace, which Edict does not own and never deletes.
func (c *Connection) CreateNamespace(ctx context.Context, name string) error {
	namespace := map[string]any{"apiVersion": "v1", "kind": "Namespace", "metadata": map[string]any{"name": name}}
	if _, err := c.Create(ctx, Namespaces.At("", name), namespace, false); !apierrors.IsAlreadyExists(err) {
		return err
	}
	return nil
}

// EachMeta reads the metadata of all objects that a label selector picks, a page at a time. An empty namespace means all.
func (c *Connection) EachMeta(ctx context.Context, r Resource, namespace, selector string, visit func(*metav1.PartialObjectMetadata)) error {
	for options := (metav1.ListOptions{LabelSelector: selector, Limit: 500}); ; {
		list, err := c.metadata.Resource(r.GroupVersionResource).Namespace(namespace).List(ctx, options)
		if err != nil {
			return c.explain(r, err)
		}
		for i := range list.Items {
			visit(&list.Items[i])
		}
		if options.Continue = list.Continue; options.Continue == "" {
			return nil
		}
	}
}
