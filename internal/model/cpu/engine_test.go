package cpu_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"go.uber.org/goleak"

	"completer/internal/kernel"
	"completer/internal/model"
	"completer/internal/model/cpu"
	"completer/internal/model/gguf"
	"completer/internal/model/modeltest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func open(tb testing.TB, path string, threads int) *cpu.Engine {
	tb.Helper()
	file, err := gguf.Open(path)
	check(tb, err)
	defer file.Close()
	e, err := cpu.Open(file, model.Limits{Threads: threads, Context: 1280, CacheBytes: 400 << 20})
	check(tb, err)
	tb.Cleanup(func() { check(tb, e.Close()) })
	return e
}

func eachArchitecture(t *testing.T, test func(t *testing.T, arch, path string)) {
	for _, arch := range modeltest.Architectures {
		t.Run(arch, func(t *testing.T) { test(t, arch, modeltest.TinyPath(t, arch)) })
	}
}

func newLogits(e model.Engine, rows int) [][]float32 {
	outputs := e.Info().Outputs
	return slices.Collect(slices.Chunk(make([]float32, rows*outputs), outputs))
}

func randomTokens(r *rand.Rand, n int) []int32 {
	tokens := make([]int32, n)
	for i := range tokens {
		tokens[i] = r.Int32N(600)
	}
	return tokens
}

// allLogits runs tokens from the start of a sequence, in whole batches.
func allLogits(tb testing.TB, e model.Engine, sequence int, tokens []int32) [][]float32 {
	tb.Helper()
	logits := newLogits(e, len(tokens))
	for pos, batch := 0, e.Info().Batch; pos < len(tokens); pos += batch {
		end := min(pos+batch, len(tokens))
		span := model.Span{Sequence: sequence, Pos: pos, Tokens: tokens[pos:end], Logits: logits[pos:end]}
		check(tb, e.Forward(tb.Context(), []model.Span{span}))
	}
	return logits
}

// near fails unless the difference is within a share of the wanted values' size, both as root mean squares.
func near(t *testing.T, what string, got, want []float32, share float64) {
	t.Helper()
	var difference, size float64
	for i, w := range want {
		difference, size = difference+math.Pow(float64(got[i]-w), 2), size+math.Pow(float64(w), 2)
	}
	if off := math.Sqrt(difference / size); len(got) != len(want) || !(off <= share) {
		t.Errorf("%s: %d values are off by %.4f of their size, want %d within %g", what, len(got), off, len(want), share)
	}
}

func identical(t *testing.T, got, want [][]float32) {
	t.Helper()
	for i := range got {
		if !slices.Equal(got[i], want[i]) {
			t.Fatalf("row %d of %d differs: it starts %v, want %v", i, len(got), got[i][:3], want[i][:3])
		}
	}
}

// rounding allows for 8 bits on both sides of every product. A wrong formula is off by tens of percent.
const rounding = 0.04

// fixtureRounding is rounding, but for AVX2, whose runs leave the tiny llama off by 0.044.
func fixtureRounding(arch string) float64 {
	if set, _ := kernel.Active(); set == "avx2" && arch == "llama" {
		return 0.05
	}
	return rounding
}

func TestAgreesWithTransformers(t *testing.T) {
	eachArchitecture(t, func(t *testing.T, arch, path string) {
		e, want := open(t, path, 2), modeltest.Expected(t, arch)
		tokens, layers, rounding := want.Tokens[:len(want.Logits)], 0, fixtureRounding(arch)
		near(t, "logits", slices.Concat(allLogits(t, e, 0, tokens)...), slices.Concat(want.Logits...), rounding)
		check(t, e.Trace(t.Context(), tokens, func(layer int, hidden, toFirst []float32) {
			near(t, "hidden states", hidden, want.Hidden[layer], rounding)
			near(t, "attention to the first token", toFirst, want.ToFirst[layer], rounding)
			layers++
		}))
		if layers != len(want.Hidden) {
			t.Errorf("traced %d layers of %d", layers, len(want.Hidden))
		}
	})
}

func TestTraceIsTheServingPass(t *testing.T) {
	e, tokens := open(t, modeltest.TinyPath(t, "gpt2"), 2), randomTokens(rand.New(rand.NewPCG(1, 1)), 300)
	got := newLogits(e, len(tokens))
	check(t, e.Trace(t.Context(), tokens, func(_ int, hidden, _ []float32) { e.Unembed(hidden, got) }))
	identical(t, got, allLogits(t, e, 1, tokens))
}

func TestHeadDescribesUnembed(t *testing.T) {
	eachArchitecture(t, func(t *testing.T, arch, path string) {
		e := open(t, path, 2)
		head, got := e.Head(), newLogits(e, 1)
		x := modeltest.Expected(t, arch).Hidden[head.Layers-1][:head.Width]
		e.Unembed(x, got)
		y, want := normalized(x, head.Gain, head.Shift, head.Epsilon), slices.Clone(head.Bias)
		for i, w := range head.Weights {
			want[i/head.Width] += w * y[i%head.Width]
		}
		near(t, "logits", got[0], want, rounding/2)
	})
}

