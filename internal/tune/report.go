package tune

import (
	"fmt"
	"io"

	"completer/internal/report"
)

// Report compares mixers on the held-out lines. All have the same prompts.
type Report struct {
	FittedLines  int `json:"fitted_lines"`
	HeldOutLines int `json:"held_out_lines"`
	// Model has no mixer, Before the one that fitting started from, and After the new one.
	Model  Score `json:"model"`
	Before Score `json:"before"`
	After  Score `json:"after"`
}

func (r Report) improves() bool {
	return r.After.Right >= max(r.Before.Right, r.Model.Right) && r.After.Loss < min(r.Before.Loss, r.Model.Loss)
}

// WriteText writes the report as a table for a terminal.
func (r Report) WriteText(w io.Writer) error {
	table := report.Table{
		Caption: fmt.Sprintf("Fitted on %d lines, and checked on %d lines of other files", r.FittedLines, r.HeldOutLines),
		Header:  []string{"Mixer", "Lines right", "%", "Loss per line"},
	}
	add := func(name string, s Score) {
		table.Add(name, fmt.Sprint(s.Right), fmt.Sprintf("%.1f", 100*float64(s.Right)/float64(r.HeldOutLines)), fmt.Sprintf("%.2f", s.Loss))
	}
	add("none", r.Model)
	add("before", r.Before)
	add("new", r.After)
	return table.WriteText(w)
}
