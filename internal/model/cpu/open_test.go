package cpu_test

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"completer/internal/model"
	"completer/internal/model/cpu"
	"completer/internal/model/gguf"
	"completer/internal/model/modeltest"
)

// contents is a model file that a test may change.
type contents struct {
	metadata gguf.Metadata
	tensors  map[string]gguf.Tensor
}

func readContents(t *testing.T, arch string) contents {
	file, err := gguf.Open(modeltest.TinyPath(t, arch))
	check(t, err)
	defer file.Close()
	c := contents{file.Metadata, map[string]gguf.Tensor{}}
	for _, tensor := range file.Tensors {
		tensor.Data = slices.Clone(tensor.Data)
		c.tensors[tensor.Name] = tensor
	}
	return c
}

func (c contents) write(t *testing.T) string {
	var sources []gguf.Source
	for name, tensor := range c.tensors {
		sources = append(sources, gguf.Source{Name: name, Shape: tensor.Shape, Type: tensor.Type, Data: func() []byte { return tensor.Data }})
	}
	var file bytes.Buffer
	check(t, gguf.Write(&file, c.metadata, sources))
	path := filepath.Join(t.TempDir(), "changed.gguf")
	check(t, os.WriteFile(path, file.Bytes(), 0o600))
	return path
}

// rewrite stores a tensor as another type, after passing each row to change.
func (c contents) rewrite(name string, kind gguf.Type, change func(row int, values []float32)) {
	old := c.tensors[name]
	tensor, values := gguf.Tensor{Shape: old.Shape, Type: kind}, make([]float32, old.Shape[0])
	for row := range old.Rows() {
		old.Row(values, row)
		change(row, values)
		tensor.Data = kind.Append(tensor.Data, values)
	}
	c.tensors[name] = tensor
}

func TestOpenNamesWhatIsWrong(t *testing.T) {
	set := func(key string, value any) func(contents) { return func(c contents) { c.metadata[key] = value } }
	const elsewhere, again = "--engine llamacpp", "convert it again"
	original := readContents(t, "llama")
	for _, test := range []struct {
		change        func(contents)
		cause, advice string
	}{
		{set("general.architecture", "mamba"), `"mamba"`, elsewhere},
		{set("llama.rope.scaling.type", "yarn"), "yarn rope scaling", elsewhere},
		{set("llama.rope.scale_linear", float32(4)), "linear rope scaling", elsewhere},
		{set("llama.expert_count", uint32(8)), "experts", elsewhere},
		{set("llama.attention.sliding_window", uint32(64)), "sliding", elsewhere},
		{func(c contents) { c.tensors["rope_freqs.weight"] = c.tensors["output_norm.weight"] }, "rope_freqs", elsewhere},
		{func(c contents) {
			const q4 = gguf.Type(2)
			down := c.tensors["blk.0.ffn_down.weight"]
			c.tensors[down.Name] = gguf.Tensor{Shape: down.Shape, Type: q4, Data: make([]byte, down.Shape[0]*down.Shape[1]/32*18)}
		}, "Q4_0", elsewhere},
		{set("llama.attention.head_count", uint32(0)), "head_count", again},
		{set("llama.attention.head_count_kv", uint32(7)), "cannot share", again},
		{set("llama.rope.dimension_count", uint32(4096)), "rotary", again},
		{set("llama.embedding_length", uint32(1<<24)), "shape", again},
		{set("llama.block_count", uint32(1<<24)), "is missing", again},
		{func(c contents) { delete(c.metadata, "llama.attention.layer_norm_rms_epsilon") }, "epsilon", again},
		{func(c contents) { delete(c.tensors, "token_embd.weight") }, "token_embd", again},
	} {
		c := contents{maps.Clone(original.metadata), maps.Clone(original.tensors)}
		test.change(c)
		file, err := gguf.Open(c.write(t))
		check(t, err)
		_, err = cpu.Open(file, model.Limits{})
		if err == nil || !strings.Contains(err.Error(), test.cause) || !strings.Contains(err.Error(), test.advice) {
			t.Errorf("got %v, want an error with %q and %q", err, test.cause, test.advice)
		}
		check(t, file.Close())
	}
}

func TestEveryTensorTypeLoads(t *testing.T) {
	want := modeltest.Expected(t, "gpt2")
	for _, kind := range []gguf.Type{gguf.F32, gguf.F16, gguf.BF16, gguf.Q8_0} {
		c := readContents(t, "gpt2")
		for name := range c.tensors {
			c.rewrite(name, kind, func(int, []float32) {})
		}
		got := allLogits(t, open(t, c.write(t), 2), 0, want.Tokens[:len(want.Logits)])
		near(t, kind.String(), slices.Concat(got...), slices.Concat(want.Logits...), rounding)
	}
}

// With no rotary positions, a bias on the keys adds the same to all of a query's scores, so it must change nothing.
func TestHugeKeyBiasesDoNotDrownTheKeys(t *testing.T) {
	c, r := readContents(t, "gpt2"), rand.New(rand.NewPCG(5, 5))
	addToBias := func(third int, size float64) {
		c.rewrite("blk.0.attn_qkv.bias", gguf.F32, func(_ int, bias []float32) {
			for i := range len(bias) / 3 {
				bias[third*len(bias)/3+i] += float32(size * r.NormFloat64())
			}
		})
	}
	tokens := randomTokens(r, 100)
	addToBias(0, 2)
	want := allLogits(t, open(t, c.write(t), 2), 0, tokens)
	addToBias(1, 50)
	near(t, "logits", slices.Concat(allLogits(t, open(t, c.write(t), 2), 0, tokens)...), slices.Concat(want...), rounding)
}

func TestTheBudgetSetsTheSequences(t *testing.T) {
	file, err := gguf.Open(modeltest.TinyPath(t, "llama"))
	check(t, err)
	defer file.Close()
	sequences := func(context int, budget int64) int {
		e, err := cpu.Open(file, model.Limits{Context: context, CacheBytes: budget})
		check(t, err)
		defer e.Close()
		return e.Info().Sequences
	}
	if none, long, short := sequences(0, 0), sequences(2048, 8<<20), sequences(512, 8<<20); none != 1 || long < 2 || short/4 != long {
		t.Errorf("got %d sequences with no budget, %d long ones and %d of a quarter the length", none, long, short)
	}
}
