package completion

import (
	"slices"
	"strings"

	"completer/internal/kernel"
)

const (
	// blockLineOdds is the least probability of a further line of a block.
	blockLineOdds = 0.02
	// overrunOdds is the chance that a suggestion is right although it never meets the word right after the cursor.
	overrunOdds = 0.01
	// rivals is how many of the likeliest tokens are asked whether they would end a suggestion in the same way.
	rivals = 8
)

// hypothesis is a suggestion in the making. Extending one leaves it as it was, so a search can branch.
type hypothesis struct {
	tokens []int32
	// written is the text of tokens. It starts with what healing stepped back over.
	written string
	// marks has an entry for each token that adds to the suggestion.
	marks []mark
	// score is the probability of tokens, and odds the probability that the suggestion is right so far.
	score, odds float64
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

// doubt ends a hypothesis that has become too unlikely, and holds back what a later doubt could take away.
func (r *run) doubt(h *hypothesis) {
	r.dropUnlikelyLine(h)
	if r.ending.overruns(h.finish) {
		h.score, h.odds = h.score*overrunOdds, h.odds*overrunOdds
	}
	if r.MinConfidence > 0 {
		r.keepConfidentStart(h)
	}
}

// dropUnlikelyLine ends a block before the line in the making. The lines above it may have been streamed, and stay.
func (r *run) dropUnlikelyLine(h *hypothesis) {
	text := r.text(h)
	above := trimEnd(text[:max(0, strings.LastIndexByte(text, '\n'))])
	if above == "" || h.finish != 0 && len(trimEnd(text[:h.keep])) <= len(above) {
		return
	}
	if odds := h.oddsOf(len(above) + 1); h.odds < blockLineOdds*odds {
		h.keep, _ = r.ending.judge(above, FinishConfidence)
		h.finish, h.odds = FinishConfidence, odds
	}
}

// keepConfidentStart keeps no more of the text than reaches MinConfidence, and ends h once nothing longer can.
func (r *run) keepConfidentStart(h *hypothesis) {
	switch confident := r.calibrate(h.odds) >= r.MinConfidence; {
	case confident && h.finish != 0:
		return
	case confident:
		h.keep = r.confidentStart(h)
		return
	case h.finish == 0:
		h.keep, _ = r.ending.judge(r.text(h), FinishConfidence)
	}
	h.keep = r.confidentStart(h)
	h.finish, h.odds = FinishConfidence, h.oddsOf(h.keep)
	if h.keep == 0 {
		h.score = 0 // It gave up early, and must not beat the others of a search by being short.
	}
}

// confidentStart returns the length of the longest start that reaches MinConfidence.
func (r *run) confidentStart(h *hypothesis) int {
	for _, start := range slices.Backward(r.starts(h)) {
		if start.Confidence >= r.MinConfidence {
			return start.Bytes
		}
	}
	return 0
}

// oddsOf returns the probability that the first n bytes of the text are right.
func (h *hypothesis) oddsOf(n int) float64 {
	for _, mark := range h.marks {
		if mark.bytes >= n {
			return mark.odds
		}
	}
	return h.odds
}

// starts returns the starts of the kept text that end at a sensible boundary.
func (r *run) starts(h *hypothesis) []Start {
	var starts []Start
	for _, end := range r.ending.boundaries(r.text(h)) {
		if end <= h.keep {
			starts = append(starts, Start{Bytes: end, Confidence: r.calibrate(h.oddsOf(end))})
		}
	}
	return starts
}

// interrupt ends a hypothesis from outside.
func (r *run) interrupt(h *hypothesis, why Finish) {
	if h.finish == 0 {
		h.keep, h.finish = r.ending.judge(r.text(h), why)
		r.doubt(h)
	}
}

// respond turns hypotheses, best first, into a response. Any that are unfinished ran out of time.
func (r *run) respond(found []hypothesis) Response {
	response := Response{Preset: r.preset.Name}
	for i := range found {
		r.interrupt(&found[i], FinishTime)
		suggestion := r.suggest(&found[i])
		// A candidate that was cut for its confidence adds nothing to a better one that starts with it.
		same := func(other Suggestion) bool {
			return other.Text == suggestion.Text || suggestion.Finish == FinishConfidence && strings.HasPrefix(other.Text, suggestion.Text)
		}
		if i == 0 {
			response.Suggestion = suggestion
		} else if suggestion.Text != "" && !same(response.Suggestion) && !slices.ContainsFunc(response.Alternatives, same) {
			response.Alternatives = append(response.Alternatives, suggestion)
		}
	}
	r.stats.GeneratedTokens = len(found[0].marks)
	if r.Explain {
		response.Tokens = r.explain(&found[0])
	}
	return response
}

func (r *run) suggest(h *hypothesis) Suggestion {
	if h.keep == 0 {
		return Suggestion{Finish: h.finish}
	}
	text := r.text(h)[:h.keep]
	s := Suggestion{Text: r.buffer.restore(text), Confidence: r.calibrate(h.odds), Finish: h.finish}
	for _, start := range r.starts(h) {
		if start.Bytes < h.keep {
			s.Starts = append(s.Starts, Start{Bytes: len(r.buffer.restore(text[:start.Bytes])), Confidence: start.Confidence})
		}
	}
	s.Starts = append(s.Starts, Start{Bytes: len(s.Text), Confidence: s.Confidence})
	return s
}
