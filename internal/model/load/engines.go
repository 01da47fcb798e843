package load

import (
	"completer/internal/model"
	"completer/internal/model/cpu"
	"completer/internal/model/gguf"
	"completer/internal/model/tokenizer"
)

// opener starts an engine and its tokenizer. Neither may use file afterwards.
type opener func(path string, file *gguf.File) (*model.Model, error)

func chooseEngine(o Options) (opener, error) {
	return func(_ string, file *gguf.File) (*model.Model, error) { return openCPU(file, o.Limits) }, nil
}

func openCPU(file *gguf.File, limits model.Limits) (*model.Model, error) {
	t, err := tokenizer.New(file.Metadata)
	if err != nil {
		return nil, err
	}
	engine, err := cpu.Open(file, limits)
	if err != nil {
		return nil, err
	}
	return &model.Model{Engine: engine, Tokenizer: t}, nil
}
