// Package convert turns a Hugging Face checkpoint into one GGUF file, with the names, keys and row orders that
// llama.cpp expects. It knows CodeGen (written as phi2), Llama, Qwen2 and GPT-2.
//
// A setting or a tensor that the output cannot express is an error, never dropped. Weights keep their precision unless
// another is asked for. The weights are mapped, and converted a tensor at a time. The output appears complete or not
// at all, so any number of processes may convert to the same path.
package convert

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"completer/internal/model/gguf"
)

// Options adjusts a conversion.
type Options struct {
	// Name is recorded in the file.
	Name string
	// Quantize stores the matrices as Q8_0.
	Quantize bool
}

// Convert writes the checkpoint in dir to the GGUF file out.
func Convert(ctx context.Context, dir, out string, o Options) error {
	c, metadata, err := describe(dir)
	if err != nil {
		return err
	}
	weights, err := openWeights(dir)
	if err != nil {
		return err
	}
	defer weights.close()
	p := &plan{config: c, weights: weights.tensors, quantize: o.Quantize}
	if err := p.build(); err != nil {
		return err
	}
	metadata["general.name"] = o.Name
	metadata["general.file_type"] = fileTypes[p.tensors[0].Type]
	if o.Quantize {
		metadata["general.quantization_version"] = uint32(2)
	}
	return writeWhole(out, func(w io.Writer) error { return gguf.Write(cancellable{ctx, w}, metadata, p.tensors) })
}

// fileTypes is llama.cpp's label for a file whose matrices have a type.
var fileTypes = map[gguf.Type]uint32{gguf.F32: 0, gguf.F16: 1, gguf.Q8_0: 7, gguf.BF16: 32}

// Check reports what would stop the checkpoint in dir from converting, as far as its Descriptions tell. It saves
// downloading weights in vain.
func Check(dir string) error {
	_, _, err := describe(dir)
	return err
}

func describe(dir string) (*config, gguf.Metadata, error) {
	c, err := readConfig(dir)
	if err != nil {
		return nil, nil, err
	}
	metadata := c.metadata()
	if err := addTokenizer(metadata, dir, c); err != nil {
		return nil, nil, fmt.Errorf("tokenizer: %w", err)
	}
	return c, metadata, nil
}

// writeWhole makes path appear with all that write produces, or leaves it as it was.
func writeWhole(path string, write func(io.Writer) error) error {
	f, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*.partial")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	if err := errors.Join(write(f), f.Chmod(0o644), f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}

type cancellable struct {
	ctx context.Context
	w   io.Writer
}

func (c cancellable) Write(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.w.Write(p)
}
