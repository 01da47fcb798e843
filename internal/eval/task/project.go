package task

import (
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"completer/internal/source"
)

// Project is the text files of one folder.
type Project struct {
	Name  string
	Files []File

	lexed    map[string]func() *syntax
	declared func() map[string][]string
}

// File is a file's slash-separated path within its project, and its text.
type File struct{ Path, Text string }

// NewProject returns a project of files, which the caller must not change afterwards.
func NewProject(name string, files []File) *Project {
	p := &Project{Name: name, Files: files, lexed: make(map[string]func() *syntax, len(files))}
	for _, file := range files {
		p.lexed[file.Path] = sync.OnceValue(func() *syntax { return lex(file) })
	}
	p.declared = sync.OnceValue(p.findDeclarations)
	return p
}

// Load reads each folder as a project, with the files that a sync would upload. A project takes its folder's base
// name, or the path as given if an earlier folder has that name.
func Load(dirs ...string) ([]*Project, error) {
	var projects []*Project
	for _, dir := range dirs {
		files, err := readFolder(dir)
		if err != nil {
			return nil, err
		}
		absolute, err := filepath.Abs(dir)
		if err != nil {
			return nil, err
		}
		name := filepath.Base(absolute)
		if Find(projects, name) != nil {
			name = filepath.ToSlash(filepath.Clean(dir))
		}
		if slices.ContainsFunc(projects, func(p *Project) bool { return p.Name == name || slices.Equal(p.Files, files) }) {
			return nil, fmt.Errorf("%s repeats the name or the files of an earlier folder; name each project once", dir)
		}
		projects = append(projects, NewProject(name, files))
	}
	return projects, nil
}

// savedAnswers begins the files of tasks and of suggestions that an evaluation saves. They quote the targets, so
// they stay out of a project even if they were saved in its folder.
const savedAnswers = `{"kind":"`

func readFolder(dir string) ([]File, error) {
	found, skipped, err := source.Walk(dir)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("%s holds no text files (%d left out as ignored, secret or binary); name a folder of source code", dir, len(skipped))
	}
	var files []File
	for _, file := range found {
		if text := source.Text(file.Content); !strings.HasPrefix(text, savedAnswers) {
			files = append(files, File{Path: file.Path, Text: text})
		}
	}
	return files, nil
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

// DeclaredElsewhere reports whether name is a function, type or top-level variable that another file declares and
// the file at path does not. It goes by spelling, not by scope. The first call lexes the whole project.
func (p *Project) DeclaredElsewhere(path, name string) bool {
	paths := p.declared()[name]
	return len(paths) > 0 && !slices.Contains(paths, path)
}

// findDeclarations maps each declared name to the files that declare it.
func (p *Project) findDeclarations() map[string][]string {
	var lexing sync.WaitGroup
	cores := make(chan struct{}, runtime.GOMAXPROCS(0))
	for _, lexed := range p.lexed {
		cores <- struct{}{}
		lexing.Go(func() { lexed(); <-cores })
	}
	lexing.Wait()
	declared := map[string][]string{}
	for _, file := range p.Files {
		for name := range p.lexed[file.Path]().declared {
			declared[name] = append(declared[name], file.Path)
		}
	}
	return declared
}
