// Package network is the mixer's neural network: its weights, and its forward and backward passes.
//
// The network has two halves. The first reads each place where the context occurs, and gives it a positive weight in
// each of several heads. A candidate token collects the weights of the places that it follows. The second half reads
// those sums with the candidate's own features, and adds a correction to the model's log-probability.
//
// A pass costs about 200,000 multiplications and allocates nothing once warm. Weights may be shared by any number
// of passes while nobody changes them. One goroutine uses a Pass at a time.
package network

import (
	"math"
	"math/rand/v2"

	"completer/internal/kernel"
)

// The widths of the network's inputs.
const (
	PlaceFeatures     = 48
	CandidateFeatures = 64
)

const (
	heads = 8
	// pooled is what a candidate gets from each head: its sum, its share, and the total of all candidates.
	pooled = 3 * heads
	joined = CandidateFeatures + pooled
	// maxVote bounds a place's log-weight, so that sums stay finite whatever the weights are.
	maxVote = 20
	// logScale brings a logarithm of a sum into the range of the other features.
	logScale = 0.25
)

// The dense layers, in the order of the forward pass.
const (
	placeHidden = iota
	placeOutput
	firstHidden
	secondHidden
	output
	layerCount
)

var shapes = [layerCount]struct{ in, out int }{
	{PlaceFeatures, 32}, {32, heads}, {joined, 64}, {64, 32}, {32, 1},
}

// Weights holds each layer's matrix and then its biases. A gradient has the same layout.
type Weights []float32

// Size returns the length of Weights.
func Size() int { return offset(layerCount) }

func offset(layer int) (n int) {
	for _, shape := range shapes[:layer] {
		n += (shape.in + 1) * shape.out
	}
	return n
}

func (w Weights) layer(layer int) (matrix, bias []float32) {
	shape, rest := shapes[layer], w[offset(layer):]
	return rest[:shape.in*shape.out], rest[shape.in*shape.out:][:shape.out]
}

// Random returns weights to start fitting from. Their output layer is zero, so they leave the model as it is.
func Random(random *rand.Rand) Weights {
	w := make(Weights, Size())
	for layer := range output {
		matrix, _ := w.layer(layer)
		for i := range matrix {
			matrix[i] = float32(random.NormFloat64() / math.Sqrt(float64(shapes[layer].in)))
		}
	}
	return w
}

// Input describes one step. Candidate 0 stands for all the tokens that are not candidates themselves.
type Input struct {
	// Places has PlaceFeatures values for each place, and Votes the candidate that follows it.
	Places []float32
	Votes  []uint8
	// Candidates has CandidateFeatures values for each candidate, and Prior its log-probability under the model.
	Candidates []float32
	Prior      []float32
}

// Pass holds the activations of the last input.
type Pass struct {
	outputs [layerCount][]float32
	joined  []float32 // [candidates][joined]
	sums    []float32 // [candidates][heads]
	totals  [heads]float32
	probs   []float32

	backward scratch
}

// Forward returns the candidates' probabilities, which are valid until the next pass.
func (p *Pass) Forward(w Weights, in *Input) []float32 {
	p.weigh(w, in)
	p.join(in)
	hidden := rectify(p.dense(w, firstHidden, p.joined))
	hidden = rectify(p.dense(w, secondHidden, hidden))
	p.probs = append(p.probs[:0], in.Prior...)
	kernel.Axpy(p.probs, 1, p.dense(w, output, hidden))
	kernel.Softmax(p.probs, p.probs)
	return p.probs
}

// weigh gives each place its weights, and sums them by candidate.
func (p *Pass) weigh(w Weights, in *Input) {
	votes := p.dense(w, placeOutput, rectify(p.dense(w, placeHidden, in.Places)))
	p.sums, p.totals = zeroed(p.sums, len(in.Prior)*heads), [heads]float32{}
	for place, candidate := range in.Votes {
		row, sums := votes[place*heads:][:heads], p.sums[int(candidate)*heads:][:heads]
		for head, vote := range row {
			row[head] = float32(math.Exp(float64(min(vote, maxVote))))
			sums[head] += row[head]
			p.totals[head] += row[head]
		}
	}
}

// join puts each candidate's features and pooled weights side by side.
func (p *Pass) join(in *Input) {
	var totals [heads]float32
	for head, total := range p.totals {
		totals[head] = logScale * log1p(total)
	}
	p.joined = zeroed(p.joined, len(in.Prior)*joined)
	for candidate := range in.Prior {
		row := p.joined[candidate*joined:][:joined]
		row = row[copy(row, in.Candidates[candidate*CandidateFeatures:][:CandidateFeatures]):]
		for head, sum := range p.sums[candidate*heads:][:heads] {
			if sum > 0 {
				row[head], row[heads+head] = logScale*log1p(sum), sum/(1+p.totals[head])
			}
		}
		copy(row[2*heads:], totals[:])
	}
}

func (p *Pass) dense(w Weights, layer int, x []float32) []float32 {
	matrix, bias := w.layer(layer)
	shape := shapes[layer]
	rows, y := len(x)/shape.in, p.outputs[layer][:0]
	for range rows {
		y = append(y, bias...)
	}
	if rows > 0 {
		kernel.MatMul(y, x, matrix, rows, shape.in, shape.out)
	}
	p.outputs[layer] = y
	return y
}

// rectify zeroes the negative values. It works on the bits because a branch here is mispredicted half the time.
func rectify(x []float32) []float32 {
	for i, value := range x {
		bits := math.Float32bits(value)
		x[i] = math.Float32frombits(bits &^ uint32(int32(bits)>>31))
	}
	return x
}

func log1p(x float32) float32 { return float32(math.Log(1 + float64(x))) }

func zeroed(x []float32, n int) []float32 { return append(x[:0], make([]float32, n)...) }
