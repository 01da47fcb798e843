package model_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"completer/internal/model"
	"completer/internal/model/convert"
	"completer/internal/model/load"
	"completer/internal/model/modeltest"
)

// These tests compare with what scripts/make_references.py recorded. .ci/slow/references.sh runs both.

var tokenizerFamilies = []string{"smollm2", "codegen", "qwen2", "llama3"}

func referencePath(tb testing.TB, name ...string) string {
	return preparedPath(tb, "COMPLETER_TEST_REFERENCES", name...)
}

func readReference[T any](tb testing.TB, name ...string) (value T) {
	data, err := os.ReadFile(referencePath(tb, name...))
	if err == nil {
		err = json.Unmarshal(data, &value)
	}
	if err != nil {
		tb.Fatal(err)
	}
	return value
}

func referenceTokenizer(tb testing.TB, family string) model.Tokenizer {
	tb.Setenv("HF_HOME", tb.TempDir())
	tokenizer, err := load.Tokenizer(tb.Context(), referencePath(tb, "tokens", family), nil)
	if err != nil {
		tb.Fatal(err)
	}
	return tokenizer
}

func TestReferenceTokens(t *testing.T) {
	corpus := readReference[[]string](t, "corpus.json")
	size := len(strings.Join(corpus, ""))
	if size < 5e6 {
		t.Fatalf("the corpus has only %d bytes", size)
	}
	for _, family := range tokenizerFamilies {
		tokenizer, want := referenceTokenizer(t, family), readReference[[][]int32](t, "tokens", family, "ids.json")
		for i, text := range corpus {
			if got := tokenizer.Encode(nil, text); !slices.Equal(got, want[i]) {
				t.Errorf("%s: text %d differs: %d tokens, want %d", family, i, len(got), len(want[i]))
			}
		}
		t.Logf("%s: %d tokens from %d bytes", family, len(slices.Concat(want...)), size)
	}
}

// maxDivergence is the mean KL divergence allowed, in nats.
const maxDivergence = 0.012

func TestReferenceLogits(t *testing.T) {
	for _, name := range []string{"HuggingFaceTB/SmolLM2-135M", "openai-community/gpt2"} {
		t.Run(filepath.Base(name), func(t *testing.T) {
			texts, want := readLogits(t, name)
			labels, results := []string{"transformers"}, [][][]float32{want}
			for _, o := range engines() {
				got := runTexts(t, o, name, texts)
				for i, other := range results {
					if !(compare(t, o.Engine+" from "+labels[i], other, got) <= maxDivergence) {
						t.Errorf("that is over %v", maxDivergence)
					}
				}
				labels, results = append(labels, o.Engine), append(results, got)
			}
		})
	}
}

func runTexts(t *testing.T, o load.Options, name string, texts [][]int32) (logits [][]float32) {
	o.Name, o.Limits = name, model.Limits{Context: len(texts[0])}
	m := modeltest.Open(t, o)
	for _, tokens := range texts {
		logits = append(logits, modeltest.Logits(t, m, 0, 0, tokens)...)
	}
	return logits
}

// compare logs and returns the divergence.
func compare(t *testing.T, label string, want, got [][]float32) float64 {
	top := func(row []float32) int { return slices.Index(row, slices.Max(row)) }
	same := 0
	for i := range want {
		if top(want[i]) == top(got[i]) {
			same++
		}
	}
	divergence := modeltest.Divergence(want, got)
	t.Logf("%s: mean KL %.5f, same top token at %.1f%% of %d positions", label, divergence, 100*float64(same)/float64(len(want)), len(want))
	return divergence
}

func readLogits(t *testing.T, name string) (texts [][]int32, logits [][]float32) {
	data, err := os.ReadFile(referencePath(t, "logits", name))
	if err != nil {
		t.Fatal(err)
	}
	tensors, err := convert.ParseSafetensors(data)
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range modeltest.Rows(tensors["tokens"]) {
		tokens := make([]int32, len(row))
		for i, id := range row {
			tokens[i] = int32(id)
		}
		texts = append(texts, tokens)
	}
	return texts, slices.Collect(slices.Chunk(tensors["logits"].Values(), tensors["logits"].Shape[2]))
}

// BenchmarkEncode runs on one core. Each text is a call of its own, with nothing remembered from the others.
func BenchmarkEncode(b *testing.B) {
	corpus := readReference[[]string](b, "corpus.json")
	for _, family := range tokenizerFamilies {
		benchmarkEncode(b, family+"/files", referenceTokenizer(b, family), corpus...)
	}
	tokenizer := referenceTokenizer(b, "smollm2")
	benchmarkEncode(b, "smollm2/lines", tokenizer, slices.Collect(strings.Lines(strings.Join(corpus, "")))...)
	for name, size := range map[string]int{"100KB": 1e5, "1MB": 1e6, "10MB": 1e7} {
		benchmarkEncode(b, "smollm2/one-letter-"+name, tokenizer, strings.Repeat("a", size))
		benchmarkEncode(b, "smollm2/blank-lines-"+name, tokenizer, strings.Repeat("\n", size))
	}
}

func benchmarkEncode(b *testing.B, name string, tokenizer model.Tokenizer, texts ...string) {
	b.Run(name, func(b *testing.B) {
		b.SetBytes(int64(len(strings.Join(texts, ""))))
		var tokens []int32
		for b.Loop() {
			for _, text := range texts {
				tokens = tokenizer.Encode(tokens[:0], text)
			}
		}
	})
}
