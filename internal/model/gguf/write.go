package gguf

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
)

// Source describes a tensor to write. Data is called once, when the tensor's turn comes, so that a writer holds one
// tensor in memory at a time.
type Source struct {
	Name  string
	Shape []int
	Type  Type
	Data  func() []byte
}

// Write writes a GGUF file of version 3. Equal arguments give equal bytes.
func Write(w io.Writer, metadata Metadata, tensors []Source) error {
	alignment, err := metadata.alignment()
	if err != nil {
		return err
	}
	head, err := encodeHeader(metadata, tensors, alignment)
	if err != nil {
		return err
	}
	if err := writePadded(w, head, alignment); err != nil {
		return err
	}
	for _, t := range tensors {
		data := t.Data()
		if size, _ := t.Type.Size(t.Shape); len(data) != size {
			return fmt.Errorf("tensor %q has %d bytes, but its shape and type need %d", t.Name, len(data), size)
		}
		if err := writePadded(w, data, alignment); err != nil {
			return err
		}
	}
	return nil
}

func writePadded(w io.Writer, data []byte, alignment int) error {
	if _, err := w.Write(data); err != nil {
		return err
	}
	_, err := w.Write(make([]byte, padding(len(data), alignment)))
	return err
}

func encodeHeader(metadata Metadata, tensors []Source, alignment int) ([]byte, error) {
	var h header
	h.put([]byte(magic), uint32(3), uint64(len(tensors)), uint64(len(metadata)))
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		if err := h.putEntry(key, metadata[key]); err != nil {
			return nil, err
		}
	}
	offset := 0
	for _, t := range tensors {
		size, err := t.Type.Size(t.Shape)
		if err != nil {
			return nil, fmt.Errorf("tensor %q: %w", t.Name, err)
		}
		h.put(t.Name, uint32(len(t.Shape)))
		for _, n := range t.Shape {
			h.put(uint64(n))
		}
		h.put(uint32(t.Type), uint64(offset))
		offset += size + padding(size, alignment)
	}
	return h.Bytes(), nil
}

var codes = map[reflect.Kind]uint32{
	reflect.Uint8: codeUint8, reflect.Uint16: codeUint16, reflect.Uint32: codeUint32, reflect.Uint64: codeUint64,
	reflect.Int8: codeInt8, reflect.Int16: codeInt16, reflect.Int32: codeInt32, reflect.Int64: codeInt64,
	reflect.Float32: codeFloat32, reflect.Float64: codeFloat64, reflect.Bool: codeBool, reflect.String: codeString,
}

type header struct{ bytes.Buffer }

func (h *header) putEntry(key string, value any) error {
	v := reflect.ValueOf(value)
	kind, array := v.Kind(), v.Kind() == reflect.Slice
	if array {
		kind = v.Type().Elem().Kind()
	}
	code, ok := codes[kind]
	switch {
	case !ok:
		return fmt.Errorf("key %q: GGUF cannot hold a %T; use a sized type such as uint32", key, value)
	case array:
		h.put(key, codeArray, code, uint64(v.Len()), value)
	default:
		h.put(key, code, value)
	}
	return nil
}

func (h *header) put(values ...any) {
	for _, value := range values {
		switch value := value.(type) {
		case string:
			h.put(uint64(len(value)))
			h.WriteString(value)
		case []string:
			for _, s := range value {
				h.put(s)
			}
		default:
			_ = binary.Write(h, binary.LittleEndian, value) // a buffer takes any value of fixed size
		}
	}
}
