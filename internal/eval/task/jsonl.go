package task

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"unicode"

	"completer/internal/source"
)

// Save writes one JSON object a line, to a file that only its owner can read. The items are tasks, or anything else
// that quotes targets and has a task's kind as its first field.
func Save[T any](path string, items []T) (err error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	encoder := json.NewEncoder(file)
	encoder.SetEscapeHTML(false)
	for _, item := range items {
		if err := encoder.Encode(item); err != nil {
			return err
		}
	}
	return nil
}

// Read reads a JSON Lines file of tasks that belong to projects. An error gives the file and line.
func Read(path string, projects []*Project) ([]Task, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text := source.Lines(content)
	for _, project := range projects {
		if text != "" && slices.ContainsFunc(project.Files, func(file File) bool { return file.Text == text }) {
			return nil, fmt.Errorf("%s is inside the project %s, which would give its answers away; move it out", path, project.Name)
		}
	}
	return parse(path, text, projects)
}

func parse(path, text string, projects []*Project) ([]Task, error) {
	var tasks []Task
	number := 0
	for line := range strings.Lines(text) {
		if number++; strings.TrimSpace(line) == "" {
			continue
		}
		t, err := decode(line)
		if err == nil {
			err = t.checkProject(projects)
		}
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, number, err)
		}
		tasks = append(tasks, t)
	}
	if len(tasks) == 0 {
		return nil, fmt.Errorf("%s holds no tasks; it needs one JSON object a line", path)
	}
	return tasks, nil
}

func decode(line string) (Task, error) {
	t := Task{Kind: WholeLine}
	decoder := json.NewDecoder(strings.NewReader(line))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&t); err != nil {
		return t, fmt.Errorf("%w; a task is one line of JSON with path, prefix and target, and may have kind, project, window and suffix", err)
	}
	if strings.TrimSpace(line[decoder.InputOffset():]) != "" {
		return t, errors.New("text follows the task; put each task on its own line")
	}
	t.normalize()
	switch {
	case t.Path == "":
		return t, errors.New("path is missing")
	case t.Target == "":
		return t, errors.New("target is missing or blank")
	case strings.Contains(t.Target, "\n"):
		return t, errors.New("target spans several lines; only the rest of one line is scored")
	case !slices.Contains(Kinds, t.Kind):
		return t, fmt.Errorf("unknown kind of task %q; choose from %v", t.Kind, Kinds)
	}
	return t, nil
}

// normalize gives the texts the form that a project's files have, and moves the target's trailing space to the suffix.
func (t *Task) normalize() {
	if t.Path != "" {
		t.Path = source.CleanPath(t.Path)
	}
	t.Prefix = source.Text([]byte(t.Prefix))
	target := strings.TrimRightFunc(t.Target, unicode.IsSpace)
	t.Target, t.Suffix = source.Text([]byte(target)), source.Text([]byte(t.Target[len(target):]+t.Suffix))
}

// checkProject makes sure that the project's copy of the task's own file will be masked. Under a mistaken path it
// would stay in the index, answer and all.
func (t *Task) checkProject(projects []*Project) error {
	if t.Project == "" && len(projects) == 0 {
		return nil
	}
	if t.Project == "" && len(projects) == 1 {
		t.Project = projects[0].Name
	}
	project := Find(projects, t.Project)
	if project == nil {
		return fmt.Errorf("project %q is not the name of a folder that was given", t.Project)
	}
	if _, ok := project.code[t.Path]; ok {
		return nil
	}
	throughTarget := t.Prefix + t.Target
	for _, file := range project.Files {
		samePlace := strings.HasSuffix("/"+t.Path, "/"+file.Path) || strings.HasSuffix("/"+file.Path, "/"+t.Path)
		if samePlace && strings.Contains(file.Text, throughTarget) {
			return fmt.Errorf("%s has no %s, but its %s holds the answer; make path relative to the folder", t.Project, t.Path, file.Path)
		}
	}
	return nil
}
