package completion_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"completer/internal/completion"
	"completer/internal/fault"
	"completer/internal/model"
	"completer/internal/model/modeltest"
	"completer/internal/strategy"
)

func TestBadFieldsAreNamed(t *testing.T) {
	service, _ := start(t, scripted(modeltest.Tokenizer(t, "llama")), completion.Config{})
	for field, request := range map[string]completion.Request{
		"max_tokens":     {MaxTokens: -1},
		"candidates":     {Candidates: 2, Temperature: 1},
		"min_confidence": {MinConfidence: math.NaN()},
		"temperature":    {Temperature: math.Inf(1)},
		"top_p":          {TopP: 1.5},
		"path":           {Path: strings.Repeat("a", 5000)},
		"stop":           {Stop: []string{strings.Repeat("a", 300)}},
		"time_budget":    {TimeBudget: -1},
		"preset":         {Preset: "unheard-of"},
		"strategy":       {Preset: "none", Strategy: &strategy.Spec{}},
	} {
		_, err := service.Complete(t.Context(), request, nil)
		if invalid, ok := errors.AsType[*fault.InvalidError](err); !ok || invalid.Field != field {
			t.Errorf("a bad %s: %v", field, err)
		}
	}
	if _, err := service.Complete(t.Context(), completion.Request{Session: "other"}, nil); !errors.Is(err, fault.ErrNoSession) {
		t.Errorf("an unknown session: %v", err)
	}
}

func TestCandidatesComeBestFirst(t *testing.T) {
	documents := []string{"x = self.a\n", "x = other(1)\n", "x = self.b\n"}
	service, _ := start(t, scripted(modeltest.Tokenizer(t, "llama"), documents...), completion.Config{})
	got := complete(t, service, completion.Request{Prefix: "x = ", Preset: "none", Candidates: 3})
	texts := []string{got.Text}
	for _, other := range got.Alternatives {
		texts = append(texts, other.Text)
	}
	if want := []string{"self.a", "other(1)", "self.b"}; !slices.Equal(texts, want) {
		t.Errorf("got %q, want %q", texts, want)
	}
}

func TestAStartOfTheBestIsNoAlternative(t *testing.T) {
	service, _ := start(t, scripted(modeltest.Tokenizer(t, "llama"), "x = self.a\n", "x = self.b\n"), completion.Config{})
	got := complete(t, service, completion.Request{Prefix: "x = ", Preset: "none", Candidates: 2, MinConfidence: 0.5})
	if got.Text != "self.a" || len(got.Alternatives) > 0 {
		t.Errorf("got %q and %+v", got.Text, got.Alternatives)
	}
}

func TestSamplingFollowsSeedAndTopP(t *testing.T) {
	service, _ := start(t, scripted(modeltest.Tokenizer(t, "llama"), "x=a\n", "x=b\n", "x=c\n"), completion.Config{})
	counts := map[string]int{}
	for seed := range uint64(200) {
		request := completion.Request{Prefix: "x=", Preset: "none", Temperature: 1, TopP: 0.8, Seed: seed}
		text := complete(t, service, request).Text
		if again := complete(t, service, request).Text; again != text {
			t.Fatalf("seed %d gave %q and then %q", seed, text, again)
		}
		counts[text]++
	}
	// The probabilities are 0.67, 0.24 and 0.09, and the nucleus holds the first two.
	if len(counts) != 2 || counts["a"] < 125 || counts["b"] < 35 {
		t.Errorf("sampled %v", counts)
	}
}

