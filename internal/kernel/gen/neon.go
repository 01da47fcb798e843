package main

import (
	"bytes"
	"fmt"
	"math/bits"

	"github.com/mmcloughlin/avo/gotypes"
)

// neon is the machine for arm64 with the dot product extension. Go's assembler lacks most of its floating-point
// vector instructions, so those are written as words, with Arm's own spelling beside them.
type neon struct {
	out bytes.Buffer
	sig *gotypes.Signature
}

const (
	spareReg = "R0"
	spareVec = vec(31)
)

// An encoding is an instruction with its register fields clear.
type encoding struct {
	word     uint32
	spelling string
}

var (
	neonOperators = []encoding{
		add:     {0x4e20d400, "fadd v%d.4s, v%d.4s, v%d.4s"},
		sub:     {0x4ea0d400, "fsub v%d.4s, v%d.4s, v%d.4s"},
		mul:     {0x6e20dc00, "fmul v%d.4s, v%d.4s, v%d.4s"},
		div:     {0x6e20fc00, "fdiv v%d.4s, v%d.4s, v%d.4s"},
		larger:  {0x4e20f400, "fmax v%d.4s, v%d.4s, v%d.4s"},
		smaller: {0x4ea0f400, "fmin v%d.4s, v%d.4s, v%d.4s"},
		andBits: {0x4e201c00, "and v%d.16b, v%d.16b, v%d.16b"},
		addInts: {0x4ea08400, "add v%d.4s, v%d.4s, v%d.4s"},
	}
	neonConversions = []encoding{
		toInt:      {0x4e21a800, "fcvtns v%d.4s, v%d.4s"},
		toFloat:    {0x4e21d800, "scvtf v%d.4s, v%d.4s"},
		toExponent: {0x4f375400, "shl v%d.4s, v%d.4s, #23"},
	}
	dotBytes       = encoding{0x4e809400, "sdot v%d.4s, v%d.16b, v%d.16b"}
	compareGreater = encoding{0x6ea0e400, "fcmgt v%d.4s, v%d.4s, v%d.4s"}
	narrowToHalves = encoding{0x0e612800, "xtn v%d.4h, v%d.4s"}
	narrowToBytes  = encoding{0x0e212800, "xtn v%d.8b, v%d.8h"}
)

func newNEON() *neon {
	n := &neon{}
	n.out.WriteString(header + "#include \"textflag.h\"\n")
	return n
}

func (n *neon) emit(format string, args ...any) { fmt.Fprintf(&n.out, "\t"+format+"\n", args...) }

func (n *neon) encode(e encoding, operands ...vec) {
	var numbers []any
	for i, v := range operands {
		e.word |= uint32(v) << []int{0, 5, 16}[i]
		numbers = append(numbers, v)
	}
	n.emit("WORD $%#08x // %s", e.word, fmt.Sprintf(e.spelling, numbers...))
}

// address spells m as an offset from a register, adding any index first.
func (n *neon) address(m mem) string {
	switch {
	case m.frame != nil:
		return must(m.frame.Resolve()).Addr.Asm()
	case m.index != 0:
		n.emit("ADD R%d<<%d, R%d, %s", m.index, bits.TrailingZeros(uint(m.scale)), m.base, spareReg)
		return fmt.Sprintf("%d(%s)", m.offset, spareReg)
	}
	return fmt.Sprintf("%d(R%d)", m.offset, m.base)
}

func (n *neon) traits() traits {
	return traits{name: "NEON", lanes: 4, vectors: 32, tileRows: 6, tileVectors: 4}
}

func (n *neon) begin(name, signature string) {
	n.sig = parseSignature(signature)
	fmt.Fprintf(&n.out, "\n// func %s%s\nTEXT ·%[1]s(SB), NOSPLIT, $0-%[3]d\n", name, n.sig, n.sig.Bytes())
}

func (n *neon) signature() *gotypes.Signature { return n.sig }
func (n *neon) end()                          { n.emit("RET") }
func (n *neon) text() []byte                  { return n.out.Bytes() }

