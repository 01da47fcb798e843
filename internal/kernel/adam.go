package kernel

import "math"

// Adam is the state of that optimiser for one vector of weights.
type Adam struct {
	// Epsilon is the size of gradient under which steps shrink.
	Epsilon      float32
	mean, square []float32
	steps        float64
}

// Direction replaces the next gradient with what to take from the weights at a learning rate of 1.
func (a *Adam) Direction(gradient []float32) {
	const meanDecay, squareDecay = 0.9, 0.99
	if a.steps++; a.steps == 1 {
		a.mean, a.square = make([]float32, len(gradient)), make([]float32, len(gradient))
	}
	unbias := float32(math.Sqrt(1-math.Pow(squareDecay, a.steps)) / (1 - math.Pow(meanDecay, a.steps)))
	for i, g := range gradient {
		g += a.Epsilon / 1e6 // keeps a dead unit's averages from becoming denormal numbers, which are slow
		a.mean[i] += (1 - meanDecay) * (g - a.mean[i])
		a.square[i] += (1 - squareDecay) * (g*g - a.square[i])
		gradient[i] = unbias * a.mean[i] / (float32(math.Sqrt(float64(a.square[i]))) + a.Epsilon)
	}
}
