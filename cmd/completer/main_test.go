package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/kong"
	"github.com/rogpeppe/go-internal/testscript"

	"completer/internal/access/accesstest"
	"completer/internal/model/modeltest"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"completer": main})
}

// TestScripts runs the command as a user would, on a tiny model of random weights.
func TestScripts(t *testing.T) {
	tiny := modeltest.TinyPath(t, "llama")
	certificates := issueCertificates(t, "server", "red", "blue")
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/script",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, certificates...)
			env.Setenv("HOME", env.WorkDir)
			env.Setenv("HF_HUB_OFFLINE", "1")
			env.Setenv("TINY", tiny)
			env.Setenv("COMPLETER_THREADS", "1")
			env.Setenv("COMPLETER_CACHE_BYTES", "16777216")
			env.Values[serving{}] = new(exec.Cmd)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"serve": startServing, "interrupt": stopServing, "exits": exits, "until": until, "unescape": unescape, "keep": keep,
		},
	})
}

// issueCertificates returns the variables that name their files: AUTHORITY, and CERT_name and KEY_name for each.
func issueCertificates(t *testing.T, names ...string) []string {
	authority := accesstest.NewAuthority(t)
	variables := []string{"AUTHORITY=" + authority.CertFile}
	for _, name := range names {
		issued := authority.Issue(t, name)
		variables = append(variables, "CERT_"+name+"="+issued.CertFile, "KEY_"+name+"="+issued.KeyFile)
	}
	return variables
}

// serving is the key of a script's server process.
type serving struct{}

// startServing is `serve FLAG...`. It runs a server on free ports, sets $SERVER, and logs to the file serve.log.
func startServing(ts *testscript.TestScript, _ bool, flags []string) {
	log, err := os.Create(ts.MkAbs("serve.log"))
	ts.Check(err)
	defer log.Close()
	process := ts.Value(serving{}).(*exec.Cmd)
	*process = *exec.Command("completer", append([]string{"serve", "--listen=127.0.0.1:0", "--http=127.0.0.1:0"}, flags...)...)
	process.Dir, process.Stderr = ts.MkAbs("."), log
	for _, name := range []string{"HOME", "HF_HUB_OFFLINE", "COMPLETER_THREADS", "COMPLETER_CACHE_BYTES"} {
		process.Env = append(process.Env, name+"="+ts.Getenv(name))
	}
	ts.Check(process.Start())
	ts.Defer(func() { _, _ = process.Process.Kill(), process.Wait() })

	await(ts, func() bool {
		found := regexp.MustCompile(`msg=serving grpc=(\S+)|completer: error`).FindStringSubmatch(ts.ReadFile("serve.log"))
		if found != nil {
			ts.Setenv("SERVER", found[1])
		}
		return found != nil
	})
	if ts.Getenv("SERVER") == "" {
		ts.Fatalf("%s", ts.ReadFile("serve.log"))
	}
}

// stopServing is `interrupt`. It wants the server to end well.
func stopServing(ts *testscript.TestScript, _ bool, _ []string) {
	process := ts.Value(serving{}).(*exec.Cmd)
	ts.Check(process.Process.Signal(os.Interrupt))
	ts.Check(process.Wait())
}

// exits is `exits CODE ARGUMENT...`. It runs completer, and wants it to fail with that code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec("completer", args[1:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want exit code %s", err, args[0])
	}
}

// until is `until TEXT ARGUMENT...`. It runs completer again and again until that prints the text.
func until(ts *testscript.TestScript, _ bool, args []string) {
	await(ts, func() bool {
		return ts.Exec("completer", args[1:]...) == nil && strings.Contains(ts.ReadFile("stdout"), args[0])
	})
}

// unescape is `unescape FILE TEXT`. It writes a file that an archive cannot hold, from text with Go's escapes.
func unescape(ts *testscript.TestScript, _ bool, args []string) {
	content, err := strconv.Unquote(`"` + args[1] + `"`)
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(content), 0o600))
}

// keep is `keep PATTERN VARIABLE`. It sets the variable to the first match in stdout.
func keep(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile(args[0]).FindString(ts.ReadFile("stdout"))
	if match == "" {
		ts.Fatalf("no match for %s", args[0])
	}
	ts.Setenv(args[1], match)
}

func await(ts *testscript.TestScript, holds func() bool) {
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			ts.Fatalf("gave up waiting")
		}
	}
}

func TestEveryCommandHasAnExample(t *testing.T) {
	for _, command := range newParser().Model.Leaves(true) {
		if !strings.Contains(command.Detail, "completer "+strings.Fields(command.Path())[0]) {
			t.Errorf("the help of %s shows no example", command.Path())
		}
	}
}

// Every command reads every variable at start, so a value that suits one flag must suit all that share its variable.
func TestVariablesHaveOneMeaning(t *testing.T) {
	first := map[string]string{}
	for _, command := range newParser().Model.Leaves(true) {
		for _, flag := range command.Flags {
			for _, variable := range flag.Envs {
				if kind := valueKind(flag); first[variable] == "" {
					first[variable] = kind
				} else if kind != first[variable] {
					t.Errorf("%s takes %s in `%s`, but %s elsewhere", variable, kind, command.Path(), first[variable])
				}
			}
		}
	}
}

func valueKind(flag *kong.Flag) string {
	if flag.Target.CanInt() && flag.Target.Type().PkgPath() == "" || flag.Target.CanUint() {
		return "an integer"
	}
	return fmt.Sprint(flag.Target.Type(), " ", flag.Enum)
}
