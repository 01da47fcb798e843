package tune

import (
	"context"
	"slices"

	"completer/internal/completion"
	"completer/internal/eval/cache"
	"completer/internal/kernel"
	"completer/internal/ngram"
	"completer/internal/strategy/learned"
	"completer/internal/strategy/preset"
)

// maxWindowTokens bounds a window's text, which must fit in the model's context after the prompt.
const maxWindowTokens = 360

// record is what the model said of each token of a window, given the true tokens before it.
type record struct {
	// Start is the position in the file of the first token.
	Start int
	Want  []int32
	// Text is how many bytes of the window's text each token holds.
	Text []int
	Top  [][]learned.Choice
}

// recorder runs the model over windows, through the service that will serve it.
type recorder struct {
	Options
	service *completion.Service
	// index is that of the window being run.
	index *ngram.Index
}

func newRecorder(o Options, empty *ngram.Index) (*recorder, error) {
	presets, err := preset.Load(preset.Options{})
	if err != nil {
		return nil, err
	}
	r := &recorder{Options: o}
	r.service, err = completion.New(completion.Config{
		Model: o.Model, Presets: presets, Empty: empty, PromptTokens: o.PromptTokens,
		Index: func(context.Context, string, string) (*ngram.Index, error) { return r.index, nil },
	})
	return r, err
}

// get returns a window's record from the cache, or else from the model.
func (r *recorder) get(ctx context.Context, w *window) (*record, error) {
	first, text := w.tasks[0], r.textOf(w)
	if len(first.Prefix) >= completion.CutPrefixBytes {
		return new(record), nil // the service would count its positions from the cut, and not from the file's start
	}
	key := cache.Key(r.PromptTokens, w.setting, w.project.Digest(), first.Project, first.Path, len(first.Prefix), text)
	return cache.Get(r.Cache, key, func() (*record, error) { return r.run(ctx, w, text) })
}

// textOf returns the window's text from its first cursor on, through as many of its lines of code as fit.
func (r *recorder) textOf(w *window) string {
	for _, last := range slices.Backward(w.tasks) {
		text := last.Prefix[len(w.tasks[0].Prefix):] + last.Target + "\n"
		if len(r.Model.Encode(nil, text)) <= maxWindowTokens {
			return text
		}
	}
	return ""
}

func (r *recorder) run(ctx context.Context, w *window, text string) (*record, error) {
	first, made := w.tasks[0], new(record)
	request := completion.Request{Session: "project", Path: first.Path, Prefix: first.Prefix, Reproducible: true}
	if r.index = w.index; w.setting == plainPrompt {
		request.Preset = "none"
	}
	var best []int32
	err := r.service.Replay(ctx, request, text, func(step completion.Step) error {
		best = kernel.TopK(best, step.Probs, learned.TopTokens)
		top := make([]learned.Choice, len(best))
		for i, token := range best {
			top[i] = learned.Choice{Token: token, Prob: step.Probs[token]}
		}
		made.Start = len(step.Cursor.Prefix)
		made.Want, made.Text, made.Top = append(made.Want, step.Want), append(made.Text, len(step.Text)), append(made.Top, top)
		return nil
	})
	return made, err
}
