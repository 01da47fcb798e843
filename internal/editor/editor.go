// Package editor speaks the HTTP formats of existing editor plugins, and serves the playground.
//
// Each format is a thin adapter: it turns a body into a completion.Request, and the answer into the shape that the
// plugin reads. The server has already checked credentials, rate and size. Handlers keep no state, and learn nothing
// from a request, which may hold text that its user never accepted.
package editor

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"

	"completer/internal/access"
	"completer/internal/completion"
	"completer/internal/fault"
	"completer/internal/server"
)

// DefaultMinConfidence is where, on the precision curve of `completer eval`, a suggestion starts to be worth reading.
const DefaultMinConfidence = 0.3

// Config holds what the plugins' formats cannot say.
type Config struct {
	// Session serves the calls that name none. It may be empty.
	Session string
	// MinConfidence withholds weak suggestions, and Blocks completes beyond the end of the line.
	MinConfidence float64
	Blocks        bool
}

type handler struct {
	Config
	backend *server.Backend
}

// A route leaves its error to be written in the shape that OpenAI's and llama.cpp's clients read.
type route func(http.ResponseWriter, *http.Request) error

// Routes returns the handler for server.Config.Routes. Each route is served at the root, and under /sessions/NAME/.
func (c Config) Routes(backend *server.Backend) http.Handler {
	h := &handler{Config: c, backend: backend}
	mux := http.NewServeMux()
	for _, r := range []struct {
		method, path string
		serve        route
	}{
		{http.MethodPost, "/v1/completions", h.completions},
		{http.MethodGet, "/v1/models", h.models},
		{http.MethodGet, "/v1/health", h.tabbyHealth},
		{http.MethodPost, "/v1/events", h.tabbyEvent},
		{http.MethodPost, "/infill", h.infill},
		{http.MethodGet, "/health", health},
		{http.MethodGet, "/{$}", playgroundFile},
		{http.MethodGet, "/playground/{file}", playgroundFile},
		{http.MethodGet, "/playground/choices", h.playgroundChoices},
		{http.MethodPost, "/playground/complete", h.playgroundComplete},
	} {
		serve := func(w http.ResponseWriter, request *http.Request) {
			if err := r.serve(w, request); err != nil {
				backend.WriteError(w, err)
			}
		}
		mux.HandleFunc(r.method+" "+r.path, serve)
		mux.HandleFunc(r.method+" /sessions/{session}"+r.path, serve)
	}
	return mux
}

// completions serves the one path that OpenAI's and Tabby's formats share.
func (h *handler) completions(w http.ResponseWriter, r *http.Request) error {
	var body struct {
		openAIRequest
		Segments *tabbySegments `json:"segments"`
	}
	if err := readJSON(r, &body); err != nil {
		return err
	}
	if body.Segments != nil {
		return h.tabby(w, r, body.Segments, body.sampling)
	}
	return h.openAI(w, r, &body.openAIRequest)
}

// request starts a completion request for a call whose body may name a model.
func (h *handler) request(r *http.Request, model string) (completion.Request, error) {
	session, err := h.session(r.Context(), r.PathValue("session"), model)
	return completion.Request{Session: session, MinConfidence: h.MinConfidence, Block: h.Blocks}, err
}

// session returns the session that the URL names, or else the first of model and the default that the tenant has.
func (h *handler) session(ctx context.Context, named, model string) (string, error) {
	if named != "" {
		return named, nil
	}
	for _, name := range []string{model, h.Session} {
		if name == "" || name == h.backend.Description.Model {
			continue
		}
		_, err := h.backend.Sessions.Index(ctx, access.Tenant(ctx), name)
		if _, invalid := errors.AsType[*fault.InvalidError](err); !invalid && !errors.Is(err, fault.ErrNoSession) {
			return name, err
		}
	}
	return "", nil
}

// sampling is the fields for it that OpenAI's and Tabby's formats share.
type sampling struct {
	Temperature float64 `json:"temperature"`
	TopP        float64 `json:"top_p"`
	Seed        *int64  `json:"seed"`
}

// greedyTemperature is what Continue sends to mean no sampling. Taken at its word, it would keep a preset from going
// back to a likelier start of the line.
const greedyTemperature = 0.01

// apply draws a seed if the call has none, since plugins repeat a call to collect alternatives.
func (s sampling) apply(request *completion.Request) {
	if s.Temperature > 0 && s.Temperature <= greedyTemperature {
		s.Temperature = 0
	}
	request.Temperature, request.TopP, request.Seed = s.Temperature, s.TopP, rand.Uint64()
	if s.Seed != nil {
		request.Seed = uint64(*s.Seed)
	}
}

func health(w http.ResponseWriter, _ *http.Request) error {
	return writeJSON(w, object{"status": "ok"})
}
