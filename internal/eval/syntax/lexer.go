// Package syntax tells a file's code from its comments and strings, and finds the names that it declares, in any
// language that chroma knows.
//
// Lexing takes one to three seconds a megabyte, so a File lexes only the part that it is asked about, and that once.
// Everything is safe for concurrent use.
package syntax

import (
	"iter"
	"path"
	"regexp"
	"strings"
	"sync"

	"github.com/alecthomas/chroma/v2"
	"github.com/alecthomas/chroma/v2/lexers"
)

// notCode lists the lexers of prose and data.
var notCode = regexp.MustCompile(`(?i)^(plaintext|markdown|restructuredtext|org mode|tex|groff|json|yaml|toml|ini|` +
	`properties|xml|csv|diff|gettext)$`)

// lexerByName caches lexers.Match, which tries a thousand patterns.
var lexerByName sync.Map

// IsCode reports whether a slash-separated path names a file of a programming language.
func IsCode(file string) bool { return lexerFor(file) != nil }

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

// Tokens yields the tokens of text, each with its offset and without a last line break. They may leave gaps, since
// some lexers drop text.
func Tokens(lexer chroma.Lexer, text string) iter.Seq2[int, chroma.Token] {
	return func(yield func(int, chroma.Token) bool) {
		// The default options would rewrite line ends, and the offsets with them.
		next, err := lexer.Tokenise(&chroma.TokeniseOptions{State: "root"}, text)
		if err != nil {
			panic(err) // the lexer's own rules do not compile
		}
		offset := 0
		for token := next(); token != chroma.EOF; token = next() {
			token.Value = strings.TrimSuffix(token.Value, "\n")
			gap := strings.Index(text[offset:], token.Value)
			if gap < 0 {
				continue
			}
			if !yield(offset+gap, token) {
				return
			}
			offset += gap + len(token.Value)
		}
	}
}
