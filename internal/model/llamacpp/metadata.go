//go:build llamacpp

package llamacpp

import (
	"fmt"
	"slices"

	"completer/internal/model/gguf"
	"completer/internal/model/tokenizer"
)

// llama.cpp reports most bad metadata as an error, but asserts on some, or sizes its memory by it. These are the cases
// known.

const (
	// maxLayers is llama.cpp's limit, and maxContext is far above any model's.
	maxLayers  = 512
	maxContext = 1 << 24
)

func checkMetadata(m gguf.Metadata) error {
	arch, _ := m.String("general.architecture")
	within := func(key string, low, high int) bool {
		n, stated := m.Int(arch + "." + key)
		return !stated || low <= n && n <= high
	}
	notNegative := func(key string) bool {
		x, _ := m.Float(arch + "." + key)
		return x >= 0
	}
	experts, _ := m.Int(arch + ".expert_count")
	used, _ := m.Int(arch + ".expert_used_count")
	scaling, _ := m.String(arch + ".rope.scaling.type")
	for key, sound := range map[string]bool{
		"block_count":            within("block_count", 1, maxLayers),
		"context_length":         within("context_length", 1, maxContext),
		"layer_norm_epsilon":     notNegative("attention.layer_norm_epsilon"),
		"layer_norm_rms_epsilon": notNegative("attention.layer_norm_rms_epsilon"),
		"expert_count":           used <= experts && (used > 0 || experts <= 0),
		"rope.scaling.type":      slices.Contains([]string{"", "none", "linear", "yarn", "longrope"}, scaling),
		"list of tokens":         tokensAreSound(m),
	} {
		if !sound {
			return fmt.Errorf("its %s is not valid; the file is damaged, so download or convert it again", key)
		}
	}
	return nil
}

// tokensAreSound reports whether the tokens are distinct, and each has a type and a score if any has.
func tokensAreSound(m gguf.Metadata) bool {
	const keyScores = "tokenizer.ggml.scores"
	tokens, _ := m[tokenizer.KeyTokens].([]string)
	types, _ := m[tokenizer.KeyTypes].([]int32)
	scores, _ := m[keyScores].([]float32)
	spelled := slices.DeleteFunc(slices.Sorted(slices.Values(tokens)), func(token string) bool { return token == "" })
	return len(slices.Compact(spelled)) == len(spelled) &&
		(m[tokenizer.KeyTypes] == nil || len(types) == len(tokens)) && (m[keyScores] == nil || len(scores) == len(tokens))
}
