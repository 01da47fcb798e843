package learned

import (
	"path"
	"slices"

	"completer/internal/ngram"
	"completer/internal/similar"
	"completer/internal/strategy"
	"completer/internal/strategy/learned/network"
)

// What a reader looks at, in canonical tokens. These bound its time and memory.
const (
	prefixTokens = 5 << 10
	suffixTokens = 1 << 10
	// Of the regions that it has read, it keeps the lines from before to after the best line of the best few.
	regionsRead, regionsKept  = 24, 12
	regionBefore, regionAfter = 96, 160
	// A line counts as a new one after every longLine tokens.
	longLine = 128
)

// Reader gathers what the project says about each next token of one request. One goroutine uses it at a time.
type Reader struct {
	cursor     strategy.Cursor
	vocabulary *ngram.Vocabulary
	view       *ngram.View
	text

	// settled is the context before the cursor's line, for which the text up to base and the usages were made.
	settled []int32
	base    mark
	usages  usages
	// below is the first whole line of the suffix.
	below line

	// match is the step's context, and here its last cell.
	match *ngram.Match
	here  int32
	scratch
	step Step
}

// Step is the network's input for one token.
type Step struct {
	network.Input
	// Tokens are the candidates in canonical form. The first stands for all other tokens, and is -1.
	Tokens []int32
}

// NewReader returns a reader for a cursor. The lexicon is of the index's vocabulary.
func NewReader(lexicon *similar.Lexicon, cursor strategy.Cursor) *Reader {
	r := &Reader{cursor: cursor, vocabulary: cursor.Index.Vocabulary(), view: cursor.Index.View(cursor.Path, cursor.Prefix)}
	r.lexicon, r.search = lexicon, similar.NewSearch(lexicon, cursor.Index, cursor.Path, r.view)
	room := min(len(cursor.Prefix), prefixTokens) + min(len(cursor.Suffix), suffixTokens) +
		min(cursor.Index.Len(), 1)*(regionsKept*(regionBefore+regionAfter)+indexPlaces*(excerptBefore+excerptAfter)) + 2*longLine
	r.cells, r.keys, r.lines = make([]cell, 0, room), make([]key, 0, room), make([]line, 0, room/8)
	return r
}

// Read returns the input for the token after generated, given what the model believes of it. The result is valid
// until the next call.
func (r *Reader) Read(generated []int32, belief *Belief) *Step {
	r.seek(generated)
	r.findPlaces(belief.Allows)
	r.chooseCandidates(belief.Choices)
	r.describePlaces()
	r.describeCandidates(belief)
	return &r.step
}

// seek makes the text end with the prefix and then generated.
func (r *Reader) seek(generated []int32) {
	r.match = r.view.Match(generated)
	context := r.match.Context
	start := r.lexicon.LineStart(context, len(context))
	start += (len(context) - start) / longLine * longLine
	if r.base.cells == 0 || r.passages[r.base.passages-1].to != start || !slices.Equal(r.settled, context[start-len(r.settled):start]) {
		r.settle(context[:start])
	}
	r.cut(r.base)
	r.extend(context[start:])
	r.here = int32(len(r.cells) - 1)
}

// settle reads what stays the same throughout a line: similar regions, the suffix, and the context before the line.
func (r *Reader) settle(context []int32) {
	r.cut(mark{})
	r.settled = append(r.settled[:0], context[max(0, len(context)-prefixTokens):]...)
	r.search.Focus(r.settled)
	r.addRegions()
	r.addSuffix()
	r.add(r.passage(fromPrefix, r.cursor.Path, len(context)-len(r.settled), len(context)), context)
	r.usages.fill(&r.text)
	r.base = r.mark()
}

func (r *Reader) addRegions() {
	for _, hit := range r.search.Find(regionsRead) {
		if len(r.passages) == regionsKept {
			break
		}
		p := r.passage(fromProject, hit.Path, max(0, hit.Pos-regionBefore), min(len(hit.Tokens), hit.Pos+regionAfter))
		for _, old := range r.passages {
			if old.path != p.path || old.to <= p.from || p.to <= old.from {
				continue
			}
			if old.from <= p.from {
				p.from = old.to
			} else {
				p.to = old.from
			}
		}
		if p.from < p.to {
			r.add(p, hit.Tokens)
		}
	}
}

func (r *Reader) addSuffix() {
	r.below = line{}
	if suffix := r.cursor.Suffix; len(suffix) > 0 {
		suffix = r.vocabulary.AppendCanonical(nil, suffix[:min(len(suffix), suffixTokens)])
		first := r.add(r.passage(fromSuffix, r.cursor.Path, 0, len(suffix)), suffix)
		r.cells[first-1].word = 0
		r.below = r.neighbour(r.cells[first].line, 1)
	}
}

func (r *Reader) passage(from source, file string, start, end int) passage {
	return passage{from, file, start, end, similar.Closeness(file, r.cursor.Path), flag(path.Base(file) == path.Base(r.cursor.Path))}
}

// holds reports whether the text has a place of the index, with the token before it.
func (r *Reader) holds(place ngram.Place) bool {
	return slices.ContainsFunc(r.passages[:r.base.passages], func(p passage) bool {
		return p.path == place.Path && p.source != fromSuffix && p.from < place.At && (place.At < p.to || p.source == fromPrefix)
	})
}
