// Package eval measures presets and strategies on completion tasks.
//
// Suggestions come from the serving code, as reproducible requests. Sweeps are teacher-forced: the model runs once
// over the true target, and every setting is judged on those distributions. A request carries the text before the
// cursor, and the index masks its stored copy of the file, so the target reaches neither.
//
// The model is the cost. A window's tasks and a task's settings run one after another and share a prefill, and
// several windows run at once so that they decode in one batch. Neither changes a result. Outcomes go to a cache as
// they come, and a later run takes them from there.
package eval

import (
	"context"
	"fmt"
	"io"
	"slices"

	"completer/internal/eval/cache"
	"completer/internal/eval/task"
	"completer/internal/model"
	"completer/internal/strategy/preset"
)

// Config describes a run.
type Config struct {
	Model    *model.Model
	Presets  *preset.Set
	Projects []*task.Project
	Tasks    []task.Task
	// Settings are compared with the first of them.
	Settings []Setting
	Conditions
	// Sweep adds the thesis's grids for the tasks of its three kinds.
	Sweep bool
	// Parallel is how many windows run at once. Stage timings are those of a lone request only if it is 1.
	Parallel int
	// Cache keeps outcomes between runs. It may be nil.
	Cache *cache.Cache
	// Progress receives a progress bar.
	Progress io.Writer
}

// Conditions are the same for every request of a run.
type Conditions struct {
	PromptTokens int `json:"prompt_tokens"`
	// WithSuffix sends the text after the target too.
	WithSuffix bool `json:"with_suffix"`
	// EmptySession leaves out the project's other files.
	EmptySession bool `json:"empty_session"`
}

// Setting is one way to generate.
type Setting struct {
	Preset string `json:"preset"`
	// Beam is the width of the search. Zero and 1 are greedy.
	Beam      int  `json:"beam"`
	NoHealing bool `json:"no_healing"`
}

func (s Setting) String() string {
	name := s.Preset
	if s.Beam > 1 {
		name += fmt.Sprintf(", beam %d", s.Beam)
	}
	if s.NoHealing {
		name += ", no healing"
	}
	return name
}

// Run evaluates every task under every setting. It needs one of each, and a Parallel of at least 1.
func Run(ctx context.Context, config Config) (*Results, error) {
	if config.Sweep && !slices.ContainsFunc(config.Tasks, func(t task.Task) bool { return grids(t.Kind) != nil }) {
		return nil, fmt.Errorf("a sweep needs tasks of kind %s, %s or %s", task.Line, task.Identifier, task.Invocation)
	}
	r, err := newRunner(ctx, config)
	if err != nil {
		return nil, err
	}
	defer r.service.Close()
	trials, err := r.run(ctx)
	if err != nil {
		return nil, err
	}
	return r.summarize(trials), nil
}
