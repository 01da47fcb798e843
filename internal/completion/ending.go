package completion

import (
	"strings"
	"unicode/utf8"
)

const (
	// maxLineBytes of the cursor's line, on either side, are searched for brackets.
	maxLineBytes = 512
	// A loop has repeated itself twice, and for loopBytes. Rulers such as "-----" get rulerBytes.
	loopBytes, rulerBytes = 32, 128
	// maxPeriod is the longest loop that is looked for.
	maxPeriod = 256
)

// ending decides where a suggestion stops. It reads text, never tokens, and keeps no state between calls.
type ending struct {
	// line and rest are the cursor's line before and after the cursor, and next is the next line that is not blank.
	line, rest, next string
	// open is the nesting at the cursor. The suffix closes the outermost closed of it.
	open   nesting
	closed int
	stops  []string
	block  bool
}

func newEnding(b buffer, stops []string, block bool) *ending {
	line := b.line()
	rest, below, _ := strings.Cut(b.suffix, "\n")
	e := &ending{line: line[max(0, len(line)-maxLineBytes):], rest: trimEnd(rest[:min(len(rest), maxLineBytes)]), stops: stops, block: block}
	for line := range strings.Lines(below) {
		if e.next = trimEnd(line); e.next != "" {
			break
		}
	}
	e.open = e.open.after(e.line)
	statement := rest + "\n" + continuation(below, len(indentation(line)))
	for e.closed = len(e.open); !e.open[:e.closed].closedBy(statement); {
		e.closed--
	}
	return e
}

// continuation returns the first lines of text that can belong to a statement at the given depth.
func continuation(text string, depth int) string {
	end := 0
	for line := range strings.Lines(text) {
		width := len(indentation(line))
		if !isBlank(line) && (width < depth || width == depth && !startsWithCloser(line)) {
			break
		}
		end += len(line)
	}
	return text[:end]
}

// judge returns how much of text to suggest, and why it ends there. If it may go on, the reason is zero and the length
// is of the part that no later text can take back. A non-zero stopped says that nothing more will come, and why.
func (e *ending) judge(text string, stopped Finish) (int, Finish) {
	finish := stopped
	cut := func(n int, why Finish) {
		if n >= 0 {
			text, finish = text[:n], why
		}
	}
	for _, stop := range e.stops {
		cut(strings.Index(text, stop), FinishStop)
	}
	cut(invalidAt(text), FinishEnd)
	if e.block {
		cut(e.blockEnd(text, finish != 0))
	} else {
		cut(strings.IndexAny(text, "\r\n"), FinishLine)
	}
	overlap, whole := e.overlap(text)
	if whole {
		cut(overlap, FinishSuffix)
	}
	repeated, loops := repetition(text, stopped == FinishLength)
	if loops {
		cut(len(text)-repeated, FinishRepeat)
	}
	if finish == 0 {
		return e.certain(text, min(overlap, len(text)-repeated)), 0
	}
	if !whole && overlap < len(text) && !splitsWord(strings.TrimLeft(e.rest, blanks), len(trimEnd(text))-overlap) {
		cut(overlap, FinishSuffix)
	}
	// A space stays only where it parts the suggestion from the rest of the line.
	if parts := meetsRest(finish) && e.rest != "" && indentation(e.rest) == ""; !parts && finish != FinishStop {
		text = trimEnd(text)
	}
	if isBlank(text) {
		return 0, finish
	}
	if first, _, _ := strings.Cut(text, "\n"); first != "" && e.line+first+e.rest == e.next {
		return 0, FinishSuffix
	}
	return len(wholeRunes(text)), finish
}

// meetsRest reports whether the model went on to the rest of the line, or ended a middle there.
func meetsRest(finish Finish) bool { return finish == FinishSuffix || finish == FinishEnd }

// beforeWord reports whether a word follows the cursor at once. Only text that leads up to it can go there.
func (e *ending) beforeWord() bool { return e.rest != "" && isWord(e.rest[0]) }

// overruns reports whether a suggestion that ends in this way would run into a word that it takes no notice of.
func (e *ending) overruns(finish Finish) bool {
	return finish != 0 && !meetsRest(finish) && e.beforeWord()
}

// certain returns how much of text[:limit] is sure to stay.
func (e *ending) certain(text string, limit int) int {
	for _, stop := range e.stops {
		for i := max(0, len(text)-len(stop)+1); i < limit; i++ {
			if strings.HasPrefix(stop, text[i:]) {
				limit = i
			}
		}
	}
	if last := strings.LastIndexByte(text[:limit], '\n'); last >= 0 {
		limit = last
	}
	text = wholeRunes(trimEnd(text[:limit]))
	if first, _, _ := strings.Cut(text, "\n"); first != "" && strings.HasPrefix(e.next, e.line+first) {
		return 0
	}
	return len(trimEnd(text))
}

