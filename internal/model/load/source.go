package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"completer/internal/model/convert"
	"completer/internal/model/hub"
)

const extension = ".gguf"

type kind int

const (
	localFile kind = iota
	localFolder
	hubCheckpoint
	hubFile
)

// source is a parsed name.
type source struct {
	kind kind
	// name is as it was given, except that a folder's is absolute.
	name string
	// repo and file are the parts of a name on the hub.
	repo, file string
}

func parse(name string) (source, error) {
	s := source{name: cmp.Or(name, DefaultModel)}
	info, err := os.Stat(s.name)
	switch repo, file, named := strings.Cut(s.name, ":"); {
	case err == nil && info.IsDir():
		s.kind = localFolder
		s.name, err = filepath.Abs(s.name)
	case err == nil && (strings.HasSuffix(name, ".safetensors") || filepath.Base(name) == "pytorch_model.bin"):
		err = errors.New("it is one file of a checkpoint; name the folder that holds it")
	case err == nil || errors.Is(err, fs.ErrPermission):
	case hub.IsID(repo) && !named && path.Ext(repo) != extension:
		s.kind, s.repo, err = hubCheckpoint, repo, nil
	case hub.IsID(repo) && fs.ValidPath(file) && path.Ext(file) == extension:
		s.kind, s.repo, s.file, err = hubFile, repo, file, nil
	default:
		err = errors.New("no such file or folder, and a name on the hub looks like owner/repo or owner/repo:file.gguf")
	}
	return s, err
}

// label is the name without the folders of this machine.
func (s source) label() string {
	if s.repo != "" {
		return s.name
	}
	return filepath.Base(s.name)
}

// explain puts the model's name in an error, if there is one.
func (s source) explain(err *error) {
	switch {
	case *err == nil:
	case s.name == DefaultModel:
		*err = fmt.Errorf("the default model, %s: %w\nName another with --model, such as --model HuggingFaceTB/SmolLM2-135M", s.name, *err)
	default:
		*err = fmt.Errorf("model %q: %w", s.name, *err)
	}
}

// path returns the source's GGUF file, making it if need be.
func (s source) path(ctx context.Context, progress io.Writer) (string, error) {
	if s.kind == localFile {
		return s.name, nil
	}
	version, err := s.version()
	if err != nil {
		return "", err
	}
	e, err := entryOf(s.name)
	if err != nil {
		return "", err
	}
	j := job{source: s, progress: cmp.Or(progress, io.Discard), downloads: e.downloads()}
	return e.ensure(ctx, version, j.progress, j.make)
}

// version changes when a folder's checkpoint does. A model from the hub stays as it was first fetched.
func (s source) version() (string, error) {
	if s.kind != localFolder {
		return "model", nil
	}
	names, err := fs.Glob(os.DirFS(s.name), "*")
	if err != nil {
		return "", err
	}
	weights, err := convert.WeightFiles(names)
	if err != nil {
		return "", err
	}
	var state strings.Builder
	for _, name := range slices.Concat(convert.Descriptions(names), weights) {
		info, err := os.Stat(filepath.Join(s.name, name))
		if err != nil {
			return "", err
		}
		fmt.Fprintln(&state, name, info.Size(), info.ModTime().UnixNano())
	}
	return digest(state.String()), nil
}
