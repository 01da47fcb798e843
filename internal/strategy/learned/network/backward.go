package network

import (
	"math"

	"completer/internal/kernel"
)

// Gradient sums the derivatives of the loss at one set of weights.
type Gradient struct {
	// Sum has the layout of the weights.
	Sum        Weights
	transposed [layerCount][]float32
}

// Reset zeroes the sum. It must be called whenever the weights have changed.
func (g *Gradient) Reset(w Weights) {
	g.Sum = zeroed(g.Sum, len(w))
	for layer, shape := range shapes {
		matrix, _ := w.layer(layer)
		g.transposed[layer] = transpose(g.transposed[layer], matrix, shape.out)
	}
}

// scratch holds the derivatives of the loss by each layer's input, and by the outputs of the two halves.
type scratch struct {
	inputs              [layerCount][]float32
	scores, sums, votes []float32
	transposed          []float32
}

// Backward adds to g the gradient of the loss of the last Forward: the negative log-probability of candidate want.
func (p *Pass) Backward(g *Gradient, in *Input, want int) {
	s := &p.backward
	s.scores = append(s.scores[:0], p.probs...)
	s.scores[want]--
	d := p.throughHidden(g, output, s.scores)
	d = p.throughHidden(g, secondHidden, d)
	p.accumulate(g, firstHidden, p.joined, d)
	if len(in.Votes) == 0 {
		return
	}
	p.unjoin(p.propagate(g, firstHidden, d))
	p.accumulate(g, placeHidden, in.Places, p.throughHidden(g, placeOutput, p.unweigh(in)))
}

// unjoin turns the derivatives by the joined rows into those by the candidates' sums.
func (p *Pass) unjoin(d []float32) {
	sums := zeroed(p.backward.sums, len(p.sums))
	for head, total := range p.totals {
		var byTotal float32
		for i := head; i < len(sums); i += heads {
			row := d[i/heads*joined+CandidateFeatures+head:]
			sums[i] = logScale*row[0]/(1+p.sums[i]) + row[heads]/(1+total)
			byTotal += (logScale*row[2*heads] - row[heads]*p.sums[i]/(1+total)) / (1 + total)
		}
		for i := head; i < len(sums); i += heads {
			sums[i] += byTotal
		}
	}
	p.backward.sums = sums
}

// unweigh returns the derivatives by the places' log-weights.
func (p *Pass) unweigh(in *Input) []float32 {
	s := &p.backward
	s.votes = append(s.votes[:0], p.outputs[placeOutput]...)
	for place, candidate := range in.Votes {
		for head, d := range s.sums[int(candidate)*heads:][:heads] {
			s.votes[place*heads+head] *= d
		}
	}
	return s.votes
}

// throughHidden takes the derivatives by a layer's output back through it, and through the rectifier before it.
func (p *Pass) throughHidden(g *Gradient, layer int, d []float32) []float32 {
	x := p.outputs[layer-1]
	p.accumulate(g, layer, x, d)
	d = p.propagate(g, layer, d)
	for i, value := range x {
		active := uint32(-int32(math.Float32bits(value)) >> 31)
		d[i] = math.Float32frombits(math.Float32bits(d[i]) & active)
	}
	return d
}

// accumulate adds the derivatives by a layer's weights, given its input x and the derivatives d by its output.
func (p *Pass) accumulate(g *Gradient, layer int, x, d []float32) {
	shape := shapes[layer]
	matrix, bias := g.Sum.layer(layer)
	p.backward.transposed = transpose(p.backward.transposed, x, shape.in)
	kernel.MatMul(matrix, p.backward.transposed, d, shape.in, len(d)/shape.out, shape.out)
	for ; len(d) > 0; d = d[shape.out:] {
		kernel.Axpy(bias, 1, d[:shape.out])
	}
}

// propagate returns the derivatives by a layer's input.
func (p *Pass) propagate(g *Gradient, layer int, d []float32) []float32 {
	shape := shapes[layer]
	rows := len(d) / shape.out
	dx := zeroed(p.backward.inputs[layer], rows*shape.in)
	kernel.MatMul(dx, d, g.transposed[layer], rows, shape.out, shape.in)
	p.backward.inputs[layer] = dx
	return dx
}

func transpose(dst, x []float32, columns int) []float32 {
	dst = zeroed(dst, len(x))
	rows := len(x) / columns
	for row := range rows {
		for column, value := range x[row*columns:][:columns] {
			dst[column*rows+row] = value
		}
	}
	return dst
}
