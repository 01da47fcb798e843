// Package cpu runs transformers on the processor, in Go and the kernel package's assembly.
//
// One forward pass serves the llama, qwen2, phi2 (which includes CodeGen) and gpt2 architectures. Weights, their
// inputs, keys and values are all 8 bits with one scale to a row, after a rotation that makes one scale enough. Every
// product, attention's included, is so one kernel that sums exact integers. docs/engine.md has the reasons and figures.
//
// A token's logits depend only on the tokens up to it and on the kernel set. They are the same to the bit whatever the
// batch, the other sequences and the number of threads. A pass reads the weights once, and allocates nothing.
//
// One goroutine uses an Engine at a time.
package cpu

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"

	"completer/internal/kernel"
	"completer/internal/model"
	"completer/internal/model/gguf"
)

// batchSize is the most tokens in a pass.
const batchSize = 256

// Engine implements model.Engine.
type Engine struct {
	config
	outputs int
	rotate  rotations
	weights weights
	cache   cache
	pass    pass
	pool    *pool
	memory  arena
}

// Open packs the model in file. The engine keeps nothing of the file, which may be closed at once.
func Open(file *gguf.File, limits model.Limits) (*Engine, error) {
	_, kernelErr := kernel.Active()
	c, err := readConfig(file.Metadata)
	if err = cmp.Or(kernelErr, err); err != nil {
		return nil, err
	}
	tensors, err := readCheckpoint(file, &c)
	if err != nil {
		return nil, err
	}
	if limits.Context > 0 {
		c.context = min(c.context, limits.Context)
	}
	e := &Engine{config: c, outputs: tensors.output.Rows(), rotate: newRotations(&c)}
	e.pool = newPool(e.newWorkers(limits.Threads))
	e.weights = e.pack(tensors)
	e.pass = e.newPass()
	fineKeys := slices.ContainsFunc(e.weights.layers, func(l layer) bool { return l.fineKeys })
	e.cache = newCache(&e.memory, &c, e.rotate.head.Width(), fineKeys, limits.CacheBytes)
	if err := e.memory.err; err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return e, nil
}

// worker is one thread's scratch space. Its methods are the tasks of a pass.
type worker struct {
	*Engine
	// row and levels hold one row of any width, before and after quantizing.
	row    []float32
	levels []int8
	// logits holds one panel of the output layer for every row.
	logits    []float32
	attention attention
}

func (e *Engine) newWorkers(threads int) []*worker {
	if threads <= 0 {
		threads = runtime.GOMAXPROCS(0)
	}
	widest := max(e.rotate.width.Width(), e.rotate.mixed.Width(), e.rotate.hidden.Width())
	workers := make([]*worker, threads)
	for i := range workers {
		workers[i] = &worker{
			Engine: e, row: e.memory.floats(widest), levels: make([]int8, widest),
			logits: e.memory.floats(batchSize * kernel.Panel), attention: e.newAttention(),
		}
	}
	return workers
}

// Info implements model.Engine.
func (e *Engine) Info() model.Info {
	return model.Info{
		Engine: "cpu", Architecture: e.name, Outputs: e.outputs, Context: e.context, Sequences: len(e.cache.lengths),
		Batch: batchSize,
	}
}

// Forward implements model.Engine. It checks for cancellation before each task.
func (e *Engine) Forward(ctx context.Context, spans []model.Span) error {
	for _, s := range spans {
		if s.Sequence >= 0 && s.Sequence < len(e.cache.lengths) && s.Pos >= 0 {
			e.cache.lengths[s.Sequence] = min(e.cache.lengths[s.Sequence], s.Pos)
		}
	}
	if err := e.checkSpans(e.Info(), spans); err != nil {
		return err
	}
	e.pool.cancelled = ctx.Done()
	e.forward(ctx, spans)
	e.pool.cancelled = nil
	if err := ctx.Err(); err != nil {
		return err
	}
	for _, s := range spans {
		e.cache.lengths[s.Sequence] = s.Pos + len(s.Tokens)
	}
	return nil
}

var errClosed = errors.New("the engine is closed")

func (e *Engine) checkSpans(info model.Info, spans []model.Span) error {
	if e.pool == nil {
		return errClosed
	}
	return info.CheckSpans(spans, e.cache.lengths)
}

// Copy implements model.Engine.
func (e *Engine) Copy(dst, src, n int) {
	n = min(n, e.cache.lengths[src])
	if dst != src {
		e.pool.run(chunks(n), func(_ *worker, i int) { copy(e.cache.chunk(dst, i), e.cache.chunk(src, i)) })
	}
	e.cache.lengths[dst] = n
}

// Close implements model.Engine. A second Close does nothing.
func (e *Engine) Close() error {
	if e.pool != nil {
		e.pool.close()
		e.pool = nil
	}
	return e.memory.close()
}
