package task

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"completer/internal/model"
)

// Options says which tasks to build.
type Options struct {
	Kinds []Kind
	// Count is the most tasks of each kind.
	Count int
	Seed  uint64
	// Window is how many consecutive lines are drawn together. Each gives at most one task of each kind. Zero means 1.
	Window int
	// CrossFile keeps only targets that hold or finish a name declared in another file.
	CrossFile bool
}

// Build draws windows at random, from each project in turn, until it has Count tasks of each kind or the projects
// run out. The tasks of a window are adjacent and in the order of their cursors, so any start of the list is a fair
// sample too.
func Build(projects []*Project, tokenizer model.Tokenizer, options Options) ([]Task, error) {
	if err := options.validate(); err != nil {
		return nil, err
	}
	options.Window = max(options.Window, 1)
	b := builder{Options: options, tokenizer: tokenizer, counts: map[Kind]int{}}
	for _, w := range b.drawWindows(projects) {
		if !slices.ContainsFunc(b.Kinds, b.wants) {
			break
		}
		b.addWindow(w)
	}
	for _, kind := range b.Kinds {
		if b.counts[kind] == 0 {
			return nil, b.noTasks(projects, kind)
		}
	}
	return b.tasks, nil
}

func (o Options) validate() error {
	if o.Count < 1 || o.Window < 0 || len(o.Kinds) == 0 {
		return errors.New("tasks need a kind, and a count and a window of at least 1")
	}
	for i, kind := range o.Kinds {
		if err := kind.Validate(); err != nil {
			return err
		}
		if slices.Contains(o.Kinds[:i], kind) {
			return fmt.Errorf("the kind %q is named twice", kind)
		}
	}
	return nil
}

type builder struct {
	Options
	tokenizer model.Tokenizer
	counts    map[Kind]int
	tasks     []Task
}

// window is consecutive lines of a file.
type window struct {
	project *Project
	file    *File
	span
	firstLine int
}

func (b *builder) wants(kind Kind) bool { return b.counts[kind] < b.Count }

// random returns a generator that depends on the seed and the key alone.
func (b *builder) random(key ...any) *rand.Rand {
	return rand.New(rand.NewChaCha8(sha256.Sum256(fmt.Appendln(nil, b.Seed, key))))
}

// drawWindows shuffles each project's windows and interleaves the projects.
func (b *builder) drawWindows(projects []*Project) []window {
	shuffled, longest := make([][]window, len(projects)), 0
	for i, project := range projects {
		windows := b.windows(project)
		b.random().Shuffle(len(windows), func(i, j int) { windows[i], windows[j] = windows[j], windows[i] })
		shuffled[i], longest = windows, max(longest, len(windows))
	}
	var drawn []window
	for turn := range longest {
		for _, windows := range shuffled {
			if turn < len(windows) {
				drawn = append(drawn, windows[turn])
			}
		}
	}
	return drawn
}

// windows tiles a project's source files. It leaves out each file's first line, which has nothing before it.
func (b *builder) windows(project *Project) []window {
	var windows []window
	for i := range project.Files {
		file := &project.Files[i]
		if lexerFor(file.Path) == nil {
			continue
		}
		offset, number := 0, 1
		for text := range strings.Lines(file.Text) {
			if number > 1 {
				if (number-2)%b.Window == 0 {
					windows = append(windows, window{project, file, span{start: offset}, number})
				}
				windows[len(windows)-1].end = offset + len(text)
			}
			offset, number = offset+len(text), number+1
		}
	}
	return windows
}

func (b *builder) addWindow(w window) {
	code := w.project.lexed[w.file.Path]().code
	if code == "" {
		return
	}
	first, offset := len(b.tasks), w.start
	for text := range strings.Lines(w.file.Text[w.start:w.end]) {
		if l := newLine(text, code[offset:], b.tokenizer); l != nil {
			b.addLine(w, l, offset)
		}
		offset += len(text)
	}
	slices.SortStableFunc(b.tasks[first:], func(x, y Task) int { return len(x.Prefix) - len(y.Prefix) })
}

// addLine adds one task of each kind that is still wanted and that the line has.
func (b *builder) addLine(w window, l *line, offset int) {
	for _, kind := range b.Kinds {
		if !b.wants(kind) {
			continue
		}
		targets := l.targets(kind)
		if b.CrossFile {
			targets = slices.DeleteFunc(targets, func(target span) bool { return !w.crossesFiles(l, target) })
		}
		if len(targets) == 0 {
			continue
		}
		target := targets[b.random(kind, w.file.Path, offset).IntN(len(targets))]
		text, start, end := w.file.Text, offset+target.start, offset+target.end
		b.counts[kind]++
		b.tasks = append(b.tasks, Task{
			Kind: kind, Project: w.project.Name, Path: w.file.Path, Window: fmt.Sprint(w.firstLine),
			Prefix: text[:start], Target: text[start:end], Suffix: text[end:],
		})
	}
}

func (w window) crossesFiles(l *line, target span) bool {
	return slices.ContainsFunc(l.names, func(name span) bool {
		return name.end > target.start && name.start < target.end &&
			w.project.DeclaredElsewhere(w.file.Path, l.text[name.start:name.end])
	})
}

func (b *builder) noTasks(projects []*Project, kind Kind) error {
	var names []string
	for _, project := range projects {
		names = append(names, project.Name)
	}
	needs := fmt.Sprintf("a line of %d to %d bytes of code, without a comment, in a programming language's file", minLineBytes, maxLineBytes)
	if b.CrossFile {
		needs += ", that uses a name declared in another file"
	}
	return fmt.Errorf("no line of %s gives a task of kind %s; it takes %s", strings.Join(names, ", "), kind, needs)
}
