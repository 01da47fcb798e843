package tokenizer

import (
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/dlclark/regexp2/v2"

	"completer/internal/model/gguf"
)

var testMerges = []string{"a a", "Ġ Ġ", "a b", "b a", "aa aa", "Ġ a", "ab a", "Ċ Ġ", "b b", "aa b", "ĠĠ ĠĠ", "ba bb", "ab ab", "< >"}

func definition(pre string, added ...string) gguf.Metadata {
	var tokens []string
	for _, r := range alphabet {
		tokens = append(tokens, string(r))
	}
	for _, merge := range testMerges {
		tokens = append(tokens, strings.Replace(merge, " ", "", 1))
	}
	tokens = append(tokens, "cab") // no merge builds it
	types := slices.Repeat([]int32{Normal}, len(tokens))
	types[4], types[len(tokens)-2] = Unused, Control
	return gguf.Metadata{
		KeyModel: ByteLevelBPE, KeyPre: pre, KeyMerges: testMerges, KeyEnd: uint32(len(tokens) - 2), KeyStart: uint32(0),
		KeyTokens: append(tokens, added...), KeyTypes: append(types, slices.Repeat([]int32{Added}, len(added))...),
	}
}

func build(tb testing.TB, pre string, added ...string) *Tokenizer {
	tokenizer, err := New(definition(pre, added...))
	if err != nil {
		tb.Fatal(err)
	}
	return tokenizer
}

func pieces(t *Tokenizer, text string) (pieces []string) {
	for _, id := range t.Encode(nil, text) {
		pieces = append(pieces, t.vocabulary.Pieces[id])
	}
	return pieces
}

func randomText(r *rand.Rand, length int, parts ...string) string {
	var text strings.Builder
	for range r.IntN(length) {
		text.WriteString(parts[r.IntN(len(parts))])
	}
	return text.String()
}

var awkward = []string{
	"a", "b", "S", "s", "ll", "Re", "'", "'", " ", " ", " ", "\n", "\r", "\t", "1", "23", "²", "é", "e\u0301", "_", ".", "\u00a0", "\u2003", "\u0085", "\x1c", "字", "🙂",
}

func matches(pattern *regexp2.Regexp, text string) (words []string) {
	for m, _ := pattern.FindStringMatch(text); m != nil; m, _ = pattern.FindNextMatch(m) {
		words = append(words, m.String())
	}
	return words
}

func TestScannersEqualTheirPatterns(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	whole, digits := regexp2.MustCompile(`(?s).+`), regexp2.MustCompile(`\p{N}|\P{N}+`)
	for pre, pattern := range map[string]string{GPT2: GPT2Pattern, Digits: GPT2Pattern, Qwen2: Qwen2Pattern, Llama3: Llama3Pattern} {
		first, second := whole, regexp2.MustCompile(pattern)
		if pre == Digits {
			first = digits
		}
		for range 5000 {
			text := randomText(r, 12, awkward...)
			var got, want []string
			for _, part := range matches(first, text) {
				want = append(want, matches(second, part)...)
			}
			for rest := text; rest != ""; rest = rest[len(got[len(got)-1]):] {
				got = append(got, rest[:schemes[pre].word(rest)])
			}
			if !slices.Equal(got, want) {
				t.Fatalf("%s splits %q as %q, want %q", pre, text, got, want)
			}
		}
	}
}

// slowMerge is BPE as it is defined.
func slowMerge(word string) []string {
	symbols := strings.Split(word, "")
	for {
		best, at := len(testMerges), -1
		for i := 1; i < len(symbols); i++ {
			if rank := slices.Index(testMerges, symbols[i-1]+" "+symbols[i]); rank >= 0 && rank < best {
				best, at = rank, i
			}
		}
		if at < 0 {
			return symbols
		}
		symbols = slices.Replace(symbols, at-1, at+1, symbols[at-1]+symbols[at])
	}
}

func TestMergesEqualTheDefinition(t *testing.T) {
	r, tokenizer := rand.New(rand.NewPCG(2, 2)), build(t, GPT2)
	for range 5000 {
		word := "a" + randomText(r, 40, "a", "a", "b")
		if got, want := pieces(tokenizer, word), slowMerge(word); !slices.Equal(got, want) {
			t.Fatalf("%q gives %q, want %q", word, got, want)
		}
	}
}

