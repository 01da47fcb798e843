// Package prompt decides what the model reads before the cursor.
//
// A prompt is a Frame's Head followed by the prefix from the frame's Start on. Typing only appends to it, so one
// frame, and the KV cache behind it, serves many keystrokes. A frame depends on the arguments of Build alone.
//
// The Project style asks the index where to look, and takes about a millisecond whatever the project's size.
// RepoCoder, a baseline, reads the whole project. A Builder is safe for concurrent use.
package prompt

import (
	"slices"

	"completer/internal/model"
	"completer/internal/ngram"
	"completer/internal/similar"
	"completer/internal/strategy"
)

// Style is a way to spend the prompt's budget.
type Style int

// The styles. Each fills in the middle if there is a suffix and the vocabulary has the markers for it.
const (
	Plain     Style = iota // the nearest lines and nothing else
	RepoCoder              // one round of RepoCoder's retrieval, as comments above the nearest lines
	Project                // similar code from the project, the file's path, and the nearest lines
)

// Frame is the part of a prompt that stays put while someone types.
type Frame struct {
	// Head comes first, and begins with the vocabulary's start tokens. It may quote the prefix before Start.
	Head []int32
	// Start is where in the prefix the rest of the prompt begins.
	Start int
	// Sources are the other files that Head quotes.
	Sources []ngram.File
	// FillsMiddle says that Head quotes the cursor's suffix, so the frame is good only while that stays the same.
	FillsMiddle bool
}

// Builder makes frames for one tokenizer.
type Builder struct {
	tokenizer  model.Tokenizer
	vocabulary *model.Vocabulary
	lexicon    *similar.Lexicon
	markers    markers
}

// NewBuilder returns a builder for the tokenizer.
func NewBuilder(tokenizer model.Tokenizer) *Builder {
	vocabulary := tokenizer.Vocabulary()
	return &Builder{tokenizer, vocabulary, similar.NewLexicon(vocabulary.Pieces), markersOf(vocabulary)}
}

// Build returns a frame whose prompt has at most budget tokens, which must exceed the vocabulary's start tokens.
func (b *Builder) Build(style Style, cursor strategy.Cursor, budget int) Frame {
	budget -= len(b.vocabulary.Start)
	suffix := b.quotedSuffix(cursor.Suffix, budget)
	if suffix != nil {
		budget -= len(suffix) + middleMarkers
	}
	var frame Frame
	switch style {
	case Plain:
	case RepoCoder:
		frame = b.repoCoder(cursor, budget)
	case Project:
		frame = b.project(cursor, budget)
	}
	frame.Start = max(0, len(cursor.Prefix)-(budget-len(frame.Head)))
	frame.Head = slices.Concat(b.vocabulary.Start, frame.Head)
	if suffix != nil {
		b.fillMiddle(&frame, cursor.Prefix, suffix)
	}
	return frame
}

// quote notes that the head quotes a file.
func (f *Frame) quote(file ngram.File) {
	if !slices.ContainsFunc(f.Sources, func(source ngram.File) bool { return source.Path == file.Path }) {
		f.Sources = append(f.Sources, file)
	}
}
