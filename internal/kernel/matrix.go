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
	// Width is a multiple of Panel.
	Width int
}

// Slice returns rows from up to to, both multiples of Panel.
func (m *Matrix) Slice(from, to int) Matrix {
	return Matrix{m.Data[from*m.Width : to*m.Width], m.Scales[from:to], m.Bias[from:to], m.Width}
}

// SetRow stores what Quantize made as one row, and sets its scale.
func (m *Matrix) SetRow(row int, values []int8, scale float32) {
	m.Scales[row] = scale
	dst, sign := m.Data[row/Panel*Panel*m.Width+row%Panel*4:], layouts[active].sign
	src := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values))
	for i := 0; i+4 <= len(src); i += 4 {
		binary.LittleEndian.PutUint32(dst[i*Panel:], binary.LittleEndian.Uint32(src[i:])^sign)
	}
}

// Row writes what one row stands for to dst.
func (m *Matrix) Row(dst []float32, row int) {
	src, sign := m.Data[row/Panel*Panel*m.Width+row%Panel*4:], byte(layouts[active].sign)
	for i := range dst[:m.Width] {
		dst[i] = float32(int8(src[i/4*stepBytes+i%4]^sign)) * m.Scales[row]
	}
}

// SetColumn stores quantized values, a multiple of Panel of them, as one column. Such a matrix may multiply only
// rows that Weigh has set.
func (m *Matrix) SetColumn(column int, values []int8) {
	sign := byte(layouts[active].sign)
	for first := 0; first < len(values); first += Panel {
		step := (*[stepBytes]byte)(m.Data[first*m.Width+column/4*stepBytes:])
		for i, v := range (*[Panel]int8)(values[first:]) {
			step[4*i+column&3] = byte(v) ^ sign
		}
	}
}

// Quantize rounds x to integers within ±127, and returns what one of them is worth. Panel divides the length.
func Quantize(dst []int8, x []float32) (scale float32) {
	scale, factor := scaleOf(weightMagnitude(x))
	round(dst[:len(x)], x, factor)
	return scale
}

// scaleOf returns a 127th of top, and its reciprocal. Both are 0 for a row too small to be squared.
func scaleOf(top float32) (scale, factor float32) {
	const tiny = 1e-15
	if top < tiny {
		return 0, 0
	}
	return top / 127, 127 / top
}

// Remainder replaces x with what was left out when it was quantized to values and scale.
func Remainder(x []float32, values []int8, scale float32) {
	for i, v := range values[:len(x)] {
		x[i] -= float32(v) * scale
	}
}
