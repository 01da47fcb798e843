package lens

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"completer/internal/kernel"
)

// shortlistSize is how many tokens stand in for the vocabulary in one step of fitting.
const shortlistSize = 1024

// shortlist is a weighted sample of the vocabulary, and the final distributions of one batch over it.
//
// It is drawn by priority sampling: the tokens that the batch makes likely are certain to be in it, and each of the
// others is in it by chance and then counts for all those like it that are not. So a sum over the shortlist, such as a
// softmax's, is an unbiased estimate of the sum over the vocabulary. The final distribution is estimated in the same
// way as the lens's, so the divergence is still least where the two agree.
type shortlist struct {
	// rows holds the output layer's rows for the tokens, and columns its transpose.
	rows, columns []float32
	// bias includes the logarithm of each token's weight.
	bias []float32
	// targets has a row for each state of the batch.
	targets []float32
}

// teacher holds what the model finally predicts for the fitting text.
type teacher struct {
	head *head
	// normed holds the last layer's states, means each batch's mean distribution, and overall the mean of those.
	normed  []float32
	means   [][]float32
	overall []float32
	list    shortlist
}

// newTeacher norms the last layer's states in place.
func newTeacher(p *probe, states []float32) *teacher {
	h := p.head
	n, size := len(states)/h.width, min(shortlistSize, h.vocabulary)
	t := &teacher{head: h, normed: states, means: make([][]float32, n/batchSize), overall: make([]float32, h.vocabulary)}
	for i := range t.means {
		t.means[i] = make([]float32, h.vocabulary)
	}
	p.unembed(states, func(i int, logits []float32) {
		kernel.Softmax(logits, logits)
		kernel.Axpy(t.means[i/batchSize], 1.0/batchSize, logits)
		kernel.Axpy(t.overall, 1/float32(n), logits)
	})
	for i := range n {
		h.normalize(row(states, i, h.width))
	}
	t.list = shortlist{
		rows: make([]float32, size*h.width), columns: make([]float32, size*h.width),
		bias: make([]float32, size), targets: make([]float32, batchSize*size),
	}
	return t
}

// shortlist draws a shortlist for a batch. It is valid until the next call.
func (t *teacher) shortlist(batch int, random *rand.Rand) *shortlist {
	h, list := t.head, &t.list
	// An early layer guesses what is common overall, and a lens that has strayed may favour any token at all.
	importance := slices.Repeat([]float32{0.05 / float32(h.vocabulary)}, h.vocabulary)
	kernel.Axpy(importance, 0.5, t.means[batch])
	kernel.Axpy(importance, 0.5, t.overall)
	tokens, weights := prioritySample(importance, len(list.bias), random)
	for i, token := range tokens {
		copy(row(list.rows, i, h.width), row(h.weights, token, h.width))
		list.bias[i] = h.bias[token] + float32(math.Log(weights[i]))
	}
	transpose(list.columns, list.rows, h.width)
	list.distributions(list.targets, row(t.normed, batch, batchSize*h.width))
	return list
}

// prioritySample draws n indices, and weights that make a sum over them unbiased (Duffield, Lund and Thorup, 2007).
func prioritySample(importance []float32, n int, random *rand.Rand) (indices []int, weights []float64) {
	priorities := make([]float64, len(importance))
	indices = make([]int, len(importance))
	for i, x := range importance {
		indices[i], priorities[i] = i, float64(x)/(1-random.Float64())
	}
	slices.SortFunc(indices, func(a, b int) int { return cmp.Compare(priorities[b], priorities[a]) })
	threshold := 0.0
	if n < len(indices) {
		threshold = priorities[indices[n]]
	}
	for _, i := range indices[:n] {
		weights = append(weights, max(1, threshold/float64(importance[i])))
	}
	return indices[:n], weights
}

// distributions writes the distribution over the shortlist that each normed state gives.
func (s *shortlist) distributions(dst, normed []float32) {
	for logits := range slices.Chunk(affine(dst, normed, s.columns, s.bias), len(s.bias)) {
		kernel.Softmax(logits, logits)
	}
}

// workspace is one thread's memory for a step of fitting.
type workspace struct {
	head                          *head
	normed, scales, probs, errors []float32
	gradient                      translator
}

func newWorkspace(h *head) *workspace {
	return &workspace{
		head: h, normed: make([]float32, batchSize*h.width), scales: make([]float32, batchSize),
		probs: make([]float32, batchSize*min(shortlistSize, h.vocabulary)), errors: make([]float32, batchSize*h.width),
		gradient: zero(h.width),
	}
}

// differentiate sets w.gradient to that of the divergence over the shortlist, summed over a batch of inputs.
func (w *workspace) differentiate(inputs []float32, t translator, list *shortlist) {
	width := w.head.width
	affine(w.normed, inputs, t.Weights, t.Bias)
	for i := range w.scales {
		w.scales[i] = w.head.normalize(row(w.normed, i, width))
	}
	list.distributions(w.probs, w.normed)
	kernel.Axpy(w.probs, -1, list.targets)
	clear(w.errors)
	kernel.MatMul(w.errors, w.probs, list.rows, batchSize, len(list.bias), width)

	clear(w.gradient.Weights)
	clear(w.gradient.Bias)
	for i, scale := range w.scales {
		w.head.backward(row(w.errors, i, width), row(w.normed, i, width), scale)
		kernel.Axpy(w.gradient.Bias, 1, row(w.errors, i, width))
	}
	kernel.MatMul(w.gradient.Weights, transpose(w.normed, inputs, width), w.errors, width, batchSize, width)
}
