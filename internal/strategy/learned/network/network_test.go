package network

import (
	"math"
	"math/rand/v2"
	"testing"
)

func normal(random *rand.Rand, n int, scale float64) []float32 {
	values := make([]float32, n)
	for i := range values {
		values[i] = float32(scale * random.NormFloat64())
	}
	return values
}

// input has four candidates, of which the last has no place.
func input(random *rand.Rand) *Input {
	return &Input{
		Places: normal(random, 6*PlaceFeatures, 1), Votes: []uint8{0, 1, 1, 2, 2, 2},
		Candidates: normal(random, 4*CandidateFeatures, 1), Prior: []float32{-3, -1, -2, -0.8},
	}
}

func TestBackwardMatchesFiniteDifferences(t *testing.T) {
	const step = 1e-3
	random := rand.New(rand.NewPCG(1, 2))
	w, in := Weights(normal(random, Size(), 0.15)), input(random)
	var pass Pass
	loss := func(want int) float64 { return -math.Log(float64(pass.Forward(w, in)[want])) }
	for want := range in.Prior {
		var g Gradient
		g.Reset(w)
		pass.Forward(w, in)
		pass.Backward(&g, in, want)
		for layer := range layerCount {
			var errors, norm float64
			for range 60 {
				i := offset(layer) + random.IntN(offset(layer+1)-offset(layer))
				w[i] += step
				above := loss(want)
				w[i] -= 2 * step
				slope := (above - loss(want)) / (2 * step)
				w[i] += step
				errors, norm = errors+math.Abs(slope-float64(g.Sum[i])), norm+math.Abs(slope)
			}
			if errors > 0.05*norm || norm == 0 {
				t.Errorf("candidate %d, layer %d: errors sum to %g, and slopes to %g", want, layer, errors, norm)
			}
		}
	}
}

func TestRandomWeightsKeepTheModel(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	in := input(random)
	probs := new(Pass).Forward(Random(random), in)
	for i, prior := range in.Prior {
		if got, want := float64(probs[i]/probs[0]), math.Exp(float64(prior-in.Prior[0])); math.Abs(got/want-1) > 1e-3 {
			t.Errorf("candidate %d is %g times as likely as the first, want %g", i, got, want)
		}
	}
}