// overlap returns where text starts to write what already follows the cursor, and whether that is beyond doubt. If
// text merely ends with a start of the rest of the line, it is not. Without any overlap it returns len(text).
func (e *ending) overlap(text string) (int, bool) {
	rest := strings.TrimLeft(e.rest, blanks)
	if rest == "" && e.closed == 0 {
		return len(text), false
	}
	line, open, partial := e.line+text, e.open, len(text)
	for i := range len(text) {
		after, stray := open.next(line, len(e.line)+i)
		if len(after) < e.closed || stray && len(open) == e.closed && strings.IndexByte(rest, text[i]) >= 0 {
			return min(i, partial), true
		}
		if rest != "" && len(open) == e.closed && text[i] == rest[0] && (i == 0 || len(rest) > 2 || !splitsWord(text, i)) {
			if strings.IndexByte(",;:", rest[0]) >= 0 || strings.HasPrefix(text[i:], rest) {
				return min(i, partial), true
			}
			if strings.HasPrefix(rest, trimEnd(text[i:])) {
				partial = min(i, partial)
			}
		}
		open = after
	}
	return partial, false
}

// blockEnd returns where the block that the cursor is in, or that its line opens, ends in text, or -1.
func (e *ending) blockEnd(text string, complete bool) (int, Finish) {
	first, below, _ := strings.Cut(text, "\n")
	depth := len(indentation(e.line + first))
	// At the top level, and after a header that was typed, the block is the deeper lines that follow.
	header, start := depth == 0, len(first)+1
	for line := range strings.Lines(below) {
		if width := len(indentation(line)); !isBlank(line) {
			header = header || width > depth && !isBlank(e.line) && isBlank(text[len(first):start])
			if width < depth || width == depth && header && !startsWithCloser(line) {
				return start - 1, FinishBlock
			}
			if trimEnd(line) == e.next && (complete || strings.HasSuffix(line, "\n")) {
				return start - 1, FinishSuffix
			}
		}
		start += len(line)
	}
	return -1, 0
}

// boundaries returns the lengths of the starts of text that are worth offering on their own: they end after a word or
// a closer, and leave nothing new open. None is, if it would run into a word.
func (e *ending) boundaries(text string) []int {
	if e.beforeWord() {
		return nil
	}
	var ends []int
	line, open := e.line+text, e.open
	for i := range len(text) {
		before := len(open)
		open, _ = open.next(line, len(e.line)+i)
		wordEnds := isWord(text[i]) && i+1 < len(text) && !isWord(text[i+1])
		if len(open) <= len(e.open) && (wordEnds || len(open) < before) && text[i] != '\n' {
			ends = append(ends, i+1)
		}
	}
	return ends
}

// repetition returns how many of text's last bytes repeat those before them, and whether that amounts to a loop. A
// text that ran out of tokens needs to have repeated itself only once.
func repetition(text string, exhausted bool) (repeated int, loops bool) {
	for period := 1; period < min(len(text), maxPeriod); period++ {
		n := 0
		for n+period < len(text) && text[len(text)-1-n] == text[len(text)-1-n-period] {
			n++
		}
		need := max(loopBytes, 2*period)
		if exhausted {
			need = max(loopBytes, period)
		}
		if n >= need && (n >= rulerBytes || strings.Trim(text[len(text)-n:], text[len(text)-1:]) != "") {
			return n, true
		}
		repeated = max(repeated, n)
	}
	return repeated, false
}

// invalidAt returns the offset of the first byte that no later bytes can make valid UTF-8, or -1. U+FFFD counts
// too: in a project it stands for a character that was lost, and nobody wants it typed.
func invalidAt(text string) int {
	for i, r := range text {
		if !utf8.FullRuneInString(text[i:]) {
			break
		}
		if r == utf8.RuneError {
			return i
		}
	}
	return -1
}

// wholeRunes drops an unfinished character from the end of text.
func wholeRunes(text string) string {
	if last := runeStart(text, len(text)-1); last >= 0 && !utf8.FullRuneInString(text[last:]) {
		return text[:last]
	}
	return text
}

func trimEnd(text string) string { return strings.TrimRight(text, blanks) }

func startsWithCloser(line string) bool {
	return strings.IndexAny(line, closers) == len(indentation(line))
}
