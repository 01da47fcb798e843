// Package strategy steers a model's next-token distribution with a project's index.
//
// A Strategy is immutable and shared. It starts one Hook for each request, which one goroutine uses at a time. The
// package knows token ids, their pieces and floats, and nothing of engines or transports.
package strategy

import (
	"time"

	"completer/internal/ngram"
)

// Cursor is the place being completed.
type Cursor struct {
	// Index is one generation of the project. It is never nil, and may be empty.
	Index *ngram.Index
	// Path is the current file. The index's copy of it is stale, and must stay out of every count.
	Path string
	// Prefix is the file's tokens before the cursor, less those that healing stepped back over.
	Prefix []int32
	// Suffix is the tokens of the text just after the cursor.
	Suffix []int32
}

// Strategy makes hooks.
type Strategy interface {
	Start(cursor Cursor) Hook
}

// Hook corrects the model at each step of one request.
type Hook interface {
	// Steer rewrites probs in place: the model's distribution over the token that follows the prefix and then
	// generated. It sums to 1 before and after. A zero is a token that healing forbids, and stays zero.
	//
	// The result depends on the arguments and the cursor alone, so calls may come in any order: beam search and
	// teacher forcing use one hook for many continuations.
	Steer(generated []int32, probs []float32) Cost
}

// Cost is the time that one step spent finding its context, querying the index, and combining the distributions.
type Cost struct {
	Adjust, Query, Mix time.Duration
}
