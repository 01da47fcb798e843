package main

import (
	"fmt"
	"math/bits"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/gotypes"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/pass"
	"github.com/mmcloughlin/avo/printer"
	avo "github.com/mmcloughlin/avo/reg"
)

// x86 is the machine for AVX-512 with VNNI, and for AVX2 with FMA.
type x86 struct {
	c      *build.Context
	t      traits
	sig    *gotypes.Signature
	tables map[string]operand.Mem
}

func newAVX512() *x86 {
	return newX86(traits{name: "AVX512", lanes: 16, vectors: 32, tileRows: 8, tileVectors: 2})
}

func newAVX2() *x86 {
	return newX86(traits{name: "AVX2", lanes: 8, vectors: 16, tileRows: 3, tileVectors: 2})
}

func newX86(t traits) *x86 {
	t.unsignedWeights = true
	return &x86{c: build.NewContext(), t: t, tables: map[string]operand.Mem{}}
}

var generalRegisters = []avo.Register{
	nil, avo.RAX, avo.RBX, avo.RCX, avo.RDX, avo.RSI, avo.RDI, avo.R8, avo.R9, avo.R10, avo.R11, avo.R12, avo.R13,
	avo.R14, avo.R15,
}

func (x *x86) wide() bool { return x.t.lanes == 16 }
func (x *x86) spare() vec { return vec(x.t.vectors - 1) }

func (x *x86) r(r reg) avo.Register { return generalRegisters[r] }

func (x *x86) v(v vec) avo.Register {
	if x.wide() {
		return avo.Vector.Lookup(avo.Index(v), avo.S512)
	}
	return avo.Vector.Lookup(avo.Index(v), avo.S256)
}

// low is the first 128 bits of v.
func (x *x86) low(v vec) avo.Register { return avo.Vector.Lookup(avo.Index(v), avo.S128) }

func (x *x86) m(m mem) operand.Mem {
	if m.frame != nil {
		return must(m.frame.Resolve()).Addr
	}
	return operand.Mem{Base: x.r(m.base), Index: x.r(m.index), Scale: uint8(m.scale), Disp: m.offset}
}

func (x *x86) traits() traits                { return x.t }
func (x *x86) signature() *gotypes.Signature { return x.sig }

func (x *x86) begin(name, signature string) {
	x.sig = parseSignature(signature)
	x.c.Function(name)
	x.c.Attributes(attr.NOSPLIT)
	x.c.Signature(x.sig)
}

func (x *x86) end() {
	x.c.VZEROUPPER()
	x.c.RET()
}

func (x *x86) text() []byte {
	file := must(x.c.Result())
	must(file, pass.Compile.Execute(file))
	return must(printer.NewGoAsm(printer.Config{Name: "internal/kernel/gen"}).Print(file))
}

func (x *x86) loadInt(d reg, m mem)         { x.c.MOVQ(x.m(m), x.r(d)) }
func (x *x86) storeInt(m mem, s reg)        { x.c.MOVQ(x.r(s), x.m(m)) }
func (x *x86) setInt(d reg, value int)      { x.c.MOVQ(operand.I32(value), x.r(d)) }
func (x *x86) moveInt(d, s reg)             { x.c.MOVQ(x.r(s), x.r(d)) }
func (x *x86) addInt(d, s reg)              { x.c.ADDQ(x.r(s), x.r(d)) }
func (x *x86) addConstant(d reg, value int) { x.c.ADDQ(operand.I32(value), x.r(d)) }
func (x *x86) label(name string)            { x.c.Label(name) }
func (x *x86) jump(label string)            { x.c.JMP(operand.LabelRef(label)) }
func (x *x86) pause()                       { x.c.PAUSE() }
func (x *x86) prefetch(m mem)               { x.c.PREFETCHT1(x.m(m)) }

func (x *x86) jumpIfBelow(r reg, limit int, label string) {
	x.c.CMPQ(x.r(r), operand.I32(limit))
	x.c.JL(operand.LabelRef(label))
}

func (x *x86) jumpIfAtLeast(r reg, limit int, label string) {
	x.c.CMPQ(x.r(r), operand.I32(limit))
	x.c.JGE(operand.LabelRef(label))
}

