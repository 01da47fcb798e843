// Package similar finds the lines of a project that follow code like the code before a cursor.
//
// Two contexts are similar if they share rare symbols, the nearer to their ends the better. The index proposes a few
// regions, and only those are read, so a search costs about the same in a project of any size: a fraction of a
// millisecond. Only the first lines of a file cost a pass over the project's paths. One goroutine uses a Search at a
// time.
package similar

import (
	"math"
	"slices"

	"completer/internal/ngram"
)

// `completer eval` measures the effect of these.
const (
	// ContextTokens is how much of a context counts.
	ContextTokens = 256
	// A symbol's weight falls by these factors with each token between it and the end of its context.
	nearDecay, farDecay = 0.9, 0.985
)

var nearWeights, farWeights = powers(nearDecay), powers(farDecay)

func powers(decay float64) (weights [ContextTokens + 1]float32) {
	for age := range ContextTokens {
		weights[age] = float32(math.Pow(decay, float64(age)))
	}
	return weights
}

// Search compares code with one context at a time.
type Search struct {
	lexicon *Lexicon
	index   *ngram.Index
	path    string
	// others is the project without the current file or its prefix.
	others *ngram.View
	// frequencies count each token in the other files and in the prefix, and total is their sum.
	frequencies [2][]int32
	total       int
	// rarity holds 1 + 254 times each symbol's rarity, and 0 until that is known.
	rarity []uint8

	context []int32
	// slot gives each symbol of the context its index in terms, and the others 0.
	slot  []uint8
	terms []term
}

// term is a symbol of the context, with its share of each similarity.
type term struct {
	symbol    int32
	near, far float32
}

// NewSearch returns a search of the files other than path. View, which is of the same index and path, says what is rare.
func NewSearch(lexicon *Lexicon, index *ngram.Index, path string, view *ngram.View) *Search {
	size := len(lexicon.Entries)
	s := &Search{lexicon: lexicon, index: index, path: path, others: index.View(path, nil)}
	s.rarity, s.slot = make([]uint8, size), make([]uint8, size)
	for _, scope := range []ngram.Scope{ngram.Project, ngram.Current} {
		s.frequencies[scope] = view.Frequencies(scope)
		for _, count := range s.frequencies[scope] {
			s.total += int(count)
		}
	}
	return s
}

// Tokens returns the size of the view.
func (s *Search) Tokens() int { return s.total }

// Rarity is 0 for a token whose symbol makes up a twentieth of the view or more, and rises to 1 at one in 20,000.
func (s *Search) Rarity(token int32) float32 {
	symbol := s.lexicon.Entries[token].Symbol
	if s.rarity[symbol] == 0 {
		s.rarity[symbol] = 1 + uint8(254*s.measureRarity(symbol))
	}
	return float32(s.rarity[symbol]-1) / 254
}

func (s *Search) measureRarity(symbol int32) float64 {
	var count int32
	for token, more := symbol, true; more; more = token != 0 {
		count += s.frequencies[ngram.Project][token] + s.frequencies[ngram.Current][token]
		token = s.lexicon.variant[token]
	}
	// The added tokens keep the symbols of a tiny project from all looking common.
	share := (float64(count) + 0.5) / float64(s.total+2000)
	return min(1, max(0, math.Log(20*share)/math.Log(1e-3)))
}

// Focus sets the context, in canonical tokens, that code is compared with. The search keeps the slice.
func (s *Search) Focus(context []int32) {
	for _, old := range s.terms {
		s.slot[old.symbol] = 0
	}
	s.context, s.terms = context, append(s.terms[:0], term{})
	var age int
	var near, far float32
	for _, token := range slices.Backward(context[max(0, len(context)-ContextTokens):]) {
		entry := &s.lexicon.Entries[token]
		if entry.Is(Blank) {
			continue
		}
		if s.slot[entry.Symbol] == 0 {
			rarity := s.Rarity(token)
			s.slot[entry.Symbol] = uint8(len(s.terms))
			s.terms = append(s.terms, term{entry.Symbol, rarity * nearWeights[age], rarity * farWeights[age]})
			near, far = near+rarity*nearWeights[age]*nearWeights[age], far+rarity*farWeights[age]*farWeights[age]
		}
		if age++; age == math.MaxUint8 {
			break
		}
	}
	for i := range s.terms {
		s.terms[i].near /= near + 0.1
		s.terms[i].far /= far + 0.1
	}
}

// Line is the start of a line, and how similar the code before it is to the context.
type Line struct {
	// Pos is the position after the line break.
	Pos int
	// Near compares about a line of code, and Far about ten. Each is 0 if nothing is shared, and about 1 if all is.
	Near, Far float32
}

// Score ranks lines.
func (l Line) Score() float32 { return 0.3*l.Near + 0.7*l.Far }

// Scan appends to dst the lines that start in tokens[from:to+1]. Blank lines count as part of the next line break.
func (s *Search) Scan(dst []Line, tokens []int32, from, to int) []Line {
	var line Line
	var lastSeen [math.MaxUint8 + 1]int32
	now, listed := int32(ContextTokens), false
	for pos := max(0, from-ContextTokens/2); pos < to; pos++ {
		entry := &s.lexicon.Entries[tokens[pos]]
		if !entry.Is(Blank) {
			now, listed = now+1, false
			line.Near, line.Far = line.Near*nearDecay+1e-9, line.Far*farDecay+1e-9 // denormal numbers are slow
			if slot := s.slot[entry.Symbol]; slot != 0 {
				// Only a symbol's latest occurrence counts: take back what is left of the one before.
				age := min(ContextTokens, now-lastSeen[slot])
				line.Near += s.terms[slot].near * (1 - nearWeights[age])
				line.Far += s.terms[slot].far * (1 - farWeights[age])
				lastSeen[slot] = now
			}
		}
		if line.Pos = pos + 1; entry.Is(Break) && line.Pos >= from {
			if listed {
				dst = dst[:len(dst)-1]
			}
			dst, listed = append(dst, line), true
		}
	}
	return dst
}
