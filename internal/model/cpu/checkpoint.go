package cpu

import (
	"cmp"
	"fmt"
	"slices"

	"completer/internal/model/gguf"
)

// linear is a weight matrix as the file has it, with its bias, which is zero if the file has none.
type linear struct {
	gguf.Tensor
	bias []float32
	// columns, if set, has a factor for each column.
	columns []float32
}

type norm struct{ gain, bias []float32 }

// checkpoint is a model's tensors, checked against its config but not yet packed.
type checkpoint struct {
	embeddings, positions gguf.Tensor
	layers                []checkpointLayer
	outputNorm            norm
	output                linear
}

type checkpointLayer struct {
	attentionNorm, feedNorm norm
	// qkv is the queries, keys and values, in one tensor or three. up is the gate, if any, and then the rest.
	qkv, up   []linear
	out, down linear
}

// tensors looks tensors up, notes which were used, and keeps the first error.
type tensors struct {
	file   *gguf.File
	config *config
	used   map[string]bool
	err    error
}

func readCheckpoint(file *gguf.File, c *config) (*checkpoint, error) {
	t := tensors{file: file, config: c, used: map[string]bool{}}
	outputs := 1
	if embeddings, ok := file.Tensor("token_embd.weight"); ok {
		outputs = max(embeddings.Rows(), 1)
	}
	p := &checkpoint{embeddings: t.tensor("token_embd.weight", c.width, outputs), outputNorm: t.norm("output_norm")}
	if c.positions == learned {
		p.positions = t.tensor("position_embd.weight", c.width, c.context)
	}
	p.output = linear{Tensor: p.embeddings, bias: t.bias("output", outputs)}
	if t.has("output.weight") {
		p.output.Tensor = t.tensor("output.weight", c.width, outputs)
	}
	for i := 0; i < c.layers && t.err == nil; i++ {
		p.layers = append(p.layers, t.layer(fmt.Sprintf("blk.%d.", i)))
	}
	// A tensor that nothing reads is a part of the function that would silently be left out.
	for _, tensor := range file.Tensors {
		if t.err == nil && !t.used[tensor.Name] {
			t.err = unsupported("the tensor %q", tensor.Name)
		}
	}
	return p, t.err
}

func (t *tensors) layer(prefix string) checkpointLayer {
	c := t.config
	queries, keys := c.heads*c.headSize, c.kvHeads*c.headSize
	l := checkpointLayer{attentionNorm: t.norm(prefix + "attn_norm")}
	if l.feedNorm = l.attentionNorm; !c.parallel {
		l.feedNorm = t.norm(prefix + "ffn_norm")
	}
	if t.has(prefix + "attn_qkv.weight") {
		l.qkv = []linear{t.linear(prefix+"attn_qkv", c.width, queries+2*keys)}
	} else {
		l.qkv = []linear{
			t.linear(prefix+"attn_q", c.width, queries), t.linear(prefix+"attn_k", c.width, keys),
			t.linear(prefix+"attn_v", c.width, keys),
		}
	}
	if c.gated {
		l.up = []linear{t.linear(prefix+"ffn_gate", c.width, c.hidden)}
	}
	l.up = append(l.up, t.linear(prefix+"ffn_up", c.width, c.hidden))
	l.out, l.down = t.linear(prefix+"attn_output", queries, c.width), t.linear(prefix+"ffn_down", c.hidden, c.width)
	return l
}

func (t *tensors) has(name string) bool {
	_, ok := t.file.Tensor(name)
	return ok
}

func (t *tensors) tensor(name string, shape ...int) gguf.Tensor {
	tensor, ok := t.file.Tensor(name)
	t.used[name] = true
	switch {
	case !ok:
		t.err = cmp.Or(t.err, damaged("the tensor %q is missing", name))
	case !slices.Equal(tensor.Shape, shape):
		t.err = cmp.Or(t.err, damaged("the tensor %q has the shape %v, but the metadata implies %v", name, tensor.Shape, shape))
	case !tensor.Type.Decodable():
		t.err = cmp.Or(t.err, unsupported("the type %s of the tensor %q (it reads F32, F16, BF16 and Q8_0)", tensor.Type, name))
	}
	return tensor
}

// vector returns nil once there is an error, because n may then be anything.
func (t *tensors) vector(name string, n int) []float32 {
	tensor := t.tensor(name, n)
	if t.err != nil {
		return nil
	}
	values := make([]float32, n)
	tensor.Row(values, 0)
	return values
}

func (t *tensors) bias(name string, n int) []float32 {
	if t.err == nil && !t.has(name+".bias") {
		return make([]float32, n)
	}
	return t.vector(name+".bias", n)
}

func (t *tensors) linear(name string, inputs, outputs int) linear {
	return linear{Tensor: t.tensor(name+".weight", inputs, outputs), bias: t.bias(name, outputs)}
}

func (t *tensors) norm(name string) norm {
	return norm{t.vector(name+".weight", t.config.width), t.bias(name, t.config.width)}
}
