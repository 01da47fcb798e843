package kernel

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// hard returns rows that would overflow 16-bit sums if quantizing did not see to it. Rows of one kind are parallel.
func hard(r *rand.Rand, n, kind int) []float32 {
	x, sign := noise(r, n, 1), float32(1-2*r.IntN(2))
	// A kind sets this many neighbours in every 32, or none.
	wide := []int{0, 1, 2, 6, 32}[kind%5]
	for i := range x {
		if i%Panel < wide {
			x[i] = 1000 * sign
		}
	}
	return x
}

func newMatrix(rows, width int) Matrix {
	return Matrix{make([]byte, rows*width), make([]float32, rows), make([]float32, rows), width}
}

// checkProduct runs p, and compares it with sums of the levels in 64 bits.
func checkProduct(t *testing.T, p *Product, weights [][]int8) {
	t.Helper()
	want := slices.Clone(p.Out)
	for row := range p.Rows {
		for i, w := range weights {
			var sum int64
			for j, v := range w {
				sum += int64(v) * int64(p.In.level(row, j))
			}
			if !p.Add {
				want[row*p.Stride+i] = p.Weights.Bias[i]
			}
			want[row*p.Stride+i] += float32(sum) * p.Weights.Scales[i] * p.In.scales[row].scale
		}
	}
	p.Run()
	near(t, "product", p.Out, want, 1e-6, 1)
}

func TestProductIsExactForEveryShape(t *testing.T) {
	eachSet(t, func(t *testing.T, r *rand.Rand) {
		for rows := 1; rows <= 27; rows++ {
			outputs, depth := Panel*(1+r.IntN(3)), Panel*(1+r.IntN(6))
			if rows == 5 {
				depth = 19_000 / Panel * Panel
			}
			p := Product{Stride: outputs + 5, Add: rows%3 == 0, In: NewBatch(rows, depth), Rows: rows, Depth: depth}
			p.Weights, p.Out = newMatrix(outputs, depth+Panel*r.IntN(2)), noise(r, rows*p.Stride, 1)
			p.Next, p.Weights.Bias = p.Weights.Data[:rows%2], noise(r, outputs, 1)
			weights := make([][]int8, outputs)
			for i := range weights {
				weights[i] = make([]int8, depth)
				p.Weights.SetRow(i, weights[i], Quantize(weights[i], hard(r, depth, i)))
			}
			for row := range rows {
				p.In.Set(row, hard(r, depth, row))
			}
			checkProduct(t, &p, weights)
		}
	})
}

func TestProductOfWeighedRowsIsExactForAnyColumns(t *testing.T) {
	eachSet(t, func(t *testing.T, r *rand.Rand) {
		const rows, depth = 10, 3 * Panel
		p := Product{
			Out: make([]float32, rows*Panel), Stride: Panel, In: NewBatch(rows, depth), Rows: rows, Depth: depth,
			Weights: newMatrix(Panel, depth),
		}
		weights := make([][]int8, Panel)
		for i := range weights {
			weights[i] = slices.Repeat([]int8{int8(127 - 254*(i%2))}, depth)
			p.Weights.SetRow(i, weights[i], 1)
		}
		var scores []float32
		for row := range rows {
			scores = append(scores, hard(r, depth, row)...)
		}
		weighed := make([]Weighed, rows)
		p.In.Weigh(weighed, scores, depth, make([]float32, depth))
		for row := range rows {
			p.In.SetScale(row, weighed[row], 1)
		}
		checkProduct(t, &p, weights)
	})
}

func TestQuantizingKeepsTheBoundsOfRuns(t *testing.T) {
	longest := func(levels []int8) float64 {
		var squares [2]float64
		for column, level := range levels[:Panel] {
			squares[column/2%2] += float64(level) * float64(level)
		}
		return math.Sqrt(max(squares[0], squares[1]))
	}
	eachSet(t, func(t *testing.T, r *rand.Rand) {
		b, q := NewBatch(1, Panel), make([]int8, Panel)
		for kind := 0; kind < 1000 && layouts[active].runs; kind++ {
			Quantize(q, hard(r, Panel, kind))
			b.Set(0, hard(r, Panel, kind))
			weights, inputs := longest(q), longest(b.data)
			if weights > 218 || inputs > 150 {
				t.Fatalf("a group of weights is %.1f long, and one of inputs %.1f", weights, inputs)
			}
		}
	})
}

func TestColumnsAndRowsShareALayout(t *testing.T) {
	eachSet(t, func(t *testing.T, r *rand.Rand) {
		const rows, width = 64, 96
		q := make([]int8, rows*width)
		Quantize(q, noise(r, len(q), 1))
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
		for _, size := range []float64{0, 1e-12, 1, 1e12} {
			x, q := noise(r, 224, size), make([]int8, 224)
			top, scale := weightMagnitude(x), Quantize(q, x)
			if !layouts[active].runs && top != magnitudeGo(x) {
				t.Errorf("%g rounds to 127, and not the largest entry, %g", top, magnitudeGo(x))
			}
			Remainder(x, q, scale)
			if left := magnitudeGo(x); !(left <= top/127*0.501) {
				t.Errorf("entries up to %g left %g", top, left)
			}
		}
	})
}

func TestQuantizingLosesUnderOnePercent(t *testing.T) {
	eachSet(t, func(t *testing.T, r *rand.Rand) {
		const n = 576
		for _, size := range []float64{0, 1e-12, 1, 1e12} {
			weights, inputs, q, b := noise(r, n, size), noise(r, n, size), make([]int8, n), NewBatch(1, n)
			Remainder(weights, q, Quantize(q, weights))
			b.Set(0, inputs)
			b.Remainder(0, inputs)
			for _, left := range [][]float32{weights, inputs} {
				if rms := math.Sqrt(float64(dotGo(left, left)) / n); !(rms <= size/100) {
					t.Errorf("entries of about %g left %g", size, rms)
				}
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
		weights, levels := make([]int8, rows*stride), 1.0
		if layouts[active].runs {
			levels = 2 // a group's multiplier may make its steps coarser
		}
		findTopsGo(want, scores, n, 4*stride)
		weighGo(want, weights, scores, worth, stride, 4*stride)
		for i, w := range want {
			near(t, "top and total", []float32{got[i].Top, got[i].Total}, []float32{w.Top, w.Total}, 2e-4, 0)
			b.SetScale(i, got[i], 1)
			for j, weight := range weights[i*stride:][:len(worth)] {
				near(t, "weight", []float32{float32(b.level(i, j)) * b.scales[i].scale}, []float32{float32(weight)}, levels/127, 127)
			}
		}
	})
}
