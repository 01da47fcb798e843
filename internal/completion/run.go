package completion

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"completer/internal/completion/scheduler"
	"completer/internal/metrics"
	"completer/internal/prompt"
	"completer/internal/source"
	"completer/internal/strategy"
)

// healingTokens is room in the context for the tokens that write the typed text again.
const healingTokens = 16

// run is one request on its way through the model.
type run struct {
	job
	service *Service
	typist  *typist
	buffer  buffer
	healing healing
	ending  *ending
	cursor  strategy.Cursor

	budget int
	prompt []int32
	// window is nil for a reproducible request. typed counts the tokens since it was built.
	window *window
	typed  int

	lease  *scheduler.Lease
	hook   strategy.Hook
	drafts drafts
	// layout is the factor by which the typed indentation lowers the confidence.
	layout float64
	probs  *[]float32
	// tokens is the prompt followed by one hypothesis.
	tokens []int32
	stats  Stats
}

// prepare finds a job's index, and builds its prompt.
func (s *Service) prepare(ctx context.Context, j job) (*run, error) {
	index := s.config.Empty
	if j.Session != "" {
		var err error
		if index, err = s.config.Index(ctx, j.Tenant, j.Session); err != nil {
			return nil, err
		}
	}
	start := time.Now()
	r := &run{job: j, service: s, buffer: newBuffer(j.Prefix, j.Suffix), layout: 1}
	r.ending = newEnding(r.buffer, j.Stop, j.Block)
	// The typist keeps the path, which may be a slice of a large body.
	path := strings.Clone(source.CleanPath(j.Path))
	r.typist = s.typists.get(typistKey{tenant: j.Tenant, client: j.ClientID, session: j.Session, path: path, style: j.preset.Prompt})
	tokenizer := s.config.Model.Tokenizer
	var tokens []int32
	if j.NoHealing {
		tokens = r.typist.encode(tokenizer, r.buffer.prefix)
		r.healing = healing{lexicon: s.lexicon, prefix: tokens}
	} else {
		depth := depthAt(r.buffer)
		tokens = r.typist.encode(tokenizer, depth.text(r.buffer.prefix))
		r.healing = s.lexicon.heal(tokens, depth)
	}
	r.cursor = strategy.Cursor{Index: index, Path: locate(index, path, r.healing.prefix), Prefix: r.healing.prefix}
	r.cursor.Suffix = tokenizer.Encode(nil, r.buffer.suffix)
	r.budget = min(s.config.PromptTokens, s.info.Context-min(j.MaxTokens+healingTokens, s.info.Context/2))
	r.prompt = s.framed(r.frame(len(tokens)), r.cursor.Prefix)
	r.stats.PromptTokens = len(r.prompt)
	r.observe(metrics.Tokenize, time.Since(start))
	return r, nil
}

// frame returns the frame for a prefix of the given number of tokens before healing.
func (r *run) frame(tokens int) prompt.Frame {
	if !r.Reproducible {
		return r.keepWindow()
	}
	frame := r.service.prompts.Build(r.preset.Prompt, r.cursor, r.budget)
	if r.PromptStart > 0 {
		// Counting back from the cursor also serves a prefix that was cut to size.
		shown := r.service.config.Model.Encode(nil, r.healing.depth.text(newBuffer(r.Prefix[r.PromptStart:], "").prefix))
		frame.Start = max(frame.Start, min(len(r.cursor.Prefix), tokens-len(shown)))
	}
	return frame
}

// framed returns a prompt. An empty one becomes the end of a document, since a model needs a token to follow.
func (s *Service) framed(frame prompt.Frame, prefix []int32) []int32 {
	if tokens := slices.Concat(frame.Head, prefix[frame.Start:]); len(tokens) > 0 {
		return tokens
	}
	return []int32{s.lexicon.End}
}

// complete decodes the suggestions. When the time budget ends, it answers with what it has.
func (r *run) complete(ctx context.Context, emit func(text string) error) (Response, error) {
	out := stream{emit: emit, buffer: r.buffer}
	found := []hypothesis{{score: 1, odds: 1, floor: r.MinConfidence}}
	defer r.close()
	err := r.open(ctx, r.draft)
	switch {
	case err != nil:
	case r.Candidates > 1:
		found, err = r.search(ctx, found[0])
	case r.backtracks():
		found[0], err = r.backtrack(ctx, found[0])
	default:
		found[0], err = r.decode(ctx, found[0], &out, nil)
	}
	if err != nil && !errors.Is(err, errTimeBudget) {
		return Response{}, err
	}
	response := r.respond(found)
	return response, out.send(r.text(&found[0])[:found[0].keep])
}

// open takes slots and prefills the prompt, with a first draft in the same pass.
func (r *run) open(ctx context.Context, draft func(generated []int32) []int32) (err error) {
	s := r.service
	indent := r.healing.indentTokens()
	if indent >= len(r.prompt) || !slices.Equal(r.prompt[len(r.prompt)-indent:], r.cursor.Prefix[len(r.cursor.Prefix)-indent:]) {
		indent = 0
	}
	// The tokens of the indentation run as a draft, which yields the model's opinion of them.
	before := r.prompt[:len(r.prompt)-indent]
	start := time.Now()
	if r.lease, err = s.scheduler.Acquire(ctx, r.owner(), before, r.Candidates); err != nil {
		return err
	}
	r.observe(metrics.Queue, time.Since(start))
	r.probs, r.tokens = s.probs.Get().(*[]float32), slices.Clone(r.prompt)
	if r.preset.Strategy != nil {
		r.hook = r.preset.Strategy.Start(r.cursor)
	}

	start = time.Now()
	defer func() { r.observe(metrics.Prefill, time.Since(start)) }()
	odds := 1.0
	for n := len(before); n <= len(r.prompt); n++ {
		if r.lease.Known(r.prompt[:n]) == nil {
			if err := r.lease.Run(slices.Concat(r.prompt[n:], draft(nil)), r.prompt[:n]); err != nil {
				return err
			}
		}
		if n < len(r.prompt) {
			odds *= r.healing.indentProbability(*r.probs, r.lease.Known(r.prompt[:n]), r.prompt[n])
		}
	}
	r.layout = min(1, max(odds, 1e-9)/likelyLayout)
	r.stats.CachedTokens = len(before) - r.lease.Prefilled
	return nil
}

func (r *run) owner() scheduler.Owner {
	if r.window == nil {
		return r.typist.key.owner(-1)
	}
	return r.typist.key.owner(r.window.number)
}

func (r *run) close() {
	if r.lease != nil {
		r.stats.Passes = r.lease.Passes
		r.lease.Release()
		r.service.probs.Put(r.probs)
	}
}

// sequence returns the prompt followed by generated. It is valid until the next call.
func (r *run) sequence(generated []int32) []int32 {
	r.tokens = append(r.tokens[:len(r.prompt)], generated...)
	return r.tokens
}

// logits returns the model's opinion of what follows generated. If that takes a pass, a draft goes with it.
func (r *run) logits(generated []int32, draft func(generated []int32) []int32) ([]float32, error) {
	if row := r.lease.Known(r.sequence(generated)); row != nil {
		return row, nil
	}
	guess := draft(generated)
	start := time.Now()
	if err := r.lease.Run(guess, r.sequence(generated)); err != nil {
		return nil, err
	}
	r.observe(metrics.Decode, time.Since(start))
	return r.lease.Known(r.tokens), nil
}

func (r *run) observe(stage metrics.Stage, took time.Duration) {
	r.stats.Timings[stage] += took
	r.service.config.Stages.Observe(stage, took)
}
