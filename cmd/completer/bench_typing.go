package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"runtime"

	"completer/internal/bench"
	"completer/internal/model/load"
	"completer/internal/report"
)

type benchTypingCmd struct {
	Dirs         []string `arg:"" type:"existingdir" help:"The projects to type into."`
	Peer         string   `type:"existingdir" placeholder:"DIR" help:"A build of llama.cpp with llama-server and llama-quantize."`
	PeerSettings []string `default:"fa-off,fa-on,drafts" enum:"fa-off,fa-on,drafts" help:"How to run the peer: ${enum}."`
	Presets      []string `env:"-" help:"The presets to measure (default: the server's default)."`
	Files        int      `env:"-" default:"8" help:"How many files to type ten lines into."`
	Typists      int      `default:"1" help:"How many people type at once."`
	Seed         uint64   `default:"1" help:"Chooses the files and lines."`
	Reproducible bool     `help:"Build a fresh prompt for every request."`
	JSON         bool     `help:"Print JSON."`
	serviceFlags
}

func (*benchTypingCmd) Help() string {
	return `It starts its own server and asks, through gRPC and with no pauses, for the rest of the line at each line's start and at up to three word starts.

Example:

	completer bench typing ~/src/shop --peer ~/llama.cpp/build --model HuggingFaceTB/SmolLM2-135M`
}

func (c *benchTypingCmd) Run(ctx context.Context) (err error) {
	typing := bench.Typing{
		Dirs: c.Dirs, Files: c.Files, Typists: c.Typists, Seed: c.Seed,
		Server: c.serverConfig(), Presets: c.Presets, Reproducible: c.Reproducible,
		Peer: bench.Peer{Dir: c.Peer}, PeerSettings: c.PeerSettings, Threads: cmp.Or(c.Threads, runtime.GOMAXPROCS(0)),
		Progress: os.Stderr,
	}
	if len(c.Presets) == 0 {
		typing.Presets = []string{""}
	}
	if typing.Model, err = load.Path(ctx, c.Model, os.Stderr); err != nil {
		return err
	}
	if typing.Tokenizer, err = load.Tokenizer(ctx, c.Model, os.Stderr); err != nil {
		return err
	}
	results, err := typing.Run(ctx)
	if err != nil {
		return err
	}
	if c.JSON {
		return printJSON(results)
	}
	return printTypingResults(results)
}

func printTypingResults(results []bench.TypingResult) error {
	table := report.Table{
		Caption: fmt.Sprintf("%d warm requests. Latencies are in milliseconds, and tokens and passes are means.", results[0].Requests),
		Header:  []string{"Server", "First", "Mean", "Median", "p95", "Per second", "Exact", "Prompt", "Generated", "Passes"},
	}
	cells := func(name, format string, r bench.TypingResult) []string {
		row := []string{name}
		for _, figure := range []float64{r.First, r.Mean, r.Median, r.P95, r.PerSecond} {
			row = append(row, fmt.Sprintf(format, figure))
		}
		return row
	}
	for _, r := range results {
		passes := ""
		if !r.Peer {
			passes = fmt.Sprintf("%.2f", r.Passes)
		}
		table.Add(append(cells(r.Name, "%.1f", r),
			fmt.Sprintf("%.1f%%", 100*r.Exact), fmt.Sprintf("%.0f", r.Prompt), fmt.Sprintf("%.1f", r.Generated), passes)...)
	}
	for _, r := range results {
		if lead, ok := bench.Lead(r, results); ok && !r.Peer {
			table.Add(append(cells(r.Name+" against the peer's best", "%.2fx", lead), "", "", "", "")...)
		}
	}
	return table.WriteText(os.Stdout)
}
