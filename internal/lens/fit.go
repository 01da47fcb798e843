package lens

// Fitting the tuned lens (Belrose et al., 2023).
//
// Each layer has an affine translator into the last layer's space. It starts as the identity, and is fitted to lower
// the KL divergence from the model's final distribution to the one that the translated state gives. Plain gradient
// descent on that takes a GPU. Three things bring it down to seconds on a CPU:
//
//   - The states are whitened. A few of their dimensions are a hundred times the size of the others, and no one step
//     size would suit them all.
//   - The first step is ridge regression onto the last layer's state. It minimises a quadratic stand-in for the
//     divergence, whatever its curvature, and the ridge pulls towards the identity.
//   - Adam then follows the divergence itself, estimated on a weighted sample of the vocabulary (see shortlist).

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"golang.org/x/sync/errgroup"
	"gonum.org/v1/gonum/mat"

	"completer/internal/kernel"
)

// The settings were chosen by the held-out divergence that `completer lens` reports, on projects that the
// documentation does not report on. More text lowers it further than more epochs do.
const (
	epochs       = 2
	learningRate = 5e-4
	// ridge weighs the identity as this many tokens for each dimension.
	ridge = 0.3
)

const (
	batchSize = 256
	// biasRate lets the bias move faster than one weight, since a whole column of weights moves together.
	biasRate = 10
)

// translator maps a hidden state, as a row, to state*Weights + Bias.
type translator struct{ Weights, Bias []float32 }

// fit returns a translator for each layer but the last. states holds each layer's hidden states for a whole number of
// batches in random order, and is overwritten. It advances by fitSteps in all.
func fit(ctx context.Context, p *probe, states [][]float32, threads int, advance func(int)) ([]translator, error) {
	last := len(states) - 1
	learners := make([]*learner, last)
	err := eachLayer(ctx, last, threads, func(layer, _ int) (err error) {
		learners[layer], err = newLearner(states[layer], states[last], p.head.width)
		advance(1)
		return err
	})
	if err != nil {
		return nil, err
	}
	teacher := newTeacher(p, states[last])
	if err := descend(ctx, teacher, learners, threads, advance); err != nil {
		return nil, err
	}
	translators := make([]translator, last)
	for layer, l := range learners {
		translators[layer] = l.translator()
	}
	return translators, nil
}

func fitSteps(layers, tokens int) int { return (layers - 1) * (1 + epochs*tokens/batchSize) }

