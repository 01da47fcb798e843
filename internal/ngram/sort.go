package ngram

import "slices"

// sorter holds the scratch space for sorting one table.
type sorter struct {
	*table
	maxDepth int32
	// For each position of the node in hand, keys holds the token before its context, less separator; next holds the
	// token after it; and nextMarks the mark of its last token.
	keys, next []int32
	nextMarks  []mark
	tally      *tally
	counts     Counts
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
	t.ready = map[node]*unitCounts{}
	s := sorter{table: t, maxDepth: maxDepth, tally: v.tallies.Get().(*tally)}
	s.keys, s.next, s.nextMarks = make([]int32, len(t.order)), make([]int32, len(t.order)), make([]mark, len(t.marks))
	s.visit(t.root(), nil, 0)
	v.tallies.Put(s.tally)
}

// visit counts a frequent node's followers, and sorts it and the frequent nodes within it.
func (s *sorter) visit(n node, parent *unitCounts, parentSize int32) {
	s.gather(n)
	counts := parent // right if the positions are the same, as all through a copied file
	if n.hi-n.lo != parentSize || s.marks != nil {
		counts = s.countUnits(n, parent)
	}
	if s.ready[n] = counts; n.depth < s.maxDepth {
		for _, child := range s.partition(n) {
			s.visit(child, counts, n.hi-n.lo)
		}
	}
}

// gather does all of a node's reading from the text. Most of those reads miss the cache, and a loop with nothing else
// in it lets the processor wait for many at once.
func (s *sorter) gather(n node) {
	order, text, back := s.order[n.lo:n.hi], s.text, n.depth+1
	keys, next := s.keys[:len(order)], s.next[:len(order)]
	for i, at := range order {
		keys[i], next[i] = text[at-back]-separator, text[at]
	}
	if marks := s.marks; marks != nil {
		nextMarks := s.nextMarks[:len(order)]
		for i, at := range order {
			nextMarks[i] = marks[at-1]
		}
	}
}

// countUnits counts the gathered followers. What a node's parent lacks, it lacks too.
func (s *sorter) countUnits(n node, parent *unitCounts) *unitCounts {
	counts, next := new(unitCounts), s.next[:n.hi-n.lo]
	for _, token := range next {
		if token != separator {
			s.tally.add(token, 1)
		}
	}
	counts[AllTokens] = slices.Clone(s.drain())
	for unit := Identifiers; unit < unitCount && s.marks != nil; unit++ {
		if parent != nil && len(parent[unit]) == 0 {
			continue
		}
		for i, m := range s.nextMarks[:len(next)] {
			if token, ok := m.follower(unit, next[i], s.end, n.depth); ok {
				s.tally.add(token, 1)
			}
		}
		counts[unit] = slices.Clone(s.drain())
	}
	return counts
}

func (s *sorter) drain() Counts {
	s.counts = s.tally.drain(s.counts[:0])
	return s.counts
}

// partition sorts a node by the gathered keys, and returns its frequent children. The counting sort is stable, so
// every node's positions rise, and gather reads the text from left to right.
func (s *sorter) partition(n node) (children []node) {
	order, keys, moved := s.order[n.lo:n.hi], s.keys[:n.hi-n.lo], s.next
	if key := keys[0]; key > 0 && !slices.ContainsFunc(keys, func(other int32) bool { return other != key }) {
		return []node{{n.lo, n.hi, n.depth + 1}}
	}
	for _, key := range keys {
		s.tally.add(key, 1)
	}
	free, offset := s.tally.sums, int32(0)
	for _, key := range s.drain() {
		if child := (node{n.lo + offset, n.lo + offset + key.N, n.depth + 1}); key.Token > 0 && child.isFrequent() {
			children = append(children, child)
		}
		free[key.Token], offset = offset, offset+key.N
	}
	for i, key := range keys {
		moved[free[key]] = order[i]
		free[key]++
	}
	copy(order, moved)
	for _, key := range s.counts {
		free[key.Token] = 0
	}
	return children
}
