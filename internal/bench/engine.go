package bench

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"completer/internal/kernel"
	"completer/internal/model"
	"completer/internal/model/cpu"
	"completer/internal/model/gguf"
)

// EngineOptions says how to time the cpu engine.
type EngineOptions struct {
	// Peer is the folder of llama-bench and llama-quantize. If empty, only our engine is timed.
	Peer             string
	Threads, Repeats int
	Progress         io.Writer
}

// EngineReport holds the figures for one model.
type EngineReport struct {
	Model   string `json:"model"`
	Kernels string `json:"kernels"`
	Threads int    `json:"threads"`
	// OpenMillis is the time to pack the weights.
	OpenMillis float64        `json:"open_ms"`
	Figures    []EngineFigure `json:"figures"`
}

// EngineFigure is one kind of work. Times are medians: for the whole prompt in prefill, and otherwise for one pass.
type EngineFigure struct {
	Work   string  `json:"work"`
	Tokens int     `json:"tokens"`
	Millis float64 `json:"ms"`
	// PeerMillis is the peer's better time with flash attention on and off, and Ratio is that over ours.
	PeerMillis float64 `json:"peer_ms,omitempty"`
	Ratio      float64 `json:"ratio,omitempty"`
	// The hardware's limits are measured before and after each repeat, because other tenants of a machine move them.
	BytesPerSecond    float64 `json:"limit_bytes_per_second"`
	ProductsPerSecond float64 `json:"limit_products_per_second"`
	// Share is the least time that those limits allow for the steps, over the time taken.
	Share float64      `json:"share_of_limit"`
	Steps []EngineStep `json:"steps"`
}

// EngineStep is the part of a figure that one kind of kernel takes.
type EngineStep struct {
	Name   string  `json:"name"`
	Millis float64 `json:"ms"`
	Share  float64 `json:"share_of_limit,omitempty"`
}

// engineWork is some tokens for each of some sequences, at a depth. Decoding does that for several steps.
type engineWork struct {
	name                            string
	sequences, tokens, depth, steps int
}

const engineDepth, engineSequences = 1024, 8

var engineWorks = []engineWork{
	{"prefill of 512", 1, 512, 0, 1},
	{"decode", 1, 1, engineDepth, 32},
	{"pass of 4", 1, 4, engineDepth, 8},
	{"pass of 8", 1, 8, engineDepth, 4},
	{"pass of 16", 1, 16, engineDepth, 2},
	{"8 sequences", engineSequences, 1, engineDepth, 4},
}

// Engine times the cpu engine on a GGUF file, and then the peer on the same model in Q8_0.
func Engine(ctx context.Context, name, path string, o EngineOptions) (EngineReport, error) {
	report, err := timeEngine(ctx, name, path, o)
	if err != nil || o.Peer == "" {
		return report, err
	}
	fmt.Fprintf(o.Progress, "%s: llama-bench\n", name)
	peer, err := timeLlamaBench(ctx, path, o)
	for i := range report.Figures {
		f := &report.Figures[i]
		f.PeerMillis = peer[engineWorks[i].name]
		f.Ratio = f.PeerMillis / f.Millis
	}
	return report, err
}

func timeEngine(ctx context.Context, name, path string, o EngineOptions) (EngineReport, error) {
	start := time.Now()
	engine, err := openBenchEngine(path, o.Threads)
	if err != nil {
		return EngineReport{}, err
	}
	defer engine.Close()
	kernels, _ := kernel.Active()
	report := EngineReport{Model: name, Kernels: kernels, Threads: o.Threads, OpenMillis: 1000 * time.Since(start).Seconds()}
	filled := 0
	for _, work := range engineWorks {
		fmt.Fprintf(o.Progress, "%s: %s\n", name, work.name)
		if err := work.prepare(ctx, engine, filled); err != nil {
			return report, err
		}
		filled = work.depth
		figure, err := work.measure(ctx, engine, o.Repeats)
		if err != nil {
			return report, err
		}
		report.Figures = append(report.Figures, figure)
	}
	return report, nil
}

