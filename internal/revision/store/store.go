// Package store keeps Revisions and their charts as immutable, compressed Secrets in one namespace of the
// management cluster. It decides nothing: losing what it holds costs repairs and history, never an object.
package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/edict/edict/internal/cache"
	"github.com/edict/edict/internal/deploy/helm"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/revision"
)

const (
	cacheBytes = 64 << 20
	// checkLifetime is how long something counts as stored without another look. It is well below Grace.
	checkLifetime = 20 * time.Minute
)

// Store is safe for concurrent use.
type Store struct {
	conn      *kube.Connection
	namespace string
	key       *cache.Loader[string, []byte]
	ownKey    []byte
	readOnly  bool
	checked   *cache.Loader[string, struct{}]
	cached    *cache.Cache[string, *Stored]
}

// New does no I/O.
func New(conn *kube.Connection, namespace string) *Store {
	return &Store{
		conn: conn, namespace: namespace, ownKey: []byte(rand.Text()), key: cache.NewLoader[string, []byte](1, checkLifetime),
		checked: cache.NewLoader[string, struct{}](1, checkLifetime), cached: cache.New[string, *Stored](cacheBytes),
	}
}

// NewReader makes a store that writes nothing, not even the marks of use. It needs only the right to get its Secrets.
func NewReader(conn *kube.Connection, namespace string) *Store {
	s := New(conn.ReadOnly(), namespace)
	s.readOnly = true
	return s
}

// Stored is a Revision in the form in which it is stored.
type Stored struct {
	// Name signs the content alone, so clusters with the same content share one.
	Name     string
	Revision *revision.Revision
	lines    []line
	// charts name the archives of its releases.
	charts []string
	// base names the whole Revision that a next one can be written as a delta of.
	base    atomic.Pointer[string]
	decoded atomic.Pointer[revision.Revision]
}

// Detached gives the Revision as it would be read back, with stored charts in place of their repositories.
func (s *Stored) Detached() (*revision.Revision, error) {
	if known := s.decoded.Load(); known != nil {
		return known, nil
	}
	r, _, err := decode(s.lines)
	s.decoded.Store(r)
	return r, err
}

// Prepare names a Revision, and has Get give it from now on. It stores nothing.
// If the store's key is out of reach it gives the error too, and a name that holds in this process alone and must not be Put.
func (s *Store) Prepare(ctx context.Context, r *revision.Revision) (*Stored, error) {
	key, err := s.signingKey(ctx)
	if err != nil {
		key = s.ownKey
	}
	stored := &Stored{Revision: r}
	stored.lines, stored.charts = encode(r, func(release *revision.Release) string { return chartName(key, release) })
	stored.Name = nameOf(key, stored.lines)
	if known, found := s.cached.Get(stored.Name); found {
		return known, err
	}
	s.remember(stored)
	return stored, err
}

func (s *Store) remember(stored *Stored) {
	size := 0
	for _, l := range stored.lines {
		size += 2*len(l.head) + len(l.body)
	}
	s.cached.Put(stored.Name, stored, size)
}

// Put stores a Revision, as a delta if it shares most of its content with the previous one, which
// may be empty or the same. One that is stored already is read back now and then, and replaced if it is damaged.
func (s *Store) Put(ctx context.Context, stored *Stored, previous string) error {
	check := func(ctx context.Context) error {
		found, err := s.load(ctx, stored.Name, true)
		if err == nil {
			stored.base.Store(found.base.Load())
		}
		return err
	}
	return s.ensure(ctx, stored.Name, previous == stored.Name, check, func(ctx context.Context, afresh bool) error {
		text, base, needs := format(stored.lines, nil), stored.Name, stored.charts
		if earlier := s.baseOf(ctx, previous); earlier != nil && !afresh {
			if delta := format(stored.lines, earlier); len(delta) < len(text)/2 {
				text, base, needs = delta, earlier.Name, append(slices.Clone(needs), earlier.Name)
			}
		}
		err := s.write(ctx, stored.Name, "revision", needs, text)
		if err == nil {
			stored.base.Store(&base)
		}
		return err
	})
}

// baseOf gives nil if there is none at hand.
func (s *Store) baseOf(ctx context.Context, previous string) *Stored {
	earlier, found := s.cached.Get(previous)
	if !found || earlier.base.Load() == nil {
		return nil
	}
	base, _ := s.Get(ctx, *earlier.base.Load())
	return base
}

