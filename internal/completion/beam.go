package completion

import (
	"cmp"
	"context"
	"slices"
	"time"

	"completer/internal/kernel"
	"completer/internal/metrics"
)

// hopeless is the share of the best finished hypothesis's score below which a search gives another up.
const hopeless = 1e-4

// search returns the likeliest suggestions, best first, by a beam of r.Candidates hypotheses. The prompt runs once,
// and the beam's slots copy it. After an error it returns the best that it has.
func (r *run) search(ctx context.Context, root hypothesis) ([]hypothesis, error) {
	var finished []hypothesis
	for live := []hypothesis{root}; len(live) > 0; {
		grown, err := r.grow(ctx, live)
		if err != nil || len(grown)+len(finished) == 0 {
			return r.best(append(finished, live...)), err
		}
		live = live[:0]
		for _, h := range grown {
			if h.finish != 0 {
				finished = append(finished, h)
			} else {
				live = append(live, h)
			}
		}
		finished = r.best(finished)
		live = slices.DeleteFunc(r.best(live), func(h hypothesis) bool {
			return len(finished) > 0 && h.score < hopeless*finished[0].score ||
				len(finished) == r.Candidates && h.score <= finished[len(finished)-1].score
		})
	}
	return finished, nil
}

// grow extends each hypothesis by each of its likeliest tokens.
func (r *run) grow(ctx context.Context, live []hypothesis) ([]hypothesis, error) {
	var grown []hypothesis
	for group := range slices.Chunk(live, r.lease.Width()) {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if err := r.runAll(group); err != nil {
			return nil, err
		}
		for _, h := range group {
			c := r.steer(&h, r.lease.Known(r.sequence(h.tokens)))
			for _, token := range kernel.TopK(nil, c.probs, r.Candidates) {
				if c.layout > 0 && c.probs[token] > 0 {
					grown = append(grown, r.extend(h, &c, token))
				}
			}
		}
	}
	return grown, nil
}

// runAll makes the logits after every hypothesis known, in one pass.
func (r *run) runAll(group []hypothesis) error {
	var lists [][]int32
	known := true
	for _, h := range group {
		lists = append(lists, slices.Concat(r.prompt, h.tokens))
		known = known && r.lease.Known(lists[len(lists)-1]) != nil
	}
	if known {
		return nil
	}
	start := time.Now()
	defer func() { r.observe(metrics.Decode, time.Since(start)) }()
	return r.lease.Run(nil, lists...)
}

// best returns up to r.Candidates hypotheses, best first. Of those that spell the same text it keeps the best.
func (r *run) best(all []hypothesis) []hypothesis {
	slices.SortStableFunc(all, func(a, b hypothesis) int { return cmp.Compare(b.score, a.score) })
	seen := map[string]bool{}
	all = slices.DeleteFunc(all, func(h hypothesis) bool {
		text := h.written
		if h.finish != 0 {
			text = r.text(&h)[:h.keep]
		}
		duplicate := seen[text]
		seen[text] = true
		return duplicate
	})
	return all[:min(len(all), r.Candidates)]
}