// Windows this small often fail to join, so both ways are taken.
func TestWindowsChangeNothing(t *testing.T) {
	r, tokenizer := rand.New(rand.NewPCG(4, 4)), build(t, GPT2)
	var m merger
	for range 5000 {
		word, size := randomText(r, 60, "a", "a", "b", "ab", "\x04"), 1+r.IntN(24)
		if got, want := m.encodeLong(tokenizer, []int32{7}, word, size), m.encode(tokenizer, []int32{7}, word); !slices.Equal(got, want) {
			t.Fatalf("%q in windows of %d gives %v, want %v", word, size, got, want)
		}
	}
}

func TestEncodingInPartsChangesNothing(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	for pre := range schemes {
		tokenizer, text := build(t, pre, "  ", "   "), randomText(r, 20000, awkward...)
		got, start := []int32{7}, 0
		for i := 1; i < len(text); i++ {
			if b := rune(text[i-1]); b < 0x80 && (unicode.IsLetter(b) || unicode.IsDigit(b)) && (text[i] == ' ' || text[i] == '\n') {
				got, start = tokenizer.Encode(got, text[start:i]), i
			}
		}
		if !slices.Equal(tokenizer.Encode(got, text[start:]), tokenizer.Encode([]int32{7}, text)) {
			t.Errorf("%s: the parts differ from the whole", pre)
		}
	}
}

func TestParticulars(t *testing.T) {
	for _, c := range []struct{ name, pre, text, want string }{
		{"added tokens go first, longest first", GPT2, "a     a\t\t\t", "a,   ,  ,a,\t\t,\t"},
		{"a marker is text", GPT2, "<|x|>", "<,|,x,|,>"},
		{"no merge builds a special token", GPT2, "<>", "<,>"},
		{"a byte without a token is dropped", GPT2, ".\x04.", ".,."},
		{"only merges build words", GPT2, "cab", "c,ab"},
		{"Llama 3 takes whole words", Llama3, "cab", "cab"},
		{"Qwen2 composes", Qwen2, "e\u0301", "\xc3,\xa9"},
	} {
		if got := strings.Join(pieces(build(t, c.pre, "  ", "   ", "\t\t", "<|x|>"), c.text), ","); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestBadDefinitions(t *testing.T) {
	for _, c := range []struct {
		change      gguf.Metadata
		unsupported bool
	}{
		{gguf.Metadata{KeyModel: "llama"}, true},
		{gguf.Metadata{KeyPre: "default"}, true},
		{definition(GPT2, "two words"), true},
		{gguf.Metadata{KeyTypes: []int32{1}}, false},
		{gguf.Metadata{KeyEnd: uint32(1 << 20)}, false},
		{gguf.Metadata{KeyAddStart: true, KeyStart: int32(-1)}, false},
		{gguf.Metadata{KeyMerges: []string{"x y"}}, false},
	} {
		metadata := definition(GPT2)
		maps.Copy(metadata, c.change)
		if _, err := New(metadata); err == nil || errors.Is(err, ErrUnsupported) != c.unsupported {
			t.Errorf("changing %v: got %v", slices.Collect(maps.Keys(c.change)), err)
		}
	}
}

// A quadratic step would take hours here.
func TestMegabyteRuns(t *testing.T) {
	for _, c := range [][2]string{{GPT2, "a"}, {Digits, "\n"}, {Qwen2, " \n"}, {Llama3, "1"}} {
		tokenizer, text := build(t, c[0]), strings.Repeat(c[1], 1<<20/len(c[1]))
		if tokenizer.vocabulary.Decode(tokenizer.Encode(nil, text)) != text {
			t.Errorf("%s changed a run of %q", c[0], c[1])
		}
	}
}

func FuzzEncode(f *testing.F) {
	f.Add(strings.Join(awkward, "") + "\xff\xc3 \xe2\x80")
	tokenizers := []*Tokenizer{build(f, GPT2, "  "), build(f, Digits), build(f, Llama3)}
	f.Fuzz(func(t *testing.T, text string) {
		for _, tokenizer := range tokenizers {
			if got := tokenizer.vocabulary.Decode(tokenizer.Encode(nil, text)); got != strings.ReplaceAll(text, "\x04", "") {
				t.Fatalf("%q came back as %q", text, got)
			}
		}
	})
}
