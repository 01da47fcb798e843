package kernel

import (
	"math"
	"math/rand/v2"
)

// Normalize writes (x - mean) / deviation * gain + bias to dst. Unless centered, the mean is taken as 0, which makes
// it the root-mean-square norm.
func Normalize(dst, x, gain, bias []float32, epsilon float32, centered bool) {
	var mean float32
	if centered {
		mean = Sum(x) / float32(len(x))
	}
	variance := max(Dot(x, x)/float32(len(x))-mean*mean, 0)
	factor := float32(1 / math.Sqrt(float64(variance+epsilon)))
	n := whole(len(x))
	normalize(dst[:n], x[:n], gain[:n], bias[:n], mean, factor)
	normalizeGo(dst[n:], x[n:], gain[n:], bias[n:], mean, factor)
}

// Rotary turns each pair (x[i], x[i+len(cos)]) by the angle with that cosine and sine.
func Rotary(x, cos, sin []float32) {
	n, y := whole(len(cos)), x[len(cos):]
	turn(x[:n], y[:n], cos[:n], sin[:n])
	turnGo(x[n:len(cos)], y[n:], cos[n:], sin[n:])
}

// SwiGLU replaces gate with silu(gate) * up. Lanes divides its length.
func SwiGLU(gate, up []float32) { swiGLU(gate, up[:len(gate)]) }

// GELU applies the tanh form of that activation. Lanes divides the length.
func GELU(x []float32) { gelu(x) }

// Exp replaces x, which is at most 0, with e^x. Lanes divides the length.
func Exp(x []float32) { exp(x, x, 0) }

// Prefetch starts to bring data into the cache.
func Prefetch(data []byte) { prefetch(data) }

// Pause tells the processor that the caller is spinning.
func Pause() { pause() }

const (
	// Block divides the width of every Rotation.
	Block = 64
	// widestMix bounds how many entries a Rotation mixes, and so its passes over them.
	widestMix = 512
)

// A Rotation is a fixed orthogonal map: random signs, then a Hadamard transform of each block. Applied to both sides
// it keeps an inner product, and it spreads a few huge entries over their blocks, so that one scale suits a whole row.
type Rotation struct {
	// signs carry the factor that makes the transform keep lengths.
	signs, ones []float32
	block       int
}

// NewRotation returns the rotation for rows of that width, which it rounds up to a multiple of Block.
func NewRotation(width int) Rotation {
	width = RoundUp(width, Block)
	r := Rotation{signs: make([]float32, width), ones: make([]float32, width), block: min(width&-width, widestMix)}
	random, size := rand.NewPCG(1, 2), float32(1/math.Sqrt(float64(r.block)))
	for i := range r.signs {
		r.signs[i], r.ones[i] = size*float32(1-2*int(random.Uint64()&1)), 1
	}
	return r
}

// Width is the length of a rotated row.
func (r *Rotation) Width() int { return len(r.signs) }

// Apply pads x with zeros, within its capacity, and rotates it in place.
func (r *Rotation) Apply(x []float32) []float32 {
	clear(x[len(x):len(r.signs)])
	x = x[:len(r.signs)]
	r.transform(x, r.signs)
	return x
}

// Undo reverses Apply on the first Width entries of x.
func (r *Rotation) Undo(x []float32) {
	x = x[:len(r.signs)]
	r.transform(x, r.ones)
	product(x, r.signs)
}

func (r *Rotation) transform(x, signs []float32) {
	hadamard64(x, signs)
	for half := Block; half < r.block; half *= 2 {
		for i := 0; i < len(x); i += 2 * half {
			butterfly(x[i:i+half], x[i+half:i+2*half])
		}
	}
}
