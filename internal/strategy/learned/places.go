package learned

import (
	"completer/internal/kernel"
	"completer/internal/ngram"
	"completer/internal/similar"
)

const (
	// A step weighs the most promising places of the text, and the index's longest matches.
	textPlaces, indexPlaces = 36, 12
	// An excerpt holds this many tokens around a place of the index.
	excerptBefore, excerptAfter = 48, 32
	// recentWords is how far back two contexts are compared.
	recentWords = 16
)

// scratch is memory that one step leaves to the next.
type scratch struct {
	// places are the cells whose context is like the cursor's. Each has a cell after it.
	places []int32
	// recent holds the context's last words, latest first.
	recent []cell

	matches, best []int32
	promise       []float32
	found         []ngram.Place
	counts        ngram.Counts
}

// findPlaces lists the places that are followed by an allowed token, most promising first.
func (r *Reader) findPlaces(allows func(token int32) bool) {
	r.recent = r.recent[:0]
	for at := r.here; at >= 0 && len(r.recent) < recentWords; at = r.cells[at].previous {
		r.recent = append(r.recent, r.cells[at])
	}
	r.matches, r.promise, r.places = r.matches[:0], r.promise[:0], r.places[:0]
	r.matchText(allows)
	r.best = kernel.TopK(r.best, r.promise, min(textPlaces, len(r.promise)))
	for _, i := range r.best {
		r.places = append(r.places, r.matches[i])
	}
	r.matchIndex(ngram.Project, indexPlaces, allows)
	if r.passages[r.base.passages-1].from > 0 {
		r.matchIndex(ngram.Current, indexPlaces/2, allows)
	}
}

// matchText finds the cells with the context's last symbol or name. After a name it also finds the other names that
// follow the same word, since what ends one name often ends another.
func (r *Reader) matchText(allows func(token int32) bool) {
	const none = 1<<32 - 1
	want := key{r.keys[r.here].symbol, none, none}
	if here := &r.cells[r.here]; here.is(similar.Name) {
		want.name, want.before = here.name, r.cells[here.previous].word
	}
	for i, k := range r.keys[:r.here] {
		if k.symbol != want.symbol && k.name != want.name && k.before != want.before {
			continue
		}
		if next := &r.cells[i+1]; next.previous >= 0 && allows(next.token) {
			r.matches, r.promise = append(r.matches, int32(i)), append(r.promise, r.promiseOf(int32(i)))
		}
	}
}

// promiseOf is a quick guess at the weight that the network would give a place.
func (r *Reader) promiseOf(place int32) float32 {
	l := &r.lines[r.cells[place+1].line]
	promise := l.near + 2*l.far
	if r.passages[l.passage].source == fromPrefix {
		promise += 40 / float32(60+r.here-place)
	}
	weights := [...]float32{1.5, 0.8, 0.6, 0.5, 0.4, 0.3}
	for i, at := 0, place; i < min(len(weights), len(r.recent)) && at >= 0; i, at = i+1, r.cells[at].previous {
		if r.cells[at].word == r.recent[i].word {
			promise += weights[i] * (0.5 + r.recent[i].rarity)
		}
	}
	return promise
}

// matchIndex adds an excerpt for each of the longest matches that the text lacks.
func (r *Reader) matchIndex(scope ngram.Scope, limit int, allows func(token int32) bool) {
	r.found = r.match.Places(r.found[:0], scope, limit)
	for _, place := range r.found {
		if !r.holds(place) && allows(place.Tokens[place.At]) {
			p := r.passage(fromIndex, place.Path, max(0, place.At-excerptBefore), min(len(place.Tokens), place.At+excerptAfter))
			r.places = append(r.places, r.add(p, place.Tokens)+int32(place.At-p.from-1))
		}
	}
}
