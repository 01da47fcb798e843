package ngram

import (
	"cmp"
	"math/bits"
	"slices"
)

// Count says how often a token follows a context.
type Count struct {
	Token, N int32
}

// Counts lists the tokens that follow a context, by rising id. Every N is above zero.
type Counts []Count

// Total returns how often the context occurs with a token after it.
func (c Counts) Total() int {
	total := 0
	for _, count := range c {
		total += int(count.N)
	}
	return total
}

// Of returns one token's count.
func (c Counts) Of(token int32) int {
	i, ok := slices.BinarySearchFunc(c, token, func(c Count, token int32) int { return cmp.Compare(c.Token, token) })
	if !ok {
		return 0
	}
	return int(c[i].N)
}

// tally sums counts by token. A bit for each token touched lets it list them in order without sorting, and clear
// itself without visiting the whole vocabulary.
type tally struct {
	sums    []int32
	touched []uint64
}

func newTally(tokens int) *tally {
	return &tally{sums: make([]int32, tokens), touched: make([]uint64, (tokens+63)/64)}
}

func (t *tally) add(token, n int32) {
	if t.sums[token] == 0 {
		t.touched[token>>6] |= 1 << (token & 63)
	}
	t.sums[token] += n
}

func (t *tally) addCounts(counts Counts, sign int32) {
	for _, count := range counts {
		t.add(count.Token, sign*count.N)
	}
}

// drain appends the sums that are not zero to dst, and leaves the tally empty.
func (t *tally) drain(dst Counts) Counts {
	most := 0
	for _, word := range t.touched {
		most += bits.OnesCount64(word)
	}
	dst = slices.Grow(dst, most)
	for i, word := range t.touched {
		for ; word != 0; word &= word - 1 {
			token := i<<6 | bits.TrailingZeros64(word)
			if n := t.sums[token]; n != 0 {
				dst = append(dst, Count{int32(token), n})
				t.sums[token] = 0
			}
		}
	}
	clear(t.touched)
	return dst
}

// count appends to dst what fill adds to an empty tally.
func (v *Vocabulary) count(dst Counts, fill func(*tally)) Counts {
	t := v.tallies.Get().(*tally)
	fill(t)
	dst = t.drain(dst)
	v.tallies.Put(t)
	return dst
}
