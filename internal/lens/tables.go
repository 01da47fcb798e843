package lens

import (
	"fmt"
	"strconv"
	"strings"

	"completer/internal/lens/structure"
	"completer/internal/report"
)

const missing = "–"

// summaries returns each language's summary, and the pooled one if that differs.
func (r *Results) summaries() []Summary {
	var summaries []Summary
	for _, language := range r.Languages {
		summaries = append(summaries, language.Summary)
	}
	if len(summaries) > 1 {
		summaries = append(summaries, r.All)
	}
	return summaries
}

func (r *Results) depthTable() report.Table {
	t := report.Table{
		Caption: fmt.Sprintf("Depth of the first correct completion, of %d layers: common / uncommon structures", r.Layers),
		Header:  []string{"Language", "Files", "Tokens", "Mean depth", "Difference", "Never, %", "Difference"},
	}
	for _, s := range r.summaries() {
		t.Add(append([]string{s.Name, strconv.Itoa(s.Files), strconv.Itoa(s.Tokens)}, s.Structures.cells(s.Common.Depths, s.Uncommon.Depths)...)...)
	}
	return t
}

func (r *Results) namesTable() report.Table {
	t := report.Table{
		Caption: "Names declared in other files / other names",
		Header:  []string{"Language", "Tokens", "Mean depth", "Difference", "Never, %", "Difference"},
	}
	for _, s := range r.summaries() {
		foreign, other := s.Groups[structure.ForeignNames].Depths, s.Groups[structure.OtherNames].Depths
		t.Add(append([]string{s.Name, fmt.Sprint(foreign.Tokens, " / ", other.Tokens)}, s.ForeignNames.cells(foreign, other)...)...)
	}
	return t
}

func (r *Results) attentionTable() report.Table {
	t := report.Table{
		Caption: "Null heads for common / uncommon structures, and their correlation with depth",
		Header:  []string{"Language", "Null heads, %", "Difference", "r, common tokens", "r, uncommon tokens", "r, layers"},
	}
	for _, s := range r.summaries() {
		c := s.Correlation
		t.Add(s.Name, percent(s.Common.NullShare)+" / "+percent(s.Uncommon.NullShare), s.NullGap.text(percent),
			c.Common.text(hundredths), c.Uncommon.text(hundredths), c.Layers.text(hundredths))
	}
	return t
}

func (r *Results) groupTable() report.Table {
	t := report.Table{Caption: "Mean depth (never, %) by group", Header: []string{"Group"}}
	for _, s := range r.summaries() {
		t.Header = append(t.Header, s.Name)
	}
	for group := range structure.Groups {
		cells := []string{group.String()}
		for _, s := range r.summaries() {
			cell := missing
			if d := s.Groups[group]; d.Tokens > 0 {
				cell = fmt.Sprintf("%s (%s)", tenths(d.Mean), percent(d.neverShare()))
			}
			cells = append(cells, cell)
		}
		t.Add(cells...)
	}
	return t
}

func (c Contrast) cells(a, b Depths) []string {
	return []string{
		tenths(a.Mean) + " / " + tenths(b.Mean), c.Depth.text(tenths),
		percent(a.neverShare()) + " / " + percent(b.neverShare()), c.Never.text(percent),
	}
}

func (d Depths) neverShare() Number { return Number(d.Never) / Number(d.Tokens) }

func (e Estimate) text(format func(Number) string) string {
	if !e.Low.Defined() {
		return format(e.Value)
	}
	return fmt.Sprintf("%s [%s, %s]", format(e.Value), format(e.Low), format(e.High))
}

func decimals(n Number, digits int) string {
	if !n.Defined() {
		return missing
	}
	return strconv.FormatFloat(float64(n), 'f', digits, 64)
}

func tenths(n Number) string     { return decimals(n, 1) }
func hundredths(n Number) string { return decimals(n, 2) }
func percent(n Number) string    { return tenths(100 * n) }

// visible shows the white space in a token.
var visible = strings.NewReplacer(" ", "·", "\t", `\t`, "\n", `\n`).Replace
