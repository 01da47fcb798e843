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

// surroundings are a context's pairs in a whole generation, and for each follower, how many of them it is in.
type surroundings struct {
	pairs    pairs
	distinct Counts
}

// Continuations appends to dst, for each follower of the context's last length tokens, how many different tokens come
// before them, the start of a unit being one. These are Kneser-Ney's counts. The length is below MaxContext.
//
// Distinct counts cannot be summed over segments. So a generation gathers a frequent context's occurrences when it is
// first asked, keeps them, and from then on only corrects them for the current file.
func (c *Counter) Continuations(dst Counts, length int) Counts {
	c.find()
	project := c.surroundings(length)
	if c.pairs == nil || length == 0 {
		c.pairs = pairs{}
	}
	c.pairs.add(c.trails[c.overlay:], c.unit, int32(length))
	dst = c.view.index.vocabulary.count(dst, func(sum *tally) {
		sum.addCounts(project.distinct, 1)
		for p, change := range c.pairs {
			if change != 0 {
				n := project.pairs[p]
				sum.add(p.after, min(n+change, 1)-min(n, 1))
			}
		}
	})
	if clear(c.pairs); length == 0 {
		c.pairs = nil // far larger than any other context needs, and so slow to clear
	}
	return dst
}

func (c *Counter) surroundings(length int) surroundings {
	x, project := c.view.index, c.trails[:c.overlay]
	gather := func() surroundings {
		s := surroundings{pairs: pairs{}}
		s.pairs.add(project, c.unit, int32(length))
		s.distinct = x.vocabulary.count(nil, func(sum *tally) {
			for p, n := range s.pairs {
				sum.add(p.after, min(n, 1))
			}
		})
		return s
	}
	if !slices.ContainsFunc(project, func(t trail) bool { return length < len(t.nodes) }) {
		return gather()
	}
	key := contextKey{unit: c.unit, length: length}
	copy(key.tokens[:], tail(c.context, length))
	return x.derived.surroundingsOf(key, gather)
}

func (ps pairs) add(ts trails, unit Unit, length int32) {
	for i := range ts {
		t := &ts[i]
		for at := range t.positions(length) {
			if after, ok := t.follower(unit, at, length); ok {
				ps[pair{t.before(unit, at, length), after}] += t.sign
			}
		}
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

// derived holds what a generation works out on demand for the few strategies that need it.
type derived struct {
	surroundings sync.Map // contextKey -> func() surroundings
	bytes        atomic.Int64
	near         atomic.Pointer[neighbourhood]
}

type contextKey struct {
	unit   Unit
	length int
	tokens [MaxContext]int32
}

func (d *derived) surroundingsOf(key contextKey, gather func() surroundings) surroundings {
	const perPair = 24 // a map entry at a map's usual load
	get, _ := d.surroundings.LoadOrStore(key, sync.OnceValue(func() surroundings {
		s := gather()
		d.bytes.Add(int64(perPair*len(s.pairs) + 8*cap(s.distinct)))
		return s
	}))
	return get.(func() surroundings)()
}

func (d *derived) size() int64 {
	if near := d.near.Load(); near != nil {
		return d.bytes.Load() + near.index.Size()
	}
	return d.bytes.Load()
}
