package lens

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
)

// tune gives the probe its translators, from the cache or by fitting them.
func (s *study) tune(ctx context.Context) (*Fit, error) {
	windows := s.corpus.sample(s.corpus.fit, s.FitTokens)
	tokens := min(tokensIn(windows), s.FitTokens)
	if tokens < minFitTokens {
		return nil, fmt.Errorf("too little text to fit the tuned lens on: the %d files set aside for it, a third of each language's, "+
			"have %d tokens and it needs %d; add files, or pass --lens logit", len(s.corpus.fit), tokens, minFitTokens)
	}
	result := &Fit{Files: pathsOf(windows), Tokens: tokens - tokens%batchSize}
	name, err := s.cacheName(ctx, windows, result.Tokens)
	if err != nil {
		return nil, err
	}
	if s.probe.translators, result.Cached = s.loadLens(name); result.Cached {
		fmt.Fprintln(s.Progress, "Using the lens that was fitted before on the same text.")
		return result, nil
	}
	states, err := s.states(ctx, windows, result.Tokens)
	if err != nil {
		return nil, err
	}
	advance := s.bar("Fitting the lens", fitSteps(len(states), result.Tokens))
	if s.probe.translators, err = fit(ctx, s.probe, states, s.Threads, func() { advance(1) }); err != nil {
		return nil, err
	}
	if err := s.saveLens(name); err != nil {
		fmt.Fprintf(s.Progress, "The lens will be fitted again next time, since it could not be kept: %v\n", err)
	}
	return result, nil
}

// states returns each layer's hidden states at n of the windows' positions, in random order.
func (s *study) states(ctx context.Context, windows []*window, n int) ([][]float32, error) {
	width := s.probe.head.width
	states := make([][]float32, s.probe.head.layers)
	for layer := range states {
		states[layer] = make([]float32, n*width)
	}
	places := rand.New(rand.NewPCG(1, 1)).Perm(tokensIn(windows))
	advance := s.bar("Reading text to fit on", len(places))
	for _, w := range windows {
		if err := s.probe.trace(ctx, s.corpus.input(w), w.size()); err != nil {
			return nil, err
		}
		for i, place := range places[:w.size()] {
			for layer := 0; place < n && layer < len(states); layer++ {
				copy(row(states[layer], place, width), row(s.probe.hidden[layer], i, width))
			}
		}
		places = places[w.size():]
		advance(w.size())
	}
	return states, nil
}

// cacheName hashes all that a fitted lens depends on. The model is known by what it computes, since a name or a path
// can come to mean other weights.
func (s *study) cacheName(ctx context.Context, windows []*window, tokens int) (string, error) {
	hash := sha256.New()
	fmt.Fprintln(hash, tokens, epochs, learningRate, ridge, biasRate, batchSize, shortlistSize)
	for _, w := range windows {
		fmt.Fprintln(hash, s.corpus.input(w))
	}
	if err := s.probe.trace(ctx, s.corpus.input(windows[0])[:lead], 1); err != nil {
		return "", err
	}
	fmt.Fprintln(hash, s.probe.hidden)
	s.probe.unembed(s.probe.hidden[s.probe.head.layers-1], func(_ int, logits []float32) { fmt.Fprintln(hash, logits) })
	return fmt.Sprintf("%x.lens", hash.Sum(nil)[:16]), nil
}

// A cached lens is each translator's weights and bias as little-endian floats, and then their SHA-256.

// loadLens reports false for a file that is missing or damaged.
func (s *study) loadLens(name string) ([]translator, bool) {
	if s.Cache == "" {
		return nil, false
	}
	content, err := os.ReadFile(filepath.Join(s.Cache, name))
	width := s.probe.head.width
	size := (s.probe.head.layers - 1) * (width + 1) * width * 4
	if err != nil || len(content) != size+sha256.Size || sha256.Sum256(content[:size]) != [sha256.Size]byte(content[size:]) {
		return nil, false
	}
	floats := make([]float32, size/4)
	if _, err := binary.Decode(content, binary.LittleEndian, floats); err != nil {
		return nil, false
	}
	translators := make([]translator, s.probe.head.layers-1)
	for layer := range translators {
		both := row(floats, layer, (width+1)*width)
		translators[layer] = translator{Weights: both[:width*width], Bias: both[width*width:]}
	}
	return translators, true
}

// saveLens writes in place: a reader that meets half a file finds the wrong checksum.
func (s *study) saveLens(name string) (err error) {
	if s.Cache == "" {
		return nil
	}
	var content []byte
	for _, t := range s.probe.translators {
		if content, err = binary.Append(content, binary.LittleEndian, slices.Concat(t.Weights, t.Bias)); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(s.Cache, 0o700); err != nil {
		return err
	}
	sum := sha256.Sum256(content)
	return os.WriteFile(filepath.Join(s.Cache, name), append(content, sum[:]...), 0o600)
}
