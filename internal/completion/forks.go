package completion

import (
	"cmp"
	"context"
	"slices"

	"completer/internal/kernel"
)

// The likeliest first token of a line often starts an unlikely line. So decoding notes the tokens that it passed over,
// and goes back to those that could still lead to a likelier one. A line's probability only falls as it grows, so most
// are given up after one pass, and a confident line leaves none to try.

const (
	// maxForks bounds the tokens that are gone back to, and forkRivals those noted at each step.
	maxForks, forkRivals = 4, 3
	// leastScore is the probability under which a line is so seldom right that it is not worth a pass. `completer bench
	// typing` measures the time that it saves, and docs/learned.md has the trade.
	leastScore = 0.06
)

// forks is the state of that search.
type forks struct {
	// open holds the hypotheses that end in a token that was passed over.
	open []hypothesis
	// bar is the score to beat.
	bar float64
}

// backtracks reports whether the request gets the search. Later in a line, the typed text has settled the main choice.
func (r *run) backtracks() bool {
	return r.preset.Backtrack && r.healing.depth != anyDepth && r.Temperature == 0 && !r.Block
}

// backtrack returns the greedy line, or a likelier one. After an error it returns the best so far.
func (r *run) backtrack(ctx context.Context, root hypothesis) (hypothesis, error) {
	// Whole lines are compared, and only the winner is cut to its confident start. But a line that is under both
	// the caller's floor and leastScore need not be finished: its rest would not be shown, and sets no bar.
	root.floor = min(root.floor, r.calibrate(leastScore))
	best, err := r.likeliest(ctx, root)
	if best.floor = r.MinConfidence; best.finish != 0 {
		r.keepConfidentStart(&best)
	}
	return best, err
}

func (r *run) likeliest(ctx context.Context, root hypothesis) (hypothesis, error) {
	f, aside := new(forks), false
	best, err := r.decode(ctx, root, new(stream), f)
	for tried := 0; err == nil && tried < maxForks && len(f.open) > 0; tried++ {
		slices.SortStableFunc(f.open, func(a, b hypothesis) int { return cmp.Compare(b.score, a.score) })
		h := f.open[0]
		f.open, f.bar = f.open[1:], max(leastScore, best.score)
		if !aside && h.finish == 0 && !f.beaten(&h) {
			r.lease.SetAside() // The greedy line usually wins, and the user may then type along with it.
			aside = true
		}
		if h, err = r.decode(ctx, h, new(stream), f); h.score > f.bar && h.keep > 0 && h.finish != 0 && h.finish != FinishRepeat {
			best = h
		}
	}
	return best, err
}

// note keeps the rivals of the token chosen after h that are likely enough.
func (f *forks) note(r *run, h *hypothesis, c *choice, chosen int32) {
	if f == nil || !f.worth(h, 1-c.probs[chosen]) {
		return
	}
	for _, token := range kernel.TopK(nil, c.probs, 1+forkRivals) {
		if token != chosen && f.worth(h, c.probs[token]) {
			f.open = append(f.open, r.extend(*h, c, token))
		}
	}
}

// worth reports whether h could still win after a token of probability p.
func (f *forks) worth(h *hypothesis, p float32) bool {
	return h.score*float64(p) > max(f.bar, leastScore)
}

// beaten reports whether h can no longer win.
func (f *forks) beaten(h *hypothesis) bool { return f != nil && h.score < f.bar }
