package cpu

import (
	"context"
	"math"

	"completer/internal/kernel"
	"completer/internal/model"
)

// place is a token in a sequence.
type place struct {
	sequence, pos int
	token         int32
}

// pass is the state of one forward pass. Each table has a row for each place.
//
// A pass alternates between steps that prepare a row of 8-bit inputs, with a task for each row, and products, with a
// task for each panel of weights. Tasks are methods that read their arguments from here, since a closure would be
// allocated.
type pass struct {
	places []place
	// wanted lists the rows whose logits were asked for, and logits has a destination for each.
	wanted []int
	logits [][]float32

	residual, qkv, mixed, hidden table
	// angles has the cosines and then the sines of a place's rotary angles.
	angles      table
	frequencies []float64
	inputs      *kernel.Batch

	index int
	layer *layer
	norm  *norm
	// matrix, out and add describe the current product.
	matrix *kernel.Matrix
	out    table
	add    bool
	tiles  []tile
	// toFirst, if set, receives each row's and head's attention to position 0.
	toFirst []float32
	// profile, if set, receives the time and cost of each step.
	profile *Profile
}

func (e *Engine) newPass() pass {
	first := &e.weights.layers[0]
	p := pass{
		residual: e.memory.table(batchSize, e.width), qkv: e.memory.table(batchSize, len(first.qkv.Scales)),
		mixed: e.memory.table(batchSize, e.heads*e.headSize), hidden: e.memory.table(batchSize, len(first.up.Scales)),
		angles: e.memory.table(batchSize, e.rotary),
		inputs: kernel.NewBatch(batchSize, max(first.qkv.Width, first.out.Width, first.down.Width)),
	}
	for i := 0; i < e.rotary; i += 2 {
		p.frequencies = append(p.frequencies, math.Pow(e.rotaryBase, -float64(i)/float64(e.rotary)))
	}
	return p
}

// forward leaves garbage in the spans' positions and logits if it is cancelled.
func (e *Engine) forward(ctx context.Context, spans []model.Span) {
	p := &e.pass
	p.start(spans)
	defer clear(p.logits)
	e.eachRow((*worker).embed)
	for i := 0; i < e.layers && len(p.places) > 0 && ctx.Err() == nil; i++ {
		e.startLayer(i)
		if i == e.layers-1 {
			p.dropUnwanted()
		}
		e.finishLayer()
	}
	if ctx.Err() == nil {
		e.unembed()
	}
}

func (p *pass) start(spans []model.Span) {
	p.places, p.wanted, p.logits = p.places[:0], p.wanted[:0], p.logits[:0]
	for _, s := range spans {
		for i, token := range s.Tokens {
			if i >= len(s.Tokens)-len(s.Logits) {
				p.wanted = append(p.wanted, len(p.places))
			}
			p.places = append(p.places, place{s.Sequence, s.Pos + i, token})
		}
		p.logits = append(p.logits, s.Logits...)
	}
}

// dropUnwanted keeps only the rows that lead to logits. The others have no use once their last keys are stored.
func (p *pass) dropUnwanted() {
	for to, from := range p.wanted {
		if to != from {
			p.places[to] = p.places[from]
			copy(p.residual.row(to), p.residual.row(from))
			copy(p.qkv.row(to), p.qkv.row(from))
			copy(p.angles.row(to), p.angles.row(from))
		}
	}
	p.places = p.places[:len(p.wanted)]
}

// startLayer goes as far as storing the layer's keys and values.
func (e *Engine) startLayer(index int) {
	p := &e.pass
	p.index, p.layer = index, &e.weights.layers[index]
	e.normalize(&p.layer.attentionNorm)
	e.multiply(p.qkv, &p.layer.qkv, false)
	e.step(rowSteps, e.kvHeads*((len(p.places)+storeRows-1)/storeRows), (*worker).store)
}

func (e *Engine) finishLayer() {
	p, l := &e.pass, e.pass.layer
	if len(p.places) == 0 {
		return
	}
	e.planAttention()
	e.step(attentionSteps, len(p.tiles), (*worker).attend)
	if e.parallel {
		e.expand()
	}
	e.eachRow((*worker).gather)
	e.multiply(p.residual, &l.out, true)
	if !e.parallel {
		e.expand()
	}
	e.eachRow((*worker).activate)
	e.multiply(p.residual, &l.down, true)
}

