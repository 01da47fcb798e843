package model

import (
	"fmt"
	"slices"
)

// CheckSpans returns an error unless an engine whose sequences have the given lengths can run spans as one batch.
func (info Info) CheckSpans(spans []Span, lengths []int) error {
	total := 0
	for i, span := range spans {
		if span.Sequence < 0 || span.Sequence >= len(lengths) ||
			slices.ContainsFunc(spans[:i], func(other Span) bool { return other.Sequence == span.Sequence }) {
			return fmt.Errorf("sequence %d is repeated, or not one of the engine's %d", span.Sequence, len(lengths))
		}
		if err := info.checkSpan(span, lengths[span.Sequence]); err != nil {
			return fmt.Errorf("sequence %d: %w", span.Sequence, err)
		}
		total += len(span.Tokens)
	}
	if total > info.Batch {
		return fmt.Errorf("a batch of %d tokens is over the limit of %d", total, info.Batch)
	}
	return nil
}

func (info Info) checkSpan(span Span, length int) error {
	switch {
	case len(span.Tokens) == 0 || len(span.Logits) > len(span.Tokens):
		return fmt.Errorf("a span has %d tokens for %d rows of logits", len(span.Tokens), len(span.Logits))
	case span.Pos < 0 || span.Pos > length:
		return fmt.Errorf("position %d is outside its %d positions", span.Pos, length)
	case span.Pos+len(span.Tokens) > info.Context:
		return fmt.Errorf("%d positions are over the limit of %d", span.Pos+len(span.Tokens), info.Context)
	case slices.Min(span.Tokens) < 0 || int(slices.Max(span.Tokens)) >= info.Outputs:
		return fmt.Errorf("a token is not one of the model's %d", info.Outputs)
	case slices.ContainsFunc(span.Logits, func(row []float32) bool { return len(row) != info.Outputs }):
		return fmt.Errorf("a row of logits does not have %d entries", info.Outputs)
	}
	return nil
}
