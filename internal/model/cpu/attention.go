package cpu

import (
	"math"
	"slices"

	"completer/internal/kernel"
)

const (
	// storeRows is how many places one task stores. Neighbouring positions share cache lines.
	storeRows = 16
	// tileQueries is how many queries share one reading of the keys and values. Their scores for a chunk and the
	// chunk's keys fit the first-level cache together.
	tileQueries = 24
)

var hiddenScores = slices.Repeat([]float32{float32(math.Inf(-1))}, chunkSize)

// store caches one head's keys and values for a run of rows.
func (w *worker) store(task int) {
	p := &w.pass
	runs := (len(p.places) + storeRows - 1) / storeRows
	head, first := task/runs, task%runs*storeRows
	end := min(first+storeRows, len(p.places))
	w.prefetchHeads(first, end, w.heads+head, 1)
	w.prefetchHeads(first, end, w.heads+w.kvHeads+head, 1)
	for row := first; row < end; row++ {
		at := p.places[row]
		b, slot := w.cache.block(at.sequence, at.pos/chunkSize, p.index, head), at.pos%chunkSize
		w.storeKey(b, slot, w.prepareHead(row, w.heads+head))
		levels, values := w.levels[:b.headWidth], b.values()
		b.setValueScale(slot, kernel.Quantize(levels, w.loadHead(row, w.heads+w.kvHeads+head)))
		values.SetColumn(slot, levels)
	}
}

func (w *worker) storeKey(b block, slot int, key []float32) {
	levels := w.levels[:len(key)]
	keys, scale := b.keys(), kernel.Quantize(levels, key)
	keys.SetRow(slot, levels, scale)
	if w.pass.layer.fineKeys {
		kernel.Remainder(key, levels, scale)
		remainders := b.keyRemainders()
		remainders.SetRow(slot, levels, kernel.Quantize(levels, key))
	}
}

// prefetchHeads asks for some heads of some rows all at once. Another core may have written them, and the rows are too
// far apart for the processor to guess.
func (w *worker) prefetchHeads(first, end, head, heads int) {
	for row := first; row < end; row++ {
		kernel.Prefetch(asBytes(w.pass.qkv.row(row)[head*w.headSize:][:heads*w.headSize]))
	}
}

// loadHead copies one head of a row's queries, keys and values to the worker's row, and pads it with zeros.
func (w *worker) loadHead(row, head int) []float32 {
	x := w.row[:w.cache.headWidth]
	clear(x[copy(x, w.pass.qkv.row(row)[head*w.headSize:][:w.headSize]):])
	return x
}

// prepareHead returns a query or key, turned to its position and rotated for quantizing.
func (w *worker) prepareHead(row, head int) []float32 {
	x, angles := w.loadHead(row, head), w.pass.angles.row(row)
	kernel.Rotary(x, angles[:w.rotary/2], angles[w.rotary/2:w.rotary])
	return w.rotate.head.Apply(x)
}

// tile is a task of attention: consecutive rows of one sequence, and all the query heads that share one head of keys.
type tile struct{ first, rows, head int }

func (e *Engine) planAttention() {
	p := &e.pass
	p.tiles = p.tiles[:0]
	for head := range e.kvHeads {
		for first, end := 0, 0; first < len(p.places); first = end {
			for end < len(p.places) && p.places[end].sequence == p.places[first].sequence {
				end++
			}
			for parts := e.attentionParts(end - first); parts > 0; parts-- {
				rows := (end - first) / parts
				p.tiles = append(p.tiles, tile{first, rows, head})
				first += rows
			}
		}
	}
}

// attentionParts returns how many tiles a sequence's rows make for each head: few, but evenly shared by the threads.
func (e *Engine) attentionParts(rows int) int {
	most, threads := max(tileQueries/e.group(), 1), len(e.pool.threads)
	parts := (rows + most - 1) / most
	for rows == len(e.pass.places) && parts < min(rows, threads) && parts*e.kvHeads%threads != 0 {
		parts++
	}
	return parts
}

// attention is a worker's state for one tile. It has a row for each query.
type attention struct {
	queries, remainders, weights *kernel.Batch
	scores, sums                 table
	softmax                      []softmax
	weighed                      []kernel.Weighed
	// ratios holds how the current chunk's largest weight compares with the largest before it, the smaller on top.
	ratios []float32
}

// softmax is a query's progress through the chunks. Scores are to base 2. total and the query's sums are relative to
// 2^top. first is the weight of position 0 in the same units.
type softmax struct{ top, total, first float32 }

func (e *Engine) newAttention() attention {
	n, width := max(tileQueries, e.group()), e.rotate.head.Width()
	return attention{
		queries: kernel.NewBatch(n, width), remainders: kernel.NewBatch(n, width), weights: kernel.NewBatch(n, chunkSize),
		scores: e.memory.table(n, chunkSize), sums: e.memory.table(n, width), softmax: make([]softmax, n),
		weighed: make([]kernel.Weighed, n), ratios: make([]float32, kernel.RoundUp(n, kernel.Lanes)),
	}
}