// Get gives a Revision by its name, or ErrLost.
func (s *Store) Get(ctx context.Context, name string) (*Stored, error) {
	if stored, found := s.cached.Get(name); found {
		return stored, nil
	}
	stored, err := s.load(ctx, name, true)
	if err == nil {
		s.remember(stored)
	}
	return stored, err
}

// load reads past the cache. The name is checked, so that only the hub's own content can ever be applied from here.
func (s *Store) load(ctx context.Context, name string, mayBeDelta bool) (*Stored, error) {
	key, err := s.signingKey(ctx)
	if err != nil {
		return nil, err
	}
	text, err := s.read(ctx, name)
	if err != nil {
		return nil, err
	}
	stored, base := &Stored{Name: name}, name
	stored.lines, err = parse(string(text), func(of string) ([]line, error) {
		if base = of; !mayBeDelta {
			return nil, ErrLost
		}
		earlier, err := s.load(ctx, of, false)
		if err != nil {
			return nil, err
		}
		return earlier.lines, nil
	})
	if err != nil || nameOf(key, stored.lines) != name {
		return nil, cmp.Or(err, ErrLost)
	}
	stored.base.Store(&base)
	if stored.Revision, stored.charts, err = decode(stored.lines); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrLost, err)
	}
	return stored, nil
}

// chartName goes by where a chart came from, so that a Revision can name it before it has been downloaded.
func chartName(key []byte, r *revision.Release) string {
	local := cmp.Or(r.Chart.Local, &helm.LocalChart{})
	parts := []string{r.Chart.RepositoryURL, r.Chart.ChartName, r.Version, local.Digest, r.Chart.Username, r.Chart.DockerConfig}
	// What was never checked must not serve the rollback of a profile that asks for that.
	if proof := r.Chart.Proof; proof != (helm.Proof{}) {
		parts = append(parts, proof.Signer.PublicKey, proof.Signer.Identities, proof.Keyring)
	}
	return "chart-" + sign(key, parts...)
}

// signed is stored for what is not named after its content.
type signed struct {
	Signature string          `json:"signature"`
	Content   json.RawMessage `json:"content"`
}

func (s *Store) writeSigned(ctx context.Context, name, kind string, content any) error {
	key, err := s.signingKey(ctx)
	if err != nil {
		return err
	}
	text := object.JSON(content)
	return s.write(ctx, name, kind, nil, []byte(object.JSON(signed{sign(key, name, text), json.RawMessage(text)})))
}

func (s *Store) readSigned(ctx context.Context, name string, into any) error {
	key, err := s.signingKey(ctx)
	if err != nil {
		return err
	}
	data, err := s.read(ctx, name)
	if err != nil {
		return err
	}
	var found signed
	if json.Unmarshal(data, &found) != nil || found.Signature != sign(key, name, string(found.Content)) || json.Unmarshal(found.Content, into) != nil {
		return ErrLost
	}
	return nil
}

// ArchiveOf names a release's chart, whether that is stored or not.
func (s *Store) ArchiveOf(ctx context.Context, r *revision.Release) (string, error) {
	if r.Archive != "" {
		return r.Archive, nil
	}
	key, err := s.signingKey(ctx)
	return chartName(key, r), err
}

// PutChart stores a release's chart, once for all that use it. files is called only if it is not stored yet.
func (s *Store) PutChart(ctx context.Context, r *revision.Release, files func(context.Context) (map[string][]byte, error)) error {
	name, err := s.ArchiveOf(ctx, r)
	if err != nil {
		return err
	}
	check := func(ctx context.Context) error { return s.readSigned(ctx, name, &json.RawMessage{}) }
	return s.ensure(ctx, name, true, check, func(ctx context.Context, _ bool) error {
		content, err := files(ctx)
		if err != nil {
			return err
		}
		return s.writeSigned(ctx, name, "chart", content)
	})
}

// Chart gives the chart that a stored release names, or ErrLost.
func (s *Store) Chart(ctx context.Context, name string) (*helm.LocalChart, error) {
	var files map[string][]byte
	if err := s.readSigned(ctx, name, &files); err != nil {
		return nil, err
	}
	return helm.LocalChartOf(files), nil
}
