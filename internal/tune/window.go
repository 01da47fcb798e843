package tune

import (
	"context"
	"fmt"
	"slices"

	"completer/internal/eval/task"
	"completer/internal/model"
	"completer/internal/ngram"
)

// windowLines is how many lines share a prompt. A prompt costs more than its lines do, and while someone types,
// it is about as stale.
const windowLines = 24

// setting is how much a window is given to work with. The mixer must be right in all of them.
type setting int

const (
	usual       setting = iota // the whole project, and snippets of it in the prompt
	plainPrompt                // the whole project, and no snippets
	tinyProject                // a few other files
	noProject
)

var settings = [...]setting{usual, usual, usual, usual, usual, usual, usual, usual, usual, plainPrompt, tinyProject, noProject}

// window is a run of lines of one file.
type window struct {
	// tasks are its lines of code.
	tasks   []task.Task
	project *task.Project
	// file and index are set by prepare.
	file    ngram.File
	index   *ngram.Index
	setting setting
	// withSuffix says that the mixer sees the text below each line, and heldOut that it is not fitted on the window.
	withSuffix, heldOut bool
}

// drawWindows returns windows that hold about lines lines of code. With more lines, the list only grows longer.
func drawWindows(ctx context.Context, projects []*task.Project, tokenizer model.Tokenizer, lines int) ([]*window, error) {
	tasks, err := task.Build(ctx, projects, tokenizer, task.Options{Kinds: []task.Kind{task.WholeLine}, Count: lines, Window: windowLines})
	var windows []*window
	for i, t := range tasks {
		if last := tasks[max(0, i-1)]; i == 0 || last.Project != t.Project || last.Path != t.Path || last.Window != t.Window {
			windows = append(windows, &window{project: task.Find(projects, t.Project)})
		}
		w := windows[len(windows)-1]
		w.tasks = append(w.tasks, t)
	}
	return windows, err
}

// prepare gives the window its project's index, in a setting drawn at random if vary is true, and else the usual one.
func (w *window) prepare(index *ngram.Index, vary bool) {
	first := w.tasks[0]
	w.index = index
	if w.file, _ = index.File(first.Path); !vary {
		return
	}
	random := task.Random(first.Project, first.Path, first.Window)
	w.setting, w.withSuffix = settings[random.IntN(len(settings))], random.IntN(4) == 0
	switch w.setting {
	case tinyProject:
		files := slices.Collect(index.Files())
		at := slices.IndexFunc(files, func(f ngram.File) bool { return f.Path == first.Path })
		w.index = index.Empty().Update(files[max(0, at-1):min(len(files), at+1+random.IntN(3))], nil)
	case noProject:
		w.index = index.Empty()
	case usual, plainPrompt:
	}
}

// holdOut takes the windows of one file in five out of fitting. It takes at least one file, and leaves one.
func holdOut(windows []*window) error {
	order := map[[2]string]int{}
	for _, w := range windows {
		file := [2]string{w.project.Name, w.tasks[0].Path}
		if _, seen := order[file]; !seen {
			order[file] = len(order)
		}
		w.heldOut = order[file]%5 == 1
	}
	if len(order) < 2 {
		return fmt.Errorf("all the lines drawn are from %s, and tuning needs other files to check itself on; name more code, or raise --lines",
			windows[0].tasks[0].Path)
	}
	return nil
}
