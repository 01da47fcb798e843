package client_test

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"completer/client"
	"completer/internal/model"
	"completer/internal/server"
	"completer/internal/server/servertest"
	"completer/internal/session"
	completerv1 "completer/proto/completer/v1"
)

type files map[string]string

// project is a folder, and a client of a real server, where the folder's session is "s".
type project struct {
	*client.Client
	t   *testing.T
	dir string
}

func newProject(t *testing.T, address string, initial files) project {
	c, err := client.Dial(address, client.Options{})
	must(t, err)
	t.Cleanup(func() { c.Close() })
	p := project{c, t, filepath.Join(t.TempDir(), "project")}
	must(t, os.Mkdir(p.dir, 0o755))
	p.write(initial)
	return p
}

func (p project) path(name string) string { return filepath.Join(p.dir, name) }

func (p project) write(f files) {
	for name, content := range f {
		must(p.t, os.MkdirAll(filepath.Dir(p.path(name)), 0o755))
		must(p.t, os.WriteFile(p.path(name), []byte(content), 0o644))
	}
}

func (p project) rename(from, to string) { must(p.t, os.Rename(p.path(from), p.path(to))) }

func (p project) sync() client.Report {
	p.t.Helper()
	report, err := p.Sync(p.t.Context(), "s", p.dir)
	must(p.t, err)
	return report
}

