package completion

import (
	"math"
	"math/rand/v2"

	"completer/internal/kernel"
)

// sampler picks each token, after the hook has steered the distribution.
type sampler struct {
	temperature, topP float64
	random            *rand.Rand
	weights           []float32
	nucleus           []int32
}

func newSampler(temperature, topP float64, seed uint64) *sampler {
	return &sampler{temperature: temperature, topP: topP, random: rand.New(rand.NewPCG(seed, 0))}
}

// pick returns the most likely token at temperature zero, and otherwise a random one. It leaves probs as it is.
func (s *sampler) pick(probs []float32) int32 {
	best := kernel.Argmax(probs)
	if s.temperature == 0 {
		return int32(best)
	}
	s.weights = s.weights[:0]
	for _, p := range probs {
		s.weights = append(s.weights, float32(math.Log(float64(p/probs[best]))/s.temperature))
	}
	kernel.Softmax(s.weights, s.weights)
	if s.topP > 0 && s.topP < 1 {
		s.keepNucleus()
	}
	left := s.random.Float64() * float64(kernel.Sum(s.weights))
	for token, weight := range s.weights {
		if left -= float64(weight); left < 0 {
			return int32(token)
		}
	}
	return int32(best)
}

// keepNucleus zeroes all but the fewest weights that add up to topP.
func (s *sampler) keepNucleus() {
	for k := 64; k < 8*len(s.weights); k *= 8 {
		s.nucleus = kernel.TopK(s.nucleus, s.weights, min(k, len(s.weights)))
		mass := 0.0
		for _, token := range s.nucleus {
			if mass += float64(s.weights[token]); mass >= s.topP {
				s.dropBelow(s.weights[token])
				return
			}
		}
	}
}

func (s *sampler) dropBelow(least float32) {
	for token, weight := range s.weights {
		if weight < least {
			s.weights[token] = 0
		}
	}
}
