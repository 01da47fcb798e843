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
