// Package tokenizer is byte-level BPE, read from a model's GGUF metadata. It yields the ids that Hugging Face's
// tokenizers library yields with special tokens off.
//
// Text goes through four steps: normalisation, if the model has any; cutting out added tokens; splitting into words;
// and merging each word's bytes. Time is linear in the text, and w log w at worst in a word that cannot be merged in
// windows. Any bytes are accepted, and one that is not UTF-8 counts as punctuation. Decoding gives back the text, with
// two exceptions that the models were trained with: Qwen2 normalises to NFC, and a byte without a token (SmolLM2 lacks
// a few control characters) is dropped.
//
// A Tokenizer is immutable. Nothing is remembered between calls, so one caller's timing says nothing about another's text.
package tokenizer

import (
	"golang.org/x/text/unicode/norm"

	"completer/internal/model"
)

const none int32 = -1

// Tokenizer implements model.Tokenizer.
type Tokenizer struct {
	vocabulary model.Vocabulary
	scheme     scheme
	added      trie
	bytes      [256]int32
	merges     map[pair]merge
	// whole holds the words that are one token, which most words in code are.
	whole map[string]int32
}

// Vocabulary returns the tokens, which the caller must not change.
func (t *Tokenizer) Vocabulary() *model.Vocabulary { return &t.vocabulary }

// Encode appends the tokens of text to dst.
func (t *Tokenizer) Encode(dst []int32, text string) []int32 {
	if t.scheme.nfc {
		text = norm.NFC.String(text)
	}
	e := encoder{Tokenizer: t, out: dst}
	if len(text) >= minRememberedText {
		e.seen = map[string]extent{}
	}
	for text != "" {
		start, end, id := t.added.find(text)
		e.words(text[:start])
		if id != none {
			e.out = append(e.out, id)
		}
		text = text[end:]
	}
	return e.out
}

const (
	// In a text shorter than minRememberedText, too few words recur to pay for a map. See BenchmarkEncode in package model.
	minRememberedText = 1024
	// maxRememberedWords bounds a call's memory on text that never repeats.
	maxRememberedWords = 1 << 16
)

// encoder is the state of one call of Encode.
type encoder struct {
	*Tokenizer
	out []int32
	// seen says where in out a word of several tokens was first written.
	seen   map[string]extent
	merger merger
}

type extent struct{ start, end int }

func (e *encoder) words(text string) {
	for text != "" {
		n := e.scheme.word(text)
		e.word(text[:n])
		text = text[n:]
	}
}

func (e *encoder) word(word string) {
	if id := e.bytes[word[0]]; len(word) == 1 && id != none {
		e.out = append(e.out, id)
		return
	}
	if id, ok := e.whole[word]; ok {
		e.out = append(e.out, id)
		return
	}
	if at, ok := e.seen[word]; ok {
		e.out = append(e.out, e.out[at.start:at.end]...)
		return
	}
	start := len(e.out)
	if len(word) > window {
		e.out = e.merger.encodeLong(e.Tokenizer, e.out, word, window)
	} else {
		e.out = e.merger.encode(e.Tokenizer, e.out, word)
	}
	if e.seen != nil && len(e.seen) < maxRememberedWords {
		e.seen[word] = extent{start, len(e.out)}
	}
}
