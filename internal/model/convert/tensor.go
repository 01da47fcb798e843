package convert

import "completer/internal/model/gguf"

// Tensor is an array whose values are read on demand.
type Tensor struct {
	// Shape is in PyTorch's order: the last entry is the length of a row.
	Shape []int
	// Type is the precision in which it was stored.
	Type gguf.Type
	// Row fills dst with a row. It is nil for a tensor that cannot be a weight, such as a mask or a scalar.
	Row func(dst []float32, row int)
}

func (t Tensor) rows() int {
	rows := 1
	for _, n := range t.Shape[:len(t.Shape)-1] {
		rows *= n
	}
	return rows
}

// Values returns all the rows, one after another.
func (t Tensor) Values() []float32 {
	length := t.Shape[len(t.Shape)-1]
	values := make([]float32, t.rows()*length)
	for i := range t.rows() {
		t.Row(values[i*length:][:length], i)
	}
	return values
}

func zeros(shape ...int) Tensor {
	return Tensor{Shape: shape, Row: func(dst []float32, _ int) { clear(dst) }}
}

// reordered returns the matrix whose row i is t's row source(i).
func (t Tensor) reordered(source func(row int) int) Tensor {
	return Tensor{t.Shape, t.Type, func(dst []float32, row int) { t.Row(dst, source(row)) }}
}

// transposed holds t's values from the first row that is read until the last.
func (t Tensor) transposed() Tensor {
	var values []float32
	rows := t.Shape[1]
	return Tensor{[]int{rows, t.Shape[0]}, t.Type, func(dst []float32, row int) {
		if values == nil {
			values = t.Values()
		}
		for i := range dst {
			dst[i] = values[i*rows+row]
		}
		if row == rows-1 {
			values = nil
		}
	}}
}
