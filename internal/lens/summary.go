package lens

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"completer/internal/lens/structure"
)

// printArguments is how many tokens between a print statement's opening and closing are followed, as in the poster.
const printArguments = 16

func (r *Results) summarize(surveys []*survey) {
	var all []*tally
	for _, v := range surveys {
		language := Language{ByToken: v.tokenDepths(), Print: printDepths(v.files, r.Layers), shown: v.shown}
		var tallies []*tally
		for _, f := range v.files {
			if t := v.tallies[f]; t != nil {
				tallies, language.Paths = append(tallies, t), append(language.Paths, f.path)
			}
		}
		slices.Sort(language.Paths)
		language.Summary = summarize(v.shown.language.Name, tallies, r.Heads)
		r.Languages, all = append(r.Languages, language), append(all, tallies...)
	}
	r.All = summarize("All", all, r.Heads)
}

func summarize(name string, files []*tally, heads int) Summary {
	b := newBootstrap(files)
	s := Summary{
		Name: name, Files: len(files), Common: b.total.common.describe(heads), Uncommon: b.total.uncommon.describe(heads),
		Structures: b.contrast(func(t *tally) (x, y histogram) { return t.common.depths, t.uncommon.depths }),
		ForeignNames: b.contrast(func(t *tally) (x, y histogram) {
			return t.groups[structure.ForeignNames], t.groups[structure.OtherNames]
		}),
		NullGap: b.estimate(func(t *tally) float64 { return t.common.nullShare(heads) - t.uncommon.nullShare(heads) }),
		Correlation: Correlation{
			Common:   b.estimate(func(t *tally) float64 { return t.common.pairs.correlation() }),
			Uncommon: b.estimate(func(t *tally) float64 { return t.uncommon.pairs.correlation() }),
			Layers:   b.estimate(func(t *tally) float64 { return stat.Correlation(t.common.depths[1:], t.common.null, nil) }),
		},
	}
	s.Tokens = s.Common.Tokens + s.Uncommon.Tokens
	for group := range structure.Groups {
		s.Groups = append(s.Groups, NamedDepths{group.String(), b.total.groups[group].describe()})
	}
	return s
}

func (b bootstrap) contrast(pick func(*tally) (x, y histogram)) Contrast {
	difference := func(statistic func(histogram) float64) Estimate {
		return b.estimate(func(t *tally) float64 {
			x, y := pick(t)
			return statistic(x) - statistic(y)
		})
	}
	return Contrast{Depth: difference(histogram.mean), Never: difference(histogram.neverShare)}
}

func (h histogram) describe() Depths {
	mean, deviation := h.spread()
	d := Depths{Tokens: int(floats.Sum(h)), Never: int(h[never]), Mean: Number(mean), Deviation: Number(deviation)}
	for _, n := range h[1:] {
		d.ByLayer = append(d.ByLayer, int(n))
	}
	return d
}

func (s *side) describe(heads int) Side {
	tokens := floats.Sum(s.depths)
	described := Side{Depths: s.depths.describe(), Accuracy: Number(s.right / tokens), NullShare: Number(s.nullShare(heads))}
	for layer, null := range s.null {
		mean := null / tokens
		described.NullHeads = append(described.NullHeads, Number(mean))
		described.NullDeviation = append(described.NullDeviation, Number(math.Sqrt(max(s.nullSquares[layer]/tokens-mean*mean, 0))))
	}
	return described
}

func (s *side) nullShare(heads int) float64 {
	return floats.Sum(s.null) / floats.Sum(s.depths) / float64(heads*len(s.null))
}

func (v *survey) tokenDepths() []TokenDepths {
	tokens := []TokenDepths{}
	for key, h := range v.byToken {
		tokens = append(tokens, TokenDepths{Token: key.text, Structure: key.structure, Group: key.group.String(), Depths: h.describe()})
	}
	slices.SortFunc(tokens, func(a, b TokenDepths) int {
		return cmp.Or(cmp.Compare(b.Tokens, a.Tokens), cmp.Compare(a.Structure, b.Structure), cmp.Compare(a.Token, b.Token))
	})
	return tokens
}

// printDepths follows the files' print statements: the first token of the name, the token with the opening "(" or
// "<<", the tokens after it, and the token that closes the statement. Tokens that were not measured are left out.
func printDepths(files []*file, layers int) []NamedDepths {
	names := []string{"name", "open"}
	for i := range printArguments {
		names = append(names, fmt.Sprint("t", i+1))
	}
	names = append(names, "close")
	positions := make([]histogram, len(names))
	for i := range positions {
		positions[i] = newHistogram(layers)
	}
	for _, f := range files {
		for _, statement := range f.layout.Prints {
			f.countPrint(statement, positions)
		}
	}
	described := make([]NamedDepths, len(names))
	for i, name := range names {
		described[i] = NamedDepths{name, positions[i].describe()}
	}
	return described
}

func (f *file) countPrint(statement structure.Print, positions []histogram) {
	count := func(position, token int) {
		if d := f.depths[token]; d != unmeasured {
			positions[position][d]++
		}
	}
	open, end := f.tokenAt(statement.Open), f.tokenAt(statement.Close)
	count(0, f.tokenAt(statement.Name))
	count(1, open)
	for i := 1; i <= printArguments && open+i < end; i++ {
		count(1+i, open+i)
	}
	// One token may be both, as "()" is.
	if end > open {
		count(len(positions)-1, end)
	}
}
