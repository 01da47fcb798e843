package model_test

import (
	"context"
	"errors"
	"math"
	"os"
	"slices"
	"testing"

	"completer/internal/model"
	"completer/internal/model/load"
	"completer/internal/model/modeltest"
)

// Every engine must pass this suite. llamacpp joins it when COMPLETER_TEST_LLAMA_LIB names its libraries.

// tolerance is the error allowed in a row of logits, relative to the row's spread. On these random weights, rounding
// to 8 bits costs up to 0.08, and a wrong order of the rotary rows 0.5 or more.
const tolerance = 0.15

const contextLength = 300

type subject struct {
	*model.Model
	modeltest.Reference
}

func engines() []load.Options {
	all := []load.Options{{Engine: load.CPU}}
	if lib := os.Getenv("COMPLETER_TEST_LLAMA_LIB"); lib != "" {
		all = append(all, load.Options{Engine: load.LlamaCpp, LlamaLib: lib})
	}
	return all
}

func TestEngines(t *testing.T) {
	for _, o := range engines() {
		for _, arch := range modeltest.Architectures {
			t.Run(o.Engine+"/"+arch, func(t *testing.T) {
				o.Name, o.Limits = modeltest.TinyPath(t, arch), model.Limits{Threads: 1, Context: contextLength, CacheBytes: 4 << 20}
				s := subject{modeltest.Open(t, o), modeltest.Expected(t, arch)}
				if info := s.Info(); info.Engine != o.Engine || info.Context != contextLength || info.Sequences < 3 {
					t.Fatalf("info is %+v", info)
				}
				t.Run("equals transformers", s.equalsTransformers)
				t.Run("steps and rewinds", s.stepsAndRewinds)
				t.Run("batches", s.batches)
				t.Run("copies", s.copies)
				t.Run("cancels", s.cancels)
				t.Run("refuses", s.refuses)
				t.Run("fills its context", s.fillsContext)
			})
		}
	}
}

// check compares logits with the reference's, from a position on.
func (s subject) check(t *testing.T, pos int, got [][]float32) (worst float64) {
	t.Helper()
	for i, row := range got {
		var wrong, spread float64
		for j, want := range s.Logits[pos+i] {
			wrong += math.Pow(float64(row[j]-want), 2)
			spread += math.Pow(float64(want), 2)
		}
		if worst = max(worst, math.Sqrt(wrong/spread)); !(worst <= tolerance) {
			t.Fatalf("the logits at position %d are off by %.3f of their spread", pos+i, worst)
		}
	}
	return worst
}

// run puts the reference's tokens [from, to) in a sequence, and checks their logits.
func (s subject) run(t *testing.T, sequence, from, to int) float64 {
	t.Helper()
	return s.check(t, from, modeltest.Logits(t, s, sequence, from, s.Tokens[from:to]))
}

func (s subject) span(sequence, from, to, outputs int) model.Span {
	width := s.Info().Outputs
	rows := slices.Collect(slices.Chunk(make([]float32, outputs*width), width))
	return model.Span{Sequence: sequence, Pos: from, Tokens: s.Tokens[from:to], Logits: rows}
}

func (s subject) equalsTransformers(t *testing.T) {
	if got := s.Encode(nil, s.Text); !slices.Equal(got, s.Tokens) {
		t.Errorf("tokens are %v, want %v", got, s.Tokens)
	}
	t.Logf("worst error %.4f", s.run(t, 0, 0, len(s.Logits)))
}

func (s subject) stepsAndRewinds(t *testing.T) {
	for pos := range 20 {
		s.run(t, 1, pos, pos+1)
		modeltest.Logits(t, s, 1, pos+1, []int32{5, 6, 7}) // a draft that the next step drops
	}
}

func (s subject) batches(t *testing.T) {
	s.run(t, 0, 0, 10)
	s.run(t, 2, 0, 30)
	spans := []model.Span{s.span(2, 25, 26, 1), s.span(1, 0, 17, 0), s.span(0, 10, 19, 3)}
	if err := s.Forward(t.Context(), spans); err != nil {
		t.Fatal(err)
	}
	s.check(t, 25, spans[0].Logits)
	s.check(t, 16, spans[2].Logits)
	s.run(t, 1, 17, 20)
}

func (s subject) copies(t *testing.T) {
	other := slices.Repeat([]int32{9}, 35)
	modeltest.Logits(t, s, 1, 0, other)
	modeltest.Logits(t, s, 2, 0, other)
	s.run(t, 0, 0, 30)
	s.Copy(1, 0, 21)
	s.Copy(2, 1, 11)
	modeltest.Logits(t, s, 0, 0, other) // a copy does not depend on its source
	s.run(t, 1, 21, 25)
	s.run(t, 2, 11, 15)
	s.Copy(1, 2, 0)
	if s.Forward(t.Context(), []model.Span{s.span(1, 1, 2, 0)}) == nil {
		t.Error("an empty copy left positions behind")
	}
}

func (s subject) cancels(t *testing.T) {
	s.run(t, 0, 0, 20)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := s.Forward(ctx, []model.Span{s.span(0, 10, 30, 1)}); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	if s.Forward(t.Context(), []model.Span{s.span(0, 11, 12, 0)}) == nil {
		t.Error("positions after the cancelled span's start survive")
	}
	s.run(t, 0, 10, 15)
}

func (s subject) refuses(t *testing.T) {
	s.run(t, 0, 0, 5)
	info, one := s.Info(), []int32{1}
	for name, spans := range map[string][]model.Span{
		"negative sequence": {{Sequence: -1, Tokens: one}},
		"unknown sequence":  {{Sequence: info.Sequences, Tokens: one}},
		"repeated sequence": {{Pos: 5, Tokens: one}, {Pos: 5, Tokens: one}},
		"gap":               {{Pos: 6, Tokens: one}},
		"negative position": {{Pos: -1, Tokens: one}},
		"negative token":    {{Pos: 5, Tokens: []int32{-1}}},
		"unknown token":     {{Pos: 5, Tokens: []int32{int32(info.Outputs)}}},
		"large batch":       {{Pos: 5, Tokens: make([]int32, info.Batch+1)}},
		"too many rows":     {s.span(0, 5, 6, 2)},
		"short row":         {{Pos: 5, Tokens: one, Logits: [][]float32{{0}}}},
	} {
		if s.Forward(t.Context(), spans) == nil {
			t.Errorf("%s: no error", name)
		}
	}
	s.run(t, 0, 5, 8)
}

func (s subject) fillsContext(t *testing.T) {
	for _, sequence := range []int{0, s.Info().Sequences - 1} {
		modeltest.Logits(t, s, sequence, 0, make([]int32, contextLength))
		if s.Forward(t.Context(), []model.Span{{Sequence: sequence, Pos: contextLength, Tokens: []int32{1}}}) == nil {
			t.Error("ran past the context")
		}
	}
}
