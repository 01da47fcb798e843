package task

import (
	"crypto/sha256"
	"fmt"
	"io"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"completer/internal/eval/syntax"
	"completer/internal/model"
	"completer/internal/ngram"
	"completer/internal/report"
	"completer/internal/source"
)

// Project is the text files of one folder.
type Project struct {
	Name  string
	Files []File
	// Skipped lists the files of code that were left out, though no rule of the user's ignores them, and Garbled those
	// that lost characters.
	Skipped, Garbled []source.Skipped

	// code has an entry for each file, which is nil for prose and data.
	code map[string]*syntax.File
	// candidates maps a name to the files that may declare it.
	candidates func() map[string][]*syntax.File
	digest     func() string
}

// File is a file's slash-separated path within its project, and its text.
type File struct{ Path, Text string }

// NewProject returns a project of files, which the caller must not change afterwards.
func NewProject(name string, files []File) *Project {
	p := &Project{Name: name, Files: files, code: make(map[string]*syntax.File, len(files))}
	for _, file := range files {
		p.code[file.Path] = syntax.NewFile(file.Path, file.Text)
	}
	p.candidates, p.digest = sync.OnceValue(p.findCandidates), sync.OnceValue(p.hash)
	return p
}

// Load reads each folder as a project, with the files that a sync would upload. A project takes its folder's base
// name, or the path as given if an earlier folder has that name.
func Load(dirs ...string) ([]*Project, error) {
	var projects []*Project
	for _, dir := range dirs {
		project, err := read(dir)
		if err != nil {
			return nil, err
		}
		if Find(projects, project.Name) != nil {
			project.Name = filepath.ToSlash(filepath.Clean(dir))
		}
		if slices.ContainsFunc(projects, func(p *Project) bool { return p.Name == project.Name || slices.Equal(p.Files, project.Files) }) {
			return nil, fmt.Errorf("%s repeats the name or the files of an earlier folder; name each project once", dir)
		}
		projects = append(projects, project)
	}
	return projects, nil
}

// savedAnswers begins the files of tasks and of suggestions that an evaluation saves.
const savedAnswers = `{"kind":"`

func read(dir string) (*Project, error) {
	found, skipped, err := source.Walk(dir)
	if err != nil {
		return nil, err
	}
	var files []File
	var garbled []source.Skipped
	for _, file := range found {
		// An earlier run's output may quote the targets, and would change the next run's tasks.
		if text := source.Lines(file.Content); !strings.HasPrefix(text, savedAnswers) && !report.IsPage(text) {
			files = append(files, File{Path: file.Path, Text: text})
		}
		if reason := source.Garbled(file.Content); reason != "" && syntax.IsCode(file.Path) {
			garbled = append(garbled, source.Skipped{Path: file.Path, Reason: reason})
		}
	}
	if len(files) == 0 && len(skipped) > 0 {
		last := skipped[len(skipped)-1]
		return nil, fmt.Errorf("%s holds no text files but %d left out, such as %q: %s", dir, len(skipped), last.Path, last.Reason)
	} else if len(files) == 0 {
		return nil, fmt.Errorf("%s holds no text files; name a folder of source code", dir)
	}
	absolute, err := filepath.Abs(dir)
	project := NewProject(filepath.Base(absolute), files)
	project.Garbled = garbled
	project.Skipped = slices.DeleteFunc(skipped, func(s source.Skipped) bool {
		return strings.HasPrefix(s.Reason, "ignored") || !syntax.IsCode(s.Path)
	})
	return project, err
}

// Find returns the project of that name, or nil.
func Find(projects []*Project, name string) *Project {
	for _, project := range projects {
		if project.Name == name {
			return project
		}
	}
	return nil
}

// Encode returns the files as an index takes them.
func (p *Project) Encode(tokenizer model.Tokenizer) []ngram.File {
	files := make([]ngram.File, len(p.Files))
	var tokens []int32
	for i, file := range p.Files {
		tokens = tokenizer.Encode(tokens[:0], file.Text)
		files[i] = ngram.File{Path: file.Path, Tokens: slices.Clone(tokens)}
	}
	return files
}

// Digest identifies the files' paths and texts.
func (p *Project) Digest() string { return p.digest() }

func (p *Project) hash() string {
	hash := sha256.New()
	for _, file := range p.Files {
		fmt.Fprintf(hash, "%q %d\n", file.Path, len(file.Text))
		_, _ = io.WriteString(hash, file.Text) // a hash takes every write
	}
	return string(hash.Sum(nil))
}

// DeclaredElsewhere reports whether name is a function, type or top-level variable that another file declares and
// the file at path does not. It goes by spelling, not by scope. The first call searches the whole project.
func (p *Project) DeclaredElsewhere(path, name string) bool {
	if own := p.code[path]; own != nil && own.Declares(name) {
		return false
	}
	return slices.ContainsFunc(p.candidates()[name], func(file *syntax.File) bool { return file.Declares(name) })
}

func (p *Project) findCandidates() map[string][]*syntax.File {
	found := make([][]string, len(p.Files))
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for i, file := range p.Files {
		if code := p.code[file.Path]; code != nil {
			workers.Go(func() error { found[i] = code.Candidates(); return nil })
		}
	}
	_ = workers.Wait() // none fails
	candidates := map[string][]*syntax.File{}
	for i, names := range found {
		for _, name := range names {
			candidates[name] = append(candidates[name], p.code[p.Files[i].Path])
		}
	}
	return candidates
}
