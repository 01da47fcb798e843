package kernel

import (
	"encoding/binary"
	"unsafe"
)

const (
	// Panel divides the rows of a Matrix, and a whole number of strips make one.
	Panel     = 32
	cacheLine = 64
)

// Matrix holds 8-bit weights with a scale for each row: a layer's weights, or a stretch of its keys or values.
//
// Each strip of 16 or 32 rows is contiguous. Within it, the first four columns of every row come first, then the next
// four. A product so reads memory strictly in order, and one instruction does four columns of many rows.
type Matrix struct {
	// Data has Width bytes for each row.
	Data []byte
	// Scales and Bias have an entry for each row. Panel divides their length.
	Scales, Bias []float32
	// Width is a multiple of Panel.
	Width int
}

// Strip returns how many rows of a Matrix are stored together.
func Strip() int { return layouts[active].stripRows }

// row returns the data from a row's first column on, and the distance between its groups of four columns.
func (m *Matrix) row(row int) (data []byte, step int) {
	within := row & (Strip() - 1)
	return m.Data[(row-within)*m.Width+4*within:], 4 * Strip()
}

// Slice returns rows from up to to, both multiples of Panel.
func (m *Matrix) Slice(from, to int) Matrix {
	return Matrix{m.Data[from*m.Width : to*m.Width], m.Scales[from:to], m.Bias[from:to], m.Width}
}

// SetRow stores what Quantize made as one row, and sets its scale.
func (m *Matrix) SetRow(row int, values []int8, scale float32) {
	m.Scales[row] = scale
	dst, step := m.row(row)
	sign := layouts[active].sign
	src := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values))
	for i := 0; i+4 <= len(src); i += 4 {
		binary.LittleEndian.PutUint32(dst[i/4*step:], binary.LittleEndian.Uint32(src[i:])^sign)
	}
}

// Row writes what one row stands for to dst.
func (m *Matrix) Row(dst []float32, row int) {
	src, step := m.row(row)
	sign := byte(layouts[active].sign)
	for i := range dst[:m.Width] {
		dst[i] = float32(int8(src[i/4*step+i%4]^sign)) * m.Scales[row]
	}
}

// SetColumn stores quantized values, a multiple of Panel of them, as one column. Such a matrix may multiply only
// rows that Weigh has set.
func (m *Matrix) SetColumn(column int, values []int8) {
	const least = 16 // rows in a strip
	sign := byte(layouts[active].sign)
	for first := 0; first < len(values); first += least {
		data, step := m.row(first)
		dst := (*[4 * least]byte)(data[column/4*step:])
		for i, v := range (*[least]int8)(values[first:]) {
			dst[4*i+column&3] = byte(v) ^ sign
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
