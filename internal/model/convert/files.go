package convert

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"completer/internal/model/gguf"
	"completer/internal/source"
)

// The files of a checkpoint, besides its weights.
const (
	configFile          = "config.json"
	tokenizerFile       = "tokenizer.json"
	tokenizerConfigFile = "tokenizer_config.json"
	specialTokensFile   = "special_tokens_map.json"
	addedTokensFile     = "added_tokens.json"
	vocabularyFile      = "vocab.json"
	mergesFile          = "merges.txt"
)

// Descriptions picks, from the names of a checkpoint's files, the small ones that a conversion reads.
func Descriptions(names []string) []string {
	wanted := []string{configFile, tokenizerConfigFile, specialTokensFile, addedTokensFile, tokenizerFile}
	if !slices.Contains(names, tokenizerFile) {
		wanted = append(wanted, vocabularyFile, mergesFile)
	}
	return slices.DeleteFunc(wanted, func(name string) bool { return !slices.Contains(names, name) })
}

// weightLayouts is in order of preference.
var weightLayouts = []*regexp.Regexp{
	regexp.MustCompile(`^model\.safetensors$`),
	regexp.MustCompile(`^model[\w.]*-\d+-of-\d+\.safetensors$`),
	regexp.MustCompile(`^pytorch_model\.bin$`),
	regexp.MustCompile(`^pytorch_model-\d+-of-\d+\.bin$`),
}

// WeightFiles picks, from the names of a checkpoint's files, those that hold one copy of the weights.
func WeightFiles(names []string) ([]string, error) {
	for _, layout := range weightLayouts {
		found := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !layout.MatchString(name) })
		if len(found) > 0 {
			return found, nil
		}
	}
	if i := slices.IndexFunc(names, func(name string) bool { return filepath.Ext(name) == ".gguf" }); i >= 0 {
		return nil, fmt.Errorf("it holds GGUF files, not a checkpoint; name one as FOLDER/%[1]s or OWNER/REPO:%[1]s", names[i])
	}
	return nil, errors.New("it has neither model.safetensors nor pytorch_model.bin, whole or in shards")
}

// readText reads a file that an editor may have saved again, with other line ends or in UTF-16.
func readText(dir, name string) (string, error) {
	data, err := os.ReadFile(filepath.Join(dir, name))
	if err := gguf.CheckFetched(data); err != nil {
		return "", fmt.Errorf("%s: %w", name, err)
	}
	return source.Text(data), err
}

// readJSON decodes a file into each of the values.
func readJSON(dir, name string, values ...any) error {
	text, err := readText(dir, name)
	if err != nil {
		return err
	}
	for _, value := range values {
		err := json.Unmarshal([]byte(text), value)
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return fmt.Errorf("%s:%d: %w", name, 1+strings.Count(text[:syntax.Offset], "\n"), err)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func readOptionalJSON(dir, name string, into any) error {
	if err := readJSON(dir, name, into); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
