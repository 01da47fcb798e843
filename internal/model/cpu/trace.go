package cpu

import (
	"context"
	"slices"

	"completer/internal/kernel"
	"completer/internal/model"
)

// Trace runs tokens from position 0 of sequence 0, which it leaves empty. After each layer it calls visit with the
// residual stream, [tokens][width], and each head's attention to the first token, [tokens][heads]. Both are reused.
// visit may call Unembed.
func (e *Engine) Trace(ctx context.Context, tokens []int32, visit func(layer int, hidden, toFirst []float32)) error {
	// The whole text must be what one batch could be, but for its length.
	info := e.Info()
	info.Batch = e.context
	if err := e.checkSpans(info, []model.Span{{Tokens: tokens}}); err != nil {
		return err
	}
	e.cache.lengths[0] = 0
	hidden, toFirst := make([]float32, len(tokens)*e.width), make([]float32, len(tokens)*e.heads)
	for layer := range e.layers {
		for pos := 0; pos < len(tokens); pos += batchSize {
			if err := ctx.Err(); err != nil {
				return err
			}
			span := model.Span{Pos: pos, Tokens: tokens[pos:min(pos+batchSize, len(tokens))]}
			e.traceLayer(layer, span, hidden[pos*e.width:], toFirst[pos*e.heads:])
		}
		visit(layer, hidden, toFirst)
	}
	return nil
}

// traceLayer takes the span's rows of hidden through one layer.
func (e *Engine) traceLayer(layer int, span model.Span, hidden, toFirst []float32) {
	p := &e.pass
	p.start([]model.Span{span})
	e.eachRow((*worker).embed)
	if layer > 0 {
		e.loadResidual(hidden)
	}
	p.toFirst = toFirst
	e.startLayer(layer)
	e.finishLayer()
	p.toFirst = nil
	for row := range p.places {
		copy(hidden[row*e.width:], p.residual.row(row)[:e.width])
	}
}

func (e *Engine) loadResidual(hidden []float32) {
	for row := range e.pass.places {
		copy(e.pass.residual.row(row), hidden[row*e.width:][:e.width])
	}
}

// Unembed applies the final norm and the output layer to the first len(logits) rows of hidden.
func (e *Engine) Unembed(hidden []float32, logits [][]float32) {
	p := &e.pass
	for rows := range slices.Chunk(logits, batchSize) {
		p.places = slices.Grow(p.places[:0], len(rows))[:len(rows)]
		p.logits = append(p.logits[:0], rows...)
		e.loadResidual(hidden)
		e.unembed()
		clear(p.logits)
		hidden = hidden[len(rows)*e.width:]
	}
}

// Head describes a model's sizes and its last step, for whoever needs the gradient of Unembed.
type Head struct {
	Layers, Heads, Width int
	// Gain and Shift belong to the final norm. Shift is nil unless Centred, which means LayerNorm.
	Gain, Shift []float32
	Epsilon     float32
	Centred     bool
	// Weights is [Outputs][Width], as Unembed sees it: quantized, and with part of the norm's larger gains moved in.
	Weights, Bias []float32
}

// Head unpacks the output layer, which takes four bytes for each weight.
func (e *Engine) Head() Head {
	out, n := &e.weights.output, e.weights.outputNorm
	h := Head{
		Layers: e.layers, Heads: e.heads, Width: e.width, Gain: slices.Clone(n.gain), Epsilon: e.epsilon,
		Centred: e.centered, Weights: make([]float32, e.outputs*e.width), Bias: slices.Clone(out.Bias[:e.outputs]),
	}
	if e.centered {
		h.Shift = slices.Clone(n.bias)
	}
	e.pool.run(len(out.Scales)/kernel.Panel, func(w *worker, panel int) {
		for row := panel * kernel.Panel; row < min((panel+1)*kernel.Panel, e.outputs); row++ {
			out.Row(w.row, row)
			e.rotate.width.Undo(w.row)
			copy(h.Weights[row*e.width:], w.row[:e.width])
		}
	})
	return h
}
