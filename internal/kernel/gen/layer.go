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
	{"weigh", "(x, weights []float32, shift float32) (total, top float32)", weigh},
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
	power, one := f.powerOfTwo()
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

// weigh keeps one total, so that trailing zeros cannot change how it is rounded.
func weigh(f *function) {
	x, weights, total, top, exp := f.pointer("x"), f.pointer("weights"), f.constant(0), f.constant(0), f.shiftedExp()
	f.each(f.length("x"), []reg{x, weights}, func() {
		v := f.fetched(at(x, 0))
		exp(v)
		f.apply(add, total, total, v)
		f.apply(mul, v, v, f.fetched(at(weights, 0)))
		f.apply(larger, top, top, v)
		f.store(at(x, 0), v)
	})
	f.reduce(add, total, "total")
	f.reduce(larger, top, "top")
}
