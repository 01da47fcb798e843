// Package modeltest gives tests real models: small random checkpoints of each architecture, with what transformers
// computes from them, and optionally one with trained weights. scripts/make_fixtures.py writes the checkpoints.
//
// An architecture is one of Architectures. Each has 640 outputs and a tokenizer of its family's kind, trained on a
// little Python. Loading one takes some milliseconds, and every call gives a new model that closes with the test.
package modeltest

import (
	"embed"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"completer/internal/model"
	"completer/internal/model/convert"
	"completer/internal/model/load"
)

// Architectures names the checkpoints. CodeGen's has added tokens for indentation and unused outputs, and Qwen2's has
// fill-in-the-middle markers. GPT-2's has 1,024 positions, and the others 2,048.
var Architectures = []string{"llama", "codegen", "qwen2", "gpt2"}

//go:embed testdata
var testdata embed.FS

// limits leaves room for several sequences of a real model.
var limits = model.Limits{Context: 2048, CacheBytes: 512 << 20}

// must is curried so that it can take a call's results as they are.
func must[T any](value T, err error) func(testing.TB) T {
	return func(tb testing.TB) T {
		tb.Helper()
		if err != nil {
			tb.Fatal(err)
		}
		return value
	}
}

// Checkpoint returns the files of a random checkpoint, as the hub would serve them.
func Checkpoint(tb testing.TB, arch string) fs.FS {
	tb.Helper()
	return must(fs.Sub(testdata, "testdata/"+arch))(tb)
}

// Folder returns a copy of a random checkpoint, which the test may change.
func Folder(tb testing.TB, arch string) string {
	tb.Helper()
	dir := filepath.Join(tb.TempDir(), arch)
	if err := os.CopyFS(dir, Checkpoint(tb, arch)); err != nil {
		tb.Fatal(err)
	}
	return dir
}

// TinyPath returns a random checkpoint as a GGUF file.
func TinyPath(tb testing.TB, arch string) string {
	tb.Helper()
	dir := Folder(tb, arch)
	if err := load.Convert(tb.Context(), dir, dir+".gguf", false, nil); err != nil {
		tb.Fatal(err)
	}
	return dir + ".gguf"
}

// Tiny returns a random checkpoint on the cpu engine.
func Tiny(tb testing.TB, arch string) *model.Model {
	tb.Helper()
	return Open(tb, load.Options{Name: TinyPath(tb, arch), Limits: model.Limits{CacheBytes: 16 << 20}})
}

// Tokenizer returns the tokenizer of a random checkpoint.
func Tokenizer(tb testing.TB, arch string) model.Tokenizer {
	tb.Helper()
	return must(load.Tokenizer(tb.Context(), TinyPath(tb, arch), nil))(tb)
}

// RealName returns $COMPLETER_TEST_MODEL, or skips the test.
func RealName(tb testing.TB) string {
	tb.Helper()
	name := os.Getenv("COMPLETER_TEST_MODEL")
	if name == "" {
		tb.Skip("set COMPLETER_TEST_MODEL to run this on a trained model")
	}
	return name
}

// Real returns $COMPLETER_TEST_MODEL on the cpu engine, or skips the test.
func Real(tb testing.TB) *model.Model {
	tb.Helper()
	return Open(tb, load.Options{Name: RealName(tb), Limits: limits})
}

// Open loads a model that closes with the test.
func Open(tb testing.TB, o load.Options) *model.Model {
	tb.Helper()
	m := must(load.Model(tb.Context(), o))(tb)
	tb.Cleanup(func() {
		if err := m.Close(); err != nil {
			tb.Error(err)
		}
	})
	return m
}

// Reference is what Hugging Face's libraries compute from a checkpoint, in float32.
type Reference struct {
	// Text encodes as Tokens. The model ran on the first len(Logits) of them.
	Text   string
	Tokens []int32
	// Logits is by position.
	Logits [][]float32
	// Hidden is each block's output, before any final norm, as [layer][position*width+i].
	Hidden [][]float32
	// ToFirst is each head's attention to the first token, as [layer][position*heads+head].
	ToFirst [][]float32
}

// Expected returns the reference of a random checkpoint.
func Expected(tb testing.TB, arch string) Reference {
	tb.Helper()
	files := Checkpoint(tb, arch)
	var r Reference
	if err := json.Unmarshal(must(fs.ReadFile(files, "reference.json"))(tb), &r); err != nil {
		tb.Fatal(err)
	}
	tensors := must(convert.ParseSafetensors(must(fs.ReadFile(files, "reference.safetensors"))(tb)))(tb)
	r.Logits, r.Hidden, r.ToFirst = Rows(tensors["logits"]), Rows(tensors["hidden"]), Rows(tensors["to_first"])
	return r
}

// Rows splits a tensor's values along its first dimension.
func Rows(t convert.Tensor) [][]float32 {
	values := t.Values()
	return slices.Collect(slices.Chunk(values, len(values)/t.Shape[0]))
}
