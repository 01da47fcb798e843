// Package kernel holds the vector code that the engine, the mixer and the lens share.
package kernel

import "math"

// Softmax writes the probabilities of logits to dst, which may be logits. A logit of -Inf gives exactly 0.
func Softmax(dst, logits []float32) {
	top := logits[Argmax(logits)]
	for i, v := range logits {
		dst[i] = float32(math.Exp(float64(v - top)))
	}
	dst = dst[:len(logits)]
	Scale(dst, 1/Sum(dst))
}

// Argmax returns the index of the largest entry. The lowest index wins ties.
func Argmax(x []float32) int {
	best := 0
	for i, v := range x {
		if v > x[best] {
			best = i
		}
	}
	return best
}

// TopK returns the indices of the k largest entries, largest first, in dst's storage. The lowest index wins ties.
func TopK(dst []int32, x []float32, k int) []int32 {
	dst = dst[:0]
	for i, v := range x {
		if len(dst) < k {
			dst = append(dst, 0)
		} else if k <= 0 || v <= x[dst[k-1]] {
			continue
		}
		at := len(dst) - 1
		for ; at > 0 && x[dst[at-1]] < v; at-- {
			dst[at] = dst[at-1]
		}
		dst[at] = int32(i)
	}
	return dst
}

// Scale multiplies x by a.
func Scale(x []float32, a float32) {
	for i := range x {
		x[i] *= a
	}
}

// Sum adds up x.
func Sum(x []float32) float32 {
	var sum float64
	for _, v := range x {
		sum += float64(v)
	}
	return float32(sum)
}

// Dot returns the inner product of a and the start of b.
func Dot(a, b []float32) (sum float32) {
	for i, v := range a {
		sum += v * b[i]
	}
	return sum
}

// Axpy adds a*x to the start of y.
func Axpy(y []float32, a float32, x []float32) {
	for i, v := range x {
		y[i] += a * v
	}
}

// MatMul adds a[m,k] * b[k,n] to c[m,n]. All are row-major.
func MatMul(c, a, b []float32, m, k, n int) {
	for i := range m {
		for j := range k {
			Axpy(c[i*n:], a[i*k+j], b[j*n:][:n])
		}
	}
}
