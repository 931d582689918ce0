package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/edict/edict/test/sandbox"
)

// command is one of the tutorial's, with the output that it shows. One that shows none has to succeed.
type command struct {
	line  string
	shown []string
}

var (
	codeBlocks = regexp.MustCompile("(?s)```(sh|console)\n(.*?)```")
	repeatable = regexp.MustCompile(`^edict (cluster|status|drift|history)|--dry-run`)
)

func commandsOf(page string) (all []command) {
	for _, block := range codeBlocks.FindAllStringSubmatch(page, -1) {
		for line := range strings.Lines(block[2]) {
			if text, prompted := strings.CutPrefix(strings.TrimSpace(line), "$ "); prompted || block[1] == "sh" {
				all = append(all, command{line: text})
			} else {
				all[len(all)-1].shown = append(all[len(all)-1].shown, text)
			}
		}
	}
	return all
}

// pattern has the lines that are shown in their order. "…" stands for any text, and a run of spaces for any other.
func (c command) pattern() *regexp.Regexp {
	words := strings.Fields(regexp.QuoteMeta(strings.Join(c.shown, "\n")))
	return regexp.MustCompile(`(?s)^\s*` + strings.ReplaceAll(strings.Join(words, `\s*`), "…", ".*") + `\s*$`)
}

// The tutorial's commands run in a shell, against what `make sandbox` leaves running.
func TestTheTutorial(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	t.Chdir("../..")
	page, err := os.ReadFile("docs/tutorial.md")
	must(err)
	kubectl, err := sandbox.Kubectl(t.Context())
	must(err)
	clone := t.TempDir()
	bin := filepath.Join(clone, "bin")
	must(errors.Join(os.Mkdir(bin, 0o700), os.Symlink(kubectl, filepath.Join(bin, "kubectl")), os.CopyFS(filepath.Join(clone, "examples"), os.DirFS("examples"))))
	edict, err := sandbox.BuildEdict(t.Context(), t.TempDir())
	must(errors.Join(err, os.Symlink(edict, filepath.Join(bin, "edict"))))

	ctx, stop := context.WithCancel(t.Context())
	kubeconfig, ended := filepath.Join(bin, "sandbox.kubeconfig"), make(chan error, 1)
	go func() {
		ended <- run(ctx, options{clusters: 3, keep: true, edict: edict, kubeconfig: kubeconfig}, nil)
		stop()
	}()
	defer func() { stop(); must(<-ended) }()
	must(sandbox.Eventually(ctx, func() error { _, err := os.Stat(kubeconfig); return err }))

	// Each command has a shell of its own, which first repeats those that set the environment and the folder.
	setUp, commands := "set -e -o pipefail\n", commandsOf(string(page))
	for _, c := range commands {
		try := func() error {
			shell := exec.CommandContext(ctx, "bash", "-c", setUp+c.line)
			shell.Dir, shell.Env = clone, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + clone}
			out, err := shell.CombinedOutput()
			if c.shown == nil && err != nil || c.shown != nil && !c.pattern().Match(out) {
				return fmt.Errorf("$ %s\n%s(%s)", c.line, out, shell.ProcessState)
			}
			return nil
		}
		// A reader takes a moment between commands, so one that changes nothing may be tried until its output is right.
		if repeatable.MatchString(c.line) {
			patient, cancel := context.WithTimeout(ctx, 2*time.Minute)
			err = sandbox.Eventually(patient, try)
			cancel()
		} else {
			err = try()
		}
		if must(err); strings.HasPrefix(c.line, "export ") || strings.Contains(c.line, "&& cd ") {
			setUp += c.line + "\n"
		}
	}
	if len(commands) < 15 {
		t.Errorf("only %d commands were found", len(commands))
	}
}
