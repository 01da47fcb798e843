package similar

import (
	"cmp"
	"path"
	"slices"
)

const (
	// A context of fewer than newFileTokens tokens says little, except that a file is beginning.
	newFileTokens = 64
	// That many files then offer their openings, of at most openingTokens each.
	openingFiles, openingTokens = 4, 512
	// openingScore is how similar an opening counts as being to an empty context.
	openingScore = 0.5
)

// opening is the start of a file of the current one's type.
type opening struct {
	Hit
	closeness float32
	// ending is how many bytes end both paths.
	ending int
}

// compare puts the nearest first, and among those, the ones whose names end most alike, as the names of tests do.
func (a opening) compare(b opening) int {
	return cmp.Or(cmp.Compare(b.closeness, a.closeness), cmp.Compare(b.ending, a.ending), cmp.Compare(a.Path, b.Path))
}

// openings returns the places that are as far into the closest files as the context is into its own.
func (s *Search) openings() (hits []Hit) {
	if len(s.context) >= newFileTokens {
		return nil
	}
	var best []opening
	extension := path.Ext(s.path)
	for file := range s.index.Files() {
		if file.Path == s.path || path.Ext(file.Path) != extension {
			continue
		}
		o := opening{Hit{Path: file.Path}, Closeness(s.path, file.Path), sharedEnding(s.path, file.Path)}
		if len(best) == openingFiles && o.compare(best[openingFiles-1]) > 0 {
			continue
		}
		o.Tokens = s.index.Vocabulary().AppendCanonical(nil, file.Tokens[:min(len(file.Tokens), openingTokens)])
		if len(o.Tokens) > len(s.context) {
			rank, _ := slices.BinarySearchFunc(best, o, opening.compare)
			best = slices.Insert(best, rank, o)[:min(len(best)+1, openingFiles)]
		}
	}
	for _, o := range best {
		o.Pos, o.Score = s.lexicon.LineStart(o.Tokens, len(s.context)), openingScore*(1-float32(len(s.context))/newFileTokens)
		hits = append(hits, o.Hit)
	}
	return hits
}

func sharedEnding(a, b string) (n int) {
	for n < min(len(a), len(b)) && a[len(a)-1-n] == b[len(b)-1-n] {
		n++
	}
	return n
}
