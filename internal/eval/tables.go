package eval

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/dustin/go-humanize/english"

	"completer/internal/report"
)

// WriteText writes the results as tables for a terminal.
func (r *Results) WriteText(w io.Writer) error {
	_, err := fmt.Fprintf(w, "%s\n%s\n\n", r.conditions(), legend)
	for _, k := range r.Kinds {
		if err = errors.Join(err, k.generationTable().WriteText(w)); k.Sweep != nil {
			err = errors.Join(err, k.sweepTable().WriteText(w))
		}
	}
	return err
}

const legend = "Scores are percentages. A gain is over the first row, on the same tasks. ± is a 95% interval, clustered by file."

func (r *Results) conditions() string {
	text := fmt.Sprintf("%s, prompts of up to %d tokens", r.Model, r.LongestPrompt)
	if r.WithSuffix {
		text += ", with the text after the cursor"
	}
	if r.EmptySession {
		text += ", without the project's other files"
	}
	return text + "."
}

// cells returns a score and its gain.
func (s Score) cells() []string {
	if s.Gain == nil {
		return []string{s.format("%.2f"), ""}
	}
	return []string{s.format("%.2f"), s.Gain.format("%+.2f")}
}

func (k KindResults) generationTable() report.Table {
	table := report.Table{
		Caption: fmt.Sprintf("%s, generated: %s from %s", k.Kind, english.Plural(k.Tasks, "task", ""), english.Plural(k.Files, "file", "")),
		Header:  []string{"Preset", "Exact match", "Gain", "Edit similarity", "Gain", "First word"},
	}
	if k.Rows[0].Confidence != nil {
		table.Header = append(table.Header, "Calibration error")
	}
	for _, row := range k.Rows {
		cells := slices.Concat([]string{row.String()}, row.ExactMatch.cells(), row.EditSimilarity.cells(), row.FirstWord.cells()[:1])
		if row.Confidence != nil {
			cells = append(cells, fmt.Sprintf("%.3f", row.Confidence.CalibrationError))
		}
		table.Add(cells...)
	}
	return table
}

func (k KindResults) sweepTable() report.Table {
	table := report.Table{
		Caption: fmt.Sprintf("%s, teacher-forced: %d tasks with %d tokens", k.Kind, k.Tasks, k.Sweep.Tokens),
		Header:  []string{"Strategy", "Setting", "Accuracy", "Gain", "Next token", "Gain", "Acts on", "Upper bound"},
	}
	table.Add(slices.Concat([]string{"Model alone", ""}, k.Sweep.Model.cells(), []string{"", ""})...)
	for _, g := range k.Sweep.Grids {
		rest := []string{fmt.Sprintf("%.1f", g.Active), fmt.Sprintf("%.2f", g.UpperBound.Accuracy.Value)}
		table.Add(slices.Concat([]string{g.Name, g.ChosenSetting}, g.Chosen.cells(), rest)...)
	}
	return table
}

func (s Scores) cells() []string { return append(s.Accuracy.cells(), s.NextToken.cells()...) }

func (k KindResults) projectTable() report.Table {
	table := report.Table{Caption: "Exact match by project", Header: []string{"Project"}}
	for _, row := range k.Rows {
		table.Header = append(table.Header, row.String())
	}
	for _, name := range slices.Sorted(maps.Keys(k.Rows[0].ByProject)) {
		cells := []string{name}
		for _, row := range k.Rows {
			cells = append(cells, row.ByProject[name].format("%.2f"))
		}
		table.Add(cells...)
	}
	return table
}

func (r *Results) timingTable() report.Table {
	table := report.Table{Caption: "Mean milliseconds", Header: []string{"Stage"}}
	for _, t := range r.Timings {
		table.Header = append(table.Header, t.String())
	}
	addRow := func(name, verb string, value func(Timings) float64) {
		cells := []string{name}
		for _, t := range r.Timings {
			cells = append(cells, fmt.Sprintf(verb, value(t)))
		}
		table.Add(cells...)
	}
	for _, stage := range tokenStages {
		addRow(stage.String()+", a token", "%.3f", func(t Timings) float64 { return t.PerToken[stage.String()] })
	}
	for _, stage := range requestStages {
		addRow(stage.String()+", a request", "%.1f", func(t Timings) float64 { return t.PerRequest[stage.String()] })
	}
	addRow("Prompt tokens", "%.0f", func(t Timings) float64 { return t.PromptTokens })
	addRow("Of those, cached", "%.0f", func(t Timings) float64 { return t.CachedTokens })
	return table
}

func (r *Results) indexTable() report.Table {
	table := report.Table{Caption: "Indexing", Header: []string{"Project", "Files", "Tokens", "ngram_inputs, ms", "ngram_build, ms"}}
	for _, p := range r.Projects {
		table.Add(p.Name, fmt.Sprint(p.Files), fmt.Sprint(p.Tokens), fmt.Sprintf("%.1f", p.InputsMilliseconds), fmt.Sprintf("%.1f", p.BuildMilliseconds))
	}
	return table
}
