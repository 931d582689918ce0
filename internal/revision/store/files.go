package store

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/kube/source"
)

// fileKind is the label of a file's Secrets, which the collector passes over.
const fileKind = "file"

// Files are named data in the Secrets of one namespace, compressed like Revisions. They carry a bundle to a cluster in pull mode.
type Files struct{ secrets *Store }

// FilesIn does no I/O.
func FilesIn(conn *kube.Connection, namespace string) Files {
	return Files{&Store{conn: conn, namespace: namespace, readOnly: true}}
}

// Put stores a file of any size that never changes. Its name has to follow from its content.
func (f Files) Put(ctx context.Context, name string, data []byte) error {
	if err := f.secrets.write(ctx, name, fileKind, nil, data); !apierrors.IsAlreadyExists(err) {
		return err
	}
	return nil
}

// Get reads what Put has stored, or gives ErrLost.
func (f Files) Get(ctx context.Context, name string) ([]byte, error) {
	return f.secrets.read(ctx, name)
}

// List names the files whose names have a prefix.
func (f Files) List(ctx context.Context, prefix string) (names []string, _ error) {
	err := f.secrets.conn.EachMeta(ctx, kube.Secrets, f.secrets.namespace, kindLabel+"="+fileKind, func(item *metav1.PartialObjectMetadata) {
		if strings.HasPrefix(item.Name, prefix) {
			names = append(names, item.Name)
		}
	})
	return names, err
}

// Delete accepts a file that is not there.
func (f Files) Delete(ctx context.Context, name string) error {
	first, err := f.secrets.conn.GetPartial(ctx, f.secrets.at(name))
	if first == nil {
		return err
	}
	_, err = f.secrets.conn.DeleteIf(ctx, f.secrets.at(name), metav1.Preconditions{UID: &first.UID}, metav1.DeletePropagationBackground)
	parts, _ := strconv.Atoi(first.Annotations[partsAnnotation])
	for i := 1; i <= parts && err == nil; i++ {
		err = f.secrets.remove(ctx, partName(name, i))
	}
	return err
}

// Replace stores a file that changes, in one Secret. Unless version is empty, the stored one must have it. It gives the new version.
func (f Files) Replace(ctx context.Context, name, version string, data []byte) (string, error) {
	packed, at := encoder().EncodeAll(data, nil), f.secrets.at(name)
	if at.MetadataOnly = true; len(packed) > partBytes {
		return "", fmt.Errorf("it takes %d KiB compressed, and the limit is %d", len(packed)>>10, partBytes>>10)
	}
	secret := secretOf(name, fileKind, nil, packed)
	delete(secret, "immutable")
	object.Wrap(secret).SetResourceVersion(version)
	reply, err := f.secrets.conn.Replace(ctx, at, secret, false)
	if apierrors.IsNotFound(err) {
		object.Wrap(secret).SetResourceVersion("")
		reply, err = f.secrets.conn.Create(ctx, at, secret, false)
	}
	return object.Wrap(reply.Body).GetResourceVersion(), err
}

// Read gives what Replace has stored, and its version. One that is damaged has a version, and the error ErrLost.
func (f Files) Read(ctx context.Context, name string) (data []byte, version string, _ error) {
	secret, err := f.secrets.conn.Get(ctx, f.secrets.at(name))
	if secret == nil {
		return nil, "", cmp.Or(err, ErrLost)
	}
	if data, err = decoder().DecodeAll([]byte(source.Values(secret)[dataKey]), nil); err != nil {
		err = ErrLost
	}
	return data, object.Wrap(secret).GetResourceVersion(), err
}
