package load

import (
	"errors"

	"completer/internal/model"
	"completer/internal/model/gguf"
)

// opener starts an engine and its tokenizer. Neither may use file afterwards.
type opener func(path string, file *gguf.File) (*model.Model, error)

func chooseEngine(Options) (opener, error) {
	return nil, errors.New("this build has no engine")
}

func openCPU(*gguf.File, model.Limits) (*model.Model, error) {
	return nil, errors.New("this build has no engine")
}
