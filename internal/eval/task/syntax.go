package task

import (
	"path"
	"regexp"
	"strings"
	"sync"

	"github.com/alecthomas/chroma/v2"
	"github.com/alecthomas/chroma/v2/lexers"
)

// syntax is what a lexer says about a file.
type syntax struct {
	// code is the file's text with comments and strings overwritten, so that offsets agree and a search finds only
	// code. It is empty for a file that is not source code.
	code string
	// declared holds the names of the functions, types and top-level variables.
	declared map[string]bool
}

// What overwrites the bytes of prose (comments and documentation strings) and of other strings. Line breaks stay.
const (
	proseByte  = '\x00'
	stringByte = '\x01'
)

// notCode lists the lexers of prose and data. Their files are indexed, but give no tasks.
var notCode = regexp.MustCompile(`(?i)^(plaintext|markdown|restructuredtext|org mode|tex|groff|json|yaml|toml|ini|` +
	`properties|xml|csv|diff|gettext)$`)

// lexerByName caches lexers.Match, which tries a thousand patterns.
var lexerByName sync.Map

// lexerFor returns the lexer for a file's programming language, or nil.
func lexerFor(file string) chroma.Lexer {
	name := path.Base(file)
	if extension := path.Ext(name); extension != "" {
		name = "file" + extension
	}
	cached, ok := lexerByName.Load(name)
	if !ok {
		if lexer := lexers.Match(name); lexer != nil && !notCode.MatchString(lexer.Config().Name) {
			cached = lexer
		}
		lexerByName.Store(name, cached)
	}
	lexer, _ := cached.(chroma.Lexer)
	return lexer
}

func lex(file File) *syntax {
	lexer := lexerFor(file.Path)
	if lexer == nil {
		return &syntax{}
	}
	tokens, err := lexer.Tokenise(nil, file.Text)
	if err != nil {
		return &syntax{}
	}
	code, offset := []byte(file.Text), 0
	declared := map[string]bool{}
	marksDefinitions := marksDefinitions[lexer.Config().Name]
	for token := tokens(); token != chroma.EOF; token = tokens() {
		// Some lexers drop text, and some add a last line break.
		value := strings.TrimSuffix(token.Value, "\n")
		skipped := strings.Index(file.Text[offset:], value)
		if skipped < 0 {
			continue
		}
		offset += skipped + len(value)
		overwrite(code[offset-len(value):offset], token.Type)
		if marksDefinitions && token.Type == chroma.NameFunction {
			declared[value] = true
		}
	}
	s := &syntax{code: string(code), declared: declared}
	s.findDeclarations()
	return s
}

func overwrite(text []byte, kind chroma.TokenType) {
	var with byte
	switch {
	case kind.InSubCategory(chroma.CommentPreproc):
		return
	case kind.InCategory(chroma.Comment), kind == chroma.StringDoc:
		with = proseByte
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

// marksDefinitions lists the languages that define functions without a keyword, and whose lexers tell a definition
// from a call.
var marksDefinitions = map[string]bool{"C": true, "C++": true, "C#": true, "Java": true}

const namePattern = `([\pL_][\pL\pN_]*)`

// declarations match a declared name in most languages: after a keyword (and Go's receiver), as an unindented
// variable, or as a C++ method outside its class.
var declarations = []*regexp.Regexp{
	regexp.MustCompile(`(?m)^[ \t]*(?:[a-z]+ )*?(?:def|fn|fun|func|function|macro|sub|class|enum(?: class)?|interface|` +
		`object|protocol|record|struct|trait|type|typealias|#define) (?:\([^()\n]*\) )?` + namePattern + `(?:[ (:<\[]|$)`),
	regexp.MustCompile(`(?m)^(?:(?:export|pub) )?(?:const|let|static|val|var) ` + namePattern),
	regexp.MustCompile(`(?m)^` + namePattern + `(?:: [^=\n]+)? *=[^=]`),
	regexp.MustCompile(`(?m)^\w[^(=\n]*::` + namePattern + `\(`),
}

func (s *syntax) findDeclarations() {
	for _, pattern := range declarations {
		for _, match := range pattern.FindAllStringSubmatch(s.code, -1) {
			s.declared[match[1]] = true
		}
	}
}