func openBenchEngine(path string, threads int) (*cpu.Engine, error) {
	file, err := gguf.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	const positions = engineDepth + 32
	engine, err := cpu.Open(file, model.Limits{Threads: threads, Context: positions, CacheBytes: 2 << 30})
	if err != nil {
		return nil, err
	}
	if info := engine.Info(); info.Context < positions || info.Sequences < engineSequences {
		defer engine.Close()
		return nil, fmt.Errorf("the benchmark needs %d sequences of %d positions, and this model gives %d of %d; choose another",
			engineSequences, positions, info.Sequences, info.Context)
	}
	return engine, nil
}

// passes lists the batches that do the work. Prefill wants the last token's logits, and other work every token's.
func (w engineWork) passes(info model.Info) [][]model.Span {
	var passes [][]model.Span
	size, end := min(w.tokens, info.Batch), w.depth+w.tokens*w.steps
	logits := slices.Collect(slices.Chunk(make([]float32, w.sequences*size*info.Outputs), info.Outputs))
	for pos := w.depth; pos < end; pos += size {
		spans := make([]model.Span, w.sequences)
		for i := range spans {
			spans[i] = model.Span{Sequence: i, Pos: pos}
			for j := range size {
				spans[i].Tokens = append(spans[i].Tokens, int32((pos+i+j)*7919%info.Outputs))
			}
			if w.depth > 0 {
				spans[i].Logits = logits[i*size:][:size]
			} else if pos+size == end {
				spans[i].Logits = logits[:1]
			}
		}
		passes = append(passes, spans)
	}
	return passes
}

// prepare fills the work's sequences to its depth, unless earlier work has.
func (w engineWork) prepare(ctx context.Context, engine *cpu.Engine, filled int) error {
	if filled < w.depth {
		for _, spans := range (engineWork{sequences: 1, tokens: w.depth, steps: 1}).passes(engine.Info()) {
			if err := engine.Forward(ctx, spans); err != nil {
				return err
			}
		}
	}
	for i := 1; i < w.sequences; i++ {
		engine.Copy(i, 0, w.depth)
	}
	return nil
}

// measure returns the repeat with the median time, after one to warm up.
func (w engineWork) measure(ctx context.Context, engine *cpu.Engine, repeats int) (EngineFigure, error) {
	passes, figures := w.passes(engine.Info()), make([]EngineFigure, 1+repeats)
	for i := range figures {
		var profile cpu.Profile
		figures[i].raiseLimits(engine)
		start := time.Now()
		for _, spans := range passes {
			if err := engine.Profile(ctx, spans, &profile); err != nil {
				return EngineFigure{}, err
			}
		}
		took := time.Since(start)
		figures[i].raiseLimits(engine)
		figures[i].describe(w, took, profile)
	}
	figures = figures[1:]
	slices.SortFunc(figures, func(a, b EngineFigure) int { return cmp.Compare(a.Millis, b.Millis) })
	return figures[repeats/2], nil
}

// raiseLimits keeps the best that the hardware has shown.
func (f *EngineFigure) raiseLimits(engine *cpu.Engine) {
	for range 2 {
		bytes, products := engine.Limits()
		f.BytesPerSecond, f.ProductsPerSecond = max(f.BytesPerSecond, bytes), max(f.ProductsPerSecond, products)
	}
}

func (f *EngineFigure) describe(w engineWork, took time.Duration, profile cpu.Profile) {
	perStep := 1000 / float64(w.steps)
	f.Work, f.Tokens, f.Millis = w.name, w.sequences*w.tokens, took.Seconds()*perStep
	for i, cost := range profile {
		least := max(float64(cost.Bytes)/f.BytesPerSecond, float64(cost.Products)/f.ProductsPerSecond)
		f.Steps = append(f.Steps, EngineStep{cpu.StepNames[i], cost.Time.Seconds() * perStep, least / max(cost.Time, 1).Seconds()})
		f.Share += least / took.Seconds()
	}
}
