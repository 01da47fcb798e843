// Package prompt decides what the model reads before the cursor.
//
// A prompt is a Frame's Head followed by the prefix from the frame's Start on. Typing only appends to it, so one
// frame, and the KV cache behind it, serves many keystrokes. A frame depends on the arguments of Build alone. A
// Builder is safe for concurrent use.
package prompt

import (
	"slices"

	"completer/internal/model"
	"completer/internal/strategy"
)

// Style is a way to spend the prompt's budget.
type Style int

// The styles.
const (
	Plain     Style = iota // the nearest lines and nothing else
	RepoCoder              // one round of RepoCoder's retrieval, as comments above the nearest lines
	Project                // similar code from the project, the file's path and imports, and the nearest lines
)

// Frame is the part of a prompt that stays put while someone types.
type Frame struct {
	// Head comes first, and begins with the vocabulary's start tokens. It may quote the prefix before Start.
	Head []int32
	// Start is where in the prefix the rest of the prompt begins.
	Start int
	// FillsMiddle says that Head quotes the cursor's suffix, so the frame is good only while that stays the same.
	FillsMiddle bool
}

// Builder makes frames for one tokenizer.
type Builder struct {
	tokenizer  model.Tokenizer
	vocabulary *model.Vocabulary
}

// NewBuilder returns a builder for the tokenizer.
func NewBuilder(tokenizer model.Tokenizer) *Builder {
	return &Builder{tokenizer: tokenizer, vocabulary: tokenizer.Vocabulary()}
}

// Build returns a frame whose prompt has at most budget tokens, which must exceed the vocabulary's start tokens.
func (b *Builder) Build(_ Style, cursor strategy.Cursor, budget int) Frame {
	head := slices.Clone(b.vocabulary.Start)
	return Frame{Head: head, Start: max(0, len(cursor.Prefix)-(budget-len(head)))}
}
