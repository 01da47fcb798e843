package cpu

import (
	"math"
	"slices"

	"completer/internal/kernel"
	"completer/internal/model/gguf"
)

// weights is a model packed for the kernels. It holds nothing of the file.
type weights struct {
	embeddings, positions gguf.Tensor
	layers                []layer
	outputNorm            norm
	output                kernel.Matrix
}

type layer struct {
	attentionNorm, feedNorm norm
	qkv, out, up, down      kernel.Matrix
	// fineKeys says that queries and keys need 16 bits.
	fineKeys bool
}

// rotations are the maps that both sides of each product go through before they are quantized.
type rotations struct{ width, mixed, hidden, head kernel.Rotation }

func newRotations(c *config) rotations {
	return rotations{
		width: kernel.NewRotation(c.width), mixed: kernel.NewRotation(c.heads * c.headSize),
		hidden: kernel.NewRotation(c.hidden), head: kernel.NewRotation(c.headSize),
	}
}

// pack lays the matrices out in the order in which a pass reads them.
func (e *Engine) pack(p *checkpoint) weights {
	w := weights{embeddings: e.keep(p.embeddings), positions: e.keep(p.positions)}
	for _, l := range p.layers {
		w.layers = append(w.layers, layer{
			attentionNorm: l.attentionNorm, feedNorm: l.feedNorm, fineKeys: e.needsFineKeys(l.qkv),
			qkv:  e.packRows(&e.rotate.width, e.halvesOrder(rowsOf(1, l.qkv...))),
			out:  e.packRows(&e.rotate.mixed, rowsOf(1, l.out)),
			up:   e.packRows(&e.rotate.width, rowsOf(kernel.Block, l.up...)),
			down: e.packRows(&e.rotate.hidden, rowsOf(1, l.down)),
		})
	}
	w.outputNorm, p.output.columns = p.outputNorm.balanced()
	w.output = e.packRows(&e.rotate.width, rowsOf(1, p.output))
	return w
}

// balanced returns the norm with its larger gains brought halfway to the mean, and the factors by which the next
// product's columns make up for it. GPT-2's last norm blows up a few dimensions that the output layer all but ignores.
// Left so, they would set the scale of the row, and amplify the rounding of the weights.
func (n norm) balanced() (norm, []float32) {
	mean := 1e-30
	for _, gain := range n.gain {
		mean += math.Abs(float64(gain)) / float64(len(n.gain))
	}
	out, columns := norm{slices.Clone(n.gain), slices.Clone(n.bias)}, make([]float32, len(n.gain))
	for i, gain := range n.gain {
		columns[i] = float32(math.Sqrt(max(math.Abs(float64(gain))/mean, 1)))
		out.gain[i] /= columns[i]
		out.bias[i] /= columns[i]
	}
	return out, columns
}

// keep copies a table that is read a row at a time, at the file's precision.
func (e *Engine) keep(t gguf.Tensor) gguf.Tensor {
	const part = 4 << 20
	data := e.memory.bytes(len(t.Data))
	e.pool.run((len(data)+part-1)/part, func(_ *worker, i int) { copy(data[i*part:min((i+1)*part, len(data))], t.Data[i*part:]) })
	t.Data = data
	return t
}

// sourceRow is a row of the file. One with no source is padding.
type sourceRow struct {
	source *linear
	row    int
}

// rowsOf lists the rows of the parts, padding each part to a multiple of unit.
func rowsOf(unit int, parts ...linear) []sourceRow {
	var rows []sourceRow
	for i := range parts {
		padded := make([]sourceRow, kernel.RoundUp(parts[i].Rows(), unit))
		for row := range parts[i].Rows() {
			padded[row] = sourceRow{&parts[i], row}
		}
		rows = append(rows, padded...)
	}
	return rows
}

// halvesOrder reorders each head of queries and keys so that one rotary kernel serves every architecture. Both sides
// move alike, so their products do not change.
func (c *config) halvesOrder(qkv []sourceRow) []sourceRow {
	if c.positions != rotaryAdjacent {
		return qkv
	}
	ordered := slices.Clone(qkv)
	for head := range c.heads + c.kvHeads {
		for i, row := range qkv[head*c.headSize:][:c.rotary] {
			ordered[head*c.headSize+i%2*c.rotary/2+i/2] = row
		}
	}
	return ordered
}

// packRows rotates and quantizes the rows, a panel to a task.
func (e *Engine) packRows(rotation *kernel.Rotation, rows []sourceRow) kernel.Matrix {
	n, width := kernel.RoundUp(len(rows), kernel.Panel), rotation.Width()
	m := kernel.Matrix{Scales: e.memory.floats(n), Bias: e.memory.floats(n), Data: e.memory.bytes(n * width), Width: width}
	if e.memory.err != nil {
		return m
	}
	e.pool.run(n/kernel.Panel, func(w *worker, panel int) {
		for i := panel * kernel.Panel; i < min((panel+1)*kernel.Panel, len(rows)); i++ {
			if r := rows[i]; r.source != nil {
				values := w.row[:r.source.Shape[0]]
				r.source.Row(values, r.row)
				kernel.Mul(values[:len(r.source.columns)], r.source.columns)
				scale := kernel.Quantize(w.levels, rotation.Apply(values))
				m.SetRow(i, w.levels[:width], scale)
				m.Bias[i] = r.source.bias[r.row]
			}
		}
	})
	return m
}

// fineScore is the size of attention score above which rounding to 8 bits, which errs by about a thousandth of it,
// would move a weight by several percent.
const fineScore = 32

// needsFineKeys reports whether the biases alone make huge queries and keys, as in Qwen2's first layers. What tells
// positions apart is then a small difference between large numbers.
func (c *config) needsFineKeys(qkv []linear) bool {
	var bias []float32
	for _, part := range qkv {
		bias = append(bias, part.bias...)
	}
	length := func(head int) float64 {
		b := bias[head*c.headSize:][:c.headSize]
		return math.Sqrt(float64(kernel.Dot(b, b)))
	}
	for head := range c.heads {
		if length(head)*length(c.heads+head/c.group()) > fineScore*math.Sqrt(float64(c.headSize)) {
			return true
		}
	}
	return false
}
