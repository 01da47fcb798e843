package kernel

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// levels returns integers that quantize to themselves. Extreme ones are all ±127, which would saturate 16-bit sums.
func levels(r *rand.Rand, n int, extreme bool) ([]float32, []int8) {
	x, q, sign := make([]float32, n), make([]int8, n), 1-2*r.IntN(2)
	for i := range x {
		if q[i] = int8(r.IntN(255) - 127); extreme || i == 0 {
			q[i] = int8(127 * sign)
		}
		x[i] = float32(q[i])
	}
	return x, q
}

func newMatrix(rows, width int) Matrix {
	return Matrix{make([]byte, rows*width), make([]float32, rows), make([]float32, rows), width}
}

func TestProductIsExactForEveryShape(t *testing.T) {
	eachSet(t, func(t *testing.T, r *rand.Rand) {
		for rows := 1; rows <= 27; rows++ {
			outputs, depth := Panel*(1+r.IntN(3)), Lanes*(1+r.IntN(12))
			p := Product{Stride: outputs + 5, Add: rows%3 == 0, In: NewBatch(rows, depth), Rows: rows, Depth: depth}
			p.Weights, p.Out = newMatrix(outputs, depth+Lanes*r.IntN(2)), make([]float32, rows*p.Stride)
			p.Next = p.Weights.Data[:rows%2]
			weights := make([][]float32, outputs)
			for i := range weights {
				var q []int8
				weights[i], q = levels(r, depth, i%5 == 0)
				p.Weights.SetRow(i, q, float32(1+i%2))
				p.Weights.Bias[i] = float32(i)
			}
			for i := range p.Out {
				p.Out[i] = float32(r.IntN(100))
			}
			want := slices.Clone(p.Out)
			for row := range rows {
				x, _ := levels(r, depth, row%4 == 1)
				Scale(x, float32(1+row%2))
				p.In.Set(row, x)
				for i, w := range weights {
					if !p.Add {
						want[row*p.Stride+i] = float32(i)
					}
					want[row*p.Stride+i] += dotGo(x, w) * float32(1+i%2)
				}
			}
			p.Run()
			near(t, "product", p.Out, want, 0, 0)
		}
	})
}

func TestColumnsAndRowsShareALayout(t *testing.T) {
	eachSet(t, func(t *testing.T, r *rand.Rand) {
		const rows, width = 64, 48
		_, q := levels(r, rows*width, false)
		byRow, byColumn := newMatrix(rows, width), newMatrix(rows, width)
		for row := range rows {
			byRow.SetRow(row, q[row*width:][:width], 1)
		}
		for column := range width {
			values := make([]int8, rows)
			for row := range values {
				values[row] = q[row*width+column]
			}
			byColumn.SetColumn(column, values)
		}
		if !slices.Equal(byRow.Data, byColumn.Data) {
			t.Error("the matrices differ")
		}
	})
}

func TestQuantizeRoundsToNearest(t *testing.T) {
	eachSet(t, func(t *testing.T, r *rand.Rand) {
		for _, size := range []float64{0, 1e-20, 1, 1e20} {
			x, q := noise(r, 208, size), make([]int8, 208)
			top, scale := magnitudeGo(x), Quantize(q, x)
			Remainder(x, q, scale)
			if left := magnitudeGo(x); !(left <= top/127*0.501) {
				t.Errorf("entries up to %g left %g", top, left)
			}
		}
	})
}

func TestWeighAgreesWithPortableAndIgnoresMaskedScores(t *testing.T) {
	eachSet(t, func(t *testing.T, r *rand.Rand) {
		const rows, n, stride = 5, 64, 112
		scores, worth := noise(r, rows*stride, 3), noise(r, n+Panel, 1)
		Mul(worth, worth)
		for i := range scores {
			if i%stride >= i/stride*n/(rows-1) {
				scores[i] = minusInfinity
			}
		}
		b, got, longer, want := NewBatch(rows, len(worth)), make([]Weighed, rows), make([]Weighed, rows), make([]Weighed, rows)
		b.Weigh(got, scores, stride, worth[:n])
		if b.Weigh(longer, scores, stride, worth); !slices.Equal(got, longer) {
			t.Errorf("masked scores changed %v to %v", got, longer)
		}
		weights := make([]int8, len(b.data))
		findTopsGo(want, scores, n, 4*stride)
		weighGo(want, weights, scores, worth, b.stride, 4*stride)
		for i, w := range want {
			near(t, "top and total", []float32{got[i].Top, got[i].Total}, []float32{w.Top, w.Total}, 2e-4, 0)
			for j := range worth {
				v := b.level(i, j)
				if got[i].sum -= int32(v); max(v-weights[i*b.stride+j], weights[i*b.stride+j]-v) > 1 {
					t.Errorf("weight %d of row %d is %d, want %d", j, i, v, weights[i*b.stride+j])
				}
			}
			if got[i].sum != 0 {
				t.Errorf("the sum of row %d is off by %d", i, got[i].sum)
			}
		}
	})
}
