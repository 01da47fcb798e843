package cpu

import (
	"math"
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
	k := cache{heads: c.kvHeads, headWidth: headWidth, blockBytes: headerBytes + 2*chunkSize*headWidth}
	if fineKeys {
		k.blockBytes += scaleBytes + chunkSize*headWidth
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

// block is one head's part of a chunk. Its header has three floats for each position: the key's scale, and the
// logarithm and the reciprocal of the value's. The keys and the values follow, and then, in a layer with fine keys, the
// scales and bytes of the keys' remainders.
type block struct {
	*cache
	bytes []byte
	// n is how many positions are in view. Panel divides it.
	n int
}

const (
	scaleBytes  = 4 * chunkSize
	headerBytes = 3 * scaleBytes
)

func (k *cache) block(sequence, chunk, layer, head int) block {
	return block{k, k.chunk(sequence, chunk)[(layer*k.heads+head)*k.blockBytes:][:k.blockBytes], chunkSize}
}

func (b block) floats(offset int) []float32 { return asFloats(b.bytes[offset:][:4*b.n]) }

// setValueScale stores the scale as a bias on the position's score, whose power of two is then the weight for the
// unscaled value. The reciprocal takes it out again for the softmax's total.
func (b block) setValueScale(slot int, scale float32) {
	// The floor keeps both finite for a value of zero.
	scale = max(scale, 1e-20)
	b.floats(scaleBytes)[slot], b.worth()[slot] = float32(math.Log(float64(scale))*math.Log2E), 1/scale
}

func (b block) worth() []float32 { return b.floats(2 * scaleBytes) }

// keys has a row for each position.
func (b block) keys() kernel.Matrix {
	data := b.bytes[headerBytes:][:b.n*b.headWidth]
	return kernel.Matrix{Data: data, Scales: b.floats(0), Bias: b.floats(scaleBytes), Width: b.headWidth}
}

// values has a column for each position.
func (b block) values() kernel.Matrix {
	data := b.bytes[headerBytes+chunkSize*b.headWidth:][:chunkSize*b.headWidth]
	return kernel.Matrix{Data: data, Scales: b.ones, Bias: b.zeros, Width: chunkSize}
}

func (b block) keyRemainders() kernel.Matrix {
	start := headerBytes + 2*chunkSize*b.headWidth
	data := b.bytes[start+scaleBytes:][:b.n*b.headWidth]
	return kernel.Matrix{Data: data, Scales: b.floats(start), Bias: b.zeros, Width: b.headWidth}
}

func (b block) prefetchHeader() {
	for offset := 0; offset < headerBytes && b.n > 0; offset += scaleBytes {
		kernel.Prefetch(b.bytes[offset:][:4*b.n])
	}
}

// prefetchValues returns the first contiguous stretch of the values in view, for a product to prefetch at its own pace,
// and starts on any others.
func (b block) prefetchValues() []byte {
	data := b.values().Data
	if b.n == chunkSize {
		return data
	}
	strip := kernel.Strip()
	for start := chunkSize * strip; start < len(data); start += chunkSize * strip {
		kernel.Prefetch(data[start:][:b.n*strip])
	}
	return data[:b.n*strip]
}
