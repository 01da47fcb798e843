package structure

import (
	"regexp"
	"slices"
	"sort"
	"strings"

	"github.com/alecthomas/chroma/v2"
	"github.com/alecthomas/chroma/v2/lexers"

	"completer/internal/eval/syntax"
)

// lexemePattern cuts code into words and single marks, because lexers disagree on where "System.out" or "<<" divide.
var lexemePattern = regexp.MustCompile(`[\pL\pN_]+|\S`)

// Lexeme is a word or a mark of code, or a stretch of a comment or a string.
type Lexeme struct {
	// Start and End are byte offsets.
	Start, End int
	Group      Group
	// Structure names the common structure that the lexeme is part of, if any.
	Structure string

	// word is empty for prose, so that no pattern matches it.
	word string
}

// Print is a print statement, as the byte offsets of its function's or stream's name, of the "(" or "<<" after that,
// and of the ")", "endl" or ";" that closes it.
type Print struct{ Name, Open, Close int }

// Layout is what was found in a text.
type Layout struct {
	// Lexemes are in order, and cover everything but the white space between them.
	Lexemes []Lexeme
	// Prints are in order of their Close.
	Prints []Print
}

// Scan finds the structures in text, which must be valid UTF-8 with LF line ends. It puts no lexeme in ForeignNames:
// that takes the other files.
func (l *Language) Scan(text string) *Layout {
	lexemes := l.lex(text)
	openers := map[int]int{}
	for i := 0; i < len(lexemes); i++ {
		if slices.Contains(l.Soft, lexemes[i].word) && !opensStatement(text, lexemes, i) {
			lexemes[i].Group = OtherNames
			continue
		}
		p, ok := l.match(lexemes, i)
		if !ok {
			continue
		}
		for j := i; j < i+p.own; j++ {
			lexemes[j].Group, lexemes[j].Structure = p.group, p.name
		}
		i += p.own - 1
		if p.print {
			openers[i+1] = lexemes[i].Start
		}
	}
	return &Layout{Lexemes: lexemes, Prints: closePrints(lexemes, openers)}
}

// At returns the most specific lexeme that the bytes from start to end touch.
func (l *Layout) At(start, end int) Lexeme {
	best := Lexeme{Group: Whitespace}
	for _, lexeme := range l.Touching(start, end) {
		if lexeme.Group < best.Group {
			best = lexeme
		}
	}
	return best
}

// Touching returns the part of Lexemes that the bytes from start to end touch.
func (l *Layout) Touching(start, end int) []Lexeme {
	rest := l.Lexemes[sort.Search(len(l.Lexemes), func(i int) bool { return l.Lexemes[i].End > start }):]
	return rest[:sort.Search(len(rest), func(i int) bool { return rest[i].Start >= end })]
}

func (l *Language) lex(text string) (lexemes []Lexeme) {
	end, raw := 0, false
	for offset, token := range syntax.Tokens(lexers.Get(l.Name), text) {
		lexemes = appendLexemes(lexemes, chroma.Text, text[end:offset], end)
		// Go's lexer reads the inside of a raw string as a template, with keywords of its own.
		if l.Name == "Go" && token.Value == "`" && token.Type == chroma.LiteralString {
			raw = !raw
		}
		if raw {
			token.Type = chroma.LiteralString
		}
		lexemes = appendLexemes(lexemes, token.Type, token.Value, offset)
		end = offset + len(token.Value)
	}
	return appendLexemes(lexemes, chroma.Text, text[end:], end)
}

func appendLexemes(lexemes []Lexeme, kind chroma.TokenType, value string, offset int) []Lexeme {
	if value == "" {
		return lexemes
	}
	if kind.InCategory(chroma.Comment) || kind.InSubCategory(chroma.LiteralString) {
		group := Prose
		if kind.InSubCategory(chroma.CommentPreproc) {
			group = OtherCode
		}
		return append(lexemes, Lexeme{Start: offset, End: offset + len(value), Group: group})
	}
	for _, at := range lexemePattern.FindAllStringIndex(value, -1) {
		lexeme := Lexeme{Start: offset + at[0], End: offset + at[1], Group: OtherCode, word: value[at[0]:at[1]]}
		if kind.InCategory(chroma.Name) && namePattern.MatchString(lexeme.word) {
			lexeme.Group = OtherNames
		}
		lexemes = append(lexemes, lexeme)
	}
	return lexemes
}

var namePattern = regexp.MustCompile(`^[\pL_]`)

// match returns the longest pattern that starts at lexeme i.
func (l *Language) match(lexemes []Lexeme, i int) (pattern, bool) {
	first := lexemes[i]
	member := i > 0 && lexemes[i-1].word == "." && lexemes[i-1].End == first.Start
	for _, p := range l.patterns[first.word] {
		ahead := lexemes[i:min(i+len(p.words), len(lexemes))]
		if p.member == member && slices.EqualFunc(ahead, p.words, func(a Lexeme, word string) bool { return a.word == word }) {
			return p, true
		}
	}
	return pattern{}, false
}

// opensStatement reports whether lexeme i is first on its line, and is not used as a variable there.
func opensStatement(text string, lexemes []Lexeme, i int) bool {
	before := strings.TrimRight(text[:lexemes[i].Start], " \t")
	return (before == "" || strings.HasSuffix(before, "\n")) &&
		i+1 < len(lexemes) && !slices.Contains([]string{"=", ".", ",", ":", ")"}, lexemes[i+1].word)
}

// closePrints finds where print statements end, in one pass. openers maps the index of each one's "(" or first "<" to
// the offset of its name. A statement that never ends is left out.
func closePrints(lexemes []Lexeme, openers map[int]int) []Print {
	type pending struct {
		Print
		stream bool
		depth  int
	}
	var prints []Print
	var open []pending
	depth := 0
	for i, lexeme := range lexemes {
		if name, ok := openers[i]; ok {
			open = append(open, pending{Print{Name: name, Open: lexeme.Start}, lexeme.word == "<", depth})
		}
		switch lexeme.word {
		case "(":
			depth++
		case ")":
			depth--
		}
		if len(open) == 0 {
			continue
		}
		last := open[len(open)-1]
		if depth <= last.depth && (lexeme.word == ")" && !last.stream || last.stream && (lexeme.word == ";" || lexeme.word == "endl")) {
			last.Close = lexeme.Start
			prints, open = append(prints, last.Print), open[:len(open)-1]
		}
	}
	return prints
}
