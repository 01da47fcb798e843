package main

import "fmt"

var productKernels = []kernel{
	{"multiply", "(t *tile)", multiply},
	{"multiplyFloats", "(c, a, b []float32, depth, columns, aStride, stride int)", multiplyFloats},
	{"spin", "(products int)", spin},
}

// The offsets of the fields of the kernel package's tile.
const (
	tileRows = 8 * iota
	tileStrips
	tileSteps
	tileInputs
	tileInputStride
	tileRowScales
	tileWeights
	tileStripStride
	tileScales
	tileBase
	tileBaseStride
	tileOut
	tileOutStride
	tileAhead
	tileAheadStep
)

const (
	// unrolledSteps divides every depth.
	unrolledSteps = 2
	// scalesAhead is how many bytes ahead the scales and the base are prefetched.
	scalesAhead = 256
)

// multiply holds a version of the product for each number of rows that fits the registers.
func multiply(f *function) {
	p := product{function: f, tile: f.intArgument("t")}
	p.weights = f.vecsOf(f.traits().tileVectors)
	p.strip, p.column, p.ahead = p.field(tileWeights), f.reg(), p.field(tileAhead)
	f.setInt(p.column, 0)
	strips := p.field(tileStrips)
	f.scoped(func() {
		rows := p.field(tileRows)
		for n := f.traits().tileRows; n > 1; n-- {
			f.jumpIfAtLeast(rows, n, fmt.Sprint("rows", n))
		}
	})
	for n := 1; n <= f.traits().tileRows; n++ {
		f.label(fmt.Sprint("rows", n))
		f.loop(strips, 1, func() { p.oneStrip(n) })
		f.jump("end")
	}
	f.label("end")
}

type product struct {
	*function
	weights []vec
	// column is the byte offset of the current strip in a row of outputs.
	tile, strip, column, ahead reg
}

func (p product) field(offset int) reg { return p.loaded(at(p.tile, offset)) }

// stepBytes is the size of four columns of a strip.
func (p product) stepBytes() int { return p.traits().tileVectors * p.vectorBytes }

func (p product) oneStrip(rows int) {
	p.scoped(func() {
		sums := p.startSums(rows)
		p.scoped(func() { p.accumulate(sums) })
		p.scoped(func() { p.finish(sums) })
	})
	p.addConstant(p.column, p.stepBytes())
	p.addInt(p.strip, p.field(tileStripStride))
}

// startSums starts each row at whatever cancels the 128 that unsigned weights carry.
func (p product) startSums(rows int) [][]vec {
	sums := make([][]vec, rows)
	for row := range sums {
		sums[row] = p.vecsOf(p.traits().tileVectors)
	}
	p.scoped(func() {
		rowScales := p.field(tileRowScales)
		for row := range sums {
			for _, sum := range sums[row] {
				if p.traits().unsignedWeights {
					p.splat(sum, at(rowScales, 8*row+4))
				} else {
					p.setLanes(sum, 0)
				}
			}
		}
	})
	return sums
}

func (p product) accumulate(sums [][]vec) {
	weights, aheadStep, inputs := p.copied(p.strip), p.field(tileAheadStep), p.vec()
	rows := p.stridedRows(p.field(tileInputs), p.field(tileInputStride), len(sums))
	steps := func(count int, sums [][]vec) {
		for n := range count {
			for i, v := range p.weights {
				p.load(v, at(weights, n*p.stepBytes()+i*p.vectorBytes))
			}
			p.prefetchLines(p.ahead, 0, p.stepBytes())
			p.addInt(p.ahead, aheadStep)
			for row := range sums {
				p.splat(inputs, rows.at(row, 4*n))
				for i, sum := range sums[row] {
					p.mulAddBytes(sum, p.weights[i], inputs)
				}
			}
		}
		p.addConstant(weights, count*p.stepBytes())
	}
	if r, ok := p.runs(); ok {
		p.loop(p.field(tileSteps), runSteps, func() {
			halves := r.start(sums, rows)
			steps(runSteps, halves)
			r.finish(sums, halves, rows, inputs)
			p.advance(runBytes, rows.bases...)
		})
		return
	}
	p.loop(p.field(tileSteps), unrolledSteps, func() {
		steps(unrolledSteps, sums)
		p.advance(4*unrolledSteps, rows.bases...)
	})
}

