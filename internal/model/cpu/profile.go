package cpu

import (
	"context"
	"time"

	"completer/internal/kernel"
	"completer/internal/model"
)

type stepKind int

const (
	productSteps stepKind = iota
	attentionSteps
	outputSteps
	rowSteps
)

// StepNames names the entries of a Profile. Rows are the norms, activations and quantizing between the products.
var StepNames = [...]string{productSteps: "layers", attentionSteps: "attention", outputSteps: "output", rowSteps: "rows"}

// Profile says where the time of some passes went.
type Profile [len(StepNames)]Cost

// Cost is the time that some work took, and the least that it had to read and to multiply.
type Cost struct {
	Time            time.Duration
	Bytes, Products int64
}

// Profile is Forward, and adds what each kind of step cost to profile.
func (e *Engine) Profile(ctx context.Context, spans []model.Span, profile *Profile) error {
	e.pass.profile = profile
	defer func() { e.pass.profile = nil }()
	return e.Forward(ctx, spans)
}

// step runs one step of a pass.
func (e *Engine) step(kind stepKind, tasks int, task func(*worker, int)) {
	if e.pass.profile == nil {
		e.pool.run(tasks, task)
		return
	}
	start := time.Now()
	e.pool.run(tasks, task)
	cost := &e.pass.profile[kind]
	cost.Time += time.Since(start)
	bytes, products := e.leastWork(kind)
	cost.Bytes, cost.Products = cost.Bytes+bytes, cost.Products+products
}

func (e *Engine) leastWork(kind stepKind) (bytes, products int64) {
	places := e.pass.places
	switch kind {
	case productSteps:
		bytes = int64(len(e.pass.matrix.Data))
	case outputSteps:
		bytes = int64(len(e.weights.output.Data))
	case attentionSteps:
		for i, at := range places {
			entries := int64(2 * (at.pos + 1) * e.headSize)
			products += entries * int64(e.heads)
			if i+1 == len(places) || places[i+1].sequence != at.sequence {
				bytes += entries * int64(e.kvHeads)
			}
		}
		return bytes, products
	case rowSteps:
	}
	return bytes, bytes * int64(len(places))
}

// Limits measures the hardware on the engine's threads: how fast they can merely read the weights, and multiply bytes
// that are already in registers. It takes about as long as two passes.
func (e *Engine) Limits() (bytesPerSecond, productsPerSecond float64) {
	parts, size := [][]byte{e.weights.output.Data}, len(e.weights.output.Data)
	for _, l := range e.weights.layers {
		parts = append(parts, l.qkv.Data, l.out.Data, l.up.Data, l.down.Data)
		size += len(l.qkv.Data) + len(l.out.Data) + len(l.up.Data) + len(l.down.Data)
	}
	start := time.Now()
	e.pool.run(len(parts), func(_ *worker, i int) { kernel.Max(asFloats(parts[i])) })
	read := time.Now()
	const spins = 16
	e.pool.run(spins*len(e.pool.threads), func(*worker, int) { kernel.Spin(size / 2) })
	products := float64(spins*len(e.pool.threads)) * float64(size/2)
	return float64(size) / read.Sub(start).Seconds(), products / time.Since(read).Seconds()
}
