package modeltest

import (
	"math"
	"slices"
	"testing"

	"completer/internal/model"
)

// Logits runs tokens in a sequence from a position on, in as many batches as it takes, and returns the logits that
// follow each.
func Logits(tb testing.TB, engine model.Engine, sequence, pos int, tokens []int32) [][]float32 {
	tb.Helper()
	info := engine.Info()
	var all [][]float32
	for part := range slices.Chunk(tokens, info.Batch) {
		rows := slices.Collect(slices.Chunk(make([]float32, len(part)*info.Outputs), info.Outputs))
		if err := engine.Forward(tb.Context(), []model.Span{{Sequence: sequence, Pos: pos + len(all), Tokens: part, Logits: rows}}); err != nil {
			tb.Fatal(err)
		}
		all = append(all, rows...)
	}
	return all
}

// Divergence returns the mean, over rows of logits, of the KL divergence of got's distribution from want's, in nats.
func Divergence(want, got [][]float32) float64 {
	var sum float64
	for row := range want {
		wantTotal, gotTotal := logSumExp(want[row]), logSumExp(got[row])
		for i := range want[row] {
			p, q := float64(want[row][i])-wantTotal, float64(got[row][i])-gotTotal
			sum += math.Exp(p) * (p - q)
		}
	}
	return sum / float64(len(want))
}

func logSumExp(logits []float32) float64 {
	top, sum := float64(slices.Max(logits)), 0.0
	for _, logit := range logits {
		sum += math.Exp(float64(logit) - top)
	}
	return top + math.Log(sum)
}