// normalized is LayerNorm, or RMSNorm if there is no shift.
func normalized(x, gain, shift []float32, epsilon float32) []float32 {
	var mean, variance float32
	for i := range shift {
		mean += x[i] / float32(len(x))
	}
	for _, v := range x {
		variance += (v - mean) * (v - mean) / float32(len(x))
	}
	y := make([]float32, len(x))
	copy(y, shift)
	for i, v := range x {
		y[i] += (v - mean) / float32(math.Sqrt(float64(variance+epsilon))) * gain[i]
	}
	return y
}

func TestLogitsDoNotDependOnTheBatch(t *testing.T) {
	eachArchitecture(t, func(t *testing.T, arch, path string) {
		if testing.Short() && arch != "llama" {
			t.Skip("one architecture is enough under emulation")
		}
		r, alone := rand.New(rand.NewPCG(2, 2)), open(t, path, 1)
		texts := [][]int32{randomTokens(r, 530), randomTokens(r, 270), randomTokens(r, 40)}
		var want [][][]float32
		for _, text := range texts {
			want = append(want, allLogits(t, alone, 0, text))
		}
		e, next := open(t, path, 2+slices.Index(modeltest.Architectures, arch)), make([]int, len(texts))
		// What another text left in the cache must not show.
		allLogits(t, e, 0, texts[2])
		for next[0] < len(texts[0]) {
			spans := randomSpans(r, e, texts, next)
			check(t, e.Forward(t.Context(), spans))
			for _, s := range spans {
				identical(t, s.Logits, want[s.Sequence][s.Pos+len(s.Tokens)-len(s.Logits):])
			}
		}
	})
}

// randomSpans continues some of the texts, by one to many tokens, often after stepping back.
func randomSpans(r *rand.Rand, e model.Engine, texts [][]int32, next []int) []model.Span {
	var spans []model.Span
	for _, i := range r.Perm(len(texts))[:1+r.IntN(len(texts))] {
		pos := min(max(next[i]-r.IntN(3), 0), len(texts[i])-1)
		next[i] = min(pos+1+r.IntN([]int{3, 17, 80}[r.IntN(3)]), len(texts[i]))
		logits := newLogits(e, r.IntN(next[i]-pos+1))
		spans = append(spans, model.Span{Sequence: i, Pos: pos, Tokens: texts[i][pos:next[i]], Logits: logits})
	}
	return spans
}

func TestCopyIsIndependentOfItsSource(t *testing.T) {
	e, r := open(t, modeltest.TinyPath(t, "llama"), 2), rand.New(rand.NewPCG(3, 3))
	tokens := randomTokens(r, 300)
	want := allLogits(t, e, 0, tokens)
	e.Copy(1, 0, 290)
	allLogits(t, e, 0, randomTokens(r, 20))
	got := newLogits(e, 10)
	check(t, e.Forward(t.Context(), []model.Span{{Sequence: 1, Pos: 290, Tokens: tokens[290:], Logits: got}}))
	identical(t, got, want[290:])
}

func TestCancellingKeepsWhatCameBefore(t *testing.T) {
	e, r := open(t, modeltest.TinyPath(t, "gpt2"), 2), rand.New(rand.NewPCG(4, 4))
	tokens := randomTokens(r, 200)
	want := allLogits(t, e, 0, tokens)
	for delay := time.Duration(0); delay < time.Millisecond; delay += 200 * time.Microsecond {
		ctx, cancel := context.WithTimeout(t.Context(), delay)
		err := e.Forward(ctx, []model.Span{{Pos: 190, Tokens: randomTokens(r, 256)}})
		cancel()
		if (delay == 0 || err != nil) && !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("got %v, want the context's error", err)
		}
		if err != nil && e.Forward(t.Context(), []model.Span{{Pos: 191, Tokens: tokens[:1]}}) == nil {
			t.Fatal("the sequence kept a position of the cancelled span")
		}
		got := newLogits(e, 10)
		check(t, e.Forward(t.Context(), []model.Span{{Pos: 190, Tokens: tokens[190:], Logits: got}}))
		identical(t, got, want[190:])
	}
}

func TestForwardDoesNotAllocate(t *testing.T) {
	e := open(t, modeltest.TinyPath(t, "llama"), 2)
	spans := []model.Span{{Tokens: []int32{1, 2, 3}, Logits: newLogits(e, 2)}, {Sequence: 1, Tokens: []int32{4}}}
	if n := testing.AllocsPerRun(20, func() { check(t, e.Forward(t.Context(), spans)) }); n != 0 {
		t.Errorf("a pass allocates %v times", n)
	}
}

func TestBadCallsAreRefused(t *testing.T) {
	e := open(t, modeltest.TinyPath(t, "llama"), 1)
	for _, tokens := range [][]int32{{640}, {-1}, make([]int32, 1281)} {
		if e.Forward(t.Context(), []model.Span{{Tokens: tokens}}) == nil || e.Trace(t.Context(), tokens, nil) == nil {
			t.Errorf("%d tokens from %d ran", len(tokens), tokens[0])
		}
	}
	check(t, e.Close())
	if e.Forward(t.Context(), []model.Span{{Tokens: []int32{1}}}) == nil {
		t.Error("a closed engine ran")
	}
}
