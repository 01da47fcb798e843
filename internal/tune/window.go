package tune

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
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
	file    ngram.File
	index   *ngram.Index
	setting setting
	// withSuffix says that the mixer sees the text below each line, and heldOut that it is not fitted on the window.
	withSuffix, heldOut bool
}

// drawWindows returns windows that hold about lines lines of code. With more lines, the list only grows longer.
func drawWindows(projects []*task.Project, tokenizer model.Tokenizer, empty *ngram.Index, lines int, heldOut bool) ([]*window, error) {
	tasks, err := task.Build(projects, tokenizer, task.Options{Kinds: []task.Kind{task.WholeLine}, Count: lines, Window: windowLines})
	if err != nil {
		return nil, err
	}
	indexes := map[string]*ngram.Index{}
	for _, project := range projects {
		indexes[project.Name] = indexOf(project, tokenizer, empty)
	}
	var windows []*window
	for i, t := range tasks {
		if last := tasks[max(0, i-1)]; i == 0 || last.Project != t.Project || last.Path != t.Path || last.Window != t.Window {
			windows = append(windows, newWindow(t, indexes[t.Project], heldOut))
		}
		w := windows[len(windows)-1]
		w.tasks = append(w.tasks, t)
	}
	return windows, nil
}

func indexOf(project *task.Project, tokenizer model.Tokenizer, empty *ngram.Index) *ngram.Index {
	files := make([]ngram.File, len(project.Files))
	for i, file := range project.Files {
		files[i] = ngram.File{Path: file.Path, Tokens: tokenizer.Encode(nil, file.Text)}
	}
	return empty.Update(files, nil)
}

// newWindow returns an empty window in a setting drawn at random. A held-out one has the usual setting.
func newWindow(first task.Task, index *ngram.Index, heldOut bool) *window {
	w := &window{index: index, heldOut: heldOut}
	w.file, _ = index.File(first.Path)
	if heldOut {
		return w
	}
	random := randomOf(first.Project, first.Path, first.Window)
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
	return w
}

// holdOut takes the windows of one file in five out of fitting. It takes at least one file, and leaves one.
func holdOut(windows []*window) error {
	var files [][2]string
	for _, w := range windows {
		if file := [2]string{w.tasks[0].Project, w.file.Path}; !slices.Contains(files, file) {
			files = append(files, file)
		}
	}
	if len(files) < 2 {
		return fmt.Errorf("only %s has lines of code, and tuning needs other files to check itself on", files[0][1])
	}
	for _, w := range windows {
		w.heldOut = slices.Index(files, [2]string{w.tasks[0].Project, w.file.Path})%5 == 1
	}
	return nil
}

// randomOf returns a generator that depends on the key alone.
func randomOf(key ...any) *rand.Rand {
	return rand.New(rand.NewChaCha8(sha256.Sum256(fmt.Appendln(nil, key...))))
}
