// Package server puts the completion service on the network: gRPC on one address, and health, metrics and the
// editors' routes on another. It converts between protobuf and plain types, and is the one place where errors become
// statuses.
//
// Every call but health and metrics passes the same access.Guard. Health says SERVING only between the model being
// warm and the start of a stop. No log line or metric label holds code, a path or a session's name, and no client
// sees the text of an internal error.
//
// A Server runs once. Its methods are safe for concurrent use.
package server

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/test/bufconn"

	"completer/internal/access"
	"completer/internal/metrics"
	"completer/internal/model"
	"completer/internal/session"
	"completer/internal/strategy/preset"
)

// DefaultMessageBytes is the size that the API promises for messages.
const DefaultMessageBytes = 16 << 20

// pipeBytes is the buffer of a connection made by DialLocal.
const pipeBytes = 1 << 20

// Config describes a server. Only LoadModel is required.
type Config struct {
	// Listen and HTTP are the addresses for gRPC and HTTP. Port 0 picks a free one, and "" opens none.
	Listen, HTTP string
	Access       access.Config

	// LoadModel runs while health says NOT_SERVING. The server closes the model last of all.
	LoadModel func(context.Context) (*model.Model, error)
	Presets   preset.Options
	// PromptTokens, MaxQueue and IdleWork are those of completion.Config.
	PromptTokens, MaxQueue int
	IdleWork               bool

	// Store and Sessions are the store and the limits of session.Config.
	Store    string
	Sessions session.Limits

	// MessageBytes bounds a gRPC message or an HTTP body. Zero means DefaultMessageBytes.
	MessageBytes int
	// StreamIdle is how long a client may keep a stream waiting for one message. Zero means for ever.
	StreamIdle time.Duration
	// DrainDelay is how long a stopping server goes on taking calls, so that proxies can notice its health.
	// DrainTimeout is how long the calls in flight then have.
	DrainDelay, DrainTimeout time.Duration

	// Prepare, if set, runs when the server takes calls and before health says so, to upload a project.
	Prepare func(context.Context, *Server) error
	// Routes makes the handler for every HTTP path but health and metrics. The handler sees only calls that passed
	// the guard while the server is ready. Their context names the tenant, and their body is bounded.
	Routes func(*Backend) http.Handler

	// Version is what Describe reports.
	Version string
	// Logger may be nil.
	Logger *slog.Logger
}

// Server is a bound server.
type Server struct {
	config   Config
	logger   *slog.Logger
	guard    *access.Guard
	presets  *preset.Set
	registry *prometheus.Registry
	health   *health.Server

	// local serves the same service as public, through pipe, to callers in this process. They need no credentials.
	public, local *grpc.Server
	web           *http.Server
	// A listener is nil if its address is empty.
	grpcListener, httpListener net.Listener
	pipe                       *bufconn.Listener

	gate  gate
	ready chan struct{}
}

// New checks config and binds the addresses, so that those mistakes show before a model is downloaded. Run must
// follow, to release them.
func New(config Config) (*Server, error) {
	config.MessageBytes = cmp.Or(config.MessageBytes, DefaultMessageBytes)
	s := &Server{
		config:   config,
		logger:   cmp.Or(config.Logger, slog.New(slog.DiscardHandler)),
		registry: prometheus.NewRegistry(),
		health:   health.NewServer(),
		pipe:     bufconn.Listen(pipeBytes),
		ready:    make(chan struct{}),
	}
	var err error
	if s.guard, err = access.New(config.Access, s.logger); err != nil {
		return nil, err
	}
	if s.presets, err = preset.Load(config.Presets); err != nil {
		return nil, err
	}
	if err := s.listen(); err != nil {
		return nil, err
	}
	s.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	metrics.RegisterLoad(s.registry, s.load)
	s.setServing(false)
	s.public, s.local = s.newGRPCServers()
	s.web = s.newHTTPServer()
	return s, nil
}

func (s *Server) listen() error {
	var err error
	if s.config.Listen != "" {
		if s.grpcListener, err = s.guard.Listen("--listen", s.config.Listen); err != nil {
			return err
		}
	}
	if s.config.HTTP != "" {
		s.httpListener, err = s.guard.Listen("--http", s.config.HTTP)
	}
	if err != nil && s.grpcListener != nil {
		return errors.Join(err, s.grpcListener.Close())
	}
	return err
}

// Addr returns the bound gRPC address, or "".
func (s *Server) Addr() string { return addressOf(s.grpcListener) }

// HTTPAddr returns the bound HTTP address, or "".
func (s *Server) HTTPAddr() string { return addressOf(s.httpListener) }

func addressOf(listener net.Listener) string {
	if listener == nil {
		return ""
	}
	return listener.Addr().String()
}

// DialLocal connects to the gRPC service without the network, as the tenant that Config.Access names. It ignores the
// address, and suits grpc.WithContextDialer.
func (s *Server) DialLocal(ctx context.Context, _ string) (net.Conn, error) {
	return s.pipe.DialContext(ctx)
}

// Ready is closed when health first says SERVING. If loading fails it never is.
func (s *Server) Ready() <-chan struct{} { return s.ready }

// Running is a server that Start runs in the background.
type Running struct {
	*Server
	stop context.CancelFunc
	done chan struct{}
	err  error
}

// Start runs a server in the background, and returns when it is ready. It runs until ctx ends or Close is called.
func Start(ctx context.Context, config Config) (*Running, error) {
	server, err := New(config)
	if err != nil {
		return nil, err
	}
	runCtx, stop := context.WithCancel(ctx)
	running := &Running{Server: server, stop: stop, done: make(chan struct{})}
	go func() {
		defer close(running.done)
		defer stop()
		running.err = server.Run(runCtx)
	}()
	select {
	case <-server.Ready():
		return running, nil
	case <-running.done:
		return nil, cmp.Or(running.err, ctx.Err())
	}
}

// Close stops the server, waits for it, and returns what Run returned. It may be called again.
func (r *Running) Close() error {
	r.stop()
	<-r.done
	return r.err
}
