package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"completer/internal/eval"
	"completer/internal/eval/task"
	"completer/internal/model/load"
	"completer/internal/strategy/preset"
)

type evalCmd struct {
	Dirs []string `arg:"" optional:"" name:"DIR" type:"existingdir" help:"Folders of source code, one project each."`

	Kinds     []task.Kind `group:"Tasks" default:"whole-line" enum:"whole-line,line,identifier,invocation,mid-token,unmergeable" help:"Any of whole-line, line, identifier, invocation, mid-token and unmergeable."`
	Count     int         `group:"Tasks" default:"200" help:"Most tasks of each kind."`
	Seed      uint64      `group:"Tasks" default:"0" help:"The seed for drawing tasks."`
	Window    int         `group:"Tasks" default:"1" help:"Draw this many consecutive lines together. Their tasks share a prefill, which is faster, and all but the last get a shorter prompt."`
	CrossFile bool        `group:"Tasks" help:"Keep only tasks that use a name declared in another file."`
	Tasks     string      `group:"Tasks" type:"existingfile" placeholder:"FILE" help:"Read the tasks from JSON Lines, in place of the flags above."`

	Presets      []string `group:"Comparison" placeholder:"NAME" help:"The presets to compare, the baseline first (default: none, tic and the server's default)."`
	Beam         []int    `group:"Comparison" default:"1" help:"Beam widths to try with each preset."`
	Healing      []string `group:"Comparison" default:"on" enum:"off,on" help:"Try each preset with healing on, off, or off,on."`
	Sweep        bool     `group:"Comparison" help:"Add the thesis's grids and upper bounds, teacher-forced, for the kinds line, identifier and invocation."`
	WithSuffix   bool     `group:"Comparison" help:"Send the text after the target too."`
	EmptySession bool     `group:"Comparison" help:"Leave out the project's other files."`
	Parallel     int      `group:"Comparison" default:"6" help:"Windows that run at once. Use 1 for stage timings."`
	Fresh        bool     `group:"Comparison" help:"Neither use nor keep the journal of outcomes."`

	JSON            bool   `group:"Output" help:"Print the results as JSON."`
	HTML            string `group:"Output" type:"path" placeholder:"FILE" help:"Write a report with plots."`
	SaveTasks       string `group:"Output" type:"path" placeholder:"FILE" help:"Write the tasks as JSON Lines."`
	SaveSuggestions string `group:"Output" type:"path" placeholder:"FILE" help:"Write every suggestion, with its target and confidence, as JSON Lines."`

	serviceFlags
}

func (*evalCmd) Help() string {
	return `Hides parts of lines, asks each preset to complete them, and scores the answers. After an interruption, the same command resumes.

Example:

	completer eval src --kinds whole-line,identifier --presets none,tic --html report.html`
}

// Validate is called by kong.
func (c *evalCmd) Validate() error {
	switch {
	case len(c.Dirs) == 0 && c.Tasks == "":
		return errors.New("name a folder of source code, or a file of tasks with --tasks")
	case min(c.Count, c.Window, c.Parallel) < 1 || slices.ContainsFunc(c.Beam, func(width int) bool { return width < 1 }):
		return errors.New("--count, --window, --parallel and --beam must be at least 1")
	}
	for _, output := range []string{c.HTML, c.SaveTasks, c.SaveSuggestions} {
		if _, err := os.Stat(filepath.Dir(output)); err != nil {
			return fmt.Errorf("cannot write %s: %w", output, err)
		}
	}
	return nil
}

func (c *evalCmd) Run(ctx context.Context) error {
	config, err := c.config(ctx)
	if err != nil {
		return err
	}
	if config.Model, err = c.serverConfig().LoadModel(ctx); err != nil {
		return err
	}
	defer config.Model.Close()
	if !c.Fresh {
		if config.Journal, err = c.openJournal(ctx); err != nil {
			return fmt.Errorf("opening the journal (--fresh does without): %w", err)
		}
		defer config.Journal.Close()
	}
	results, err := eval.Run(ctx, config)
	if !c.Fresh && ctx.Err() != nil {
		fmt.Fprintln(os.Stderr, "\nInterrupted. The same command resumes from here.")
	} else if !c.Fresh && config.Journal.Reused() > 0 {
		fmt.Fprintf(os.Stderr, "%d outcomes came from an earlier run; --fresh measures them again.\n", config.Journal.Reused())
	}
	if err != nil {
		return err
	}
	return c.write(results)
}

// config does all that can fail on the user's input before the model is loaded.
func (c *evalCmd) config(ctx context.Context) (config eval.Config, err error) {
	config = eval.Config{
		Conditions: eval.Conditions{PromptTokens: c.PromptTokens, WithSuffix: c.WithSuffix, EmptySession: c.EmptySession},
		Sweep:      c.Sweep, Parallel: c.Parallel, Progress: os.Stderr,
	}
	if config.Presets, err = preset.Load(c.serverConfig().Presets); err != nil {
		return config, err
	}
	if config.Settings, err = c.settings(config.Presets); err != nil {
		return config, err
	}
	if config.Projects, err = task.Load(c.Dirs...); err != nil {
		return config, err
	}
	if config.Tasks, err = c.tasks(ctx, config.Projects); err != nil || c.SaveTasks == "" {
		return config, err
	}
	return config, task.Save(c.SaveTasks, config.Tasks)
}

func (c *evalCmd) settings(presets *preset.Set) ([]eval.Setting, error) {
	names := c.Presets
	if len(names) == 0 {
		names = []string{"none", "tic", ""}
	}
	var settings []eval.Setting
	for _, name := range names {
		p, err := presets.Get(name)
		if err != nil {
			return nil, err
		}
		for _, beam := range c.Beam {
			for _, healing := range c.Healing {
				if setting := (eval.Setting{Preset: p.Name, Beam: beam, NoHealing: healing == "off"}); !slices.Contains(settings, setting) {
					settings = append(settings, setting)
				}
			}
		}
	}
	return settings, nil
}

func (c *evalCmd) tasks(ctx context.Context, projects []*task.Project) ([]task.Task, error) {
	if c.Tasks != "" {
		return task.Read(c.Tasks, projects)
	}
	tokenizer, err := load.Tokenizer(ctx, c.Model, os.Stderr)
	if err != nil {
		return nil, err
	}
	fmt.Fprintln(os.Stderr, "Drawing tasks.")
	return task.Build(projects, tokenizer, task.Options{Kinds: c.Kinds, Count: c.Count, Seed: c.Seed, Window: c.Window, CrossFile: c.CrossFile})
}

func (c *evalCmd) openJournal(ctx context.Context) (*eval.Journal, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	weights, err := load.Path(ctx, c.Model, os.Stderr)
	if err != nil {
		return nil, err
	}
	return eval.OpenJournal(filepath.Join(cache, "completer", "eval"), weights, c.Engine, c.LlamaLib, c.PresetsFile, c.MixerFile)
}

func (c *evalCmd) write(results *eval.Results) (err error) {
	if c.JSON {
		err = printJSON(results)
	} else {
		err = results.WriteText(os.Stdout)
	}
	if c.HTML != "" {
		err = errors.Join(err, results.Page().WriteFile(c.HTML))
	}
	if c.SaveSuggestions != "" {
		err = errors.Join(err, task.Save(c.SaveSuggestions, results.Suggestions))
	}
	return err
}
