//go:build llamacpp

package llamacpp

import (
	"errors"
	"runtime"
	"slices"
	"strings"
	"unicode/utf8"
	"unsafe"

	"github.com/hybridgroup/yzma/pkg/llama"

	"completer/internal/model"
	"completer/internal/model/tokenizer"
)

// maxPart bounds the text in one native call. llama.cpp splits words with a regular expression engine that recurses
// for every character, and overflows its stack on a long run.
const maxPart = 1024

// nativeTokenizer is llama.cpp's tokenizer, for vocabularies that ours cannot read. It has its own copy of the
// vocabulary, freed when it becomes garbage, so it may outlive the engine.
type nativeTokenizer struct {
	native     llama.Vocab
	vocabulary model.Vocabulary
}

// override is llama.cpp's llama_model_kv_override. One with an empty key ends a list.
type override struct {
	kind  int32
	key   [128]byte
	value [16]int64
}

func openTokenizer(path string) (*nativeTokenizer, error) {
	// SentencePiece puts a space before every text, but ours are parts of files.
	const boolKind = 2
	overrides := []override{{kind: boolKind}, {}}
	copy(overrides[0].key[:], "tokenizer.ggml.add_space_prefix")
	var pinner runtime.Pinner
	pinner.Pin(&overrides[0])
	defer pinner.Unpin()
	params := llama.ModelDefaultParams()
	params.VocabOnly, params.KvOverrides = 1, uintptr(unsafe.Pointer(&overrides[0]))
	owner, err := llama.ModelLoadFromFile(path, params)
	if err != nil {
		return nil, complaints.explain("read its tokenizer")
	}
	t := &nativeTokenizer{native: llama.ModelGetVocab(owner)}
	runtime.AddCleanup(t, func(owner llama.Model) { _ = llama.ModelFree(owner) }, owner)
	return t, t.readVocabulary()
}

func (t *nativeTokenizer) readVocabulary() error {
	kind := llama.GetVocabType(t.native)
	if kind != llama.VocabTypeSPM && kind != llama.VocabTypeBPE {
		return errors.New("its tokenizer is neither BPE nor SentencePiece, so it cannot spell code exactly")
	}
	v, byteTokens := &t.vocabulary, 0
	v.Special, v.End = map[string]int32{}, int32(llama.VocabEOS(t.native))
	for id := range llama.Token(llama.VocabNTokens(t.native)) {
		v.Pieces = append(v.Pieces, t.readToken(id))
		if llama.VocabGetAttr(t.native, id)&llama.TokenAttrByte != 0 {
			byteTokens++
		}
	}
	if kind == llama.VocabTypeSPM && byteTokens < 256 { // llama.cpp would abort on the first rare character
		return errors.New("its tokenizer lacks tokens for some bytes, so it cannot spell all text")
	}
	if v.End < 0 || int(v.End) >= len(v.Pieces) {
		return errors.New("its tokenizer has no end token")
	}
	if start := llama.VocabBOS(t.native); llama.VocabGetAddBOS(t.native) && start >= 0 && int(start) < len(v.Pieces) {
		v.Start = []int32{int32(start)}
	}
	return nil
}

// readToken returns a token's piece, or records that it is special.
func (t *nativeTokenizer) readToken(id llama.Token) string {
	attributes, spelling := llama.VocabGetAttr(t.native, id), llama.VocabGetText(t.native, id)
	isMarker := attributes&llama.TokenAttrUserDef != 0 && tokenizer.IsMarker(spelling)
	if attributes&(llama.TokenAttrControl|llama.TokenAttrUnknown) != 0 || isMarker || int32(id) == t.vocabulary.End {
		t.vocabulary.Special[spelling] = int32(id)
		return ""
	}
	piece := make([]byte, len(spelling)+1)
	return string(piece[:max(llama.TokenToPiece(t.native, id, piece, 0, false), 0)])
}

func (t *nativeTokenizer) Vocabulary() *model.Vocabulary { return &t.vocabulary }

// Encode drops NUL bytes, which the binding cannot pass, and replaces what is not UTF-8, on which llama.cpp may abort.
func (t *nativeTokenizer) Encode(dst []int32, text string) []int32 {
	text = strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", ""), "\ufffd")
	for text != "" {
		n := cut(text, maxPart)
		dst, text = t.encodePart(dst, text[:n]), text[n:]
	}
	runtime.KeepAlive(t)
	return dst
}

// encodePart halves a part that yields a special token until no half does. llama.cpp matches some whatever it is told.
func (t *nativeTokenizer) encodePart(dst []int32, text string) []int32 {
	tokens := llama.Tokenize(t.native, text, false, false)
	if !slices.ContainsFunc(tokens, func(id llama.Token) bool { return id < 0 || t.vocabulary.Pieces[id] == "" }) {
		for _, id := range tokens {
			dst = append(dst, int32(id))
		}
		return dst
	}
	if n := cut(text, len(text)/2); n < len(text) {
		return t.encodePart(t.encodePart(dst, text[:n]), text[n:])
	}
	return dst
}

// cut returns the length of a first part of about limit bytes. The part ends where model.Tokenizer allows a cut if it
// can, and else after a whole character.
func cut(text string, limit int) int {
	if len(text) <= limit {
		return len(text)
	}
	for n := limit; n > 0; n-- {
		before := text[n-1]
		isWord := 'a' <= before && before <= 'z' || 'A' <= before && before <= 'Z' || '0' <= before && before <= '9'
		if isWord && (text[n] == ' ' || text[n] == '\n') {
			return n
		}
	}
	n := max(limit, 1)
	for n < len(text) && !utf8.RuneStart(text[n]) {
		n++
	}
	return n
}
