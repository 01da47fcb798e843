package eval

import (
	"fmt"
	"slices"

	"completer/internal/report"
)

// Page lays the results out with the plots of the thesis.
func (r *Results) Page() *report.Page {
	page := report.NewPage("Evaluation of " + r.Model)
	page.Text(r.conditions() + " " + legend)
	for _, k := range r.Kinds {
		page.Heading("Tasks: " + string(k.Kind))
		page.Table(k.generationTable())
		if len(k.Rows[0].ByProject) > 1 {
			page.Table(k.projectTable())
		}
		if k.Rows[0].Confidence != nil {
			page.Charts(k.confidenceCharts()...)
		}
		if k.Sweep != nil {
			page.Table(k.sweepTable())
			page.Text("Each row has the setting that the thesis chose. The upper bound is the accuracy of an oracle that picks " +
				"the best setting of the row's grid at every step. In the charts, the dashed line is the model alone.")
			page.Charts(slices.Concat(k.Sweep.accuracyCharts(), k.Sweep.maskCharts(), k.Sweep.rocCharts())...)
		}
	}
	r.addTimings(page)
	return page
}

var diagonal = report.Series{X: []float64{0, 1}, Y: []float64{0, 1}, Reference: true}

func (k KindResults) confidenceCharts() []report.Chart {
	calibration := report.Chart{Title: "Calibration", XLabel: "Confidence", YLabel: "Share that is right", Unit: true}
	curve := report.Chart{Title: "As min_confidence rises", XLabel: "Precision, %", YLabel: "Characters saved, %"}
	for _, row := range k.Rows {
		for _, bin := range row.Confidence.Bins {
			calibration.Add(row.String(), bin.Confidence, bin.Right)
		}
		for _, at := range row.Confidence.Curve {
			if at.Shown > 0 {
				curve.Add(row.String(), at.Precision, at.Saved)
			}
		}
	}
	calibration.Series = append(calibration.Series, diagonal)
	return []report.Chart{calibration, curve}
}

func (s *Sweep) accuracyCharts() []report.Chart {
	var charts []report.Chart
	for i, g := range s.Grids {
		if i == 0 || g.Topic != s.Grids[i-1].Topic {
			charts = append(charts, report.Chart{Title: g.Topic, XLabel: g.Parameter, YLabel: "Next-token accuracy, %"})
		}
		for _, point := range g.Points {
			charts[len(charts)-1].Add(point.Series, point.Value, point.NextToken)
		}
	}
	for i := range charts {
		chart, alone := &charts[i], s.Model.NextToken.Value
		if len(chart.Series) == 1 {
			chart.Series[0].Name = ""
		}
		x := chart.Series[0].X
		chart.Series = append(chart.Series, report.Series{X: []float64{x[0], x[len(x)-1]}, Y: []float64{alone, alone}, Reference: true})
	}
	return charts
}

func (s *Sweep) maskCharts() []report.Chart {
	charts := []report.Chart{{Title: "Masks: precision and recall", XLabel: "Recall", YLabel: "Precision", Unit: true}}
	for _, g := range s.Grids {
		if g.Points[0].Mask == nil {
			continue
		}
		size := report.Chart{Title: g.Name + ": tokens retrieved", XLabel: g.Parameter, YLabel: "Mean", LogY: true}
		for _, point := range g.Points {
			charts[0].Add(g.Name, point.Mask.Recall, point.Mask.Precision)
			size.Add("", point.Value, max(point.Mask.Size, 1))
		}
		if g.Parameter != topK.name {
			charts = append(charts, size)
		}
	}
	if len(charts[0].Series) == 0 {
		return nil
	}
	return charts
}

func (s *Sweep) rocCharts() []report.Chart {
	if len(s.ROCs) == 0 {
		return nil
	}
	chart := report.Chart{Title: "ROC: predicting the model's misses", XLabel: "False positive rate", YLabel: "True positive rate", Unit: true}
	for _, r := range s.ROCs {
		name := fmt.Sprintf("%s, AUC %.2f", r.Signal, r.AUC)
		chart.Series = append(chart.Series, report.Series{Name: name, X: r.FalsePositives, Y: r.TruePositives})
	}
	chart.Series = append(chart.Series, diagonal)
	return []report.Chart{chart}
}

func (r *Results) addTimings(page *report.Page) {
	page.Heading("Stage timings")
	if r.Parallel > 1 {
		page.Text(fmt.Sprintf("%d windows ran at once, so these times include waiting for each other. --parallel 1 times lone requests.", r.Parallel))
	}
	if len(r.Timings) > 1 {
		page.Text("A preset reuses the model's work for those before it. To time the model, run one preset.")
	}
	chart := report.Chart{Title: "Time outside the model", YLabel: "Microseconds a token", Bars: true, Wide: true}
	outsideModel := tokenStages[:len(tokenStages)-1]
	for _, stage := range outsideModel {
		chart.Categories = append(chart.Categories, stage.String())
	}
	for _, t := range r.Timings {
		for i, stage := range chart.Categories {
			chart.Add(t.String(), float64(i), 1000*t.PerToken[stage])
		}
	}
	page.Charts(chart)
	page.Table(r.timingTable())
	if len(r.Projects) > 0 {
		page.Table(r.indexTable())
	}
}
