package task

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"completer/internal/eval/syntax"
	"completer/internal/model"
)

// A usable line has this many bytes between its indentation and its end. Shorter ones, such as a lone bracket,
// flatter every preset, and longer ones are mostly data.
const (
	minLineBytes = 12
	maxLineBytes = 200
)

// span is a range of bytes within a line.
type span struct{ start, end int }

// line is a line of code, without its line break and trailing space.
type line struct {
	// text is the line, and code the same with its strings overwritten.
	text, code string
	indent     int
	names      []span
	// tokens are the model's tokens, less those that are all white space.
	tokens    []span
	tokenizer model.Tokenizer
}

var word = regexp.MustCompile(`[\pL\pN_]+`)

// newLine returns nil unless the line is of a usable length, has a name in its code and holds no comment. Nor may it
// hold U+FFFD, which stands for bytes that were not UTF-8, so that the true line is unknown.
func newLine(text, code string, tokenizer model.Tokenizer) *line {
	text = strings.TrimRightFunc(text, unicode.IsSpace)
	l := &line{text: text, code: code[:len(text)], tokenizer: tokenizer}
	length := len(strings.TrimLeftFunc(text, unicode.IsSpace))
	if length < minLineBytes || length > maxLineBytes || strings.ContainsRune(l.code, syntax.ProseByte) || strings.ContainsRune(text, utf8.RuneError) {
		return nil
	}
	l.indent = len(text) - length
	for _, at := range word.FindAllStringIndex(l.code, -1) {
		if first, _ := utf8.DecodeRuneInString(text[at[0]:]); !unicode.IsDigit(first) {
			l.names = append(l.names, span{at[0], at[1]})
		}
	}
	if len(l.names) == 0 {
		return nil
	}
	l.tokenize()
	return l
}

// tokenize encodes the line after a line break, as it stands in its file.
func (l *line) tokenize() {
	pieces, offset := l.tokenizer.Vocabulary().Pieces, -1
	for _, token := range l.tokenizer.Encode(nil, "\n"+l.text) {
		start := max(offset, 0)
		offset = min(offset+len(pieces[token]), len(l.text))
		if start < offset && strings.TrimSpace(l.text[start:offset]) != "" {
			l.tokens = append(l.tokens, span{start, offset})
		}
	}
}

// targets returns every target of a kind in the line. None starts inside a character.
func (l *line) targets(kind Kind) []span {
	var targets []span
	switch kind {
	case WholeLine:
		targets = []span{{l.indent, len(l.text)}}
	case Line:
		targets = l.afterFirstToken([]span{{l.indent, len(l.text)}})
	case Identifier:
		targets = l.afterFirstToken(l.names)
	case Invocation:
		targets = l.afterFirstToken(l.calls())
	case MidToken, Unmergeable:
		targets = l.insideTokens(kind == Unmergeable)
	}
	return slices.DeleteFunc(targets, func(s span) bool { return !utf8.RuneStart(l.text[s.start]) })
}

// afterFirstToken returns what follows the first token of each unit that has several.
func (l *line) afterFirstToken(units []span) []span {
	var rests []span
	for _, unit := range units {
		first := slices.IndexFunc(l.tokens, func(token span) bool { return token.end > unit.start })
		if first >= 0 && l.tokens[first].end < unit.end {
			rests = append(rests, span{l.tokens[first].end, unit.end})
		}
	}
	return rests
}

// insideTokens returns the rest of the line from each place that has some of a token's visible text on both sides.
func (l *line) insideTokens(unmergeable bool) []span {
	var rests []span
	for _, token := range l.tokens {
		for cut := token.start + 1; cut < token.end; cut++ {
			typed := l.text[token.start:cut]
			if strings.TrimSpace(typed) != "" && (!unmergeable || len(l.tokenizer.Encode(nil, typed)) > 1) {
				rests = append(rests, span{cut, len(l.text)})
			}
		}
	}
	return rests
}

// definesFunction matches the text before the name of a function that is being defined, not called.
var definesFunction = regexp.MustCompile(`\b(?:def|fn|fun|func|function|class) $|^func \([^()]*\) $`)

// calls returns each dotted or indexed name that is followed by balanced parentheses.
func (l *line) calls() []span {
	var calls []span
	for _, name := range l.names {
		before := l.code[:name.start]
		if strings.HasSuffix(before, ".") || definesFunction.MatchString(before) {
			continue
		}
		if end := l.closing(l.accessorEnd(name.end), '(', ')'); end > 0 {
			calls = append(calls, span{name.start, end})
		}
	}
	return calls
}

// accessorEnd skips the fields and indexes that start at from.
func (l *line) accessorEnd(from int) int {
	for {
		if end := l.closing(from, '[', ']'); end > 0 {
			from = end
		} else if strings.HasPrefix(l.code[from:], ".") && nameEnd(l.code, from+1) > from+1 {
			from = nameEnd(l.code, from+1)
		} else {
			return from
		}
	}
}

// closing returns the end of the balanced brackets that open at from, or 0.
func (l *line) closing(from int, left, right byte) int {
	depth := 0
	for i := from; i < len(l.code) && l.code[from] == left; i++ {
		switch l.code[i] {
		case left:
			depth++
		case right:
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return 0
}
