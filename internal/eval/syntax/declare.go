package syntax

import (
	"regexp"
	"slices"
	"strings"

	"github.com/alecthomas/chroma/v2"
)

type names map[string]bool

// marksDefinitions reports whether a language defines functions without a keyword, and its lexer tells a definition
// from a call.
func marksDefinitions(lexer chroma.Lexer) bool {
	return slices.Contains([]string{"C", "C++", "C#", "Java"}, lexer.Config().Name)
}

const namePattern = `([\pL_][\pL\pN_]*)`

// declarations match the name that a line declares in most languages: after a keyword (and Go's receiver), as an
// unindented variable, or as a C++ method outside its class.
var declarations = []*regexp.Regexp{
	regexp.MustCompile(`^[ \t]*(?:[a-z]+ )*?(?:def|fn|fun|func|function|macro|sub|class|enum(?: class)?|interface|` +
		`object|protocol|record|struct|trait|type|typealias|#define) (?:\([^()\n]*\) )?` + namePattern + `(?:[ (:<\[\n]|$)`),
	regexp.MustCompile(`^(?:(?:export|pub) )?(?:const|let|static|val|var) ` + namePattern),
	regexp.MustCompile(`^` + namePattern + `(?:: [^=\n]+)? *=[^=]`),
	regexp.MustCompile(`^\w[^(=\n]*::` + namePattern + `\(`),
}

func (n names) addDeclared(line string) {
	for _, pattern := range declarations {
		if match := pattern.FindStringSubmatch(line); match != nil {
			n[match[1]] = true
		}
	}
}

// candidatesIn finds declarations in text that was not lexed, so it takes comments and strings for code.
func candidatesIn(text string) names {
	found := names{}
	for line := range strings.Lines(text) {
		found.addDeclared(line)
		// An "=" in a string can hide the one that follows a variable's type.
		if name, _, typed := strings.Cut(line, ": "); typed && !strings.ContainsAny(name, " \t") {
			found[name] = true
		}
	}
	return found
}
