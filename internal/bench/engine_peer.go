package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

// llamaBenchResult is one test in llama-bench's JSON.
type llamaBenchResult struct {
	Prompt    int     `json:"n_prompt"`
	Generated int     `json:"n_gen"`
	Samples   []int64 `json:"samples_ns"`
}

// timeLlamaBench returns the peer's milliseconds for each kind of work that llama-bench can do, which is all with one
// sequence. In a pass of several tokens it computes only the last one's logits, so it does less than we do.
func timeLlamaBench(ctx context.Context, path string, o EngineOptions) (map[string]float64, error) {
	dir, err := os.MkdirTemp("", "completer-bench")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	peer := Peer{Dir: o.Peer}
	quantized, err := peer.Quantize(ctx, path, dir)
	if err != nil {
		return nil, err
	}
	best := map[string]float64{}
	for _, depth := range []int{0, engineDepth} {
		works := slices.DeleteFunc(slices.Clone(engineWorks), func(w engineWork) bool { return w.depth != depth || w.sequences > 1 })
		out, err := runLlamaBench(ctx, peer, llamaBenchFlags(quantized, works, o))
		if err != nil {
			return nil, err
		}
		if err := readLlamaBench(out, works, best); err != nil {
			return nil, err
		}
	}
	return best, nil
}

// llamaBenchFlags asks for works of one depth.
func llamaBenchFlags(path string, works []engineWork, o EngineOptions) []string {
	prompts, generated := []string{"0"}, 0
	for _, w := range works {
		if w.tokens == 1 {
			generated = w.steps
		} else {
			prompts = append(prompts, strconv.Itoa(w.tokens))
		}
	}
	return []string{
		"-m", path, "-t", strconv.Itoa(o.Threads), "-r", strconv.Itoa(o.Repeats), "-fa", "off,on", "-ngl", "0", "-o", "json",
		"-d", strconv.Itoa(works[0].depth), "-p", strings.Join(prompts, ","), "-n", strconv.Itoa(generated),
	}
}

// readLlamaBench puts each work's lowest median in best.
func readLlamaBench(out []byte, works []engineWork, best map[string]float64) error {
	var results []llamaBenchResult
	if err := json.Unmarshal(out, &results); err != nil {
		return fmt.Errorf("reading llama-bench's output: %w", err)
	}
	for _, w := range works {
		var medians []float64
		for _, r := range results {
			if max(r.Prompt, 1) == w.tokens && len(r.Samples) > 0 {
				slices.Sort(r.Samples)
				medians = append(medians, float64(r.Samples[len(r.Samples)/2])/1e6/float64(max(r.Generated, 1)))
			}
		}
		if len(medians) == 0 {
			return fmt.Errorf("llama-bench reported nothing for %q", w.name)
		}
		best[w.name] = slices.Min(medians)
	}
	return nil
}

func runLlamaBench(ctx context.Context, peer Peer, flags []string) ([]byte, error) {
	var stderr bytes.Buffer
	command := peer.Command(ctx, "llama-bench", flags...)
	command.Stderr = &stderr
	out, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("running the peer's llama-bench: %w\n%s", err, stderr.Bytes()[max(stderr.Len()-1000, 0):])
	}
	return out, nil
}
