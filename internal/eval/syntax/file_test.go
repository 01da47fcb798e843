package syntax

import (
	"strings"
	"testing"

	"github.com/alecthomas/chroma/v2"
)

// large repeats a sample until it is lexed in sections. Its comment, which is cheap to lex, moves each cut along.
func large(sample, comment string) string {
	unit := sample + comment + strings.Repeat(" pad", 200) + "\n"
	return strings.Repeat(unit, wholeBytes/len(unit)+1)
}

// Each sample has a literal of several lines, and marks that only seem to open one.
func TestSectionsGiveWhatOneLexingGives(t *testing.T) {
	long := strings.Repeat("not code, "+strings.Repeat("x", 80)+"\n", 12)
	for path, text := range map[string]string{
		"a.go": large("var a = `\n"+long+"`\nvar b, c = '`', \"/*\" // it's `\n/*\n"+long+"*/\n", "//"),
		"a.py": large("a = '''\n"+long+"\"\"\"\n'''\nb = \"'''\"  # \"\"\"\ndef f():\n    \"\"\"\n"+long+"\"\"\"\n", "#"),
		"a.ts": large("const a = `\n"+long+"`;\nlet b = '`'; // /*\n/**\n"+long+"*/\n", "//"),
	} {
		f := NewFile(path, text)
		if n := len(f.sections()); n < 20 || f.Code(0, len(text)) != lex(lexerFor(path), text).code {
			t.Errorf("%s: its %d sections differ from the whole, or are too few", path, n)
		}
	}
}

// counting counts the bytes that it lexes.
type counting struct {
	chroma.Lexer
	bytes int
}

func (c *counting) Tokenise(options *chroma.TokeniseOptions, text string) (chroma.Iterator, error) {
	c.bytes += len(text)
	return c.Lexer.Tokenise(options, text)
}

func TestOnlyWhatIsAskedAboutIsLexed(t *testing.T) {
	lexer := &counting{Lexer: lexerFor("a.go")}
	lexerByName.Store("file.counted", lexer)
	const last = "func last() {} // why\n"
	text := large("var a = 1\n", "//") + last
	f := NewFile("a.counted", text)
	if len(f.Candidates()) != 2 || f.Declares("absent") || lexer.bytes > 0 {
		t.Errorf("finding the candidates %v lexed %d bytes", f.Candidates(), lexer.bytes)
	}
	code := f.Code(len(text)-len(last), len(text))
	if code != "func last() {} \x00\x00\x00\x00\x00\x00\n" || !f.Declares("last") || lexer.bytes > 2*sectionBytes {
		t.Errorf("the last line is %q, and took %d bytes of lexing", code, lexer.bytes)
	}
}

func FuzzSectionEnds(f *testing.F) {
	f.Add("a = \"\\\"\" # '\n/* `\n*/ \\\n")
	f.Fuzz(func(t *testing.T, unit string) {
		text, start := strings.Repeat(unit, wholeBytes/max(len(unit), 1)+1), 0
		for _, end := range sectionEnds(text) {
			if end < start || end < len(text) && text[end-1] != '\n' {
				t.Fatalf("a section runs from %d to %d", start, end)
			}
			start = end
		}
	})
}
