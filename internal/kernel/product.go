package kernel

import "unsafe"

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
	rows, strips, steps int
	inputs              *int8
	inputStride         int
	rowScales           *rowScale
	weights             *byte
	stripStride         int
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
	w, outputs, layout, strip := &p.Weights, len(p.Weights.Scales), &layouts[active], Strip()
	// The assembly checks no bounds.
	_, _, _, _ = p.Out[(p.Rows-1)*p.Stride+outputs-1], p.In.row(p.Rows - 1)[inputBytes(p.Depth)-1], w.Bias[outputs-1],
		w.Data[(outputs-strip)*w.Width+p.Depth*strip-1]
	tiles := (p.Rows + layout.tileRows - 1) / layout.tileRows
	t := tile{
		strips: outputs / strip, steps: p.Depth / 4, inputStride: p.In.stride,
		weights: &w.Data[0], stripStride: strip * w.Width, scales: &w.Scales[0], base: &w.Bias[0],
		outStride: 4 * p.Stride, ahead: uintptr(unsafe.Pointer(unsafe.SliceData(p.Next))),
	}
	// The assembly prefetches as much as it reads at each step, and then moves aheadStep on.
	steps := t.steps * t.strips
	t.aheadStep = min((len(p.Next)+steps*tiles-1)/(steps*tiles), 4*strip)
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
