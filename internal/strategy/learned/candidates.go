package learned

import (
	"math"
	"slices"

	"completer/internal/ngram"
	"completer/internal/similar"
	"completer/internal/strategy/learned/network"
)

const (
	// The candidates are the model's best choices that are not hopeless, and then what follows the places.
	modelCandidates, maxCandidates = 10, 24
	hopeless                       = 0.002
	// The least probabilities that the network is told of: of a token, and of all that are not candidates.
	leastProb, leastRest = 1e-8, 1e-5
)

// chooseCandidates fills in the step's tokens, and the candidate that each place votes for.
func (r *Reader) chooseCandidates(choices []Choice) {
	s := &r.step
	s.Tokens, s.Votes = append(s.Tokens[:0], -1), append(s.Votes[:0], make([]uint8, len(r.places))...)
	for i, choice := range choices[:min(len(choices), modelCandidates)] {
		if i == 0 || choice.Prob > hopeless {
			s.Tokens = append(s.Tokens, r.vocabulary.Canonical(choice.Token))
		}
	}
	// The best of the text's places come first, then the index's, and then the rest.
	fromText := len(r.best)
	for _, span := range [...][2]int{{0, fromText / 3}, {fromText, len(r.places)}, {fromText / 3, fromText}} {
		for i := span[0]; i < span[1]; i++ {
			token := r.cells[r.places[i]+1].token
			candidate := slices.Index(s.Tokens, token)
			if candidate < 0 && len(s.Tokens) < maxCandidates {
				candidate, s.Tokens = len(s.Tokens), append(s.Tokens, token)
			}
			s.Votes[i] = uint8(max(0, candidate))
		}
	}
	s.Prior = append(s.Prior[:0], make([]float32, len(s.Tokens))...)
}

// describeCandidates fills in the prior and the features of each candidate.
func (r *Reader) describeCandidates(belief *Belief) {
	s := &r.step
	s.Candidates = append(s.Candidates[:0], make([]float32, len(s.Tokens)*network.CandidateFeatures)...)
	rest := float32(1)
	for i := len(s.Tokens) - 1; i >= 0; i-- {
		prob, listed := max(rest, leastRest), false
		if i > 0 {
			prob, listed = belief.of(r.vocabulary, s.Tokens[i])
			rest -= prob * flag(listed)
		}
		s.Prior[i] = float32(math.Log(float64(max(prob, leastProb))))
		row := r.row(i)[:0]
		row = append(row, flag(i == 0), flag(listed), 1+s.Prior[i]/6, prob, belief.Choices[0].Prob, belief.runnerUp())
		if row = r.appendContext(row); i > 0 {
			r.describeToken(row[len(row):cap(row)], s.Tokens[i])
		}
	}
	r.describeCounts()
}

func (r *Reader) row(candidate int) []float32 {
	return r.step.Candidates[candidate*network.CandidateFeatures:][:network.CandidateFeatures]
}

// appendContext describes the cursor, which is the same for every candidate.
func (r *Reader) appendContext(row []float32) []float32 {
	here := &r.cells[r.here]
	start, name := r.usages.of(aNameStart, here.name), r.usages.of(aName, here.name)
	return append(row, flag(here.is(similar.Break)), flag(here.is(similar.Name)), flag(here.quoted), float32(min(2, max(-1, here.depth))),
		logOf(float32(r.here-r.lines[here.line].start+1)), logOf(float32(r.search.Tokens())/1000)/2, flag(len(r.cursor.Suffix) > 0),
		logOf(float32(start.prefix)), logOf(float32(name.prefix)), logOf(float32(name.project)+float32(name.suffix)))
}

// describeToken fills in the features of a candidate, and of the name that it would begin or go on with.
func (r *Reader) describeToken(row []float32, token int32) {
	entry, here := &r.lexicon.Entries[token], &r.cells[r.here]
	next := here.followedBy(r.here, entry)
	var start, name usage
	if next.name != 0 {
		start, name = r.usages.of(aNameStart, next.name), r.usages.of(aName, next.name)
	}
	copy(row, []float32{
		flag(entry.Is(similar.Break)), flag(entry.Is(similar.Name)), flag(here.is(similar.Name) && entry.Is(similar.Joins)),
		flag(entry.Is(similar.Digit)), flag(entry.Is(similar.Quote)), float32(min(2, max(-2, entry.Opens))),
		logOf(float32(len(r.lexicon.Pieces[token]))), r.search.Rarity(token),
		logOf(float32(r.view.Frequencies(ngram.Current)[token])) / 2, logOf(float32(r.view.Frequencies(ngram.Project)[token])) / 3,
		r.recencyOf(r.usages.of(aSymbol, uint32(entry.Symbol))), r.lately(r.here, entry.Symbol), r.nameInLine(next.name),
		logOf(float32(start.prefix)), r.recencyOf(start), logOf(float32(start.project)), logOf(float32(start.suffix)),
		logOf(float32(name.prefix)), r.recencyOf(name), logOf(float32(name.project) + float32(name.suffix)),
		flag(start.prefix == 1),
	})
}

// nameInLine is 1 if the cursor's line has a name that starts so.
func (r *Reader) nameInLine(name uint32) float32 {
	return flag(name != 0 && slices.ContainsFunc(r.keys[r.base.cells:r.here+1], func(k key) bool { return k.name == name }))
}

// describeCounts fills in the last columns: for several lengths of context, how often each candidate follows it,
// its share, and the total. The lengths are a few fixed ones, that of the line so far, and that of the name so far.
func (r *Reader) describeCounts() {
	here := &r.cells[r.here]
	line, name := int(r.here-r.lineUpTo(r.here).from)+2, int(r.here-here.previous)
	column := network.CandidateFeatures
	for _, query := range [...]struct {
		scope  ngram.Scope
		length int
	}{
		{ngram.Project, 1}, {ngram.Project, 2}, {ngram.Project, 4}, {ngram.Project, line}, {ngram.Project, name + 1},
		{ngram.Current, 1}, {ngram.Current, 2}, {ngram.Current, 4}, {ngram.Current, line},
	} {
		column -= 3
		r.counts = r.match.Counts(r.counts[:0], query.scope, min(query.length, ngram.MaxMatch))
		total := float32(r.counts.Total())
		for i, token := range r.step.Tokens {
			count, row := float32(r.counts.Of(token)), r.row(i)[column:]
			row[0], row[1], row[2] = logOf(count)*0.6, count/(total+0.5), logOf(total)*0.4
		}
	}
}
