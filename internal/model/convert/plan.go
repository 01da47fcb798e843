package convert

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"completer/internal/model/gguf"
)

// positionEmbedding is added to activations rather than multiplied, so llama.cpp keeps it in float32 like the vectors.
const positionEmbedding = "position_embd.weight"

// buffers matches what checkpoints store beside their weights, and engines compute.
var buffers = regexp.MustCompile(`\.(attn\.(bias|masked_bias|causal_mask|embed_positions)|rotary_emb\.inv_freq)$`)

// plan lists the tensors of the output, without reading their values. It keeps its first error, so a family's
// functions need no checks.
type plan struct {
	*config
	quantize bool
	// weights holds the checkpoint's tensors that have no place yet.
	weights map[string]Tensor
	tensors []gguf.Source
	err     error
}

func (p *plan) build() error {
	p.family.outer(p)
	for layer := 0; layer < p.Layers && p.err == nil; layer++ {
		p.family.block(p, layer)
	}
	if left := slices.DeleteFunc(slices.Sorted(maps.Keys(p.weights)), buffers.MatchString); len(left) > 0 {
		return cmp.Or(p.err, fmt.Errorf("the tensor %s has no place in a %s model; %s", left[0], p.ModelType, otherModels))
	}
	return p.err
}

// take claims one of the checkpoint's tensors, which must have the given shape.
func (p *plan) take(name string, shape ...int) Tensor {
	t, found := p.weights[name]
	delete(p.weights, name)
	switch {
	case p.err != nil:
	case !found:
		p.err = fmt.Errorf("the weights lack %s; is a shard missing?", name)
	case !slices.Equal(t.Shape, shape):
		p.err = fmt.Errorf("%s has the shape %v, but %s implies %v", name, t.Shape, configFile, shape)
	case t.Row == nil:
		p.err = fmt.Errorf("%s is not stored as float32, float16 or bfloat16; use the model's unquantised checkpoint", name)
	default:
		return t
	}
	return zeros(shape...)
}

func (p *plan) put(name string, t Tensor) {
	shape, stored := slices.Clone(t.Shape), t.Type
	slices.Reverse(shape)
	if len(shape) == 1 || name == positionEmbedding {
		stored = gguf.F32
	} else if _, err := gguf.Q8_0.Size(shape); p.quantize && err == nil {
		stored = gguf.Q8_0
	}
	p.tensors = append(p.tensors, gguf.Source{Name: name, Shape: shape, Type: stored, Data: func() []byte {
		size, _ := stored.Size(shape) // the writer has checked it
		data, row := make([]byte, 0, size), make([]float32, shape[0])
		for i := range t.rows() {
			t.Row(row, i)
			data = stored.Append(data, row)
		}
		return data
	}})
}

func (p *plan) copy(to, from string, shape ...int) { p.put(to, p.take(from, shape...)) }

func (p *plan) copyWithBias(to, from string, shape ...int) {
	p.copy(to+".weight", from+".weight", shape...)
	p.copy(to+".bias", from+".bias", shape[0])
}

// outputUnlessTied relies on engines using the embedding when a file has no output layer.
func (p *plan) outputUnlessTied() {
	if *p.Tied {
		delete(p.weights, "lm_head.weight")
		return
	}
	p.copy("output.weight", "lm_head.weight", p.Outputs, p.Width)
}
