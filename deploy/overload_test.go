package deploy

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

const (
	overloadFactor = 5
	// maxQueue is that of the deployment files.
	maxQueue = "8"
)

func TestOverload(t *testing.T) {
	duration, err := time.ParseDuration(os.Getenv("COMPLETER_TEST_OVERLOAD"))
	if err != nil {
		t.Skip("run .ci/slow/overload.sh")
	}
	server := startReplica(t, "--model", os.Getenv("COMPLETER_TEST_MODEL"), "--max-queue", maxQueue,
		"--store", filepath.Join(t.TempDir(), "sessions.db"))
	run(t, os.Getenv("COMPLETER_BIN"), "sync", project, "--server", server.grpc, "--session", "load")
	// Typists stay in a few lines, so that a request costs about the same whether or not the ones before it were refused.
	requests := writeRequests(t, "--visits", "1", "--lines", "4")
	sustained := func(callers int, duration string) report {
		return startLoad(t, map[string]any{
			"host": server.grpc, "data-file": requests, "async": false, "rps": 0, "concurrency": callers, "duration": duration,
		}).wait(t)
	}
	goroutines := func() float64 { return server.metric(t, "go_goroutines") }
	idle := goroutines()

	sustained(8, "6s") // Fills the caches.
	peak := 0.0
	for _, callers := range []int{1, 4, 8} {
		got := sustained(callers, "5s")
		t.Logf("%d at once: %.1f completions a second, median %v, p99 %v", callers, got.rate(), got.latency("OK", .5), got.latency("OK", .99))
		peak = max(peak, got.rate())
	}

	offered := int(math.Ceil(overloadFactor * peak))
	flood := startLoad(t, map[string]any{"host": server.grpc, "data-file": requests, "rps": offered, "duration": duration.String()})
	var memory []float64
	for range 60 {
		time.Sleep(duration / 60)
		memory = append(memory, server.metric(t, "process_resident_memory_bytes")/1e6)
	}
	got := flood.wait(t)

	sent := float64(len(got.Calls)) / duration.Seconds()
	early, late := slices.Max(memory[:30]), slices.Max(memory[30:])
	t.Logf("%.0f calls a second for %v: %v", sent, duration, got.Statuses)
	t.Logf("%.1f completions a second, %.0f%% of the peak; median %v, p99 %v", got.rate(), 100*got.rate()/peak,
		got.latency("OK", .5), got.latency("OK", .99))
	t.Logf("refusals: median %v, p99 %v", got.latency("ResourceExhausted", .5), got.latency("ResourceExhausted", .99))
	t.Logf("most resident memory: %.0f MB in the first half, %.0f MB in the second", early, late)

	if sent < 0.95*float64(offered) {
		t.Errorf("ghz did not reach %d calls a second", offered)
	}
	if got.Statuses["OK"]+got.Statuses["ResourceExhausted"] != len(got.Calls) {
		t.Error("some calls ended in neither OK nor RESOURCE_EXHAUSTED")
	}
	if got.rate() < 0.8*peak {
		t.Error("throughput fell below 80% of the peak")
	}
	if late > 1.1*early {
		t.Error("memory grew by over a tenth")
	}
	eventually(t, "the goroutines end", func() bool { return goroutines() <= idle })
	t.Logf("goroutines: %.0f before, %.0f after", idle, goroutines())
}
