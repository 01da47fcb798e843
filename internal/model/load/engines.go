package load

import (
	"errors"
	"fmt"

	"completer/internal/model"
	"completer/internal/model/cpu"
	"completer/internal/model/gguf"
	"completer/internal/model/llamacpp"
	"completer/internal/model/tokenizer"
)

// opener starts an engine and its tokenizer. Neither may use file afterwards.
type opener func(path string, file *gguf.File) (*model.Model, error)

func chooseEngine(o Options) (opener, error) {
	if o.Limits.Threads < 0 || o.Limits.Threads > maxThreads {
		return nil, fmt.Errorf("--threads is %d; it must be from 1 to %d, or 0 for all cores", o.Limits.Threads, maxThreads)
	}
	switch o.Engine {
	case "", CPU:
		return func(_ string, file *gguf.File) (*model.Model, error) { return openCPU(file, o.Limits) }, nil
	case LlamaCpp:
		return func(path string, file *gguf.File) (*model.Model, error) {
			return llamacpp.Open(path, file.Metadata, llamacpp.Options{Lib: o.LlamaLib, GPULayers: o.GPULayers, Limits: o.Limits})
		}, llamacpp.Load(o.LlamaLib)
	}
	return nil, fmt.Errorf("there is no engine %q; choose %s or %s", o.Engine, CPU, LlamaCpp)
}

// maxThreads is llama.cpp's limit.
const maxThreads = 512

func openCPU(file *gguf.File, limits model.Limits) (*model.Model, error) {
	t, err := tokenizer.New(file.Metadata)
	if errors.Is(err, tokenizer.ErrUnsupported) {
		return nil, fmt.Errorf("%w; run it with --engine llamacpp", err)
	} else if err != nil {
		return nil, err
	}
	engine, err := cpu.Open(file, limits)
	if err != nil {
		return nil, err
	}
	return &model.Model{Engine: engine, Tokenizer: t}, nil
}
