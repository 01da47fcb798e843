// Package tune fits the mixer of the learned strategy to a model and to projects.
//
// It runs the model, teacher-forced, over windows of real lines, and keeps its best tokens at each step. From those
// and the index it makes the very inputs that the hook would, fits the network on most of the files, and checks it on
// the others. The result depends on the model, the projects and the options alone.
//
// The model's run is most of the time, about a second for each window of a dozen lines of code, and a cache spares it
// the next time. A line takes about 35 KB of memory.
package tune

import (
	"context"
	"errors"
	"fmt"
	"math"

	"completer/internal/eval/task"
	"completer/internal/model"
	"completer/internal/ngram"
	"completer/internal/similar"
	"completer/internal/strategy/learned"
	"completer/internal/strategy/learned/network"
)

// minHeldOut is the fewest lines that a verdict is given on.
const minHeldOut = 20

// ErrWorse says that the fitted mixer is not to be used.
var ErrWorse = errors.New("the new mixer is worse")

// Options says what to fit on.
type Options struct {
	Model        *model.Model
	PromptTokens int
	// Projects are fitted on. HeldOut are checked on, and if there are none, a fifth of the others' files are.
	Projects, HeldOut []*task.Project
	// Lines is about how many lines of code are drawn from Projects. HeldOut gives a quarter as many.
	Lines, Epochs int
	// Start is the mixer to improve on. Nil starts from the model alone.
	Start *learned.Mixer
	// Cache is a folder that keeps the model's outputs, or empty.
	Cache string
	// Progress is told how far each stage is.
	Progress func(stage string, done, all int)
}

// Report compares mixers on the held-out lines. All have the same prompts.
type Report struct {
	FittedLines  int `json:"fitted_lines"`
	HeldOutLines int `json:"held_out_lines"`
	// Model has no mixer, Before the one that fitting started from, and After the new one.
	Model  Score `json:"model"`
	Before Score `json:"before"`
	After  Score `json:"after"`
}

// Run returns a new mixer. If that gets fewer held-out lines right than the one it started from or the model alone,
// or has a higher loss, it returns only the report, and ErrWorse.
func Run(ctx context.Context, o Options) (*learned.Mixer, Report, error) {
	fitted, heldOut, err := gather(ctx, o)
	if err != nil {
		return nil, Report{}, err
	}
	neutral := network.Random(randomOf("weights"))
	start, rate := neutral, scratchRate
	if o.Start != nil {
		start, rate = o.Start.Weights, refitRate
	}
	weights, err := fit(ctx, start, fitted, o.Epochs, rate, func(done, all int) { o.Progress("fitting", done, all) })
	if err != nil {
		return nil, Report{}, err
	}
	shorten(weights)
	report := Report{FittedLines: countCode(fitted), HeldOutLines: countCode(heldOut)}
	report.Model, _ = score(neutral, heldOut)
	report.Before, _ = score(start, heldOut)
	var decisions []decision
	if report.After, decisions = score(weights, heldOut); !report.improves() {
		return nil, report, ErrWorse
	}
	return &learned.Mixer{Format: learned.Format, Model: o.Model.Name, Calibration: calibrate(decisions), Weights: weights}, report, nil
}

func (r Report) improves() bool {
	return r.After.Right >= max(r.Before.Right, r.Model.Right) && r.After.Loss < min(r.Before.Loss, r.Model.Loss)
}

// shorten rounds away digits that only make the file longer.
func shorten(weights network.Weights) {
	for i, weight := range weights {
		weights[i] = float32(math.Round(float64(weight)*1e4) / 1e4)
	}
}

// gather returns the lines to fit on and to check on.
func gather(ctx context.Context, o Options) (fitted, heldOut []line, err error) {
	pieces := o.Model.Vocabulary().Pieces
	empty, lexicon := ngram.New(pieces), similar.NewLexicon(pieces)
	windows, err := allWindows(o, empty)
	if err != nil {
		return nil, nil, err
	}
	recorder, err := newRecorder(o, empty)
	if err != nil {
		return nil, nil, err
	}
	defer recorder.service.Close()
	for i, w := range windows {
		record, err := recorder.get(ctx, w)
		if err = errors.Join(err, ctx.Err()); err != nil {
			return nil, nil, fmt.Errorf("%s: %w", w.file.Path, err)
		}
		if lines := linesOf(lexicon, w, record); w.heldOut {
			heldOut = append(heldOut, lines...)
		} else {
			fitted = append(fitted, lines...)
		}
		o.Progress("reading", i+1, len(windows))
	}
	if n := min(countCode(heldOut), countCode(fitted)); n < minHeldOut {
		return nil, nil, fmt.Errorf("%d lines of code to fit on and %d to check on are too few: each must be %d; name more code, or raise --lines",
			countCode(fitted), countCode(heldOut), minHeldOut)
	}
	return fitted, heldOut, nil
}

func allWindows(o Options, empty *ngram.Index) ([]*window, error) {
	windows, err := drawWindows(o.Projects, o.Model.Tokenizer, empty, o.Lines, false)
	if err != nil {
		return nil, err
	}
	if len(o.HeldOut) == 0 {
		return windows, holdOut(windows)
	}
	heldOut, err := drawWindows(o.HeldOut, o.Model.Tokenizer, empty, max(1, o.Lines/4), true)
	return append(heldOut, windows...), err
}
