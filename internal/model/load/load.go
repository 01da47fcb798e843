// Package load turns the name of a model into a running one. A name is a GGUF file, a checkpoint's folder, a hub id
// such as owner/repo, or a GGUF file on the hub, as owner/repo:file.gguf. A path that exists wins over a hub id.
//
// Whatever needs downloading or converting goes into a cache, once, even if several processes ask at the same time.
// A GGUF file or a cached model is loaded without a write and without a network call.
package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"completer/internal/model"
	"completer/internal/model/gguf"
	"completer/internal/model/tokenizer"
)

// DefaultModel is what an empty name stands for.
const DefaultModel = "Salesforce/codegen-350M-mono"

// The names of the engines.
const (
	CPU      = "cpu"
	LlamaCpp = "llamacpp"
)

// Options says which model to load, and how to run it.
type Options struct {
	// Engine is CPU if empty. LlamaLib and GPULayers are for LlamaCpp.
	Name, Engine, LlamaLib string
	GPULayers              int
	Limits                 model.Limits
	// Progress may be nil.
	Progress io.Writer
}

// Model loads a model. The caller closes it.
func Model(ctx context.Context, o Options) (*model.Model, error) {
	open, err := chooseEngine(o) // before any download
	if err != nil {
		return nil, err
	}
	return withFile(ctx, o.Name, o.Progress, func(s source, path string, file *gguf.File) (*model.Model, error) {
		m, err := open(path, file)
		if err != nil {
			return nil, err
		}
		m.Name = s.label()
		if tokens, outputs := len(m.Vocabulary().Pieces), m.Info().Outputs; tokens > outputs {
			return nil, errors.Join(fmt.Errorf("its tokenizer has %d tokens, but its weights only %d", tokens, outputs), m.Close())
		}
		return m, nil
	})
}

// Path returns the GGUF file of a model.
func Path(ctx context.Context, name string, progress io.Writer) (string, error) {
	return withFile(ctx, name, progress, func(_ source, path string, _ *gguf.File) (string, error) { return path, nil })
}

// Tokenizer loads a model's tokenizer alone.
func Tokenizer(ctx context.Context, name string, progress io.Writer) (model.Tokenizer, error) {
	return withFile(ctx, name, progress, func(_ source, _ string, file *gguf.File) (model.Tokenizer, error) {
		return tokenizer.New(file.Metadata)
	})
}

// Convert writes a checkpoint, from a folder or the hub, to the GGUF file out. With quantize, its matrices are Q8_0.
// It needs the cache only for downloads.
func Convert(ctx context.Context, name, out string, quantize bool, progress io.Writer) (err error) {
	s, err := parse(name)
	defer s.explain(&err)
	j := job{source: s, progress: cmp.Or(progress, io.Discard), quantize: quantize}
	switch {
	case err != nil:
		return err
	case s.kind == localFolder:
		return j.make(ctx, out)
	case s.kind != hubCheckpoint:
		return errors.New("only a checkpoint can be converted; name its folder or its hub id")
	}
	e, err := entryOf(s.name)
	if err != nil {
		return err
	}
	j.downloads = e.downloads()
	return e.write(ctx, j.progress, func() error { return j.make(ctx, out) })
}

// withFile calls use while the named model's file is open, and puts the name in any error.
func withFile[T any](ctx context.Context, name string, progress io.Writer, use func(source, string, *gguf.File) (T, error)) (result T, err error) {
	s, err := parse(name)
	defer s.explain(&err)
	if err != nil {
		return result, err
	}
	path, err := s.path(ctx, progress)
	if err != nil {
		return result, err
	}
	file, err := openWhole(path)
	if err != nil {
		return result, err
	}
	defer file.Close()
	return use(s, path, file)
}

func openWhole(path string) (*gguf.File, error) {
	file, err := gguf.Open(path)
	if err != nil {
		return nil, err
	}
	if parts, _ := file.Int("split.count"); parts > 1 {
		return nil, errors.Join(fmt.Errorf("it is one of %d parts; join them with `llama-gguf-split --merge`", parts), file.Close())
	}
	return file, nil
}
