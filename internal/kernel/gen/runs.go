package main

import (
	"math"

	"github.com/mmcloughlin/avo/operand"
)

// This file makes, and multiplies by, the kernel package's runs. runs.go there has the idea and these numbers.
const (
	runSteps, runColumns = 8, 32
	// A run's levels are followed by two offsets and two multipliers, of 16 bits each.
	runOffsets, runMultipliers, runBytes = 32, 36, 40

	fineness                         = 16
	inputLength, weightLength, share = 148, 216, 250
)

// runs is the part of the AVX2 machine that the others do without.
type runs struct {
	*function
	x *x86
}

func (f *function) runs() (r runs, used bool) {
	x, ok := f.machine.(*x86)
	return runs{f, x}, ok && !x.wide()
}

// start returns 16-bit sums in the shape of sums, set to the offsets of each row's run.
func (r runs) start(sums [][]vec, rows rowSet) (halves [][]vec) {
	for row := range sums {
		halves = append(halves, r.vecsOf(len(sums[row])))
		for _, half := range halves[row] {
			r.splat(half, rows.at(row, runOffsets))
		}
	}
	return halves
}

// finish adds the 16-bit sums, times their groups' multipliers, to the 32-bit ones. It uses t.
func (r runs) finish(sums, halves [][]vec, rows rowSet, t vec) {
	for row := range sums {
		r.splat(t, rows.at(row, runMultipliers))
		for i, half := range halves[row] {
			r.x.c.VPMADDWD(r.x.v(t), r.x.v(half), r.x.v(half))
			r.apply(addInts, sums[row][i], sums[row][i], half)
		}
	}
}

// each calls body while count floats remain, with a run of them from x in registers.
func (r runs) each(count, x reg, body func(entries []vec)) {
	r.loop(count, runColumns, func() {
		entries := r.vecsOf(runColumns / r.lanes)
		for i, v := range entries {
			r.load(v, at(x, i*r.vectorBytes))
		}
		body(entries)
		r.advance(4*runColumns, x)
	})
}

// A pair is two neighbouring lanes, and a group has every other pair.
const withinPair, betweenPairs = 1, 4

// spread combines each lane of v with the lane at each distance in turn.
func (r runs) spread(o operator, v vec, distances ...int) {
	for _, distance := range distances {
		r.swap(r.x.spare(), v, distance)
		r.apply(o, v, v, r.x.spare())
	}
}

// with combines v with a constant, which takes no register from the caller.
func (r runs) with(o operator, v vec, constant float64) {
	r.setLanes(r.x.spare(), math.Float32bits(float32(constant)))
	r.apply(o, v, v, r.x.spare())
}

// squaredLengths returns a register in which each lane has the sum of the squares in its group.
func (r runs) squaredLengths(entries []vec) vec {
	total := r.bits(0)
	for _, v := range entries {
		r.mulAdd(total, v, v)
	}
	r.spread(add, total, withinPair, betweenPairs)
	return total
}

// lengthAs127 turns squared lengths into lengths, on the scale at which limit is 127.
func (r runs) lengthAs127(v vec, limit float64) {
	r.x.c.VSQRTPS(r.x.v(v), r.x.v(v))
	r.with(mul, v, 127/limit)
}

func weightMagnitude(f *function) {
	r, ok := f.runs()
	if !ok {
		magnitude(f)
		return
	}
	unsigned, top, longest := f.bits(math.MaxInt32), f.bits(0), f.bits(0)
	r.each(f.length("x"), f.pointer("x"), func(entries []vec) {
		f.apply(larger, longest, longest, r.squaredLengths(entries))
		for _, v := range entries {
			f.apply(andBits, v, v, unsigned)
			f.apply(larger, top, top, v)
		}
	})
	r.lengthAs127(longest, weightLength)
	f.apply(larger, top, top, longest)
	f.reduce(larger, top, f.result("top"))
}

func roundInputs(f *function) {
	r, ok := f.runs()
	if !ok {
		round(f)
		return
	}
	dst, factor, unsigned := f.pointer("dst"), f.floatArgument("factor"), f.bits(math.MaxInt32)
	r.each(f.length("x"), f.pointer("x"), func(entries []vec) {
		for _, v := range entries {
			f.apply(mul, v, v, factor)
		}
		size, pair := r.squaredLengths(entries), f.vec()
		r.lengthAs127(size, inputLength)
		for _, v := range entries {
			f.apply(andBits, pair, v, unsigned)
			r.spread(add, pair, withinPair)
			f.apply(larger, size, size, pair)
		}
		r.spread(larger, size, betweenPairs)
		r.pack(dst, entries, size, pair)
	})
	f.storeLane(f.result("total"), f.bits(0))
}

// packShares appends a run of attention's weights, which are not negative.
func (r runs) packShares(dst reg, entries []vec) {
	size, total, pair := r.vec(), r.vec(), r.vec()
	for i, v := range entries {
		r.swap(pair, v, withinPair)
		if i == 0 {
			r.apply(add, total, pair, v)
			r.move(size, total)
			continue
		}
		r.apply(add, pair, pair, v)
		r.apply(add, total, total, pair)
		r.apply(larger, size, size, pair)
	}
	r.spread(add, total, betweenPairs)
	r.with(mul, total, 127.0/share)
	r.apply(larger, size, size, total)
	r.spread(larger, size, betweenPairs)
	r.pack(dst, entries, size, pair)
}

// pack appends a run, with multipliers that bring each group's size to at most 127. It destroys its operands.
func (r runs) pack(dst reg, entries []vec, size, t vec) {
	r.with(mul, size, fineness/127.0)
	r.with(add, size, 0.501)
	multipliers := size
	r.convert(toInt, multipliers, size)
	r.convert(toFloat, t, multipliers)
	r.setLanes(r.x.spare(), math.Float32bits(fineness))
	r.apply(div, t, r.x.spare(), t)
	for _, v := range entries {
		r.apply(mul, v, v, t)
		r.convert(toInt, v, v)
	}
	r.store(at(dst, 0), r.narrow(entries, t))

	// t has the sums. Halves 0 and 2 of the packed register are the groups' sums, and 4 and 6 their multipliers.
	const times128, times1 = 0xff80_ff80, 0x0001_0001
	c, header := r.x.c, r.x.low(t)
	c.VPACKSSDW(r.x.low(multipliers), header, header)
	c.VPSHUFB(r.x.table([]uint32{0x0504_0100, 0x0d0c_0908}), header, header)
	c.VPMULLW(r.x.table([]uint32{times128, times1}), header, header)
	c.VMOVQ(header, r.x.m(at(dst, runOffsets)))
	r.addConstant(dst, runBytes)
}

// narrow packs four vectors of integers into one of bytes, and sets each lane of sums to its group's sum.
func (r runs) narrow(v []vec, sums vec) vec {
	r.apply(addInts, sums, v[0], v[1])
	r.apply(addInts, sums, sums, v[2])
	r.apply(addInts, sums, sums, v[3])
	r.spread(addInts, sums, withinPair, betweenPairs)

	into := func(pack func(...operand.Op), low, high vec) { pack(r.x.v(high), r.x.v(low), r.x.v(low)) }
	into(r.x.c.VPACKSSDW, v[0], v[1])
	into(r.x.c.VPACKSSDW, v[2], v[3])
	into(r.x.c.VPACKSSWB, v[0], v[2])
	// Packing treats the halves of a register apart.
	r.setLanes(v[1], 0, 4, 1, 5, 2, 6, 3, 7)
	r.x.c.VPERMD(r.x.v(v[0]), r.x.v(v[1]), r.x.v(v[0]))
	return v[0]
}
