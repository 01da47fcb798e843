package kernel

import "math"

var minusInfinity = float32(math.Inf(-1))

// Softmax writes the probabilities of logits to dst, which may be logits. A logit of -Inf gives exactly 0.
func Softmax(dst, logits []float32) {
	dst = dst[:len(logits)]
	n, top := whole(len(logits)), max(Max(logits), -math.MaxFloat32)
	total := exp(dst[:n], logits[:n], top)
	if n < len(logits) {
		// The tail takes the same path as the rest, so that equal logits get equal probabilities.
		var tail [Lanes]float32
		for i := copy(tail[:], logits[n:]); i < Lanes; i++ {
			tail[i] = minusInfinity
		}
		total += exp(tail[:], tail[:], top)
		copy(dst[n:], tail[:])
	}
	if total > 0 {
		Scale(dst, 1/total)
	}
}

// Max returns the largest entry, or -Inf if there is none.
func Max(x []float32) float32 {
	n := whole(len(x))
	top := maximum(x[:n])
	for _, v := range x[n:] {
		top = max(top, v)
	}
	return top
}

// Argmax returns the index of the largest entry. The lowest index wins ties.
func Argmax(x []float32) int {
	if i := firstAbove(x, 0, math.Nextafter32(Max(x), minusInfinity)); i < len(x) {
		return i
	}
	return 0
}

// firstAbove returns the first index from start on whose entry exceeds limit, or len(x).
func firstAbove(x []float32, start int, limit float32) int {
	for i := start + skipAtMost(x[start:start+whole(len(x)-start)], limit); i < len(x); i++ {
		if x[i] > limit {
			return i
		}
	}
	return len(x)
}

// TopK returns the indices of the k largest entries, largest first, in dst's storage. The lowest index wins ties.
// It is meant for small k: each entry that displaces another costs O(k).
func TopK(dst []int32, x []float32, k int) []int32 {
	dst = dst[:0]
	if k = min(k, len(x)); k <= 0 {
		return dst
	}
	for i := range k {
		dst = append(dst, 0)
		replaceLast(dst, x, i)
	}
	for i := k - 1; ; {
		if i = firstAbove(x, i+1, x[dst[k-1]]); i == len(x) {
			return dst
		}
		replaceLast(dst, x, i)
	}
}

// replaceLast drops the last of the ranked indices, and puts i in its order.
func replaceLast(ranked []int32, x []float32, i int) {
	at := len(ranked) - 1
	for ; at > 0 && x[ranked[at-1]] < x[i]; at-- {
		ranked[at] = ranked[at-1]
	}
	ranked[at] = int32(i)
}

// Scale multiplies x by a.
func Scale(x []float32, a float32) {
	n := whole(len(x))
	scale(x[:n], a)
	scaleGo(x[n:], a)
}

// Mul multiplies each entry of x by the same entry of by.
func Mul(x, by []float32) {
	n := whole(len(x))
	product(x[:n], by[:n])
	productGo(x[n:], by[n:])
}

// Sum adds up x.
func Sum(x []float32) float32 {
	n := whole(len(x))
	return sum(x[:n]) + sumGo(x[n:])
}

// Dot returns the inner product of a and the start of b.
func Dot(a, b []float32) float32 {
	n := whole(len(a))
	return dot(a[:n], b[:n]) + dotGo(a[n:], b[n:])
}

// Axpy adds a*x to the start of y.
func Axpy(y []float32, a float32, x []float32) {
	n := whole(len(x))
	axpy(y[:n], a, x[:n])
	axpyGo(y[n:], a, x[n:])
}

const (
	// floatRows is how many rows multiplyFloats takes.
	floatRows = 4
	// MatMul works on a block of b that stays in the second-level cache while all of a passes over it.
	blockDepth, blockColumns = 128, 384
)

// MatMul adds a[m,k] * b[k,n] to c[m,n]. All are row-major. It is fastest when 4 divides m and 16 divides n.
func MatMul(c, a, b []float32, m, k, n int) {
	c, a, b = c[:m*n], a[:m*k], b[:k*n]
	rows, columns := m-m%floatRows, whole(n)
	for p := 0; p < k; p += blockDepth {
		for j := 0; j < columns; j += blockColumns {
			for i := 0; i < rows; i += floatRows {
				multiplyFloats(c[i*n+j:], a[i*k+p:], b[p*n+j:], min(blockDepth, k-p), min(blockColumns, columns-j), 4*k, 4*n)
			}
		}
	}
	for i := rows; i < m; i++ {
		for p, v := range a[i*k:][:k] {
			axpy(c[i*n:][:columns], v, b[p*n:][:columns])
		}
	}
	for i := 0; i < m && columns < n; i++ {
		for p, v := range a[i*k:][:k] {
			axpyGo(c[i*n+columns:], v, b[p*n+columns:(p+1)*n])
		}
	}
}
