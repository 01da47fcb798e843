package main

import (
	"math"
	"slices"
)

var layerKernels = []kernel{
	{"normalize", "(dst, x, gain, bias []float32, mean, factor float32)", normalize},
	{"hadamard64", "(x, signs []float32)", hadamard64},
	{"butterfly", "(x, y []float32)", butterfly},
	{"turn", "(x, y, cos, sin []float32)", turn},
	{"swiGLU", "(x, up []float32)", swiGLU},
	{"gelu", "(x []float32)", gelu},
	{"findTops", "(rows []Weighed, x []float32, n, stride int)", findTops},
	{"weigh", "(rows []Weighed, dst []int8, x, worth []float32, dstStride, stride int)", weigh},
}

func normalize(f *function) {
	dst, x, gain, bias := f.pointer("dst"), f.pointer("x"), f.pointer("gain"), f.pointer("bias")
	mean, factor := f.floatArgument("mean"), f.floatArgument("factor")
	f.each(f.length("x"), []reg{dst, x, gain, bias}, func() {
		v, out := f.fetched(at(x, 0)), f.fetched(at(bias, 0))
		f.apply(sub, v, v, mean)
		f.apply(mul, v, v, factor)
		f.mulAdd(out, v, f.fetched(at(gain, 0)))
		f.store(at(dst, 0), out)
	})
}

func hadamard64(f *function) {
	x, signs := f.pointer("x"), f.pointer("signs")
	plus, minus := []uint32{math.Float32bits(1)}, []uint32{math.Float32bits(-1)}
	var flips []vec
	for distance := 1; distance < f.lanes; distance *= 2 {
		flips = append(flips, f.bits(append(slices.Repeat(plus, distance), slices.Repeat(minus, distance)...)...))
	}
	f.loop(f.length("x"), 64, func() {
		block, t := f.vecsOf(64/f.lanes), f.vec()
		for i := range block {
			f.load(block[i], at(x, i*f.vectorBytes))
			f.load(t, at(signs, i*f.vectorBytes))
			f.apply(mul, block[i], block[i], t)
			for stage, flip := range flips {
				f.swap(t, block[i], 1<<stage)
				f.horner(block[i], flip, t)
			}
		}
		f.butterflies(block, t)
		for i, v := range block {
			f.store(at(x, i*f.vectorBytes), v)
		}
		f.advance(4*64, x, signs)
	})
}

// butterflies applies the Hadamard transform across whole registers. It renames them, using t as one more.
func (f *function) butterflies(block []vec, t vec) {
	for distance := 1; distance < len(block); distance *= 2 {
		for i := range block {
			if j := i + distance; i&distance == 0 {
				f.apply(sub, t, block[i], block[j])
				f.apply(add, block[i], block[i], block[j])
				block[j], t = t, block[j]
			}
		}
	}
}

func butterfly(f *function) {
	x, y := f.pointer("x"), f.pointer("y")
	f.each(f.length("x"), []reg{x, y}, func() {
		pair := []vec{f.fetched(at(x, 0)), f.fetched(at(y, 0))}
		f.butterflies(pair, f.vec())
		f.store(at(x, 0), pair[0])
		f.store(at(y, 0), pair[1])
	})
}

func turn(f *function) {
	x, y, cos, sin := f.pointer("x"), f.pointer("y"), f.pointer("cos"), f.pointer("sin")
	f.each(f.length("x"), []reg{x, y, cos, sin}, func() {
		a, b, c, s, t := f.fetched(at(x, 0)), f.fetched(at(y, 0)), f.fetched(at(cos, 0)), f.fetched(at(sin, 0)), f.vec()
		f.apply(mul, t, b, c)
		f.mulAdd(t, a, s)
		f.store(at(y, 0), t)
		f.apply(mul, a, a, c)
		f.apply(mul, b, b, s)
		f.apply(sub, a, a, b)
		f.store(at(x, 0), a)
	})
}

