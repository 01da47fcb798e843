package completion

import (
	"math"
	"slices"
	"sort"
	"strings"

	"completer/internal/model"
)

var never = float32(math.Inf(-1))

// lexicon finds tokens by their text.
type lexicon struct {
	*model.Vocabulary
	// sorted holds the tokens that have text, in the order of their pieces.
	sorted []int32
	// unused are the ids that are neither text nor special, and must never be chosen.
	unused []int32
	// nothing is a row of logits that allows no token.
	nothing []float32
}

func newLexicon(vocabulary *model.Vocabulary) *lexicon {
	l := &lexicon{Vocabulary: vocabulary, nothing: slices.Repeat([]float32{never}, len(vocabulary.Pieces))}
	special := map[int32]bool{vocabulary.End: true}
	for _, token := range vocabulary.Special {
		special[token] = true
	}
	for i, piece := range vocabulary.Pieces {
		if token := int32(i); piece != "" {
			l.sorted = append(l.sorted, token)
		} else if !special[token] {
			l.unused = append(l.unused, token)
		}
	}
	slices.SortFunc(l.sorted, func(a, b int32) int { return strings.Compare(l.Pieces[a], l.Pieces[b]) })
	return l
}

// starting returns the tokens whose pieces start with text, in the order of their pieces.
func (l *lexicon) starting(text string) []int32 {
	tokens := l.sorted[sort.Search(len(l.sorted), func(i int) bool { return l.Pieces[l.sorted[i]] >= text }):]
	return tokens[:sort.Search(len(tokens), func(i int) bool { return !strings.HasPrefix(l.Pieces[tokens[i]], text) })]
}

// spelling returns the token whose piece is text.
func (l *lexicon) spelling(text string) (int32, bool) {
	if tokens := l.starting(text); len(tokens) > 0 && l.Pieces[tokens[0]] == text {
		return tokens[0], true
	}
	return 0, false
}

// extends reports whether some token starts with text and goes on.
func (l *lexicon) extends(text string) bool {
	tokens := l.starting(text)
	return len(tokens) > 0 && l.Pieces[tokens[len(tokens)-1]] != text
}
