// Package cli is the commands of edict. They read flags and format results, and hold no rule.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/edict/edict/internal/terminal"
)

// The exit codes, beside 0.
const (
	exitFailure = 1
	exitUsage   = 2
	exitFound   = 3
)

// errFound ends a command that worked, and has shown something that needs attention. It is not printed.
var errFound = errors.New("found something")

// usageError is a wrong command line. Whatever cobra refuses before RunE counts as one too.
type usageError struct{ error }

func usageErrorf(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func rootCommand(release string) *cobra.Command {
	root := &cobra.Command{
		Use:           "edict",
		Short:         "Distribute policies to a fleet of Kubernetes clusters",
		Long:          "Distribute policies to a fleet of Kubernetes clusters.\n\nExit codes: 0 success, 1 failure or bad input, 2 wrong usage, 3 found something that needs attention.",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(
		agentCommand(),
		approveCommand(),
		breakGlassCommand(),
		clusterCommand(),
		complianceCommand(),
		crdsCommand(),
		denialsCommand(),
		driftCommand(),
		exceptionsCommand(),
		historyCommand(),
		hubCommand(),
		mcpCommand(release),
		migrateCommand(),
		planCommand(),
		policiesCommand(),
		renderCommand(),
		resumeCommand(),
		rollbackCommand(),
		statusCommand(),
		uiCommand(),
		versionCommand(release),
	)
	return root
}

// Run runs the process's command line, and gives the exit code. release is empty for a build that is no release.
func Run(release string) int {
	return execute(signals.SetupSignalHandler(), rootCommand(release), os.Args)
}

// execute runs a command line, which starts with the program's name, and gives the exit code.
func execute(ctx context.Context, root *cobra.Command, line []string) int {
	args := line[1:]
	switch strings.TrimSuffix(filepath.Base(line[0]), ".exe") {
	case "kubectl_complete-edict":
		// kubectl runs a program of this name to complete a plugin's arguments.
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	case "kubectl-edict":
		presentAsPlugin(root)
	}
	root.SetArgs(args)
	root.InitDefaultCompletionCmd(args...)
	started := false
	eachCommand(root, func(command *cobra.Command) {
		run := command.RunE
		if !command.Runnable() {
			// cobra would answer a mistyped subcommand with help, and exit code 0.
			command.Args, run = knownSubcommand, func(command *cobra.Command, _ []string) error { return command.Help() }
		}
		if run != nil {
			command.RunE = func(command *cobra.Command, args []string) error { started = true; return run(command, args) }
		}
	})
	command, err := root.ExecuteContextC(ctx)
	switch printer := terminal.New(root.ErrOrStderr()); {
	case err == nil:
		return 0
	case errors.Is(err, errFound):
		return exitFound
	case !started || errors.As(err, new(usageError)):
		printer.Printf("edict: %s; see %s --help\n", err, command.CommandPath())
		return exitUsage
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		printer.Printf("edict: interrupted\n")
	default:
		printer.Block("", "edict: "+err.Error())
	}
	return exitFailure
}

func knownSubcommand(command *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	command.SuggestionsMinimumDistance = 2
	if similar := command.SuggestionsFor(args[0]); len(similar) > 0 {
		return fmt.Errorf("unknown command %q (did you mean %s?)", args[0], strings.Join(similar, " or "))
	}
	return fmt.Errorf("unknown command %q", args[0])
}

// exampleStart finds the program's name where an example runs it.
var exampleStart = regexp.MustCompile(`(?m)(^ *|\| )edict `)

func presentAsPlugin(root *cobra.Command) {
	root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl edict"}
	// cobra's scripts would complete a program named edict; kubectl's own completion serves a plugin.
	root.CompletionOptions.HiddenDefaultCmd = true
	eachCommand(root, func(command *cobra.Command) {
		command.Example = exampleStart.ReplaceAllString(command.Example, "${1}kubectl edict ")
	})
}

func eachCommand(command *cobra.Command, visit func(*cobra.Command)) {
	visit(command)
	for _, child := range command.Commands() {
		eachCommand(child, visit)
	}
}
