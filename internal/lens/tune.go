package lens

import (
	"context"
	"fmt"
	"math/rand/v2"

	"completer/internal/eval/cache"
	"completer/internal/report"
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
	inputs := make([][]int32, len(windows))
	for i, w := range windows {
		inputs[i] = s.corpus.input(w)
	}
	var err error
	s.probe.translators, err = cache.Get(s.Cache, cache.Key(result.Tokens, inputs), func() ([]translator, error) {
		states, err := s.states(ctx, windows, result.Tokens)
		if err != nil {
			return nil, err
		}
		advance := report.Progress(s.Progress, "Fitting the lens", fitSteps(len(states), result.Tokens))
		return fit(ctx, s.probe, states, s.Threads, advance)
	})
	return result, err
}

// states returns each layer's hidden states at n of the windows' positions, in random order.
func (s *study) states(ctx context.Context, windows []*window, n int) ([][]float32, error) {
	width := s.probe.head.width
	states := make([][]float32, s.probe.head.layers)
	for layer := range states {
		states[layer] = make([]float32, n*width)
	}
	places := rand.New(rand.NewPCG(1, 1)).Perm(tokensIn(windows))
	advance := report.Progress(s.Progress, "Reading text to fit on", len(places))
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
