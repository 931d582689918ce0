package store

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/kube/source"
)

// The stored form. Later versions must read it.
const (
	// keyName is the Secret whose key signs all others.
	keyName = "key"
	dataKey = "data"
	// kindLabel says what a Secret holds: a Revision, a chart or a ClusterSummary.
	kindLabel = "edict.dev/stored"
	// needsAnnotation names the Secrets without which this one is of no use, with commas between.
	needsAnnotation = "edict.dev/needs"
	// partsAnnotation counts the further Secrets, <name>-<number>, that hold the rest of the data.
	partsAnnotation = "edict.dev/parts"
	// unusedAnnotation is the time at which the collector first found that nothing names the Secret.
	unusedAnnotation = "edict.dev/unused-since"

	partBytes = 900 << 10
	// maxBytes bounds what is unpacked. It is above the limits on a render and on a chart.
	maxBytes = 256 << 20
)

// ErrLost says that something is surely not in the store, or is damaged.
var ErrLost = errors.New("it is missing from the store, or damaged")

// DefaultNamespace is where the hub stores Revisions unless it is told otherwise.
const DefaultNamespace = "edict-revisions"

var (
	// One of each is enough, and keeps their memory small.
	encoder = sync.OnceValue(func() *zstd.Encoder {
		// The options are valid.
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1<<20), zstd.WithLowerEncoderMem(true))
		return e
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxBytes))
		return d
	})
)

func (s *Store) at(name string) kube.Address { return kube.Secrets.At(s.namespace, name) }

func partName(name string, number int) string { return name + "-" + strconv.Itoa(number) }

// signingKey reads the key, or makes it. Names are signatures, as a plain digest would let a reader of names guess a short secret.
func (s *Store) signingKey(ctx context.Context) ([]byte, error) {
	return s.key.Get(ctx, keyName, time.Time{}, func() ([]byte, int, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		defer cancel()
		secret, err := s.conn.Get(ctx, s.at(keyName))
		if secret == nil && err == nil && s.readOnly {
			err = ErrLost
		} else if secret == nil && err == nil {
			if err = s.create(ctx, keyName, "key", nil, []byte(rand.Text())); err == nil || apierrors.IsAlreadyExists(err) {
				secret, err = s.conn.Get(ctx, s.at(keyName))
			}
		}
		return []byte(source.Values(secret)[dataKey]), 1, err
	})
}

func sign(key []byte, parts ...string) string {
	mac := hmac.New(sha256.New, key)
	for _, part := range parts {
		_, _ = io.WriteString(mac, part) // a hash takes all
		mac.Write([]byte{'\n'})
	}
	return hex.EncodeToString(mac.Sum(nil)[:12])
}

func secretOf(name, kind string, annotations map[string]string, data []byte) map[string]any {
	return map[string]any{
		"apiVersion": "v1", "kind": "Secret", "type": object.StoredSecretType, "immutable": true, "data": map[string][]byte{dataKey: data},
		"metadata": map[string]any{"name": name, "labels": map[string]string{kindLabel: kind}, "annotations": annotations},
	}
}

// create makes the store's namespace too, for a hub that runs without its chart.
func (s *Store) create(ctx context.Context, name, kind string, annotations map[string]string, data []byte) error {
	secret, at := secretOf(name, kind, annotations, data), s.at(name)
	at.MetadataOnly = true
	_, err := s.conn.Create(ctx, at, secret, false)
	if apierrors.IsNotFound(err) && !strings.HasPrefix(kind, fileKind) {
		if err = s.conn.CreateNamespace(ctx, s.namespace); err == nil {
			_, err = s.conn.Create(ctx, at, secret, false)
		}
	}
	return err
}

// write stores data under a name, which comes last so that it never stands for a part of it.
func (s *Store) write(ctx context.Context, name, kind string, needs []string, data []byte) error {
	parts := slices.Collect(slices.Chunk(encoder().EncodeAll(data, nil), partBytes))
	partKind := "part"
	if kind == fileKind {
		partKind = fileKind + "-part"
	}
	for i := 1; i < len(parts); i++ {
		// One that is there may be from a try that packed the data otherwise.
		if err := cmp.Or(s.remove(ctx, partName(name, i)), s.create(ctx, partName(name, i), partKind, nil, parts[i])); err != nil {
			return err
		}
		needs = append(needs, partName(name, i))
	}
	annotations := map[string]string{}
	if len(needs) > 0 {
		annotations[needsAnnotation], annotations[partsAnnotation] = strings.Join(needs, ","), strconv.Itoa(len(parts)-1)
	}
	return s.create(ctx, name, kind, annotations, parts[0])
}

// read gives what write stored. It also takes the collector's mark off, which fails a deletion that is under way.
func (s *Store) read(ctx context.Context, name string) ([]byte, error) {
	var packed []byte
	for number, parts := 0, 0; number <= parts; number++ {
		at := s.at(name)
		if number > 0 {
			at = s.at(partName(name, number))
		}
		secret, err := s.conn.Get(ctx, at)
		if secret == nil {
			return nil, cmp.Or(err, ErrLost)
		}
		annotations := object.Wrap(secret).GetAnnotations()
		if annotations[unusedAnnotation] != "" && !s.readOnly {
			if err := s.markUnused(ctx, at.Name, nil); err != nil {
				return nil, err
			}
		}
		if packed = append(packed, source.Values(secret)[dataKey]...); number == 0 {
			parts, _ = strconv.Atoi(annotations[partsAnnotation])
		}
	}
	data, err := decoder().DecodeAll(packed, nil)
	if err != nil {
		return nil, ErrLost
	}
	return data, nil
}

func (s *Store) markUnused(ctx context.Context, name string, since *metav1.Time) error {
	patch := map[string]any{}
	object.Annotation(unusedAnnotation).Set(patch, since)
	_, err := s.conn.Patch(ctx, s.at(name), types.MergePatchType, patch, false)
	return err
}

func (s *Store) remove(ctx context.Context, name string) error {
	meta, err := s.conn.GetMeta(ctx, s.at(name))
	if meta != nil {
		_, err = s.conn.Delete(ctx, s.at(name), *meta)
	}
	return err
}

// ensure has the store hold something under a name. check reads it back, and write stores it, afresh if it has been lost.
func (s *Store) ensure(ctx context.Context, name string, expected bool, check func(context.Context) error, write func(ctx context.Context, afresh bool) error) error {
	// Clusters that get the same content share one try.
	_, err := s.checked.Get(ctx, name, time.Time{}, func() (struct{}, int, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		defer cancel()
		var err error
		if !expected {
			err = write(ctx, false)
		}
		if expected || apierrors.IsAlreadyExists(err) {
			if err = check(ctx); errors.Is(err, ErrLost) {
				err = cmp.Or(s.remove(ctx, name), write(ctx, true))
			}
		}
		return struct{}{}, 0, err
	})
	return err
}
