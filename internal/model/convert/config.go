package convert

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"completer/internal/model/gguf"
)

const (
	// maxDimension is far above any model's sizes, and keeps a corrupt one from exhausting memory.
	maxDimension = 1 << 24
	// otherModels ends the errors about sound checkpoints that this package cannot convert.
	otherModels = "convert it with llama.cpp, and run the GGUF file with --engine llamacpp"
)

// config is config.json, under the names that Llama uses.
type config struct {
	ModelType  string          `json:"model_type"`
	Outputs    int             `json:"vocab_size"`
	Width      int             `json:"hidden_size"`
	Inner      int             `json:"intermediate_size"`
	Layers     int             `json:"num_hidden_layers"`
	Heads      int             `json:"num_attention_heads"`
	KVHeads    int             `json:"num_key_value_heads"`
	HeadSize   int             `json:"head_dim"`
	Context    int             `json:"max_position_embeddings"`
	Rotary     int             `json:"rotary_dim"`
	Epsilon    float32         `json:"rms_norm_eps"`
	Theta      float32         `json:"rope_theta"`
	Activation string          `json:"hidden_act"`
	Tied       *bool           `json:"tie_word_embeddings"`
	End        json.RawMessage `json:"eos_token_id"`

	Rope         rope  `json:"rope_parameters"`
	RopeScaling  rope  `json:"rope_scaling"`
	Sliding      bool  `json:"use_sliding_window"`
	Scaled       *bool `json:"scale_attn_weights"`
	ScaledByRank bool  `json:"scale_attn_by_inverse_layer_idx"`
	Quantization any   `json:"quantization_config"`
	// Code names the classes that the checkpoint brings. CodeGen2's read tensors of CodeGen's shapes in another order.
	Code map[string]any `json:"auto_map"`

	family family
}

type rope struct {
	Kind  string  `json:"rope_type"`
	Type  string  `json:"type"`
	Theta float32 `json:"rope_theta"`
}

// gpt2Names is how GPT-2 and CodeGen spell the same settings.
type gpt2Names struct {
	Width      int     `json:"n_embd"`
	Inner      int     `json:"n_inner"`
	Layers     int     `json:"n_layer"`
	Heads      int     `json:"n_head"`
	Context    int     `json:"n_positions"`
	Epsilon    float32 `json:"layer_norm_epsilon"`
	Activation string  `json:"activation_function"`
}

func readConfig(dir string) (*config, error) {
	var c config
	var other gpt2Names
	if err := readJSON(dir, configFile, &c, &other); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("it has no %s, so it is not a Hugging Face checkpoint", configFile)
	} else if err != nil {
		return nil, err
	}
	if c.ModelType == "" {
		return nil, fmt.Errorf("its %s has no model_type; save the model with save_pretrained", configFile)
	}
	var known bool
	if c.family, known = families[c.ModelType]; !known {
		return nil, fmt.Errorf("its type is %q, and only %s can be converted; %s",
			c.ModelType, strings.Join(slices.Sorted(maps.Keys(families)), ", "), otherModels)
	}
	c.complete(other)
	return &c, c.check()
}

// complete fills in what the file leaves out or spells otherwise.
func (c *config) complete(other gpt2Names) {
	c.Width, c.Layers = cmp.Or(c.Width, other.Width), cmp.Or(c.Layers, other.Layers)
	c.Heads, c.Context = cmp.Or(c.Heads, other.Heads), cmp.Or(c.Context, other.Context)
	c.Inner = cmp.Or(c.Inner, other.Inner, 4*c.Width)
	c.KVHeads = cmp.Or(c.KVHeads, c.Heads)
	c.HeadSize = cmp.Or(c.HeadSize, c.Width/max(c.Heads, 1))
	c.Rotary = cmp.Or(c.Rotary, c.HeadSize)
	c.Epsilon = cmp.Or(c.Epsilon, other.Epsilon, c.family.epsilon)
	c.Tied, c.Scaled = cmp.Or(c.Tied, &c.family.tied), cmp.Or(c.Scaled, new(true))
	c.Theta = cmp.Or(c.Rope.Theta, c.Theta, 10000)
	c.Activation = cmp.Or(c.Activation, other.Activation, c.family.activations[0])
}

func (c *config) check() error {
	sizes := []int{c.Outputs, c.Width, c.Inner, c.Layers, c.Heads, c.KVHeads, c.HeadSize, c.Context, c.Rotary}
	if slices.Min(sizes) < 1 || slices.Max(sizes) > maxDimension ||
		c.Heads%c.KVHeads != 0 || c.Heads%c.family.shards != 0 || c.Rotary > c.HeadSize || c.Rotary%2 != 0 {
		return fmt.Errorf("%s has sizes that are missing or do not fit together", configFile)
	}
	var feature string
	switch scaling := cmp.Or(c.RopeScaling.Kind, c.RopeScaling.Type, c.Rope.Kind, "default"); {
	case c.Quantization != nil:
		return errors.New("its weights are quantised; use the model's unquantised checkpoint, or a GGUF file of it")
	case c.Code["AutoModelForCausalLM"] != nil:
		feature = "model code of its own"
	case scaling != "default":
		feature = scaling + " scaling of positions"
	case !slices.Contains(c.family.activations, c.Activation):
		feature = "the activation " + c.Activation
	case c.Sliding:
		feature = "sliding-window attention"
	case !*c.Scaled || c.ScaledByRank:
		feature = "an unusual scale of attention"
	case c.Heads*c.HeadSize != c.Width:
		feature = "heads that do not add up to its width"
	default:
		return nil
	}
	return fmt.Errorf("it uses %s, which cannot be converted; %s", feature, otherModels)
}

func (c *config) metadata() gguf.Metadata {
	arch := c.family.architecture
	m := gguf.Metadata{"general.architecture": arch, arch + ".attention." + c.family.epsilonKey: c.Epsilon}
	for key, value := range map[string]int{
		"vocab_size": c.Outputs, "context_length": c.Context, "block_count": c.Layers,
		"embedding_length": c.Width, "feed_forward_length": c.Inner,
		"attention.head_count": c.Heads, "attention.head_count_kv": c.KVHeads,
	} {
		m[arch+"."+key] = uint32(value)
	}
	if c.family.rotary {
		m[arch+".rope.dimension_count"], m[arch+".rope.freq_base"] = uint32(c.Rotary), c.Theta
	}
	return m
}
