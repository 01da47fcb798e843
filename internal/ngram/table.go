package ngram

import (
	"slices"
	"sort"
)

// A table finds the positions of a text that follow a context.
//
// Sorting the positions by the token before each, then by the one before that and so on, would make the positions
// after any context one range, and those after a longer context a range within it. Most of that sort is wasted: a
// few hundred positions are compared with a context in microseconds. So only a frequent context's range is sorted by
// one more token, and it also keeps its counts ready. A query narrows the range a token at a time until the context
// is rare, and then compares what is left. Its cost does not depend on how often the context occurs, and the build
// passes over a position once for each frequent context that it follows: about four times in real code.
type table struct {
	// text holds files, with a separator before and after each.
	text []int32
	// marks parallels text. It is nil if only AllTokens is counted.
	marks []mark
	// end is the vocabulary's End.
	end int32
	// order holds every position but 0. It is nil in a table that is scanned instead.
	order []int32
	// ready holds the counts after each frequent context, by unit.
	ready map[node][unitCount]Counts
}

const separator = -1

// frequent is the most occurrences that a query compares one by one. `completer bench hooks` shows the trade between
// memory and time. Tests lower it, so that tiny texts have frequent contexts.
var frequent int32 = 512

// node is the range of order that follows one context of depth tokens.
type node struct {
	lo, hi, depth int32
}

func (n node) isFrequent() bool { return n.hi-n.lo > frequent }

func (t *table) root() node { return node{hi: int32(len(t.order))} }

// follower returns what is counted at a position, for a context of the given length. There is nothing if the context
// does not lie within one unit.
func (t *table) follower(unit Unit, at, length int32) (token int32, ok bool) {
	if unit == AllTokens {
		return t.text[at], t.text[at] != separator
	}
	position, last := t.marks[at-1].in(unit)
	if last {
		return t.end, position >= int(length)
	}
	return t.text[at], position >= max(int(length), 1)
}

// child narrows a frequent node to the positions whose context goes on, leftwards, with token.
func (t *table) child(n node, token int32) node {
	order := t.order[n.lo:n.hi]
	lo := sort.Search(len(order), func(i int) bool { return t.text[order[i]-n.depth-1] >= token })
	size := sort.Search(len(order)-lo, func(i int) bool { return t.text[order[lo+i]-n.depth-1] > token })
	return node{n.lo + int32(lo), n.lo + int32(lo+size), n.depth + 1}
}

func (t *table) size() int64 {
	const perNode = 160 // a map entry of a node and three slices, at a map's usual load
	size := 4*cap(t.text) + cap(t.marks) + 4*cap(t.order) + perNode*len(t.ready)
	for _, lists := range t.ready {
		for _, counts := range lists {
			size += 8 * cap(counts)
		}
	}
	return int64(size)
}

// sorter holds the scratch space for sorting one table.
type sorter struct {
	*table
	maxDepth    int32
	keys, moved []int32
	tally       *tally
	counts      Counts
}

// sort prepares the table for contexts of up to maxDepth tokens.
func (t *table) sort(v *Vocabulary, maxDepth int32) {
	t.order = make([]int32, len(t.text)-1)
	for i := range t.order {
		t.order[i] = int32(i + 1)
	}
	if !t.root().isFrequent() {
		return
	}
	t.ready = map[node][unitCount]Counts{}
	s := sorter{table: t, maxDepth: maxDepth, tally: v.tallies.Get().(*tally)}
	s.keys, s.moved = make([]int32, len(t.order)), make([]int32, len(t.order))
	s.visit(t.root(), s.countUnits(t.root(), nil))
	v.tallies.Put(s.tally)
}

// visit records a frequent node's counts, and sorts it and the frequent nodes within it.
func (s *sorter) visit(n node, counts [unitCount]Counts) {
	s.ready[n] = counts
	if n.depth == s.maxDepth {
		return
	}
	for _, child := range s.partition(n) {
		if child.hi-child.lo == n.hi-n.lo && s.marks == nil {
			s.visit(child, counts) // the same positions, as all through a copied file
		} else {
			s.visit(child, s.countUnits(child, &counts))
		}
	}
}

// countUnits counts a node's followers. What its parent lacks, it lacks too.
func (s *sorter) countUnits(n node, parent *[unitCount]Counts) (counts [unitCount]Counts) {
	for unit := range unitCount {
		if unit != AllTokens && s.marks == nil || parent != nil && len(parent[unit]) == 0 {
			continue
		}
		for _, at := range s.order[n.lo:n.hi] {
			if token, ok := s.follower(unit, at, n.depth); ok {
				s.tally.add(token, 1)
			}
		}
		s.counts = s.tally.drain(s.counts[:0])
		counts[unit] = slices.Clone(s.counts)
	}
	return counts
}

// partition sorts a node by one more token, and returns its frequent children. The counting sort is stable, so every
// pass reads the text from left to right.
func (s *sorter) partition(n node) (children []node) {
	order, keys := s.order[n.lo:n.hi], s.keys[:n.hi-n.lo]
	for i, at := range order {
		keys[i] = s.text[at-n.depth-1] - separator
	}
	if key := keys[0]; key > 0 && !slices.ContainsFunc(keys, func(other int32) bool { return other != key }) {
		return []node{{n.lo, n.hi, n.depth + 1}}
	}
	for _, key := range keys {
		s.tally.add(key, 1)
	}
	s.counts = s.tally.drain(s.counts[:0])
	next, offset := s.tally.sums, int32(0)
	for _, key := range s.counts {
		if child := (node{n.lo + offset, n.lo + offset + key.N, n.depth + 1}); key.Token > 0 && child.isFrequent() {
			children = append(children, child)
		}
		next[key.Token], offset = offset, offset+key.N
	}
	for i, key := range keys {
		s.moved[next[key]] = order[i]
		next[key]++
	}
	copy(order, s.moved)
	for _, key := range s.counts {
		next[key.Token] = 0
	}
	return children
}
