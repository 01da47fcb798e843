// Package model is the boundary between the service and a language model: an Engine that turns tokens into logits,
// and a Tokenizer that turns text into tokens. Its subpackages fetch, convert, read and run models.
package model

import "context"

// Model is a loaded model.
type Model struct {
	// Name is the hub id or base name that callers may be shown. It is never a path on the server.
	Name string
	Engine
	Tokenizer
}

// Engine runs a transformer over numbered sequences, each with its own KV cache. One goroutine uses it at a time.
type Engine interface {
	// Info describes the model and the engine's limits.
	Info() Info
	// Forward runs the spans as one batch. Each names a different sequence. After an error, a sequence still holds
	// the positions before its span's Pos, and nothing after.
	Forward(ctx context.Context, spans []Span) error
	// Copy makes sequence dst equal to the first n positions of src.
	Copy(dst, src, n int)
	// Close frees the weights and the caches.
	Close() error
}

// Span is a run of tokens in one sequence.
type Span struct {
	// Sequence is below Info.Sequences.
	Sequence int
	// Pos is the position of the first token, at most the sequence's length. What the sequence held from Pos on is
	// dropped.
	Pos    int
	Tokens []int32
	// Logits receives the logits that follow each of the last len(Logits) tokens. Each row has Info.Outputs entries.
	Logits [][]float32
}

// Info describes a loaded engine.
type Info struct {
	// Engine and Architecture name the implementation and the GGUF architecture.
	Engine, Architecture string
	// Outputs is the width of a row of logits. It may exceed the vocabulary.
	Outputs int
	// Context is the most positions that a sequence holds.
	Context int
	// Sequences is how many sequences exist.
	Sequences int
	// Batch is the most tokens that one Forward takes.
	Batch int
}

// Limits sizes an engine.
type Limits struct {
	// Threads is how many cores to use. Zero means all.
	Threads int
	// Context is the positions wanted in each sequence. The model's own limit caps it, and zero means that limit.
	Context int
	// CacheBytes bounds the KV caches of all sequences together. An engine has at least one sequence.
	CacheBytes int64
}

// Tokenizer turns text into the model's tokens. It is safe for concurrent use.
type Tokenizer interface {
	// Encode appends the tokens of text to dst. It never yields a special token, whatever the text spells. Text may
	// be encoded in parts if each cut falls between an ASCII letter or digit and a space or line feed.
	Encode(dst []int32, text string) []int32
	// Vocabulary returns the tokens, which the caller must not change.
	Vocabulary() *Vocabulary
}

// Vocabulary lists a tokenizer's tokens.
type Vocabulary struct {
	// Pieces holds the bytes of each token by id, not always whole UTF-8. A special or unused token's piece is empty.
	Pieces []string
	// Special maps the spelling of each special token, such as "<|fim_prefix|>", to its id.
	Special map[string]int32
	// Start is what the model expects before any text. It is empty for most.
	Start []int32
	// End is the token that separates documents.
	End int32
}

// Decode returns the text of tokens.
func (v *Vocabulary) Decode(tokens []int32) string {
	var text []byte
	for _, token := range tokens {
		text = append(text, v.Pieces[token]...)
	}
	return string(text)
}
