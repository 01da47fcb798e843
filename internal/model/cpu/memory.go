package cpu

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/edsrzf/mmap-go"

	"completer/internal/kernel"
)

const (
	cacheLine = 64
	slabBytes = 64 << 20
)

// arena hands out zeroed, aligned memory from outside Go's heap. The system commits it as it is touched, in huge pages
// where it can, and the collector does not count it, so a large model does not let garbage pile up to its own size.
// After the first failure it returns nil and keeps the error.
type arena struct {
	slabs []mmap.MMap
	free  []byte
	err   error
}

func (a *arena) bytes(n int) []byte {
	size := kernel.RoundUp(n, cacheLine)
	if size > len(a.free) && a.err == nil {
		a.grow(max(size, slabBytes))
	}
	if a.err != nil {
		return nil
	}
	b := a.free[:n:n]
	a.free = a.free[size:]
	return b
}

func (a *arena) grow(size int) {
	slab, err := mmap.MapRegion(nil, size, mmap.COPY, mmap.ANON, 0)
	if err != nil {
		a.err = fmt.Errorf("reserving %d MB for the model: %w; use a smaller model or KV cache", size>>20, err)
		return
	}
	adviseHugePages(slab)
	a.slabs, a.free = append(a.slabs, slab), slab
}

func (a *arena) floats(n int) []float32 { return asFloats(a.bytes(4 * n)) }

func asFloats(b []byte) []float32 {
	return unsafe.Slice((*float32)(unsafe.Pointer(unsafe.SliceData(b))), len(b)/4)
}

func asBytes(x []float32) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(x))), 4*len(x))
}

func (a *arena) close() error {
	var err error
	for _, slab := range a.slabs {
		err = errors.Join(err, slab.Unmap())
	}
	*a = arena{}
	return err
}

// table is rows of floats.
type table struct {
	data   []float32
	stride int
}

// table makes each row long enough to be rotated in place, and an odd number of cache lines, so that rows fall in
// different cache sets.
func (a *arena) table(rows, width int) table {
	stride := kernel.RoundUp(width, kernel.Block) + cacheLine/4
	return table{a.floats(rows * stride), stride}
}

func (t table) row(i int) []float32 { return t.data[i*t.stride:][:t.stride:t.stride] }
