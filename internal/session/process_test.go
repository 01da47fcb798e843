package session

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"completer/client"
	"completer/internal/model/modeltest"
	"completer/internal/session/storetest"
	"completer/internal/source"
	completerv1 "completer/proto/completer/v1"
)

// process is the binary at $COMPLETER_BIN, serving the tenant "t".
type process struct {
	*client.Client
	command *exec.Cmd
}

func serve(t *testing.T, store, model string, flags ...string) process {
	t.Helper()
	command := exec.CommandContext(t.Context(), setting(t, "COMPLETER_BIN"), append([]string{
		"serve", "--model", model, "--store", store, "--listen", "127.0.0.1:0", "--http=", "--log-format", "json", "--tenant", "t",
		"--cache-bytes", "67108864",
	}, flags...)...)
	log, err := command.StderrPipe()
	must(t, err)
	must(t, command.Start())
	var said []string
	for lines := bufio.NewScanner(log); lines.Scan(); said = append(said, lines.Text()) {
		var line struct{ Msg, GRPC string }
		if json.Unmarshal(lines.Bytes(), &line) == nil && line.Msg == "serving" {
			go io.Copy(io.Discard, log) //nolint:errcheck // It only keeps the pipe from filling.
			c, err := client.Dial(line.GRPC, client.Options{})
			must(t, err)
			p := process{c, command}
			t.Cleanup(p.kill)
			return p
		}
	}
	t.Fatalf("the server ended with %v:\n%s", command.Wait(), strings.Join(said, "\n"))
	return process{}
}

// kill sends SIGKILL.
func (p process) kill() {
	_ = p.command.Process.Kill()
	_ = p.command.Wait()
}

func (p process) upload(ctx context.Context, session string, f files) error {
	stream, err := p.UploadFiles(ctx)
	if err != nil {
		return err
	}
	for path, content := range f {
		message := &completerv1.FileChange{Path: path, Delete: content == gone}
		if !message.GetDelete() {
			message.Content = []byte(content)
		}
		if stream.Send(&completerv1.UploadFilesRequest{Session: session, Changes: []*completerv1.FileChange{message}}) != nil {
			break // CloseAndRecv says why.
		}
	}
	_, err = stream.CloseAndRecv()
	return err
}

// release is what a session holds at generation n: each upload rewrites half its files and renames the rest.
func release(n int64) files {
	f := files{}
	for i := range 10 {
		text := strings.Repeat(fmt.Sprintf("release_%d = file_%d\n", n, i), 200)
		f[fmt.Sprint("same/", i)], f[fmt.Sprint(n, "/", i)] = text, text
	}
	return f
}

// uploadReleases goes on from a generation until the server is gone, and returns the last that was acknowledged.
// It calls done after each upload, whatever came of it.
func (p process) uploadReleases(t *testing.T, session string, acknowledged int64, done func()) int64 {
	for ; ; acknowledged++ {
		upload := release(acknowledged)
		for path := range upload {
			upload[path] = gone
		}
		maps.Copy(upload, release(acknowledged+1))
		err := p.upload(t.Context(), session, upload)
		if done(); err != nil {
			if status.Code(err) != codes.Unavailable {
				t.Error(err)
			}
			return acknowledged
		}
	}
}

// wholeRelease checks that a session is exactly one release, by its hashes and by its stored text, and says which.
func (p process) wholeRelease(r replica, session string) int64 {
	response, err := p.GetSession(r.t.Context(), &completerv1.GetSessionRequest{Session: session})
	if status.Code(err) == codes.NotFound {
		return 0
	}
	must(r.t, err)
	generation := response.GetSession().GetGeneration()
	want := release(generation)
	for file, err := range p.Files(r.t.Context(), session) {
		must(r.t, err)
		hash := sha256.Sum256([]byte(want[file.GetPath()]))
		equal(r.t, file.GetSha256(), hash[:])
	}
	r.holds(session, want)
	return generation
}

