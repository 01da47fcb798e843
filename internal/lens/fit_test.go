package lens

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"completer/internal/kernel"
)

func normal(random *rand.Rand, n int, deviation float64) []float32 {
	x := make([]float32, n)
	for i := range x {
		x[i] = float32(deviation * random.NormFloat64())
	}
	return x
}

func TestGradientMatchesFiniteDifferences(t *testing.T) {
	const width, size = 8, 24
	for _, centred := range []bool{false, true} {
		random := rand.New(rand.NewPCG(4, 4))
		h := &head{width: width, vocabulary: size, epsilon: 1e-5, centred: centred}
		list := &shortlist{rows: normal(random, size*width, 0.5), bias: normal(random, size, 1), targets: make([]float32, batchSize*size)}
		list.columns = transpose(make([]float32, size*width), list.rows, width)
		list.distributions(list.targets, normal(random, batchSize*width, 1))
		inputs := normal(random, batchSize*width, 1)
		current := translator{Weights: normal(random, width*width, 0.5), Bias: normal(random, width, 0.5)}
		loss := func() (sum float64) {
			states := affine(make([]float32, len(inputs)), inputs, current.Weights, current.Bias)
			for state := range slices.Chunk(states, width) {
				h.normalize(state)
			}
			logits := affine(make([]float32, batchSize*size), states, list.columns, list.bias)
			for i := range batchSize {
				sum += crossEntropy(row(list.targets, i, size), row(logits, i, size))
			}
			return sum
		}
		space := newWorkspace(h)
		space.differentiate(inputs, current, list)
		check := func(values, gradient []float32) {
			const step = 0.01
			for i, value := range values {
				values[i] = value + step
				above := loss()
				values[i] = value - step
				want := (above - loss()) / (2 * step)
				values[i] = value
				if math.Abs(float64(gradient[i])-want) > 0.02+0.002*math.Abs(want) {
					t.Errorf("centred %v: gradient %d is %g, want %g", centred, i, gradient[i], want)
				}
			}
		}
		check(current.Weights, space.gradient.Weights)
		check(current.Bias, space.gradient.Bias)
	}
}

// The ridge must pull towards the identity, also in the directions that the states never explore.
func TestLearnerStaysAtTheIdentityWhenThatIsRight(t *testing.T) {
	const width = 16
	states := normal(rand.New(rand.NewPCG(5, 5)), batchSize*width, 1)
	for state := range slices.Chunk(states, width) {
		state[0], state[1], state[2] = 100*state[0]+50, 3, state[3]
	}
	l, err := newLearner(slices.Clone(states), states, width)
	if err != nil {
		t.Fatal(err)
	}
	got := l.translator()
	for i := range width {
		got.Weights[i*width+i]--
	}
	if rest := slices.Concat(got.Weights, got.Bias); !(kernel.Dot(rest, rest) < 1e-5) {
		t.Errorf("the translator is off the identity by %v", rest)
	}
}

func TestLearnerRecoversAnAffineMap(t *testing.T) {
	const width = 16
	random := rand.New(rand.NewPCG(6, 6))
	want := translator{Weights: normal(random, width*width, 1), Bias: normal(random, width, 1)}
	states := normal(random, 8*batchSize*width, 2)
	l, err := newLearner(slices.Clone(states), affine(make([]float32, len(states)), states, want.Weights, want.Bias), width)
	if err != nil {
		t.Fatal(err)
	}
	got := l.translator()
	if e := relativeError(slices.Concat(got.Weights, got.Bias), slices.Concat(want.Weights, want.Bias)); !(e < 0.01) {
		t.Errorf("the map is off by %g", e)
	}
}

func TestPrioritySampleIsUnbiased(t *testing.T) {
	const draws = 5000
	importance := []float32{100, 5, 3, 2, 2, 1, 1, 1}
	random := rand.New(rand.NewPCG(7, 7))
	means := make([]float64, len(importance))
	for range draws {
		indices, weights := prioritySample(importance, 4, random)
		for i, index := range indices {
			means[index] += weights[i] / draws
		}
	}
	for i, mean := range means {
		if math.Abs(mean-1) > 0.1 {
			t.Errorf("entry %d has a mean weight of %.3f, want 1", i, mean)
		}
	}
}

// relativeError returns the length of got-want over that of want.
func relativeError(got, want []float32) float64 {
	difference := slices.Clone(got)
	kernel.Axpy(difference, -1, want)
	return math.Sqrt(float64(kernel.Dot(difference, difference) / kernel.Dot(want, want)))
}
