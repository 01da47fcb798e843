package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"gonum.org/v1/gonum/stat"

	"completer/client"
	"completer/internal/eval/task"
	"completer/internal/model"
	"completer/internal/server"
	"completer/internal/session"
	completerv1 "completer/proto/completer/v1"
)

// typingTokens bounds each suggestion.
const typingTokens = 64

// Typing describes people who type into real files, back to back with no pauses.
type Typing struct {
	// Dirs are the projects. Files of them are typed into, by Typists people at a time.
	Dirs           []string
	Files, Typists int
	Seed           uint64

	Server  server.Config
	Presets []string
	// Reproducible gives every request a fresh prompt, to show what keeping a window costs in accuracy.
	Reproducible bool

	// Peer is left out if its Dir is empty. It runs the GGUF file Model as Q8_0, once for each of PeerSettings.
	Peer         Peer
	PeerSettings []string
	Model        string
	Tokenizer    model.Tokenizer
	Threads      int

	Progress io.Writer
}

// TypingResult is how one server kept up. All but First describe the requests after the first in each file.
type TypingResult struct {
	Name string `json:"name"`
	Peer bool   `json:"peer"`
	// The latencies are in milliseconds.
	First     float64 `json:"first_ms"`
	Mean      float64 `json:"mean_ms"`
	Median    float64 `json:"median_ms"`
	P95       float64 `json:"p95_ms"`
	PerSecond float64 `json:"per_second"`
	Requests  int     `json:"requests"`
	// Exact is the share of suggestions that were the rest of the line. The others are means for a request.
	Exact     float64 `json:"exact"`
	Prompt    float64 `json:"prompt_tokens"`
	Generated float64 `json:"generated_tokens"`
	Passes    float64 `json:"passes,omitempty"`
}

type answer struct {
	text                      string
	prompt, generated, passes int
}

type completeFunc func(ctx context.Context, typist int, script *script, cursor int) (answer, error)

// Run measures each preset, and then the peer, on the same scripts.
func (t *Typing) Run(ctx context.Context) ([]TypingResult, error) {
	if t.Files < 1 || t.Typists < 1 || t.Files%t.Typists != 0 {
		return nil, fmt.Errorf("%d files cannot be shared evenly between %d typists", t.Files, t.Typists)
	}
	projects, err := task.Load(t.Dirs...)
	if err != nil {
		return nil, err
	}
	scripts, err := drawScripts(projects, t.Files, t.Seed)
	if err != nil {
		return nil, err
	}
	var results []TypingResult
	for _, preset := range t.Presets {
		result, err := t.ours(ctx, scripts, preset)
		if err != nil {
			return nil, err
		}
		results = append(results, result)
	}
	if t.Peer.Dir == "" {
		return results, nil
	}
	theirs, err := t.theirs(ctx, scripts)
	return append(results, theirs...), err
}

func (t *Typing) ours(ctx context.Context, scripts []script, preset string) (_ TypingResult, err error) {
	config := t.Server
	config.Listen, config.Store = "127.0.0.1:0", session.InMemory
	running, err := server.Start(ctx, config)
	if err != nil {
		return TypingResult{}, err
	}
	defer func() { err = errors.Join(err, running.Close()) }()
	c, err := client.Dial(running.Addr(), client.Options{})
	if err != nil {
		return TypingResult{}, err
	}
	defer c.Close()
	for i, dir := range t.Dirs {
		if _, err := c.Sync(ctx, sessionName(i), dir); err != nil {
			return TypingResult{}, err
		}
	}
	name := strings.TrimSpace("completer " + preset)
	return t.measure(ctx, name, scripts, func(ctx context.Context, typist int, s *script, cursor int) (answer, error) {
		response, err := c.Complete(ctx, &completerv1.CompleteRequest{
			Session: s.session, Path: s.path, Prefix: s.text[:cursor], Preset: preset,
			MaxTokens: typingTokens, ClientId: strconv.Itoa(typist), Reproducible: t.Reproducible,
		})
		stats := response.GetStats()
		return answer{response.GetText(), int(stats.GetPromptTokens()), int(stats.GetGeneratedTokens()), int(stats.GetPasses())}, err
	})
}

