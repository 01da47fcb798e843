package similar

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Kind is a set of facts about a token's spelling.
type Kind uint8

// The facts. A name is a run of letters, digits and underscores.
const (
	Break Kind = 1 << iota // holds a line break
	Blank                  // holds nothing but white space
	Joins                  // starts with a character of a name, so it goes on with a name before it
	Name                   // ends with a character of a name
	Whole                  // is a part of one name, after at most some white space
	Digit                  // ends with a digit
	Quote                  // holds a quotation mark
)

// Entry describes a token in terms that mean the same for every tokenizer.
type Entry struct {
	// Symbol is the first token that differs at most in case and in what precedes its name: "Foo", " foo" and
	// ".foo" share one. So do all blank line breaks.
	Symbol int32
	// Hash is of the piece without white space around it, and NameHash of the name that it ends with.
	Hash, NameHash uint32
	// Shift extends a hash: that of a name h followed by this token is h*Shift + Hash, however the name was split.
	Shift uint32
	// Opens is how many more brackets the piece opens than it closes.
	Opens int8
	Kind  Kind
}

// Is reports whether the token has all of the facts.
func (e *Entry) Is(kind Kind) bool { return e.Kind&kind == kind }

// Lexicon describes each token of a vocabulary. It is immutable.
type Lexicon struct {
	Pieces  []string
	Entries []Entry
	// variant chains the tokens of one symbol, from the symbol itself on. Zero ends a chain.
	variant []int32
}

// NewLexicon describes the tokens that have these pieces.
func NewLexicon(pieces []string) *Lexicon {
	l := &Lexicon{Pieces: pieces, Entries: make([]Entry, len(pieces)), variant: make([]int32, len(pieces))}
	symbols := make(map[string]int32, len(pieces))
	for i, piece := range pieces {
		token, entry := int32(i), describe(piece)
		key := fold(piece)
		if symbol, ok := symbols[key]; ok {
			entry.Symbol = symbol
			l.variant[token], l.variant[symbol] = l.variant[symbol], token
		} else {
			entry.Symbol, symbols[key] = token, token
		}
		l.Entries[token] = entry
	}
	return l
}

// LineStart returns the position after the last line break in tokens[:pos], or 0.
func (l *Lexicon) LineStart(tokens []int32, pos int) int {
	for pos > 0 && !l.Entries[tokens[pos-1]].Is(Break) {
		pos--
	}
	return pos
}

func fold(piece string) string {
	if name := lastName(piece); name != "" {
		return strings.ToLower(name)
	}
	if strings.Contains(piece, "\n") {
		return strings.TrimSpace(piece) + "\n"
	}
	return strings.TrimSpace(piece)
}

func describe(piece string) Entry {
	text, name := strings.TrimSpace(piece), lastName(piece)
	entry := Entry{Kind: kindOf(piece)}
	entry.Hash, entry.Shift = hash(text)
	entry.NameHash, _ = hash(name)
	for _, c := range text {
		if strings.ContainsRune("([{", c) {
			entry.Opens++
		} else if strings.ContainsRune(")]}", c) {
			entry.Opens--
		}
	}
	return entry
}

func kindOf(piece string) (kind Kind) {
	text, name := strings.TrimSpace(piece), lastName(piece)
	first, _ := utf8.DecodeRuneInString(piece)
	last, _ := utf8.DecodeLastRuneInString(piece)
	note := func(fact Kind, holds bool) {
		if holds {
			kind |= fact
		}
	}
	note(Break, strings.Contains(piece, "\n"))
	note(Blank, piece != "" && text == "")
	note(Joins, piece != "" && inName(first))
	note(Name, name != "")
	note(Whole, name != "" && name == text)
	note(Digit, unicode.IsDigit(last))
	note(Quote, strings.ContainsAny(piece, "\"'`"))
	return kind
}

func lastName(piece string) string { return piece[len(strings.TrimRightFunc(piece, inName)):] }

// inName counts every character beyond ASCII as a letter, because a piece may hold only some of its bytes.
func inName(c rune) bool {
	return c == '_' || c >= utf8.RuneSelf || unicode.IsLetter(c) || unicode.IsDigit(c)
}

// hash returns a polynomial hash of text, and the factor that makes room for it after another text.
func hash(text string) (sum, shift uint32) {
	const base = 0x01000193
	shift = 1
	for i := range len(text) {
		sum, shift = sum*base+uint32(text[i]), shift*base
	}
	return sum, shift
}