// killDuringUploads runs a writer for each session. It waits for one acknowledgement, so that there is a promise to
// break however slow the machine is, and then for a random part of the time that took.
func (p process) killDuringUploads(t *testing.T, acknowledged []int64, random *rand.Rand) {
	defer p.Close()
	first, done := context.WithCancel(t.Context())
	defer done()
	start := time.Now()
	var writers sync.WaitGroup
	for i := range acknowledged {
		writers.Go(func() { acknowledged[i] = p.uploadReleases(t, fmt.Sprint(i), acknowledged[i], done) })
	}
	<-first.Done()
	time.Sleep(time.Duration(random.Float64() * float64(time.Since(start))))
	p.kill()
	writers.Wait()
}

func TestKilledServerKeepsUploadsWhole(t *testing.T) {
	kills, err := strconv.Atoi(setting(t, "COMPLETER_TEST_KILLS"))
	must(t, err)
	tiny := modeltest.TinyPath(t, "llama")
	storetest.Each(t, func(t *testing.T, store string) {
		random := rand.New(rand.NewPCG(1, 1))
		var acknowledged [3]int64
		var unacknowledged int64
		for round := 0; ; round++ {
			p, r := serve(t, store, tiny), open(t, store, Limits{})
			for i, promised := range acknowledged {
				acknowledged[i] = p.wholeRelease(r, fmt.Sprint(i))
				if extra := acknowledged[i] - promised; extra != 0 && extra != 1 {
					t.Fatalf("after kill %d: generation %d is stored, and %d was acknowledged", round, acknowledged[i], promised)
				}
				unacknowledged += acknowledged[i] - promised
			}
			must(t, r.Close()) // The next server must be alone to recover SQLite's log.
			if round == kills {
				p.Close()
				break
			}
			p.killDuringUploads(t, acknowledged[:], random)
		}
		stored := acknowledged[0] + acknowledged[1] + acknowledged[2]
		t.Logf("%d kills: all %d acknowledged uploads were whole; of the %d cut off, %d were whole and the rest absent",
			kills, stored-unacknowledged, 3*kills, unacknowledged)
		equal(t, stored-unacknowledged >= int64(kills), true)
	})
}

// peakBytes returns the most memory that the process has had resident. It needs Linux.
func (p process) peakBytes(t *testing.T) int64 {
	report, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.command.Process.Pid))
	must(t, err)
	_, line, _ := strings.Cut(string(report), "VmHWM:")
	kilobytes, err := strconv.ParseInt(strings.Fields(line)[0], 10, 64)
	must(t, err)
	return kilobytes << 10
}

// take returns files from the front of all, until they hold so many bytes.
func take(all []source.File, bytes int) files {
	f := files{}
	for i := 0; bytes > 0; i++ {
		f[all[i].Path] = string(all[i].Content)
		bytes -= len(all[i].Content)
	}
	return f
}

// The sessions are cut from the Go toolchain's sources. Their indexes come to about twice the budget.
func TestManySessionsAndAHugeOneFitTheBudget(t *testing.T) {
	const indexBytes, processBytes = 1 << 30, 3 << 30
	setting(t, "COMPLETER_TEST_SCALE")
	goroot, err := exec.Command("go", "env", "GOROOT").Output()
	must(t, err)
	all, _, err := source.Walk(filepath.Join(strings.TrimSpace(string(goroot)), "src"))
	must(t, err)
	p := serve(t, filepath.Join(t.TempDir(), "sessions.db"), modeltest.RealName(t), "--max-index-bytes", fmt.Sprint(indexBytes))
	defer p.Close()
	idle := p.peakBytes(t)

	small := slices.DeleteFunc(slices.Clone(all), func(f source.File) bool { return len(f.Content) > 50_000 })
	for i := range 1000 {
		must(t, p.upload(t.Context(), fmt.Sprint(i), take(small[i*len(small)/1100:], 150_000)))
	}
	must(t, p.upload(t.Context(), "huge", take(all, 100_000_000)))
	for _, session := range []string{"huge", "0", "500", "999", "huge"} {
		_, err := p.Complete(t.Context(), &completerv1.CompleteRequest{Session: session, Path: "a.go", Prefix: "if err != "})
		must(t, err)
	}
	list, err := p.ListSessions(t.Context(), &completerv1.ListSessionsRequest{})
	must(t, err)
	equal(t, len(list.GetSessions()), 1001)
	peak := p.peakBytes(t)
	t.Logf("resident: %d MiB idle, %d MiB at most", idle>>20, peak>>20)
	if peak > processBytes {
		t.Errorf("the server took over %d MiB", processBytes>>20)
	}
}
