package worker

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"reflect"
	"sync"
	"time"

	"github.com/edict/edict/internal/cache"
)

const (
	// idleLifetime lets one process serve a whole fleet, and leaves none to an idle hub.
	idleLifetime = 3 * time.Second
	refusalBytes = 1 << 20
)

// Refusal says that a run passed a limit or crashed, as it would again on the same input.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Pool runs one job. It is safe for concurrent use.
type Pool[In, Out any] struct {
	Limits Limits

	job      Job[In, Out]
	places   chan struct{}
	turns    Locks[string]
	refusals *cache.Cache[[sha256.Size]byte, Refusal]

	mu   sync.Mutex
	idle []*process
	// recent has the last output that may be shared. It goes with the idle processes.
	recent *recent[Out]
}

type recent[Out any] struct {
	input    [sha256.Size]byte
	output   Out
	repeated bool
}

// NewPool makes a pool of at most that many processes. It starts none.
func NewPool[In, Out any](job Job[In, Out], processes int, limits Limits) *Pool[In, Out] {
	return &Pool[In, Out]{Limits: limits, job: job, places: make(chan struct{}, processes), refusals: cache.New[[sha256.Size]byte, Refusal](refusalBytes)}
}

// Run does the job. Runs of one group, such as a chart's, go one at a time, so that a
// bad one leaves the other processes to others. The end of ctx ends the worker.
func (p *Pool[In, Out]) Run(ctx context.Context, group string, in In) (out Out, err error) {
	leave, err := p.turns.Lock(ctx, group)
	if err != nil {
		return out, err
	}
	defer leave()
	var input bytes.Buffer
	if err := gob.NewEncoder(&input).Encode(in); err != nil {
		return out, err
	}
	digest := sha256.Sum256(input.Bytes())
	if refusal, known := p.refusals.Get(digest); known {
		return out, refusal
	}
	p.mu.Lock()
	last := p.recent
	p.mu.Unlock()
	if last != nil && last.input == digest && last.repeated {
		return last.output, nil
	}
	select {
	case p.places <- struct{}{}:
		defer func() { <-p.places }()
	case <-ctx.Done():
		return out, ctx.Err()
	}
	w, err := p.take()
	if err != nil {
		return out, err
	}
	err = w.run(ctx, order{Limits: p.Limits, Input: input.Bytes()}, &out)
	if refusal, refused := errors.AsType[Refusal](err); refused {
		p.refusals.Put(digest, refusal, len(digest)+len(refusal))
	} else if err == nil {
		p.put(w)
		if p.job.Shareable != nil && p.job.Shareable(out) {
			p.remember(&recent[Out]{digest, out, last != nil && last.input == digest && reflect.DeepEqual(last.output, out)})
		}
	}
	return out, err
}

func (p *Pool[In, Out]) remember(last *recent[Out]) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.recent = last
	time.AfterFunc(idleLifetime, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.recent == last {
			p.recent = nil
		}
	})
}

func (p *Pool[In, Out]) take() (*process, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.idle) > 0 {
		w := p.idle[len(p.idle)-1]
		if p.idle = p.idle[:len(p.idle)-1]; w.expiry.Stop() {
			return w, nil
		}
	}
	return start(p.job.Name)
}

func (p *Pool[In, Out]) put(w *process) {
	if !p.job.Repeatable {
		w.stop()
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	w.expiry, p.idle = time.AfterFunc(idleLifetime, w.stop), append(p.idle, w)
}

func decode(data []byte, into any) error { return gob.NewDecoder(bytes.NewReader(data)).Decode(into) }
