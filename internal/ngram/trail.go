package ngram

import "iter"

// trail is one table's answer to a context, at every length of it.
type trail struct {
	*table
	// sign is -1 for a table of text that is to be taken out of the counts.
	sign int32
	// nodes[n] is the range after the context's last n tokens, for as long as that is frequent.
	nodes []node
	// hits are the positions that match more tokens than that.
	hits []hit
}

// hit is a position, and how many of the tokens before it equal the context's last.
type hit struct {
	at, match int32
}

// find answers for a context no longer than the depth that the table was sorted to.
func (t *trail) find(context []int32) {
	t.nodes, t.hits = t.nodes[:0], t.hits[:0]
	if t.order == nil {
		t.scan(context)
		return
	}
	n := t.root()
	for ; n.isFrequent(); n = t.child(n, context[len(context)-1-int(n.depth)]) {
		if t.nodes = append(t.nodes, n); int(n.depth) == len(context) {
			return
		}
	}
	for _, at := range t.order[n.lo:n.hi] {
		if match := t.extend(context, at, n.depth); match > 0 {
			t.hits = append(t.hits, hit{at, match})
		}
	}
}

func (t *trail) scan(context []int32) {
	if len(context) == 0 {
		return
	}
	last := context[len(context)-1]
	for i, token := range t.text {
		if token == last {
			t.hits = append(t.hits, hit{int32(i + 1), t.extend(context, int32(i+1), 1)})
		}
	}
}

// extend lengthens a known match. The separator before each file stops it.
func (t *table) extend(context []int32, at, match int32) int32 {
	for int(match) < len(context) && t.text[at-match-1] == context[len(context)-1-int(match)] {
		match++
	}
	return match
}

// positions yields each position after the context's last length tokens.
func (t *trail) positions(length int32) iter.Seq[int32] {
	return func(yield func(int32) bool) {
		switch {
		case length == 0:
			for at := 1; at < len(t.text); at++ {
				if !yield(int32(at)) {
					return
				}
			}
		case int(length) < len(t.nodes):
			for i := t.nodes[length].lo; i < t.nodes[length].hi; i++ {
				if !yield(t.order[i]) {
					return
				}
			}
		default:
			for _, h := range t.hits {
				if h.match >= length && !yield(h.at) {
					return
				}
			}
		}
	}
}

// addTo adds the followers of the context's last length tokens.
func (t *trail) addTo(sum *tally, unit Unit, length int32) {
	if int(length) < len(t.nodes) {
		sum.addCounts(t.ready[t.nodes[length]][unit], t.sign)
		return
	}
	for at := range t.positions(length) {
		if token, ok := t.follower(unit, at, length); ok {
			sum.add(token, t.sign)
		}
	}
}

// trails is a text made up of several tables, some added and some taken out.
type trails []trail

func (ts trails) find(context []int32) {
	for i := range ts {
		ts[i].find(context)
	}
}

func (ts trails) counts(dst Counts, v *Vocabulary, unit Unit, length int) Counts {
	return v.count(dst, func(sum *tally) {
		for i := range ts {
			ts[i].addTo(sum, unit, int32(length))
		}
	})
}

// tail returns the last n tokens, or all if there are fewer.
func tail(tokens []int32, n int) []int32 { return tokens[max(len(tokens)-n, 0):] }
