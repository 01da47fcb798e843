package kernel

// AVX2 has no instruction that adds products of bytes in 32 bits. VPMADDUBSW adds a pair of them in 16, and saturates.
// Widening first, or after every such instruction, halves the speed. So that set keeps 16-bit sums for a whole run of
// 32 columns, and the quantizing sees to it that none can overflow.
//
// A run has two groups, each with every other pair of its columns, and a sum for each. Weights are stored plus 128, so
// a sum may wrap on the way, but the group's offset cancels that, and only the true inner product has to fit:
//
//   - The sizes of a pair of inputs add up to at most 128, so that 255 times them does not saturate.
//   - As vectors, a group of inputs is at most 148 long and one of weights 216, and rounding adds at most 2 to each.
//     By the Cauchy-Schwarz inequality their product is within 150 * 218 = 32,700.
//   - A matrix that is filled by columns has no such bound. It meets only attention's weights, whose groups add up to
//     at most 250, or 258 when rounded: 258 * 127 = 32,766.
//
// Each group of inputs has a multiplier that lets it use all of those limits. The instruction that widens its sum applies
// that for free, and it wins back the precision that the limits cost.
type run struct {
	levels               [Panel]int8
	offsets, multipliers [2]int16
}

// fineness is how many times smaller a unit of a multiplier is than a 127th of the row's largest entry. The 32-bit sums
// then hold 19,000 columns of any values. Wider rows overflow only if both are nearly flat, which no rotated row is.
const fineness = 16

func (r *run) level(column int) int32 {
	return int32(r.levels[column]) * int32(r.multipliers[column/2%2])
}