func (n *neon) loadInt(d reg, m mem)         { n.emit("MOVD %s, R%d", n.address(m), d) }
func (n *neon) storeInt(m mem, s reg)        { n.emit("MOVD R%d, %s", s, n.address(m)) }
func (n *neon) setInt(d reg, value int)      { n.emit("MOVD $%d, R%d", value, d) }
func (n *neon) moveInt(d, s reg)             { n.emit("MOVD R%d, R%d", s, d) }
func (n *neon) addInt(d, s reg)              { n.emit("ADD R%d, R%d", s, d) }
func (n *neon) addConstant(d reg, value int) { n.emit("ADD $%d, R%d", value, d) }
func (n *neon) label(name string)            { fmt.Fprintf(&n.out, "\n%s:\n", name) }
func (n *neon) jump(label string)            { n.emit("B %s", label) }
func (n *neon) pause()                       { n.emit("YIELD") }
func (n *neon) prefetch(m mem)               { n.emit("PRFM %s, PLDL2KEEP", n.address(m)) }

func (n *neon) jumpIfBelow(r reg, limit int, label string) {
	n.emit("CMP $%d, R%d", limit, r)
	n.emit("BLT %s", label)
}

func (n *neon) jumpIfAtLeast(r reg, limit int, label string) {
	n.emit("CMP $%d, R%d", limit, r)
	n.emit("BGE %s", label)
}

func (n *neon) load(d vec, m mem)              { n.emit("FMOVQ %s, F%d", n.address(m), d) }
func (n *neon) store(m mem, s vec)             { n.emit("FMOVQ F%d, %s", s, n.address(m)) }
func (n *neon) storeLane(m mem, s vec)         { n.emit("FMOVS F%d, %s", s, n.address(m)) }
func (n *neon) move(d, s vec)                  { n.emit("VMOV V%d.B16, V%d.B16", s, d) }
func (n *neon) apply(o operator, d, a, b vec)  { n.encode(neonOperators[o], d, a, b) }
func (n *neon) convert(c conversion, d, s vec) { n.encode(neonConversions[c], d, s) }
func (n *neon) mulAdd(sum, a, b vec)           { n.emit("VFMLA V%d.S4, V%d.S4, V%d.S4", b, a, sum) }

func (n *neon) splat(d vec, m mem) {
	if m.frame != nil {
		n.emit("FMOVS %s, F%d", n.address(m), d)
		n.emit("VDUP V%d.S[0], V%[1]d.S4", d)
		return
	}
	// A replicating load takes no offset.
	address := n.address(m)
	if m.offset != 0 {
		n.emit("MOVD $%s, %s", address, spareReg)
		address = "(" + spareReg + ")"
	}
	n.emit("VLD1R %s, [V%d.S4]", address, d)
}

func (n *neon) storeNarrow(m mem, s vec) {
	n.encode(narrowToHalves, s, s)
	n.encode(narrowToBytes, s, s)
	n.storeLane(m, s)
}

func (n *neon) setLanes(d vec, values ...uint32) {
	n.emit("MOVD $%#x, %s", values[0], spareReg)
	n.emit("VDUP %s, V%d.S4", spareReg, d)
	for i := 1; len(values) > 1 && i < n.traits().lanes; i++ {
		n.emit("MOVD $%#x, %s", values[i%len(values)], spareReg)
		n.emit("VMOV %s, V%d.S[%d]", spareReg, d, i)
	}
}

func (n *neon) horner(p, x, c vec) {
	n.move(spareVec, c)
	n.mulAdd(spareVec, p, x)
	n.move(p, spareVec)
}

func (n *neon) swap(d, s vec, distance int) {
	if distance == 1 {
		n.emit("VREV64 V%d.S4, V%d.S4", s, d)
	} else {
		n.emit("VEXT $8, V%d.B16, V%[1]d.B16, V%d.B16", s, d)
	}
}

func (n *neon) jumpIfAnyGreater(a, b vec, label string) {
	n.encode(compareGreater, spareVec, a, b)
	n.encode(narrowToHalves, spareVec, spareVec)
	n.emit("VMOV V%d.D[0], %s", spareVec, spareReg)
	n.emit("CBNZ %s, %s", spareReg, label)
}

func (n *neon) mulAddBytes(sum, weights, inputs vec) { n.encode(dotBytes, sum, weights, inputs) }
