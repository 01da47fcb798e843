package bench

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"

	"completer/internal/model/gguf"
)

// randomShape is the size of a CodeGen model, which is the phi2 architecture in GGUF.
type randomShape struct{ layers, width, heads, outputs int }

var codeGen350M = randomShape{layers: 20, width: 1024, heads: 16, outputs: 51200}

// EngineCodeGenShape is Engine on random weights of CodeGen-350M's shape, which needs no download.
func EngineCodeGenShape(ctx context.Context, o EngineOptions) (EngineReport, error) {
	dir, err := os.MkdirTemp("", "completer-bench")
	if err != nil {
		return EngineReport{}, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "random.gguf")
	if err := codeGen350M.write(path); err != nil {
		return EngineReport{}, fmt.Errorf("writing random weights: %w", err)
	}
	return Engine(ctx, "CodeGen-350M's shape, random weights", path, o)
}

func (s randomShape) write(path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	w := bufio.NewWriter(file)
	// Syncing keeps the system from writing the file out during the timing.
	return errors.Join(gguf.Write(w, s.metadata(), s.tensors()), w.Flush(), file.Sync(), file.Close())
}

func (s randomShape) metadata() gguf.Metadata {
	return gguf.Metadata{
		"general.architecture":              "phi2",
		"tokenizer.ggml.model":              "none",
		"phi2.vocab_size":                   uint32(s.outputs),
		"phi2.context_length":               uint32(2048),
		"phi2.block_count":                  uint32(s.layers),
		"phi2.embedding_length":             uint32(s.width),
		"phi2.feed_forward_length":          uint32(4 * s.width),
		"phi2.attention.head_count":         uint32(s.heads),
		"phi2.attention.head_count_kv":      uint32(s.heads),
		"phi2.attention.layer_norm_epsilon": float32(1e-5),
		"phi2.rope.dimension_count":         uint32(s.width / s.heads / 2),
	}
}

func (s randomShape) tensors() []gguf.Source {
	tensors := []gguf.Source{randomTensor("token_embd.weight", 0, s.width, s.outputs)}
	add := func(name string, mean float32, shape ...int) {
		tensors = append(tensors, randomTensor(name+".weight", mean, shape...), randomTensor(name+".bias", 0, shape[len(shape)-1]))
	}
	add("output_norm", 1, s.width)
	add("output", 0, s.width, s.outputs)
	for i := range s.layers {
		prefix := fmt.Sprintf("blk.%d.", i)
		add(prefix+"attn_norm", 1, s.width)
		add(prefix+"attn_qkv", 0, s.width, 3*s.width)
		add(prefix+"attn_output", 0, s.width, s.width)
		add(prefix+"ffn_up", 0, s.width, 4*s.width)
		add(prefix+"ffn_down", 0, 4*s.width, s.width)
	}
	return tensors
}

// randomTensor has half-precision matrices and single-precision vectors, as a converted checkpoint does. Its rows are
// windows on one run of noise, which is much quicker than drawing each value.
func randomTensor(name string, mean float32, shape ...int) gguf.Source {
	kind, size, rows := gguf.F32, 4, 1
	if len(shape) > 1 {
		kind, size, rows = gguf.F16, 2, shape[1]
	}
	return gguf.Source{Name: name, Shape: shape, Type: kind, Data: func() []byte {
		random, values := rand.New(rand.NewPCG(uint64(rows), uint64(shape[0]))), make([]float32, shape[0]+rows)
		for i := range values {
			values[i] = mean + 0.02*float32(random.NormFloat64())
		}
		noise, data := kind.Append(nil, values), make([]byte, 0, rows*shape[0]*size)
		for row := range rows {
			data = append(data, noise[row*size:][:shape[0]*size]...)
		}
		return data
	}}
}
