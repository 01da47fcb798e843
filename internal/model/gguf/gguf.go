// Package gguf reads and writes GGUF, the model format of llama.cpp, in versions 2 and 3, little-endian.
//
// The reader trusts nothing: every count, size and offset is checked against the file's length before it is used, so
// a Tensor's Data always has the length that its shape and type imply. Metadata is copied to the heap and outlives
// the File. Tensor data is memory-mapped, so opening costs only the metadata. A File is safe for concurrent reads.
package gguf

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"reflect"

	"github.com/edsrzf/mmap-go"
)

const (
	magic            = "GGUF"
	defaultAlignment = 32
	alignmentKey     = "general.alignment"
)

// Metadata maps keys to values. A value is a bool, a string, a sized integer or float, or a slice of one of those.
type Metadata map[string]any

// File is a parsed GGUF file.
type File struct {
	Metadata
	// Tensors is in the file's order.
	Tensors []Tensor

	byName  map[string]int
	mapping mmap.MMap
}

// Open maps the file at path and parses it.
func Open(path string) (*File, error) {
	mapping, err := Map(path)
	if err != nil {
		return nil, err
	}
	file, err := Parse(mapping)
	if err != nil {
		_ = mapping.Unmap() // the parse error says more
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	file.mapping = mapping
	return file, nil
}

// Map maps the whole of a model's file for reading.
func Map(path string) (mmap.MMap, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if info, err := f.Stat(); err == nil && info.Size() == 0 {
		return nil, fmt.Errorf("%s: the file is empty", path)
	}
	mapping, err := mmap.Map(f, mmap.RDONLY, 0)
	if err != nil {
		return nil, fmt.Errorf("%s: cannot map the file: %w", path, err)
	}
	if err := CheckFetched(mapping); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), mapping.Unmap())
	}
	return mapping, nil
}

// CheckFetched fails if data is the note that a clone made without Git LFS has in place of a large file.
func CheckFetched(data []byte) error {
	if bytes.HasPrefix(data, []byte("version https://git-lfs")) {
		return errors.New("it is a Git LFS pointer, not the file; run `git lfs pull`")
	}
	return nil
}

// Close unmaps the file. No tensor's Data may be used afterwards. A second Close does nothing.
func (f *File) Close() error {
	if f.mapping == nil {
		return nil
	}
	return f.mapping.Unmap()
}

// Tensor returns the tensor of that name.
func (f *File) Tensor(name string) (Tensor, bool) {
	i, ok := f.byName[name]
	if !ok {
		return Tensor{}, false
	}
	return f.Tensors[i], true
}

// String returns the value of key if it is a string.
func (m Metadata) String(key string) (string, bool) {
	value, ok := m[key].(string)
	return value, ok
}

// Bool returns the value of key if it is a bool.
func (m Metadata) Bool(key string) (value, ok bool) {
	value, ok = m[key].(bool)
	return value, ok
}

// Int returns the value of key if it is an integer of any size that fits an int.
func (m Metadata) Int(key string) (int, bool) {
	switch value := reflect.ValueOf(m[key]); {
	case value.CanInt():
		return int(value.Int()), true
	case value.CanUint() && value.Uint() <= math.MaxInt:
		return int(value.Uint()), true
	}
	return 0, false
}

// Float returns the value of key if it is a float of either size.
func (m Metadata) Float(key string) (float64, bool) {
	if value := reflect.ValueOf(m[key]); value.CanFloat() {
		return value.Float(), true
	}
	return 0, false
}
