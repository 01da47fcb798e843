package completion

import (
	"slices"
	"strings"

	"completer/internal/model"
)

// editBytes at the end of a text are expected to change, and are always encoded again.
const editBytes = 256

// encoding is a text with its tokens. It is immutable, and its zero value is the empty text.
type encoding struct {
	text   string
	tokens []int32
	// cuts are places, in order, from which the text can be encoded again without changing the tokens before.
	cuts []cut
}

type cut struct{ bytes, tokens int }

// edit returns the encoding of text, at the cost of what differs from e.
func (e encoding) edit(tokenizer model.Tokenizer, text string) encoding {
	kept := len(e.cuts)
	for kept > 0 && !strings.HasPrefix(text, e.text[:e.cuts[kept-1].bytes+1]) {
		kept /= 2
	}
	var from cut
	if kept > 0 {
		from = e.cuts[kept-1]
	}
	next := encoding{text: text, tokens: slices.Clip(e.tokens[:from.tokens]), cuts: slices.Clip(e.cuts[:kept])}
	// Cuts lie ever closer towards the end, where the next edit is likeliest.
	for distance := editBytes << 8; distance >= editBytes; distance >>= 2 {
		if at := cutBetween(text, from.bytes+distance, len(text)-distance); at > 0 {
			next.tokens = tokenizer.Encode(next.tokens, text[from.bytes:at])
			from = cut{bytes: at, tokens: len(next.tokens)}
			next.cuts = append(next.cuts, from)
		}
	}
	next.tokens = slices.Clip(tokenizer.Encode(next.tokens, text[from.bytes:]))
	return next
}

// cutBetween returns the last offset in (low, high] at which text may be encoded in parts, or 0.
func cutBetween(text string, low, high int) int {
	for i := high; i > low; i-- {
		if (text[i] == ' ' || text[i] == '\n') && isAlphanumeric(text[i-1]) {
			return i
		}
	}
	return 0
}
