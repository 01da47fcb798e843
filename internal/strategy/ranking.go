package strategy

import (
	"cmp"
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
	// order holds all the entries by bucket once they are dealt, and ends says where each bucket ends.
	order, ends []int32
	saved       []float32
}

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
	size      int
	mass      float64
	low, high float32
	// last is the index of the entry that ranks last.
	last int32
}

func (r *ranking) summarise(entries []int32) run {
	sum := run{size: len(entries), low: math.MaxFloat32}
	for _, i := range entries {
		p := r.probs[i]
		if p < sum.low || p == sum.low && i > sum.last {
			sum.low, sum.last = p, i
		}
		if p > sum.high {
			sum.high = p
		}
		sum.mass += float64(p)
	}
	return sum
}

// holds says whether an entry ranks no later than the run's last.
func (u run) holds(i int32, p float32) bool { return p > u.low || p == u.low && i <= u.last }

// take returns the start of the ranking that goes on as far as more allows. It always has the first entry, and never
// one of probability zero. More says whether every entry of next should follow those taken; for several entries, it
// may say no when unsure.
func (r *ranking) take(more func(taken, next run) bool) run {
	var taken run
	add := func(entries []int32) bool {
		next := r.summarise(entries)
		if next.low == 0 || (taken.size > 0 || next.size > 1) && !more(taken, next) {
			return false
		}
		taken = run{taken.size + next.size, taken.mass + next.mass, next.low, max(taken.high, next.high), next.last}
		return true
	}
	addEach := func(sorted []int32) bool {
		return !slices.ContainsFunc(sorted, func(i int32) bool { return !add([]int32{i}) })
	}
	if !addEach(r.first()) || taken.size == len(r.probs) {
		return taken
	}
	r.deal(taken)
	start := int32(0)
	for _, end := range r.ends {
		bucket := r.order[start:end]
		if start = end; len(bucket) == 0 || add(bucket) {
			continue
		}
		slices.SortFunc(bucket, func(a, b int32) int { return cmp.Or(cmp.Compare(r.probs[b], r.probs[a]), cmp.Compare(a, b)) })
		if !addEach(bucket) {
			break
		}
	}
	return taken
}

// clearAfter sets every entry to zero but the first n, which take must have gone through.
func (r *ranking) clearAfter(n int) {
	inHead := min(n, len(r.head))
	kept := [][]int32{r.head[:inHead], r.order[:n-inHead]}
	r.saved = r.saved[:0]
	for _, entries := range kept {
		for _, i := range entries {
			r.saved = append(r.saved, r.probs[i])
		}
	}
	clear(r.probs)
	saved := r.saved
	for _, entries := range kept {
		for at, i := range entries {
			r.probs[i] = saved[at]
		}
		saved = saved[len(entries):]
	}
}

// deal sorts the entries that are above zero and not in the head into buckets.
func (r *ranking) deal(head run) {
	if len(r.order) > 0 {
		return
	}
	r.order, r.ends = resize(r.order, len(r.probs)), resize(r.ends, buckets)
	next := (*[buckets]int32)(r.ends)
	clear(r.ends)
	for i, p := range r.probs {
		if p > 0 && !head.holds(int32(i), p) {
			next[bucketOf(p)]++
		}
	}
	start := int32(0)
	for bucket, size := range next {
		next[bucket], start = start, start+size
	}
	for i, p := range r.probs {
		if bucket := bucketOf(p); p > 0 && !head.holds(int32(i), p) {
			r.order[next[bucket]] = int32(i)
			next[bucket]++
		}
	}
}

// bucketOf numbers the buckets from the highest probabilities, which are below 2, down.
func bucketOf(p float32) uint32 { return ^math.Float32bits(p) >> bucketShift % buckets }
