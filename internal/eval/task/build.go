package task

import (
	"context"
	"crypto/sha256"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"

	"completer/internal/eval/syntax"
	"completer/internal/model"
)

// Options says which tasks to build.
type Options struct {
	// Kinds may repeat.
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
func Build(ctx context.Context, projects []*Project, tokenizer model.Tokenizer, options Options) ([]Task, error) {
	b := builder{Options: options, tokenizer: tokenizer, counts: map[Kind]int{}}
	b.Window = max(b.Window, 1)
	for w := range b.drawWindows(projects) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if b.addWindow(w); !slices.ContainsFunc(b.Kinds, b.wants) {
			break
		}
	}
	for _, kind := range b.Kinds {
		if b.counts[kind] == 0 {
			return nil, b.noTasks(projects, kind)
		}
	}
	return b.tasks, nil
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
	file    File
	place
}

// place is where in a project a window lies. It is small and holds no pointer, since there may be one for every line.
type place struct{ fileIndex, firstLine, start, end int32 }

func (b *builder) wants(kind Kind) bool { return b.counts[kind] < b.Count }

// Random returns a generator that depends on the key alone.
func Random(key ...any) *rand.Rand {
	return rand.New(rand.NewChaCha8(sha256.Sum256(fmt.Appendln(nil, key...))))
}

func (b *builder) random(key ...any) *rand.Rand { return Random(b.Seed, key) }

// drawWindows shuffles each project's windows and interleaves the projects.
func (b *builder) drawWindows(projects []*Project) iter.Seq[window] {
	shuffled, longest := make([][]place, len(projects)), 0
	for i, project := range projects {
		places := b.tile(project)
		b.random().Shuffle(len(places), func(i, j int) { places[i], places[j] = places[j], places[i] })
		shuffled[i], longest = places, max(longest, len(places))
	}
	return func(yield func(window) bool) {
		for turn := range longest {
			for i, places := range shuffled {
				if turn < len(places) && !yield(window{projects[i], projects[i].Files[places[turn].fileIndex], places[turn]}) {
					return
				}
			}
		}
	}
}

// tile divides a project's code into windows. It leaves out each file's first line, which has nothing before it.
func (b *builder) tile(project *Project) (places []place) {
	for i, file := range project.Files {
		if project.code[file.Path] == nil {
			continue
		}
		var offset, number int32
		for text := range strings.Lines(file.Text) {
			if number++; number > 1 && int(number-2)%b.Window == 0 {
				places = append(places, place{fileIndex: int32(i), firstLine: number, start: offset})
			}
			if offset += int32(len(text)); number > 1 {
				places[len(places)-1].end = offset
			}
		}
	}
	return places
}

func (b *builder) addWindow(w window) {
	first, offset := len(b.tasks), int(w.start)
	for text := range strings.Lines(w.file.Text[w.start:w.end]) {
		if l := newLine(text, w.project.code[w.file.Path].Code(offset, offset+len(text)), b.tokenizer); l != nil {
			b.addLine(w, l, offset)
		}
		offset += len(text)
	}
	slices.SortStableFunc(b.tasks[first:], func(x, y Task) int { return len(x.Prefix) - len(y.Prefix) })
}

// addLine adds one task of each kind that is still wanted and that the line has.
func (b *builder) addLine(w window, l *line, offset int) {
	for i, kind := range b.Kinds {
		if !b.wants(kind) || slices.Contains(b.Kinds[:i], kind) {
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
	anyCode := false
	for _, project := range projects {
		names = append(names, project.Name)
		anyCode = anyCode || slices.ContainsFunc(project.Files, func(f File) bool { return syntax.IsCode(f.Path) })
	}
	if !anyCode {
		return fmt.Errorf("no file of %s has the extension of a known programming language; for other text, give eval your own --tasks",
			strings.Join(names, ", "))
	}
	needs := fmt.Sprintf("a line of %d to %d bytes of code, without a comment, below a file's first", minLineBytes, maxLineBytes)
	if b.CrossFile {
		needs += ", that uses a name declared in another file"
	}
	return fmt.Errorf("no line of %s gives a task of kind %s; it takes %s", strings.Join(names, ", "), kind, needs)
}
