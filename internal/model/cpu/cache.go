package cpu

import (
	"slices"

	"completer/internal/kernel"
)

const (
	// chunkSize is how many positions are stored, and attended to, together.
	chunkSize = 256
	// mostSequences bounds the bookkeeping when a tiny model meets a large budget.
	mostSequences = 1024
)

// cache holds the keys and values of all sequences, in 8 bits with a scale for each position and head.
//
// A sequence is a run of chunks, so the memory that it has touched is contiguous and grows with its length. A chunk
// has a block for each layer and head. Whatever lies past a sequence's length is stale, and attention gives it a
// weight of exactly 0.
type cache struct {
	data []byte
	// lengths is how many positions each sequence holds.
	lengths                               []int
	heads, headWidth                      int
	blockBytes, chunkBytes, sequenceBytes int
	// ones and zeros stand in for the scales and biases that a block lacks.
	ones, zeros []float32
}

func newCache(memory *arena, c *config, headWidth int, fineKeys bool, budget int64) cache {
	k := cache{heads: c.kvHeads, headWidth: headWidth, blockBytes: 2 * chunkSize * (4 + headWidth)}
	if fineKeys {
		k.blockBytes += chunkSize * (4 + headWidth)
	}
	k.chunkBytes = c.layers * c.kvHeads * k.blockBytes
	k.sequenceBytes = chunks(c.context) * k.chunkBytes
	k.lengths = make([]int, min(max(budget/int64(k.sequenceBytes), 1), mostSequences))
	k.data = memory.bytes(len(k.lengths) * k.sequenceBytes)
	k.ones, k.zeros = slices.Repeat([]float32{1}, headWidth), make([]float32, max(chunkSize, headWidth))
	return k
}

// chunks returns how many chunks hold that many positions.
func chunks(positions int) int { return (positions + chunkSize - 1) / chunkSize }

func (k *cache) chunk(sequence, chunk int) []byte {
	return k.data[sequence*k.sequenceBytes+chunk*k.chunkBytes:][:k.chunkBytes]
}

// block is one head's part of a chunk: the keys' and the values' scales, the keys, and the values. In a layer with
// fine keys, the scales and bytes of the keys' remainders follow.
type block struct {
	*cache
	bytes []byte
}

const scaleBytes = 4 * chunkSize

func (k *cache) block(sequence, chunk, layer, head int) block {
	return block{k, k.chunk(sequence, chunk)[(layer*k.heads+head)*k.blockBytes:][:k.blockBytes]}
}

func (b block) scales() []byte         { return b.bytes[:2*scaleBytes] }
func (b block) valueScales() []float32 { return asFloats(b.bytes[scaleBytes : 2*scaleBytes]) }

// keys has a row for each of the first n positions. Panel divides n.
func (b block) keys(n int) kernel.Matrix { return b.keysAt(0, 2*scaleBytes, n) }

func (b block) keyRemainders(n int) kernel.Matrix {
	start := 2 * (scaleBytes + chunkSize*b.headWidth)
	return b.keysAt(start, start+scaleBytes, n)
}

func (b block) keysAt(scales, data, n int) kernel.Matrix {
	return kernel.Matrix{Data: b.bytes[data:], Scales: asFloats(b.bytes[scales:])[:n], Bias: b.zeros, Width: b.headWidth}
}

// values has a column for each position. Their scales are applied to the attention weights instead.
func (b block) values() kernel.Matrix {
	return kernel.Matrix{Data: b.bytes[2*scaleBytes+chunkSize*b.headWidth:], Scales: b.ones, Bias: b.zeros, Width: chunkSize}
}
