//go:build llamacpp

package llamacpp

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/hybridgroup/yzma/pkg/llama"

	"completer/internal/model"
)

// engine implements model.Engine. The binding's calls fail only on a nil handle, which an open engine does not have,
// so their errors are not checked.
type engine struct {
	info    model.Info
	weights llama.Model
	context llama.Context
	memory  llama.Memory
	batch   llama.Batch
	// lengths mirrors the positions that each sequence holds. It is empty once the engine is closed.
	lengths []int
}

func (e *engine) Info() model.Info { return e.info }

func (e *engine) Forward(ctx context.Context, spans []model.Span) error {
	if err := e.info.CheckSpans(spans, e.lengths); err != nil || len(spans) == 0 {
		return err
	}
	// llama.cpp runs sequences together only where their numbers rise.
	spans = slices.SortedFunc(slices.Values(spans), func(a, b model.Span) int { return cmp.Compare(a.Sequence, b.Sequence) })
	e.rewind(spans)
	if err := ctx.Err(); err != nil {
		return err
	}
	e.fill(spans)
	if err := e.decode(spans); err != nil {
		e.rewind(spans) // the cache may hold a part of the batch
		return err
	}
	for _, span := range spans {
		e.lengths[span.Sequence] += len(span.Tokens)
	}
	return nil
}

func (e *engine) rewind(spans []model.Span) {
	for _, span := range spans {
		e.truncate(span.Sequence, span.Pos)
	}
}

func (e *engine) truncate(sequence, length int) {
	e.lengths[sequence] = length
	_, _ = llama.MemorySeqRm(e.memory, llama.SeqId(sequence), llama.Pos(length), -1)
}

func (e *engine) fill(spans []model.Span) {
	e.batch.NTokens = 0
	for _, span := range spans {
		sequence := []llama.SeqId{llama.SeqId(span.Sequence)}
		for i, token := range span.Tokens {
			e.batch.Add(llama.Token(token), llama.Pos(span.Pos+i), sequence, i >= len(span.Tokens)-len(span.Logits))
		}
	}
}

// nativeDecode is a variable so that a benchmark can time it.
var nativeDecode = llama.Decode

// decode runs the batch, and copies out the logits that the spans ask for.
func (e *engine) decode(spans []model.Span) error {
	if status, _ := nativeDecode(e.context, e.batch); status != 0 {
		return complaints.explain(fmt.Sprintf("run a batch (status %d)", status))
	}
	end := 0
	for _, span := range spans {
		end += len(span.Tokens)
		for i, row := range span.Logits {
			logits, _ := llama.GetLogitsIth(e.context, int32(end-len(span.Logits)+i), e.info.Outputs)
			if copy(row, logits) != e.info.Outputs {
				return complaints.explain("give logits")
			}
		}
	}
	return nil
}

// Copy copies the whole sequence and cuts it, since llama.cpp aborts on a partial copy between separate caches.
func (e *engine) Copy(dst, src, n int) {
	if n < 0 || n > e.lengths[src] {
		panic(fmt.Sprintf("llamacpp: copy of %d positions from a sequence of %d", n, e.lengths[src]))
	}
	if dst != src && n > 0 {
		e.truncate(dst, 0)
		_ = llama.MemorySeqCp(e.memory, llama.SeqId(src), llama.SeqId(dst), -1, -1)
	}
	e.truncate(dst, n)
}

func (e *engine) Close() error {
	_ = llama.BatchFree(e.batch)
	_ = llama.Free(e.context)
	_ = llama.ModelFree(e.weights)
	*e = engine{info: e.info}
	return nil
}
