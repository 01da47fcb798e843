package completion

import (
	"time"

	"completer/internal/metrics"
	"completer/internal/strategy"
)

// Request asks for the text to insert between Prefix and Suffix.
type Request struct {
	// Tenant owns the session and every cache that the request touches.
	Tenant string
	// Session names the project. Empty means this file alone.
	Session string
	// ClientID names the typist. A newer request with the same id supersedes one that is still running.
	ClientID string
	// Path is the current file, spelled in any way. If it is empty, the file is recognised by its text.
	Path           string
	Prefix, Suffix string

	// Preset names a strategy, and Strategy spells one out. With neither, the default preset applies.
	Preset   string
	Strategy *strategy.Spec

	// Block asks for the rest of the block rather than of the line.
	Block bool
	// MaxTokens bounds the generated tokens. Zero means the default, and too many are clamped.
	MaxTokens int
	// Stop lists texts that end the suggestion, and are left out of it.
	Stop []string
	// TimeBudget ends generation with the text so far. Zero means none.
	TimeBudget time.Duration
	// MinConfidence keeps only the longest start of the suggestion that is this likely to be right.
	MinConfidence float64
	// Candidates above 1 asks for that many suggestions, found by beam search.
	Candidates int

	// Temperature above zero samples from the TopP most likely mass (zero means all of it), starting from Seed.
	Temperature, TopP float64
	Seed              uint64

	// Reproducible builds the prompt from this request and the index alone, not from the requests before it.
	Reproducible bool
	// PromptStart keeps the lines of Prefix before this byte offset out of a reproducible prompt, though the index
	// still counts them. Evaluation uses it to give nearby cursors one prefill.
	PromptStart int
	// Explain fills Response.Tokens.
	Explain bool
	// NoHealing and NoDrafts turn those off, to measure them.
	NoHealing, NoDrafts bool
}

// Response is the best suggestion, and what it cost.
type Response struct {
	Suggestion
	// Alternatives are the other candidates, best first.
	Alternatives []Suggestion
	// Preset is the preset that was used, or "custom" for a spelled-out strategy.
	Preset string
	Tokens []Explanation
	Stats  Stats
}

// Suggestion is text to insert at the cursor.
type Suggestion struct {
	// Text is valid UTF-8, with the file's line breaks.
	Text string
	// Confidence estimates the probability that all of Text is right.
	Confidence float64
	Finish     Finish
	// Starts lists the starts of Text that MinConfidence chooses from, shortest first and all of Text last.
	Starts []Start
}

// Start is a start of a suggestion that ends at a sensible boundary.
type Start struct {
	Bytes      int
	Confidence float64
}

// Finish says why a suggestion ends.
type Finish int

// The reasons for a suggestion to end.
const (
	FinishLine       Finish = iota + 1 // the line is complete
	FinishBlock                        // the block is complete
	FinishEnd                          // the model ended the document
	FinishSuffix                       // the rest already follows the cursor
	FinishStop                         // a stop text came
	FinishLength                       // MaxTokens, or the model's context, ran out
	FinishTime                         // the time budget ran out
	FinishRepeat                       // the model began to loop
	FinishConfidence                   // the rest was too unlikely
)

// Explanation says why one token was chosen.
type Explanation struct {
	// Text is the token's part of the suggestion.
	Text string
	// Model, Index and Result are its probability under the model, the index, and the strategy that mixed them.
	Model, Index, Result float64
	// Path, Line (from 1) and Source give the project line where the token follows the most similar context. Line
	// is zero if there is none.
	Path   string
	Line   int
	Source string
}

// Stats is the work that a request did and skipped.
type Stats struct {
	// PromptTokens is the prompt's length, of which CachedTokens needed no work.
	PromptTokens, CachedTokens int
	GeneratedTokens            int
	// Passes counts the forward passes that the request took part in.
	Passes int
	// DraftedTokens were guessed from the index, and AcceptedTokens of them were right.
	DraftedTokens, AcceptedTokens int
	Timings                       metrics.Timings
}

// Step is one token of a teacher-forced run.
type Step struct {
	// Cursor and Generated are the arguments for a strategy and its hook.
	Cursor    strategy.Cursor
	Generated []int32
	// Want is the true token, and Text its part of the target: its piece, less what was already typed.
	Want int32
	Text string
	// Probs is the model's distribution after healing. It is valid until the visitor returns.
	Probs []float32
}