func (t *Typing) theirs(ctx context.Context, scripts []script) ([]TypingResult, error) {
	scratch, err := os.MkdirTemp("", "completer-bench-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	quantized, err := t.Peer.Quantize(ctx, t.Model, scratch)
	if err != nil {
		return nil, err
	}
	var results []TypingResult
	for _, setting := range t.PeerSettings {
		peer, err := t.Peer.serve(ctx, slices.Concat(peerSettings[setting], []string{
			"-m", quantized, "-t", strconv.Itoa(t.Threads), "--cache-ram", "0",
			"-np", strconv.Itoa(t.Typists), "-c", strconv.Itoa(t.Typists * (t.Server.PromptTokens + peerContext)),
		})...)
		if err != nil {
			return nil, err
		}
		peer.starts = windowStarts(scripts, t.Tokenizer, t.Server.PromptTokens)
		result, err := t.measure(ctx, "llama-server "+setting, scripts, peer.complete)
		if peer.stop(); err != nil {
			return nil, err
		}
		result.Peer = true
		results = append(results, result)
	}
	return results, nil
}

// sample is one timed request.
type sample struct {
	answer
	milliseconds float64
	exact        bool
}

// measure plays the scripts, t.Typists at a time. Typing starts when each of them has had its first suggestion.
func (t *Typing) measure(ctx context.Context, name string, scripts []script, complete completeFunc) (TypingResult, error) {
	fmt.Fprintf(t.Progress, "measuring %s: ", name)
	var first, warm []sample
	var typing time.Duration
	for group := range slices.Chunk(scripts, t.Typists) {
		opened, err := play(ctx, group, complete, func(s *script) []int { return s.cursors[:1] })
		if err != nil {
			return TypingResult{}, err
		}
		start := time.Now()
		typed, err := play(ctx, group, complete, func(s *script) []int { return s.cursors[1:] })
		if err != nil {
			return TypingResult{}, err
		}
		first, warm, typing = append(first, opened...), append(warm, typed...), typing+time.Since(start)
	}
	result := summarise(warm)
	result.Name, result.First, result.PerSecond = name, summarise(first).Mean, float64(len(warm))/typing.Seconds()
	fmt.Fprintf(t.Progress, "%.0f ms at first, then %.1f ms\n", result.First, result.Mean)
	return result, nil
}

// play has one typist for each script ask at the chosen cursors, one after another.
func play(ctx context.Context, scripts []script, complete completeFunc, cursors func(*script) []int) ([]sample, error) {
	var mu sync.Mutex
	var samples []sample
	typists, ctx := errgroup.WithContext(ctx)
	for i := range scripts {
		typists.Go(func() error {
			for _, cursor := range cursors(&scripts[i]) {
				start := time.Now()
				got, err := complete(ctx, i, &scripts[i], cursor)
				if err != nil {
					return err
				}
				s := sample{got, time.Since(start).Seconds() * 1e3, strings.TrimSpace(got.text) == scripts[i].truth(cursor)}
				mu.Lock()
				samples = append(samples, s)
				mu.Unlock()
			}
			return nil
		})
	}
	err := typists.Wait()
	return samples, err
}

func summarise(samples []sample) TypingResult {
	r, share := TypingResult{Requests: len(samples)}, 1/float64(len(samples))
	var latencies []float64
	for _, s := range samples {
		latencies = append(latencies, s.milliseconds)
		r.Prompt += share * float64(s.prompt)
		r.Generated += share * float64(s.generated)
		r.Passes += share * float64(s.passes)
		if s.exact {
			r.Exact += share
		}
	}
	slices.Sort(latencies)
	r.Mean = stat.Mean(latencies, nil)
	r.Median, r.P95 = stat.Quantile(0.5, stat.Empirical, latencies, nil), stat.Quantile(0.95, stat.Empirical, latencies, nil)
	return r
}

// Lead returns how many times better ours is than the best of the peer's results, for each figure apart.
func Lead(ours TypingResult, results []TypingResult) (lead TypingResult, ok bool) {
	for _, peer := range results {
		if !peer.Peer {
			continue
		}
		ratios := TypingResult{
			First: peer.First / ours.First, Mean: peer.Mean / ours.Mean, Median: peer.Median / ours.Median,
			P95: peer.P95 / ours.P95, PerSecond: ours.PerSecond / peer.PerSecond,
		}
		if !ok {
			lead, ok = ratios, true
		}
		lead.First, lead.Mean, lead.Median = min(lead.First, ratios.First), min(lead.Mean, ratios.Mean), min(lead.Median, ratios.Median)
		lead.P95, lead.PerSecond = min(lead.P95, ratios.P95), min(lead.PerSecond, ratios.PerSecond)
	}
	return lead, ok
}
