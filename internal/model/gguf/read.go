package gguf

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
)

// The format's codes for the types of metadata values.
const (
	codeUint8 uint32 = iota
	codeInt8
	codeUint16
	codeInt16
	codeUint32
	codeInt32
	codeFloat32
	codeBool
	codeString
	codeArray
	codeUint64
	codeInt64
	codeFloat64
)

const (
	maxDimensions = 4
	// The fewest bytes that a string, a metadata entry and a tensor's description take. They bound counts, and so
	// allocations, by the length of the file.
	minStringBytes = 8
	minEntryBytes  = minStringBytes + 4 + 1
	minTensorBytes = minStringBytes + 4 + 4 + 8
)

var errTruncated = errors.New("the GGUF file is truncated or corrupt; download or convert it again")

// Parse reads a GGUF file from memory. The tensors' Data points into data.
func Parse(data []byte) (*File, error) {
	if !bytes.HasPrefix(data, []byte(magic)) {
		return nil, errors.New("not a GGUF file; name a .gguf file, a checkpoint's folder or a hub id")
	}
	r := &reader{rest: data[len(magic):]}
	if version := r.uint32(); r.err == nil && version != 2 && version != 3 {
		return nil, fmt.Errorf("GGUF version %d is not supported; only little-endian versions 2 and 3 are", version)
	}
	tensors, entries := r.count(minTensorBytes), r.count(minEntryBytes)
	file := &File{Metadata: r.metadata(entries), byName: map[string]int{}}
	var offsets []uint64
	for i := 0; i < tensors && r.err == nil; i++ {
		file.Tensors = append(file.Tensors, r.tensor())
		offsets = append(offsets, r.uint64())
	}
	if r.err != nil {
		return nil, r.err
	}
	if err := file.locate(data, len(data)-len(r.rest), offsets); err != nil {
		return nil, err
	}
	return file, nil
}

// locate points each tensor at its bytes, which follow the header.
func (f *File) locate(data []byte, header int, offsets []uint64) error {
	alignment, err := f.alignment()
	if err != nil {
		return err
	}
	data = data[min(header+padding(header, alignment), len(data)):]
	for i := range f.Tensors {
		t, offset := &f.Tensors[i], offsets[i]
		size, err := t.Type.Size(t.Shape)
		if err != nil {
			return fmt.Errorf("tensor %q: %w", t.Name, err)
		}
		if _, seen := f.byName[t.Name]; seen || offset%uint64(alignment) != 0 {
			return fmt.Errorf("tensor %q is repeated or misaligned: %w", t.Name, errTruncated)
		}
		if offset > uint64(len(data)) || size > len(data)-int(offset) {
			return fmt.Errorf("tensor %q ends past the end of the file: %w", t.Name, errTruncated)
		}
		t.Data = data[offset:][:size:size]
		f.byName[t.Name] = i
	}
	return nil
}

func (m Metadata) alignment() (int, error) {
	if m[alignmentKey] == nil {
		return defaultAlignment, nil
	}
	alignment, ok := m[alignmentKey].(uint32)
	if !ok || bits.OnesCount32(alignment) != 1 {
		return 0, fmt.Errorf("%s is not a 32-bit power of two: %w", alignmentKey, errTruncated)
	}
	return int(alignment), nil
}

func padding(size, alignment int) int { return -size & (alignment - 1) }

// reader consumes a header. After its first error it yields zeros, so callers check once.
type reader struct {
	rest []byte
	err  error
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.rest = nil
}

// decode fills a pointer to a number, or a slice of numbers.
func (r *reader) decode(into any) {
	n, err := binary.Decode(r.rest, binary.LittleEndian, into)
	if err != nil {
		r.fail(errTruncated)
		return
	}
	r.rest = r.rest[n:]
}

func (r *reader) uint32() (v uint32) { r.decode(&v); return v }
func (r *reader) uint64() (v uint64) { r.decode(&v); return v }

// count reads a number of items that each take at least size bytes.
func (r *reader) count(size int) int {
	n := r.uint64()
	if n > uint64(len(r.rest)/size) {
		r.fail(errTruncated)
		return 0
	}
	return int(n)
}

func (r *reader) string() string {
	n := r.count(1)
	s := string(r.rest[:n])
	r.rest = r.rest[n:]
	return s
}

func (r *reader) metadata(entries int) Metadata {
	metadata := Metadata{}
	for i := 0; i < entries && r.err == nil; i++ {
		key, code := r.string(), r.uint32()
		if metadata[key] != nil {
			r.fail(fmt.Errorf("key %q is repeated: %w", key, errTruncated))
		}
		array := code == codeArray
		if array {
			code = r.uint32()
		}
		metadata[key] = r.value(code, array)
	}
	return metadata
}

// numberReaders holds a reader for each type of value that has a fixed size.
var numberReaders = map[uint32]func(r *reader, array bool) any{
	codeUint8: numbers[uint8], codeUint16: numbers[uint16], codeUint32: numbers[uint32], codeUint64: numbers[uint64],
	codeInt8: numbers[int8], codeInt16: numbers[int16], codeInt32: numbers[int32], codeInt64: numbers[int64],
	codeFloat32: numbers[float32], codeFloat64: numbers[float64], codeBool: numbers[bool],
}

func (r *reader) value(code uint32, array bool) any {
	switch read := numberReaders[code]; {
	case read != nil:
		return read(r, array)
	case code != codeString: // this includes arrays of arrays, which llama.cpp refuses too
		r.fail(fmt.Errorf("unknown type %d in the metadata: %w", code, errTruncated))
		return nil
	case !array:
		return r.string()
	}
	values := make([]string, r.count(minStringBytes))
	for i := range values {
		values[i] = r.string()
	}
	return values
}

func numbers[T any](r *reader, array bool) any {
	var value T
	if !array {
		r.decode(&value)
		return value
	}
	values := make([]T, r.count(binary.Size(value)))
	r.decode(values)
	return values
}

func (r *reader) tensor() Tensor {
	t := Tensor{Name: r.string()}
	dimensions := r.uint32()
	if dimensions > maxDimensions {
		r.fail(fmt.Errorf("tensor %q has %d dimensions: %w", t.Name, dimensions, errTruncated))
		return t
	}
	t.Shape = []int{1} // a scalar is one row of one value
	for i := range dimensions {
		t.Shape = append(t.Shape[:i], int(r.uint64()))
	}
	t.Type = Type(r.uint32())
	return t
}
