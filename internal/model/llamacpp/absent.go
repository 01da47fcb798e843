//go:build !llamacpp

package llamacpp

import (
	"errors"

	"completer/internal/model"
	"completer/internal/model/gguf"
)

var errAbsent = errors.New("this binary lacks the llamacpp engine; build it with `go build -tags llamacpp ./cmd/completer`")

// Load fails in this build.
func Load(string) error { return errAbsent }

// Open fails in this build.
func Open(string, gguf.Metadata, Options) (*model.Model, error) { return nil, errAbsent }