// reaches waits until the session holds exactly these files.
func (p project) reaches(want files) {
	p.t.Helper()
	hashes := files{}
	for name, content := range want {
		hashes[name] = fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
	}
	start, got := time.Now(), files{}
	for range 2000 {
		clear(got)
		for file, err := range p.Files(p.t.Context(), "s") {
			got[file.GetPath()] = fmt.Sprintf("%x", file.GetSha256())
			if err != nil {
				got[""] = err.Error()
			}
		}
		if maps.Equal(got, hashes) {
			p.t.Logf("followed in %v", time.Since(start).Round(time.Millisecond))
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
	p.t.Fatalf("(-want +got):\n%s", cmp.Diff(hashes, got))
}

// watch runs until the test ends, and returns the failures that it is told of.
func (p project) watch() <-chan error {
	failures := make(chan error, 100)
	var watching sync.WaitGroup
	watching.Go(func() {
		err := p.Watch(p.t.Context(), "s", p.dir, func(_ client.Report, err error) {
			if err != nil {
				failures <- err
			}
		})
		if err != nil {
			p.t.Error(err)
		}
	})
	p.t.Cleanup(watching.Wait)
	return failures
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t *testing.T, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestSyncSendsOnlyChanges(t *testing.T) {
	running := servertest.Start(t, server.Config{Sessions: session.Limits{FileBytes: 5}})
	p := newProject(t, running.Addr(), files{"a.py": "a", "b.py": "b", "pkg/c.py": "c", ".env": "A=1", "big.py": "123456"})
	equal(t, p.sync(), client.Report{Session: "s", Generation: 1, Files: 3, Bytes: 3, Sent: 4, SentBytes: 9, Skipped: []client.Skipped{
		{Path: ".env", Reason: "named like a file of secrets"},
		{Path: "big.py", Reason: "too large: 6 bytes is over the limit of 5 (a server's --max-file-bytes)"},
	}})
	must(t, os.Remove(p.path(".env")))
	must(t, os.Remove(p.path("big.py")))
	equal(t, p.sync(), client.Report{Session: "s", Generation: 1, Files: 3, Bytes: 3})

	p.write(files{"a.py": "aa"})
	p.rename("b.py", "d.py")
	equal(t, p.sync(), client.Report{Session: "s", Generation: 2, Files: 3, Bytes: 4, Sent: 2, SentBytes: 3, Deleted: 1})

	if _, err := p.Sync(t.Context(), "s", p.path("missing")); err == nil {
		t.Error("a missing folder was synced")
	}
	p.reaches(files{"a.py": "aa", "d.py": "b", "pkg/c.py": "c"})
}

func TestSyncOfManyBatchesIsWholeOrRefused(t *testing.T) {
	running := servertest.Start(t, server.Config{Sessions: session.Limits{SessionBytes: 1 << 20}})
	want, text := files{}, strings.Repeat("x = 1\n", 10_000)
	for i := range 10 {
		want[fmt.Sprint(i)] = text
	}
	p := newProject(t, running.Addr(), want)
	p.sync()
	for i := range 200 {
		p.write(files{fmt.Sprint("more/", i): text})
	}
	_, err := p.Sync(t.Context(), "s", p.dir)
	if status.Code(err) != codes.ResourceExhausted || !strings.Contains(err.Error(), "over the limit of 1048576 (--max-session-bytes)") {
		t.Errorf("got %v", err)
	}
	equal(t, status.Code(p.Watch(t.Context(), "s", p.dir, nil)), codes.ResourceExhausted)
	p.reaches(want)
}

func TestWatchRestsAfterMoreSkipsThanAnAnswerLists(t *testing.T) {
	running := servertest.Start(t, server.Config{Sessions: session.Limits{FileBytes: 1}})
	p := newProject(t, running.Addr(), files{"small": "1"})
	for i := range 1100 {
		p.write(files{fmt.Sprint(i): "large"})
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var counts [][2]int
	must(t, p.Watch(ctx, "s", p.dir, func(report client.Report, err error) {
		must(t, err)
		if counts = append(counts, [2]int{report.Sent, len(report.Skipped)}); len(counts) > 1 {
			stop()
		}
		p.write(files{"small": "2"})
	}))
	equal(t, counts, [][2]int{{1101, 1100}, {1, 0}})
}

func TestSyncWaitsForTheModel(t *testing.T) {
	config := servertest.Config(t, server.Config{})
	load := config.LoadModel
	config.LoadModel = func(ctx context.Context) (*model.Model, error) {
		time.Sleep(200 * time.Millisecond)
		return load(ctx)
	}
	loading, err := server.New(config)
	must(t, err)
	var running sync.WaitGroup
	running.Go(func() { _ = loading.Run(t.Context()) })
	t.Cleanup(running.Wait)
	equal(t, newProject(t, loading.Addr(), files{"a.py": "a"}).sync().Files, int64(1))
}

func TestWatchFollowsTheFolder(t *testing.T) {
	t.Parallel()
	p := newProject(t, servertest.Start(t, server.Config{}).Addr(), files{"a.py": "1", ".git/info/exclude": ""})
	p.watch()
	p.reaches(files{"a.py": "1"})

	p.write(files{"a.py": "2"})
	p.reaches(files{"a.py": "2"})

	p.rename("a.py", "a.py~") // As Vim saves.
	p.write(files{"a.py": "3"})
	p.reaches(files{"a.py": "3"})

	p.write(files{"a.py.tmp": "4"}) // As most others do.
	p.rename("a.py.tmp", "a.py")
	p.reaches(files{"a.py": "4"})

	p.write(files{"new/deep/b.py": "1", "new/.env": "A=1"})
	p.reaches(files{"a.py": "4", "new/deep/b.py": "1"})

	p.rename("new", "moved")
	p.reaches(files{"a.py": "4", "moved/deep/b.py": "1"})
	p.write(files{"moved/deep/b.py": "2"})
	p.reaches(files{"a.py": "4", "moved/deep/b.py": "2"})

	p.write(files{"moved/.gitignore": "deep\n"})
	p.reaches(files{"a.py": "4", "moved/.gitignore": "deep\n"})
	must(t, os.Remove(p.path("moved/.gitignore")))
	p.reaches(files{"a.py": "4", "moved/deep/b.py": "2"})

	p.write(files{".git/info/exclude": "a.py\n"})
	p.reaches(files{"moved/deep/b.py": "2"})

	must(t, os.RemoveAll(p.path("moved")))
	p.write(files{"moved": "now a file"})
	p.reaches(files{"moved": "now a file"})

	p.write(files{"moved": "now\x00binary"})
	p.reaches(files{})
}

func TestWatchFollowsBranchSwitches(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	p := newProject(t, servertest.Start(t, server.Config{}).Addr(), nil)
	git := func(args ...string) {
		command := exec.Command("git", append([]string{"-C", p.dir, "-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
		command.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
		must(t, command.Run())
	}
	git("init")
	branches := map[string]files{"one": {}, "two": {}}
	for branch, f := range branches {
		for i := range 40 {
			f[fmt.Sprintf("%s/%d/a.py", branch, i%8)], f[fmt.Sprintf("both/%d.py", i)] = "x", branch
		}
		git("switch", "--orphan", branch)
		p.write(f)
		git("add", ".")
		git("commit", "-m", branch)
	}
	p.watch()
	for _, branch := range []string{"one", "two", "one", "two"} {
		git("switch", branch)
		p.reaches(branches[branch])
	}
}

func TestWatchOutlivesTheServer(t *testing.T) {
	t.Parallel()
	config := server.Config{Store: filepath.Join(t.TempDir(), "sessions.db")}
	running := servertest.Start(t, config)
	config.Listen = running.Addr()
	p := newProject(t, config.Listen, files{"a.py": "1", "b.py": "1"})
	failures := p.watch()
	p.reaches(files{"a.py": "1", "b.py": "1"})

	must(t, running.Close())
	p.write(files{"a.py": "2"})
	equal(t, status.Code(<-failures), codes.Unavailable)
	running = servertest.Start(t, config)
	p.reaches(files{"a.py": "2", "b.py": "1"})

	must(t, running.Close())
	config.Store = session.InMemory
	servertest.Start(t, config)
	p.reaches(files{"a.py": "2", "b.py": "1"})

	_, err := p.DeleteSession(t.Context(), &completerv1.DeleteSessionRequest{Session: "s"})
	must(t, err)
	p.write(files{"a.py": "3"})
	p.reaches(files{"a.py": "3", "b.py": "1"})
}

func TestWatchHasARestartedServerBuildTheIndex(t *testing.T) {
	t.Parallel()
	config := server.Config{Store: filepath.Join(t.TempDir(), "sessions.db")}
	running := servertest.Start(t, config)
	config.Listen = running.Addr()
	p := newProject(t, config.Listen, files{"a.py": "1"})
	p.watch()
	p.reaches(files{"a.py": "1"})
	time.Sleep(200 * time.Millisecond) // The files are stored a moment before the upload returns.
	must(t, running.Close())
	running = servertest.Start(t, config)
	for range 2000 {
		response, err := http.Get("http://" + running.HTTPAddr() + "/metrics")
		must(t, err)
		metrics, err := io.ReadAll(response.Body)
		must(t, errors.Join(err, response.Body.Close()))
		if strings.Contains(string(metrics), "\ncompleter_indexes 1\n") {
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
	t.Error("the index was left for the first completion to wait for")
}

func TestWatchKeepsTheSessionWhileTheFolderIsAway(t *testing.T) {
	t.Parallel()
	p := newProject(t, servertest.Start(t, server.Config{}).Addr(), files{"a.py": "1"})
	failures := p.watch()
	p.reaches(files{"a.py": "1"})
	p.rename(".", "../away")
	equal(t, strings.Contains((<-failures).Error(), "project folder"), true)
	p.reaches(files{"a.py": "1"})
	p.rename("../away", ".")
	p.write(files{"a.py": "2"})
	p.reaches(files{"a.py": "2"})
}

// recorder is a server without TLS that refuses each call, after noting its headers.
func recorder(t *testing.T) (address string, headers <-chan metadata.MD) {
	calls := make(chan metadata.MD, 1)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	refusing := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		header, _ := metadata.FromIncomingContext(stream.Context())
		calls <- header
		return status.Error(codes.PermissionDenied, "not today")
	}))
	go refusing.Serve(listener) //nolint:errcheck // It returns when stopped.
	t.Cleanup(refusing.Stop)
	return listener.Addr().String(), calls
}

func TestCallsCarryTheSessionAndToken(t *testing.T) {
	address, headers := recorder(t)
	c, err := client.Dial(address, client.Options{Token: "secret\r"})
	must(t, err)
	defer c.Close()
	request := &completerv1.CompleteRequest{Session: "café"}
	for _, call := range []func() error{
		func() error { _, err := c.Complete(t.Context(), request); return err },
		func() error { _, err := c.Sync(t.Context(), "café", t.TempDir()); return err },
		func() error {
			stream, err := c.StreamComplete(t.Context(), request)
			must(t, err)
			_, err = stream.Recv()
			return err
		},
	} {
		equal(t, status.Code(call()), codes.PermissionDenied)
		header := <-headers
		equal(t, header.Get(client.SessionHeader), []string{"caf%C3%A9"})
		equal(t, header.Get("authorization"), []string{"Bearer secret"})
	}
}

func TestTLSDoesNotFallBack(t *testing.T) {
	address, headers := recorder(t)
	c, err := client.Dial(address, client.Options{Token: "secret", TLS: new(tls.Config)})
	must(t, err)
	defer c.Close()
	_, err = c.Sync(t.Context(), "s", t.TempDir())
	if status.Code(err) != codes.Unavailable || !strings.Contains(err.Error(), "agree on TLS") || len(headers) > 0 {
		t.Errorf("got %v", err)
	}
}
