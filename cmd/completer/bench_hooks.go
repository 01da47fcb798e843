package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"completer/internal/bench"
	"completer/internal/completion"
	"completer/internal/report"
	"completer/internal/strategy/preset"
)

type benchHooksCmd struct {
	Corpus       string    `arg:"" type:"existingdir" help:"A folder of source code at least as large as the largest project."`
	Megabytes    []float64 `default:"10,100" help:"The sizes of the projects to draw from it."`
	Combinations bool      `default:"true" negatable:"" help:"Also time every granularity with every smoothing and mask, and show the slowest."`
	JSON         bool      `help:"Print JSON, with durations in nanoseconds."`
	modelFlags
}

func (*benchHooksCmd) Help() string {
	return `It runs the model along some lines of the smallest project, and times each strategy on those distributions, with each project's index.

Example:

	completer bench hooks "$(go env GOROOT)/src" --model HuggingFaceTB/SmolLM2-135M`
}

func (c *benchHooksCmd) Run(ctx context.Context) error {
	config := bench.HooksConfig{Corpus: c.Corpus, Combinations: c.Combinations, Progress: os.Stderr}
	for _, megabytes := range slices.Sorted(slices.Values(c.Megabytes)) {
		config.Sizes = append(config.Sizes, int64(megabytes*1e6))
	}
	if len(config.Sizes) == 0 || config.Sizes[0] <= 0 {
		return errors.New("--megabytes needs sizes above zero")
	}
	var err error
	if config.Presets, err = preset.Load(preset.Options{}); err != nil {
		return err
	}
	if config.Model, err = c.load(ctx, completion.Limits(completion.DefaultPromptTokens)); err != nil {
		return err
	}
	defer config.Model.Close()
	result, err := bench.Hooks(ctx, config)
	if err != nil {
		return err
	}
	if c.JSON {
		return printJSON(result)
	}
	if err := errors.Join(indexTable(result.Projects).WriteText(os.Stdout), hooksTable(result).WriteText(os.Stdout)); err != nil {
		return err
	}
	_, err = fmt.Printf("A warm completion with tic averages %.1f ms. The hook takes %.1f%% of it, and softmax and healing %.1f%%.\n",
		1e3*result.Completions.Seconds()/float64(result.Lines),
		100*result.Tic.Seconds()/result.Completions.Seconds(), 100*result.Softmax.Seconds()/result.Completions.Seconds())
	return err
}

func indexTable(projects []bench.HooksProject) *report.Table {
	table := &report.Table{Header: []string{"Project", "Files", "Tokens", "Index / source", "Build"}}
	for _, p := range projects {
		table.Add(projectSize(p), fmt.Sprint(p.Files), fmt.Sprint(p.Tokens), fmt.Sprintf("%.1f", float64(p.IndexBytes)/float64(p.Bytes)),
			fmt.Sprintf("%.2f s", p.Build.Seconds()))
	}
	return table
}

func projectSize(p bench.HooksProject) string { return fmt.Sprintf("%.1f MB", float64(p.Bytes)/1e6) }

func hooksTable(result bench.HooksResult) *report.Table {
	table := &report.Table{
		Caption: fmt.Sprintf("Microseconds a token, over %d tokens of %d lines", result.Tokens, result.Lines),
		Header:  []string{"Strategy"},
	}
	for _, p := range result.Projects {
		table.Header = append(table.Header, projectSize(p), "first use", "after an upload")
	}
	for _, i := range hooksToShow(result.Projects[0].Hooks) {
		row := []string{result.Projects[0].Hooks[i].Name}
		for _, p := range result.Projects {
			row = append(row, microseconds(p.Hooks[i].Typing), microseconds(p.Hooks[i].FirstUse), microseconds(p.Hooks[i].AfterUpload))
		}
		table.Add(row...)
	}
	return table
}

func microseconds(d time.Duration) string {
	if d == 0 {
		return ""
	}
	return fmt.Sprintf("%.1f", d.Seconds()*1e6)
}

// hooksToShow numbers the presets, and then the slowest few combinations.
func hooksToShow(costs []bench.HookCost) (shown []int) {
	const slowest = 6
	var others []int
	for i, cost := range costs {
		if cost.Preset {
			shown = append(shown, i)
		} else {
			others = append(others, i)
		}
	}
	slices.SortFunc(others, func(a, b int) int { return cmp.Compare(costs[b].Typing, costs[a].Typing) })
	return append(shown, others[:min(slowest, len(others))]...)
}
