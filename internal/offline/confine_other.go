//go:build !linux

package offline

import "os/exec"

// runConfined uses the sandbox of macOS. On a system without it, the program does not start.
func runConfined(command *exec.Cmd) error {
	const sandbox = "/usr/bin/sandbox-exec"
	command.Path, command.Args = sandbox, append([]string{sandbox, "-p", "(version 1)(allow default)(deny network*)", command.Path}, command.Args[1:]...)
	return command.Run()
}
