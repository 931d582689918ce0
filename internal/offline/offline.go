// Package offline runs another program on input that nobody has reviewed yet, with no network and no credentials.
package offline

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"time"
)

const (
	// Timeout bounds one run.
	Timeout = 10 * time.Minute
	// maxOutput bounds each stream.
	maxOutput = 256 << 20
)

// Result is what a program printed before it ended by itself, with whatever exit code.
type Result struct{ Stdout, Stderr []byte }

// Run runs a program in dir, which is also its home. It inherits no environment, and cannot open a socket.
func Run(ctx context.Context, dir, program string, args ...string) (Result, error) {
	bounded, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	var stdout, stderr boundedBuffer
	command := exec.CommandContext(bounded, program, args...)
	command.Dir, command.Env = dir, []string{"HOME=" + dir, "TMPDIR=" + dir}
	command.Stdout, command.Stderr, command.WaitDelay = &stdout, &stderr, time.Second
	switch err := runConfined(command); {
	case ctx.Err() != nil:
		return Result{}, ctx.Err()
	case bounded.Err() != nil:
		return Result{}, fmt.Errorf("%s did not end within %s", program, Timeout)
	case stdout.full || stderr.full:
		return Result{}, fmt.Errorf("%s printed more than %d MiB", program, maxOutput>>20)
	case err != nil && (command.ProcessState == nil || !command.ProcessState.Exited()):
		return Result{}, fmt.Errorf("running %s: %w", program, err)
	}
	return Result{stdout.text, stderr.text}, nil
}

type boundedBuffer struct {
	text []byte
	full bool
}

func (b *boundedBuffer) Write(more []byte) (int, error) {
	if b.full = len(b.text)+len(more) > maxOutput; b.full {
		return 0, io.ErrShortWrite
	}
	b.text = append(b.text, more...)
	return len(more), nil
}
