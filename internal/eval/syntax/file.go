package syntax

import (
	"regexp"
	"slices"
	"sort"
	"strings"
	"sync"

	"github.com/alecthomas/chroma/v2"
)

// File is a file of a programming language.
type File struct {
	sections func() []*section
}

// section is whole lines of a file that are lexed together.
type section struct {
	start, end int
	lexed      func() lexed
	// candidates holds the declared names, and perhaps others.
	candidates func() names
}

type lexed struct {
	code     string
	declared names
}

// NewFile returns nil unless IsCode(path). The text has LF line ends.
func NewFile(path, text string) *File {
	lexer := lexerFor(path)
	if lexer == nil {
		return nil
	}
	return &File{sync.OnceValue(func() (sections []*section) {
		start := 0
		for _, end := range sectionEnds(text) {
			part := text[start:end]
			s := &section{start: start, end: end, lexed: sync.OnceValue(func() lexed { return lex(lexer, part) })}
			s.candidates = sync.OnceValue(func() names {
				if marksDefinitions(lexer) {
					return s.lexed().declared
				}
				return candidatesIn(part)
			})
			sections, start = append(sections, s), end
		}
		return sections
	})}
}

// A file of up to wholeBytes is one section. A larger one, which is usually generated, has one about every sectionBytes.
const wholeBytes, sectionBytes = 256 << 10, 8 << 10

// literal matches the comments and strings of the common languages, and a continued line. That is too rough to find
// code by, but enough to find places where a lexer can start.
var literal = regexp.MustCompile(`(?s)^(?:""".*?(?:"""|$)|'''.*?(?:'''|$)|/\*.*?(?:\*/|$)|\x60[^\x60]*\x60?|` +
	`"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?|(?://|#)(?:\\\n|[^\n])*|\\.)`)

// sectionEnds returns the offsets of line starts that are outside any literal, and then the text's length.
func sectionEnds(text string) (ends []int) {
	for at, last := 0, 0; len(text) > wholeBytes && at < len(text); at++ {
		switch text[at] {
		case '"', '\'', '`', '/', '#', '\\':
			at += max(len(literal.FindString(text[at:]))-1, 0)
		case '\n':
			if at-last >= sectionBytes {
				ends, last = append(ends, at+1), at
			}
		}
	}
	return append(ends, len(text))
}

// What overwrites the bytes of prose (comments and documentation strings) and of other strings. Line breaks stay.
const (
	ProseByte  = '\x00'
	stringByte = '\x01'
)

// Code returns the text from start to end with its comments and strings overwritten, so that offsets agree and a
// search finds only code.
func (f *File) Code(start, end int) string {
	var code strings.Builder
	sections := f.sections()
	for i := sort.Search(len(sections), func(i int) bool { return sections[i].end > start }); i < len(sections) && sections[i].start < end; i++ {
		s := sections[i]
		code.WriteString(s.lexed().code[max(start, s.start)-s.start : min(end, s.end)-s.start])
	}
	return code.String()
}

// Candidates returns every name that the file declares, and perhaps others. In most languages it lexes nothing.
func (f *File) Candidates() (all []string) {
	for _, s := range f.sections() {
		for name := range s.candidates() {
			all = append(all, name)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// Declares reports whether name is one of the file's functions, types or top-level variables.
func (f *File) Declares(name string) bool {
	return slices.ContainsFunc(f.sections(), func(s *section) bool { return s.candidates()[name] && s.lexed().declared[name] })
}

func lex(lexer chroma.Lexer, text string) lexed {
	code, declared := []byte(text), names{}
	for offset, token := range Tokens(lexer, text) {
		overwrite(code[offset:offset+len(token.Value)], token.Type)
		if token.Type == chroma.NameFunction && marksDefinitions(lexer) {
			declared[token.Value] = true
		}
	}
	l := lexed{string(code), declared}
	for line := range strings.Lines(l.code) {
		declared.addDeclared(line)
	}
	return l
}

func overwrite(text []byte, kind chroma.TokenType) {
	var with byte
	switch {
	case kind.InSubCategory(chroma.CommentPreproc):
		return
	case kind.InCategory(chroma.Comment), kind == chroma.StringDoc:
		with = ProseByte
	case kind.InSubCategory(chroma.String):
		with = stringByte
	default:
		return
	}
	for i, c := range text {
		if c != '\n' {
			text[i] = with
		}
	}
}
