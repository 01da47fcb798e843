package bench

import (
	"io"
	"path/filepath"
	"strings"
	"testing"
)

func TestEngineReportsEveryKindOfWork(t *testing.T) {
	path := filepath.Join(t.TempDir(), "small.gguf")
	if err := (randomShape{layers: 2, width: 64, heads: 1, outputs: 100}).write(path); err != nil {
		t.Fatal(err)
	}
	o := EngineOptions{Peer: t.TempDir(), Threads: 2, Repeats: 1, Progress: io.Discard}
	report, err := Engine(t.Context(), "small", path, o)
	if err == nil || !strings.Contains(err.Error(), "llama-quantize") {
		t.Errorf("an empty peer folder gave %v", err)
	}
	if len(report.Figures) != len(engineWorks) {
		t.Fatalf("got %d figures", len(report.Figures))
	}
	for _, f := range report.Figures {
		var steps float64
		for _, step := range f.Steps {
			steps += step.Millis
		}
		if !(steps > 0 && steps <= f.Millis && f.Share > 0) {
			t.Errorf("the steps do not fit the whole: %+v", f)
		}
	}
}

func TestLlamaBenchGetsItsBetterSetting(t *testing.T) {
	out := []byte(`[{"n_prompt": 4, "samples_ns": [9000000, 1000000, 8000000]}, {"n_gen": 32, "samples_ns": [64000000]},
		{"n_prompt": 4, "samples_ns": [5000000, 6000000, 7000000]}, {"n_gen": 32, "samples_ns": [96000000]}]`)
	best := map[string]float64{}
	if err := readLlamaBench(out, engineWorks[1:3], best); err != nil || best["decode"] != 2 || best["pass of 4"] != 6 {
		t.Errorf("got %v, %v", best, err)
	}
	if readLlamaBench(out, engineWorks[:1], best) == nil {
		t.Error("a missing result was not noticed")
	}
}
