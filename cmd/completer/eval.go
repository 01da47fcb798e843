package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"completer/internal/completion"
	"completer/internal/eval"
	"completer/internal/eval/task"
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
	Fresh        bool     `group:"Comparison" help:"Neither reuse nor keep outcomes. They hold suggested code, and are in your cache folder."`

	JSON            bool   `group:"Output" help:"Print the results as JSON."`
	HTML            string `group:"Output" type:"path" placeholder:"FILE" help:"Write a report with plots."`
	SaveTasks       string `group:"Output" type:"path" placeholder:"FILE" help:"Write the tasks as JSON Lines. Each holds its whole file."`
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
	case min(c.Count, c.Window, c.Parallel, len(c.Kinds), len(c.Beam), len(c.Healing)) < 1:
		return errors.New("--count, --window and --parallel must be at least 1, and --kinds, --beam and --healing not empty")
	case slices.Min(c.Beam) < 1 || slices.Max(c.Beam) > completion.MaxCandidates:
		return fmt.Errorf("--beam must be from 1 to %d", completion.MaxCandidates)
	}
	return checkWritable(c.HTML, c.SaveTasks, c.SaveSuggestions)
}

func (c *evalCmd) Run(ctx context.Context) error {
	config, err := c.readInputs()
	if err != nil {
		return err
	}
	if config.Model, err = c.serverConfig().LoadModel(ctx); err != nil {
		return err
	}
	defer config.Model.Close()
	// Outcomes hold timings, which depend on the load.
	load := fmt.Sprint(c.Parallel, c.Threads)
	if config.Cache, err = c.openUserCache(ctx, c.Fresh, c.PresetsFile, c.MixerFile, load); err != nil {
		return err
	}
	if c.Tasks == "" {
		options := task.Options{Kinds: c.Kinds, Count: c.Count, Seed: c.Seed, Window: c.Window, CrossFile: c.CrossFile}
		if config.Tasks, err = task.Build(ctx, config.Projects, config.Model, options); err != nil {
			return err
		}
	}
	if c.SaveTasks != "" {
		if err := task.Save(c.SaveTasks, config.Tasks); err != nil {
			return err
		}
	}
	results, err := eval.Run(ctx, config)
	if printCacheUse(ctx, config.Cache); err != nil {
		return err
	}
	return c.write(results)
}

// readInputs does all that can fail before the model is loaded.
func (c *evalCmd) readInputs() (config eval.Config, err error) {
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
	if config.Projects, err = loadProjects(c.Dirs...); err == nil && c.Tasks != "" {
		config.Tasks, err = task.Read(c.Tasks, config.Projects)
	}
	return config, err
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

func (c *evalCmd) write(results *eval.Results) error {
	err := printResults(results, c.JSON)
	if c.HTML != "" {
		err = errors.Join(err, results.Page().WriteFile(c.HTML))
	}
	if c.SaveSuggestions != "" {
		err = errors.Join(err, task.Save(c.SaveSuggestions, results.Suggestions))
	}
	return err
}
