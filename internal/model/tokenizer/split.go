package tokenizer

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Models define their words by regular expressions with look-ahead. These are the same languages as scanners, which
// read each byte a bounded number of times. The tests hold them to the expressions.

// The names of the pre-tokenizers, as llama.cpp spells them.
const (
	GPT2   = "gpt-2"
	Digits = "smollm"
	Qwen2  = "qwen2"
	Llama3 = "llama-bpe"
)

// The expressions that define the words. Digits is GPT2Pattern, applied after each digit is cut out.
const (
	GPT2Pattern   = `'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`
	Qwen2Pattern  = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
	Llama3Pattern = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
)

// scheme is what the name of a pre-tokenizer stands for.
type scheme struct {
	// word returns the length of the first word of a text that is not empty.
	word func(text string) int
	nfc  bool
	// wholeWords takes a word in the vocabulary as it is, even if merges would never build it.
	wholeWords bool
	// start is whether a start token is expected when the file does not say.
	start bool
}

var (
	gpt2Scheme   = scheme{word: func(text string) int { return gpt2Word(text, false) }}
	digitsScheme = scheme{word: func(text string) int { return gpt2Word(text, true) }}
	qwen2Scheme  = scheme{word: func(text string) int { return gpt4Word(text, 1) }, nfc: true}
	llama3Scheme = scheme{word: func(text string) int { return gpt4Word(text, 3) }, wholeWords: true, start: true}

	schemes = map[string]scheme{
		GPT2: gpt2Scheme, "phi-2": gpt2Scheme,
		Digits: digitsScheme, "starcoder": digitsScheme, "refact": digitsScheme,
		Qwen2:  qwen2Scheme,
		Llama3: llama3Scheme, "llama3": llama3Scheme, "llama-v3": llama3Scheme,
	}
)

// gpt2Word scans GPT2Pattern. With loneDigits, each digit is a word, and ends the text before it.
func gpt2Word(text string, loneDigits bool) int {
	if n := contraction(text, false); n > 0 {
		return n
	}
	first, size := classAt(text, 0)
	if loneDigits && first == digit {
		return size
	}
	if first != space {
		return skip(text, size, first)
	}
	if next, _ := classAt(text, size); text[0] == ' ' && next != space && next != end && (!loneDigits || next != digit) {
		return skip(text, size, next)
	}
	n := skip(text, size, space)
	if next, _ := classAt(text, n); loneDigits && next == digit {
		return n
	}
	return leaveLastSpace(text, n)
}

// gpt4Word scans Qwen2Pattern or Llama3Pattern, which differ in how many digits make a word.
func gpt4Word(text string, maxDigits int) int {
	if n := contraction(text, true); n > 0 {
		return n
	}
	first, size := classAt(text, 0)
	next, _ := classAt(text, size)
	switch {
	case first == digit:
		return skipDigits(text, maxDigits)
	case first == letter, next == letter && !isLineBreak(text[0]):
		return skip(text, size, letter)
	case first == other, next == other && text[0] == ' ':
		n := skip(text, size, other)
		for n < len(text) && isLineBreak(text[n]) {
			n++
		}
		return n
	}
	n := skip(text, size, space)
	for i := n; i > 0; i-- {
		if isLineBreak(text[i-1]) {
			return i
		}
	}
	return leaveLastSpace(text, n)
}

func isLineBreak(b byte) bool { return b == '\n' || b == '\r' }

// contraction returns the length of the English contraction that starts text, or 0.
func contraction(text string, anyCase bool) int {
	if text[0] != '\'' {
		return 0
	}
	for _, ending := range [...]string{"s", "t", "re", "ve", "m", "ll", "d"} {
		got := text[1:min(1+len(ending), len(text))]
		if got == ending || anyCase && strings.EqualFold(got, ending) {
			return 1 + len(ending)
		}
	}
	if longS := "'\u017f"; anyCase && strings.HasPrefix(text, longS) { // it folds to s
		return len(longS)
	}
	return 0
}

// leaveLastSpace ends a word in the white space text[:n], leaving the last character of several to the next word.
func leaveLastSpace(text string, n int) int {
	if _, size := utf8.DecodeLastRuneInString(text[:n]); n < len(text) && size < n {
		return n - size
	}
	return n
}

// skip returns the end of the run of one class that starts at i.
func skip(text string, i int, of class) int {
	for {
		for i < len(text) && byteClasses[text[i]] == of {
			i++
		}
		if i == len(text) || text[i] < utf8.RuneSelf {
			return i
		}
		found, size := classAt(text, i)
		if found != of {
			return i
		}
		i += size
	}
}

func skipDigits(text string, most int) int {
	n := 0
	for range most {
		if found, size := classAt(text, n); found == digit {
			n += size
		}
	}
	return n
}

type class uint8

const (
	end class = iota
	letter
	digit
	space
	other
)

// byteClasses holds the classes of ASCII. The remaining entries match no character.
var byteClasses = func() (classes [256]class) {
	for r := range rune(utf8.RuneSelf) {
		classes[r] = classOf(r)
	}
	return classes
}()

// classAt returns the class and the size of the character at i.
func classAt(text string, i int) (class, int) {
	if i == len(text) {
		return end, 0
	}
	if text[i] < utf8.RuneSelf {
		return byteClasses[text[i]], 1
	}
	r, size := utf8.DecodeRuneInString(text[i:])
	return classOf(r), size
}

func classOf(r rune) class {
	switch {
	case unicode.IsLetter(r):
		return letter
	case unicode.IsNumber(r):
		return digit
	case unicode.IsSpace(r):
		return space
	}
	return other
}
