package ngram

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

// characters has a token for each byte.
var characters = func() *Vocabulary {
	pieces := make([]string, 256)
	for c := range pieces {
		pieces[c] = string([]byte{byte(c)})
	}
	return newVocabulary(pieces)
}()

func bytesOf(text string) (tokens []int32) {
	for _, c := range []byte(text) {
		tokens = append(tokens, int32(c))
	}
	return tokens
}

func found(v *Vocabulary, unit Unit, tokens []int32) (texts []string) {
	for start, end := range v.Spans(unit, tokens) {
		text := ""
		for _, token := range tokens[start:end] {
			text += v.Pieces[token]
		}
		texts = append(texts, text)
	}
	return texts
}

func TestInvocations(t *testing.T) {
	for text, want := range map[string][]string{
		"x = a.b_2[i[0]].c(f(1),\n g()) + h()": {"a.b_2[i[0]].c(f(1),\n g())", "h()"},
		"f(x).g(y)":                            {"f(x)", "g(y)"},
		"if (x) a.(b) 1(2) a[0]b()":            {"b()"},
		"f(g(x)":                               nil,
		"# so( " + strings.Repeat("-", maxInvocation) + " f()": {"f()"},
	} {
		if got := found(characters, Invocations, bytesOf(text)); !slices.Equal(got, want) {
			t.Errorf("%q has %q, want %q", text, got, want)
		}
	}
}

func TestUnitsTakeWholeTokens(t *testing.T) {
	v, tokens := newVocabulary(testPieces), spell(t, "1", " c", "a", "1", ".", "b", "(b", "):\n", "a")
	if got, want := found(v, Invocations, tokens), []string{" ca1.b(b):\n"}; !slices.Equal(got, want) {
		t.Errorf("invocations %q, want %q", got, want)
	}
	if got, want := found(v, Identifiers, tokens), []string{" ca1", "b", "a"}; !slices.Equal(got, want) {
		t.Errorf("identifiers %q, want %q", got, want)
	}
}

func TestUnfinishedInvocations(t *testing.T) {
	view := (&Index{vocabulary: characters}).View("", nil)
	for _, c := range []struct {
		text           string
		length         int
		ends, goesOnBy string
	}{
		{"= ab", 2, " )+", "a1.[("},
		{"= a.", 2, "1.(", "a_"},
		{"a[0]", 4, "a ", ".[("},
		{"= f(g(x", 5, "", ")\n"},
		{"= f(g(x)", 6, ")", "(, "},
		{"= f(x)", 0, "", ""},
	} {
		counter := view.Counter(Invocations, true)
		if length, inside := counter.Seek(bytesOf(c.text), MaxContext); length != c.length || inside != (length > 0) {
			t.Errorf("%q: %d tokens of context, want %d", c.text, length, c.length)
		}
		for _, next := range c.ends + c.goesOnBy {
			if got, want := counter.Enders()[next] == 1, strings.ContainsRune(c.ends, next); got != want {
				t.Errorf("%q: %q ends it: %t", c.text, next, got)
			}
		}
	}
}

var name = regexp.MustCompile(`[_a-zA-Z][_a-zA-Z0-9]*`)

// descend parses an invocation at the start of text by recursive descent, and returns what is left after it, or
// from where it failed.
func descend(text string) (rest string, ok bool) {
	at := name.FindStringIndex(text)
	if at == nil || at[0] > 0 {
		return text, false
	}
	for rest, ok = text[at[1]:], true; ok && strings.HasPrefix(rest, "["); {
		rest, ok = balanced(rest[1:], '[', ']')
	}
	switch {
	case strings.HasPrefix(rest, "."):
		return descend(rest[1:])
	case strings.HasPrefix(rest, "("):
		return balanced(rest[1:], '(', ')')
	}
	return rest, false
}

func balanced(text string, opener, closer byte) (rest string, ok bool) {
	for text != "" && text[0] != closer {
		if c := text[0]; c == opener {
			text, _ = balanced(text[1:], opener, closer)
		} else {
			text = text[1:]
		}
	}
	return strings.CutPrefix(text, string(closer))
}

func FuzzParser(f *testing.F) {
	for _, seed := range []string{"a.b[c[0]].d(e(f), g) h(", "x[f(y)] = 9z(1)(2).k()", "a..b() c[(]) \xff_(\n)"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		text = text[:min(len(text), maxInvocation-1)]
		if got, want := found(characters, Identifiers, bytesOf(text)), name.FindAllString(text, -1); !slices.Equal(got, want) {
			t.Errorf("identifiers %q, want %q", got, want)
		}
		var want []string
		for rest := text; rest != ""; {
			after, ok := descend(rest)
			if ok {
				want = append(want, rest[:len(rest)-len(after)])
			}
			rest = rest[max(len(rest)-len(after), 1):]
		}
		if got := found(characters, Invocations, bytesOf(text)); !slices.Equal(got, want) {
			t.Errorf("invocations %q, want %q", got, want)
		}
	})
}
