package kernel

import (
	"math"
	"unsafe"
)

// These are the kernels in plain Go. They define what the assembly computes, finish the tails that it leaves, and
// serve processors that have no set of their own. The slice x gives the length.

func maximumGo(x []float32) float32 {
	top := minusInfinity
	for _, v := range x {
		if v > top {
			top = v
		}
	}
	return top
}

// magnitudeGo returns the largest absolute value.
func magnitudeGo(x []float32) float32 {
	var top uint32
	for _, v := range x {
		top = max(top, math.Float32bits(v)&math.MaxInt32)
	}
	return math.Float32frombits(top)
}

func sumGo(x []float32) float32 {
	var total float64
	for _, v := range x {
		total += float64(v)
	}
	return float32(total)
}

func dotGo(x, y []float32) float32 {
	var total float64
	for i, v := range x {
		total += float64(v) * float64(y[i])
	}
	return float32(total)
}

func scaleGo(x []float32, a float32) {
	for i := range x {
		x[i] *= a
	}
}

func axpyGo(y []float32, a float32, x []float32) {
	for i, v := range x {
		y[i] += a * v
	}
}

func productGo(x, y []float32) {
	for i := range x {
		x[i] *= y[i]
	}
}

// skipAtMostGo returns the start of the first group of Lanes entries with one above limit, or len(x).
func skipAtMostGo(x []float32, limit float32) int {
	for i, v := range x {
		if v > limit {
			return whole(i)
		}
	}
	return len(x)
}

func exp32(v float32) float32 { return float32(math.Exp(float64(v))) }

// expGo writes e^(x - shift) to dst, and returns the sum. No entry exceeds shift.
func expGo(dst, x []float32, shift float32) float32 {
	for i, v := range x {
		dst[i] = exp32(v - shift)
	}
	return sumGo(dst[:len(x)])
}

// findTopsGo sets each row's Top from its first n entries of x. The stride is in bytes.
func findTopsGo(rows []Weighed, x []float32, n, stride int) {
	for i := range rows {
		rows[i].Top = max(maximumGo(x[i*stride/4:][:n]), -math.MaxFloat32)
	}
}

// weighGo rounds 127 * 2^(x - Top) into dst, and sets each row's Total and sum. worth gives the rows' length.
func weighGo(rows []Weighed, dst []int8, x, worth []float32, dstStride, stride int) {
	for i := range rows {
		r := &rows[i]
		r.Total, r.sum = 0, 0
		for j, v := range x[i*stride/4:][:len(worth)] {
			weight := 127 * math.Exp2(float64(v-r.Top))
			dst[i*dstStride+j] = int8(math.RoundToEven(weight))
			r.Total, r.sum = r.Total+float32(weight)*worth[j], r.sum+int32(dst[i*dstStride+j])
		}
	}
}

// roundGo rounds x * factor, which is within ±127, and returns the sum.
func roundGo(dst []int8, x []float32, factor float32) (total int32) {
	for i, v := range x {
		dst[i] = int8(math.RoundToEven(float64(v * factor)))
		total += int32(dst[i])
	}
	return total
}

// weightMagnitudeGo returns what a row of a Matrix rounds to 127. A set with runs may need that to be more.
func weightMagnitudeGo(x []float32) float32 { return magnitudeGo(x) }

// roundInputsGo is roundGo for a Batch. A set with runs writes those, and returns 0.
func roundInputsGo(dst []int8, x []float32, factor float32) int32 { return roundGo(dst, x, factor) }

func prefetchGo([]byte) {}

func pauseGo() {}

func normalizeGo(dst, x, gain, bias []float32, mean, factor float32) {
	for i, v := range x {
		dst[i] = (v-mean)*factor*gain[i] + bias[i]
	}
}

// hadamard64Go multiplies x by signs, and transforms each 64 entries.
func hadamard64Go(x, signs []float32) {
	for i := range x {
		x[i] *= signs[i]
	}
	for half := 1; half < Block; half *= 2 {
		for i := 0; i < len(x); i += 2 * half {
			butterflyGo(x[i:i+half], x[i+half:])
		}
	}
}

func butterflyGo(x, y []float32) {
	for i := range x {
		x[i], y[i] = x[i]+y[i], x[i]-y[i]
	}
}

func turnGo(x, y, cos, sin []float32) {
	for i := range x {
		x[i], y[i] = x[i]*cos[i]-y[i]*sin[i], y[i]*cos[i]+x[i]*sin[i]
	}
}

func swiGLUGo(x, up []float32) {
	for i, v := range x {
		x[i] = v / (1 + exp32(-v)) * up[i]
	}
}

func geluGo(x []float32) {
	for i, v := range x {
		u := float64(v)
		x[i] = float32(u / 2 * (1 + math.Tanh(math.Sqrt(2/math.Pi)*(u+0.044715*u*u*u))))
	}
}

// multiplyFloatsGo adds a * b to floatRows rows of c. Strides are in bytes, and b and c share one.
func multiplyFloatsGo(c, a, b []float32, depth, columns, aStride, stride int) {
	for row := range floatRows {
		for p, v := range a[row*aStride/4:][:depth] {
			axpyGo(c[row*stride/4:], v, b[p*stride/4:][:columns])
		}
	}
}

// view returns n entries that start some bytes after p.
func view[T any](p *T, bytes, n int) []T {
	return unsafe.Slice((*T)(unsafe.Add(unsafe.Pointer(p), bytes)), n)
}

// stepBytes is the size of four columns of a portable strip, which is a whole panel.
const stepBytes = 4 * Panel

func multiplyGo(t *tile) {
	outputs := t.strips * Panel
	scales := view(t.scales, 0, outputs)
	for row, s := range view(t.rowScales, 0, t.rows) {
		inputs := view(t.inputs, row*t.inputStride, 4*t.steps)
		base, out := view(t.base, row*t.baseStride, outputs), view(t.out, row*t.outStride, outputs)
		for panel := range t.strips {
			for i, sum := range panelSums(view(t.weights, panel*t.stripStride, t.steps*stepBytes), inputs) {
				i += panel * Panel
				out[i] = base[i] + float32(sum)*scales[i]*s.scale
			}
		}
	}
}

func panelSums(weights []byte, inputs []int8) (sums [Panel]int32) {
	for k := 0; k < len(inputs); k += 4 {
		w := (*[stepBytes]byte)(weights[k*Panel:])
		a, b, c, d := int32(inputs[k]), int32(inputs[k+1]), int32(inputs[k+2]), int32(inputs[k+3])
		for i := range sums {
			sums[i] += a*int32(int8(w[4*i])) + b*int32(int8(w[4*i+1])) + c*int32(int8(w[4*i+2])) + d*int32(int8(w[4*i+3]))
		}
	}
	return sums
}

func spinGo(products int) {
	var weights [Block * Panel]byte
	var inputs [Block]int8
	for range products / len(weights) {
		panelSums(weights[:], inputs[:])
	}
}