func (f *function) prefetchLines(base reg, offset, bytes int) {
	for line := 0; line < bytes; line += 64 {
		f.prefetch(at(base, offset+line))
	}
}

// finish stores base + sum * the output's scale * the row's scale.
func (p product) finish(sums [][]vec) {
	scales, base, out := p.field(tileScales), p.field(tileBase), p.field(tileOut)
	rowScales, baseStride, outStride := p.field(tileRowScales), p.field(tileBaseStride), p.field(tileOutStride)
	for _, pointer := range []reg{scales, base, out} {
		p.addInt(pointer, p.column)
	}
	p.prefetchLines(scales, scalesAhead, p.stepBytes())
	p.prefetchLines(base, scalesAhead, p.stepBytes())
	// The weights' registers are free by now.
	factors, t := p.weights, p.vec()
	for i, factor := range factors {
		p.load(factor, at(scales, i*p.vectorBytes))
	}
	rowFactor := p.vec()
	for row := range sums {
		p.splat(rowFactor, at(rowScales, 8*row))
		for i, sum := range sums[row] {
			p.convert(toFloat, sum, sum)
			p.apply(mul, sum, sum, factors[i])
			p.load(t, at(base, i*p.vectorBytes))
			p.mulAdd(t, sum, rowFactor)
			p.store(at(out, i*p.vectorBytes), t)
		}
		p.addInt(base, baseStride)
		p.addInt(out, outStride)
	}
}

// spin is the product's arithmetic with no loads, and with enough sums to hide its latency.
func spin(f *function) {
	t, weights, inputs := f.traits(), f.vecsOf(f.traits().tileVectors), f.vec()
	sums := f.vecsOf(t.tileRows * t.tileVectors)
	f.loop(f.intArgument("products"), len(sums)*f.vectorBytes, func() {
		for i, sum := range sums {
			f.mulAddBytes(sum, weights[i%t.tileVectors], inputs)
		}
	})
}

// rowSet addresses evenly spaced rows with one register for every three.
type rowSet struct {
	bases  []reg
	stride reg
}

func (f *function) stridedRows(first, stride reg, rows int) rowSet {
	set := rowSet{bases: []reg{first}, stride: stride}
	for row := 3; row < rows; row += 3 {
		next := f.copied(set.bases[len(set.bases)-1])
		for range 3 {
			f.addInt(next, stride)
		}
		set.bases = append(set.bases, next)
	}
	return set
}

func (s rowSet) at(row, offset int) mem {
	if row%3 == 0 {
		return at(s.bases[row/3], offset)
	}
	return mem{base: s.bases[row/3], index: s.stride, scale: row % 3, offset: offset}
}

const floatRows = 4

func multiplyFloats(f *function) {
	c, b, columns := f.pointer("c"), f.pointer("b"), f.intArgument("columns")
	widths := []int{16}
	if f.lanes == 16 {
		widths = []int{64, 48, 32, 16}
	}
	for _, width := range widths {
		f.loop(columns, width, func() {
			f.floatStrip(c, b, width/f.lanes)
			f.advance(4*width, c, b)
		})
	}
}

// floatStrip adds to floatRows rows of c, each that many vectors wide.
func (f *function) floatStrip(c, b reg, vectors int) {
	stride := f.intArgument("stride")
	out, sums := f.stridedRows(c, stride, floatRows), f.vecsOf(floatRows*vectors)
	for i, sum := range sums {
		f.load(sum, out.at(i/vectors, i%vectors*f.vectorBytes))
	}
	left, right := f.stridedRows(f.pointer("a"), f.intArgument("aStride"), floatRows), f.copied(b)
	f.loop(f.intArgument("depth"), 1, func() {
		row, factor := f.vecsOf(vectors), f.vec()
		for i, v := range row {
			f.load(v, at(right, i*f.vectorBytes))
		}
		for r := range floatRows {
			f.splat(factor, left.at(r, 0))
			for i, v := range row {
				f.mulAdd(sums[r*vectors+i], factor, v)
			}
		}
		f.addInt(right, stride)
		f.advance(4, left.bases...)
	})
	for i, sum := range sums {
		f.store(out.at(i/vectors, i%vectors*f.vectorBytes), sum)
	}
}
