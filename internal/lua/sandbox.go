package lua

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime/metrics"
	"time"

	glua "github.com/yuin/gopher-lua"

	"github.com/edict/edict/templates"
)

const (
	maxStringBytes = 8 << 20
	maxIndex       = 500_000
	maxCallDepth   = 200
	maxRegisters   = 16 << 10
	maxCoroutines  = 200
	maxNesting     = 200

	stepsPerInputValue = 100
	stepsPerCheck      = 256
	bytesPerStep       = 256
	censusInterval     = 8 << 20
)

// limits grow with the input, so that a large list does not fail a sound script.
type limits struct {
	steps    int
	memory   int
	duration time.Duration // backs up steps, some of which take long
}

func defaultLimits() limits {
	return limits{steps: 20_000_000, memory: 32 << 20, duration: 5 * time.Second}
}

// ErrTime is the cause of a failure that may be due only to a busy machine.
var ErrTime = errors.New("the script ran for more than")

var errStringSize = fmt.Errorf("a string would be larger than %d MiB", maxStringBytes>>20)

// sandbox is one evaluation. It is also the context of each of its Lua threads.
type sandbox struct {
	context.Context
	limits limits
	main   *glua.LState
	share  templates.Share
	// ownMemory is the limit before room is added for the input.
	ownMemory int

	unfilled        unfilled
	coroutines      []*coroutine
	stringMetatable *glua.LTable
	modules         map[string]glua.LValue
	random          *rand.Rand

	started          time.Time
	steps, nextCheck int
	held             int    // bytes in Go's hands, where the census cannot see them
	live             int    // at the last census
	allocatedBefore  uint64 // by the whole process, at the last census
	sample           [1]metrics.Sample
	err              error
	done             chan struct{} // nil until err is set
}

func newSandbox(ctx context.Context, limits limits) *sandbox {
	box := &sandbox{Context: ctx, limits: limits, nextCheck: stepsPerCheck, modules: map[string]glua.LValue{}}
	box.share, box.ownMemory = templates.NewShare(ctx), limits.memory
	box.main = glua.NewState(glua.Options{
		SkipOpenLibs:  true,
		CallStackSize: maxCallDepth, MinimizeStackMemory: true,
		RegistrySize: 128, RegistryGrowStep: 1024, RegistryMaxSize: maxRegisters,
	})
	box.main.SetContext(box)
	box.startClock()
	return box
}

func sandboxOf(L *glua.LState) *sandbox { return L.Context().(*sandbox) }

func (s *sandbox) startClock() { s.started = time.Now() }

// Done is called by the VM before each instruction.
func (s *sandbox) Done() <-chan struct{} {
	if s.steps++; s.steps >= s.nextCheck {
		s.check()
	}
	return s.done
}

func (s *sandbox) Err() error { return s.err }

func (s *sandbox) check() {
	s.nextCheck = s.steps + stepsPerCheck
	switch {
	case s.err != nil:
	case s.Context.Err() != nil:
		s.stop(s.Context.Err())
	case s.steps > s.limits.steps:
		s.stop(fmt.Errorf("the script takes more than %d steps; look for an endless loop or a pattern that backtracks", s.limits.steps))
	case time.Since(s.started) > s.limits.duration:
		s.stop(fmt.Errorf("%w %s", ErrTime, s.limits.duration))
	default:
		s.checkMemory()
	}
}

// checkMemory uses the process's allocations only to tell when a census is due.
func (s *sandbox) checkMemory() {
	interval := templates.SmallBytes
	if s.share.Large() {
		interval = censusInterval
	}
	if s.allocatedBefore != 0 && s.processAllocated()-s.allocatedBefore < uint64(max(interval, s.live/4)) {
		return
	}
	start := time.Now()
	if s.live = s.census() + s.held + s.unfilled.bytes; s.live > s.limits.memory {
		s.stop(s.memoryError())
	}
	s.started = s.started.Add(time.Since(start))
	s.grow(0)
	s.allocatedBefore = s.processAllocated()
}

// grow waits for the budget once the script is large beyond its input. The clock stops meanwhile.
func (s *sandbox) grow(bytes int) {
	if s.err == nil {
		waited, err := s.share.Grow(max(0, s.live-(s.limits.memory-s.ownMemory)) + bytes)
		s.started = s.started.Add(waited)
		s.stop(err)
	}
}

func (s *sandbox) memoryError() error {
	return fmt.Errorf("the script uses more than %d MiB of memory", s.limits.memory>>20)
}

func (s *sandbox) processAllocated() uint64 {
	s.sample[0].Name = "/gc/heap/allocs:bytes"
	metrics.Read(s.sample[:])
	return s.sample[0].Value.Uint64()
}

// stop ends the evaluation for good: every later instruction fails too.
func (s *sandbox) stop(err error) {
	if s.err == nil && err != nil {
		s.err, s.done = err, make(chan struct{})
		close(s.done)
	}
}

func (s *sandbox) raiseIf(L *glua.LState, err error) {
	if s.stop(err); s.err != nil {
		raise(L, s.err)
	}
}

// spend accounts for work that a Go function does for the script.
func (s *sandbox) spend(L *glua.LState, steps int) {
	if s.steps += steps; s.steps >= s.nextCheck {
		s.check()
		s.raiseIf(L, nil)
	}
}

// hasten brings the next check forward, for bytes that may be allocated.
func (s *sandbox) hasten(bytes int) { s.nextCheck -= bytes / (16 * bytesPerStep) }

// reserve must precede the building of a string.
func reserve(L *glua.LState, bytes int) {
	if bytes > maxStringBytes {
		sandboxOf(L).raiseIf(L, errStringSize)
	}
	sandboxOf(L).grow(bytes)
	sandboxOf(L).raiseIf(L, nil)
	sandboxOf(L).spend(L, bytes/bytesPerStep)
}

// raise throws an ordinary Lua error, which pcall can catch.
func raise(L *glua.LState, err error) { L.RaiseError("%s", err) }

// fault is a caught Lua error.
type fault struct {
	value glua.LValue
	line  int
}

// protect calls a function and leaves its results on the stack.
//
// It keeps PCall from building a stack trace, which has a line for every tail
// call ever made, and so can take gigabytes.
func protect(L *glua.LState, function glua.LValue, arguments ...glua.LValue) *fault {
	line := 0
	L.Push(L.NewFunction(func(L *glua.LState) int {
		defer func() {
			if cause := recover(); cause != nil {
				failure, ok := cause.(*glua.ApiError)
				if !ok {
					failure = &glua.ApiError{Type: glua.ApiErrorPanic, Object: glua.LString(fmt.Sprint(cause))}
				}
				failure.StackTrace, line = "omitted", currentLine(L)
				panic(failure)
			}
		}()
		L.Push(function)
		for _, argument := range arguments {
			L.Push(argument)
		}
		L.Call(len(arguments), glua.MultRet)
		return L.GetTop()
	}))
	if err := L.PCall(0, glua.MultRet, nil); err != nil {
		return &fault{value: err.(*glua.ApiError).Object, line: line} //nolint:errorlint // PCall does not wrap
	}
	return nil
}

func currentLine(L *glua.LState) (line int) {
	defer func() { _ = recover() }() // a frame that has yet to start has no line
	for level := range maxCallDepth {
		frame, ok := L.GetStack(level)
		if !ok {
			break
		}
		if _, err := L.GetInfo("l", frame, nil); err == nil && frame.CurrentLine > 0 {
			return frame.CurrentLine
		}
	}
	return 0
}
