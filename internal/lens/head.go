package lens

import (
	"math"

	"completer/internal/kernel"
	"completer/internal/model/cpu"
)

// head is the model's final norm and output layer in float32, with the norm's gain and shift folded into the weights
// and biases. The engine's own is faster for a whole row of logits; this one gives single logits, and gradients.
type head struct {
	layers, heads, width int
	// outputs is the width of the engine's rows of logits. Only the first vocabulary entries are tokens.
	outputs, vocabulary int
	epsilon             float32
	centred             bool
	weights, bias       []float32
}

func newHead(h cpu.Head, vocabulary int) *head {
	outputs := len(h.Weights) / h.Width
	folded := &head{
		layers: h.Layers, heads: h.Heads, width: h.Width, outputs: outputs, vocabulary: min(vocabulary, outputs),
		epsilon: h.Epsilon, centred: h.Centred, weights: h.Weights, bias: make([]float32, outputs),
	}
	copy(folded.bias, h.Bias)
	for token := range outputs {
		weights := row(h.Weights, token, h.Width)
		if h.Shift != nil {
			folded.bias[token] += kernel.Dot(weights, h.Shift)
		}
		for i, gain := range h.Gain {
			weights[i] *= gain
		}
	}
	return folded
}

// normalize norms a hidden state in place, and returns the factor by which it was scaled.
func (h *head) normalize(x []float32) float32 {
	if h.centred {
		centre(x)
	}
	scale := float32(1 / math.Sqrt(float64(kernel.Dot(x, x)/float32(len(x))+h.epsilon)))
	kernel.Scale(x, scale)
	return scale
}

// backward turns a gradient with respect to normalize's result into one with respect to its argument, in place.
func (h *head) backward(gradient, normed []float32, scale float32) {
	kernel.Axpy(gradient, -kernel.Dot(gradient, normed)/float32(len(normed)), normed)
	if h.centred {
		centre(gradient)
	}
	kernel.Scale(gradient, scale)
}

func (h *head) logit(normed []float32, token int32) float32 {
	return kernel.Dot(normed, row(h.weights, int(token), h.width)) + h.bias[token]
}

func centre(x []float32) {
	mean := kernel.Sum(x) / float32(len(x))
	for i := range x {
		x[i] -= mean
	}
}

// row returns one row of a row-major matrix.
func row(matrix []float32, i, width int) []float32 { return matrix[i*width : (i+1)*width] }

// transpose writes the transpose of src, which has the given width, to dst, and returns the part that it wrote.
func transpose(dst, src []float32, width int) []float32 {
	const tile = 16 // A cache line of floats.
	height := len(src) / width
	for top := 0; top < height; top += tile {
		for j := range width {
			for i := top; i < min(top+tile, height); i++ {
				dst[j*height+i] = src[i*width+j]
			}
		}
	}
	return dst[:len(src)]
}

// affine sets each row of dst to the same row of x times weights, plus bias, and returns the part that it wrote.
func affine(dst, x, weights, bias []float32) []float32 {
	n := len(bias)
	k := len(weights) / n
	m := len(x) / k
	for i := range m {
		copy(row(dst, i, n), bias)
	}
	kernel.MatMul(dst[:m*n], x, weights, m, k, n)
	return dst[:m*n]
}
