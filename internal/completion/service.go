// Package completion takes one request from its text to its suggestion: prompt, healing, decoding and clean-up.
// Every transport, the command line and the evaluation come through here.
//
// Given the prompt, caches, drafts and batching change a request's time and never its text. The prompt itself may
// depend on the typist's last requests, unless the request is Reproducible. The work on a request does not grow with
// the length of its prefix or suffix, of which only the nearest part is read. A Service is safe for concurrent use.
package completion

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"completer/internal/completion/scheduler"
	"completer/internal/metrics"
	"completer/internal/model"
	"completer/internal/ngram"
	"completer/internal/prompt"
	"completer/internal/strategy/preset"
)

// The defaults of Config.
const (
	DefaultPromptTokens = 1024
	DefaultMaxQueue     = 32
)

const (
	minPromptTokens = 32
	// defaultCacheBytes holds about fifteen sequences of CodeGen-350M.
	defaultCacheBytes = 1 << 30
)

// Config describes a Service.
type Config struct {
	Model   *model.Model
	Presets *preset.Set
	// Empty is the index of a request without a session, and Index finds a session's.
	Empty *ngram.Index
	Index func(ctx context.Context, tenant, session string) (*ngram.Index, error)
	// Stages may be nil.
	Stages *metrics.Stages
	// PromptTokens is the prompt's budget. It shrinks if the model's context would leave no room to answer.
	PromptTokens int
	// MaxQueue is the most requests that run or wait at once. More are refused.
	MaxQueue int
	// IdleWork prepares a typist's next prompt while no request is running.
	IdleWork bool
}

// Service completes code with one model.
type Service struct {
	config    Config
	info      model.Info
	lexicon   *lexicon
	prompts   *prompt.Builder
	scheduler *scheduler.Scheduler
	admission *admission
	typists   typists
	// probs pools vocabulary-sized buffers.
	probs sync.Pool
}

// Limits returns what an engine needs for prompts of the given budget.
func Limits(promptTokens int) model.Limits {
	return model.Limits{Context: cmp.Or(promptTokens, DefaultPromptTokens) + maxTokens + healingTokens, CacheBytes: defaultCacheBytes}
}

// New returns a service whose model has run once. Nothing else may use the model's engine until Close returns.
func New(config Config) (*Service, error) {
	config.PromptTokens = cmp.Or(config.PromptTokens, DefaultPromptTokens)
	config.MaxQueue = cmp.Or(config.MaxQueue, DefaultMaxQueue)
	info, vocabulary := config.Model.Info(), config.Model.Vocabulary()
	switch {
	case min(config.PromptTokens, info.Context/2) < minPromptTokens:
		return nil, fmt.Errorf("a prompt needs at least %d tokens, but --prompt-tokens is %d and the model's context is %d",
			minPromptTokens, config.PromptTokens, info.Context)
	case config.MaxQueue < 0:
		return nil, fmt.Errorf("--max-queue is %d; it must be positive", config.MaxQueue)
	case len(vocabulary.Pieces) > info.Outputs:
		return nil, fmt.Errorf("the tokenizer has %d tokens, but the model has only %d outputs", len(vocabulary.Pieces), info.Outputs)
	}
	s := &Service{
		config: config, info: info,
		lexicon:   newLexicon(vocabulary),
		prompts:   prompt.NewBuilder(config.Model.Tokenizer),
		scheduler: scheduler.New(config.Model.Engine),
		admission: newAdmission(config.MaxQueue),
	}
	s.probs.New = func() any { return new(make([]float32, len(vocabulary.Pieces))) }
	if err := s.prefill(context.Background(), scheduler.Owner{}, []int32{vocabulary.End}); err != nil {
		s.Close()
		return nil, fmt.Errorf("warming the model: %w", err)
	}
	return s, nil
}

// Close fails the requests in progress, and returns when the model is no longer in use. It does not close the model.
func (s *Service) Close() {
	s.admission.close()
	s.scheduler.Close()
}

// Load returns how many requests wait for a slot, and how many have one.
func (s *Service) Load() (queued, running int) { return s.scheduler.Load() }

// errTimeBudget ends a request that still gets an answer.
var errTimeBudget = errors.New("the time budget is spent")

// Complete suggests the text to insert at a cursor. If emit is not nil, it is called on this goroutine with each part
// of the best suggestion as it becomes certain; the parts add up to the response's Text.
func (s *Service) Complete(ctx context.Context, request Request, emit func(text string) error) (Response, error) {
	start := time.Now()
	j, err := s.validate(request)
	if err != nil {
		return Response{}, err
	}
	ctx, leave, err := s.admission.enter(ctx, &j.Request)
	if err != nil {
		return Response{}, err
	}
	defer leave()

	r, err := s.prepare(ctx, j)
	if err != nil {
		return Response{}, err
	}
	if j.TimeBudget > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadlineCause(ctx, start.Add(j.TimeBudget), errTimeBudget)
		defer cancel()
	}
	response, err := r.complete(ctx, emit)
	if err != nil {
		return Response{}, err
	}
	r.lookAhead()
	r.observe(metrics.Request, time.Since(start))
	response.Stats = r.stats
	return response, nil
}

// prefill runs tokens, so that a later request finds them in a slot.
func (s *Service) prefill(ctx context.Context, owner scheduler.Owner, tokens []int32) error {
	lease, err := s.scheduler.Acquire(ctx, owner, tokens, 1)
	if err != nil {
		return err
	}
	defer lease.Release()
	return lease.Run(nil, tokens)
}
