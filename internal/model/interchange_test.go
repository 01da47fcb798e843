package model_test

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"completer/internal/model"
	"completer/internal/model/gguf"
	"completer/internal/model/load"
	"completer/internal/model/modeltest"
)

// These tests read what llama.cpp's tools wrote. .ci/slow/interchange.sh prepares the files.

// preparedPath returns a path in the folder that a variable names, or skips the test.
func preparedPath(tb testing.TB, variable string, name ...string) string {
	if os.Getenv(variable) == "" {
		tb.Skipf("a script in .ci/slow sets %s and runs this", variable)
	}
	return filepath.Join(os.Getenv(variable), filepath.Join(name...))
}

func interchangePath(t *testing.T, name string) string {
	return preparedPath(t, "COMPLETER_TEST_INTERCHANGE", name)
}

func TestInterchangeOfRequantizedFiles(t *testing.T) {
	for _, o := range engines() {
		for _, arch := range modeltest.Architectures {
			o.Name = interchangePath(t, arch+"-q8.gguf")
			t.Run(o.Engine+"/"+arch, subject{modeltest.Open(t, o), modeltest.Expected(t, arch)}.equalsTransformers)
		}
	}
}

func TestInterchangeConvertersAgreeToTheByte(t *testing.T) {
	open := func(name string) *gguf.File {
		file, err := gguf.Open(interchangePath(t, name))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = file.Close() })
		return file
	}
	ours, theirs := open("ours.gguf"), open("theirs.gguf")
	if len(ours.Tensors) != len(theirs.Tensors) {
		t.Fatalf("%d tensors, want %d", len(ours.Tensors), len(theirs.Tensors))
	}
	for _, want := range theirs.Tensors {
		if got, _ := ours.Tensor(want.Name); got.Type != want.Type || !slices.Equal(got.Shape, want.Shape) || !bytes.Equal(got.Data, want.Data) {
			t.Errorf("%s differs", want.Name)
		}
	}
	for key, got := range ours.Metadata {
		if want, ok := theirs.Metadata[key]; ok && key != "general.name" && !reflect.DeepEqual(got, want) {
			t.Errorf("%s differs", key)
		}
	}
}

func TestInterchangeOfATrainedModel(t *testing.T) {
	for _, o := range engines() {
		for _, name := range []string{"theirs.gguf", "q4.gguf"} {
			o.Name, o.Limits = interchangePath(t, name), model.Limits{Context: 64}
			if o.Engine == load.CPU && name == "q4.gguf" {
				if _, err := load.Model(t.Context(), o); err == nil || !strings.Contains(err.Error(), "--engine llamacpp") {
					t.Errorf("Q4_0 on the cpu engine: %v", err)
				}
				continue
			}
			m := modeltest.Open(t, o)
			rows := modeltest.Logits(t, m, 0, 0, m.Encode(nil, "import numpy as np\nimport pandas as"))
			last := rows[len(rows)-1]
			if got := m.Vocabulary().Pieces[slices.Index(last, slices.Max(last))]; got != " pd" {
				t.Errorf("%s on %s goes on with %q", name, o.Engine, got)
			}
		}
	}
}

// llama.cpp's source has the real vocabularies of several families, with the ids that Hugging Face gives some texts.
func TestPublishedVocabularies(t *testing.T) {
	for _, family := range []string{"gpt-2", "qwen2", "llama-bpe", "starcoder", "refact"} {
		path := preparedPath(t, "COMPLETER_TEST_VOCABULARIES", "ggml-vocab-"+family+".gguf")
		tokenizer, err := load.Tokenizer(t.Context(), path, nil)
		if err != nil {
			t.Fatal(err)
		}
		in, _ := os.ReadFile(path + ".inp")
		out, _ := os.ReadFile(path + ".out")
		texts, lines := strings.Split(string(in), "\n__ggml_vocab_test__\n"), strings.Split(string(out), "\n")
		if len(texts) < 40 || len(lines) != len(texts) {
			t.Fatalf("%s: %d texts and %d answers", family, len(texts), len(lines))
		}
		for i, text := range texts {
			var got []string
			for _, id := range tokenizer.Encode(nil, text) {
				got = append(got, strconv.Itoa(int(id)))
			}
			if want := strings.Fields(lines[i]); !slices.Equal(got, want) {
				t.Errorf("%s: %q gives %v, want %v", family, text, got, want)
			}
		}
	}
}
