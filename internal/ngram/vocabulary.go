package ngram

import (
	"strings"
	"sync"
)

// Kind is a set of facts about a token's text.
type Kind uint8

// The facts.
const (
	Word      Kind = 1 << iota // only ASCII letters, digits and underscores: it can continue an identifier
	NameStart                  // an identifier, perhaps after spaces or tabs
	Blank                      // only white space
	EndsLine                   // it ends with a line break, and perhaps indentation
	bracketed                  // it holds a parenthesis or a square bracket
)

const whiteSpace = " \t\r\n\f\v"

// Vocabulary holds what the index knows about each token. It is immutable and safe for concurrent use.
type Vocabulary struct {
	// Pieces holds the bytes of each token by id. The caller must not change it.
	Pieces []string

	kinds     []Kind
	canonical []int32
	// deepest is the most brackets that one token closes.
	deepest int
	tallies sync.Pool
	enders  sync.Map // scanner -> []float32
}

func newVocabulary(pieces []string) *Vocabulary {
	v := &Vocabulary{Pieces: pieces, kinds: make([]Kind, len(pieces)), canonical: make([]int32, len(pieces))}
	v.tallies.New = func() any { return newTally(len(pieces) + 1) }
	shortest := map[string]int32{}
	for token, piece := range pieces {
		v.kinds[token] = kindOf(piece)
		v.deepest = max(v.deepest, strings.Count(piece, ")"), strings.Count(piece, "]"))
		if v.kinds[token]&EndsLine == 0 {
			continue
		}
		text := strings.TrimRight(piece, whiteSpace)
		if other, ok := shortest[text]; !ok || len(piece) < len(pieces[other]) {
			shortest[text] = int32(token)
		}
	}
	for token, piece := range pieces {
		v.canonical[token] = int32(token)
		if v.kinds[token]&EndsLine != 0 {
			v.canonical[token] = shortest[strings.TrimRight(piece, whiteSpace)]
		}
	}
	return v
}

func kindOf(piece string) Kind {
	var kind Kind
	if isWord(piece) {
		kind |= Word
	}
	if name := strings.TrimLeft(piece, " \t"); isWord(name) && isLetter(name[0]) {
		kind |= NameStart
	}
	text := strings.TrimRight(piece, whiteSpace)
	if text == "" && piece != "" {
		kind |= Blank
	}
	if strings.Contains(piece[len(text):], "\n") {
		kind |= EndsLine
	}
	if strings.ContainsAny(piece, "()[]") {
		kind |= bracketed
	}
	return kind
}

func isWord(text string) bool {
	for i := range len(text) {
		if !isLetter(text[i]) && !isDigit(text[i]) {
			return false
		}
	}
	return text != ""
}

func isLetter(c byte) bool { return c == '_' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' }

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// Kind describes a token.
func (v *Vocabulary) Kind(token int32) Kind { return v.kinds[token] }

// End is the marker that follows the last token of an identifier or invocation in counts. It is one past the last id.
func (v *Vocabulary) End() int32 { return int32(len(v.Pieces)) }

// Canonical returns one token for all that end a line and differ only in their trailing white space: the shortest of
// them. Any other token stands for itself.
func (v *Vocabulary) Canonical(token int32) int32 { return v.canonical[token] }

// AppendCanonical continues the canonical text dst with tokens. The indentation and blank lines after a line break
// are dropped, so that a line break is one token however a tokenizer cuts it up.
func (v *Vocabulary) AppendCanonical(dst, tokens []int32) []int32 {
	var last Kind
	if n := len(dst); n > 0 && dst[n-1] != separator {
		last = v.kinds[dst[n-1]]
	}
	for _, token := range tokens {
		if kind := v.kinds[token]; !dropped(last, kind) {
			dst, last = append(dst, v.canonical[token]), kind
		}
	}
	return dst
}

// rawOffset returns where in tokens the canonical token number n is.
func (v *Vocabulary) rawOffset(tokens []int32, n int) int {
	var last Kind
	for i, token := range tokens {
		if kind := v.kinds[token]; !dropped(last, kind) {
			if n == 0 {
				return i
			}
			n, last = n-1, kind
		}
	}
	return len(tokens)
}

func dropped(last, kind Kind) bool { return last&EndsLine != 0 && kind&Blank != 0 }
