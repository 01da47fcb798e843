package main

import "math"

// The kernels' contracts are on their portable versions. Every length is a multiple of 16.
var vectorKernels = []kernel{
	{"maximum", "(x []float32) (top float32)", maximum},
	{"magnitude", "(x []float32) (top float32)", magnitude},
	{"sum", "(x []float32) (total float32)", sum},
	{"dot", "(x, y []float32) (total float32)", dot},
	{"scale", "(x []float32, a float32)", scale},
	{"axpy", "(y []float32, a float32, x []float32)", axpy},
	{"product", "(x, y []float32)", entrywise},
	{"skipAtMost", "(x []float32, limit float32) (skipped int)", skipAtMost},
	{"exp", "(dst, x []float32, shift float32) (total float32)", exp},
	{"round", "(dst []int8, x []float32, factor float32) (total int32)", round},
	{"roundInputs", "(dst []int8, x []float32, factor float32) (total int32)", roundInputs},
	{"weightMagnitude", "(x []float32) (top float32)", weightMagnitude},
	{"prefetch", "(data []byte)", prefetch},
	{"pause", "()", (*function).pause},
}

// fold reduces the slice x to a result. Four partial results hide the operator's latency. step folds in the vector
// at an offset from the pointers.
func (f *function) fold(o operator, start float64, result string, pointers []reg, step func(partial vec, offset int)) {
	count := f.length("x")
	partials := []vec{f.constant(start), f.constant(start), f.constant(start), f.constant(start)}
	f.loop(count, len(partials)*f.lanes, func() {
		for i, partial := range partials {
			f.scoped(func() { step(partial, i*f.vectorBytes) })
		}
		f.advance(len(partials)*f.vectorBytes, pointers...)
	})
	f.each(count, pointers, func() { step(partials[0], 0) })
	f.apply(o, partials[0], partials[0], partials[1])
	f.apply(o, partials[2], partials[2], partials[3])
	f.apply(o, partials[0], partials[0], partials[2])
	f.reduce(o, partials[0], f.result(result))
}

func maximum(f *function) {
	x := f.pointer("x")
	f.fold(larger, math.Inf(-1), "top", []reg{x}, func(top vec, offset int) {
		f.apply(larger, top, top, f.fetched(at(x, offset)))
	})
}

func magnitude(f *function) {
	x, unsigned := f.pointer("x"), f.bits(math.MaxInt32)
	f.fold(larger, 0, "top", []reg{x}, func(top vec, offset int) {
		v := f.fetched(at(x, offset))
		f.apply(andBits, v, v, unsigned)
		f.apply(larger, top, top, v)
	})
}

func sum(f *function) {
	x := f.pointer("x")
	f.fold(add, 0, "total", []reg{x}, func(total vec, offset int) {
		f.apply(add, total, total, f.fetched(at(x, offset)))
	})
}

func dot(f *function) {
	x, y := f.pointer("x"), f.pointer("y")
	f.fold(add, 0, "total", []reg{x, y}, func(total vec, offset int) {
		f.mulAdd(total, f.fetched(at(x, offset)), f.fetched(at(y, offset)))
	})
}

func scale(f *function) {
	x, a := f.pointer("x"), f.floatArgument("a")
	f.each(f.length("x"), []reg{x}, func() {
		v := f.fetched(at(x, 0))
		f.apply(mul, v, v, a)
		f.store(at(x, 0), v)
	})
}

func axpy(f *function) {
	y, x, a := f.pointer("y"), f.pointer("x"), f.floatArgument("a")
	f.each(f.length("x"), []reg{x, y}, func() {
		v := f.fetched(at(y, 0))
		f.mulAdd(v, a, f.fetched(at(x, 0)))
		f.store(at(y, 0), v)
	})
}

