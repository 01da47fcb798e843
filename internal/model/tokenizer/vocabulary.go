package tokenizer

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"completer/internal/model"
	"completer/internal/model/gguf"
)

// The GGUF keys that define a tokenizer.
const (
	KeyModel    = "tokenizer.ggml.model"
	KeyPre      = "tokenizer.ggml.pre"
	KeyTokens   = "tokenizer.ggml.tokens"
	KeyTypes    = "tokenizer.ggml.token_type"
	KeyMerges   = "tokenizer.ggml.merges"
	KeyStart    = "tokenizer.ggml.bos_token_id"
	KeyEnd      = "tokenizer.ggml.eos_token_id"
	KeyAddStart = "tokenizer.ggml.add_bos_token"
)

// ByteLevelBPE is the only value of KeyModel that this package reads.
const ByteLevelBPE = "gpt2"

// GGUF's types of token. A Normal token is spelled in the byte-level alphabet, and the others as plain text.
const (
	Normal  int32 = 1
	Control int32 = 3
	Added   int32 = 4
	Unused  int32 = 5
)

// ErrUnsupported means that the file is sound, but defines a kind of tokenizer that this package does not implement.
var ErrUnsupported = errors.New("unsupported tokenizer")

// IsMarker reports whether an added token is special whatever its definition says. Qwen2.5 declares <|fim_prefix|>
// and its kin as ordinary text, and a file that mentions one must not steer the model.
func IsMarker(spelling string) bool {
	return strings.HasPrefix(spelling, "<|") && strings.HasSuffix(spelling, "|>")
}

// New reads the tokenizer that a model's metadata defines.
func New(metadata gguf.Metadata) (*Tokenizer, error) {
	if kind, _ := metadata.String(KeyModel); kind != ByteLevelBPE {
		return nil, fmt.Errorf("%w: %s is %q, not byte-level BPE", ErrUnsupported, KeyModel, kind)
	}
	pre, _ := metadata.String(KeyPre)
	t := &Tokenizer{scheme: schemes[pre]}
	if t.scheme.word == nil {
		return nil, fmt.Errorf("%w: unknown pre-tokenizer %q", ErrUnsupported, pre)
	}
	tokens, _ := metadata[KeyTokens].([]string)
	types, _ := metadata[KeyTypes].([]int32)
	merges, _ := metadata[KeyMerges].([]string)
	if len(tokens) == 0 || len(types) != len(tokens) || len(merges) == 0 {
		return nil, fmt.Errorf("corrupt tokenizer: %d tokens, %d types and %d merges", len(tokens), len(types), len(merges))
	}
	if err := t.readBounds(metadata, tokens); err != nil {
		return nil, err
	}
	ids, err := t.readTokens(tokens, types)
	if err != nil {
		return nil, err
	}
	if err := t.readMerges(merges, ids); err != nil {
		return nil, err
	}
	t.findWholeWords(types)
	return t, nil
}

// readBounds finds the tokens that start and end a document.
func (t *Tokenizer) readBounds(metadata gguf.Metadata, tokens []string) error {
	last, ok := metadata.Int(KeyEnd)
	if !ok || last < 0 || last >= len(tokens) {
		return fmt.Errorf("corrupt tokenizer: %s names no token", KeyEnd)
	}
	t.vocabulary = model.Vocabulary{End: int32(last), Special: map[string]int32{tokens[last]: int32(last)}}
	if add, stated := metadata.Bool(KeyAddStart); add || !stated && t.scheme.start {
		first, ok := metadata.Int(KeyStart)
		if !ok || first < 0 || first >= len(tokens) {
			return fmt.Errorf("corrupt tokenizer: %s names no token", KeyStart)
		}
		t.vocabulary.Start = []int32{int32(first)}
	}
	return nil
}

// crossesCut matches an added token that would break model.Tokenizer's promise about encoding in parts.
var crossesCut = regexp.MustCompile(`[[:alnum:]][ \n]`)

// readTokens fills the vocabulary, and returns the id of each spelling.
func (t *Tokenizer) readTokens(tokens []string, types []int32) (map[string]int32, error) {
	v, ids := &t.vocabulary, make(map[string]int32, len(tokens))
	v.Pieces = make([]string, len(tokens))
	for i, spelling := range tokens {
		id := int32(i)
		ids[spelling] = id
		switch kind := types[i]; {
		case kind == Unused || spelling == "":
		case kind == Normal && id != v.End:
			v.Pieces[id] = unspell(spelling)
		case kind != Added || id == v.End || IsMarker(spelling):
			v.Special[spelling] = id
		case crossesCut.MatchString(spelling):
			return nil, fmt.Errorf("%w: the added token %q spans words", ErrUnsupported, spelling)
		default:
			v.Pieces[id] = spelling
			t.added.add(spelling, id)
		}
	}
	// A chat model's end token closes a turn. Documents end with its base model's.
	for _, spelling := range []string{"<|endoftext|>", "<|end_of_text|>"} {
		if id, ok := v.Special[spelling]; ok {
			v.End = id
		}
	}
	return ids, nil
}

func (t *Tokenizer) readMerges(merges []string, ids map[string]int32) error {
	for b, r := range alphabet {
		t.bytes[b] = none
		if id, ok := ids[string(r)]; ok && t.vocabulary.Pieces[id] != "" {
			t.bytes[b] = id
		}
	}
	t.merges = make(map[pair]merge, len(merges))
	for rank, text := range merges {
		left, right, _ := strings.Cut(text, " ")
		leftID, ok1 := ids[left]
		rightID, ok2 := ids[right]
		id, ok3 := ids[left+right]
		if !ok1 || !ok2 || !ok3 {
			return fmt.Errorf("corrupt tokenizer: merge %d, %q, names a token that does not exist", rank, text)
		}
		if t.vocabulary.Pieces[id] != "" { // no text may build a special token
			t.merges[pairOf(leftID, rightID)] = merge{int32(rank), id}
		}
	}
	return nil
}

func (t *Tokenizer) findWholeWords(types []int32) {
	t.whole = make(map[string]int32, len(types))
	var m merger
	var ids []int32
	for id, piece := range t.vocabulary.Pieces {
		if piece == "" || types[id] != Normal {
			continue
		}
		if t.scheme.wholeWords {
			t.whole[piece] = int32(id)
		} else if ids = m.encode(t, ids[:0], piece); len(ids) == 1 {
			t.whole[piece] = ids[0]
		}
	}
}

// alphabet gives each byte a visible character: its own in Latin-1 if it has one, else the next from U+0100.
// byteOf is its inverse.
var alphabet, byteOf = func() (alphabet [256]rune, byteOf map[rune]byte) {
	byteOf = map[rune]byte{}
	spare := rune(0x100)
	for b := range rune(256) {
		alphabet[b] = b
		if b <= ' ' || 0x7f <= b && b <= 0xa0 || b == 0xad {
			alphabet[b] = spare
			spare++
		}
		byteOf[alphabet[b]] = byte(b)
	}
	return alphabet, byteOf
}()

// unspell returns the bytes of a token that is spelled in the alphabet. No text gives any other, so it has none.
func unspell(spelling string) string {
	piece := make([]byte, 0, len(spelling))
	for _, r := range spelling {
		b, ok := byteOf[r]
		if !ok {
			return ""
		}
		piece = append(piece, b)
	}
	return string(piece)
}
