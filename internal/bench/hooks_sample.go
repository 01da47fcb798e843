package bench

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"completer/internal/completion"
	"completer/internal/metrics"
	"completer/internal/ngram"
	"completer/internal/strategy"
)

// The sample is a run of lines in each of some files.
const (
	hookFiles = 12
	hookLines = 4
)

// hookSample holds the model's distributions along some lines, so that every strategy can be timed on them.
type hookSample struct {
	// runs holds each file's lines, and each line's steps.
	runs  [][][]completion.Step
	probs []float32
}

// recordSample completes lines with tic, and then records the model's way along their true text.
func recordSample(ctx context.Context, c HooksConfig, index *ngram.Index, result *HooksResult) (*hookSample, error) {
	service, err := completion.New(completion.Config{
		Model: c.Model, Presets: c.Presets, Empty: index.Empty(),
		Index:        func(context.Context, string, string) (*ngram.Index, error) { return index, nil },
		PromptTokens: completion.DefaultPromptTokens, MaxQueue: completion.DefaultMaxQueue,
	})
	if err != nil {
		return nil, err
	}
	defer service.Close()
	sample, files, random := new(hookSample), slices.Collect(index.Files()), rand.New(rand.NewPCG(1, 1))
	for _, i := range random.Perm(len(files)) {
		lines := drawHookLines(random, c.Model.Vocabulary().Decode(files[i].Tokens))
		if lines == nil {
			continue
		}
		if err := sample.record(ctx, service, files[i].Path, lines, result); err != nil {
			return nil, err
		}
		if len(sample.runs) == hookFiles {
			break
		}
	}
	if result.Tokens == 0 {
		return nil, errors.New("the smallest project has no file with several lines of code; name another folder")
	}
	return sample, nil
}

// hookLine is a line, split after its indentation. The prefix starts with the file.
type hookLine struct {
	prefix, target string
}

// drawHookLines returns lines of ordinary length that follow a random place in text, or nil if it has too few.
func drawHookLines(random *rand.Rand, text string) []hookLine {
	var lines []hookLine
	end := 0
	for line := range strings.Lines(text) {
		end += len(line)
		if target := strings.TrimLeft(line, " \t"); len(target) > 10 && len(target) < 120 {
			lines = append(lines, hookLine{text[:end-len(target)], target})
		}
	}
	if len(lines) < hookLines {
		return nil
	}
	return lines[random.IntN(len(lines)-hookLines+1):][:hookLines]
}

func (s *hookSample) record(ctx context.Context, service *completion.Service, path string, lines []hookLine, result *HooksResult) error {
	run := make([][]completion.Step, len(lines))
	for i, line := range lines {
		request := completion.Request{Session: "bench", ClientID: "bench", Path: path, Prefix: line.prefix, Preset: "tic"}
		response, err := service.Complete(ctx, request, nil)
		if err != nil {
			return err
		}
		err = service.Replay(ctx, request, line.target, func(step completion.Step) error {
			step.Cursor.Prefix, step.Generated = slices.Clone(step.Cursor.Prefix), slices.Clone(step.Generated)
			step.Probs = slices.Clone(step.Probs)
			run[i] = append(run[i], step)
			return nil
		})
		if err != nil {
			return err
		}
		if i > 0 {
			result.Lines, result.Tokens = result.Lines+1, result.Tokens+len(run[i])
			took := response.Stats.Timings
			result.Completions, result.Softmax = result.Completions+took[metrics.Request], result.Softmax+took[metrics.Softmax]
			result.Tic += took[metrics.NgramAdjust] + took[metrics.NgramQuery] + took[metrics.Mix]
		}
	}
	s.runs = append(s.runs, run)
	return nil
}

// typing returns the median of three passes, since one lasts only milliseconds.
func (s *hookSample) typing(steering strategy.Strategy, index *ngram.Index) time.Duration {
	passes := []time.Duration{s.time(steering, index, 1), s.time(steering, index, 1), s.time(steering, index, 1)}
	slices.Sort(passes)
	return passes[1]
}

// time returns a strategy's mean time for a token. The first lines of each file, up to skip, are run but not timed.
func (s *hookSample) time(steering strategy.Strategy, index *ngram.Index, skip int) time.Duration {
	var total, tokens time.Duration
	for _, run := range s.runs {
		for i, steps := range run {
			if took := s.timeLine(steering, index, steps); i >= skip {
				total, tokens = total+took, tokens+time.Duration(len(steps))
			}
		}
	}
	return total / tokens
}

func (s *hookSample) timeLine(steering strategy.Strategy, index *ngram.Index, steps []completion.Step) (took time.Duration) {
	var hook strategy.Hook
	for _, step := range steps {
		s.probs, step.Cursor.Index = append(s.probs[:0], step.Probs...), index
		start := time.Now()
		if hook == nil {
			hook = steering.Start(step.Cursor)
		}
		hook.Steer(step.Generated, s.probs)
		took += time.Since(start)
	}
	return took
}
