package cpu

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"completer/internal/model/gguf"
)

// positions is how an architecture tells a token where it is.
type positions int

const (
	learned        positions = iota // a table added to the embeddings
	rotaryHalves                    // dimension i turns with i + n/2
	rotaryAdjacent                  // dimension 2i turns with 2i + 1
)

// architecture holds the ways in which the supported transformers differ.
type architecture struct {
	positions positions
	// centered chooses LayerNorm over RMSNorm, and gated chooses SwiGLU over GELU.
	centered, gated bool
	// parallel feeds attention and the feed-forward network from one norm.
	parallel bool
}

var architectures = map[string]architecture{
	"llama": {positions: rotaryAdjacent, gated: true},
	"qwen2": {positions: rotaryHalves, gated: true},
	"phi2":  {positions: rotaryHalves, centered: true, parallel: true},
	"gpt2":  {positions: learned, centered: true},
}

// config is a model's architecture and sizes.
type config struct {
	architecture
	name                           string
	layers, width, hidden, context int
	heads, kvHeads, headSize       int
	// rotary is how many of a head's dimensions turn.
	rotary     int
	rotaryBase float64
	epsilon    float32
}

// group is how many query heads share one head of keys and values.
func (c *config) group() int { return c.heads / c.kvHeads }

// unsupported reports something that a valid model may have, and this engine lacks.
func unsupported(format string, args ...any) error {
	return fmt.Errorf("the cpu engine does not support %s; use --engine llamacpp", fmt.Sprintf(format, args...))
}

func damaged(format string, args ...any) error {
	return fmt.Errorf("%s; the model file is damaged, so download or convert it again", fmt.Sprintf(format, args...))
}

// keys reads one architecture's metadata, and keeps the first error.
type keys struct {
	gguf.Metadata
	prefix string
	err    error
}

// largestSize is far above any real size, and low enough that a product of two cannot overflow.
const largestSize = 1 << 24

// size returns a positive integer. The key is required if fallback is 0.
func (k *keys) size(key string, fallback int) int {
	key = k.prefix + key
	_, present := k.Metadata[key]
	if !present && fallback > 0 {
		return fallback
	}
	n, ok := k.Int(key)
	if !ok || n < 1 || n > largestSize {
		k.err = cmp.Or(k.err, damaged("%s is missing or not a size", key))
		return 1
	}
	return n
}

// number returns a positive float. The key is required if fallback is 0.
func (k *keys) number(key string, fallback float64) float64 {
	value, ok := k.Float(k.prefix + key)
	if !ok {
		value = fallback
	}
	if value > 0 {
		return value
	}
	k.err = cmp.Or(k.err, damaged("%s%s is missing or not positive", k.prefix, key))
	return 1
}

func readConfig(metadata gguf.Metadata) (config, error) {
	name, _ := metadata.String("general.architecture")
	arch, ok := architectures[name]
	if !ok {
		return config{}, unsupported("the architecture %q (it has %s)", name,
			strings.Join(slices.Sorted(maps.Keys(architectures)), ", "))
	}
	k := keys{Metadata: metadata, prefix: name + "."}
	c := config{
		architecture: arch, name: name,
		layers: k.size("block_count", 0), width: k.size("embedding_length", 0), hidden: k.size("feed_forward_length", 0),
		context: k.size("context_length", 0), heads: k.size("attention.head_count", 0),
	}
	c.kvHeads = k.size("attention.head_count_kv", c.heads)
	c.headSize = k.size("attention.key_length", c.width/c.heads)
	if c.positions != learned {
		c.rotary, c.rotaryBase = k.size("rope.dimension_count", c.headSize), k.number("rope.freq_base", 10000)
	}
	if c.centered {
		c.epsilon = float32(k.number("attention.layer_norm_epsilon", 0))
	} else {
		c.epsilon = float32(k.number("attention.layer_norm_rms_epsilon", 0))
	}
	return c, cmp.Or(k.err, c.check(&k))
}

// check refuses sizes that do not fit together, and keys that would change the function if they were ignored.
func (c *config) check(k *keys) error {
	scaling, _ := k.String(k.prefix + "rope.scaling.type")
	factor := k.number("rope.scaling.factor", k.number("rope.scale_linear", 1))
	experts, _ := k.Int(k.prefix + "expert_count")
	window, _ := k.Int(k.prefix + "attention.sliding_window")
	switch {
	case c.heads%c.kvHeads != 0:
		return damaged("%d heads cannot share %d heads of keys", c.heads, c.kvHeads)
	case c.rotary > c.headSize || c.rotary%2 != 0:
		return damaged("%d rotary dimensions do not suit heads of %d", c.rotary, c.headSize)
	case scaling != "none" && (scaling != "" || factor != 1):
		return unsupported("%s rope scaling", cmp.Or(scaling, "linear"))
	case experts > 0:
		return unsupported("a mixture of experts")
	case window > 0 && window < c.context:
		return unsupported("sliding-window attention")
	case k.size("attention.value_length", c.headSize) != c.headSize:
		return unsupported("keys and values of different sizes")
	}
	return nil
}
