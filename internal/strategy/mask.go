package strategy

import "completer/internal/kernel"

// mask is a Mask and its k, p or c.
type mask struct {
	kind      Mask
	parameter float64
}

func (m mask) modelRetrieves() bool {
	return m.kind == ModelTopK || m.kind == ModelTopP || m.kind == ModelTies
}

// retrieve returns the start of a ranking that the mask takes.
func (m mask) retrieve(r *ranking) run {
	switch m.kind {
	case NgramTopK, ModelTopK:
		return r.take(func(taken, next run) bool { return taken.size+next.size <= int(m.parameter) })
	case NgramTopP, ModelTopP:
		const rounding = 1e-6 // nine in ten is 0.9, though not as a float32
		enough := (m.parameter - rounding) * float64(kernel.Sum(r.probs))
		return r.take(func(taken, next run) bool {
			return m.parameter == 1 || taken.mass+next.mass-next.low() < enough
		})
	}
	return r.take(func(taken, next run) bool {
		return next.high() > m.parameter*taken.low() && (next.size == 1 || next.low() > m.parameter*next.high())
	})
}

// selection is what a mask leaves of both distributions.
type selection struct {
	model *ranking
	// tokens are the n-gram's that are left, rising and without End. The other two hold their probabilities.
	tokens           []int32
	ngramOf, modelOf []float32
	// endShare is End's probability if it is left. The masses are the sums of what is left of each side.
	endShare, ngramMass, modelMass float64
	// rest says which tokens the model keeps besides those.
	rest rest
	// retrieved is the number of tokens that the mask took, End included. It is zero without a mask.
	retrieved int

	// contenders are the tokens that could be the most likely under some weight, once asked for.
	contenders []int32
	buffers    buffers
}

// buffers holds copies of some of an estimate's entries.
type buffers struct {
	tokens           []int32
	ngramOf, modelOf []float32
}

// rest is a set of tokens: all of them, those that end the unit, the start of the model's ranking, or none.
type rest struct {
	all    bool
	enders []float32
	top    run
}

func (r *rest) holds(token int32, p float32) bool {
	return r.all || int(token) < len(r.enders) && r.enders[token] > 0 || r.top.holds(token, p)
}

type selectionKey struct {
	source
	mask
}

func (p *Probe) selection(source source, m mask, e *estimate) *selection {
	s, known := p.selections.get(selectionKey{source, m})
	if known {
		return s
	}
	*s = selection{model: &p.model, contenders: s.contenders[:0], buffers: s.buffers}
	switch {
	case m.kind == NoMask:
		s.keepAll(e)
	case m.modelRetrieves():
		s.keepModels(e, m.retrieve(&p.model))
	default:
		s.keepNgrams(e, m.retrieve(&e.ngram))
	}
	s.ngramMass = float64(kernel.Sum(s.ngramOf)) + s.endShare
	return s
}

func (s *selection) keepAll(e *estimate) {
	n, end := e.split()
	s.tokens, s.ngramOf, s.modelOf = e.tokens[:n], e.ngram.probs[:n], e.model[:n]
	s.endShare, s.modelMass, s.rest.all = float64(end), 1, true
}

// keepNgrams leaves the tokens that the n-gram retrieved. With End among them, the model may also end the unit.
func (s *selection) keepNgrams(e *estimate, top run) {
	n, end := e.split()
	s.keep(e, n, top, e.ngram.probs, nil)
	if s.retrieved = top.size; end > 0 && top.holds(int32(n), end) {
		s.endShare, s.rest.enders, s.modelMass = float64(end), e.enders, e.endMass
	}
	if s.rest.enders == nil {
		s.modelMass = float64(kernel.Sum(s.modelOf))
		return
	}
	for i, token := range s.tokens {
		s.modelMass += float64(s.modelOf[i] * (1 - s.rest.enders[token]))
	}
}

// keepModels leaves the tokens that the model retrieved, and End if one of them ends the unit.
func (s *selection) keepModels(e *estimate, top run) {
	n, end := e.split()
	s.keep(e, n, top, e.model, e.tokens)
	s.retrieved, s.rest.top, s.modelMass = top.size, top, top.mass
	if end > 0 && top.holds(s.model.best(&rest{enders: e.enders})) {
		s.endShare = float64(end)
	}
}

// keep copies those of the estimate's first n tokens that top holds. They were ranked by probs, under the given
// indices or else their own.
func (s *selection) keep(e *estimate, n int, top run, probs []float32, indices []int32) {
	b, kept := &s.buffers, 0
	places := resize(b.tokens, n)
	for i, p := range probs[:n] {
		index := int32(i)
		if places[kept] = index; indices != nil {
			index = indices[i]
		}
		if top.holds(index, p) { // with so little in it, this needs no branch, which would often be mispredicted
			kept++
		}
	}
	b.tokens, b.ngramOf, b.modelOf = places[:kept], resize(b.ngramOf, kept), resize(b.modelOf, kept)
	for at, i := range b.tokens {
		b.tokens[at], b.ngramOf[at], b.modelOf[at] = e.tokens[i], e.ngram.probs[i], e.model[i]
	}
	s.tokens, s.ngramOf, s.modelOf = b.tokens, b.ngramOf, b.modelOf
}

// best returns the most likely token of a set, and its probability, which is zero if the set has none.
func (r *ranking) best(set *rest) (token int32, p float32) {
	for _, token := range r.first() {
		if set.holds(token, r.probs[token]) {
			return token, r.probs[token]
		}
	}
	for i, ends := range set.enders { // every other set that is not empty has the first token
		if ends*r.probs[i] > p {
			token, p = int32(i), r.probs[i]
		}
	}
	return token, p
}