// descend runs Adam. All layers take each step together, so that they share its shortlist.
func descend(ctx context.Context, t *teacher, learners []*learner, threads int, advance func(int)) error {
	random := rand.New(rand.NewPCG(1, 2))
	spaces := make([]*workspace, threads)
	for i := range spaces {
		spaces[i] = newWorkspace(t.head)
	}
	taken, total := 0, epochs*len(t.means)
	for range epochs {
		for _, batch := range random.Perm(len(t.means)) {
			list := t.shortlist(batch, random)
			rate := learningRate * float64(total-taken) / float64(total)
			taken++
			err := eachLayer(ctx, len(learners), threads, func(layer, worker int) error {
				l, space := learners[layer], spaces[worker]
				space.differentiate(row(l.inputs, batch, batchSize*l.width), l.current, list)
				l.update(space.gradient, rate)
				advance(1)
				return nil
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func eachLayer(ctx context.Context, layers, threads int, do func(layer, worker int) error) error {
	workers, ctx := errgroup.WithContext(ctx)
	for worker := range min(threads, layers) {
		workers.Go(func() error {
			for layer := worker; layer < layers; layer += threads {
				if err := errors.Join(ctx.Err(), do(layer, worker)); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return workers.Wait()
}

// learner is one layer's translator while it is fitted, as a map from whitened states.
type learner struct {
	width int
	// inputs holds the whitened states, (state - mean) * whitener.
	inputs, mean, whitener []float32
	current                translator
	// units holds the size of the error that regression left in each output, which scales that output's steps.
	units                 []float32
	weightsAdam, biasAdam kernel.Adam
}

// newLearner whitens states in place, and takes the regression step from the identity towards targets.
func newLearner(states, targets []float32, width int) (*learner, error) {
	n := len(states) / width
	l := &learner{width: width, inputs: states, mean: meanRow(states, width)}
	l.weightsAdam.Epsilon, l.biasAdam.Epsilon = 1e-12, 1e-12
	l.current.Bias = meanRow(targets, width)
	gaps := make([]float32, len(states))
	for i := range n {
		state, gap := row(states, i, width), row(gaps, i, width)
		kernel.Axpy(state, -1, l.mean)
		copy(gap, row(targets, i, width))
		kernel.Axpy(gap, -1, l.current.Bias)
		kernel.Axpy(gap, -1, state)
	}
	var err error
	// The inverse of the whitener is the identity, as seen from whitened states.
	if l.current.Weights, l.whitener, err = factor(meanProduct(states, states, width), width, ridge*float64(width)/float64(n)); err != nil {
		return nil, err
	}
	buffer, noBias := make([]float32, batchSize*width), make([]float32, width)
	for b := range n / batchSize {
		batch := row(states, b, batchSize*width)
		copy(batch, affine(buffer, batch, l.whitener, noBias))
	}
	// With whitened inputs, the normal equations are already solved.
	change := meanProduct(states, gaps, width)
	kernel.Axpy(l.current.Weights, 1, change)
	l.units = unexplained(gaps, change, width)
	return l, nil
}

// factor returns the Cholesky factor of a covariance whose diagonal is raised by a share, and its inverse.
func factor(covariance []float32, width int, share float64) (root, inverse []float32, err error) {
	symmetric := mat.NewSymDense(width, convert[float64](covariance))
	// The floor keeps a dimension that never varies from making the matrix singular.
	floor := 1e-6*mat.Trace(symmetric)/float64(width) + 1e-12
	for i := range width {
		symmetric.SetSym(i, i, symmetric.At(i, i)*(1+share)+floor)
	}
	var cholesky mat.Cholesky
	var upper, inverted mat.TriDense
	if cholesky.Factorize(symmetric) {
		cholesky.UTo(&upper)
		if inverted.InverseTri(&upper) == nil {
			return convert[float32](upper.RawTriangular().Data), convert[float32](inverted.RawTriangular().Data), nil
		}
	}
	return nil, nil, errors.New("the hidden states cannot be whitened; fit on more varied text, or pass --lens logit")
}

// unexplained returns the root mean square of each column of gaps, less what the regression accounts for.
func unexplained(gaps, change []float32, width int) []float32 {
	squares := make([]float64, width)
	n := float64(len(gaps) / width)
	for i, gap := range gaps {
		squares[i%width] += float64(gap) * float64(gap) / n
	}
	for i, c := range change {
		squares[i%width] -= float64(c) * float64(c)
	}
	units := make([]float32, width)
	for i, square := range squares {
		units[i] = float32(math.Sqrt(max(square, 0)))
	}
	return units
}

// update takes a step of Adam. It destroys the gradient.
func (l *learner) update(gradient translator, rate float64) {
	step := func(adam *kernel.Adam, values, direction []float32, rate float64) {
		adam.Direction(direction)
		for outputs := range slices.Chunk(direction, l.width) {
			kernel.Mul(outputs, l.units)
		}
		kernel.Axpy(values, -float32(rate), direction)
	}
	step(&l.weightsAdam, l.current.Weights, gradient.Weights, rate)
	step(&l.biasAdam, l.current.Bias, gradient.Bias, rate*biasRate)
}

// translator folds the whitening into the map.
func (l *learner) translator() translator {
	t := zero(l.width)
	kernel.MatMul(t.Weights, l.whitener, l.current.Weights, l.width, l.width, l.width)
	copy(t.Bias, l.current.Bias)
	for i, mean := range l.mean {
		kernel.Axpy(t.Bias, -mean, row(t.Weights, i, l.width))
	}
	return t
}

func zero(width int) translator {
	return translator{Weights: make([]float32, width*width), Bias: make([]float32, width)}
}

func meanRow(matrix []float32, width int) []float32 {
	mean, n := make([]float32, width), len(matrix)/width
	for i := range n {
		kernel.Axpy(mean, 1/float32(n), row(matrix, i, width))
	}
	return mean
}

// meanProduct returns the mean outer product of the rows of a and b, which hold whole batches.
func meanProduct(a, b []float32, width int) []float32 {
	product, columns := make([]float32, width*width), make([]float32, batchSize*width)
	for i := range len(a) / len(columns) {
		kernel.MatMul(product, transpose(columns, row(a, i, len(columns)), width), row(b, i, len(columns)), width, batchSize, width)
	}
	kernel.Scale(product, float32(width)/float32(len(a)))
	return product
}

func convert[To, From float32 | float64](from []From) []To {
	to := make([]To, len(from))
	for i, x := range from {
		to[i] = To(x)
	}
	return to
}
