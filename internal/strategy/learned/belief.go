package learned

import (
	"cmp"
	"slices"

	"completer/internal/ngram"
	"completer/internal/similar"
)

// TopTokens is how many of the model's best tokens the mixer knows the probability of. Fitting keeps that many.
const TopTokens = 48

// certain is the probability from which the model is not worth a second opinion.
const certain = 0.9995

// Choice is a token and its probability.
type Choice struct {
	Token int32
	Prob  float32
}

// Belief is what the mixer knows of the model's distribution.
type Belief struct {
	// Choices are the model's best tokens, best first. Those that end a line alike, and differ only in the white
	// space after it, are one choice: the best of them, with the sum of their probabilities.
	Choices []Choice
	// Allows reports whether a canonical token may come next.
	Allows func(token int32) bool
	// ceiling is the most that a token outside the choices may have.
	ceiling float32
}

// Set fills in the choices from the model's top tokens, which are best first and not all impossible.
func (b *Belief) Set(vocabulary *ngram.Vocabulary, top []Choice) {
	b.Choices, b.ceiling = b.Choices[:0], top[len(top)-1].Prob
	for _, choice := range top {
		at := -1
		if vocabulary.Kind(choice.Token)&ngram.EndsLine != 0 {
			at = b.index(vocabulary, vocabulary.Canonical(choice.Token))
		}
		if at >= 0 {
			b.Choices[at].Prob += choice.Prob
		} else if choice.Prob > 0 {
			b.Choices = append(b.Choices, choice)
		}
	}
	slices.SortStableFunc(b.Choices, func(x, y Choice) int { return cmp.Compare(y.Prob, x.Prob) })
}

// Certain reports whether the mixer leaves the choice to the model.
func (b *Belief) Certain() bool { return b.Choices[0].Prob >= certain }

// indents reports whether the model wants more white space at the start of a line, of which the index knows nothing.
func (b *Belief) indents(lexicon *similar.Lexicon, prefix, generated []int32) bool {
	if !lexicon.Entries[b.Choices[0].Token].Is(similar.Blank) {
		return false
	}
	for _, tokens := range [...][]int32{generated, prefix} {
		for _, token := range slices.Backward(tokens) {
			if entry := &lexicon.Entries[token]; entry.Is(similar.Break) || !entry.Is(similar.Blank) {
				return entry.Is(similar.Break)
			}
		}
	}
	return true
}

func (b *Belief) index(vocabulary *ngram.Vocabulary, canonical int32) int {
	return slices.IndexFunc(b.Choices, func(c Choice) bool { return vocabulary.Canonical(c.Token) == canonical })
}

// of returns a canonical token's probability if it is among the choices, and otherwise the most that it may be.
func (b *Belief) of(vocabulary *ngram.Vocabulary, canonical int32) (prob float32, listed bool) {
	if at := b.index(vocabulary, canonical); at >= 0 {
		return b.Choices[at].Prob, true
	}
	return b.ceiling, false
}

func (b *Belief) runnerUp() float32 {
	if len(b.Choices) < 2 {
		return 0
	}
	return b.Choices[1].Prob
}
