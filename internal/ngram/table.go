package ngram

import "sort"

// A table finds the positions of a text that follow a context.
//
// Sorting the positions by the token before each, then by the one before that and so on, would make the positions
// after any context one range, and those after a longer context a range within it. Most of that sort is wasted: a
// few hundred positions are compared with a context in microseconds. So only a frequent context's range is sorted by
// one more token, and it also keeps its counts ready. A query narrows the range a token at a time until the context
// is rare, and then compares what is left. Its cost does not depend on how often the context occurs, and the build
// passes over a position once for each frequent context that it follows: three to six times in real code.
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
	ready map[node]*unitCounts
}

type unitCounts [unitCount]Counts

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
	return t.marks[at-1].follower(unit, t.text[at], t.end, length)
}

// follower is table.follower within units, given the mark of the context's last token and the token after it.
func (m mark) follower(unit Unit, next, end, length int32) (token int32, ok bool) {
	position, last := m.in(unit)
	if last {
		next = end
	}
	return next, position >= max(int(length), 1)
}

// child narrows a frequent node to the positions whose context goes on, leftwards, with token.
func (t *table) child(n node, token int32) node {
	order := t.order[n.lo:n.hi]
	n.lo += int32(sort.Search(len(order), func(i int) bool { return t.text[order[i]-n.depth-1] >= token }))
	return t.firstChild(n, token)
}

// firstChild is child for a token that none in the node is below. Each probe misses the cache and most children are
// small, so it looks near the start first.
func (t *table) firstChild(n node, token int32) node {
	order := t.order[n.lo:n.hi]
	past := func(i int) bool { return t.text[order[i]-n.depth-1] > token }
	reach := 1
	for reach < len(order) && !past(reach) {
		reach *= 16
	}
	return node{n.lo, n.lo + int32(sort.Search(min(reach, len(order)), past)), n.depth + 1}
}

func (t *table) size() int64 {
	const perNode = 120 // a map entry at a map's usual load, and three slices
	size := 4*cap(t.text) + cap(t.marks) + 4*cap(t.order) + perNode*len(t.ready)
	for _, lists := range t.ready {
		for _, counts := range lists {
			size += 8 * cap(counts)
		}
	}
	return int64(size)
}
