package completion

import (
	"context"
	"slices"
	"time"

	"completer/internal/metrics"
)

// choice is the distribution of one next token. It is valid until the next is made.
type choice struct {
	probs []float32
	// unsteered is the model's own distribution. It is kept only for explanations.
	unsteered []float32
	// layout is the factor by which this step lowers the confidence. At zero, no token is allowed.
	layout float64
}

func (c *choice) model(token int32) float32 {
	if c.unsteered == nil {
		return 0
	}
	return c.unsteered[token]
}

// steer turns the logits that follow h into a choice: healing first, and then the strategy's hook.
func (r *run) steer(h *hypothesis, logits []float32) choice {
	start := time.Now()
	c := choice{probs: *r.probs}
	c.layout = r.healing.distribution(c.probs, logits, h.written)
	if len(h.tokens) == 0 {
		c.layout *= r.layout
	}
	r.observe(metrics.Softmax, time.Since(start))
	if r.Explain {
		c.unsteered = slices.Clone(c.probs)
	}
	if r.hook != nil && c.layout > 0 {
		cost := r.hook.Steer(h.tokens, c.probs)
		r.observe(metrics.NgramAdjust, cost.Adjust)
		r.observe(metrics.NgramQuery, cost.Query)
		r.observe(metrics.Mix, cost.Mix)
		r.observe(metrics.AdaptiveTotal, time.Since(start))
	}
	return c
}

// decode extends h one token at a time, to its end. After an error it returns h as far as it came. If f is
// not nil, it notes the tokens passed over, and gives h up when it is beaten.
func (r *run) decode(ctx context.Context, h hypothesis, out *stream, f *forks) (hypothesis, error) {
	sampler := newSampler(r.Temperature, r.TopP, r.Seed)
	for h.finish == 0 && !f.beaten(&h) {
		if ctx.Err() != nil {
			return h, context.Cause(ctx)
		}
		start := time.Now()
		logits, err := r.logits(h.tokens, r.draft)
		if err != nil {
			return h, err
		}
		c := r.steer(&h, logits)
		if c.layout == 0 {
			r.interrupt(&h, FinishConfidence)
			break
		}
		token := sampler.pick(c.probs)
		r.checkDraft(token)
		f.note(r, &h, &c, token)
		h = r.extend(h, &c, token)
		r.observe(metrics.Overall, time.Since(start))
		if err := out.send(r.text(&h)[:h.keep]); err != nil {
			return h, err
		}
	}
	return h, nil
}

// stream hands a suggestion to the caller as it grows.
type stream struct {
	emit   func(text string) error
	buffer buffer
	sent   int
}

// send emits what is new in the certain text.
func (s *stream) send(certain string) error {
	if s.emit == nil || len(certain) <= s.sent {
		return nil
	}
	part := certain[s.sent:]
	s.sent = len(certain)
	return s.emit(s.buffer.restore(part))
}
