package convert

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"completer/internal/model/gguf"
	"completer/internal/model/tokenizer"
)

// addTokenizer records the checkpoint's tokenizer in metadata, with one token for each row of the output layer.
func addTokenizer(metadata gguf.Metadata, dir string, c *config) error {
	d, err := readDefinition(dir, c.family)
	if err != nil {
		return err
	}
	if metadata[tokenizer.KeyPre], err = d.preTokenizer(); err != nil {
		return err
	}
	tokens, types, err := d.tokens(c.Outputs)
	if err != nil {
		return err
	}
	metadata[tokenizer.KeyModel] = tokenizer.ByteLevelBPE
	metadata[tokenizer.KeyTokens], metadata[tokenizer.KeyTypes] = tokens, types
	metadata[tokenizer.KeyMerges] = d.merges()
	end := d.end(tokens, c)
	start := slices.Index(tokens, cmp.Or(d.PostProcessor.start(), string(d.settings.Start)))
	if start < 0 {
		start = end
	}
	metadata[tokenizer.KeyStart], metadata[tokenizer.KeyEnd] = uint32(start), uint32(end)
	metadata[tokenizer.KeyAddStart] = d.settings.AddStart || d.PostProcessor.start() != ""
	_, err = tokenizer.New(metadata)
	return err
}

// readDefinition gathers what a checkpoint spreads over several files.
func readDefinition(dir string, f family) (*definition, error) {
	var d definition
	err := readJSON(dir, tokenizerFile, &d)
	if errors.Is(err, fs.ErrNotExist) && f.pre != "" {
		d.pre = f.pre
		err = d.readOlderFiles(dir)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is missing; save the tokenizer in the same folder as the model", tokenizerFile)
	}
	var added map[string]int
	err = cmp.Or(err, readOptionalJSON(dir, specialTokensFile, &d.settings),
		readOptionalJSON(dir, tokenizerConfigFile, &d.settings), readOptionalJSON(dir, addedTokensFile, &added))
	// Where the files describe the same id, the last in this list counts.
	var all []addedToken
	for _, name := range d.settings.special() {
		if id, ok := d.Model.Vocabulary[string(name)]; ok {
			all = append(all, addedToken{ID: id, Content: string(name)})
		}
	}
	for content, id := range added {
		all = append(all, addedToken{ID: id, Content: content})
	}
	for id, token := range d.settings.Added {
		token.ID = id
		all = append(all, token)
	}
	d.Added = slices.Concat(all, d.Added)
	return &d, err
}

func (d *definition) readOlderFiles(dir string) error {
	text, err := readText(dir, mergesFile)
	for line := range strings.SplitSeq(text, "\n") {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "#version") {
			d.Model.Merges = append(d.Model.Merges, merge(line))
		}
	}
	return cmp.Or(err, readJSON(dir, vocabularyFile, &d.Model.Vocabulary))
}

// preTokenizers names each known combination of a normaliser, splitting steps, and a way to treat whole words.
var preTokenizers = map[string]string{
	"Split(" + tokenizer.GPT2Pattern + ") ByteLevel":              tokenizer.GPT2,
	"Digits Split(" + tokenizer.GPT2Pattern + ") ByteLevel":       tokenizer.Digits,
	"NFC Split(" + tokenizer.Qwen2Pattern + ") ByteLevel":         tokenizer.Qwen2,
	"Split(" + tokenizer.Llama3Pattern + ") ByteLevel WholeWords": tokenizer.Llama3,
}

func (d *definition) preTokenizer() (string, error) {
	if d.pre != "" && !d.settings.PrefixSpace {
		return d.pre, nil
	}
	steps := slices.Concat(d.Normalizer.names(), d.PreTokenizer.names())
	if d.Model.WholeWords {
		steps = append(steps, "WholeWords")
	}
	pre, known := preTokenizers[strings.Join(steps, " ")]
	if !known || cmp.Or(d.Model.Type, "BPE") != "BPE" || d.Model.Prefix+d.Model.Suffix != "" {
		return "", fmt.Errorf("its steps %q are not the byte-level BPE of GPT-2, SmolLM2, Qwen2 or Llama 3; %s", steps, otherModels)
	}
	return pre, nil
}

// tokens lists the spelling and the type of each id below size.
func (d *definition) tokens(size int) (tokens []string, types []int32, err error) {
	tokens, types = make([]string, size), slices.Repeat([]int32{tokenizer.Unused}, size)
	set := func(id int, text string, kind int32) {
		if id < 0 || id >= size {
			err = fmt.Errorf("%q has the id %d, but the model has %d tokens", text, id, size)
			return
		}
		tokens[id], types[id] = text, kind
	}
	for text, id := range d.Model.Vocabulary {
		set(id, text, tokenizer.Normal)
	}
	for _, t := range d.Added {
		switch {
		case t.Special || tokenizer.IsMarker(t.Content) || slices.Contains(d.settings.special(), spelling(t.Content)):
			set(t.ID, t.Content, tokenizer.Control)
		case t.StripsLeft || t.StripsRight || t.SingleWord:
			return nil, nil, fmt.Errorf("the added token %q depends on the text around it; %s", t.Content, otherModels)
		default:
			set(t.ID, t.Content, tokenizer.Added)
		}
	}
	for id := range tokens {
		if types[id] == tokenizer.Unused {
			tokens[id] = fmt.Sprintf("[PAD%d]", id)
		}
	}
	return tokens, types, err
}

func (d *definition) merges() []string {
	merges := make([]string, len(d.Model.Merges))
	for i, m := range d.Model.Merges {
		merges[i] = string(m)
	}
	return merges
}

// end finds the end token, or returns -1. The tokenizer's word counts before config.json's, which is often a default
// that nobody set.
func (d *definition) end(tokens []string, c *config) int {
	id := slices.Index(tokens, cmp.Or(string(d.settings.End), "<|endoftext|>"))
	if id < 0 && json.Unmarshal(c.End, &id) != nil {
		return -1
	}
	return id
}
