package strategy

import (
	"math"
	"slices"

	"completer/internal/kernel"
	"completer/internal/ngram"
)

const (
	kneserNeyDiscount = 0.75
	stupidDiscount    = 0.4
)

// unigram is the empty context's distribution. Its tokens include every token that follows a longer context, so a
// smoothed distribution is a vector that parallels them, and no mass is left on tokens that were never seen.
type unigram struct {
	counts ngram.Counts
	tokens []int32
	probs  []float32
	// slots holds each token's place in tokens.
	slots []int32
}

// unigram returns the distribution of the tokens' counts, or of their continuation counts.
func (c *counter) unigram(continuations bool) *unigram {
	known, count := &c.counts, c.Counts
	if continuations {
		known, count = &c.continuations, c.Continuations
	}
	if *known == nil {
		*known = newUnigram(count(nil, 0))
	}
	return *known
}

func newUnigram(counts ngram.Counts) *unigram {
	u := &unigram{counts: counts}
	if u.tokens, u.probs = shares(nil, nil, counts); len(counts) > 0 {
		u.slots = make([]int32, counts[len(counts)-1].Token+1)
	}
	for slot, token := range u.tokens {
		u.slots[token] = int32(slot)
	}
	return u
}

// shares overwrites tokens and probs with the unsmoothed distribution of counts.
func shares(tokens []int32, probs []float32, counts ngram.Counts) ([]int32, []float32) {
	tokens, probs = resize(tokens, len(counts)), resize(probs, len(counts))
	each := 1 / float64(counts.Total())
	for i, count := range counts {
		tokens[i], probs[i] = count.Token, float32(float64(count.N)*each)
	}
	return tokens, probs
}

func resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

// smoother holds the scratch space for smoothing.
type smoother struct {
	counts ngram.Counts
	tokens []int32
	probs  []float32
	// slots are the unigram's, while probs parallels it.
	slots []int32
}

// smooth returns the n-gram's distribution, by rising token. The caller may change the probabilities. Stupid
// back-off's do not sum to 1.
func (s *smoother) smooth(smoothing Smoothing, l *lookup) ([]int32, []float32) {
	switch smoothing {
	case Katz:
		return s.fold(l, false, s.katz)
	case KneserNey:
		return s.fold(l, l.length > 0, s.kneserNey)
	case StupidBackoff:
		return s.fold(l, false, s.stupid)
	case WittenBell:
		return s.fold(l, false, s.wittenBell)
	case SimpleBackoff:
		return s.longestSeen(l)
	}
	s.tokens, s.probs = shares(s.tokens, s.probs, l.counts)
	return s.tokens, s.probs
}

// at returns the counts after the last length tokens of the context.
func (s *smoother) at(l *lookup, length int, continuations bool) ngram.Counts {
	switch {
	case length == l.length:
		return l.counts
	case continuations:
		s.counts = l.counter.Continuations(s.counts[:0], length)
	default:
		s.counts = l.counter.Counts(s.counts[:0], length)
	}
	return s.counts
}

// longestSeen is simple back-off: the unsmoothed distribution of the longest context that was seen.
func (s *smoother) longestSeen(l *lookup) ([]int32, []float32) {
	for length := l.length; length > 0; length-- {
		if counts := s.at(l, length, false); len(counts) > 0 {
			s.tokens, s.probs = shares(s.tokens, s.probs, counts)
			return s.tokens, s.probs
		}
	}
	u := l.counter.unigram(false)
	s.probs = append(s.probs[:0], u.probs...)
	return u.tokens, s.probs
}

// fold starts from the unigram, and lets raise turn each order's distribution into the next, as far as the context
// was seen. With continuations, every order but the highest uses those counts.
func (s *smoother) fold(l *lookup, continuations bool, raise func(counts ngram.Counts, total float64)) ([]int32, []float32) {
	u := l.counter.unigram(continuations)
	s.probs, s.slots = append(s.probs[:0], u.probs...), u.slots
	for length := 1; length <= l.length; length++ {
		counts := s.at(l, length, continuations)
		if len(counts) == 0 {
			break
		}
		raise(counts, float64(counts.Total()))
	}
	return u.tokens, s.probs
}

// interpolate computes (count-discount)/divisor + lower*P(token).
func (s *smoother) interpolate(counts ngram.Counts, discount, divisor, lower float64) {
	kernel.Scale(s.probs, float32(lower))
	for _, count := range counts {
		s.probs[s.slots[count.Token]] += float32((float64(count.N) - discount) / divisor)
	}
}

// backOff gives each token that was seen its share, and every other lower*P(token).
func (s *smoother) backOff(counts ngram.Counts, lower float64, share func(n int32) float64) {
	kernel.Scale(s.probs, float32(lower))
	for _, count := range counts {
		s.probs[s.slots[count.Token]] = float32(share(count.N))
	}
}

