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
	"io"
	"math"
	"slices"

	"completer/internal/eval/cache"
	"completer/internal/eval/task"
	"completer/internal/model"
	"completer/internal/ngram"
	"completer/internal/report"
	"completer/internal/similar"
	"completer/internal/strategy/learned"
	"completer/internal/strategy/learned/network"
)

// minLines is the fewest lines to fit on, and to give a verdict on.
const minLines = 20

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
	// Cache keeps the model's outputs. It may be nil.
	Cache *cache.Cache
	// Progress receives progress bars.
	Progress io.Writer
}

// Run returns a new mixer. If that gets fewer held-out lines right than the one it started from or the model alone,
// or has a higher loss, it returns only the report, and ErrWorse.
func Run(ctx context.Context, o Options) (*learned.Mixer, Report, error) {
	fitted, heldOut, err := gather(ctx, o)
	if err != nil {
		return nil, Report{}, err
	}
	neutral := network.Random(task.Random("weights"))
	start, rate := neutral, scratchRate
	if o.Start != nil {
		start, rate = o.Start.Weights, refitRate
	}
	weights, err := fit(ctx, start, fitted, o.Epochs, rate, o.Progress)
	if err != nil {
		return nil, Report{}, err
	}
	shorten(weights)
	r := Report{FittedLines: countCode(fitted), HeldOutLines: countCode(heldOut)}
	r.Model, _ = score(neutral, heldOut)
	r.Before, _ = score(start, heldOut)
	var decisions []decision
	if r.After, decisions = score(weights, heldOut); !r.improves() {
		return nil, r, ErrWorse
	}
	return &learned.Mixer{Format: learned.Format, Model: o.Model.Name, Calibration: calibrate(decisions), Weights: weights}, r, nil
}

// shorten rounds away digits that only make the file longer.
func shorten(weights network.Weights) {
	for i, weight := range weights {
		weights[i] = float32(math.Round(float64(weight)*1e4) / 1e4)
	}
}

// gather returns the lines to fit on and to check on.
func gather(ctx context.Context, o Options) (fitted, heldOut []line, err error) {
	windows, err := allWindows(ctx, o)
	if err != nil {
		return nil, nil, err
	}
	pieces := o.Model.Vocabulary().Pieces
	empty, lexicon := ngram.New(pieces), similar.NewLexicon(pieces)
	recorder, err := newRecorder(o, empty)
	if err != nil {
		return nil, nil, err
	}
	defer recorder.service.Close()
	indexes := map[*task.Project]*ngram.Index{}
	advance := report.Progress(o.Progress, "Running the model", len(windows))
	for _, w := range windows {
		if indexes[w.project] == nil {
			indexes[w.project] = empty.Update(w.project.Encode(o.Model), nil)
		}
		w.prepare(indexes[w.project], slices.Contains(o.Projects, w.project))
		record, err := recorder.get(ctx, w)
		if err = errors.Join(err, ctx.Err()); err != nil {
			return nil, nil, fmt.Errorf("%s: %w", w.file.Path, err)
		}
		if lines := linesOf(lexicon, w, record); w.heldOut {
			heldOut = append(heldOut, lines...)
		} else {
			fitted = append(fitted, lines...)
		}
		advance(1)
	}
	return fitted, heldOut, checkEnough(countCode(fitted), countCode(heldOut))
}

// allWindows draws the windows of both sides, and refuses too few before the model has run.
func allWindows(ctx context.Context, o Options) ([]*window, error) {
	windows, err := drawWindows(ctx, o.Projects, o.Model, o.Lines)
	if err != nil {
		return nil, err
	}
	var heldOut []*window
	if len(o.HeldOut) == 0 {
		err = holdOut(windows)
	} else {
		heldOut, err = drawWindows(ctx, o.HeldOut, o.Model, max(1, o.Lines/4))
	}
	if err != nil {
		return nil, err
	}
	for _, w := range heldOut {
		w.heldOut = true
	}
	windows = append(heldOut, windows...)
	lines := map[bool]int{}
	for _, w := range windows {
		lines[w.heldOut] += len(w.tasks)
	}
	return windows, checkEnough(lines[false], lines[true])
}

func checkEnough(fitted, heldOut int) error {
	if min(fitted, heldOut) < minLines {
		return fmt.Errorf("%d lines of code to fit on and %d to check on are too few: each must be %d; name more code, or raise --lines",
			fitted, heldOut, minLines)
	}
	return nil
}
