package convert_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"completer/internal/model/convert"
	"completer/internal/model/gguf"
	"completer/internal/model/modeltest"
	"completer/internal/model/tokenizer"
)

// That the converted weights compute the right function is shown by the conformance suite in package model.

// edit changes one file of a checkpoint. A nil result deletes it.
type edit func([]byte) []byte

func replace(old, with string) edit {
	return func(data []byte) []byte { return bytes.Replace(data, []byte(old), []byte(with), 1) }
}

func remove([]byte) []byte     { return nil }
func halve(data []byte) []byte { return data[:len(data)/2] }
func pointer([]byte) []byte    { return []byte("version https://git-lfs.github.com/spec/v1\n") }

// converted returns the GGUF file of an edited checkpoint, and checks that a failure leaves nothing behind.
func converted(ctx context.Context, t *testing.T, arch string, o convert.Options, edits map[string]edit) ([]byte, error) {
	dir, out := modeltest.Folder(t, arch), filepath.Join(t.TempDir(), "out.gguf")
	for name, change := range edits {
		path := filepath.Join(dir, name)
		data, _ := os.ReadFile(path)
		_ = os.Remove(path)
		if data = change(data); data != nil {
			if err := os.WriteFile(path, data, 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
	if err := convert.Convert(ctx, dir, out, o); err != nil {
		if left, _ := os.ReadDir(filepath.Dir(out)); len(left) > 0 {
			t.Errorf("a failure left %v", left)
		}
		return nil, err
	}
	return os.ReadFile(out)
}

func TestBadCheckpointsAreExplained(t *testing.T) {
	const config, shard = "config.json", "model-00002-of-00002.safetensors"
	for _, c := range []struct {
		arch, file string
		edit       edit
		want       string
	}{
		{"llama", config, remove, "no config.json"},
		{"llama", config, halve, "unexpected end"},
		{"llama", config, replace(",\n", ",,\n"), "config.json:4: invalid character"},
		{"llama", config, replace(`"model_type"`, `"type"`), "no model_type"},
		{"llama", config, replace(`"llama"`, `"mamba"`), "--engine llamacpp"},
		{"llama", config, replace(`"silu"`, `"relu"`), "activation relu"},
		{"llama", config, replace(`"default"`, `"yarn"`), "yarn scaling"},
		{"llama", config, replace(`"num_attention_heads": 3`, `"num_attention_heads": 0`), "sizes"},
		{"llama", config, replace(`"intermediate_size": 128`, `"intermediate_size": 64`), "has the shape [128 96]"},
		{"llama", config, replace(`"num_hidden_layers": 3`, `"num_hidden_layers": 2`), "has no place"},
		{"llama", config, replace(`"vocab_size": 640`, `"vocab_size": 600`), "the model has 600 tokens"},
		{"llama", "model.safetensors", remove, "neither"},
		{"llama", "model.safetensors", halve, "truncated"},
		{"llama", "model.safetensors", replace(`"BF16"`, `"I16" `), "unquantised"},
		{"llama", "model.safetensors", pointer, "git lfs pull"},
		{"llama", "tokenizer.json", pointer, "git lfs pull"},
		{"llama", config, replace("{", `{"quantization_config": {"bits": 4},`), "unquantised"},
		{"codegen", config, replace("{", `{"auto_map": {"AutoModelForCausalLM": "own.Model"},`), "code of its own"},
		{"llama", "tokenizer.json", remove, "tokenizer.json is missing"},
		{"llama", "tokenizer.json", replace(`"Digits"`, `"Metaspace"`), "Metaspace"},
		{"llama", "tokenizer.json", replace(`"add_prefix_space":false`, `"add_prefix_space":true`), "PrefixSpace"},
		{"qwen2", "tokenizer.json", replace(`"NFC"`, `"NFKC"`), "NFKC"},
		{"qwen2", shard, remove, "is a shard missing?"},
		{"qwen2", config, replace(`"use_sliding_window": false`, `"use_sliding_window": true`), "sliding"},
		{"gpt2", config, replace(`inverse_layer_idx": false`, `inverse_layer_idx": true`), "scale of attention"},
		{"codegen", "pytorch_model.bin", halve, "truncated"},
		{"codegen", "merges.txt", replace("\n", "\nno such\n"), "does not exist"},
	} {
		_, err := converted(t.Context(), t, c.arch, convert.Options{}, map[string]edit{c.file: c.edit})
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s's %s: got %v, want %q", c.arch, c.file, err, c.want)
		}
	}
}

func TestOtherSpellingsGiveTheSameFile(t *testing.T) {
	windows := func(data []byte) []byte {
		return append([]byte("\ufeff"), bytes.ReplaceAll(data, []byte("\n"), []byte("\r\n"))...)
	}
	powerShell := func(data []byte) []byte {
		wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(data)
		return wide
	}
	for _, c := range []struct {
		arch  string
		edits map[string]edit
	}{
		{"codegen", map[string]edit{"config.json": windows, "merges.txt": windows, "vocab.json": windows}},
		{"codegen", map[string]edit{"merges.txt": func(data []byte) []byte { return append(data[:len(data)-1], " \n \n"...) }}},
		{"codegen", map[string]edit{"config.json": powerShell, "merges.txt": powerShell}},
		{"codegen", map[string]edit{"tokenizer_config.json": replace(`"<|endoftext|>"`, `{"content": "<|endoftext|>"}`)}},
		{"codegen", map[string]edit{"tokenizer_config.json": remove, "config.json": replace(`"eos_token_id": 590`, `"eos_token_id": 2`)}},
		{"llama", map[string]edit{"config.json": replace(`"rope_parameters"`, `"rope_theta": 1e5, "rope_scaling": null, "unused"`)}},
		{"llama", map[string]edit{"pytorch_model.bin": func([]byte) []byte { return []byte("an older copy") }}},
	} {
		want, _ := converted(t.Context(), t, c.arch, convert.Options{}, nil)
		if got, err := converted(t.Context(), t, c.arch, convert.Options{}, c.edits); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s with %d edits differs: %v", c.arch, len(c.edits), err)
		}
	}
}

func parsed(t *testing.T, arch string, o convert.Options, edits map[string]edit) *gguf.File {
	data, err := converted(t.Context(), t, arch, o, edits)
	if err != nil {
		t.Fatal(err)
	}
	file, err := gguf.Parse(data)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func TestPrecision(t *testing.T) {
	for arch, stored := range map[string]gguf.Type{"llama": gguf.BF16, "codegen": gguf.F16, "gpt2": gguf.F32} {
		for quantize, matrix := range map[bool]gguf.Type{false: stored, true: gguf.Q8_0} {
			for _, tensor := range parsed(t, arch, convert.Options{Quantize: quantize}, nil).Tensors {
				want := matrix
				if len(tensor.Shape) == 1 || tensor.Name == "position_embd.weight" {
					want = gguf.F32
				}
				if tensor.Type != want {
					t.Errorf("%s: %s is %v, want %v", arch, tensor.Name, tensor.Type, want)
				}
			}
		}
	}
}

func TestVocabularies(t *testing.T) {
	codeGen, qwen := modeltest.Tokenizer(t, "codegen").Vocabulary(), modeltest.Tokenizer(t, "qwen2").Vocabulary()
	if len(codeGen.Pieces) != 640 || codeGen.Pieces[639] != "" || len(codeGen.Special) != 1 || codeGen.Start != nil {
		t.Errorf("CodeGen: %d pieces, special %v, start %v", len(codeGen.Pieces), codeGen.Special, codeGen.Start)
	}
	if id, ok := qwen.Special["<|fim_prefix|>"]; !ok || qwen.Pieces[id] != "" {
		t.Errorf("Qwen2's markers are not special: %v", qwen.Special)
	}
	template := `"post_processor":{"type":"Sequence","processors":[{"single":[{"SpecialToken":{"id":"<|endoftext|>"}}]}]}`
	file := parsed(t, "llama", convert.Options{}, map[string]edit{"tokenizer.json": replace(`"post_processor":null`, template)})
	if add, _ := file.Bool(tokenizer.KeyAddStart); !add {
		t.Error("the template's start token is lost")
	}
}

func TestCancellation(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := converted(ctx, t, "llama", convert.Options{}, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func FuzzSafetensors(f *testing.F) {
	header := `{"__metadata__":{},"a":{"dtype":"F16","shape":[2,3],"data_offsets":[0,12]},"b":{"dtype":"U8","shape":[],"data_offsets":[12,13]}}`
	f.Add(append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header+"0123456789abc"...))
	f.Fuzz(func(t *testing.T, data []byte) {
		tensors, _ := convert.ParseSafetensors(data)
		for name, tensor := range tensors {
			if tensor.Row != nil && 2*len(tensor.Values()) > len(data) {
				t.Errorf("%q has more values than the file", name)
			}
		}
	})
}

// FuzzDescriptions holds that no config.json or tokenizer.json causes a panic.
func FuzzDescriptions(f *testing.F) {
	config, _ := fs.ReadFile(modeltest.Checkpoint(f, "codegen"), "config.json")
	f.Add(config, []byte(`{"pre_tokenizer":{"type":"ByteLevel"},"added_tokens":[{"id":3,"content":"<|endoftext|>"}],
		"model":{"vocab":{"a":0,"b":1,"ab":2},"merges":[["a","b"]]}}`))
	dir := modeltest.Folder(f, "codegen")
	f.Fuzz(func(t *testing.T, config, definition []byte) {
		if err := errors.Join(os.WriteFile(filepath.Join(dir, "config.json"), config, 0o600),
			os.WriteFile(filepath.Join(dir, "tokenizer.json"), definition, 0o600)); err != nil {
			t.Fatal(err)
		}
		_ = convert.Check(dir)
	})
}
