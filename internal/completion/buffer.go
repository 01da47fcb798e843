package completion

import (
	"strings"
	"unicode/utf8"

	"completer/internal/source"
)

const (
	// prefixBytes of the prefix are read, and up to prefixStride more: the cut moves in strides, so that the text
	// starts at the same place for many keystrokes.
	prefixBytes  = 256 << 10
	prefixStride = 16 << 10
	suffixBytes  = 4 << 10
	// nearBytes around the cursor show how the file is laid out.
	nearBytes = 8 << 10
)

// CutPrefixBytes is the length from which a prefix loses its start.
const CutPrefixBytes = prefixBytes + prefixStride

// buffer is the text around the cursor, cut to size, with plain line feeds.
type buffer struct {
	prefix, suffix string
	// lineBreak is the file's own.
	lineBreak string
	// skipped is how many bytes were cut from the start of the request's prefix.
	skipped int
}

func newBuffer(prefix, suffix string) buffer {
	skipped := runeStart(prefix, max(0, len(prefix)-prefixBytes)/prefixStride*prefixStride)
	prefix = prefix[skipped:]
	suffix = suffix[:runeStart(suffix, min(len(suffix), suffixBytes))]
	return buffer{prefix: plain(prefix), suffix: plain(suffix), lineBreak: lineBreak(prefix, suffix), skipped: skipped}
}

func plain(text string) string { return source.Text([]byte(text)) }

// lineBreak returns the kind of line break that is nearest before the cursor, or else after it.
func lineBreak(prefix, suffix string) string {
	if i := strings.LastIndexAny(prefix, "\r\n"); i >= 0 {
		if strings.HasSuffix(prefix[:i+1], "\r\n") {
			return "\r\n"
		}
		return prefix[i : i+1]
	}
	if i := strings.IndexAny(suffix, "\r\n"); i >= 0 {
		if strings.HasPrefix(suffix[i:], "\r\n") {
			return "\r\n"
		}
		return suffix[i : i+1]
	}
	return "\n"
}

// restore gives text the file's line breaks.
func (b buffer) restore(text string) string { return strings.ReplaceAll(text, "\n", b.lineBreak) }

// line returns the cursor's line up to the cursor, or the end of it if it is very long.
func (b buffer) line() string {
	near := b.near()
	return near[strings.LastIndexByte(near, '\n')+1:]
}

func (b buffer) near() string { return b.prefix[max(0, len(b.prefix)-nearBytes):] }

// indented reports whether indent, on the cursor's line, is a whole indentation and not the start of a deeper one.
// It is whole if it ends in a tab, a line nearby has the same, or it is a multiple of the file's usual step.
func (b buffer) indented(indent string) bool {
	if !strings.HasSuffix(indent, " ") {
		return indent != ""
	}
	var steps [9]int
	previous := 0
	for line := range strings.Lines(b.near()) {
		if isBlank(line) {
			continue
		}
		width := len(indentation(line))
		if line[:width] == indent {
			return true
		}
		if step := width - previous; step > 1 && step < len(steps) {
			steps[step]++
		}
		previous = width
	}
	usual := 4
	for step, count := range steps {
		if count > steps[usual] {
			usual = step
		}
	}
	return len(indent)%usual == 0
}

// runeStart returns the start of the character at offset i.
func runeStart(text string, i int) int {
	for back := 1; back < utf8.UTFMax && i > 0 && i < len(text) && !utf8.RuneStart(text[i]); back++ {
		i--
	}
	return i
}

const blanks = " \t\r\n"

func isBlank(text string) bool { return strings.TrimLeft(text, blanks) == "" }

func indentation(line string) string { return line[:len(line)-len(strings.TrimLeft(line, " \t"))] }

func isAlphanumeric(c byte) bool { return '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z' }

func isWord(c byte) bool { return isAlphanumeric(c) || c == '_' || c >= utf8.RuneSelf }

// splitsWord reports whether offset i falls inside a name or a number.
func splitsWord(text string, i int) bool {
	return i > 0 && i < len(text) && isWord(text[i-1]) && isWord(text[i])
}
