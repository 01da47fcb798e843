package ngram

import (
	"slices"
	"sync"
	"sync/atomic"
)

// pairs counts the occurrences of a context by the tokens on both sides of it.
type pairs map[pair]int32

type pair struct {
	before, after int32
}

// surroundings are a context's pairs in some tables, laid over those in others.
type surroundings struct {
	under *surroundings
	pairs pairs
	// distinct says, for each follower, how many different pairs it is in, in all the layers together.
	distinct Counts
}

// Continuations appends to dst, for each follower of the context's last length tokens, how many different tokens come
// before them, the start of a unit being one. These are Kneser-Ney's counts. The length is below MaxContext.
//
// Distinct counts cannot be summed over segments, so they are built in layers, each correcting the one under it. The
// largest segment keeps its own for a frequent context, and so across uploads. The generation keeps the correction
// for its other segments, and only that for the current file is made each time.
func (c *Counter) Continuations(dst Counts, length int) Counts {
	c.find()
	if c.pairs == nil || length == 0 {
		c.pairs = pairs{}
	}
	kept, rest := (*surroundings)(nil), c.trails
	if slices.ContainsFunc(c.trails, func(t trail) bool { return length < len(t.nodes) }) {
		kept, rest = c.surroundings(length), c.trails[c.overlay:]
	}
	c.pairs.add(rest, c.unit, int32(length))
	dst = kept.distinctWith(dst, c.view.index.vocabulary, c.pairs)
	if clear(c.pairs); length == 0 {
		c.pairs = nil // far larger than any other context needs, and so slow to clear
	}
	return dst
}

// surroundings returns the stored project's.
func (c *Counter) surroundings(length int) *surroundings {
	x, key := c.view.index, contextKey{unit: c.unit, length: length}
	copy(key.tokens[:], tail(c.context, length))
	layer := func(under *surroundings, ts trails) *surroundings {
		s := &surroundings{under: under, pairs: pairs{}}
		s.pairs.add(ts, c.unit, int32(length))
		s.distinct = under.distinctWith(nil, x.vocabulary, s.pairs)
		return s
	}
	return x.kept.get(key, func() *surroundings {
		largest := len(x.parts) - 1
		under := x.parts[largest].kept.get(key, func() *surroundings { return layer(nil, c.trails[largest:largest+1]) })
		return layer(under, slices.Concat(c.trails[:largest], c.trails[largest+1:c.overlay]))
	})
}

// distinctWith appends to dst what distinct would be after a change. A nil s has no pairs.
func (s *surroundings) distinctWith(dst Counts, v *Vocabulary, change pairs) Counts {
	return v.count(dst, func(sum *tally) {
		if s != nil {
			sum.addCounts(s.distinct, 1)
		}
		for p, more := range change {
			n := int32(0)
			for layer := s; layer != nil && more != 0; layer = layer.under {
				n += layer.pairs[p]
			}
			sum.add(p.after, min(n+more, 1)-min(n, 1))
		}
	})
}

func (ps pairs) add(ts trails, unit Unit, length int32) {
	for i := range ts {
		t := &ts[i]
		if unit == AllTokens && int(length) < len(t.nodes) {
			ps.addChildren(t, t.nodes[length])
			continue
		}
		for at := range t.positions(length) {
			ps.addAt(t, unit, at, length)
		}
	}
}

// addChildren adds a frequent node. Most of its positions are in frequent children, whose counts are ready.
func (ps pairs) addChildren(t *trail, n node) {
	for n.lo < n.hi {
		before := t.text[t.order[n.lo]-n.depth-1]
		child := t.firstChild(n, before)
		n.lo = child.hi
		if before != separator && child.isFrequent() {
			for _, count := range t.ready[child][AllTokens] {
				ps[pair{before, count.Token}] += t.sign * count.N
			}
			continue
		}
		for _, at := range t.order[child.lo:child.hi] {
			ps.addAt(t, AllTokens, at, n.depth)
		}
	}
}

func (ps pairs) addAt(t *trail, unit Unit, at, length int32) {
	if after, ok := t.follower(unit, at, length); ok {
		ps[pair{t.before(unit, at, length), after}] += t.sign
	}
}

// before returns the token before a context that lies in a unit, or the separator if the context starts the unit.
func (t *table) before(unit Unit, at, length int32) int32 {
	if unit != AllTokens {
		if position, _ := t.marks[at-1].in(unit); position == int(length) {
			return separator
		}
	}
	return t.text[at-length-1]
}

// keeper holds the surroundings that have been asked for. It is safe for concurrent use.
type keeper struct {
	byContext sync.Map // contextKey -> func() *surroundings
	bytes     atomic.Int64
}

type contextKey struct {
	unit   Unit
	length int
	tokens [MaxContext]int32
}

func (k *keeper) get(key contextKey, gather func() *surroundings) *surroundings {
	const perPair = 24 // a map entry at a map's usual load
	get, _ := k.byContext.LoadOrStore(key, sync.OnceValue(func() *surroundings {
		s := gather()
		k.bytes.Add(int64(perPair*len(s.pairs) + 8*cap(s.distinct)))
		return s
	}))
	return get.(func() *surroundings)()
}
