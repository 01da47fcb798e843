package lens

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"completer/internal/kernel"
	"completer/internal/model/modeltest"
)

// traced returns a probe that has just read a fixture's reference tokens.
func traced(t *testing.T, arch string) (*probe, modeltest.Reference) {
	t.Helper()
	m, want := modeltest.Tiny(t, arch), modeltest.Expected(t, arch)
	p := newProbe(m.Engine.(Tap), len(m.Vocabulary().Pieces))
	if err := p.trace(t.Context(), want.Tokens[:len(want.Logits)], len(want.Logits)); err != nil {
		t.Fatal(err)
	}
	return p, want
}

// allLogits is the slow and obvious output layer.
func allLogits(h *head, state []float32) []float32 {
	normed, logits := slices.Clone(state), make([]float32, h.vocabulary)
	h.normalize(normed)
	for token := range logits {
		logits[token] = h.logit(normed, int32(token))
	}
	return logits
}

// The tolerance is for the engine's 8-bit weights and activations.
func TestProbeAgreesWithTransformers(t *testing.T) {
	for _, arch := range modeltest.Architectures {
		p, want := traced(t, arch)
		check := func(what string, got, want []float32) {
			t.Helper()
			e := relativeError(got, want)
			if t.Logf("%s, %s: %.4f", arch, what, e); !(e < 0.05) {
				t.Errorf("%s: %s is off by %.3f", arch, what, e)
			}
		}
		var logits, wantLogits []float32
		for layer := range want.Hidden {
			check("hidden state", p.hidden[layer], want.Hidden[layer])
			check("attention", p.toFirst[layer], want.ToFirst[layer])
		}
		for i, reference := range want.Logits {
			logits = append(logits, allLogits(p.head, row(want.Hidden[p.head.layers-1], i, p.head.width))...)
			wantLogits = append(wantLogits, reference[:p.head.vocabulary]...)
		}
		check("folded head", logits, wantLogits)
	}
}

func TestNullHeadsHaveAtLeastHalf(t *testing.T) {
	p := &probe{head: &head{heads: 3}, toFirst: [][]float32{{1, 1, 1, 0.49, 0.5, 0.9}}}
	if got := p.nullHeads(0, 1); got != 2 {
		t.Errorf("got %d null heads, want 2", got)
	}
}

func TestDepthsEqualThoseOfEveryRow(t *testing.T) {
	for _, arch := range modeltest.Architectures {
		p, reference := traced(t, arch)
		random, width := rand.New(rand.NewPCG(9, 9)), p.head.width
		for range p.head.layers - 1 {
			p.translators = append(p.translators, translator{normal(random, width*width, 0.2), normal(random, width, 0.2)})
		}
		logits := make([][][]float32, len(reference.Logits))
		for layer, hidden := range p.hidden {
			translated := p.translate(layer, hidden)
			for i := range logits {
				logits[i] = append(logits[i], allLogits(p.head, row(translated, i, width)))
			}
		}
		seen := map[depth]bool{}
		for range 10 {
			// A random model is never right, so the truth is made one of some layer's best two.
			truth := make([]int32, len(logits))
			for i := range truth {
				truth[i] = kernel.TopK(nil, logits[i][random.IntN(p.head.layers)], 2)[random.IntN(2)]
			}
			depths, right := p.depths(truth)
			for i, token := range truth {
				correct := func(logits []float32) bool { return kernel.Argmax(logits) == int(token) }
				want, wantRight := depth(slices.IndexFunc(logits[i], correct)+1), correct(logits[i][p.head.layers-1])
				if seen[want] = true; depths[i] != want || right[i] != wantRight {
					t.Errorf("%s, position %d: got %d, %v; want %d, %v", arch, i, depths[i], right[i], want, wantRight)
				}
			}
		}
		if len(seen) != p.head.layers+1 {
			t.Errorf("%s: only the depths %v were tried", arch, seen)
		}
	}
}

func TestDivergenceIsOverTheWholeVocabulary(t *testing.T) {
	p, reference := traced(t, "gpt2")
	n := len(reference.Logits)
	d := &divergence{every: 1}
	d.keep(p, n)
	got, err := d.measure(t.Context(), p, func(int) {})
	if err != nil {
		t.Fatal(err)
	}
	probs := func(layer, i int) []float32 {
		logits := allLogits(p.head, row(p.hidden[layer], i, p.head.width))
		kernel.Softmax(logits, logits)
		return logits
	}
	want := 0.0
	for i := range n {
		early := probs(0, i)
		for token, final := range probs(p.head.layers-1, i) {
			want += float64(final) * math.Log(float64(final/early[token])) / float64(n)
		}
	}
	if !(math.Abs(got.Logit[0]-want) < 0.02*want) {
		t.Errorf("got %g, want %g", got.Logit[0], want)
	}
}
