package tokenizer

import "slices"

// BPE starts from a word's bytes and keeps merging the adjacent pair of lowest rank, the leftmost on a tie. Here the
// symbols are a linked list and the possible merges wait in a heap. A merge changes only the pairs on either side
// of it, so it adds at most two entries, and entries that it outdates are skipped when they surface.

// pair is two adjacent tokens.
type pair uint64

func pairOf(left, right int32) pair { return pair(uint32(left))<<32 | pair(uint32(right)) }

// merge is what a pair becomes. Lower ranks go first.
type merge struct{ rank, id int32 }

type symbol struct {
	id, previous, next int32
	// merge joins this symbol to the next. Its rank is none if nothing does.
	merge merge
}

// merger holds the buffers that the words of one text share.
type merger struct {
	symbols []symbol
	// queue is a min-heap of rank<<32 | position.
	queue []uint64
}

// encode appends the tokens of one word to dst.
func (m *merger) encode(t *Tokenizer, dst []int32, word string) []int32 {
	m.start(t, word)
	for len(m.queue) > 0 {
		entry := m.pop()
		if at := int32(entry); m.symbols[at].merge.rank == int32(entry>>32) {
			m.join(t, at)
		}
	}
	for at := 0; at < len(m.symbols); at = int(m.symbols[at].next) {
		dst = append(dst, m.symbols[at].id)
	}
	return dst
}

// window is the bytes of a long word that are merged at a time. Its last quarter is longer than any usual token.
const window = 1024

// encodeLong gives the same tokens as encode, in linear time and constant space. Tokens are a word's encoding exactly
// if each two neighbours are the encoding of their own bytes, so two encodings that overlap in one token can be joined
// there. Each window starts at a token of the one before, far enough from that one's end to be unaffected by the cut.
// If it does not begin with that token after all, the word is merged whole.
func (m *merger) encodeLong(t *Tokenizer, dst []int32, word string, window int) []int32 {
	rest := string(slices.DeleteFunc([]byte(word), func(b byte) bool { return t.bytes[b] == none }))
	out, joint := dst, none
	for rest != "" {
		kept := len(out)
		if out = m.encode(t, out, rest[:min(window, len(rest))]); joint != none && out[kept] != joint {
			break
		}
		if len(rest) <= window {
			return out
		}
		var at int32
		for ; int(m.symbols[at].next) <= window*3/4; at = m.symbols[at].next {
			kept++
		}
		if at == 0 {
			break
		}
		out, joint, rest = out[:kept], out[kept], rest[at:]
	}
	return m.encode(t, dst, word)
}

func (m *merger) start(t *Tokenizer, word string) {
	const usualWord = 32
	m.symbols = slices.Grow(m.symbols[:0], max(len(word), usualWord))
	m.queue = slices.Grow(m.queue, max(len(word), usualWord))
	for i := range len(word) {
		if id, at := t.bytes[word[i]], int32(len(m.symbols)); id != none {
			m.symbols = append(m.symbols, symbol{id: id, previous: at - 1, next: at + 1})
		}
	}
	for at := range m.symbols {
		m.offer(t, int32(at))
	}
}

// join merges the symbol at a position with the next.
func (m *merger) join(t *Tokenizer, at int32) {
	left := &m.symbols[at]
	right := &m.symbols[left.next]
	left.id, left.next, right.merge.rank = left.merge.id, right.next, none
	if int(left.next) < len(m.symbols) {
		m.symbols[left.next].previous = at
	}
	if left.previous >= 0 {
		m.offer(t, left.previous)
	}
	m.offer(t, at)
}

// offer queues the merge of the symbol at a position with the next, if there is one.
func (m *merger) offer(t *Tokenizer, at int32) {
	s := &m.symbols[at]
	s.merge.rank = none
	if int(s.next) == len(m.symbols) {
		return
	}
	if found, ok := t.merges[pairOf(s.id, m.symbols[s.next].id)]; ok {
		s.merge = found
		m.push(uint64(found.rank)<<32 | uint64(at))
	}
}

// push and pop are written out because container/heap allocates for every entry.
func (m *merger) push(entry uint64) {
	i := len(m.queue)
	m.queue = append(m.queue, entry)
	for ; i > 0 && m.queue[(i-1)/2] > entry; i = (i - 1) / 2 {
		m.queue[i] = m.queue[(i-1)/2]
	}
	m.queue[i] = entry
}

func (m *merger) pop() uint64 {
	q, n := m.queue, len(m.queue)-1
	top, last, i := q[0], q[n], 0
	for child := 1; child < n; child = 2*i + 1 {
		if q[child+1] < q[child] { // q[n] is still last, which ends the loop if it is chosen
			child++
		}
		if last <= q[child] {
			break
		}
		q[i], i = q[child], child
	}
	q[i], m.queue = last, q[:n]
	return top
}
