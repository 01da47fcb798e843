package completion

import (
	"math"
	"slices"
	"strings"

	"completer/internal/kernel"
)

// A cursor rarely falls where the tokenizer would cut the finished line: "fibona" ends in tokens that the model never
// sees before "cci". Healing takes the last tokens off the prompt, and lets the model write their text again, in
// tokens of its own choice, before anything new.

const (
	// maxStepBack bounds the tokens that healing takes off.
	maxStepBack = 6
	// A token that stops inside the typed text owes part of its probability to words that were not typed. These
	// logarithms discount it: mildly if it reaches as far as the tokenizer's own token there, and otherwise hard.
	usualDiscount, shortDiscount = -3, -9
	// A layout that the model gives less than this probability lowers the confidence in proportion.
	likelyLayout = 0.25
	// placeholder stands for the line's first character, which decides how the indentation is tokenized. Every
	// vocabulary that joins a space to a word has " t".
	placeholder = "t"
)

// depth is what may follow the cursor on a line that is blank so far.
type depth int

const (
	anyDepth     depth = iota // the line is not blank
	typedDepth                // code, at once
	greaterDepth              // code, perhaps after more indentation
)

// healing is the junction between a prompt and its suggestion.
type healing struct {
	*lexicon
	// prefix is the tokens that stay, typed the text that was taken off, and usual the tokens that it had.
	prefix []int32
	typed  string
	usual  []int32
	depth  depth
}

// depthAt returns what may follow the buffer's cursor.
func depthAt(b buffer) depth {
	switch line := b.line(); {
	case !isBlank(line):
		return anyDepth
	case b.indented(line):
		return typedDepth
	default:
		return greaterDepth
	}
}

// text returns what to tokenize for a prefix.
func (d depth) text(prefix string) string {
	if d == anyDepth {
		return prefix
	}
	return prefix + placeholder
}

// heal steps back over the last tokens of d.text(prefix).
func (l *lexicon) heal(tokens []int32, d depth) healing {
	var tail string
	if d != anyDepth {
		last := len(tokens) - 1
		tokens, tail = tokens[:last], strings.TrimSuffix(l.Pieces[tokens[last]], placeholder)
	}
	keep := len(tokens)
	if d != typedDepth {
		keep = l.stepBack(tokens, tail)
	}
	return healing{lexicon: l, prefix: slices.Clip(tokens[:keep]), typed: l.Decode(tokens[keep:]) + tail, usual: tokens[keep:], depth: d}
}

// stepBack returns how many tokens to keep, so that every token that could straddle the cursor is open to the model.
func (l *lexicon) stepBack(tokens []int32, tail string) int {
	keep := len(tokens)
	for i := len(tokens) - 1; i >= max(0, len(tokens)-maxStepBack); i-- {
		text := l.Decode(tokens[i:]) + tail
		lastOfWord := i == len(tokens)-2 && isLetterPair(text, len(l.Pieces[tokens[i]]))
		if lastOfWord || l.extends(text) {
			keep = i
		}
	}
	return keep
}

func isLetterPair(text string, i int) bool {
	return isAlphanumeric(text[i-1]) && isAlphanumeric(text[i]) && text[i-1] > '9' && text[i] > '9'
}

// distribution fills probs from the logits that follow written, the text of the tokens since the prompt. Tokens that
// contradict what was typed get zero. It returns the factor by which the layout lowers the confidence, or zero if no
// token is left.
func (h *healing) distribution(probs, logits []float32, written string) float64 {
	logits, pending := logits[:len(probs)], h.typed[min(len(written), len(h.typed)):]
	switch {
	case pending == " ": // Half the vocabulary agrees with that.
		logits = masked(probs, logits, h.spaced)
	case pending != "":
		h.agree(probs, logits, len(written))
		logits = probs
	case h.used != nil:
		logits = masked(probs, logits, h.used)
	}
	kernel.Softmax(probs, logits)
	switch {
	case h.depth == anyDepth, len(written) > len(h.typed) && !isBlank(written[len(h.typed):]):
		return 1
	case pending == "":
		kernel.Mul(probs, h.code[h.depth])
	default:
		h.forbidBlanks(probs, pending, h.depth)
	}
	left := kernel.Sum(probs)
	if left < 1e-30 {
		return 0
	}
	kernel.Scale(probs, 1/left)
	return min(1, float64(left)/likelyLayout)
}

func masked(dst, logits, mask []float32) []float32 {
	copy(dst, logits)
	kernel.Axpy(dst, 1, mask)
	return dst
}

// agree copies the logits of the tokens that agree with the typed text from offset on.
func (h *healing) agree(dst, logits []float32, offset int) {
	pending := h.typed[offset:]
	copy(dst, h.nothing)
	for _, token := range h.starting(pending) {
		dst[token] = logits[token]
	}
	usualEnd := 0
	for i := 0; i < len(h.usual) && usualEnd <= offset; i++ {
		usualEnd += len(h.Pieces[h.usual[i]])
	}
	for n := 1; n < len(pending); n++ {
		token, ok := h.spelling(pending[:n])
		switch {
		case !ok:
		case offset+n < usualEnd:
			dst[token] = logits[token] + shortDiscount
		case h.depth == anyDepth:
			dst[token] = logits[token] + usualDiscount
		default:
			dst[token] = logits[token]
		}
	}
}

// forbidBlanks zeroes the tokens that would, after pending, leave the cursor's line blank or indent it too far.
func (l *lexicon) forbidBlanks(probs []float32, pending string, d depth) {
	for _, blank := range []byte(blanks + noBreakSpace[:1]) {
		for _, token := range l.starting(pending + string([]byte{blank})) {
			piece := l.Pieces[token][len(pending):]
			indent := indentation(piece)
			if d == typedDepth && indent != "" || startsBlank(piece[len(indent):]) {
				probs[token] = 0
			}
		}
	}
	for _, token := range l.Special {
		probs[token] = 0
	}
}

// noBreakSpace is how models that learned their code from web pages indent it. No compiler accepts that.
const noBreakSpace = "\u00a0"

// startsBlank reports whether a piece starts with a blank or a no-break space, or is the first half of one.
func startsBlank(piece string) bool {
	return piece != "" && (isBlank(piece[:1]) || strings.HasPrefix(noBreakSpace, piece[:min(len(piece), len(noBreakSpace))]))
}

// indentTokens returns how many of the prefix's last tokens spell the line break and indentation that were typed.
// They stay in the prompt, but the model's opinion of them bears on the confidence.
func (h *healing) indentTokens() int {
	if h.depth != typedDepth {
		return 0
	}
	for n := 1; n <= min(len(h.prefix), maxIndentTokens); n++ {
		if strings.Contains(h.Pieces[h.prefix[len(h.prefix)-n]], "\n") {
			return n
		}
	}
	return 0
}

// maxIndentTokens covers six levels for a tokenizer that has no token for a run of spaces.
const maxIndentTokens = 24

// indentProbability returns the probability of one of those tokens, given the line breaks that it holds.
func (h *healing) indentProbability(scratch, logits []float32, token int32) float64 {
	kernel.Softmax(scratch, logits[:len(scratch)])
	piece, total := h.Pieces[token], float32(1)
	if breaks := piece[:strings.LastIndexByte(piece, '\n')+1]; breaks != "" {
		total = math.SmallestNonzeroFloat32
		for _, other := range h.starting(breaks) {
			total += scratch[other]
		}
	}
	return float64(scratch[token] / total)
}
