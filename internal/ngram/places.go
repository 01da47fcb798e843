package ngram

import (
	"cmp"
	"math"
	"slices"
)

// Place is an occurrence of the end of a context, with a token after it.
type Place struct {
	Path string
	// Tokens is the whole file in canonical form, and Tokens[At] follows the context.
	Tokens []int32
	At     int
	// Match is how many tokens before At equal the context's last, from 1 to MaxMatch.
	Match int
}

// Places appends to dst the limit places with the longest matches, longest first. Among equal matches, the Current
// scope prefers the nearest, and the Project scope draws a fixed, uniform sample. Time grows with the limit, and not
// with the number of places that there are.
func (m *Match) Places(dst []Place, scope Scope, limit int) []Place {
	m.draw.reset(limit)
	if scope == Current {
		return m.currentPlaces(dst)
	}
	parts := m.view.index.parts
	for i := range slices.Backward(parts) {
		m.drawFrom(i)
	}
	for _, ticket := range m.draw.winners() {
		s := parts[ticket.part].segment
		f := &s.files[s.fileAt(ticket.at)]
		dst = append(dst, Place{f.Path, s.canonical.text[f.start:f.end:f.end], int(ticket.at - f.start), ticket.match()})
	}
	return dst
}

func (m *Match) currentPlaces(dst []Place) []Place {
	for _, h := range slices.Backward(m.scopes[Current][0].hits) {
		if distance := len(m.Context) + 1 - int(h.at); distance > 0 {
			m.draw.offer(ticket{rank: rank(h.match, uint64(distance)<<matchBits), at: h.at})
		}
	}
	for _, ticket := range m.draw.winners() {
		dst = append(dst, Place{m.view.path, m.Context, int(ticket.at - 1), ticket.match()})
	}
	return dst
}

// drawFrom offers one part's places, from the longest matches to the shortest that could still win.
func (m *Match) drawFrom(part int) {
	t := &m.scopes[Project][part]
	for _, h := range t.hits {
		m.offer(part, h.at, h.match)
	}
	for depth := len(t.nodes) - 1; depth > 0 && m.draw.admits(rank(int32(depth), 0)); depth-- {
		m.drawFromNode(part, t.nodes[depth])
	}
}

// drawFromNode offers the positions that match exactly as many tokens as the node's depth. It goes from the sparsest
// tier to the densest, and stops when the lots that are left are too high to win.
func (m *Match) drawFromNode(part int, n node) {
	s := m.view.index.parts[part].segment
	context := tail(m.Context, MaxMatch)
	longer := node{}
	if int(n.depth) < len(context) {
		longer = s.canonical.child(n, context[len(context)-1-int(n.depth)])
	}
	var floor uint64 // every lot below it has been offered
	offer := func(slot int32) {
		if at := s.canonical.order[slot]; slot < longer.lo || slot >= longer.hi {
			m.offerAbove(part, at, n.depth, floor)
		}
	}
	for k, tier := range slices.Backward(s.tiers) {
		first, _ := slices.BinarySearch(tier, n.lo)
		for i := first; i < len(tier) && tier[i] < n.hi; i++ {
			offer(tier[i])
		}
		if floor = 1 << (64 - tierBits*(k+1)); !m.draw.admits(rank(n.depth, floor)) {
			return
		}
	}
	for slot := n.lo; slot < n.hi; slot++ {
		offer(slot)
	}
}

func (m *Match) offer(part int, at, match int32) {
	if m.draw.admits(rank(match, 0)) {
		m.offerAbove(part, at, match, 0)
	}
}

// offerAbove offers a position if it is in the view, and its lot is at least floor.
func (m *Match) offerAbove(part int, at, match int32, floor uint64) {
	p := &m.view.index.parts[part]
	i := p.fileAt(at)
	if f := &p.files[i]; at < f.end && f != m.view.masked && p.isLive(i) {
		if lot := f.lot(at); lot >= floor {
			m.draw.offer(ticket{rank(match, lot), int32(part), at})
		}
	}
}

// Source returns the model's own tokens for a place's file, and where the token after the context is among them.
func (v *View) Source(place Place) (tokens []int32, at int) {
	if place.Path == v.path {
		tokens = slices.Concat(v.prefix, v.match.generated)
	} else if file, ok := v.index.File(place.Path); ok {
		tokens = file.Tokens
	}
	return tokens, v.index.vocabulary.rawOffset(tokens, place.At)
}

// ticket is a place in a draw.
type ticket struct {
	rank     uint64
	part, at int32
}

const matchBits = 6

// rank orders places, best lowest: by their match, and then by their lot.
func rank(match int32, lot uint64) uint64 {
	return uint64(MaxMatch-match)<<(64-matchBits) | lot>>matchBits
}

func (t ticket) match() int { return MaxMatch - int(t.rank>>(64-matchBits)) }

// draw keeps the tickets of lowest rank. Once it is full, it is a heap with the worst on top.
type draw struct {
	limit   int
	tickets []ticket
	// bar is the rank that a ticket must be below.
	bar uint64
}

func (d *draw) reset(limit int) {
	d.limit, d.tickets, d.bar = limit, d.tickets[:0], math.MaxUint64
	if limit <= 0 {
		d.bar = 0
	}
}

func (d *draw) admits(rank uint64) bool { return rank < d.bar }

func (d *draw) offer(t ticket) {
	switch {
	case !d.admits(t.rank):
		return
	case len(d.tickets) == d.limit:
		d.tickets[0] = t
		d.sink(0)
	default:
		if d.tickets = append(d.tickets, t); len(d.tickets) < d.limit {
			return
		}
		for i := d.limit / 2; i >= 0; i-- {
			d.sink(i)
		}
	}
	d.bar = d.tickets[0].rank
}

func (d *draw) sink(i int) {
	for heap := d.tickets; 2*i+1 < len(heap); {
		child := 2*i + 1
		if child+1 < len(heap) && heap[child+1].rank > heap[child].rank {
			child++
		}
		if heap[i].rank >= heap[child].rank {
			return
		}
		heap[i], heap[child], i = heap[child], heap[i], child
	}
}

// winners ends the draw, and returns its tickets, best first.
func (d *draw) winners() []ticket {
	slices.SortFunc(d.tickets, func(a, b ticket) int { return cmp.Compare(a.rank, b.rank) })
	return d.tickets
}
