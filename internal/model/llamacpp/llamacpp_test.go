//go:build llamacpp

package llamacpp_test

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hybridgroup/yzma/pkg/loader"

	"completer/internal/model"
	"completer/internal/model/gguf"
	"completer/internal/model/llamacpp"
	"completer/internal/model/load"
	"completer/internal/model/modeltest"
	"completer/internal/model/tokenizer"
)

// The engine itself is tested by the conformance suite in package model.

func options(tb testing.TB, path string) load.Options {
	lib := os.Getenv("COMPLETER_TEST_LLAMA_LIB")
	if lib == "" {
		tb.Skip("set COMPLETER_TEST_LLAMA_LIB to the folder of llama.cpp's libraries")
	}
	return load.Options{Name: path, Engine: load.LlamaCpp, LlamaLib: lib, Limits: model.Limits{Threads: 1, Context: 64}}
}

// rewritten returns the tiny Llama with other metadata.
func rewritten(t *testing.T, changes gguf.Metadata) string {
	file, err := gguf.Open(modeltest.TinyPath(t, "llama"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	maps.Copy(file.Metadata, changes)
	var tensors []gguf.Source
	for _, tensor := range file.Tensors {
		tensors = append(tensors, gguf.Source{Name: tensor.Name, Shape: tensor.Shape, Type: tensor.Type, Data: func() []byte { return tensor.Data }})
	}
	var data bytes.Buffer
	if err := gguf.Write(&data, file.Metadata, tensors); err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "changed.gguf")
	if err := os.WriteFile(path, data.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// sentencePiece defines a vocabulary of the given number of bytes, a few words, and a special token that they build.
func sentencePiece(byteTokens int) gguf.Metadata {
	tokens := []string{"<unk>", "<s>", "</s>", "<|marker|>", "▁", "a", "▁a", "aa", "<", "s>", "s", ">"}
	types := []int32{2, 3, 3, 4, 1, 1, 1, 1, 1, 1, 1, 1}
	for b := range byteTokens {
		tokens, types = append(tokens, fmt.Sprintf("<0x%02X>", b)), append(types, 6)
	}
	for len(tokens) < 640 {
		tokens, types = append(tokens, fmt.Sprint("unused", len(tokens))), append(types, tokenizer.Unused)
	}
	return gguf.Metadata{
		tokenizer.KeyModel: "llama", tokenizer.KeyTokens: tokens, tokenizer.KeyTypes: types,
		tokenizer.KeyStart: uint32(1), tokenizer.KeyEnd: uint32(2), tokenizer.KeyAddStart: true,
	}
}

// checkAnyText gives a tokenizer the texts that would crash llama.cpp's, or make it yield a special token.
func checkAnyText(t *testing.T, tokenizer model.Tokenizer) {
	v, r := tokenizer.Vocabulary(), rand.New(rand.NewPCG(1, 1))
	var noise strings.Builder
	for range 5000 {
		noise.WriteByte(byte(r.IntN(256)))
		noise.WriteRune(rune(r.IntN(0x11000)))
	}
	for _, text := range []string{
		"", "a a aa\n\tx = '字🙂'  ", "a\x00b\xff\xed\xa0\x80\xf7\xbf\xbf\xbf", strings.ReplaceAll(noise.String(), "▁", ""),
		strings.Repeat("a", 1<<17), strings.Repeat("\n", 1<<15), strings.Repeat(" ", 1<<17), strings.Repeat("字", 1<<15),
		strings.ReplaceAll(strings.Join(slices.Sorted(maps.Keys(v.Special)), " "), "▁", "_"),
	} {
		tokens, want := tokenizer.Encode(nil, text), strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", ""), "\ufffd")
		if slices.ContainsFunc(tokens, func(id int32) bool { return v.Pieces[id] == "" }) {
			t.Errorf("%.40q gives a special token", text)
		}
		if got := v.Decode(tokens); got != want && len(text) != noise.Len() {
			t.Errorf("%.40q came back as %.40q", text, got)
		}
	}
	const left, right = "if a", " a:\n    aa"
	if !slices.Equal(tokenizer.Encode(tokenizer.Encode(nil, left), right), tokenizer.Encode(nil, left+right)) {
		t.Error("the parts differ from the whole")
	}
}

func TestTokenizersThatOursCannotRead(t *testing.T) {
	for name, changes := range map[string]gguf.Metadata{"SentencePiece": sentencePiece(256), "BPE": {tokenizer.KeyPre: "falcon"}} {
		t.Run(name, func(t *testing.T) {
			path := rewritten(t, changes)
			if _, err := load.Model(t.Context(), load.Options{Name: path}); err == nil || !strings.Contains(err.Error(), "--engine llamacpp") {
				t.Errorf("the cpu engine says %v", err)
			}
			m := modeltest.Open(t, options(t, path))
			modeltest.Logits(t, m, 0, 0, m.Encode(m.Vocabulary().Start, "a a"))
			if err := m.Close(); err != nil {
				t.Fatal(err)
			}
			checkAnyText(t, m.Tokenizer) // it outlives the engine
		})
	}
}

func TestPublishedVocabularies(t *testing.T) {
	dir := os.Getenv("COMPLETER_TEST_VOCABULARIES")
	if dir == "" {
		t.Skip(".ci/slow/interchange.sh runs this")
	}
	if err := llamacpp.Load(options(t, "").LlamaLib); err != nil {
		t.Fatal(err)
	}
	for _, family := range []string{"llama-spm", "deepseek-coder"} {
		t.Run(family, func(t *testing.T) {
			native, err := llamacpp.OpenTokenizer(filepath.Join(dir, "ggml-vocab-"+family+".gguf"))
			if err != nil {
				t.Fatal(err)
			}
			checkAnyText(t, native)
		})
	}
}

func TestBadModelsAreExplained(t *testing.T) {
	for want, changes := range map[string]gguf.Metadata{
		"unknown model architecture": {"general.architecture": "novel"},
		"wrong shape":                {"llama.feed_forward_length": uint32(64)},
		"unknown pre-tokenizer":      {tokenizer.KeyPre: "novel"},
		"lacks tokens for some":      sentencePiece(200),
		"block_count":                {"llama.block_count": uint32(100000)},
		"context_length":             {"llama.context_length": uint32(0)},
		"epsilon":                    {"llama.attention.layer_norm_rms_epsilon": float32(-1)},
		"expert_count":               {"llama.expert_count": uint32(3)},
		"rope.scaling.type":          {"llama.rope.scaling.type": "novel"},
		"list of tokens":             {tokenizer.KeyModel: "llama", tokenizer.KeyTokens: slices.Repeat([]string{"a"}, 640)},
	} {
		if _, err := load.Model(t.Context(), options(t, rewritten(t, changes))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestBadLibrariesAreExplained(t *testing.T) {
	options(t, "")
	check := func(dir, want string) {
		t.Helper()
		if err := llamacpp.Start(dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	dir := t.TempDir()
	check(dir, "--llama-lib")
	if err := os.WriteFile(loader.GetLibraryFilename(dir, "llama"), []byte("not a library"), 0o600); err != nil {
		t.Fatal(err)
	}
	check(dir, "built for this system")
	for source, want := range map[string]string{
		"int other;": "b9180 to b9459",
		"struct p { long fields[40]; } llama_context_default_params(void) { return (struct p){0}; }": "another size",
	} {
		dir := t.TempDir()
		compile := exec.Command("cc", "-shared", "-fPIC", "-xc", "-", "-o", loader.GetLibraryFilename(dir, "llama"))
		compile.Stdin = strings.NewReader(source)
		if output, err := compile.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		check(dir, want)
	}
}
