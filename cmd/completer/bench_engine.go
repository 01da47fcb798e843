package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"text/tabwriter"

	"completer/internal/bench"
	"completer/internal/model/load"
)

type benchEngineCmd struct {
	Model   string `help:"The model to time (default: random weights of CodeGen-350M's shape)." placeholder:"NAME"`
	Peer    string `help:"A folder with llama-bench and llama-quantize, to time beside the engine." placeholder:"DIR"`
	Threads int    `help:"Cores to use (default: all)." placeholder:"N"`
	Repeats int    `help:"How often to time each figure; the median is reported." default:"5" env:"-"`
	JSON    bool   `help:"Print JSON."`
}

func (*benchEngineCmd) Help() string {
	return "All but prefill is at a depth of 1,024 tokens. Run it on an idle machine.\n\n" +
		"Example:\n\n\tcompleter bench engine --model HuggingFaceTB/SmolLM2-135M --peer llama.cpp/build/bin"
}

func (c *benchEngineCmd) Validate() error {
	if c.Repeats < 1 || c.Threads < 0 {
		return errors.New("--repeats and --threads must be positive")
	}
	return nil
}

func (c *benchEngineCmd) Run(ctx context.Context) error {
	report, err := c.measure(ctx)
	if err != nil {
		return err
	}
	if c.JSON {
		return printJSON(report)
	}
	return printEngineReport(report)
}

func (c *benchEngineCmd) measure(ctx context.Context) (bench.EngineReport, error) {
	o := bench.EngineOptions{
		Peer: c.Peer, Threads: cmp.Or(c.Threads, runtime.GOMAXPROCS(0)), Repeats: c.Repeats, Progress: os.Stderr,
	}
	if c.Model == "" {
		return bench.EngineCodeGenShape(ctx, o)
	}
	path, err := load.Path(ctx, c.Model, os.Stderr)
	if err != nil {
		return bench.EngineReport{}, err
	}
	return bench.Engine(ctx, c.Model, path, o)
}

func printEngineReport(r bench.EngineReport) error {
	fmt.Printf("%s: %s kernels, %d threads, opened in %.0f ms\n\n", r.Model, r.Kernels, r.Threads, r.OpenMillis)
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "work\tms\ttokens/s\tpeer ms\tratio")
	for _, f := range r.Figures {
		peer := "-\t-"
		if f.PeerMillis > 0 {
			peer = fmt.Sprintf("%.2f\t%.2fx", f.PeerMillis, f.Ratio)
		}
		fmt.Fprintf(w, "%s\t%.2f\t%.0f\t%s\n", f.Work, f.Millis, 1000*float64(f.Tokens)/f.Millis, peer)
	}
	fmt.Fprint(w, "\nms, and share of the limit\twhole")
	for _, step := range r.Figures[0].Steps {
		fmt.Fprint(w, "\t", step.Name)
	}
	fmt.Fprintln(w, "\tlimit, GB/s\tlimit, G products/s")
	for _, f := range r.Figures {
		fmt.Fprintf(w, "%s\t%.0f%%", f.Work, 100*f.Share)
		for _, step := range f.Steps {
			if fmt.Fprintf(w, "\t%.2f", step.Millis); step.Share > 0 {
				fmt.Fprintf(w, " (%.0f%%)", 100*step.Share)
			}
		}
		fmt.Fprintf(w, "\t%.0f\t%.0f\n", f.BytesPerSecond/1e9, f.ProductsPerSecond/1e9)
	}
	return w.Flush()
}
