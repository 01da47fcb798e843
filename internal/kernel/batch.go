package kernel

import "unsafe"

// rowScale is what a product needs to know about a row of inputs.
type rowScale struct {
	scale float32
	// offset is -128 times the row's sum, which cancels the 128 in unsigned weights. Runs have their own instead.
	offset int32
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
	stride := RoundUp(inputBytes(width), cacheLine) | cacheLine
	return &Batch{data: make([]int8, rows*stride), stride: stride, scales: make([]rowScale, rows)}
}

// inputBytes returns the size of that many entries of a row.
func inputBytes(entries int) int {
	if layouts[active].runs {
		return entries / Panel * int(unsafe.Sizeof(run{}))
	}
	return entries
}

func (b *Batch) row(row int) []int8 { return b.data[row*b.stride:][:b.stride:b.stride] }

// Set quantizes x into the row. Panel divides the length.
func (b *Batch) Set(row int, x []float32) {
	scale, factor := scaleOf(magnitude(x))
	b.setScale(row, scale, roundInputs(b.row(row)[:inputBytes(len(x))], x, factor))
}

func (b *Batch) setScale(row int, scale float32, sum int32) {
	if layouts[active].runs {
		scale /= fineness
	}
	b.scales[row] = rowScale{scale, -128 * sum}
}

// Remainder replaces x, which the row was set from, with what rounding left out.
func (b *Batch) Remainder(row int, x []float32) {
	for i := range x {
		x[i] -= float32(b.level(row, i)) * b.scales[row].scale
	}
}

// level returns an entry in units of its row's scale.
func (b *Batch) level(row, i int) int32 {
	if layouts[active].runs {
		return (*run)(unsafe.Pointer(&b.row(row)[inputBytes(i)])).level(i % Panel)
	}
	return int32(b.row(row)[i])
}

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
	_, _ = scores[last*stride+len(worth)-1], b.row(last)[inputBytes(len(worth))-1]
	findTops(rows, scores, len(worth), 4*stride)
	weigh(rows, b.data, scores, worth, b.stride, 4*stride)
}

// SetScale says what one unit of a weighed row stands for.
func (b *Batch) SetScale(row int, weighed Weighed, scale float32) {
	b.setScale(row, scale, weighed.sum)
}
