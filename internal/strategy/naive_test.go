package strategy

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"completer/internal/ngram"
)

// testPieces starts with the tokens that shape identifiers and invocations, and has enough others for a mask to go
// beyond the head of a ranking.
var testPieces = func() []string {
	pieces := []string{"a", "b", "(", ")", "c", "d", " e", ".", ",", "1"}
	for i := range 90 {
		pieces = append(pieces, fmt.Sprint("w", i))
	}
	return pieces
}()

var (
	emptyIndex = ngram.New(testPieces)
	end        = emptyIndex.Vocabulary().End()
)

// spell turns pieces, separated by bars, into tokens.
func spell(text string) (tokens []int32) {
	for piece := range strings.SplitSeq(text, "|") {
		if piece != "" {
			tokens = append(tokens, int32(slices.Index(testPieces, piece)))
		}
	}
	return tokens
}

func cursorIn(prefix []int32, files ...[]int32) Cursor {
	var put []ngram.File
	for i, tokens := range files {
		put = append(put, ngram.File{Path: fmt.Sprint(i), Tokens: tokens})
	}
	return Cursor{Index: emptyIndex.Update(put, nil), Path: "here", Prefix: prefix}
}

type distribution map[int32]float64

func (d distribution) sum() (sum float64) {
	for _, p := range d {
		sum += p
	}
	return sum
}

func (d distribution) only(keep func(token int32) bool) distribution {
	kept := maps.Clone(d)
	maps.DeleteFunc(kept, func(token int32, p float64) bool { return p == 0 || !keep(token) })
	sum := kept.sum()
	for token := range kept {
		kept[token] /= sum
	}
	return kept
}

func (d distribution) normalised() distribution { return d.only(func(int32) bool { return true }) }

// naiveCounter is an n-gram model straight from the definitions.
type naiveCounter struct {
	sequences [][]int32
	// first is the first position of a sequence that counts as following something.
	first int
}

func newNaiveCounter(unit ngram.Unit, prefix []int32, files [][]int32) naiveCounter {
	if unit == ngram.AllTokens {
		return naiveCounter{sequences: append(slices.Clone(files), prefix)}
	}
	n := naiveCounter{first: 1}
	for i, text := range append(slices.Clone(files), prefix) {
		for from, to := range emptyIndex.Vocabulary().Spans(unit, text) {
			if unfinished := i == len(files) && to == len(text) && unit == ngram.Identifiers; !unfinished {
				n.sequences = append(n.sequences, append(slices.Clone(text[from:to]), end))
			}
		}
	}
	return n
}

func (n naiveCounter) counts(context []int32, continuations bool) distribution {
	counts, seen := distribution{}, map[[2]int32]bool{}
	for _, sequence := range n.sequences {
		for at := max(n.first, len(context)); at < len(sequence); at++ {
			if !slices.Equal(sequence[at-len(context):at], context) {
				continue
			}
			pair := [2]int32{-1, sequence[at]}
			if at > len(context) {
				pair[0] = sequence[at-len(context)-1]
			}
			if !continuations || !seen[pair] {
				counts[sequence[at]]++
			}
			seen[pair] = true
		}
	}
	return counts
}

func (n naiveCounter) smooth(smoothing Smoothing, context []int32, highest bool) distribution {
	counts := n.counts(context, smoothing == KneserNey && !highest)
	total, distinct := counts.sum(), float64(len(counts))
	if len(context) == 0 || smoothing == NoSmoothing || smoothing == SimpleBackoff && total > 0 {
		return counts.normalised()
	}
	lower := n.smooth(smoothing, context[1:], false)
	if total == 0 {
		return lower
	}
	if smoothing == Katz {
		return naiveKatz(counts, lower)
	}
	result := distribution{}
	for token, p := range lower {
		switch c := counts[token]; {
		case smoothing == KneserNey:
			result[token] = max(c-0.75, 0)/total + 0.75*distinct/total*p
		case smoothing == WittenBell:
			result[token] = (c + distinct*p) / (total + distinct)
		case c > 0:
			result[token] = c / total
		default:
			result[token] = 0.4 * p
		}
	}
	return result
}

func naiveKatz(counts, lower distribution) distribution {
	have := map[float64]float64{}
	for _, c := range counts {
		have[c]++
	}
	rs := slices.Sorted(maps.Keys(have))
	var xs, ys []float64
	var meanX, covariance, variance float64
	for i, r := range rs {
		padded := append(append([]float64{0}, rs...), 0)
		if i == len(rs)-1 {
			padded[i+2] = 2*r - padded[i]
		}
		xs, ys = append(xs, math.Log(r)), append(ys, math.Log(have[r]/((padded[i+2]-padded[i])/2)))
		meanX += xs[i] / float64(len(rs))
	}
	for i, x := range xs {
		covariance, variance = covariance+(x-meanX)*ys[i], variance+(x-meanX)*(x-meanX)
	}
	slope := covariance / variance
	if len(rs) < 2 || slope > -1-1e-9 {
		return counts.normalised()
	}
	adjusted := distribution{}
	for token, r := range counts {
		adjusted[token] = (r + 1) * math.Pow(r+1, slope) / math.Pow(r, slope)
	}
	result, spare := lower.only(func(token int32) bool { return counts[token] == 0 }), have[1]/counts.sum()
	if len(result) == 0 {
		spare = 0
	}
	for token := range result {
		result[token] *= spare
	}
	for token, p := range adjusted.normalised() {
		result[token] = (1 - spare) * p
	}
	return result
}