func entrywise(f *function) {
	x, y := f.pointer("x"), f.pointer("y")
	f.each(f.length("x"), []reg{x, y}, func() {
		v := f.fetched(at(x, 0))
		f.apply(mul, v, v, f.fetched(at(y, 0)))
		f.store(at(x, 0), v)
	})
}

func skipAtMost(f *function) {
	x, limit, skipped := f.pointer("x"), f.floatArgument("limit"), f.reg()
	f.setInt(skipped, 0)
	f.loop(f.length("x"), 16, func() {
		top := f.fetched(at(x, 0))
		for offset := f.vectorBytes; offset < 64; offset += f.vectorBytes {
			f.apply(larger, top, top, f.fetched(at(x, offset)))
		}
		f.jumpIfAnyGreater(top, limit, "found")
		f.addConstant(x, 64)
		f.addConstant(skipped, 16)
	})
	f.label("found")
	f.storeInt(f.result("skipped"), skipped)
}

// These approximate 2^t on [-1/2, 1/2], highest degree first, and are exact at 0. They are minimax fits with relative
// errors of 1e-7 and 1e-4. The rough one is for results that are rounded to 8 bits.
var (
	fineSeries  = []float64{0.00132647269, 0.00967151266, 0.0555073374, 0.240222421, 0.693146978, 1}
	roughSeries = []float64{0.0550089286, 0.24221096, 0.693282928, 1}
)

// powerOfTwo loads the constants for, and returns a function that emits, t = 2^t. The result is exactly 0 below
// -126.5. The caller keeps t at most 127. one holds the last coefficient.
func (f *function) powerOfTwo(coefficients []float64) (power func(t vec), one vec) {
	// Adding 1.5 * 2^23 rounds to an integer and leaves it in the low bits, where 127 more make it an exponent.
	floor, rounder := f.constant(-127), f.constant(1.5*(1<<23)+127)
	var series []vec
	for _, c := range coefficients {
		series = append(series, f.constant(c))
	}
	return func(t vec) {
		f.scoped(func() {
			whole, p := f.vec(), f.vec()
			f.apply(larger, t, floor, t)
			f.apply(add, whole, t, rounder)
			f.apply(sub, p, whole, rounder)
			f.apply(sub, t, t, p)
			f.move(p, series[0])
			for _, c := range series[1:] {
				f.horner(p, t, c)
			}
			f.convert(toExponent, whole, whole)
			f.apply(mul, t, p, whole)
		})
	}, series[len(series)-1]
}

func exp(f *function) {
	dst, x, shift := f.pointer("dst"), f.pointer("x"), f.floatArgument("shift")
	total, log2e := f.constant(0), f.constant(math.Log2E)
	power, _ := f.powerOfTwo(fineSeries)
	f.each(f.length("x"), []reg{dst, x}, func() {
		v := f.fetched(at(x, 0))
		f.apply(sub, v, v, shift)
		f.apply(mul, v, v, log2e)
		power(v)
		f.apply(add, total, total, v)
		f.store(at(dst, 0), v)
	})
	f.reduce(add, total, f.result("total"))
}

func round(f *function) {
	dst, x, factor, total := f.pointer("dst"), f.pointer("x"), f.floatArgument("factor"), f.bits(0)
	f.each(f.length("x"), []reg{x}, func() {
		v := f.fetched(at(x, 0))
		f.apply(mul, v, v, factor)
		f.appendRounded(dst, v, total)
	})
	f.reduce(addInts, total, f.result("total"))
}

// appendRounded stores v as bytes, adds them to total, and advances dst.
func (f *function) appendRounded(dst reg, v, total vec) {
	f.convert(toInt, v, v)
	f.apply(addInts, total, total, v)
	f.storeNarrow(at(dst, 0), v)
	f.addConstant(dst, f.lanes)
}

func prefetch(f *function) {
	data := f.pointer("data")
	f.loop(f.length("data"), 64, func() {
		f.prefetch(at(data, 0))
		f.addConstant(data, 64)
	})
}
