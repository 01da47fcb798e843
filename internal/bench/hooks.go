package bench

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"runtime"
	"slices"
	"time"

	"completer/internal/model"
	"completer/internal/ngram"
	"completer/internal/source"
	"completer/internal/strategy"
	"completer/internal/strategy/preset"
)

// HooksConfig says what Hooks measures.
type HooksConfig struct {
	Model   *model.Model
	Presets *preset.Set
	// Corpus is a folder to draw a project of each of Sizes from, in rising bytes. Each holds the one before.
	Corpus string
	Sizes  []int64
	// Combinations adds every granularity with every smoothing and mask, and the extremes of the other parts.
	Combinations bool
	Progress     io.Writer
}

// HooksResult is what the index and the strategies cost.
type HooksResult struct {
	// Lines and Tokens are the lines that were timed, and the steps in them.
	Lines, Tokens int
	// Completions is the time of those lines' warm completions with tic, on the smallest project. Of that, Tic went on
	// the hook, and Softmax on the softmax and healing that every preset needs.
	Completions, Tic, Softmax time.Duration
	Projects                  []HooksProject
}

// HooksProject is the costs on one project.
type HooksProject struct {
	Bytes, IndexBytes int64
	Files, Tokens     int
	Build             time.Duration
	Hooks             []HookCost
}

// HookCost is a strategy's mean time for a token. It includes starting the hook, once for each line.
type HookCost struct {
	Name   string
	Preset bool
	// Typing is the cost after the first request in a file. The others, measured for presets, include whatever the
	// index works out once and keeps: FirstUse is that of its very first lines, and AfterUpload of a later generation's.
	Typing, FirstUse, AfterUpload time.Duration
}

// Hooks times the index, and each strategy on the model's real distributions along the same lines of each project.
func Hooks(ctx context.Context, c HooksConfig) (result HooksResult, err error) {
	drawn, err := drawFiles(c.Corpus, slices.Max(c.Sizes))
	if err != nil {
		return result, err
	}
	var sample *hookSample
	for _, size := range c.Sizes {
		fmt.Fprintf(c.Progress, "indexing %g MB\n", float64(size)/1e6)
		var project HooksProject
		index := project.index(c.Model.Vocabulary().Pieces, project.take(c.Model, drawn, size))
		if sample == nil {
			fmt.Fprintln(c.Progress, "running the model")
			if sample, err = recordSample(ctx, c, index, &result); err != nil {
				return result, err
			}
		}
		fmt.Fprintln(c.Progress, "timing the hooks")
		if project.Hooks, err = timeHooks(ctx, c, sample, index); err != nil {
			return result, err
		}
		result.Projects = append(result.Projects, project)
	}
	return result, nil
}

// take tokenizes files until they hold so many bytes.
func (p *HooksProject) take(tokenizer model.Tokenizer, drawn []source.File, bytes int64) (files []ngram.File) {
	for ; p.Bytes < bytes; p.Files++ {
		file := drawn[p.Files]
		tokens := tokenizer.Encode(nil, source.Text(file.Content))
		files = append(files, ngram.File{Path: file.Path, Tokens: tokens})
		p.Bytes, p.Tokens = p.Bytes+int64(len(file.Content)), p.Tokens+len(tokens)
	}
	return files
}

// index builds the project's index, and then saves files from all over it, as a day's work would.
func (p *HooksProject) index(pieces []string, files []ngram.File) *ngram.Index {
	const saves = 40
	index := ngram.New(pieces)
	runtime.GC()
	start := time.Now()
	index = index.Update(files, nil)
	p.Build, p.IndexBytes = time.Since(start), index.Size()
	for i := range saves {
		index = index.Update([]ngram.File{files[i*len(files)/saves]}, nil)
	}
	runtime.GC() // Hooks then allocate from memory that was used before, as in a server that has run for a while.
	return index
}

func timeHooks(ctx context.Context, c HooksConfig, sample *hookSample, index *ngram.Index) (costs []HookCost, err error) {
	for _, p := range c.Presets.All() {
		if p.Strategy != nil && ctx.Err() == nil {
			costs = append(costs, HookCost{
				Name: p.Name, Preset: true, FirstUse: sample.time(p.Strategy, index, 0), Typing: sample.typing(p.Strategy, index),
				AfterUpload: sample.time(p.Strategy, index.Update([]ngram.File{{Path: "uploaded"}}, nil), 0),
			})
		}
	}
	for _, spec := range combinations(c.Combinations) {
		rule, err := strategy.New(spec.Spec)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		if spec.Smoothing == strategy.KneserNey && spec.Mask == strategy.NoMask {
			sample.time(rule, index, 0) // the index keeps these counts, for every mask
		}
		costs = append(costs, HookCost{Name: spec.name, Typing: sample.time(rule, index, 1)})
	}
	return costs, ctx.Err()
}

type namedSpec struct {
	name string
	strategy.Spec
}

func combinations(wanted bool) (specs []namedSpec) {
	if !wanted {
		return nil
	}
	add := func(note string, s strategy.Spec) {
		s.Blend = strategy.Fixed
		specs = append(specs, namedSpec{fmt.Sprintf("%s, %s, %s%s", s.Granularity, s.Smoothing, s.Mask, note), s})
	}
	for _, g := range []strategy.Granularity{strategy.AllTokens, strategy.Identifiers, strategy.Invocations} {
		for _, s := range []strategy.Smoothing{
			strategy.NoSmoothing, strategy.Katz, strategy.KneserNey, strategy.StupidBackoff, strategy.WittenBell, strategy.SimpleBackoff,
		} {
			for _, m := range []strategy.Mask{
				strategy.NoMask, strategy.NgramTopK, strategy.NgramTopP, strategy.ModelTopK, strategy.ModelTopP, strategy.ModelTies,
			} {
				add("", strategy.Spec{Granularity: g, Smoothing: s, Mask: m})
			}
		}
	}
	const all, smooth, none = strategy.AllTokens, strategy.KneserNey, strategy.NoMask
	add(", order 8", strategy.Spec{Granularity: all, Smoothing: smooth, Mask: none, Order: strategy.MaxOrder})
	add(", 100,000 tokens", strategy.Spec{Granularity: all, Smoothing: smooth, Mask: none, TokenLimit: 100_000})
	add(", folder", strategy.Spec{Granularity: all, Smoothing: smooth, Mask: none, Files: strategy.SameFolder})
	add(", p 0.999", strategy.Spec{Granularity: all, Smoothing: smooth, Mask: strategy.NgramTopP, P: new(0.999)})
	add(", c 0.1", strategy.Spec{Granularity: all, Smoothing: smooth, Mask: strategy.ModelTies, C: new(0.1)})
	return specs
}
