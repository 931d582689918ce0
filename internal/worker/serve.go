// Package worker runs untrusted work in copies of this program, within limits on memory and time.
// Go cannot stop a goroutine, and a stack overflow would end the hub.
package worker

import (
	"encoding/gob"
	"errors"
	"io"
	"log"
	"net/http"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// jobVariable names the job of a process that is a worker.
	jobVariable = "EDICT_WORKER"
	// These are codes that neither a panic nor log.Fatal gives.
	exitMemory, exitTime = 3, 4
	maxStack             = 16 << 20
	watchInterval        = 10 * time.Millisecond
)

// ErrOffline is the answer to any request that a job sends.
var ErrOffline = errors.New("a worker has no network")

// Limits bound one run of a job.
type Limits struct {
	// Time is that on a processor, so that a busy machine refuses nothing.
	Time   time.Duration
	Memory int
}

// Job is a function whose input and output gob can encode.
type Job[In, Out any] struct {
	Name string
	Work func(In) Out
	// Repeatable says that a run leaves no state behind, so one process may serve many.
	Repeatable bool
	// Shareable, if set, picks the outputs that callers only read. Once two runs have made the same of one input, nothing in it is random, and the next callers get that.
	Shareable func(Out) bool
}

// order is one request to a worker. The input is encoded apart, since its digest is needed too.
type order struct {
	Limits Limits
	Input  []byte
}

// Serve never returns if this process is a worker for the job. Call it from an init function:
// a call from main could be forgotten, and each copy of a test would then start copies of its own.
func (j Job[In, Out]) Serve() {
	if os.Getenv(jobVariable) != j.Name {
		return
	}
	log.SetFlags(0)
	http.DefaultTransport = offline{}
	debug.SetMaxStack(maxStack)
	var running atomic.Pointer[Limits]
	go watch(&running)
	orders, answers := gob.NewDecoder(os.Stdin), gob.NewEncoder(os.Stdout)
	for {
		var (
			o  order
			in In
		)
		if err := orders.Decode(&o); errors.Is(err, io.EOF) {
			os.Exit(0)
		} else if err = errors.Join(err, decode(o.Input, &in)); err != nil {
			log.Fatal(err)
		}
		debug.SetMemoryLimit(int64(o.Limits.Memory) * 3 / 4)
		running.Store(&Limits{Time: processorTime() + o.Limits.Time, Memory: o.Limits.Memory})
		if err := answers.Encode(j.Work(in)); err != nil {
			log.Fatal(err)
		}
		running.Store(nil)
	}
}

// watch ends the process at a limit. So a worker stops even if the hub has died.
func watch(running *atomic.Pointer[Limits]) {
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	for range time.Tick(watchInterval) {
		switch limits := running.Load(); {
		case limits == nil:
		case processorTime() > limits.Time:
			os.Exit(exitTime)
		default:
			if metrics.Read(heap); heap[0].Value.Uint64() > uint64(limits.Memory) {
				os.Exit(exitMemory)
			}
		}
	}
}

func processorTime() time.Duration {
	var usage syscall.Rusage
	// It fails only for a wrong first argument.
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

type offline struct{}

func (offline) RoundTrip(*http.Request) (*http.Response, error) { return nil, ErrOffline }