// logistic returns a function that emits v /= 1 + 2^t.
func (f *function) logistic() func(v, t vec) {
	// The ceiling is low enough that the quotient is never a denormal, which some processors are slow to make.
	ceiling := f.constant(64)
	power, one := f.powerOfTwo(fineSeries)
	return func(v, t vec) {
		f.apply(smaller, t, ceiling, t)
		power(t)
		f.apply(add, t, t, one)
		f.apply(div, v, v, t)
	}
}

func swiGLU(f *function) {
	x, up, slope, logistic := f.pointer("x"), f.pointer("up"), f.constant(-math.Log2E), f.logistic()
	f.each(f.length("x"), []reg{x, up}, func() {
		v, t := f.fetched(at(x, 0)), f.vec()
		f.apply(mul, t, v, slope)
		logistic(v, t)
		f.apply(mul, v, v, f.fetched(at(up, 0)))
		f.store(at(x, 0), v)
	})
}

// gelu uses (1 + tanh(u)) / 2 = 1 / (1 + e^(-2u)).
func gelu(f *function) {
	slope := -2 * math.Sqrt(2/math.Pi) * math.Log2E
	x, linear, cubic, logistic := f.pointer("x"), f.constant(slope), f.constant(0.044715*slope), f.logistic()
	f.each(f.length("x"), []reg{x}, func() {
		v, t := f.fetched(at(x, 0)), f.vec()
		f.apply(mul, t, v, v)
		f.horner(t, cubic, linear)
		f.apply(mul, t, t, v)
		logistic(v, t)
		f.store(at(x, 0), v)
	})
}

// The offsets of the fields of the kernel package's Weighed, and its size.
const (
	weighedTop = 4 * iota
	weighedTotal
	weighedSum
	weighedBytes
)

// eachScoreRow calls body with pointers to each Weighed and its row of x. body may advance the second.
func (f *function) eachScoreRow(body func(row, x reg)) {
	row, start, stride := f.pointer("rows"), f.pointer("x"), f.intArgument("stride")
	f.loop(f.length("rows"), 1, func() {
		body(row, f.copied(start))
		f.addConstant(row, weighedBytes)
		f.addInt(start, stride)
	})
}

func findTops(f *function) {
	f.eachScoreRow(func(row, x reg) {
		tops := []vec{f.constant(-math.MaxFloat32), f.constant(-math.MaxFloat32)}
		f.loop(f.intArgument("n"), 2*f.lanes, func() {
			for i, top := range tops {
				f.apply(larger, top, top, f.fetched(at(x, i*f.vectorBytes)))
			}
			f.advance(2*f.vectorBytes, x)
		})
		f.apply(larger, tops[0], tops[0], tops[1])
		f.reduce(larger, tops[0], at(row, weighedTop))
	})
}

// weigh keeps one total for a row, so that trailing zeros cannot change how it is rounded.
func weigh(f *function) {
	var series []float64
	for _, c := range roughSeries {
		series = append(series, 127*c)
	}
	power, _ := f.powerOfTwo(series)
	start, stride := f.pointer("dst"), f.intArgument("dstStride")
	f.eachScoreRow(func(row, x reg) {
		dst, worth, top, total := f.copied(start), f.pointer("worth"), f.vec(), f.bits(0)
		weighOne := func(v vec, offset int) {
			f.apply(sub, v, v, top)
			power(v)
			f.scoped(func() { f.mulAdd(total, v, f.fetched(at(worth, offset))) })
		}
		if r, ok := f.runs(); ok {
			f.splat(top, at(row, weighedTop))
			r.each(f.length("worth"), x, func(entries []vec) {
				for i, v := range entries {
					weighOne(v, i*f.vectorBytes)
				}
				r.packShares(dst, entries)
				f.advance(4*runColumns, worth)
			})
			f.reduce(add, total, at(row, weighedTotal))
			f.storeLane(at(row, weighedSum), f.bits(0))
		} else {
			sum := f.bits(0)
			f.splat(top, at(row, weighedTop))
			f.each(f.length("worth"), []reg{x, worth}, func() {
				v := f.fetched(at(x, 0))
				weighOne(v, 0)
				f.appendRounded(dst, v, sum)
			})
			f.reduce(add, total, at(row, weighedTotal))
			f.reduce(addInts, sum, at(row, weighedSum))
		}
		f.addInt(start, stride)
	})
}
