package convert

import (
	"fmt"

	"completer/internal/model/tokenizer"
)

// family is what the checkpoints of one model_type have in common.
type family struct {
	// architecture is GGUF's name for the graph.
	architecture string
	// pre is the pre-tokenizer of a checkpoint without tokenizer.json. It is empty if the family has several.
	pre string
	// activations lists the names of the one function that the graph applies.
	activations []string
	epsilonKey  string
	// epsilon and tied are the defaults of transformers.
	epsilon float32
	tied    bool
	rotary  bool
	// shards must divide the number of heads.
	shards int
	// outer plans the tensors outside the blocks, the embedding first, and block those of one block.
	outer func(p *plan)
	block func(p *plan, layer int)
}

const codeGenShards = 4

var (
	silu     = []string{"silu", "swish"}
	tanhGELU = []string{"gelu_new", "gelu_pytorch_tanh", "gelu_fast"}

	families = map[string]family{
		"llama": {
			architecture: "llama", activations: silu, epsilonKey: "layer_norm_rms_epsilon", epsilon: 1e-6,
			rotary: true, shards: 1, outer: llamaOuter, block: llamaBlock,
		},
		"qwen2": {
			architecture: "qwen2", pre: tokenizer.Qwen2, activations: silu, epsilonKey: "layer_norm_rms_epsilon", epsilon: 1e-6,
			rotary: true, shards: 1, outer: llamaOuter, block: qwen2Block,
		},
		"gpt2": {
			architecture: "gpt2", pre: tokenizer.GPT2, activations: tanhGELU, epsilonKey: "layer_norm_epsilon", epsilon: 1e-5,
			tied: true, shards: 1, outer: gpt2Outer, block: gpt2Block,
		},
		// llama.cpp has no graph for CodeGen, but phi2's is the same function of reordered weights.
		"codegen": {
			architecture: "phi2", pre: tokenizer.GPT2, activations: tanhGELU, epsilonKey: "layer_norm_epsilon", epsilon: 1e-5,
			rotary: true, shards: codeGenShards, outer: codeGenOuter, block: codeGenBlock,
		},
	}
)

func llamaOuter(p *plan) {
	p.copy("token_embd.weight", "embed_tokens.weight", p.Outputs, p.Width)
	p.copy("output_norm.weight", "norm.weight", p.Width)
	p.outputUnlessTied()
}

// llamaBlock interleaves the two halves of each head of Q and K, because GGUF's llama rotates adjacent pairs.
func llamaBlock(p *plan, layer int) {
	gatedBlock(p, layer, func(row int) int {
		i := row % p.HeadSize
		return row - i + i/2 + i%2*p.HeadSize/2
	})
}

func qwen2Block(p *plan, layer int) {
	to, from := gatedBlock(p, layer, func(row int) int { return row })
	p.copy(to+"attn_q.bias", from+"self_attn.q_proj.bias", p.Width)
	p.copy(to+"attn_k.bias", from+"self_attn.k_proj.bias", p.KVHeads*p.HeadSize)
	p.copy(to+"attn_v.bias", from+"self_attn.v_proj.bias", p.KVHeads*p.HeadSize)
}

// gatedBlock plans what Llama and Qwen2 share. Row i of Q and K is the checkpoint's row source(i).
func gatedBlock(p *plan, layer int, source func(row int) int) (to, from string) {
	to, from = fmt.Sprintf("blk.%d.", layer), fmt.Sprintf("layers.%d.", layer)
	kv := p.KVHeads * p.HeadSize
	p.copy(to+"attn_norm.weight", from+"input_layernorm.weight", p.Width)
	p.put(to+"attn_q.weight", p.take(from+"self_attn.q_proj.weight", p.Width, p.Width).reordered(source))
	p.put(to+"attn_k.weight", p.take(from+"self_attn.k_proj.weight", kv, p.Width).reordered(source))
	p.copy(to+"attn_v.weight", from+"self_attn.v_proj.weight", kv, p.Width)
	p.copy(to+"attn_output.weight", from+"self_attn.o_proj.weight", p.Width, p.Width)
	p.copy(to+"ffn_norm.weight", from+"post_attention_layernorm.weight", p.Width)
	p.copy(to+"ffn_gate.weight", from+"mlp.gate_proj.weight", p.Inner, p.Width)
	p.copy(to+"ffn_up.weight", from+"mlp.up_proj.weight", p.Inner, p.Width)
	p.copy(to+"ffn_down.weight", from+"mlp.down_proj.weight", p.Width, p.Inner)
	return to, from
}

func gpt2Outer(p *plan) {
	p.copy("token_embd.weight", "wte.weight", p.Outputs, p.Width)
	p.copy(positionEmbedding, "wpe.weight", p.Context, p.Width)
	p.copyWithBias("output_norm", "ln_f", p.Width)
	p.outputUnlessTied()
}

func gpt2Block(p *plan, layer int) {
	to, from := fmt.Sprintf("blk.%d.", layer), fmt.Sprintf("h.%d.", layer)
	linear := func(name, source string, inputs, outputs int) { // GPT-2 stores a column for each output
		p.put(to+name+".weight", p.take(from+source+".weight", inputs, outputs).transposed())
		p.copy(to+name+".bias", from+source+".bias", outputs)
	}
	p.copyWithBias(to+"attn_norm", from+"ln_1", p.Width)
	linear("attn_qkv", "attn.c_attn", p.Width, 3*p.Width)
	linear("attn_output", "attn.c_proj", p.Width, p.Width)
	p.copyWithBias(to+"ffn_norm", from+"ln_2", p.Width)
	linear("ffn_up", "mlp.c_fc", p.Width, p.Inner)
	linear("ffn_down", "mlp.c_proj", p.Inner, p.Width)
}

func codeGenOuter(p *plan) {
	p.copy("token_embd.weight", "wte.weight", p.Outputs, p.Width)
	p.copyWithBias("output_norm", "ln_f", p.Width)
	p.copyWithBias("output", "lm_head", p.Outputs, p.Width)
}

func codeGenBlock(p *plan, layer int) {
	to, from := fmt.Sprintf("blk.%d.", layer), fmt.Sprintf("h.%d.", layer)
	p.copyWithBias(to+"attn_norm", from+"ln_1", p.Width)
	p.put(to+"attn_qkv.weight", p.take(from+"attn.qkv_proj.weight", 3*p.Width, p.Width).reordered(p.codeGenRow))
	p.put(to+"attn_qkv.bias", zeros(3*p.Width))
	p.copy(to+"attn_output.weight", from+"attn.out_proj.weight", p.Width, p.Width)
	p.put(to+"attn_output.bias", zeros(p.Width))
	p.copyWithBias(to+"ffn_up", from+"mlp.fc_in", p.Inner, p.Width)
	p.copyWithBias(to+"ffn_down", from+"mlp.fc_out", p.Width, p.Inner)
}

// codeGenRow finds the source of a row of phi2's Q, K and V. CodeGen stores four shards, each with its Q, then V, then
// K. It rotates adjacent pairs, where phi2 pairs the first half of a head's rotary rows with the second.
func (c *config) codeGenRow(row int) int {
	const q, k, v = 0, 1, 2
	part, row := row/c.Width, row%c.Width
	if i, half := row%c.HeadSize, c.Rotary/2; part != v && i < c.Rotary {
		row += 2*(i%half) + i/half - i
	}
	shard := c.Width / codeGenShards
	place := [...]int{q: 0, v: 1, k: 2}[part]
	return (3*(row/shard)+place)*shard + row%shard
}
