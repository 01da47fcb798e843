package server

import (
	"context"
	"errors"
	"log/slog"
	"net/http"

	"completer/internal/access"
	"completer/internal/completion"
	"completer/internal/feedback"
	"completer/internal/metrics"
	"completer/internal/model"
	"completer/internal/ngram"
	"completer/internal/session"
	"completer/internal/strategy/preset"
)

// Backend is what both transports work with once the model is loaded.
type Backend struct {
	// Sessions must be given access.Tenant of the call's context.
	Sessions    *session.Manager
	Presets     *preset.Set
	Feedback    *feedback.Recorder
	Description Description

	model       *model.Model
	completions *completion.Service
	counters    *metrics.Completions
	routes      http.Handler
	logger      *slog.Logger
}

// Description says what a server runs. Any caller with credentials may see it.
type Description struct {
	model.Info
	Model, Version string
	Vocabulary     int
}

func (s *Server) openBackend(ctx context.Context) (*Backend, error) {
	// The store cannot be opened for good without the tokenizer, which may be minutes of downloading away.
	if err := session.Check(ctx, s.config.Store, s.config.Sessions); err != nil {
		return nil, err
	}
	loaded, err := s.config.LoadModel(ctx)
	if err != nil {
		return nil, err
	}
	backend := &Backend{
		Presets:  s.presets,
		Feedback: feedback.New(s.registry, presetLabels(s.presets)),
		Description: Description{
			Info: loaded.Info(), Model: loaded.Name, Version: s.config.Version, Vocabulary: len(loaded.Vocabulary().Pieces),
		},
		model:    loaded,
		counters: metrics.NewCompletions(s.registry),
		routes:   http.NotFoundHandler(),
		logger:   s.logger,
	}
	if err := backend.start(ctx, s.config, metrics.NewStages(s.registry)); err != nil {
		return nil, errors.Join(err, loaded.Close())
	}
	if s.config.Routes != nil {
		backend.routes = s.config.Routes(backend)
	}
	return backend, nil
}

func (b *Backend) start(ctx context.Context, config Config, stages *metrics.Stages) error {
	empty := ngram.New(b.model.Vocabulary().Pieces)
	var err error
	b.Sessions, err = session.Open(ctx, session.Config{
		Store: config.Store, Limits: config.Sessions,
		Tokenizer: b.model.Tokenizer, Empty: empty, Stages: stages, Logger: b.logger,
	})
	if err != nil {
		return err
	}
	b.completions, err = completion.New(completion.Config{
		Model: b.model, Presets: b.Presets, Empty: empty, Index: b.Sessions.Index, Stages: stages,
		PromptTokens: config.PromptTokens, MaxQueue: config.MaxQueue, IdleWork: config.IdleWork,
	})
	if err != nil {
		return errors.Join(err, b.Sessions.Close())
	}
	return nil
}

func presetLabels(presets *preset.Set) []string {
	labels := []string{preset.CustomName}
	for _, preset := range presets.All() {
		labels = append(labels, preset.Name)
	}
	return labels
}

// close joins the decode loop before it frees the weights that the loop reads.
func (b *Backend) close() error {
	b.completions.Close()
	return errors.Join(b.Sessions.Close(), b.model.Close())
}

// Result is a completion, with the id under which Feedback takes a report on it.
type Result struct {
	completion.Response
	ID string
}

// Complete runs a request as the tenant that ctx names, whatever request.Tenant says, and counts it. If emit is not
// nil, it receives the text as that becomes certain.
func (b *Backend) Complete(ctx context.Context, request completion.Request, emit func(string) error) (Result, error) {
	request.Tenant = access.Tenant(ctx)
	response, err := b.completions.Complete(ctx, request, emit)
	if err != nil {
		return Result{}, err
	}
	stats := &response.Stats
	b.counters.Observe(response.Preset, response.Text != "", metrics.Tokens{
		Prompt: stats.PromptTokens, Cached: stats.CachedTokens, Generated: stats.GeneratedTokens,
		Drafted: stats.DraftedTokens, Accepted: stats.AcceptedTokens,
	})
	return Result{Response: response, ID: feedback.NewID(response.Preset)}, nil
}

// WriteError answers an HTTP call with the status of err, in the shape that OpenAI's and llama.cpp's clients read.
func (b *Backend) WriteError(w http.ResponseWriter, err error) {
	writeError(w, toStatus(err, b.logger))
}