// attend computes one tile, a chunk at a time. Chunks start at fixed positions, and a position that a query may not
// see adds exactly nothing, so a query's outcome does not depend on the rest of its tile.
func (w *worker) attend(task int) {
	t, b := w.pass.tiles[task], w.visible(task, 0)
	b.prefetchHeader()
	w.loadQueries(t)
	for chunk := 0; b.n > 0; chunk++ {
		following := w.visible(task, chunk+1)
		next := following
		if next.n == 0 && task+1 < len(w.pass.tiles) {
			next = w.visible(task+1, 0)
		}
		w.score(t, b)
		next.prefetchHeader()
		w.weigh(t, b, chunk)
		w.mix(t, b, next)
		b = following
	}
	w.storeMixed(t)
}

// visible returns as much of a block as a tile attends to, which may be none.
func (w *worker) visible(task, chunk int) block {
	t := w.pass.tiles[task]
	last := w.pass.places[t.first+t.rows-1]
	n := last.pos + 1 - chunk*chunkSize
	if n <= 0 {
		return block{}
	}
	b := w.cache.block(last.sequence, chunk, w.pass.index, t.head)
	b.n = min(kernel.RoundUp(n, kernel.Panel), chunkSize)
	return b
}

func (w *worker) loadQueries(t tile) {
	a, group, factor := &w.attention, w.group(), float32(math.Log2E/math.Sqrt(float64(w.headSize)))
	w.prefetchHeads(t.first, t.first+t.rows, t.head*group, group)
	for i := range t.rows * group {
		query := w.prepareHead(t.first+i/group, t.head*group+i%group)
		kernel.Scale(query, factor)
		a.queries.Set(i, query)
		if w.pass.layer.fineKeys {
			a.queries.Remainder(i, query)
			a.remainders.Set(i, query)
		}
		a.softmax[i] = softmax{top: -math.MaxFloat32}
		clear(a.sums.row(i))
	}
}

// score multiplies the queries by the block's keys.
func (w *worker) score(t tile, b block) {
	a := &w.attention
	p := kernel.Product{
		Out: a.scores.data, Stride: a.scores.stride, In: a.queries, Rows: t.rows * w.group(), Depth: b.headWidth,
		Weights: b.keys(), Next: b.prefetchValues(),
	}
	p.Run()
	if w.pass.layer.fineKeys {
		p.Add, p.In, p.Next = true, a.remainders, b.keyRemainders().Data
		p.Run()
		p.In, p.Weights, p.Next = a.queries, b.keyRemainders(), nil
		p.Run()
	}
}

// weigh turns a chunk's scores into 8-bit weights. Each chunk has its own scale, so that a position which takes most of
// the attention does not round all the others to nothing.
func (w *worker) weigh(t tile, b block, chunk int) {
	a := &w.attention
	weighed := a.weighed[:t.rows*w.group()]
	w.mask(t, chunk, b.n)
	a.weights.Weigh(weighed, a.scores.data, a.scores.stride, b.worth())
	for i, row := range weighed {
		a.ratios[i] = -float32(math.Abs(float64(row.Top-a.softmax[i].top))) * math.Ln2
	}
	clear(a.ratios[len(weighed):])
	kernel.Exp(a.ratios)
	for i, row := range weighed {
		s, scale := &a.softmax[i], a.ratios[i]
		if row.Top > s.top {
			kernel.Scale(a.sums.row(i)[:b.headWidth], scale)
			*s, scale = softmax{row.Top, s.total * scale, s.first * scale}, 1
		}
		s.total += row.Total * scale
		a.weights.SetScale(i, row, scale)
		if chunk == 0 && w.pass.toFirst != nil {
			s.first = 127 * float32(math.Exp2(float64(a.scores.row(i)[0]-row.Top))) * b.worth()[0]
		}
	}
}

// mask hides from each query the positions after its own.
func (w *worker) mask(t tile, chunk, n int) {
	for row, at := range w.pass.places[t.first:][:t.rows] {
		seen := max(at.pos+1-chunk*chunkSize, 0)
		for i := row * w.group(); seen < n && i < (row+1)*w.group(); i++ {
			copy(w.attention.scores.row(i)[seen:n], hiddenScores)
		}
	}
}

// mix adds the block's values, by their weights, to the sums.
func (w *worker) mix(t tile, b, next block) {
	a := &w.attention
	p := kernel.Product{
		Out: a.sums.data, Stride: a.sums.stride, Add: true, In: a.weights, Rows: t.rows * w.group(), Depth: b.n,
		Weights: b.values(),
	}
	if next.n > 0 {
		p.Next = next.keys().Data
	}
	p.Run()
}

func (w *worker) storeMixed(t tile) {
	a, p, group := &w.attention, &w.pass, w.group()
	for i, s := range a.softmax[:t.rows*group] {
		row, head := t.first+i/group, t.head*group+i%group
		sums := a.sums.row(i)[:w.headSize]
		kernel.Scale(sums, 1/s.total)
		copy(p.mixed.row(row)[head*w.headSize:], sums)
		if p.toFirst != nil {
			p.toFirst[row*w.heads+head] = s.first / s.total
		}
	}
}
