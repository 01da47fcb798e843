package eval

import (
	"context"
	"fmt"
	"path"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"completer/internal/completion"
	"completer/internal/eval/cache"
	"completer/internal/eval/task"
	"completer/internal/ngram"
	"completer/internal/report"
)

// runner holds what the tasks of a run share.
type runner struct {
	Config
	service  *completion.Service
	projects map[string]*project
	grids    map[task.Kind][]grid
}

// project is an indexed project.
type project struct {
	ProjectSize
	index  *ngram.Index
	source *task.Project
}

// trial is a task and what came of it.
type trial struct {
	task.Task
	// outcomes has one entry for each setting.
	outcomes []outcome
	replay   *replay
}

func newRunner(ctx context.Context, config Config) (r *runner, err error) {
	r = &runner{Config: config, projects: map[string]*project{}, grids: map[task.Kind][]grid{}}
	empty := ngram.New(config.Model.Vocabulary().Pieces)
	for _, p := range config.Projects {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if !config.EmptySession && slices.ContainsFunc(config.Tasks, func(t task.Task) bool { return t.Project == p.Name }) {
			r.projects[p.Name] = r.indexProject(empty, p)
		}
	}
	if config.Sweep {
		for _, kind := range task.Kinds {
			if r.grids[kind], err = compile(grids(kind)); err != nil {
				return nil, err
			}
		}
	}
	r.service, err = completion.New(completion.Config{
		Model: config.Model, Presets: config.Presets, Empty: empty, PromptTokens: config.PromptTokens, MaxQueue: config.Parallel,
		Index: func(_ context.Context, _, name string) (*ngram.Index, error) { return r.projects[name].index, nil },
	})
	return r, err
}

func (r *runner) indexProject(empty *ngram.Index, source *task.Project) *project {
	p := &project{ProjectSize: ProjectSize{Name: source.Name, Files: len(source.Files)}, source: source}
	start := time.Now()
	files := source.Encode(r.Model)
	for _, file := range files {
		p.Tokens += len(file.Tokens)
	}
	p.InputsMilliseconds, start = milliseconds(time.Since(start)), time.Now()
	p.index = empty.Update(files, nil)
	p.BuildMilliseconds = milliseconds(time.Since(start))
	return p
}

func (r *runner) run(ctx context.Context) ([]trial, error) {
	trials := make([]trial, len(r.Tasks))
	for i, t := range r.Tasks {
		trials[i].Task = t
	}
	advance := report.Progress(r.Progress, "Running tasks", len(trials))
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(r.Parallel)
	for rest := trials; len(rest) > 0; {
		window := firstWindow(rest)
		rest = rest[len(window):]
		workers.Go(func() error { return r.runWindow(ctx, window, advance) })
	}
	return trials, workers.Wait()
}

func (r *runner) runWindow(ctx context.Context, window []trial, advance func(int)) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	start := r.promptStart(window[0].Prefix, window[len(window)-1].Prefix)
	for i := range window {
		t := &window[i]
		if err := r.runTrial(ctx, t, start); err != nil {
			return fmt.Errorf("%s:%d: %w", path.Join(t.Project, t.Path), t.Line(), err)
		}
		advance(1)
	}
	return nil
}

func (r *runner) runTrial(ctx context.Context, t *trial, promptStart int) (err error) {
	request := completion.Request{Path: t.Path, Prefix: t.Prefix, PromptStart: promptStart, Reproducible: true}
	if r.WithSuffix {
		request.Suffix = t.Suffix
	}
	var projectDigest string
	if p := r.projects[t.Project]; p != nil {
		request.Session, projectDigest = p.Name, p.source.Digest()
	}
	key := cache.Key(projectDigest, r.PromptTokens, t.Kind, t.Target, request)
	t.outcomes = make([]outcome, len(r.Settings))
	for i, setting := range r.Settings {
		generate := func() (outcome, error) { return r.generate(ctx, t.Task, request, setting) }
		if t.outcomes[i], err = cache.Get(r.Cache, cache.Key(key, setting), generate); err != nil {
			return err
		}
	}
	if r.grids[t.Kind] != nil {
		t.replay, err = cache.Get(r.Cache, key, func() (*replay, error) { return r.sweep(ctx, t.Task, request) })
	}
	return err
}

// outcome is a suggestion and its cost.
type outcome struct {
	Suggestion completion.Suggestion
	Stats      completion.Stats
}

// identifierStops end most identifiers, and save generating the rest of the line.
var identifierStops = []string{" ", "(", ")", "[", ".", ",", ":", "="}

func (r *runner) generate(ctx context.Context, t task.Task, request completion.Request, setting Setting) (outcome, error) {
	request.Preset, request.Candidates, request.NoHealing = setting.Preset, setting.Beam, setting.NoHealing
	if t.Kind == task.Identifier {
		request.Stop = identifierStops
	}
	response, err := r.service.Complete(ctx, request, nil)
	return outcome{response.Suggestion, response.Stats}, err
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
