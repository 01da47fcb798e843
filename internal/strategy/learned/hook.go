package learned

import (
	"time"

	"completer/internal/kernel"
	"completer/internal/ngram"
	"completer/internal/similar"
	"completer/internal/strategy"
	"completer/internal/strategy/learned/network"
)

type hook struct {
	weights    network.Weights
	lexicon    *similar.Lexicon
	vocabulary *ngram.Vocabulary
	cursor     strategy.Cursor
	// reader is made when it is first needed.
	reader *Reader

	pass   network.Pass
	belief Belief
	tokens []int32
	top    []Choice
}

// Steer implements strategy.Hook.
func (h *hook) Steer(generated []int32, probs []float32) (cost strategy.Cost) {
	began := time.Now()
	h.believe(probs)
	if h.belief.indents(h.lexicon, h.cursor.Prefix, generated) {
		return strategy.Cost{Adjust: time.Since(began)}
	}
	h.mergeLineEnds(probs)
	if cost.Adjust = time.Since(began); h.belief.Certain() {
		return cost
	}
	if h.reader == nil {
		h.reader = NewReader(h.lexicon, h.cursor)
	}
	step := h.reader.Read(generated, &h.belief)
	cost.Query = time.Since(began) - cost.Adjust
	h.apply(probs, step.Tokens, h.pass.Forward(h.weights, &step.Input))
	cost.Mix = time.Since(began) - cost.Adjust - cost.Query
	return cost
}

func (h *hook) believe(probs []float32) {
	probs = probs[:min(len(probs), len(h.lexicon.Entries))]
	h.tokens, h.top = kernel.TopK(h.tokens, probs, TopTokens), h.top[:0]
	for _, token := range h.tokens {
		h.top = append(h.top, Choice{token, probs[token]})
	}
	h.belief.Set(h.vocabulary, h.top)
	h.belief.Allows = func(token int32) bool { return probs[token] > 0 }
}

// mergeLineEnds gives each choice its whole probability. Whether a line ends is one decision, and split by the next
// line's indentation, it would lose to less likely tokens.
func (h *hook) mergeLineEnds(probs []float32) {
	for _, choice := range h.top {
		probs[choice.Token] = 0
	}
	for _, choice := range h.belief.Choices {
		probs[choice.Token] = choice.Prob
	}
}

// apply gives the candidates their mixed probabilities, and scales all other tokens to that of candidate 0.
func (h *hook) apply(probs []float32, candidates []int32, mixed []float32) {
	h.tokens = h.tokens[:0]
	for _, token := range candidates[1:] {
		if at := h.belief.index(h.vocabulary, token); at >= 0 {
			token = h.belief.Choices[at].Token
		}
		h.tokens, probs[token] = append(h.tokens, token), 0
	}
	if rest := kernel.Sum(probs); rest > leastProb {
		kernel.Scale(probs, mixed[0]/rest)
	} else {
		kernel.Scale(mixed[1:], 1/max(kernel.Sum(mixed[1:]), leastProb))
	}
	for i, token := range h.tokens {
		probs[token] = mixed[i+1]
	}
}
