package deploy

import (
	"encoding/json"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// project is the source code that the drills sync and type in.
const project = "../internal"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

func freeAddress(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

// run runs a program to its end, and returns its stdout.
func run(t *testing.T, program string, args ...string) []byte {
	t.Helper()
	command := exec.CommandContext(t.Context(), program, args...)
	var stderr strings.Builder
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", program, err, &stderr)
	}
	return stdout
}

// process is a program that runs until it is stopped or the test ends.
type process struct {
	*exec.Cmd
	log string
}

func spawn(t *testing.T, program string, args ...string) process {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	check(t, err)
	defer log.Close()
	p := process{exec.CommandContext(t.Context(), program, args...), log.Name()}
	p.Stdout, p.Stderr = log, log
	check(t, p.Start())
	t.Cleanup(func() {
		_ = p.Wait() // The test's context has killed it, if it was still running.
		if output := p.output(t); t.Failed() {
			t.Logf("%s said:\n%s", program, output[max(0, len(output)-2000):])
		}
	})
	return p
}

func (p process) output(t *testing.T) string {
	output, err := os.ReadFile(p.log)
	check(t, err)
	return string(output)
}

// replica is a `completer serve` that keeps its addresses over restarts.
type replica struct {
	process
	grpc, http string
	flags      []string
}

func startReplica(t *testing.T, flags ...string) *replica {
	t.Helper()
	r := &replica{grpc: freeAddress(t), http: freeAddress(t), flags: flags}
	r.start(t)
	return r
}

func (r *replica) start(t *testing.T) {
	t.Helper()
	r.process = spawn(t, os.Getenv("COMPLETER_BIN"), append([]string{"serve", "--listen", r.grpc, "--http", r.http}, r.flags...)...)
	eventually(t, "the replica serves", func() bool {
		output := r.output(t)
		if strings.Contains(output, "completer: error") {
			t.FailNow()
		}
		return strings.Contains(output, "msg=serving")
	})
}

// metric returns the sum of the series whose line starts with prefix.
func (r *replica) metric(t *testing.T, prefix string) float64 {
	t.Helper()
	response, err := http.Get("http://" + r.http + "/metrics")
	check(t, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	check(t, err)
	sum := 0.0
	for line := range strings.Lines(string(page)) {
		if fields := strings.Fields(line); strings.HasPrefix(line, prefix) {
			value, err := strconv.ParseFloat(fields[len(fields)-1], 64)
			check(t, err)
			sum += value
		}
	}
	return sum
}

func (r *replica) completions(t *testing.T) float64 {
	return r.metric(t, "completer_completions_total")
}

// load is a run of ghz with the configuration in this folder.
type load struct {
	process
	report string
}

// writeRequests runs the generator, and returns its file.
func writeRequests(t *testing.T, flags ...string) string {
	path := filepath.Join(t.TempDir(), "requests.json")
	check(t, os.WriteFile(path, run(t, "go", append([]string{"run", "./ghz", project}, flags...)...), 0o600))
	return path
}

// startLoad starts ghz with settings in place of those in ghz/complete.json.
func startLoad(t *testing.T, settings map[string]any) load {
	t.Helper()
	shipped, err := os.ReadFile("ghz/complete.json")
	check(t, err)
	var config map[string]any
	check(t, json.Unmarshal(shipped, &config))
	folder := t.TempDir()
	config["format"], config["output"] = "json", filepath.Join(folder, "report.json")
	maps.Copy(config, settings)
	encoded, err := json.Marshal(config)
	check(t, err)
	check(t, os.WriteFile(filepath.Join(folder, "ghz.json"), encoded, 0o600))
	return load{spawn(t, "ghz", "--config", filepath.Join(folder, "ghz.json")), config["output"].(string)}
}

// report is part of what ghz writes.
type report struct {
	Total    time.Duration
	Statuses map[string]int `json:"statusCodeDistribution"`
	Calls    []call         `json:"details"`
}

type call struct {
	End           time.Time `json:"timestamp"`
	Latency       time.Duration
	Status, Error string
}

func (l load) wait(t *testing.T) report {
	t.Helper()
	check(t, l.Wait())
	encoded, err := os.ReadFile(l.report)
	check(t, err)
	var r report
	check(t, json.Unmarshal(encoded, &r))
	return r
}

// rate returns the calls a second that succeeded.
func (r report) rate() float64 { return float64(r.Statuses["OK"]) / r.Total.Seconds() }

// latency returns a quantile of the calls that ended with status.
func (r report) latency(status string, quantile float64) time.Duration {
	var latencies []time.Duration
	for _, call := range r.Calls {
		if call.Status == status {
			latencies = append(latencies, call.Latency)
		}
	}
	if len(latencies) == 0 {
		return 0
	}
	slices.Sort(latencies)
	return latencies[int(quantile*float64(len(latencies)-1))].Round(10 * time.Microsecond)
}
