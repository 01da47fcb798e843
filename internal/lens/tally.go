package lens

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"completer/internal/lens/structure"
)

const (
	resamples = 1000
	// minIntervalFiles is the fewest files whose resampling says anything about other files.
	minIntervalFiles = 5
)

// histogram counts tokens by depth, with never first.
type histogram []float64

func newHistogram(layers int) histogram { return make(histogram, layers+1) }

// spread returns the mean and standard deviation of the depths other than never.
func (h histogram) spread() (mean, deviation float64) {
	layers := make([]float64, len(h)-1)
	for i := range layers {
		layers[i] = float64(i + 1)
	}
	return stat.PopMeanStdDev(layers, h[1:])
}

func (h histogram) mean() float64 {
	mean, _ := h.spread()
	return mean
}

func (h histogram) neverShare() float64 { return h[never] / floats.Sum(h) }

// moments holds the sums from which the correlation of pairs follows.
type moments [6]float64

func (m *moments) observe(x, y float64) { floats.Add(m[:], []float64{1, x, y, x * x, y * y, x * y}) }

func (m *moments) correlation() float64 {
	n, x, y, xx, yy, xy := m[0], m[1], m[2], m[3], m[4], m[5]
	return (n*xy - x*y) / math.Sqrt((n*xx-x*x)*(n*yy-y*y))
}

// tally holds sums over the tokens of a file, or of several files.
type tally struct {
	groups           [structure.Groups]histogram
	common, uncommon side
}

// side holds the sums over common structures, or over the rest.
type side struct {
	depths histogram
	// right counts the tokens that the last layer has on top.
	right float64
	// null and nullSquares sum, by layer, the number of null heads and its square.
	null, nullSquares []float64
	// pairs has the depth and the null heads in all layers, of each token that has a depth.
	pairs moments
}

func newTally(layers int) *tally {
	t := new(tally)
	for group := range t.groups {
		t.groups[group] = newHistogram(layers)
	}
	for _, s := range []*side{&t.common, &t.uncommon} {
		*s = side{depths: newHistogram(layers), null: make([]float64, layers), nullSquares: make([]float64, layers)}
	}
	return t
}

// observe counts a token. null holds each layer's null heads at the position that predicts it.
func (t *tally) observe(group structure.Group, d depth, right bool, null []int) {
	s := &t.uncommon
	if group.Common() {
		s = &t.common
	}
	t.groups[group][d]++
	s.depths[d]++
	if right {
		s.right++
	}
	total := 0
	for layer, n := range null {
		s.null[layer] += float64(n)
		s.nullSquares[layer] += float64(n * n)
		total += n
	}
	if d != never {
		s.pairs.observe(float64(d), float64(total))
	}
}

func (s *side) add(other *side) {
	floats.Add(s.depths, other.depths)
	floats.Add(s.null, other.null)
	floats.Add(s.nullSquares, other.nullSquares)
	floats.Add(s.pairs[:], other.pairs[:])
	s.right += other.right
}

// sum adds up tallies, of which there is at least one.
func sum(tallies []*tally) *tally {
	total := newTally(len(tallies[0].common.null))
	for _, t := range tallies {
		for group := range t.groups {
			floats.Add(total.groups[group], t.groups[group])
		}
		total.common.add(&t.common)
		total.uncommon.add(&t.uncommon)
	}
	return total
}

// bootstrap holds the total of some files, and the totals of resamples of them. Files are resampled rather than
// tokens, because the tokens of one file are far from independent.
type bootstrap struct {
	total     *tally
	resampled []*tally
}

func newBootstrap(files []*tally) bootstrap {
	b := bootstrap{total: sum(files)}
	if len(files) < minIntervalFiles {
		return b
	}
	random := rand.New(rand.NewPCG(1, 3))
	drawn := make([]*tally, len(files))
	for range resamples {
		for i := range drawn {
			drawn[i] = files[random.IntN(len(files))]
		}
		b.resampled = append(b.resampled, sum(drawn))
	}
	return b
}

// estimate returns a statistic with its 95% percentile interval. There is no interval if more resamples leave the
// statistic undefined than a tail holds.
func (b bootstrap) estimate(statistic func(*tally) float64) Estimate {
	const tail = 0.025
	e := Estimate{Value: Number(statistic(b.total)), Low: Number(math.NaN()), High: Number(math.NaN())}
	var values []float64
	for _, t := range b.resampled {
		if value := statistic(t); !math.IsNaN(value) {
			values = append(values, value)
		}
	}
	if len(values) >= (1-tail)*resamples {
		slices.Sort(values)
		e.Low = Number(stat.Quantile(tail, stat.Empirical, values, nil))
		e.High = Number(stat.Quantile(1-tail, stat.Empirical, values, nil))
	}
	return e
}