func (x *x86) load(d vec, m mem)      { x.c.VMOVUPS(x.m(m), x.v(d)) }
func (x *x86) store(m mem, s vec)     { x.c.VMOVUPS(x.v(s), x.m(m)) }
func (x *x86) splat(d vec, m mem)     { x.c.VBROADCASTSS(x.m(m), x.v(d)) }
func (x *x86) storeLane(m mem, s vec) { x.c.VMOVSS(x.low(s), x.m(m)) }
func (x *x86) move(d, s vec)          { x.c.VMOVAPS(x.v(s), x.v(d)) }
func (x *x86) mulAdd(sum, a, b vec)   { x.c.VFMADD231PS(x.v(b), x.v(a), x.v(sum)) }
func (x *x86) horner(p, t, c vec)     { x.c.VFMADD213PS(x.v(c), x.v(t), x.v(p)) }

func (x *x86) storeNarrow(m mem, s vec) {
	if x.wide() {
		x.c.VPMOVDB(x.v(s), x.m(m))
		return
	}
	x.c.VEXTRACTI128(operand.U8(1), x.v(s), x.low(x.spare()))
	x.c.VPACKSSDW(x.low(x.spare()), x.low(s), x.low(s))
	x.c.VPACKSSWB(x.low(s), x.low(s), x.low(s))
	x.c.VMOVQ(x.low(s), x.m(m))
}

func (x *x86) setLanes(d vec, values ...uint32) {
	switch {
	case len(values) > 1:
		x.c.VMOVUPS(x.table(values), x.v(d))
	case values[0] == 0:
		x.c.VXORPS(x.v(d), x.v(d), x.v(d))
	default:
		x.c.VBROADCASTSS(x.table(values), x.v(d))
	}
}

// table returns read-only memory that holds one value, or several repeated to fill a vector.
func (x *x86) table(values []uint32) operand.Mem {
	key := fmt.Sprint(values)
	if m, ok := x.tables[key]; ok {
		return m
	}
	x.tables[key] = x.c.StaticGlobal(fmt.Sprint("constant", len(x.tables)))
	x.c.DataAttributes(attr.RODATA | attr.NOPTR)
	x.c.AppendDatum(operand.U32(values[0]))
	for i := 1; len(values) > 1 && i < x.t.lanes; i++ {
		x.c.AppendDatum(operand.U32(values[i%len(values)]))
	}
	return x.tables[key]
}

func (x *x86) apply(o operator, d, a, b vec) {
	[]func(...operand.Op){
		add: x.c.VADDPS, sub: x.c.VSUBPS, mul: x.c.VMULPS, div: x.c.VDIVPS, larger: x.c.VMAXPS, smaller: x.c.VMINPS,
		andBits: x.c.VANDPS, addInts: x.c.VPADDD,
	}[o](x.v(b), x.v(a), x.v(d))
}

func (x *x86) convert(c conversion, d, s vec) {
	switch c {
	case toInt:
		x.c.VCVTPS2DQ(x.v(s), x.v(d))
	case toFloat:
		x.c.VCVTDQ2PS(x.v(s), x.v(d))
	case toExponent:
		x.c.VPSLLD(operand.U8(23), x.v(s), x.v(d))
	}
}

func (x *x86) swap(d, s vec, distance int) {
	// The same two shuffles exchange neighbours and pairs, first of lanes and then of groups of four lanes.
	order := []operand.U8{0b10_11_00_01, 0b01_00_11_10}[bits.TrailingZeros(uint(distance))%2]
	switch {
	case distance < 4:
		x.c.VPERMILPS(order, x.v(s), x.v(d))
	case x.wide():
		x.c.VSHUFF32X4(order, x.v(s), x.v(s), x.v(d))
	default:
		x.c.VPERM2F128(operand.U8(1), x.v(s), x.v(s), x.v(d))
	}
}

func (x *x86) jumpIfAnyGreater(a, b vec, label string) {
	const greater = operand.U8(0x1e)
	if x.wide() {
		x.c.VCMPPS(greater, x.v(b), x.v(a), avo.K1)
		x.c.KORTESTW(avo.K1, avo.K1)
	} else {
		x.c.VCMPPS(greater, x.v(b), x.v(a), x.v(x.spare()))
		x.c.VTESTPS(x.v(x.spare()), x.v(x.spare()))
	}
	x.c.JNE(operand.LabelRef(label))
}

func (x *x86) mulAddBytes(sum, weights, inputs vec) {
	if x.wide() {
		x.c.VPDPBUSD(x.v(inputs), x.v(weights), x.v(sum))
		return
	}
	x.c.VPMADDUBSW(x.v(inputs), x.v(weights), x.v(x.spare()))
	x.c.VPADDW(x.v(x.spare()), x.v(sum), x.v(sum))
}
