package strategy

import (
	"time"

	"completer/internal/kernel"
)

// estimate is the n-gram's distribution, with zero for the tokens that healing forbids. It need not sum to 1.
type estimate struct {
	// tokens rise. The last may be End.
	tokens []int32
	// ngram and model hold each token's probability. The model gives End nothing.
	ngram ranking
	model []float32
	end   int32
	// enders weighs the tokens that end the unit with 1, and endMass is the model's mass on them. Both are set only if
	// End is among the tokens.
	enders  []float32
	endMass float64

	smoother smoother
}

func (p *Probe) estimate(s source) *estimate {
	l := p.lookup(s.query)
	e, known := p.estimates.get(s)
	if known {
		return e
	}
	if e.tokens = nil; !l.inside {
		return e
	}
	start := time.Now()
	l.counter.Seek(p.generated, s.order-1) // another order may have moved it
	tokens, probs := e.smoother.smooth(s.smoothing, l)
	e.tokens = tokens
	e.ngram.reset(probs)
	p.cost.Query += time.Since(start)
	e.end = p.cursor.Index.Vocabulary().End()
	if len(tokens) > 0 {
		e.weigh(p.model.probs, l.counter)
	}
	return e
}

// split returns how many of the estimate's tokens are real ones, and End's probability.
func (e *estimate) split() (tokens int, end float32) {
	if n := len(e.tokens) - 1; e.tokens[n] == e.end {
		return n, e.ngram.probs[n]
	}
	return len(e.tokens), 0
}

// weigh looks up the model's probability of each token. It takes from the n-gram the tokens that the model forbids,
// and End if the unit cannot end here.
func (e *estimate) weigh(model []float32, c *counter) {
	n, _ := e.split()
	e.model, e.enders, e.endMass = resize(e.model, len(e.tokens)), nil, 0
	modelOf, ngramOf := e.model[:n], e.ngram.probs[:n]
	for i, token := range e.tokens[:n] {
		if modelOf[i] = model[token]; modelOf[i] == 0 {
			ngramOf[i] = 0
		}
	}
	if n == len(e.tokens) {
		return
	}
	e.enders, e.model[n] = c.Enders(), 0
	if e.endMass = float64(kernel.Dot(model[:len(e.enders)], e.enders)); e.endMass == 0 {
		e.ngram.probs[n] = 0
	}
}
