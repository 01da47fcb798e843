package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"completer/internal/completion"
	"completer/internal/eval/task"
	"completer/internal/report"
	"completer/internal/strategy/learned"
	"completer/internal/tune"
)

type tuneCmd struct {
	Dirs []string `arg:"" name:"dir" help:"Projects to fit on, one folder each." type:"existingdir"`
	modelFlags

	Out          string   `help:"The file to write, for serve --mixer-file." default:"mixer.json" type:"path" env:"-"`
	HeldOut      []string `help:"Projects to check on (default: one file in five of the others)." placeholder:"DIR" type:"existingdir" env:"-"`
	Lines        int      `help:"How many lines of code to draw." default:"4000" env:"-"`
	Epochs       int      `help:"Passes over those lines." default:"4" env:"-"`
	MixerFile    string   `help:"The mixer to start from (default: the built-in one)." placeholder:"FILE"`
	FromScratch  bool     `help:"Start from the model alone, not from a mixer. Give it 10,000 lines or more." env:"-"`
	PromptTokens int      `help:"The prompt's budget, as given to serve." default:"1024"`
	Outputs      string   `help:"A folder that keeps the model's outputs for the next run. It holds the projects' code." placeholder:"DIR" type:"path" env:"-"`
	JSON         bool     `help:"Print the report as JSON." name:"json"`
}

func (*tuneCmd) Help() string {
	return `Refits the mixer of the preset "learned" to your model and code, and checks it on files that it was not fitted on.
If it is worse there than the mixer that it started from, nothing is written and the exit code is 1.

Example:

	completer tune --model HuggingFaceTB/SmolLM2-135M --out mixer.json ~/src/shop ~/src/billing
	completer serve --model HuggingFaceTB/SmolLM2-135M --mixer-file mixer.json`
}

// Validate refuses what would otherwise fail only after the model has run.
func (c *tuneCmd) Validate() error {
	if c.Lines < 1 || c.Epochs < 1 || c.PromptTokens < 1 {
		return errors.New("--lines, --epochs and --prompt-tokens must be at least 1")
	}
	if info, err := os.Stat(c.Out); err == nil && info.IsDir() {
		return fmt.Errorf("--out %s is a folder; name a file", c.Out)
	}
	if _, err := os.Stat(filepath.Dir(c.Out)); err != nil {
		return fmt.Errorf("--out: %w", err)
	}
	return nil
}

func (c *tuneCmd) Run(ctx context.Context) error {
	options, err := c.tuneOptions()
	if err != nil {
		return err
	}
	if options.Model, err = c.load(ctx, completion.Limits(c.PromptTokens)); err != nil {
		return err
	}
	defer options.Model.Close()
	mixer, result, err := tune.Run(ctx, options)
	if errors.Is(err, tune.ErrWorse) {
		return errors.Join(c.print(result), fmt.Errorf("%w on held-out files, so %s was not written; keep the mixer you have, or try more --lines", err, c.Out))
	} else if err != nil {
		return err
	}
	data, err := json.Marshal(mixer)
	if err != nil {
		return err
	}
	if err := os.WriteFile(c.Out, append(data, '\n'), 0o644); err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "wrote %s; use it with: completer serve --mixer-file %[1]s\n", c.Out)
	return c.print(result)
}

func (c *tuneCmd) tuneOptions() (tune.Options, error) {
	o := tune.Options{PromptTokens: c.PromptTokens, Lines: c.Lines, Epochs: c.Epochs, Cache: c.Outputs, Progress: printTuneProgress}
	// Loading them together refuses a project that is on both sides.
	projects, err := task.Load(append(c.Dirs, c.HeldOut...)...)
	if err != nil {
		return o, err
	}
	if o.Projects, o.HeldOut = projects[:len(c.Dirs)], projects[len(c.Dirs):]; !c.FromScratch {
		o.Start, err = learned.Load(c.MixerFile)
	}
	return o, err
}

// printTuneProgress prints a line at each tenth of a stage.
func printTuneProgress(stage string, done, all int) {
	if done*10/all > (done-1)*10/all {
		fmt.Fprintf(os.Stderr, "%s: %d of %d\n", stage, done, all)
	}
}

func (c *tuneCmd) print(r tune.Report) error {
	if c.JSON {
		return printJSON(r)
	}
	table := report.Table{
		Caption: fmt.Sprintf("Fitted on %d lines, and checked on %d lines of other files", r.FittedLines, r.HeldOutLines),
		Header:  []string{"Mixer", "Lines right", "%", "Loss per line"},
	}
	for _, row := range []struct {
		name string
		tune.Score
	}{{"none", r.Model}, {"before", r.Before}, {"new", r.After}} {
		share := 100 * float64(row.Right) / float64(r.HeldOutLines)
		table.Rows = append(table.Rows, []string{row.name, fmt.Sprint(row.Right), fmt.Sprintf("%.1f", share), fmt.Sprintf("%.2f", row.Loss)})
	}
	return table.WriteText(os.Stdout)
}
