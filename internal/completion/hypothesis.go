package completion

import (
	"slices"

	"completer/internal/kernel"
)

// rivals is how many of the likeliest tokens are asked whether they would end a suggestion in the same way.
const rivals = 8

// hypothesis is a suggestion in the making. Extending one leaves it as it was, so a search can branch.
type hypothesis struct {
	tokens []int32
	// written is the text of tokens. It starts with what healing stepped back over.
	written string
	// marks has an entry for each token that adds to the suggestion.
	marks []mark
	// score is the probability of tokens, and odds the probability that the suggestion is right so far.
	score, odds float64
	// floor is the confidence under which the text is cut.
	floor float64
	// keep is how much of the text is suggested, or while finish is zero, how much is certain.
	keep   int
	finish Finish
}

// mark is the state of a hypothesis after one token.
type mark struct {
	// tokens and bytes are the lengths of the hypothesis and of its text.
	tokens, bytes int
	odds          float64
	// model and result are the token's probability before and after the hook.
	model, result float32
}

// text returns what a hypothesis has written after the cursor.
func (r *run) text(h *hypothesis) string {
	return h.written[min(len(h.written), len(r.healing.typed)):]
}

// extend returns h followed by one of the tokens of a choice.
func (r *run) extend(h hypothesis, c *choice, token int32) hypothesis {
	piece := r.healing.Pieces[token]
	next := h
	next.tokens, next.written = append(slices.Clip(h.tokens), token), h.written+piece
	text := r.text(&next)
	next.keep, next.finish = r.ending.judge(text, r.stopped(&next, piece))
	p := float64(c.probs[token])
	if next.finish != 0 && len(h.written) >= len(r.healing.typed) {
		p = max(p, r.endingMass(&h, c, text[:next.keep]))
	}
	next.score, next.odds = h.score*p, h.odds*c.layout
	// Tokens inside the typed text only spell it. One that reaches the cursor was chosen over those that go further.
	if len(next.written) >= len(r.healing.typed) {
		next.odds *= p
	}
	if text != "" || piece == "" {
		next.marks = append(slices.Clip(h.marks), mark{
			tokens: len(next.tokens), bytes: len(text), odds: next.odds, model: c.model(token), result: c.probs[token],
		})
	}
	r.doubt(&next)
	return next
}

// stopped says why h, which ends in piece, can have no further token, if that is so.
func (r *run) stopped(h *hypothesis, piece string) Finish {
	switch {
	case piece == "":
		return FinishEnd
	case len(h.marks)+1 >= r.MaxTokens && r.text(h) != "", len(r.prompt)+len(h.tokens) >= r.service.info.Context,
		len(h.tokens) >= r.MaxTokens+len(r.healing.typed):
		return FinishLength
	}
	return 0
}

// endingMass returns the probability that the next token ends h with the given text. Line breaks come in many
// spellings, by the next line's depth, and all of them leave the same suggestion.
func (r *run) endingMass(h *hypothesis, c *choice, text string) float64 {
	mass := 0.0
	for _, token := range kernel.TopK(nil, c.probs, rivals) {
		var stopped Finish
		piece := r.healing.Pieces[token]
		if piece == "" {
			stopped = FinishEnd
		}
		other := r.text(h) + piece
		if keep, finish := r.ending.judge(other, stopped); finish != 0 && other[:keep] == text {
			mass += float64(c.probs[token])
		}
	}
	return min(1, mass)
}

// interrupt ends a hypothesis from outside.
func (r *run) interrupt(h *hypothesis, why Finish) {
	if h.finish == 0 {
		h.keep, h.finish = r.ending.judge(r.text(h), why)
		r.doubt(h)
	}
}
