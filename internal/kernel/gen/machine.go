package main

import (
	"fmt"
	"go/token"
	"go/types"
	"log"
	"math"

	"github.com/mmcloughlin/avo/gotypes"
)

type (
	// vec is a vector register of 32-bit lanes.
	vec int
	// reg is a general register, counted from 1.
	reg int
)

// mem is the address base + index*scale + offset, or else an argument or result in the caller's frame.
type mem struct {
	base, index   reg
	scale, offset int
	frame         gotypes.Component
}

func at(base reg, offset int) mem { return mem{base: base, offset: offset} }

// An operator combines two vectors lane by lane. Lanes are floats unless the name says otherwise.
type operator int

const (
	add operator = iota
	sub
	mul
	div
	larger
	smaller
	andBits
	addInts
)

// A conversion changes each lane's type.
type conversion int

const (
	toInt conversion = iota // to nearest, ties to even
	toFloat
	toExponent // shifts an integer into a float's exponent field
)

type traits struct {
	name           string
	lanes, vectors int
	// The 8-bit product holds tileRows by tileVectors sums in registers.
	tileRows, tileVectors int
	// unsignedWeights says that weights are stored plus 128.
	unsignedWeights bool
}

// machine is what a kernel may ask of an instruction set. Destinations come first.
type machine interface {
	traits() traits
	begin(name, signature string)
	signature() *gotypes.Signature
	end()
	text() []byte

	loadInt(d reg, m mem)
	storeInt(m mem, s reg)
	setInt(d reg, value int)
	moveInt(d, s reg)
	addInt(d, s reg)
	addConstant(d reg, value int)
	label(name string)
	jump(label string)
	jumpIfBelow(r reg, limit int, label string)
	jumpIfAtLeast(r reg, limit int, label string)
	prefetch(m mem)
	pause()

	load(d vec, m mem)
	store(m mem, s vec)
	// splat loads one lane into all. storeLane stores the first.
	splat(d vec, m mem)
	storeLane(m mem, s vec)
	// storeNarrow stores each lane, an integer within ±127, in a byte. It destroys s.
	storeNarrow(m mem, s vec)
	// setLanes repeats the values across d.
	setLanes(d vec, values ...uint32)
	move(d, s vec)
	apply(o operator, d, a, b vec)
	convert(c conversion, d, s vec)
	// mulAdd is sum += a*b, and horner is p = p*x + c.
	mulAdd(sum, a, b vec)
	horner(p, x, c vec)
	// swap gives lane i of d the lane i^distance of s.
	swap(d, s vec, distance int)
	jumpIfAnyGreater(a, b vec, label string)
	// mulAddBytes adds the four products of a lane's bytes to that lane of sum or, with runs, two to each of its halves.
	mulAddBytes(sum, weights, inputs vec)
}

// parseSignature knows the names of the kernel package's structs, which are only ever passed by reference.
func parseSignature(signature string) *gotypes.Signature {
	pkg := types.NewPackage("kernel", "kernel")
	for _, name := range []string{"tile", "Weighed"} {
		pkg.Scope().Insert(types.NewNamed(types.NewTypeName(token.NoPos, pkg, name, nil), types.NewStruct(nil, nil), nil).Obj())
	}
	return must(gotypes.ParseSignatureInPackage(pkg, signature))
}

// function is a kernel being written. It hands out registers in stack order.
type function struct {
	machine
	lanes, vectorBytes int
	vecs               vec
	regs               reg
	labels             int
}

func newFunction(m machine) *function {
	return &function{machine: m, lanes: m.traits().lanes, vectorBytes: 4 * m.traits().lanes}
}

func (f *function) vec() vec {
	// Each machine keeps its last vector register for itself.
	if int(f.vecs) == f.traits().vectors-1 {
		log.Panicf("%s is out of vector registers", f.traits().name)
	}
	f.vecs++
	return f.vecs - 1
}

func (f *function) vecsOf(n int) []vec {
	vs := make([]vec, n)
	for i := range vs {
		vs[i] = f.vec()
	}
	return vs
}

func (f *function) reg() reg {
	f.regs++
	return f.regs
}

// scoped frees the registers that body takes.
func (f *function) scoped(body func()) {
	vecs, regs := f.vecs, f.regs
	body()
	f.vecs, f.regs = vecs, regs
}

func (f *function) newLabel(purpose string) string {
	f.labels++
	return fmt.Sprint(purpose, f.labels)
}

func (f *function) parameter(name string) gotypes.Component {
	return f.signature().Params().Lookup(name)
}

func (f *function) result(name string) mem {
	return mem{frame: f.signature().Results().Lookup(name)}
}

func (f *function) loaded(m mem) reg {
	r := f.reg()
	f.loadInt(r, m)
	return r
}

func (f *function) copied(s reg) reg {
	r := f.reg()
	f.moveInt(r, s)
	return r
}

// intArgument, pointer, length and floatArgument load an argument, or a part of one, into a new register.
func (f *function) intArgument(name string) reg { return f.loaded(mem{frame: f.parameter(name)}) }
func (f *function) pointer(slice string) reg    { return f.loaded(mem{frame: f.parameter(slice).Base()}) }
func (f *function) length(slice string) reg     { return f.loaded(mem{frame: f.parameter(slice).Len()}) }

func (f *function) floatArgument(name string) vec {
	v := f.vec()
	f.splat(v, mem{frame: f.parameter(name)})
	return v
}

func (f *function) bits(values ...uint32) vec {
	v := f.vec()
	f.setLanes(v, values...)
	return v
}

func (f *function) constant(value float64) vec { return f.bits(math.Float32bits(float32(value))) }

func (f *function) fetched(m mem) vec {
	v := f.vec()
	f.load(v, m)
	return v
}

// loop repeats body while count is at least step, and takes step from count each time.
func (f *function) loop(count reg, step int, body func()) {
	again, done := f.newLabel("loop"), f.newLabel("done")
	f.jumpIfBelow(count, step, done)
	f.label(again)
	f.scoped(body)
	f.addConstant(count, -step)
	f.jumpIfAtLeast(count, step, again)
	f.label(done)
}

// each calls body for each vector of the float slices that pointers start, while count floats remain.
func (f *function) each(count reg, pointers []reg, body func()) {
	f.loop(count, f.lanes, func() {
		body()
		f.advance(f.vectorBytes, pointers...)
	})
}

func (f *function) advance(bytes int, pointers ...reg) {
	for _, p := range pointers {
		f.addConstant(p, bytes)
	}
}

// reduce combines the lanes of v, and stores the outcome at result.
func (f *function) reduce(o operator, v vec, result mem) {
	f.scoped(func() {
		other := f.vec()
		for distance := f.lanes / 2; distance > 0; distance /= 2 {
			f.swap(other, v, distance)
			f.apply(o, v, v, other)
		}
	})
	f.storeLane(result, v)
}
