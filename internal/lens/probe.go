package lens

import (
	"context"
	"fmt"
	"slices"

	"completer/internal/kernel"
)

// depth is the first layer, counted from 1, whose top token is the true one.
type depth int16

const (
	never      depth = 0
	unmeasured depth = -1
)

const (
	// nullShare is the attention to the first token from which a head counts as null.
	nullShare = 0.5
	// chunk is how many rows of logits are held at once.
	chunk = 128
	// rivalsKept is how many of a row's top tokens become rivals.
	rivalsKept = 8
)

// probe reads the inside of the model, one window at a time.
type probe struct {
	tap  Tap
	head *head
	// translators has one entry for each layer but the last, or none for the logit lens.
	translators []translator

	// hidden and toFirst hold the last trace, by layer.
	hidden, toFirst [][]float32
	logits          [][]float32
}

func newProbe(tap Tap, vocabulary int) *probe {
	h := newHead(tap.Head(), vocabulary)
	p := &probe{tap: tap, head: h, hidden: make([][]float32, h.layers), toFirst: make([][]float32, h.layers)}
	for range chunk {
		p.logits = append(p.logits, make([]float32, h.outputs))
	}
	return p
}

// trace runs tokens, and keeps the last n positions.
func (p *probe) trace(ctx context.Context, tokens []int32, n int) error {
	skip := len(tokens) - n
	err := p.tap.Trace(ctx, tokens, func(layer int, hidden, toFirst []float32) {
		p.hidden[layer] = append(p.hidden[layer][:0], hidden[skip*p.head.width:]...)
		p.toFirst[layer] = append(p.toFirst[layer][:0], toFirst[skip*p.head.heads:]...)
	})
	if err != nil {
		return fmt.Errorf("running the model: %w", err)
	}
	return nil
}

// unembed visits the logits of each hidden state, over the whole vocabulary. visit may change them.
func (p *probe) unembed(hidden []float32, visit func(i int, logits []float32)) {
	done := 0
	for part := range slices.Chunk(hidden, chunk*p.head.width) {
		rows := p.logits[:len(part)/p.head.width]
		p.tap.Unembed(part, rows)
		for _, logits := range rows {
			visit(done, logits[:p.head.vocabulary])
			done++
		}
	}
}

// gather returns a copy of a layer's hidden states at some positions.
func (p *probe) gather(layer int, positions []int) []float32 {
	hidden := make([]float32, 0, len(positions)*p.head.width)
	for _, i := range positions {
		hidden = append(hidden, row(p.hidden[layer], i, p.head.width)...)
	}
	return hidden
}

// translate returns a layer's hidden states as the lens sees them.
func (p *probe) translate(layer int, hidden []float32) []float32 {
	if layer >= len(p.translators) || len(hidden) == 0 {
		return hidden
	}
	t := p.translators[layer]
	return affine(make([]float32, len(hidden)), hidden, t.Weights, t.Bias)
}

// depths returns the depth of each true token in the last trace, and whether the last layer has it on top.
//
// The output layer is far larger than a translator, so running it at every layer and position would be nearly all
// the work. But to show that the true token is not on top takes only one token with a higher logit. Each position
// keeps such rivals, the top tokens of the rows computed for it so far, and a row is computed only when the true token
// beats them all. That is a few rows a position however deep the model is, and the answer is the same.
func (p *probe) depths(truth []int32) (depths []depth, right []bool) {
	depths, right = make([]depth, len(truth)), make([]bool, len(truth))
	rivals := make([][]int32, len(truth))
	pending := make([]int, len(truth))
	for i := range pending {
		pending[i] = i
	}
	last := p.head.layers - 1
	for _, i := range p.onTop(p.hidden[last], pending, truth, rivals) {
		depths[i], right[i] = depth(last+1), true
	}
	for layer := range last {
		for _, i := range p.onTop(p.translate(layer, p.gather(layer, pending)), pending, truth, rivals) {
			depths[i] = depth(layer + 1)
		}
		pending = slices.DeleteFunc(pending, func(i int) bool { return depths[i] == depth(layer+1) })
	}
	return depths, right
}

// onTop returns those of the positions, whose states are the rows of hidden, where the true token is the top one.
// It adds to their rivals.
func (p *probe) onTop(hidden []float32, positions []int, truth []int32, rivals [][]int32) (top []int) {
	width := p.head.width
	normed := make([]float32, width)
	beaten := func(state []float32, i int) bool {
		copy(normed, state)
		p.head.normalize(normed)
		return p.beaten(normed, truth[i], rivals[i])
	}
	var open []int
	var states []float32
	for r, i := range positions {
		if state := row(hidden, r, width); !beaten(state, i) {
			open, states = append(open, i), append(states, state...)
		}
	}
	var best []int32
	p.unembed(states, func(r int, logits []float32) {
		i := open[r]
		best = kernel.TopK(best, logits, rivalsKept)
		// The engine rounds to 8 bits, so float32 has the last word among its best tokens.
		if rivals[i] = slices.Insert(rivals[i], 0, best...); !beaten(row(states, r, width), i) {
			top = append(top, i)
		}
	})
	return top
}

// beaten reports whether a rival has a higher logit than the true token. That rival moves to the front, since it is
// likely to win at the next layer too.
func (p *probe) beaten(normed []float32, truth int32, rivals []int32) bool {
	logit := p.head.logit(normed, truth)
	for i, rival := range rivals {
		if p.head.logit(normed, rival) > logit {
			rivals[0], rivals[i] = rival, rivals[0]
			return true
		}
	}
	return false
}

// nullHeads counts a layer's null heads at a position of the last trace.
func (p *probe) nullHeads(layer, position int) (n int) {
	for _, share := range row(p.toFirst[layer], position, p.head.heads) {
		if share >= nullShare {
			n++
		}
	}
	return n
}
