package lens

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"completer/internal/report"
)

const (
	// chartedTokens is how many of a language's common tokens are plotted.
	chartedTokens = 18
	// outliers is how many tokens are listed as known earliest, among those that had a depth at least minOutlierCount times.
	outliers, minOutlierCount = 5, 5
)

func (r *Results) page() (*report.Page, error) {
	page := report.NewPage("At which layer does " + r.Model + " know the next token?")
	r.addDepth(page)
	r.addTokens(page)
	r.addPrints(page)
	err := errors.Join(r.addAttention(page), r.addSource(page))
	r.addLens(page)
	return page, err
}

func (r *Results) addDepth(page *report.Page) {
	page.Heading("Depth")
	page.Text(fmt.Sprintf("A token's depth is the first layer at which the %s lens has it on top. Tokens that no layer has on top "+
		"count as never, and are left out of the means. Common structures are the keywords and idioms of the first seven "+
		"groups below, and everything else is uncommon. Brackets hold 95%% intervals from resampling files, where there are at least %d.",
		r.Lens, minIntervalFiles))
	page.Table(r.depthTable())
	var charts []report.Chart
	for _, l := range r.Languages {
		chart := report.Chart{Title: l.Name, XLabel: "Layer", YLabel: "Correct so far, %", YMax: 100}
		l.Common.addCumulative(&chart, "common")
		l.Uncommon.addCumulative(&chart, "uncommon")
		charts = append(charts, chart)
	}
	page.Charts(charts...)
	page.Table(r.groupTable())
	page.Text("A model cannot see what other files declare. Where it does worse on such names, the project index has most to add.")
	page.Table(r.namesTable())
}

func (d Depths) addCumulative(chart *report.Chart, name string) {
	correct := 0
	for layer, n := range d.ByLayer {
		correct += n
		chart.Add(name, float64(layer+1), 100*float64(correct)/float64(d.Tokens))
	}
}

func (r *Results) addTokens(page *report.Page) {
	page.Heading("Tokens")
	page.Text("The tokens that most often begin a common structure, with how often each did. A space is shown as ·, " +
		"and a token with no point was never correct.")
	earliest := report.Table{Caption: "The common tokens that are known earliest, with their mean depth", Header: []string{"Language"}}
	for i := range outliers {
		earliest.Header = append(earliest.Header, strconv.Itoa(i+1))
	}
	for _, l := range r.Languages {
		var tokens []NamedDepths
		for _, token := range l.ByToken {
			// The rest of a structure, such as the "ln" of "println", is easy once it has begun.
			if strings.HasPrefix(token.Structure, strings.TrimSpace(token.Token)) {
				tokens = append(tokens, NamedDepths{visible(token.Token), token.Depths})
			}
		}
		if len(tokens) > 0 {
			page.Charts(r.spreadChart(l.Name, tokens[:min(chartedTokens, len(tokens))], true))
		}
		earliest.Add(append([]string{l.Name}, earliestTokens(tokens)...)...)
	}
	page.Table(earliest)
}

func earliestTokens(tokens []NamedDepths) []string {
	tokens = slices.DeleteFunc(slices.Clone(tokens), func(t NamedDepths) bool { return t.Tokens-t.Never < minOutlierCount })
	slices.SortStableFunc(tokens, func(a, b NamedDepths) int { return cmp.Compare(a.Mean, b.Mean) })
	cells := slices.Repeat([]string{missing}, outliers)
	for i, token := range tokens[:min(outliers, len(tokens))] {
		cells[i] = token.Name + " " + tenths(token.Mean)
	}
	return cells
}

func (r *Results) addPrints(page *report.Page) {
	page.Heading("Print statements")
	page.Text("Depth at the name of the function or stream, at the opening ( or <<, at each token after that, and at the closing " +
		"bracket, endl or semicolon, with the number of statements that reach each position.")
	for _, l := range r.Languages {
		if l.Print[0].Tokens == 0 {
			page.Text("No print statement was measured in " + l.Name + ".")
			continue
		}
		page.Charts(r.spreadChart(l.Name, l.Print, false))
	}
}

// spreadChart plots mean depths with their standard deviations.
func (r *Results) spreadChart(title string, items []NamedDepths, points bool) report.Chart {
	series := report.Series{Name: "mean ± standard deviation", Points: points}
	chart := report.Chart{Title: title, YLabel: "Depth", Wide: true, YMax: float64(r.Layers)}
	for _, item := range items {
		chart.Categories = append(chart.Categories, fmt.Sprintf("%s\n%d", item.Name, item.Tokens))
		series.Y, series.Spread = append(series.Y, float64(item.Mean)), append(series.Spread, float64(item.Deviation))
	}
	chart.Series = []report.Series{series}
	return chart
}

func (r *Results) addAttention(page *report.Page) error {
	page.Heading("Null attention")
	page.Text("A head is null at a position if it gives the window's first token at least half its attention. The correlation " +
		"over tokens sets a token's depth against the null heads in all layers. The one over layers sets the common tokens " +
		"that are first correct at a layer against the null heads there.")
	page.Table(r.attentionTable())
	page.Text(fmt.Sprintf("How many of a layer's %d heads are null at a position: the mean and the standard deviation.", r.Heads))
	markup, err := render("heatmaps", []heatmap{
		r.heatmap("Common structures", func(s Summary) Side { return s.Common }),
		r.heatmap("Uncommon structures", func(s Summary) Side { return s.Uncommon }),
	})
	page.HTML(markup)
	return err
}

func (r *Results) addSource(page *report.Page) error {
	page.Heading("Source")
	page.Text("A file of each language, coloured by depth. Common structures are bold. Point at a token for its depth and group.")
	markup, err := render("source", r.colouredSource())
	page.HTML(markup)
	return err
}

func (r *Results) addLens(page *report.Page) {
	page.Heading("The lens")
	if r.Fit != nil {
		page.Text(fmt.Sprintf("The tuned lens was fitted on %d tokens of %d files, none of which was measured.", r.Fit.Tokens, len(r.Fit.Files)))
	}
	page.Text(fmt.Sprintf("The KL divergence from the model's final distribution to the lens's, over the whole vocabulary, "+
		"on %d of the measured tokens. Lower is more faithful.", r.Divergence.Tokens))
	chart := report.Chart{Title: "Held-out divergence", XLabel: "Layer", YLabel: "KL divergence, nats", Wide: true}
	for layer, kl := range r.Divergence.Logit {
		chart.Add("logit lens", float64(layer+1), kl)
	}
	for layer, kl := range r.Divergence.Tuned {
		chart.Add("tuned lens", float64(layer+1), kl)
	}
	page.Charts(chart)
}
