package kernel

import (
	"encoding/binary"
	"unsafe"
)

const (
	// Panel is how many rows of a Matrix are stored together.
	Panel = 32
	// stepBytes is the size of four columns of a panel.
	stepBytes = 4 * Panel
	cacheLine = 64
)

// Matrix holds 8-bit weights with a scale for each row: a layer's weights, or a stretch of its keys or values.
//
// Each panel of 32 rows is contiguous. Within it, the first four columns of every row come first, then the next four.
// A product so reads memory strictly in order, and one instruction does four columns of many rows.
type Matrix struct {
	// Data has Width bytes for each row.
	Data []byte
	// Scales and Bias have an entry for each row. Panel divides their length.
	Scales, Bias []float32
	// Width is a multiple of Lanes.
	Width int
}

// Slice returns rows from up to to, both multiples of Panel.
func (m *Matrix) Slice(from, to int) Matrix {
	return Matrix{m.Data[from*m.Width : to*m.Width], m.Scales[from:to], m.Bias[from:to], m.Width}
}

// storedSign turns four signed weights into what the active product reads: VNNI wants them plus 128.
func storedSign() uint32 {
	if active == setAVX512 {
		return 0x80808080
	}
	return 0
}

// SetRow stores quantized values as one row, and sets its scale.
func (m *Matrix) SetRow(row int, values []int8, scale float32) {
	m.Scales[row] = scale
	dst, sign := m.Data[row/Panel*Panel*m.Width+row%Panel*4:], storedSign()
	src := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values))
	for i := 0; i+4 <= len(src); i += 4 {
		binary.LittleEndian.PutUint32(dst[i*Panel:], binary.LittleEndian.Uint32(src[i:])^sign)
	}
}

// Row writes what one row stands for to dst.
func (m *Matrix) Row(dst []float32, row int) {
	src, sign := m.Data[row/Panel*Panel*m.Width+row%Panel*4:], byte(storedSign())
	for i := range dst[:m.Width] {
		dst[i] = float32(int8(src[i/4*stepBytes+i%4]^sign)) * m.Scales[row]
	}
}

// SetColumn stores quantized values, a multiple of Panel of them, as one column.
func (m *Matrix) SetColumn(column int, values []int8) {
	sign := byte(storedSign())
	for first := 0; first < len(values); first += Panel {
		step := (*[stepBytes]byte)(m.Data[first*m.Width+column/4*stepBytes:])
		for i, v := range (*[Panel]int8)(values[first:]) {
			step[4*i+column&3] = byte(v) ^ sign
		}
	}
}

// Quantize rounds x to integers within ±127, and returns what one of them is worth. Lanes divides the length.
func Quantize(dst []int8, x []float32) (scale float32) {
	return quantize(dst, x).scale
}

// Remainder replaces x with what was left out when it was quantized to values and scale.
func Remainder(x []float32, values []int8, scale float32) {
	for i, v := range values[:len(x)] {
		x[i] -= float32(v) * scale
	}
}

// rowScale is what a product needs to know about a row of inputs.
type rowScale struct {
	scale float32
	// offset is -128 times the row's sum, which cancels the 128 in unsigned weights.
	offset int32
}

func quantize(dst []int8, x []float32) rowScale {
	// Below this, the reciprocal would overflow.
	const tiny = 1e-30
	top := magnitude(x)
	if top < tiny {
		clear(dst[:len(x)])
		return rowScale{}
	}
	return rowScale{top / 127, -128 * round(dst[:len(x)], x, 127/top)}
}

// Batch holds rows of 8-bit inputs, with a scale for each. Different rows may be set at the same time.
type Batch struct {
	data   []int8
	stride int
	scales []rowScale
}

// NewBatch returns room for rows of up to width entries.
func NewBatch(rows, width int) *Batch {
	// An odd number of cache lines keeps the rows of a tile in different cache sets.
	stride := RoundUp(width, cacheLine) | cacheLine
	return &Batch{data: make([]int8, rows*stride), stride: stride, scales: make([]rowScale, rows)}
}

func (b *Batch) row(row int) []int8 { return b.data[row*b.stride:][:b.stride:b.stride] }

// Set quantizes x into the row. Lanes divides the length.
func (b *Batch) Set(row int, x []float32) { b.scales[row] = quantize(b.row(row), x) }

