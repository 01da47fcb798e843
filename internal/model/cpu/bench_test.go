package cpu_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"completer/internal/model"
	"completer/internal/model/load"
	"completer/internal/model/modeltest"
)

// BenchmarkPass is for profiling. `completer bench engine` has the figures that are compared.
func BenchmarkPass(b *testing.B) {
	path, err := load.Path(b.Context(), modeltest.RealName(b), nil)
	check(b, err)
	e, tokens := open(b, path, 0), randomTokens(rand.New(rand.NewPCG(1, 1)), 1040)
	prefill := func(n int) {
		for pos := 0; pos < n; pos += 256 {
			check(b, e.Forward(b.Context(), []model.Span{{Pos: pos, Tokens: tokens[pos : pos+256]}}))
		}
	}
	b.Run("prefill512", func(b *testing.B) {
		for b.Loop() {
			prefill(512)
		}
	})
	prefill(1024)
	for _, shape := range [][2]int{{1, 1}, {1, 2}, {1, 4}, {1, 8}, {1, 16}, {8, 1}} {
		spans := make([]model.Span, min(shape[0], e.Info().Sequences))
		for i := range spans {
			e.Copy(i, 0, 1024)
			spans[i] = model.Span{Sequence: i, Pos: 1024, Tokens: tokens[1024:][:shape[1]], Logits: newLogits(e, shape[1])}
		}
		b.Run(fmt.Sprintf("%dx%d", len(spans), shape[1]), func(b *testing.B) {
			for b.Loop() {
				check(b, e.Forward(b.Context(), spans))
			}
		})
	}
}