// expand is the first half of the feed-forward network.
func (e *Engine) expand() {
	e.normalize(&e.pass.layer.feedNorm)
	e.multiply(e.pass.hidden, &e.pass.layer.up, false)
}

func (e *Engine) unembed() {
	if len(e.pass.places) > 0 {
		e.normalize(&e.weights.outputNorm)
		e.step(outputSteps, len(e.weights.output.Scales)/kernel.Panel, (*worker).outputPanel)
	}
}

func (e *Engine) eachRow(task func(*worker, int)) { e.step(rowSteps, len(e.pass.places), task) }

func (e *Engine) normalize(n *norm) {
	e.pass.norm = n
	e.eachRow((*worker).normalizeRow)
}

// multiply writes the product of the inputs and the matrix to out. If it adds instead, the bias is left out.
func (e *Engine) multiply(out table, matrix *kernel.Matrix, add bool) {
	e.pass.out, e.pass.matrix, e.pass.add = out, matrix, add
	e.step(productSteps, len(matrix.Scales)/kernel.Panel, (*worker).multiplyPanel)
}

func (w *worker) embed(row int) {
	p := &w.pass
	at, x := p.places[row], p.residual.row(row)[:w.width]
	w.weights.embeddings.Row(x, int(at.token))
	if w.positions == learned {
		w.weights.positions.Row(w.row, at.pos)
		kernel.Axpy(x, 1, w.row[:w.width])
	}
	angles := p.angles.row(row)
	for i, frequency := range p.frequencies {
		sin, cos := math.Sincos(float64(at.pos) * frequency)
		angles[i], angles[len(p.frequencies)+i] = float32(cos), float32(sin)
	}
}

func (w *worker) normalizeRow(row int) {
	p, y := &w.pass, w.row[:w.width]
	kernel.Normalize(y, p.residual.row(row)[:w.width], p.norm.gain, p.norm.bias, w.epsilon, w.centered)
	p.inputs.Set(row, w.rotate.width.Apply(y))
}

// gather prepares attention's outcome for its product, and adds that product's bias.
func (w *worker) gather(row int) {
	p := &w.pass
	p.inputs.Set(row, w.rotate.mixed.Apply(p.mixed.row(row)[:w.heads*w.headSize]))
	kernel.Axpy(p.residual.row(row), 1, p.layer.out.Bias)
}

// activate prepares the feed-forward network's second product, and adds its bias.
func (w *worker) activate(row int) {
	p := &w.pass
	h, n := p.hidden.row(row), w.rotate.hidden.Width()
	if w.gated {
		kernel.SwiGLU(h[:n], h[n:])
	} else {
		kernel.GELU(h[:n])
	}
	p.inputs.Set(row, w.rotate.hidden.Apply(h[:n]))
	kernel.Axpy(p.residual.row(row), 1, p.layer.down.Bias)
}

func (w *worker) multiplyPanel(panel int) {
	p := &w.pass
	w.runPanel(p.out.data[panel*kernel.Panel:], p.out.stride, p.matrix, panel, p.add)
}

func (w *worker) outputPanel(panel int) {
	w.runPanel(w.logits, kernel.Panel, &w.weights.output, panel, false)
	for row, logits := range w.pass.logits {
		copy(logits[panel*kernel.Panel:], w.logits[row*kernel.Panel:][:kernel.Panel])
	}
}

func (w *worker) runPanel(out []float32, stride int, m *kernel.Matrix, panel int, add bool) {
	end := (panel + 1) * kernel.Panel
	product := kernel.Product{
		Out: out, Stride: stride, Add: add, In: w.pass.inputs, Rows: len(w.pass.places), Depth: m.Width,
		Weights: m.Slice(end-kernel.Panel, end), Next: m.Data[end*m.Width : min((end+kernel.Panel)*m.Width, len(m.Data))],
	}
	product.Run()
}
