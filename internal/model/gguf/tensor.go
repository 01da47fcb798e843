package gguf

import (
	"encoding/binary"
	"fmt"
	"math"
	"sync"

	"github.com/x448/float16"
)

// Type is how a tensor's values are stored. The numbers are ggml's.
type Type uint32

// The types whose values this package can decode and encode. It knows only the name and size of the others.
const (
	F32 Type = 0
	F16 Type = 1
	// Q8_0 is blocks of 32 values: a half-precision scale, then 32 signed bytes.
	Q8_0 Type = 8
	BF16 Type = 30
)

const (
	q8Values = 32
	q8Bytes  = 2 + q8Values
)

// layouts gives each type's name, and the values and bytes in one of its blocks.
var layouts = map[Type]struct {
	name          string
	values, bytes int
}{
	F32: {"F32", 1, 4}, F16: {"F16", 1, 2}, BF16: {"BF16", 1, 2}, Q8_0: {"Q8_0", q8Values, q8Bytes},
	2: {"Q4_0", 32, 18}, 3: {"Q4_1", 32, 20}, 6: {"Q5_0", 32, 22}, 7: {"Q5_1", 32, 24},
	10: {"Q2_K", 256, 84}, 11: {"Q3_K", 256, 110}, 12: {"Q4_K", 256, 144}, 13: {"Q5_K", 256, 176},
	14: {"Q6_K", 256, 210}, 15: {"Q8_K", 256, 292},
	16: {"IQ2_XXS", 256, 66}, 17: {"IQ2_XS", 256, 74}, 18: {"IQ3_XXS", 256, 98}, 19: {"IQ1_S", 256, 50},
	20: {"IQ4_NL", 32, 18}, 21: {"IQ3_S", 256, 110}, 22: {"IQ2_S", 256, 82}, 23: {"IQ4_XS", 256, 136},
	29: {"IQ1_M", 256, 56}, 34: {"TQ1_0", 256, 54}, 35: {"TQ2_0", 256, 66},
	24: {"I8", 1, 1}, 25: {"I16", 1, 2}, 26: {"I32", 1, 4}, 27: {"I64", 1, 8}, 28: {"F64", 1, 8},
	39: {"MXFP4", 32, 17}, 40: {"NVFP4", 64, 36}, 41: {"Q1_0", 128, 18},
}

func (t Type) String() string {
	if layout, ok := layouts[t]; ok {
		return layout.name
	}
	return fmt.Sprintf("type %d", uint32(t))
}

// Decodable reports whether Tensor.Row and Append handle the type.
func (t Type) Decodable() bool { return t == F32 || t == F16 || t == BF16 || t == Q8_0 }

// Size returns the bytes in a tensor of the given shape. It fails if there can be no such tensor.
func (t Type) Size(shape []int) (int, error) {
	layout, ok := layouts[t]
	if !ok {
		return 0, fmt.Errorf("%v is not a known tensor type", t)
	}
	if len(shape) == 0 || shape[0]%layout.values != 0 {
		return 0, fmt.Errorf("shape %v does not divide into the blocks of %v", shape, t)
	}
	size := layout.bytes
	for _, n := range shape {
		if n <= 0 || size > math.MaxInt/n {
			return 0, fmt.Errorf("shape %v is empty or too large", shape)
		}
		size *= n
	}
	return size / layout.values, nil
}

// Tensor is a named array of values.
type Tensor struct {
	Name string
	// Shape is in GGUF's order, the reverse of PyTorch's: Shape[0] is the length of a row. No entry is below 1.
	Shape []int
	Type  Type
	// Data is read-only.
	Data []byte
}

// Rows returns the number of rows, which is 1 for a vector.
func (t Tensor) Rows() int {
	rows := 1
	for _, n := range t.Shape[1:] {
		rows *= n
	}
	return rows
}

// halves maps the bits of a half-precision number to its value.
var halves = sync.OnceValue(func() *[1 << 16]float32 {
	table := new([1 << 16]float32)
	for i := range table {
		table[i] = float16.Frombits(uint16(i)).Float32()
	}
	return table
})

// Row decodes one row into the first Shape[0] entries of dst. The type must be Decodable.
func (t Tensor) Row(dst []float32, row int) {
	dst = dst[:t.Shape[0]]
	size := len(t.Data) / t.Rows()
	data, half := t.Data[row*size:][:size], halves()
	switch t.Type {
	case F32:
		for i := range dst {
			dst[i] = math.Float32frombits(binary.LittleEndian.Uint32(data[4*i:]))
		}
	case F16:
		for i := range dst {
			dst[i] = half[binary.LittleEndian.Uint16(data[2*i:])]
		}
	case BF16:
		for i := range dst {
			dst[i] = math.Float32frombits(uint32(binary.LittleEndian.Uint16(data[2*i:])) << 16)
		}
	case Q8_0:
		for ; len(dst) > 0; dst, data = dst[q8Values:], data[q8Bytes:] {
			scale := half[binary.LittleEndian.Uint16(data)]
			for i, q := range data[2:q8Bytes] {
				dst[i] = scale * float32(int8(q))
			}
		}
	default:
		panic("gguf: cannot decode " + t.Type.String())
	}
}

// Append encodes values, rounding to nearest, and appends them to dst. The type must be Decodable, and the values
// must fill whole blocks.
func (t Type) Append(dst []byte, values []float32) []byte {
	switch t {
	case F32:
		for _, v := range values {
			dst = binary.LittleEndian.AppendUint32(dst, math.Float32bits(v))
		}
	case F16:
		for _, v := range values {
			dst = appendHalf(dst, v)
		}
	case BF16:
		for _, v := range values {
			bits := math.Float32bits(v)
			dst = binary.LittleEndian.AppendUint16(dst, uint16((bits+0x7fff+bits>>16&1)>>16))
		}
	case Q8_0:
		for ; len(values) > 0; values = values[q8Values:] {
			dst = appendQ8(dst, values[:q8Values])
		}
	default:
		panic("gguf: cannot encode " + t.String())
	}
	return dst
}

func appendHalf(dst []byte, v float32) []byte {
	return binary.LittleEndian.AppendUint16(dst, float16.Fromfloat32(v).Bits())
}

func appendQ8(dst []byte, block []float32) []byte {
	var largest, inverse float32
	for _, v := range block {
		largest = max(largest, v, -v)
	}
	scale := largest / math.MaxInt8
	if scale != 0 {
		inverse = 1 / scale
	}
	dst = appendHalf(dst, scale)
	for _, v := range block {
		dst = append(dst, byte(int8(math.Round(float64(v*inverse)))))
	}
	return dst
}
