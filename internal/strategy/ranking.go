package strategy

import (
	"math"
	"slices"

	"completer/internal/kernel"
)

// ranking orders a distribution from its most likely entry down, the lower index first among equals.
//
// Most masks stop within the first few entries, but some go through thousands, and a full sort would take longer than
// the model. So it finds the first few directly. Only if a mask goes past them does it deal all into buckets by the
// leading bits of their probability, and it sorts only the bucket in which the mask stops.
type ranking struct {
	probs []float32
	// head holds the first entries, once asked for.
	head []int32
	// order holds the head's entries once a mask has asked, and then the others by bucket once they are dealt. ends says
	// where each bucket ends.
	order []entry
	ends  []int32
}

// entry is an index and its probability, packed so that the lower entry ranks first.
type entry uint64

func entryOf(i int32, p float32) entry { return entry(^math.Float32bits(p))<<32 | entry(uint32(i)) }

func (e entry) index() int32  { return int32(e) }
func (e entry) prob() float32 { return math.Float32frombits(^uint32(e >> 32)) }

// bucket numbers the buckets from the highest probabilities, which are below 2, down.
func (e entry) bucket() entry { return e >> (32 + bucketShift) % buckets }

const (
	headSize = 32
	// Dropping bucketShift bits leaves the exponent and four bits of the fraction.
	bucketShift = 19
	buckets     = 1 << (30 - bucketShift)
)

func (r *ranking) reset(probs []float32) {
	r.probs, r.head, r.order = probs, r.head[:0], r.order[:0]
}

// first returns the most likely entries, in order.
func (r *ranking) first() []int32 {
	if len(r.head) == 0 {
		r.head = kernel.TopK(r.head, r.probs, min(headSize, len(r.probs)))
	}
	return r.head
}

// lead returns the highest probability, and its margin over the second.
func (r *ranking) lead() (top, margin float64) {
	head := r.first()
	top = float64(r.probs[head[0]])
	if len(head) == 1 {
		return top, top
	}
	return top, top - float64(r.probs[head[1]])
}

// run sums up some entries that are next to each other in the ranking.
type run struct {
	size        int
	mass        float64
	first, last entry
}

func summarise(entries []entry) run {
	first, last, mass := entries[0], entries[0], 0.0
	for _, e := range entries {
		first, last, mass = min(first, e), max(last, e), mass+float64(e.prob())
	}
	return run{len(entries), mass, first, last}
}

func (u run) high() float64 { return float64(u.first.prob()) }
func (u run) low() float64  { return float64(u.last.prob()) }

// holds says whether an entry ranks no later than the run's last. The empty run holds none.
func (u run) holds(i int32, p float32) bool { return entryOf(i, p) <= u.last }

// take returns the start of the ranking that goes on as far as more allows. It has no entry of probability zero, and
// otherwise always the first. More says whether every entry of next should follow those taken; for several entries, it
// may say no when unsure.
func (r *ranking) take(more func(taken, next run) bool) run {
	head := r.first()
	if len(r.order) == 0 {
		for _, i := range head {
			r.order = append(r.order, entryOf(i, r.probs[i]))
		}
	}
	taken := run{first: r.order[0]}
	add := func(entries []entry) bool {
		next := summarise(entries)
		if next.low() == 0 || taken.size > 0 && !more(taken, next) {
			return false
		}
		taken.size, taken.mass, taken.last = taken.size+next.size, taken.mass+next.mass, next.last
		return true
	}
	addEach := func(sorted []entry) bool {
		return !slices.ContainsFunc(sorted, func(e entry) bool { return !add([]entry{e}) })
	}
	if !addEach(r.order[:len(head)]) || taken.size == len(r.probs) {
		return taken
	}
	r.deal(taken)
	for _, end := range r.ends {
		bucket := r.order[taken.size:end]
		if len(bucket) == 0 || add(bucket) {
			continue
		}
		if slices.Sort(bucket); !addEach(bucket) {
			break
		}
	}
	return taken
}

// clearAfter sets every entry to zero but the first n, which take must have gone through.
func (r *ranking) clearAfter(n int) {
	clear(r.probs)
	for _, e := range r.order[:n] {
		r.probs[e.index()] = e.prob()
	}
}

// deal sorts the entries that are not in the head into buckets.
func (r *ranking) deal(head run) {
	if len(r.order) > head.size {
		return
	}
	r.order, r.ends = slices.Grow(r.order, len(r.probs)-head.size)[:len(r.probs)], resize(r.ends, buckets)
	order, next := r.order, (*[buckets]int32)(r.ends)
	clear(r.ends)
	for i, p := range r.probs {
		if e := entryOf(int32(i), p); e > head.last {
			next[e.bucket()]++
		}
	}
	start := int32(head.size)
	for bucket, size := range next {
		next[bucket], start = start, start+size
	}
	for i, p := range r.probs {
		if e := entryOf(int32(i), p); e > head.last {
			order[next[e.bucket()]] = e
			next[e.bucket()]++
		}
	}
}
