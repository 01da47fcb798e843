package completion

import "strings"

const (
	openers = "([{"
	closers = ")]}"
	quotes  = "\"'`"
	// maxNesting bounds the work on a line of nothing but openers. The outermost are forgotten.
	maxNesting = 16
)

// nesting is the brackets and quotes that are open, outermost first. It knows no language: it only has to be right
// for the short, ordinary lines in which editors close brackets by themselves.
type nesting string

// quote returns the position of the open quote, or -1.
func (n nesting) quote() int { return strings.IndexAny(string(n), quotes) }

// next returns the nesting after text[i], and whether that is a closer which matches nothing.
func (n nesting) next(text string, i int) (after nesting, stray bool) {
	c, quote := text[i], n.quote()
	switch closer := strings.IndexByte(closers, c); {
	case strings.IndexByte(openers, c) >= 0:
		return n[max(0, len(n)+1-maxNesting):] + nesting(c), false
	case closer >= 0 && n != "" && n[len(n)-1] == openers[closer]:
		return n[:len(n)-1], false
	case closer >= 0:
		return n, quote < 0
	case quote >= 0 && (c == n[quote] && !escaped(text, i) || c == '\n' && n[quote] != '`'):
		return n[:quote], false
	case quote < 0 && strings.IndexByte(quotes, c) >= 0 && !apostrophe(text, i):
		return n + nesting(c), false
	}
	return n, false
}

// after returns the nesting after all of text.
func (n nesting) after(text string) nesting {
	for i := range len(text) {
		n, _ = n.next(text, i)
	}
	return n
}

// closedBy reports whether text closes everything that is open, in order.
func (n nesting) closedBy(text string) bool {
	left := len(n)
	for i := 0; i < len(text) && n != ""; i++ {
		if text[i] == '\n' && n.quote() >= 0 {
			return false
		}
		var stray bool
		// A quote also ends the brackets that were opened inside it, but it does not close them.
		if n, stray = n.next(text, i); stray || len(n) < left-1 {
			return false
		}
		left = min(left, len(n))
	}
	return n == ""
}

func escaped(text string, i int) bool {
	return (i-len(strings.TrimRight(text[:i], `\`)))%2 == 1
}

// apostrophe reports whether text[i] is the mark in "don't" or in Rust's "&'a", and not a quote as in f'…'.
func apostrophe(text string, i int) bool {
	if text[i] != '\'' || i == 0 {
		return false
	}
	start := i
	for start > 0 && isWord(text[start-1]) {
		start--
	}
	word := text[start:i]
	return len(word) > 2 || strings.Trim(word, "fFrRbBuU") != "" || text[i-1] == '&' || text[i-1] == '<'
}
