package similar

import (
	"cmp"
	"path"
	"slices"

	"completer/internal/ngram"
)

const (
	// A context of fewer than newFileTokens tokens says little, except that a file is beginning.
	newFileTokens = 64
	// That many files then offer their openings, of at most openingTokens each.
	openingFiles, openingTokens = 4, 512
	// openingScore is how similar an opening counts as being to an empty context.
	openingScore = 0.5
)

// openings returns the places that are as far into the closest relatives as the context is into its own.
func (s *Search) openings() (hits []Hit) {
	if len(s.context) >= newFileTokens {
		return nil
	}
	for _, file := range s.relatives() {
		tokens := s.index.Vocabulary().AppendCanonical(nil, file.Tokens[:min(len(file.Tokens), openingTokens)])
		if len(tokens) > len(s.context) {
			score := openingScore * (1 - float32(len(s.context))/newFileTokens)
			hits = append(hits, Hit{file.Path, tokens, s.lexicon.LineStart(tokens, len(s.context)), score})
		}
		if len(hits) == openingFiles {
			break
		}
	}
	return hits
}

// relative is a file of the current one's type.
type relative struct {
	ngram.File
	closeness float32
	// ending is how many bytes end both paths.
	ending int
}

// relatives returns the nearest first, and among those, the ones whose names end most alike, as the names of tests do.
func (s *Search) relatives() (all []relative) {
	for file := range s.index.Files() {
		if file.Path != s.path && path.Ext(file.Path) == path.Ext(s.path) {
			all = append(all, relative{file, Closeness(s.path, file.Path), sharedEnding(s.path, file.Path)})
		}
	}
	slices.SortStableFunc(all, func(a, b relative) int {
		return cmp.Or(cmp.Compare(b.closeness, a.closeness), cmp.Compare(b.ending, a.ending))
	})
	return all
}

func sharedEnding(a, b string) (n int) {
	for n < min(len(a), len(b)) && a[len(a)-1-n] == b[len(b)-1-n] {
		n++
	}
	return n
}