func TestExplanationCitesTheProject(t *testing.T) {
	service, project := start(t, scripted(modeltest.Tokenizer(t, "llama"), "total = stock.count(λ)\n"), completion.Config{})
	project.put("pkg/a.py", "import stock\n\ntotal = stock.count(λ)\n")
	request := completion.Request{Session: "project", Path: "b.py", Prefix: "total = stock.", Preset: "tic", Explain: true}
	got := complete(t, service, request)
	text := ""
	for _, e := range got.Tokens {
		if text += e.Text; e.Path != "pkg/a.py" || e.Line != 3 || e.Source != "total = stock.count(λ)" || e.Index != 1 || e.Model < 0.9 {
			t.Errorf("explanation: %+v", e)
		}
	}
	if text != "count(λ)" || got.Text != text {
		t.Errorf("suggested %q, and explained %q", got.Text, text)
	}

	request.Path = "lib/pkg/a.py"
	if e := complete(t, service, request).Tokens[0]; e.Line != 3 {
		t.Errorf("a new file was taken for the stored one with the same name: %+v", e)
	}
	for _, path := range []string{"pkg/a.py", `pkg\a.py`, "./pkg/a.py", "/home/u/p/pkg/a.py", `C:\p\pkg\a.py`} {
		request.Path = path
		for _, e := range complete(t, service, request).Tokens {
			if e.Line == 3 {
				t.Errorf("%s: the stored copy of the current file was cited: %+v", path, e)
			}
		}
	}
}

func TestReplayWalksTheTrueTokens(t *testing.T) {
	const prefix, target = "def f():\n    ret", "urn a\n    pass"
	for _, family := range families {
		service, _ := start(t, scripted(modeltest.Tokenizer(t, family), prefix+target), completion.Config{})
		text := ""
		err := service.Replay(t.Context(), completion.Request{Prefix: prefix, Preset: "none"}, target, func(step completion.Step) error {
			if text += step.Text; step.Probs[step.Want] < 0.9 {
				t.Errorf("%s: the token up to %q has probability %.2f", family, text, step.Probs[step.Want])
			}
			return nil
		})
		if err != nil || text != target {
			t.Errorf("%s: visited %q, %v", family, text, err)
		}
	}
}

// slowEngine takes a second a pass, on the fake clock of a synctest bubble.
type slowEngine struct{ model.Engine }