// Remainder replaces x, which the row was set from, with what rounding left out.
func (b *Batch) Remainder(row int, x []float32) { Remainder(x, b.row(row), b.scales[row].scale) }

// Weighed is what Weigh learns about a row of scores.
type Weighed struct {
	// Top is the largest score, or the lowest finite float if all are -Inf.
	Top float32
	// Total is the inner product of the row's weights, before rounding, and worth.
	Total float32
	sum   int32
}

// Weigh sets the first len(rows) rows to the weights 127 * 2^(score - Top). Each row of scores is as long as worth,
// which Panel divides. Trailing scores of -Inf change no bit of the outcome. SetScale must follow for each row.
func (b *Batch) Weigh(rows []Weighed, scores []float32, stride int, worth []float32) {
	last := len(rows) - 1
	_, _ = scores[last*stride+len(worth)-1], b.row(last)[len(worth)-1]
	findTops(rows, scores, len(worth), 4*stride)
	weigh(rows, b.data, scores, worth, b.stride, 4*stride)
}

// SetScale says what one unit of a weighed row stands for.
func (b *Batch) SetScale(row int, weighed Weighed, scale float32) {
	b.scales[row] = rowScale{scale, -128 * weighed.sum}
}

// Product describes Out[r*Stride+i] = In's row r · Weights' row i + Weights.Bias[i].
type Product struct {
	Out    []float32
	Stride int
	// Add adds the product to Out, in place of the bias.
	Add bool
	In  *Batch
	// Rows is how many of In's rows to use, and Depth how many columns they were set with.
	Rows, Depth int
	Weights     Matrix
	// Next is memory that the caller will read next, which is prefetched along the way.
	Next []byte
}

// tile is the assembly's view of a few rows of a Product. The generator has the same layout. Strides are in bytes.
type tile struct {
	rows, panels, steps int
	inputs              *int8
	inputStride         int
	rowScales           *rowScale
	weights             *byte
	panelStride         int
	scales, base        *float32
	baseStride          int
	out                 *float32
	outStride           int
	// ahead is not a pointer because it may run past the end of anything. A prefetch never faults.
	ahead     uintptr
	aheadStep int
}

// Run computes the product. The sums are exact integers, so no result depends on how the rows fall into tiles.
//
// The tiles share the prefetching evenly. Memory then streams at a steady rate while they compute, which is what lets
// a pass of several tokens take little longer than a pass of one.
func (p *Product) Run() {
	w, outputs := &p.Weights, len(p.Weights.Scales)
	// The assembly checks no bounds.
	_, _, _, _ = p.Out[(p.Rows-1)*p.Stride+outputs-1], p.In.row(p.Rows - 1)[p.Depth-1], w.Bias[outputs-1],
		w.Data[(outputs-Panel)*w.Width+p.Depth*Panel-1]
	tiles := (p.Rows + tileRows[active] - 1) / tileRows[active]
	t := tile{
		panels: outputs / Panel, steps: p.Depth / 4, inputStride: p.In.stride,
		weights: &w.Data[0], panelStride: Panel * w.Width, scales: &w.Scales[0], base: &w.Bias[0],
		outStride: 4 * p.Stride, ahead: uintptr(unsafe.Pointer(unsafe.SliceData(p.Next))),
	}
	// The assembly prefetches one strip's worth at each step, and then moves aheadStep on.
	steps := t.steps * t.panels * (stepBytes / stripBytes[active])
	t.aheadStep = min((len(p.Next)+steps*tiles-1)/(steps*tiles), stripBytes[active])
	if len(p.Next) == 0 {
		t.ahead = uintptr(unsafe.Pointer(t.weights))
	}
	missed := p.Next[min(t.aheadStep*steps*tiles, len(p.Next)):]
	for row := 0; row < p.Rows; tiles-- {
		t.rows = (p.Rows - row + tiles - 1) / tiles
		t.inputs, t.rowScales, t.out = &p.In.data[row*p.In.stride], &p.In.scales[row], &p.Out[row*p.Stride]
		if p.Add {
			t.base, t.baseStride = t.out, t.outStride
		}
		multiply(&t)
		t.ahead += uintptr(t.aheadStep * steps)
		row += t.rows
	}
	if len(missed) > 0 {
		prefetch(missed)
	}
}

// Spin multiplies that many pairs of bytes with no memory to wait for. Its rate is the limit on any Product's.
func Spin(products int) { spin(products) }
