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
	// The masks are added to logits. The first allows no token, the second those that start with a space, and the
	// third all but the ids that are neither text nor special. It is nil if there are none.
	nothing, spaced, used []float32
	// code holds, for each depth, a factor that is zero for the tokens that must not come right at the cursor.
	code [greaterDepth + 1][]float32
}

func newLexicon(vocabulary *model.Vocabulary) *lexicon {
	size := len(vocabulary.Pieces)
	l := &lexicon{Vocabulary: vocabulary, nothing: slices.Repeat([]float32{never}, size)}
	special := map[int32]bool{vocabulary.End: true}
	for _, token := range vocabulary.Special {
		special[token] = true
	}
	for i, piece := range vocabulary.Pieces {
		if token := int32(i); piece != "" {
			l.sorted = append(l.sorted, token)
		} else if !special[token] {
			if l.used == nil {
				l.used = make([]float32, size)
			}
			l.used[token] = never
		}
	}
	slices.SortFunc(l.sorted, func(a, b int32) int { return strings.Compare(l.Pieces[a], l.Pieces[b]) })
	l.spaced = slices.Clone(l.nothing)
	for _, token := range l.starting(" ") {
		l.spaced[token] = 0
	}
	for _, d := range []depth{typedDepth, greaterDepth} {
		l.code[d] = slices.Repeat([]float32{1}, size)
		l.forbidBlanks(l.code[d], "", d)
	}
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
