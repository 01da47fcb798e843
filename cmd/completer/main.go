// Command completer serves code completions that know the caller's project, and holds the tools around that service.
//
// Each command is a struct in its own file, with a Run method and a Help method that shows an example. This package
// holds flags and printing only. Results go to stdout and progress to stderr.
package main

import (
	"context"
	"encoding"
	"encoding/json"
	"fmt"
	"os"
	"os/signal"
	"reflect"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"
)

// The exit codes, besides 0.
const (
	exitFailure     = 1
	exitUsage       = 2
	exitInterrupted = 130
)

// cli lists the commands.
type cli struct {
	Version kong.VersionFlag `help:"Print the version." env:"-"`

	Serve    serveCmd    `cmd:"" help:"Serve completions over gRPC and HTTP."`
	Complete completeCmd `cmd:"" help:"Print the suggestion at a place in a file."`
	Sync     syncCmd     `cmd:"" help:"Make a session equal to a folder."`
	Session  sessionCmd  `cmd:"" help:"List, show and delete sessions."`

	Model modelCmd `cmd:"" help:"Download, convert, inspect, list and remove models."`

	Bench benchCmd `cmd:"" help:"Measure speed and memory."`
	Eval  evalCmd  `cmd:"" help:"Measure presets on folders of source code."`
	Tune  tuneCmd  `cmd:"" help:"Refit the learned strategy to your model and code."`
	Lens  lensCmd  `cmd:"" help:"Find the layer at which a model knows the next token."`

	ShellCompletion shellCmd `cmd:"" help:"Print the script that makes Tab complete these commands in a shell."`
}

func (*cli) Help() string {
	return `Every flag also reads the variable shown beside it. The exit code is 1 after a failure, 2 for a wrong command line and 130 after an interrupt.

Example:

	completer serve --project .`
}

// Validate is called by kong. No count, size or duration may be negative, unless its default is.
func (*cli) Validate(line *kong.Context) error {
	for _, flag := range line.Flags() {
		_, isWord := reflect.TypeAssert[encoding.TextUnmarshaler](flag.Target.Addr())
		if flag.Target.CanInt() && flag.Target.Int() < 0 && !isWord && !strings.HasPrefix(flag.Default, "-") {
			return fmt.Errorf("--%s must not be negative", flag.Name)
		}
	}
	return nil
}

func main() {
	os.Exit(run(os.Args[1:]))
}

func run(args []string) int {
	if len(args) == 0 || args[0] == "help" {
		args = append(args[min(1, len(args)):], "--help")
	}
	parser := newParser()
	command, err := parser.Parse(args)
	if err != nil {
		parser.Errorf("%s; see --help", err)
		return exitUsage
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// The first signal asks the command to stop. With the handler gone, a second one ends the process.
	context.AfterFunc(ctx, stop)
	command.BindTo(ctx, (*context.Context)(nil))

	switch err := command.Run(); {
	case err == nil:
		return 0
	case ctx.Err() != nil:
		return exitInterrupted
	default:
		parser.Errorf("%s", err)
		return exitFailure
	}
}

func newParser() *kong.Kong {
	return kong.Must(new(cli),
		kong.Name("completer"),
		kong.Description("A code-completion service that knows your project."),
		kong.DefaultEnvars("COMPLETER"),
		kong.Vars{"version": version()},
		serviceDefaults,
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true, WrapUpperBound: 120}),
	)
}

// version returns the tag or commit that the Go toolchain recorded in the binary.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// printJSON prints a command's result for --json.
func printJSON(result any) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(result); err != nil {
		return fmt.Errorf("printing the result: %w", err)
	}
	return nil
}
