package lens

import (
	"context"
	"math"

	"completer/internal/kernel"
)

// divergence measures how far each lens is from the final distribution. It holds states from many windows, so that
// the output layer runs on full batches.
type divergence struct {
	// One position in every so many is kept, and next is the first of them in the coming trace.
	every, next int
	// hidden is by layer.
	hidden [][]float32
}

// keep adds its share of the last trace's n positions.
func (d *divergence) keep(p *probe, n int) {
	var positions []int
	for ; d.next < n; d.next += d.every {
		positions = append(positions, d.next)
	}
	d.next -= n
	if d.hidden == nil {
		d.hidden = make([][]float32, p.head.layers)
	}
	for layer := range d.hidden {
		d.hidden[layer] = append(d.hidden[layer], p.gather(layer, positions)...)
	}
}

// measure returns the mean KL divergence from the final distribution to each lens's, over the whole vocabulary.
func (d *divergence) measure(ctx context.Context, p *probe, advance func(int)) (Divergence, error) {
	width, last := p.head.width, p.head.layers-1
	result := Divergence{Tokens: len(d.hidden[last]) / width, Logit: make([]float64, last+1)}
	if p.translators != nil {
		result.Tuned = make([]float64, last+1)
	}
	final, entropies := make([][]float32, result.Tokens), make([]float64, result.Tokens)
	p.unembed(d.hidden[last], func(i int, logits []float32) {
		final[i] = make([]float32, len(logits))
		kernel.Softmax(final[i], logits)
		entropies[i] = crossEntropy(final[i], logits)
	})
	mean := func(hidden []float32) (sum float64) {
		p.unembed(hidden, func(i int, logits []float32) { sum += crossEntropy(final[i], logits) - entropies[i] })
		return sum / float64(result.Tokens)
	}
	for layer := range last {
		if err := ctx.Err(); err != nil {
			return Divergence{}, err
		}
		result.Logit[layer] = mean(d.hidden[layer])
		if p.translators != nil {
			result.Tuned[layer] = mean(p.translate(layer, d.hidden[layer]))
		}
		advance(1)
	}
	return result, nil
}

// crossEntropy returns the mean of -log softmax(logits) under probs. It overwrites logits.
func crossEntropy(probs, logits []float32) float64 {
	top := kernel.Argmax(logits)
	gap := float64(logits[top]) - float64(kernel.Dot(probs, logits))
	kernel.Softmax(logits, logits)
	return gap - math.Log(float64(logits[top]))
}