// kneserNey takes a fixed discount off each count, and gives what that frees to the lower order.
func (s *smoother) kneserNey(counts ngram.Counts, total float64) {
	s.interpolate(counts, kneserNeyDiscount, total, kneserNeyDiscount*float64(len(counts))/total)
}

// wittenBell weighs the lower order by how often the context met a new token.
func (s *smoother) wittenBell(counts ngram.Counts, total float64) {
	distinct := float64(len(counts))
	s.interpolate(counts, 0, total+distinct, distinct/(total+distinct))
}

// stupid scores a token by the longest context that it follows, discounted for each token of context given up.
func (s *smoother) stupid(counts ngram.Counts, total float64) {
	s.backOff(counts, stupidDiscount, func(n int32) float64 { return float64(n) / total })
}

// katz gives the tokens that were seen their Good-Turing share, and the others the rest, in proportion to the lower
// order. If the lower order has nothing for them, those that were seen keep it all.
func (s *smoother) katz(counts ngram.Counts, _ float64) {
	for _, count := range counts {
		s.probs[s.slots[count.Token]] = 0
	}
	unseen, lower := float64(kernel.Sum(s.probs)), 0.0
	estimate := newGoodTuring(counts)
	spare := 0.0
	if unseen > 0 {
		spare, lower = estimate.spare, estimate.spare/unseen
	}
	s.backOff(counts, lower, func(n int32) float64 { return (1 - spare) * estimate.adjusted(n) / estimate.total })
}

// goodTuring estimates one context's true counts from how many tokens follow it once, twice and so on. A line through
// the logarithms of those numbers stands in for them, as in Gale and Sampson's Simple Good-Turing. The line is only
// valid if its slope is below -1; if not, counts stay as they are.
type goodTuring struct {
	// spare is the probability of a token that was not seen, and total the sum of the adjusted counts.
	spare, total float64
	// counts lists the distinct counts, rising, and estimates what each is adjusted to.
	counts    []int32
	estimates []float64
}

func newGoodTuring(counts ngram.Counts) goodTuring {
	var g goodTuring
	var tokens []float64
	g.counts, tokens = countsOfCounts(counts)
	slope := goodTuringSlope(g.counts, tokens)
	for i, n := range g.counts {
		estimate := float64(n)
		if slope < -1 {
			estimate *= math.Pow(1+1/estimate, slope+1)
		}
		g.estimates, g.total = append(g.estimates, estimate), g.total+estimate*tokens[i]
	}
	if slope < -1 && g.counts[0] == 1 {
		g.spare = tokens[0] / float64(counts.Total())
	}
	return g
}

func (g *goodTuring) adjusted(n int32) float64 {
	if int(n) <= len(g.counts) && g.counts[n-1] == n { // the small counts, which most tokens have, are all present
		return g.estimates[n-1]
	}
	i, _ := slices.BinarySearch(g.counts, n)
	return g.estimates[i]
}

// countsOfCounts returns the distinct counts, rising, and how many tokens have each.
func countsOfCounts(counts ngram.Counts) (distinct []int32, tokens []float64) {
	var small [512]int32
	var large []int32
	for _, count := range counts {
		if int(count.N) < len(small) {
			small[count.N]++
		} else {
			large = append(large, count.N)
		}
	}
	for n, have := range small {
		if have > 0 {
			distinct, tokens = append(distinct, int32(n)), append(tokens, float64(have))
		}
	}
	slices.Sort(large)
	for i, n := range large {
		if i == 0 || n != large[i-1] {
			distinct, tokens = append(distinct, n), append(tokens, 0)
		}
		tokens[len(tokens)-1]++
	}
	return distinct, tokens
}

// goodTuringSlope fits the line by least squares, after spreading each number of tokens over the gap to the counts
// on either side. A single point has a slope of zero.
func goodTuringSlope(counts []int32, tokens []float64) float64 {
	if len(counts) < 2 {
		return 0
	}
	var before, sumX, sumY, sumXX, sumXY float64
	for i, n := range counts {
		after := 2*float64(n) - before
		if i+1 < len(counts) {
			after = float64(counts[i+1])
		}
		x, y := math.Log(float64(n)), math.Log(2*tokens[i]/(after-before))
		before, sumX, sumY, sumXX, sumXY = float64(n), sumX+x, sumY+y, sumXX+x*x, sumXY+x*y
	}
	points := float64(len(counts))
	// Counts that lie on a slope of exactly -1 are common, and must not be called valid by a rounding error.
	return math.Round(1e9*(points*sumXY-sumX*sumY)/(points*sumXX-sumX*sumX)) / 1e9
}
