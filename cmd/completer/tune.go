package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"completer/internal/completion"
	"completer/internal/strategy/learned"
	"completer/internal/tune"
)

type tuneCmd struct {
	Dirs []string `arg:"" name:"DIR" help:"Projects to fit on, one folder each." type:"existingdir"`
	modelFlags

	Out          string   `help:"The file to write, for serve --mixer-file." default:"mixer.json" type:"path" env:"COMPLETER_TUNE_OUT"`
	HeldOut      []string `help:"Projects to check on (default: one file in five of the others)." placeholder:"DIR" type:"existingdir"`
	Lines        int      `help:"How many lines of code to draw." default:"4000"`
	Epochs       int      `help:"Passes over those lines." default:"4"`
	MixerFile    string   `help:"The mixer to start from (default: the built-in one)." placeholder:"FILE"`
	FromScratch  bool     `help:"Start from the model alone, not from a mixer. Give it 10,000 lines or more."`
	PromptTokens int      `help:"The prompt's budget, as given to serve." default:"${prompt_tokens}"`
	Outputs      string   `help:"A folder that keeps the model's outputs, so that another run resumes. They spell out the projects' code." placeholder:"DIR" type:"path"`
	JSON         bool     `help:"Print the report as JSON."`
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
	if c.FromScratch && c.MixerFile != "" {
		return errors.New("--from-scratch and --mixer-file both say where to start; give one")
	}
	return checkWritable(c.Out)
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
	if c.Outputs != "" {
		if options.Cache, err = c.openCache(ctx, c.Outputs); err != nil {
			return fmt.Errorf("--outputs: %w", err)
		}
	}
	mixer, result, err := tune.Run(ctx, options)
	if printCacheUse(ctx, options.Cache); errors.Is(err, tune.ErrWorse) {
		return errors.Join(printResults(result, c.JSON), fmt.Errorf("%w on held-out files, so %s was not written; keep the mixer you have, or try more --lines", err, c.Out))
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
	return printResults(result, c.JSON)
}

func (c *tuneCmd) tuneOptions() (tune.Options, error) {
	o := tune.Options{PromptTokens: c.PromptTokens, Lines: c.Lines, Epochs: c.Epochs, Progress: os.Stderr}
	// Loading them together refuses a project that is on both sides.
	projects, err := loadProjects(append(c.Dirs, c.HeldOut...)...)
	if err != nil {
		return o, err
	}
	if o.Projects, o.HeldOut = projects[:len(c.Dirs)], projects[len(c.Dirs):]; !c.FromScratch {
		o.Start, err = learned.Load(c.MixerFile)
	}
	return o, err
}
