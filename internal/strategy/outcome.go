package strategy

import (
	"slices"

	"completer/internal/kernel"
)

// activation is an Activation and its threshold.
type activation struct {
	kind      Activation
	threshold float64
}

// allows applies the rule. Those on the model's probabilities spare the query.
func (a activation) allows(p *Probe, q query) bool {
	switch a.kind {
	case TopProbability:
		top, _ := p.model.lead()
		return top < a.threshold
	case TopMargin:
		_, margin := p.model.lead()
		return margin < a.threshold
	case ContextCount:
		return float64(p.lookup(q).count) > a.threshold
	}
	return true
}

// blend is a Blend and its weight or gamma.
type blend struct {
	kind      Blend
	parameter float64
}

// weight returns the n-gram's weight, for a context that occurs count times.
func (b blend) weight(m mask, count int) float64 {
	switch {
	case b.kind == Fixed:
		return b.parameter
	case b.kind == Dynamic && count > 0:
		return float64(count) / (b.parameter + float64(count))
	case b.kind == NoBlend && m.modelRetrieves():
		return 1
	}
	return 0
}

// Outcome is the distribution that a rule gives at one step, not yet written out.
type Outcome struct {
	// Active is false if the rule leaves the model's distribution as it is.
	Active bool

	model *ranking
	kept  *selection
	// A token that is kept gets its two probabilities, times these.
	modelScale, ngramScale float64
}

// mix renormalises what is left of each side, and weighs them. End's share of the n-gram goes to the model.
func (s *selection) mix(weight float64) Outcome {
	return Outcome{
		Active: true, model: s.model, kept: s,
		modelScale: (1 - weight + weight*s.endShare/s.ngramMass) / s.modelMass,
		ngramScale: weight / s.ngramMass,
	}
}

// Prob returns a token's probability.
func (o Outcome) Prob(token int32) float32 {
	p := o.model.probs[token]
	if !o.Active {
		return p
	}
	if i, ok := slices.BinarySearch(o.kept.tokens, token); ok {
		return mixed(o.modelScale, o.kept.modelOf[i], o.ngramScale, o.kept.ngramOf[i])
	}
	if o.kept.rest.holds(token, p) {
		return float32(o.modelScale * float64(p))
	}
	return 0
}

func mixed(modelScale float64, model float32, ngramScale float64, ngram float32) float32 {
	return float32(modelScale*float64(model) + ngramScale*float64(ngram))
}

// Retrieved returns how many tokens the mask took, with End as one. It is zero if no mask applied.
func (o Outcome) Retrieved() int {
	if !o.Active {
		return 0
	}
	return o.kept.retrieved
}

// Retrieves says whether a mask applied, and let the token through.
func (o Outcome) Retrieves(token int32) bool {
	if o.Retrieved() == 0 {
		return false
	}
	_, ok := slices.BinarySearch(o.kept.tokens, token)
	p := o.model.probs[token]
	return ok || p > 0 && o.kept.rest.holds(token, p)
}

// Best returns the most likely token, and the lowest among equals.
func (o Outcome) Best() int32 {
	if !o.Active {
		return o.model.first()[0]
	}
	best, top := int32(0), float32(-1)
	for _, token := range o.kept.findContenders() {
		if p := o.Prob(token); p > top || p == top && token < best {
			best, top = token, p
		}
	}
	return best
}

// findContenders lists the tokens that some weight could make the most likely. Outside the n-gram's tokens, that is
// only the model's best. Among them, a token cannot win if either side's favourite beats it on both sides.
func (s *selection) findContenders() []int32 {
	if len(s.contenders) > 0 {
		return s.contenders
	}
	if token, p := s.model.best(&s.rest); p > 0 {
		s.contenders = append(s.contenders, token)
	}
	if len(s.tokens) == 0 {
		return s.contenders
	}
	leastNgram, leastModel := s.ngramOf[kernel.Argmax(s.modelOf)], s.modelOf[kernel.Argmax(s.ngramOf)]
	for i, token := range s.tokens {
		if s.ngramOf[i] >= leastNgram && s.modelOf[i] >= leastModel {
			s.contenders = append(s.contenders, token)
		}
	}
	return s.contenders
}

// write replaces the model's distribution with the outcome.
func (o Outcome) write() {
	if !o.Active {
		return
	}
	o.writeRest()
	probs, modelOf, ngramOf := o.model.probs, o.kept.modelOf, o.kept.ngramOf
	for i, token := range o.kept.tokens {
		probs[token] = mixed(o.modelScale, modelOf[i], o.ngramScale, ngramOf[i])
	}
}

func (o Outcome) writeRest() {
	probs, rest := o.model.probs, &o.kept.rest
	switch {
	case rest.enders != nil:
		kernel.Mul(probs[:len(rest.enders)], rest.enders)
		clear(probs[len(rest.enders):])
	case rest.top.size > 0:
		o.model.clearAfter(rest.top.size)
	case !rest.all:
		clear(probs)
		return
	}
	// What the mask left may be so unlikely that one factor would overflow a float32.
	const largest = 1e30
	if scale := o.modelScale; scale > largest {
		kernel.Scale(probs, largest)
		kernel.Scale(probs, float32(scale/largest))
	} else {
		kernel.Scale(probs, float32(scale))
	}
}
