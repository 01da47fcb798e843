package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"completer/internal/lens"
	"completer/internal/model"
)

type lensCmd struct {
	Dir string `arg:"" name:"DIR" type:"existingdir" help:"A folder of Python, Java, C++, Kotlin, Julia or Go."`

	modelFlags
	Out            string `default:"lens-report" type:"path" env:"COMPLETER_LENS_OUT" help:"The folder for index.html and results.json."`
	Lens           string `default:"tuned" enum:"tuned,logit" help:"How to read a layer: ${enum}. The logit lens needs no fitting."`
	LanguageTokens int    `default:"16384" help:"Tokens of each language to measure."`
	FitTokens      int    `default:"8192" help:"Tokens to fit the tuned lens on. Each takes 4 bytes times the model's width and layers."`
	WindowTokens   int    `default:"512" help:"Tokens that the model reads at once."`
	Fresh          bool   `help:"Neither reuse nor keep the fitted lens, which is in your cache folder."`
	JSON           bool   `help:"Print the results as JSON."`
}

func (*lensCmd) Help() string {
	return `Compares common code structures with other code: how deep in the model the next token is first predicted, and how many heads attend to nothing. The tuned lens is fitted on a third of the files, and the others are measured.

Example:

	completer lens src --model HuggingFaceTB/SmolLM2-135M --out report`
}

func (c *lensCmd) options() lens.Options {
	return lens.Options{
		Lens: c.Lens, Window: c.WindowTokens, Tokens: c.LanguageTokens, FitTokens: c.FitTokens, Threads: c.Threads, Progress: os.Stderr,
	}
}

// Validate makes these mistakes usage errors, found before a model is downloaded.
func (c *lensCmd) Validate() error {
	if c.Engine != "cpu" {
		return lens.ErrNoTap
	}
	return c.options().Validate()
}

func (c *lensCmd) Run(ctx context.Context) error {
	projects, err := loadProjects(c.Dir)
	if err != nil {
		return err
	}
	folder, err := lens.NewFolder(projects[0])
	if err != nil {
		return err
	}
	if err := cmp.Or(lens.Prepare(c.Out), checkWritable(filepath.Join(c.Out, lens.PageFile))); err != nil {
		return fmt.Errorf("%w; choose another --out", err)
	}
	m, err := c.load(ctx, model.Limits{Context: c.WindowTokens})
	if err != nil {
		return err
	}
	defer m.Close()
	options := c.options()
	if options.Cache, err = c.openUserCache(ctx, c.Fresh); err != nil {
		return err
	}
	results, err := lens.Run(ctx, m, folder, options)
	if printCacheUse(ctx, options.Cache); err != nil {
		return err
	}
	if err := results.Write(c.Out); err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, "The report is", filepath.Join(c.Out, lens.PageFile))
	return printResults(results, c.JSON)
}