func (e slowEngine) Forward(ctx context.Context, spans []model.Span) error {
	select {
	case <-time.After(time.Second):
		return e.Engine.Forward(ctx, spans)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func slow(t *testing.T, config completion.Config, test func(t *testing.T, service *completion.Service)) {
	t.Helper()
	m := scripted(modeltest.Tokenizer(t, "llama"), "x = a + b + c + d + e + f\n")
	m.Engine = slowEngine{m.Engine}
	synctest.Test(t, func(t *testing.T) {
		service, _ := start(t, m, config)
		test(t, service)
	})
}

func TestTimeBudgetAnswersWithTheTextSoFar(t *testing.T) {
	slow(t, completion.Config{}, func(t *testing.T, service *completion.Service) {
		got := complete(t, service, completion.Request{Prefix: "x =", Preset: "none", NoDrafts: true, TimeBudget: 4500 * time.Millisecond})
		if most := " a + b + c"; got.Finish != completion.FinishTime || got.Text == "" || !strings.HasPrefix(most, got.Text) {
			t.Errorf("got %q, finish %d", got.Text, got.Finish)
		}
	})
}

func TestANewerRequestSupersedesAndAFullQueueRefuses(t *testing.T) {
	slow(t, completion.Config{MaxQueue: 2}, func(t *testing.T, service *completion.Service) {
		requests := []completion.Request{
			{ClientID: "ann", Prefix: "x"},
			{ClientID: "ann", Prefix: "x", Tenant: "other"},
			{ClientID: "bob", Prefix: "x"},
			{ClientID: "ann", Prefix: "x ="},
		}
		errs := make([]error, len(requests))
		var calls sync.WaitGroup
		for i, request := range requests {
			calls.Go(func() { _, errs[i] = service.Complete(t.Context(), request, nil) })
			synctest.Wait()
		}
		calls.Wait()
		_, refused := errors.AsType[*fault.LimitError](errs[2])
		if !errors.Is(errs[0], fault.ErrSuperseded) || errs[1] != nil || !refused || errs[3] != nil {
			t.Errorf("errors: %q", fmt.Sprint(errs))
		}
	})
}

func TestHugeInputIsTrimmed(t *testing.T) {
	service, _ := start(t, modeltest.Tiny(t, "llama"), completion.Config{PromptTokens: 128})
	for name, text := range map[string]string{
		"5 MB":        strings.Repeat("value = compute(é, 1)\n", 5<<20/23),
		"one line":    strings.Repeat("a", 1<<20),
		"blank lines": strings.Repeat("\n", 100_000),
		"spaces":      strings.Repeat(" ", 1<<20),
		"brackets":    strings.Repeat("(", 1<<20),
		"not UTF-8":   strings.Repeat("\xff\x00", 1<<18),
	} {
		got := complete(t, service, completion.Request{Prefix: text, Suffix: text, MaxTokens: 4})
		if n := got.Stats.PromptTokens; n < 96 || n > 128 {
			t.Errorf("%s: a prompt of %d tokens", name, n)
		}
	}
}

// cramped is an engine with one slot and a short context. It refuses to run past that.
type cramped struct{ model.Engine }

func (e cramped) Info() model.Info {
	info := e.Engine.Info()
	info.Sequences, info.Context = 1, 96
	return info
}

func (e cramped) Forward(ctx context.Context, spans []model.Span) error {
	if span := spans[0]; len(spans) > 1 || span.Pos+len(span.Tokens) > e.Info().Context {
		return fmt.Errorf("%d spans, the first up to %d", len(spans), span.Pos+len(span.Tokens))
	}
	return e.Engine.Forward(ctx, spans)
}

func TestOneSlotAndAShortContextServeEverybody(t *testing.T) {
	m := modeltest.Tiny(t, "gpt2")
	service, _ := start(t, &model.Model{Engine: cramped{m.Engine}, Tokenizer: m.Tokenizer}, completion.Config{IdleWork: true})
	text := code(t, "ending.go")
	var calls sync.WaitGroup
	for i, request := range []completion.Request{{}, {MaxTokens: 4096}, {Block: true}, {Candidates: 3}, {Temperature: 2}} {
		request.Prefix, request.Preset = text[:2000+10*i], "none"
		calls.Go(func() { complete(t, service, request) })
	}
	calls.Wait()
}

func TestTheDefaultPresetGoesBackForALikelierLine(t *testing.T) {
	// "a" is the likeliest start, but the model is lost after it. It is sure of the whole line that starts with "b".
	service, _ := start(t, scripted(modeltest.Tokenizer(t, "llama"), "x = 1\na…", "x = 1\nb(x)\n"), completion.Config{})
	request := completion.Request{Prefix: "x = 1\n", MaxTokens: 8}
	got := complete(t, service, request)
	if got.Text != "b(x)" {
		t.Errorf("got %q", got.Text)
	}
	request.MinConfidence = (1 + got.Confidence) / 2
	if got := complete(t, service, request); got.Text != "" || got.Finish != completion.FinishConfidence {
		t.Errorf("above its confidence, got %q", got.Text)
	}
	if got := complete(t, service, completion.Request{Prefix: "x = 1\n", MaxTokens: 8, Preset: "none"}); !strings.HasPrefix(got.Text, "a") {
		t.Errorf("the model alone is not greedy: %q", got.Text)
	}
}

func TestALineThatWouldBeCutIsNotFinished(t *testing.T) {
	service, _ := start(t, scripted(modeltest.Tokenizer(t, "llama"), "x = 1\nf(x) + …"), completion.Config{})
	request := completion.Request{Prefix: "x = 1\n", Tenant: "whole", NoDrafts: true}
	whole := complete(t, service, request)
	request.Tenant, request.MinConfidence = "cut", 0.3
	cut := complete(t, service, request)
	if cut.Text != "f(x)" || !strings.HasPrefix(whole.Text, "f(x) +") || cut.Stats.Passes >= whole.Stats.Passes {
		t.Errorf("got %q in %d passes, and without a threshold %q in %d", cut.Text, cut.Stats.Passes, whole.Text, whole.Stats.Passes)
	}
}