// naiveRetrieve sorts the whole distribution and walks down it.
func naiveRetrieve(d distribution, m mask) map[int32]bool {
	tokens := slices.SortedFunc(maps.Keys(d), func(a, b int32) int { return cmp.Or(cmp.Compare(d[b], d[a]), cmp.Compare(a, b)) })
	taken, mass := map[int32]bool{}, 0.0
	for i, token := range tokens {
		var stop bool
		switch m.kind {
		case NgramTopK, ModelTopK:
			stop = i == int(m.parameter)
		case NgramTopP, ModelTopP:
			stop = i > 0 && m.parameter < 1 && mass >= m.parameter-1e-6
		default:
			stop = i > 0 && d[token] <= m.parameter*d[tokens[i-1]]
		}
		if stop {
			break
		}
		taken[token], mass = true, mass+d[token]
	}
	return taken
}

// naiveMix applies a rule's mask and blend to the two distributions.
func naiveMix(rule *Rule, model, counted distribution, count int, ends func(int32) bool) distribution {
	const marker = 1000 // End's own id is also one of the model's spare outputs
	counted[marker], counted[end] = counted[end], 0
	canEnd := func(d distribution) bool { return len(d.only(ends)) > 0 }
	counted = counted.only(func(token int32) bool { return model[token] > 0 || token == marker && canEnd(model) })
	if len(counted) == 0 {
		return model
	}
	weight := map[Blend]float64{Fixed: rule.blend.parameter, Dynamic: float64(count) / (rule.blend.parameter + float64(count))}[rule.blend.kind]
	switch {
	case rule.mask.modelRetrieves():
		taken := naiveRetrieve(model, rule.mask)
		masked := model.only(func(token int32) bool { return taken[token] })
		if ranked := counted.only(func(token int32) bool { return taken[token] || token == marker && canEnd(masked) }); len(ranked) > 0 {
			if model, counted = masked, ranked; rule.blend.kind == NoBlend {
				weight = 1
			}
		}
	case rule.mask.kind != NoMask:
		taken := naiveRetrieve(counted, rule.mask)
		counted = counted.only(func(token int32) bool { return taken[token] })
		model = model.only(func(token int32) bool { return taken[token] || taken[marker] && ends(token) })
	}
	mixed := distribution{}
	for token, p := range model {
		mixed[token] = (1-weight)*p + weight*(counted[token]+counted[marker]*p)
	}
	return mixed
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// randomText favours low ids, as code favours a few tokens.
func randomText(random *rand.Rand, most int) (text []int32) {
	for range random.IntN(most + 1) {
		text = append(text, int32(random.IntN(pick(random, 4, 10, 10, len(testPieces)))))
	}
	return text
}

// randomModel has flat and peaked distributions, equal entries, and zeros as after healing. It is wider than the
// vocabulary.
func randomModel(random *rand.Rand) []float32 {
	spread, forbidden, equal := pick(random, 0.2, 3, 20), pick(random, 0, 0, 0.5, 0.95), pick(random, 0, 0.5)
	weights, sum := make([]float64, len(testPieces)+3), 0.0
	for i := range weights {
		switch {
		case i > 0 && random.Float64() < forbidden:
		case random.Float64() < equal:
			weights[i] = 1
		default:
			weights[i] = math.Exp(spread * random.NormFloat64())
		}
		sum += weights[i]
	}
	probs := make([]float32, len(weights))
	for i, weight := range weights {
		probs[i] = float32(weight / sum)
	}
	return probs
}

var smoothings = []Smoothing{NoSmoothing, Katz, KneserNey, StupidBackoff, WittenBell, SimpleBackoff}

func randomRule(random *rand.Rand) (Spec, *Rule) {
	tenth := func() *float64 { return new(float64(random.IntN(11)) / 10) }
	spec := Spec{
		Granularity: pick(random, AllTokens, Identifiers, Invocations),
		Order:       pick(random, 1, 2, 3, 3, 4, MaxOrder),
		Files:       pick(random, AllFiles, AllFiles, OtherFiles, CurrentFile),
		Smoothing:   pick(random, smoothings...),
		Mask:        pick(random, NoMask, NgramTopK, NgramTopP, ModelTopK, ModelTopP, ModelTies),
		Blend:       pick(random, NoBlend, Fixed, Dynamic),
	}
	switch spec.Mask {
	case NgramTopK, ModelTopK:
		spec.K = pick(random, 1, 2, 19, 33, 60, 1000)
	case NgramTopP, ModelTopP:
		spec.P = tenth()
	case ModelTies:
		spec.C = pick(random, tenth(), new(0.98))
	}
	if spec.Blend == Fixed {
		spec.Weight = tenth()
	}
	rule, err := New(spec)
	if err != nil {
		return randomRule(random)
	}
	return spec, rule
}
