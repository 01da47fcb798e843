package strategy

import (
	"math"
	"time"

	"completer/internal/kernel"
)

// estimate is the n-gram's distribution over the tokens that healing allows. It need not sum to 1.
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
	buffers  buffers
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
	if len(tokens) > 0 && !e.weigh(p.model.probs, l.counter) {
		e.dropForbidden()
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

// weigh looks up the model's probability of each token, and says whether both sides give all of them something.
func (e *estimate) weigh(model []float32, c *counter) (allPossible bool) {
	n, end := e.split()
	e.model, e.enders, e.endMass = resize(e.model, len(e.tokens)), nil, 0
	least, modelOf, ngramOf := uint32(1), e.model[:n], e.ngram.probs[:n]
	for i, token := range e.tokens[:n] {
		modelOf[i] = model[token]
		least = min(least, math.Float32bits(modelOf[i]), math.Float32bits(ngramOf[i]))
	}
	if n == len(e.tokens) {
		return least > 0
	}
	e.enders, e.model[n] = c.Enders(), 0
	e.endMass = float64(kernel.Dot(model[:len(e.enders)], e.enders))
	return least > 0 && end > 0 && e.endMass > 0
}

// dropForbidden leaves out the tokens that either side gives nothing, and End if the unit cannot end here.
func (e *estimate) dropForbidden() {
	b := e.buffers.reset()
	for i, token := range e.tokens {
		if (e.model[i] > 0 || token == e.end && e.endMass > 0) && e.ngram.probs[i] > 0 {
			b.add(e, i)
		}
	}
	e.tokens, e.model = b.tokens, append(e.model[:0], b.modelOf...)
	e.ngram.reset(b.ngramOf)
}

// buffers holds copies of some of an estimate's entries.
type buffers struct {
	tokens           []int32
	ngramOf, modelOf []float32
}

func (b *buffers) reset() *buffers {
	b.tokens, b.ngramOf, b.modelOf = b.tokens[:0], b.ngramOf[:0], b.modelOf[:0]
	return b
}

func (b *buffers) add(e *estimate, i int) {
	b.tokens = append(b.tokens, e.tokens[i])
	b.ngramOf = append(b.ngramOf, e.ngram.probs[i])
	b.modelOf = append(b.modelOf, e.model[i])
}
